//! Memory as objects of known and unknown bytes. An address is an object's number and an offset, in every space alike.

use super::scalar::{exact, is_nan, mask, signed};
use super::{Cell, Frame, Result, undefined};
use ranchero_ir::{AtomicOp, Inst, Op, Type, Value};

const OFFSET_BITS: u32 = 21;

#[derive(Default)]
pub struct Memory {
    objects: Vec<Vec<Option<u8>>>,
}

impl Memory {
    /// Gives the new object's address.
    pub fn add(&mut self, bytes: Vec<Option<u8>>) -> u128 {
        self.objects.push(bytes);
        (self.objects.len() as u128) << OFFSET_BITS
    }

    /// Adds a work-item's allocation, whose address must fit 32 bits.
    pub(super) fn allocate(&mut self, bytes: Vec<Option<u8>>) -> Result<u128> {
        if self.objects.len() + 1 >= 1 << (32 - OFFSET_BITS) {
            undefined("it has too many allocations")
        } else {
            Ok(self.add(bytes))
        }
    }

    pub(super) fn object_count(&self) -> usize {
        self.objects.len()
    }

    pub(super) fn free_after(&mut self, count: usize) {
        self.objects.truncate(count);
    }

    pub fn bytes(&mut self, address: u128, count: usize) -> Result<&mut [Option<u8>]> {
        let (object, offset) = ((address >> OFFSET_BITS) as usize, (address & mask(OFFSET_BITS)) as usize);
        let object = self.objects.get_mut(object.wrapping_sub(1));
        object
            .and_then(|bytes| bytes.get_mut(offset..offset + count))
            .map_or_else(|| undefined("an access is out of bounds"), Ok)
    }

    pub(super) fn read_scalar_buffer(&mut self, frame: &Frame, inst: &Inst, lane: usize) -> Result<Vec<Cell>> {
        let address = Resource::of(frame, inst, lane)?.base + frame.known(inst.args[1], lane)?;
        Ok(from_bytes(self.bytes(address, inst.ty.bytes() as usize)?, inst.ty))
    }

    pub(super) fn access(&mut self, frame: &Frame, value: Value, lane: usize) -> Result<Vec<Cell>> {
        let (inst, access) = (&frame.func[value], frame.func.access(value));
        // The generator gives typed accesses only the formats that convert nothing.
        let op = match inst.op {
            Op::BUFFER_LOAD | Op::TYPED_BUFFER_LOAD => Op::LOAD,
            Op::BUFFER_STORE | Op::TYPED_BUFFER_STORE => Op::STORE,
            Op::BUFFER_ATOMIC => Op::ATOMIC,
            Op::BUFFER_CMPXCHG => Op::CMPXCHG,
            op => op,
        };
        let is_buffer = op != inst.op;
        // The data are numbered from 1 in both forms.
        let arg = |index: usize| frame.get(inst.args[if is_buffer { index + 6 } else { index }], lane);
        let address =
            if is_buffer { buffer_address(frame, inst, lane)? } else { Some(frame.known(inst.args[0], lane)?) };
        let Some(address) = address else {
            return Ok(vec![(op == Op::LOAD).then_some(0); inst.ty.lanes() as usize]);
        };
        if !address.is_multiple_of(access.align.into()) {
            return undefined("an access is not aligned");
        }
        if matches!(inst.op, Op::MEMCPY | Op::MEMMOVE | Op::MEMSET) {
            let count = frame.known(inst.args[2], lane)? as usize;
            let bytes = match inst.op {
                Op::MEMSET => vec![arg(1)[0].map(|byte| byte as u8); count.min(1 << OFFSET_BITS)],
                _ => self.bytes(frame.known(inst.args[1], lane)?, count)?.to_vec(),
            };
            self.bytes(address, count)?.copy_from_slice(&bytes);
            return Ok(Vec::new());
        }
        let place = self.bytes(address, access.bytes as usize)?;
        if op == Op::STORE {
            place.copy_from_slice(&to_bytes(arg(1), frame.func[inst.args[inst.args.len() - 1]].ty));
            return Ok(Vec::new());
        }
        let old = from_bytes(place, inst.ty);
        let new = match op {
            Op::LOAD => return Ok(old),
            Op::CMPXCHG => {
                let [expected, new] = if is_buffer { [2, 1] } else { [1, 2] }.map(|index| arg(index)[0]);
                old[0].zip(expected).and_then(|(old, expected)| if old == expected { new } else { Some(old) })
            }
            Op::ATOMIC if access.atomic_op == AtomicOp::Exchange => arg(1)[0],
            Op::ATOMIC => {
                old[0].zip(arg(1)[0]).and_then(|(old, operand)| combine(access.atomic_op, old, operand, inst.ty))
            }
            op => return undefined(format!("the interpreter has no `{}`", op.name())),
        };
        place.copy_from_slice(&to_bytes(&[new], inst.ty));
        Ok(old)
    }
}

struct Resource {
    base: u128,
    stride: u128,
    records: u128,
}

impl Resource {
    /// That of a buffer operation.
    fn of(frame: &Frame, inst: &Inst, lane: usize) -> Result<Resource> {
        let &[Some(low), Some(high), Some(records), _] = frame.get(inst.args[0], lane) else {
            return undefined("a buffer resource is unknown");
        };
        Ok(Resource { base: low | (high & 0xffff) << 32, stride: high >> 16, records })
    }
}

/// `None` where a raw buffer's range check fails.
fn buffer_address(frame: &Frame, inst: &Inst, lane: usize) -> Result<Option<u128>> {
    let Resource { base, stride, records } = Resource::of(frame, inst, lane)?;
    let [index, offset, scalar_offset] = [1, 2, 3].map(|index| frame.known(inst.args[index], lane));
    let offset = offset?;
    Ok((stride != 0 || offset < records).then_some(base + stride * index? + offset + scalar_offset?))
}

fn combine(op: AtomicOp, old: u128, operand: u128, ty: Type) -> Cell {
    let bits = ty.bits();
    let is_less = signed(old, bits) < signed(operand, bits);
    let on_floats = |op| exact(op, ty, ty, [old as u64, operand as u64, 0]);
    let new = match op {
        AtomicOp::Add => old.wrapping_add(operand),
        AtomicOp::Sub => old.wrapping_sub(operand),
        AtomicOp::And => old & operand,
        AtomicOp::Nand => !(old & operand),
        AtomicOp::Or => old | operand,
        AtomicOp::Xor => old ^ operand,
        AtomicOp::Max if is_less => operand,
        AtomicOp::Min if !is_less => operand,
        AtomicOp::Max | AtomicOp::Min => old,
        AtomicOp::UMax => old.max(operand),
        AtomicOp::UMin => old.min(operand),
        AtomicOp::Increment if old >= operand => 0,
        AtomicOp::Increment => old + 1,
        AtomicOp::Decrement if old == 0 || old > operand => operand,
        AtomicOp::Decrement => old - 1,
        AtomicOp::SubIfAtLeast => old.checked_sub(operand).unwrap_or(old),
        AtomicOp::SubSaturating => old.saturating_sub(operand),
        AtomicOp::FAdd => on_floats(Op::FADD)?,
        AtomicOp::FSub => on_floats(Op::FSUB)?,
        AtomicOp::FMax => on_floats(Op::MAXNUM)?,
        AtomicOp::FMin => on_floats(Op::MINNUM)?,
        _ => return None,
    };
    Some(new & mask(bits))
}

/// The same bits as lanes of another width. A lane is known if all lanes that it overlaps are.
fn regroup(cells: impl Fn(usize) -> Cell, from: u32, to: u32, count: u32) -> impl Iterator<Item = Cell> {
    (0..count).map(move |lane| {
        let (start, mut bits) = (lane * to, 0);
        for source in start / from..=(start + to - 1) / from {
            let (cell, at) = (cells(source as usize)?, source * from);
            bits |= if at >= start { cell << (at - start) } else { cell >> (start - at) };
        }
        Some(bits & mask(to))
    })
}

/// The bits of a lane. A NaN has none that are certain.
fn bits_of(cells: &[Cell], ty: Type, lane: usize) -> Cell {
    cells.get(lane).copied().flatten().filter(|&bits| !is_nan(ty.element(), bits))
}

pub(super) fn reinterpret(cells: &[Cell], from: Type, to: Type) -> impl Iterator<Item = Cell> {
    regroup(move |lane| bits_of(cells, from, lane), from.element_bits(), to.element_bits(), to.lanes())
}

fn to_bytes(cells: &[Cell], ty: Type) -> Vec<Option<u8>> {
    regroup(|lane| bits_of(cells, ty, lane), ty.element_bits(), 8, ty.bytes())
        .map(|byte| byte.map(|byte| byte as u8))
        .collect()
}

pub(super) fn from_bytes(bytes: &[Option<u8>], ty: Type) -> Vec<Cell> {
    regroup(|index| bytes.get(index).copied().flatten().map(u128::from), 8, ty.element_bits(), ty.lanes()).collect()
}
