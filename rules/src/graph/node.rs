//! The e-graph's language: the IR's operations, with types and flags as part of each node's identity.

use super::Operands;
use egg::{Id, Language};
use ranchero_ir::{Flags, Inst, Location, Op, Type, Value};
use std::hash::{Hash, Hasher};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    /// Zero for a node that may merge with an equal one. Otherwise it tells one instruction from all others.
    pub identity: u32,
    pub imm: u64,
    pub args: Operands,
}

impl Node {
    #[inline]
    pub fn new(op: Op, ty: Type, args: &[Id]) -> Node {
        Node { op, flags: Flags::empty(), ty, identity: 0, imm: 0, args: Operands::map(args, |id| id) }
    }

    #[inline]
    pub fn of(inst: &Inst, args: Operands) -> Node {
        Node { op: inst.op, flags: inst.flags, ty: inst.ty, identity: 0, imm: inst.imm, args }
    }

    /// The node as that of one instruction, which nothing else can equal.
    #[inline]
    pub fn pinned_to(self, value: Value) -> Node {
        Node { identity: Node::identity_of(value), ..self }
    }

    pub fn identity_of(value: Value) -> u32 {
        value.as_u32() + 2
    }

    /// The identity of conditions that `select` builds. They never merge with the function's own, which
    /// may stand in a loop that the new one's user is outside of.
    pub const BUILT_CONDITION: u32 = 1;

    pub fn is_pinned(&self) -> bool {
        self.identity > Node::BUILT_CONDITION
    }

    pub fn modifiers(&self) -> u32 {
        (self.imm >> 32) as u32
    }

    #[inline]
    pub fn to_inst(&self, args: ranchero_ir::Args, location: Location) -> Inst {
        Inst { op: self.op, flags: self.flags, ty: self.ty, location, imm: self.imm, args }
    }
}

impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.ty, self.imm ^ u64::from(self.identity) << 32 ^ (self.op.index() as u64) << 52, &self.args).hash(hasher);
    }
}

impl Language for Node {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Node) -> bool {
        let key = |node: &Node| (node.op, node.flags, node.ty, node.identity, node.imm, node.args.len());
        key(self) == key(other)
    }

    /// What is pinned never merges, so to the e-graph it is a leaf. Patterns still see its operands.
    #[inline]
    fn children(&self) -> &[Id] {
        if self.is_pinned() { &[] } else { &self.args }
    }

    #[inline]
    fn children_mut(&mut self) -> &mut [Id] {
        if self.is_pinned() { &mut [] } else { &mut self.args }
    }
}
