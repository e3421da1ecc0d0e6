//! The `simplify` phase: numbers values, folds constants, and replaces each instruction by what the
//! rules make of it. Values keep their blocks, and one is reused only where its definition dominates.

use crate::graph::{Graph, Id, Node, Operands};
use crate::rule::helper_index;
use crate::{Phase, Session};
use cranelift_entity::SecondaryMap;
use ranchero_ir::{
    Args, Block, Dominators, Error, Flags, Function, KnownBits, Location, Op, Result, Type, Value, low_bits,
};

impl Session<'_> {
    /// Leaves no dead code.
    pub fn simplify(&mut self, func: &mut Function) -> Result<()> {
        let dominators = Dominators::new(func);
        let mut simplifier = Simplifier {
            graph: Graph::new(self, Phase::Simplify, func, None),
            uses: count_uses(func),
            classes: func.value_table(None),
            renamed: func.value_table(None),
            nodes: func.value_table(None),
            available: vec![None; func.values.len()],
            block: func.entry(),
            dominators: &dominators,
            func,
        };
        let mut old = Vec::new();
        for block in dominators.preorder() {
            simplifier.block = block;
            old.clear();
            old.append(&mut simplifier.func[block].insts);
            old.iter().try_for_each(|&value| simplifier.instruction(value))?;
        }
        simplifier.rename_phi_operands();
        simplifier.graph.leave(simplifier.nodes);
        func.remove_dead_code();
        self.take_failure()
    }
}

/// Dead instructions do not count. A long integer whose upper half nothing reads counts as used once, so that the
/// rules narrow it.
fn count_uses(func: &Function) -> SecondaryMap<Value, u32> {
    let (mut uses, mut is_whole) = (func.value_table(0), func.value_table(false));
    // A phi's operands may come after it.
    for &arg in func.layout.iter().flat_map(|&block| func.phis(block)).flat_map(|&phi| &func[phi].args) {
        (uses[arg], is_whole[arg]) = (uses[arg] + 1, true);
    }
    for value in func.insts().rev() {
        let inst = &func[value];
        if uses[value] == 0 && !func.is_observable(value) {
            continue;
        }
        let constant = || func.as_constant(inst.args[1]);
        let reads_upper_half = match inst.op {
            Op::TRUNC => false,
            Op::SHL if constant().is_some_and(|amount| amount >= 32) => false,
            Op::AND if constant().is_some_and(|mask| mask >> 32 == 0) => false,
            Op::ADD | Op::SUB | Op::MUL | Op::SHL | Op::AND | Op::OR | Op::XOR => is_whole[value],
            _ => true,
        };
        if inst.ty == Type::I64 && !is_whole[value] {
            uses[value] = uses[value].min(1);
        }
        for &arg in inst.args.iter().filter(|_| inst.op != Op::PHI) {
            uses[arg] += 1;
            is_whole[arg] |= reads_upper_half;
        }
    }
    uses
}

struct Simplifier<'a, 'l> {
    graph: Graph<'a, 'l>,
    func: &'a mut Function,
    dominators: &'a Dominators,
    uses: SecondaryMap<Value, u32>,
    classes: SecondaryMap<Value, Option<Id>>,
    /// What stands for each old value.
    renamed: SecondaryMap<Value, Option<Value>>,
    /// What each new value is made from.
    nodes: SecondaryMap<Value, Option<Id>>,
    /// By class: its latest definition. The walk is in the dominator tree's order, so no earlier one can serve.
    available: Vec<Option<(Value, Block)>>,
    block: Block,
}

impl Simplifier<'_, '_> {
    #[inline]
    fn class(&mut self, value: Value) -> Id {
        self.classes[value].unwrap_or_else(|| self.add_constant(value))
    }

    #[inline(never)]
    fn add_constant(&mut self, value: Value) -> Id {
        *self.classes[value].insert(self.graph.insert(Node::of(&self.func[value], Default::default())))
    }

    fn instruction(&mut self, value: Value) -> Result<()> {
        if self.func[value].op == Op::PHI {
            self.phi(value);
            return Ok(());
        }
        if self.uses[value] == 0 && !self.func.is_observable(value) {
            return Ok(());
        }
        let args = Operands::from_fn(self.func[value].args.len(), |index| self.class(self.func[value].args[index]));
        let node = Node::of(&self.func[value], args);
        self.graph.refuel(self.func[value].location);
        let class = if !self.graph.must_pin(&node) {
            self.graph.add(node)
        } else {
            let id = self.graph.insert(node.pinned_to(value));
            self.graph.facts_mut(id).uses = self.uses[value];
            let new = self.graph.rewrite(id).unwrap_or(id);
            // Knowing a result does not undo the effect.
            if self.graph.as_constant(new).is_some() && self.func.is_observable(value) { id } else { new }
        };
        if !self.graph.node(class).is_pinned() {
            self.graph.facts_mut(class).uses += self.uses[value];
        }
        self.classes[value] = Some(class);
        self.renamed[value] = Some(self.define(class, self.func[value].location, Some(value))?);
        Ok(())
    }

    /// A value for the class at the end of the current block. It takes the place of `old` if it has to be made.
    #[inline]
    fn define(&mut self, class: Id, location: Location, old: Option<Value>) -> Result<Value> {
        match self.available.get(usize::from(class)) {
            Some(&Some((value, home))) if home == self.block || self.dominators.dominates(home, self.block) => {
                Ok(value)
            }
            _ => self.define_anew(class, location, old),
        }
    }

    fn define_anew(&mut self, class: Id, location: Location, old: Option<Value>) -> Result<Value> {
        let &Node { op, ty, imm, .. } = self.graph.node(class);
        match op {
            Op::CONST | Op::UNDEF => {
                let value = if op == Op::CONST { self.func.constant(ty, imm) } else { self.func.undef(ty) };
                self.make_available(class, value, self.func.entry());
                return Ok(value);
            }
            _ if helper_index(op).is_some() => {
                return Err(Error::new(location, "a rule's result holds a helper for which no rule applies"));
            }
            _ => {}
        }
        let mut args = Args::new();
        for index in 0..self.graph.node(class).args.len() {
            args.push(self.define(self.graph.node(class).args[index], location, None)?);
        }
        let inst = self.graph.node(class).to_inst(args, location);
        let value = match old {
            Some(old) => {
                self.func[old] = inst;
                old
            }
            None => self.func.values.push(inst),
        };
        self.func[self.block].insts.push(value);
        self.make_available(class, value, self.block);
        Ok(value)
    }

    #[inline]
    fn make_available(&mut self, class: Id, value: Value, home: Block) {
        if self.available.len() <= usize::from(class) {
            self.available.resize(2 * self.graph.node_count(), None);
        }
        self.available[usize::from(class)] = Some((value, home));
        self.nodes[value] = Some(class);
    }

    fn phi(&mut self, phi: Value) {
        let new = |value: Value| self.renamed[value].unwrap_or(value);
        let mut others = self.func[phi].args.iter().copied().filter(|&arg| arg != phi);
        if let Some(first) = others.next().filter(|&first| others.all(|other| new(other) == new(first))) {
            (self.renamed[phi], self.classes[phi]) = (Some(new(first)), Some(self.class(first)));
            return;
        }
        let class = self.graph.insert(Node::of(&self.func[phi], Default::default()).pinned_to(phi));
        self.classes[phi] = Some(class);
        self.graph.describe_phi(class, phi, self.func, &self.classes);
        self.func[self.block].insts.push(phi);
        self.make_available(class, phi, self.block);
    }

    fn rename_phi_operands(&mut self) {
        for position in 1..self.func.layout.len() {
            let block = self.func.layout[position];
            for index in 0..self.func.phis(block).len() {
                let phi = self.func[block].insts[index];
                self.func[phi].args.iter_mut().for_each(|arg| *arg = self.renamed[*arg].unwrap_or(*arg));
            }
        }
    }
}

impl Graph<'_, '_> {
    /// Gives a phi the facts that all its operands have. Those over back edges have no class yet.
    pub(crate) fn describe_phi(
        &mut self,
        class: Id,
        phi: Value,
        func: &Function,
        classes: &SecondaryMap<Value, Option<Id>>,
    ) {
        let ty = func[phi].ty;
        let seen = |value: Value| match func.as_constant(value) {
            Some(bits) => Some(KnownBits::constant(ty, bits)),
            None => classes[value].filter(|_| value != phi).map(|class| self.facts(class).known),
        };
        let step = |value: Value| {
            let inst = &func[value];
            let other = |index: usize| (inst.args.len() == 2 && inst.args[index] == phi).then(|| inst.args[1 - index]);
            match inst.op {
                Op::ADD => {
                    // It keeps the low zeros of its step, and a step up that cannot wrap keeps its sign.
                    let step = seen(other(0).or(other(1))?)?;
                    let sign = u64::from(inst.flags.contains(Flags::NSW) && step.is_non_negative()) << (ty.bits() - 1);
                    Some(KnownBits::unknown(ty).with(low_bits(step.trailing_zeros()) | sign, 0, 1))
                }
                Op::AND => Some(KnownBits::unknown(ty).with(!func.as_constant(inst.args[1])?, 0, 1)),
                _ => None,
            }
        };
        if ty.is_int() && !ty.is_vector() && ty.bits() <= 64 {
            let operands =
                func[phi].args.iter().map(|&arg| seen(arg).or_else(|| step(arg)).unwrap_or(KnownBits::unknown(ty)));
            self.facts_mut(class).known = operands.reduce(KnownBits::either).unwrap_or(KnownBits::unknown(ty));
        }
    }
}
