//! Moves values to scratch memory until at most a budget of dwords is live at once. A spilled value is written
//! where it is made, and read again before its uses; uses that stand close together share one read.

use super::liveness::{Ranges, find_live_outs, peak_pressure};
use super::pressure_tree::PressureTree;
use crate::mir::{Inst, Kind, Mir, Operand, Reg};
use cranelift_entity::{EntityRef, SecondaryMap};
use ranchero_r600_isa::Channel;

/// How many instructions a value that was read back may wait for another use.
const REUSE_DISTANCE: usize = 4;
/// Spilling a value that lives for fewer points than this frees nothing.
const MIN_LENGTH: u32 = 8;
const LOOP_WEIGHT: u64 = 8;

/// Leaves the live-out sets filled in.
pub fn spill(mir: &mut Mir, budget: u32) {
    find_live_outs(mir);
    if mir.regs.len() <= budget as usize || peak_pressure(mir) <= budget {
        return;
    }
    let ranges = Ranges::new(mir, |_| true);
    let mut pressures = PressureTree::new(&ranges.pressures());
    let (mut slots, mut count) = (SecondaryMap::<Reg, Option<u32>>::new(), 4 * mir.scratch_rows);
    for reg in candidates(mir, &ranges) {
        if ranges.of(reg).any(|range| pressures.exceeds(range, budget)) {
            ranges.of(reg).for_each(|range| pressures.lower(range));
            slots[reg] = Some(count);
            count += 1;
        }
    }
    mir.scratch_rows = count.div_ceil(4);
    rewrite(mir, &slots);
    find_live_outs(mir);
}

/// Those that free the most points for each access come first.
fn candidates(mir: &Mir, ranges: &Ranges) -> Vec<Reg> {
    let (mut accesses, mut may_spill) = (vec![1u64; mir.regs.len()], vec![false; mir.regs.len()]);
    for block in mir.blocks.values() {
        for inst in &block.insts {
            inst.written().for_each(|reg| may_spill[reg.index()] = Some(reg) != mir.label);
            // Such an instruction reads copies that were made for it, in the places that it needs.
            if !matches!(inst.kind, Kind::Alu(_)) && (inst.sources.len() > 1 || !matches!(inst.kind, Kind::Fetch(_))) {
                inst.read().for_each(|reg| may_spill[reg.index()] = false);
            }
            inst.written()
                .chain(inst.read())
                .for_each(|reg| accesses[reg.index()] += LOOP_WEIGHT.pow(block.loop_depth.min(4)));
        }
    }
    let length = |reg: Reg| ranges.of(reg).map(|range| range.end - range.start).sum::<u32>();
    let mut candidates: Vec<Reg> =
        mir.regs.keys().filter(|&reg| may_spill[reg.index()] && length(reg) >= MIN_LENGTH).collect();
    candidates.sort_by_cached_key(|&reg| std::cmp::Reverse((u64::from(length(reg)) << 16) / accesses[reg.index()]));
    candidates
}

fn rewrite(mir: &mut Mir, slots: &SecondaryMap<Reg, Option<u32>>) {
    let place = |slot: u32| ((slot / 4) as u16, Channel::from_index(slot as usize));
    // For each spilled register: its latest copy, and the number of the instruction that last read that.
    let mut copies = SecondaryMap::<Reg, Option<(Reg, usize)>>::new();
    let mut number = 0;
    for block in mir.blocks.keys() {
        number += REUSE_DISTANCE;
        let mut insts = Vec::new();
        for mut inst in std::mem::take(&mut mir.blocks[block].insts) {
            number += 1;
            for source in &mut inst.sources {
                let Some((reg, slot)) = source.reg().and_then(|reg| Some((reg, slots[reg]?))) else { continue };
                let recent = copies[reg].filter(|&(_, read)| number - read <= REUSE_DISTANCE).map(|(copy, _)| copy);
                let copy = recent.unwrap_or_else(|| {
                    let ((row, lane), copy) = (place(slot), mir.new_reg(None));
                    insts.push(Inst::read_scratch(copy, lane, row, None, 0));
                    copy
                });
                (copies[reg], source.operand) = (Some((copy, number)), Operand::Reg(copy));
            }
            let (results, is_undefined) = (inst.results, inst.kind == Kind::Undefine);
            insts.push(inst);
            for reg in results.into_iter().filter_map(|result| result.expand()).filter(|_| !is_undefined) {
                let Some((row, lane)) = slots[reg].map(place) else { continue };
                let data = mir.new_reg(Some(lane));
                insts.extend([Inst::copy(data, reg), Inst::write_scratch(data, row, None, 0)]);
                copies[reg] = None;
            }
        }
        mir.blocks[block].insts = insts;
    }
}
