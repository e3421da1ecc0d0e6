//! Orders the instructions of each block. A wave issues in order and waits only for memory, so the order
//! decides two things: how many registers are live at once, and how many loads are in flight together.

mod clauses;
mod delay_uses;
mod hoist_loads;
mod memory_order;
mod node;
mod sink;

use super::allocate::Budget;
use super::convention::CALLERS_VGPRS;
use super::liveness::Liveness;
use super::mir::{File, Program};
use super::register_set::RegisterSet;
use node::Nodes;
use ranchero_gcn_isa::{Features, Processor};
use ranchero_ir::Function;
use sink::Sinker;
use std::collections::BinaryHeap;

/// Tuples and alignment waste a few SGPRs, and a spill costs more than a late load.
const SPARE_SGPRS: i32 = 16;
/// One VGPR in this many is left for the gaps between tuples.
const SPARE_VGPR_SHARE: i32 = 16;
/// No order is sought for a block that needs no more than these.
const FEW_VGPRS: i32 = 8;

pub use clauses::release_addresses;

pub struct Scheduled {
    /// The liveness is out of date.
    pub has_changed: bool,
    /// With more VGPRs than these, a wave is lost.
    pub ceiling: u32,
}

/// Early loads leave `spare` more VGPRs unused than they otherwise would.
pub fn run(
    program: &mut Program,
    liveness: &Liveness,
    func: &Function,
    processor: &Processor,
    budget: Budget,
    spare: u32,
) -> Scheduled {
    let pressure = File::BOTH.map(|file| liveness.pressure(program.units(file)));
    let mut nodes = Nodes::new(liveness, &pressure);
    let (peak, mut orders) = lower_peak(program, liveness, &pressure[File::Vector as usize], func, &mut nodes);
    let mut has_changed = orders.iter().any(|order| !order.is_empty());
    // As many VGPRs as leave the number of waves the same. A callable function passes over those that it would
    // have to save.
    let left_to_callers = RegisterSet::range(0..if program.frame.is_private { CALLERS_VGPRS } else { 0 });
    let cheap = !(program.frame.callee_saved[File::Vector as usize] | left_to_callers);
    let highest = cheap.iter().nth((peak as usize).saturating_sub(1)).map_or(budget.vgprs, |last| last + 1);
    let waves = processor.occupancy(highest, 0);
    let vgprs = (cheap & RegisterSet::range(0..processor.max_vgprs(waves).min(budget.vgprs))).count() as i32;
    let vgprs = vgprs.max(peak).min(budget.vgprs as i32);
    let sgprs = budget.sgprs.min(processor.max_sgprs(waves)) as i32 - SPARE_SGPRS;
    let limits = hoist_loads::Limits {
        free: [sgprs, peak.min(vgprs)],
        to_join: [sgprs, (vgprs - (vgprs / SPARE_VGPR_SHARE).min(4) - spare as i32).max(peak.min(vgprs))],
    };
    let mut hoister = hoist_loads::Hoister::new(program, func, limits);
    let mut delayer = delay_uses::Delayer::new(program);
    for (index, order) in orders.iter_mut().enumerate() {
        let insts = &program.blocks[index].insts;
        if order.is_empty() && insts.iter().all(|inst| node::load_unit(inst).is_none()) {
            continue;
        } else if order.is_empty() {
            nodes.describe(program, index, 0..insts.len() as u32);
        } else {
            nodes.describe(program, index, order.drain(..));
        }
        nodes.find_levels(insts);
        has_changed |= hoister.run(insts, &mut nodes, program);
        let reached = [sgprs, peak.max(hoister.peak).min(vgprs)];
        has_changed |= delayer.run(insts, &mut nodes, program, reached);
        if processor.has(Features::XNACK) {
            has_changed |= clauses::keep_addresses(program, index, &nodes, reached);
        }
        nodes.reorder(&mut program.blocks[index].insts);
    }
    Scheduled { has_changed, ceiling: processor.max_vgprs(waves) }
}

/// Finds new orders for the blocks that set the function's peak of VGPRs. Returns the peak that is left, and for
/// each block its order, which is empty where it stays.
fn lower_peak(
    program: &Program,
    liveness: &Liveness,
    pressure: &[i32],
    func: &Function,
    nodes: &mut Nodes,
) -> (i32, Vec<Vec<u32>>) {
    let peak_of = |bounds: &[u32]| pressure[bounds[0] as usize..bounds[1] as usize].iter().copied().max().unwrap_or(0);
    let mut peaks: BinaryHeap<(i32, usize)> = liveness.block_starts.windows(2).map(peak_of).zip(0..).collect();
    let (mut peak, mut orders, mut sinker) = (0, vec![Vec::new(); program.blocks.len()], None);
    while let Some((old_peak, index)) = peaks.pop().filter(|&(old_peak, _)| old_peak > peak) {
        let insts = &program.blocks[index].insts;
        peak = peak.max(if old_peak <= FEW_VGPRS {
            old_peak
        } else {
            nodes.describe(program, index, 0..insts.len() as u32);
            let order = sinker.get_or_insert_with(|| Sinker::new(program, func)).order(insts, &nodes.order);
            let new_peak = nodes.describe(program, index, order.iter().copied());
            if new_peak < old_peak {
                orders[index] = order;
            }
            new_peak.min(old_peak)
        });
    }
    (peak, orders)
}
