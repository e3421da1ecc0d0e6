//! Times `ranchero build` on a generated library: `cargo bench --bench library -- [KERNELS]`.
//!
//! Each file has twenty different kernels and the same helper function. Peak memory comes from GNU `time`, and the
//! comparison from `llc-22`; either is left out where it is not installed.

use std::fmt::Write;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const RANCHERO: &str = env!("CARGO_BIN_EXE_ranchero");
const PROCESSORS: [&str; 3] = ["gfx803", "gfx900", "gfx906"];
const KERNELS_IN_FILE: u64 = 20;
const LLC_SAMPLE: u64 = 4;
const BUILD: [&str; 5] = ["build", "in", "--mcpu=gfx803,gfx900,gfx906", "--cache-dir=cache", "--rules=rare.rules"];
const RARE_RULE: &str =
    "phase simplify;\nthrice_reversed: (bitreverse.i32 (bitreverse (bitreverse a))) = (bitreverse a);\n";

/// A loop of loads and arithmetic. One kernel in ten calls the helper, and one in a hundred reverses bits.
fn kernel(out: &mut String, number: u64, constant: u32) -> std::fmt::Result {
    let mut random = fastrand::Rng::with_seed(number);
    writeln!(
        out,
        "define amdgpu_kernel void @k{number}(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) {{\nentry:"
    )?;
    writeln!(out, "  %id = call i32 @llvm.amdgcn.workitem.id.x()\n  br label %loop\nloop:")?;
    writeln!(
        out,
        "  %i = phi i32 [ %id, %entry ], [ %next, %loop ]\n  %x0 = phi i32 [ {constant}, %entry ], [ %last, %loop ]"
    )?;
    let steps = random.u32(20..60);
    for step in 1..=steps {
        let (previous, earlier) = (step - 1, random.u32(step.saturating_sub(8)..step));
        if random.u32(..4) == 0 {
            writeln!(out, "  %j{step} = add nuw i32 %i, {}\n  %w{step} = zext i32 %j{step} to i64", random.u32(..512))?;
            writeln!(out, "  %p{step} = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %w{step}")?;
            writeln!(out, "  %y{step} = load i32, ptr addrspace(1) %p{step}, align 4")?;
        } else {
            let op = ["lshr", "shl", "mul", "or"][random.usize(..4)];
            writeln!(out, "  %y{step} = {op} i32 %x{earlier}, {}", random.u32(1..32))?;
        }
        writeln!(out, "  %x{step} = {} i32 %x{previous}, %y{step}", ["add", "sub", "xor"][random.usize(..3)])?;
    }
    writeln!(out, "  %last = add i32 %x{steps}, %i\n  %next = add i32 %i, 64\n  %more = icmp ult i32 %next, %n")?;
    writeln!(out, "  br i1 %more, label %loop, label %done\ndone:")?;
    let result = match (number % 10, number % 100) {
        (_, 1) => "call i32 @llvm.bitreverse.i32(i32 %last)",
        (0, _) => "call i32 @helper(i32 %last)",
        _ => "xor i32 %last, 1",
    };
    writeln!(out, "  %result = {result}\n  %at = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id")?;
    writeln!(out, "  store i32 %result, ptr addrspace(1) %at, align 4\n  ret void\n}}")
}

fn write_file(folder: &Path, file: u64, first_constant: u32, helper_constant: u32) {
    let mut text = format!(
        "target triple = \"amdgcn-amd-amdhsa\"\ndeclare i32 @llvm.amdgcn.workitem.id.x()\ndeclare i32 @llvm.bitreverse.i32(i32)\n\
         define internal i32 @helper(i32 %x) noinline {{\n  %y = mul i32 %x, {helper_constant}\n  ret i32 %y\n}}\n"
    );
    for index in 0..KERNELS_IN_FILE {
        kernel(&mut text, file * KERNELS_IN_FILE + index, if index == 0 { first_constant } else { 0 }).unwrap();
    }
    fs::write(folder.join(format!("in/{file}.ll")), text).unwrap();
}

/// Gives the seconds, and the last line of standard error.
fn time(folder: &Path, program: &str, arguments: &[&str]) -> Option<(f64, String)> {
    let started = Instant::now();
    let output = Command::new(program).current_dir(folder).args(arguments).output().ok()?;
    let (seconds, stderr) = (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{stderr}");
    Some((seconds, stderr.lines().last().unwrap_or_default().to_owned()))
}

/// Prints the median of `rounds` builds, each after an edit.
fn measure(folder: &Path, name: &str, rounds: u32, edit: impl Fn(u32)) -> f64 {
    let round = |round| {
        edit(round);
        time(folder, RANCHERO, &BUILD).unwrap()
    };
    let mut times: Vec<_> = (1..=rounds).map(round).collect();
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (seconds, summary) = &times[times.len() / 2];
    println!("{name:22}{:10.1} ms   {}", seconds * 1e3, summary.rsplit_once(", ").map_or("", |(counts, _)| counts));
    *seconds
}

fn watch_latency(folder: &Path, helper_constant: u32) -> Duration {
    let mut child =
        Command::new(RANCHERO).current_dir(folder).args(BUILD).arg("--watch").stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
    lines.next();
    let round = |round: u32| {
        write_file(folder, 0, 100 + round, helper_constant);
        let saved = Instant::now();
        lines.find(|line| line.starts_with("3 compiled"));
        saved.elapsed()
    };
    let mut latencies: Vec<_> = (0..5).map(round).collect();
    child.kill().and_then(|()| child.wait()).unwrap();
    latencies.sort();
    latencies[2]
}

fn main() {
    let kernels = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(10_000_u64);
    let (folder, files) = (tempfile::tempdir().unwrap(), kernels.div_ceil(KERNELS_IN_FILE));
    let folder = folder.path();
    fs::create_dir(folder.join("in")).and_then(|()| fs::write(folder.join("rare.rules"), "")).unwrap();
    (0..files).for_each(|file| write_file(folder, file, 0, 3));
    println!("{kernels} kernels in {files} files, for {}", PROCESSORS.join(", "));

    let cold = measure(folder, "cold", 1, |_| {});
    print!(
        "{}",
        String::from_utf8_lossy(
            &Command::new(RANCHERO).current_dir(folder).args(["cache", "stats", BUILD[3]]).output().unwrap().stdout
        )
    );
    measure(folder, "unchanged", 5, |_| {});
    measure(folder, "one kernel edited", 5, |round| write_file(folder, 0, round, 3));
    measure(folder, "shared callee edited", 1, |_| (0..files).for_each(|file| write_file(folder, file, 0, 5)));
    measure(folder, "rare rule edited", 1, |_| fs::write(folder.join("rare.rules"), RARE_RULE).unwrap());
    println!("{:22}{:10.1} ms", "--watch latency", watch_latency(folder, 5).as_secs_f64() * 1e3);

    let again = [&["--format=%M", RANCHERO], &BUILD[..], &["--cache-dir=other", "--out-dir=other"]].concat();
    if let Some((_, kilobytes)) = time(folder, "/usr/bin/time", &again) {
        println!("{:22}{:10} MB", "peak memory, cold", kilobytes.parse::<u64>().unwrap_or(0) / 1024);
    }
    let sample = (0..LLC_SAMPLE.min(files))
        .flat_map(|file| PROCESSORS.map(|cpu| [format!("-mcpu={cpu}"), format!("in/{file}.ll")]));
    let llc = |[cpu, file]: [String; 2]| {
        Some(time(folder, "llc-22", &["-O2", "-filetype=obj", &cpu, &file, "-o", "llc.o"])?.0)
    };
    if let Some(seconds) = sample.map(llc).sum::<Option<f64>>() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let whole = seconds * files as f64 / LLC_SAMPLE.min(files) as f64 / cores as f64;
        println!(
            "llc on {cores} cores, scaled up from {LLC_SAMPLE} files: {whole:.1} s, {:.1} times the cold build",
            whole / cold
        );
    }
}
