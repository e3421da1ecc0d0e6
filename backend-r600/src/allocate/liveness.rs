//! Which registers are live where. Each lane follows the function's own graph, so liveness is taken on that,
//! and laid out along the order of the steps.

use crate::mir::{Inst, Issue, Mir, Reg};
use cranelift_entity::{EntityRef, packed_option::PackedOption};
use ranchero_ir::Block;

/// Fills in each block's `live_out`, before coalescing, by walking back from each use to the definition.
pub fn find_live_outs(mir: &mut Mir) {
    mir.blocks.values_mut().for_each(|block| block.live_out.clear());
    if mir.blocks.len() == 1 {
        return;
    }
    let mut homes = vec![PackedOption::<Block>::default(); mir.regs.len()];
    let mut last_reads = homes.clone();
    let mut uses = Vec::new();
    for (block, data) in &mut mir.blocks {
        for inst in &data.insts {
            for reg in inst.read().filter(|&reg| homes[reg.index()] != block.into() && Some(reg) != mir.label) {
                if std::mem::replace(&mut last_reads[reg.index()], block.into()) != block.into() {
                    uses.push((reg, block));
                }
            }
            inst.written().for_each(|reg| homes[reg.index()] = block.into());
        }
        data.live_out.extend(mir.label.filter(|label| homes[label.index()] == block.into()));
    }
    uses.sort_unstable_by_key(|&(reg, _)| reg);
    let mut live_outs: Vec<Vec<Reg>> =
        mir.blocks.values_mut().map(|block| std::mem::take(&mut block.live_out)).collect();
    let mut pending = Vec::new();
    for (reg, block) in uses {
        let (home, is_phi_input) = (homes[reg.index()], mir.regs[reg].is_phi_input);
        pending.push(block);
        while let Some(block) = pending.pop() {
            for &predecessor in &mir.blocks[block].predecessors {
                let live_out = &mut live_outs[predecessor.index()];
                if live_out.last() != Some(&reg) {
                    live_out.push(reg);
                    if home != predecessor.into() && !is_phi_input {
                        pending.push(predecessor);
                    }
                }
            }
        }
    }
    mir.blocks.values_mut().zip(live_outs).for_each(|(block, live_out)| block.live_out = live_out);
}

/// The most registers that are live at once, before scheduling.
pub fn peak_pressure(mir: &Mir) -> u32 {
    let (mut live_in, mut peak) = (vec![PackedOption::<Block>::default(); mir.regs.len()], 0);
    for (block, data) in &mir.blocks {
        data.live_out.iter().for_each(|reg| live_in[reg.index()] = block.into());
        let mut count = data.live_out.len() as u32;
        for inst in data.insts.iter().rev() {
            let after = count;
            let mut unread = 0;
            for reg in inst.written() {
                if live_in[reg.index()].take() == Some(block) { count -= 1 } else { unread += 1 }
            }
            peak = peak.max(after + unread);
            for reg in inst.read() {
                count += u32::from(std::mem::replace(&mut live_in[reg.index()], block.into()) != block.into());
            }
        }
        peak = peak.max(count);
    }
    peak
}

/// The points from `start` up to `end`. There is a point before each group, and one at the end of each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub start: u32,
    pub end: u32,
}

impl Range {
    pub fn meets(self, other: Range) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub fn contains(self, other: Range) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// Where a range begins.
pub enum Start<'a> {
    Block,
    Inst(&'a Inst),
    /// Nothing reads what the instruction writes.
    Dead(&'a Inst),
}

/// Visits every range, each register's from the last to the first, and gives the number of points.
#[inline]
pub fn visit_ranges(mir: &Mir, mut visit: impl FnMut(Reg, Range, Start)) -> u32 {
    let groups = |insts: &[Inst]| insts.iter().filter(|inst| inst.issue != Issue::SameGroup).count() as u32;
    let count: u32 = mir.blocks.values().map(|block| groups(&block.insts) + 1).sum();
    let mut ends = vec![0; mir.regs.len()];
    let (mut point, mut opened) = (count, Vec::new());
    for block in mir.blocks.values().rev() {
        block.live_out.iter().for_each(|&reg| ends[reg.index()] = point);
        opened.extend_from_slice(&block.live_out);
        point -= 1;
        for group in block.insts.chunk_by(|_, next| next.issue == Issue::SameGroup).rev() {
            for inst in group {
                for reg in inst.written() {
                    match std::mem::take(&mut ends[reg.index()]) {
                        0 => visit(reg, Range { start: point, end: point + 1 }, Start::Dead(inst)),
                        end => visit(reg, Range { start: point, end }, Start::Inst(inst)),
                    }
                }
            }
            for reg in group.iter().flat_map(Inst::read) {
                if ends[reg.index()] == 0 {
                    ends[reg.index()] = point;
                    opened.push(reg);
                }
            }
            point -= 1;
        }
        for reg in opened.drain(..) {
            if let end @ 1.. = std::mem::take(&mut ends[reg.index()]) {
                visit(reg, Range { start: point, end }, Start::Block);
            }
        }
    }
    count
}

/// Each register's ranges in order, with neighbours joined.
pub struct Ranges {
    /// Each with the index of its register's next one.
    links: Vec<(Range, u32)>,
    firsts: Vec<u32>,
    pub point_count: u32,
}

impl Ranges {
    const NONE: u32 = u32::MAX;

    /// `counts` says whether an unread result takes a register.
    pub fn new(mir: &Mir, counts: impl Fn(&Inst) -> bool) -> Ranges {
        let (mut links, mut firsts) =
            (Vec::<(Range, u32)>::with_capacity(mir.regs.len()), vec![Ranges::NONE; mir.regs.len()]);
        let point_count = visit_ranges(mir, |reg, range, start| {
            let first = &mut firsts[reg.index()];
            match links.get_mut(*first as usize) {
                _ if matches!(start, Start::Dead(inst) if !counts(inst)) => {}
                Some((next, _)) if next.start <= range.end || Some(reg) == mir.label => next.start = range.start,
                _ => links.push((range, std::mem::replace(first, links.len() as u32))),
            }
        });
        Ranges { links, firsts, point_count }
    }

    #[inline]
    pub fn of(&self, reg: Reg) -> impl Iterator<Item = Range> + Clone + '_ {
        let first = self.links.get(self.firsts[reg.index()] as usize);
        std::iter::successors(first, |(_, next)| self.links.get(*next as usize)).map(|&(range, _)| range)
    }

    /// How many registers are live at each point.
    pub fn pressures(&self) -> Vec<u32> {
        pressures(self.links.iter().map(|&(range, _)| range), self.point_count)
    }
}

pub fn pressures(ranges: impl Iterator<Item = Range>, point_count: u32) -> Vec<u32> {
    let mut counts = vec![0u32; point_count as usize + 1];
    for Range { start, end } in ranges {
        counts[start as usize] = counts[start as usize].wrapping_add(1);
        counts[end as usize] = counts[end as usize].wrapping_sub(1);
    }
    (1..counts.len()).for_each(|point| counts[point] = counts[point].wrapping_add(counts[point - 1]));
    counts
}
