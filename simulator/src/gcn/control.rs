//! Branches, waits, barriers and the end of a wave.

use super::wave::{GPR_INDEXING, State, Wave};
use super::{Machine, unsupported};
use crate::Fault;
use ranchero_gcn_isa::{Field, Inst, Opcode, Register, Wait};

/// What a taken branch costs beyond its issue, while the instruction buffer fills again.
const JUMP_CYCLES: u64 = 16;
const WAIT_STATE_CYCLES: u64 = 4;
const DEBUG_TRAP: u32 = 3;

impl Wave {
    /// Gives the address to return to.
    pub fn jump(&mut self, address: u64) -> u64 {
        self.cycle += JUMP_CYCLES;
        std::mem::replace(&mut self.pc, address)
    }
}

impl Machine<'_> {
    pub fn control(&mut self, wave: &mut Wave, inst: &Inst) -> Result<(), Fault> {
        let immediate = inst.get(Field::IMMEDIATE);
        if inst.opcode.sources().is_empty() || inst.sources[0] == Register::M0.into() {
            return self.without_target(wave, inst.opcode, immediate);
        }
        if let Some(cause) = wave.stale_vccz.filter(|_| inst.sources[1] == Register::VCC.into()) {
            return Err(format!("may see a stale VCCZ, since {cause}"));
        }
        let is_taken = match inst.opcode {
            Opcode::S_CBRANCH_SCC0 | Opcode::S_CBRANCH_VCCZ => wave.read(inst.sources[1], 0) == 0,
            Opcode::S_CBRANCH_SCC1 | Opcode::S_CBRANCH_VCCNZ => wave.read(inst.sources[1], 0) != 0,
            Opcode::S_CBRANCH_EXECZ => wave.exec() == 0,
            Opcode::S_CBRANCH_EXECNZ => wave.exec() != 0,
            _ => true,
        };
        if is_taken {
            wave.jump(wave.pc.wrapping_add(wave.read(inst.sources[0], 0) << 2));
        }
        Ok(())
    }

    fn without_target(&mut self, wave: &mut Wave, opcode: Opcode, immediate: u32) -> Result<(), Fault> {
        match opcode {
            Opcode::S_WAITCNT => {
                wave.cycle = wave.cycle.max(wave.counters.wait(Wait::unpack(immediate, &self.processor)))
            }
            Opcode::S_NOP => wave.cycle += WAIT_STATE_CYCLES * u64::from(immediate & 7),
            Opcode::S_SLEEP => wave.cycle += 64 * u64::from(immediate & 127),
            Opcode::S_ENDPGM => wave.state = State::Ended,
            Opcode::S_BARRIER => wave.state = State::AtBarrier,
            Opcode::S_TRAP if immediate != DEBUG_TRAP => return Err("traps".into()),
            Opcode::S_SET_GPR_IDX_OFF => wave.mode &= !GPR_INDEXING,
            Opcode::S_SET_GPR_IDX_MODE => {
                wave.set_scalar(Register::M0, wave.scalar(Register::M0) & !0xf000 | u64::from(immediate & 15) << 12)
            }
            Opcode::S_SETHALT | Opcode::S_SETKILL | Opcode::S_SENDMSGHALT => return Err(unsupported()),
            // The rest are hints and messages, which change no result.
            _ => {}
        }
        Ok(())
    }
}
