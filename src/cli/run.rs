//! `ranchero run`: an object's kernels in the simulator.

use super::code_options::KernargAbi;
use super::terminal::print;
use clap::Args;
use ranchero::{Diagnostic, Diagnostics, files};
use ranchero_simulator::{LaunchFile, Program};
use std::path::{Path, PathBuf};

pub const EXAMPLES: &str = r#"Examples:
  ranchero run saxpy.o saxpy.launch.json
  ranchero run saxpy.hsaco saxpy.launch.json --json

A launch file:
  {"launches": [{"name": "doubles", "kernel": "twice", "dimensions": 1, "global": [2, 1, 1], "local": [2, 1, 1],
                 "args": [{"buffer": "i32", "count": 2, "data": [1, 2], "expect": [2, 4]}]}]}"#;

#[derive(Args)]
pub struct Run {
    /// An object file or a code object, from ranchero or from llc
    object: PathBuf,
    /// The launches, with their arguments and expected results, as JSON
    launch_file: PathBuf,
    /// Print a line of JSON for each launch
    #[arg(long)]
    json: bool,
    /// The layout of kernel arguments that the object was compiled for [default: natural]
    #[arg(long, value_name = "LAYOUT")]
    kernarg_abi: Option<KernargAbi>,
}

fn in_file(path: &Path, error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("{}: {error}", path.display()))
}

pub fn read_launches(path: &Path) -> Result<LaunchFile, Diagnostic> {
    LaunchFile::parse(&files::read_text(path)?).map_err(|error| in_file(path, error))
}

impl Run {
    pub fn run(self) -> Result<(), Diagnostics> {
        let bytes = files::read(&self.object)?;
        let program = Program::load(&bytes).map_err(|error| in_file(&self.object, error))?;
        let mut launches = read_launches(&self.launch_file)?;
        if self.kernarg_abi == Some(KernargAbi::Widened) {
            program.widen_arguments(&mut launches);
        }
        let (mut count, mut failures) = (0, 0);
        for outcome in program.run_all(&launches) {
            print(if self.json { outcome.to_json() } else { outcome.to_string() } + "\n")?;
            count += 1;
            failures += usize::from(outcome.error.is_some());
        }
        if failures == 0 {
            Ok(())
        } else {
            Err(Diagnostic::new(format!("{failures} of {count} launches failed")).into())
        }
    }
}
