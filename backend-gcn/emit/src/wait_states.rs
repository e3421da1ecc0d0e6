//! Puts `s_nop` wherever some path leaves too few instructions between the two ends of a hazard, or would let a
//! memory clause overwrite what a replay needs.
//!
//! A hazard can span a call or a return. The side that jumps lets the VALU's writes of SGPRs settle, since those are
//! rare and their readers common. For the other hazards it is the reverse, so the side that is jumped to assumes them.

use crate::{Lines, flow};
use ranchero_gcn_isa::{Hazards, Inst, Opcode, Operand, Processor, Properties, Register};

/// All that another function can have left, one instruction after its last.
fn after_a_jump(processor: &Processor) -> Hazards {
    let writes = [
        (Opcode::S_MOV_B32, Register::sgpr(0, 104)),
        (Opcode::V_MOV_B32, Register::vgpr(0, 128)),
        (Opcode::V_MOV_B32, Register::vgpr(128, 128)),
    ];
    let mut all = Hazards::default();
    for (opcode, registers) in writes {
        let mut one = Hazards::default();
        one.record(&Inst::new(opcode, &[registers], &[Operand::Constant(0)]), processor);
        all.merge(&one);
    }
    all.pass(1, processor);
    all
}

/// The wait states before a jump after which any SGPR but the return address may be read.
fn before_a_jump(hazards: &Hazards, processor: &Processor) -> u32 {
    let sources = [Register::sgpr(0, 30), Register::sgpr(32, 72)].map(Operand::from);
    let reader = Inst::new(Opcode::BUFFER_LOAD_DWORD, &[], &sources);
    hazards.wait_states_before(&reader, processor).saturating_sub(1)
}

pub fn insert_wait_states(code: &mut Lines, processor: &Processor) {
    let mut entry = Hazards::default();
    for line in &code.lines[..code.labels.first().map_or(0, |&first| first as usize)] {
        entry = after_a_jump(processor);
        line.for_each_wait(processor, |inst| entry.record(inst, processor));
    }
    flow::follow(code, entry, Hazards::merge, |hazards, code, _, index| {
        let sets_register = |opcode| matches!(opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32);
        let (earlier, rest) = code.lines.split_at_mut(index);
        let line = &mut rest[0];
        line.for_each_wait(processor, |inst| hazards.record(inst, processor));
        if !line.is_inst() {
            return;
        }
        let (inst, is_call) = (&line.inst, line.inst.opcode.has(Properties::CALLS));
        let mut needed = hazards.wait_states_before(inst, processor);
        if is_call {
            // The callee begins with a wait.
            needed = needed.max(before_a_jump(hazards, processor).saturating_sub(1));
        } else if inst.opcode == Opcode::S_SETPC_B64 {
            let follows_setreg = earlier.last().is_some_and(|line| sets_register(line.inst.opcode));
            needed = needed.max(before_a_jump(hazards, processor)).max(follows_setreg.into());
        }
        line.wait_states = needed as u8;
        hazards.pass(needed, processor);
        hazards.record(inst, processor);
        if is_call {
            *hazards = after_a_jump(processor);
        }
    });
}
