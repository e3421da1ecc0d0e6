//! `ranchero rules`: lists the rules, and shows what they do to a library.

use super::code_options::CodeOptions;
use super::environment::{Threads, cache_folder};
use super::rules_check::Check;
use super::terminal::{diff, print};
use clap::{Args, Subcommand};
use ranchero::authoring::{self, FunctionCode, Impact};
use ranchero::{Diagnostic, Diagnostics, KernelReport, Options, files};
use std::fmt::Write;
use std::path::PathBuf;

#[derive(Subcommand)]
pub enum Rules {
    /// Test rules against the meanings of their operations, or prove them
    Check(Check),
    /// List a processor's rules, in the order in which they are tried
    List {
        /// Only those with this in their name or text
        filter: Option<String>,
        #[command(flatten)]
        processor: OneProcessor,
    },
    /// Print the operations, guards and instructions that rules may use
    Reference(OneProcessor),
    /// Compare a library's code without and with new rules
    Impact {
        /// The new rules
        file: PathBuf,
        /// Print each changed function's diff
        #[arg(long)]
        diff: bool,
        /// Where the code without the rules is kept [default: in the user's cache folder]
        #[arg(long, value_name = "DIR")]
        cache_dir: Option<PathBuf>,
        #[command(flatten)]
        library: Library,
    },
    /// Count how often each rule fires on a library, and the time that it takes
    Stats(Library),
}

#[derive(Args)]
pub struct OneProcessor {
    #[arg(long, value_name = "CPU", default_value = "gfx900")]
    mcpu: String,
    /// Load rules beside the built-in ones
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Library {
    /// Files and folders of LLVM IR text
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// The processor or target ID, in place of the functions' own
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    code: CodeOptions,
}

impl OneProcessor {
    fn options(&self) -> Result<Options, Diagnostic> {
        let rule_files = self.rules.iter().map(|path| files::read_rules(path)).collect::<Result<_, _>>()?;
        Ok(authoring::options_for(&self.mcpu, &Options { rule_files, ..Options::default() }))
    }
}

impl Library {
    fn open(&self) -> Result<(Vec<PathBuf>, Options), Diagnostic> {
        let inputs = files::modules_in(&self.inputs)?;
        if inputs.is_empty() {
            return Err(Diagnostic::new("there is no `.ll` file among the inputs"));
        }
        Ok((inputs, self.code.apply(Options { processor: self.mcpu.clone(), ..Options::default() })?))
    }
}

impl Rules {
    pub fn run(self) -> Result<(), Diagnostics> {
        let text = match self {
            Rules::Check(check) => return check.run(),
            Rules::List { filter, processor } => {
                let rules = authoring::list_rules(&processor.options()?)?.into_iter();
                let wanted = rules.filter(|rule| {
                    filter.as_ref().is_none_or(|part| rule.name.contains(part) || rule.text.contains(part))
                });
                wanted
                    .map(|rule| {
                        format!(
                            "{:8} {}: {};  # {}:{}\n",
                            rule.phase, rule.name, rule.text, rule.place.file, rule.place.line
                        )
                    })
                    .collect()
            }
            Rules::Reference(processor) => authoring::reference(&processor.options()?)?,
            Rules::Impact { file, diff, cache_dir, library } => {
                let ((inputs, options), cache) =
                    (library.open()?, cache_dir.or_else(|| Some(cache_folder()?.join("impact"))));
                impact_text(
                    &authoring::impact(
                        &[files::read_rules(&file)?],
                        &inputs,
                        &options,
                        cache.as_deref(),
                        library.threads.jobs,
                    )?,
                    diff,
                )
            }
            Rules::Stats(library) => stats_text(&library)?,
        };
        Ok(print(text)?)
    }
}

fn stats_text(library: &Library) -> Result<String, Diagnostic> {
    let (inputs, options) = library.open()?;
    let mut stats: Vec<_> = authoring::rule_stats(&inputs, &options, library.threads.jobs)?.into_iter().collect();
    stats.sort_by_key(|(_, own)| std::cmp::Reverse(own.fired));
    let mut text = format!("{:>9} {:>9} {:>9}  rule\n", "fired", "tried", "ms");
    for (name, own) in stats.iter().filter(|(_, own)| own.fired + own.tried > 0) {
        _ = writeln!(text, "{:9} {:9} {:9.3}  {name}", own.fired, own.tried, own.time.as_secs_f64() * 1e3);
    }
    let idle: Vec<&str> = stats.iter().filter(|(_, own)| own.fired == 0).map(|(name, _)| name.as_str()).collect();
    Ok(format!("{text}\n{} of {} rules never fired: {}\n", idle.len(), stats.len(), idle.join(" ")))
}

/// Each with whether more is better.
const MEASURES: [(&str, bool); 5] =
    [("instructions", false), ("bytes", false), ("vgprs", false), ("sgprs", false), ("occupancy", true)];

fn measure(code: &FunctionCode) -> [i64; 5] {
    let KernelReport { code_bytes, vgprs, sgprs, occupancy, .. } = code.report.clone().unwrap_or_default();
    [code.instruction_count(), code_bytes, vgprs, sgprs, occupancy].map(i64::from)
}

fn impact_text(impact: &Impact, shows_diffs: bool) -> String {
    let mut text = String::new();
    for (rule, (times, functions)) in &impact.firings {
        _ = writeln!(text, "{rule}: fired {times} times in {functions} functions");
    }
    _ = writeln!(
        text,
        "{} of {} functions changed; {} were compiled again",
        impact.changes.len(),
        impact.functions,
        impact.recompiled
    );
    if impact.changes.is_empty() {
        return text;
    }
    _ = writeln!(text, "\n{:12} {:>7} {:>7} {:>7} {:>8} {:>8}", "", "helped", "hurt", "change", "before", "after");
    let measured: Vec<[[i64; 5]; 2]> = impact.changes.iter().map(|(_, codes)| codes.each_ref().map(measure)).collect();
    for (at, (name, is_more_better)) in MEASURES.into_iter().enumerate() {
        let count = |is_better: bool| {
            measured
                .iter()
                .filter(|[old, new]| old[at] != new[at] && ((new[at] > old[at]) == is_more_better) == is_better)
                .count()
        };
        let [before, after] = [0, 1].map(|side| measured.iter().map(|both| both[side][at]).sum::<i64>());
        _ = writeln!(text, "{name:12} {:7} {:7} {:+7} {before:8} {after:8}", count(true), count(false), after - before);
    }
    text.push('\n');
    for ((file, [old, new]), [before, after]) in impact.changes.iter().zip(&measured) {
        let changes = (0..5)
            .filter(|&at| before[at] != after[at])
            .map(|at| format!(", {} {} -> {}", MEASURES[at].0, before[at], after[at]));
        _ = writeln!(text, "{file}: {}{}", old.name, changes.collect::<String>());
        text.extend(shows_diffs.then(|| diff([("without", &old.assembly), ("with", &new.assembly)], true)));
    }
    text
}
