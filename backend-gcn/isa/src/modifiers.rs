//! Everything in an instruction beside its opcode and operands, in one word. Formats overlay their fields.

use crate::{Features, Format, Generation, Opcode, Processor, Properties};
use std::ops::RangeInclusive;

/// All zero means that each field has its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modifiers(pub u32);

/// Some bits of [`Modifiers`]. They hold the value XOR the default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    shift: u8,
    width: u8,
    default: u8,
    kind: FieldKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum FieldKind {
    Unsigned,
    Signed,
    /// Setting it turns DPP on.
    Dpp,
}

/// The values of SDWA's selectors. The bytes are 0 to 3.
pub mod select {
    pub const WORD_0: u32 = 4;
    pub const WORD_1: u32 = 5;
    pub const DWORD: u32 = 6;
    pub const UNUSED_PAD: u32 = 0;
    pub const UNUSED_SEXT: u32 = 1;
    pub const UNUSED_PRESERVE: u32 = 2;

    /// The first bit and the width that a selector picks.
    pub fn bits(selector: u32) -> (u32, u32) {
        match selector {
            WORD_0 => (0, 16),
            WORD_1 => (16, 16),
            DWORD.. => (0, 32),
            byte => (8 * byte, 8),
        }
    }
}

const fn field(shift: u8, width: u8) -> Field {
    Field { shift, width, default: 0, kind: FieldKind::Unsigned }
}

impl Field {
    /// One bit for each source. In a packed instruction it is `neg_lo`.
    pub const NEG: Field = field(0, 3);
    pub const ABS: Field = field(3, 3);
    pub const NEG_HI: Field = Field::ABS;
    pub const CLAMP: Field = field(6, 1);
    /// 1 doubles the result, 2 multiplies it by four, and 3 halves it.
    pub const OMOD: Field = field(7, 2);
    /// One bit for each source, and bit 3 for the result.
    pub const OP_SEL: Field = field(9, 4);
    pub const OP_SEL_HI: Field = field(13, 3).or(7);
    /// The `op_sel_hi` of a mixed-precision instruction, which defaults to none.
    pub const MIX_SEL: Field = field(13, 3);
    pub const DST_SEL: Field = field(13, 3).or(select::DWORD as u8);
    pub const DST_UNUSED: Field = field(16, 2);
    pub const SRC_SEL: [Field; 2] = [field(18, 3).or(select::DWORD as u8), field(21, 3).or(select::DWORD as u8)];
    pub const SEXT: Field = field(24, 2);
    /// These two ask for an encoding that a shorter one could replace. DPP's fields overlay them.
    pub const FORCE_SDWA: Field = field(26, 1);
    pub const FORCE_E64: Field = field(27, 1);
    pub const DPP_CTRL: Field = field(13, 9).of(FieldKind::Dpp);
    pub const ROW_MASK: Field = field(22, 4).or(15).of(FieldKind::Dpp);
    pub const BANK_MASK: Field = field(26, 4).or(15).of(FieldKind::Dpp);
    pub const BOUND_CTRL: Field = field(30, 1).of(FieldKind::Dpp);
    pub(crate) const DPP: Field = field(31, 1);

    pub const ATTR: Field = field(13, 6);
    pub const ATTR_CHAN: Field = field(19, 2);
    pub const HIGH: Field = field(21, 1);
    /// Of `v_interp_mov_f32`: 0 is P10, 1 is P20 and 2 is P0.
    pub const PARAM: Field = field(22, 2);

    /// The 16 bits of SOPK and SOPP.
    pub const IMMEDIATE: Field = field(0, 16);

    /// In bytes, for LDS, buffer and flat instructions, and as [`Field::SCALAR_OFFSET`] for scalar ones.
    pub const OFFSET: Field = field(0, 17).of(FieldKind::Signed);
    pub const SCALAR_OFFSET: Field = field(0, 31).of(FieldKind::Signed);
    /// In elements, or in 64 of them.
    pub const OFFSET0: Field = field(0, 8);
    pub const OFFSET1: Field = field(8, 8);
    pub const GDS: Field = field(17, 1);
    /// A returning atomic has it without being told.
    pub const GLC: Field = field(31, 1);
    pub const SLC: Field = field(30, 1);
    pub const TFE: Field = field(29, 1);
    pub const OFFEN: Field = field(17, 1);
    pub const IDXEN: Field = field(18, 1);
    pub const ADDR64: Field = field(19, 1);
    /// Of a typed buffer: the data format, and the number format from bit 4.
    pub const FORMAT: Field = field(20, 7).or(1);
    pub const DMASK: Field = field(0, 4);
    pub const UNORM: Field = field(4, 1);
    pub const DA: Field = field(5, 1);
    /// `r128` before gfx9.
    pub const A16: Field = field(6, 1);
    pub const D16: Field = field(7, 1);
    pub const LWE: Field = field(8, 1);

    /// An export enables the channels whose sources are present. With `compr`, only the first two are.
    pub const TARGET: Field = field(0, 6);
    pub const COMPR: Field = field(6, 1);
    pub const DONE: Field = field(7, 1);
    pub const VM: Field = field(8, 1);

    const fn or(self, default: u8) -> Field {
        Field { default, ..self }
    }

    const fn of(self, kind: FieldKind) -> Field {
        Field { kind, ..self }
    }

    /// One bit of a field that has one for each source.
    pub const fn bit(self, index: usize) -> Field {
        let default = self.default.unbounded_shr(index as u32) & 1;
        Field { shift: self.shift + index as u8, width: 1, default, kind: self.kind }
    }

    /// Its place in [`Modifiers`].
    pub const fn mask(self) -> u32 {
        ((1 << self.width) - 1) << self.shift
    }

    pub const fn default_value(self) -> u32 {
        self.default as u32
    }

    /// The opcode's field with this name. `neg0`, `abs1`, `op_sel3` and the like name one bit.
    pub fn named(name: &str, opcode: Opcode) -> Option<Field> {
        let find = |name: &str| Field::all_of(opcode).iter().find(|entry| entry.0 == name).map(|entry| entry.1);
        find(name).or_else(|| {
            let (stem, digit) = name.split_at_checked(name.len().checked_sub(1)?)?;
            let (field, index) = (find(stem)?, digit.parse().ok()?);
            (index < usize::from(field.width)).then(|| field.bit(index))
        })
    }

    /// The fields of the opcode's format.
    pub fn all_of(opcode: Opcode) -> &'static [(&'static str, Field)] {
        use Field as F;
        const BUFFER: &[(&str, Field)] = &[
            ("format", F::FORMAT),
            ("idxen", F::IDXEN),
            ("offen", F::OFFEN),
            ("addr64", F::ADDR64),
            ("offset", F::OFFSET),
            ("glc", F::GLC),
            ("slc", F::SLC),
            ("tfe", F::TFE),
        ];
        const VECTOR: &[(&str, Field)] = &[
            ("neg", F::NEG),
            ("abs", F::ABS),
            ("clamp", F::CLAMP),
            ("omod", F::OMOD),
            ("op_sel", F::OP_SEL),
            ("dst_sel", F::DST_SEL),
            ("dst_unused", F::DST_UNUSED),
            ("src0_sel", F::SRC_SEL[0]),
            ("src1_sel", F::SRC_SEL[1]),
            ("sext", F::SEXT),
            ("dpp_ctrl", F::DPP_CTRL),
            ("row_mask", F::ROW_MASK),
            ("bank_mask", F::BANK_MASK),
            ("bound_ctrl", F::BOUND_CTRL),
        ];
        match opcode.format() {
            _ if opcode.has(Properties::IMMEDIATE) => &[("imm", F::IMMEDIATE)],
            _ if opcode.has(Properties::INTERPOLATES) => &[
                ("attr", F::ATTR),
                ("attr_chan", F::ATTR_CHAN),
                ("param", F::PARAM),
                ("high", F::HIGH),
                ("neg", F::NEG),
                ("abs", F::ABS),
                ("clamp", F::CLAMP),
                ("omod", F::OMOD),
            ],
            Format::Vop1 | Format::Vop2 | Format::Vopc => VECTOR,
            Format::Vop3 => &VECTOR[..5],
            Format::Vop3p if opcode.has(Properties::MIXED) => &[
                ("neg", F::NEG),
                ("abs", F::ABS),
                ("op_sel", F::OP_SEL),
                ("op_sel_hi", F::MIX_SEL),
                ("clamp", F::CLAMP),
            ],
            Format::Vop3p => &[
                ("op_sel", F::OP_SEL),
                ("op_sel_hi", F::OP_SEL_HI),
                ("neg_lo", F::NEG),
                ("neg_hi", F::NEG_HI),
                ("clamp", F::CLAMP),
            ],
            Format::Smem => &[("offset", F::SCALAR_OFFSET), ("glc", F::GLC)],
            Format::Ds if opcode.has(Properties::TWO_ADDRESSES) => {
                &[("offset0", F::OFFSET0), ("offset1", F::OFFSET1), ("gds", F::GDS)]
            }
            Format::Ds => &[("offset", F::OFFSET), ("gds", F::GDS)],
            Format::Mtbuf => BUFFER,
            Format::Mubuf => &BUFFER[1..],
            Format::Flat | Format::Global | Format::Scratch => &BUFFER[4..7],
            Format::Mimg => &[
                ("dmask", F::DMASK),
                ("unorm", F::UNORM),
                ("glc", F::GLC),
                ("slc", F::SLC),
                ("a16", F::A16),
                ("tfe", F::TFE),
                ("lwe", F::LWE),
                ("da", F::DA),
                ("d16", F::D16),
            ],
            Format::Exp => &[("target", F::TARGET), ("done", F::DONE), ("compr", F::COMPR), ("vm", F::VM)],
            _ => &[],
        }
    }

    /// Whether the opcode can encode that value here. An immediate may be given signed or unsigned.
    pub fn accepts(self, value: i64, opcode: Opcode, processor: &Processor) -> bool {
        match self {
            Field::SCALAR_OFFSET if processor.generation < Generation::Gfx8 && value % 4 != 0 => false,
            Field::OFFSET | Field::SCALAR_OFFSET => offset_range(opcode, processor).contains(&value),
            Field::IMMEDIATE => (-0x8000..=0xffff).contains(&value),
            _ => (0..1 << self.width).contains(&value),
        }
    }
}

/// The byte offsets that a memory instruction can hold.
pub fn offset_range(opcode: Opcode, processor: &Processor) -> RangeInclusive<i64> {
    match (opcode.format(), processor.generation) {
        (Format::Smem, Generation::Gfx6) => 0..=1020,
        (Format::Smem, Generation::Gfx7) => 0..=(1 << 30) - 4,
        (Format::Smem, Generation::Gfx9) if opcode.sources().first().is_some_and(|base| base.dwords == 2) => {
            -(1 << 20)..=(1 << 20) - 1
        }
        (Format::Smem, _) => 0..=(1 << 20) - 1,
        (Format::Ds, _) => 0..=0xffff,
        (Format::Mubuf | Format::Mtbuf, _) => 0..=4095,
        (Format::Flat, _) if processor.has(Features::FLAT_INST_OFFSETS) => 0..=4095,
        (Format::Global | Format::Scratch, _) => -4096..=4095,
        _ => 0..=0,
    }
}

impl Modifiers {
    pub const NONE: Modifiers = Modifiers(0);

    /// A signed field's value is sign-extended.
    #[inline]
    pub const fn get(self, field: Field) -> u32 {
        let at_top = self.0 << (32 - field.shift - field.width);
        match field.kind {
            FieldKind::Signed => (at_top as i32 >> (32 - field.width)) as u32,
            _ => at_top >> (32 - field.width) ^ field.default as u32,
        }
    }

    #[inline]
    pub const fn has(self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// Keeps as many of the value's bits as the field has; see [`Field::accepts`].
    #[inline]
    #[must_use]
    pub const fn with(self, field: Field, value: u32) -> Modifiers {
        let dpp = if matches!(field.kind, FieldKind::Dpp) { Field::DPP.mask() } else { 0 };
        Modifiers(self.0 & !field.mask() | (value ^ field.default as u32) << field.shift & field.mask() | dpp)
    }

    #[inline]
    pub fn set(&mut self, field: Field, value: u32) {
        *self = self.with(field, value);
    }

    #[inline]
    pub fn is_dpp(self, opcode: Opcode) -> bool {
        self.has(Field::DPP) && has_short_format(opcode)
    }

    #[inline]
    pub fn is_sdwa(self, opcode: Opcode) -> bool {
        self.has(field(13, 14)) && !self.has(Field::DPP) && has_short_format(opcode)
    }

    /// Whether some of the first result's old value may remain, which makes its register an input too.
    #[inline]
    pub fn keeps_old_result(self, opcode: Opcode) -> bool {
        match opcode.format() {
            Format::Mimg => self.has(Field::TFE) || self.has(Field::LWE),
            Format::Mubuf | Format::Mtbuf => self.has(Field::TFE),
            _ if self.is_sdwa(opcode) => self.get(Field::DST_UNUSED) == select::UNUSED_PRESERVE,
            _ => self.is_dpp(opcode),
        }
    }

    /// The modifiers of an ALU instruction whose first two sources are exchanged. DPP applies only to the first.
    #[must_use]
    pub fn swapped(self, opcode: Opcode) -> Option<Modifiers> {
        let swap = |bits: Modifiers, [a, b]: [Field; 2]| bits.with(a, bits.get(b)).with(b, bits.get(a));
        let pair = |field: Field| [field.bit(0), field.bit(1)];
        if self == Modifiers::NONE {
            return Some(self);
        }
        let common = [Field::NEG, Field::ABS, Field::OP_SEL].map(pair).into_iter().fold(self, swap);
        match opcode.format() {
            Format::Vop3p => Some(swap(common, pair(Field::MIX_SEL))),
            _ if self.is_dpp(opcode) => None,
            _ => Some(swap(swap(common, Field::SRC_SEL), pair(Field::SEXT))),
        }
    }
}

#[inline]
fn has_short_format(opcode: Opcode) -> bool {
    matches!(opcode.format(), Format::Vop1 | Format::Vop2 | Format::Vopc)
}
