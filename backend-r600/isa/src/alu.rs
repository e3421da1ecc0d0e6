//! ALU instructions, and the clauses that hold them in groups.

use crate::Opcode;
use arrayvec::ArrayVec;

/// One of a register's four elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Channel {
    #[default]
    X,
    Y,
    Z,
    W,
}

impl Channel {
    pub const ALL: [Channel; 4] = [Channel::X, Channel::Y, Channel::Z, Channel::W];

    /// The channel that the low two bits name.
    pub const fn from_index(index: usize) -> Channel {
        Channel::ALL[index & 3]
    }

    pub const fn index(self) -> usize {
        self as usize
    }

    pub const fn letter(self) -> char {
        b"XYZW"[self as usize] as char
    }
}

/// A constant that takes no literal slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Inline {
    Zero,
    One,
    IntegerOne,
    IntegerMinusOne,
    Half,
}

impl Inline {
    /// In the order of their encodings.
    pub const ALL: [Inline; 5] = [Inline::Zero, Inline::One, Inline::IntegerOne, Inline::IntegerMinusOne, Inline::Half];

    pub const fn bits(self) -> u32 {
        [0, 0x3f80_0000, 1, u32::MAX, 0x3f00_0000][self as usize]
    }

    pub fn from_bits(bits: u32) -> Option<Inline> {
        Inline::ALL.into_iter().find(|inline| inline.bits() == bits)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Gpr(u8, Channel),
    /// The register that many after this one which `MOVA_INT` put in `AR`.
    Relative(u8, Channel),
    /// A dword of a constant buffer, whose 16-byte row `index` the clause must lock.
    Constant {
        buffer: u8,
        index: u16,
        channel: Channel,
    },
    Inline(Inline),
    /// Literals get their places in the group when it is encoded, and equal ones share.
    Literal(u32),
    /// A literal that a relocation fills with the address of the function's symbol of this number.
    Address(u32),
    /// What a vector slot of the group before gave.
    PreviousVector(Channel),
    /// What the transcendental slot of the group before gave.
    PreviousScalar,
    /// The oldest result of an LDS operation, which leaves the queue when the group ends.
    LdsQueue,
    /// With the shader engine's number, it tells a wave from all that run at the same time.
    HardwareWaveId,
    ShaderEngineId,
}

impl Operand {
    /// An inline constant if there is one with these bits, and otherwise a literal.
    pub fn immediate(bits: u32) -> Operand {
        Inline::from_bits(bits).map_or(Operand::Literal(bits), Operand::Inline)
    }

    pub fn is_literal(self) -> bool {
        matches!(self, Operand::Literal(_) | Operand::Address(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub operand: Operand,
    pub negate: bool,
    /// Applies before `negate`. Instructions with three sources cannot encode it.
    pub absolute: bool,
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Source {
        Source { operand, negate: false, absolute: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Destination {
    pub gpr: u8,
    /// Also names the vector slot, so it matters even where nothing is written.
    pub channel: Channel,
    /// Instructions with three sources always write.
    pub write: bool,
    /// `AR` is added to `gpr`.
    pub relative: bool,
}

impl Destination {
    pub const fn gpr(gpr: u8, channel: Channel) -> Destination {
        Destination { gpr, channel, write: true, relative: false }
    }

    /// The result reaches only `PV` or `PS`.
    pub const fn masked(channel: Channel) -> Destination {
        Destination { gpr: 0, channel, write: false, relative: false }
    }
}

/// A factor for a float result, applied before the clamp. Instructions with three sources have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scale {
    #[default]
    One,
    Two,
    Four,
    Half,
}

/// The lanes that run an instruction, by the predicate bit that a `PRED_SET*` of the same clause set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Predicate {
    #[default]
    Always = 0,
    IfClear = 2,
    IfSet = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Alu {
    pub opcode: Opcode,
    pub destination: Destination,
    /// Those beyond the opcode's count are ignored.
    pub sources: [Source; 3],
    /// Limits a float result to the range from 0 to 1.
    pub clamp: bool,
    pub scale: Scale,
    pub predicate: Predicate,
    /// For `PRED_SET*`: lanes that fail become inactive when the clause ends.
    pub update_exec_mask: bool,
    pub update_predicate: bool,
    /// In which cycles the sources are read. [`assign_bank_swizzles`](crate::assign_bank_swizzles) finds it.
    pub bank_swizzle: u8,
    /// Ends its group.
    pub last: bool,
}

impl Alu {
    /// An instruction with no modifiers.
    pub fn new(opcode: Opcode, destination: Destination, operands: &[Operand]) -> Alu {
        let operand = |index| operands.get(index).copied().unwrap_or(Operand::Inline(Inline::Zero));
        Alu {
            opcode,
            destination,
            sources: std::array::from_fn(|index| operand(index).into()),
            clamp: false,
            scale: Scale::One,
            predicate: Predicate::Always,
            update_exec_mask: false,
            update_predicate: false,
            bank_swizzle: 0,
            last: false,
        }
    }

    #[inline]
    pub fn used_sources(&self) -> &[Source] {
        &self.sources[..self.opcode.source_count()]
    }

    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = Operand> + '_ {
        self.used_sources().iter().map(|source| source.operand)
    }

    pub fn uses_address_register(&self) -> bool {
        self.destination.relative || self.operands().any(|operand| matches!(operand, Operand::Relative(..)))
    }
}

pub type Literals = ArrayVec<Operand, 4>;

/// A group's different literals in the order of their first uses, or `None` if there are more than four.
pub fn literals(group: &[Alu]) -> Option<Literals> {
    let mut pool = Literals::new();
    for operand in group.iter().flat_map(Alu::operands) {
        if operand.is_literal() && !pool.contains(&operand) {
            pool.try_push(operand).ok()?;
        }
    }
    Some(pool)
}

/// The 64-bit slots that a group takes, with its literals.
pub fn group_size(group: &[Alu]) -> usize {
    group.len() + literals(group).map_or(2, |pool| pool.len().div_ceil(2))
}

/// Rows of a constant buffer that a clause can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lock {
    pub buffer: u8,
    /// Where the rows begin, in lines of 16.
    pub line: u8,
    /// One or two.
    pub line_count: u8,
}

impl Lock {
    pub fn rows(self) -> std::ops::Range<u16> {
        u16::from(self.line) * 16..(u16::from(self.line) + u16::from(self.line_count)) * 16
    }
}

/// A clause's two windows on the constant buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Locks(pub [Option<Lock>; 2]);

impl Locks {
    /// How many rows of a constant buffer a lock can reach.
    pub const ROW_LIMIT: u16 = 4096;

    /// The window that holds a row, and the row's place in it.
    pub fn find(&self, buffer: u8, index: u16) -> Option<(usize, u16)> {
        self.0.iter().enumerate().find_map(|(window, lock)| {
            let rows = lock.filter(|lock| lock.buffer == buffer)?.rows();
            rows.contains(&index).then(|| (window, index - rows.start))
        })
    }

    /// These locks, with a window on that row if one is free.
    pub fn with_row(mut self, buffer: u8, index: u16) -> Option<Locks> {
        if self.find(buffer, index).is_none() {
            let line = u8::try_from(index / 32 * 2).ok()?;
            *self.0.iter_mut().find(|lock| lock.is_none())? = Some(Lock { buffer, line, line_count: 2 });
        }
        Some(self)
    }

    /// These locks, with windows on all that the instructions read, if that is possible.
    pub fn with(self, instructions: &[Alu]) -> Option<Locks> {
        instructions.iter().flat_map(Alu::operands).try_fold(self, |locks, operand| match operand {
            Operand::Constant { buffer, index, .. } => locks.with_row(buffer, index),
            _ => Some(locks),
        })
    }
}

/// `PV`, `PS`, `AR`, the predicate bit and the LDS queue last only to the end of a clause.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AluClause {
    /// `ALU`, or one of its forms that also work the stack.
    pub opcode: Opcode,
    pub locks: Locks,
    /// The groups, one after another, each in the order of its slots.
    pub instructions: Vec<Alu>,
}

impl AluClause {
    /// The most 64-bit slots that a clause may take.
    pub const SIZE_LIMIT: usize = 128;

    pub fn new(opcode: Opcode) -> AluClause {
        AluClause { opcode, locks: Locks::default(), instructions: Vec::new() }
    }

    pub fn groups(&self) -> impl Iterator<Item = &[Alu]> {
        self.instructions.split_inclusive(|instruction| instruction.last)
    }

    /// Appends a group and marks its end. The locks are the caller's to extend.
    pub fn push_group(&mut self, group: &[Alu]) {
        let marked = group.iter().enumerate().map(|(index, &alu)| Alu { last: index + 1 == group.len(), ..alu });
        self.instructions.extend(marked);
    }

    /// The 64-bit slots that the clause takes.
    pub fn size(&self) -> usize {
        self.groups().map(group_size).sum()
    }
}
