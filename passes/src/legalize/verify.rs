//! Checks that a function is in Legal form: that it has only the types, operations and accesses that the rules handle.

use super::make_reducible::is_reducible;
use crate::target::Target;
use ranchero_ir::{Error, Function, Inst, Location, NoMachine, Op, Result, Type, Value};

pub fn verify_legal(func: &Function, target: &dyn Target) -> Result<()> {
    ranchero_ir::verify(func, &NoMachine)?;
    if !is_reducible(func) {
        return Err(Error::internal(Location::default(), "the control flow is irreducible"));
    }
    func.insts().try_for_each(|value| match problem(func, value, target) {
        Some(problem) => {
            Err(Error::internal(func[value].location, format!("{problem}: {}", func.inst_text(value, &NoMachine))))
        }
        None => Ok(()),
    })
}

fn problem(func: &Function, value: Value, target: &dyn Target) -> Option<&'static str> {
    let inst = &func[value];
    let op = inst.op;
    let mut types = inst.args.iter().map(|&arg| func[arg].ty).chain([inst.ty]);
    match op {
        Op::SWITCH
        | Op::MEMCPY
        | Op::MEMMOVE
        | Op::MEMSET
        | Op::SHUFFLE
        | Op::INSERT
        | Op::PTRADD
        | Op::ADDRSPACECAST => Some("this operation is not lowered"),
        Op::EXTRACT if func.as_constant(inst.args[1]).is_none() => Some("the index is no constant"),
        Op::SHL | Op::LSHR | Op::ASHR if !inst.ty.is_vector() && func[inst.args[1]].ty != Type::I32 => {
            Some("the shift amount is no i32")
        }
        Op::LOAD | Op::STORE if !fits_access(func, value, target) => Some("no one instruction does this access"),
        Op::ATOMIC | Op::CMPXCHG if !target.has_atomic(op, inst.ty, func.access(value)) => {
            Some("the target lacks this atomic")
        }
        _ if !types.all(|ty| takes_type(func, inst, ty, target)) => Some("a type is not legal for this operation"),
        _ => None,
    }
}

fn fits_access(func: &Function, value: Value, target: &dyn Target) -> bool {
    let (inst, access) = (&func[value], func.access(value));
    let ty = inst.args.get(1).map_or(inst.ty, |&data| func[data].ty);
    // Merging makes wider loads of memory that all lanes read at one address.
    let is_scalar_load = inst.op == Op::LOAD && access.bytes > 16 && access.align >= 4;
    ty.bytes() == access.bytes.max(4)
        && (is_scalar_load || target.widest_access(access, inst.op == Op::STORE) == access.bytes)
}

fn takes_type(func: &Function, inst: &Inst, ty: Type, target: &dyn Target) -> bool {
    let op = inst.op;
    // Any value may leave a divergent loop, through phis that only hand it on.
    let origin = |value: Value| {
        let earlier = |&value: &Value| (func[value].op == Op::PHI).then(|| func[value].args[0]);
        std::iter::successors(Some(value), earlier).take(func.layout.len() + 1).last()
    };
    let hands_on = || inst.args.iter().all(|&arg| origin(arg) == origin(inst.args[0]));
    let computes = op.is_lanewise() || (op == Op::PHI && (matches!(ty, Type::I32 | Type::F32) || !hands_on()));
    match ty {
        _ if ty.is_pointer() => false,
        Type::V2I16 | Type::V2F16 if computes => target.is_packed(if op == Op::PHI { Op::BUILD } else { op }, ty),
        _ if ty.is_vector() => !computes,
        Type::I1 => {
            let is_logic = matches!(op, Op::AND | Op::OR | Op::XOR | Op::SELECT | Op::PHI | Op::ZEXT | Op::SEXT);
            let is_test = (Op::EQ..=Op::FCLASS).contains(&op) && func[inst.args[0]].ty != Type::I1;
            !computes || is_logic || is_test
        }
        _ if !ty.is_int() || ty == Type::I32 || ty.bits() == target.widest_integer() => true,
        _ => ty.bits() < 32 && (!computes || matches!(op, Op::TRUNC | Op::ZEXT | Op::SEXT | Op::ANYEXT)),
    }
}
