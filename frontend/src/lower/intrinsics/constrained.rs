//! `llvm.experimental.constrained.*`. The GPU raises no float exceptions, and a rounding mode is only a claim about
//! the mode in force, so each is its plain operation with no fast-math flags.

use super::{Action, Call, Row, expansions, one};
use crate::lower::{Lowerer, Parts};
use crate::parse::predicate;
use crate::syntax::{Cast, fail};
use ranchero_ir::{Flags, Op, Result};

const PREFIX: &str = "experimental.constrained.";

pub fn row(name: &str) -> Option<Row> {
    let pattern = match name {
        "fcmp" | "fcmps" => return Some(("B=FFmm", Action::Expand(comparison))),
        "ldexp" => return Some(("F=FJmm", Action::Expand(expansions::ldexp))),
        "fptosi" | "fptoui" | "fpext" => return Some(("x=xm", Action::Expand(conversion))),
        "sitofp" | "uitofp" | "fptrunc" => return Some(("x=xmm", Action::Expand(conversion))),
        "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "pow" => "F=FFmm",
        "fma" | "fmuladd" => "F=FFFmm",
        "sqrt" | "sin" | "cos" | "exp" | "exp2" | "log" | "log2" | "log10" | "rint" | "nearbyint" => "F=Fmm",
        "floor" | "ceil" | "round" | "roundeven" | "trunc" => "F=Fm",
        "minnum" | "maxnum" | "minimum" | "maximum" => "F=FFm",
        _ => return None,
    };
    Some((pattern, Action::Expand(arithmetic)))
}

fn operation(call: &Call) -> Op {
    match &call.name[PREFIX.len()..] {
        "trunc" => Op::FTRUNC,
        name => Op::from_name(name).unwrap_or(Op::RINT),
    }
}

fn arithmetic(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    one(lowerer.build().op(operation(call), call.ty(), &call.args))
}

fn conversion(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (cast, from) = (Cast::Plain(operation(call)), lowerer.func[call.args[0]].ty);
    if cast.is_valid(from, call.ty()) { arithmetic(lowerer, call) } else { cast.refuse(from, call.ty(), call.at) }
}

fn comparison(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let operand = &call.operands[2];
    match lowerer.source.string(operand.atom).and_then(|name| predicate(true, &name)) {
        Some(predicate) => one(lowerer.compare(predicate, Flags::empty(), call.args[0], call.args[1])),
        None => fail(operand.at, "expected the name of a float predicate"),
    }
}
