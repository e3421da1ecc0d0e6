//! `ranchero bisect`.

use super::code_options::CodeOptions;
use super::{run, terminal};
use clap::Args;
use ranchero::{Diagnostics, Options, files};
use std::path::PathBuf;

#[derive(Args)]
pub struct Bisect {
    /// LLVM IR text
    input: PathBuf,
    /// The launches whose results are compared
    launch_file: PathBuf,
    /// The processor or target ID, in place of the functions' own
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    #[command(flatten)]
    code: CodeOptions,
}

impl Bisect {
    pub fn run(self) -> Result<(), Diagnostics> {
        let options = self.code.apply(Options { processor: self.mcpu, ..Options::default() })?;
        let (text, launches) = (files::read_text(&self.input)?, run::read_launches(&self.launch_file)?);
        let culprit = ranchero::bisect(&self.input.to_string_lossy(), &text, &launches, &options)?;
        Ok(terminal::print(culprit.to_string())?)
    }
}
