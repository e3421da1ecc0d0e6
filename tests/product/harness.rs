//! Compiles a test's own IR with every verifier on, and looks at the result or runs it.

use expect_test::Expect;
use ranchero::{Compiler, Inspection, Options, Output, OutputKind};
use ranchero_simulator::{LaunchFile, Program};
use std::path::Path;
use std::process::Command;

/// One processor of each GCN generation.
pub const GCN: &[&str] = &["gfx600", "gfx700", "gfx803", "gfx900"];

/// The options for a processor, under the triple that it is usually given.
pub fn options(processor: &str) -> Options {
    let triple = match processor {
        "gfx600" | "tahiti" => "amdgcn-mesa-mesa3d",
        _ if ranchero::processors().contains(&(processor, "r600")) => "r600--",
        _ => "amdgcn-amd-amdhsa",
    };
    let inspection = Inspection { verify: true, ..Inspection::default() };
    Options { triple: Some(triple.to_owned()), inspection, ..Options::for_processor(processor) }
}

#[track_caller]
pub fn compile(ir: &str, options: &Options) -> Output {
    Compiler::with_jobs(1).compile("test.ll", ir, options).unwrap_or_else(|errors| panic!("{errors}"))
}

#[track_caller]
pub fn assembly(ir: &str, options: &Options) -> String {
    String::from_utf8(compile(ir, &Options { output: OutputKind::Assembly, ..options.clone() }).bytes).unwrap()
}

#[track_caller]
pub fn check_error(processor: &str, ir: &str, expected: Expect) {
    let errors = Compiler::with_jobs(1).compile("test.ll", ir, &options(processor)).expect_err("the input is refused");
    expected.assert_eq(&errors.to_string());
}

/// Runs `@k` as one work-group of `items`, with and without the optional passes. `arguments` is the inside of a
/// launch's `args` list, such as `{"buffer": "i32", "count": 2, "expect": [1, 2]}`.
#[track_caller]
pub fn check_run(processors: &[&str], ir: &str, items: u32, arguments: &str) {
    for processor in processors {
        for optimize in [true, false] {
            let options = Options { optimize, ..options(processor) };
            if let Err(fault) = run(&compile(ir, &options).bytes, &launch(items, arguments)) {
                panic!("{processor}, optimize = {optimize}: {fault}\n{}", assembly(ir, &options));
            }
        }
    }
}

pub fn launch(items: u32, arguments: &str) -> String {
    let grid = format!(r#""dimensions": 1, "global": [{items}, 1, 1], "local": [{items}, 1, 1]"#);
    format!(r#"{{"launches": [{{"name": "test", "kernel": "k", {grid}, "args": [{arguments}]}}]}}"#)
}

/// Runs every launch of a launch file's text, and gives the first fault or mismatch.
pub fn run(object: &[u8], launches: &str) -> Result<(), String> {
    let (program, mut launches) = (Program::load(object)?, LaunchFile::parse(launches)?);
    launches.launches.iter_mut().for_each(|launch| launch.whole_clauses = true);
    let outcomes: Vec<_> = program.run_all(&launches).collect();
    assert!(!outcomes.is_empty(), "no launch applies");
    outcomes.into_iter().find_map(|outcome| outcome.error).map_or(Ok(()), Err)
}

/// The `ranchero` command in a folder. The arguments are separated by spaces.
pub fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ranchero"));
    command.current_dir(folder).args(arguments.split_whitespace());
    command
}

/// Runs the command, and gives its exit code, standard output and standard error.
pub fn ranchero(folder: &Path, arguments: &str) -> (i32, String, String) {
    let output = command(folder, arguments).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (output.status.code().expect("no signal ended it"), text(&output.stdout), text(&output.stderr))
}
