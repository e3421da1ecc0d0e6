//! z3, as a separate program that answers one query after another. Its limit is a count, so answers do not depend on load.

use rustc_hash::FxHashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

const END: &str = "end-of-answer";
/// Otherwise glibc gives z3's tables back to the kernel at each reset, which takes longer than most queries.
const KEEP_MEMORY: [(&str, &str); 2] =
    [("MALLOC_MMAP_THRESHOLD_", "33554432"), ("MALLOC_TRIM_THRESHOLD_", "268435456")];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Impossible,
    /// With the values that were asked for.
    Possible(Vec<u128>),
    Unknown,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Solver {
    program: String,
    idle: Mutex<Vec<Process>>,
    /// By the hash of the query.
    answers: Mutex<FxHashMap<u128, Answer>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Solver {
    /// Fails if the program cannot be started. `remembered` is what [`Solver::memory`] gave in an earlier run.
    pub fn new(program: &str, remembered: &str) -> io::Result<Solver> {
        let entry = |line: &str| {
            let mut words = line.split(' ');
            let (key, kind) = (u128::from_str_radix(words.next()?, 16).ok()?, words.next()?);
            let values = words.map(|word| u128::from_str_radix(word, 16).ok()).collect::<Option<_>>()?;
            let answers =
                [("unsat", Answer::Impossible), ("unknown", Answer::Unknown), ("sat", Answer::Possible(values))];
            Some((key, answers.into_iter().find(|answer| answer.0 == kind)?.1))
        };
        let answers = Mutex::new(remembered.lines().filter_map(entry).collect());
        let solver = Solver { program: program.to_owned(), idle: Mutex::default(), answers };
        match solver.run("(check-sat)\n")?.trim() {
            "sat" => Ok(solver),
            _ => Err(io::Error::other("it does not answer as z3 does")),
        }
    }

    /// Every answer so far, a line each.
    pub fn memory(&self) -> String {
        let line = |(key, answer): (&u128, &Answer)| match answer {
            Answer::Impossible => format!("{key:032x} unsat\n"),
            Answer::Unknown => format!("{key:032x} unknown\n"),
            Answer::Possible(values) => {
                format!("{key:032x} sat{}\n", values.iter().map(|value| format!(" {value:x}")).collect::<String>())
            }
        };
        let mut lines: Vec<String> = lock(&self.answers).iter().map(line).collect();
        lines.sort();
        lines.concat()
    }

    /// Whether the script's assertions can all hold, and if so with which values of the `wanted` names.
    pub fn ask(&self, script: &str, wanted: &[String], effort: u64) -> io::Result<Answer> {
        let values = if wanted.is_empty() { String::new() } else { format!("(get-value ({}))\n", wanted.join(" ")) };
        let query = format!("(set-option :rlimit {effort})\n{script}(check-sat)\n{values}");
        let key = xxhash_rust::xxh3::xxh3_128(query.as_bytes());
        if let Some(answer) = lock(&self.answers).get(&key) {
            return Ok(answer.clone());
        }
        let reply = self.run(&query)?;
        let answer = match reply.lines().next().unwrap_or_default() {
            "unsat" => Answer::Impossible,
            "sat" => {
                let number = |text: &str| {
                    let (radix, digits) = text.split_at_checked(1)?;
                    u128::from_str_radix(digits.split(')').next()?, if radix == "x" { 16 } else { 2 }).ok()
                };
                let values = reply.split('#').skip(1).map(number).collect::<Option<Vec<_>>>();
                values.filter(|values| values.len() == wanted.len()).map_or(Answer::Unknown, Answer::Possible)
            }
            first if first == "unknown" || first.contains("resource limit") || first.contains("canceled") => {
                Answer::Unknown
            }
            other => return Err(io::Error::other(format!("it answered: {other}"))),
        };
        lock(&self.answers).insert(key, answer.clone());
        Ok(answer)
    }

    fn run(&self, query: &str) -> io::Result<String> {
        let start = || {
            let mut command = Command::new(&self.program);
            command.arg("-in").envs(KEEP_MEMORY).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        };
        let idle = lock(&self.idle).pop();
        let mut process = idle.map_or_else(|| start().map(Process), Ok)?;
        let (Some(input), Some(output)) = (&mut process.0.stdin, &mut process.0.stdout) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        input.write_all(format!("(reset)\n{query}(echo \"{END}\")\n").as_bytes())?;
        let (mut reply, mut output) = (String::new(), BufReader::new(output));
        while !reply.trim_end().ends_with(END) {
            if output.read_line(&mut reply)? == 0 {
                return Err(io::Error::other("it ended without an answer"));
            }
        }
        lock(&self.idle).push(process);
        Ok(reply.trim_end().trim_end_matches(END).to_owned())
    }
}
