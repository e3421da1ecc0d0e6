//! Addresses in the frame, and allocations whose size is known only when the code runs.

use super::Lowering;
use crate::machine::convention::{LANE_SHIFT, STACK_ALIGNMENT, STACK_POINTER};
use crate::machine::frame::{Direction, PrivateAddress};
use crate::machine::mir::{File, Inst, Operand, Regs, Traits};
use ranchero_gcn_isa::Opcode;
use ranchero_ir::{Op, Result, Value};

const SHIFT: Operand = Operand::Constant([LANE_SHIFT, 0]);

impl Lowering<'_> {
    pub(super) fn lay_out_frame(&mut self) -> Result<()> {
        let frame = &mut self.program.frame;
        frame.bytes = self.entry.arguments.stack_bytes;
        frame.uses_scratch = frame.moves_stack || !frame.convention.is_entry();
        if let Some(slot) = self.func.stack_slots.values().next().filter(|slot| slot.size != 0) {
            // A callable function's frame may start at any multiple of the stack's alignment.
            let slack = if frame.convention.is_entry() { 0 } else { slot.align.saturating_sub(STACK_ALIGNMENT) };
            self.entry.variables_offset = frame.reserve(slot.size + slack, slot.align.min(STACK_ALIGNMENT));
        }
        if self.entry.arguments.returns_in_memory {
            self.entry.result_address = Some(self.receive(File::Vector.physical(0, 1)));
        }
        if self.func.signature.convention.is_shader() { self.place_shader_parameters() } else { Ok(()) }
    }

    pub(super) fn frame_address(&mut self, offset: u32) -> Operand {
        let (base, bytes) = (self.program.frame.base(), Operand::bits(offset.into()));
        if base.regs().is_none() {
            return bytes;
        }
        let start = self.compute(Opcode::S_LSHR_B32, &[base, SHIFT]).into();
        if offset == 0 { start } else { self.compute(Opcode::S_ADD_I32, &[start, bytes]).into() }
    }

    pub(super) fn load_from_frame(&mut self, offset: u32) -> Regs {
        self.load_private(PrivateAddress { base: self.program.frame.base(), lane_address: None, offset })
    }

    pub(super) fn load_private(&mut self, address: PrivateAddress) -> Regs {
        let data = self.program.new_register(File::Vector, 1);
        self.program.access_private(Direction::Load, data, address, &mut self.current.insts);
        data
    }

    pub(super) fn store_private(&mut self, data: Operand, address: PrivateAddress) {
        let data = self.in_file(File::Vector, data, 1);
        self.program.access_private(Direction::Store, data, address, &mut self.current.insts);
    }

    pub(super) fn lower_stack_operation(&mut self, value: Value) {
        let inst = &self.func[value];
        let arg = inst.args.first().map_or(Operand::None, |&arg| self.operand(arg));
        self.locations[value] = match inst.op {
            Op::FRAME_BASE => {
                let address = self.frame_address(self.entry.variables_offset);
                self.align_beyond_stack(address, self.func.stack_slots.values().next().map_or(1, |slot| slot.align))
            }
            Op::STACK_RESTORE => {
                let address = self.in_file(File::Scalar, arg, 1).into();
                return self.move_stack(address);
            }
            _ => {
                let top = self.compute(Opcode::S_LSHR_B32, &[STACK_POINTER.into(), SHIFT]).into();
                if inst.op == Op::STACK_SAVE { top } else { self.allocate(top, arg, inst.imm as u32) }
            }
        };
    }

    fn allocate(&mut self, top: Operand, size: Operand, align: u32) -> Operand {
        self.resources.has_dynamic_stack = true;
        let size = self.largest_of_lanes(size);
        let start = self.align_beyond_stack(top, align);
        let end = self.compute(Opcode::S_ADD_I32, &[start, size]).into();
        let end = self.align_up(end, STACK_ALIGNMENT);
        self.move_stack(end);
        start
    }

    fn move_stack(&mut self, address: Operand) {
        let inst = Inst::new(Opcode::S_LSHL_B32, &[STACK_POINTER], &[address, SHIFT]);
        self.push(inst.with_traits(Traits::FENCE));
    }

    fn align_beyond_stack(&mut self, address: Operand, align: u32) -> Operand {
        if align <= STACK_ALIGNMENT || address.regs().is_none() { address } else { self.align_up(address, align) }
    }

    fn align_up(&mut self, address: Operand, align: u32) -> Operand {
        let raised = self.compute(Opcode::S_ADD_I32, &[address, Operand::int(align as i32 - 1)]);
        self.compute(Opcode::S_AND_B32, &[raised.into(), Operand::int((align as i32).wrapping_neg())]).into()
    }

    /// The lanes share one stack pointer, so a scalar loop visits each of them.
    fn largest_of_lanes(&mut self, size: Operand) -> Operand {
        if !self.program.is_vector(size) {
            return if size == Operand::None { Operand::int(0) } else { size };
        }
        let (largest, lanes) = (self.program.new_variable(File::Scalar, 1), self.program.new_variable(File::Scalar, 2));
        self.copy(largest, Operand::int(0));
        self.copy(lanes, Regs::EXEC.into());
        let start = self.fall_into_new_block();
        let lane = self.compute(Opcode::S_FF1_I32_B64, &[lanes.into()]).into();
        let wanted = self.compute(Opcode::V_READLANE_B32, &[size, lane]);
        self.emit(Opcode::S_MAX_U32, &[largest], &[largest.into(), wanted.into()]);
        let bit = self.compute(Opcode::S_LSHL_B64, &[Operand::int(1), lane]);
        self.emit(Opcode::S_ANDN2_B64, &[lanes], &[lanes.into(), bit.into()]);
        self.branch(Opcode::S_CBRANCH_SCC1, start);
        self.fall_into_new_block();
        largest.into()
    }
}
