//! Checks an assignment without the allocator's live ranges: it follows which unit each physical register
//! holds along every path, and every read must find its own unit there.

use super::assign::Assignment;
use crate::machine::mir::{File, Inst, Program, Regs, Traits, Unit};
use crate::machine::register_set::RegisterSet;

/// No path here has written the register, or the paths disagree.
const UNWRITTEN: Unit = Unit::MAX;
const MIXED: Unit = Unit::MAX - 1;

type Holders = [Unit; 256];

/// Returns the first instruction that reads a register which has lost its value.
pub fn first_fault<'a>(
    program: &'a Program,
    assignment: &Assignment,
    file: File,
    kept_by_calls: RegisterSet,
) -> Option<&'a Inst> {
    let mut is_written = vec![false; program.unit_count()];
    let all_defs = program.blocks.iter().flat_map(|block| &block.insts).flat_map(|inst| inst.defs());
    all_defs.flat_map(Regs::units).for_each(|unit| is_written[unit as usize] = true);
    let place = |unit: Unit| (u32::from(assignment[unit as usize]) - file.first_unit()) as usize;
    let in_file = |regs: &Regs| program.file(regs.first) == file;
    let predecessors = program.predecessors(file);
    let mut at_end: Vec<Option<Box<Holders>>> = vec![None; program.blocks.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, block) in program.blocks.iter().enumerate() {
            let mut holders = [UNWRITTEN; 256];
            for other in predecessors[index].iter().filter_map(|&from| at_end[from as usize].as_ref()) {
                for (holder, &other) in holders.iter_mut().zip(other.iter()).filter(|(_, other)| **other != UNWRITTEN) {
                    *holder = if *holder == UNWRITTEN || *holder == other { other } else { MIXED };
                }
            }
            for inst in &block.insts {
                let read = inst.uses().filter(|regs| in_file(regs) && regs.is_virtual()).flat_map(Regs::units);
                let mut read = read.filter(|&unit| is_written[unit as usize]);
                if read.any(|unit| holders[place(unit)] != unit && holders[place(unit)] != UNWRITTEN) {
                    return Some(inst);
                }
                if inst.traits.contains(Traits::CALL) {
                    (!kept_by_calls).iter().for_each(|register| holders[register as usize] = MIXED);
                }
                inst.defs().filter(in_file).flat_map(Regs::units).for_each(|unit| holders[place(unit)] = unit);
            }
            if at_end[index].as_deref() != Some(&holders) {
                at_end[index] = Some(Box::new(holders));
                has_changed = true;
            }
        }
    }
    None
}
