//! What an `amdhsa` runtime is told of each kernel: its arguments, hidden ones too, and its needs.

use super::Program;
use super::document::{Map, Node};
use crate::Inputs;
use ranchero_gcn_isa::Features;
use ranchero_ir::{AddressSpace, ArgumentInfo, CallingConvention, Module, Param, ParamFlags};

pub fn document<'a>(target_id: String, version: u8, module: &'a Module, programs: &[Program<'a>]) -> Node<'a> {
    let kernels = programs.iter().filter(|program| program.convention() == CallingConvention::Kernel);
    let formats: Vec<Node> = module.printf_formats.iter().map(|format| format.as_str().into()).collect();
    Map::default()
        .with("amdhsa.kernels", kernels.map(|program| kernel(version, module, program).into()).collect::<Vec<_>>())
        .with_some("amdhsa.printf", (!formats.is_empty()).then_some(formats))
        .with("amdhsa.target", target_id)
        .with("amdhsa.version", [1, if version == 4 { 1 } else { 2 }])
        .into()
}

fn kernel<'a>(version: u8, module: &Module, program: &Program<'a>) -> Map<'a> {
    let (header, layout) = (program.definition.header, &program.definition.arguments);
    let (attributes, resources) = (program.attributes(), program.resources());
    let explicit = header.signature.params.iter().zip(&layout.offsets).enumerate();
    let mut arguments: Vec<Node> =
        explicit.map(|(index, (param, &offset))| argument(param, header.arguments.get(index), offset).into()).collect();
    let hidden = if version == 4 { hidden_arguments_v4(module, program) } else { hidden_arguments(module, program) };
    for (kind, offset, size) in hidden {
        let offset = layout.implicit_offset.saturating_add(offset);
        arguments.push(Map::default().with(".offset", offset).with(".size", size).with(".value_kind", kind).into());
    }
    let is_uniform = version >= 5 && attributes.get("uniform-work-group-size") == Some("true");
    let role =
        [("device-init", "init"), ("device-fini", "fini")].into_iter().find(|(key, _)| attributes.get(key).is_some());
    let most_groups = attributes.get("amdgpu-max-num-workgroups").unwrap_or_default().split(',');
    let most_groups = most_groups.map(|count| count.trim().parse::<u32>().ok().filter(|&count| count != u32::MAX));
    let keys = [".max_num_workgroups_x", ".max_num_workgroups_y", ".max_num_workgroups_z"];
    keys.into_iter()
        .zip(most_groups)
        .fold(Map::default(), |map, (key, count)| map.with_some(key, count))
        .with(".args", arguments)
        .with_some(".device_enqueue_symbol", attributes.get("runtime-handle"))
        .with(".group_segment_fixed_size", resources.local_bytes)
        .with(".kernarg_segment_align", program.kernarg_align())
        .with(".kernarg_segment_size", program.kernarg_bytes())
        .with_some(".kind", role.map(|(_, kind)| kind))
        .with_some(".language", module.opencl_version.map(|_| "OpenCL C"))
        .with_some(".language_version", module.opencl_version.map(|(major, minor)| [major, minor]))
        .with(".max_flat_workgroup_size", program.max_work_group_size())
        .with(".name", program.name())
        .with(".private_segment_fixed_size", program.scratch_bytes())
        .with_some(".reqd_workgroup_size", attributes.required_work_group_size)
        .with(".sgpr_count", program.sgprs())
        .with(".sgpr_spill_count", resources.sgpr_spills)
        .with(".symbol", format!("{}.kd", program.name()))
        .with_some(".uniform_work_group_size", is_uniform.then_some(1))
        .with_some(".uses_dynamic_stack", (version >= 5).then_some(program.usage.has_dynamic_stack))
        .with_some(".vec_type_hint", attributes.vector_type_hint.as_deref())
        .with(".vgpr_count", program.vgprs())
        .with(".vgpr_spill_count", resources.vgpr_spills)
        .with(".wavefront_size", 64)
        .with_some(".workgroup_size_hint", attributes.work_group_size_hint)
}

fn argument<'a>(param: &Param, info: Option<&'a ArgumentInfo>, offset: u32) -> Map<'a> {
    let text =
        |field: fn(&'a ArgumentInfo) -> &'a Option<String>| field(info?).as_deref().filter(|text| !text.is_empty());
    let is = |qualifier| text(|info| &info.qualifiers).is_some_and(|all| all.split(' ').any(|word| word == qualifier));
    let is_by_value = param.flags.intersects(ParamFlags::AGGREGATE | ParamFlags::BYREF);
    let pointer =
        param.parts.first().map(|part| part.ty).filter(|ty| ty.is_pointer() && !ty.is_vector() && !is_by_value);
    let space = pointer.map(|ty| ty.address_space());
    let kind = match text(|info| &info.base_type_name) {
        _ if is("pipe") => "pipe",
        Some(name) if name.starts_with("image") && name.ends_with("_t") && pointer.is_some() => "image",
        Some("sampler_t") => "sampler",
        Some("queue_t") => "queue",
        _ if space == Some(AddressSpace::LOCAL) => "dynamic_shared_pointer",
        _ if space.is_some() => "global_buffer",
        _ => "by_value",
    };
    let space_name = space.filter(|_| matches!(kind, "global_buffer" | "dynamic_shared_pointer"));
    let space_name = space_name
        .and_then(|space| ["generic", "global", "region", "local", "constant", "private"].get(usize::from(space.0)));
    let actual_access = [(ParamFlags::READONLY, "read_only"), (ParamFlags::WRITEONLY, "write_only")]
        .into_iter()
        .find(|&(flag, _)| param.flags.contains(flag | ParamFlags::NOALIAS));
    let access =
        text(|info| &info.access).filter(|&access| matches!(access, "read_only" | "write_only" | "read_write"));
    Map::default()
        .with_some(".access", access)
        .with_some(".actual_access", actual_access.map(|(_, name)| name))
        .with_some(".address_space", space_name.copied())
        .with_some(".is_const", is("const").then_some(true))
        .with_some(".is_pipe", is("pipe").then_some(true))
        .with_some(".is_restrict", is("restrict").then_some(true))
        .with_some(".is_volatile", is("volatile").then_some(true))
        .with_some(".name", text(|info| &info.name))
        .with(".offset", offset)
        .with_some(".pointee_align", (space == Some(AddressSpace::LOCAL)).then_some(param.pointee_align.max(1)))
        .with(".size", param.size)
        .with_some(".type_name", text(|info| &info.type_name))
        .with(".value_kind", kind)
}

/// A hidden argument's kind, its offset among the implicit arguments, and its size.
type Hidden = (&'static str, u32, u32);

fn hidden_arguments(module: &Module, program: &Program) -> Vec<Hidden> {
    let may_use = |attribute| program.attributes().get(attribute).is_none();
    let lacks_apertures = !program.target.processor.has(Features::APERTURE_REGS);
    let mut parts = program.definition.header.signature.parts();
    let takes_local_pointer =
        parts.any(|(_, part)| part.ty.is_pointer() && part.ty.address_space() == AddressSpace::LOCAL);
    let all = [
        ("hidden_block_count_x", 0, 4, true),
        ("hidden_block_count_y", 4, 4, true),
        ("hidden_block_count_z", 8, 4, true),
        ("hidden_group_size_x", 12, 2, true),
        ("hidden_group_size_y", 14, 2, true),
        ("hidden_group_size_z", 16, 2, true),
        ("hidden_remainder_x", 18, 2, true),
        ("hidden_remainder_y", 20, 2, true),
        ("hidden_remainder_z", 22, 2, true),
        ("hidden_global_offset_x", 40, 8, true),
        ("hidden_global_offset_y", 48, 8, true),
        ("hidden_global_offset_z", 56, 8, true),
        ("hidden_grid_dims", 64, 2, true),
        ("hidden_printf_buffer", 72, 8, !module.printf_formats.is_empty()),
        ("hidden_hostcall_buffer", 80, 8, may_use("amdgpu-no-hostcall-ptr")),
        ("hidden_multigrid_sync_arg", 88, 8, may_use("amdgpu-no-multigrid-sync-arg")),
        ("hidden_heap_v1", 96, 8, may_use("amdgpu-no-heap-ptr")),
        ("hidden_default_queue", 104, 8, may_use("amdgpu-no-default-queue")),
        ("hidden_completion_action", 112, 8, may_use("amdgpu-no-completion-action")),
        ("hidden_dynamic_lds_size", 120, 4, program.resources().has_dynamic_local || takes_local_pointer),
        ("hidden_private_base", 192, 4, lacks_apertures),
        ("hidden_shared_base", 196, 4, lacks_apertures),
        ("hidden_queue_ptr", 200, 8, may_use("amdgpu-no-queue-ptr") || program.has(Inputs::QUEUE_POINTER) != 0),
    ];
    let has_any = program.implicit_argument_bytes() != 0;
    all.into_iter().filter(|row| row.3 && has_any).map(|(kind, offset, size, _)| (kind, offset, size)).collect()
}

fn hidden_arguments_v4(module: &Module, program: &Program) -> Vec<Hidden> {
    let unless = |attribute, kind| if program.attributes().get(attribute).is_some() { "hidden_none" } else { kind };
    let hostcall = unless("amdgpu-no-hostcall-ptr", "hidden_hostcall_buffer");
    let kinds = [
        "hidden_global_offset_x",
        "hidden_global_offset_y",
        "hidden_global_offset_z",
        if module.printf_formats.is_empty() { hostcall } else { "hidden_printf_buffer" },
        unless("amdgpu-no-default-queue", "hidden_default_queue"),
        unless("amdgpu-no-completion-action", "hidden_completion_action"),
        unless("amdgpu-no-multigrid-sync-arg", "hidden_multigrid_sync_arg"),
    ];
    kinds.into_iter().zip(0..program.implicit_argument_bytes() / 8).map(|(kind, index)| (kind, 8 * index, 8)).collect()
}
