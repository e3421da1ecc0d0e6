//! Turns loads at fixed places of the arguments and of the other constant buffers into pure operations,
//! since an ALU instruction reads those as operands.

use super::space;
use ranchero_ir::{AccessFlags, Builder, Function, Op, Result, Rewrite, Type, Value};
use ranchero_r600_isa::Locks;
use smallvec::SmallVec;

pub fn read_constant_buffers(func: &mut Function) -> Result<()> {
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        Ok(match inst.op {
            Op::KERNARG_POINTER => Rewrite::Replace(b.i32(0)),
            Op::ADD if inst.ty == Type::I32 => match [0, 1].map(|index| b.func.as_constant(inst.args[index])) {
                [Some(left), Some(right)] => Rewrite::Replace(b.i32((left + right) as u32)),
                _ => Rewrite::Keep,
            },
            Op::LOAD => read(b, value).map_or(Rewrite::Keep, Rewrite::Replace),
            _ => Rewrite::Keep,
        })
    })
}

fn read(b: &mut Builder, load: Value) -> Option<Value> {
    let (ty, access) = (b.func[load].ty, *b.func.access(load));
    let buffer = space::constant_buffer(access.space)?;
    let address = b.func.as_constant(b.func[load].args[0])? as u32;
    let is_in_reach = address.checked_add(access.bytes)? <= 16 * u32::from(Locks::ROW_LIMIT);
    if !is_in_reach || !address.is_multiple_of(access.bytes.min(4)) {
        return None;
    }
    let buffer = b.i32(buffer.into());
    let mut dword = |lane: u32| {
        let index = b.i32(address / 4 + lane);
        let dword = b.op(Op::CONSTANT_DWORD, Type::I32, &[buffer, index]);
        b.bitcast(dword, ty.element())
    };
    let lanes: SmallVec<[Value; 4]> = (0..ty.lanes()).map(&mut dword).collect();
    Some(if access.bytes < 4 {
        let op = if access.flags.contains(AccessFlags::SIGN_EXTEND) { Op::SBFE } else { Op::UBFE };
        let args = [lanes[0], b.i32(address % 4 * 8), b.i32(access.bytes * 8)];
        b.op(op, Type::I32, &args)
    } else if ty.is_vector() {
        b.op(Op::BUILD, ty, &lanes)
    } else {
        lanes[0]
    })
}
