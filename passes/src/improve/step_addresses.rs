//! Strength reduction: an address that a loop computes from its counter in each round becomes a phi of its own, which
//! grows by a fixed step, where that takes fewer instructions.

use crate::analysis::aliasing::base_and_offset;
use crate::analysis::divergence::{Divergence, Sources};
use crate::analysis::linear_form::{Extension, Step};
use crate::analysis::loops::{Loop, Loops};
use crate::edit::{Replacements, apply_replacements, before_terminator};
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Builder, Dominators, Function, Inst, Op, Type, Value};

/// Each address takes registers throughout its loop, so a loop with more than this is left alone.
const MOST_ADDRESSES: usize = 8;
/// How many instructions of one address are looked into.
const FUEL: u32 = 24;

/// `wide_multiply_add` is for a target whose lanes extend, scale and add an index in one slow instruction: it says
/// what makes lanes differ.
pub fn step_addresses(func: &mut Function, wide_multiply_add: Option<Sources>) {
    if func.accesses.is_empty() || !func.layout.iter().any(|&block| !func.phis(block).is_empty()) {
        return;
    }
    let dominators = Dominators::new(func);
    let loops = Loops::new(func, &dominators);
    if loops.is_empty() {
        return;
    }
    let (homes, uses) = (func.defining_blocks(), func.use_counts());
    let mut addresses = SecondaryMap::<Loop, Vec<Value>>::new();
    // Only an access that each round makes shows that its index does not wrap, in the first round too.
    let is_in_every_round = |block: Block, this: Loop| {
        let mut latches = func[loops[this].header].predecessors.iter().filter(|&&from| loops.contains(this, from));
        latches.all(|&latch| dominators.dominates(block, latch))
    };
    let mut is_listed = func.value_table(false);
    for value in func.insts().filter(|&value| (Op::LOAD..=Op::CMPXCHG).contains(&func[value].op)) {
        if let (Some(base), Some(this)) = (base_and_offset(func, func[value].args[0]).0, loops.innermost(homes[value]))
            && loops.innermost(homes[base]) == Some(this)
            && is_in_every_round(homes[value], this)
            && !std::mem::replace(&mut is_listed[base], true)
        {
            addresses[this].push(base);
        }
    }
    let mut divergence = None;
    let mut chosen = Vec::new();
    for (this, bases) in addresses.iter_mut() {
        let Some(walker) = Walker::new(func, &loops, this, &homes) else { continue };
        bases.retain(|&base| {
            let step_cost = func[base].ty.dword_count();
            let pays = |is_fused| walker.cost(func, base, &uses, is_fused, FUEL) > step_cost;
            let mut is_fused =
                |sources| !divergence.get_or_insert_with(|| Divergence::new(func, sources)).is_uniform(base);
            walker.is_affine(func, base, Extension::None, &mut { FUEL })
                && (pays(true) || pays(false) && !wide_multiply_add.is_some_and(&mut is_fused))
        });
        if bases.len() <= MOST_ADDRESSES {
            chosen.extend(bases.iter().map(|&base| (walker, base)));
        }
    }
    let mut replacements = Replacements::new();
    for &(walker, base) in &chosen {
        replacements[base] = walker.add_phi(func, base).into();
    }
    if !chosen.is_empty() {
        apply_replacements(func, &replacements);
    }
}

#[derive(Clone, Copy)]
struct Walker<'a> {
    loops: &'a Loops,
    this: Loop,
    homes: &'a SecondaryMap<Value, Block>,
    /// Which of the header's two edges enters the loop.
    entry: usize,
}

/// What a value is made of, as a loop sees it.
enum Part {
    Invariant,
    /// A phi that grows by this step.
    Counter(Value),
    /// The second factor is invariant.
    Product(Value, Value),
    Linear(Step),
}

impl<'a> Walker<'a> {
    fn new(func: &Function, loops: &'a Loops, this: Loop, homes: &'a SecondaryMap<Value, Block>) -> Option<Self> {
        let [first, _] = func[loops[this].header].predecessors[..] else { return None };
        Some(Walker { loops, this, homes, entry: usize::from(loops.contains(this, first)) })
    }

    fn is_invariant(&self, value: Value) -> bool {
        !self.loops.contains(self.this, self.homes[value])
    }

    /// Also gives how the parts are extended.
    fn part(&self, func: &Function, value: Value, extension: Extension) -> (Part, Extension) {
        let inst = &func[value];
        let exact = |inst: &Inst| extension.through(inst.flags);
        let found = match (inst.op, &inst.args[..]) {
            _ if self.is_invariant(value) => Some((Part::Invariant, extension)),
            (Op::PHI, args) if self.homes[value] == self.loops[self.this].header => {
                let next = &func[args[1 - self.entry]];
                let own = next.args.iter().position(|&arg| arg == value).filter(|_| next.op == Op::ADD);
                let step = own.map(|own| next.args[1 - own]).filter(|&step| self.is_invariant(step));
                step.zip(exact(next)).map(|(step, inner)| (Part::Counter(step), inner))
            }
            (Op::MUL, &[left, right]) if self.is_invariant(right) => {
                exact(inst).map(|inner| (Part::Product(left, right), inner))
            }
            (Op::MUL, &[left, right]) if self.is_invariant(left) => {
                exact(inst).map(|inner| (Part::Product(right, left), inner))
            }
            _ => None,
        };
        found.unwrap_or_else(|| {
            let (step, inner) = extension.step(func, value);
            (Part::Linear(step), inner)
        })
    }

    fn is_affine(&self, func: &Function, value: Value, extension: Extension, fuel: &mut u32) -> bool {
        let Some(left) = fuel.checked_sub(1) else { return false };
        *fuel = left;
        match self.part(func, value, extension) {
            (Part::Linear(Step::Opaque), _) => false,
            (Part::Linear(Step::Sum(a, b, _)), inner) => {
                self.is_affine(func, a, inner, fuel) && self.is_affine(func, b, inner, fuel)
            }
            (Part::Linear(Step::Scaled(part, _) | Step::Extended(part)) | Part::Product(part, _), inner) => {
                self.is_affine(func, part, inner, fuel)
            }
            _ => true,
        }
    }

    /// About how many instructions of the loop only this value needs. `is_fused` says that a 64-bit sum takes in the
    /// scaling and extension of its index.
    fn cost(&self, func: &Function, value: Value, uses: &SecondaryMap<Value, u32>, is_fused: bool, depth: u32) -> u32 {
        let inst = &func[value];
        if self.is_invariant(value) || inst.op == Op::PHI || depth == 0 {
            return 0;
        }
        let own = match (inst.op, inst.ty) {
            (Op::ADD | Op::SUB, Type::I64) => 2,
            (_, Type::I64) if is_fused => 0,
            (Op::MUL, _) => 2,
            _ => 1,
        };
        let operands = inst.args.iter().filter(|&&arg| uses[arg] == 1);
        own + operands.map(|&arg| self.cost(func, arg, uses, is_fused, depth - 1)).sum::<u32>()
    }

    fn add_phi(&self, func: &mut Function, base: Value) -> Value {
        let (header, ty) = (self.loops[self.this].header, func[base].ty);
        let [entry, latch] = [self.entry, 1 - self.entry].map(|edge| func[header].predecessors[edge]);
        let [first, step] =
            before_terminator(func, entry, |b| [self.first(b, base), self.step(b, base, Extension::None, ty)]);
        let phi = func.values.push(Inst::new(Op::PHI, ty, &[first, first], func[base].location));
        func[header].insts.insert(0, phi);
        func[phi].args[1 - self.entry] = before_terminator(func, latch, |b| b.binary(Op::ADD, phi, step));
        phi
    }

    /// The value in the first round.
    fn first(&self, b: &mut Builder, value: Value) -> Value {
        let mut inst = b.func[value].clone();
        match inst.op {
            _ if self.is_invariant(value) => value,
            Op::PHI => inst.args[self.entry],
            _ => {
                inst.args.iter_mut().for_each(|arg| *arg = self.first(b, *arg));
                b.push(inst)
            }
        }
    }

    /// How much the value, extended to `ty`, grows in each round.
    fn step(&self, b: &mut Builder, value: Value, extension: Extension, ty: Type) -> Value {
        let (part, inner) = self.part(b.func, value, extension);
        let within = |b: &mut Builder, part: Value| self.step(b, part, inner, ty);
        match part {
            Part::Counter(step) => b.resize(step, ty, inner.op()),
            Part::Product(part, factor) => {
                let (step, factor) = (within(b, part), b.resize(factor, ty, inner.op()));
                b.binary(Op::MUL, step, factor)
            }
            Part::Linear(Step::Sum(left, right, sign)) => {
                let (left, right) = (within(b, left), within(b, right));
                b.binary(if sign < 0 { Op::SUB } else { Op::ADD }, left, right)
            }
            Part::Linear(Step::Scaled(part, factor)) => {
                let step = within(b, part);
                b.binary_constant(Op::MUL, step, factor as u64)
            }
            Part::Linear(Step::Extended(part)) => within(b, part),
            _ => b.func.constant(ty, 0),
        }
    }
}
