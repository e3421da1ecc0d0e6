//! Times one kernel of each shape that is hard on compilers, at a size and at ten times it:
//! `cargo bench --bench growth -- --help`. It fails if the larger costs over 15 times the time or the memory.
//!
//! Peak memory comes from GNU `time`, and CPU time from bash's, which counts milliseconds.

mod shapes;

use clap::Parser;
use shapes::{SHAPES, Shape};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const FACTOR: u32 = 10;
const MOST_GROWTH: f64 = 15.0;
const TIMED: &str = r#"TIMEFORMAT='%3U %3S'; time command time --format=%M timeout "$@""#;

#[derive(Parser)]
struct Options {
    /// Only the shapes whose name holds this text
    #[arg(default_value = "")]
    filter: String,
    /// The compiler to time
    #[arg(long, default_value = env!("CARGO_BIN_EXE_ranchero"))]
    binary: PathBuf,
    #[arg(long, value_delimiter = ',', default_value = "gfx900,tahiti,cypress")]
    mcpu: Vec<String>,
    /// Keep the inputs in this folder
    #[arg(long)]
    inputs: Option<PathBuf>,
    /// Take the best of so many runs; 0 only writes the inputs
    #[arg(long, default_value_t = 3)]
    runs: u32,
    /// Multiply every size by this
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Give up on a run after so many seconds
    #[arg(long, default_value_t = 60)]
    timeout: u32,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

fn compile(options: &Options, cpu: &str, input: &Path) -> Result<Cost, String> {
    let mut command = Command::new("bash");
    command.args(["-c", TIMED, "bash", &options.timeout.to_string()]).arg(&options.binary).arg("compile").arg(input);
    command.args(["--jobs=1", "--filetype=obj", "-o", "-", "--mcpu", cpu]).env("LC_ALL", "C");
    let output = command.output().map_err(|error| format!("bash: {error}"))?;
    let report = String::from_utf8_lossy(&output.stderr);
    let figures: Vec<f64> = report.split_whitespace().rev().take(3).map_while(|word| word.parse().ok()).collect();
    match (output.status.code(), &figures[..]) {
        (Some(0), [system, user, kilobytes]) => Ok(Cost { seconds: user + system, megabytes: kilobytes / 1024.0 }),
        (Some(124), _) => Err(format!("over {} s", options.timeout)),
        _ => Err(report.lines().next().unwrap_or("failed").to_owned()),
    }
}

fn least_cost(options: &Options, cpu: &str, input: &Path) -> Result<Cost, String> {
    (1..options.runs).try_fold(compile(options, cpu, input)?, |least, _| {
        let Cost { seconds, megabytes } = compile(options, cpu, input)?;
        Ok(Cost { seconds: seconds.min(least.seconds), megabytes: megabytes.min(least.megabytes) })
    })
}

/// Prints a row, and says whether the shape's growth is within the bound.
fn measure(options: &Options, folder: &Path, shape: &Shape, cpu: &str) -> bool {
    let size = (f64::from(shape.size) * options.scale).ceil() as u32;
    let [small, large] = [size, size * FACTOR].map(|size| {
        let path = folder.join(format!("{}-{size}-{cpu}.ll", shape.name));
        fs::write(&path, shape.module(size, cpu)).unwrap();
        path
    });
    if options.runs == 0 {
        return true;
    }
    print!("{:12}{cpu:9}{size:7}", shape.name);
    match least_cost(options, cpu, &small).and_then(|small| Ok((small, least_cost(options, cpu, &large)?))) {
        Ok((small, large)) => {
            let (time, memory) = (large.seconds / small.seconds, large.megabytes / small.megabytes);
            print!("{:8.0}{:8.0} ms {time:6.1}x", small.seconds * 1e3, large.seconds * 1e3);
            println!("{:8.0}{:6.0} MB {memory:6.1}x", small.megabytes, large.megabytes);
            time.max(memory) <= MOST_GROWTH
        }
        Err(reason) => {
            println!("   {reason}");
            false
        }
    }
}

fn main() -> ExitCode {
    let (options, temporary) = (Options::parse(), tempfile::tempdir().unwrap());
    let folder = options.inputs.as_deref().unwrap_or(temporary.path());
    fs::create_dir_all(folder).unwrap();
    let shapes = SHAPES.iter().filter(|shape| shape.name.contains(&options.filter));
    let cases = shapes.flat_map(|shape| options.mcpu.iter().map(move |cpu| (shape, cpu)));
    let misses = cases.filter(|(shape, cpu)| !measure(&options, folder, shape, cpu)).count();
    if misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
