//! The pure operations on scalars of at most 64 bits, held in the low bits of a `u64`.

use crate::{FloatMode, Op, Type, low_bits, sign_extend};
use half::{bf16, f16};

/// The result of `op` on `args`, where the first operand has the type `operand` and the result `ty`.
/// `None` where the operation has no one exact result: poison, an approximation, or no meaning here.
pub fn evaluate(op: Op, ty: Type, operand: Type, args: &[u64], mode: FloatMode) -> Option<u64> {
    exact(op, ty, operand, [0, 1, 2].map(|index| args.get(index).copied().unwrap_or(0)), mode)
}

/// Inlined, so that a caller that knows the operation and the types gets just its code.
#[inline(always)]
pub(super) fn exact(op: Op, ty: Type, operand: Type, [a, b, c]: [u64; 3], mode: FloatMode) -> Option<u64> {
    let result = match op {
        Op::BITCAST | Op::FREEZE => return Some(a),
        _ if ty.is_vector() || operand.is_vector() => None,
        Op::SELECT => Some(if a != 0 { b } else { c }),
        _ if operand.is_float() => on_floats(op, ty, operand, [a, b, c], mode),
        _ => on_integers(op, ty, operand.bits(), [a, b, c]),
    };
    result.map(|bits| bits & ty.mask())
}

#[inline(always)]
fn on_integers(op: Op, ty: Type, bits: u32, [a, b, c]: [u64; 3]) -> Option<u64> {
    let (signed_a, signed_b) = (i128::from(sign_extend(a, bits)), i128::from(sign_extend(b, bits)));
    let saturate = |value: i128| value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1) as u64;
    let joined = || u128::from(a) << bits | u128::from(b);
    let amount = (b < u64::from(bits)).then_some(b);
    Some(match op {
        Op::ADD | Op::PTRADD => a.wrapping_add(b),
        Op::SUB => a.wrapping_sub(b),
        Op::MUL => a.wrapping_mul(b),
        Op::UMULHI => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Op::SMULHI => ((signed_a * signed_b) >> bits) as u64,
        Op::UMUL24 => (a & 0xff_ffff) * (b & 0xff_ffff),
        Op::SMUL24 => (sign_extend(a, 24) * sign_extend(b, 24)) as u64,
        Op::UDIV => a.checked_div(b)?,
        Op::UREM => a.checked_rem(b)?,
        Op::SDIV => signed_a.checked_div(signed_b)? as u64,
        Op::SREM => signed_a.checked_rem(signed_b)? as u64,
        Op::AND => a & b,
        Op::OR => a | b,
        Op::XOR => a ^ b,
        Op::SHL => a << amount?,
        Op::LSHR => a >> amount?,
        Op::ASHR => (signed_a >> amount?) as u64,
        Op::FSHL => (joined() << (c % u64::from(bits)) >> bits) as u64,
        Op::FSHR => (joined() >> (c % u64::from(bits))) as u64,
        Op::UBFE => a >> (b & 31) & low_bits(c as u32 & 31),
        Op::SBFE if c & 31 == 0 => 0,
        Op::SBFE => sign_extend((signed_a >> (b & 31)) as u64, c as u32 & 31) as u64,
        Op::UMIN => a.min(b),
        Op::UMAX => a.max(b),
        Op::SMIN => signed_a.min(signed_b) as u64,
        Op::SMAX => signed_a.max(signed_b) as u64,
        Op::ABS => signed_a.unsigned_abs() as u64,
        Op::UADD_SAT => a.saturating_add(b).min(low_bits(bits)),
        Op::USUB_SAT => a.saturating_sub(b),
        Op::SADD_SAT => saturate(signed_a + signed_b),
        Op::SSUB_SAT => saturate(signed_a - signed_b),
        Op::CTPOP => a.count_ones().into(),
        Op::CTLZ => (a.leading_zeros() - (64 - bits)).into(),
        Op::CTTZ => a.trailing_zeros().min(bits).into(),
        Op::BSWAP => a.swap_bytes() >> (64 - bits),
        Op::BITREVERSE => a.reverse_bits() >> (64 - bits),
        Op::EQ => (a == b).into(),
        Op::NE => (a != b).into(),
        Op::ULT => (a < b).into(),
        Op::ULE => (a <= b).into(),
        Op::SLT => (signed_a < signed_b).into(),
        Op::SLE => (signed_a <= signed_b).into(),
        Op::TRUNC | Op::ZEXT | Op::ANYEXT => a,
        Op::SEXT => signed_a as u64,
        Op::PAIR => a | b << 32,
        Op::HIGH => a >> 32,
        Op::UITOFP => integer_to_float(a.into(), ty)?,
        Op::SITOFP => integer_to_float(signed_a, ty)?,
        _ => return None,
    })
}

#[inline]
fn integer_to_float(value: i128, ty: Type) -> Option<u64> {
    match ty {
        Type::F32 => Some((value as f32).to_bits().into()),
        // A `double` would round away what breaks a tie, so the bits that it cannot hold become one sticky bit.
        Type::BF16 if value.unsigned_abs() >> 53 != 0 => {
            Some(from_f64(ty, ((value >> 12 | i128::from(value & 0xfff != 0)) << 12) as f64))
        }
        Type::F64 => Some((value as f64).to_bits()),
        // Whatever else `f64` has to round is far beyond the range of `f16`.
        Type::F16 | Type::BF16 => Some(from_f64(ty, value as f64)),
        _ => None,
    }
}

#[inline(always)]
fn on_floats(op: Op, ty: Type, operand: Type, args: [u64; 3], mode: FloatMode) -> Option<u64> {
    let sign = 1 << (operand.bits() - 1);
    let (a, b, c) = (read(operand, args[0], mode), read(operand, args[1], mode), read(operand, args[2], mode));
    let is_unordered = a.is_nan() || b.is_nan();
    // `f64` has more than twice the precision of the narrower types, so rounding twice is harmless,
    // except in a fused multiply-add.
    let result = match op {
        Op::FNEG => return Some(args[0] ^ sign),
        Op::FABS => return Some(args[0] & !sign),
        Op::COPYSIGN => return Some(args[0] & !sign | args[1] & sign),
        Op::FOEQ => return Some((a == b).into()),
        Op::FONE => return Some((a != b && !is_unordered).into()),
        Op::FOLT => return Some((a < b).into()),
        Op::FOLE => return Some((a <= b).into()),
        Op::FORD => return Some((!is_unordered).into()),
        Op::FUEQ => return Some((a == b || is_unordered).into()),
        Op::FUNE => return Some((a != b).into()),
        Op::FULT => return Some((a < b || is_unordered).into()),
        Op::FULE => return Some((a <= b || is_unordered).into()),
        Op::FUNO => return Some(is_unordered.into()),
        Op::FCLASS => return Some(args[1] >> class_bit(operand, args[0])),
        Op::FPTOUI => return (a > -1.0 && a < 2f64.powi(ty.bits() as i32)).then_some(a as u64),
        Op::FPTOSI => return (a.abs() < 2f64.powi(ty.bits() as i32 - 1)).then_some(a as i64 as u64),
        Op::FADD => a + b,
        Op::FSUB => a - b,
        Op::FMUL => a * b,
        Op::FDIV => a / b,
        Op::SQRT => a.sqrt(),
        Op::FMA if ty == Type::F64 => a.mul_add(b, c),
        Op::FMA if ty == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::FMA => narrow_fma(a, b, c),
        Op::LDEXP => scale(a, args[1] as i32),
        Op::MINNUM if !is_unordered => std::cmp::min_by(a, b, f64::total_cmp),
        Op::MAXNUM if !is_unordered => std::cmp::max_by(a, b, f64::total_cmp),
        Op::FLOOR => a.floor(),
        Op::CEIL => a.ceil(),
        Op::FTRUNC => a.trunc(),
        Op::RINT => a.round_ties_even(),
        Op::ROUND => a.round(),
        Op::CANONICALIZE | Op::FPEXT | Op::FPTRUNC => a,
        _ => return None,
    };
    Some(round(ty, result, mode))
}

/// A float operand as an operation sees it.
#[inline(always)]
pub(super) fn read(ty: Type, bits: u64, mode: FloatMode) -> f64 {
    to_f64(ty, flush(ty, bits, mode))
}

/// A float result's bits.
#[inline(always)]
pub(super) fn round(ty: Type, value: f64, mode: FloatMode) -> u64 {
    flush(ty, from_f64(ty, if value.is_nan() { f64::NAN } else { value }), mode)
}

/// `a * b + c` for a later rounding to `f32` or less, whose products are exact: an inexact sum gets an odd last bit.
pub(super) fn narrow_fma(a: f64, b: f64, c: f64) -> f64 {
    let (product, sum) = (a * b, a * b + c);
    let (large, small) = if product.abs() > c.abs() { (product, c) } else { (c, product) };
    match small - (sum - large) {
        _ if sum.to_bits() & 1 != 0 || !sum.is_finite() => sum,
        error if error > 0.0 => sum.next_up(),
        error if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

/// `value * 2^exponent`, rounded once.
pub(super) fn scale(value: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    let (fraction, own) = split_exponent(value);
    match own.saturating_add(exponent).clamp(-1100, 1100) {
        total @ ..-1000 => fraction * power(total + 200) * power(-200),
        total => fraction * power(total / 2) * power(total - total / 2),
    }
}

/// A fraction in `[0.5, 1)` and an exponent. Zeros, infinities and NaNs stay, with the exponent zero.
pub(super) fn split_exponent(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let (normal, shift) = if value.is_subnormal() { (value * (1u64 << 63) as f64, 63) } else { (value, 0) };
    let bits = normal.to_bits();
    (f64::from_bits(bits & !(0x7ff << 52) | 0x3fe << 52), (bits >> 52 & 0x7ff) as i32 - 0x3fe - shift)
}

/// The bit of `llvm.is.fpclass` that the float has.
pub(super) fn class_bit(ty: Type, bits: u64) -> u32 {
    let (value, fraction_bits) = (to_f64(ty, bits), fraction_bits(ty));
    let rank = match value {
        _ if value.is_nan() => return (bits >> (fraction_bits - 1) & 1) as u32,
        _ if value.is_infinite() => 3,
        0.0 => 0,
        _ => 1 + u32::from((bits & ty.mask() >> 1) >> fraction_bits != 0),
    };
    if value.is_sign_negative() { 5 - rank } else { 6 + rank }
}

#[inline(always)]
pub(super) fn fraction_bits(ty: Type) -> u32 {
    match ty {
        Type::F16 => 10,
        Type::F32 => 23,
        Type::F64 => 52,
        _ => 7,
    }
}

#[inline(always)]
pub(super) fn flush(ty: Type, bits: u64, mode: FloatMode) -> u64 {
    let is_flushed = if matches!(ty, Type::F16 | Type::F64) { mode.flush_f16_f64 } else { mode.flush_f32 };
    let magnitude = bits & ty.mask() >> 1;
    if is_flushed && magnitude >> fraction_bits(ty) == 0 { bits - magnitude } else { bits }
}

/// The value of a float's bits.
#[inline]
pub fn to_f64(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64(),
        Type::BF16 => bf16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the nearest float of that type.
#[inline]
pub fn from_f64(ty: Type, value: f64) -> u64 {
    match ty {
        Type::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        Type::BF16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
        Type::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// Keeps the inexactness in the last bit, so that a second rounding gives what a single one would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if !nearest.is_finite() || f64::from(nearest) == value {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}
