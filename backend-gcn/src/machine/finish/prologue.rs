//! What a function does before and after its own code: an entry function sets up scratch memory, and a
//! callable one keeps its caller's registers.

use super::Writer;
use crate::machine::allocate::Assignment;
use crate::machine::convention::{
    FRAME_POINTER, LANE_SHIFT, RETURN_ADDRESS, SCRATCH_RESOURCE, SGPR_COUNT, STACK_ALIGNMENT, STACK_POINTER,
};
use crate::machine::frame::{Direction, Frame, LANES, OFFSET_LIMIT};
use crate::machine::mir::{File, Program};
use crate::machine::register_set::RegisterSet;
use ranchero_gcn_emit::{Clobbers, Item};
use ranchero_gcn_isa::{Field, Generation, Inst, Opcode, Operand, Register};
use ranchero_ir::{Error, Result};
use std::ops::Range;

#[derive(Default)]
pub struct Saves {
    /// The VGPRs whose lanes hold the spilled SGPRs, and after those the saved ones.
    pub lane_vgprs: Vec<u32>,
    sgprs: RegisterSet,
    /// Those that are saved in other SGPRs instead, each with its keeper.
    copied_sgprs: Vec<(Register, Register)>,
    /// It calls or allocates, and has something on the stack to keep from that.
    has_frame_pointer: bool,
    /// Those that are saved in the active lanes, and in all.
    vgprs: RegisterSet,
    whole_vgprs: RegisterSet,
    pub frame_bytes: u32,
    pub clobbers: Clobbers,
}

/// These may keep a saved SGPR, if neither the function nor its callees use them.
const KEEPERS: Range<u32> = 4..RETURN_ADDRESS.first;

impl Saves {
    pub fn new(program: &Program, assignment: &Assignment) -> Result<Self> {
        let frame = &program.frame;
        let mut saves = Saves { frame_bytes: frame.bytes, ..Saves::default() };
        let is_entry = frame.convention.is_entry();
        if !is_entry {
            let whole_wave = program.virtual_registers().filter(|register| register.is_whole_wave);
            let places = whole_wave.flat_map(|register| register.regs.units()).map(|unit| assignment[unit as usize]);
            for place in places.filter(|&place| place != u16::MAX) {
                saves.whole_vgprs |= RegisterSet::single((place - Register::FIRST_VGPR).into());
            }
        }
        if !is_entry || frame.spill_lanes != 0 {
            let touched = super::touched_registers(program, assignment);
            if !is_entry {
                saves.choose_saved(frame, touched);
            }
            let free = frame.kept_by_calls(File::Vector) & !touched[File::Vector as usize][1];
            let needed = (frame.spill_lanes + saves.sgprs.count()).div_ceil(LANES) as usize;
            saves.lane_vgprs = free.iter().take(needed).collect();
            if saves.lane_vgprs.len() < needed {
                return Err(Error::new(Default::default(), "no VGPR is left to hold the spilled SGPRs"));
            }
        }
        if !is_entry {
            saves.lane_vgprs.iter().for_each(|&vgpr| saves.whole_vgprs |= RegisterSet::single(vgpr));
            saves.vgprs = saves.vgprs & !saves.whole_vgprs;
            saves.frame_bytes += 4 * (saves.whole_vgprs.count() + saves.vgprs.count());
        }
        if frame.moves_stack {
            saves.frame_bytes = saves.frame_bytes.next_multiple_of(STACK_ALIGNMENT);
        }
        Ok(saves)
    }

    /// Divides what a callable function overwrites into what it saves and what its callers lose.
    fn choose_saved(&mut self, frame: &Frame, touched: [[RegisterSet; 2]; 2]) {
        let written = File::BOTH.map(|file| touched[file as usize][0] | !frame.kept_by_calls(file));
        [self.sgprs, self.vgprs] = [0, 1].map(|file| written[file] & frame.callee_saved[file]);
        let [mut lost_sgprs, lost_vgprs] = [0, 1].map(|file| written[file] & !frame.callee_saved[file]);
        self.sgprs |= frame.once_callee_saved;

        let [own_written, named] = touched[File::Scalar as usize];
        let kept = frame.kept_by_calls(File::Scalar) & !frame.callee_saved[File::Scalar as usize];
        let keepers = RegisterSet::range(KEEPERS) & kept & !named & !self.sgprs;
        // In aligned pairs, so that one move saves the return address.
        let pairs = keepers & keepers.shifted_down(1) & RegisterSet::aligned(2);
        let keepers = pairs.iter().flat_map(|first| [first, first + 1]);
        let needs_memory = frame.bytes + frame.spill_lanes + (self.vgprs | self.whole_vgprs).count() != 0
            || self.sgprs.count() > 2 * pairs.count();
        self.has_frame_pointer = frame.moves_stack
            && (needs_memory || named.contains(FRAME_POINTER.first) || own_written.contains(STACK_POINTER.first));
        if self.has_frame_pointer {
            self.sgprs |= RegisterSet::single(FRAME_POINTER.first);
        }
        if self.sgprs.count() <= 2 * pairs.count() {
            for (sgpr, keeper) in std::mem::take(&mut self.sgprs).iter().zip(keepers) {
                self.copied_sgprs.push((Register::sgpr(sgpr, 1), Register::sgpr(keeper, 1)));
                lost_sgprs |= RegisterSet::single(keeper);
            }
        }
        let pointers = RegisterSet::range(STACK_POINTER.first..FRAME_POINTER.first + 1);
        let lost_sgprs = lost_sgprs & RegisterSet::range(0..SGPR_COUNT) & !pointers;
        self.clobbers = Clobbers { sgprs: lost_sgprs.end(), vgprs: lost_vgprs.end(), is_private: frame.is_private };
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
        if self.saves.has_frame_pointer {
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
        if self.saves.has_frame_pointer {
            self.copy(self.register(STACK_POINTER), self.register(FRAME_POINTER));
        }
        self.transfer_saved(Direction::Load);
        self.emit(Opcode::S_SETPC_B64, &[], &[self.register(RETURN_ADDRESS).into()]);
    }

    /// The stack pointer is at the frame's start here.
    fn transfer_saved(&mut self, direction: Direction) {
        for (sgpr, keeper) in self.saves.copied_sgprs.clone() {
            if direction == Direction::Store { self.copy(keeper, sgpr) } else { self.copy(sgpr, keeper) }
        }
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
