//! Finds the first optional pass, and the first application of a rule, that changes what a program's launches compute.

use crate::authoring::{Bench, Loaded};
use crate::{Compiler, Diagnostic, Diagnostics, Options, OutputKind, Place, RuleTrust};
use ranchero_ir::{Error, Location};
use ranchero_rules::{Gate, Trace};
use ranchero_simulator::{LaunchFile, Outcome, Program};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Culprit {
    /// What goes wrong with every pass on, if anything does.
    pub failure: Option<String>,
    /// The first optional pass after which the result differs from that without any.
    pub pass: Option<&'static str>,
    /// The rule of the first application that changes the result.
    pub rule: Option<String>,
    pub application: Option<Application>,
}

/// One time that a rule matched and its guards held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Application {
    /// Among that rule's applications in the module, from 1.
    pub number: usize,
    pub function: String,
    pub place: Option<Place>,
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.failure.as_deref().unwrap_or("every launch passes"))?;
        match self.pass {
            Some(pass) => writeln!(f, "the first pass that changes the result: {pass}")?,
            None => writeln!(f, "no optional pass changes the result")?,
        }
        match &self.rule {
            Some(rule) => writeln!(f, "the first rule that changes the result: {rule}")?,
            None if self.pass.is_some() || self.failure.is_some() => writeln!(f, "no rule changes the result")?,
            None => {}
        }
        let Some(Application { number, function, place }) = &self.application else { return Ok(()) };
        let at = place.as_ref().map_or(String::new(), |place| format!(", at {}:{}", place.file, place.line));
        writeln!(f, "it does so in its application {number}, in `{function}`{at}")
    }
}

/// The module, ready to be compiled with some of the optional passes.
struct Setup<'a> {
    bench: Bench,
    loaded: Loaded,
    launches: &'a LaunchFile,
}

struct Trial {
    outcomes: Vec<Outcome>,
    /// Each rule whose result was taken, once.
    fired: Vec<u32>,
    /// The applications that the gate let through, in order, each with its task.
    passed: Vec<(u32, usize, Location)>,
}

impl Trial {
    fn failure(&self) -> Option<String> {
        self.outcomes.iter().find(|outcome| outcome.error.is_some()).map(Outcome::to_string)
    }

    fn has_buffers_of(&self, other: &Trial) -> bool {
        self.outcomes.iter().map(|it| &it.buffers).eq(other.outcomes.iter().map(|it| &it.buffers))
    }
}

impl Setup<'_> {
    /// Compiles and runs it, with only the first so many applications of these rules.
    fn trial(&self, rules: &[u32], allowance: usize) -> Result<Trial, Diagnostic> {
        let mut trace = Trace::default();
        trace.gate = Gate { rules: rules.to_vec(), allowance, passed: Vec::new() };
        let runs = self.bench.run_all(&self.loaded, trace)?;
        let object = self.loaded.assemble(runs.iter().map(|run| &run.code[..]))?.bytes;
        let outcomes = Program::load(&object).map_err(Diagnostic::new)?.run_all(self.launches).collect();
        let (mut fired, mut passed) = (Vec::new(), Vec::new());
        for task in self.loaded.callees_first(0..runs.len()) {
            extend_without_repeats(&mut fired, runs[task].trace.firings.iter().map(|firing| firing.0));
            passed.extend(runs[task].trace.gate.passed.iter().map(|&(rule, location)| (rule, task, location)));
        }
        Ok(Trial { outcomes, fired, passed })
    }

    /// Rules that the module compiles without, and gives a good result without. Some have no stand-in, such as the
    /// one that selects an addition, so each is left out only if the module still compiles.
    fn suspects(&self, fired: &[u32], is_good: &dyn Fn(&Trial) -> bool) -> Result<Vec<u32>, Diagnostic> {
        let mends = |rules: &[u32]| self.trial(rules, 0).is_ok_and(|trial| is_good(&trial));
        // The user's rules come first, since a built-in one may only have prepared the way for them.
        let (library, user_files) = (self.bench.library(&*self.loaded.backend)?, self.bench.options.rule_files.len());
        let own: Vec<u32> = (0..).zip(library.rules()).filter(|it| it.1.file < user_files).map(|it| it.0).collect();
        if !own.is_empty() && mends(&own) {
            return Ok(own);
        }
        let mut candidates: Vec<u32> = fired.iter().copied().filter(|&rule| mends(&[rule])).collect();
        // Where no one rule is to blame, several are, or those that take their places.
        let is_one_enough = !candidates.is_empty();
        if !is_one_enough {
            candidates = fired.to_vec();
        }
        let (mut left_out, mut enough, mut next) = (Vec::new(), 0, 0);
        while let Some(&rule) = candidates.get(next) {
            next += 1;
            left_out.push(rule);
            match self.trial(&left_out, 0) {
                Ok(trial) if is_good(&trial) => enough = left_out.len(),
                Ok(trial) if !is_one_enough => extend_without_repeats(&mut candidates, trial.fired),
                _ => _ = left_out.pop(),
            }
        }
        left_out.truncate(enough);
        Ok(left_out)
    }

    /// The application with which the result is bad, though it is good with all those before it, and its rule's name.
    fn first_bad(
        &self,
        rules: &[u32],
        is_good: &dyn Fn(&Trial) -> bool,
    ) -> Result<Option<(String, Application)>, Diagnostic> {
        let (mut good, mut trial) = (0usize, self.trial(rules, usize::MAX)?);
        loop {
            // A rule may need the results of another, so not every count compiles.
            let (middle, end) = ((good + 1).midpoint(trial.passed.len()), trial.passed.len());
            let mut counts = (middle..end).chain((good + 1..middle).rev());
            match counts.find_map(|count| Some((count, self.trial(rules, count).ok()?))) {
                Some((count, shorter)) if is_good(&shorter) => good = count,
                Some((_, shorter)) => trial = shorter,
                None => break,
            }
        }
        let Some(&(rule, task, location)) = trial.passed.last() else { return Ok(None) };
        let task = &self.loaded.tasks[task];
        let application = Application {
            number: trial.passed.iter().filter(|other| other.0 == rule).count(),
            function: self.loaded.name(task).to_owned(),
            place: self.loaded.program.diagnose_in(task.index, &Error::new(location, "")).place,
        };
        Ok(Some((self.bench.library(&*self.loaded.backend)?.name(rule).to_owned(), application)))
    }
}

fn extend_without_repeats(rules: &mut Vec<u32>, more: impl IntoIterator<Item = u32>) {
    for rule in more {
        rules.extend((!rules.contains(&rule)).then_some(rule));
    }
}

pub fn bisect(name: &str, text: &str, launches: &LaunchFile, options: &Options) -> Result<Culprit, Diagnostics> {
    // An ordinary compile tests the user's rules, and reports what is wrong with the module or the options.
    Compiler::new().compile(name, text, options)?;
    let (passes, shared) = (Compiler::optional_passes(name, text, options)?, Arc::new(text.to_owned()));
    let setup = |enabled: usize| {
        let mut options = Options { rule_trust: RuleTrust::Trusted, ..options.clone() };
        options.skipped_passes.extend(passes[enabled..].iter().map(|&pass| pass.to_owned()));
        let bench = Bench::with_output(&options, OutputKind::Object);
        bench.load(name, shared.clone()).map(|loaded| Setup { bench, loaded, launches })
    };
    let (plain, full) = (setup(0)?.trial(&[], 0)?, setup(passes.len())?.trial(&[], 0)?);
    let failure = full.failure();
    // Where a launch fails, the question is why; the bits of a result that passes may differ within its tolerance.
    let is_good =
        |trial: &Trial| if failure.is_some() { trial.failure().is_none() } else { trial.has_buffers_of(&plain) };
    if is_good(&full) {
        return Ok(Culprit::default());
    }
    let mut enabled = 0;
    let (setup, bad) = loop {
        let setup = setup(enabled)?;
        match setup.trial(&[], 0)? {
            trial if is_good(&trial) => enabled += 1,
            trial => break (setup, trial),
        }
    };
    let (rule, application) = setup.first_bad(&setup.suspects(&bad.fired, &is_good)?, &is_good)?.unzip();
    Ok(Culprit { failure, pass: enabled.checked_sub(1).map(|last| passes[last]), rule, application })
}
