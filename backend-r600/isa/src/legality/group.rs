//! What may issue together in one ALU group.

use super::read_ports::{self, Ports, Read, Reads};
use crate::{Alu, Channel, Family, Features, OpcodeFlags, Operand, Processor, Scale, Slots, Unit, literals};

/// The index of the transcendental slot. A vector slot has the index of its channel.
pub const TRANS: usize = 4;

/// The limit that was broken, in words that complete "the instruction ...".
pub type Illegal = &'static str;

/// For each slot, the place in the group of the instruction that runs there.
pub type SlotAssignment = [Option<u8>; 5];

/// The slots as the hardware gives them out. An instruction takes the vector slot of its destination's channel, unless
/// it is transcendental or an earlier one has that slot.
pub fn assign_slots(group: &[Alu], processor: &Processor) -> Result<SlotAssignment, Illegal> {
    let mut assignment = [None; 5];
    let mut first_free = 0;
    for (index, instruction) in group.iter().enumerate() {
        let channel = instruction.destination.channel.index();
        let slot = match instruction.opcode.slots(processor) {
            Slots::None => return Err("does not exist on this processor"),
            Slots::Trans => TRANS,
            Slots::Any if assignment[channel].is_some() => TRANS,
            Slots::X if channel != 0 => return Err("runs only in slot X"),
            _ => channel,
        };
        if assignment[slot].is_some() || slot == TRANS && !processor.has(Features::VLIW5) {
            return Err("needs a slot that is taken");
        }
        if slot < first_free {
            return Err("is out of the order of slots");
        }
        assignment[slot] = Some(index as u8);
        first_free = slot + 1;
    }
    Ok(assignment)
}

/// The constants of buffers that a group has read so far: four dwords on R600, and later two halves of rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConstantPorts {
    taken: [u32; 4],
    count: usize,
}

impl ConstantPorts {
    /// Takes a port for the constant, if it has none yet. False if none is left.
    pub fn reserve(&mut self, buffer: u8, index: u16, channel: Channel, processor: &Processor) -> bool {
        let (limit, part) =
            if processor.family == Family::R600 { (4, channel as u32) } else { (2, channel as u32 / 2) };
        let key = u32::from(buffer) << 18 | u32::from(index) << 2 | part;
        if self.taken[..self.count].contains(&key) {
            return true;
        }
        if self.count == limit {
            return false;
        }
        self.taken[self.count] = key;
        self.count += 1;
        true
    }
}

fn reads(group: &[Alu], slots: SlotAssignment) -> Reads {
    slots.map(|index| index.map_or_else(Default::default, |index| Read::of(&group[usize::from(index)])))
}

/// Sets the bank swizzles of a group, which is in the order of its slots, or says why it cannot issue.
pub fn assign_bank_swizzles(group: &mut [Alu], processor: &Processor) -> Result<SlotAssignment, Illegal> {
    let slots = check_all_but_read_ports(group, processor)?;
    let (_, swizzles) = Ports::find(&reads(group, slots)).ok_or("needs too many read ports")?;
    for (index, swizzle) in slots.into_iter().zip(swizzles) {
        if let Some(index) = index {
            group[usize::from(index)].bank_swizzle = swizzle;
        }
    }
    Ok(slots)
}

/// Checks a group with the bank swizzles that it has.
pub fn check_group(group: &[Alu], processor: &Processor) -> Result<SlotAssignment, Illegal> {
    let slots = check_all_but_read_ports(group, processor)?;
    let swizzles = slots.map(|index| index.map_or(0, |index| group[usize::from(index)].bank_swizzle));
    if read_ports::fit(&reads(group, slots), swizzles) { Ok(slots) } else { Err("has a read-port conflict") }
}

fn check_all_but_read_ports(group: &[Alu], processor: &Processor) -> Result<SlotAssignment, Illegal> {
    let slots = assign_slots(group, processor)?;
    literals(group).ok_or("needs more than four literals")?;
    let mut constants = ConstantPorts::default();
    let mut seen = OpcodeFlags::empty();
    for instruction in group {
        check_modifiers(instruction)?;
        check_companions(instruction, group, slots, processor)?;
        for operand in instruction.operands() {
            if let Operand::Constant { buffer, index, channel } = operand
                && !constants.reserve(buffer, index, channel, processor)
            {
                return Err("needs too many constant read ports");
            }
        }
        let flags = instruction.opcode.flags();
        let deciding = OpcodeFlags::SETS_PREDICATE | OpcodeFlags::KILLS;
        if flags.intersects(deciding) && seen.intersects(deciding) {
            return Err("is the group's second PRED_SET or KILL");
        }
        if (flags & seen).contains(OpcodeFlags::SETS_ADDRESS) {
            return Err("is the group's second MOVA");
        }
        seen |= flags;
    }
    if seen.contains(OpcodeFlags::SETS_ADDRESS) && group.iter().any(Alu::uses_address_register) {
        return Err("uses AR in the group that sets it");
    }
    Ok(slots)
}

fn check_modifiers(instruction: &Alu) -> Result<(), Illegal> {
    let (opcode, sources) = (instruction.opcode, instruction.used_sources());
    let flags = opcode.flags();
    if !flags.contains(OpcodeFlags::FLOAT_SOURCES) && sources.iter().any(|source| source.negate || source.absolute) {
        return Err("has a float modifier on an integer source");
    }
    if !flags.contains(OpcodeFlags::FLOAT_RESULT) && (instruction.clamp || instruction.scale != Scale::One) {
        return Err("has a float modifier on an integer result");
    }
    if !flags.contains(OpcodeFlags::SETS_PREDICATE) && (instruction.update_exec_mask || instruction.update_predicate) {
        return Err("updates the predicate but computes none");
    }
    if opcode.unit() == Unit::Alu && sources.len() == 3 {
        let has_absolute = sources.iter().any(|source| source.absolute);
        if has_absolute || instruction.scale != Scale::One || !instruction.destination.write {
            return Err("has three sources, and so no absolute value, scale or write mask");
        }
    }
    Ok(())
}

/// An operation that spans several slots stands in each of them.
fn check_companions(alu: &Alu, group: &[Alu], slots: SlotAssignment, processor: &Processor) -> Result<(), Illegal> {
    let channel = alu.destination.channel.index();
    let spanned = match alu.opcode.slots(processor) {
        Slots::Pair => channel & 2..(channel & 2) + 2,
        Slots::Three => 0..3,
        Slots::Four => 0..4,
        _ => return Ok(()),
    };
    let is_companion = |index: &Option<u8>| index.is_some_and(|index| group[usize::from(index)].opcode == alu.opcode);
    if slots[spanned].iter().all(is_companion) { Ok(()) } else { Err("is missing from a slot that it spans") }
}
