//! Proves a claim with an SMT solver. A counterexample counts only once the operations' own meanings confirm it.

mod smt;
mod smt_floats;
mod solver;

pub use solver::Solver;
pub(crate) use solver::lock;

use crate::claim::Claim;
use crate::sample::{Evaluator, Tested, Values};
use crate::term::{Node, Role, Term, Terms};
use ranchero_ir::Op;
use smt::{Script, name, number};
use solver::Answer;
use std::io;

/// In z3's units of work, of which it does a few million a second.
const EFFORT: u64 = 8_000_000;
/// A constant that the guards leave this few values is tried on each.
const MAX_CASES: usize = 130;
/// About three `f32` products.
const MAX_FLOAT_WEIGHT: u32 = 1600;

pub enum Proof {
    Holds,
    Fails(Values),
    /// Nothing meets the conditions.
    Empty,
    Unknown,
}

fn assertion(term: Term) -> String {
    format!("(assert (= {} #b1))\n", name(term))
}

impl Solver {
    /// `has_applied` says that a test already met the conditions.
    pub(crate) fn prove(&self, claim: &Claim, has_applied: bool) -> io::Result<Proof> {
        let mut terms = claim.terms.clone();
        let fails = terms.any(&[claim.is_wrong, claim.is_unequal]);
        let goal = terms.all(&[claim.applies, fails]);
        if !has_applied {
            match self.find(claim, &terms, claim.applies, false)? {
                (Answer::Impossible, _) => return Ok(Proof::Empty),
                (_, Some(Err(Tested::Failed(values)))) => return Ok(Proof::Fails(values)),
                (_, Some(Ok(true))) => {}
                _ => return Ok(Proof::Unknown),
            }
        }
        let is_abstract = Script::new(&terms, &[goal], true).is_abstract;
        for hides_costly in [true, false].into_iter().take(1 + usize::from(is_abstract)) {
            if !hides_costly && self.holds_by_cases(claim, &terms, goal)? {
                return Ok(Proof::Holds);
            }
            if !hides_costly && is_hopeless(&terms, goal) {
                break;
            }
            match self.find(claim, &terms, goal, hides_costly)? {
                (Answer::Impossible, _) => return Ok(Proof::Holds),
                (_, Some(Err(Tested::Failed(values)))) => return Ok(Proof::Fails(values)),
                _ => {}
            }
        }
        Ok(if !is_abstract && self.holds_by_cases(claim, &terms, goal)? { Proof::Holds } else { Proof::Unknown })
    }

    /// Looks for inputs that make `goal` true, and runs the claim on them.
    fn find(
        &self,
        claim: &Claim,
        terms: &Terms,
        goal: Term,
        hides_costly: bool,
    ) -> io::Result<(Answer, Option<Result<bool, Tested>>)> {
        let mut evaluator = Evaluator::new(claim);
        let inputs: Vec<Term> = evaluator.inputs.iter().map(|input| Term(input.0 as u32)).collect();
        let script = Script::new(terms, &[&inputs[..], &[goal]].concat(), hides_costly).text + &assertion(goal);
        let answer = self.ask(&script, &inputs.iter().copied().map(name).collect::<Vec<_>>(), effort_for(&script))?;
        let Answer::Possible(values) = &answer else { return Ok((answer, None)) };
        inputs.iter().zip(values).for_each(|(input, &value)| evaluator.values[input.index()] = value as i128);
        Ok((answer, Some(evaluator.run())))
    }

    /// A product or quotient with a power of two is hard for the solver, and one with 8 is easy.
    fn holds_by_cases(&self, claim: &Claim, terms: &Terms, goal: Term) -> io::Result<bool> {
        let is_used = |node: &(Node, u32), input| matches!(node.0, Node::Apply { ty: crate::term::NUMBER, args, .. } if args[0] == input);
        for (index, &(node, width)) in (0..).zip(&terms.nodes) {
            let input = Term(index);
            if !matches!(node, Node::Input(Role::Value(_))) || !terms.nodes.iter().any(|node| is_used(node, input)) {
                continue;
            }
            let Some(cases) = self.cases(claim, terms, input, width)? else { continue };
            for value in cases {
                let (terms, goal) = substitute(terms, goal, input, value);
                let script = Script::new(&terms, &[goal], false).text + &assertion(goal);
                if goal != Term::FALSE && self.ask(&script, &[], EFFORT / 4)? != Answer::Impossible {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        Ok(false)
    }

    /// All the values that the conditions leave an input, if they are few.
    fn cases(&self, claim: &Claim, terms: &Terms, input: Term, width: u32) -> io::Result<Option<Vec<i128>>> {
        let mut script = Script::new(terms, &[claim.applies, input], true).text + &assertion(claim.applies);
        let near_powers = (0..width).flat_map(|place| [-1, 0, 1].map(|step| (1i128 << place) + step));
        let mut cases: Vec<i128> = (0..=64).chain(near_powers).chain([(1 << width) - 1]).collect();
        cases.sort_unstable();
        cases.dedup();
        cases.retain(|&value| value >> width == 0 && substitute(terms, claim.applies, input, value).1 != Term::FALSE);
        script.extend(
            cases.iter().map(|&value| format!("(assert (distinct {} {}))\n", name(input), number(width, value))),
        );
        Ok((cases.len() <= MAX_CASES && self.ask(&script, &[], EFFORT / 4)? == Answer::Impossible).then_some(cases))
    }

    /// A script that shows it, if the solver cannot give the terms the values that the simulator gave them.
    pub(crate) fn disagrees(&self, claim: &Claim, values: &Values) -> io::Result<Option<String>> {
        let roots = claim.roots();
        let mut script = Script::new(&claim.terms, &roots, false).text;
        let mut wanted = Vec::new();
        for (index, _) in (0..).zip(claim.terms.reached(&roots)).filter(|entry| entry.1) {
            let (node, width) = claim.terms.nodes[index as usize];
            // Those that are poison where they have no value may have any.
            let is_partial =
                matches!(node, Node::Apply { op, .. } if (Op::UDIV..=Op::ASHR).contains(&op) && !op.commutes());
            if is_partial && values[index as usize] == 0 {
                return Ok(None);
            }
            wanted.push(format!("(= {} {})", name(Term(index)), number(width, values[index as usize])));
        }
        script += &format!("(assert (and true {}))\n", wanted.join(" "));
        Ok((self.ask(&script, &[], EFFORT)? == Answer::Impossible).then_some(script))
    }
}

/// On integer products and quotients the solver succeeds soon or not at all, and its units of work are slow.
fn effort_for(script: &str) -> u64 {
    let has_products = ["bvmul", "div ", "rem "].iter().any(|function| script.contains(function));
    if has_products && !script.contains("to_fp") { EFFORT / 4 } else { EFFORT }
}

/// The solver would spend its whole budget on this much float arithmetic, and slowly.
fn is_hopeless(terms: &Terms, goal: Term) -> bool {
    let weight = |&(node, _): &(Node, u32)| match node {
        Node::Apply { op: Op::FDIV | Op::SQRT | Op::FMA, ty, .. } => ty.bits() * ty.bits(),
        Node::Apply { op: Op::FMUL, ty, .. } => ty.bits() * ty.bits() / 2,
        Node::Apply { op: Op::FADD, ty, .. } => ty.bits() * 8,
        _ => 0,
    };
    let reached = terms.nodes.iter().zip(terms.reached(&[goal])).filter(|entry| entry.1);
    reached.map(|entry| weight(entry.0)).sum::<u32>() > MAX_FLOAT_WEIGHT
}

fn substitute(terms: &Terms, root: Term, input: Term, value: i128) -> (Terms, Term) {
    let (mut new, mut renamed) = (Terms::new(), Vec::new());
    for (&(node, width), is_needed) in terms.nodes.iter().zip(terms.reached(&[root])) {
        let term = match node {
            _ if !is_needed => Term::FALSE,
            _ if renamed.len() == input.index() => new.constant(width, value),
            Node::Input(role) => new.input(width, role),
            Node::Constant(bits) => new.constant(width, bits),
            _ => new.add(node.map_args(|arg| renamed[arg.index()]), width),
        };
        renamed.push(term);
    }
    (new, renamed[root.index()])
}
