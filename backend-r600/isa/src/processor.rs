//! The sixteen processors, as rows of features.

use crate::Opcode;

/// The four encodings. Evergreen's is also that of the Northern Islands chips before Cayman.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    R600,
    R700,
    Evergreen,
    Cayman,
}

bitflags::bitflags! {
    /// What a processor has, and which of the known bugs.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u16 {
        /// A fifth slot, for transcendental operations.
        const VLIW5 = 1;
        const VERTEX_CACHE = 1 << 1;
        /// LDS, barriers, and stores and atomics in global memory.
        const COMPUTE = 1 << 2;
        /// The bit-field, bit-count, carry, 24-bit and half conversion instructions.
        const BIT_FIELDS = 1 << 3;
        /// Signed 24-bit multiplies.
        const INT24 = 1 << 4;
        /// Fused multiply-add in single precision.
        const FMA = 1 << 5;
        /// Comparisons and a fused multiply-add in double precision, and so all its arithmetic.
        const FP64 = 1 << 6;
        /// `SIN` and `COS` take radians between -π and π. Elsewhere they take turns.
        const RADIANS = 1 << 7;
        /// `ALU_PUSH_BEFORE` fails when the push is at the edge of a stack row.
        const STACK_ROW_BUG = 1 << 8;
        /// `ALU_PUSH_BEFORE` fails inside nested loops.
        const NESTED_LOOP_BUG = 1 << 9;
        /// Only `MOVA_GPR_INT` loads an index for registers, and a group of no work must follow a write through it.
        const INDEXING_BUG = 1 << 10;
        /// Sums and products of doubles, and conversions to and from single precision.
        const BASIC_FP64 = 1 << 11;
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: &'static str,
    pub family: Family,
    /// The ELF header's `e_flags`.
    pub elf_flags: u32,
    pub wave_size: u32,
    pub features: Features,
}

const fn row(name: &'static str, family: Family, elf_flags: u32, wave_size: u32, own: &[Features]) -> Processor {
    let modern = Features::COMPUTE.union(Features::BIT_FIELDS);
    let mut features = match family {
        Family::R600 => Features::VLIW5.union(Features::RADIANS),
        Family::R700 => Features::VLIW5,
        Family::Evergreen => modern.union(Features::VLIW5),
        Family::Cayman => modern.union(Features::INT24),
    };
    let mut index = 0;
    while index < own.len() {
        features = features.union(own[index]);
        index += 1;
    }
    Processor { name, family, elf_flags, wave_size, features }
}

static PROCESSORS: [Processor; 16] = {
    use Family::{Cayman, Evergreen, R600, R700};
    const CACHE: Features = Features::VERTEX_CACHE;
    const DOUBLES: Features = Features::FMA.union(Features::FP64).union(Features::BASIC_FP64);
    const ROW_BUG: Features = Features::STACK_ROW_BUG;
    [
        row("r600", R600, 1, 64, &[CACHE, Features::INDEXING_BUG]),
        row("r630", R600, 2, 32, &[CACHE, Features::INDEXING_BUG]),
        row("rs880", R600, 3, 16, &[]),
        row("rv670", R600, 4, 64, &[CACHE, Features::BASIC_FP64]),
        row("rv710", R700, 5, 32, &[]),
        row("rv730", R700, 6, 32, &[CACHE]),
        row("rv770", R700, 7, 64, &[CACHE, Features::BASIC_FP64]),
        row("cedar", Evergreen, 8, 32, &[ROW_BUG]),
        row("redwood", Evergreen, 11, 64, &[CACHE, ROW_BUG]),
        row("sumo", Evergreen, 12, 64, &[ROW_BUG]),
        row("juniper", Evergreen, 10, 64, &[CACHE]),
        row("cypress", Evergreen, 9, 64, &[CACHE, DOUBLES]),
        row("barts", Evergreen, 13, 64, &[CACHE, ROW_BUG]),
        row("turks", Evergreen, 16, 64, &[CACHE, ROW_BUG]),
        row("caicos", Evergreen, 14, 64, &[ROW_BUG]),
        row("cayman", Cayman, 15, 64, &[DOUBLES, Features::NESTED_LOOP_BUG]),
    ]
};

impl Processor {
    /// How many registers a program may use. The last four of the 128 are kept for clause temporaries.
    pub const GPR_COUNT: u32 = 124;

    pub fn all() -> &'static [Processor] {
        &PROCESSORS
    }

    pub fn from_name(name: &str) -> Option<&'static Processor> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    pub fn from_elf_flags(flags: u32) -> Option<&'static Processor> {
        PROCESSORS.iter().find(|processor| processor.elf_flags == flags & 0xff)
    }

    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Tests a feature by its name in lower case, such as `bit_fields`. `None` if no feature has that name.
    pub fn has_named(&self, name: &str) -> Option<bool> {
        let mut known = Features::all().iter_names();
        known.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, feature)| self.has(feature))
    }

    /// The instruction that loads `AR`.
    pub fn index_load(&self) -> Opcode {
        if self.has(Features::INDEXING_BUG) { Opcode::MOVA_GPR_INT } else { Opcode::MOVA_INT }
    }

    /// The most fetches that one clause may hold.
    pub fn fetch_clause_limit(&self) -> usize {
        if self.family == Family::R600 { 8 } else { 16 }
    }

    pub fn lds_bytes(&self) -> u32 {
        if self.has(Features::COMPUTE) { 32 * 1024 } else { 0 }
    }

    /// How many pushed masks fill one row of the control-flow stack.
    pub fn stack_row_size(&self) -> u32 {
        if self.wave_size <= 32 { 8 } else { 4 }
    }
}
