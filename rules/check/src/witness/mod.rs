//! Whether a rule is of any use. It builds small functions that have the rule's pattern and meet its guards, and runs
//! all the rules on them, to see whether this one fires or always loses to another.

mod function;

use crate::claim::Claim;
use crate::instance::{Instance, Shape, helper_rules, unfold};
use crate::machine::Target;
use crate::sample::{Values, examples};
use crate::text::Variant;
use function::{Lanes, Reader, Setting, Witness};
use ranchero_ir::Location;
use ranchero_rules::{Library, Phase, Trace};
use std::cell::OnceCell;
use std::collections::BTreeSet;

/// Of each variant.
const MAX_INSTANCES: usize = 8;
/// Of each instance, in the plain setting and in the others.
const MAX_EXAMPLES: [usize; 2] = [40, 12];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Usefulness {
    Fires,
    /// `simplify` changed every such function, by these rules, before the rule could match.
    NeverMatches(BTreeSet<u32>),
    /// Wherever it matched, these rules were taken.
    NeverWins(BTreeSet<u32>),
    Unknown,
}

/// One instance's claim in one mode, and inputs that meet its conditions.
struct Case {
    claim: Claim,
    examples: Vec<Values>,
}

/// Why the rule has not fired so far.
#[derive(Default)]
struct Obstacles {
    winners: Option<BTreeSet<u32>>,
    spoilers: BTreeSet<u32>,
    is_unclear: bool,
}

/// An instance, and its cases once they are needed.
type Unfolded<'l> = (Instance<'l>, OnceCell<Vec<Case>>);

/// `fired` gets every rule that fires on the way, which is how the rules of helpers and conversions are seen.
pub fn usefulness(library: &Library, variants: &[Variant], fired: &mut BTreeSet<u32>) -> Usefulness {
    let Some(source) = variants.first().map(|variant| variant.rule.source) else { return Usefulness::Unknown };
    let (phase, uses_helper) = (library.rules()[source as usize].phase, variants.iter().any(Variant::uses_helper));
    let helpers = if uses_helper { helper_rules(library) } else { Vec::new() };
    let usable = variants.iter().filter(|it| it.is_available() && !it.replaces_helper() && phase != Phase::Fold);
    let usable: Vec<(_, OnceCell<Vec<Unfolded>>)> = usable.map(|variant| (variant, OnceCell::new())).collect();
    let mut obstacles = Obstacles::default();
    for setting in Setting::ALL {
        let instances = usable.iter().flat_map(|(variant, made)| {
            made.get_or_init(|| {
                let instances = unfold(library, &helpers, &variant.rule).into_iter().flatten().take(MAX_INSTANCES);
                instances.map(|instance| (instance, OnceCell::new())).collect()
            })
        });
        for unfolded in instances.filter(|it| setting.suits(&it.0, phase)) {
            for trace in traces(library, unfolded, setting, phase) {
                fired.extend(trace.firings.iter().map(|firing| firing.0));
                if trace.firings.iter().any(|firing| firing.0 == source) {
                    break;
                }
                obstacles.note(library, variants, phase, &trace);
            }
            // Another instance may go through other rules of the helper.
            if fired.contains(&source) && !uses_helper {
                break;
            }
        }
        if fired.contains(&source) {
            return Usefulness::Fires;
        }
    }
    match obstacles {
        Obstacles { winners: Some(winners), .. } if !winners.is_empty() => Usefulness::NeverWins(winners),
        Obstacles { winners: None, is_unclear: false, spoilers } if !spoilers.is_empty() => {
            Usefulness::NeverMatches(spoilers)
        }
        _ => Usefulness::Unknown,
    }
}

/// What the rules do to each of the instance's functions in that setting.
fn traces<'a>(
    library: &'a Library,
    (instance, cases): &'a Unfolded,
    setting: Setting,
    phase: Phase,
) -> impl Iterator<Item = Trace> + 'a {
    let (readers, lanes) = match phase {
        Phase::Select => (&Reader::ALL[..], &Lanes::ALL[..]),
        _ => (&[Reader::Store][..], &[Lanes::Divergent][..]),
    };
    let cases = cases.get_or_init(|| cases_of(library, instance)).iter();
    let count = MAX_EXAMPLES[usize::from(setting != Setting::Plain)];
    let examples =
        cases.flat_map(move |case| case.examples.iter().take(count).map(move |values| (&case.claim, values)));
    let witnesses = examples.flat_map(move |(claim, values)| {
        lanes.iter().map(move |&lanes| Witness { library, instance, claim, values, lanes, setting })
    });
    witnesses.flat_map(move |witness| readers.iter().filter_map(move |&reader| witness.run(phase, reader)))
}

fn cases_of(library: &Library, instance: &Instance) -> Vec<Case> {
    let modes = Target::of(library).modes(false).into_iter().take(if instance.reads_mode() { 4 } else { 1 });
    let case = |claim: Claim| {
        // Only the constants, the flags and the facts show in a function, and a value's bits where they are known.
        let shows = |id: &usize| {
            !matches!(instance.values[*id].shape, Shape::Any) || claim.unknowns.contains_key(&("known", *id))
        };
        let leaves = claim.leaves.iter().filter(|leaf| shows(leaf.0)).flat_map(|leaf| &leaf.1.lanes);
        let facts = claim.unknowns.values().chain(claim.flags.iter().map(|flag| &flag.1)).copied();
        let (shown, mut seen): (Vec<_>, _) = (leaves.map(|lane| lane.bits).chain(facts).collect(), BTreeSet::new());
        let is_new = |values: &Values| seen.insert(shown.iter().map(|term| values[term.index()]).collect::<Vec<_>>());
        let examples = examples(&claim).into_iter().filter(is_new).collect();
        Case { claim, examples }
    };
    modes.filter_map(|mode| Claim::new(library, instance, mode).ok()).map(case).collect()
}

impl Obstacles {
    fn note(&mut self, library: &Library, variants: &[Variant], phase: Phase, trace: &Trace) {
        let fired_in = |phase: Phase| {
            let on_pattern = trace.firings.iter().filter(|firing| firing.1 != Location(0)).map(|firing| firing.0);
            on_pattern.filter(move |&rule| library.rules()[rule as usize].phase == phase)
        };
        match trace.attempts.iter().find(|it| it.steps == variants[usize::from(it.variant)].rule.steps.len()) {
            // Those of the first function are the easiest to follow.
            Some(attempt) => {
                let winners = || attempt.preempted_by.map_or_else(|| fired_in(phase).collect(), |rule| [rule].into());
                self.winners.get_or_insert_with(winners);
            }
            None => {
                let first = fired_in(Phase::Simplify).next();
                self.is_unclear |= first.is_none_or(|rule| counts_uses(library, rule));
                self.spoilers.extend(first);
            }
        }
    }
}

/// Such a rule leaves alone the values that other rules make, whose uses have not been counted.
fn counts_uses(library: &Library, rule: u32) -> bool {
    library.body(rule).split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "uses")
}
