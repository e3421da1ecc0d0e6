//! The dependences that the hardware does not check, and the wait states that each needs.
//!
//! A wait state is any instruction; `s_nop N` is N + 1 of them. The emitter inserts them, and the simulator checks them.

use crate::{
    Features, Field, Format, Generation, Inst, Opcode, Operand, Processor, Properties, Register, RegisterSet, Unit,
};
use std::collections::VecDeque;

/// What an earlier instruction did to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    VectorWroteScalar,
    VectorWroteVgpr,
    ScalarWrote,
    Interpolated,
    /// A store of more than 64 bits has yet to read it.
    StoreData,
    /// `s_setreg` wrote the hardware register with this number.
    SetRegister,
}

impl Cause {
    /// The most wait states that any hazard needs after it.
    fn lifetime(self, processor: &Processor) -> u8 {
        match self {
            Cause::VectorWroteScalar => 5,
            Cause::ScalarWrote if processor.generation == Generation::Gfx6 => 4,
            Cause::VectorWroteVgpr | Cause::SetRegister => 2,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hazard {
    /// The wait states that are still missing.
    pub wait_states: u32,
    pub reason: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Recent {
    cause: Cause,
    register: Register,
    /// Wait states since then.
    age: u8,
}

/// A run of memory instructions of one unit. After a page fault the hardware replays all of it, so under XNACK it must
/// not overwrite what it reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Clause {
    reads: RegisterSet,
    writes: RegisterSet,
}

impl Clause {
    fn add(&mut self, inst: &Inst, processor: &Processor) {
        inst.reads(processor).into_iter().for_each(|register| self.reads.insert(register));
        inst.writes().into_iter().for_each(|register| self.writes.insert(register));
    }

    fn is_broken_by(mut self, inst: &Inst, processor: &Processor) -> bool {
        if self.writes == RegisterSet::default() {
            return false;
        }
        self.add(inst, processor);
        inst.opcode.has(Properties::STORE | Properties::ATOMIC) || self.reads.first_shared(&self.writes).is_some()
    }
}

/// The last few instructions, as far as they can still cause a hazard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hazards {
    recent: Vec<Recent>,
    /// Of scalar and of vector memory instructions.
    clauses: [Option<Clause>; 2],
}

fn clause_index(inst: &Inst, processor: &Processor) -> Option<usize> {
    match inst.opcode.unit() {
        Unit::Smem if processor.has(Features::XNACK) => Some(0),
        Unit::Vmem if processor.has(Features::XNACK) => Some(1),
        _ => None,
    }
}

fn hardware_register(inst: &Inst) -> Register {
    Register::sgpr(inst.get(Field::IMMEDIATE) & 63, 1)
}

impl Hazards {
    /// Lets that many wait states go by.
    #[inline]
    pub fn pass(&mut self, wait_states: u32, processor: &Processor) {
        if wait_states > 0 {
            self.clauses = [None, None];
            self.age(wait_states, processor);
        }
    }

    #[inline]
    fn age(&mut self, wait_states: u32, processor: &Processor) {
        self.recent.retain_mut(|recent| {
            recent.age += wait_states.min(16) as u8;
            recent.age < recent.cause.lifetime(processor)
        });
    }

    /// Notes that the instruction was issued.
    pub fn record(&mut self, inst: &Inst, processor: &Processor) {
        let opcode = inst.opcode;
        let wait_states = if opcode == Opcode::S_NOP { (inst.get(Field::IMMEDIATE) & 7) + 1 } else { 1 };
        match clause_index(inst, processor) {
            Some(index) => {
                self.age(1, processor);
                self.clauses[1 - index] = None;
                self.clauses[index].get_or_insert_default().add(inst, processor);
            }
            None => self.pass(wait_states, processor),
        }
        let mut note = |cause, register| self.recent.push(Recent { cause, register, age: 0 });
        match opcode.unit() {
            Unit::Valu => {
                for register in inst.writes() {
                    if !register.is_vgpr() {
                        note(Cause::VectorWroteScalar, register);
                    } else if processor.has(Features::DPP) {
                        note(Cause::VectorWroteVgpr, register);
                    } else if processor.generation == Generation::Gfx6 && opcode.has(Properties::INTERPOLATES) {
                        note(Cause::Interpolated, register);
                    }
                }
            }
            Unit::Salu if matches!(opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32) => {
                note(Cause::SetRegister, hardware_register(inst))
            }
            Unit::Salu => {
                let matters =
                    |register: &Register| *register == Register::M0 || processor.generation == Generation::Gfx6;
                inst.results[0].filter(matters).into_iter().for_each(|register| note(Cause::ScalarWrote, register));
            }
            Unit::Vmem if processor.generation > Generation::Gfx6 && opcode.format() != Format::Mimg => {
                let is_buffer = matches!(opcode.format(), Format::Mubuf | Format::Mtbuf);
                if !(is_buffer && inst.sources[3].register().is_some()) {
                    inst.stored_data().filter(|data| data.count > 2).for_each(|data| note(Cause::StoreData, data));
                }
            }
            _ => {}
        }
    }

    /// Adds the hazards of another path to this place. True if that changed anything.
    pub fn merge(&mut self, other: &Hazards) -> bool {
        let mut is_changed = false;
        for theirs in &other.recent {
            let covers = |ours: &Recent| {
                (ours.cause, ours.register) == (theirs.cause, theirs.register) && ours.age <= theirs.age
            };
            if !self.recent.iter().any(covers) {
                self.recent.push(*theirs);
                is_changed = true;
            }
        }
        for (ours, theirs) in self.clauses.iter_mut().zip(&other.clauses) {
            let (before, Some(theirs)) = (*ours, theirs) else { continue };
            let clause = ours.get_or_insert_default();
            clause.reads.unite(&theirs.reads);
            clause.writes.unite(&theirs.writes);
            is_changed |= before != *ours;
        }
        is_changed
    }

    /// The wait states to put before the instruction, for every hazard that any source reports.
    #[inline]
    pub fn wait_states_before(&self, inst: &Inst, processor: &Processor) -> u32 {
        let hazard = self.worst(inst, processor, true);
        hazard.map_or_else(|| self.breaks_clause(inst, processor).into(), |hazard| hazard.wait_states)
    }

    #[inline]
    fn breaks_clause(&self, inst: &Inst, processor: &Processor) -> bool {
        let clause = clause_index(inst, processor).and_then(|index| self.clauses[index].as_ref());
        clause.is_some_and(|clause| clause.is_broken_by(inst, processor))
    }

    #[inline]
    fn worst(&self, inst: &Inst, processor: &Processor, is_cautious: bool) -> Option<Hazard> {
        let mut worst: Option<Hazard> = None;
        for recent in &self.recent {
            let Some((needed, reason)) = requirement(recent, inst, processor, is_cautious) else { continue };
            let wait_states = needed.saturating_sub(recent.age.into());
            if wait_states > worst.map_or(0, |hazard| hazard.wait_states) {
                worst = Some(Hazard { wait_states, reason });
            }
        }
        worst
    }
}

/// Checks instructions as they run, for the hazards that the manuals or LLVM's code show to be real.
#[derive(Default)]
pub struct HazardCheck {
    hazards: Hazards,
    vector_clause: VecDeque<Inst>,
    /// Holds a clause of vector loads to the rule however long it is, as our emitter does.
    pub whole_clauses: bool,
}

impl HazardCheck {
    /// The manuals give the rule of clauses for scalar loads. For vector ones it is LLVM's, which looks this far back.
    const VECTOR_CLAUSE_REACH: usize = 5;

    #[inline]
    pub fn issue(&mut self, inst: &Inst, processor: &Processor) -> Result<(), Hazard> {
        let is_vector = clause_index(inst, processor) == Some(1);
        if self.hazards.breaks_clause(inst, processor) {
            let mut within_reach = Clause::default();
            self.vector_clause.iter().for_each(|earlier| within_reach.add(earlier, processor));
            if !is_vector || self.whole_clauses || within_reach.is_broken_by(inst, processor) {
                let reason = "its memory clause overwrites its own inputs, so it cannot be replayed under XNACK";
                return Err(Hazard { wait_states: 1, reason });
            }
        }
        self.hazards.worst(inst, processor, false).map_or(Ok(()), Err)?;
        self.hazards.record(inst, processor);
        self.vector_clause.truncate(if is_vector { HazardCheck::VECTOR_CLAUSE_REACH - 1 } else { 0 });
        if is_vector {
            self.vector_clause.push_front(*inst);
        }
        Ok(())
    }
}

/// The hazard table: the wait states between an earlier instruction's effect and this instruction.
#[inline]
fn requirement(recent: &Recent, inst: &Inst, processor: &Processor, is_cautious: bool) -> Option<(u32, &'static str)> {
    use Generation::*;
    let (opcode, generation, register) = (inst.opcode, processor.generation, recent.register);
    let is = |operand: Operand| operand.register().is_some_and(|other| other.overlaps(register));
    let reads = || inst.reads(processor).iter().any(|other| other.overlaps(register));
    let reads_flag = |flag: Register, of: Register| {
        of.overlaps(register)
            && inst.sources.iter().any(|source| source.register().is_some_and(|source| source.first == flag.first))
    };
    let is_dpp = || inst.modifiers.is_dpp(opcode);
    let selects_lane = matches!(opcode, Opcode::V_READLANE_B32 | Opcode::V_WRITELANE_B32);
    Some(match (recent.cause, opcode.unit()) {
        (Cause::VectorWroteVgpr, Unit::Valu) if is_dpp() && reads() => (2, "DPP reads a VGPR that the VALU wrote"),
        (Cause::VectorWroteScalar, Unit::Vmem) if (generation >= Gfx8 || is_cautious) && reads() => {
            (5, "vector memory reads an SGPR that the VALU wrote")
        }
        (Cause::VectorWroteScalar, Unit::Smem) if generation == Gfx6 && reads() => {
            (4, "scalar memory reads an SGPR that the VALU wrote")
        }
        (Cause::VectorWroteScalar, Unit::Valu) => match opcode {
            _ if register.overlaps(Register::EXEC) && is_dpp() => (5, "DPP follows a write of EXEC by the VALU"),
            _ if selects_lane && is(inst.sources[1]) => (4, "the VALU wrote the lane select"),
            Opcode::V_DIV_FMAS_F32 | Opcode::V_DIV_FMAS_F64 if is(inst.sources[3]) => (4, "the VALU wrote its VCC"),
            _ if reads_flag(Register::VCCZ, Register::VCC) || reads_flag(Register::EXECZ, Register::EXEC) => {
                (5, "it reads VCCZ or EXECZ after the VALU wrote the mask")
            }
            _ => return None,
        },
        (Cause::ScalarWrote, Unit::Smem) if generation == Gfx6 && opcode.sources().first()?.dwords == 4 && reads() => {
            (4, "a scalar buffer load reads an SGPR that the SALU wrote")
        }
        (Cause::ScalarWrote, unit) if register == Register::M0 => {
            let since = match unit {
                Unit::Control => Gfx8,
                Unit::Lds if inst.is_gds() => Gfx8,
                Unit::Salu | Unit::Vmem => Gfx9,
                Unit::Valu if opcode.has(Properties::INTERPOLATES) => Gfx9,
                _ => return None,
            };
            let needs_m0 = inst.is_gds() || opcode.sources().last().is_some_and(|slot| slot.class == crate::Class::M0);
            return (needs_m0 && (generation >= since || is_cautious)).then_some((1, "the SALU wrote its M0"));
        }
        (Cause::Interpolated, Unit::Valu) if is_cautious && is(inst.sources[0]) => match opcode {
            Opcode::V_READLANE_B32 | Opcode::V_READFIRSTLANE_B32 => (1, "it reads a lane of an interpolated VGPR"),
            _ => return None,
        },
        (Cause::StoreData, Unit::Valu) if inst.results[0]?.overlaps(register) => {
            (1, "it overwrites the data of a store of more than 64 bits")
        }
        (Cause::SetRegister, Unit::Salu) => match opcode {
            Opcode::S_RFE_B64 => (1, "it follows s_setreg"),
            _ if opcode.format() != Format::Sopk || hardware_register(inst) != register => return None,
            Opcode::S_GETREG_B32 => (2, "s_setreg wrote that hardware register"),
            Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 => {
                (if generation >= Gfx8 { 2 } else { 1 }, "s_setreg wrote that hardware register")
            }
            _ => return None,
        },
        _ => return None,
    })
}
