//! What a function needs from the hardware and from whoever starts it.

use serde::{Deserialize, Serialize};

/// Values that a function is given beside its arguments. A kernel's arrive in the order of these bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inputs(u16);

bitflags::bitflags! {
    impl Inputs: u16 {
        const SCRATCH_RESOURCE = 1;
        const DISPATCH_POINTER = 1 << 1;
        const QUEUE_POINTER = 1 << 2;
        const KERNARG_POINTER = 1 << 3;
        const DISPATCH_ID = 1 << 4;
        const FLAT_SCRATCH_INIT = 1 << 5;
        const WORKGROUP_ID_X = 1 << 6;
        const WORKGROUP_ID_Y = 1 << 7;
        const WORKGROUP_ID_Z = 1 << 8;
        const SCRATCH_WAVE_OFFSET = 1 << 9;
        const WORKITEM_ID_X = 1 << 10;
        const WORKITEM_ID_Y = 1 << 11;
        const WORKITEM_ID_Z = 1 << 12;
        /// Only callees are given this. A kernel derives it from `KERNARG_POINTER`.
        const IMPLICIT_ARG_POINTER = 1 << 13;
    }
}

/// A kernel's inputs in SGPRs, with the registers that each takes.
const SCALAR_INPUTS: [(Inputs, u32); 10] = [
    (Inputs::SCRATCH_RESOURCE, 4),
    (Inputs::DISPATCH_POINTER, 2),
    (Inputs::QUEUE_POINTER, 2),
    (Inputs::KERNARG_POINTER, 2),
    (Inputs::DISPATCH_ID, 2),
    (Inputs::FLAT_SCRATCH_INIT, 2),
    (Inputs::WORKGROUP_ID_X, 1),
    (Inputs::WORKGROUP_ID_Y, 1),
    (Inputs::WORKGROUP_ID_Z, 1),
    (Inputs::SCRATCH_WAVE_OFFSET, 1),
];

impl Inputs {
    /// The first SGPR of `input` in a kernel that enables these inputs.
    pub fn sgpr_of(self, input: Inputs) -> u32 {
        let earlier = SCALAR_INPUTS.iter().take_while(|(other, _)| *other != input);
        earlier.filter(|(other, _)| self.contains(*other)).map(|(_, count)| count).sum()
    }

    /// The SGPRs that the runtime fills, before those that the hardware does.
    pub fn user_sgprs(self) -> u32 {
        self.sgpr_of(Inputs::WORKGROUP_ID_X)
    }

    pub fn sgprs(self) -> u32 {
        self.sgpr_of(Inputs::empty())
    }

    /// The work-item ids fill the VGPRs from the first up to that of the last dimension enabled.
    pub fn vgprs(self) -> u32 {
        if self.contains(Inputs::WORKITEM_ID_Z) { 3 } else { 1 + u32::from(self.contains(Inputs::WORKITEM_ID_Y)) }
    }
}

/// A call of a function may overwrite the registers below these numbers, and leaves the others alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Clobbers {
    pub sgprs: u32,
    pub vgprs: u32,
    /// Those that the calling convention saves are among them.
    pub is_private: bool,
}

impl Clobbers {
    pub const ALL: Clobbers = Clobbers { sgprs: 104, vgprs: 256, is_private: true };
    /// All that the calling convention allows.
    pub const UNKNOWN: Clobbers = Clobbers { is_private: false, ..Clobbers::ALL };
}

/// One function's own needs. Those of its callees are added when the module is assembled.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// One more than the highest register. Encoding raises both to cover every instruction, so only a
    /// shader's unread inputs and an assembly clobber need to be counted beforehand.
    pub vgprs: u32,
    pub sgprs: u32,
    /// Encoding works these two out as well.
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    /// The fixed frame of one work-item, spills and outgoing arguments included.
    pub scratch_bytes: u32,
    pub has_dynamic_stack: bool,
    /// From the module plan: an entry function's static LDS, and whether more follows it at launch.
    pub local_bytes: u32,
    pub has_dynamic_local: bool,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    /// What a kernel's descriptor enables.
    pub inputs: Inputs,
    /// The code reads the implicit arguments, whatever its attributes say.
    pub reads_implicit_arguments: bool,
    /// A pixel shader's `SPI_PS_INPUT_ENA` and `SPI_PS_INPUT_ADDR`.
    pub pixel_inputs_enabled: u32,
    pub pixel_inputs_allocated: u32,
    /// The functions that it calls by name.
    pub callees: Vec<String>,
    pub has_indirect_call: bool,
    /// Unlike the rest, this covers its callees.
    pub clobbers: Clobbers,
}
