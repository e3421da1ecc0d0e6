//! Fills the time that a load takes: arithmetic that does not need its result goes before that which does.

use super::node::{Node, Nodes, Pressure, for_each_read, is_fence};
use crate::machine::mir::{Inst, Program, Regs, Traits, Unit};
use ranchero_gcn_isa::{self as isa, Register};

/// No more instructions than this are held back at once.
const MOST_HELD: usize = 48;
const SCC: Unit = Register::SCC.first as Unit;

/// About how many instructions a load takes.
fn latency(unit: isa::Unit) -> u32 {
    match unit {
        isa::Unit::Vmem => 100,
        isa::Unit::Smem => 25,
        _ => 16,
    }
}

/// The first two fields hold the number of the batch of held instructions that they are true of.
#[derive(Clone, Copy, Default)]
struct Marks {
    read: u32,
    written: u32,
    ready_at: u32,
}

pub struct Delayer {
    marks: Vec<Marks>,
    batch: u32,
    time: u32,
    held: Vec<Node>,
    /// When the first held instruction can run, and the most that is live among them.
    ready_at: u32,
    peak: Pressure,
}

impl Delayer {
    pub fn new(program: &Program) -> Self {
        Delayer {
            marks: vec![Marks::default(); program.unit_count()],
            batch: 1,
            time: 0,
            held: Vec::new(),
            ready_at: 0,
            peak: [0; 2],
        }
    }

    /// The nodes' pressures and last uses are only approximate afterwards.
    pub fn run(&mut self, insts: &[Inst], nodes: &mut Nodes, program: &Program, limit: Pressure) -> bool {
        let (mut placed, mut has_moved) = (0, false);
        for position in 0..nodes.order.len() {
            let node = nodes.order[position];
            let inst = &insts[node.index as usize];
            let is_arithmetic =
                inst.opcode().is_none_or(|opcode| matches!(opcode.unit(), isa::Unit::Salu | isa::Unit::Valu));
            if is_fence(inst) || node.load.is_some() || self.time >= self.ready_at || self.held.len() >= MOST_HELD {
                self.release(insts, &mut nodes.order, &mut placed);
            }
            let (mut ready_at, mut added, mut is_bound) = (0, [0; 2], !is_arithmetic);
            for_each_access(inst, |unit, is_write, bit| {
                let marks = self.marks[unit as usize];
                ready_at = ready_at.max(marks.ready_at);
                is_bound |= marks.written == self.batch || (is_write && marks.read == self.batch);
                if unit != SCC {
                    added[program.file(unit) as usize] +=
                        i32::from(is_write) - i32::from(node.kills & bit != 0 && marks.read != self.batch);
                }
            });
            let fits = (0..2).all(|file| added[file] <= 0 || self.peak[file] + added[file] <= limit[file]);
            let may_wait = !is_fence(inst) && node.load.is_none();
            if may_wait && (ready_at > self.time || (!self.held.is_empty() && (is_bound || !fits))) {
                self.hold(inst, node, ready_at);
                continue;
            }
            has_moved |= !self.held.is_empty();
            self.peak = [0, 1].map(|file| self.peak[file] + added[file]);
            self.place(inst, node, ready_at, &mut nodes.order, &mut placed);
        }
        self.release(insts, &mut nodes.order, &mut placed);
        // What the next block reads has arrived.
        self.time += latency(isa::Unit::Vmem);
        has_moved
    }

    fn hold(&mut self, inst: &Inst, node: Node, ready_at: u32) {
        if self.held.is_empty() {
            // Before the first of them, its operands are live too.
            (self.ready_at, self.peak) = (ready_at, node.pressure.map(|live| live + node.kills.count_ones() as i32));
        }
        self.peak = [0, 1].map(|file| self.peak[file].max(node.pressure[file]));
        for_each_access(inst, |unit, is_write, _| {
            let marks = &mut self.marks[unit as usize];
            *(if is_write { &mut marks.written } else { &mut marks.read }) = self.batch;
        });
        self.held.push(node);
    }

    fn release(&mut self, insts: &[Inst], order: &mut [Node], placed: &mut usize) {
        for index in 0..self.held.len() {
            let (node, mut ready_at) = (self.held[index], 0);
            for_each_read(&insts[node.index as usize], |unit, _| {
                ready_at = ready_at.max(self.marks[unit as usize].ready_at)
            });
            self.place(&insts[node.index as usize], node, ready_at, order, placed);
        }
        self.batch += u32::from(!self.held.is_empty());
        self.held.clear();
    }

    #[inline]
    fn place(&mut self, inst: &Inst, node: Node, ready_at: u32, order: &mut [Node], placed: &mut usize) {
        self.time = self.time.max(ready_at) + u32::from(inst.opcode().is_some());
        if let Some(unit) = node.load {
            inst.defs()
                .flat_map(Regs::units)
                .for_each(|loaded| self.marks[loaded as usize].ready_at = self.time + latency(unit));
        }
        order[*placed] = node;
        *placed += 1;
    }
}

/// Calls `visit` with each unit, whether it is written, and for a read its bit in [`Node::kills`].
#[inline]
fn for_each_access(inst: &Inst, mut visit: impl FnMut(Unit, bool, u64)) {
    for_each_read(inst, |unit, bit| visit(unit, false, bit));
    inst.defs().flat_map(Regs::units).for_each(|unit| visit(unit, true, 0));
    if inst.traits.intersects(Traits::READS_SCC | Traits::WRITES_SCC) {
        visit(SCC, inst.traits.contains(Traits::WRITES_SCC), 0);
    }
}
