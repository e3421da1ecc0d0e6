//! Whether each rule is ever seen to fire: in a probe, or in a function that is built for it or for another rule.

use super::subject::{Identity, Subject, names_helper};
use crate::compiler::Workers;
use crate::{Compiler, Diagnostic, Options, Place};
use ranchero_rule_check::{Usefulness, usefulness};
use std::collections::{BTreeMap, BTreeSet};

/// What has been seen on the processors so far.
#[derive(Default)]
pub(super) struct Sightings {
    fired: BTreeSet<Identity>,
    warnings: BTreeMap<Identity, String>,
}

impl Sightings {
    pub fn has_fired(&self, rule: &Identity) -> bool {
        self.fired.contains(rule)
    }

    /// Why the rule is of no use, though it may be right.
    pub fn warning(&self, rule: &Identity) -> Option<String> {
        self.warnings.get(rule).filter(|_| !self.has_fired(rule)).cloned()
    }

    /// Notes what fired in the subject's probes, and builds functions for those of `rules` that are still unseen.
    pub fn look(&mut self, subject: &Subject, rules: &[u32], workers: &Workers) -> Result<(), Diagnostic> {
        let library = &subject.library;
        let is_probed = |&&rule: &&u32| subject.probe_runs().iter().any(|run| run.fired.contains(library.name(rule)));
        self.fired.extend(subject.wanted.iter().filter(is_probed).map(|&rule| subject.identity(rule)));
        // On this processor, a helper may be replaced by other rules.
        let is_open = |&rule: &u32| !self.has_fired(&subject.identity(rule)) || names_helper(library, rule);
        let unseen: Vec<u32> = rules.iter().copied().filter(is_open).collect();
        let results = workers.map((), &unseen, |(), &rule| {
            let mut fired = BTreeSet::new();
            Ok::<_, Diagnostic>((usefulness(library, &subject.variants(rule)?, &mut fired), fired))
        });
        let names = |rules: BTreeSet<u32>| {
            rules.into_iter().map(|it| format!("`{}`", library.name(it))).collect::<Vec<_>>().join(", ")
        };
        let mut all_fired = BTreeSet::new();
        for (rule, result) in unseen.into_iter().zip(results) {
            let (usefulness, fired) = result?;
            all_fired.extend(fired);
            let warning = match usefulness {
                Usefulness::NeverMatches(rules) => format!("never matched: {} changed its pattern first", names(rules)),
                Usefulness::NeverWins(rules) => format!("never won: it lost to {}", names(rules)),
                Usefulness::Fires | Usefulness::Unknown => continue,
            };
            self.warnings.entry(subject.identity(rule)).or_insert(warning);
        }
        self.fired.extend(all_fired.into_iter().map(|rule| subject.identity(rule)));
        Ok(())
    }
}

/// A built-in rule that only a function written by hand can make fire, if any can.
#[derive(Clone, Debug)]
pub struct UnseenRule {
    pub name: String,
    pub place: Place,
    pub warning: Option<String>,
}

/// Runs the probes, and a function built for each built-in rule, without checking the rules. It fails if a probe does.
pub fn unseen_rules(processors: &[&str], jobs: usize) -> Result<Vec<UnseenRule>, Diagnostic> {
    let (workers, mut sightings, mut all) =
        (Compiler::with_jobs(jobs).workers(), Sightings::default(), BTreeMap::new());
    for processor in processors {
        let subject = Subject::on(processor, &Options::default())?;
        if let Some(failure) = subject.run_probes(&workers).iter().find_map(|run| run.failure.as_ref()) {
            return Err(Diagnostic::new(format!("on {processor}, {failure}")));
        }
        sightings.look(&subject, &subject.wanted, &workers)?;
        let unseen = subject.wanted.iter().filter(|&&rule| !sightings.has_fired(&subject.identity(rule)));
        all.extend(unseen.map(|&it| (subject.identity(it), (subject.library.name(it).to_owned(), subject.place(it)))));
    }
    let unseen = all.into_iter().filter(|(rule, _)| !sightings.has_fired(rule));
    Ok(unseen.map(|(rule, (name, place))| UnseenRule { name, place, warning: sightings.warning(&rule) }).collect())
}
