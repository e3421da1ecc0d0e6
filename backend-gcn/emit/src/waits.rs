//! Puts an `s_waitcnt` before each instruction that would otherwise touch a register that memory still owes or
//! needs, along any path, with the largest counts that are safe.

use crate::lines::{Line, Role};
use crate::{Lines, flow};
use ranchero_gcn_isa::{
    Counter, Events, Format, Generation, Inst, Opcode, Processor, Properties, Register, Unit, Wait,
};

/// Stands for the LDS, which a buffer load may write. No instruction names this register.
const LDS: Register = Register { first: 250, count: 1 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    /// Memory has yet to read it, so only writing it must wait.
    Reads,
    Writes,
    /// The same, by a load that no later one of its kind can overtake.
    WritesInOrder,
}

#[derive(Clone, Copy)]
struct Owed {
    register: Register,
    counter: Counter,
    claim: Claim,
    /// The fewest operations that have been issued on its counter since.
    younger: u8,
}

impl Owed {
    fn is_like(&self, other: &Owed) -> bool {
        (self.register, self.counter, self.claim) == (other.register, other.counter, other.claim)
    }
}

#[derive(Clone, Default)]
struct Outstanding {
    owed: Vec<Owed>,
    /// A bit for each register in `owed`, modulo 128, to pass most instructions quickly.
    filter: u128,
    events: Events,
    /// By counter: a flat access that may reach LDS is outstanding there.
    has_flat: [bool; 3],
    is_vccz_stale: bool,
}

fn filter_bits(register: Register) -> u128 {
    // VGPRs begin in the middle, so that the low ones of both files have bits to themselves.
    let shift = u32::from(register.first) + if register.is_vgpr() { 48 } else { 0 };
    u128::from((1_u64 << register.count.min(63)) - 1).rotate_left(shift % 128)
}

impl Outstanding {
    fn merge(&mut self, other: &Outstanding) -> bool {
        let before = (self.events, self.has_flat, self.is_vccz_stale, self.owed.len());
        let mut is_younger = false;
        for theirs in &other.owed {
            match self.owed.iter_mut().find(|ours| ours.is_like(theirs)) {
                Some(ours) if ours.younger <= theirs.younger => {}
                Some(ours) => (ours.younger, is_younger) = (theirs.younger, true),
                None => self.owed.push(*theirs),
            }
        }
        self.filter |= other.filter;
        self.events |= other.events;
        self.has_flat = [0, 1, 2].map(|counter| self.has_flat[counter] | other.has_flat[counter]);
        self.is_vccz_stale |= other.is_vccz_stale;
        is_younger || before != (self.events, self.has_flat, self.is_vccz_stale, self.owed.len())
    }

    fn is_in_order(&self, counter: Counter) -> bool {
        let events = self.events & counter.events();
        // Exports of colours, positions and parameters go different ways.
        events.bits().count_ones() <= 1
            && !events.intersects(Events::SMEM | Events::EXPORT)
            && !self.has_flat[counter as usize]
    }

    /// Tightens `wait` for the claims on `register` that `conflicts` accepts.
    #[inline]
    fn require(&self, wait: &mut Wait, register: Register, conflicts: impl Fn(Claim) -> bool) {
        if self.filter & filter_bits(register) == 0 {
            return;
        }
        for owed in self.owed.iter().filter(|owed| owed.register.overlaps(register) && conflicts(owed.claim)) {
            let count = if self.is_in_order(owed.counter) { owed.younger } else { 0 };
            wait[owed.counter] = wait[owed.counter].min(count);
        }
    }

    fn needed_by_operands(&self, line: &Line, processor: &Processor) -> Wait {
        let (mut wait, inst) = (Wait::NONE, &line.inst);
        if self.owed.is_empty() || !line.is_inst() {
            return wait;
        }
        let may_read_lds = inst.opcode.unit() == Unit::Lds || inst.opcode.format() == Format::Flat;
        for register in inst.reads(processor).into_iter().chain(may_read_lds.then_some(LDS)) {
            self.require(&mut wait, register, |claim| claim != Claim::Reads);
        }
        let keeps_order = write_claim(line) == Claim::WritesInOrder && self.is_in_order(Counter::Vm);
        for register in inst.writes() {
            self.require(&mut wait, register, |claim| !(keeps_order && claim == Claim::WritesInOrder));
        }
        wait
    }

    /// Drops from the wait what it cannot affect, and notes what has finished after it.
    fn apply(&mut self, mut wait: Wait) -> Wait {
        for counter in Counter::ALL {
            let count = wait[counter];
            if !self.events.intersects(counter.events()) {
                wait[counter] = u8::MAX;
            } else if count == 0 || (count != u8::MAX && self.is_in_order(counter)) {
                self.owed.retain(|owed| owed.counter != counter || owed.younger < count);
            }
            if count == 0 {
                self.events -= counter.events();
                self.has_flat[counter as usize] = false;
            }
        }
        self.filter = self.owed.iter().fold(0, |filter, owed| filter | filter_bits(owed.register));
        wait
    }

    fn issue(&mut self, line: &Line, events: Events, processor: &Processor) {
        let inst = &line.inst;
        let is_flat = events.contains(Events::VMEM | Events::LDS);
        self.events |= events;
        for counter in Counter::ALL.into_iter().filter(|counter| events.intersects(counter.events())) {
            self.has_flat[counter as usize] |= is_flat;
            // A counter's highest value waits for nothing.
            let oldest = Wait::maximum(processor)[counter] - 1;
            for owed in self.owed.iter_mut().filter(|owed| owed.counter == counter) {
                owed.younger = oldest.min(owed.younger + 1);
            }
            let mut owe = |register, claim| {
                let new = Owed { register, counter, claim, younger: 0 };
                if self.filter & filter_bits(register) != 0 {
                    self.owed.retain(|owed| !owed.is_like(&new));
                }
                self.owed.push(new);
                self.filter |= filter_bits(register);
            };
            if counter == Counter::Exp {
                let exec = events.intersects(Events::EXPORT | Events::GDS_DATA).then_some(Register::EXEC);
                inst.stored_data().chain(exec).for_each(|register| owe(register, Claim::Reads));
            } else {
                let lds = inst.opcode.has(Properties::TO_LDS).then_some(LDS);
                inst.writes().into_iter().chain(lds).for_each(|register| owe(register, write_claim(line)));
            }
        }
    }

    /// Before gfx8 a scalar load's return can corrupt VCCZ, and a write of half of VCC never updates it.
    fn track_vccz(&mut self, inst: &Inst, processor: &Processor) {
        let may_be_corrupted = processor.generation < Generation::Gfx8 && self.events.contains(Events::SMEM);
        if let Some(written) = inst.results.iter().flatten().find(|result| result.overlaps(Register::VCC)) {
            self.is_vccz_stale = *written != Register::VCC || inst.opcode.unit() == Unit::Smem;
        }
        self.is_vccz_stale |= may_be_corrupted;
    }
}

fn write_claim(line: &Line) -> Claim {
    let is_ordered =
        matches!(line.inst.opcode.format(), Format::Mubuf | Format::Mtbuf | Format::Global | Format::Scratch);
    if is_ordered || line.role == Role::GlobalAccess { Claim::WritesInOrder } else { Claim::Writes }
}

/// What an instruction waits for whatever its operands are.
fn needed_by_opcode(opcode: Opcode) -> Wait {
    match opcode {
        // A wave that waits at a barrier cannot take the exception of an access that is still under way.
        Opcode::S_SETPC_B64 | Opcode::S_BARRIER => Wait::ALL,
        // The message may tell the hardware that the shader's output is in memory.
        Opcode::S_SENDMSG | Opcode::S_SENDMSGHALT => Wait { vm: 0, ..Wait::NONE },
        // The handler reads the queue's address from registers that the instruction does not name.
        Opcode::S_TRAP => Wait { lgkm: 0, ..Wait::NONE },
        // These reach registers by an index that is not known here.
        Opcode::V_MOVRELS_B32
        | Opcode::V_MOVRELD_B32
        | Opcode::V_MOVRELSD_B32
        | Opcode::S_MOVRELS_B32
        | Opcode::S_MOVRELS_B64
        | Opcode::S_MOVRELD_B32
        | Opcode::S_MOVRELD_B64
        | Opcode::S_SET_GPR_IDX_ON => Wait::ALL,
        _ => Wait::NONE,
    }
}

pub fn insert_waits(code: &mut Lines, processor: &Processor) {
    // A wait that is asked for joins that of the next line in its block.
    let mut deferred = Wait::NONE;
    flow::follow(code, Outstanding::merge, |state, code, block, index| {
        let line = &code.lines[index];
        let opcode = line.inst.opcode;
        let mut wait = std::mem::replace(&mut deferred, Wait::NONE);
        wait = wait.and(match line.role {
            Role::Wait(asked) if index + 1 < code.block(block).end => {
                deferred = wait.and(asked);
                return;
            }
            Role::Wait(asked) => asked,
            // Waiting once here spares every iteration a wait that only the first one needs.
            Role::BeforeLoop(last) if !state.owed.is_empty() => {
                let body = &code.lines[index + 1..code.block(last as usize).end];
                body.iter().fold(Wait::NONE, |wait, line| wait.and(state.needed_by_operands(line, processor)))
            }
            Role::BeforeLoop(_) => Wait::NONE,
            Role::Plain | Role::GlobalAccess => state.needed_by_operands(line, processor).and(needed_by_opcode(opcode)),
        });
        let line = &mut code.lines[index];
        line.refreshes_vccz = state.is_vccz_stale && matches!(opcode, Opcode::S_CBRANCH_VCCZ | Opcode::S_CBRANCH_VCCNZ);
        if line.refreshes_vccz {
            state.is_vccz_stale = false;
            if processor.generation < Generation::Gfx8 && state.events.contains(Events::SMEM) {
                wait.lgkm = 0;
            }
        }
        line.wait = if wait == Wait::NONE { wait } else { state.apply(wait) };
        if opcode.has(Properties::CALLS) {
            // The callee waits for everything, when it begins and again before it returns.
            *state = Outstanding::default();
        } else if line.is_inst() {
            let events = if line.role == Role::GlobalAccess { Events::VMEM } else { line.inst.wait_events(processor) };
            if !events.is_empty() {
                state.issue(line, events, processor);
            }
            state.track_vccz(&line.inst, processor);
        }
    });
}
