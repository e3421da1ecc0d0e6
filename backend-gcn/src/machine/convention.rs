//! LLVM's calling conventions for callable functions: where arguments go, and which registers survive a call.

use super::mir::{File, Regs};
use super::register_set::RegisterSet;
use ranchero_gcn_emit::Inputs;
use ranchero_ir::{CallingConvention, ParamFlags, Signature};

pub const SCRATCH_RESOURCE: Regs = Regs::new(0, 4);
pub const RETURN_ADDRESS: Regs = Regs::new(30, 2);
/// These two count the bytes of all lanes.
pub const STACK_POINTER: Regs = Regs::new(32, 1);
pub const FRAME_POINTER: Regs = Regs::new(33, 1);
/// The numbered SGPRs of any generation.
pub const SGPR_COUNT: u32 = 104;
pub const LANE_SHIFT: u32 = 6;
pub const STACK_ALIGNMENT: u32 = 16;
/// Ten bits for each dimension.
pub const PACKED_WORKITEM_IDS: u32 = 31;
pub const WORKITEM_IDS: [Inputs; 3] = [Inputs::WORKITEM_ID_X, Inputs::WORKITEM_ID_Y, Inputs::WORKITEM_ID_Z];
pub const WORKGROUP_IDS: [Inputs; 3] = [Inputs::WORKGROUP_ID_X, Inputs::WORKGROUP_ID_Y, Inputs::WORKGROUP_ID_Z];

pub const SCALAR_INPUTS: [(Inputs, Regs); 7] = [
    (Inputs::DISPATCH_POINTER, Regs::new(4, 2)),
    (Inputs::QUEUE_POINTER, Regs::new(6, 2)),
    (Inputs::IMPLICIT_ARG_POINTER, Regs::new(8, 2)),
    (Inputs::DISPATCH_ID, Regs::new(10, 2)),
    (Inputs::WORKGROUP_ID_X, Regs::new(12, 1)),
    (Inputs::WORKGROUP_ID_Y, Regs::new(13, 1)),
    (Inputs::WORKGROUP_ID_Z, Regs::new(14, 1)),
];

pub fn callee_saved(convention: CallingConvention, file: File) -> RegisterSet {
    let range = RegisterSet::range;
    match (file, convention) {
        (File::Vector, _) => RegisterSet::striped(0xff00) & range(40..256),
        (File::Scalar, CallingConvention::Graphics) => range(4..32) | range(64..SGPR_COUNT),
        (File::Scalar, _) => range(30..32) | (RegisterSet::striped(0x00ff) & range(34..SGPR_COUNT)),
    }
}

/// The VGPRs that a private function leaves to its callers, as far as it can.
pub const CALLERS_VGPRS: u32 = 8;

/// A function whose callers know what it overwrites keeps only its return address, and the last VGPRs of its budget.
pub fn privately_saved(file: File, vgpr_budget: u32) -> RegisterSet {
    RegisterSet::range(if file == File::Scalar {
        RETURN_ADDRESS.units()
    } else {
        vgpr_budget - CALLERS_VGPRS..vgpr_budget
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(Regs),
    /// Bytes above the caller's stack pointer.
    Stack(u32),
    /// The argument points to `size` bytes, which are copied there.
    Copied {
        offset: u32,
        size: u32,
        align: u32,
    },
}

#[derive(Default)]
pub struct Arguments {
    /// One for each part of the parameters.
    pub places: Vec<Place>,
    pub stack_bytes: u32,
    /// The results are too many for registers, so they go where a pointer in the first VGPR says.
    pub returns_in_memory: bool,
}

impl Arguments {
    pub fn new(signature: &Signature) -> Self {
        let is_graphics = signature.convention == CallingConvention::Graphics;
        let returns_in_memory = signature.result.parts.len() > if is_graphics { 136 } else { 32 };
        let mut sgprs = if is_graphics { 4..30 } else { 16..30 };
        let mut vgprs = u32::from(returns_in_memory)..PACKED_WORKITEM_IDS + u32::from(is_graphics);
        let mut stack_bytes = 0u32;
        let mut push = |size: u32, align: u32| {
            let offset = stack_bytes.next_multiple_of(align.max(4));
            stack_bytes = offset + size.next_multiple_of(4);
            offset
        };
        let places = signature.parts().map(|(param, _)| {
            if param.flags.contains(ParamFlags::BYVAL) {
                Place::Copied { offset: push(param.size, param.align), size: param.size, align: param.align }
            } else if let Some(sgpr) = param.flags.contains(ParamFlags::INREG).then(|| sgprs.next()).flatten() {
                Place::Register(File::Scalar.physical(sgpr, 1))
            } else {
                vgprs
                    .next()
                    .map_or_else(|| Place::Stack(push(4, 4)), |it| Place::Register(File::Vector.physical(it, 1)))
            }
        });
        Arguments { places: places.collect(), stack_bytes, returns_in_memory }
    }
}
