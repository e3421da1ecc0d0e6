//! Tests a claim: on every input where they are few, and otherwise on edge and random values. To meet a narrow
//! guard, it walks from inputs that meet it to their neighbours.

use crate::claim::Claim;
use crate::term::{Node, Role, Term, fraction_bits};
use fastrand::Rng;
use ranchero_ir::meaning::from_f64;
use ranchero_ir::{Type, low_bits, sign_extend};

const EXHAUSTIVE_BITS: u32 = 17;
const SAMPLES: u32 = 1500;
const TRIES: u32 = 40_000;

/// The value of each term.
pub type Values = Vec<i128>;

pub enum Tested {
    /// It held for every input.
    Exhausted,
    Held,
    Failed(Values),
    /// No input that was tried meets the conditions. `true` if all were tried.
    NeverApplied(bool),
    NoMeaning,
}

pub struct Evaluator<'a> {
    claim: &'a Claim,
    pub values: Values,
    pub inputs: Vec<(usize, u32, Role)>,
    /// The terms of the conditions, and the rest.
    stages: [Vec<usize>; 2],
}

impl<'a> Evaluator<'a> {
    pub fn new(claim: &'a Claim) -> Self {
        let (is_early, is_needed) = (claim.terms.reached(&[claim.applies]), claim.terms.reached(&claim.roots()));
        let mut evaluator = Evaluator {
            claim,
            values: vec![0; claim.terms.nodes.len()],
            inputs: Vec::new(),
            stages: Default::default(),
        };
        for (index, &(node, width)) in claim.terms.nodes.iter().enumerate() {
            match node {
                Node::Constant(bits) => evaluator.values[index] = bits,
                _ if !is_needed[index] => {}
                Node::Input(role) => evaluator.inputs.push((index, width, role)),
                _ => evaluator.stages[usize::from(!is_early[index])].push(index),
            }
        }
        evaluator
    }

    fn stage(&mut self, stage: usize) -> Result<(), Tested> {
        for &index in &self.stages[stage] {
            let node = &self.claim.terms.nodes[index].0;
            self.values[index] = node.evaluate(|arg| self.values[arg.index()]).ok_or(Tested::NoMeaning)?;
        }
        Ok(())
    }

    fn holds(&self, term: Term) -> bool {
        self.values[term.index()] != 0
    }

    /// Whether the claim applies to the present inputs, unless it fails on them.
    pub fn run(&mut self) -> Result<bool, Tested> {
        self.stage(0)?;
        if !self.holds(self.claim.applies) {
            return Ok(false);
        }
        self.stage(1)?;
        if self.holds(self.claim.is_wrong) || self.holds(self.claim.is_unequal) {
            return Err(Tested::Failed(self.all_values()));
        }
        Ok(true)
    }

    fn all_values(&self) -> Values {
        let mut values = self.values.clone();
        for (index, (node, _)) in self.claim.terms.nodes.iter().enumerate() {
            values[index] = node.evaluate(|arg| values[arg.index()]).unwrap_or(values[index]);
        }
        values
    }

    /// Makes a counterexample easier to read, by clearing what need not be set.
    fn shrink(&mut self, mut failure: Values) -> Values {
        let is_wrong = self.holds(self.claim.is_wrong);
        for (index, _, role) in self.inputs.clone() {
            let simple = if let Role::Value(ty) = role { if ty.is_float() { from_f64(ty, 1.0) } else { 1 } } else { 0 };
            for candidate in [0, simple.into()] {
                self.values[index] = candidate;
                if let Err(Tested::Failed(values)) = self.run()
                    && self.holds(self.claim.is_wrong) == is_wrong
                {
                    failure = values;
                    break;
                }
                self.values[index] = failure[index];
            }
        }
        failure
    }
}

pub fn test(claim: &Claim) -> Tested {
    let mut evaluator = Evaluator::new(claim);
    let bits: u32 = evaluator.inputs.iter().map(|input| input.1).sum();
    let is_settled = claim.is_wrong == Term::FALSE && claim.is_unequal == Term::FALSE;
    let result = match () {
        _ if claim.applies == Term::FALSE => Ok(Tested::NeverApplied(true)),
        _ if bits <= EXHAUSTIVE_BITS && !is_settled => exhaust(&mut evaluator, bits),
        _ if is_settled => explore(&mut evaluator, 1).map(|_| Tested::Exhausted),
        _ => explore(&mut evaluator, SAMPLES).map(|_| Tested::Held),
    };
    match result {
        Err(Tested::Failed(values)) => Tested::Failed(evaluator.shrink(values)),
        Ok(tested) | Err(tested) => tested,
    }
}

/// The terms' values for one set of inputs, whether or not they meet the conditions.
pub fn any_values(claim: &Claim, seed: u64) -> Values {
    let (mut evaluator, mut source) = (Evaluator::new(claim), Source { rng: Rng::with_seed(seed), constants: vec![0] });
    for &(index, width, role) in &evaluator.inputs {
        evaluator.values[index] = (source.value(width, role, &[1]) & low_bits(width)).into();
    }
    evaluator.all_values()
}

fn exhaust(evaluator: &mut Evaluator, bits: u32) -> Result<Tested, Tested> {
    let mut has_applied = false;
    for mut rest in 0..1i128 << bits {
        for &(index, width, _) in &evaluator.inputs {
            (evaluator.values[index], rest) = (rest & ((1 << width) - 1), rest >> width);
        }
        has_applied |= evaluator.run()?;
    }
    Ok(if has_applied { Tested::Exhausted } else { Tested::NeverApplied(true) })
}

/// A few inputs that meet the conditions, each with as little known about it as will do. Every other one has
/// as few flags as will do, too.
pub fn examples(claim: &Claim) -> Vec<Values> {
    let mut evaluator = Evaluator::new(claim);
    let found = explore(&mut evaluator, 300).unwrap_or_default();
    let example = |(number, inputs): (usize, &Vec<u64>)| {
        let is_spare = |role| role == Role::Knowledge || role == Role::Chance && number % 2 == 0;
        evaluator.inputs.iter().zip(inputs).for_each(|(input, &bits)| evaluator.values[input.0] = bits.into());
        for (index, width, _) in evaluator.inputs.clone().into_iter().filter(|input| is_spare(input.2)) {
            for bit in 0..width {
                let before = evaluator.values[index];
                evaluator.values[index] &= !(1 << bit);
                if evaluator.values[index] != before && !matches!(evaluator.run(), Ok(true)) {
                    evaluator.values[index] = before;
                }
            }
        }
        evaluator.all_values()
    };
    found.iter().step_by(7).enumerate().map(example).collect()
}

/// The inputs that met the conditions.
fn explore(evaluator: &mut Evaluator, wanted: u32) -> Result<Vec<Vec<u64>>, Tested> {
    let is_needed = evaluator.claim.terms.reached(&evaluator.claim.roots());
    let constants = evaluator.claim.terms.nodes.iter().zip(is_needed).filter_map(|(node, is_needed)| match node {
        (Node::Constant(bits), 2..) if is_needed => Some(*bits as u64),
        _ => None,
    });
    let mut source = Source { rng: Rng::with_seed(1), constants: constants.chain([0]).collect() };
    let (inputs, mut found) = (evaluator.inputs.clone(), Vec::<Vec<u64>>::new());
    let mut current = vec![0; inputs.len()];
    for _ in 0..TRIES {
        let is_walk = !found.is_empty() && source.rng.u8(..4) != 0;
        if is_walk {
            current.clone_from(&found[source.rng.usize(..found.len())]);
        }
        for (place, &(index, width, role)) in inputs.iter().enumerate() {
            if !is_walk || source.rng.usize(..inputs.len()) < 2 {
                current[place] = source.value(width, role, &current) & low_bits(width);
            }
            evaluator.values[index] = current[place].into();
        }
        if evaluator.run()? {
            found.push(current.clone());
            if found.len() as u32 == wanted {
                break;
            }
        }
    }
    if found.is_empty() { Err(Tested::NeverApplied(false)) } else { Ok(found) }
}

struct Source {
    rng: Rng,
    /// Those of the claim, since a mistake is often just beside one.
    constants: Vec<u64>,
}

impl Source {
    fn nudged(&mut self, bits: u64) -> u64 {
        bits.wrapping_add([0, 0, 1, u64::MAX][self.rng.usize(..4)])
    }

    fn value(&mut self, width: u32, role: Role, others: &[u64]) -> u64 {
        let (other, constant) =
            (others[self.rng.usize(..others.len())], self.constants[self.rng.usize(..self.constants.len())]);
        match (role, self.rng.u8(..16)) {
            (Role::Knowledge, 0..12) => u64::MAX,
            (Role::Knowledge, 12..15) => u64::MAX << self.rng.u32(..width),
            (Role::Knowledge | Role::Chance, _) => self.rng.u64(..),
            (Role::Value(_), 0) => self.nudged(other),
            (Role::Value(_), 1) => self.nudged(constant),
            (Role::Value(ty), 2) if ty.is_float() => self.nudged(other ^ 1 << (width - 1)),
            (Role::Value(ty), _) if ty.is_float() => self.float(ty),
            (Role::Value(_), _) => self.integer(width, other, constant),
        }
    }

    fn integer(&mut self, width: u32, other: u64, constant: u64) -> u64 {
        let (random, length, place) = (self.rng.u64(..), self.rng.u32(1..=width), self.rng.u32(..width));
        let near = match self.rng.u8(..16) {
            0 => return self.rng.u64(..4),
            1..4 => return self.rng.u64(..=u64::from(width.max(32)) + 1),
            4 => return self.rng.i64(-70..0) as u64,
            5 => 1 << place,
            6 => [0, 1 << (width - 1), 1 << (width / 2), 1 << 24, 1 << 23][self.rng.usize(..5)],
            7 => return low_bits(length) << [0, place][self.rng.usize(..2)],
            8 => {
                return [!other, other.wrapping_neg(), constant.wrapping_sub(other), random << place]
                    [self.rng.usize(..4)];
            }
            // Just beside a multiple is where a division goes wrong.
            9 => (random & low_bits(length)) / other.max(1) * other,
            10..12 => return random & low_bits(length),
            12 => return sign_extend(random, length) as u64,
            // A tie for a conversion to a float.
            13 => (random | 1) << place & low_bits(length.max(place + 1)),
            _ => return random,
        };
        self.nudged(near)
    }

    fn float(&mut self, ty: Type) -> u64 {
        let (fraction, sign) = (fraction_bits(ty), u64::from(self.rng.bool()) << (ty.bits() - 1));
        let (infinity, random) = (from_f64(ty, f64::INFINITY), self.rng.u64(..));
        let edges =
            [0, 0, 1, (1 << fraction) - 1, 1 << fraction, infinity - 1, infinity, infinity + 1, from_f64(ty, f64::NAN)];
        let magnitude = match self.rng.u8(..16) {
            0..3 => edges[self.rng.usize(..edges.len())],
            3 => random & low_bits(self.rng.u32(1..=fraction + 2)),
            4 | 5 => {
                let half = from_f64(ty, f64::from(self.rng.u8(1..8)) / 2.0);
                self.nudged(half)
            }
            6 => self.nudged(random & infinity),
            7 => {
                let power = from_f64(ty, 2f64.powi(self.rng.i32(-2..66)));
                self.nudged(power)
            }
            8 => from_f64(ty, self.rng.f64() * 2f64.powi(self.rng.i32(0..66))),
            // Few bits make ties and exact results.
            9 => {
                (random & infinity).min(infinity - 1)
                    | (random & low_bits(fraction)) >> 1 << self.rng.u32(..fraction) & low_bits(fraction)
            }
            10..13 => from_f64(ty, (1.0 + self.rng.f64()) * 2f64.powi(self.rng.i32(-5..8))),
            _ => random,
        };
        magnitude & ty.mask() >> 1 | sign
    }
}
