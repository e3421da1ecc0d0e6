//! Puts `s_nop` wherever some path leaves too few instructions between the two ends of a hazard, or would let a
//! memory clause overwrite what a replay needs.

use crate::{Lines, flow};
use ranchero_gcn_isa::{Hazards, Opcode, Processor, Properties};

/// The instructions that always lie between a function's last one and the first of another that can meet a hazard:
/// the jump itself, and either the callee's first wait or a wait state that the caller adds where it matters.
const JUMP_WAIT_STATES: u32 = 2;

pub fn insert_wait_states(code: &mut Lines, processor: &Processor) {
    let merge = |ours: &mut State, theirs: &State| {
        let is_new = theirs.follows_call && !std::mem::replace(&mut ours.follows_call, true);
        ours.hazards.merge(&theirs.hazards) | is_new
    };
    flow::follow(code, merge, |State { hazards, follows_call }, code, _, index| {
        let line = &mut code.lines[index];
        line.for_each_wait(processor, |inst| hazards.record(inst, processor));
        if !line.is_inst() {
            return;
        }
        let inst = &line.inst;
        let mut needed = hazards.wait_states_before(inst, processor);
        if std::mem::replace(follows_call, inst.opcode.has(Properties::CALLS)) {
            needed = needed.max(inst.modifiers.is_dpp(inst.opcode).into());
        }
        if inst.opcode.has(Properties::CALLS) || inst.opcode == Opcode::S_SETPC_B64 {
            needed = needed.max(until_none_remain(hazards.clone(), processor).saturating_sub(JUMP_WAIT_STATES));
        }
        line.wait_states = needed as u8;
        hazards.pass(needed, processor);
        hazards.record(inst, processor);
        if *follows_call {
            *hazards = Hazards::default();
        }
    });
}

#[derive(Clone, Default)]
struct State {
    hazards: Hazards,
    follows_call: bool,
}

fn until_none_remain(mut hazards: Hazards, processor: &Processor) -> u32 {
    let mut count = 0;
    while hazards != Hazards::default() {
        hazards.pass(1, processor);
        count += 1;
    }
    count
}
