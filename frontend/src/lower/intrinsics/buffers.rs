//! The buffer intrinsics. Their raw, struct, pointer and legacy forms all become the operations of one layout.

use super::{Action, Call, Row, one};
use crate::lower::{Lowerer, Parts};
use crate::syntax::fail;
use ranchero_ir::{Access, AccessFlags, AddressSpace, Args, AtomicOp, Op, Result, Type, Value};

/// The bit of a cache policy that makes the access volatile.
const VOLATILE: u64 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Raw,
    Struct,
    /// Before LLVM 19: an index, one offset, and a flag for each bit of the policy.
    Legacy,
}

/// The form, whether the resource is a pointer, and the operation, from the name after `amdgcn.`.
fn parse(name: &str) -> Option<(Form, bool, Op)> {
    let (form, rest) = match name.split_once('.')? {
        ("raw", rest) => (Form::Raw, rest),
        ("struct", rest) => (Form::Struct, rest),
        _ => (Form::Legacy, name),
    };
    let op = match rest.strip_prefix("ptr.").unwrap_or(rest) {
        "buffer.load" | "atomic.buffer.load" => Op::BUFFER_LOAD,
        "buffer.load.format" => Op::BUFFER_LOAD_FORMAT,
        "tbuffer.load" => Op::TYPED_BUFFER_LOAD,
        "buffer.store" => Op::BUFFER_STORE,
        "buffer.store.format" => Op::BUFFER_STORE_FORMAT,
        "tbuffer.store" => Op::TYPED_BUFFER_STORE,
        "buffer.atomic.cmpswap" => Op::BUFFER_CMPXCHG,
        "buffer.load.lds" if form != Form::Legacy => Op::BUFFER_LOAD_TO_LDS,
        other if other.rsplit_once('.')?.0 == "buffer.atomic" && atomic_op(other).is_some() => Op::BUFFER_ATOMIC,
        _ => return None,
    };
    Some((form, rest.starts_with("ptr."), op))
}

pub fn row(name: &str) -> Option<Row> {
    parse(name).map(|_| ("*", Action::Expand(buffer)))
}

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

fn pattern(call: &Call, form: Form, is_pointer: bool, op: Op) -> String {
    let (results, data) = match op {
        Op::BUFFER_LOAD | Op::BUFFER_LOAD_FORMAT | Op::TYPED_BUFFER_LOAD if call.results.len() == 2 => ("xi", ""),
        Op::BUFFER_LOAD | Op::BUFFER_LOAD_FORMAT | Op::TYPED_BUFFER_LOAD => ("x", ""),
        Op::BUFFER_ATOMIC => ("T", "T"),
        Op::BUFFER_CMPXCHG => ("T", "TT"),
        Op::BUFFER_LOAD_TO_LDS => ("", ""),
        _ => ("", "x"),
    };
    let is_typed = matches!(op, Op::TYPED_BUFFER_LOAD | Op::TYPED_BUFFER_STORE);
    let address = match form {
        Form::Legacy if is_typed => "iiii#i#i#b#b#",
        Form::Legacy if matches!(op, Op::BUFFER_ATOMIC | Op::BUFFER_CMPXCHG) => "iib#",
        Form::Legacy => "iib#b#",
        Form::Raw if op == Op::BUFFER_LOAD_TO_LDS => "pi#iii#i#",
        Form::Struct if op == Op::BUFFER_LOAD_TO_LDS => "pi#iiii#i#",
        Form::Raw if is_typed => "iii#i#",
        Form::Struct if is_typed => "iiii#i#",
        Form::Raw => "iii#",
        Form::Struct => "iiii#",
    };
    format!("{results}={data}{}{address}", if is_pointer { 'P' } else { 'r' })
}

fn buffer(lowerer: &mut Lowerer, call: &Call) -> Result<Parts> {
    let (form, is_pointer, op) = parse(&call.name["amdgcn.".len()..]).expect("the row was found by this name");
    lowerer.check_pattern(call, &pattern(call, form, is_pointer, op))?;
    let data_count = match op {
        Op::BUFFER_CMPXCHG => 2,
        Op::BUFFER_STORE | Op::BUFFER_STORE_FORMAT | Op::TYPED_BUFFER_STORE | Op::BUFFER_ATOMIC => 1,
        _ => 0,
    };
    let (mut data, mut rest) = (Args::from_slice(&call.args[..data_count]), &call.args[data_count + 1..]);
    let mut bytes = data.first().map_or(call.ty(), |&value| lowerer.func[value].ty).bytes();
    if op == Op::BUFFER_LOAD_TO_LDS {
        data.extend([rest[0], rest[1], rest[rest.len() - 2]]);
        (bytes, rest) = (lowerer.immediate(rest[1]) as u32, &rest[2..]);
    }
    let zero = lowerer.build().i32(0);
    let (index, rest) = if form == Form::Raw { (zero, rest) } else { (rest[0], &rest[1..]) };
    let number = |value: Value| lowerer.immediate(value);
    let is_typed = matches!(op, Op::TYPED_BUFFER_LOAD | Op::TYPED_BUFFER_STORE);
    let (scalar_offset, added, format, policy) = match (form, rest) {
        (Form::Legacy, &[_, slc]) => (zero, 0, 0, number(slc) << 1),
        (Form::Legacy, &[_, glc, slc]) => (zero, 0, 0, number(glc) | number(slc) << 1),
        (Form::Legacy, &[_, scalar, added, data_format, number_format, glc, slc]) => {
            (scalar, number(added), number(data_format) | number(number_format) << 4, number(glc) | number(slc) << 1)
        }
        _ => (rest[1], 0, if is_typed { number(rest[2]) } else { 0 }, number(rest[rest.len() - 1])),
    };
    if !(1..=16).contains(&bytes) {
        return fail(call.at, "a buffer operation moves 1 to 16 bytes");
    }
    let mut access = Access::new(AddressSpace::GLOBAL, bytes, 1);
    access.atomic_op = atomic_op(call.name).unwrap_or(access.atomic_op);
    access.flags.set(AccessFlags::VOLATILE, policy & VOLATILE != 0 || call.name.contains("atomic.buffer"));
    let has_index = form == Form::Struct || index != zero;
    let mut builder = lowerer.build();
    let offset = if added == 0 { rest[0] } else { builder.binary_constant(Op::ADD, rest[0], added) };
    let mut args =
        Args::from_slice(&[builder.bitcast(call.args[data_count], Type::dwords(4)), index, offset, scalar_offset]);
    args.extend([has_index.into(), policy & !VOLATILE, format].map(|bits| builder.i32(bits as u32)));
    args.extend(data);
    let access = lowerer.func.accesses.push(access);
    Ok(lowerer.emit(op, call, &args, access.as_u32().into()))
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
