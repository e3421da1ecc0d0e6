//! Moves each load up, with the arithmetic that makes its address, until it joins the load before it. Both are
//! then in flight at once, and the wave waits once.

use super::memory_order::conflicts;
use super::node::{Node, Nodes, Pressure, for_each_read, is_fence};
use crate::machine::mir::{Inst, Program, Regs, Traits, Unit};
use ranchero_gcn_isa as isa;
use ranchero_ir::Function;

/// How many instructions a load may pass, and how many may move with it.
const WINDOW: usize = 160;
const MOST_COMPANIONS: usize = 20;
/// The counters of outstanding loads tell no more than this many apart before gfx9.
const LARGEST_CLUSTER: usize = 16;

#[derive(Clone, Copy)]
pub struct Limits {
    /// What the function needs anyway.
    pub free: Pressure,
    /// What is worth spending to save a wait.
    pub to_join: Pressure,
}

/// What the moving group does with a unit. Each field holds the number of the walk that it is true of.
#[derive(Clone, Copy, Default)]
struct Marks {
    read: u32,
    written: u32,
    killed: u32,
}

/// An instruction that the walk has come to.
struct Step {
    moves: bool,
    /// What the group adds to the pressure after it.
    added: Pressure,
    /// The last uses that it takes over from the group.
    kills: u64,
}

pub struct Hoister<'a> {
    func: &'a Function,
    limits: Limits,
    marks: Vec<Marks>,
    walk: u32,
    steps: Vec<Step>,
    moved: Vec<Node>,
    /// The most VGPRs that a move has made live.
    pub peak: i32,
}

/// The group on its way up.
struct Group {
    added: Pressure,
    size: usize,
    wants_scc: bool,
    writes_scc: bool,
    /// An instruction that stays reads the SCC of this place.
    is_scc_live: bool,
}

impl<'a> Hoister<'a> {
    pub fn new(program: &Program, func: &'a Function, limits: Limits) -> Self {
        let marks = vec![Marks::default(); program.unit_count()];
        Hoister { func, limits, marks, walk: 0, steps: Vec::new(), moved: Vec::new(), peak: 0 }
    }

    pub fn run(&mut self, insts: &[Inst], nodes: &mut Nodes, program: &Program) -> bool {
        let mut has_moved = false;
        for position in 1..nodes.order.len() {
            let inst = &insts[nodes.order[position].index as usize];
            let is_plain = inst.access.is_none_or(|access| self.func.accesses[access].is_plain());
            if nodes.order[position].load.is_some() && is_plain && !is_fence(inst) {
                let distance = self.walk_up(insts, nodes, position, program);
                if self.steps[..distance].iter().any(|step| !step.moves) {
                    self.commit(insts, nodes, position, distance, program);
                    has_moved = true;
                }
            }
        }
        has_moved
    }

    /// Returns how many places the load at `position` should rise.
    fn walk_up(&mut self, insts: &[Inst], nodes: &Nodes, position: usize, program: &Program) -> usize {
        self.walk += 1;
        self.steps.clear();
        let load = nodes.order[position];
        let load_inst = &insts[load.index as usize];
        let mut group =
            Group { added: [0; 2], size: 0, wants_scc: false, writes_scc: false, is_scc_live: load.is_scc_live_after };
        self.join(&mut group, load_inst, load.kills, program);
        let (mut best, mut is_free, mut saves_wait) = (0, true, false);
        for above in (position.saturating_sub(WINDOW)..position).rev() {
            let (node, inst) = (nodes.order[above], &insts[nodes.order[above].index as usize]);
            let is_alike = node.load == load.load && node.level <= load.level;
            // The address waits for scalar loads, and one that it passed would need a second wait.
            let is_awaited = node.load == Some(isa::Unit::Smem) && node.level < load.level;
            if is_fence(inst) || is_alike || is_awaited {
                let cluster = nodes.order[..=above].iter().rev().take_while(|other| other.load == load.load);
                let is_full =
                    load.load == Some(isa::Unit::Vmem) && cluster.take(LARGEST_CLUSTER).count() == LARGEST_CLUSTER;
                return if is_full { 0 } else { best };
            }
            let Some(step) = self.step(&mut group, inst, node, load_inst, program) else { break };
            let is_within = |limit: Pressure| {
                (0..2).all(|file| step.added[file] <= 0 || node.pressure[file] + step.added[file] <= limit[file])
            };
            if !step.moves {
                if !is_within(self.limits.to_join) {
                    break;
                }
                is_free &= is_within(self.limits.free);
                // Whatever reads another load's result may have to wait for it.
                saves_wait |= node.level > load.level;
            }
            let before = if above == 0 { nodes.pressure_at_start } else { nodes.order[above - 1].pressure };
            let limit = if saves_wait { self.limits.to_join } else { self.limits.free };
            let fits = (0..2).all(|file| group.added[file] <= 0 || before[file] + group.added[file] <= limit[file]);
            self.steps.push(step);
            if fits && (is_free || saves_wait) && !group.wants_scc && !(group.writes_scc && group.is_scc_live) {
                best = self.steps.len();
            }
        }
        best
    }

    /// Passes the instruction or takes it along, if either is possible.
    #[inline]
    fn step(&mut self, group: &mut Group, inst: &Inst, node: Node, load: &Inst, program: &Program) -> Option<Step> {
        let (walk, added) = (self.walk, group.added);
        let (writes_scc, reads_scc) =
            (inst.traits.contains(Traits::WRITES_SCC), inst.traits.contains(Traits::READS_SCC));
        let mut is_needed = writes_scc && group.wants_scc;
        for unit in inst.defs().flat_map(Regs::units) {
            is_needed |= self.marks[unit as usize].read == walk || self.marks[unit as usize].written == walk;
        }
        for_each_read(inst, |unit, _| is_needed |= self.marks[unit as usize].written == walk);
        let touches_memory =
            inst.opcode().is_some_and(|opcode| !matches!(opcode.unit(), isa::Unit::Salu | isa::Unit::Valu));
        if is_needed {
            let takes_others_scc = writes_scc && group.is_scc_live;
            if touches_memory || group.size > MOST_COMPANIONS || takes_others_scc {
                return None;
            }
            self.join(group, inst, node.kills, program);
            return Some(Step { moves: true, added, kills: 0 });
        }
        if touches_memory && conflicts(self.func, load, inst, group.size == 1) {
            return None;
        }
        group.is_scc_live = reads_scc || (group.is_scc_live && !writes_scc);
        let mut kills = 0;
        for_each_read(inst, |unit, bit| {
            if self.marks[unit as usize].killed == walk {
                self.marks[unit as usize].killed = 0;
                group.added[program.file(unit) as usize] += 1;
                kills |= bit;
            }
        });
        Some(Step { moves: false, added, kills })
    }

    fn join(&mut self, group: &mut Group, inst: &Inst, kills: u64, program: &Program) {
        let walk = self.walk;
        for unit in inst.defs().flat_map(Regs::units) {
            self.marks[unit as usize] = Marks { read: 0, written: walk, killed: 0 };
            group.added[program.file(unit) as usize] += 1;
        }
        for_each_read(inst, |unit: Unit, bit| {
            let marks = &mut self.marks[unit as usize];
            marks.read = walk;
            if kills & bit != 0 && std::mem::replace(&mut marks.killed, walk) != walk {
                group.added[program.file(unit) as usize] -= 1;
            }
        });
        let writes_scc = inst.traits.contains(Traits::WRITES_SCC);
        group.wants_scc = inst.traits.contains(Traits::READS_SCC) || (group.wants_scc && !writes_scc);
        group.writes_scc |= writes_scc;
        group.size += 1;
    }

    fn commit(&mut self, insts: &[Inst], nodes: &mut Nodes, position: usize, distance: usize, program: &Program) {
        self.walk += 1;
        let (top, walk) = (position - distance, self.walk);
        self.moved.clear();
        self.moved.push(nodes.order[position]);
        let mut place = position;
        for (step, above) in self.steps[..distance].iter().zip((top..position).rev()) {
            let mut node = nodes.order[above];
            if step.moves {
                self.moved.push(node);
                continue;
            }
            node.pressure = [0, 1].map(|file| node.pressure[file] + step.added[file]);
            node.kills |= step.kills;
            if step.kills != 0 {
                for_each_read(&insts[node.index as usize], |unit, bit| {
                    if step.kills & bit != 0 {
                        self.marks[unit as usize].read = walk;
                    }
                });
            }
            self.peak = self.peak.max(node.pressure[1]);
            nodes.order[place] = node;
            place -= 1;
        }
        let before = top.checked_sub(1).map(|before| nodes.order[before]);
        let mut pressure = before.map_or(nodes.pressure_at_start, |before| before.pressure);
        for (place, mut node) in (top..).zip(self.moved.drain(..).rev()) {
            let inst = &insts[node.index as usize];
            for_each_read(inst, |unit, bit| {
                if self.marks[unit as usize].read == walk {
                    node.kills &= !bit;
                }
                pressure[program.file(unit) as usize] -= i32::from(node.kills & bit != 0);
            });
            inst.defs().for_each(|regs| pressure[program.file(regs.first) as usize] += regs.len() as i32);
            node.pressure = pressure;
            node.is_scc_live_after |= before.is_some_and(|before| before.is_scc_live_after);
            self.peak = self.peak.max(pressure[1]);
            nodes.order[place] = node;
        }
    }
}
