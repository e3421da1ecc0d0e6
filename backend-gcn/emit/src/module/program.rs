//! The hardware's settings for one function, which every ABI states in its own place.

use super::Definition;
use super::usage::Usage;
use crate::{Abi, Inputs, Resources, Target};
use ranchero_gcn_isa::{Features, Generation};
use ranchero_ir::{Attributes, CallingConvention, Error, Result};
use std::fmt::Write;

/// A wave's scratch is counted in 13 bits of KiB.
const MAX_SCRATCH_BYTES: u32 = 8191 * 1024 / 64;

pub struct Program<'a> {
    pub target: Target,
    pub definition: &'a Definition<'a>,
    pub(super) usage: Usage,
}

impl<'a> Program<'a> {
    pub(super) fn new(target: Target, definition: &'a Definition, usage: Usage) -> Result<Self> {
        let header = definition.header;
        if usage.scratch_bytes > MAX_SCRATCH_BYTES && header.signature.convention.is_entry() {
            let (name, bytes) = (&header.symbol.name, usage.scratch_bytes);
            let message = format!("`{name}` needs {bytes} bytes of stack, and the limit is {MAX_SCRATCH_BYTES}");
            return Err(Error::new(header.location, message));
        }
        let processor = &target.processor;
        let sgprs = usage.sgprs + processor.extra_sgprs(usage.uses_vcc, usage.uses_flat_scratch);
        if sgprs > processor.max_sgprs(1) && header.signature.convention.is_entry() {
            let (name, limit) = (&header.symbol.name, processor.max_sgprs(1));
            let message = format!("`{name}` and its callees need {sgprs} SGPRs, and the limit is {limit}");
            return Err(Error::new(header.location, message));
        }
        Ok(Program { target, definition, usage })
    }

    pub fn name(&self) -> &'a str {
        &self.definition.header.symbol.name
    }

    pub fn convention(&self) -> CallingConvention {
        self.definition.header.signature.convention
    }

    pub(super) fn attributes(&self) -> &'a Attributes {
        &self.definition.header.attributes
    }

    pub fn resources(&self) -> &'a Resources {
        &self.definition.encoded.resources
    }

    pub(super) fn has(&self, input: Inputs) -> u32 {
        self.resources().inputs.contains(input).into()
    }

    pub fn vgprs(&self) -> u32 {
        self.usage.vgprs
    }

    /// With the special registers that the hardware takes from the end of the allocation.
    pub fn sgprs(&self) -> u32 {
        let processor = &self.target.processor;
        if processor.has(Features::SGPR_INIT_BUG) {
            return processor.addressable_sgprs();
        }
        // An assembler reserves flat scratch in a descriptor unless told not to, and on gfx6 it cannot be told.
        let is_reserved_anyway = self.target.abi.is_hsa() && !self.target.has_flat_scratch() && self.usage.sgprs <= 100;
        self.usage.sgprs
            + processor.extra_sgprs(self.usage.uses_vcc, self.usage.uses_flat_scratch || is_reserved_anyway)
    }

    pub fn scratch_bytes(&self) -> u32 {
        self.usage.scratch_bytes
    }

    pub(super) fn vgpr_blocks(&self) -> u32 {
        self.vgprs().max(1).div_ceil(4) - 1
    }

    pub(super) fn sgpr_blocks(&self) -> u32 {
        self.sgprs().max(1).div_ceil(8) - 1
    }

    /// The waves that a SIMD can hold, as far as registers and LDS decide.
    pub fn occupancy(&self) -> u32 {
        let processor = &self.target.processor;
        let by_local = processor.lds_occupancy(self.resources().local_bytes, self.max_work_group_size());
        processor.occupancy(self.vgprs(), self.sgprs()).min(by_local)
    }

    pub(super) fn max_work_group_size(&self) -> u32 {
        max_work_group_size(self.convention(), self.attributes())
    }

    pub(super) fn denormal_modes(&self) -> (u32, u32) {
        let (mode, bits) = (self.attributes().float_mode, |flushes| if flushes { 0 } else { 3 });
        (bits(mode.flush_f32), bits(mode.flush_f16_f64))
    }

    pub(super) fn float_mode(&self) -> u32 {
        let (single, others) = self.denormal_modes();
        single << 4 | others << 6
    }

    fn switch(&self, attribute: &str, default: bool) -> u32 {
        self.attributes().get(attribute).map_or(default, |value| value == "true").into()
    }

    pub(super) fn dx10_clamp(&self) -> u32 {
        self.switch("amdgpu-dx10-clamp", true)
    }

    pub(super) fn ieee_mode(&self) -> u32 {
        self.switch("amdgpu-ieee", !self.convention().is_shader())
    }

    pub(super) fn user_sgprs(&self) -> u32 {
        // A driver adds a shader's parameters itself.
        if self.convention().is_shader() {
            self.target.abi.shader_user_sgprs()
        } else {
            self.resources().inputs.user_sgprs()
        }
    }

    pub(super) fn uses_scratch(&self) -> u32 {
        self.has(Inputs::SCRATCH_WAVE_OFFSET) | u32::from(self.scratch_bytes() != 0 || self.usage.has_dynamic_stack)
    }

    /// The LDS in the hardware's units, which the runtime fills in itself under `amdhsa`.
    pub(super) fn local_blocks(&self) -> u32 {
        let granule = if self.target.processor.generation == Generation::Gfx6 { 256 } else { 512 };
        if self.target.abi.is_hsa() { 0 } else { self.resources().local_bytes.div_ceil(granule) }
    }

    pub(super) fn rsrc1(&self) -> u32 {
        let modes = self.float_mode() << 12 | self.dx10_clamp() << 21 | self.ieee_mode() << 23;
        self.vgpr_blocks() | self.sgpr_blocks() << 6 | modes
    }

    pub(super) fn rsrc2(&self) -> u32 {
        let group_ids = [Inputs::WORKGROUP_ID_X, Inputs::WORKGROUP_ID_Y, Inputs::WORKGROUP_ID_Z];
        let group_ids: u32 = group_ids.into_iter().zip(7..).map(|(id, bit)| self.has(id) << bit).sum();
        let item_ids = (self.resources().inputs.vgprs() - 1) << 11;
        self.uses_scratch() | self.user_sgprs() << 1 | group_ids | item_ids | self.local_blocks() << 15
    }

    /// The bits that enable user SGPRs, in a descriptor and in an `amd_kernel_code_t` alike.
    pub(super) fn user_sgpr_bits(&self) -> u32 {
        u32::from(self.resources().inputs.bits()) & 0x3f
    }

    pub(super) fn implicit_argument_bytes(&self) -> u32 {
        let attributes = self.attributes();
        let default = match self.target.abi {
            _ if attributes.get("amdgpu-no-implicitarg-ptr").is_some() && !self.usage.reads_implicit_arguments => {
                return 0;
            }
            Abi::Mesa => return 16,
            Abi::Hsa(4) => 56,
            _ => 256,
        };
        attributes.get("amdgpu-implicitarg-num-bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(default)
    }

    pub(super) fn kernarg_bytes(&self) -> u32 {
        let arguments = &self.definition.arguments;
        let end = match self.implicit_argument_bytes() {
            0 => arguments.explicit_end,
            bytes => arguments.implicit_offset.saturating_add(bytes),
        };
        end.saturating_add(3) & !3
    }

    pub(super) fn kernarg_align(&self) -> u32 {
        let has_implicit = self.implicit_argument_bytes() != 0 && self.target.abi.is_hsa();
        self.definition.arguments.align.max(if has_implicit { 8 } else { 4 })
    }

    /// The comments that llc writes after a function, which people and scripts read.
    pub(super) fn write_summary(&self, text: &mut String) {
        let kind = if self.convention().is_entry() { "Kernel" } else { "Function" };
        _ = writeln!(text, "; {kind} info:\n; codeLenInByte = {}", self.definition.encoded.bytes.len());
        _ = writeln!(text, "; TotalNumSgprs: {}\n; NumVgprs: {}", self.sgprs(), self.vgprs());
        _ = writeln!(text, "; ScratchSize: {}", self.scratch_bytes());
        if self.convention().is_entry() {
            _ = writeln!(text, "; LDSByteSize: {}\n; Occupancy: {}", self.resources().local_bytes, self.occupancy());
        }
        text.push('\n');
    }
}

/// The most work-items that can be in a group that runs the function.
pub fn max_work_group_size(convention: CallingConvention, attributes: &Attributes) -> u32 {
    let default = if convention.is_shader() && convention != CallingConvention::Compute { 64 } else { 1024 };
    attributes.work_group_size.map(|(_, most)| most).filter(|most| (1..=1024).contains(most)).unwrap_or(default)
}
