//! Where each field lies in the instruction words. The encoder and the decoder both read these.

use crate::Family;

/// Bits of an instruction, counted from its first dword on: the position of the lowest, and how many.
#[derive(Clone, Copy)]
pub struct Field(u32, u32);

impl Field {
    #[inline]
    pub fn put(self, value: impl Into<u64>) -> u128 {
        u128::from(value.into() & ((1 << self.1) - 1)) << self.0
    }

    #[inline]
    pub fn get(self, word: u128) -> u32 {
        (word >> self.0) as u32 & ((1 << self.1) - 1)
    }

    pub fn is_set(self, word: u128) -> bool {
        self.get(word) != 0
    }

    /// The field of the same width that many places further on.
    #[inline]
    pub const fn nth(self, index: usize) -> Field {
        Field(self.0 + index as u32 * self.1, self.1)
    }
}

const fn since(first: Family, family: Family, old: Field, new: Field) -> Field {
    if family as u8 >= first as u8 { new } else { old }
}

pub mod flow {
    use super::{Family, Field, since};

    pub const ADDRESS: Field = Field(0, 24);
    pub const POP_COUNT: Field = Field(32, 3);
    pub const CONDITION: Field = Field(40, 2);
    /// R700 keeps the count's fourth bit apart.
    pub const COUNT_3: Field = Field(51, 1);
    pub const END_OF_PROGRAM: Field = Field(53, 1);
    pub const IS_ALU: Field = Field(61, 1);
    pub const BARRIER: Field = Field(63, 1);

    pub const fn count(family: Family) -> Field {
        since(Family::Evergreen, family, Field(42, 3), Field(42, 6))
    }

    pub const fn opcode(family: Family) -> Field {
        since(Family::Evergreen, family, Field(55, 7), Field(54, 8))
    }
}

pub mod alu_clause {
    use super::Field;

    pub const ADDRESS: Field = Field(0, 22);
    /// This and the next two are there for each window.
    pub const BUFFER: Field = Field(22, 4);
    pub const LINE_COUNT: Field = Field(30, 2);
    pub const LINE: Field = Field(34, 8);
    pub const COUNT: Field = Field(50, 7);
    pub const OPCODE: Field = Field(58, 4);
}

/// Exports, and writes to memory.
pub mod export {
    use super::{Family, Field, since};

    pub const BASE: Field = Field(0, 13);
    pub const RAT: Field = Field(0, 4);
    pub const RAT_OPCODE: Field = Field(4, 6);
    pub const KIND: Field = Field(13, 2);
    /// A write to memory has these two in place of `KIND`.
    pub const INDEXED: Field = Field(13, 1);
    pub const ACKNOWLEDGE: Field = Field(14, 1);
    pub const DATA: Field = Field(15, 7);
    pub const INDEX: Field = Field(23, 7);
    pub const ELEMENT_SIZE: Field = Field(30, 2);
    pub const SELECT: Field = Field(32, 3);
    pub const LAST: Field = Field(32, 12);
    pub const MASK: Field = Field(44, 4);
    pub const MARK: Field = Field(62, 1);

    pub const fn burst(family: Family) -> Field {
        since(Family::Evergreen, family, Field(49, 4), Field(48, 4))
    }
}

pub mod alu {
    use super::{Family, Field, since};

    pub const SELECT: [Field; 3] = [Field(0, 9), Field(13, 9), Field(32, 9)];
    pub const RELATIVE: [Field; 3] = [Field(9, 1), Field(22, 1), Field(41, 1)];
    pub const CHANNEL: [Field; 3] = [Field(10, 2), Field(23, 2), Field(42, 2)];
    pub const NEGATE: [Field; 3] = [Field(12, 1), Field(25, 1), Field(44, 1)];
    pub const INDEX_MODE: Field = Field(26, 3);
    pub const PREDICATE: Field = Field(29, 2);
    pub const LAST: Field = Field(31, 1);
    /// For each of two sources.
    pub const ABSOLUTE: Field = Field(32, 1);
    pub const UPDATE_EXEC_MASK: Field = Field(34, 1);
    pub const UPDATE_PREDICATE: Field = Field(35, 1);
    pub const WRITE: Field = Field(36, 1);
    pub const OPCODE_OF_THREE: Field = Field(45, 5);
    /// Zero where the instruction has at most two sources.
    pub const HAS_THREE_SOURCES: Field = Field(47, 3);
    pub const BANK_SWIZZLE: Field = Field(50, 3);
    pub const DESTINATION: Field = Field(53, 7);
    pub const LDS_OPCODE: Field = Field(53, 6);
    pub const DESTINATION_RELATIVE: Field = Field(60, 1);
    pub const DESTINATION_CHANNEL: Field = Field(61, 2);
    pub const CLAMP: Field = Field(63, 1);

    /// The `INDEX_MODE` that Mesa's driver gives `MOVA_GPR_INT`.
    pub const LOOP_INDEX: u32 = 4;
    /// The `OPCODE_OF_THREE` of every LDS operation.
    pub const LDS: u32 = 0x11;

    pub const fn scale(family: Family) -> Field {
        since(Family::R700, family, Field(38, 2), Field(37, 2))
    }

    pub const fn opcode(family: Family) -> Field {
        since(Family::R700, family, Field(40, 10), Field(39, 11))
    }
}

/// The values of a source's `SELECT`.
pub mod select {
    /// Each window has 32 rows.
    pub const FIRST_WINDOW: u32 = 128;
    pub const END_OF_WINDOWS: u32 = 192;
    pub const LDS_QUEUE: u32 = 221;
    pub const HARDWARE_WAVE_ID: u32 = 231;
    pub const SHADER_ENGINE_ID: u32 = 233;
    pub const FIRST_INLINE: u32 = 248;
    pub const LITERAL: u32 = 253;
    pub const PREVIOUS_VECTOR: u32 = 254;
    pub const PREVIOUS_SCALAR: u32 = 255;
}

pub mod fetch {
    use super::Field;

    pub const OPCODE: Field = Field(0, 5);
    /// The `OPCODE` of every read of a buffer, and that of the reads of scratch memory.
    pub const VERTEX: u32 = 0;
    pub const MEMORY: u32 = 2;
    pub const SOURCE: Field = Field(16, 7);
    pub const SOURCE_RELATIVE: Field = Field(23, 1);
    pub const DESTINATION: Field = Field(32, 7);
    pub const DESTINATION_RELATIVE: Field = Field(39, 1);
    pub const SELECT: Field = Field(41, 3);

    pub const ADDRESSING: Field = Field(5, 2);
    pub const NO_INDEX_OFFSET: u32 = 2;
    /// Also a texture's resource.
    pub const BUFFER: Field = Field(8, 8);
    pub const SOURCE_CHANNEL: Field = Field(24, 2);
    pub const MEGA_FETCH_COUNT: Field = Field(26, 6);
    pub const FORMAT: Field = Field(54, 6);
    pub const NUMBER_FORMAT: Field = Field(60, 2);
    pub const INTEGER: u32 = 1;
    pub const SCALED: u32 = 2;
    pub const SIGNED: Field = Field(62, 1);
    pub const NO_ZERO: Field = Field(63, 1);
    pub const OFFSET: Field = Field(64, 16);
    pub const MEGA_FETCH: Field = Field(83, 1);

    pub const NORMALIZED: Field = Field(60, 1);
    pub const TEXEL_OFFSET: Field = Field(64, 5);
    pub const SAMPLER: Field = Field(79, 5);
    pub const COORDINATE: Field = Field(84, 3);

    pub const ELEMENT_SIZE: Field = Field(5, 2);
    pub const MEMORY_OPCODE: Field = Field(8, 3);
    pub const UNCACHED: Field = Field(11, 1);
    pub const INDEXED: Field = Field(12, 1);
    pub const BASE: Field = Field(64, 13);
    pub const LAST: Field = Field(84, 12);
}
