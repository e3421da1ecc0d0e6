//! The operations that rules may select besides the hardware's opcodes, and the fields of both.

use ranchero_ir::{Inst, Op};
use ranchero_r600_isa::Opcode;

macro_rules! pseudos {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pseudo { $($(#[$doc])* $variant),* }

        impl Pseudo {
            const ALL: &[Pseudo] = &[$(Pseudo::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Pseudo::$variant => $name),* }
            }

            pub fn from_name(name: &str) -> Option<Pseudo> {
                match name { $($name => Some(Pseudo::$variant),)* _ => None }
            }
        }
    };
}

pseudos! {
    /// Modifiers, which the reading instruction absorbs.
    Negated "NEGATED",
    Absolute "ABSOLUTE",
    NegatedAbsolute "NEGATED_ABSOLUTE",
    /// A `DOT4` with each of its eight factors as an operand, so that each can have modifiers.
    DotProductOfLanes "DOT4_OF_LANES",
    /// `(index)` and `(index, value)`, of a private array in registers or in scratch memory.
    ReadPrivate "READ_PRIVATE",
    WritePrivate "WRITE_PRIVATE",
    /// `(label)`: notes where the lane is bound.
    SetLabel "SET_LABEL",
}

impl Pseudo {
    pub const fn op(self) -> Op {
        Op::machine(Opcode::COUNT as u16 + self as u16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    Hardware(Opcode),
    Pseudo(Pseudo),
    Generic,
}

impl Selected {
    #[inline]
    pub fn of(op: Op) -> Selected {
        let Some(number) = op.machine_opcode() else { return Selected::Generic };
        match usize::from(number).checked_sub(Opcode::COUNT) {
            None => Selected::Hardware(Opcode(number)),
            Some(index) => Pseudo::ALL.get(index).map_or(Selected::Generic, |&pseudo| Selected::Pseudo(pseudo)),
        }
    }
}

/// Some bits of the upper half of `imm`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Bits {
    pub name: &'static str,
    pub shift: u32,
    pub width: u32,
}

impl Bits {
    /// A bit for each source.
    pub const NEGATE: Bits = Bits { name: "neg", shift: 0, width: 8 };
    pub const ABSOLUTE: Bits = Bits { name: "abs", shift: 8, width: 8 };
    pub const CLAMP: Bits = Bits { name: "clamp", shift: 16, width: 1 };
    /// As [`Scale`](ranchero_r600_isa::Scale) numbers it.
    pub const SCALE: Bits = Bits { name: "scale", shift: 17, width: 2 };
    pub const OFFSET: Bits = Bits { name: "offset", shift: 0, width: 16 };
    pub const BUFFER: Bits = Bits { name: "buffer", shift: 16, width: 8 };
    pub const SIGNED: Bits = Bits { name: "signed", shift: 24, width: 1 };
    pub const RESOURCE: Bits = Bits { name: "resource", shift: 0, width: 8 };
    pub const SAMPLER: Bits = Bits { name: "sampler", shift: 8, width: 5 };
    /// Three signed offsets of five bits.
    pub const TEXELS: Bits = Bits { name: "texels", shift: 13, width: 15 };
    pub const NORMALIZED: Bits = Bits { name: "normalized", shift: 28, width: 4 };
    pub const BASE: Bits = Bits { name: "base", shift: 0, width: 13 };
    /// An export's kind, or an image's RAT.
    pub const TARGET: Bits = Bits { name: "target", shift: 13, width: 4 };
    pub const LANES: Bits = Bits { name: "lanes", shift: 17, width: 4 };

    #[inline]
    pub fn of(self, inst: &Inst) -> u32 {
        (inst.imm >> (32 + self.shift)) as u32 & ((1 << self.width) - 1)
    }
}
