//! The R600 pass table.

use crate::prepare::{self, Limits};
use crate::{Unit, allocate, emit, lower, schedule, select};
use ranchero_ir::{Function, Result};
use ranchero_passes::improve::{self, MergeLimits, Speculation};
use ranchero_passes::legalize;
use ranchero_passes::table::{self, Flow, Form, Observer, Pass, PassInfo};

/// A row for a pass that takes the function, and perhaps the processor's limits. `ok` marks one that cannot fail.
macro_rules! on_function {
    (ok $pass:path $(, $more:expr)*) => {
        |unit| {
            $pass(&mut unit.func $(, $more)*);
            Ok(())
        }
    };
    (limits $pass:path) => {
        |unit| $pass(&mut unit.func, &Limits(unit.processor))
    };
    ($pass:path $(, $more:expr)*) => {
        |unit| $pass(&mut unit.func $(, $more)*)
    };
}

/// A branch takes two clauses and a jump, in which time a few groups could have run.
const SPECULATION: Speculation = Speculation { instructions: 12, selects: 6 };

/// Promotion and inference are required here, since a pointer must be traced to its buffer or its address space.
const TABLE: &[Pass<Unit>] = &[
    Pass::required("inline-calls", Form::Source, prepare::inline_calls),
    Pass::required("expand-memory-intrinsics", Form::Source, on_function!(limits legalize::expand_memory_intrinsics)),
    Pass::required("promote-stack-slots", Form::Source, on_function!(prepare::promote_private_memory)),
    Pass::required("infer-address-spaces", Form::Source, on_function!(improve::infer_address_spaces)),
    Pass::required("check-casts", Form::Source, |unit| prepare::check_casts(&mut unit.func, unit.processor)),
    Pass::required("lower-switches", Form::Source, on_function!(ok legalize::lower_switches)),
    Pass::optional(
        "tidy-control-flow",
        Form::Source,
        on_function!(ok improve::simplify_control_flow, Speculation::NONE),
    ),
    Pass::optional("unify-inputs", Form::Source, on_function!(ok improve::unify_inputs)),
    Pass::optional("find-extremes", Form::Source, on_function!(ok improve::find_extremes)),
    Pass::optional("describe-accesses", Form::Source, on_function!(ok improve::describe_accesses)),
    Pass::required("make-reducible", Form::Source, on_function!(ok legalize::make_reducible)),
    Pass::required("lower-image-attributes", Form::Source, |unit| {
        legalize::lower_image_attributes(&mut unit.func, &unit.plan.arguments, &Limits(unit.processor))
    }),
    Pass::required("locate-constants", Form::Source, on_function!(prepare::locate_constants)),
    Pass::required("lay-out-frame", Form::Source, |unit| {
        prepare::lay_out_frame(&mut unit.func, unit.options.max_registers).map(|frame| unit.frame = frame)
    }),
    Pass::required("lower-kernel-arguments", Form::Source, prepare::lower_signature),
    Pass::required("lower-address-space-casts", Form::Source, on_function!(legalize::lower_address_space_casts)),
    Pass::required("lower-pointers", Form::Source, on_function!(legalize::lower_pointers)),
    Pass::required("assign-addresses", Form::Source, |unit| {
        let plan = &unit.plan;
        legalize::assign_local_addresses(&mut unit.func, plan.local_bytes, &|variable| {
            plan.local_address(&variable.name)
        })
    }),
    Pass::required("end-at-traps", Form::Source, on_function!(ok prepare::end_at_traps)),
    Pass::required("expand-atomics", Form::Source, on_function!(limits legalize::expand_atomics)),
    Pass::required("split-accesses", Form::Source, on_function!(limits legalize::split_accesses)),
    Pass::required("scalarize-vectors", Form::Source, on_function!(limits legalize::scalarize_vectors)),
    Pass::required("promote-integers", Form::Source, on_function!(limits legalize::promote_integers)),
    Pass::required("expand-float-remainder", Form::Source, on_function!(legalize::expand_float_remainder)),
    Pass::required("expand-wide-arithmetic", Form::Source, on_function!(limits legalize::expand_wide_arithmetic)),
    Pass::required("split-integers", Form::Legal, on_function!(limits legalize::split_integers)),
    Pass::required("read-constant-buffers", Form::Legal, on_function!(prepare::read_constant_buffers)),
    Pass::optional("remove-dead-code", Form::Legal, on_function!(ok Function::remove_dead_code)),
    Pass::optional("share-address-bases", Form::Legal, |unit| {
        improve::share_address_bases(&mut unit.func, &Limits(unit.processor));
        Ok(())
    }),
    Pass::optional("merge-accesses", Form::Legal, |unit| {
        let limits = MergeLimits { scalar_loads: None, has_local_pairs: false };
        improve::merge_accesses(&mut unit.func, &Limits(unit.processor), limits);
        Ok(())
    }),
    Pass::optional("step-addresses", Form::Legal, on_function!(ok improve::step_addresses, None)),
    Pass::optional("chain-products", Form::Legal, on_function!(improve::chain_products)),
    Pass::required("index-private-arrays", Form::Legal, |unit| {
        prepare::index_private_arrays(&mut unit.func, &unit.frame)
    }),
    Pass::required("simplify", Form::Legal, select::simplify),
    Pass::optional("convert-branches", Form::Legal, on_function!(ok improve::simplify_control_flow, SPECULATION)),
    Pass::required("structurize", Form::Legal, |unit| {
        select::structurize(&mut unit.func).map(|structure| unit.structure = structure)
    }),
    Pass::required("select", Form::Selected, select::select),
    Pass::optional("fold", Form::Selected, select::fold),
    Pass::required("lower", Form::Machine, |unit| lower::lower(unit).map(|mir| unit.mir = mir)),
    Pass::required("spill", Form::Machine, allocate::spill),
    Pass::required("coalesce", Form::Machine, |unit| {
        allocate::coalesce(&mut unit.mir);
        Ok(())
    }),
    Pass::required("schedule", Form::Machine, |unit| {
        let budget = unit.free_dwords() * 7 / 8;
        schedule::schedule(&mut unit.mir, unit.processor, budget)
    }),
    Pass::required("allocate", Form::Allocated, allocate::allocate),
    Pass::required("encode", Form::Encoded, emit::encode),
];

pub fn passes() -> impl Iterator<Item = PassInfo> {
    TABLE.iter().map(|pass| pass.info)
}

pub fn run(unit: &mut Unit, observer: &mut dyn Observer) -> Result<Flow> {
    table::run(TABLE, unit, observer)
}
