//! The buffer intrinsics. Their raw, struct, pointer and legacy forms all become the operations of one layout.

use super::{Call, one};
use crate::lower::{Lowerer, Parts};
use ranchero_ir::{AtomicOp, Op, Result, Type};

/// The operation that the last word of an intrinsic's name stands for.
pub fn atomic_op(name: &str) -> Option<AtomicOp> {
    match name.rsplit('.').next()? {
        "swap" => Some(AtomicOp::Exchange),
        "smin" => Some(AtomicOp::Min),
        "smax" => Some(AtomicOp::Max),
        "inc" => Some(AtomicOp::Increment),
        "dec" => Some(AtomicOp::Decrement),
        word @ ("add" | "sub" | "and" | "or" | "xor" | "umin" | "umax" | "fadd" | "fmin" | "fmax") => {
            AtomicOp::from_name(word)
        }
        _ => None,
    }
}

/// From a base address, a stride, a count of records, and the last word.
pub fn make_resource(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    lowerer.typed(&call.operands[0], |ty| ty.bits() == 64, "a pointer of 64 bits")?;
    let mut builder = lowerer.build();
    let base = builder.bitcast(call.args[0], Type::I64);
    let (low, high) = (builder.op(Op::TRUNC, Type::I32, &[base]), builder.op(Op::HIGH, Type::I32, &[base]));
    let stride = builder.op(Op::ZEXT, Type::I32, &[call.args[1]]);
    let (high, stride) = (builder.binary_constant(Op::AND, high, 0xffff), builder.binary_constant(Op::SHL, stride, 16));
    let words =
        [low, builder.binary(Op::OR, high, stride), builder.resize(call.args[2], Type::I32, Op::ZEXT), call.args[3]];
    let resource = builder.op(Op::BUILD, Type::dwords(4), &words);
    one(builder.bitcast(resource, call.ty()))
}
