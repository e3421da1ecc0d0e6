//! Rewrites `frem` as a long division of the mantissas, a bit at a time. Every step is exact, and so is the result.
//! An `frem` that may be approximate is left to the rules. Vectors are scalars by now.

use crate::edit::{build_loop, expand_into_regions, mentions};
use ranchero_ir::meaning::from_f64;
use ranchero_ir::{Builder, Flags, Function, Inst, Op, Result, Type, Value};

pub fn expand_float_remainder(func: &mut Function) -> Result<()> {
    let is_exact = |inst: &Inst| inst.op == Op::FREM && !inst.flags.contains(Flags::AFN);
    if !mentions(func, is_exact) {
        return Ok(());
    }
    let expand = |b: &mut Builder, value: Value| {
        let (ty, args) = (b.func[value].ty, [0, 1].map(|index| b.func[value].args[index]));
        if ty.bits() >= 32 {
            return Ok(Some(remainder(b, args)));
        }
        let widened = args.map(|arg| b.op(Op::FPEXT, Type::F32, &[arg]));
        let result = remainder(b, widened);
        Ok(Some(b.op(Op::FPTRUNC, ty, &[result])))
    };
    expand_into_regions(func, |func, value| is_exact(&func[value]), expand)
}

fn remainder(b: &mut Builder, operands: [Value; 2]) -> Value {
    let ty = b.func[operands[0]].ty;
    let [zero, infinity, nan] = [0.0, f64::INFINITY, f64::NAN].map(|value| b.func.constant(ty, from_f64(ty, value)));
    let sizes = operands.map(|operand| b.op(Op::FABS, ty, &[operand]));
    let [dividend, divisor] = sizes.map(|size| b.op(Op::FREXP_MANT, ty, &[size]));
    let [upper, lower] = sizes.map(|size| b.op(Op::FREXP_EXP, Type::I32, &[size]));
    let (is_finite, has_divisor) = (b.compare(Op::FOLT, sizes[0], infinity), b.compare(Op::FOLT, zero, sizes[1]));
    let is_defined = b.binary(Op::AND, is_finite, has_divisor);
    let is_reduced = b.compare(Op::FOLE, sizes[1], sizes[0]);
    let has_steps = b.binary(Op::AND, is_defined, is_reduced);
    let (distance, none) = (b.binary(Op::SUB, upper, lower), b.i32(0));
    let steps = b.select(has_steps, distance, none);
    let [doubled, _] = build_loop(b, [dividend, steps], |b, [rest, steps]| {
        let (fits, less) = (b.compare(Op::FOLE, divisor, rest), b.binary(Op::FSUB, rest, divisor));
        let rest = b.select(fits, less, rest);
        let next = [b.binary(Op::FADD, rest, rest), b.binary_constant(Op::SUB, steps, 1)];
        (next, b.compare(Op::SLT, none, steps))
    });
    let scale = b.binary_constant(Op::SUB, lower, 1);
    let size = b.op(Op::LDEXP, ty, &[doubled, scale]);
    let signed = b.binary(Op::COPYSIGN, size, operands[0]);
    let result = b.select(is_reduced, signed, operands[0]);
    b.select(is_defined, result, nan)
}
