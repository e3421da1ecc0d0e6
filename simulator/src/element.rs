//! The element types of launch files: from JSON to bits, and how near two values are.

use ranchero_ir::meaning::{from_f64, to_f64};
use ranchero_ir::{Type, sign_extend};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

/// How far a value may be from the expected one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    Ulps(u64),
    Absolute(f64),
}

impl Element {
    pub fn ty(self) -> Type {
        match self {
            Element::I8 | Element::U8 => Type::I8,
            Element::I16 | Element::U16 => Type::I16,
            Element::I32 | Element::U32 => Type::I32,
            Element::I64 | Element::U64 => Type::I64,
            Element::F16 => Type::F16,
            Element::F32 => Type::F32,
            Element::F64 => Type::F64,
        }
    }

    pub fn bytes(self) -> usize {
        self.ty().bytes() as usize
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Element::I8 | Element::I16 | Element::I32 | Element::I64)
    }

    /// An integer may be written signed or unsigned.
    pub(crate) fn bits_of(self, value: &Value) -> Result<u64, String> {
        let ty = self.ty();
        let bits = if ty.is_float() {
            let special = || value.as_str().filter(|text| ["nan", "inf", "-inf"].contains(text))?.parse().ok();
            value.as_f64().or_else(special).map(|number| from_f64(ty, number))
        } else {
            let number = value.as_number().and_then(serde_json::Number::as_i128);
            number.filter(|number| (-1 << (ty.bits() - 1)..1 << ty.bits()).contains(number)).map(|number| number as u64)
        };
        bits.map(|bits| bits & ty.mask()).ok_or_else(|| format!("{value} is not a value of {ty}"))
    }

    /// The bits of each element in `bytes`.
    pub fn split(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks_exact(self.bytes()).map(crate::memory::from_bytes)
    }

    pub fn describe(self, bits: u64) -> String {
        match self.ty() {
            Type::F64 => format!("{:?}", f64::from_bits(bits)),
            ty if ty.is_float() => format!("{:?}", to_f64(ty, bits) as f32),
            ty if self.is_signed() => sign_extend(bits, ty.bits()).to_string(),
            _ => bits.to_string(),
        }
    }

    /// Any NaN agrees with any NaN, and the two zeros agree.
    pub fn agrees(self, actual: u64, expected: u64, tolerance: Tolerance) -> bool {
        let ty = self.ty();
        if !ty.is_float() {
            let distance = sign_extend(actual.wrapping_sub(expected), ty.bits()).unsigned_abs();
            return distance == 0 || matches!(tolerance, Tolerance::Absolute(limit) if distance as f64 <= limit);
        }
        let (a, b) = (to_f64(ty, actual), to_f64(ty, expected));
        let ordinal = |bits: u64, value: f64| i128::from(bits & ty.mask() >> 1) * value.signum() as i128;
        match tolerance {
            _ if !a.is_finite() || !b.is_finite() => a == b || (a.is_nan() && b.is_nan()),
            Tolerance::Absolute(limit) => (a - b).abs() <= limit,
            Tolerance::Ulps(limit) => ordinal(actual, a).abs_diff(ordinal(expected, b)) <= limit.into(),
        }
    }
}
