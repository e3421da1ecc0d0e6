//! The last part of the table: from instructions on physical registers to bytes.

use crate::Unit;
use ranchero_gcn_emit::{self as emit, Encoded, Inputs, Lines, Listing};
use ranchero_ir::{CallingConvention, Result};
use ranchero_passes::table::{Form, Pass};

pub const PASSES: &[Pass<Unit>] = &[
    Pass::required("insert-waits", Form::Encoded, |unit| {
        unit.emit.lines = Lines::new(&unit.code, unit.target, unit.func.signature.convention);
        emit::insert_waits(&mut unit.emit.lines, &unit.target.processor);
        Ok(())
    }),
    Pass::required("insert-wait-states", Form::Encoded, |unit| {
        emit::insert_wait_states(&mut unit.emit.lines, &unit.target.processor);
        Ok(())
    }),
    Pass::required("relax-branches", Form::Encoded, |unit| {
        emit::relax_branches(&mut unit.emit.lines, &unit.target.processor);
        Ok(())
    }),
    Pass::required("encode", Form::Encoded, encode),
];

#[derive(Default)]
pub struct State {
    /// Asks for assembly beside the bytes.
    pub listing: Option<Listing>,
    lines: Lines,
    pub encoded: Encoded,
}

fn encode(unit: &mut Unit) -> Result<()> {
    let mut resources = unit.code.resources.clone();
    resources.local_bytes = unit.plan.local_bytes;
    resources.has_dynamic_local = unit.plan.has_dynamic_local;
    resources.reads_implicit_arguments |= unit.plan.names_implicit_arguments;
    if unit.func.signature.convention == CallingConvention::Kernel {
        resources.sgprs = resources.sgprs.max(resources.inputs.sgprs());
        resources.vgprs = resources.vgprs.max(resources.inputs.vgprs());
        resources.uses_flat_scratch |= resources.inputs.contains(Inputs::FLAT_SCRATCH_INIT);
    }
    let State { listing, lines, encoded } = &mut unit.emit;
    *encoded = emit::encode(lines, resources, &unit.target.processor)?;
    encoded.assembly = listing.map(|listing| listing.print(lines, &unit.target.processor)).unwrap_or_default();
    Ok(())
}

pub fn print(unit: &Unit) -> String {
    format!("{}:\n{}", unit.func.name, Listing::default().print(&unit.emit.lines, &unit.target.processor))
}
