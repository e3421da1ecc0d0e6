//! The types that each generic operation takes and gives, once a function is legal.

use ranchero_ir::{Op, Type};

const V2I32: Type = Type::dwords(2);
const V4I32: Type = Type::dwords(4);
const INTEGERS: &[Type] = &[Type::I32, Type::I64];
const CONTAINERS: &[Type] = &[Type::I32, Type::I64, Type::I16, Type::I8, Type::I1];
const FLOATS: &[Type] = &[Type::F32, Type::F64, Type::F16, Type::BF16];
const ANY_FLOATS: &[Type] = &[Type::F32, Type::F64, Type::F16, Type::BF16, Type::V2F16];
const VECTORS: &[Type] =
    &[Type::V2I16, Type::V2F16, V2I32, Type::F32.vector(2), Type::I16.vector(4), Type::I16.vector(8), V4I32];

/// The types that a rule is tried on, unless it names another.
pub fn usual_types() -> impl Iterator<Item = Type> {
    [CONTAINERS, FLOATS, VECTORS].into_iter().flatten().copied()
}

/// The types that the operands may have, for a result of this type. `None` for an operation whose types are not known.
pub fn operand_types(op: Op, ty: Type, arity: usize) -> Option<Vec<Vec<Type>>> {
    let each = |from: &[Type], shape: &dyn Fn(Type) -> Option<Vec<Type>>| -> Vec<Vec<Type>> {
        from.iter().filter_map(|&operand| shape(operand)).collect()
    };
    let when = |holds: bool, types: &[Type]| if holds { vec![types.to_vec()] } else { Vec::new() };
    let same = |results: &[Type]| when(results.contains(&ty), &vec![ty; arity]);
    let from = |results: &[Type], operands: &[Type], holds: fn(Type, Type) -> bool| {
        each(operands, &|operand| (results.contains(&ty) && holds(operand, ty)).then(|| vec![operand; arity]))
    };
    let is_in = |first: Op, last: Op| (first..=last).contains(&op);
    let all: Vec<Type> = usual_types().collect();
    let packed = [Type::I32, Type::V2I16, Type::V2F16];
    let options = match op {
        Op::FREEZE | Op::COPY => vec![vec![ty]],
        Op::SELECT => when(ty.bits() <= 64, &[Type::I1, ty, ty]),
        Op::AND | Op::OR | Op::XOR => same(&[Type::I32, Type::I64, Type::I1, Type::V2I16]),
        Op::SHL | Op::LSHR | Op::ASHR if ty != Type::V2I16 => when(INTEGERS.contains(&ty), &[ty, Type::I32]),
        Op::ADD | Op::SUB | Op::MUL | Op::SHL | Op::LSHR | Op::ASHR => same(&[Type::I32, Type::I64, Type::V2I16]),
        _ if is_in(Op::UMIN, Op::SSUB_SAT) => same(&[Type::I32, Type::I64, Type::V2I16]),
        _ if is_in(Op::ADD, Op::BITREVERSE) => same(INTEGERS),
        _ if op.is_integer_comparison() => from(&[Type::I1], INTEGERS, |_, _| true),
        _ if op.is_float_comparison() => from(&[Type::I1], FLOATS, |_, _| true),
        Op::FCLASS => each(FLOATS, &|operand| (ty == Type::I1).then(|| vec![operand, Type::I32])),
        Op::FADD | Op::FSUB | Op::FMUL | Op::FMA | Op::FMULADD | Op::FNEG | Op::FABS => same(ANY_FLOATS),
        Op::CANONICALIZE | Op::MINNUM | Op::MAXNUM => same(ANY_FLOATS),
        Op::LDEXP | Op::TRIG_PREOP => when(FLOATS.contains(&ty), &[ty, Type::I32]),
        Op::FREXP_EXP | Op::HARDWARE_FREXP_EXP => from(&[Type::I32, Type::I16], FLOATS, |_, _| true),
        _ if is_in(Op::FADD, Op::COS) => same(FLOATS),
        Op::TRUNC => from(CONTAINERS, CONTAINERS, |from, to| from.bits() > to.bits()),
        Op::ZEXT | Op::SEXT | Op::ANYEXT => from(CONTAINERS, CONTAINERS, |from, to| from.bits() < to.bits()),
        Op::FPTRUNC => from(FLOATS, FLOATS, |from, to| from.bits() > to.bits()),
        Op::FPEXT => from(FLOATS, FLOATS, |from, to| from.bits() < to.bits()),
        Op::FPTOUI | Op::FPTOSI => from(&[Type::I32, Type::I64, Type::I1], FLOATS, |_, _| true),
        Op::UITOFP | Op::SITOFP => from(FLOATS, &[Type::I32, Type::I64, Type::I1], |_, _| true),
        Op::BITCAST => each(&all, &|operand| (operand.bits() == ty.bits()).then(|| vec![operand])),
        Op::PAIR => when(ty == Type::I64, &[Type::I32; 2]),
        Op::HIGH => when(ty == Type::I32, &[Type::I64]),
        Op::BUILD => when(ty.is_vector(), &vec![ty.element(); ty.lanes() as usize]),
        Op::EXTRACT => each(VECTORS, &|vector| (vector.element() == ty).then(|| vec![vector, Type::I32])),
        Op::PROJECT => each(&FLOATS[..2], &|operand| (ty == Type::I1).then(|| vec![operand, Type::I32])),
        Op::UMUL24 | Op::SMUL24 | Op::UBFE | Op::SBFE => same(&[Type::I32]),
        _ if is_in(Op::MULHI_U24, Op::MSAD_U8) => same(&[Type::I32]),
        Op::DIV_FMAS => when(FLOATS[..2].contains(&ty), &[ty, ty, ty, Type::I1]),
        Op::DIV_SCALE | Op::RSQ_CLAMP => same(&FLOATS[..2]),
        _ if is_in(Op::NATIVE_RCP, Op::FRACT) || is_in(Op::FMED3, Op::DIV_FIXUP) => same(&FLOATS[..3]),
        Op::FMAD_FTZ => same(&[Type::F32, Type::F16]),
        _ if is_in(Op::FMUL_LEGACY, Op::CUBE_TC) => same(&[Type::F32]),
        Op::CVT_PKRTZ | Op::CVT_PKNORM_I16 | Op::CVT_PKNORM_U16 => when(packed.contains(&ty), &[Type::F32; 2]),
        Op::CVT_PK_I16 | Op::CVT_PK_U16 => when(packed.contains(&ty), &[Type::I32; 2]),
        Op::CVT_PK_U8 => when(ty == Type::I32, &[Type::F32, Type::I32, Type::I32]),
        _ => return None,
    };
    let is_trig = |types: &Vec<Type>| op != Op::TRIG_PREOP || types[0] == Type::F64;
    Some(options.into_iter().filter(|types| types.len() == arity && is_trig(types)).collect())
}

/// Whether a result may build this. It has more freedom than the function that a pattern meets: a shift's amount
/// may be as wide as its value, and a reinterpretation may have any type.
pub fn can_build(op: Op, ty: Type, operands: &[Type]) -> Option<bool> {
    Some(match (op, operands) {
        (Op::BITCAST, [from]) => from.bits() == ty.bits(),
        (Op::EXTRACT, [from, Type::I32]) => from.is_vector() && from.element() == ty,
        (Op::SHL | Op::LSHR | Op::ASHR, [Type::I64, Type::I64]) => ty == Type::I64,
        (Op::TRUNC | Op::ZEXT | Op::SEXT | Op::ANYEXT, [from]) if *from == ty => ty.is_int(),
        _ => operand_types(op, ty, operands.len())?.iter().any(|types| types == operands),
    })
}

/// The operands' types and the result's, in each way that the operation can be used on the usual types.
pub fn signatures(op: Op, arity: usize) -> Vec<(Vec<Type>, Type)> {
    let with_result = |ty: Type| operand_types(op, ty, arity).into_iter().flatten().map(move |operands| (operands, ty));
    usual_types().flat_map(with_result).collect()
}
