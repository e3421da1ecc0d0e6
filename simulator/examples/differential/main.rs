//! Runs llc's code and ours on the same generated inputs, and compares what they store, export and return.
//!
//! `differential LLC RANCHERO PROCESSOR FILE...` takes every kernel, shader and function of the files. A first line
//! `; triple: NAME` gives a file's triple. With none, or with `amdpal`, which cannot be launched, it is `amdgcn--`.
//! With `KEEP` naming a directory, the objects and the launch of each difference are left there.

mod compare;
mod inputs;

use ranchero_ir::{Function, FunctionHeader};
use ranchero_simulator::{LaunchFile, Outcome, Program};
use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};

const ATTEMPTS: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    /// It computes with `undef`, no inputs can be made for its signature, or llc's code faults on all of them.
    NotRun,
    /// llc's code ran, but changed nothing.
    NoEffect,
    Same,
    /// Only floats differ, and by little.
    Close,
    Different,
}

struct Compiled {
    bytes: Vec<u8>,
    program: Program,
}

fn compile(command: &[&str], processor: &str, path: &str, text: &str) -> Result<Compiled, Box<dyn Error>> {
    let object = tempfile::NamedTempFile::new()?;
    let named = text.lines().next().and_then(|line| line.strip_prefix("; triple: "));
    let triple = named.or((!text.contains("target triple")).then_some("amdgcn--"));
    let triple = triple.map(|triple| format!("-mtriple={}", triple.replace("amd-amdpal", "-")));
    let mut compiler = Command::new(command[0]);
    compiler.args(&command[1..]).args(["-O2", "-filetype=obj", &format!("-mcpu={processor}"), path]).args(triple);
    let output = compiler.arg("-o").arg(object.path()).output()?;
    if !output.status.success() {
        return Err(format!(
            "{} fails: {}",
            command[0],
            String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default()
        )
        .into());
    }
    let bytes = std::fs::read(object.path())?;
    Ok(Compiled { program: Program::load(&bytes)?, bytes })
}

fn check_function(
    path: &str,
    header: &FunctionHeader,
    function: &Function,
    processor: &str,
    [theirs, ours]: &[Compiled; 2],
) -> Result<Verdict, Box<dyn Error>> {
    let mut verdict = Verdict::NotRun;
    for attempt in 0..ATTEMPTS {
        let Some(inputs) = inputs::generate(header, function, processor, attempt) else { break };
        let text = serde_json::json!({"launches": [inputs.launch]}).to_string();
        let launch = &LaunchFile::parse(&text)?.launches[0];
        let expected = theirs.program.run(launch);
        let is_unchanged = |(index, bytes): &(usize, Vec<u8>)| {
            launch.arguments[*index].contents().is_some_and(|before| before.bytes == *bytes)
        };
        let difference = match &expected {
            Outcome { error: Some(fault), .. } => {
                if attempt + 1 == ATTEMPTS && verdict == Verdict::NotRun {
                    eprintln!("{path}: {}: not run: llc's code faults: {fault}", function.name);
                }
                continue;
            }
            _ if expected.exports.is_empty() && expected.buffers.iter().all(is_unchanged) => {
                verdict = verdict.max(Verdict::NoEffect);
                continue;
            }
            _ => compare::outcomes(&expected, &ours.program.run(launch), &inputs),
        };
        match difference {
            Ok(is_exact) => verdict = verdict.max(if is_exact { Verdict::Same } else { Verdict::Close }),
            Err(difference) => {
                println!("{path}: {}: attempt {attempt}: {difference}", function.name);
                if let Some(directory) = std::env::var_os("KEEP") {
                    let stem = Path::new(path).file_stem().unwrap_or_default().display();
                    let keep = |name: String, bytes: &[u8]| std::fs::write(Path::new(&directory).join(name), bytes);
                    keep(format!("{stem}.llc.o"), &theirs.bytes)?;
                    keep(format!("{stem}.o"), &ours.bytes)?;
                    keep(format!("{stem}.{}.json", function.name), text.as_bytes())?;
                }
                return Ok(Verdict::Different);
            }
        }
    }
    Ok(verdict)
}

fn check_file(compilers: [&[&str]; 2], processor: &str, path: &str) -> Result<Vec<Verdict>, Box<dyn Error>> {
    let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
    let ours = compile(compilers[1], processor, path, &text)?;
    let compiled = [compile(compilers[0], processor, path, &text)?, ours];
    let (module, functions) = ranchero_frontend::read_functions(&text, Some(ranchero_frontend::Family::Gcn))
        .map_err(|error| format!("{error:?}"))?;
    let headers = module.functions.iter().filter(|header| header.symbol.is_defined);
    headers
        .zip(&functions)
        .map(|(header, function)| check_function(path, header, function, processor, &compiled))
        .collect()
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [llc, ranchero, processor, paths @ ..] = arguments.as_slice() else {
        eprintln!("usage: differential LLC RANCHERO PROCESSOR FILE...");
        return ExitCode::FAILURE;
    };
    let (mut counts, mut unchecked_files) = (BTreeMap::new(), 0);
    for path in paths {
        match check_file([&[llc], &[ranchero, "compile"]], processor, path) {
            Ok(verdicts) => verdicts.into_iter().for_each(|verdict| *counts.entry(verdict).or_insert(0) += 1),
            Err(error) => {
                eprintln!("{path}: not checked: {error}");
                unchecked_files += 1;
            }
        }
    }
    println!("{processor}: functions: {counts:?}; files not checked: {unchecked_files}");
    if counts.contains_key(&Verdict::Different) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
