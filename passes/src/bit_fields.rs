//! Takes values of any type apart into dwords and puts them together again, as memory and registers hold them.

use crate::edit::Values;
use ranchero_ir::{Builder, Flags, Op, Type, Value};

/// A bitcast that looks through an earlier one, and folds constants.
pub fn reinterpret(b: &mut Builder, value: Value, ty: Type) -> Value {
    let inst = &b.func[value];
    match inst.op {
        _ if inst.ty == ty => value,
        Op::UNDEF => b.func.undef(ty),
        Op::CONST => b.func.constant(ty, inst.imm),
        Op::BITCAST => b.bitcast(inst.args[0], ty),
        _ => b.bitcast(value, ty),
    }
}

/// A shift by a constant, which may be zero.
pub fn shift(b: &mut Builder, op: Op, value: Value, amount: u32) -> Value {
    if amount == 0 {
        return value;
    }
    let amount = b.i32(amount);
    b.binary(op, value, amount)
}

/// A vector of the dwords, which have one type, or the one dword itself.
pub fn build_dwords(b: &mut Builder, dwords: &[Value]) -> Value {
    match dwords {
        &[only] => only,
        _ => b.op(Op::BUILD, b.func[dwords[0]].ty.vector(dwords.len() as u32), dwords),
    }
}

/// The dwords of a value, lowest first. Unused bits of its last byte are zero, and those after that byte arbitrary.
pub fn to_dwords(b: &mut Builder, value: Value) -> Values {
    let ty = b.func[value].ty;
    if !ty.is_vector() {
        return scalar_to_dwords(b, value, if ty.bits().is_multiple_of(8) { Op::ANYEXT } else { Op::ZEXT });
    }
    let Some(padded) = padded_to_dwords(ty) else {
        let lanes: Values = (0..ty.lanes()).map(|lane| b.extract(value, lane)).collect();
        return concatenate(b, &lanes);
    };
    let whole = with_lane_count(b, value, padded);
    match reinterpret(b, whole, Type::dwords(ty.dword_count())) {
        dword if ty.dword_count() == 1 => [dword].into_iter().collect(),
        dwords => (0..ty.dword_count()).map(|index| b.extract(dwords, index)).collect(),
    }
}

/// The value of type `ty` that begins at bit `offset` of the dwords.
pub fn from_dwords(b: &mut Builder, dwords: &[Value], offset: u32, ty: Type) -> Value {
    if !ty.is_vector() {
        return read_field(b, dwords, offset, ty);
    }
    if let Some(padded) = padded_to_dwords(ty).filter(|_| offset.is_multiple_of(32)) {
        let whole = build_dwords(b, &dwords[offset as usize / 32..][..ty.dword_count() as usize]);
        let whole = reinterpret(b, whole, padded);
        return with_lane_count(b, whole, ty);
    }
    let read_lane = |lane| read_field(b, dwords, offset + lane * ty.element_bits(), ty.element());
    let lanes: Values = (0..ty.lanes()).map(read_lane).collect();
    b.op(Op::BUILD, ty, &lanes)
}

/// The vector with enough further lanes to fill its last dword, if its lanes are whole bytes that tile dwords.
pub fn padded_to_dwords(ty: Type) -> Option<Type> {
    let bits = ty.element_bits();
    let lanes = ty.dword_count() * 32 / bits;
    let fits = lanes.max(ty.dword_count()) <= Type::MAX_LANES;
    ((matches!(bits, 8 | 16) || bits.is_multiple_of(32)) && fits).then(|| ty.vector(lanes))
}

fn with_lane_count(b: &mut Builder, vector: Value, ty: Type) -> Value {
    let from = b.func[vector].ty;
    if from == ty {
        return vector;
    }
    let mut args = Values::from_slice(&[vector, b.func.undef(from)]);
    args.extend((0..ty.lanes()).map(|lane| if lane < from.lanes() { b.i32(lane) } else { b.func.undef(Type::I32) }));
    b.op(Op::SHUFFLE, ty, &args)
}

/// `extension` fills the last dword.
pub fn scalar_to_dwords(b: &mut Builder, value: Value, extension: Op) -> Values {
    let ty = b.func[value].ty;
    let count = ty.dword_count();
    let integer = reinterpret(b, value, ty.as_int());
    let inst = &b.func[integer];
    match (inst.op, extension) {
        (Op::PAIR, _) => return Values::from_slice(&inst.args),
        (Op::UNDEF, Op::ANYEXT) => return (0..count).map(|_| b.func.undef(Type::I32)).collect(),
        (Op::CONST, Op::ANYEXT | Op::ZEXT) => {
            let bits = inst.imm;
            return (0..count).map(|index| b.i32((bits >> (32 * index)) as u32)).collect();
        }
        _ => {}
    }
    let wide = b.resize(integer, Type::int((count * 32).min(Type::MAX_BITS)), extension);
    let dword = |index| {
        if (index, count) == (1, 2) {
            return b.op(Op::HIGH, Type::I32, &[wide]);
        }
        let shifted = shift(b, Op::LSHR, wide, 32 * index);
        b.resize(shifted, Type::I32, Op::ZEXT)
    };
    (0..count).map(dword).collect()
}

/// The scalar of type `ty` that begins at bit `offset` of the dwords.
pub fn read_field(b: &mut Builder, dwords: &[Value], offset: u32, ty: Type) -> Value {
    let (first, skipped) = (offset as usize / 32, offset % 32);
    let aligned_dword = |index: u32| {
        let low = dwords[first + index as usize];
        if skipped == 0 || skipped + (ty.bits() - 32 * index).min(32) <= 32 {
            return shift(b, Op::LSHR, low, skipped);
        }
        let amount = b.i32(skipped);
        b.op(Op::FSHR, Type::I32, &[dwords[first + index as usize + 1], low, amount])
    };
    let aligned: Values = (0..ty.dword_count()).map(aligned_dword).collect();
    let integer = match aligned[..] {
        [only] => only,
        [low, high] => b.op(Op::PAIR, Type::I64, &[low, high]),
        _ => {
            let mut sum = b.resize(aligned[0], ty.as_int(), Op::ZEXT);
            for (index, &dword) in aligned.iter().enumerate().skip(1) {
                let wide = b.resize(dword, ty.as_int(), Op::ZEXT);
                let placed = shift(b, Op::SHL, wide, 32 * index as u32);
                sum = b.binary(Op::OR, sum, placed);
            }
            sum
        }
    };
    let integer = b.resize(integer, ty.as_int(), Op::ZEXT);
    reinterpret(b, integer, ty)
}

/// The dwords that hold the scalars one after another, with zeros after the last.
pub fn concatenate(b: &mut Builder, scalars: &[Value]) -> Values {
    let zero = b.i32(0);
    let bits = scalars.iter().map(|&scalar| b.func[scalar].ty.bits()).sum::<u32>();
    let mut dwords = Values::from_elem(zero, bits.div_ceil(32) as usize);
    let mut offset = 0;
    for &scalar in scalars {
        let (start, end) = (offset, offset + b.func[scalar].ty.bits());
        offset = end;
        if b.func[scalar].op == Op::UNDEF {
            continue;
        }
        // Bits above a field that ends a dword are shifted out.
        let extension = if end.is_multiple_of(32) && end - start < 32 { Op::ANYEXT } else { Op::ZEXT };
        for (at, piece) in (start..end).step_by(32).zip(scalar_to_dwords(b, scalar, extension)) {
            let (index, skipped) = (at as usize / 32, at % 32);
            let low = shift(b, Op::SHL, piece, skipped);
            dwords[index] = match dwords[index] {
                filled if filled != zero => b.flagged(Op::OR, Flags::DISJOINT, Type::I32, &[filled, low]),
                _ => low,
            };
            if skipped + (end - at).min(32) > 32 {
                dwords[index + 1] = shift(b, Op::LSHR, piece, 32 - skipped);
            }
        }
    }
    dwords
}
