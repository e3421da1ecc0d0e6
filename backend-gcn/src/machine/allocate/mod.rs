//! Register allocation: assign each file in turn, spilling and starting again while one does not fit.

mod assign;
mod budget;
pub mod coalesce;
mod spill;
mod taken_table;
mod validate;

pub use assign::Assignment;
pub use budget::Budget;

use super::liveness::Liveness;
use super::mir::{File, Kind, Program, Regs, Unit};
use assign::{Assigner, Supply, UNASSIGNED};
use ranchero_gcn_isa::Opcode;
use ranchero_ir::{Error, Result};
use spill::Spiller;

/// Each round that spills aims lower than the last, so real code needs two or three.
const MOST_ROUNDS: u32 = 32;
const ROUNDS_BEFORE_LAST_RESORT: u32 = 4;
/// The arguments may take 32, whatever the budget, and their reloads a few more.
const VGPRS_FOR_ANY_CALL: u32 = 40;

/// Code that was scheduled to stay within `ceiling` VGPRs is scheduled again, once, if it spills or goes over.
/// `schedule_again` is told how many more VGPRs to leave unused.
pub fn run(
    program: &mut Program,
    mut liveness: Liveness,
    mut budget: Budget,
    ceiling: Option<u32>,
    schedule_again: impl Fn(&mut Program, u32),
) -> Result<Assignment> {
    let (mut may_schedule, ceiling, mut failures) = (ceiling.is_some(), ceiling.unwrap_or(budget.vgprs), [0; 2]);
    program.frame.vgpr_budget = budget.vgprs;
    for _ in 0..MOST_ROUNDS {
        let own_place = |unit: Unit| if Regs::new(unit, 1).is_virtual() { UNASSIGNED } else { unit as u16 };
        let mut assignment: Assignment = (0..program.unit_count() as Unit).map(own_place).collect();
        let hints = hints(program);
        let mut fit = |file: File| {
            let supply = Supply { ceiling, ..budget.supply(program, file) };
            fit(program, &liveness, file, supply, &hints, &mut assignment, &mut failures[file as usize])
        };
        let spare = match fit(File::Scalar).map(|_| fit(File::Vector)) {
            // What lives across a call lies high whatever the order.
            Some(Some(used)) if used <= ceiling || !may_schedule || !liveness.calls.is_empty() => {
                return Ok(assignment);
            }
            Some(Some(used)) => Some(used - ceiling + 1),
            Some(None) => Some(0),
            None => None,
        };
        if failures[File::Vector as usize] > 2 * ROUNDS_BEFORE_LAST_RESORT {
            budget.vgprs = budget.vgprs_at_need.max(if liveness.calls.is_empty() { 0 } else { VGPRS_FOR_ANY_CALL });
        }
        program.update_scratch_setup();
        if let Some(spare) = spare.filter(|_| std::mem::take(&mut may_schedule)) {
            schedule_again(program, spare);
        }
        liveness = Liveness::new(program);
    }
    Err(Error::new(Default::default(), "the function needs more registers at once than it may use"))
}

/// Assigns the file and returns how many registers that takes, or spills.
fn fit(
    program: &mut Program,
    liveness: &Liveness,
    file: File,
    supply: Supply,
    hints: &[(Unit, Unit)],
    assignment: &mut Assignment,
    failures: &mut u32,
) -> Option<u32> {
    let usable = || supply.usable.iter().map(|register| file.first_unit() + register);
    let mut pressure = liveness.pressure(usable().chain(program.virtual_units(file)));
    let (limit, peak) = (supply.usable.count() as i32, pressure.iter().copied().max().unwrap_or(0));
    let clobbered = (supply.usable & !supply.kept_by_calls).count() as i32;
    if !liveness.calls.is_empty() {
        let results = liveness.pressure(usable());
        liveness.calls.iter().for_each(|&call| pressure[call as usize] += clobbered - results[call as usize]);
    }
    // No order can do better than the peak, or go below a register that the convention names.
    let is_named = |unit: &Unit| !liveness.segments[*unit as usize].is_empty();
    let named = file.physical_units().rev().find(is_named).map_or(0, |unit| unit + 1 - file.first_unit());
    let cheap = (supply.usable & !supply.costly).iter();
    let goal = if file == File::Vector {
        cheap.take(peak as usize).last().map_or(0, |last| last + 1).max(named)
    } else {
        peak as u32
    };
    let mut failed = Vec::new();
    if pressure.iter().all(|&live| live <= limit) {
        let outcome = Assigner::new(program, liveness, file, supply, hints).run(assignment, goal);
        if outcome.failed.is_empty() {
            return Some(outcome.used.end());
        }
        failed = outcome.failed;
    }
    // The first rounds let the costs choose what to spill. Later ones also spill what found no place.
    if *failures < 2 {
        failed.clear();
    }
    *failures += 1;
    // The room below the limit is for spilled values on their way in. VGPRs come from afar, so many are at once.
    let in_flight = if file == File::Vector { limit / 12 } else { 0 };
    let target = limit - (1 << (*failures).min(4)).max(in_flight).min(limit / 3);
    pressure.iter_mut().for_each(|live| *live = target - *live);
    if file == File::Scalar {
        let vgprs = liveness.pressure(program.units(File::Vector)).into_iter().max().unwrap_or(0);
        program.frame.limit_spill_lanes(vgprs as u32);
    }
    let mut spiller = Spiller::new(program, liveness, file, pressure);
    if *failures > ROUNDS_BEFORE_LAST_RESORT {
        spiller.clear_the_way(&failed, target - limit);
    }
    spiller.run(&failed);
    None
}

/// The pairs of units that save a move, or allow a shorter encoding, when they share a register.
fn hints(program: &Program) -> Vec<(Unit, Unit)> {
    let mut hints = Vec::new();
    for inst in program.blocks.iter().flat_map(|block| &block.insts) {
        let partner = match (inst.kind, inst.sources()) {
            (Kind::Copy, [source]) => source,
            (Kind::Op(Opcode::V_MAD_F32 | Opcode::V_MAD_F16 | Opcode::V_FMA_F32), [_, _, addend]) => addend,
            (Kind::Op(Opcode::S_ADD_I32 | Opcode::S_MUL_I32), [source, constant]) if constant.constant().is_some() => {
                source
            }
            _ => continue,
        };
        hints.extend(inst.defs().next().zip(partner.regs()).map(|(result, partner)| (result.first, partner.first)));
    }
    hints
}

pub fn validate(program: &Program, assignment: &Assignment, budget: Budget) -> Result<()> {
    for file in File::BOTH {
        if let Some(inst) = validate::first_fault(program, assignment, file, budget.supply(program, file).kept_by_calls)
        {
            let text = super::print::inst_text(program, inst);
            return Err(Error::internal(
                Default::default(),
                format!("a register is overwritten before it is read: {text}"),
            ));
        }
    }
    Ok(())
}
