//! Which constants an operand field can hold by itself, and which need the literal after the instruction.

use crate::{Features, Processor};
use ranchero_ir::{Type, sign_extend};

const FIRST_FLOAT_CODE: u16 = 240;

/// In the order of their codes: the text, and the bits as `f16`, `f32` and `f64`.
const FLOATS: [(&str, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3f00_0000, 0x3fe0 << 48),
    ("-0.5", 0xb800, 0xbf00_0000, 0xbfe0 << 48),
    ("1.0", 0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    ("-1.0", 0xbc00, 0xbf80_0000, 0xbff0 << 48),
    ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xc000, 0xc000_0000, 0xc000 << 48),
    ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xc400, 0xc080_0000, 0xc010 << 48),
    ("0.15915494", 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

/// A lane mask is 64 bits wide.
#[inline]
fn width(ty: Type) -> u32 {
    if ty == Type::I1 { 64 } else { ty.bits() }
}

fn float_bits(index: usize, ty: Type) -> u64 {
    let (_, half, single, double) = FLOATS[index];
    match ty {
        Type::F16 | Type::V2F16 => half.into(),
        _ if width(ty) == 64 => double,
        _ => single.into(),
    }
}

/// The operand code of a constant, for a slot of that type. A packed operand sees all 32 bits: an inline float is in
/// the low half alone, and `op_sel_hi` spreads it.
#[inline]
pub fn inline_constant(bits: u64, ty: Type, processor: &Processor) -> Option<u16> {
    match sign_extend(bits, width(ty)) {
        value @ 0..=64 => Some(128 + value as u16),
        value @ -16..0 => Some(192 + -value as u16),
        _ if ty == Type::I16 || (ty == Type::F16 && !processor.has(Features::INSTS_16_BIT)) => None,
        _ => {
            let bits = bits & ranchero_ir::low_bits(width(ty));
            let count = FLOATS.len() - usize::from(!processor.has(Features::INV_2PI_INLINE_IMM));
            (0..count).find(|&index| float_bits(index, ty) == bits).map(|index| FIRST_FLOAT_CODE + index as u16)
        }
    }
}

/// The 32-bit literal that gives a constant. For `f64` it is the upper half. A 64-bit integer must be below 2^31, since
/// instructions differ in how they extend it.
#[inline]
pub fn literal(bits: u64, ty: Type) -> Option<u32> {
    match width(ty) {
        _ if ty == Type::F64 => (bits as u32 == 0).then_some((bits >> 32) as u32),
        64 => (bits < 1 << 31).then_some(bits as u32),
        16 => Some(u32::from(bits as u16)),
        _ => Some(bits as u32),
    }
}

/// The bits that an inline constant's code gives a slot of that type.
pub(crate) fn inline_value(code: u32, ty: Type, processor: &Processor) -> Option<u64> {
    let value = match code {
        128..=192 => u64::from(code - 128),
        193..=208 => (192 - i64::from(code)) as u64,
        248 if !processor.has(Features::INV_2PI_INLINE_IMM) => return None,
        240..=248 => float_bits((code - u32::from(FIRST_FLOAT_CODE)) as usize, ty),
        _ => return None,
    };
    Some(value & ranchero_ir::low_bits(width(ty)))
}

pub(crate) fn literal_value(word: u32, ty: Type) -> u64 {
    if ty == Type::F64 { u64::from(word) << 32 } else { u64::from(word) & ranchero_ir::low_bits(width(ty)) }
}

/// How assembly writes the inline float with this code.
pub(crate) fn float_text(code: u16, ty: Type) -> Option<&'static str> {
    match code {
        248 if width(ty) == 64 => Some("0.15915494309189532"),
        _ => FLOATS.get(usize::from(code.checked_sub(FIRST_FLOAT_CODE)?)).map(|float| float.0),
    }
}

/// The bits of a float as the assembler gives them to a slot of that type.
pub(crate) fn float_operand(value: f64, ty: Type) -> u64 {
    let float_type = match ty {
        Type::F16 | Type::V2F16 => Type::F16,
        _ if width(ty) == 64 => Type::F64,
        _ => Type::F32,
    };
    if float_type == Type::F64 && value == 0.15915494309189532 {
        FLOATS[8].3
    } else {
        ranchero_ir::meaning::from_f64(float_type, value)
    }
}
