//! What the rules need to know of a processor. Each back end answers from its opcode table.

use ranchero_ir::{Effect, Function, Inst, MachineNames, Op, Type, Value};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// A way to hold a value: a register bank, or a modifier that the reading instruction applies.
/// It indexes [`Machine::forms`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Form(pub u8);

pub const MAX_FORMS: usize = 8;

/// The cost of a plain instruction, such as a copy of one dword.
pub const COPY_COST: i16 = 16;

/// A set of forms, a bit for each. The upper byte is a second set, for a value that can have none of the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forms(pub u16);

impl Forms {
    pub const fn of(forms: &[Form]) -> Forms {
        match forms {
            [] => Forms(0),
            [first, rest @ ..] => Forms::of(rest).with(*first),
        }
    }

    pub const fn with(self, form: Form) -> Forms {
        Forms(self.0 | 1 << form.0)
    }

    pub const fn or_else(self, last_resort: Form) -> Forms {
        Forms(self.0 | 0x100 << last_resort.0)
    }

    pub const fn last_resort(self) -> Forms {
        Forms(self.0 >> 8)
    }

    pub const fn contains(self, form: Form) -> bool {
        self.0 >> form.0 & 0x101 != 0
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Form> {
        self.0 &= 0xff;
        std::iter::from_fn(move || {
            let first = (self.0 != 0).then(|| Form(self.0.trailing_zeros() as u8));
            self.0 &= self.0.wrapping_sub(1);
            first
        })
    }
}

impl From<Form> for Forms {
    fn from(form: Form) -> Forms {
        Forms::default().with(form)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormKind {
    /// Registers that hold dwords, which can be joined and split for nothing. A constant is in all of these.
    Data,
    /// Holds an `i1`, whose constants are no bits or all bits of this type.
    Condition(Type),
    /// Holds an `i1` too briefly to wait for its user, so it is computed there.
    Flag,
    /// No register: [`Machine::absorb`] writes it into the instruction that reads it.
    Modifier,
}

pub struct FormInfo {
    pub name: &'static str,
    pub kind: FormKind,
    /// One copy serves all lanes, so only a uniform value may take this form.
    pub is_shared: bool,
}

/// How an instruction takes its operands and gives its results.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The first is the instruction's own value, and `project` reads the others.
    pub results: SmallVec<[(Form, Type); 2]>,
    /// The forms that each source may have, and the type that a constant there takes.
    pub sources: SmallVec<[(Forms, Type); 4]>,
    /// The last source may be left out.
    pub has_optional_source: bool,
    pub cost: i16,
    pub effect: Effect,
    pub commutes: bool,
    pub limits: OperandLimits,
}

/// What the back end will mend with copies, so that extraction can price them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct OperandLimits {
    /// Only one source may be a literal or in a shared form.
    pub has_one_bus: bool,
    pub refuses_literals: bool,
}

/// A named field in the upper half of a machine instruction's `imm`, numbered as the machine likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field(pub u32);

pub trait Machine: MachineNames + Send + Sync {
    /// The processor's, for errors.
    fn name(&self) -> &str;

    /// At most [`MAX_FORMS`]. The first holds any data, and is where `copy` puts its result.
    fn forms(&self) -> &'static [FormInfo];

    /// An opcode of the family, whether or not this processor has it. Opcodes are numbered below 4,096.
    fn opcode(&self, name: &str) -> Option<Op>;

    fn is_available(&self, op: Op) -> bool;

    /// Whether a machine instruction may be dropped when unused.
    fn is_pure(&self, op: Op) -> bool;

    /// Of a machine opcode, or of a generic operation that stays after selection with fixed operands.
    fn signature(&self, op: Op) -> Option<Signature>;

    /// Of an instruction that no rule replaces, such as a call or a branch, if it may stay as it is.
    fn kept(&self, func: &Function, value: Value, is_uniform: &dyn Fn(Value) -> bool) -> Option<Signature>;

    /// The form of a phi, and those that its operands may have. `incoming` has the cheapest form of each
    /// operand that is no constant, and `None` for one that comes over a back edge.
    fn phi(&self, ty: Type, is_uniform: bool, incoming: &[Option<Form>]) -> (Form, Forms);

    /// A name that guards and fields may use: a feature as 0 or 1, or a value such as a selector.
    fn constant(&self, name: &str) -> Option<i64>;

    /// Whether the constant can be an operand at no cost.
    fn is_inline(&self, ty: Type, bits: u64) -> bool;

    fn field(&self, op: Op, name: &str) -> Option<Field>;

    fn get(&self, field: Field, modifiers: u32) -> i64;

    /// `None` if the value does not fit.
    fn set(&self, field: Field, modifiers: u32, value: i64) -> Option<u32>;

    /// Makes `user` apply to its source number `index` what the pseudo-instruction `modifier` stands for.
    fn absorb(&self, user: &mut Inst, index: usize, modifier: Op, modifiers: u32);
}
