//! A compiled rule: straight-line steps that match, test and build, over numbered slots.

use crate::expression::{Expression, ExpressionId};
use crate::{Field, Form, Forms, OperandLimits};
use ranchero_ir::{Flags, Kind, Op, Type};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    /// Generic operations to generic ones. The first rule that matches replaces the value.
    Simplify,
    /// Generic operations to machine ones. The cheapest match for each form wins.
    Select,
    /// Machine operations to machine ones, with the facts about each value's users.
    Fold,
}

impl Phase {
    pub const ALL: [Phase; 3] = [Phase::Simplify, Phase::Select, Phase::Fold];

    pub fn name(self) -> &'static str {
        ["simplify", "select", "fold"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Phase> {
        Phase::ALL.into_iter().find(|phase| phase.name() == name)
    }
}

/// Holds one e-class while a rule runs. The root is in slot 0.
pub type Slot = u8;

#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    /// Indexes [`Library::rules`](crate::Library::rules). The variants of one text share it.
    pub source: u32,
    /// Which choice of the text's alternations it is.
    pub variant: u16,
    pub root_type: TypeFilter,
    /// The [`op_bit`] of each operation that must be among the root's operands.
    pub operand_ops: u64,
    /// Each commuting node has a bit, and the steps are tried with every setting of those bits.
    pub swap_count: u8,
    pub slot_count: u8,
    pub steps: Vec<Step>,
    pub expressions: Vec<Expression>,
    /// The operations that the pattern covers below its root, each with its parent.
    pub interior: Vec<(Slot, Slot)>,
    pub outcome: Outcome,
    pub is_equality: bool,
    pub tolerance: Option<u32>,
}

impl Rule {
    /// A conversion has none.
    pub fn root_op(&self) -> Option<Op> {
        match self.steps.first() {
            Some(&Step::Node { slot: 0, op, .. }) => Some(op),
            _ => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// A value in the e-graph.
    Value(Slot),
    /// Machine code, made only if extraction picks this rule.
    Code(Code),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Step {
    /// The class has a node with this operation. Its operands go to the slots from `first` on.
    Node {
        slot: Slot,
        op: Op,
        ty: TypeFilter,
        #[serde(with = "crate::precompiled::flag_bits")]
        flags: Flags,
        arity: u8,
        first: Slot,
        swap_bit: u8,
    },
    HasType(Slot, TypeFilter),
    IsConstant(Slot),
    IsUndef(Slot),
    Equals(Slot, Number),
    Same(Slot, Slot),
    /// The machine node has exactly these fields.
    HasFields(Slot, Fields),
    Guard(ExpressionId),
    Constant(Slot, Number, TypeOf),
    Undef(Slot, TypeOf),
    Build(Slot, Build),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Number {
    /// Bits, cut to the type's width.
    Bits(ExpressionId),
    /// Rounded to the type, in each lane.
    Float(f64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fields {
    pub base: Option<Slot>,
    pub values: Vec<(Field, ExpressionId)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Build {
    pub op: Op,
    pub ty: TypeOf,
    #[serde(with = "crate::precompiled::flag_bits")]
    pub flags: Flags,
    /// `+keep`: the root's flags too.
    pub keeps_flags: bool,
    /// It has an effect, so it takes the root's place, identity and access.
    pub is_in_place: bool,
    pub fields: Fields,
    pub args: Vec<Slot>,
    /// For a machine instruction made by a fold.
    pub form: Option<Form>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Code {
    /// In order. The last gives the result.
    pub insts: Vec<CodeInst>,
    pub form: Form,
    pub cost: i16,
    /// The classes that the code reads, each once.
    pub leaves: Vec<(Slot, Forms)>,
    /// Those of the instruction, where the code is only one.
    pub limits: OperandLimits,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CodeInst {
    pub op: Op,
    pub ty: TypeOf,
    pub form: Form,
    pub has_effect: bool,
    pub has_several_results: bool,
    pub fields: Fields,
    pub args: Vec<CodeOperand>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum CodeOperand {
    Leaf(Slot, Forms),
    /// `(lo x)` and `(hi x)`: that dword of a leaf, in whichever of the forms the leaf has.
    Half(Slot, Forms, u8),
    /// An earlier instruction of the same code.
    Inst(u8),
    Constant(Number, TypeOf),
    Undef(TypeOf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TypeOf {
    Fixed(Type),
    Slot(Slot),
    /// `dwords={n}`: a tuple of that many.
    Dwords(ExpressionId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TypeFilter {
    Any,
    Exactly(Type),
    /// `int`: a scalar integer of more than one bit.
    Integer,
    /// `float`: a scalar `f16`, `f32` or `f64`.
    Float,
    /// `data`: anything but an `i1`.
    Data,
    /// `b32` and the like: any type of that size.
    Bits(u32),
}

impl TypeFilter {
    pub fn from_name(name: &str) -> Option<TypeFilter> {
        match name {
            "int" => Some(TypeFilter::Integer),
            "float" => Some(TypeFilter::Float),
            "data" => Some(TypeFilter::Data),
            _ => Type::from_name(name)
                .map(TypeFilter::Exactly)
                .or_else(|| name.strip_prefix('b')?.parse().ok().map(TypeFilter::Bits)),
        }
    }

    #[inline]
    pub fn accepts(self, ty: Type) -> bool {
        match self {
            TypeFilter::Any => true,
            TypeFilter::Exactly(exact) => ty == exact,
            TypeFilter::Integer => ty.is_int() && !ty.is_vector() && ty != Type::I1,
            TypeFilter::Float => ty.kind() == Kind::Float && !ty.is_vector(),
            TypeFilter::Data => ty != Type::I1,
            TypeFilter::Bits(bits) => ty.bits() == bits,
        }
    }
}

/// Operations share 64 bits, so that one test rejects most rules.
#[inline]
pub fn op_bit(op: Op) -> u64 {
    1 << if op == Op::CONST { 0 } else { 1 + op.index() % 63 }
}

const FIRST_HELPER: u16 = 4096;

pub fn helper_op(index: usize) -> Op {
    Op::machine(FIRST_HELPER + index as u16)
}

/// `(spread x m)` in a fold: the root's dwords, of which `x` has those with a bit in `m`. The others are undefined.
pub const SPREAD: Op = Op::machine(FIRST_HELPER);

/// Helpers are numbered above every machine's opcodes.
#[inline]
pub fn helper_index(op: Op) -> Option<usize> {
    op.machine_opcode()?.checked_sub(FIRST_HELPER).map(usize::from)
}
