//! Which memory instructions a load may change places with.

use crate::machine::mir::{Inst, Traits};
use ranchero_gcn_isa::{self as isa, Field, Format, Modifiers, Properties};
use ranchero_ir::Function;
use ranchero_passes::analysis::aliasing;

/// Whether a plain load must stay on its side of another memory instruction.
/// `has_same_registers` says that no register of the load is written between the two.
pub fn conflicts(func: &Function, load: &Inst, other: &Inst, has_same_registers: bool) -> bool {
    let access = |inst: &Inst| inst.access.map(|access| &func.accesses[access]);
    let writes =
        other.opcode().is_some_and(|opcode| opcode.has(Properties::STORE | Properties::ATOMIC | Properties::TO_LDS));
    match (access(load), access(other)) {
        _ if (load.traits | other.traits).contains(Traits::SPILL) => {
            writes && (load.traits & other.traits).contains(Traits::SPILL) && load.modifiers == other.modifiers
        }
        (Some(read), _) if aliasing::is_read_only(read) => false,
        (Some(read), Some(access))
            if access.is_plain() && other.opcode().is_some_and(|it| !it.has(Properties::TO_LDS)) =>
        {
            writes && aliasing::may_alias(read, access) && !(has_same_registers && are_disjoint(load, other))
        }
        _ => writes || other.access.is_some(),
    }
}

/// Whether a load and a store have the same address operands, and offsets that keep them apart.
fn are_disjoint(load: &Inst, store: &Inst) -> bool {
    let (Some(a), Some(b)) = (load.opcode(), store.opcode()) else { return false };
    let (read, written) = (load.sources(), store.sources());
    let has_same_address = a.format() == b.format()
        && match a.format() {
            Format::Ds | Format::Flat => read[0] == written[0],
            Format::Global => read[0] == written[0] && read.get(1) == written.get(2),
            Format::Mubuf => {
                read.get(..3) == written.get(1..4) && !(a.has(Properties::FORMATTED) || b.has(Properties::FORMATTED))
            }
            _ => false,
        };
    let bytes = |opcode: isa::Opcode, inst: &Inst| {
        let (modifiers, size) = (Modifiers(inst.modifiers), opcode.access_bytes() as i32);
        let scale = if opcode.has(Properties::STRIDE_64) { 64 * size } else { size };
        let starts = match opcode.has(Properties::TWO_ADDRESSES) {
            true => [Field::OFFSET0, Field::OFFSET1].map(|field| modifiers.get(field) as i32 * scale),
            false => [modifiers.get(Field::OFFSET) as i32; 2],
        };
        starts.map(|start| start..start + size)
    };
    let has_same_mode = (load.modifiers ^ store.modifiers) & !Field::OFFSET.mask() == 0;
    let is_apart = |read: &std::ops::Range<i32>| {
        bytes(b, store).iter().all(|written| read.end <= written.start || written.end <= read.start)
    };
    has_same_address && has_same_mode && bytes(a, load).iter().all(is_apart)
}
