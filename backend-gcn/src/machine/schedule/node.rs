//! What the scheduler keeps about each instruction of a block, in the order being built.

use crate::machine::liveness::Liveness;
use crate::machine::mir::{Inst, Kind, Program, Regs, Traits, Unit};
use ranchero_gcn_isa::{self as isa, Properties};

/// A number of registers for each file.
pub type Pressure = [i32; 2];

#[derive(Clone, Copy)]
pub struct Node {
    /// The instruction's place in the block as it was.
    pub index: u32,
    /// What is live after it.
    pub pressure: Pressure,
    /// A bit for each unit that it reads, in order, set where that is the last use.
    pub kills: u64,
    pub is_scc_live_after: bool,
    /// The longest chain of loads that it depends on.
    pub level: u16,
    pub load: Option<isa::Unit>,
}

/// The unit that runs it, if it is a load that others may be ordered around.
#[inline]
pub fn load_unit(inst: &Inst) -> Option<isa::Unit> {
    inst.opcode().filter(|opcode| opcode.has(Properties::LOAD) && inst.def_count != 0).map(|opcode| opcode.unit())
}

#[inline]
pub fn is_fence(inst: &Inst) -> bool {
    inst.traits.contains(Traits::FENCE) || matches!(inst.kind, Kind::Branch(_) | Kind::SetUpScratch)
}

/// Calls `visit` with each unit that it reads, M0 too, and that unit's bit in [`Node::kills`].
#[inline]
pub fn for_each_read(inst: &Inst, mut visit: impl FnMut(Unit, u64)) {
    let mut bit = 1u64;
    for regs in inst.uses() {
        for unit in regs.units() {
            visit(unit, bit);
            bit <<= 1;
        }
    }
    if inst.traits.contains(Traits::READS_M0) {
        visit(Regs::M0.first, 0);
    }
}

pub struct Nodes<'a> {
    pub order: Vec<Node>,
    pub pressure_at_start: Pressure,
    liveness: &'a Liveness,
    pressure: &'a [Vec<i32>; 2],
    /// For each unit: the scan that last saw it, and in that scan whether it is live or the level of its readers.
    units: Vec<(u32, u16)>,
    scan: u32,
}

impl<'a> Nodes<'a> {
    /// Only what `liveness` and `pressure` say of the ends of blocks is read, so they outlast any reordering.
    pub fn new(liveness: &'a Liveness, pressure: &'a [Vec<i32>; 2]) -> Self {
        let units = vec![(0, 0); liveness.segments.len()];
        Nodes { order: Vec::new(), pressure_at_start: [0; 2], liveness, pressure, units, scan: 0 }
    }

    /// Describes the block's instructions as if they stood in `order`. Returns the most VGPRs that are live.
    pub fn describe(&mut self, program: &Program, block: usize, order: impl DoubleEndedIterator<Item = u32>) -> i32 {
        let (insts, end) = (&program.blocks[block].insts, self.liveness.block_starts[block + 1]);
        let mut pressure = self.pressure.each_ref().map(|pressure| pressure[end as usize - 1]);
        let (mut is_scc_live, mut peak) = (false, 0);
        self.scan += 1;
        self.order.clear();
        for index in order.rev() {
            let inst = &insts[index as usize];
            let mut node =
                Node { index, pressure, kills: 0, is_scc_live_after: is_scc_live, level: 0, load: load_unit(inst) };
            for regs in inst.defs() {
                let was_live = regs.units().filter(|&unit| self.set_live(unit, false, end)).count() as i32;
                let file = program.file(regs.first) as usize;
                pressure[file] -= was_live;
                node.pressure[file] += regs.len() as i32 - was_live;
            }
            for_each_read(inst, |unit, bit| {
                if !self.set_live(unit, true, end) {
                    node.kills |= bit;
                    pressure[program.file(unit) as usize] += 1;
                }
            });
            is_scc_live =
                inst.traits.contains(Traits::READS_SCC) || (is_scc_live && !inst.traits.contains(Traits::WRITES_SCC));
            peak = peak.max(node.pressure[1]);
            self.order.push(node);
        }
        self.order.reverse();
        self.pressure_at_start = pressure;
        peak
    }

    /// Returns whether the unit was live.
    #[inline]
    fn set_live(&mut self, unit: Unit, is_live: bool, block_end: u32) -> bool {
        let (scan, was_live) = std::mem::replace(&mut self.units[unit as usize], (self.scan, is_live.into()));
        if scan == self.scan {
            return was_live != 0;
        }
        let segments = &self.liveness.segments[unit as usize];
        segments.get(segments.partition_point(|segment| segment.end < block_end)).is_some_and(|it| it.start < block_end)
    }

    pub fn find_levels(&mut self, insts: &[Inst]) {
        self.scan += 1;
        let mut scc_level = 0;
        for node in &mut self.order {
            let inst = &insts[node.index as usize];
            node.level = if inst.traits.contains(Traits::READS_SCC) { scc_level } else { 0 };
            for_each_read(inst, |unit, _| {
                if self.units[unit as usize].0 == self.scan {
                    node.level = node.level.max(self.units[unit as usize].1);
                }
            });
            let readers = node.level.saturating_add(u16::from(node.load.is_some()));
            inst.defs().flat_map(Regs::units).for_each(|unit| self.units[unit as usize] = (self.scan, readers));
            if inst.traits.contains(Traits::WRITES_SCC) {
                scc_level = node.level;
            }
        }
    }

    /// Puts the block's instructions in the nodes' order.
    pub fn reorder(&mut self, insts: &mut [Inst]) {
        for start in 0..self.order.len() {
            let mut place = start;
            loop {
                let source = std::mem::replace(&mut self.order[place].index, place as u32) as usize;
                if source == start {
                    break;
                }
                insts.swap(place, source);
                place = source;
            }
        }
    }
}
