//! What a GPU gives where an operation has no one exact result, and the meanings of the target intrinsics.

use super::concrete::{class_bit, exact, flush, fraction_bits, from_f64, read, round, split_exponent, to_f64};
use super::division::{div_fixup, div_fmas, div_scale, trig_preop};
use crate::{FloatMode, Op, Type, sign_extend};
use std::f64::consts::TAU;

const FLUSH_ALL: FloatMode = FloatMode { flush_f32: true, flush_f16_f64: true };

/// Like [`evaluate`](super::evaluate), but as the hardware does it: conversions to integers saturate, a signalling NaN
/// wins a minimum, and an approximation has a definite value. `None` only where the operation has no meaning here.
///
/// Two `i16` or `f16` that an intrinsic packs are an `i32`. With `ty` as `i1`, `DIV_SCALE` gives its flag.
#[inline(always)]
pub fn execute(op: Op, ty: Type, operand: Type, args: [u64; 4], mode: FloatMode) -> Option<u64> {
    let [a, b, c, _] = args;
    match op {
        Op::FPTOSI => {
            let limit = (ty.mask() >> 1) as i64;
            Some((to_f64(operand, a) as i64).clamp(!limit, limit) as u64 & ty.mask())
        }
        Op::FPTOUI => Some((to_f64(operand, a) as u64).min(ty.mask())),
        Op::FMAD_FTZ => {
            let product = exact(Op::FMUL, ty, ty, [a, b, 0], FLUSH_ALL)?;
            exact(Op::FADD, ty, ty, [product, c, 0], FLUSH_ALL)
        }
        _ => exact(op, ty, operand, [a, b, c], mode).or_else(|| inexact(op, ty, operand, args, mode)),
    }
}

#[inline(never)]
fn inexact(op: Op, ty: Type, operand: Type, args: [u64; 4], mode: FloatMode) -> Option<u64> {
    let bits = if operand.is_float() { on_floats(op, ty, operand, args, mode) } else { on_integers(op, operand, args) };
    bits.map(|bits| bits & ty.mask())
}

fn on_integers(op: Op, operand: Type, [a, b, c, _]: [u64; 4]) -> Option<u64> {
    let pairs =
        |width: u32| (0..32 / width).map(move |index| [a, b].map(|x| x >> (index * width) & ((1 << width) - 1)));
    let distance = |width: u32| pairs(width).map(|[x, y]| x.abs_diff(y)).sum::<u64>();
    let bytes = |byte: &dyn Fn(u32) -> u64| (0..32).step_by(8).map(|shift| (byte(shift) & 255) << shift).sum();
    Some(match op {
        Op::SFFBH => match sign_extend(a, operand.bits()) {
            0 | -1 => u64::MAX,
            signed => u64::from((signed ^ signed >> 63).leading_zeros() - (64 - operand.bits())),
        },
        Op::MULHI_U24 => ((a & 0xff_ffff) * (b & 0xff_ffff)) >> 32,
        Op::MULHI_I24 => ((sign_extend(a, 24) * sign_extend(b, 24)) >> 32) as u64,
        Op::ALIGNBYTE => (a << 32 | b) >> (8 * (c & 3)),
        Op::PERM => bytes(&|shift| match c >> shift & 255 {
            selector @ 0..8 => (a << 32 | b) >> (8 * selector),
            selector @ 8..12 => ((a << 32 | b) >> (16 * (selector - 8) + 15) & 1) * 255,
            12 => 0,
            _ => 255,
        }),
        Op::LERP => bytes(&|shift| ((a >> shift & 255) + (b >> shift & 255) + (c >> shift & 1)) / 2),
        Op::SAD_U8 => distance(8) + c,
        Op::SAD_HI_U8 => (distance(8) << 16) + c,
        Op::SAD_U16 => distance(16) + c,
        Op::MSAD_U8 => pairs(8).filter(|[_, y]| *y != 0).map(|[x, y]| x.abs_diff(y)).sum::<u64>() + c,
        _ => return None,
    })
}

fn on_floats(op: Op, ty: Type, operand: Type, args: [u64; 4], mode: FloatMode) -> Option<u64> {
    let is_approximate = (Op::NATIVE_RCP..=Op::NATIVE_LOG2).contains(&op)
        || matches!(op, Op::RCP_LEGACY | Op::RSQ_LEGACY | Op::RSQ_CLAMP);
    let mode = FloatMode { flush_f32: mode.flush_f32 || is_approximate, ..mode };
    let [a, b, c, _] = args.map(|bits| read(operand, bits, mode));
    let on_pair = |op, x, y| execute(op, ty, ty, [x, y, 0, 0], mode);
    let pack = |half: &dyn Fn(f64) -> u64| Some(half(a) & 0xffff | half(b) << 16);
    let largest = to_f64(operand, from_f64(operand, f64::INFINITY) - 1);
    let result = match op {
        // One of the two is a NaN, or the operation would be exact.
        Op::MINNUM | Op::MAXNUM if args[..2].iter().any(|&bits| class_bit(operand, bits) == 0) => f64::NAN,
        Op::MINNUM | Op::MAXNUM => a.min(b),
        Op::FMED3 => {
            let (low, high) = (on_pair(Op::MINNUM, args[0], args[1])?, on_pair(Op::MAXNUM, args[0], args[1])?);
            return match a.is_nan() || b.is_nan() || c.is_nan() {
                true => on_pair(Op::MINNUM, low, args[2]),
                false => on_pair(Op::MAXNUM, low, on_pair(Op::MINNUM, high, args[2])?),
            };
        }
        Op::FMUL_LEGACY if a == 0.0 || b == 0.0 => 0.0,
        Op::FMUL_LEGACY => a * b,
        Op::RCP_LEGACY | Op::RSQ_LEGACY if a == 0.0 => 0.0,
        Op::NATIVE_RCP | Op::RCP_LEGACY => 1.0 / a,
        Op::NATIVE_RSQ | Op::RSQ_LEGACY => 1.0 / a.sqrt(),
        Op::RSQ_CLAMP => (1.0 / a.sqrt()).clamp(-largest, largest),
        Op::NATIVE_SQRT => a.sqrt(),
        Op::NATIVE_EXP2 => a.exp2(),
        Op::NATIVE_LOG2 => a.log2(),
        Op::NATIVE_SIN => sine_of_turns(a),
        Op::NATIVE_COS => sine_of_turns(0.25 - (a - a.round()).abs()),
        Op::FRACT => (a - a.floor()).clamp(0.0, to_f64(ty, from_f64(ty, 1.0) - 1)),
        Op::HARDWARE_FREXP_MANT | Op::FREXP_MANT => split_exponent(a).0,
        Op::HARDWARE_FREXP_EXP | Op::FREXP_EXP => return Some(split_exponent(a).1 as u64),
        Op::DIV_SCALE if ty == Type::I1 => return Some(div_scale(operand, a, b, c).1.into()),
        Op::DIV_SCALE => div_scale(operand, a, b, c).0,
        Op::DIV_FMAS => div_fmas(ty, [0, 1, 2].map(|index| to_f64(ty, args[index])), args[3] != 0),
        Op::DIV_FIXUP => div_fixup(ty, a, b, c),
        Op::TRIG_PREOP => trig_preop(a, args[1] as u32),
        Op::CUBE_ID => cube_face(a, b, c)[0],
        Op::CUBE_SC => cube_face(a, b, c)[1],
        Op::CUBE_TC => cube_face(a, b, c)[2],
        Op::CUBE_MA => cube_face(a, b, c)[3],
        Op::CVT_PKRTZ => {
            return pack(&|value| {
                let nearest = from_f64(Type::F16, value);
                flush(Type::F16, nearest - u64::from(to_f64(Type::F16, nearest).abs() > value.abs()), mode)
            });
        }
        Op::CVT_PKNORM_I16 => return pack(&|value| (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i64 as u64),
        Op::CVT_PKNORM_U16 => return pack(&|value| (value.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u64),
        Op::CVT_PK_U8 => {
            let shift = 8 * (args[1] & 3);
            return Some(args[2] & !(255 << shift) | u64::from(a.round_ties_even() as u8) << shift);
        }
        _ => return None,
    };
    let bits = round(ty, result, mode);
    // The `f64` approximations are only seeds, with about the precision of `f32`. Newton's method cannot reach the
    // reciprocal of a fraction of all ones from such a seed, so that one must be exact.
    let is_seed =
        is_approximate && ty == Type::F64 && !args[0] << 12 != 0 && result.is_normal() && result.abs() < largest;
    Some(if is_seed { bits & !0 << (fraction_bits(ty) - 25) } else { bits })
}

/// Exact at the multiples of a quarter turn.
fn sine_of_turns(turns: f64) -> f64 {
    let reduced = if turns.abs() <= 0.5 { turns } else { turns - turns.round() };
    (if reduced.abs() > 0.25 { 0.5f64.copysign(reduced) - reduced } else { reduced } * TAU).sin()
}

/// The face's number, the two coordinates on it, and twice the major axis.
fn cube_face(x: f64, y: f64, z: f64) -> [f64; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}
