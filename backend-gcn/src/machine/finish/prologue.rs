//! What a function does before and after its own code: an entry function sets up scratch memory, and a
//! callable one keeps its caller's registers.

use super::Writer;
use crate::machine::allocate::Assignment;
use crate::machine::convention::{
    FRAME_POINTER, LANE_SHIFT, RETURN_ADDRESS, SCRATCH_RESOURCE, SGPR_COUNT, STACK_ALIGNMENT, STACK_POINTER,
};
use crate::machine::frame::{Direction, LANES, OFFSET_LIMIT};
use crate::machine::mir::{File, Program};
use crate::machine::register_set::RegisterSet;
use ranchero_gcn_emit::{Clobbers, Item};
use ranchero_gcn_isa::{Field, Generation, Inst, Opcode, Operand, Register};
use ranchero_ir::{Error, Result};

pub struct Saves {
    /// The VGPRs whose lanes hold the spilled SGPRs, and after those the saved ones.
    pub lane_vgprs: Vec<u32>,
    sgprs: RegisterSet,
    /// Those that are saved in the active lanes, and in all.
    vgprs: RegisterSet,
    whole_vgprs: RegisterSet,
    pub frame_bytes: u32,
    pub clobbers: Clobbers,
}

impl Saves {
    pub fn new(program: &Program, assignment: &Assignment) -> Result<Self> {
        let frame = &program.frame;
        let mut saves = Saves {
            lane_vgprs: Vec::new(),
            sgprs: RegisterSet::EMPTY,
            vgprs: RegisterSet::EMPTY,
            whole_vgprs: RegisterSet::EMPTY,
            frame_bytes: frame.bytes,
            clobbers: Clobbers::default(),
        };
        let is_entry = frame.convention.is_entry();
        if !is_entry || frame.spill_lanes != 0 {
            let touched = super::touched_registers(program, assignment);
            if !is_entry {
                [saves.sgprs, saves.vgprs] = File::BOTH.map(|file| {
                    (touched[file as usize][0] | !frame.kept_by_calls(file)) & frame.callee_saved[file as usize]
                });
                let [sgprs, vgprs] = File::BOTH.map(|file| {
                    (touched[file as usize][0] | !frame.kept_by_calls(file)) & !frame.callee_saved[file as usize]
                });
                let sgprs = sgprs
                    & RegisterSet::range(0..SGPR_COUNT)
                    & !RegisterSet::range(STACK_POINTER.first..FRAME_POINTER.first + 1);
                saves.clobbers = Clobbers { sgprs: sgprs.end(), vgprs: vgprs.end() };
                saves.sgprs |= frame.once_callee_saved;
                if frame.moves_stack {
                    saves.sgprs |= RegisterSet::single(FRAME_POINTER.first);
                }
            }
            let free = frame.kept_by_calls(File::Vector) & !touched[File::Vector as usize][1];
            let needed = (frame.spill_lanes + saves.sgprs.count()).div_ceil(LANES) as usize;
            saves.lane_vgprs = free.iter().take(needed).collect();
            if saves.lane_vgprs.len() < needed {
                return Err(Error::new(Default::default(), "no VGPR is left to hold the spilled SGPRs"));
            }
        }
        if !is_entry {
            let whole_wave = program.virtual_registers().filter(|register| register.is_whole_wave);
            let places = whole_wave.flat_map(|register| register.regs.units()).map(|unit| assignment[unit as usize]);
            let vgprs = places.filter(|&place| place != u16::MAX).map(|place| u32::from(place - Register::FIRST_VGPR));
            vgprs
                .chain(saves.lane_vgprs.iter().copied())
                .for_each(|vgpr| saves.whole_vgprs |= RegisterSet::single(vgpr));
            saves.vgprs = saves.vgprs & !saves.whole_vgprs;
            saves.frame_bytes += 4 * (saves.whole_vgprs.count() + saves.vgprs.count());
        }
        if frame.moves_stack {
            saves.frame_bytes = saves.frame_bytes.next_multiple_of(STACK_ALIGNMENT);
        }
        Ok(saves)
    }
}

fn for_all_lanes(bytes: u32) -> Operand {
    Operand::Constant(u64::from(bytes) << LANE_SHIFT)
}

impl Writer<'_> {
    pub(super) fn set_up_scratch(&mut self) {
        let frame = &self.program.frame;
        let Some(wave_offset) = frame.wave_offset.filter(|_| frame.uses_scratch) else { return };
        let mut wave_offset = self.register(wave_offset);
        if let Some(init) = frame.flat_scratch_init.map(|init| self.register(init)) {
            let (flat_scratch, low) = (Register::FLAT_SCRATCH, init.part(0, 1));
            if self.target.processor.generation >= Generation::Gfx9 {
                self.add_to_pair(flat_scratch, init, wave_offset);
            } else {
                // The size for a lane, then the wave's offset in units of 256 bytes.
                self.copy(flat_scratch.part(0, 1), init.part(1, 1));
                self.emit(Opcode::S_ADD_I32, &[low], &[low.into(), wave_offset.into()]);
                self.emit(Opcode::S_LSHR_B32, &[flat_scratch.part(1, 1)], &[low.into(), Operand::Constant(8)]);
            }
        }
        let resource = self.register(SCRATCH_RESOURCE);
        if !self.target.abi.passes_scratch_resource() || frame.convention.is_shader() {
            if wave_offset.overlaps(resource) {
                self.copy(Register::M0, wave_offset);
                wave_offset = Register::M0;
            }
            self.items.push(Item::ScratchResource { sgpr: resource.first as u8 });
        }
        self.add_to_pair(resource, resource, wave_offset);
        if frame.moves_stack {
            self.emit(Opcode::S_MOV_B32, &[self.register(STACK_POINTER)], &[for_all_lanes(self.saves.frame_bytes)]);
        }
    }

    fn add_to_pair(&mut self, sum: Register, pair: Register, addend: Register) {
        self.emit(Opcode::S_ADD_U32, &[sum.part(0, 1)], &[pair.part(0, 1).into(), addend.into()]);
        self.emit(Opcode::S_ADDC_U32, &[sum.part(1, 1)], &[pair.part(1, 1).into(), Operand::Constant(0)]);
    }

    pub(super) fn prologue(&mut self) {
        if self.program.frame.convention.is_entry() {
            return;
        }
        self.transfer_saved(Direction::Store);
        if self.program.frame.moves_stack {
            let stack_pointer = self.register(STACK_POINTER);
            self.copy(self.register(FRAME_POINTER), stack_pointer);
            self.emit(
                Opcode::S_ADD_I32,
                &[stack_pointer],
                &[stack_pointer.into(), for_all_lanes(self.saves.frame_bytes)],
            );
        }
    }

    pub(super) fn epilogue(&mut self) {
        let frame = &self.program.frame;
        if frame.convention.is_entry() {
            // A shader with results runs on into the code that its driver appends.
            if !frame.convention.is_shader() || self.func.signature.result.parts.is_empty() {
                self.emit(Opcode::S_ENDPGM, &[], &[]);
            }
            return;
        }
        if frame.moves_stack {
            self.copy(self.register(STACK_POINTER), self.register(FRAME_POINTER));
        }
        self.transfer_saved(Direction::Load);
        self.emit(Opcode::S_SETPC_B64, &[], &[self.register(RETURN_ADDRESS).into()]);
    }

    /// The stack pointer is at the frame's start here.
    fn transfer_saved(&mut self, direction: Direction) {
        let whole_vgprs = self.saves.whole_vgprs;
        let start = self.program.frame.bytes;
        for (offset, vgpr) in (start + 4 * whole_vgprs.count()..).step_by(4).zip(self.saves.vgprs.iter()) {
            self.transfer_vgpr(direction, vgpr, offset);
        }
        let sgprs = (self.program.frame.spill_lanes..).zip(self.saves.sgprs.iter().map(|sgpr| Register::sgpr(sgpr, 1)));
        if direction == Direction::Load {
            sgprs.clone().for_each(|(slot, sgpr)| self.load_lane(sgpr, slot));
        }
        if whole_vgprs != RegisterSet::EMPTY {
            // Their lanes are written whatever exec is, so all lanes are kept.
            self.emit(Opcode::S_OR_SAVEEXEC_B64, &[Register::VCC], &[Operand::Constant(u64::MAX)]);
            (start..)
                .step_by(4)
                .zip(whole_vgprs.iter())
                .for_each(|(offset, vgpr)| self.transfer_vgpr(direction, vgpr, offset));
            self.copy(Register::EXEC, Register::VCC);
        }
        if direction == Direction::Store {
            sgprs.for_each(|(slot, sgpr)| self.save_lane(sgpr, slot));
        }
    }

    fn transfer_vgpr(&mut self, direction: Direction, vgpr: u32, offset: u32) {
        let (vgpr, mut base) = (Register::vgpr(vgpr, 1), self.register(STACK_POINTER));
        if offset >= OFFSET_LIMIT {
            self.emit(
                Opcode::S_ADD_I32,
                &[Register::M0],
                &[base.into(), for_all_lanes(offset - offset % OFFSET_LIMIT)],
            );
            base = Register::M0;
        }
        let sources = [vgpr.into(), Operand::None, self.register(SCRATCH_RESOURCE).into(), base.into()];
        let inst = match direction {
            Direction::Store => Inst::new(Opcode::BUFFER_STORE_DWORD, &[], &sources),
            Direction::Load => Inst::new(Opcode::BUFFER_LOAD_DWORD, &[vgpr], &sources[1..]),
        };
        self.items.push(Item::Inst(inst.with(Field::OFFSET, offset % OFFSET_LIMIT)));
    }
}
