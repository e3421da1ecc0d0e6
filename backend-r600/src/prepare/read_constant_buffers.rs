//! Turns loads at fixed places of the arguments and of the other constant buffers into pure operations,
//! since an ALU instruction reads those as operands. Elsewhere in a shader's buffer, only whole rows can be fetched.

use super::space;
use ranchero_ir::{Access, AccessFlags, Builder, Function, Op, Result, Rewrite, Type, Value};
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
            Op::LOAD => read(b, value).or_else(|| fetch_rows(b, value)).map_or(Rewrite::Keep, Rewrite::Replace),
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
        b.op(Op::CONSTANT_DWORD, Type::I32, &[buffer, index])
    };
    let lanes: SmallVec<[Value; 4]> = (0..ty.dword_count()).map(&mut dword).collect();
    let shift = b.i32(address % 4 * 8);
    Some(assemble(b, load, &lanes, shift))
}

fn fetch_rows(b: &mut Builder, load: Value) -> Option<Value> {
    let (ty, access, address) = (b.func[load].ty, *b.func.access(load), b.func[load].args[0]);
    space::constant_buffer(access.space).filter(|_| access.space != space::ARGUMENTS)?;
    let whole_row = Access { flags: AccessFlags::INVARIANT, ..Access::new(access.space, 16, 16) };
    let mut row = None;
    let mut dword = |lane: u32| {
        let at = b.binary_constant(Op::ADD, address, (4 * lane).into());
        let is_in_last_row = !(4 * lane).is_multiple_of(access.align.min(16));
        let row = *row.insert(row.filter(|_| is_in_last_row).unwrap_or_else(|| {
            let start = b.binary_constant(Op::AND, at, 0xffff_fff0);
            b.memory(Op::LOAD, Type::dwords(4), &[start], whole_row)
        }));
        let [x, y, z, w] = [0, 1, 2, 3].map(|channel| b.extract(row, channel));
        if access.align >= 16 {
            return [x, y, z, w][lane as usize];
        }
        let [is_even, is_low] = [4, 8].map(|bit| {
            let (masked, zero) = (b.binary_constant(Op::AND, at, bit), b.i32(0));
            b.compare(Op::EQ, masked, zero)
        });
        let (low, high) = (b.select(is_even, x, y), b.select(is_even, z, w));
        b.select(is_low, low, high)
    };
    let lanes: SmallVec<[Value; 4]> = (0..ty.dword_count()).map(&mut dword).collect();
    let shift = b.binary_constant(Op::SHL, address, 3);
    Some(assemble(b, load, &lanes, shift))
}

/// The load's value, from the dwords that hold it. One narrower than a dword lies `shift` bits up.
fn assemble(b: &mut Builder, load: Value, dwords: &[Value], shift: Value) -> Value {
    let (ty, access) = (b.func[load].ty, *b.func.access(load));
    if access.bytes < 4 {
        let op = if access.flags.contains(AccessFlags::SIGN_EXTEND) { Op::SBFE } else { Op::UBFE };
        let width = b.i32(access.bytes * 8);
        return b.op(op, Type::I32, &[dwords[0], shift, width]);
    }
    let lane_type = if ty.element_bits() == 32 { ty.element() } else { Type::I32 };
    let lanes: SmallVec<[Value; 4]> = dwords.iter().map(|&dword| b.bitcast(dword, lane_type)).collect();
    let whole =
        if let [only] = lanes[..] { only } else { b.op(Op::BUILD, lane_type.vector(lanes.len() as u32), &lanes) };
    b.bitcast(whole, ty)
}
