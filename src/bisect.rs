//! Finds the first optional pass, or the rule, that changes what a program's launches compute.

use crate::{Compiler, Diagnostic, Diagnostics, Inspection, Options, OutputKind};
use ranchero_simulator::{LaunchFile, Outcome, Program};
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Culprit {
    /// What goes wrong with every pass on, if anything does.
    pub failure: Option<String>,
    /// The first optional pass after which the result differs from that without any.
    pub pass: Option<&'static str>,
    /// The first rule without which the result is as it should be.
    pub rule: Option<String>,
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.failure.as_deref().unwrap_or("every launch passes"))?;
        match self.pass {
            Some(pass) => writeln!(f, "the first pass that changes the result: {pass}")?,
            None => writeln!(f, "no optional pass changes the result")?,
        }
        match &self.rule {
            Some(rule) => writeln!(f, "the first rule that changes the result: {rule}"),
            None if self.pass.is_some() || self.failure.is_some() => writeln!(f, "no single rule changes the result"),
            None => Ok(()),
        }
    }
}

struct Trial {
    outcomes: Vec<Outcome>,
    fired_rules: Vec<String>,
}

impl Trial {
    fn failure(&self) -> Option<String> {
        self.outcomes.iter().find(|outcome| outcome.error.is_some()).map(Outcome::to_string)
    }

    fn has_buffers_of(&self, other: &Trial) -> bool {
        self.outcomes.iter().map(|it| &it.buffers).eq(other.outcomes.iter().map(|it| &it.buffers))
    }
}

pub fn bisect(name: &str, text: &str, launches: &LaunchFile, options: &Options) -> Result<Culprit, Diagnostics> {
    let mut compiler = Compiler::new();
    let inspection = Inspection { trace_rules: true, ..Inspection::default() };
    let options = Options { output: OutputKind::Object, inspection, ..options.clone() };
    let passes = Compiler::optional_passes(name, text, &options)?;
    let mut try_with = |enabled: usize, disabled_rule: Option<&String>| {
        let mut options = options.clone();
        options.skipped_passes.extend(passes[enabled..].iter().map(|&pass| pass.to_owned()));
        options.disabled_rules.extend(disabled_rule.cloned());
        let output = compiler.compile(name, text, &options)?;
        let outcomes = Program::load(&output.bytes).map_err(Diagnostic::new)?.run_all(launches).collect();
        Ok::<_, Diagnostics>(Trial { outcomes, fired_rules: output.fired_rules })
    };
    let (plain, full) = (try_with(0, None)?, try_with(passes.len(), None)?);
    let failure = full.failure();
    // Where a launch fails, the question is why; the bits of a result that passes may differ within its tolerance.
    let is_good =
        |trial: &Trial| if failure.is_some() { trial.failure().is_none() } else { trial.has_buffers_of(&plain) };
    if is_good(&full) {
        return Ok(Culprit::default());
    }
    let (mut enabled, mut bad) = (0, try_with(0, None)?);
    while is_good(&bad) {
        enabled += 1;
        bad = try_with(enabled, None)?;
    }
    let mut tried = std::collections::BTreeSet::new();
    // Without a rule that nothing can replace, the program does not compile, which tells nothing.
    let mut suspects = bad.fired_rules.iter().filter(|rule| tried.insert(*rule));
    let rule = suspects.find(|rule| try_with(enabled, Some(rule)).is_ok_and(|trial| is_good(&trial))).cloned();
    Ok(Culprit { failure, pass: enabled.checked_sub(1).map(|last| passes[last]), rule })
}
