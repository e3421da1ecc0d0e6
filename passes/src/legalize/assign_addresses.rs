//! Gives stack slots and variables in local memory their addresses, so that later folds see constants.

use crate::edit::mentions;
use ranchero_ir::{
    AddressSpace, Error, Flags, Function, Op, Result, Rewrite, StackSlot, StackSlotId, Symbol, SymbolId, Type,
};

/// Lays out the slots still in use: from address zero in an entry function, and from [`Op::FRAME_BASE`] elsewhere.
/// Afterwards the function has at most one slot, which is the whole frame.
pub fn assign_stack_addresses(func: &mut Function) -> Result<()> {
    if func.stack_slots.is_empty() {
        return Ok(());
    }
    let slot_of = |imm: u64| StackSlotId::from_u32(imm as u32);
    let addresses = func.insts().map(|value| &func[value]).filter(|inst| inst.op == Op::STACK_ADDRESS);
    let mut used: Vec<_> = addresses.map(|inst| (slot_of(inst.imm), inst.location)).collect();
    // The most aligned come first, which leaves the least padding.
    used.sort_by_key(|&(slot, _)| (std::cmp::Reverse(func.stack_slots[slot].align), slot));
    used.dedup_by_key(|&mut (slot, _)| slot);
    let mut offsets = cranelift_entity::SecondaryMap::<StackSlotId, u32>::new();
    let mut frame = StackSlot { size: 0, align: 4 };
    for &(slot, location) in &used {
        let StackSlot { size, align } = func.stack_slots[slot];
        let start = u64::from(frame.size).next_multiple_of(align.max(1).into());
        let end = i32::try_from(start + u64::from(size.max(1)));
        let end = end.map_err(|_| Error::new(location, "the stack frame is larger than private memory"))?;
        offsets[slot] = start as u32;
        frame = StackSlot { size: end as u32, align: frame.align.max(align) };
    }
    func.stack_slots.clear();
    if !used.is_empty() {
        func.stack_slots.push(StackSlot { size: frame.size.next_multiple_of(4), ..frame });
    }
    let is_entry = func.signature.convention.is_entry();
    func.rewrite(|b, value| {
        if b.func[value].op != Op::STACK_ADDRESS {
            return Ok(Rewrite::Keep);
        }
        let offset = b.i32(offsets[slot_of(b.func[value].imm)]);
        if is_entry {
            return Ok(Rewrite::Replace(offset));
        }
        let base = b.op(Op::FRAME_BASE, Type::I32, &[]);
        Ok(Rewrite::Replace(b.flagged(Op::ADD, Flags::NUW | Flags::INBOUNDS, Type::I32, &[base, offset])))
    })
}

/// A variable has no address when no kernel can reach the function that uses it. That use traps.
pub fn assign_local_addresses(
    func: &mut Function,
    total_bytes: u32,
    address_of: &dyn Fn(&Symbol) -> Option<u32>,
) -> Result<()> {
    let is_local = |func: &Function, imm: u64| {
        matches!(func.symbols[SymbolId::from_u32(imm as u32)].space, AddressSpace::LOCAL | AddressSpace::REGION)
    };
    if !mentions(func, |inst| inst.op == Op::GROUP_STATIC_SIZE || inst.op == Op::SYMBOL && is_local(func, inst.imm)) {
        return Ok(());
    }
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        if inst.op == Op::GROUP_STATIC_SIZE {
            return Ok(Rewrite::Replace(b.i32(total_bytes)));
        }
        if inst.op != Op::SYMBOL || !is_local(b.func, inst.imm) {
            return Ok(Rewrite::Keep);
        }
        let ty = inst.ty;
        let address = address_of(&b.func.symbols[SymbolId::from_u32(inst.imm as u32)]).unwrap_or_else(|| {
            b.op(Op::TRAP, Type::VOID, &[]);
            0
        });
        Ok(Rewrite::Replace(b.func.constant(ty, address.into())))
    })
}
