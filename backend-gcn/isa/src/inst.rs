//! An instruction on physical registers.

use crate::{Class, Features, Field, Format, Modifiers, Opcode, Processor, Properties};
use arrayvec::ArrayVec;
use std::ops::Range;

/// Consecutive registers. SGPRs are numbered from 0, the special ones after them, and VGPRs from 256.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Register {
    pub first: u16,
    pub count: u8,
}

impl Register {
    /// One more than the highest number.
    pub const LIMIT: usize = 512;
    pub const FIRST_VGPR: u16 = 256;

    pub const FLAT_SCRATCH: Register = Register { first: 104, count: 2 };
    pub const VCC: Register = Register { first: 106, count: 2 };
    /// The trap handler's registers: twelve before gfx9.
    pub const TRAP_TEMPORARIES: Register = Register { first: 108, count: 16 };
    pub const M0: Register = Register { first: 124, count: 1 };
    pub const EXEC: Register = Register { first: 126, count: 2 };
    pub const XNACK_MASK: Register = Register { first: 128, count: 2 };
    /// Read as 64 bits, with the aperture in the upper half.
    pub const SHARED_BASE: Register = Register { first: 130, count: 2 };
    pub const SHARED_LIMIT: Register = Register { first: 132, count: 2 };
    pub const PRIVATE_BASE: Register = Register { first: 134, count: 2 };
    pub const PRIVATE_LIMIT: Register = Register { first: 136, count: 2 };
    pub const VCCZ: Register = Register { first: 251, count: 1 };
    pub const EXECZ: Register = Register { first: 252, count: 1 };
    pub const SCC: Register = Register { first: 253, count: 1 };

    #[inline]
    pub const fn sgpr(index: u32, count: u32) -> Register {
        Register { first: index as u16, count: count as u8 }
    }

    #[inline]
    pub const fn vgpr(index: u32, count: u32) -> Register {
        Register { first: Register::FIRST_VGPR + index as u16, count: count as u8 }
    }

    #[inline]
    pub const fn is_vgpr(self) -> bool {
        self.first >= Register::FIRST_VGPR
    }

    /// A numbered SGPR, not a special register.
    #[inline]
    pub const fn is_sgpr(self) -> bool {
        self.first < Register::FLAT_SCRATCH.first
    }

    /// The number within its file.
    #[inline]
    pub const fn index(self) -> u32 {
        self.first as u32 & 255
    }

    /// `count` registers, from this one's dword `offset`.
    #[inline]
    pub const fn part(self, offset: u32, count: u32) -> Register {
        Register { first: self.first + offset as u16, count: count as u8 }
    }

    /// The numbers, for tables of [`Register::LIMIT`] entries.
    #[inline]
    pub const fn range(self) -> Range<usize> {
        self.first as usize..self.first as usize + self.count as usize
    }

    #[inline]
    pub const fn overlaps(self, other: Register) -> bool {
        self.first < other.first + other.count as u16 && other.first < self.first + self.count as u16
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub u32);

/// How a symbol's address becomes a 32-bit literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relocation {
    Abs32,
    Abs32Lo,
    Abs32Hi,
    Rel32Lo,
    Rel32Hi,
    GotPcRel32Lo,
    GotPcRel32Hi,
}

impl Relocation {
    /// The `R_AMDGPU_*` number.
    pub fn elf_type(self) -> u32 {
        [6, 1, 2, 10, 11, 8, 9][self as usize]
    }

    /// What follows the symbol's name in assembly.
    pub fn suffix(self) -> &'static str {
        ["", "@abs32@lo", "@abs32@hi", "@rel32@lo", "@rel32@hi", "@gotpcrel32@lo", "@gotpcrel32@hi"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An optional operand that is left out.
    #[default]
    None,
    Register(Register),
    /// The bits that the instruction sees; those beyond the operand's width are ignored.
    Constant(u64),
    /// A branch's target.
    Label(Label),
    /// A literal with one half of the distance in bytes between two labels, for long branches.
    Distance {
        to: Label,
        from: Label,
        is_high: bool,
    },
    /// A literal that the linker fills in. Whoever makes the instruction numbers the symbols.
    Symbol {
        symbol: u32,
        relocation: Relocation,
        addend: i32,
    },
}

impl Operand {
    #[inline]
    pub fn register(self) -> Option<Register> {
        match self {
            Operand::Register(register) => Some(register),
            _ => None,
        }
    }

    #[inline]
    pub fn is_vgpr(self) -> bool {
        self.register().is_some_and(Register::is_vgpr)
    }
}

impl From<Register> for Operand {
    #[inline]
    fn from(register: Register) -> Operand {
        Operand::Register(register)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub opcode: Opcode,
    pub modifiers: Modifiers,
    /// As [`Opcode::results`] lists them.
    pub results: [Option<Register>; 2],
    /// As [`Opcode::sources`] lists them.
    pub sources: [Operand; 4],
}

impl Inst {
    /// Fixed operands (SCC, VCC, M0) and tied sources are filled in, so those at the end may be left out.
    pub fn new(opcode: Opcode, results: &[Register], sources: &[Operand]) -> Inst {
        let mut inst = Inst { opcode, modifiers: Modifiers::NONE, results: [None; 2], sources: [Operand::None; 4] };
        for (place, &result) in inst.results.iter_mut().zip(results) {
            *place = Some(result);
        }
        for (place, &source) in inst.sources.iter_mut().zip(sources) {
            *place = source;
        }
        inst.fill_implicit_operands();
        inst
    }

    /// An instruction with only an immediate, such as `s_nop` or `s_waitcnt`.
    pub fn with_immediate(opcode: Opcode, immediate: u32) -> Inst {
        Inst::new(opcode, &[], &[]).with(Field::IMMEDIATE, immediate)
    }

    pub(crate) fn fill_implicit_operands(&mut self) {
        if let Some(index) = self.opcode.results().iter().position(|slot| slot.class == Class::Scc) {
            self.results[index] = Some(Register::SCC);
        }
        let mut results = self.results.into_iter();
        for (place, slot) in self.sources.iter_mut().zip(self.opcode.sources()) {
            match slot.class {
                Class::Scc => *place = Register::SCC.into(),
                Class::Vcc => *place = Register::VCC.into(),
                Class::M0 => *place = Register::M0.into(),
                _ if slot.is_tied => {
                    let result = results.next().flatten();
                    if *place == Operand::None {
                        *place = result.map_or(Operand::None, Operand::Register);
                    }
                }
                _ => {}
            }
        }
    }

    #[inline]
    #[must_use]
    pub fn with(self, field: Field, value: u32) -> Inst {
        Inst { modifiers: self.modifiers.with(field, value), ..self }
    }

    #[inline]
    #[must_use]
    pub fn with_modifiers(self, modifiers: Modifiers) -> Inst {
        Inst { modifiers, ..self }
    }

    #[inline]
    pub fn get(&self, field: Field) -> u32 {
        self.modifiers.get(field)
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.modifiers.has(field)
    }

    /// The same instruction with its first two sources exchanged.
    pub fn swapped(&self, processor: &Processor) -> Option<Inst> {
        let [a, b, c, d] = self.sources;
        let (opcode, modifiers) = (self.opcode.swapped(processor)?, self.modifiers.swapped(self.opcode)?);
        Some(Inst { opcode, modifiers, results: self.results, sources: [b, a, c, d] })
    }

    /// A branch's target.
    #[inline]
    pub fn label(&self) -> Option<Label> {
        match self.sources[0] {
            Operand::Label(label) => Some(label),
            _ => None,
        }
    }

    #[inline]
    pub fn is_gds(&self) -> bool {
        self.opcode.format() == Format::Ds && (self.has(Field::GDS) || self.opcode.has(Properties::GLOBAL_SHARE))
    }

    /// Every register that it reads, EXEC and M0 included.
    #[inline]
    pub fn reads(&self, processor: &Processor) -> ArrayVec<Register, 7> {
        let mut registers: ArrayVec<_, 7> = self.sources.iter().filter_map(|source| source.register()).collect();
        if self.opcode.reads_exec() {
            registers.push(Register::EXEC);
        }
        if self.opcode.reads_lds_limit(processor) || self.is_gds() {
            registers.push(Register::M0);
        }
        if self.modifiers.keeps_old_result(self.opcode) {
            registers.extend(self.results[0]);
        }
        registers
    }

    /// Every register that it writes, SCC, EXEC and M0 included.
    #[inline]
    pub fn writes(&self) -> ArrayVec<Register, 3> {
        let mut registers: ArrayVec<_, 3> = self.results.into_iter().flatten().collect();
        if self.opcode.has(Properties::WRITES_EXEC) {
            registers.push(Register::EXEC);
        } else if self.opcode.has(Properties::WRITES_M0) {
            registers.push(Register::M0);
        }
        registers
    }

    /// The size of a vector memory instruction's result, with the status word of TFE or LWE.
    pub fn result_dwords(&self, processor: &Processor) -> u8 {
        let dwords = match self.opcode.results().first() {
            Some(slot) if slot.dwords == 0 => self.channel_dwords(processor),
            slot => slot.map_or(0, |slot| slot.dwords),
        };
        dwords + u8::from(self.modifiers.keeps_old_result(self.opcode))
    }

    /// `llvm-mc` counts the status word in a result with TFE, but not with LWE alone.
    pub(crate) fn hidden_status_dwords(&self) -> u8 {
        (self.opcode.format() == Format::Mimg && self.has(Field::LWE) && !self.has(Field::TFE)).into()
    }

    /// The size of a source whose slot has none, if the instruction decides it. Zero means that it must be absent.
    pub fn source_dwords(&self, index: usize, processor: &Processor) -> Option<u8> {
        let is_data = index == 0 && self.opcode.has(Properties::STORE | Properties::ATOMIC);
        match self.opcode.format() {
            Format::Global => {
                let base = self.sources[if self.opcode.has(Properties::LOAD) { 1 } else { 2 }];
                Some(if base == Operand::None { 2 } else { 1 })
            }
            _ if is_data => Some(self.channel_dwords(processor)),
            Format::Mimg => None,
            _ => Some((self.get(Field::OFFEN) + self.get(Field::IDXEN) + 2 * self.get(Field::ADDR64)) as u8),
        }
    }

    /// Whether the channels of a formatted buffer or image access are 16 bits wide.
    pub fn is_d16(&self) -> bool {
        self.opcode.has(Properties::D16) || (self.opcode.format() == Format::Mimg && self.has(Field::D16))
    }

    fn channel_dwords(&self, processor: &Processor) -> u8 {
        let channels = match self.opcode.format() {
            _ if self.opcode.has(Properties::GATHERS) => 4,
            Format::Mimg => self.get(Field::DMASK).count_ones().max(1),
            _ => self.opcode.access_bytes() / 4,
        };
        (if self.is_d16() && !processor.has(Features::UNPACKED_D16_VMEM) { channels.div_ceil(2) } else { channels })
            as u8
    }

    /// The `en` bits of an export.
    pub fn export_channels(&self) -> u32 {
        let source = |channel: usize| self.sources[if self.has(Field::COMPR) { channel / 2 } else { channel }];
        (0..4).map(|channel| u32::from(source(channel) != Operand::None) << channel).sum()
    }

    /// The registers whose contents a store, an atomic or an export sends to memory.
    pub fn stored_data(&self) -> impl Iterator<Item = Register> {
        let places = match self.opcode.format() {
            Format::Exp => 0..4,
            Format::Ds if self.opcode.has(Properties::GLOBAL_SHARE) => 0..1,
            _ if !self.opcode.has(Properties::STORE | Properties::ATOMIC) => 0..0,
            Format::Ds => 1..3,
            Format::Flat | Format::Global | Format::Scratch => 1..2,
            _ => 0..1,
        };
        self.sources[places].iter().filter_map(|source| source.register()).filter(|register| register.is_vgpr())
    }
}
