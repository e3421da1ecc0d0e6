//! The third part of the table: from selected SSA to instructions on physical registers.

mod allocate;
mod convention;
mod finish;
mod frame;
mod liveness;
mod lower;
mod mir;
mod print;
mod regions;
mod register_set;
mod schedule;

use crate::Unit;
use allocate::Budget;
use liveness::Liveness;
use ranchero_ir::Result;
use ranchero_passes::table::{Form, Pass};

pub const PASSES: &[Pass<Unit>] = &[
    Pass::required("lower", Form::Machine, lower::run),
    Pass::required("coalesce", Form::Machine, |unit| {
        let mut liveness = unit.machine.take_liveness();
        allocate::coalesce::run(&mut unit.machine.program, &mut liveness);
        unit.machine.liveness = Some(liveness);
        Ok(())
    }),
    Pass::optional("schedule", Form::Machine, |unit| {
        let (liveness, budget) = (unit.machine.take_liveness(), Budget::new(unit));
        let scheduled =
            schedule::run(&mut unit.machine.program, &liveness, &unit.func, &unit.target.processor, budget, 0);
        unit.machine.liveness = (!scheduled.has_changed).then_some(liveness);
        unit.machine.ceiling = Some(scheduled.ceiling);
        Ok(())
    }),
    Pass::required("allocate-registers", Form::Machine, |unit| {
        let (liveness, budget, ceiling) = (unit.machine.take_liveness(), Budget::new(unit), unit.machine.ceiling);
        let schedule_again = |program: &mut mir::Program, spare| {
            schedule::release_addresses(program);
            let liveness = Liveness::new(program);
            schedule::run(program, &liveness, &unit.func, &unit.target.processor, budget, spare);
        };
        unit.machine.assignment = allocate::run(&mut unit.machine.program, liveness, budget, ceiling, schedule_again)?;
        Ok(())
    }),
    Pass::required("write-registers", Form::Allocated, finish::run),
    Pass::required("simplify-branches", Form::Allocated, |unit| {
        finish::branches::run(&mut unit.code.blocks);
        Ok(())
    }),
    Pass::optional("remove-repeated-moves", Form::Allocated, |unit| {
        // Inline assembly may read inactive lanes, or write registers by their index.
        if unit.func.inline_assembly.is_empty() {
            finish::repeated_moves::run(&mut unit.code.blocks);
        }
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
    /// Kept from pass to pass for as long as it describes the program.
    liveness: Option<Liveness>,
    /// The VGPRs that the schedule meant to stay within, if there is one.
    ceiling: Option<u32>,
    /// Empty until registers are allocated.
    assignment: allocate::Assignment,
}

impl State {
    fn take_liveness(&mut self) -> Liveness {
        self.liveness.take().unwrap_or_else(|| Liveness::new(&self.program))
    }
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
