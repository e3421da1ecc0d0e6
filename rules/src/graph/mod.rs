//! One function's e-graph under our own driver. Rules run once on each node as it is added, operands
//! first, so nothing is ever rebuilt or saturated. Every limit is a count.

mod evaluate;
mod facts;
mod matcher;
mod node;
mod operands;
mod vectors;

pub use egg::Id;
pub use facts::Facts;
pub use node::Node;
pub use operands::Operands;

use crate::precompiled::{Candidate, Shape};
use crate::rule::{Outcome, helper_index, op_bit};
use crate::{BucketId, Phase, Session};
use cranelift_entity::SecondaryMap;
use egg::EGraph;
use facts::FactTable;
use ranchero_ir::{Access, CallingConvention, FloatMode, Function, Location, Op, Type, Value, meaning};

/// How deep rules may apply to the results of rules, and how many may apply for one instruction.
const MAX_DEPTH: u32 = 48;
const FUEL: u32 = 2000;
const NO_ALTERNATIVE: u32 = u32::MAX;

pub struct Graph<'a, 'l> {
    egraph: EGraph<Node, FactTable>,
    pub session: &'a mut Session<'l>,
    phase: Phase,
    accesses: Vec<Access>,
    mode: FloatMode,
    convention: CallingConvention,
    /// The slots of the rules that are running, the innermost last.
    pub slots: Vec<Id>,
    /// Linked lists of the nodes that may stand for a class, each with the next link.
    alternatives: Vec<(Id, u32)>,
    depth: u32,
    fuel: u32,
}

/// What `simplify` leaves for `select`. Most nodes of the two are the same, and are dear to add.
pub struct Leftover {
    egraph: EGraph<Node, FactTable>,
    /// The node that each value was made from.
    pub nodes: SecondaryMap<Value, Option<Id>>,
}

impl<'a, 'l> Graph<'a, 'l> {
    /// The phase behaves as if it began with no nodes, whatever was left over.
    pub fn new(session: &'a mut Session<'l>, phase: Phase, func: &Function, leftover: Option<Leftover>) -> Self {
        let egraph = match leftover {
            Some(Leftover { mut egraph, .. }) => {
                egraph.analysis = FactTable::new(func, phase, std::mem::take(&mut egraph.analysis.facts));
                egraph
            }
            None => {
                let capacity = if phase == Phase::Fold { 0 } else { func.values.len() };
                EGraph::new(FactTable::new(func, phase, Vec::with_capacity(capacity)))
            }
        };
        Graph {
            egraph,
            session,
            phase,
            accesses: func.accesses.values().copied().collect(),
            mode: func.attributes.float_mode,
            convention: func.signature.convention,
            slots: Vec::with_capacity(64),
            alternatives: Vec::new(),
            depth: 0,
            fuel: FUEL,
        }
    }

    pub fn leave(self, nodes: SecondaryMap<Value, Option<Id>>) {
        self.session.record.leftover = Some(Leftover { egraph: self.egraph, nodes });
    }

    /// How many nodes the phase has met.
    #[inline]
    pub fn arrivals(&self) -> u32 {
        self.egraph.analysis.arrivals
    }

    #[inline]
    pub fn arrived_after(&self, id: Id, arrivals: u32) -> bool {
        self.facts(id).arrival > arrivals
    }

    #[inline]
    pub fn node_count(&self) -> usize {
        self.egraph.nodes().len()
    }

    #[inline]
    pub fn node(&self, id: Id) -> &Node {
        self.egraph.id_to_node(id)
    }

    #[inline]
    pub fn facts(&self, id: Id) -> &Facts {
        &self.egraph.analysis.facts[usize::from(id)]
    }

    #[inline]
    pub fn facts_mut(&mut self, id: Id) -> &mut Facts {
        &mut self.egraph.analysis.facts[usize::from(id)]
    }

    /// Whether the instruction keeps its place and identity. A call's results stay beside it.
    #[inline]
    pub fn must_pin(&self, node: &Node) -> bool {
        !node.op.is_pure() || node.op == Op::PROJECT && self.node(node.args[0]).is_pinned()
    }

    #[inline]
    pub fn as_constant(&self, id: Id) -> Option<u64> {
        let node = self.node(id);
        (node.op == Op::CONST).then_some(node.imm)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Id {
        self.insert(Node { imm: bits & ty.mask(), ..Node::new(Op::CONST, ty, &[]) })
    }

    pub fn undef(&mut self, ty: Type) -> Id {
        self.insert(Node::new(Op::UNDEF, ty, &[]))
    }

    /// Called for each instruction of the function.
    #[inline]
    pub fn refuel(&mut self, location: Location) {
        (self.fuel, self.session.location) = (FUEL, location);
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    #[inline]
    pub fn burn_fuel(&mut self) -> bool {
        self.fuel = self.fuel.saturating_sub(1);
        self.fuel > 0
    }

    /// Adds a node as it is, apart from the order of commuting operands.
    #[inline]
    pub fn insert(&mut self, node: Node) -> Id {
        self.insert_again(node, None)
    }

    /// The same, for a node that is likely to be `earlier`.
    #[inline]
    pub fn insert_again(&mut self, mut node: Node, earlier: Option<Id>) -> Id {
        if node.op.commutes() {
            let rank = |id: Id| (self.node(id).op == Op::CONST, self.facts(id).arrival);
            if rank(node.args[0]) > rank(node.args[1]) {
                node.args.swap(0, 1);
            }
        }
        let id = match earlier {
            Some(id) if *self.node(id) == node => self.egraph.find(id),
            _ => self.find_or_add(node),
        };
        if self.facts(id).arrival == 0 {
            self.meet_again(id);
        }
        id
    }

    #[inline(never)]
    fn find_or_add(&mut self, node: Node) -> Id {
        self.egraph.add(node)
    }

    #[inline(never)]
    fn meet_again(&mut self, id: Id) {
        *self.facts_mut(id) = self.egraph.analysis.describe(self.node(id), id);
        self.egraph.analysis.arrivals += 1;
    }

    /// Adds a node, and gives the class that the rules make of it.
    pub fn add(&mut self, mut node: Node) -> Id {
        if let Some(folded) = self.fold_constants(&mut node).or_else(|| self.simplify_vector(&node)) {
            return folded;
        }
        let arrivals = self.arrivals();
        let id = self.insert(node);
        if self.arrived_after(id, arrivals)
            && let Some(new) = self.rewrite(id)
        {
            self.facts_mut(id).replacement = new;
        }
        self.facts(id).replacement
    }

    fn fold_constants(&mut self, node: &mut Node) -> Option<Id> {
        if node.op.is_machine() || !node.op.is_pure() || node.args.is_empty() || node.args.len() > 3 {
            return None;
        }
        // An undefined operand could differ between two copies of the operation, so settle it.
        if node.op.is_lanewise() && node.op != Op::SELECT {
            for index in 0..node.args.len() {
                let &Node { op, ty, .. } = self.node(node.args[index]);
                if op == Op::UNDEF && ty.bits() <= 64 {
                    node.args[index] = self.constant(ty, 0);
                }
            }
        }
        let mut constants = [0; 3];
        for (constant, &arg) in constants.iter_mut().zip(node.args.iter()) {
            *constant = self.as_constant(arg)?;
        }
        let args = &constants[..node.args.len()];
        let operand = self.node(node.args[0]).ty;
        let bits = (node.ty.bits() <= 64).then(|| meaning::evaluate(node.op, node.ty, operand, args, self.mode))??;
        Some(self.constant(node.ty, bits))
    }

    /// The result of the first rule that applies to the node.
    pub fn rewrite(&mut self, id: Id) -> Option<Id> {
        let &Node { op, ty, .. } = self.node(id);
        if op.is_floating() {
            return None;
        }
        if let Some(bits) = self.facts(id).known.as_constant() {
            return Some(self.constant(ty, bits));
        }
        // What `select` builds on the way is generic code, which `simplify` knows best.
        let phase = if self.phase == Phase::Fold { Phase::Fold } else { Phase::Simplify };
        let rules = self.session.rules(BucketId::new(phase, Some(op)));
        if self.session.wants_shapes() {
            self.session.note_shape(BucketId::new(phase, Some(op)), self.operand_ops(id));
        }
        if rules.is_empty() || self.depth == MAX_DEPTH {
            return None;
        }
        let (shape, base) = (Shape::new(ty, self.operand_ops(id)), self.slots.len());
        self.depth += 1;
        let candidates = rules.iter().filter(|candidate| candidate.may_match(shape));
        let applied = candidates.map(Candidate::rule).find(|rule| self.fuel > 0 && self.run(rule, id, base));
        if let (Some(applied), Some(_)) = (applied, &self.session.record.trace) {
            self.try_preempted(rules, applied, id);
        }
        self.depth -= 1;
        let result = applied.and_then(|rule| {
            self.burn_fuel();
            self.session.note_fired(rule);
            let Outcome::Value(slot) = rule.outcome else { return None };
            Some(self.slots[base + usize::from(slot)])
        });
        self.slots.truncate(base);
        let is_untyped = helper_index(op).is_some() || phase == Phase::Fold;
        result.filter(|&new| new != id && (is_untyped || self.node(new).ty == ty))
    }

    #[inline]
    pub fn operand_ops(&self, id: Id) -> u64 {
        self.node(id).args.iter().fold(0, |ops, &arg| ops | self.facts(arg).ops)
    }

    /// Lets patterns see `other` where they meet `class`, but not the reverse, since `other` may only refine it.
    pub fn offer(&mut self, class: Id, other: Id) {
        let (mut next, mut link) = (Some(other), self.facts(other).alternatives);
        while let Some(node) = next.filter(|&node| node != class) {
            self.alternatives.push((node, self.facts(class).alternatives));
            let (bit, head) = (op_bit(self.node(node).op), self.alternatives.len() as u32 - 1);
            let facts = self.facts_mut(class);
            (facts.alternatives, facts.ops) = (head, facts.ops | bit);
            (next, link) =
                self.alternatives.get(link as usize).map_or((None, link), |&(node, link)| (Some(node), link));
        }
    }

    /// Joins a class with a node that equals it bit for bit, so that later copies of either are one value.
    /// That is safe only if neither promises anything, and each can be computed wherever the other can.
    pub fn merge(&mut self, class: Id, equal: Id) {
        let (ours, theirs) = (self.node(class), self.node(equal));
        let covers =
            |a: &Node, b: &Node| a.args.iter().all(|arg| b.args.contains(arg) || self.as_constant(*arg).is_some());
        let is_safe = (ours.flags | theirs.flags).is_empty() && covers(ours, theirs) && covers(theirs, ours);
        // egg keeps the first class's name unless the second has more users.
        if is_safe && self.egraph.find(class) == class && self.egraph[equal].parents().len() == 0 {
            self.egraph.union(class, equal);
        }
    }

    /// The node of a class that has this operation.
    #[inline]
    fn find_node(&self, class: Id, op: Op) -> Option<Id> {
        let (mut node, mut link) = (class, self.facts(class).alternatives);
        while self.node(node).op != op {
            (node, link) = *self.alternatives.get(link as usize)?;
        }
        Some(node)
    }
}
