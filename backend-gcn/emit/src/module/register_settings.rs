//! The values of hardware registers that graphics drivers set before a shader runs: pairs in
//! `.AMDGPU.config` for Mesa, and a metadata note for PAL.

use super::Program;
use super::document::{Map, Node};
use ranchero_ir::CallingConvention;

const COMPUTE_TMPRING_SIZE: u32 = 0xb860;
const SPI_TMPRING_SIZE: u32 = 0x286e8;
const SPI_PS_INPUT_ENA: u32 = 0x286cc;
const SPI_PS_INPUT_ADDR: u32 = 0x286d0;
/// Mesa reads the spill counts from these two, which are no registers.
const SPILLED_SGPRS: u32 = 4;
const SPILLED_VGPRS: u32 = 8;

/// PAL's name for the hardware stage, and the address of its RSRC1 register, which RSRC2 follows.
fn stage(convention: CallingConvention) -> (&'static str, u32) {
    match convention {
        CallingConvention::Pixel => ("ps", 0xb028),
        CallingConvention::Vertex => ("vs", 0xb128),
        CallingConvention::Geometry => ("gs", 0xb228),
        CallingConvention::Export => ("es", 0xb328),
        CallingConvention::Hull => ("hs", 0xb428),
        CallingConvention::Local => ("ls", 0xb528),
        _ => ("cs", 0xb848),
    }
}

fn is_compute(program: &Program) -> bool {
    stage(program.convention()).0 == "cs"
}

fn pixel_inputs(program: &Program) -> Option<[(u32, u32); 2]> {
    let resources = program.resources();
    let settings =
        [(SPI_PS_INPUT_ENA, resources.pixel_inputs_enabled), (SPI_PS_INPUT_ADDR, resources.pixel_inputs_allocated)];
    (program.convention() == CallingConvention::Pixel).then_some(settings)
}

pub fn config(program: &Program) -> Vec<u32> {
    let (resources, (_, rsrc1)) = (program.resources(), stage(program.convention()));
    let ring_size = (program.scratch_bytes().div_ceil(1024 / 64) & 0x1fff) << 12;
    let mut settings = if !program.convention().is_entry() {
        vec![(rsrc1, 0), (rsrc1 + 4, 0), (COMPUTE_TMPRING_SIZE, 0)]
    } else if is_compute(program) {
        vec![(rsrc1, program.rsrc1()), (rsrc1 + 4, program.rsrc2()), (COMPUTE_TMPRING_SIZE, ring_size)]
    } else {
        vec![(rsrc1, program.vgpr_blocks() | program.sgpr_blocks() << 6), (SPI_TMPRING_SIZE, ring_size)]
    };
    if let Some(inputs) = pixel_inputs(program) {
        settings.push((rsrc1 + 4, program.local_blocks() << 8));
        settings.extend(inputs);
    }
    settings.extend([(SPILLED_SGPRS, resources.sgpr_spills), (SPILLED_VGPRS, resources.vgpr_spills)]);
    settings.into_iter().flat_map(|(register, value)| [register, value]).collect()
}

pub fn pal_document<'a>(programs: &[Program<'a>]) -> Node<'a> {
    let (mut stages, mut registers, mut functions) = (Map::default(), Map::default(), Map::default());
    for program in programs {
        let counts = Map::default().with(".sgpr_count", program.sgprs()).with(".vgpr_count", program.vgprs());
        let stack_bytes = program.scratch_bytes().next_multiple_of(16);
        if !program.convention().is_entry() {
            let sizes = counts.with(".backend_stack_size", stack_bytes).with(".stack_frame_size_in_bytes", stack_bytes);
            functions = functions.with(program.name(), sizes.with(".lds_size", program.resources().local_bytes));
            continue;
        }
        let (name, rsrc1) = stage(program.convention());
        let entry =
            counts.with(".entry_point", format!("_amdgpu_{name}_main")).with(".entry_point_symbol", program.name());
        stages = stages.with(format!(".{name}"), entry.with(".scratch_memory_size", stack_bytes));
        let extra_local = if name == "ps" { program.local_blocks() << 8 } else { 0 };
        let rsrc2 = if is_compute(program) { program.rsrc2() } else { program.uses_scratch() | extra_local };
        let settings = [(rsrc1, program.rsrc1()), (rsrc1 + 4, rsrc2)]
            .into_iter()
            .chain(pixel_inputs(program).into_iter().flatten());
        registers = settings.fold(registers, |map, (address, value)| map.with(address / 4, value));
    }
    let pipeline = Map::default()
        .with_some(".hardware_stages", stages.non_empty())
        .with(".registers", registers)
        .with_some(".shader_functions", functions.non_empty());
    Map::default().with("amdpal.pipelines", vec![pipeline.into()]).into()
}
