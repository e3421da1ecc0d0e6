//! Tests the checker: it should refute a copy of a right rule that has one mistake.

use super::check::solver_failure;
use super::subject::subjects;
use crate::{Compiler, Diagnostic, Options};
use ranchero_rule_check::mutate::Mutation;
use ranchero_rule_check::text::Variant;
use ranchero_rule_check::{Checker, Verdict};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// What came of each kind of wrong copy of the pure rules.
#[derive(Clone, Debug, Default)]
pub struct Mutants {
    pub refuted: usize,
    /// The rest, by the reason that they stand, each with its rule's name.
    pub survivors: BTreeMap<&'static str, Vec<String>>,
}

/// Mutates the first variant of each pure rule, on the first processor that has one.
pub fn mutate_rules(
    options: &Options,
    processors: &[String],
    checker: &Checker,
    jobs: usize,
) -> Result<Vec<(&'static str, Mutants)>, Diagnostic> {
    let (workers, mut seen) = (Compiler::with_jobs(jobs).workers(), FxHashSet::default());
    let mut results = Mutation::ALL.map(|mutation| (mutation.name(), Mutants::default()));
    for subject in subjects(options, processors)? {
        let (library, mut work) = (&subject.library, Vec::new());
        for &source in &subject.wanted {
            let first = subject.variants(source)?.iter().position(Variant::is_available);
            work.extend(
                first.filter(|_| seen.insert(library.body(source).to_owned())).map(|variant| (source, variant)),
            );
        }
        let mutate = |&(source, variant): &(u32, usize)| -> Result<Vec<(Mutation, Option<&'static str>)>, Diagnostic> {
            let fresh = || subject.variants(source).map(|mut all| [all.swap_remove(variant)]);
            let check =
                |variants: &[Variant]| checker.check(library, variants).map(|it| it.verdict).map_err(solver_failure);
            let mut fates = Vec::new();
            if !matches!(check(&fresh()?)?, Verdict::Proved | Verdict::Tested) {
                return Ok(fates);
            }
            for mutation in Mutation::ALL {
                for place in 0.. {
                    let mut mutant = fresh()?;
                    let Some(is_about_cost) = mutation.apply(library, &mut mutant[0], place) else { break };
                    let reason = match check(&mutant)? {
                        Verdict::Refuted(_) => None,
                        Verdict::NeverApplies => Some("it can never apply, which is reported too"),
                        _ if is_about_cost => Some("the guard only asks whether the rule pays"),
                        Verdict::Proved => Some("it is proved right as well"),
                        _ => Some("no test tells it from the rule, and it is not proved"),
                    };
                    fates.push((mutation, reason));
                }
            }
            Ok(fates)
        };
        for (fates, &(source, _)) in workers.map((), &work, |(), it| mutate(it)).into_iter().zip(&work) {
            for (mutation, reason) in fates? {
                let mutants = &mut results[mutation as usize].1;
                match reason {
                    None => mutants.refuted += 1,
                    Some(reason) => mutants.survivors.entry(reason).or_default().push(library.name(source).to_owned()),
                }
            }
        }
    }
    Ok(results.into())
}
