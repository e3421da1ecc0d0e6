//! Gives each rule one verdict over all processors: pure rules go to the checker, and the others are run in probes.

use super::firing::Sightings;
use super::subject::{ProbeRun, Subject, subjects};
use crate::compiler::Workers;
use crate::hash::{Key, key_of};
use crate::{Compiler, Diagnostic, Options, Place};
use ranchero_rule_check::text::Variant;
use ranchero_rule_check::{Checker, Fault, Finding, Verdict};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// No processor that was asked for can use it.
    Unused,
    /// No input meets its pattern and guards.
    NeverApplies,
    /// It has an effect, and no probe reaches it.
    Untested,
    Proved,
    Tested,
    Executed,
    Refuted,
}

#[derive(Clone, Debug)]
pub struct CheckedRule {
    pub name: String,
    pub place: Place,
    pub standing: Standing,
    pub has_floats: bool,
    /// Why it is refuted or cannot apply.
    pub error: Option<Diagnostic>,
    /// A function that was built for it, or a probe, made it fire.
    pub has_fired: bool,
    /// Why it is of no use, though right.
    pub warning: Option<String>,
}

pub(super) fn solver_failure(error: std::io::Error) -> Diagnostic {
    Diagnostic::new(format!("the solver failed: {error}"))
}

fn is_helper_rule(variants: &[Variant]) -> bool {
    variants.iter().any(Variant::replaces_helper)
}

fn uses_helper(variants: &[Variant]) -> bool {
    variants.iter().any(Variant::uses_helper)
}

/// Checks the options' rule files, or the built-in rules if there are none.
pub fn check_rules(
    options: &Options,
    processors: &[String],
    checker: &Checker,
    jobs: usize,
) -> Result<Vec<CheckedRule>, Diagnostic> {
    let (workers, mut known) = (Compiler::with_jobs(jobs).workers(), FxHashMap::default());
    let (mut sightings, mut merged) = (Sightings::default(), BTreeMap::<_, CheckedRule>::new());
    for subject in subjects(options, processors)? {
        let mut sound = Vec::new();
        for (&source, rule) in subject.wanted.iter().zip(subject.check(checker, &workers, &mut known)?) {
            sound.extend(matches!(rule.standing, Standing::Proved | Standing::Tested).then_some(source));
            let earlier = merged.entry(subject.identity(source)).or_insert_with(|| rule.clone());
            let has_floats = earlier.has_floats || rule.has_floats;
            if rule.standing > earlier.standing {
                *earlier = rule;
            }
            earlier.has_floats = has_floats;
        }
        sightings.look(&subject, &sound, &workers)?;
    }
    let finish = |(identity, rule)| CheckedRule {
        has_fired: sightings.has_fired(&identity),
        warning: sightings.warning(&identity),
        ..rule
    };
    Ok(merged.into_iter().map(finish).collect())
}

impl Subject {
    /// Stands for all that decides a pure rule's verdict.
    fn key(&self, variants: &[Variant], helpers: Key) -> Key {
        let rules: Vec<_> = variants
            .iter()
            .filter(|it| it.is_available())
            .map(|it| (&it.text, format!("{:?}", it.rule.expressions)))
            .collect();
        let traits = ["gfx9_insts", "vliw5"].map(|name| self.library.machine().constant(name));
        key_of(&(rules, traits, uses_helper(variants).then_some(helpers)))
    }

    /// The wanted rules, in order. `known` has the findings that another processor shares.
    pub fn check(
        &self,
        checker: &Checker,
        workers: &Workers,
        known: &mut FxHashMap<Key, Finding>,
    ) -> Result<Vec<CheckedRule>, Diagnostic> {
        let mut rules = self
            .wanted
            .iter()
            .map(|&source| Ok((source, self.variants(source)?)))
            .collect::<Result<BTreeMap<_, _>, Diagnostic>>()?;
        // A helper's rule is right if the rules that use it are.
        if rules.values().any(|variants| is_helper_rule(variants)) {
            for source in 0..self.library.rules().len() as u32 {
                rules.extend(
                    Some((source, self.variants(source)?)).filter(|(_, it)| uses_helper(it) || is_helper_rule(it)),
                );
            }
        }
        let helper_keys = rules.values().filter(|it| is_helper_rule(it)).map(|it| self.key(it, 0));
        let helpers = key_of(&(helper_keys.collect::<Vec<_>>(), self.library.rules().len()));
        let keyed: Vec<_> =
            rules.iter().map(|(&source, variants)| (source, self.key(variants, helpers), variants)).collect();
        let fresh: Vec<_> = keyed.iter().filter(|it| !known.contains_key(&it.1)).collect();
        for (entry, finding) in fresh.iter().zip(workers.map((), &fresh, |(), it| checker.check(&self.library, it.2))) {
            known.insert(entry.1, finding.map_err(solver_failure)?);
        }
        let mut findings: BTreeMap<u32, Finding> = keyed.iter().map(|it| (it.0, known[&it.1].clone())).collect();
        // Where the user of a helper is refuted and reported, that is enough.
        let is_telling = |source: u32, finding: &Finding| {
            !matches!(finding.verdict, Verdict::Refuted(_)) || !self.wanted.contains(&source)
        };
        for (_, user) in
            keyed.iter().map(|it| (it.0, &known[&it.1])).filter(|&(source, finding)| is_telling(source, finding))
        {
            for helper in &user.helpers {
                findings.entry(*helper).and_modify(|own| own.include(user));
            }
        }
        for (source, finding) in findings.iter_mut().filter(|(_, finding)| finding.verdict == Verdict::Unused) {
            if is_helper_rule(&rules[source]) && rules[source].iter().any(Variant::is_available) {
                finding.verdict = Verdict::NeedsExecution;
            }
        }
        let needs_probes = self.wanted.iter().any(|source| findings[source].verdict == Verdict::NeedsExecution);
        let runs = if needs_probes { self.run_probes(workers) } else { &[] };
        Ok(self.wanted.iter().map(|&source| self.judge(source, &findings[&source], runs)).collect())
    }

    fn judge(&self, source: u32, finding: &Finding, runs: &[ProbeRun]) -> CheckedRule {
        let (name, own) = (self.library.name(source), &self.library.rules()[source as usize]);
        let (place, fired) =
            (self.place(source), runs.iter().filter(|run| run.fired.contains(name)).collect::<Vec<_>>());
        // Every probe uses some rules to get its input and give its results. Of built-in rules, blame the rarer ones.
        let is_suspect = own.file < self.options.rule_files.len()
            || fired.len() * 2 < runs.len()
            || fired.iter().all(|run| run.failure.is_some());
        let failure = fired.iter().find_map(|run| run.failure.clone()).filter(|_| is_suspect);
        let (standing, fault) = match (&finding.verdict, failure) {
            (Verdict::Unused, _) => (Standing::Unused, None),
            (Verdict::NeverApplies, _) => {
                let headline = "can never apply: no input meets its pattern and its guards".to_owned();
                let is_narrow = [".i8", ".i16"].iter().any(|ty| self.library.body(source).contains(ty));
                let hint =
                    is_narrow.then(|| "arithmetic on `i8` and `i16` is widened to `i32` before rules see it".into());
                (Standing::NeverApplies, Some(Fault { headline, details: hint.into_iter().collect() }))
            }
            (Verdict::Proved, _) => (Standing::Proved, None),
            (Verdict::Tested, _) => (Standing::Tested, None),
            (Verdict::Refuted(fault), _) => (Standing::Refuted, Some(fault.clone())),
            (Verdict::NeedsExecution, Some(failure)) => (
                Standing::Refuted,
                Some(Fault { headline: "fired in a kernel that went wrong".into(), details: vec![failure] }),
            ),
            (Verdict::NeedsExecution, None) => {
                (if fired.is_empty() { Standing::Untested } else { Standing::Executed }, None)
            }
        };
        let error = fault.map(|Fault { headline, details }| Diagnostic {
            place: Some(place.clone()),
            notes: [format!("on {}", self.library.machine().name())].into_iter().chain(details).collect(),
            ..Diagnostic::new(format!("the rule `{name}` {headline}"))
        });
        CheckedRule {
            name: name.to_owned(),
            place,
            standing,
            has_floats: finding.has_floats,
            error,
            has_fired: !fired.is_empty(),
            warning: None,
        }
    }
}
