//! Turns `memcpy`, `memmove` and `memset` into loads and stores: in line when short, and as loops otherwise.

use crate::analysis::aliasing::spaces_overlap;
use crate::bit_fields::build_dwords;
use crate::edit::{build_if, build_loop, expand_into_regions, mentions, offset_address};
use crate::target::Target;
use ranchero_ir::{Access, AccessId, AddressSpace, Builder, Flags, Function, Op, Result, Type, Value};

const CHUNK_BYTES: u32 = 16;
/// The most instructions' worth of stores that are written out in line.
const MOST_INLINE_STORES: u64 = 64;
const MOST_INLINE_BYTES: u64 = 256;

pub fn expand_memory_intrinsics(func: &mut Function, target: &dyn Target) -> Result<()> {
    let is_intrinsic = |op| matches!(op, Op::MEMCPY | Op::MEMMOVE | Op::MEMSET);
    if !mentions(func, |inst| is_intrinsic(inst.op)) {
        return Ok(());
    }
    let expand = |b: &mut Builder, value| {
        expand(b, value, target);
        Ok(None)
    };
    expand_into_regions(func, |func, value| is_intrinsic(func[value].op), expand)
}

#[derive(Clone, Copy)]
struct Place {
    address: Value,
    access: Access,
}

#[derive(Clone, Copy)]
enum Source {
    Memory(Place),
    /// A dword that repeats the byte.
    Pattern(Value),
}

#[derive(Clone, Copy)]
struct Transfer {
    to: Place,
    from: Source,
}

fn expand(b: &mut Builder, value: Value, target: &dyn Target) {
    let inst = b.func[value].clone();
    let to = Place { address: inst.args[0], access: *b.func.access(value) };
    let widest = |place: &Place, is_store| target.widest_access(&place.access.part(0, CHUNK_BYTES), is_store);
    let (from, widest) = if inst.op == Op::MEMSET {
        (Source::Pattern(repeat_byte(b, inst.args[1])), widest(&to, true))
    } else {
        let access = b.func.accesses[AccessId::from_u32(inst.access_id().as_u32() + 1)];
        let from = Place { address: inst.args[1], access };
        (Source::Memory(from), widest(&to, true).min(widest(&from, false)))
    };
    let (transfer, length) = (Transfer { to, from }, inst.args[2]);
    let overlapping = match from {
        Source::Memory(from) if inst.op == Op::MEMMOVE && spaces_overlap(to.access.space, from.access.space) => {
            Some(from)
        }
        _ => None,
    };
    let inline_limit = MOST_INLINE_BYTES.min(MOST_INLINE_STORES * u64::from(widest));
    if let Some(bytes) = b.func.as_constant(length).filter(|&bytes| bytes <= inline_limit) {
        return transfer.in_line(b, bytes as u32);
    }
    let length = match b.func.as_constant(length) {
        Some(bytes) if bytes <= u32::MAX.into() => b.i32(bytes as u32),
        _ => b.resize(length, if b.func[to.address].ty.bits() == 64 { Type::I64 } else { Type::I32 }, Op::ZEXT),
    };
    let step = if widest >= 4 { CHUNK_BYTES } else { widest };
    let Some(from) = overlapping else { return transfer.in_loops(b, length, step, false) };
    let is_backward = lies_before(b, from.address, to.address);
    let is_forward = b.binary_constant(Op::XOR, is_backward, 1);
    for (condition, is_backward) in [(is_forward, false), (is_backward, true)] {
        build_if(b, condition, [], |b| {
            transfer.in_loops(b, length, step, is_backward);
            []
        });
    }
}

fn repeat_byte(b: &mut Builder, byte: Value) -> Value {
    const ONES: u64 = 0x0101_0101;
    if let Some(byte) = b.func.as_constant(byte) {
        return b.i32((byte * ONES) as u32);
    }
    let wide = b.resize(byte, Type::I32, Op::ZEXT);
    b.binary_constant(Op::MUL, wide, ONES)
}

fn lies_before(b: &mut Builder, first: Value, second: Value) -> Value {
    let types = [b.func[first].ty, b.func[second].ty];
    let is_second_general = types[1].address_space() == AddressSpace::FLAT || types[1].bits() > types[0].bits();
    let common = types[usize::from(is_second_general)];
    let [first, second] = [first, second].map(|pointer| {
        let cast = if b.func[pointer].ty == common { pointer } else { b.op(Op::ADDRSPACECAST, common, &[pointer]) };
        b.bitcast(cast, common.as_int())
    });
    b.compare(Op::ULT, first, second)
}

impl Place {
    /// `offset` is a multiple of `step`.
    fn advanced(self, b: &mut Builder, offset: Value, step: u32) -> Place {
        let ty = b.func[self.address].ty;
        let offset = b.resize(offset, ty.as_int(), Op::ZEXT);
        let address = b.flagged(Op::PTRADD, Flags::INBOUNDS | Flags::NUW, ty, &[self.address, offset]);
        Place { address, access: self.access.part(step, 0) }
    }
}

impl Transfer {
    fn advanced(self, b: &mut Builder, offset: Value, step: u32) -> Transfer {
        let from = match self.from {
            Source::Memory(from) => Source::Memory(from.advanced(b, offset, step)),
            pattern => pattern,
        };
        Transfer { to: self.to.advanced(b, offset, step), from }
    }

    /// Loads everything before it stores anything, so the two ranges may overlap.
    fn in_line(self, b: &mut Builder, bytes: u32) {
        let mut chunks = Vec::new();
        let mut offset = 0;
        while offset < bytes {
            let size = match bytes - offset {
                left @ 4.. => left.min(CHUNK_BYTES) & !3,
                left => left.min(2),
            };
            let ty = if size < 4 { Type::int(size * 8) } else { Type::dwords(size / 4) };
            let data = match self.from {
                Source::Memory(from) => {
                    let address = offset_address(b, from.address, offset);
                    b.memory(Op::LOAD, ty, &[address], from.access.part(offset, size))
                }
                Source::Pattern(pattern) if size < 4 => b.resize(pattern, ty, Op::ZEXT),
                Source::Pattern(pattern) => build_dwords(b, &[pattern; 4][..size as usize / 4]),
            };
            chunks.push((offset, size, data));
            offset += size;
        }
        for (offset, size, data) in chunks {
            let address = offset_address(b, self.to.address, offset);
            b.memory(Op::STORE, Type::VOID, &[address, data], self.to.access.part(offset, size));
        }
    }

    /// One loop moves `step` bytes at a time, and another the bytes that are left.
    fn in_loops(self, b: &mut Builder, length: Value, step: u32, is_backward: bool) {
        let (ty, known_length) = (b.func[length].ty, b.func.as_constant(length));
        let (zero, mask) = (b.func.constant(ty, 0), !u64::from(step - 1));
        let bulk = match known_length {
            Some(bytes) => b.func.constant(ty, bytes & mask),
            None => b.binary_constant(Op::AND, length, mask),
        };
        for is_bulk in [!is_backward, is_backward] {
            match known_length {
                _ if is_bulk => self.in_loop(b, [zero, bulk], step, is_backward),
                Some(bytes) => self.advanced(b, bulk, step).in_line(b, (bytes & !mask) as u32),
                None if step > 1 => self.in_loop(b, [bulk, length], 1, is_backward),
                None => {}
            }
        }
    }

    fn in_loop(self, b: &mut Builder, [start, end]: [Value; 2], step: u32, is_backward: bool) {
        let (first, last, op) = if is_backward { (end, start, Op::SUB) } else { (start, end, Op::ADD) };
        let has_work = b.compare(Op::NE, start, end);
        build_if(b, has_work, [], |b| {
            build_loop(b, [first], |b, [offset]| {
                let next = b.binary_constant(op, offset, step.into());
                self.advanced(b, if is_backward { next } else { offset }, step).in_line(b, step);
                ([next], b.compare(Op::NE, next, last))
            });
            []
        });
    }
}
