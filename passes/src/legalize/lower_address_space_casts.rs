//! Turns casts between address spaces into arithmetic. Local and private memory each have a window in the flat
//! space, and their null is all ones, since zero is a real address there.

use crate::edit::{Values, mentions};
use ranchero_ir::{AddressSpace, Builder, Flags, Function, Op, Result, Rewrite, Type, Value};

pub fn lower_address_space_casts(func: &mut Function) -> Result<()> {
    if !mentions(func, |inst| inst.op == Op::ADDRSPACECAST) {
        return Ok(());
    }
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        if inst.op != Op::ADDRSPACECAST {
            return Ok(Rewrite::Keep);
        }
        let (pointer, ty) = (inst.args[0], inst.ty);
        if !ty.is_vector() {
            return Ok(Rewrite::Replace(cast(b, pointer, ty)));
        }
        let cast_lane = |lane| {
            let pointer = b.extract(pointer, lane);
            cast(b, pointer, ty.element())
        };
        let lanes: Values = (0..ty.lanes()).map(cast_lane).collect();
        Ok(Rewrite::Replace(b.op(Op::BUILD, ty, &lanes)))
    })
}

fn cast(b: &mut Builder, pointer: Value, to: Type) -> Value {
    let from = b.func[pointer].ty;
    let has_window = |ty: Type| matches!(ty.address_space(), AddressSpace::LOCAL | AddressSpace::PRIVATE);
    let is_flat = |ty: Type| ty.address_space() == AddressSpace::FLAT;
    let address = b.bitcast(pointer, from.as_int());
    let mut result = if has_window(from) && is_flat(to) && to.bits() == 64 {
        let space = b.i32(from.address_space().0.into());
        let window = b.op(Op::APERTURE, Type::I32, &[space]);
        b.op(Op::PAIR, Type::I64, &[address, window])
    } else if from.address_space() == AddressSpace::CONSTANT_32BIT && to.bits() == 64 {
        widen_constant_address(b, address)
    } else {
        b.resize(address, to.as_int(), Op::ZEXT)
    };
    if (has_window(from) && is_flat(to) || is_flat(from) && has_window(to)) && !points_into_an_object(b.func, pointer) {
        let null = |ty: Type| if has_window(ty) { u64::MAX } else { 0 };
        let [old_null, new_null] = [from, to].map(|ty| b.func.constant(ty.as_int(), null(ty)));
        let is_null = b.compare(Op::EQ, address, old_null);
        result = b.select(is_null, new_null, result);
    }
    b.bitcast(result, to)
}

/// The full address of one in the 32-bit constant space.
pub(super) fn widen_constant_address(b: &mut Builder, address: Value) -> Value {
    let parse = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    let high = b.func.attributes.get("amdgpu-32bit-address-high-bits").and_then(parse).unwrap_or(0);
    let high = b.i32(high);
    b.op(Op::PAIR, Type::I64, &[address, high])
}

fn points_into_an_object(func: &Function, mut pointer: Value) -> bool {
    const MOST_STEPS: usize = 8;
    for _ in 0..MOST_STEPS {
        match func[pointer].op {
            Op::STACK_ADDRESS | Op::STACK_ALLOC | Op::SYMBOL => return true,
            Op::PTRADD if func[pointer].flags.contains(Flags::INBOUNDS) => pointer = func[pointer].args[0],
            _ => break,
        }
    }
    false
}
