//! Runs a wave's control-flow program.

use super::timing;
use super::wave::{Surroundings, Wave};
use crate::Fault;
use ranchero_r600_isa::{AluClause, Control, Opcode};

/// Why a wave stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// It lets the other waves run, for which it may be waiting in a loop.
    Yielded,
    AtBarrier,
    Ended,
}

/// More frames than `STACK_SIZE` can declare. Only a program that is not structured gets this far.
const STACK_LIMIT: usize = 256 * 8;

/// How many times a wave jumps backwards before it yields.
const TURN: u32 = 256;

impl Wave {
    pub fn run(&mut self, around: &mut Surroundings) -> Result<Pause, Fault> {
        let program = &around.kernel.program.control;
        let mut turn = TURN;
        while turn > 0 {
            let control = &program[self.control];
            if self.item.is_none() {
                around.cost.instructions += 1;
                self.cycles += timing::CONTROL;
            }
            let mut next = self.control + 1;
            match control {
                Control::Alu(clause) => {
                    if self.run_alu_clause(clause, around)? {
                        return Ok(Pause::AtBarrier);
                    }
                }
                Control::Fetch(clause) => self.run_fetch_clause(clause, around)?,
                // The launch has filled the registers in place of the driver's fetch shader.
                Control::Flow { opcode: Opcode::CALL_FS, .. } if around.outputs.is_some() => {}
                &Control::Flow { opcode, target, pop_count } => {
                    if self.flow(opcode, target, pop_count)? {
                        next = target as usize;
                    }
                }
                Control::Rat(write) => {
                    self.write_rat(write, around)?;
                    if write.end_of_program {
                        return self.end();
                    }
                }
                Control::Memory(write) if write.opcode == Opcode::MEM_SCRATCH => self.write_scratch(write)?,
                Control::Memory(write) => self.write_stream(write, around)?,
                Control::Export(export) => {
                    self.export(export, around)?;
                    if export.end_of_program {
                        return self.end();
                    }
                }
                Control::End => return self.end(),
                Control::Pad => {}
            }
            if next == program.len() {
                return Err("is the last instruction, and does not end the program".into());
            }
            if self.stack.depth() > STACK_LIMIT {
                return Err("overflows the stack".into());
            }
            turn -= u32::from(next <= self.control);
            self.control = next;
        }
        Ok(Pause::Yielded)
    }

    fn end(&self) -> Result<Pause, Fault> {
        if self.stack.depth() > 0 { Err("ends the program with masks on the stack".into()) } else { Ok(Pause::Ended) }
    }

    /// Returns whether it stopped at a barrier, after which it goes on from there.
    fn run_alu_clause(&mut self, clause: &AluClause, around: &mut Surroundings) -> Result<bool, Fault> {
        if self.item.is_none() {
            if clause.opcode == Opcode::ALU_PUSH_BEFORE {
                self.stack.push();
            }
            (self.clause.predicate, self.clause.surviving) = (self.stack.active, self.stack.active);
        }
        let groups = &around.kernel.groups[self.control];
        for index in self.item.map_or(0, |barrier| barrier + 1)..groups.len() {
            self.item = Some(index);
            around.cost.instructions += 1;
            self.cycles += timing::ALU_GROUP;
            let group = &clause.instructions[groups[index].range.clone()];
            if groups[index].follows_relative_access {
                self.check_relative_hazard(&clause.instructions[groups[index - 1].range.clone()], group)?;
            }
            self.run_group(group, groups[index].slots, around)?;
            if group.iter().any(|instruction| instruction.opcode == Opcode::GROUP_BARRIER) {
                return Ok(true);
            }
        }
        self.item = None;
        self.stack.active = self.clause.surviving;
        match clause.opcode {
            Opcode::ALU_POP_AFTER => self.stack.pop(1)?,
            Opcode::ALU_POP2_AFTER => self.stack.pop(2)?,
            _ => {}
        }
        Ok(false)
    }

    /// Returns whether it jumps.
    fn flow(&mut self, opcode: Opcode, target: u32, pop_count: u8) -> Result<bool, Fault> {
        let stack = &mut self.stack;
        match opcode {
            Opcode::JUMP | Opcode::ELSE => {
                if opcode == Opcode::ELSE {
                    stack.invert()?;
                }
                if stack.active == 0 {
                    return stack.pop(pop_count).map(|()| true);
                }
            }
            Opcode::PUSH => stack.push(),
            Opcode::POP => stack.pop(pop_count)?,
            Opcode::LOOP_START_DX10 if stack.active == 0 => return Ok(true),
            Opcode::LOOP_START_DX10 => stack.enter_loop(),
            Opcode::END_LOOP => return stack.end_iteration(),
            Opcode::LOOP_BREAK | Opcode::CONTINUE => return stack.depart(opcode == Opcode::LOOP_BREAK),
            Opcode::WAIT_ACK => {
                let count = self.writes_in_flight.len().saturating_sub(target as usize);
                self.cycles = self.writes_in_flight.drain(..count).fold(self.cycles, u64::max);
                self.writes_waited_for += count as u32;
            }
            Opcode::CF_NOP => {}
            _ => return Err("cannot run in a kernel".into()),
        }
        Ok(false)
    }
}
