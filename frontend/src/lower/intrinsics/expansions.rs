//! Intrinsics that are written in terms of other operations.

use super::{Call, one};
use crate::lower::{Lowerer, Parts};
use crate::syntax::fail;
use ranchero_ir::{Flags, Op, Result, Type, Value};
use smallvec::smallvec;

impl Lowerer<'_> {
    fn with_splat(&mut self, op: Op, left: Value, right: u64) -> Value {
        let right = self.splat(self.func[left].ty, right);
        self.build().binary(op, left, right)
    }

    /// The greatest integer of the type.
    fn greatest(&mut self, ty: Type, is_signed: bool) -> Value {
        let ones = self.splat(ty, u64::MAX);
        match (is_signed, ty.element_bits()) {
            (false, _) => ones,
            (true, 1) => self.splat(ty, 0),
            (true, _) => self.with_splat(Op::LSHR, ones, 1),
        }
    }

    /// A power of two, or its negation, in a float type; infinite if it is too large.
    fn power_of_two(&mut self, ty: Type, exponent: u32, is_negative: bool) -> Value {
        let fraction_bits = match ty.element() {
            Type::F16 => 10,
            Type::F32 => 23,
            Type::F64 => 52,
            _ => 7,
        };
        let infinite = (1u64 << (ty.element_bits() - 1 - fraction_bits)) - 1;
        let biased = (infinite / 2 + u64::from(exponent)).min(infinite);
        self.splat(ty, u64::from(is_negative) << (ty.element_bits() - 1) | biased << fraction_bits)
    }
}

pub fn with_overflow(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (a, b) = (call.args[0], call.args[1]);
    let op = Op::from_name(&call.name[1..4]).unwrap_or(Op::MUL);
    let mut builder = lowerer.build();
    let result = builder.binary(op, a, b);
    let has_overflowed = match (call.name.starts_with('s'), op) {
        (false, Op::ADD) => builder.compare(Op::ULT, result, a),
        (false, Op::SUB) => builder.compare(Op::ULT, a, b),
        (false, _) => {
            let (high, zero) = (builder.binary(Op::UMULHI, a, b), lowerer.splat(call.ty(), 0));
            lowerer.build().compare(Op::NE, high, zero)
        }
        (true, Op::MUL) => {
            let high = builder.binary(Op::SMULHI, a, b);
            let sign = lowerer.with_splat(Op::ASHR, result, (call.ty().element_bits() - 1).into());
            lowerer.build().compare(Op::NE, high, sign)
        }
        // Adding a negative number, or subtracting a positive one, must make the result less.
        (true, _) => {
            let (is_less, zero) = (builder.compare(Op::SLT, result, a), lowerer.splat(call.ty(), 0));
            let (low, high) = if op == Op::ADD { (b, zero) } else { (zero, b) };
            let must_be_less = lowerer.build().compare(Op::SLT, low, high);
            lowerer.build().binary(Op::XOR, is_less, must_be_less)
        }
    };
    Ok(smallvec![result, has_overflowed])
}

pub fn saturating_shift(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (value, amount, is_signed) = (call.args[0], call.args[1], call.name.starts_with('s'));
    let mut limit = lowerer.greatest(call.ty(), is_signed);
    if is_signed {
        let sign = lowerer.with_splat(Op::ASHR, value, (call.ty().element_bits() - 1).into());
        limit = lowerer.build().binary(Op::XOR, limit, sign);
    }
    let mut builder = lowerer.build();
    let shifted = builder.binary(Op::SHL, value, amount);
    let back = builder.binary(if is_signed { Op::ASHR } else { Op::LSHR }, shifted, amount);
    let fits = builder.compare(Op::EQ, back, value);
    one(builder.select(fits, shifted, limit))
}

pub fn three_way_comparison(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    if call.ty().element_bits() < 2 {
        return fail(call.at, "a three-way comparison needs a result of at least 2 bits");
    }
    let less = if call.name == "scmp" { Op::SLT } else { Op::ULT };
    let (minus_one, mut builder) = (lowerer.splat(call.ty(), u64::MAX), lowerer.build());
    let is_less = builder.compare(less, call.args[0], call.args[1]);
    let is_greater = builder.compare(less, call.args[1], call.args[0]);
    let zero_or_one = builder.op(Op::ZEXT, call.ty(), &[is_greater]);
    one(builder.select(is_less, minus_one, zero_or_one))
}

pub fn ldexp(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let mut exponent = call.args[1];
    if lowerer.func[exponent].ty.element_bits() > 32 {
        exponent = lowerer.with_splat(Op::SMIN, exponent, i32::MAX as u64);
        exponent = lowerer.with_splat(Op::SMAX, exponent, i32::MIN as u64);
    }
    let exponent = lowerer.build().resize(exponent, call.ty().with_element(Type::I32), Op::SEXT);
    Ok(lowerer.emit(Op::LDEXP, call, &[call.args[0], exponent], 0))
}

pub fn frexp(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let mut builder = lowerer.build();
    let mantissa = builder.flagged(Op::FREXP_MANT, call.flags, call.ty(), &call.args);
    let exponent = builder.op(Op::FREXP_EXP, call.ty().with_element(Type::I32), &call.args);
    Ok(smallvec![mantissa, builder.resize(exponent, call.results[1].ty, Op::SEXT)])
}

pub fn integer_power(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (ty, base) = (call.ty(), call.args[0]);
    let unit = lowerer.power_of_two(ty, 0, false);
    let Some(exponent) = lowerer.func.as_signed_constant(call.args[1]) else {
        let exponent = lowerer.broadcast(call.args[1], ty);
        let zero = lowerer.splat(lowerer.func[exponent].ty, 0);
        let mut builder = lowerer.build();
        let (magnitude, real) = (builder.op(Op::FABS, ty, &[base]), builder.op(Op::SITOFP, ty, &[exponent]));
        let power = builder.flagged(Op::POW, call.flags, ty, &[magnitude, real]);
        let signed = builder.binary(Op::COPYSIGN, power, base);
        let is_odd = builder.resize(exponent, ty.with_element(Type::I1), Op::ZEXT);
        let (power, is_zero) = (builder.select(is_odd, signed, power), builder.compare(Op::EQ, exponent, zero));
        return one(builder.select(is_zero, unit, power));
    };
    let mut multiply = |a, b| lowerer.build().flagged(Op::FMUL, call.flags, ty, &[a, b]);
    let (mut product, mut square, mut bits) = (None, base, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            product = Some(product.map_or(square, |product| multiply(product, square)));
        }
        bits >>= 1;
        if bits != 0 {
            square = multiply(square, square);
        }
    }
    let product = product.unwrap_or(unit);
    one(if exponent < 0 { lowerer.build().flagged(Op::FDIV, call.flags, ty, &[unit, product]) } else { product })
}

pub fn round_to_integer(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let op = if call.name.ends_with("round") { Op::ROUND } else { Op::RINT };
    let ty = lowerer.func[call.args[0]].ty;
    let rounded = lowerer.build().op(op, ty, &call.args);
    one(lowerer.build().op(Op::FPTOSI, call.ty(), &[rounded]))
}

pub fn saturating_conversion(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (value, ty, is_signed) = (call.args[0], call.ty(), call.name == "fptosi.sat");
    let (from, magnitude_bits) = (lowerer.func[value].ty, ty.element_bits() - u32::from(is_signed));
    let (zero, greatest) = (lowerer.splat(ty, 0), lowerer.greatest(ty, is_signed));
    let least = if is_signed { lowerer.with_splat(Op::XOR, greatest, u64::MAX) } else { zero };
    let upper = lowerer.power_of_two(from, magnitude_bits, false);
    let lower = if is_signed { lowerer.power_of_two(from, magnitude_bits, true) } else { lowerer.splat(from, 0) };
    let mut builder = lowerer.build();
    let mut result = builder.op(if is_signed { Op::FPTOSI } else { Op::FPTOUI }, ty, &[value]);
    for (op, a, b, bound) in
        [(Op::FOLE, upper, value, greatest), (Op::FOLE, value, lower, least), (Op::FUNO, value, value, zero)]
    {
        let is_outside = builder.compare(op, a, b);
        result = builder.select(is_outside, bound, result);
    }
    one(result)
}

/// Sums and products of floats go from the left unless they may be reassociated. The others are trees.
pub fn reduce(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let op = match &call.name["vector.reduce.".len()..] {
        "fmin" => Op::MINNUM,
        "fmax" => Op::MAXNUM,
        "fminimum" => Op::MINIMUM,
        "fmaximum" => Op::MAXIMUM,
        name => Op::from_name(name).unwrap_or(Op::ADD),
    };
    let last = call.args.len() - 1;
    let lanes = lowerer.typed(&call.operands[last], Type::is_vector, "a vector")?.lanes();
    let mut values = Parts::from_slice(&call.args[..last]);
    values.extend((0..lanes).map(|lane| lowerer.build().extract(call.args[last], lane)));
    let mut combine = |a, b| lowerer.build().flagged(op, call.flags, call.ty(), &[a, b]);
    if last == 1 && !call.flags.contains(Flags::REASSOC) {
        return Ok(values.into_iter().reduce(combine).into_iter().collect());
    }
    while values.len() > 1 {
        values = values.chunks(2).filter_map(|pair| pair.iter().copied().reduce(&mut combine)).collect();
    }
    Ok(values)
}
