//! Skips, verifies, prints, times and stops passes, as the options say.

use crate::{Diagnostic, Options};
use ranchero_ir::Result;
use ranchero_passes::table::{Flow, Need, Observer, PassInfo, Unit};
use std::fmt::Write;
use std::time::{Duration, Instant};

/// What was seen of one function's passes.
#[derive(Default)]
pub struct Observed {
    /// The pass that ran last.
    pub pass: &'static str,
    pub dumps: String,
    /// The function as it was when it was stopped.
    pub stopped: String,
    pub fired: Vec<String>,
    pub times: Vec<(&'static str, Duration)>,
}

pub struct Inspector<'a> {
    options: &'a Options,
    function: &'a str,
    started: Option<Instant>,
    pub observed: Observed,
}

impl<'a> Inspector<'a> {
    pub fn new(options: &'a Options, function: &'a str) -> Self {
        Inspector { options, function, started: None, observed: Observed::default() }
    }
}

impl Observer for Inspector<'_> {
    fn before(&mut self, pass: &PassInfo) -> bool {
        let Options { optimize, skipped_passes, inspection, .. } = self.options;
        self.observed.pass = pass.name;
        self.started = inspection.time_passes.then(Instant::now);
        *optimize && !skipped_passes.iter().any(|name| name == pass.name)
    }

    fn after(&mut self, pass: &PassInfo, unit: &dyn Unit) -> Result<Flow> {
        let inspection = &self.options.inspection;
        self.observed.times.extend(self.started.map(|started| (pass.name, started.elapsed())));
        if inspection.print_after_all || inspection.print_after.iter().any(|name| name == pass.name) {
            let text = unit.print(pass.form);
            _ = writeln!(self.observed.dumps, "; *** {:?} after {} ***\n{}", self.function, pass.name, text.trim_end());
        }
        if inspection.verify {
            unit.verify(pass.form).map_err(|error| ranchero_ir::Error { is_internal: true, ..error })?;
        }
        if inspection.stop_after.as_deref() != Some(pass.name) {
            return Ok(Flow::Continue);
        }
        self.observed.stopped = unit.print(pass.form);
        Ok(Flow::Stop)
    }
}

/// Refuses options that name a pass that the table lacks, or that ask the impossible of one.
pub fn check_pass_names(options: &Options, passes: impl Fn() -> Vec<PassInfo>) -> std::result::Result<(), Diagnostic> {
    let (inspection, skipped) = (&options.inspection, &options.skipped_passes);
    for name in inspection.print_after.iter().chain(&inspection.stop_after).chain(skipped) {
        let passes = passes();
        // A pass may stand in the table twice, and be optional only once.
        let Some(pass) = passes.iter().filter(|pass| pass.name == name).min_by_key(|pass| pass.need == Need::Required)
        else {
            let names: Vec<_> = passes.iter().map(|pass| pass.name).collect();
            let note = format!("the passes are: {}", names.join(", "));
            return Err(Diagnostic::new(format!("there is no pass named `{name}`")).with_note(note));
        };
        let is_skipped = skipped.contains(name);
        if pass.need == Need::Required && is_skipped {
            return Err(Diagnostic::new(format!("the pass `{name}` is required, and cannot be skipped")));
        }
        if pass.need == Need::Optional
            && (is_skipped || !options.optimize)
            && inspection.stop_after.as_ref() == Some(name)
        {
            return Err(Diagnostic::new(format!("cannot stop after `{name}`, which does not run")));
        }
    }
    Ok(())
}
