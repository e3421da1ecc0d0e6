//! Records in each access which object it touches, while addresses are still pointers, and marks the global loads
//! that nothing in the kernel can have written before. Those may go through the scalar cache, which stores bypass.

use crate::analysis::aliasing::may_alias;
use crate::analysis::origins::{Origin, origins};
use ranchero_ir::{
    Access, AccessFlags, AddressSpace, Effect, Function, MemoryObject, Op, ParamFlags, Scope, StackSlotId, SymbolId,
    Value,
};

/// With more kinds of write than this, the rest count as writing anything.
const MOST_WRITES: usize = 32;

pub fn describe_accesses(func: &mut Function) {
    if func.accesses.is_empty() {
        return;
    }
    name_objects(func);
    if func.signature.convention.is_entry() {
        mark_unclobbered(func);
    }
}

fn has_address(op: Op) -> bool {
    matches!(op, Op::LOAD | Op::STORE | Op::ATOMIC | Op::CMPXCHG)
}

/// Instructions may share an access, so a change makes a new one.
fn change_access(func: &mut Function, value: Value, change: impl FnOnce(&mut Access)) {
    let mut access = *func.access(value);
    change(&mut access);
    func[value].imm = func.accesses.push(access).as_u32().into();
}

fn name_objects(func: &mut Function) {
    let params: Vec<ParamFlags> = func.signature.parts().map(|(param, _)| param.flags).collect();
    let objects = origins(func, |inst, objects| match (inst.op, inst.imm as u32) {
        (Op::ADDRSPACECAST, _) if !func[inst.args[0]].op.is_floating() => objects[inst.args[0]],
        (Op::STACK_ADDRESS, slot) => Origin::One(MemoryObject::Stack(StackSlotId::from_u32(slot))),
        // Declarations may be names for one place, as all dynamic local arrays are.
        (Op::SYMBOL, symbol) if func.symbols[SymbolId::from_u32(symbol)].is_defined => {
            Origin::One(MemoryObject::Symbol(SymbolId::from_u32(symbol)))
        }
        (Op::PARAM, part) => {
            Origin::One(MemoryObject::Param { part, is_noalias: params[part as usize].contains(ParamFlags::NOALIAS) })
        }
        _ => Origin::Mixed,
    });
    let accesses: Vec<Value> = func.insts().filter(|&value| has_address(func[value].op)).collect();
    for value in accesses {
        if let Some(object) = objects[func[value].args[0]].known() {
            change_access(func, value, |access| access.object = object);
        }
    }
}

fn mark_unclobbered(func: &mut Function) {
    let cycle_starts = cycle_starts(func);
    let anything = Access::new(AddressSpace::FLAT, 0, 1);
    // Each kind of write, with the first time that it can have happened by.
    let mut writes: Vec<(Access, usize)> = Vec::new();
    // From here on, what other work-items write anywhere in the kernel may be visible.
    let mut first_acquire = usize::MAX;
    let (mut loads, mut times, mut now) = (Vec::new(), Vec::new(), 0);
    for (position, &block) in func.layout.iter().enumerate() {
        times.push(now);
        for &value in &func[block].insts {
            now += 1;
            let op = func[value].op;
            if !matches!(op.effect(), Effect::Reads | Effect::Writes) {
                continue;
            }
            let time = cycle_starts[position].map_or(now, |start| times[start]);
            let access = if has_address(op) || op == Op::FENCE { *func.access(value) } else { anything };
            if access.ordering.acquires() {
                first_acquire = first_acquire.min(time);
            }
            let written = match op {
                _ if access.ordering.acquires() && access.scope > Scope::Workgroup => anything,
                Op::LOAD if access.space == AddressSpace::GLOBAL && access.is_plain() => {
                    loads.push((value, now));
                    continue;
                }
                Op::FENCE | Op::BARRIER | Op::WAVE_BARRIER | Op::TRAP | Op::STACK_ALLOC | Op::STACK_RESTORE => continue,
                _ if op.effect() == Effect::Reads || !may_alias(&access, &Access::new(AddressSpace::GLOBAL, 0, 1)) => {
                    continue;
                }
                _ if writes.len() >= MOST_WRITES => anything,
                _ => Access { bytes: 0, align: 1, ..access },
            };
            if !writes.iter().any(|(other, _)| *other == written) {
                writes.push((written, time));
            }
        }
    }
    for (load, time) in loads {
        let access = func.access(load);
        if !writes.iter().any(|(write, first)| first_acquire.min(*first) < time && may_alias(write, access)) {
            change_access(func, load, |access| access.flags |= AccessFlags::UNCLOBBERED);
        }
    }
}

/// For each place in the layout that may be in a cycle, the earliest place that back edges can lead to from it.
fn cycle_starts(func: &Function) -> Vec<Option<usize>> {
    let mut positions = func.block_table(0);
    func.layout.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let mut cycle: Option<(usize, usize)> = None;
    let start = |(position, &block): (usize, &_)| {
        cycle = cycle.filter(|&(_, end)| end >= position);
        let latches = func.blocks[block].predecessors.iter().map(|&from| positions[from]);
        if let Some(latch) = latches.filter(|&from| from >= position).max() {
            cycle = Some(cycle.map_or((position, latch), |(start, end)| (start, end.max(latch))));
        }
        cycle.map(|(start, _)| start)
    };
    func.layout.iter().enumerate().map(start).collect()
}
