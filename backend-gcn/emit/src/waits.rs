//! Puts an `s_waitcnt` before each instruction that would otherwise touch a register that memory still owes or
//! needs, along any path, with the largest counts that are safe.

use crate::lines::{Line, Role};
use crate::{Lines, flow};
use ranchero_gcn_isa::{
    Counter, Events, Format, Generation, Inst, Opcode, Processor, Properties, Register, Unit, Wait,
};

/// Stands for the LDS, which a buffer load may write. No instruction names this register.
const LDS: Register = Register { first: 250, count: 1 };

/// Loads that are issued back to back also return so. Up to this many share one wait.
const MOST_IN_RUN: u8 = 4;
/// A wait moves before a loop from no further than this many inner loops on, which keeps deep nests linear.
const MOST_INNER_LOOPS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    /// Memory has yet to read it, so only writing it must wait.
    Reads,
    Writes,
    /// The same, by a load that no later one of its event can overtake on the way to the register.
    WritesInOrder,
}

#[derive(Clone, Copy)]
struct Owed {
    register: Register,
    counter: Counter,
    claim: Claim,
    /// The event with whose others it finishes in order. Empty if only a count of zero shows that it has finished.
    order: Events,
    /// A count that shows it: at most the operations of that event that have been issued since, on any path.
    /// Those of other events on the counter can only make the wait longer.
    younger: u8,
}

impl Owed {
    fn is_like(&self, other: &Owed) -> bool {
        (self.register, self.counter, self.claim, self.order)
            == (other.register, other.counter, other.claim, other.order)
    }
}

#[derive(Clone, Default)]
struct Outstanding {
    owed: Vec<Owed>,
    /// A bit for each register in `owed`, modulo 128, to pass most instructions quickly.
    filter: u128,
    events: Events,
    /// The last instructions were this many loads of this event. It never lasts into another block.
    run: (u8, Events),
    is_vccz_stale: bool,
}

fn filter_bits(register: Register) -> u128 {
    // VGPRs begin in the middle, so that the low ones of both files have bits to themselves.
    let shift = u32::from(register.first) + if register.is_vgpr() { 48 } else { 0 };
    u128::from((1_u64 << register.count.min(63)) - 1).rotate_left(shift % 128)
}

fn events_of(line: &Line, processor: &Processor) -> Events {
    if line.role == Role::GlobalAccess { Events::VMEM } else { line.inst.wait_events(processor) }
}

/// The events that finish in the order of their issue. A flat access may take either of two ways, and exports one of three.
fn ordered(events: Events) -> Events {
    let is_flat = events.contains(Events::VMEM | Events::LDS);
    if is_flat { Events::empty() } else { events - Events::SMEM - Events::EXPORT - Events::MESSAGE }
}

impl Outstanding {
    fn merge(&mut self, other: &Outstanding) -> bool {
        let before = (self.events, self.is_vccz_stale, self.owed.len());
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
        self.is_vccz_stale |= other.is_vccz_stale;
        is_younger || before != (self.events, self.is_vccz_stale, self.owed.len())
    }

    /// Tightens `wait` for the claims on `register` that `conflicts` accepts.
    #[inline]
    fn require(&self, wait: &mut Wait, register: Register, conflicts: impl Fn(&Owed) -> bool) {
        if self.filter & filter_bits(register) == 0 {
            return;
        }
        for owed in self.owed.iter().filter(|owed| owed.register.overlaps(register) && conflicts(owed)) {
            wait[owed.counter] = wait[owed.counter].min(owed.younger);
        }
    }

    fn needed_by_operands(&self, line: &Line, processor: &Processor) -> Wait {
        let (mut wait, inst) = (Wait::NONE, &line.inst);
        if self.owed.is_empty() || !line.is_inst() {
            return wait;
        }
        let may_read_lds = inst.opcode.unit() == Unit::Lds || inst.opcode.format() == Format::Flat;
        for register in inst.reads(processor).into_iter().chain(may_read_lds.then_some(LDS)) {
            self.require(&mut wait, register, |owed| owed.claim != Claim::Reads);
        }
        let stays_behind = |owed: &Owed| {
            [owed.claim, write_claim(line)] == [Claim::WritesInOrder; 2] && owed.order == events_of(line, processor)
        };
        for register in inst.writes() {
            self.require(&mut wait, register, |owed| !stays_behind(owed));
        }
        wait
    }

    /// Drops from the wait what it cannot affect, and notes what has finished after it.
    fn apply(&mut self, mut wait: Wait) -> Wait {
        for counter in Counter::ALL {
            if !self.events.intersects(counter.events()) {
                wait[counter] = u8::MAX;
            } else if wait[counter] == 0 {
                self.events -= counter.events();
            }
        }
        self.owed.retain(|owed| owed.younger < wait[owed.counter]);
        self.filter = self.owed.iter().fold(0, |filter, owed| filter | filter_bits(owed.register));
        self.run = (0, Events::empty());
        wait
    }

    fn issue(&mut self, line: &Line, events: Events, processor: &Processor) {
        let (inst, in_order) = (&line.inst, ordered(events));
        let is_load = inst.results[0].is_some();
        let joins_run = is_load && self.run.1 == events && self.run.0 < MOST_IN_RUN;
        self.run = if is_load { (if joins_run { self.run.0 + 1 } else { 1 }, events) } else { (0, Events::empty()) };
        self.events |= events;
        // A counter's highest value waits for nothing.
        let most = Wait::maximum(processor);
        for owed in self.owed.iter_mut().filter(|owed| owed.order.intersects(in_order)) {
            owed.younger = (most[owed.counter] - 1).min(owed.younger + u8::from(!joins_run || owed.younger != 0));
        }
        for counter in Counter::ALL.into_iter().filter(|counter| events.intersects(counter.events())) {
            let mut owe = |register, claim| {
                let new = Owed { register, counter, claim, order: in_order & counter.events(), younger: 0 };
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
    let is_ordered = matches!(
        line.inst.opcode.format(),
        Format::Ds | Format::Mubuf | Format::Mtbuf | Format::Global | Format::Scratch
    );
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
    flow::follow(code, Outstanding::default(), Outstanding::merge, |state, code, block, index| {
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
                let mut inner_loops = 0;
                let is_near = |line: &&Line| {
                    inner_loops += usize::from(matches!(line.role, Role::BeforeLoop(_)));
                    inner_loops <= MOST_INNER_LOOPS
                };
                body.iter()
                    .take_while(is_near)
                    .fold(Wait::NONE, |wait, line| wait.and(state.needed_by_operands(line, processor)))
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
            let events = events_of(line, processor);
            if events.is_empty() {
                state.run.1 = events;
            } else {
                state.issue(line, events, processor);
            }
            state.track_vccz(&line.inst, processor);
        }
    });
}
