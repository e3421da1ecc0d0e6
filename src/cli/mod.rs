//! The command line. Each command has a file.

mod bisect;
mod build;
mod code_options;
mod compile;
mod environment;
mod explain;
mod kernel_table;
mod llc_spelling;
mod rules;
mod rules_check;
mod run;
mod terminal;
mod test;
mod watch;

use clap::{CommandFactory, Parser, Subcommand};
use ranchero::Diagnostics;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

const EXIT_FAILURE: u8 = 1;
const EXIT_INTERNAL_ERROR: u8 = 70;

const AFTER_HELP: &str = "Examples:
  ranchero compile saxpy.ll -mcpu=gfx900 -filetype=obj -o saxpy.o
  ranchero run saxpy.o saxpy.launch.json
  ranchero build kernels/ --mcpu=gfx803,gfx900 --out-dir=out

Exit codes: 0 success; 1 bad input, a bad command line or a failed check; 70 a fault in ranchero.";

const RULES_EXAMPLES: &str = "Examples:
  ranchero rules check my.rules --mcpu=gfx900 --prove
  ranchero rules impact my.rules kernels/ --mcpu=gfx900
  ranchero rules list udiv";

/// Compiles LLVM IR text to machine code for AMD's R600 and GCN GPUs
#[derive(Parser)]
#[command(name = "ranchero", version, propagate_version = true, args_override_self = true, after_help = AFTER_HELP)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

// Describing every command's options would take a twentieth of a small compilation.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Compile one module, in llc's place
    #[command(after_help = compile::EXAMPLES)]
    Compile(compile::Compile),
    /// Build a library for several processors, compiling only what changed
    #[command(after_help = build::EXAMPLES)]
    Build(build::Build),
    /// Show or empty the cache of `build`
    #[command(after_help = "Example:\n  ranchero cache clear --cache-dir=out/.cache")]
    Cache(build::CacheCommand),
    /// Run kernels in the simulator, and check their results
    #[command(after_help = run::EXAMPLES)]
    Run(run::Run),
    /// Name the first optional pass or rule that changes a launch's result
    #[command(after_help = "Example:\n  ranchero bisect saxpy.ll saxpy.launch.json -mcpu=gfx900")]
    Bisect(bisect::Bisect),
    /// Check, prove and list rules, and see what they do to a library
    #[command(subcommand, after_help = RULES_EXAMPLES)]
    Rules(rules::Rules),
    /// Show where a function's instructions came from, or why a rule did not fire
    #[command(after_help = "Example:\n  ranchero explain saxpy.ll -mcpu=gfx900 --rule=add_zero")]
    Explain(explain::Explain),
    /// Run golden tests
    #[command(after_help = test::EXAMPLES)]
    Test(test::Test),
    /// List the processors
    Processors,
    /// Print a script that completes commands in a shell
    #[command(after_help = "Example:\n  source <(ranchero completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// Called through a link named `llc` or `llc-22`, the program is `ranchero compile`.
fn arguments() -> Vec<OsString> {
    let mut given = std::env::args_os();
    let program = given.next().unwrap_or_default();
    let is_llc = Path::new(&program).file_stem().and_then(|stem| stem.to_str()?.split('-').next()) == Some("llc");
    let command = if is_llc { Some("compile".into()) } else { given.next() };
    let takes_llc_spelling = command
        .as_ref()
        .is_some_and(|it| ["compile", "build", "bisect", "explain", "test"].iter().any(|name| it == name));
    let rest = if takes_llc_spelling { llc_spelling::translate(given) } else { given.collect() };
    ["ranchero".into()].into_iter().chain(command).chain(rest).collect()
}

pub fn main() -> ExitCode {
    let command = match CommandLine::try_parse_from(arguments()) {
        Ok(line) => line.command,
        Err(error) => {
            let is_printed = error.print().is_ok();
            return ExitCode::from(if error.use_stderr() || !is_printed { EXIT_FAILURE } else { 0 });
        }
    };
    let result = match command {
        Command::Compile(compile) => compile.run(),
        Command::Build(build) => build.run(),
        Command::Cache(cache) => cache.run(),
        Command::Run(run) => run.run(),
        Command::Bisect(bisect) => bisect.run(),
        Command::Rules(rules) => rules.run(),
        Command::Explain(explain) => explain.run(),
        Command::Test(test) => test.run(),
        Command::Processors => list_processors(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "ranchero", &mut script);
            terminal::print(script).map_err(Diagnostics::from)
        }
    };
    let Err(diagnostics) = result else { return ExitCode::SUCCESS };
    terminal::report(&diagnostics);
    ExitCode::from(if diagnostics.0.iter().any(|it| it.is_internal) { EXIT_INTERNAL_ERROR } else { EXIT_FAILURE })
}

fn list_processors() -> Result<(), Diagnostics> {
    let lines = ranchero::processors().into_iter().map(|(name, family)| format!("{name:14}{family}\n"));
    Ok(terminal::print(lines.collect::<String>())?)
}
