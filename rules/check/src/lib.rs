//! Tests and proves rules. A rule is unfolded into its instances, each instance becomes a claim about bits, and a
//! claim is tested with the operations' own meanings, then handed to a solver. Nothing here reads or writes files.

mod claim;
mod counterexample;
mod instance;
mod machine;
pub mod mutate;
mod prove;
mod reference;
mod sample;
mod term;
pub mod text;
mod typing;
mod witness;

pub use prove::Solver;
pub use typing::signatures;
pub use witness::{Usefulness, usefulness};

use claim::Claim;
use instance::{Instance, Stop, helper_rules, unfold};
use machine::Target;
use prove::{Proof, lock};
use ranchero_rules::Library;
use rustc_hash::FxHashMap;
use sample::{Tested, Values};
use std::collections::BTreeSet;
use std::io;
use std::sync::Mutex;
use text::Variant;

/// From the least to the most that is wrong with a rule. Its verdict is the worst of its cases'.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The processor cannot use it, or it only serves other rules.
    #[default]
    Unused,
    /// No input meets its pattern and its guards.
    NeverApplies,
    Proved,
    Tested,
    /// It has an effect, or depends on more than one lane's operands.
    NeedsExecution,
    Refuted(Fault),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    /// Follows the rule's name.
    pub headline: String,
    pub details: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub verdict: Verdict,
    /// Some case of it computes with floats.
    pub has_floats: bool,
    /// Some case of it was neither tested nor shown to be empty.
    has_unreached: bool,
    /// The helpers' rules that its cases went through, which its verdict covers.
    pub helpers: BTreeSet<u32>,
}

impl Finding {
    /// Lets a helper's rule share the fate of a rule that uses it.
    pub fn include(&mut self, user: &Finding) {
        self.verdict = self.verdict.clone().max(user.verdict.clone());
        self.has_floats |= user.has_floats;
    }
}

/// What is known of a claim, which many rules and processors may share.
#[derive(Clone)]
enum Standing {
    Empty,
    /// No test met its conditions, and no solver could tell.
    Unreached,
    Proved,
    Tested,
    Failed(Values),
    NoMeaning,
}

#[derive(Default)]
pub struct Checker<'a> {
    solver: Option<&'a Solver>,
    /// Also compare the solver's meanings with the simulator's.
    audits: bool,
    known: Mutex<FxHashMap<u128, Standing>>,
}

impl<'a> Checker<'a> {
    /// Without a solver, a rule is proved only where its sides are the same expression or all its inputs can be tried.
    pub fn new(solver: Option<&'a Solver>) -> Self {
        Checker { solver, ..Checker::default() }
    }

    /// A checker that first makes sure, on a sample for each claim, that the solver computes what the simulator does.
    pub fn auditing(solver: &'a Solver) -> Self {
        Checker { audits: true, ..Checker::new(Some(solver)) }
    }

    /// Checks the variants of one rule. It fails only if the solver does.
    pub fn check(&self, library: &Library, variants: &[Variant]) -> io::Result<Finding> {
        let mut finding = Finding::default();
        let mut type_errors = Vec::new();
        let helpers = if variants.iter().any(Variant::uses_helper) { helper_rules(library) } else { Vec::new() };
        for variant in variants.iter().filter(|variant| variant.is_available()) {
            if variant.replaces_helper() {
                continue;
            }
            finding.verdict = finding.verdict.max(Verdict::NeverApplies);
            for instance in unfold(library, &helpers, &variant.rule) {
                let verdict = match instance {
                    Ok(instance) => self.instance(library, variant, &instance, &mut finding)?,
                    Err(stop) => Err(stop),
                };
                let mut verdict = verdict.unwrap_or_else(|stop| match stop {
                    Stop::Impossible => Verdict::NeverApplies,
                    Stop::OtherType(message) => {
                        type_errors.push(message);
                        Verdict::NeverApplies
                    }
                    Stop::Mistake(message) => mistake(message),
                    Stop::HasEffect | Stop::NoMeaning => Verdict::NeedsExecution,
                });
                if let Verdict::Refuted(fault) = &mut verdict {
                    fault.details.splice(..0, (variants.len() > 1).then(|| format!("as {}", variant.line())));
                    return Ok(Finding { verdict, ..finding });
                }
                finding.verdict = finding.verdict.max(verdict);
            }
        }
        if finding.verdict == Verdict::Proved && finding.has_unreached {
            finding.verdict = Verdict::Tested;
        }
        if finding.verdict == Verdict::NeverApplies && !type_errors.is_empty() {
            finding.verdict = mistake(type_errors.swap_remove(0));
        }
        Ok(finding)
    }

    fn instance(
        &self,
        library: &Library,
        variant: &Variant,
        instance: &Instance,
        finding: &mut Finding,
    ) -> io::Result<Result<Verdict, Stop>> {
        let (mut verdict, mut is_unreached) = (Verdict::NeverApplies, false);
        let has_floats = instance.values.iter().any(|value| value.ty.is_float());
        for mode in
            Target::of(library).modes(instance.values.iter().any(|value| value.ty.element() == ranchero_ir::Type::F16))
        {
            let claim = match Claim::new(library, instance, mode) {
                Err(Stop::Impossible) => continue,
                Err(stop) => return Ok(Err(stop)),
                Ok(claim) => claim,
            };
            let own = match self.standing(
                &claim,
                !instance.is_sample && finding.verdict.clone().max(verdict.clone()) < Verdict::Tested,
            )? {
                Standing::Empty => continue,
                Standing::Unreached => {
                    is_unreached = true;
                    continue;
                }
                Standing::Proved if !instance.is_sample => Verdict::Proved,
                Standing::Proved | Standing::Tested => Verdict::Tested,
                Standing::NoMeaning => Verdict::NeedsExecution,
                Standing::Failed(values) => {
                    finding.helpers = instance.frames[1..].iter().map(|frame| frame.rule.source).collect();
                    let (headline, details) = counterexample::describe(variant, instance, &claim, &values);
                    return Ok(Ok(Verdict::Refuted(Fault { headline, details })));
                }
            };
            verdict = verdict.max(own);
            finding.has_floats |= claim.has_float_operations();
            finding.helpers.extend(instance.frames[1..].iter().map(|frame| frame.rule.source));
            if !has_floats && !claim.has_float_operations() && !instance.reads_mode() {
                break;
            }
        }
        finding.has_unreached |= is_unreached;
        Ok(Ok(verdict))
    }

    /// The solver is spared once the rule cannot be proved anyway.
    fn standing(&self, claim: &Claim, wants_proof: bool) -> io::Result<Standing> {
        let solver = self.solver.filter(|_| wants_proof);
        let digest = claim.digest() ^ u128::from(solver.is_some());
        if let Some(known) = lock(&self.known).get(&digest) {
            return Ok(known.clone());
        }
        if let (Some(solver), true) = (solver, self.audits)
            && let Some(script) = solver.disagrees(claim, &sample::any_values(claim, digest as u64))?
        {
            return Err(io::Error::other(format!("its meaning of an operation is not the simulator's in:\n{script}")));
        }
        let standing = match (sample::test(claim), solver) {
            (Tested::Failed(values), _) => return Ok(Standing::Failed(values)),
            (Tested::Exhausted, _) => Standing::Proved,
            (Tested::NeverApplied(true), _) => Standing::Empty,
            (Tested::NoMeaning, _) => Standing::NoMeaning,
            (Tested::Held, None) => Standing::Tested,
            (Tested::NeverApplied(false), None) => Standing::Unreached,
            (tested, Some(solver)) => match solver.prove(claim, matches!(tested, Tested::Held))? {
                Proof::Holds => Standing::Proved,
                Proof::Fails(values) => return Ok(Standing::Failed(values)),
                Proof::Empty => Standing::Empty,
                Proof::Unknown if matches!(tested, Tested::Held) => Standing::Tested,
                Proof::Unknown => Standing::Unreached,
            },
        };
        lock(&self.known).insert(digest, standing.clone());
        Ok(standing)
    }
}

fn mistake(message: String) -> Verdict {
    Verdict::Refuted(Fault { headline: format!("has a type error: {message}"), details: Vec::new() })
}
