//! Which implicit inputs each function must be given, so that its callers pass no others.

use super::FunctionPlan;
use ranchero_gcn_emit::{Abi, Inputs, Target};
use ranchero_gcn_isa::{Features, Processor};
use ranchero_ir::{CallGraph, CallingConvention, Error, FunctionHeader, Module, Result};

/// An input, the end of the attribute `amdgpu-no-*` that rules it out, and the intrinsics that read it.
const READERS: [(Inputs, &str, [&str; 2]); 10] = [
    (Inputs::DISPATCH_POINTER, "dispatch-ptr", ["amdgcn.dispatch.ptr"; 2]),
    (Inputs::QUEUE_POINTER, "queue-ptr", ["amdgcn.queue.ptr"; 2]),
    (Inputs::DISPATCH_ID, "dispatch-id", ["amdgcn.dispatch.id"; 2]),
    (Inputs::IMPLICIT_ARG_POINTER, "implicitarg-ptr", ["amdgcn.implicitarg.ptr", "r600.implicitarg.ptr"]),
    (Inputs::WORKGROUP_ID_X, "workgroup-id-x", ["amdgcn.workgroup.id.x", "r600.read.tgid.x"]),
    (Inputs::WORKGROUP_ID_Y, "workgroup-id-y", ["amdgcn.workgroup.id.y", "r600.read.tgid.y"]),
    (Inputs::WORKGROUP_ID_Z, "workgroup-id-z", ["amdgcn.workgroup.id.z", "r600.read.tgid.z"]),
    (Inputs::WORKITEM_ID_X, "workitem-id-x", ["amdgcn.workitem.id.x", "r600.read.tidig.x"]),
    (Inputs::WORKITEM_ID_Y, "workitem-id-y", ["amdgcn.workitem.id.y", "r600.read.tidig.y"]),
    (Inputs::WORKITEM_ID_Z, "workitem-id-z", ["amdgcn.workitem.id.z", "r600.read.tidig.z"]),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Needs {
    pub inputs: Inputs,
    pub names_implicit_arguments: bool,
}

/// By function, with what its callees need.
pub fn needs(module: &Module, graph: &CallGraph, target: Target) -> Vec<Needs> {
    let through_pointer = Needs { inputs: FunctionPlan::ANY_CALLEE_INPUTS, ..Needs::default() };
    let mut needs: Vec<_> = module.functions.iter().map(|function| own_needs(function, target)).collect();
    needs.push(through_pointer);
    graph.spread_to_callers(&mut needs, |a, b| Needs {
        inputs: a.inputs | b.inputs,
        names_implicit_arguments: a.names_implicit_arguments | b.names_implicit_arguments,
    });
    needs
}

/// R600's intrinsics for the launch's sizes read the words in front of the arguments, which few functions have.
pub fn check_launch_sizes(function: &FunctionHeader, target: Target) -> Result<()> {
    let is_size = |name: &str| ["ngroups", "global.size", "local.size"].iter().any(|size| name.starts_with(size));
    let reader = function.references.iter().find(|name| name.strip_prefix("llvm.r600.read.").is_some_and(is_size));
    match reader {
        Some(name) if target.abi != Abi::Bare || function.signature.convention != CallingConvention::Kernel => {
            let advice = "elsewhere the sizes are in the dispatch packet";
            Err(Error::new(function.location, format!("on GCN, only a kernel for `amdgcn--` has `{name}`; {advice}")))
        }
        _ => Ok(()),
    }
}

fn own_needs(function: &FunctionHeader, target: Target) -> Needs {
    let attributes = &function.attributes;
    let denies = |what: &str| attributes.strings.iter().any(|(key, _)| key.strip_prefix("amdgpu-no-") == Some(what));
    let mut inputs = Inputs::empty();
    if function.symbol.is_defined {
        for intrinsic in function.references.iter().filter_map(|name| name.strip_prefix("llvm.")) {
            let is_read = |names: &[&str]| names.iter().any(|name| intrinsic.starts_with(name));
            inputs.extend(READERS.iter().filter(|row| is_read(&row.2)).map(|row| row.0));
        }
    } else {
        inputs.extend(READERS.iter().filter(|row| !denies(row.1)).map(|row| row.0));
    }
    let names_implicit_arguments = function.symbol.is_defined && inputs.contains(Inputs::IMPLICIT_ARG_POINTER);
    if function.signature.convention.is_entry() {
        return Needs { inputs, names_implicit_arguments };
    }
    inputs |= Inputs::SCRATCH_RESOURCE;
    let processor = &target.processor;
    if processor.has(Features::FLAT_ADDRESS_SPACE) && !denies("flat-scratch-init") {
        inputs |= Inputs::FLAT_SCRATCH_INIT;
    }
    // Casts to flat pointers and traps read memory where the apertures have no registers. Attributes know
    // of that only if they were inferred for such a processor.
    let reads_apertures = |it: &Processor| it.has(Features::FLAT_ADDRESS_SPACE) && !it.has(Features::APERTURE_REGS);
    if reads_apertures(processor) || (target.abi.is_hsa() && !processor.has(Features::APERTURE_REGS)) {
        let inferred_for = attributes.get("target-cpu").and_then(|name| Processor::from_name(name).ok());
        if !(inferred_for.is_some_and(|it| reads_apertures(&it)) && denies("implicitarg-ptr") && denies("queue-ptr")) {
            inputs |=
                if matches!(target.abi, Abi::Hsa(5..)) { Inputs::IMPLICIT_ARG_POINTER } else { Inputs::QUEUE_POINTER };
        }
    }
    Needs { inputs, names_implicit_arguments }
}
