//! The 64 bytes from which an `amdhsa` runtime starts a kernel.

use super::Program;
use crate::{Abi, Inputs};
use ranchero_elf::{Relocation, RelocationKind, Section, Stream, SymbolKind, write_symbol_name};
use ranchero_ir::Symbol;
use std::fmt::Write;

const CODE_OFFSET_AT: u32 = 16;

pub fn write(program: &Program, out: &mut dyn Stream) {
    out.section(&Section::RODATA);
    out.align(64);
    if let Some(text) = out.text() {
        return write_directive(program, text);
    }
    let mut words = [0; 16];
    words[..3].copy_from_slice(&[program.resources().local_bytes, program.scratch_bytes(), program.kernarg_bytes()]);
    let properties = program.user_sgpr_bits() | dynamic_stack(program).unwrap_or(0) << 11;
    words[12..15].copy_from_slice(&[program.rsrc1(), program.rsrc2(), properties]);
    let (kind, symbol) = (RelocationKind::Relative64, program.name().to_owned());
    let to_code = Relocation { offset: CODE_OFFSET_AT, kind, symbol, addend: CODE_OFFSET_AT.into() };
    let symbol = Symbol { name: format!("{}.kd", program.name()).into(), ..program.definition.header.symbol.clone() };
    out.begin(&symbol, SymbolKind::Variable);
    out.encoded(words.map(u32::to_le_bytes).as_flattened(), &[to_code]);
    out.end(&symbol);
}

fn dynamic_stack(program: &Program) -> Option<u32> {
    (program.target.abi != Abi::Hsa(4)).then_some(program.usage.has_dynamic_stack.into())
}

fn write_directive(program: &Program, text: &mut String) {
    text.push_str("\t.amdhsa_kernel ");
    write_symbol_name(text, program.name(), program.definition.header.symbol.linkage);
    text.push('\n');
    let mut field = |name: &str, value: u32| _ = writeln!(text, "\t\t.amdhsa_{name} {value}");
    field("group_segment_fixed_size", program.resources().local_bytes);
    field("private_segment_fixed_size", program.scratch_bytes());
    field("kernarg_size", program.kernarg_bytes());
    field("user_sgpr_count", program.user_sgprs());
    field("user_sgpr_private_segment_buffer", program.has(Inputs::SCRATCH_RESOURCE));
    field("user_sgpr_dispatch_ptr", program.has(Inputs::DISPATCH_POINTER));
    field("user_sgpr_queue_ptr", program.has(Inputs::QUEUE_POINTER));
    field("user_sgpr_kernarg_segment_ptr", program.has(Inputs::KERNARG_POINTER));
    field("user_sgpr_dispatch_id", program.has(Inputs::DISPATCH_ID));
    field("user_sgpr_flat_scratch_init", program.has(Inputs::FLAT_SCRATCH_INIT));
    if let Some(is_dynamic) = dynamic_stack(program) {
        field("uses_dynamic_stack", is_dynamic);
    }
    field("system_sgpr_private_segment_wavefront_offset", program.uses_scratch());
    field("system_sgpr_workgroup_id_x", program.has(Inputs::WORKGROUP_ID_X));
    field("system_sgpr_workgroup_id_y", program.has(Inputs::WORKGROUP_ID_Y));
    field("system_sgpr_workgroup_id_z", program.has(Inputs::WORKGROUP_ID_Z));
    field("system_vgpr_workitem_id", program.resources().inputs.vgprs() - 1);
    field("next_free_vgpr", program.vgprs().max(1));
    field("next_free_sgpr", program.usage.sgprs);
    field("reserve_vcc", program.usage.uses_vcc.into());
    if program.target.has_flat_scratch() {
        field("reserve_flat_scratch", program.usage.uses_flat_scratch.into());
    }
    field("float_denorm_mode_32", program.denormal_modes().0);
    field("float_denorm_mode_16_64", program.denormal_modes().1);
    field("dx10_clamp", program.dx10_clamp());
    field("ieee_mode", program.ieee_mode());
    text.push_str("\t.end_amdhsa_kernel\n");
}
