//! Lowers the pressure on one file by keeping values elsewhere between their uses: a constant is made
//! again, an SGPR goes to a lane of a VGPR while there are lanes, and the rest goes to scratch memory.
//!
//! Every store follows a definition and every load precedes a use, so both run under the right exec mask.

use crate::machine::frame::{Direction, Slot};
use crate::machine::liveness::Liveness;
use crate::machine::mir::{File, Inst, Kind, Operand, Program, Register, Regs, Traits, Unit};
use ranchero_gcn_isa::Opcode;
use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

/// A value that was loaded is used again, without a load, within this many points.
const REUSE_DISTANCE: u32 = 96;
/// More than any spilling can make up for.
const NO_ROOM: i32 = i32::MIN / 2;

#[derive(Clone, Copy, Default)]
struct UnitFacts {
    /// The first of the units that some instruction reads together with it. They are spilled as one.
    leader: Unit,
    joins_previous: bool,
    def_count: u32,
    /// The block and index of its last definition, if that has no register operand.
    constant: Option<(u32, u32)>,
    /// Of the leader: what spilling the group costs, and whether that has been decided.
    cost: f32,
    is_spilled: bool,
    slot: Slot,
}

pub struct Spiller<'a> {
    program: &'a mut Program,
    liveness: &'a Liveness,
    file: File,
    facts: Vec<UnitFacts>,
    /// How many more units may be live at each point; negative where there are too many.
    room: Vec<i32>,
    /// Earlier rounds have not sufficed, so no value stays in a register for its next use.
    is_last_resort: bool,
}

impl<'a> Spiller<'a> {
    pub fn new(program: &'a mut Program, liveness: &'a Liveness, file: File, room: Vec<i32>) -> Self {
        let mut facts = vec![UnitFacts::default(); program.unit_count()];
        for (block_index, block) in (0..).zip(&program.blocks) {
            let weight = 6f32.powi(block.depth.min(6) as i32);
            for (index, inst) in (0..).zip(&block.insts) {
                for regs in inst.uses() {
                    regs.units().for_each(|unit| facts[unit as usize].cost += weight);
                    regs.units().skip(1).for_each(|unit| facts[unit as usize].joins_previous = true);
                }
                for regs in inst.defs() {
                    let constant = inst.is_constant_move().then_some((block_index, index));
                    for unit in regs.units() {
                        let facts = &mut facts[unit as usize];
                        facts.cost += weight;
                        facts.def_count += 1;
                        facts.constant = constant.filter(|_| facts.def_count == 1);
                        facts.joins_previous |= constant.is_some() && unit != regs.first;
                    }
                }
            }
        }
        for unit in 0..facts.len() {
            let leader = if facts[unit].joins_previous { facts[unit - 1].leader } else { unit as Unit };
            let cost = std::mem::take(&mut facts[unit].cost) * if facts[unit].constant.is_some() { 0.1 } else { 1.0 };
            facts[unit].leader = leader;
            facts[leader as usize].cost += cost;
        }
        Spiller { program, liveness, file, facts, room, is_last_resort: false }
    }

    /// Spills all that is live where the room is below `least_room`, or together with a register that found no place.
    /// Counting is not enough for a wide one: it needs an aligned run, and spilling it frees nothing where it is written.
    pub fn clear_the_way(&mut self, failed: &[Regs], least_room: i32) {
        self.is_last_resort = true;
        self.room.iter_mut().filter(|room| **room < least_room).for_each(|room| *room = NO_ROOM);
        for segment in failed.iter().flat_map(|regs| regs.units()).flat_map(|it| &self.liveness.segments[it as usize]) {
            self.room[segment.start as usize..segment.end as usize].fill(NO_ROOM);
        }
    }

    fn may_spill(&self, register: &Register) -> bool {
        !register.is_temporary || (register.is_holder && self.is_last_resort)
    }

    /// Spills `forced`, and enough else to leave room everywhere.
    pub fn run(mut self, forced: &[Regs]) {
        self.choose(forced);
        self.give_slots();
        let constants: Vec<Option<Inst>> = (0..self.facts.len() as Unit)
            .map(|unit| self.facts[unit as usize].constant.filter(|_| self.is_spilled(unit)))
            .map(|place| place.map(|(block, index)| self.program.blocks[block as usize].insts[index as usize].clone()))
            .collect();
        let mut rewriter = Rewriter {
            loaded: vec![(0, 0); self.facts.len()],
            constants,
            waiting: None,
            out: Vec::new(),
            spiller: self,
        };
        (0..rewriter.spiller.program.blocks.len()).for_each(|block| rewriter.rewrite_block(block));
    }

    fn is_spilled(&self, unit: Unit) -> bool {
        self.facts.get(unit as usize).is_some_and(|facts| self.facts[facts.leader as usize].is_spilled)
    }

    fn group(&self, leader: Unit) -> std::ops::Range<Unit> {
        let followers = self.facts[leader as usize + 1..].iter().take_while(|facts| facts.joins_previous).count();
        leader..leader + 1 + followers as Unit
    }

    /// Sweeps over the points, and wherever room is short spills the live group that costs least for the
    /// crowded points that it covers.
    fn choose(&mut self, forced: &[Regs]) {
        let crowded_before: Vec<u32> = self
            .room
            .iter()
            .scan(0, |count, &room| Some(std::mem::replace(count, *count + u32::from(room < 0))))
            .collect();
        let mut benefits = vec![0; self.facts.len()];
        let mut candidates = Vec::new();
        let spillable =
            self.program.virtual_registers().filter(|other| other.file == self.file && self.may_spill(other));
        for unit in spillable.flat_map(|register| register.regs.units()) {
            let leader = self.facts[unit as usize].leader;
            for segment in &self.liveness.segments[unit as usize] {
                // At its two ends the value needs a register anyway.
                let covered = crowded_before[segment.end as usize] - crowded_before[segment.start as usize];
                if covered != 0 && segment.end - segment.start > 1 {
                    benefits[leader as usize] += covered;
                    candidates.push((segment.start, segment.end, leader));
                }
            }
        }
        candidates.sort_unstable();
        let mut freed = vec![0; self.room.len() + 1];
        for unit in forced.iter().flat_map(|regs| regs.units()) {
            if self.may_spill(self.program.register(unit)) {
                self.spill(self.facts[unit as usize].leader, &mut freed, 0);
            }
        }
        let (mut candidates, mut live, mut gained) = (candidates.into_iter().peekable(), BinaryHeap::new(), 0);
        for point in 0..self.room.len() as u32 {
            while let Some((_, end, leader)) = candidates.next_if(|&(start, ..)| start <= point) {
                let price = self.facts[leader as usize].cost / benefits[leader as usize] as f32;
                live.push((Reverse(price.to_bits()), end, leader));
            }
            while self.room[point as usize] + gained + freed[point as usize] < 0
                && let Some((_, end, leader)) = live.pop()
            {
                // What the next instruction reads is seldom worth it, but may be all that lives across a call.
                if end > point + u32::from(!self.is_last_resort) {
                    self.spill(leader, &mut freed, point);
                }
            }
            gained += freed[point as usize];
            self.room[point as usize] += gained;
        }
    }

    /// Notes in `freed`, as differences, the room that the group leaves from `point` on.
    fn spill(&mut self, leader: Unit, freed: &mut [i32], point: u32) {
        if std::mem::replace(&mut self.facts[leader as usize].is_spilled, true) {
            return;
        }
        for segment in self.group(leader).flat_map(|unit| &self.liveness.segments[unit as usize]) {
            freed[segment.start.max(point) as usize] += 1;
            freed[segment.end.max(point) as usize] -= 1;
        }
    }

    /// A unit takes over the slot of one whose life has ended before its own begins.
    fn give_slots(&mut self) {
        let needs_slot = |unit: &Unit| self.is_spilled(*unit) && self.facts[*unit as usize].constant.is_none();
        let life = |unit: Unit| {
            let segments = &self.liveness.segments[unit as usize];
            Some((segments.first()?.start, segments.last()?.end, unit))
        };
        let mut lives: Vec<_> = (0..self.facts.len() as Unit).filter(needs_slot).filter_map(life).collect();
        lives.sort_unstable();
        let mut held = BinaryHeap::<Reverse<(u32, Slot)>>::new();
        for (start, end, unit) in lives {
            let freed = held.peek_mut().filter(|earliest| earliest.0.0 <= start).map(|it| PeekMut::pop(it).0.1);
            let slot = freed.unwrap_or_else(|| self.program.frame.new_spill_slot(self.file));
            held.push(Reverse((end, slot)));
            self.facts[unit as usize].slot = slot;
        }
    }
}

struct Rewriter<'a> {
    spiller: Spiller<'a>,
    constants: Vec<Option<Inst>>,
    /// For each spilled unit, the unit that last held it, and the point until which that is live.
    loaded: Vec<(Unit, u32)>,
    /// Until scratch memory is set up, the values that wait to be stored there, each with its holder.
    waiting: Option<Vec<(Regs, Regs)>>,
    out: Vec<Inst>,
}

impl Rewriter<'_> {
    fn rewrite_block(&mut self, block: usize) {
        let start = self.spiller.liveness.block_starts[block];
        let mut last_loss = start;
        let sets_up = |inst: &Inst| inst.kind == Kind::SetUpScratch;
        self.waiting = (block == 0 && self.spiller.program.blocks[0].insts.iter().any(sets_up)).then(Vec::new);
        for (point, inst) in (start + 1..).zip(std::mem::take(&mut self.spiller.program.blocks[block].insts)) {
            // Nothing that was loaded is kept across a call, or into code that runs with more lanes.
            let is_loss = inst.traits.contains(Traits::CALL) || inst.defs().any(|regs| regs == Regs::EXEC);
            let is_whole_wave =
                |regs: Regs| regs.is_virtual() && self.spiller.program.register(regs.first).is_whole_wave;
            let (writes_all_lanes, first_new) = (inst.defs().any(is_whole_wave), self.spiller.program.unit_count());
            let due = self.waiting.take_if(|_| sets_up(&inst));
            self.rewrite(inst, point, last_loss);
            due.into_iter().flatten().for_each(|(spilled, holder)| self.store(spilled, holder));
            // Its reloads may run with every lane, so they must keep out of shared VGPRs too.
            for unit in (first_new..self.spiller.program.unit_count()).filter(|_| writes_all_lanes) {
                let register = self.spiller.program.register_mut(unit as Unit);
                register.is_whole_wave |= register.file == File::Vector;
            }
            if is_loss {
                last_loss = point;
            }
        }
        self.spiller.program.blocks[block].insts = std::mem::take(&mut self.out);
    }

    fn is_spilled(&self, regs: Regs) -> bool {
        regs.units().all(|unit| self.spiller.is_spilled(unit))
    }

    fn rewrite(&mut self, mut inst: Inst, point: u32, last_loss: u32) {
        let is_remade = |regs: Regs| self.constants.get(regs.first as usize).is_some_and(Option::is_some);
        if inst.kind == Kind::Nop || (inst.is_constant_move() && inst.defs().any(is_remade)) {
            return;
        }
        match inst.as_copy().map(|(to, from)| (to, self.is_spilled(to), from, self.is_spilled(from))) {
            Some((to, true, from, false)) if !self.must_wait(to) => return self.store(to, from),
            Some((to, false, from, true)) if !to.units().any(|unit| self.spiller.is_spilled(unit)) => {
                return self.load(to, from);
            }
            _ => {}
        }
        let original = inst.operands.clone();
        let (defs, uses) = original.split_at(inst.def_count as usize);
        for (index, regs) in (defs.len()..).zip(uses).filter_map(|(index, operand)| Some((index, operand.regs()?))) {
            let is_tied = defs.iter().filter_map(|def| def.regs()).any(|def| def.overlaps(regs));
            if self.is_spilled(regs) && is_tied {
                self.load(regs, regs);
            } else if self.is_spilled(regs) {
                // An SGPR that is named twice takes the constant bus once, so it must stay one register.
                let twin = (defs.len()..index).find(|&earlier| original[earlier] == original[index]);
                let held = twin.and_then(|earlier| inst.operands[earlier].regs());
                let holder = held.or_else(|| self.reuse(regs, point, last_loss)).unwrap_or_else(|| {
                    let temporary = self.new_holder(regs);
                    self.load(temporary, regs);
                    temporary
                });
                regs.units().zip(holder.units()).for_each(|(unit, held)| self.loaded[unit as usize] = (held, point));
                inst.operands[index] = Operand::Regs(holder);
            }
        }
        for (index, regs) in defs.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.regs()?))) {
            if self.is_spilled(regs) && !inst.uses().any(|used| used.overlaps(regs)) {
                inst.operands[index] = self.new_holder(regs).into();
            }
        }
        let written: smallvec::SmallVec<[Regs; 2]> = inst.defs().collect();
        self.out.push(inst);
        for (regs, holder) in defs.iter().filter_map(|operand| operand.regs()).zip(written) {
            self.store(regs, holder);
            for (unit, held) in regs.units().zip(holder.units()).filter(|(unit, held)| unit != held) {
                self.loaded[unit as usize] = (held, point + 1);
            }
        }
    }

    fn new_holder(&mut self, spilled: Regs) -> Regs {
        let holder = self.spiller.program.new_temporary(self.spiller.file, spilled.len());
        self.spiller.program.register_mut(holder.first).is_holder = true;
        holder
    }

    /// The registers that still hold `regs`, if there is room to keep them until `point`.
    fn reuse(&mut self, regs: Regs, point: u32, last_loss: u32) -> Option<Regs> {
        let (first, since) = self.loaded[regs.first as usize];
        let holder = Regs::new(first, regs.len());
        let is_whole = regs.units().zip(first..).all(|(unit, held)| self.loaded[unit as usize] == (held, since));
        if since <= last_loss || since + REUSE_DISTANCE < point || !is_whole || self.spiller.is_last_resort {
            return None;
        }
        let register = self.spiller.program.register(first);
        let is_aligned = (first - register.regs.first).is_multiple_of(self.spiller.file.alignment(regs.len()));
        let room = &mut self.spiller.room[since.min(point) as usize..point as usize];
        if !is_aligned || !register.regs.units().contains(&(holder.units().end - 1)) {
            return None;
        }
        // The margin is for the values that are loaded for one instruction.
        if room.iter().any(|&room| room < regs.len() as i32 + 3) {
            return None;
        }
        room.iter_mut().for_each(|room| *room -= regs.len() as i32);
        Some(holder)
    }

    fn must_wait(&self, spilled: Regs) -> bool {
        let goes_to_memory = |unit: Unit| {
            self.spiller.is_spilled(unit) && matches!(self.spiller.facts[unit as usize].slot, Slot::Memory { .. })
        };
        self.waiting.is_some() && spilled.units().any(goes_to_memory)
    }

    fn store(&mut self, spilled: Regs, holder: Regs) {
        if self.must_wait(spilled) {
            return self.waiting.get_or_insert_default().push((spilled, holder));
        }
        for (unit, held) in spilled.units().zip(holder.units()) {
            if !self.spiller.is_spilled(unit) {
                continue;
            }
            self.loaded[unit as usize].1 = 0;
            let slot = self.spiller.facts[unit as usize].slot;
            self.spiller.program.spill(Direction::Store, slot, Regs::new(held, 1), &mut self.out);
        }
    }

    fn load(&mut self, holder: Regs, spilled: Regs) {
        let mut done_until = 0;
        for (unit, held) in spilled.units().zip(holder.units()) {
            let facts = self.spiller.facts[unit as usize];
            match &self.constants[unit as usize] {
                _ if unit < done_until || facts.def_count == 0 => {}
                Some(constant) => {
                    let remade = remake(
                        constant,
                        unit,
                        holder.part(unit - spilled.first, spilled.units().end - unit),
                        held == holder.first,
                    );
                    done_until = unit + remade.defs().map(Regs::len).sum::<u32>();
                    self.out.push(remade);
                }
                None => self.spiller.program.spill(Direction::Load, facts.slot, Regs::new(held, 1), &mut self.out),
            }
        }
    }
}

/// Gives the start of `holder` what the move `constant` gives `unit`, and the next unit too if that is one move.
fn remake(constant: &Inst, unit: Unit, holder: Regs, is_aligned: bool) -> Inst {
    let mut remade = constant.clone();
    let written = constant.defs().next().unwrap_or(holder);
    if written.len() == 1 || (unit == written.first && holder.len() >= 2 && is_aligned) {
        remade.operands[0] = holder.part(0, written.len()).into();
        return remade;
    }
    Inst::new(Opcode::S_MOV_B32, &[holder.part(0, 1)], &[constant.operands[1].part(unit - written.first, 1)])
}
