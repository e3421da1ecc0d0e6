//! The third part of the table: from selected SSA to instructions on physical registers.

mod allocate;
mod convention;
mod finish;
mod frame;
mod lower;
mod mir;
mod print;
mod register_set;

use crate::Unit;
use allocate::Budget;
use ranchero_ir::Result;
use ranchero_passes::table::{Form, Pass};

pub const PASSES: &[Pass<Unit>] = &[
    Pass::required("lower", Form::Machine, lower::run),
    Pass::required("allocate-registers", Form::Machine, |unit| {
        let budget = Budget::new(unit);
        unit.machine.assignment = allocate::run(&mut unit.machine.program, budget)?;
        Ok(())
    }),
    Pass::required("write-registers", Form::Allocated, finish::run),
    Pass::required("simplify-branches", Form::Allocated, |unit| {
        finish::branches::run(&mut unit.code.blocks);
        Ok(())
    }),
    Pass::optional("shrink", Form::Allocated, |unit| {
        finish::shrink::run(&mut unit.code.blocks, &unit.target.processor);
        Ok(())
    }),
];

#[derive(Default)]
pub struct State {
    program: mir::Program,
    assemblies: Vec<lower::Assembly>,
    /// Empty until registers are allocated.
    assignment: allocate::Assignment,
}

pub fn print(unit: &Unit, form: Form) -> String {
    match form {
        Form::Machine => print::program_text(&unit.machine.program),
        _ => print::code_text(&unit.code, &unit.target.processor),
    }
}

pub fn verify(unit: &Unit, _: Form) -> Result<()> {
    let State { program, assignment, .. } = &unit.machine;
    if assignment.is_empty() { Ok(()) } else { allocate::validate(program, assignment, Budget::new(unit)) }
}
