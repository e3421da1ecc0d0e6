//! Opcodes, and what their rows in the table say.

mod table;

use crate::{Features, Processor};
use ranchero_ir::meaning::Formula;
use ranchero_ir::{AtomicOp, Type};
use std::fmt;
use table::{IN_RADIANS, ROWS};

/// An instruction of any kind, on whichever processors have it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Opcode(pub u16);

/// The kinds of instruction. Each numbers its opcodes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Alu,
    /// Stands in an ALU group, with a byte address as its first source.
    Lds,
    /// Its number is the format of the data.
    Vertex,
    Texture,
    Scratch,
    Rat,
    AluClause,
    Control,
}

/// Where in a group an ALU operation may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slots {
    /// The processor lacks the operation.
    None,
    /// A vector slot, or the transcendental one.
    Any,
    Vector,
    Trans,
    X,
    /// X and Y, or Z and W.
    Pair,
    /// X, Y and Z, and W too if the result goes there. Each slot has the same sources.
    Three,
    Four,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct OpcodeFlags: u16 {
        /// The first two sources may be swapped.
        const COMMUTES = 1;
        /// The sources may be negated or made absolute.
        const FLOAT_SOURCES = 1 << 1;
        /// The result may be scaled or clamped.
        const FLOAT_RESULT = 1 << 2;
        /// Its formula gives the predicate.
        const SETS_PREDICATE = 1 << 3;
        /// Its formula says which pixels die.
        const KILLS = 1 << 4;
        const SETS_ADDRESS = 1 << 5;
        /// Gives the value that memory held: to the LDS queue, or to a RAT's return buffer.
        const RETURNS = 1 << 6;
        /// Each slot reads half of each double: the low half in the last slot, and the high one in the others, which
        /// carry the modifiers. The first slot of a pair gives the result's low half.
        const DOUBLE = 1 << 7;
        /// Combines what its slots read, so they have different sources.
        const REDUCES = 1 << 8;
    }
}

struct Row {
    name: &'static str,
    unit: Unit,
    source_count: u8,
    /// For R600 and R700, and for Evergreen and Cayman.
    numbers: [u8; 2],
    /// For each family. Outside ALU groups it only says whether the family has the instruction.
    slots: [Slots; 4],
    needs: Features,
    flags: OpcodeFlags,
    atomic: Option<AtomicOp>,
    formula: &'static str,
}

impl Opcode {
    pub const COUNT: usize = ROWS.len();

    pub fn all() -> impl Iterator<Item = Opcode> {
        (0..Opcode::COUNT as u16).map(Opcode)
    }

    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    #[inline]
    pub fn unit(self) -> Unit {
        self.row().unit
    }

    /// Of one slot of an ALU or LDS operation.
    #[inline]
    pub fn source_count(self) -> usize {
        self.row().source_count.into()
    }

    #[inline]
    pub fn flags(self) -> OpcodeFlags {
        self.row().flags
    }

    pub fn commutes(self) -> bool {
        self.flags().contains(OpcodeFlags::COMMUTES)
    }

    #[inline]
    pub fn slots(self, processor: &Processor) -> Slots {
        if processor.has(self.row().needs) { self.row().slots[processor.family as usize] } else { Slots::None }
    }

    #[inline]
    pub fn exists_on(self, processor: &Processor) -> bool {
        self.slots(processor) != Slots::None
    }

    /// Its number in the processor's encoding.
    #[inline]
    pub fn number(self, processor: &Processor) -> Option<u8> {
        self.exists_on(processor).then(|| self.row().numbers[processor.family as usize / 2])
    }

    /// What an ALU operation computes from its sources, with denormal floats flushed. Operations that have side
    /// effects, or several results, have no formula.
    pub fn formula_text(self, processor: &Processor) -> Option<&'static str> {
        let in_radians = IN_RADIANS.iter().find(|(opcode, _)| *opcode == self && processor.has(Features::RADIANS));
        Some(in_radians.map_or(self.row().formula, |(_, formula)| formula)).filter(|formula| !formula.is_empty())
    }

    /// The same, parsed. Its inputs are the sources.
    pub fn formula(self, processor: &Processor) -> Option<Formula> {
        let inputs = ["a", "b", "c"].map(|name| (name, self.source_type()));
        Formula::parse(self.formula_text(processor)?, &inputs[..self.source_count()]).ok()
    }

    /// The type of the formula's `a`, `b` and `c`.
    pub fn source_type(self) -> Type {
        match self.flags() {
            flags if flags.contains(OpcodeFlags::DOUBLE) && self != Opcode::FLT32_TO_FLT64 => Type::F64,
            flags if flags.contains(OpcodeFlags::FLOAT_SOURCES) => Type::F32,
            _ => Type::I32,
        }
    }

    /// The type of the formula's value.
    pub fn result_type(self) -> Type {
        match self {
            Opcode::ADD_64 | Opcode::MUL_64 | Opcode::FMA_64 | Opcode::FLT32_TO_FLT64 => Type::F64,
            Opcode::FLT64_TO_FLT32 => Type::F32,
            _ if self.flags().intersects(OpcodeFlags::SETS_PREDICATE | OpcodeFlags::KILLS) => Type::I1,
            _ if self.flags().contains(OpcodeFlags::FLOAT_RESULT) => Type::F32,
            _ => Type::I32,
        }
    }

    /// How an LDS or RAT operation changes a dword of memory, where `atomicrmw` can say it.
    pub fn atomic_operation(self) -> Option<AtomicOp> {
        self.row().atomic
    }

    /// The LDS or RAT operation that does this, and gives the old value or not.
    pub fn from_atomic(unit: Unit, operation: AtomicOp, returns: bool) -> Option<Opcode> {
        Opcode::all().find(|opcode| {
            (opcode.unit(), opcode.atomic_operation()) == (unit, Some(operation))
                && opcode.flags().contains(OpcodeFlags::RETURNS) == returns
        })
    }

    /// Leaves a value in `PV` or `PS`.
    pub fn has_result(self) -> bool {
        self.unit() == Unit::Alu && self.source_count() > 0 && !self.flags().contains(OpcodeFlags::SETS_ADDRESS)
    }

    /// Any of its slots can write the sum to a register, but only `PV.X` forwards it.
    pub fn is_dot_product(self) -> bool {
        matches!(self, Opcode::DOT4 | Opcode::DOT4_IEEE)
    }

    /// A control-flow instruction with the address of another.
    pub fn has_target(self) -> bool {
        (Opcode::LOOP_START_DX10..=Opcode::POP).contains(&self)
    }

    pub(crate) fn is_export_or_write(self) -> bool {
        (Opcode::EXPORT..=Opcode::MEM_RAT_CACHELESS).contains(&self)
    }

    /// The control-flow instruction that carries a RAT operation.
    pub fn rat_path(self) -> Opcode {
        if matches!(self, Opcode::STORE_RAW | Opcode::STORE_DWORD) {
            Opcode::MEM_RAT_CACHELESS
        } else {
            Opcode::MEM_RAT
        }
    }

    /// How much a `VTX_READ_*` reads.
    pub fn fetched_bytes(self) -> u32 {
        match self {
            Opcode::VTX_READ_8 => 1,
            Opcode::VTX_READ_16 => 2,
            Opcode::VTX_READ_32 => 4,
            Opcode::VTX_READ_64 => 8,
            Opcode::VTX_READ_96 => 12,
            _ => 16,
        }
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
