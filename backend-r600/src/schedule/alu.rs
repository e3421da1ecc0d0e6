//! Fills one ALU group with ready instructions, and writes it out with its results forwarded through `PV` and `PS`.

use super::group::{ANY_CHANNEL, Constants, Refusal, Role, Seat};
use super::{Clause, Scheduler};
use crate::mir::{Inst, Issue, Kind, Memory, Operand, Order, Output, Source};
use arrayvec::ArrayVec;
use cranelift_entity::EntityRef;
use ranchero_r600_isa::{self as isa, AluClause, Channel, Features, Opcode, OpcodeFlags, Read, Slots};

/// Five instructions and four literals.
const MAX_GROUP_SIZE: usize = 7;
const ARRAY_REGISTER_NAMES: u32 = u32::MAX - 512;

/// What the group being filled does besides computing.
#[derive(Default)]
pub struct Effects {
    queued: Option<u32>,
    uses_index: bool,
    loads_index: bool,
    is_closed: bool,
    needs_new_clause: bool,
    needs_pause: bool,
}

fn index_of(inst: &Inst) -> Option<Operand> {
    let is_array = matches!(inst.order, Order::Reads(Memory::Arrays(_)) | Order::Writes(Memory::Arrays(_)));
    inst.sources.get(1).filter(|_| is_array).map(|source| source.operand)
}

fn sources_of(inst: &Inst, role: Role) -> &[Source] {
    let count = inst.opcode.source_count();
    match role {
        Role::Whole | Role::Repeat => &inst.sources[..count],
        Role::Part(slot) => &inst.sources[usize::from(slot) * count..][..count],
        Role::Pop => &[],
        Role::LoadIndex => &inst.sources[1..],
    }
}

impl Scheduler<'_> {
    /// Whether any progress was made.
    pub(super) fn issue_group(&mut self) -> bool {
        let pause = usize::from(self.processor.has(Features::INDEXING_BUG));
        if self.clause.size + MAX_GROUP_SIZE + pause > AluClause::SIZE_LIMIT {
            self.end_clause();
        }
        self.group.constants = Constants::new(self.clause.locks);
        self.effects = Effects::default();
        if let Some(node) = self.clause.queued {
            let seat = self.seat(node, Role::Pop);
            self.group.vector.push(seat);
        }
        if let Some(node) = self.clause.indexing {
            self.try_place(node, false);
        }
        let has_trans = self.processor.has(Features::VLIW5);
        let mut next = 0;
        while let Some(&node) =
            self.candidates.get(next).filter(|_| self.group.vector.len() < 4 || has_trans && self.group.trans.is_none())
        {
            next += 1;
            if !self.is_placed[node as usize] && self.admits(node) {
                self.try_place(node, false);
            }
        }
        next = 0;
        while let Some(&node) = self.candidates.get(next).filter(|_| has_trans && self.group.trans.is_none()) {
            next += 1;
            if !self.is_placed[node as usize] && self.admits(node) {
                self.try_place(node, true);
            }
        }
        if let Some(branch) =
            self.branch.filter(|&branch| self.is_all_that_remains(branch) && self.effects.queued.is_none())
        {
            _ = self.try_place(branch, false)
                || has_trans && self.group.trans.is_none() && self.try_place(branch, true);
        }
        if !self.group.is_empty() {
            self.write_group();
        } else if self.effects.needs_pause {
            self.pause();
        } else if self.effects.needs_new_clause && self.clause.size > 0 {
            self.end_clause();
        } else {
            return false;
        }
        true
    }

    fn pause(&mut self) {
        self.push(Inst::alu(Opcode::NOP, None, &[]), true);
        (self.clause.size, self.clause.array_writes, self.stamp) = (self.clause.size + 1, None, self.stamp + 1);
    }

    fn is_all_that_remains(&self, node: u32) -> bool {
        self.remaining == 1 && self.graph.nodes[node as usize].waiting == 0
    }

    pub(super) fn end_clause(&mut self) {
        self.clause = Clause::default();
        self.stamp += 1;
    }

    #[inline]
    fn seat(&mut self, node: u32, role: Role) -> Seat {
        let inst = &self.insts[node as usize];
        let mut reads = [Read::Nothing; 3];
        for (read, source) in reads.iter_mut().zip(sources_of(inst, role)) {
            *read = match source.operand {
                Operand::Reg(reg) if self.states[reg.index()].stamp + 1 == self.stamp => Read::Forwarded,
                Operand::Reg(reg) => Read::Gpr(reg.as_u32(), *self.regs[reg].channel.get_or_insert_default()),
                Operand::Fixed(isa::Operand::Gpr(gpr, channel)) => {
                    Read::Gpr(ARRAY_REGISTER_NAMES + u32::from(gpr), channel)
                }
                Operand::Fixed(isa::Operand::Relative(gpr, channel)) => {
                    Read::Gpr(ARRAY_REGISTER_NAMES + 128 + u32::from(gpr), channel)
                }
                Operand::Fixed(_) => Read::Constant,
            };
        }
        let slots = if role == Role::Pop { Slots::Vector } else { inst.opcode.slots(self.processor) };
        let channel = match (role, inst.kind) {
            (Role::Part(slot), _) => Some(Channel::from_index(slot.into())),
            (Role::LoadIndex, _) => Some(Channel::X),
            _ if slots == Slots::X => Some(Channel::X),
            (_, Kind::Alu(Output { element: Some(element), .. })) => Some(element.channel),
            _ => inst.results[0].expand().and_then(|reg| self.regs[reg].channel),
        };
        let channels = channel.map_or(ANY_CHANNEL, |channel| 1 << channel.index());
        let may_move = slots == Slots::Any && role == Role::Whole && inst.opcode != Opcode::GROUP_BARRIER;
        Seat { node, role, channels, reads, may_move, lifetime: self.graph.nodes[node as usize].lifetime }
    }

    /// What the instruction must take a slot for in this group, if the clause's state lets it take any.
    #[inline]
    fn role(&mut self, node: u32) -> Option<Role> {
        let (inst, effects) = (&self.insts[node as usize], &mut self.effects);
        match inst.order {
            _ if effects.is_closed => return None,
            Order::Barrier if !self.group.is_empty() => return None,
            _ if self.clause.size + 2 * MAX_GROUP_SIZE > AluClause::SIZE_LIMIT
                && inst.opcode.flags().contains(OpcodeFlags::RETURNS) =>
            {
                effects.needs_new_clause = true;
                return None;
            }
            Order::Reads(Memory::Arrays(_)) | Order::Writes(Memory::Arrays(_)) => {
                let index = index_of(inst);
                if index.is_some() && (index != self.clause.index || effects.loads_index) {
                    let is_free = !effects.uses_index && !effects.loads_index && self.clause.indexing.is_none();
                    return is_free.then_some(Role::LoadIndex);
                }
                // A write through `AR` reaches the register a group late, and a read through it comes a group early.
                if matches!(inst.order, Order::Reads(_))
                    && self.clause.array_writes.is_some_and(|was_relative| was_relative || index.is_some())
                {
                    effects.needs_pause = true;
                    return None;
                }
            }
            _ => {}
        }
        Some(Role::Whole)
    }

    /// `is_beside` asks for the transcendental slot, for an operation that has found no vector slot.
    fn try_place(&mut self, node: u32, is_beside: bool) -> bool {
        let Some(role) = self.role(node) else { return false };
        let inst = &self.insts[node as usize];
        let slots =
            if role == Role::LoadIndex { self.processor.index_load() } else { inst.opcode }.slots(self.processor);
        let is_single = matches!(inst.kind, Kind::Alu(_)) && matches!(slots, Slots::Any | Slots::Vector | Slots::X);
        let has_no_slot = if slots == Slots::Trans { self.group.trans.is_some() } else { self.group.vector.is_full() };
        if if is_beside { !is_single } else { has_no_slot } {
            return false;
        }
        let mut constants = None;
        let all_sources = if is_single { sources_of(inst, role) } else { &inst.sources[..] };
        for source in all_sources {
            if let Operand::Fixed(
                operand @ (isa::Operand::Constant { .. } | isa::Operand::Literal(_) | isa::Operand::Address(_)),
            ) = source.operand
                && let Err(refusal) =
                    constants.get_or_insert_with(|| self.group.constants.clone()).add(operand, self.processor)
            {
                self.effects.needs_new_clause |= refusal == Refusal::NeedsNewClause;
                return false;
            }
        }
        let fits = if is_single || slots == Slots::Trans {
            let seat = self.seat(node, role);
            let has_room = self.group.has_room(1, if seat.channels == ANY_CHANNEL { 0 } else { seat.channels });
            match (is_beside, has_room) {
                _ if slots == Slots::Trans => self.group.add_to_trans(seat),
                (_, true) => self.group.add_to_vector(&[seat]),
                (true, false) => self.group.add_beside(seat),
                (false, false) => false,
            }
        } else {
            self.try_several_slots(node, slots)
        };
        if fits {
            constants.into_iter().for_each(|constants| self.group.constants = constants);
            self.note_placed(node, role);
        }
        fits
    }

    fn try_several_slots(&mut self, node: u32, slots: Slots) -> bool {
        let inst = &self.insts[node as usize];
        let is_wide = matches!(inst.kind, Kind::Wide(_));
        let writes_w = inst.results[0].expand().is_some_and(|reg| self.regs[reg].channel == Some(Channel::W));
        let count = match slots {
            _ if is_wide => inst.sources.len() / inst.opcode.source_count(),
            Slots::Three if !writes_w => 3,
            _ => 4,
        };
        if !self.group.has_room(count, (1 << count) - 1) {
            return false;
        }
        let role = |slot: u8| if is_wide { Role::Part(slot) } else { Role::Repeat };
        let seats: ArrayVec<Seat, 4> =
            (0..count as u8).map(|slot| Seat { channels: 1 << slot, ..self.seat(node, role(slot)) }).collect();
        self.group.add_to_vector(&seats)
    }

    fn note_placed(&mut self, node: u32, role: Role) {
        let inst = &self.insts[node as usize];
        if role == Role::LoadIndex {
            (self.clause.index, self.clause.indexing, self.effects.loads_index) = (index_of(inst), Some(node), true);
            return;
        }
        self.clause.indexing = self.clause.indexing.filter(|&indexing| indexing != node);
        self.effects.uses_index |= index_of(inst).is_some();
        self.effects.is_closed = inst.order == Order::Barrier;
        if inst.opcode.flags().contains(OpcodeFlags::RETURNS) {
            self.effects.queued = Some(node);
        }
        self.take(node);
        self.release(node, true);
    }

    fn write_group(&mut self) {
        let seats = self.group.close(self.live);
        let (start, mut array_writes) = (self.out.len(), None);
        for (index, &(seat, channel)) in seats.iter().enumerate() {
            if seat.role == Role::Repeat
                && let Some(reg) = self.insts[seat.node as usize].results[0].expand()
            {
                let spanned = seats.iter().filter(|(other, _)| other.node == seat.node).map(|&(_, channel)| channel);
                let emptiest = spanned.rev().min_by_key(|channel| self.live[channel.index()]);
                self.regs[reg].channel = self.regs[reg].channel.or(emptiest);
            }
            let inst = self.slot_inst(seat, channel);
            if let Kind::Alu(Output { element: Some(element), .. }) = inst.kind {
                array_writes = Some(element.relative || array_writes == Some(true));
            }
            self.push(inst, index == 0);
        }
        for (index, &(seat, channel)) in seats.iter().enumerate() {
            let is_trans = index + 1 == seats.len() && self.is_in_trans(&seats);
            if let Some(reg) = self.out[start + index].results[0].expand() {
                self.regs[reg].channel = Some(channel);
                self.define(reg, seat.node, if let Role::Part(slot) = seat.role { slot.into() } else { 0 });
                let channel = if self.out[start + index].opcode.is_dot_product() { Channel::X } else { channel };
                let forward =
                    if is_trans { isa::Operand::PreviousScalar } else { isa::Operand::PreviousVector(channel) };
                (self.states[reg.index()].stamp, self.states[reg.index()].forward) = (self.stamp, forward);
                if self.clause.index == Some(Operand::Reg(reg)) {
                    (self.clause.index, self.clause.indexing) = (None, None);
                }
            }
            let is_first = index == 0 || seats[index - 1].0.node != seat.node;
            if is_first && seat.role != Role::LoadIndex && Some(seat.node) != self.effects.queued {
                self.release(seat.node, false);
            }
        }
        let clause = &mut self.clause;
        clause.size += seats.len() + self.group.constants.literals.len().div_ceil(2);
        (clause.locks, clause.queued, clause.array_writes) =
            (self.group.constants.locks, self.effects.queued, array_writes);
        if self.effects.is_closed {
            // A wait may split the clause at a barrier.
            (clause.index, clause.indexing) = (None, None);
        }
        self.stamp += 1;
        if array_writes == Some(true) && self.processor.has(Features::INDEXING_BUG) {
            self.pause();
        }
        // The rest of a clause would not know of the killed pixels.
        if self.out[start].opcode.flags().contains(OpcodeFlags::KILLS) {
            self.end_clause();
        }
    }

    fn is_in_trans(&self, seats: &[(Seat, Channel)]) -> bool {
        let [others @ .., (seat, channel)] = seats else { return false };
        let is_trans_only =
            seat.role == Role::Whole && self.insts[seat.node as usize].opcode.slots(self.processor) == Slots::Trans;
        is_trans_only || others.iter().any(|(_, other)| other == channel)
    }

    fn slot_inst(&self, seat: Seat, channel: Channel) -> Inst {
        let inst = &self.insts[seat.node as usize];
        let (Kind::Alu(output) | Kind::Wide(output)) = inst.kind else { unreachable!("only ALU operations get seats") };
        let result = inst.results[0].expand();
        let (opcode, result) = match seat.role {
            Role::Whole => (inst.opcode, result.filter(|_| !inst.opcode.flags().contains(OpcodeFlags::RETURNS))),
            Role::Part(1) if inst.opcode == Opcode::MBCNT_32LO_ACCUM_PREV_INT => (Opcode::MBCNT_32HI_INT, None),
            Role::Part(slot) => (inst.opcode, inst.results[usize::from(slot)].expand()),
            Role::Repeat => (inst.opcode, result.filter(|&reg| self.regs[reg].channel == Some(channel))),
            Role::Pop => return Inst { channel, ..Inst::alu(Opcode::MOV, result, &[isa::Operand::LdsQueue.into()]) },
            Role::LoadIndex => (self.processor.index_load(), None),
        };
        let output = if seat.role == Role::LoadIndex { Output::default() } else { output };
        let mut slot = Inst::new(opcode, Kind::Alu(output), result, sources_of(inst, seat.role));
        for (source, read) in slot.sources.iter_mut().zip(seat.reads) {
            if let (Some(reg), Read::Forwarded) = (source.reg(), read) {
                source.operand = Operand::Fixed(self.states[reg.index()].forward);
            }
        }
        (slot.channel, slot.order, slot.waits) = (channel, inst.order, inst.waits);
        slot
    }

    fn push(&mut self, mut inst: Inst, begins_group: bool) {
        inst.issue = match (begins_group, self.clause.size) {
            (false, _) => Issue::SameGroup,
            (true, 0) => Issue::NewClause,
            (true, _) => Issue::NewGroup,
        };
        self.out.push(inst);
    }
}
