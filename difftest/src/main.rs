//! Runs trials for a range of seeds, and writes each kind of failure, reduced, as a file of IR and a launch file.

use clap::Parser;
use ranchero_difftest::generate::Feature;
use ranchero_difftest::reduce::reduce;
use ranchero_difftest::trial::{GCN_PROCESSORS, R600_PROCESSORS, Trial, Verdict};
use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Searches for wrong code with random programs
#[derive(Parser)]
struct Arguments {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs to try
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Stop after this long
    #[arg(long)]
    seconds: Option<u64>,
    /// Stop at the first failure
    #[arg(long)]
    stop: bool,
    /// The processors to choose from, or `gcn` or `r600` [default: some of each kind]
    #[arg(long, value_delimiter = ',')]
    mcpu: Vec<String>,
    /// What the programs must not use
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    /// Compile with this llc instead, which checks the interpreter and the simulator
    #[arg(long)]
    llc: Option<PathBuf>,
    /// How many failures of each kind to reduce and write
    #[arg(long, default_value_t = 2)]
    keep: usize,
    /// How long to spend on reducing each
    #[arg(long, default_value_t = 30)]
    reduce_seconds: u64,
    /// Where to write them
    #[arg(long, default_value = "target/difftest")]
    out_dir: PathBuf,
    /// Print the first seed's program and stop
    #[arg(long)]
    print: bool,
}

impl Arguments {
    fn processors(&self) -> Vec<&str> {
        let names =
            if self.mcpu.is_empty() { vec!["gcn", "r600"] } else { self.mcpu.iter().map(String::as_str).collect() };
        let expand = |name| match name {
            "gcn" => GCN_PROCESSORS.to_vec(),
            "r600" => R600_PROCESSORS.to_vec(),
            name => vec![name],
        };
        names.into_iter().flat_map(expand).collect()
    }

    fn keep_failure(&self, seed: u64, mut trial: Trial, kind: &str) -> std::io::Result<()> {
        let start = Instant::now();
        let has_time = || start.elapsed().as_secs() < self.reduce_seconds;
        let fails = |trial: &Trial| has_time() && trial.judge(self.llc.as_deref()).kind().as_deref() == Some(kind);
        let simplifications: [fn(&mut Trial); 4] = [
            |trial| trial.options.skipped_passes.clear(),
            |trial| trial.options.max_vgprs = None,
            |trial| trial.options.max_sgprs = None,
            |trial| trial.options.optimize = true,
        ];
        for simplify in simplifications {
            let mut simpler = trial.clone();
            simplify(&mut simpler);
            if simpler.options != trial.options && fails(&simpler) {
                trial = simpler;
            }
        }
        let options = trial.options.clone();
        trial.program =
            reduce(trial.program, |program| fails(&Trial { program: program.clone(), options: options.clone() }));
        let (text, path) = (trial.program.to_string(), self.out_dir.join(format!("{seed}.ll")));
        let verdict: String = format!("{:?}", trial.judge(self.llc.as_deref())).chars().take(300).collect();
        let flags = options.to_arguments(options.processor.as_deref().unwrap_or_default());
        std::fs::create_dir_all(&self.out_dir)?;
        std::fs::write(&path, format!("; {flags}\n; {verdict}\n{text}"))?;
        if let Ok(launch) = trial.launch_file() {
            std::fs::write(path.with_extension("json"), launch)?;
        }
        writeln!(stdout(), "{}: {} lines: {verdict}", path.display(), text.lines().count())
    }
}

fn main() -> std::io::Result<ExitCode> {
    let (arguments, start) = (Arguments::parse(), Instant::now());
    let processors = arguments.processors();
    ranchero::silence_contained_panics();
    if arguments.print {
        write!(stdout(), "{}", Trial::new(arguments.seed, &processors, &arguments.without).program)?;
        return Ok(ExitCode::SUCCESS);
    }
    let (mut agreeing, mut known, mut undefined) = (0, 0, BTreeMap::<String, usize>::new());
    let mut failures = BTreeMap::<String, Vec<u64>>::new();
    for seed in arguments.seed..arguments.seed + arguments.count {
        let trial = Trial::new(seed, &processors, &arguments.without);
        let verdict = trial.judge(arguments.llc.as_deref());
        match (verdict.kind(), verdict) {
            (Some(kind), _) => {
                let seeds = failures.entry(kind.clone()).or_default();
                seeds.push(seed);
                if seeds.len() <= arguments.keep {
                    arguments.keep_failure(seed, trial, &kind)?;
                }
            }
            (_, Verdict::Agrees(percent)) => (agreeing, known) = (agreeing + 1, known + percent),
            (_, verdict) => *undefined.entry(format!("{verdict:?}")).or_default() += 1,
        }
        let is_late = arguments.seconds.is_some_and(|seconds| start.elapsed().as_secs() >= seconds);
        if is_late || (arguments.stop && !failures.is_empty()) {
            break;
        }
    }
    for (why, count) in undefined {
        writeln!(stdout(), "{count} set aside: {why}")?;
    }
    for (kind, seeds) in &failures {
        writeln!(stdout(), "{} {kind}; seeds {:?}", seeds.len(), &seeds[..seeds.len().min(5)])?;
    }
    let failing: usize = failures.values().map(Vec::len).sum();
    let known = known / agreeing.max(1);
    writeln!(stdout(), "{agreeing} programs agree, with {known}% of their results known; {failing} fail")?;
    Ok(if failing == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
