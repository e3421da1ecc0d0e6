//! A function's private memory: incoming stack arguments, its own variables, spills and saved registers, in
//! that order.

use super::convention::{FRAME_POINTER, SCRATCH_RESOURCE, STACK_POINTER};
use super::mir::{File, Inst, Kind, Operand, Program, Regs, Traits, Unit};
use super::register_set::RegisterSet;
use ranchero_gcn_isa::{Field, Modifiers, Opcode};
use ranchero_ir::CallingConvention;

pub const LANES: u32 = 64;
/// A buffer instruction's offset is below this.
pub const OFFSET_LIMIT: u32 = 4096;
/// For the gaps between tuples, and for spilled values on their way.
const SPARE_VGPRS: u32 = 8;

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub convention: CallingConvention,
    /// For one lane.
    pub bytes: u32,
    /// For each file: what it must leave as it found it, and what its calls may overwrite.
    pub callee_saved: [RegisterSet; 2],
    pub clobbered_by_calls: [RegisterSet; 2],
    /// Its callers are told which registers it overwrites.
    pub is_private: bool,
    /// It calls or allocates, so the stack pointer is above the frame.
    pub moves_stack: bool,
    pub uses_scratch: bool,
    /// Where an entry function finds its wave's offset in scratch memory, and the base of flat scratch.
    pub wave_offset: Option<Regs>,
    pub flat_scratch_init: Option<Regs>,
    /// SGPRs that inline assembly clobbers and that were callee-saved before LLVM 21. The assembly may rely on that.
    pub once_callee_saved: RegisterSet,
    pub spill_lanes: u32,
    pub spill_dwords: u32,
    pub vgpr_budget: u32,
    /// Further SGPRs are spilled to memory, so that their lanes leave VGPRs for the code.
    pub most_spill_lanes: u32,
}

/// Where a spilled register is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Lane(u32),
    Memory { offset: u32 },
}

impl Default for Slot {
    fn default() -> Self {
        Slot::Lane(0)
    }
}

impl Frame {
    pub fn reserve(&mut self, size: u32, align: u32) -> u32 {
        let offset = self.bytes.next_multiple_of(align.max(4));
        self.bytes = offset + size.next_multiple_of(4);
        self.uses_scratch = true;
        offset
    }

    /// Lanes may take the VGPRs that the code does not need, and a third in any case, if calls keep so many.
    pub fn limit_spill_lanes(&mut self, needed_vgprs: u32) {
        let unneeded = self.vgpr_budget.saturating_sub(needed_vgprs + SPARE_VGPRS);
        let kept = (RegisterSet::range(0..self.vgpr_budget) & self.kept_by_calls(File::Vector)).count();
        // One more may hold the SGPRs that the function saves.
        self.most_spill_lanes = unneeded.max(self.vgpr_budget / 3).min(kept.saturating_sub(1)) * LANES;
    }

    pub fn new_spill_slot(&mut self, file: File) -> Slot {
        if file == File::Vector || self.spill_lanes >= self.most_spill_lanes {
            self.spill_dwords += 1;
            return Slot::Memory { offset: self.reserve(4, 4) };
        }
        self.spill_lanes += 1;
        Slot::Lane(self.spill_lanes - 1)
    }

    /// All registers, if there are no calls.
    pub fn kept_by_calls(&self, file: File) -> RegisterSet {
        !self.clobbered_by_calls[file as usize]
    }

    /// The frame's start, as the scalar offset of a buffer instruction.
    pub fn base(&self) -> Operand {
        match (self.convention.is_entry(), self.moves_stack) {
            (true, _) => Operand::int(0),
            (false, true) => FRAME_POINTER.into(),
            (false, false) => STACK_POINTER.into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

/// A place in private memory.
#[derive(Clone, Copy)]
pub struct PrivateAddress {
    pub base: Operand,
    pub lane_address: Option<Regs>,
    pub offset: u32,
}

impl Program {
    pub fn access_private(&mut self, direction: Direction, data: Regs, address: PrivateAddress, out: &mut Vec<Inst>) {
        self.access_private_bytes(direction, 4, data, address, out);
    }

    /// `bytes` is 1, 2 or 4.
    pub fn access_private_bytes(
        &mut self,
        direction: Direction,
        bytes: u32,
        data: Regs,
        address: PrivateAddress,
        out: &mut Vec<Inst>,
    ) {
        let [store, load] = match bytes {
            1 => [Opcode::BUFFER_STORE_BYTE, Opcode::BUFFER_LOAD_UBYTE],
            2 => [Opcode::BUFFER_STORE_SHORT, Opcode::BUFFER_LOAD_USHORT],
            _ => [Opcode::BUFFER_STORE_DWORD, Opcode::BUFFER_LOAD_DWORD],
        };
        let PrivateAddress { base, mut lane_address, mut offset } = address;
        if offset >= OFFSET_LIMIT {
            let (far, sum) =
                (Operand::bits((offset - offset % OFFSET_LIMIT).into()), self.new_temporary(File::Vector, 1));
            out.push(match lane_address {
                Some(near) => Inst::new(Opcode::V_ADD_CO_U32, &[sum, Regs::VCC], &[far, near.into()]),
                None => Inst::new(Opcode::V_MOV_B32, &[sum], &[far]),
            });
            (lane_address, offset) = (Some(sum), offset % OFFSET_LIMIT);
        }
        let sources = [data.into(), lane_address.map_or(Operand::None, Operand::Regs), SCRATCH_RESOURCE.into(), base];
        let inst = match direction {
            Direction::Store => Inst::new(store, &[], &sources),
            Direction::Load => Inst::new(load, &[data], &sources[1..]),
        };
        let modifiers = Modifiers::NONE.with(Field::OFFSET, offset).with(Field::OFFEN, lane_address.is_some().into());
        self.frame.uses_scratch = true;
        out.push(inst.with_modifiers(modifiers.0));
    }

    /// Moves one register to or from its spill slot.
    pub fn spill(&mut self, direction: Direction, slot: Slot, register: Regs, out: &mut Vec<Inst>) {
        match (slot, direction) {
            (Slot::Memory { .. }, _) if self.file(register.first) == File::Scalar => {
                self.spill_through_first_lane(direction, slot, register, out);
            }
            (Slot::Memory { offset }, _) => {
                let address = PrivateAddress { base: self.frame.base(), lane_address: None, offset };
                self.access_private(direction, register, address, out);
                out.last_mut().into_iter().for_each(|access| access.traits |= Traits::SPILL);
            }
            // No operand names the lane, so only the fence keeps its loads in their place.
            (Slot::Lane(lane), Direction::Store) => {
                let save = Inst::pseudo(Kind::SaveLane, &[], &[register.into()]);
                out.push(save.with_traits(Traits::FENCE).with_modifiers(lane));
            }
            (Slot::Lane(lane), Direction::Load) => {
                out.push(Inst::pseudo(Kind::LoadLane, &[register], &[]).with_modifiers(lane));
            }
        }
    }

    /// Only lanes reach private memory. The first does it, whichever are active, and SCC stays as it is.
    fn spill_through_first_lane(&mut self, direction: Direction, slot: Slot, sgpr: Regs, out: &mut Vec<Inst>) {
        // Spills in a row change exec once.
        let ends_spill = |last: &mut Inst| last.traits.contains(Traits::SPILL) && last.defs().eq([Regs::EXEC]);
        let restore = out.pop_if(ends_spill).unwrap_or_else(|| {
            let active = self.new_temporary(File::Scalar, 2);
            out.push(Inst::new(Opcode::S_MOV_B64, &[active], &[Regs::EXEC.into()]).with_traits(Traits::FENCE));
            out.push(Inst::new(Opcode::S_MOV_B64, &[Regs::EXEC], &[Operand::int(1)]));
            Inst::new(Opcode::S_MOV_B64, &[Regs::EXEC], &[active.into()]).with_traits(Traits::SPILL)
        });
        let carrier = self.new_temporary(File::Vector, 1);
        if direction == Direction::Store {
            out.push(Inst::new(Opcode::V_MOV_B32, &[carrier], &[sgpr.into()]));
        }
        self.spill(direction, slot, carrier, out);
        if direction == Direction::Load {
            out.push(Inst::new(Opcode::V_READFIRSTLANE_B32, &[sgpr], &[carrier.into()]));
        }
        out.push(restore);
        // The carrier, and the address of a far slot.
        (carrier.first..self.unit_count() as Unit).for_each(|unit| self.register_mut(unit).is_whole_wave = true);
    }

    /// Keeps the registers that the scratch set-up reads live until it.
    pub fn update_scratch_setup(&mut self) {
        let inputs = [self.frame.wave_offset.filter(|_| self.frame.uses_scratch), self.frame.flat_scratch_init];
        let inputs: Vec<Operand> = inputs.into_iter().flatten().map(Operand::Regs).collect();
        if let Some(setup) = self.blocks[0].insts.iter_mut().find(|inst| inst.kind == Kind::SetUpScratch) {
            *setup = Inst::pseudo(Kind::SetUpScratch, &[], &inputs).with_traits(Traits::FENCE);
        }
    }
}
