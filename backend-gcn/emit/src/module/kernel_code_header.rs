//! The `amd_kernel_code_t` in front of a `mesa3d` kernel's code.

use super::Program;
use crate::Inputs;
use ranchero_elf::Stream;
use ranchero_gcn_isa::Features;
use std::fmt::Write;

const BYTES: usize = 256;
const RSRC1: usize = 48 * 8;
const RSRC2: usize = 52 * 8;
const PROPERTIES: usize = 56 * 8;

pub fn write(program: &Program, out: &mut dyn Stream) {
    let fields = fields(program);
    if let Some(text) = out.text() {
        text.push_str("\t.amd_kernel_code_t\n");
        fields.iter().for_each(|(name, _, value)| _ = writeln!(text, "\t\t{name} = {value}"));
        return text.push_str("\t\tcall_convention = -1\n\t.end_amd_kernel_code_t\n");
    }
    let mut words = [0; BYTES / 4];
    fields.iter().for_each(|(_, bit, value)| words[bit / 32] |= value << (bit % 32));
    words[104 / 4] = u32::MAX;
    out.words(&words);
}

/// Each field's name, first bit and value.
fn fields(program: &Program) -> Vec<(&'static str, usize, u32)> {
    let [major, minor, stepping] = program.target.processor.version.map(u32::from);
    vec![
        ("amd_code_version_major", 0, 1),
        ("amd_code_version_minor", 4 * 8, 2),
        ("amd_machine_kind", 8 * 8, 1),
        ("amd_machine_version_major", 10 * 8, major),
        ("amd_machine_version_minor", 12 * 8, minor),
        ("amd_machine_version_stepping", 14 * 8, stepping),
        ("kernel_code_entry_byte_offset", 16 * 8, BYTES as u32),
        ("granulated_workitem_vgpr_count", RSRC1, program.vgpr_blocks()),
        ("granulated_wavefront_sgpr_count", RSRC1 + 6, program.sgpr_blocks()),
        ("float_mode", RSRC1 + 12, program.float_mode()),
        ("enable_dx10_clamp", RSRC1 + 21, program.dx10_clamp()),
        ("enable_ieee_mode", RSRC1 + 23, program.ieee_mode()),
        ("enable_sgpr_private_segment_wave_byte_offset", RSRC2, program.uses_scratch()),
        ("user_sgpr_count", RSRC2 + 1, program.user_sgprs()),
        ("enable_sgpr_workgroup_id_x", RSRC2 + 7, program.has(Inputs::WORKGROUP_ID_X)),
        ("enable_sgpr_workgroup_id_y", RSRC2 + 8, program.has(Inputs::WORKGROUP_ID_Y)),
        ("enable_sgpr_workgroup_id_z", RSRC2 + 9, program.has(Inputs::WORKGROUP_ID_Z)),
        ("enable_vgpr_workitem_id", RSRC2 + 11, program.resources().inputs.vgprs() - 1),
        ("granulated_lds_size", RSRC2 + 15, program.local_blocks()),
        ("enable_sgpr_private_segment_buffer", PROPERTIES, program.has(Inputs::SCRATCH_RESOURCE)),
        ("enable_sgpr_dispatch_ptr", PROPERTIES + 1, program.has(Inputs::DISPATCH_POINTER)),
        ("enable_sgpr_queue_ptr", PROPERTIES + 2, program.has(Inputs::QUEUE_POINTER)),
        ("enable_sgpr_kernarg_segment_ptr", PROPERTIES + 3, program.has(Inputs::KERNARG_POINTER)),
        ("enable_sgpr_dispatch_id", PROPERTIES + 4, program.has(Inputs::DISPATCH_ID)),
        ("enable_sgpr_flat_scratch_init", PROPERTIES + 5, program.has(Inputs::FLAT_SCRATCH_INIT)),
        ("private_element_size", PROPERTIES + 17, 1),
        ("is_ptr64", PROPERTIES + 19, 1),
        ("is_dynamic_callstack", PROPERTIES + 20, program.usage.has_dynamic_stack.into()),
        ("is_xnack_enabled", PROPERTIES + 22, program.target.processor.has(Features::XNACK).into()),
        ("workitem_private_segment_byte_size", 60 * 8, program.scratch_bytes()),
        ("workgroup_group_segment_byte_size", 64 * 8, program.resources().local_bytes),
        ("kernarg_segment_byte_size", 72 * 8, program.kernarg_bytes()),
        ("wavefront_sgpr_count", 84 * 8, program.sgprs()),
        ("workitem_vgpr_count", 86 * 8, program.vgprs()),
        ("kernarg_segment_alignment", 100 * 8, program.kernarg_align().ilog2().max(4)),
        ("group_segment_alignment", 101 * 8, 4),
        ("private_segment_alignment", 102 * 8, 4),
        ("wavefront_size", 103 * 8, 6),
    ]
}
