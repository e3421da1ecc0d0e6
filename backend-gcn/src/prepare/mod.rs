//! The first part of the table: from the Source form to the Legal one, improved.

use crate::Unit;
use ranchero_ir::{NoMachine, Result};
use ranchero_passes::table::{Form, Pass};

pub const PASSES: &[Pass<Unit>] = &[];

#[derive(Default)]
pub struct State {}

pub fn print(unit: &Unit, _: Form) -> String {
    unit.func.to_text(&NoMachine)
}

pub fn verify(unit: &Unit, _: Form) -> Result<()> {
    ranchero_ir::verify(&unit.func, &NoMachine)
}
