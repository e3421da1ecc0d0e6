//! What the rules did to one function, in the detail that `explain` and `rules stats` need. Unless someone asks for
//! a trace, each hook is one untaken branch.

use crate::graph::{Graph, Id};
use crate::precompiled::Candidate;
use crate::rule::Rule;
use crate::{BucketId, Phase};
use ranchero_ir::{Location, Value};
use rustc_hash::FxHashSet;
use std::time::{Duration, Instant};

/// Rules are numbered as in [`Library::rules`](crate::Library::rules).
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The rules whose every attempt is noted.
    pub watched: Vec<u32>,
    pub attempts: Vec<Attempt>,
    /// Each rule whose result was taken, with the place of the instruction that it served.
    pub firings: Vec<(u32, Location)>,
    /// The machine instructions that each rule made.
    pub products: Vec<(u32, Value)>,
    /// By rule: how often it was tried, and for how long, without the rules that ran on its results. Reading the clock
    /// is slow, so they are timed only if this starts with a row for each.
    pub effort: Vec<(u32, Duration)>,
    /// Once set, it gets each bucket that was looked at, with the [`op_bit`](crate::rule::op_bit)s of the operands there.
    pub shapes: Option<FxHashSet<(BucketId, u64)>>,
    pub gate: Gate,
    /// The time of the rules that ran within the present one.
    nested: Duration,
}

/// Lets some rules apply only so many times in all, so that `bisect` can search among their applications.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub rules: Vec<u32>,
    /// How many more applications it lets through.
    pub allowance: usize,
    pub passed: Vec<(u32, Location)>,
}

impl Gate {
    fn admits(&mut self, rule: u32, location: Location) -> bool {
        if !self.rules.contains(&rule) {
            return true;
        }
        let Some(left) = self.allowance.checked_sub(1) else { return false };
        self.allowance = left;
        self.passed.push((rule, location));
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub rule: u32,
    pub variant: u16,
    pub location: Location,
    pub phase: Phase,
    /// How many of the rule's steps held. It matched if all did.
    pub steps: usize,
    /// An earlier rule that had already applied.
    pub preempted_by: Option<u32>,
}

impl crate::Session<'_> {
    #[inline]
    pub(crate) fn wants_shapes(&self) -> bool {
        self.record.trace.is_some()
    }

    #[cold]
    pub(crate) fn note_shape(&mut self, bucket: BucketId, operand_ops: u64) {
        if let Some(shapes) = self.record.trace.as_mut().and_then(|trace| trace.shapes.as_mut()) {
            shapes.insert((bucket, operand_ops));
        }
    }
}

impl Graph<'_, '_> {
    #[cold]
    pub(crate) fn run_traced(&mut self, rule: &Rule, root: Id, base: usize, preempted_by: Option<u32>) -> bool {
        let outer = self.session.record.trace.as_mut().map(|trace| std::mem::take(&mut trace.nested));
        let is_timed = self.session.record.trace.as_ref().is_some_and(|trace| !trace.effort.is_empty());
        let (started, mut steps) = (is_timed.then(Instant::now), 0);
        let mut applies = self.run_steps(rule, root, base, |held| steps = steps.max(held));
        let (time, location, phase) = (started.map(|it| it.elapsed()), self.session.location, self.phase());
        if let Some(trace) = &mut self.session.record.trace {
            if let Some(time) = time {
                let (count, total) = &mut trace.effort[rule.source as usize];
                (*count, *total) = (*count + 1, *total + time.saturating_sub(trace.nested));
                trace.nested = outer.unwrap_or_default() + time;
            }
            applies = applies && trace.gate.admits(rule.source, location);
            if trace.watched.contains(&rule.source) {
                let (variant, rule) = (rule.variant, rule.source);
                trace.attempts.push(Attempt { rule, variant, location, phase, steps, preempted_by });
            }
        }
        applies
    }

    /// Tries the watched rules that come after the one that applied.
    #[cold]
    pub(crate) fn try_preempted(&mut self, rules: &[Candidate], applied: &Rule, root: Id) {
        let (base, count) = (self.slots.len(), self.session.record.trace.as_ref().map_or(0, |it| it.firings.len()));
        for rule in rules.iter().map(Candidate::rule).skip_while(|&rule| !std::ptr::eq(rule, applied)) {
            let is_watched = self.session.record.trace.as_ref().is_some_and(|it| it.watched.contains(&rule.source));
            if is_watched && rule.source != applied.source {
                self.run_traced(rule, root, base, Some(applied.source));
            }
        }
        self.slots.truncate(base);
        self.session.record.trace.iter_mut().for_each(|trace| trace.firings.truncate(count));
    }
}
