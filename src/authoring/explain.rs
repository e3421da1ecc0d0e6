//! What became of one function: its text after each pass, the rules behind each instruction, and why a rule did not fire.

use super::bench::{Bench, Run};
use crate::{Diagnostic, Options};
use ranchero_ir::{Location, Value};
use ranchero_passes::table::Form;
use ranchero_rule_check::text::{Variant, closest};
use ranchero_rules::{Attempt, Library, Phase, Trace};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

pub(super) struct Line {
    pub text: String,
    pub value: Option<Value>,
    /// The number, from 0, of the input's line that it came from.
    pub origin: Option<usize>,
}

pub(super) struct Stage {
    pub pass: &'static str,
    pub form: Form,
    pub lines: Vec<Line>,
}

pub struct Explanation {
    pub(super) function: String,
    pub(super) processor: String,
    pub(super) stages: Vec<Stage>,
    file: String,
    text: Arc<String>,
    line_starts: Vec<usize>,
    /// Where the function begins in the text.
    start: usize,
    library: Arc<Library>,
    trace: Trace,
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Diagnostic {
    let notes = closest(name, known).map(|other| format!("did you mean `{other}`?")).into_iter().collect();
    Diagnostic { notes, ..Diagnostic::new(format!("there is no {kind} named `{name}`")) }
}

impl Explanation {
    /// `function` may be left out if the module has only one. The attempts of `rule` are noted for [`Self::why_not`].
    pub fn new(
        file: &str,
        text: String,
        options: &Options,
        function: Option<&str>,
        rule: Option<&str>,
    ) -> Result<Explanation, Diagnostic> {
        let (bench, text) = (Bench::new(options), Arc::new(text));
        let loaded = bench.load(file, text.clone())?;
        let names = || loaded.tasks.iter().map(|task| loaded.name(task));
        let position = match (function, loaded.tasks.len()) {
            (Some(name), _) => {
                names().position(|own| own == name).ok_or_else(|| unknown("function with code", name, names()))?
            }
            (None, 1) => 0,
            (None, _) => {
                let note = format!("the functions are: {}", names().collect::<Vec<_>>().join(", "));
                return Err(Diagnostic::new("name a function with `--function`").with_note(note));
            }
        };
        let (task, library) = (&loaded.tasks[position], bench.library(&*loaded.backend)?);
        let rules = || 0..library.rules().len() as u32;
        let mut trace = Trace::default();
        trace.watched = rules().filter(|&it| Some(library.name(it)) == rule).collect();
        if let Some(name) = rule.filter(|_| trace.watched.is_empty()) {
            return Err(unknown("rule", name, rules().map(|it| library.name(it))));
        }
        let mut explanation = Explanation {
            function: loaded.name(task).to_owned(),
            processor: loaded.backend.processor(),
            stages: Vec::new(),
            file: file.to_owned(),
            line_starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
            text,
            start: loaded.program.module().functions[task.index].location.0 as usize,
            library: library.clone(),
            trace: Trace::default(),
        };
        let Run { trace, .. } = bench.run(&loaded, position, trace, &mut |pass, unit| {
            let func = unit.function().filter(|_| matches!(pass.form, Form::Source | Form::Legal | Form::Selected));
            let mut insts = func.into_iter().flat_map(|func| func.insts().map(|value| (value, func[value].location)));
            let line = |text: &str| {
                let (value, location) = text.starts_with("  ").then(|| insts.next()).flatten().unzip();
                Line { text: text.replace('\t', "  "), value, origin: location.map(|at| explanation.line_of(at)) }
            };
            let lines = unit.print(pass.form).lines().map(line).collect();
            explanation.stages.push(Stage { pass: pass.name, form: pass.form, lines });
        })?;
        Ok(Explanation { trace, ..explanation })
    }

    fn line_of(&self, location: Location) -> usize {
        self.line_starts.partition_point(|&start| start <= self.start + location.0 as usize) - 1
    }

    /// The function's lines in the input, each with its number.
    pub(super) fn input(&self) -> impl Iterator<Item = (usize, &str)> {
        let mut has_ended = false;
        let lines = (self.line_of(Location(0))..self.line_starts.len()).map(|number| (number, self.input_line(number)));
        lines.take_while(move |(_, line)| !std::mem::replace(&mut has_ended, line.trim_start().starts_with('}')))
    }

    fn input_line(&self, number: usize) -> &str {
        self.text[self.line_starts[number]..].lines().next().unwrap_or_default().trim_start_matches('\u{feff}')
    }

    /// The rules that fired for each line of the input, in order and each once.
    pub(super) fn rules_by_line(&self) -> BTreeMap<usize, Vec<u32>> {
        let mut rules = BTreeMap::<usize, Vec<u32>>::new();
        for &(rule, location) in &self.trace.firings {
            let own = rules.entry(self.line_of(location)).or_default();
            own.extend((!own.contains(&rule)).then_some(rule));
        }
        rules
    }

    pub(super) fn names(&self, rules: impl IntoIterator<Item = u32>) -> String {
        rules.into_iter().map(|rule| self.library.name(rule)).collect::<Vec<_>>().join(", ")
    }

    /// Each selected instruction with the rule that made it, under the line of the input that it came from.
    pub fn to_text(&self) -> String {
        let (rules, mut out) =
            (self.rules_by_line(), format!("{} on {}, as selected\n", self.function, self.processor));
        let makers: BTreeMap<Value, u32> = self.trace.products.iter().map(|&(rule, value)| (value, rule)).collect();
        let selected = self.stages.iter().rfind(|stage| stage.form == Form::Selected);
        let lines = selected.map_or(&[][..], |stage| &stage.lines[1..]);
        let maker = |line: &Line| makers.get(&line.value?).copied();
        for group in lines.chunk_by(|a, b| a.origin == b.origin) {
            let Some(origin) = group[0].origin else {
                group.iter().for_each(|line| _ = writeln!(out, "{}", line.text));
                continue;
            };
            _ = writeln!(out, "{:5} | {}", origin + 1, self.input_line(origin).trim());
            for line in group {
                let made = format!("      {:64} {}", line.text, self.names(maker(line)));
                _ = writeln!(out, "{}", made.trim_end());
            }
            let is_shown =
                |rule: &u32| lines.iter().any(|line| line.origin == Some(origin) && maker(line) == Some(*rule));
            let others = self.names(rules.get(&origin).into_iter().flatten().copied().filter(|rule| !is_shown(rule)));
            out.extend((!others.is_empty()).then(|| format!("        also by {others}\n")));
        }
        out
    }

    /// For each line where the watched rule was tried: that it fired, or how far it got.
    pub fn why_not(&self) -> Result<String, Diagnostic> {
        let (rules, mut out) = (self.rules_by_line(), String::new());
        for &rule in &self.trace.watched {
            let (name, variants) =
                (self.library.name(rule), Variant::all(&self.library, rule).map_err(super::diagnose)?);
            // The attempt that passed the most clauses, and then the most steps, tells the most.
            let progress = |attempt: &Attempt| {
                let variant = &variants[usize::from(attempt.variant)];
                let clauses = variant.legend.clause_starts.iter().filter(|&&start| start <= attempt.steps).count();
                (attempt.steps == variant.rule.steps.len(), clauses, attempt.steps)
            };
            let mut best = BTreeMap::<usize, Attempt>::new();
            for attempt in self.trace.attempts.iter().filter(|attempt| attempt.rule == rule) {
                let known = best.entry(self.line_of(attempt.location)).or_insert(*attempt);
                *known = std::cmp::max_by_key(*known, *attempt, progress);
            }
            let fired: Vec<usize> =
                rules.iter().filter(|(_, own)| own.contains(&rule)).map(|(&line, _)| line).collect();
            let mut reasons: BTreeMap<usize, String> = fired.iter().map(|&line| (line, "fired".to_owned())).collect();
            let mut mismatches = 0;
            for (&line, attempt) in best.iter().filter(|(line, _)| !fired.contains(line)) {
                match self.reason(&variants[usize::from(attempt.variant)], attempt, line, &rules) {
                    Some(reason) => _ = reasons.insert(line, reason),
                    None => mismatches += 1,
                }
            }
            _ = writeln!(
                out,
                "`{name}` fired on {} line{} of {}",
                fired.len(),
                if fired.len() == 1 { "" } else { "s" },
                self.function
            );
            for (line, reason) in &reasons {
                _ = writeln!(out, "{}:{}: {reason}\n    {}", self.file, line + 1, self.input_line(*line).trim());
            }
            if !variants.iter().any(Variant::is_available) {
                _ = writeln!(out, "{} lacks an instruction or a feature that it needs", self.processor);
            } else if reasons.is_empty() {
                let pass = self.library.rules()[rule as usize].phase.name();
                let near =
                    if mismatches > 0 { format!(", though {mismatches} lines came near") } else { String::new() };
                _ = writeln!(
                    out,
                    "no match: nothing has the shape of its pattern{near}; `--html` shows the code that `{pass}` gets"
                );
            }
        }
        Ok(out)
    }

    /// `None` if the pattern did not match.
    fn reason(
        &self,
        variant: &Variant,
        attempt: &Attempt,
        line: usize,
        rules: &BTreeMap<usize, Vec<u32>>,
    ) -> Option<String> {
        if attempt.steps < variant.rule.steps.len() {
            let is_in_result = variant.legend.clause_starts.last().is_some_and(|&start| start <= attempt.steps);
            let clause =
                variant.clause_of(attempt.steps).map(|clause| format!("the pattern matched, but `{clause}` failed"));
            return clause
                .or(is_in_result.then(|| "a constant or a field of the result is undefined or out of range".into()));
        }
        if let Some(earlier) = attempt.preempted_by {
            return Some(format!("matched, but the earlier rule `{}` applied first", self.library.name(earlier)));
        }
        let is_selecting = |rule: &u32| self.library.rules()[*rule as usize].phase == Phase::Select;
        Some(match self.names(rules.get(&line).into_iter().flatten().copied().filter(is_selecting)) {
            _ if attempt.phase != Phase::Select => {
                "matched, but its result did not fit the value's type or registers".into()
            }
            winners if winners.is_empty() => {
                "matched, but another rule covered this value together with its user".into()
            }
            winners => format!("matched, but lost on cost to {winners}"),
        })
    }
}
