//! The first part of the table: from the Source form to the Legal one, improved.

mod limits;

use crate::Unit;
use limits::Limits;
use ranchero_gcn_isa::Features;
use ranchero_ir::{CallingConvention, NoMachine, Op, Result};
use ranchero_passes::kernarg_layout::KernargLayout;
use ranchero_passes::legalize::{self, HalfPassing, Recursion};
use ranchero_passes::table::{Form, Pass};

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
    Pass::required("expand-memory-intrinsics", Form::Source, with_limits!(legalize::expand_memory_intrinsics)),
    Pass::required("lower-switches", Form::Source, infallible!(legalize::lower_switches)),
    Pass::required("make-reducible", Form::Source, infallible!(legalize::make_reducible)),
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
    Pass::required("expand-wide-arithmetic", Form::Source, with_limits!(legalize::expand_wide_arithmetic)),
    Pass::required("split-integers", Form::Legal, with_limits!(legalize::split_integers)),
];

#[derive(Default)]
pub struct State {
    /// The function is an entry with no stack, so none of its flat addresses is private.
    has_no_stack: bool,
}

fn limits(unit: &Unit) -> Limits {
    Limits { processor: unit.target.processor, flat_may_be_private: !unit.prepare.has_no_stack }
}

fn inline_calls(unit: &mut Unit) -> Result<()> {
    let bodies = &unit.inlined;
    if bodies.is_empty() {
        return Ok(());
    }
    legalize::inline_calls(&mut unit.func, Recursion::StaysACall, &mut |callee| {
        Ok(bodies.iter().find(|body| body.name == callee.name).cloned())
    })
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
    legalize::assign_local_addresses(func, &|variable| unit.plan.local_address(&variable.name))?;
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
