//! `ranchero explain`: where a function's instructions came from.

use super::code_options::CodeOptions;
use super::terminal::print;
use clap::Args;
use ranchero::authoring::Explanation;
use ranchero::{Diagnostic, Diagnostics, Options, files};
use std::path::PathBuf;

#[derive(Args)]
pub struct Explain {
    /// LLVM IR text
    input: PathBuf,
    /// The function, if the module has several
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Say where this rule fired, and why it did not elsewhere
    #[arg(long, value_name = "NAME", conflicts_with = "html")]
    rule: Option<String>,
    /// Give a page with the function after each pass
    #[arg(long)]
    html: bool,
    /// Write to this file
    #[arg(short, value_name = "OUTPUT")]
    o: Option<PathBuf>,
    /// The processor or target ID, in place of the functions' own
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    #[command(flatten)]
    code: CodeOptions,
}

impl Explain {
    pub fn run(self) -> Result<(), Diagnostics> {
        let options = self.code.apply(Options { processor: self.mcpu, ..Options::default() })?;
        let (name, text) = (self.input.to_string_lossy(), files::read_text(&self.input)?);
        let explanation = Explanation::new(&name, text, &options, self.function.as_deref(), self.rule.as_deref())?;
        let text = match self.rule {
            Some(_) => explanation.why_not()?,
            None if self.html => explanation.to_html(),
            None => explanation.to_text(),
        };
        Ok(match &self.o {
            Some(path) if same_file::is_same_file(path, &self.input).unwrap_or(false) => {
                Err(Diagnostic::new("the output would replace the input"))
            }
            Some(path) => files::write_atomically(path, text.as_bytes())
                .map(drop)
                .map_err(|error| Diagnostic::io("write", path, error)),
            None => print(text),
        }?)
    }
}
