//! The intrinsics that belong to no target.

use super::{Action, Call, Row, constrained, expansions, named, one};
use crate::lower::{Lowerer, Parts};
use crate::syntax::{Attribute, fail};
use ranchero_ir::{Access, AccessFlags, Flags, Op, Result, Type};
use smallvec::smallvec;

pub fn row(name: &str) -> Option<Row> {
    use Action::{Expand, Identity, Nothing};
    let op = |pattern, op| (pattern, Action::Op(op));
    Some(match name {
        "umin" | "umax" | "smin" | "smax" => named(name, "I=II")?,
        "ctpop" | "bitreverse" => named(name, "I=I")?,
        "fshl" | "fshr" => named(name, "I=III")?,
        "uadd.sat" => op("I=II", Op::UADD_SAT),
        "sadd.sat" => op("I=II", Op::SADD_SAT),
        "usub.sat" => op("I=II", Op::USUB_SAT),
        "ssub.sat" => op("I=II", Op::SSUB_SAT),
        "bswap" => ("I=I", Expand(swap_bytes)),
        "abs" | "ctlz" | "cttz" => ("I=Ib#", Expand(with_poison_flag)),
        "uadd.with.overflow" | "sadd.with.overflow" | "usub.with.overflow" | "ssub.with.overflow"
        | "umul.with.overflow" | "smul.with.overflow" => ("IB=II", Expand(expansions::with_overflow)),
        "ushl.sat" | "sshl.sat" => ("I=II", Expand(expansions::saturating_shift)),
        "ucmp" | "scmp" => ("J=II", Expand(expansions::three_way_comparison)),

        "fabs" | "canonicalize" | "sqrt" | "floor" | "ceil" | "rint" | "round" | "exp" | "exp2" | "exp10" | "log"
        | "log2" | "log10" | "sin" | "cos" => named(name, "F=F")?,
        "copysign" | "minnum" | "maxnum" | "minimum" | "maximum" | "pow" => named(name, "F=FF")?,
        "fma" | "fmuladd" => named(name, "F=FFF")?,
        "trunc" => op("F=F", Op::FTRUNC),
        "nearbyint" | "roundeven" => op("F=F", Op::RINT),
        "minimumnum" => op("F=FF", Op::MINNUM),
        "maximumnum" => op("F=FF", Op::MAXNUM),
        "is.fpclass" => op("B=Fi#", Op::FCLASS),
        "arithmetic.fence" => op("F=F", Op::FREEZE),
        "ldexp" => ("F=FJ", Expand(expansions::ldexp)),
        "frexp" => ("FJ=F", Expand(expansions::frexp)),
        "powi" => ("F=Fn", Expand(expansions::integer_power)),
        "sincos" => ("FF=F", Expand(sine_and_cosine)),
        "lround" | "llround" | "lrint" | "llrint" => ("J=F", Expand(expansions::round_to_integer)),
        "fptoui.sat" | "fptosi.sat" => ("J=F", Expand(expansions::saturating_conversion)),
        "convert.from.fp16" => ("e=s", Expand(from_half_bits)),
        "convert.to.fp16" => ("s=e", Expand(to_half_bits)),
        "vector.reduce.add" | "vector.reduce.mul" | "vector.reduce.and" | "vector.reduce.or" | "vector.reduce.xor"
        | "vector.reduce.umin" | "vector.reduce.umax" | "vector.reduce.smin" | "vector.reduce.smax" => {
            ("E=I", Expand(expansions::reduce))
        }
        "vector.reduce.fmin" | "vector.reduce.fmax" | "vector.reduce.fminimum" | "vector.reduce.fmaximum" => {
            ("E=F", Expand(expansions::reduce))
        }
        "vector.reduce.fadd" | "vector.reduce.fmul" => ("E=EF", Expand(expansions::reduce)),

        "memcpy" | "memcpy.inline" | "memmove" => ("=ppnb#", Expand(block_operation)),
        "memset" | "memset.inline" => ("=pcnb#", Expand(block_operation)),
        "ptrmask" => ("T=TJ", Expand(mask_pointer)),
        "stacksave" => op("p=", Op::STACK_SAVE),
        "stackrestore" => op("=p", Op::STACK_RESTORE),
        "returnaddress" => ("p=i#", Expand(return_address)),
        "trap" => op("=", Op::TRAP),
        "ubsantrap" => ("=c#", Expand(|lowerer, call| Ok(lowerer.emit(Op::TRAP, call, &[], 0)))),
        "debugtrap" => op("=", Op::DEBUG_TRAP),
        "readcyclecounter" => op("l=", Op::S_MEMTIME),
        "readsteadycounter" => op("l=", Op::S_MEMREALTIME),

        "is.constant" => ("b=x", Expand(is_constant)),
        "objectsize" => ("n=pb#b#b#", Expand(unknown_size)),
        "expect" => ("T=TT", Identity),
        "expect.with.probability" => ("T=TTe#", Identity),
        "ssa.copy" | "launder.invariant.group" | "strip.invariant.group" => ("T=T", Identity),
        "annotation" => ("T=Tppi", Identity),
        "ptr.annotation" => ("T=Tppip", Identity),
        "assume" => ("=b", Nothing),
        "lifetime.start"
        | "lifetime.end"
        | "invariant.start"
        | "invariant.end"
        | "experimental.noalias.scope.decl"
        | "dbg.value"
        | "dbg.declare"
        | "dbg.label"
        | "dbg.assign"
        | "dbg.addr"
        | "donothing"
        | "sideeffect"
        | "prefetch"
        | "var.annotation"
        | "pseudoprobe"
        | "fake.use" => ("*", Nothing),
        _ => return constrained::row(name.strip_prefix("experimental.constrained.")?),
    })
}

fn swap_bytes(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    if !call.ty().element_bits().is_multiple_of(16) {
        return fail(call.at, "`llvm.bswap` needs an even number of bytes");
    }
    Ok(lowerer.emit(Op::BSWAP, call, &call.args, 0))
}

fn with_poison_flag(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let op = match call.name {
        "abs" => Op::ABS,
        "ctlz" => Op::CTLZ,
        _ => Op::CTTZ,
    };
    let flags = if op != Op::ABS && lowerer.immediate(call.args[1]) == 1 { Flags::EXACT } else { Flags::empty() };
    one(lowerer.build().flagged(op, flags, call.ty(), &call.args[..1]))
}

fn sine_and_cosine(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    Ok([Op::SIN, Op::COS]
        .into_iter()
        .map(|op| lowerer.build().flagged(op, call.flags, call.ty(), &call.args))
        .collect())
}

fn from_half_bits(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    if call.ty().bits() <= 16 {
        return fail(call.at, "`llvm.convert.from.fp16` gives a `float` or a `double`");
    }
    let half = lowerer.build().bitcast(call.args[0], Type::F16);
    one(lowerer.build().op(Op::FPEXT, call.ty(), &[half]))
}

fn to_half_bits(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    lowerer.typed(&call.operands[0], |ty| ty.bits() > 16, "a `float` or a `double`")?;
    let half = lowerer.build().op(Op::FPTRUNC, Type::F16, &call.args);
    one(lowerer.build().bitcast(half, Type::I16))
}

fn block_operation(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (op, pointers) = match call.name {
        "memmove" => (Op::MEMMOVE, 2),
        "memset" | "memset.inline" => (Op::MEMSET, 1),
        _ => (Op::MEMCPY, 2),
    };
    let bytes = lowerer.func.as_constant(call.args[2]).and_then(|bytes| bytes.try_into().ok()).unwrap_or(0);
    let first = lowerer.func.accesses.next_key();
    for (operand, &pointer) in call.operands.iter().zip(&call.args).take(pointers) {
        let mut access = Access::new(lowerer.func[pointer].ty.address_space(), bytes, 1);
        access.flags.set(AccessFlags::VOLATILE, lowerer.immediate(call.args[3]) == 1);
        for attribute in lowerer.reader.syntax.attributes(operand.attributes) {
            if let Attribute::Align(align) = attribute {
                access.align = *align;
            }
        }
        lowerer.func.accesses.push(access);
    }
    Ok(lowerer.emit(op, call, &call.args[..3], first.as_u32().into()))
}

fn mask_pointer(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let ty = lowerer.typed(&call.operands[0], Type::is_pointer, "a pointer")?;
    let mut builder = lowerer.build();
    let (bits, mask) =
        (builder.bitcast(call.args[0], ty.as_int()), builder.resize(call.args[1], ty.as_int(), Op::ZEXT));
    let masked = builder.binary(Op::AND, bits, mask);
    one(builder.bitcast(masked, ty))
}

fn return_address(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    if lowerer.func.signature.convention.is_entry() || lowerer.immediate(call.args[0]) != 0 {
        return one(lowerer.splat(call.ty(), 0));
    }
    Ok(lowerer.emit(Op::RETURN_ADDRESS, call, &[], 0))
}

fn is_constant(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let is_constant = lowerer.func.as_constant(call.args[0]).is_some();
    Ok(smallvec![lowerer.func.constant(Type::I1, is_constant.into())])
}

/// The second argument asks for a lower bound, not an upper one.
fn unknown_size(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let bound = if lowerer.immediate(call.args[1]) == 1 { 0 } else { u64::MAX };
    one(lowerer.splat(call.ty(), bound))
}
