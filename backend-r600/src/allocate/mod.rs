//! Fits a function into the registers: spilling and coalescing before scheduling, and assignment after it.

mod assign;
mod coalesce;
mod held_values;
mod liveness;
mod occupancy;
mod pressure_tree;
mod spill;

pub use assign::Assignment;
pub use coalesce::coalesce;

use crate::mir::{Mir, Reg};
use crate::prepare::MAX_SCRATCH_ROWS;
use crate::{Unit, emit, lower, schedule};
use cranelift_entity::EntityRef;
use ranchero_ir::{Error, Location, Result};
use ranchero_r600_isa::Opcode;

/// The channels never fill evenly, so some dwords are kept in hand.
fn first_budget(unit: &Unit) -> u32 {
    unit.free_dwords() * 15 / 16
}

pub fn spill(unit: &mut Unit) -> Result<()> {
    spill_to(unit, first_budget(unit))
}

fn spill_to(unit: &mut Unit, budget: u32) -> Result<()> {
    spill::spill(&mut unit.mir, budget);
    let name = unit.processor.name;
    match unit.mir.scratch_rows {
        0 => Ok(()),
        _ if !Opcode::READ_SCRATCH.exists_on(unit.processor) => {
            Err(unit.error(format!("this needs more registers than there are, and {name} cannot read scratch memory")))
        }
        1..=MAX_SCRATCH_ROWS => Ok(()),
        _ => Err(unit.error(format!("this needs more scratch memory than {name} can address"))),
    }
}

/// Where the registers do not suffice after all, the machine passes run again with a smaller budget.
pub fn allocate(unit: &mut Unit) -> Result<()> {
    let (limit, mut budget) = (unit.options.max_registers, first_budget(unit));
    loop {
        if let Some(assignment) = assign::assign(&mut unit.mir, &unit.frame, limit) {
            emit::build_program(unit, &assignment)?;
            return Ok(());
        }
        if budget == 0 {
            return Err(unit.error(format!("this cannot be fitted into {limit} registers")));
        }
        budget = budget * 3 / 4;
        unit.mir = lower::lower(unit)?;
        spill_to(unit, budget)?;
        coalesce(&mut unit.mir);
        schedule::schedule(&mut unit.mir, unit.processor, budget)?;
    }
}

/// Only the hardware's inputs are read at the entry before they are written.
pub fn verify(mir: &Mir) -> Result<()> {
    let is_input = |reg: Reg| mir.regs[reg].tuple.expand().is_some_and(|tuple| mir.tuples[tuple].gpr.is_some());
    let mut is_written: Vec<bool> = mir.regs.keys().map(is_input).collect();
    for inst in mir.blocks.values().take(1).flat_map(|entry| &entry.insts) {
        if let Some(reg) = inst.read().find(|reg| !is_written[reg.index()]) {
            return Err(Error::internal(Location::default(), format!("{reg} is read before it is written")));
        }
        inst.written().for_each(|reg| is_written[reg.index()] = true);
    }
    Ok(())
}
