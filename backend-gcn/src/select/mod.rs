//! The second part of the table: instruction selection and folding, by rules.

use crate::Unit;
use ranchero_ir::{NoMachine, Result};
use ranchero_passes::table::Pass;

pub const PASSES: &[Pass<Unit>] = &[];

#[derive(Default)]
pub struct State {}

pub fn print(unit: &Unit) -> String {
    unit.func.to_text(&NoMachine)
}

pub fn verify(unit: &Unit) -> Result<()> {
    ranchero_ir::verify(&unit.func, &NoMachine)
}
