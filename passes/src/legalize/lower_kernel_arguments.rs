//! Replaces a kernel's parameters by loads from its argument segment. Narrow ones are read as whole dwords, so
//! that neighbours share a load.

use crate::bit_fields::{from_dwords, to_dwords};
use crate::edit::offset_address;
use crate::kernarg_layout::KernargLayout;
use crate::target::Target;
use ranchero_ir::{Access, AccessFlags, Builder, Error, Function, Op, ParamFlags, Result, Rewrite, Type, Value};

/// The segment begins at a multiple of this.
pub const KERNARG_ALIGN: u32 = 16;

/// Also folds the address of the implicit arguments, and says whether the kernel asked for it.
pub fn lower_kernel_arguments(func: &mut Function, layout: &KernargLayout, target: &dyn Target) -> Result<bool> {
    let params = func.signature.params.iter().zip(&layout.arguments);
    let parts: Vec<_> = params
        .flat_map(|(param, &place)| param.parts.iter().map(move |part| (param.flags, place, part.offset)))
        .collect();
    let (entry, pointer_type) = (func.entry(), target.kernarg_pointer_type());
    let location = func[func.terminator(entry)].location;
    if layout.implicit_offset > i32::MAX as u32 {
        return Err(Error::new(location, "the kernel's arguments are too large"));
    }
    let segment = Builder::new(func, entry, location).op(Op::KERNARG_POINTER, pointer_type, &[]);
    func[entry].insts.rotate_right(1);
    let mut reads_implicit_arguments = false;
    func.rewrite(|b, value| {
        let (ty, imm) = (b.func[value].ty, b.func[value].imm);
        let address = match b.func[value].op {
            Op::IMPLICIT_ARG_POINTER => {
                reads_implicit_arguments = true;
                offset_address(b, segment, layout.implicit_offset)
            }
            Op::PARAM => match parts[imm as usize] {
                (flags, place, _) if flags.contains(ParamFlags::BYREF) => offset_address(b, segment, place.offset),
                (_, place, offset) => {
                    let stored = load(b, segment, place.offset + offset, place.widened_type.unwrap_or(ty));
                    let narrowing = if ty.is_float() { Op::FPTRUNC } else { Op::TRUNC };
                    return Ok(Rewrite::Replace(place.widened_type.map_or(stored, |_| b.op(narrowing, ty, &[stored]))));
                }
            },
            _ => return Ok(Rewrite::Keep),
        };
        Ok(Rewrite::Replace(if ty == pointer_type { address } else { b.op(Op::ADDRSPACECAST, ty, &[address]) }))
    })?;
    Ok(reads_implicit_arguments)
}

fn load(b: &mut Builder, segment: Value, offset: u32, ty: Type) -> Value {
    let (start, skipped) = (offset & !3, offset % 4);
    let bytes = (skipped + ty.bytes()).next_multiple_of(4);
    let access = Access {
        flags: AccessFlags::INVARIANT | AccessFlags::DEREFERENCEABLE,
        ..Access::new(b.func[segment].ty.address_space(), 0, KERNARG_ALIGN).part(start, bytes)
    };
    if bytes * 8 == ty.bits() || bytes / 4 > Type::MAX_LANES {
        let address = offset_address(b, segment, offset);
        return b.memory(Op::LOAD, ty, &[address], access.part(skipped, ty.bytes()));
    }
    let address = offset_address(b, segment, start);
    let whole = b.memory(Op::LOAD, Type::dwords(bytes / 4), &[address], access);
    let dwords = to_dwords(b, whole);
    from_dwords(b, &dwords, skipped * 8, ty)
}
