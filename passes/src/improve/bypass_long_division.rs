//! A 64-bit division takes over a hundred instructions, and its operands are mostly sizes and indices that fit in 32
//! bits. This pass tests for that, and then divides in 32 bits.

use crate::edit::{expand_into_regions, mentions};
use ranchero_ir::{Builder, Function, Inst, Op, Result, Type, Value};

fn is_long_division(inst: &Inst) -> bool {
    inst.ty == Type::I64 && matches!(inst.op, Op::UDIV | Op::UREM | Op::SDIV | Op::SREM)
}

pub fn bypass_long_division(func: &mut Function) -> Result<()> {
    if !mentions(func, is_long_division) {
        return Ok(());
    }
    let is_wanted = |func: &Function, value: Value| {
        let inst = &func[value];
        // A product is divided in modular arithmetic, which chose 64 bits because it needs them.
        let is_large = |&arg: &Value| {
            func.as_constant(arg).is_some_and(|bits| bits >> 32 != 0) || arg == inst.args[0] && func[arg].op == Op::MUL
        };
        is_long_division(inst) && func[inst.args[1]].op != Op::CONST && !inst.args.iter().any(is_large)
    };
    expand_into_regions(func, is_wanted, |b, value| Ok(Some(bypass(b, b.func[value].clone()))))
}

fn fits_a_dword(func: &Function, value: Value) -> bool {
    let inst = &func[value];
    let constant = |index: usize| func.as_constant(inst.args[index]);
    match inst.op {
        Op::ZEXT => true,
        Op::CONST => inst.imm >> 32 == 0,
        Op::AND => constant(1).is_some_and(|mask| mask >> 32 == 0),
        Op::LSHR => constant(1).is_some_and(|amount| amount >= 32),
        _ => false,
    }
}

fn bypass(b: &mut Builder, division: Inst) -> Value {
    let operands = [division.args[0], division.args[1]];
    let [dividend_high, divisor_high] = operands.map(|operand| b.op(Op::HIGH, Type::I32, &[operand]));
    let (either, zero) = (b.binary(Op::OR, dividend_high, divisor_high), b.i32(0));
    let is_short = b.compare(Op::EQ, either, zero);
    let is_quotient = matches!(division.op, Op::UDIV | Op::SDIV);
    let halves = operands.map(|operand| b.resize(operand, Type::I32, Op::ZEXT));
    let short_op = if is_quotient { Op::UDIV } else { Op::UREM };
    // A long divisor is then greater than the dividend, so no long division is needed at all.
    if matches!(division.op, Op::UDIV | Op::UREM) && fits_a_dword(b.func, operands[0]) {
        let half = b.op(short_op, Type::I32, &halves);
        let half = b.select(is_short, half, if is_quotient { zero } else { halves[0] });
        return b.op(Op::ZEXT, Type::I64, &[half]);
    }
    let [short, long, join] = [(); 3].map(|()| b.func.new_block());
    b.branch(is_short, short, long);

    b.block = short;
    let half = b.op(short_op, Type::I32, &halves);
    let short_result = b.op(Op::ZEXT, Type::I64, &[half]);
    b.jump(join);

    b.block = long;
    let long_result = b.push(division);
    b.jump(join);

    b.block = join;
    b.op(Op::PHI, Type::I64, &[short_result, long_result])
}
