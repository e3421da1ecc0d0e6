//! Splits loads and stores into those that one instruction can do, by size, alignment and address space.
//! Afterwards each moves an `i8`, an `i16`, a 32- or 64-bit scalar, or a vector of 32-bit lanes.

use crate::bit_fields::{build_dwords, concatenate, from_dwords, read_field, to_dwords};
use crate::edit::{Values, offset_address};
use crate::target::Target;
use ranchero_ir::{Access, AddressSpace, Builder, Error, Function, Op, Ordering, Result, Rewrite, Type, Value};

pub fn split_accesses(func: &mut Function, target: &dyn Target) -> Result<()> {
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        let (ty, is_store) = match inst.op {
            Op::LOAD => (inst.ty, false),
            Op::STORE => (b.func[inst.args[1]].ty, true),
            _ => return Ok(Rewrite::Keep),
        };
        let (address, mut access) = (inst.args[0], *b.func.access(value));
        let may_tear = access.ordering != Ordering::NotAtomic && access.align < access.bytes;
        let is_whole = !may_tear && target.widest_access(&access, is_store) == access.bytes;
        if is_whole && is_memory_type(ty, target) {
            return Ok(Rewrite::Keep);
        }
        if access.space == AddressSpace::PRIVATE {
            access.ordering = Ordering::NotAtomic;
        }
        if !is_whole && access.ordering != Ordering::NotAtomic {
            let message = format!("{} has no atomic access of {ty} aligned to {}", target.name(), access.align);
            return Err(Error::new(b.location, message));
        }
        if is_store {
            store_in_pieces(b, b.func[value].args[1], access, target, |b, offset, piece, data| {
                let address = offset_address(b, address, offset);
                b.memory(Op::STORE, Type::VOID, &[address, data], piece);
            });
            return Ok(Rewrite::Remove);
        }
        Ok(Rewrite::Replace(load_in_pieces(b, ty, access, target, |b, offset, piece, ty| {
            let address = offset_address(b, address, offset);
            b.memory(Op::LOAD, ty, &[address], piece)
        })))
    })
}

fn is_memory_type(ty: Type, target: &dyn Target) -> bool {
    match ty.is_vector() {
        true => ty.element_bits() == 32 && ty.lanes() > 1,
        false => {
            matches!(ty, Type::I8 | Type::I16) || ty.bits() == 32 || ty.bits() == 64 && target.widest_integer() == 64
        }
    }
}

/// The offset and the access of each piece.
fn pieces(whole: Access, is_store: bool, target: &dyn Target) -> impl Iterator<Item = (u32, Access)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let start = Some(offset).filter(|&start| start < whole.bytes)?;
        let bytes = target.widest_access(&whole.part(start, whole.bytes - start), is_store);
        offset += bytes;
        Some((start, whole.part(start, bytes)))
    })
}

fn piece_type(bytes: u32) -> Type {
    if bytes < 4 { Type::int(8 * bytes) } else { Type::dwords(bytes / 4) }
}

/// `load` builds the load of one piece, given its offset, access and type.
pub(super) fn load_in_pieces(
    b: &mut Builder,
    ty: Type,
    mut access: Access,
    target: &dyn Target,
    load: impl Fn(&mut Builder, u32, Access, Type) -> Value,
) -> Value {
    // The rest of an aligned dword can be read too, which saves a load.
    if access.is_plain() && access.bytes % 4 == 3 && access.align >= 4 {
        access.bytes += 1;
    }
    let loaded: Values =
        pieces(access, false, target).map(|(offset, piece)| load(b, offset, piece, piece_type(piece.bytes))).collect();
    let mut scalars = Values::new();
    for piece in loaded {
        if b.func[piece].ty.is_vector() { scalars.extend(to_dwords(b, piece)) } else { scalars.push(piece) }
    }
    match scalars[..] {
        [only] if b.func[only].ty.bits() == ty.bits() => b.bitcast(only, ty),
        _ if ty.lanes() as usize == scalars.len()
            && scalars.iter().all(|&scalar| b.func[scalar].ty.bits() == ty.element_bits()) =>
        {
            let lanes: Values = scalars.iter().map(|&scalar| b.bitcast(scalar, ty.element())).collect();
            b.op(Op::BUILD, ty, &lanes)
        }
        _ => {
            let dwords = concatenate(b, &scalars);
            from_dwords(b, &dwords, 0, ty)
        }
    }
}

/// `store` builds the store of one piece, given its offset, access and data.
pub(super) fn store_in_pieces(
    b: &mut Builder,
    value: Value,
    access: Access,
    target: &dyn Target,
    store: impl Fn(&mut Builder, u32, Access, Value),
) {
    let ty = b.func[value].ty;
    let mut dwords = None;
    for (offset, piece) in pieces(access, true, target) {
        let data = if piece.bytes < 4 && piece.bytes * 8 == ty.element_bits() && offset.is_multiple_of(piece.bytes) {
            let lane = if ty.is_vector() { b.extract(value, offset / piece.bytes) } else { value };
            b.bitcast(lane, piece_type(piece.bytes))
        } else {
            let dwords = dwords.get_or_insert_with(|| to_dwords(b, value));
            let read = |at: u32| read_field(b, dwords, at * 8, piece_type(piece.bytes.min(4)));
            let fields: Values = (offset..offset + piece.bytes).step_by(4).map(read).collect();
            build_dwords(b, &fields)
        };
        store(b, offset, piece, data);
    }
}
