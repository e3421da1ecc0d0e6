//! Rewrites the harder operations on integers wider than the target's in terms of addition, logic, shifts and
//! comparisons of the same width, which [`split_integers`](super::split_integers) can take apart.

use super::promote_integers::small_constant;
use super::wide_division::divide;
use crate::bit_fields::shift;
use crate::edit::{check_size, expand_into_regions, mentions};
use crate::target::Target;
use ranchero_ir::{Builder, Function, Inst, Op, Result, Type, Value};

pub(super) fn is_wide(ty: Type, limb_bits: u32) -> bool {
    ty.element_bits() > limb_bits && ty.is_int() && !ty.is_vector()
}

pub fn expand_wide_arithmetic(func: &mut Function, target: &dyn Target) -> Result<()> {
    let limb_bits = target.widest_integer();
    if !mentions(func, |inst| is_wide(inst.ty, limb_bits)) {
        return Ok(());
    }
    let is_hard = |func: &Function, value: Value| match func[value].op {
        Op::UITOFP | Op::SITOFP => is_wide(func[func[value].args[0]].ty, limb_bits),
        Op::FPTOUI | Op::FPTOSI | Op::SMULHI | Op::UDIV | Op::SDIV | Op::UREM | Op::SREM => {
            is_wide(func[value].ty, limb_bits)
        }
        op => (Op::FSHL..=Op::SSUB_SAT).contains(&op) && is_wide(func[value].ty, limb_bits),
    };
    expand_into_regions(func, is_hard, |b, value| check_size(b).map(|()| Some(expand(b, &b.func[value].clone()))))
}

fn expand(b: &mut Builder, inst: &Inst) -> Value {
    let (op, ty, args) = (inst.op, inst.ty, &inst.args[..]);
    match op {
        Op::UMIN | Op::UMAX | Op::SMIN | Op::SMAX => {
            let is_less =
                b.compare(if matches!(op, Op::UMIN | Op::UMAX) { Op::ULT } else { Op::SLT }, args[0], args[1]);
            let chosen = usize::from(matches!(op, Op::UMAX | Op::SMAX));
            b.select(is_less, args[chosen], args[1 - chosen])
        }
        Op::ABS => magnitude_and_sign(b, args[0]).0,
        Op::UADD_SAT | Op::USUB_SAT => {
            let is_sum = op == Op::UADD_SAT;
            let wrapped = b.binary(if is_sum { Op::ADD } else { Op::SUB }, args[0], args[1]);
            let overflows = b.compare(Op::ULT, if is_sum { wrapped } else { args[0] }, args[1]);
            let limit = small_constant(b, ty, -i32::from(is_sum));
            b.select(overflows, limit, wrapped)
        }
        Op::SADD_SAT | Op::SSUB_SAT => saturate_signed(b, op == Op::SADD_SAT, args[0], args[1]),
        Op::SMULHI => {
            [(0, 1), (1, 0)].into_iter().fold(b.binary(Op::UMULHI, args[0], args[1]), |high, (this, other)| {
                let sign = sign_mask(b, args[this]);
                let excess = b.binary(Op::AND, sign, args[other]);
                b.binary(Op::SUB, high, excess)
            })
        }
        Op::FSHL | Op::FSHR => funnel_shift(b, op, args),
        Op::UDIV | Op::UREM => divide(b, args[0], args[1], op == Op::UREM),
        Op::SDIV | Op::SREM => {
            let [(dividend, mut sign), (divisor, other_sign)] =
                [args[0], args[1]].map(|arg| magnitude_and_sign(b, arg));
            if op == Op::SDIV {
                sign = b.binary(Op::XOR, sign, other_sign);
            }
            let result = divide(b, dividend, divisor, op == Op::SREM);
            with_sign(b, result, sign)
        }
        Op::UITOFP => unsigned_to_float(b, args[0], ty),
        Op::SITOFP => {
            let (magnitude, sign) = magnitude_and_sign(b, args[0]);
            let (positive, sign, zero) =
                (unsigned_to_float(b, magnitude, ty), b.resize(sign, Type::I32, Op::ZEXT), b.i32(0));
            let (is_negative, negative) = (b.compare(Op::NE, sign, zero), b.op(Op::FNEG, ty, &[positive]));
            b.select(is_negative, negative, positive)
        }
        _ => float_to_integer(b, args[0], ty, op == Op::FPTOSI),
    }
}

/// All ones for a negative value, and zero otherwise.
fn sign_mask(b: &mut Builder, value: Value) -> Value {
    shift(b, Op::ASHR, value, b.func[value].ty.bits() - 1)
}

fn with_sign(b: &mut Builder, value: Value, sign: Value) -> Value {
    let flipped = b.binary(Op::XOR, value, sign);
    b.binary(Op::SUB, flipped, sign)
}

fn magnitude_and_sign(b: &mut Builder, value: Value) -> (Value, Value) {
    let ty = b.func[value].ty;
    if let Some(constant) = b.func.as_signed_constant(value) {
        return (b.func.constant(ty, constant.unsigned_abs()), b.func.constant(ty, (constant >> 63) as u64));
    }
    let sign = sign_mask(b, value);
    (with_sign(b, value, sign), sign)
}

fn saturate_signed(b: &mut Builder, is_sum: bool, left: Value, right: Value) -> Value {
    let ty = b.func[left].ty;
    let wrapped = b.binary(if is_sum { Op::ADD } else { Op::SUB }, left, right);
    let (zero, ones) = (small_constant(b, ty, 0), small_constant(b, ty, -1));
    let should_fall = if is_sum { b.compare(Op::SLT, right, zero) } else { b.compare(Op::SLT, zero, right) };
    let fell = b.compare(Op::SLT, wrapped, left);
    let overflows = b.binary(Op::XOR, should_fall, fell);
    let (greatest, sign) = (shift(b, Op::LSHR, ones, 1), sign_mask(b, left));
    let limit = b.binary(Op::XOR, greatest, sign);
    b.select(overflows, limit, wrapped)
}

fn funnel_shift(b: &mut Builder, op: Op, args: &[Value]) -> Value {
    let ty = b.func[args[0]].ty;
    let (toward, away, [kept, other]) =
        if op == Op::FSHL { (Op::SHL, Op::LSHR, [args[0], args[1]]) } else { (Op::LSHR, Op::SHL, [args[1], args[0]]) };
    if let Some(amount) = b.func.as_constant(args[2]).map(|amount| (amount % u64::from(ty.bits())) as u32) {
        if amount == 0 {
            return kept;
        }
        let (kept, other) = (shift(b, toward, kept, amount), shift(b, away, other, ty.bits() - amount));
        return b.binary(Op::OR, kept, other);
    }
    if ty == Type::I64 {
        return funnel_shift_by_dwords(b, op, args);
    }
    let width = small_constant(b, ty, ty.bits() as i32);
    let amount = divide(b, args[2], width, true);
    let (amount, last) = (b.resize(amount, Type::I32, Op::ZEXT), b.i32(ty.bits() - 1));
    // Two steps, since one by the whole width would be poison.
    let (rest, other) = (b.binary(Op::SUB, last, amount), shift(b, away, other, 1));
    let (kept, other) = (b.binary(toward, kept, amount), b.binary(away, other, rest));
    b.binary(Op::OR, kept, other)
}

/// Bit 5 of the amount says which three of the four dwords the result comes from.
fn funnel_shift_by_dwords(b: &mut Builder, op: Op, args: &[Value]) -> Value {
    let dwords = [(0, 32), (0, 0), (1, 32), (1, 0)].map(|(index, down)| {
        let shifted = shift(b, Op::LSHR, args[index], down);
        b.resize(shifted, Type::I32, Op::ZEXT)
    });
    let (amount, zero) = (b.resize(args[2], Type::I32, Op::ZEXT), b.i32(0));
    let far = b.binary_constant(Op::AND, amount, 32);
    let is_upper = b.compare(if op == Op::FSHL { Op::EQ } else { Op::NE }, far, zero);
    let chosen = [0, 1, 2].map(|index| b.select(is_upper, dwords[index], dwords[index + 1]));
    let [high, low] = [0, 1].map(|index| {
        let dword = b.op(op, Type::I32, &[chosen[index], chosen[index + 1], amount]);
        b.resize(dword, Type::I64, Op::ZEXT)
    });
    let high = shift(b, Op::SHL, high, 32);
    b.binary(Op::OR, high, low)
}

pub(super) fn leading_zeros(b: &mut Builder, value: Value) -> Value {
    let count = b.op(Op::CTLZ, b.func[value].ty, &[value]);
    b.resize(count, Type::I32, Op::ZEXT)
}

/// Converts the leading bits, with a sticky bit for the others so that it rounds once, and scales the result.
fn unsigned_to_float(b: &mut Builder, value: Value, ty: Type) -> Value {
    let wide = b.func[value].ty;
    let (float, kept) = if ty == Type::F64 { (Type::F64, 64) } else { (Type::F32, 32) };
    let spare = wide.bits() - kept;
    let zeros = leading_zeros(b, value);
    let distance = b.binary_constant(Op::UMIN, zeros, spare.into());
    let normal = if spare == 0 { value } else { b.binary(Op::SHL, value, distance) };
    let top = shift(b, Op::LSHR, normal, spare);
    let mut low = b.resize(top, Type::I32, Op::ZEXT);
    if spare > 0 {
        let (rest, zero) = (shift(b, Op::SHL, normal, kept), small_constant(b, wide, 0));
        let is_inexact = b.compare(Op::NE, rest, zero);
        let sticky = b.op(Op::ZEXT, Type::I32, &[is_inexact]);
        low = b.binary(Op::OR, low, sticky);
    }
    let mut result = b.op(Op::UITOFP, if ty == Type::BF16 { ty } else { float }, &[low]);
    if ty == Type::BF16 {
        result = b.op(Op::FPEXT, float, &[result]);
    }
    if float == Type::F64 {
        let high = shift(b, Op::LSHR, top, 32);
        let high = b.resize(high, Type::I32, Op::ZEXT);
        let high = b.op(Op::UITOFP, float, &[high]);
        let high = b.binary_constant(Op::FMUL, high, 2f64.powi(32).to_bits());
        result = b.binary(Op::FADD, high, result);
    }
    if spare > 0 {
        let spare = b.i32(spare);
        let exponent = b.binary(Op::SUB, spare, distance);
        let scale = power_of_two(b, exponent, float);
        result = b.binary(Op::FMUL, result, scale);
    }
    if float == ty { result } else { b.op(Op::FPTRUNC, ty, &[result]) }
}

/// The bits of the fraction and the exponent's bias.
fn float_format(ty: Type) -> (u32, u64) {
    if ty == Type::F64 { (52, 1023) } else { (23, 127) }
}

/// For an exponent that is not negative. Past the greatest one it gives the greatest power.
fn power_of_two(b: &mut Builder, exponent: Value, ty: Type) -> Value {
    let (fraction_bits, bias) = float_format(ty);
    let bounded = b.binary_constant(Op::UMIN, exponent, bias);
    let biased = b.binary_constant(Op::ADD, bounded, bias);
    let biased = b.resize(biased, ty.as_int(), Op::ZEXT);
    let bits = shift(b, Op::SHL, biased, fraction_bits);
    b.bitcast(bits, ty)
}

fn float_to_integer(b: &mut Builder, value: Value, ty: Type, is_signed: bool) -> Value {
    if b.func[value].ty == Type::F16 {
        let value = b.op(Op::FPEXT, Type::F32, &[value]);
        let narrow = b.op(Op::FPTOSI, Type::I32, &[value]);
        return b.op(Op::SEXT, ty, &[narrow]);
    }
    let value = if b.func[value].ty == Type::BF16 { b.op(Op::FPEXT, Type::F32, &[value]) } else { value };
    let float = b.func[value].ty;
    let (fraction_bits, bias) = float_format(float);
    let bits = b.bitcast(value, float.as_int());
    let exponent = shift(b, Op::LSHR, bits, fraction_bits);
    let exponent = b.resize(exponent, Type::I32, Op::ZEXT);
    let exponent = b.binary_constant(Op::AND, exponent, 2 * bias + 1);
    // With the significand at the very top, every value in range is one right shift away.
    let significand = shift(b, Op::SHL, bits, float.bits() - 1 - fraction_bits);
    let significand = b.binary_constant(Op::OR, significand, 1 << (float.bits() - 1));
    let significand = b.resize(significand, ty, Op::ZEXT);
    let significand = shift(b, Op::SHL, significand, ty.bits() - float.bits());
    let (greatest, least) = (b.i32(bias as u32 + ty.bits() - 1), b.i32(bias as u32));
    let distance = b.binary(Op::SUB, greatest, exponent);
    let (is_fraction, zero) = (b.compare(Op::ULT, exponent, least), small_constant(b, ty, 0));
    let shifted = b.binary(Op::LSHR, significand, distance);
    let magnitude = b.select(is_fraction, zero, shifted);
    if !is_signed {
        return magnitude;
    }
    let sign = sign_mask(b, bits);
    let sign = b.resize(sign, ty, Op::SEXT);
    with_sign(b, magnitude, sign)
}
