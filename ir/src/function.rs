//! SSA functions. Each instruction is its own result, so one entity names both.

use crate::{
    Access, AccessId, Attributes, Effect, Flags, Location, Name, Op, Signature, SignatureId, Symbol, Type, sign_extend,
};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SymbolId(u32);
entity_impl!(SymbolId, "symbol");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackSlotId(u32);
entity_impl!(StackSlotId, "slot");

pub type Args = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    pub location: Location,
    /// Each operation says what it keeps here.
    pub imm: u64,
    pub args: Args,
}

impl Inst {
    #[inline]
    pub fn new(op: Op, ty: Type, args: &[Value], location: Location) -> Self {
        Inst { op, flags: Flags::empty(), ty, location, imm: 0, args: Args::from_slice(args) }
    }

    pub fn access_id(&self) -> AccessId {
        AccessId::from_u32(self.imm as u32)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockData {
    /// Phis first, and a terminator last.
    pub insts: Vec<Value>,
    pub successors: SmallVec<[Block; 2]>,
    /// Each once, even where a switch comes here by several cases.
    pub predecessors: SmallVec<[Block; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackSlot {
    pub size: u32,
    pub align: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineAssembly {
    pub text: String,
    pub constraints: String,
    pub signature: Signature,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Function {
    pub name: Name,
    pub signature: Signature,
    pub attributes: Attributes,
    /// Every value ever made; those in no block of the layout are dead, apart from constants.
    pub values: PrimaryMap<Value, Inst>,
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The reachable blocks in reverse post-order, the entry first. [`Function::reorder_blocks`] restores that.
    pub layout: Vec<Block>,
    pub accesses: PrimaryMap<AccessId, Access>,
    pub symbols: PrimaryMap<SymbolId, Symbol>,
    pub signatures: PrimaryMap<SignatureId, Signature>,
    pub stack_slots: PrimaryMap<StackSlotId, StackSlot>,
    pub inline_assembly: Vec<InlineAssembly>,
    /// Names after `llvm.amdgcn.image.` and before the types, such as `sample.lz.2d`.
    pub image_operations: Vec<String>,
    floating: FxHashMap<(Op, Type, u64), Value>,
}

impl Function {
    pub fn new(name: Name, signature: Signature, attributes: Attributes) -> Self {
        Function { name, signature, attributes, ..Function::default() }
    }

    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// An empty block, not yet in the layout.
    pub fn new_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// The constant with the low bits of `bits`. Equal constants are one value.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        debug_assert!(ty.bits() <= 64, "no constant is as wide as {ty}");
        self.floating(Op::CONST, ty, bits & ty.mask())
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.floating(Op::UNDEF, ty, 0)
    }

    fn floating(&mut self, op: Op, ty: Type, imm: u64) -> Value {
        let make = || self.values.push(Inst { imm, ..Inst::new(op, ty, &[], Location::default()) });
        *self.floating.entry((op, ty, imm)).or_insert_with(make)
    }

    /// Takes all values away, for a pass that builds them anew and refills every block.
    pub fn take_values(&mut self) -> PrimaryMap<Value, Inst> {
        self.floating.clear();
        std::mem::take(&mut self.values)
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        (self[value].op == Op::CONST).then_some(self[value].imm)
    }

    pub fn as_signed_constant(&self, value: Value) -> Option<i64> {
        self.as_constant(value).map(|bits| sign_extend(bits, self[value].ty.bits()))
    }

    pub fn access(&self, value: Value) -> &Access {
        &self.accesses[self[value].access_id()]
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self[block].insts.last().expect("a block ends with a terminator")
    }

    pub fn phis(&self, block: Block) -> &[Value] {
        let insts = &self[block].insts;
        &insts[..insts.iter().take_while(|&&value| self[value].op == Op::PHI).count()]
    }

    /// Which operand of the block's phis comes from `predecessor`.
    pub fn predecessor_index(&self, block: Block, predecessor: Block) -> usize {
        self[block].predecessors.iter().position(|&other| other == predecessor).expect("an edge joins the blocks")
    }

    /// All instructions, in the layout's order.
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Value> {
        self.layout.iter().flat_map(|&block| self[block].insts.iter().copied())
    }

    /// Whether a generic instruction must stay even when nothing uses it.
    #[inline]
    pub fn is_observable(&self, value: Value) -> bool {
        match self[value].op.effect() {
            Effect::Pure | Effect::Pinned | Effect::Convergent => false,
            Effect::Reads => self[value].op.has_access() && !self.access(value).is_plain(),
            Effect::Writes | Effect::Terminator => true,
        }
    }

    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = self.value_table(0);
        for value in self.insts() {
            for &arg in &self[value].args {
                counts[arg] += 1;
            }
        }
        counts
    }

    /// Each instruction's block. Constants get the entry, which dominates every use.
    pub fn defining_blocks(&self) -> SecondaryMap<Value, Block> {
        let mut homes = self.value_table(self.entry());
        for &block in &self.layout[1..] {
            for &value in &self[block].insts {
                homes[value] = block;
            }
        }
        homes
    }

    /// A table with room for today's values, so that filling it never reallocates.
    pub fn value_table<T: Clone>(&self, default: T) -> SecondaryMap<Value, T> {
        let mut table = SecondaryMap::with_default(default);
        table.resize(self.values.len());
        table
    }

    pub fn block_table<T: Clone>(&self, default: T) -> SecondaryMap<Block, T> {
        let mut table = SecondaryMap::with_default(default);
        table.resize(self.blocks.len());
        table
    }
}

macro_rules! index_by {
    ($entity:ty, $output:ty, $field:ident) => {
        impl Index<$entity> for Function {
            type Output = $output;

            #[inline]
            fn index(&self, entity: $entity) -> &$output {
                &self.$field[entity]
            }
        }

        impl IndexMut<$entity> for Function {
            #[inline]
            fn index_mut(&mut self, entity: $entity) -> &mut $output {
                &mut self.$field[entity]
            }
        }
    };
}

index_by!(Value, Inst, values);
index_by!(Block, BlockData, blocks);
