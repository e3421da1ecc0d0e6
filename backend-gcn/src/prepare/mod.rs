//! The first part of the table: from the Source form to the Legal one, improved.

mod limits;

use crate::{Unit, divergence_sources};
use limits::Limits;
use ranchero_gcn_isa::Features;
use ranchero_ir::{CallingConvention, Function, NoMachine, Op, Result};
use ranchero_passes::analysis::divergence::{Divergence, Sources};
use ranchero_passes::analysis::pressure::Registers;
use ranchero_passes::improve::{self, MergeLimits, Speculation};
use ranchero_passes::kernarg_layout::KernargLayout;
use ranchero_passes::legalize::{self, HalfPassing, Recursion};
use ranchero_passes::prepare_divergent_flow;
use ranchero_passes::table::{Form, Pass};
use rustc_hash::FxHashMap;

/// A row for a shared pass that takes the function and the target's limits.
macro_rules! with_limits {
    ($pass:path) => {
        |unit| {
            let limits = limits(unit);
            $pass(&mut unit.func, &limits)
        }
    };
}

/// A row for a shared pass that takes only the function, and cannot fail.
macro_rules! infallible {
    ($pass:path) => {
        |unit| {
            $pass(&mut unit.func);
            Ok(())
        }
    };
}

pub const PASSES: &[Pass<Unit>] = &[
    Pass::required("inline-calls", Form::Source, inline_calls),
    Pass::required("pack-operands", Form::Source, crate::select::pack_operands),
    Pass::required("expand-memory-intrinsics", Form::Source, with_limits!(legalize::expand_memory_intrinsics)),
    Pass::optional("promote-stack-slots", Form::Source, promote_stack_slots),
    Pass::optional("infer-address-spaces", Form::Source, |unit| improve::infer_address_spaces(&mut unit.func)),
    Pass::required("lower-switches", Form::Source, infallible!(legalize::lower_switches)),
    Pass::optional("unify-inputs", Form::Source, infallible!(improve::unify_inputs)),
    Pass::optional("find-extremes", Form::Source, infallible!(improve::find_extremes)),
    Pass::optional("describe-accesses", Form::Source, infallible!(improve::describe_accesses)),
    Pass::required("make-reducible", Form::Source, infallible!(legalize::make_reducible)),
    Pass::required("lower-buffer-pointers", Form::Source, with_limits!(legalize::lower_buffer_pointers)),
    Pass::required("lower-kernel-arguments", Form::Source, lower_kernel_arguments),
    Pass::required("lower-address-space-casts", Form::Source, |unit| {
        legalize::lower_address_space_casts(&mut unit.func)
    }),
    Pass::required("lower-pointers", Form::Source, |unit| legalize::lower_pointers(&mut unit.func)),
    Pass::required("assign-addresses", Form::Source, assign_addresses),
    Pass::required("split-signatures", Form::Source, split_signatures),
    Pass::required("split-lane-operations", Form::Source, |unit| legalize::split_lane_operations(&mut unit.func)),
    Pass::required("expand-atomics", Form::Source, with_limits!(legalize::expand_atomics)),
    Pass::required("split-accesses", Form::Source, with_limits!(legalize::split_accesses)),
    Pass::required("scalarize-vectors", Form::Source, with_limits!(legalize::scalarize_vectors)),
    Pass::required("promote-integers", Form::Source, with_limits!(legalize::promote_integers)),
    Pass::required("expand-float-remainder", Form::Source, |unit| legalize::expand_float_remainder(&mut unit.func)),
    Pass::required("expand-wide-arithmetic", Form::Source, with_limits!(legalize::expand_wide_arithmetic)),
    Pass::required("split-integers", Form::Legal, with_limits!(legalize::split_integers)),
    Pass::optional("remove-dead-code", Form::Legal, infallible!(Function::remove_dead_code)),
    Pass::optional("narrow-arithmetic", Form::Legal, |unit| improve::narrow_arithmetic(&mut unit.func)),
    Pass::optional("convert-branches", Form::Legal, |unit| {
        improve::simplify_control_flow(&mut unit.func, SPECULATION);
        Ok(())
    }),
    Pass::optional("gather-argument-loads", Form::Legal, infallible!(improve::gather_argument_loads)),
    Pass::optional("share-address-bases", Form::Legal, |unit| {
        let limits = limits(unit);
        improve::share_address_bases(&mut unit.func, &limits);
        Ok(())
    }),
    Pass::optional("merge-accesses", Form::Legal, merge_accesses),
    Pass::optional("step-addresses", Form::Legal, |unit| {
        let has_wide_multiply_add = unit.target.processor.has(Features::GFX7_INSTS);
        improve::step_addresses(&mut unit.func, has_wide_multiply_add.then_some(divergence_sources::classify));
        Ok(())
    }),
    Pass::optional("chain-products", Form::Legal, |unit| improve::chain_products(&mut unit.func)),
    Pass::optional("bypass-long-division", Form::Legal, |unit| improve::bypass_long_division(&mut unit.func)),
    Pass::required("simplify", Form::Legal, crate::select::simplify),
    Pass::optional("tidy-control-flow", Form::Legal, |unit| {
        improve::simplify_control_flow(&mut unit.func, Speculation::NONE);
        Ok(())
    }),
    Pass::optional("merge-equal-phis", Form::Legal, infallible!(improve::merge_equal_phis)),
    Pass::required("analyze-divergence", Form::Legal, |unit| {
        unit.select.divergence = Some(prepare_divergent_flow::run(&mut unit.func, divergence_sources::classify));
        Ok(())
    }),
    Pass::required("split-divergent-loads", Form::Legal, |unit| {
        unit.select.divergence.iter().try_for_each(|lanes| legalize::split_divergent_loads(&mut unit.func, lanes))
    }),
    Pass::optional("shorten-products", Form::Legal, |unit| with_divergence(unit, improve::shorten_products)),
    Pass::optional("hoist-invariants", Form::Legal, |unit| {
        with_divergence(unit, |func, lanes| {
            improve::hoist_invariants(func, &lanes.loops, &|value| lanes.is_uniform(value), PLENTY)
        })
    }),
    Pass::optional("sink-to-uses", Form::Legal, |unit| {
        with_divergence(unit, |func, lanes| {
            improve::sink_to_uses(func, &lanes.loops, &|value| lanes.is_uniform(value), VGPRS_FOR_LATENCY)
        })
    }),
];

const SPECULATION: Speculation = Speculation { instructions: 6, selects: 2 };
/// So many registers leave room for every wave that a SIMD can hold.
const PLENTY: Registers = Registers { scalar: 64, vector: 16 };
/// Four waves still fit.
const VGPRS_FOR_LATENCY: i32 = 60;
/// How many VGPRs a function's indexed arrays may take.
const INDEXED_DWORDS: u32 = 64;

#[derive(Default)]
pub struct State {
    /// The function is an entry with no stack, so none of its flat addresses is private.
    has_no_stack: bool,
}

fn limits(unit: &Unit) -> Limits {
    Limits { processor: unit.target.processor, flat_may_be_private: !unit.prepare.has_no_stack }
}

fn with_divergence(unit: &mut Unit, pass: fn(&mut Function, &Divergence)) -> Result<()> {
    unit.select.divergence.iter().for_each(|divergence| pass(&mut unit.func, divergence));
    Ok(())
}

fn inline_calls(unit: &mut Unit) -> Result<()> {
    if unit.inlined.is_empty() {
        return Ok(());
    }
    let bodies: FxHashMap<_, _> = unit.inlined.iter().map(|body| (&body.name, body)).collect();
    legalize::inline_calls(&mut unit.func, Recursion::StaysACall, &mut |callee| {
        Ok(bodies.get(&callee.name).map(|&body| body.clone()))
    })
}

fn promote_stack_slots(unit: &mut Unit) -> Result<()> {
    let indexed_dwords = if unit.target.processor.has(Features::PROMOTE_ALLOCA) { INDEXED_DWORDS } else { 0 };
    improve::promote_stack_slots(&mut unit.func, indexed_dwords)
}

fn merge_accesses(unit: &mut Unit) -> Result<()> {
    let (limits, scalar_loads) = (limits(unit), Some(divergence_sources::classify as Sources));
    improve::merge_accesses(&mut unit.func, &limits, MergeLimits { scalar_loads, has_local_pairs: true });
    Ok(())
}

fn lower_kernel_arguments(unit: &mut Unit) -> Result<()> {
    if unit.func.signature.convention == CallingConvention::Kernel {
        let (layout, limits) = (KernargLayout::new(&unit.func.signature.params, unit.kernarg_abi()), limits(unit));
        unit.code.resources.reads_implicit_arguments |=
            legalize::lower_kernel_arguments(&mut unit.func, &layout, &limits)?;
    }
    Ok(())
}

fn assign_addresses(unit: &mut Unit) -> Result<()> {
    let func = &mut unit.func;
    legalize::assign_local_addresses(func, unit.plan.local_bytes, &|variable| unit.plan.local_address(&variable.name))?;
    legalize::assign_stack_addresses(func)?;
    unit.prepare.has_no_stack = func.signature.convention.is_entry()
        && func.stack_slots.is_empty()
        && !func.values.values().any(|inst| matches!(inst.op, Op::CALL | Op::STACK_ALLOC));
    Ok(())
}

fn split_signatures(unit: &mut Unit) -> Result<()> {
    let has_halves = unit.target.processor.has(Features::INSTS_16_BIT);
    legalize::split_signatures(&mut unit.func, if has_halves { HalfPassing::Packed } else { HalfPassing::Widened })
}

pub fn print(unit: &Unit, _: Form) -> String {
    unit.func.to_text(&NoMachine)
}

pub fn verify(unit: &Unit, form: Form) -> Result<()> {
    match form {
        Form::Source => ranchero_ir::verify(&unit.func, &NoMachine),
        _ => legalize::verify_legal(&unit.func, &limits(unit)),
    }
}
