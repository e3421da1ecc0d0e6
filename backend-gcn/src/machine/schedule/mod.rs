//! Orders the instructions of each block. A wave issues in order and waits only for memory, so the order
//! decides two things: how many registers are live at once, and how many loads are in flight together.

mod clauses;
mod hoist_loads;
mod node;

use super::allocate::Budget;
use super::liveness::Liveness;
use super::mir::{File, Program};
use node::Nodes;
use ranchero_gcn_isa::{Features, Processor};
use ranchero_ir::Function;

/// Tuples and alignment waste a few SGPRs, and a spill costs more than a late load.
const SPARE_SGPRS: u32 = 16;

/// Returns whether `liveness` is out of date.
pub fn run(program: &mut Program, liveness: &Liveness, func: &Function, processor: &Processor, budget: Budget) -> bool {
    let pressure = File::BOTH.map(|file| liveness.pressure(program, file, |_| true));
    let peak = pressure.each_ref().map(|pressure| pressure.iter().copied().max().unwrap_or(0));
    // As many VGPRs as leave the number of waves the same.
    let waves = processor.occupancy(peak[File::Vector as usize] as u32, 0);
    let vgprs = processor.max_vgprs(waves).min(budget.vgprs) as i32;
    let sgprs = (budget.sgprs.min(processor.max_sgprs(waves)) as i32 - SPARE_SGPRS as i32)
        .max(peak[0].min(budget.sgprs as i32));
    let limits = hoist_loads::Limits { free: [sgprs, peak[1].min(vgprs)], to_join: [sgprs, vgprs] };
    let (mut nodes, mut has_changed) = (Nodes::new(program), false);
    let mut hoister = hoist_loads::Hoister::new(program, func, limits);
    for index in 0..program.blocks.len() {
        if program.blocks[index].insts.iter().any(|inst| node::load_unit(inst).is_some()) {
            nodes.describe(program, index, liveness, &pressure);
            has_changed |= hoister.run(&program.blocks[index].insts, &mut nodes, program);
            if processor.has(Features::XNACK) {
                has_changed |=
                    clauses::keep_addresses(program, index, &nodes, [sgprs, peak[1].max(hoister.peak).min(vgprs)]);
            }
            nodes.reorder(&mut program.blocks[index].insts);
        }
    }
    has_changed
}
