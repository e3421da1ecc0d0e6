//! Times each way of calling ranchero on the given modules: `cargo bench --bench interfaces -- PROCESSOR FILE...`.
//!
//! A row sums the best wall time of each file, on one thread. `llc-22` does the same job where it has one, and a plain
//! compile where it has none. `run` and `test` take the files that have a `NAME.launch.json` beside them.

use ranchero::{Compiler, Options, OutputKind};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

const RANCHERO: &str = env!("CARGO_BIN_EXE_ranchero");
const RUNS: u32 = 5;
const OBJECT: &str = "k.ll -mcpu=CPU -filetype=obj -o k.o";
const BUILD: &str = "build k.ll --jobs=1 --mcpu=CPU --out-dir=out --cache-dir=cache";
const RULE: &str = "phase simplify;\nthere_and_back: (sub.i32 (add a b) b) = a;\n";

/// A folder with one module, as `k.ll`.
struct Case {
    folder: tempfile::TempDir,
    processor: String,
    text: String,
}

fn best(mut prepare: impl FnMut(), mut work: impl FnMut()) -> f64 {
    let once = |_| {
        prepare();
        let started = Instant::now();
        work();
        started.elapsed().as_secs_f64()
    };
    (0..RUNS).map(once).fold(f64::INFINITY, f64::min)
}

impl Case {
    fn new(processor: &str, input: &Path) -> Case {
        let (folder, text) = (tempfile::tempdir().unwrap(), fs::read_to_string(input).unwrap());
        let case = Case { folder, processor: processor.to_owned(), text };
        fs::write(case.path("k.ll"), format!("; processors: {processor}\n{}", case.text)).unwrap();
        fs::write(case.path("one.rules"), RULE).unwrap();
        _ = fs::copy(input.with_extension("launch.json"), case.path("k.launch.json"));
        case
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn call(&self, program: &str, arguments: &str) {
        let mut command = Command::new(program);
        command.args(arguments.replace("CPU", &self.processor).split(' ')).current_dir(&self.folder);
        command.stdin(File::open(self.path("k.ll")).unwrap()).stdout(Stdio::null());
        let output = command.env("RANCHERO_CACHE", self.path("cache")).output().unwrap();
        assert!(output.status.success(), "{program} {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn time(&self, program: &str, arguments: &str) -> f64 {
        best(|| {}, || self.call(program, arguments))
    }

    fn time_cold(&self, arguments: &str) -> f64 {
        best(|| _ = fs::remove_dir_all(self.path("cache")), || self.call(RANCHERO, arguments))
    }

    /// Each interface's name, our time and llc's.
    fn rows(&self) -> Vec<(&'static str, f64, f64)> {
        let compiles = [
            ("compile to an object", OBJECT),
            ("compile to assembly", "k.ll -mcpu=CPU -o k.s"),
            ("compile from standard input", "-mcpu=CPU -filetype=obj"),
            ("compile at -O0", "k.ll -mcpu=CPU -O0 -filetype=obj -o quick.o"),
        ];
        let beside_llc = |(name, flags)| {
            (name, self.time(RANCHERO, &format!("compile --jobs=1 {flags}")), self.time("llc-22", flags))
        };
        let mut rows = compiles.map(beside_llc).to_vec();
        let plain = rows[0].2;
        let mut add = |name, seconds| rows.push((name, seconds, plain));
        add("build, cold", self.time_cold(BUILD));
        add("build, warm", self.time(RANCHERO, BUILD));

        let options = Options { output: OutputKind::Object, ..Options::for_processor(&self.processor) };
        let compile = |compiler: &mut Compiler| compiler.compile("k.ll", &self.text, &options).map(drop).unwrap();
        add("a new Compiler", best(|| {}, || compile(&mut Compiler::with_jobs(1))));
        let mut kept = Compiler::with_jobs(1);
        add("a kept Compiler", best(|| {}, || compile(&mut kept)));

        let kernel = kept.compile("k.ll", &self.text, &options).unwrap().kernels.remove(0).name;
        add("explain one kernel", self.time(RANCHERO, &format!("explain k.ll --mcpu=CPU --function={kernel}")));
        add("rules check on one rule", self.time_cold("rules check one.rules --mcpu=CPU"));
        if self.path("k.launch.json").exists() {
            self.call(RANCHERO, &format!("compile {OBJECT}"));
            add("run", self.time(RANCHERO, "run k.o k.launch.json"));
            self.call(RANCHERO, "test . --bless");
            add("test", self.time(RANCHERO, "test . --jobs=1"));
        }
        rows
    }
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let Some(processor) = arguments.next() else { return println!("give a processor and some .ll files") };
    let mut sums = Vec::<(&str, f64, f64)>::new();
    for (name, ours, theirs) in arguments.flat_map(|input| Case::new(&processor, Path::new(&input)).rows()) {
        match sums.iter_mut().find(|sum| sum.0 == name) {
            Some(sum) => *sum = (name, sum.1 + ours, sum.2 + theirs),
            None => sums.push((name, ours, theirs)),
        }
    }
    for (name, ours, theirs) in sums {
        println!("{name:30}{:9.1} ms   llc{:9.1} ms {:7.1}x", ours * 1e3, theirs * 1e3, theirs / ours);
    }
}
