//! `ranchero rules check`: tests, proves and mutates rules.

use super::environment::{Threads, cache_folder};
use super::terminal::{print, report};
use clap::Args;
use ranchero::authoring::{CheckedRule, Checker, Solver, Standing, check_rules, mutate_rules};
use ranchero::{Diagnostic, Diagnostics, Options, files};
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Instant;

#[derive(Args)]
pub struct Check {
    /// Rule files; the built-in rules if there are none
    files: Vec<PathBuf>,
    /// Also ask the SMT solver z3 for proofs
    #[arg(long)]
    prove: bool,
    /// The solver's program
    #[arg(long, value_name = "PROGRAM", default_value = "z3")]
    solver: String,
    /// The processors to check on; by default all
    #[arg(long, value_name = "CPU", value_delimiter = ',')]
    mcpu: Vec<String>,
    /// Print each rule's verdict
    #[arg(long, short)]
    verbose: bool,
    /// Check wrong copies of the rules instead, and say how many are caught
    #[arg(long)]
    mutate: bool,
    /// Make sure, on samples, that the solver gives each operation the simulator's meaning
    #[arg(long, requires = "prove")]
    audit: bool,
    /// Fail unless these percentages of the integer rules and of all pure rules are proved
    #[arg(long, value_name = "INTEGER,ALL", value_delimiter = ',', num_args = 1)]
    require: Vec<f64>,
    #[command(flatten)]
    threads: Threads,
}

fn name(standing: Standing) -> &'static str {
    match standing {
        Standing::Unused => "unused on these processors",
        Standing::NeverApplies => "never applicable",
        Standing::Untested => "not reached by any test",
        Standing::Proved => "proved",
        Standing::Tested => "tested only",
        Standing::Executed => "tested by execution",
        Standing::Refuted => "refuted",
    }
}

fn percent(part: usize, whole: usize) -> f64 {
    if whole == 0 { 100.0 } else { 100.0 * part as f64 / whole as f64 }
}

impl Check {
    pub fn run(self) -> Result<(), Diagnostics> {
        let rule_files = self.files.iter().map(|path| files::read_rules(path)).collect::<Result<_, _>>()?;
        let (options, started) = (Options { rule_files, ..Options::default() }, Instant::now());
        let proofs = cache_folder().map(|folder| folder.join("proofs"));
        let remembered = || proofs.as_ref().and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        let solver = self.prove.then(|| Solver::new(&self.solver, &remembered())).transpose().map_err(|error| {
            Diagnostic::new(format!("cannot run the solver `{}`: {error}", self.solver))
                .with_note("`--prove` needs z3; install it (`apt-get install z3`), or name it with `--solver`")
        })?;
        let checker =
            solver.as_ref().filter(|_| self.audit).map_or_else(|| Checker::new(solver.as_ref()), Checker::auditing);
        let result = match self.mutate {
            true => self.mutate(&options, &checker),
            false => check_rules(&options, &self.mcpu, &checker, self.threads.jobs)
                .map_err(Into::into)
                .and_then(|rules| self.summarize(rules, started)),
        };
        if let (Some(solver), Some(path)) = (&solver, &proofs) {
            // Proofs that cannot be kept are only found again.
            _ = files::in_new_folder(path, || files::write_atomically(path, solver.memory().as_bytes()));
        }
        result
    }

    fn summarize(&self, rules: Vec<CheckedRule>, started: Instant) -> Result<(), Diagnostics> {
        let mut text = String::new();
        for rule in &rules {
            if self.verbose || !self.files.is_empty() && rule.error.is_none() {
                let idle = if self.verbose && !rule.has_fired { ", and not seen to fire" } else { "" };
                _ = writeln!(
                    text,
                    "{}:{}: {}: {}{idle}",
                    rule.place.file,
                    rule.place.line,
                    rule.name,
                    name(rule.standing)
                );
            }
            if let Some(warning) = &rule.warning {
                _ = writeln!(text, "{}:{}: warning: `{}` {warning}", rule.place.file, rule.place.line, rule.name);
            }
        }
        let count = |standing| rules.iter().filter(|rule| rule.standing == standing).count();
        let always = [Standing::Proved, Standing::Tested, Standing::Refuted];
        let others = [Standing::Executed, Standing::Untested, Standing::NeverApplies, Standing::Unused];
        let shown = always.into_iter().chain(others.into_iter().filter(|&standing| count(standing) > 0));
        let counts: Vec<String> = shown.map(|standing| format!("{} {}", count(standing), name(standing))).collect();
        _ = writeln!(text, "{} rule{}: {}", rules.len(), if rules.len() == 1 { "" } else { "s" }, counts.join(", "));
        let shares = [false, true].map(|with_floats| {
            let pure = rules.iter().filter(|rule| always.contains(&rule.standing) && (with_floats || !rule.has_floats));
            (pure.clone().filter(|rule| rule.standing == Standing::Proved).count(), pure.count())
        });
        if self.files.is_empty() {
            let [integer, all] =
                shares.map(|(part, whole)| format!("{part} of {whole} ({:.1}%)", percent(part, whole)));
            _ = writeln!(
                text,
                "proved: {integer} integer rules, {all} pure rules, in {:.1} s",
                started.elapsed().as_secs_f64()
            );
        }
        let mut errors: Vec<Diagnostic> = rules.into_iter().filter_map(|rule| rule.error).collect();
        if shares.iter().zip(&self.require).any(|(&(part, whole), &least)| percent(part, whole) < least) {
            errors.push(Diagnostic::new("fewer rules are proved than `--require` asks"));
        }
        let has_failed = !errors.is_empty();
        report(&Diagnostics(errors));
        print(text)?;
        if has_failed { Err(Diagnostics(Vec::new())) } else { Ok(()) }
    }

    fn mutate(&self, options: &Options, checker: &Checker) -> Result<(), Diagnostics> {
        let (mut text, mut refuted, mut total) = (String::new(), 0, 0);
        for (mutation, mutants) in mutate_rules(options, &self.mcpu, checker, self.threads.jobs)? {
            let count = mutants.refuted + mutants.survivors.values().map(Vec::len).sum::<usize>();
            _ = writeln!(text, "{mutation}: {} of {count} refuted", mutants.refuted);
            for (reason, rules) in &mutants.survivors {
                let names = if self.verbose { format!(": {}", rules.join(" ")) } else { String::new() };
                _ = writeln!(text, "  {:4} stand, since {reason}{names}", rules.len());
            }
            (refuted, total) = (refuted + mutants.refuted, total + count);
        }
        Ok(print(format!("{text}{refuted} of {total} mutants refuted ({:.1}%)\n", percent(refuted, total)))?)
    }
}
