//! The memory operations that a wave has outstanding.
//!
//! Their effects happen at once, but their registers stay out of bounds until a wait is certain to cover them.

use super::code::Step;
use crate::Fault;
use ranchero_gcn_isa::{Counter, Events, Format, Processor, Register, RegisterSet, Wait};

/// The model's latencies, in cycles.
fn latency(event: Events) -> u64 {
    match event {
        Events::VMEM => 400,
        Events::SMEM | Events::GDS => 100,
        Events::LDS => 64,
        _ => 16,
    }
}

struct Outstanding {
    /// One event.
    event: Events,
    /// Its results, or the data that it has yet to read.
    registers: RegisterSet,
    is_sampled: bool,
    done_at: u64,
}

#[derive(Default)]
pub struct Counters {
    /// The oldest first.
    operations: Vec<Outstanding>,
    unwritten: RegisterSet,
    unread: RegisterSet,
}

fn is_sampled(step: &Step) -> bool {
    step.inst.opcode.format() == Format::Mimg && step.inst.opcode.sources().last().is_some_and(|slot| slot.dwords == 4)
}

fn counter_of(event: Events) -> Counter {
    Counter::ALL.into_iter().find(|counter| counter.events().contains(event)).unwrap_or(Counter::Vm)
}

impl Counters {
    #[inline]
    pub fn check(&self, step: &Step) -> Result<(), Fault> {
        if self.operations.is_empty() { Ok(()) } else { self.check_registers(&step.reads, &step.writes, step) }
    }

    #[inline]
    pub fn check_registers(&self, reads: &RegisterSet, writes: &RegisterSet, step: &Step) -> Result<(), Fault> {
        let is_clear = self
            .unwritten
            .first_shared(reads)
            .or(self.unwritten.first_shared(writes))
            .or(self.unread.first_shared(writes))
            .is_none();
        if is_clear { Ok(()) } else { self.find_conflict(reads, writes, step) }
    }

    fn find_conflict(&self, reads: &RegisterSet, writes: &RegisterSet, step: &Step) -> Result<(), Fault> {
        for operation in &self.operations {
            let counter = counter_of(operation.event);
            let name = ["vmcnt", "expcnt", "lgkmcnt"][counter as usize];
            if let Some(register) = operation.registers.first_shared(reads).filter(|_| counter != Counter::Exp) {
                return Err(format!("reads {register} before its load was waited for with {name}"));
            }
            // Loads of one kind return in order, so the later one's data are what stays.
            let is_ordered = step.events.contains(operation.event)
                && matches!(operation.event, Events::VMEM | Events::LDS)
                && operation.is_sampled == is_sampled(step);
            if let Some(register) = operation.registers.first_shared(writes).filter(|_| !is_ordered) {
                let user = if counter == Counter::Exp { "store or export" } else { "load" };
                return Err(format!("overwrites {register} before its {user} was waited for with {name}"));
            }
        }
        Ok(())
    }

    pub fn is_unwritten(&self, register: Register) -> bool {
        self.unwritten.overlaps(register)
    }

    pub fn has(&self, event: Events) -> bool {
        self.operations.iter().any(|operation| operation.event == event)
    }

    pub fn issue(&mut self, step: &Step, events: Events, cycle: u64, processor: &Processor) {
        for event in events {
            let counter = counter_of(event);
            let registers = if counter == Counter::Exp { step.inst.stored_data().collect() } else { step.writes };
            let done_at = cycle + latency(event);
            if counter == Counter::Exp { &mut self.unread } else { &mut self.unwritten }.unite(&registers);
            self.operations.push(Outstanding { event, registers, is_sampled: is_sampled(step), done_at });
            // A full counter holds the next operation back.
            let most = Wait::maximum(processor)[counter];
            if self.operations.len() > most.into() && event != Events::SMEM {
                let mut wait = Wait::NONE;
                wait[counter] = most;
                self.wait(wait);
            }
        }
    }

    /// Retires what is certain to have finished, and gives the cycle by which it has.
    pub fn wait(&mut self, wait: Wait) -> u64 {
        let mut remaining = [0; 8];
        for operation in &self.operations {
            remaining[operation.event.bits().trailing_zeros() as usize] += 1;
        }
        let (mut done_at, mut unwritten, mut unread) = (0, RegisterSet::default(), RegisterSet::default());
        self.operations.retain(|operation| {
            let (counter, younger) =
                (counter_of(operation.event), &mut remaining[operation.event.bits().trailing_zeros() as usize]);
            *younger -= 1;
            let is_in_order = operation.event != Events::SMEM && wait[counter] != u8::MAX;
            let is_done = wait[counter] == 0 || (is_in_order && *younger >= usize::from(wait[counter]));
            match is_done {
                true => done_at = operation.done_at.max(done_at),
                false if counter == Counter::Exp => unread.unite(&operation.registers),
                false => unwritten.unite(&operation.registers),
            }
            !is_done
        });
        (self.unwritten, self.unread) = (unwritten, unread);
        done_at
    }
}
