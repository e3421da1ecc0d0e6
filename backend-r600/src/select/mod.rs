//! Instruction selection and folding, by rules.

mod machine;
mod pseudo;
mod structurize;

pub use machine::Machine;
pub use pseudo::{Bits, Pseudo, Selected};
pub use structurize::structurize;

use crate::Unit;
use ranchero_ir::{Function, Result};
use ranchero_r600_isa::Processor;
use ranchero_rules::{GENERIC_RULES, Library, RuleError, RuleFile, Session, ValueForms, rule_files};
use std::sync::Arc;

const RULES: &[RuleFile] = rule_files![
    "rules/integers.rules",
    "rules/conditions.rules",
    "rules/floats.rules",
    "rules/float_library.rules",
    "rules/doubles.rules",
    "rules/old_processors.rules",
    "rules/memory.rules",
    "rules/graphics.rules",
    "rules/folds.rules",
];

/// The user's rules come first, so they are tried first.
pub fn library(
    processor: &'static Processor,
    extra: &[RuleFile],
    disabled: &[String],
) -> std::result::Result<Library, RuleError> {
    Library::new(Arc::new(Machine(processor)), [extra, GENERIC_RULES, RULES].concat(), disabled)
}

fn with_rules(unit: &mut Unit, run: fn(&mut Session, &mut Function, &mut ValueForms) -> Result<()>) -> Result<()> {
    let mut session = Session::new(&unit.rules, std::mem::take(&mut unit.record));
    let result = run(&mut session, &mut unit.func, &mut unit.forms);
    unit.record = session.record;
    result
}

pub fn simplify(unit: &mut Unit) -> Result<()> {
    with_rules(unit, |rules, func, _| rules.simplify(func))
}

pub fn select(unit: &mut Unit) -> Result<()> {
    with_rules(unit, |rules, func, forms| rules.select(func, &|_| false).map(|selected| *forms = selected))
}

pub fn fold(unit: &mut Unit) -> Result<()> {
    with_rules(unit, |rules, func, forms| rules.fold(func, forms))
}

pub fn verify(unit: &Unit) -> Result<()> {
    ranchero_ir::verify_selected(&unit.func, &Machine(unit.processor))
}
