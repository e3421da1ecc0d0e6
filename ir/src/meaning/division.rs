//! GCN's steps of a correctly rounded division, and of the range reduction of an angle.

use super::concrete::{narrow_fma, scale, split_exponent};
use crate::Type;

/// The first 1,201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b0000,
];

/// The exponent of the scaling, that of the least normal number, and the bits of precision.
fn limits(ty: Type) -> (i32, i32, i32) {
    if ty == Type::F64 { (128, -1022, 53) } else { (64, -126, 24) }
}

/// Scales `selected`, which is one of the other two, so that no step of the division meets a denormal. The flag says
/// that only one of them is scaled, so the quotient must be scaled back.
pub fn div_scale(ty: Type, selected: f64, denominator: f64, numerator: f64) -> (f64, bool) {
    let (step, least, precision) = limits(ty);
    let is_tiny = |value: f64| value.abs() < scale(1.0, least);
    let exponent = |value: f64| split_exponent(value).1 - 1;
    let only = |operand: f64, step: i32| (if selected == operand { scale(selected, step) } else { selected }, true);
    if numerator == 0.0 || denominator == 0.0 {
        (f64::NAN, false)
    } else if exponent(numerator) - exponent(denominator) >= if ty == Type::F64 { 768 } else { 96 } {
        only(denominator, step)
    } else if is_tiny(denominator) {
        (scale(selected, step), false)
    } else if is_tiny(1.0 / denominator) {
        if is_tiny(numerator / denominator) { only(denominator, -step) } else { (scale(selected, -step), false) }
    } else if is_tiny(numerator / denominator) {
        only(numerator, step)
    } else if exponent(numerator) < least + precision {
        (scale(selected, step), false)
    } else {
        (selected, false)
    }
}

/// A fused multiply-add that undoes the scaling before it rounds: upwards if the quotient `c` is large.
pub fn div_fmas(ty: Type, [a, b, c]: [f64; 3], is_scaled: bool) -> f64 {
    let step = i32::from(is_scaled) * if c.abs() >= 1.0 { limits(ty).0 } else { -limits(ty).0 };
    if ty != Type::F64 {
        return scale(narrow_fma(a, b, c), step);
    }
    let sum = a.mul_add(b, c);
    let (error, scaled) = (a.mul_add(b, c - sum), scale(sum, step));
    let is_tie = step < 0 && (sum - scale(scaled, -step)).abs() == scale(1.0, -1075 - step);
    match error {
        _ if !is_tie || error == 0.0 => scaled,
        0.0.. => scale(sum.next_up(), step),
        _ => scale(sum.next_down(), step),
    }
}

/// Gives the special cases of a division their results.
pub fn div_fixup(ty: Type, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let (_, least, precision) = limits(ty);
    let is_special = |value: f64| value == 0.0 || !value.is_finite();
    let magnitude = match split_exponent(numerator).1 - split_exponent(denominator).1 {
        _ if is_special(numerator) || is_special(denominator) => return numerator / denominator,
        difference if difference < least - precision => 0.0,
        _ if quotient.is_finite() => quotient.abs(),
        _ => f64::INFINITY,
    };
    magnitude.copysign(numerator.signum() * denominator.signum())
}

/// 53 bits of 2/π, from a place that depends on the angle's size and on the segment.
pub fn trig_preop(angle: f64, segment: u32) -> f64 {
    let exponent = (angle.to_bits() >> 52 & 0x7ff) as usize;
    let shift = (segment as usize & 31) * 53 + exponent.saturating_sub(1077);
    let word = |index: usize| u128::from(TWO_OVER_PI.get(index).copied().unwrap_or(0));
    let bits = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> 75;
    scale(bits as f64, if exponent >= 1968 { 128 } else { 0 } - 53 - shift as i32)
}
