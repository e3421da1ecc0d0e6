//! Finds an order with few VGPRs live. An instruction that would take more registers than it frees is put off
//! until something needs it, so each expression is finished before the next begins.

use super::memory_order::conflicts;
use super::node::{Node, for_each_read, is_fence};
use crate::machine::mir::{File, Inst, Kind, Program, Regs, Traits};
use ranchero_gcn_isa::{self as isa, Properties};
use ranchero_ir::Function;
use smallvec::SmallVec;

/// A store is compared with no more loads than this; older ones are issued.
const MOST_LATE_LOADS: usize = 96;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Late {
    is_waiting: bool,
    /// The VGPRs that it and the waiting instructions behind it would free, and the longest chain of those.
    freed: u32,
    height: u32,
    /// Its run in `Sinker::needs`.
    needs: (u32, u32),
}

/// What waiting instructions do with a unit.
#[derive(Clone, Copy)]
struct Links {
    run: u32,
    writer: u32,
    /// The head of a list in `Sinker::readers`.
    readers: u32,
    waiting_readers: u32,
}

pub struct Sinker<'a> {
    func: &'a Function,
    program: &'a Program,
    run: u32,
    links: Vec<Links>,
    late: Vec<Late>,
    needs: Vec<u32>,
    /// An instruction, and the next entry.
    readers: Vec<(u32, u32)>,
    loads: Vec<u32>,
    stack: Vec<u32>,
    order: Vec<u32>,
}

impl<'a> Sinker<'a> {
    pub fn new(program: &'a Program, func: &'a Function) -> Self {
        let links = vec![Links { run: 0, writer: NONE, readers: NONE, waiting_readers: 0 }; program.unit_count()];
        let (late, needs, readers, loads, stack, order) = Default::default();
        Sinker { func, program, run: 0, links, late, needs, readers, loads, stack, order }
    }

    /// Returns the instructions' indices in the new order. `nodes` describes the present one.
    pub fn order(&mut self, insts: &[Inst], nodes: &[Node]) -> Vec<u32> {
        self.run += 1;
        self.late.clear();
        let mut issued_until = 0;
        for (index, (inst, node)) in (0..).zip(insts.iter().zip(nodes)) {
            if is_fence(inst) {
                // Each issues what it needs, so starting from the results keeps expressions together.
                let mut is_needed = vec![false; (index - issued_until) as usize];
                let needed =
                    self.late.get(issued_until as usize).map_or(&[][..], |first| &self.needs[first.needs.0 as usize..]);
                needed.iter().for_each(|&other| is_needed[(other - issued_until) as usize] = true);
                (issued_until..index)
                    .zip(is_needed)
                    .filter(|(_, is_needed)| !is_needed)
                    .for_each(|(other, _)| self.issue(insts, other));
                issued_until = index + 1;
            }
            let late = self.gather_needs(insts, inst, node);
            self.late.push(late);
            self.link(index, inst);
            let written = inst.defs().filter(|regs| self.program.file(regs.first) == File::Vector).map(Regs::len).sum();
            if !self.may_wait(inst) || late.freed >= 1.max(written) {
                self.issue(insts, index);
            } else if node.load.is_some() {
                self.loads.push(index);
            }
        }
        (issued_until..insts.len() as u32).for_each(|index| self.issue(insts, index));
        self.needs.clear();
        self.readers.clear();
        self.loads.clear();
        std::mem::take(&mut self.order)
    }

    fn may_wait(&self, inst: &Inst) -> bool {
        let is_movable = match inst.kind {
            Kind::Op(opcode) if opcode.unit() == isa::Unit::Valu => true,
            Kind::Op(opcode) => {
                let is_plain = inst.access.is_some_and(|access| self.func.accesses[access].is_plain());
                is_plain && opcode.has(Properties::LOAD) && matches!(opcode.unit(), isa::Unit::Lds | isa::Unit::Vmem)
            }
            Kind::Copy | Kind::Undefined => {
                inst.defs().all(|regs| self.program.file(regs.first) == File::Vector)
                    || inst.uses().any(|regs| regs == Regs::VCC)
            }
            _ => false,
        };
        is_movable && inst.def_count != 0 && !inst.traits.contains(Traits::FENCE)
    }

    fn links(&mut self, unit: u32) -> &mut Links {
        let links = &mut self.links[unit as usize];
        if links.run != self.run {
            *links = Links { run: self.run, writer: NONE, readers: NONE, waiting_readers: 0 };
        }
        links
    }

    /// Lists the waiting instructions that must come before this one.
    fn gather_needs(&mut self, insts: &[Inst], inst: &Inst, node: &Node) -> Late {
        let mut needs = SmallVec::<[u32; 8]>::new();
        let mut freed = 0;
        for_each_read(inst, |unit, bit| {
            let Links { writer, waiting_readers, .. } = *self.links(unit);
            if self.is_waiting(writer) {
                needs.push(writer);
            } else if node.kills & bit != 0 && waiting_readers == 0 && self.program.file(unit) == File::Vector {
                freed += 1;
            }
        });
        for unit in inst.defs().flat_map(Regs::units) {
            let Links { writer, mut readers, .. } = *self.links(unit);
            needs.push(writer);
            while let Some(&(reader, next)) = self.readers.get(readers as usize) {
                needs.push(reader);
                readers = next;
            }
        }
        if inst.opcode().is_some_and(|opcode| matches!(opcode.unit(), isa::Unit::Lds | isa::Unit::Vmem))
            && !self.may_wait(inst)
        {
            self.loads.retain(|&load| self.late[load as usize].is_waiting);
            let too_old = self.loads.len().saturating_sub(MOST_LATE_LOADS);
            needs.extend(self.loads.drain(..too_old));
            needs.extend(
                self.loads.iter().copied().filter(|&load| conflicts(self.func, &insts[load as usize], inst, false)),
            );
        }
        needs.retain(|other| self.is_waiting(*other));
        needs.sort_unstable_by_key(|&other| (std::cmp::Reverse(self.late[other as usize].height), other));
        needs.dedup();
        let behind = needs.iter().map(|&other| self.late[other as usize]);
        let (freed, height) =
            behind.fold((freed, 0), |(freed, height), late| (freed + late.freed, height.max(late.height + 1)));
        let start = self.needs.len() as u32;
        self.needs.extend(needs);
        Late { is_waiting: true, freed, height, needs: (start, self.needs.len() as u32) }
    }

    fn is_waiting(&self, index: u32) -> bool {
        self.late.get(index as usize).is_some_and(|late| late.is_waiting)
    }

    fn link(&mut self, index: u32, inst: &Inst) {
        for_each_read(inst, |unit, _| {
            let entry = self.readers.len() as u32;
            let links = self.links(unit);
            links.waiting_readers += 1;
            let next = std::mem::replace(&mut links.readers, entry);
            self.readers.push((index, next));
        });
        for unit in inst.defs().flat_map(Regs::units) {
            let links = self.links(unit);
            (links.writer, links.readers) = (index, NONE);
        }
    }

    /// Appends the instruction to the order, after all that it needs.
    fn issue(&mut self, insts: &[Inst], index: u32) {
        self.stack.push(index);
        while let Some(&top) = self.stack.last() {
            let late = self.late[top as usize];
            let unmet =
                self.needs[late.needs.0 as usize..late.needs.1 as usize].iter().find(|&&other| self.is_waiting(other));
            if let Some(&other) = unmet {
                self.stack.push(other);
                continue;
            }
            self.stack.pop();
            if std::mem::take(&mut self.late[top as usize].is_waiting) {
                for_each_read(&insts[top as usize], |unit, _| self.links[unit as usize].waiting_readers -= 1);
                self.order.push(top);
            }
        }
    }
}
