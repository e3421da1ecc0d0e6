//! The limits on clauses and on the control-flow program, which hold however the program runs.

use super::stack::Depth;
use super::{Illegal, SlotAssignment, TRANS, check_group};
use crate::{
    Alu, AluClause, Channel, Control, Family, Features, FetchClause, Opcode, OpcodeFlags, Operand, Processor, Program,
    Unit,
};

/// A broken limit, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The index of the control-flow instruction.
    pub control: usize,
    /// The index of the group or the fetch in its clause.
    pub item: Option<usize>,
    pub reason: Illegal,
}

type Located = Result<(), (Option<usize>, Illegal)>;

/// Checks all that does not depend on the resources that the program declares.
pub fn check_program(program: &Program, processor: &Processor) -> Result<(), Violation> {
    let mut depth = Depth::default();
    for (index, control) in program.control.iter().enumerate() {
        let depth = depth.step(control);
        let opcode = match control {
            Control::Rat(write) => Some(write.opcode),
            Control::Memory(write) => Some(write.opcode),
            _ => control.opcode(),
        };
        let checked = match control {
            _ if opcode.is_some_and(|opcode| !opcode.exists_on(processor)) => {
                Err((None, "does not exist on this processor"))
            }
            _ if opcode == Some(Opcode::ALU_PUSH_BEFORE) && depth.breaks_push(processor) => {
                Err((None, "meets this processor's stack bug, and must be a PUSH and an ALU"))
            }
            Control::Alu(clause) => check_alu_clause(clause, processor),
            Control::Fetch(clause) => check_fetch_clause(clause, processor),
            Control::Flow { opcode, target, .. }
                if opcode.has_target() && *target as usize >= program.control.len() =>
            {
                Err((None, "jumps out of the program"))
            }
            Control::Flow { pop_count: 8.., .. } => Err((None, "pops more than seven masks")),
            _ => Ok(()),
        };
        checked.map_err(|(item, reason)| Violation { control: index, item, reason })?;
    }
    Ok(())
}

fn check_fetch_clause(clause: &FetchClause, processor: &Processor) -> Located {
    if !(1..=processor.fetch_clause_limit()).contains(&clause.fetches.len()) {
        return Err((None, "has no fetches, or more than a clause may hold"));
    }
    let mut written = [0; 256];
    for (index, fetch) in clause.fetches.iter().enumerate() {
        let is_texture = fetch.opcode.unit() == Unit::Texture;
        let is_in_its_clause = match clause.opcode {
            Opcode::TEX => is_texture || processor.family >= Family::Evergreen,
            _ => !is_texture,
        };
        if !fetch.opcode.exists_on(processor) || !is_in_its_clause {
            return Err((Some(index), "cannot run in this clause on this processor"));
        }
        if written[usize::from(fetch.source)] & fetch.read_mask() != 0 {
            return Err((Some(index), "takes its address from a fetch of the same clause"));
        }
        written[usize::from(fetch.destination)] |= fetch.write_mask();
    }
    Ok(())
}

fn check_alu_clause(clause: &AluClause, processor: &Processor) -> Located {
    if !(1..=AluClause::SIZE_LIMIT).contains(&clause.size()) {
        return Err((None, "is empty, or longer than 128 slots"));
    }
    if clause.instructions.last().is_some_and(|instruction| !instruction.last) {
        return Err((None, "ends in the middle of a group"));
    }
    let (mut state, mut has_killed) = (ClauseState::default(), false);
    for (index, group) in clause.groups().enumerate() {
        let checked = check_group(group, processor).and_then(|slots| state.step(clause, group, slots));
        checked.map_err(|reason| (Some(index), reason))?;
        if std::mem::replace(&mut has_killed, group.iter().any(|alu| alu.opcode.flags().contains(OpcodeFlags::KILLS))) {
            return Err((Some(index), "follows a KILL in its clause"));
        }
        if processor.has(Features::INDEXING_BUG) && meets_indexing_bug(group, clause.groups().nth(index + 1)) {
            return Err((Some(index), "meets this processor's indexing bug"));
        }
    }
    if state.queued > 0 { Err((None, "ends with a result still in the LDS queue")) } else { Ok(()) }
}

fn meets_indexing_bug(group: &[Alu], next: Option<&[Alu]>) -> bool {
    let pauses = next.is_some_and(|next| next.iter().all(|alu| alu.opcode == Opcode::NOP));
    group.iter().any(|alu| alu.opcode == Opcode::MOVA_INT || alu.destination.relative && !pauses)
}

/// What the groups so far have left for the next.
#[derive(Default)]
struct ClauseState {
    has_result: [bool; 5],
    has_address: bool,
    queued: u32,
}

impl ClauseState {
    fn step(&mut self, clause: &AluClause, group: &[Alu], slots: SlotAssignment) -> Result<(), Illegal> {
        let mut pops = false;
        for operand in group.iter().flat_map(Alu::operands) {
            match operand {
                Operand::PreviousVector(channel) if !self.has_result[channel.index()] => {
                    return Err("reads a channel of PV that the group before did not set");
                }
                Operand::PreviousScalar if !self.has_result[TRANS] => {
                    return Err("reads PS, which the group before did not set");
                }
                Operand::Constant { buffer, index, .. } if clause.locks.find(buffer, index).is_none() => {
                    return Err("reads a constant that the clause has not locked");
                }
                Operand::LdsQueue => pops = true,
                _ => {}
            }
        }
        if !self.has_address && group.iter().any(Alu::uses_address_register) {
            return Err("uses AR before a MOVA of the same clause");
        }
        self.queued = self.queued.checked_sub(pops.into()).ok_or("reads the empty LDS queue")?;
        for flags in group.iter().map(|instruction| instruction.opcode.flags()) {
            self.has_address |= flags.contains(OpcodeFlags::SETS_ADDRESS);
            self.queued += u32::from(flags.contains(OpcodeFlags::RETURNS));
        }
        let forwards = |alu: &Alu| {
            alu.opcode.has_result() && (!alu.opcode.is_dot_product() || alu.destination.channel == Channel::X)
        };
        self.has_result = slots.map(|index| index.is_some_and(|index| forwards(&group[usize::from(index)])));
        Ok(())
    }
}
