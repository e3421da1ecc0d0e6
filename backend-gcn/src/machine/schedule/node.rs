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

pub struct Nodes {
    pub order: Vec<Node>,
    pub pressure_at_start: Pressure,
    /// For each unit: the block that last wrote it, plus one, and the level of its readers.
    levels: Vec<(u32, u16)>,
}

impl Nodes {
    pub fn new(program: &Program) -> Self {
        Nodes { order: Vec::new(), pressure_at_start: [0; 2], levels: vec![(0, 0); program.unit_count()] }
    }

    pub fn describe(&mut self, program: &Program, block: usize, liveness: &Liveness, pressure: &[Vec<i32>; 2]) {
        let (insts, start, stamp) = (&program.blocks[block].insts, liveness.block_starts[block], block as u32 + 1);
        let at = |point: u32| pressure.each_ref().map(|pressure| pressure[point as usize]);
        self.pressure_at_start = at(start);
        self.order.clear();
        let mut scc_level = 0;
        for (index, inst) in (0..).zip(insts) {
            let point = start + 1 + index;
            let end = point + u32::from(inst.traits.contains(Traits::EARLY_CLOBBER));
            let (mut kills, mut level) = (0, if inst.traits.contains(Traits::READS_SCC) { scc_level } else { 0 });
            for_each_read(inst, |unit, bit| {
                let segments = &liveness.segments[unit as usize];
                if segments.get(segments.partition_point(|segment| segment.end < point)).is_some_and(|it| it.end <= end)
                {
                    kills |= bit;
                }
                if self.levels[unit as usize].0 == stamp {
                    level = level.max(self.levels[unit as usize].1);
                }
            });
            let load = load_unit(inst);
            let readers = level.saturating_add(u16::from(load.is_some()));
            inst.defs().flat_map(Regs::units).for_each(|unit| self.levels[unit as usize] = (stamp, readers));
            if inst.traits.contains(Traits::WRITES_SCC) {
                scc_level = level;
            }
            self.order.push(Node { index, pressure: at(point), kills, is_scc_live_after: false, level, load });
        }
        let mut is_live = false;
        for (node, inst) in self.order.iter_mut().zip(insts).rev() {
            node.is_scc_live_after = is_live;
            is_live = inst.traits.contains(Traits::READS_SCC) || (is_live && !inst.traits.contains(Traits::WRITES_SCC));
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
