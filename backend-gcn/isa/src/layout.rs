//! Where each part of an instruction lies in its 64 bits. The encoder and the decoder both read this.

use crate::{Class, Features, Field, Format, Generation, Opcode, Processor, Properties, Register, Slot};

/// Which of an opcode's encodings an instruction has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The opcode's own format: for VOP1, VOP2 and VOPC, the 32-bit one.
    Plain,
    E64,
    Sdwa,
    Dpp,
}

/// A first bit and a width.
#[derive(Clone, Copy)]
pub(crate) struct Bits(pub u8, pub u8);

impl Bits {
    #[inline]
    pub fn read(self, word: u64) -> u32 {
        (word >> self.0 & ((1 << self.1) - 1)) as u32
    }

    #[inline]
    pub fn place(self, value: u32) -> u64 {
        (u64::from(value) & ((1 << self.1) - 1)) << self.0
    }
}

/// How an operand is held. The number is the first bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Implicit,
    /// Nine bits: any source.
    Source(u8),
    /// Eight bits: a VGPR where the slot takes one, and otherwise a scalar source.
    Byte(u8),
    /// Seven bits: a scalar register, or all ones for none.
    Scalar(u8),
    /// An SGPR's number, halved or quartered.
    Pair(u8),
    Quad(u8),
    /// Eight bits, and the bit that says they are a scalar source.
    Sdwa(u8, u8),
    /// The result of an SDWA9 comparison.
    SdwaMask,
    /// The offset register of a scalar load, which shares its bits with the immediate.
    ScalarOffset,
    Vcc,
    Literal,
    Label,
}

pub(crate) struct Layout {
    /// The bits that tell the format.
    pub prefix: u64,
    pub is_long: bool,
    pub number: Bits,
    /// What this form adds to the opcode's number.
    pub number_base: u16,
    results: &'static [Place],
    sources: &'static [Place],
    pub fields: &'static [(Field, Bits)],
}

pub(crate) const LITERAL_CODE: u32 = 255;
pub(crate) const SDWA_CODE: u32 = 249;
pub(crate) const DPP_CODE: u32 = 250;
pub(crate) const NO_SCALAR: u32 = 127;
pub(crate) const FLAT_SEGMENT: Bits = Bits(14, 2);
pub(crate) const EXPORT_ENABLE: Bits = Bits(0, 4);

use Field as F;
use Place::{Byte, Pair, Quad, Scalar, Source};

const fn bit(field: Field, position: u8) -> (Field, Bits) {
    (field, Bits(position, 1))
}

type Fields = &'static [(Field, Bits)];

const IMMEDIATE: Fields = &[(F::IMMEDIATE, Bits(0, 16))];
const INDEX_MODE: Fields = &[(F::IMMEDIATE, Bits(8, 4))];
const NEG: (Field, Bits) = (F::NEG, Bits(61, 3));
const OMOD: (Field, Bits) = (F::OMOD, Bits(59, 2));
const ABS: (Field, Bits) = (F::ABS, Bits(8, 3));
const CLAMP: (Field, Bits) = bit(F::CLAMP, 15);
const VOP3_EARLY: Fields = &[NEG, OMOD, ABS, bit(F::CLAMP, 11)];
const VOP3_LATE: Fields = &[NEG, OMOD, CLAMP, ABS, (F::OP_SEL, Bits(11, 4))];
const fn vop3p(high: Field) -> [(Field, Bits); 7] {
    [NEG, ABS, CLAMP, (F::OP_SEL, Bits(11, 3)), bit(high.bit(0), 59), bit(high.bit(1), 60), bit(high.bit(2), 14)]
}
const PACKED: Fields = &vop3p(F::OP_SEL_HI);
const MIXED: Fields = &vop3p(F::MIX_SEL);
const VOP3_INTERP: Fields = &[
    (F::ATTR, Bits(32, 6)),
    (F::ATTR_CHAN, Bits(38, 2)),
    bit(F::HIGH, 40),
    (F::NEG, Bits(62, 2)),
    (F::ABS, Bits(9, 2)),
    OMOD,
    CLAMP,
];
const INTERP: Fields = &[(F::ATTR, Bits(10, 6)), (F::ATTR_CHAN, Bits(8, 2)), (F::PARAM, Bits(0, 2))];
/// Ordered so that each kind of instruction takes one run: the result's fields, then each source's.
const SDWA: Fields = &[
    (F::OMOD, Bits(46, 2)),
    (F::DST_SEL, Bits(40, 3)),
    (F::DST_UNUSED, Bits(43, 2)),
    bit(F::CLAMP, 45),
    (F::SRC_SEL[0], Bits(48, 3)),
    bit(F::SEXT.bit(0), 51),
    bit(F::NEG.bit(0), 52),
    bit(F::ABS.bit(0), 53),
    (F::SRC_SEL[1], Bits(56, 3)),
    bit(F::SEXT.bit(1), 59),
    bit(F::NEG.bit(1), 60),
    bit(F::ABS.bit(1), 61),
];
const DPP: Fields = &[
    (F::DPP_CTRL, Bits(40, 9)),
    bit(F::BOUND_CTRL, 51),
    bit(F::NEG.bit(0), 52),
    bit(F::ABS.bit(0), 53),
    bit(F::NEG.bit(1), 54),
    bit(F::ABS.bit(1), 55),
    (F::BANK_MASK, Bits(56, 4)),
    (F::ROW_MASK, Bits(60, 4)),
];
const SMEM: Fields = &[bit(F::GLC, 16)];
const DS_EARLY: Fields = &[(F::OFFSET, Bits(0, 16)), bit(F::GDS, 17)];
const DS_LATE: Fields = &[(F::OFFSET, Bits(0, 16)), bit(F::GDS, 16)];
const fn buffer(slc: u8) -> [(Field, Bits); 8] {
    [
        (F::FORMAT, Bits(19, 7)),
        (F::OFFSET, Bits(0, 12)),
        bit(F::OFFEN, 12),
        bit(F::IDXEN, 13),
        bit(F::GLC, 14),
        bit(F::SLC, slc),
        bit(F::TFE, 55),
        bit(F::ADDR64, 15),
    ]
}
const BUFFER: Fields = &buffer(54);
const MUBUF_LATE: Fields = &buffer(17);
const IMAGE: Fields = &[
    (F::DMASK, Bits(8, 4)),
    bit(F::UNORM, 12),
    bit(F::GLC, 13),
    bit(F::DA, 14),
    bit(F::A16, 15),
    bit(F::TFE, 16),
    bit(F::LWE, 17),
    bit(F::SLC, 25),
    bit(F::D16, 63),
];
const FLAT: Fields = &[(F::OFFSET, Bits(0, 13)), bit(F::GLC, 16), bit(F::SLC, 17)];
const EXPORT: Fields = &[(F::TARGET, Bits(4, 6)), bit(F::COMPR, 10), bit(F::DONE, 11), bit(F::VM, 12)];

/// The prefix, whether there are two words, and the opcode's bits.
#[inline]
pub(crate) fn header(format: Format, generation: Generation) -> (u64, bool, Bits) {
    let is_late = generation >= Generation::Gfx8;
    match format {
        Format::Sop2 => (0x2 << 30, false, Bits(23, 7)),
        Format::Sopk => (0xb << 28, false, Bits(23, 5)),
        Format::Sop1 => (0x17d << 23, false, Bits(8, 8)),
        Format::Sopc => (0x17e << 23, false, Bits(16, 7)),
        Format::Sopp => (0x17f << 23, false, Bits(16, 7)),
        Format::Smem if is_late => (0x30 << 26, true, Bits(18, 8)),
        Format::Smem => (0x18 << 27, false, Bits(22, 5)),
        Format::Vop2 => (0, false, Bits(25, 6)),
        Format::Vop1 => (0x3f << 25, false, Bits(9, 8)),
        Format::Vopc => (0x3e << 25, false, Bits(17, 8)),
        Format::Vop3 => (0x34 << 26, true, if is_late { Bits(16, 10) } else { Bits(17, 9) }),
        Format::Vop3p => (0x1a7 << 23, true, Bits(16, 7)),
        Format::Vintrp => (if is_late { 0x35 } else { 0x32 } << 26, false, Bits(16, 2)),
        Format::Ds => (0x36 << 26, true, Bits(if is_late { 17 } else { 18 }, 8)),
        Format::Mubuf => (0x38 << 26, true, Bits(18, 7)),
        Format::Mtbuf => (0x3a << 26, true, if is_late { Bits(15, 4) } else { Bits(16, 3) }),
        Format::Mimg => (0x3c << 26, true, Bits(18, 7)),
        Format::Flat => (0x37 << 26, true, Bits(18, 7)),
        Format::Scratch => (0x37 << 26 | FLAT_SEGMENT.place(1), true, Bits(18, 7)),
        Format::Global => (0x37 << 26 | FLAT_SEGMENT.place(2), true, Bits(18, 7)),
        Format::Exp => (if is_late { 0x31 } else { 0x3e } << 26, true, Bits(0, 0)),
    }
}

/// Where the 32-bit formats' opcodes begin among those of VOP3.
pub(crate) fn vop3_base(format: Format, generation: Generation) -> u16 {
    match format {
        Format::Vop2 => 256,
        Format::Vop1 if generation >= Generation::Gfx8 => 320,
        Format::Vop1 => 384,
        _ => 0,
    }
}

/// The bit that sends a load's data to LDS.
pub(crate) fn lds_bit(format: Format) -> Bits {
    match format {
        Format::Mubuf => Bits(16, 1),
        Format::Global => Bits(13, 1),
        _ => Bits(0, 0),
    }
}

impl Layout {
    /// `format` is the opcode's own on this processor.
    #[inline]
    pub fn of(opcode: Opcode, format: Format, form: Form, processor: &Processor) -> Layout {
        let generation = processor.generation;
        let is_late = generation >= Generation::Gfx8;
        let number_base = if form == Form::E64 { vop3_base(format, generation) } else { 0 };
        let format = if form == Form::E64 { Format::Vop3 } else { format };
        let has = |properties| opcode.has(properties);
        // A returning buffer or image atomic has its data in its result's place.
        let no_data = || usize::from(!has(Properties::STORE | Properties::ATOMIC) || opcode.no_return().is_some());
        let immediate = |fields: Fields| if has(Properties::IMMEDIATE) { fields } else { &[] };
        const VOP3: &[Place] = &[Source(32), Source(41), Source(50)];
        const BUFFERS: &[Place] = &[Byte(40), Byte(32), Quad(48), Byte(56)];
        let (results, sources, fields): (&[Place], &[Place], Fields) = match format {
            Format::Sop1 | Format::Sop2 => (&[Scalar(16)], &[Byte(0), Byte(8)], &[]),
            Format::Sopc => (&[], &[Byte(0), Byte(8)], immediate(INDEX_MODE)),
            Format::Sopk | Format::Sopp => (&[Scalar(16)], &[Scalar(16)], immediate(IMMEDIATE)),
            Format::Smem if is_late => (&[Scalar(6)], &[Pair(0), Place::ScalarOffset], SMEM),
            Format::Smem => (&[Scalar(15)], &[Pair(9), Place::ScalarOffset], &[]),
            Format::Vop1 | Format::Vop2 | Format::Vopc => short_vector(format, form, processor),
            Format::Vop3 if has(Properties::INTERPOLATES) => (&[Byte(0)], &VOP3[1..], VOP3_INTERP),
            Format::Vop3 if opcode.results().len() == 2 => {
                (&[Byte(0), Scalar(8)], VOP3, &VOP3_LATE[..2 + usize::from(is_late)])
            }
            Format::Vop3 if is_late => {
                let has_op_sel = has(Properties::OP_SEL) && generation >= Generation::Gfx9;
                (&[Byte(0)], VOP3, &VOP3_LATE[..4 + usize::from(has_op_sel)])
            }
            Format::Vop3 => (&[Byte(0)], VOP3, VOP3_EARLY),
            Format::Vop3p => (&[Byte(0)], VOP3, if has(Properties::MIXED) { MIXED } else { PACKED }),
            Format::Vintrp => (&[Byte(18)], &[Byte(0)], &INTERP[..2 + usize::from(opcode == Opcode::V_INTERP_MOV_F32)]),
            Format::Ds => (&[Byte(56)], &[Byte(32), Byte(40), Byte(48)], if is_late { DS_LATE } else { DS_EARLY }),
            Format::Mubuf => {
                (&[Byte(40)], &BUFFERS[no_data()..], if is_late { &MUBUF_LATE[1..7] } else { &BUFFER[1..] })
            }
            Format::Mtbuf => (&[Byte(40)], &BUFFERS[no_data()..], &BUFFER[..8 - usize::from(is_late)]),
            Format::Mimg => {
                let sources = &[Byte(40), Byte(32), Quad(48), Quad(53)][no_data()..];
                (&[Byte(40)], sources, &IMAGE[..8 + usize::from(is_late)])
            }
            Format::Flat | Format::Global | Format::Scratch => match has(Properties::LOAD) {
                true => (&[Byte(56)], &[Byte(32), Scalar(48)], FLAT),
                false => (&[Byte(56)], &[Byte(32), Byte(40), Scalar(48)], FLAT),
            },
            Format::Exp => (&[], &[Byte(32), Byte(40), Byte(48), Byte(56)], EXPORT),
        };
        let (prefix, is_long, number) = header(format, generation);
        let (prefix, is_long) = match form {
            Form::Sdwa => (prefix | u64::from(SDWA_CODE), true),
            Form::Dpp => (prefix | u64::from(DPP_CODE), true),
            _ if has(Properties::TO_LDS) => (prefix | lds_bit(format).place(1), true),
            _ => (prefix, is_long),
        };
        Layout { prefix, is_long, number, number_base, results, sources, fields }
    }

    #[inline]
    pub fn result_places(&self, opcode: Opcode) -> impl Iterator<Item = (Slot, Place)> {
        places(opcode.results(), self.results)
    }

    #[inline]
    pub fn source_places(&self, opcode: Opcode) -> impl Iterator<Item = (Slot, Place)> {
        places(opcode.sources(), self.sources)
    }
}

#[inline]
fn short_vector(format: Format, form: Form, processor: &Processor) -> (&'static [Place], &'static [Place], Fields) {
    let is_sdwa9 = processor.has(Features::SDWA_SCALAR);
    let results: &[Place] = match format {
        Format::Vopc if form == Form::Sdwa && is_sdwa9 => &[Place::SdwaMask],
        Format::Vopc => &[],
        // The second place is for `v_swap_b32`.
        Format::Vop1 => &[Byte(17), Source(0)],
        _ => &[Byte(17)],
    };
    let sdwa_start = if format == Format::Vopc { 3 + usize::from(is_sdwa9) } else { usize::from(!is_sdwa9) };
    let sdwa = &SDWA[sdwa_start..if format == Format::Vop1 { 8 } else { 12 }];
    match form {
        Form::Sdwa if is_sdwa9 => (results, &[Place::Sdwa(32, 55), Place::Sdwa(9, 63)], sdwa),
        Form::Sdwa => (results, &[Byte(32), Byte(9)], sdwa),
        Form::Dpp => (results, &[Byte(32), Byte(9)], DPP),
        _ => (results, &[Source(0), Byte(9)], &[]),
    }
}

/// Gives each written operand the next place. A mask that is left without one is in VCC.
#[inline]
fn places(slots: &'static [Slot], places: &'static [Place]) -> impl Iterator<Item = (Slot, Place)> {
    let mut places = places.iter().copied();
    slots.iter().map(move |&slot| match slot.class {
        _ if slot.is_implicit() => (slot, Place::Implicit),
        Class::Literal => (slot, Place::Literal),
        Class::Label => (slot, Place::Label),
        _ => (slot, places.next().unwrap_or(Place::Vcc)),
    })
}

/// The special registers whose operand codes differ from their numbers, on this generation.
fn renumbered(generation: Generation) -> &'static [(Register, u16)] {
    use Register as R;
    const TRAP: (Register, u16) = (R::TRAP_TEMPORARIES.part(0, 12), 112);
    match generation {
        Generation::Gfx6 => &[TRAP],
        Generation::Gfx7 => &[TRAP, (R::FLAT_SCRATCH, 104)],
        Generation::Gfx8 => &[TRAP, (R::FLAT_SCRATCH, 102), (R::XNACK_MASK, 104)],
        Generation::Gfx9 => &[
            (R::TRAP_TEMPORARIES, 108),
            (R::FLAT_SCRATCH, 102),
            (R::XNACK_MASK, 104),
            (R { count: 1, ..R::SHARED_BASE }, 235),
            (R { count: 1, ..R::SHARED_LIMIT }, 236),
            (R { count: 1, ..R::PRIVATE_BASE }, 237),
            (R { count: 1, ..R::PRIVATE_LIMIT }, 238),
        ],
    }
}

/// Whether the register's number is its code on every generation.
#[inline]
fn is_own_code(register: Register, generation: Generation) -> bool {
    let end = register.range().end;
    match register.first {
        0..104 => end <= if generation >= Generation::Gfx8 { 102 } else { 104 },
        106..108 => end <= 108,
        124 => register.count == 1,
        126..128 => end <= 128,
        251..=253 => true,
        256.. => end <= Register::LIMIT,
        _ => false,
    }
}

/// The nine-bit operand code of a register that the processor has.
#[inline]
pub(crate) fn register_code(register: Register, generation: Generation) -> Option<u32> {
    if is_own_code(register, generation) {
        return Some(register.first.into());
    }
    let (known, code) = renumbered(generation).iter().find(|(known, _)| known.overlaps(register.part(0, 1)))?;
    Some((code + register.first - known.first).into())
}

pub(crate) fn register_with_code(code: u32, count: u8, generation: Generation) -> Option<Register> {
    let register = Register { first: code as u16, count };
    if is_own_code(register, generation) {
        return Some(register);
    }
    renumbered(generation).iter().find_map(|&(known, first_code)| {
        let offset = register.first.checked_sub(first_code).filter(|&offset| offset < known.count.into())?;
        Some(known.part(offset.into(), count.into()))
    })
}
