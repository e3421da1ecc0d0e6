//! The expressions of guards, constants and fields, and the functions that they may call.
//! Numbers are 128-bit integers, so no constant of 64 bits overflows; false is 0.

use crate::Field;
use crate::rule::Slot;
use ranchero_ir::{AccessFlags, Flags};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExpressionId(pub u16);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Expression {
    Number(i128),
    /// The bits of a constant, unsigned.
    Constant(Slot),
    Fact(Fact, Slot),
    Property(Property, Slot),
    Mode(Mode),
    And(ExpressionId, ExpressionId),
    Or(ExpressionId, ExpressionId),
    /// Operands past the function's arity repeat the first.
    Call(Arithmetic, [ExpressionId; 3]),
}

/// What `x.name` reads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Property {
    Flag(#[serde(with = "crate::precompiled::flag_bits")] Flags),
    Field(Field),
    Space,
    Bytes,
    Align,
    AtomicOp,
    IsPlain,
    AccessFlag(#[serde(with = "crate::precompiled::flag_bits")] AccessFlags),
}

macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident $name:literal $arity:literal $help:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $kind { $(#[doc = $help] $variant),* }

        impl $kind {
            /// Each name with its number of operands and its meaning.
            pub const REFERENCE: &[(&str, usize, &str)] = &[$(($name, $arity, $help)),*];

            pub fn find(name: &str, arity: usize) -> Option<$kind> {
                match (name, arity) {
                    $(($name, $arity) => Some($kind::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

named! {
    /// How the function being compiled treats floats.
    Mode {
        FlushF32 "flush_f32" 0 "Denormal `f32` operands and results become zero.",
        FlushF16F64 "flush_f16_f64" 0 "Denormal `f16` and `f64` operands and results become zero.",
        ShaderStage "shader_stage" 0 "1 in a pixel shader, 2 in a vertex shader, 3 in a geometry shader, and otherwise 0.",
        Ieee "ieee" 0 "The hardware's IEEE mode is on, as it is outside shaders.",
    }
}

named! {
    /// What is known of a value.
    Fact {
        Signed "signed" 1 "A constant, read as signed.",
        Width "width" 1 "The bits in the value's type.",
        IsConstant "constant" 1 "The value is a constant.",
        IsInline "inline" 1 "The value is a constant that costs nothing as an operand.",
        Zeros "zeros" 1 "The bits that are known to be 0.",
        Ones "ones" 1 "The bits that are known to be 1.",
        Possible "possible" 1 "The bits that may be 1, which is also the greatest unsigned value.",
        UnsignedBits "unsigned_bits" 1 "How many bits hold the value, read as unsigned.",
        SignedBits "signed_bits" 1 "How many bits hold the value, read as signed.",
        NonNegative "non_negative" 1 "The sign bit is known to be 0.",
        NeverNan "never_nan" 1 "The float is no NaN.",
        Canonical "canonical" 1 "The float is no signalling NaN, and no denormal where those are flushed.",
        Uniform "uniform" 1 "All active lanes have the same value. Not known in `simplify`.",
        SingleUse "single_use" 1 "At most one operand reads the value.",
        Uses "uses" 1 "How many operands read the value.",
        IsUndefined "undefined" 1 "The value is `undef`.",
        Unused "unused" 1 "Nothing reads the value.",
        UsedDwords "used_dwords" 1 "A bit for each dword of the value that is read. Only in `fold`.",
    }
}

named! {
    /// Functions of numbers.
    Arithmetic {
        Add "+" 2 "The sum.",
        Subtract "-" 2 "The difference.",
        Multiply "*" 2 "The product.",
        Divide "/" 2 "The quotient, rounded toward zero.",
        Remainder "%" 2 "The remainder, never negative.",
        BitAnd "&" 2 "Bitwise and.",
        BitOr "|" 2 "Bitwise or.",
        BitXor "^" 2 "Bitwise exclusive or.",
        ShiftLeft "<<" 2 "The first times 2 to the second.",
        ShiftRight ">>" 2 "The first over 2 to the second, rounded down.",
        Equal "==" 2 "Equal.",
        NotEqual "!=" 2 "Not equal.",
        Less "<" 2 "Less.",
        AtMost "<=" 2 "Less or equal.",
        Greater ">" 2 "Greater.",
        AtLeast ">=" 2 "Greater or equal.",
        Negate "-" 1 "The negative.",
        Not "!" 1 "Is zero.",
        Complement "~" 1 "Every bit inverted.",
        Min "min" 2 "The lesser.",
        Max "max" 2 "The greater.",
        Mask "mask" 1 "That many low bits set.",
        Log2 "log2" 1 "The place of the highest set bit.",
        Popcount "popcount" 1 "How many bits are set.",
        TrailingZeros "trailing_zeros" 1 "The place of the lowest set bit.",
        Deposit "deposit" 2 "The low bits of the first, put in order where the second has its set bits.",
        IsPowerOf2 "is_power_of_2" 1 "Exactly one bit is set.",
        FitsSigned "fits_signed" 2 "The first fits in as many bits as the second says, with a sign.",
        FitsUnsigned "fits_unsigned" 2 "The same with no sign.",
        Reciprocal "reciprocal" 2 "`(divisor, n)`: 2 to the `n` over the divisor, rounded up, for `n` to 128.",
        ReciprocalShift "reciprocal_shift" 3 "`(divisor, bits, width)`: the least `s` for which multiplying by \
            `reciprocal(divisor, width + s)` and dropping `width + s` bits divides every number of `bits` bits \
            exactly. Undefined if that multiplier needs more than `width` bits.",
    }
}

impl Arithmetic {
    /// `None` where the function is undefined, which makes the rule not apply.
    #[inline]
    pub fn apply(self, a: i128, b: i128, c: i128) -> Option<i128> {
        let count = |bits: i128| u32::try_from(bits).ok().filter(|&bits| bits < 127);
        Some(match self {
            Arithmetic::Add => a.wrapping_add(b),
            Arithmetic::Subtract => a.wrapping_sub(b),
            Arithmetic::Multiply => a.wrapping_mul(b),
            Arithmetic::Divide => a.checked_div(b)?,
            Arithmetic::Remainder => a.checked_rem_euclid(b)?,
            Arithmetic::BitAnd => a & b,
            Arithmetic::BitOr => a | b,
            Arithmetic::BitXor => a ^ b,
            Arithmetic::ShiftLeft => a << count(b)?,
            Arithmetic::ShiftRight => a >> count(b)?,
            Arithmetic::Equal => (a == b).into(),
            Arithmetic::NotEqual => (a != b).into(),
            Arithmetic::Less => (a < b).into(),
            Arithmetic::AtMost => (a <= b).into(),
            Arithmetic::Greater => (a > b).into(),
            Arithmetic::AtLeast => (a >= b).into(),
            Arithmetic::Negate => a.wrapping_neg(),
            Arithmetic::Not => (a == 0).into(),
            Arithmetic::Complement => !a,
            Arithmetic::Min => a.min(b),
            Arithmetic::Max => a.max(b),
            Arithmetic::Mask => (1 << count(a)?) - 1,
            Arithmetic::Log2 => a.checked_ilog2()?.into(),
            Arithmetic::Popcount => a.count_ones().into(),
            Arithmetic::TrailingZeros => a.trailing_zeros().into(),
            Arithmetic::Deposit => {
                let places = (0..64).filter(|place| b >> place & 1 != 0);
                places.zip(0..).fold(0, |bits, (place, index)| bits | (a >> index & 1) << place)
            }
            Arithmetic::IsPowerOf2 => (a > 0 && a & (a - 1) == 0).into(),
            Arithmetic::FitsSigned => matches!(a >> count(b.wrapping_sub(1))?, 0 | -1).into(),
            Arithmetic::FitsUnsigned => (a >> count(b)? == 0).into(),
            Arithmetic::Reciprocal => reciprocal(a.try_into().ok()?, b.try_into().ok()?)?.0.try_into().ok()?,
            Arithmetic::ReciprocalShift => reciprocal_shift(a.try_into().ok()?, count(b)?, count(c)?)?.into(),
        })
    }
}

/// The rounded-up quotient, and by how much its product with the divisor passes 2 to the `bits`.
fn reciprocal(divisor: u64, bits: u32) -> Option<(u128, u128)> {
    let (divisor, below) = (u128::from(divisor), u128::MAX.checked_shr(128u32.checked_sub(bits)?)?);
    Some((below.checked_div(divisor)?.checked_add(1)?, divisor - 1 - below % divisor))
}

/// Granlund and Montgomery's condition: the excess, times the greatest dividend, stays below the scale.
fn reciprocal_shift(divisor: u64, bits: u32, width: u32) -> Option<u32> {
    for shift in 0..=width {
        let (multiplier, excess) = reciprocal(divisor, width + shift)?;
        if multiplier >> width != 0 {
            return None;
        }
        if excess <= 1u128.checked_shl((width + shift).checked_sub(bits)?)? {
            return Some(shift);
        }
    }
    None
}
