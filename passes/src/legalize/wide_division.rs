//! Unsigned division of integers wider than the target's widest.

use super::expand_wide_arithmetic::leading_zeros;
use super::promote_integers::small_constant;
use crate::bit_fields::shift;
use crate::edit::{build_if, build_loop};
use ranchero_ir::{Builder, Inst, Op, Type, Value};

pub(super) fn divide(b: &mut Builder, dividend: Value, divisor: Value, wants_remainder: bool) -> Value {
    let ty = b.func[dividend].ty;
    let constant = match &b.func[divisor] {
        Inst { op: Op::ZEXT, args, .. } => b.func.as_constant(args[0]),
        Inst { op: Op::SEXT, args, .. } => b.func.as_signed_constant(args[0]).and_then(|value| value.try_into().ok()),
        _ => b.func.as_constant(divisor),
    };
    if let Some(power) = constant.filter(|constant| constant.is_power_of_two()) {
        if !wants_remainder {
            return shift(b, Op::LSHR, dividend, power.ilog2());
        }
        let one = small_constant(b, ty, 1);
        let mask = b.binary(Op::SUB, divisor, one);
        return b.binary(Op::AND, dividend, mask);
    }
    let results = match constant.filter(|&constant| constant != 0) {
        _ if ty != Type::I64 => long_division(b, dividend, divisor),
        Some(constant) => {
            let reciprocal = b.func.constant(ty, u64::MAX / constant);
            by_reciprocal(b, dividend, divisor, reciprocal, 1)
        }
        None => {
            let reciprocal = estimate_reciprocal(b, divisor);
            by_reciprocal(b, dividend, divisor, reciprocal, 2)
        }
    };
    results[usize::from(wants_remainder)]
}

/// A little less than 2^64 divided by the divisor: a float estimate that errs low, and two Newton steps.
fn estimate_reciprocal(b: &mut Builder, divisor: Value) -> Value {
    let times =
        |b: &mut Builder, value: Value, factor: f32| b.binary_constant(Op::FMUL, value, factor.to_bits().into());
    let dword = 2f32.powi(32);
    let [low, high] = [Op::TRUNC, Op::HIGH].map(|half| {
        let half = b.op(half, Type::I32, &[divisor]);
        b.op(Op::UITOFP, Type::F32, &[half])
    });
    let high = times(b, high, dword);
    let whole = b.binary(Op::FADD, high, low);
    let inverse = b.op(Op::NATIVE_RCP, Type::F32, &[whole]);
    let scaled = times(b, inverse, dword * dword * (1.0 - 2f32.powi(-21)));
    let high = times(b, scaled, dword.recip());
    let high = b.op(Op::FTRUNC, Type::F32, &[high]);
    let taken = times(b, high, dword);
    let halves = [b.binary(Op::FSUB, scaled, taken), high].map(|half| b.op(Op::FPTOUI, Type::I32, &[half]));
    let zero = b.func.constant(Type::I64, 0);
    let negated = b.binary(Op::SUB, zero, divisor);
    (0..2).fold(b.op(Op::PAIR, Type::I64, &halves), |estimate, _| {
        let error = b.binary(Op::MUL, negated, estimate);
        let step = b.binary(Op::UMULHI, estimate, error);
        b.binary(Op::ADD, estimate, step)
    })
}

/// The quotient and the remainder, from a reciprocal with which the quotient is at most `shortfall` too small.
fn by_reciprocal(b: &mut Builder, dividend: Value, divisor: Value, reciprocal: Value, shortfall: u32) -> [Value; 2] {
    let quotient = b.binary(Op::UMULHI, dividend, reciprocal);
    let product = b.binary(Op::MUL, quotient, divisor);
    (0..shortfall).fold([quotient, b.binary(Op::SUB, dividend, product)], |[quotient, remainder], _| {
        let (fits, reduced) = (b.compare(Op::ULE, divisor, remainder), b.binary(Op::SUB, remainder, divisor));
        let bit = b.op(Op::ZEXT, Type::I64, &[fits]);
        [b.binary(Op::ADD, quotient, bit), b.select(fits, reduced, remainder)]
    })
}

/// The quotient and the remainder, with one round for each bit that the quotient can have.
fn long_division(b: &mut Builder, dividend: Value, divisor: Value) -> [Value; 2] {
    let ty = b.func[dividend].ty;
    let zero = small_constant(b, ty, 0);
    let has_quotient = b.compare(Op::ULE, divisor, dividend);
    build_if(b, has_quotient, [zero, dividend], |b| {
        let [dividend_zeros, divisor_zeros] = [dividend, divisor].map(|value| leading_zeros(b, value));
        let rounds = b.binary(Op::SUB, divisor_zeros, dividend_zeros);
        let aligned = b.binary(Op::SHL, divisor, rounds);
        let [quotient, remainder, ..] = build_loop(b, [zero, dividend, aligned, rounds], |b, carried| {
            let [quotient, remainder, aligned, rounds] = carried;
            let (fits, reduced) = (b.compare(Op::ULE, aligned, remainder), b.binary(Op::SUB, remainder, aligned));
            let (doubled, bit) = (shift(b, Op::SHL, quotient, 1), b.op(Op::ZEXT, ty, &[fits]));
            let (quotient, remainder) = (b.binary(Op::OR, doubled, bit), b.select(fits, reduced, remainder));
            let (halved, left, none) =
                (shift(b, Op::LSHR, aligned, 1), b.binary_constant(Op::SUB, rounds, 1), b.i32(0));
            ([quotient, remainder, halved, left], b.compare(Op::NE, rounds, none))
        });
        [quotient, remainder]
    })
}
