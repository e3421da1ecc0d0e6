//! Instruction selection and folding, by rules.

mod machine;
mod pseudo;
mod rule_files;
mod structurize;

pub use machine::Machine;
pub use pseudo::{Bits, Pseudo, Selected};
pub use structurize::structurize;

use crate::Unit;
use ranchero_ir::{Function, Result};
use ranchero_r600_isa::Processor;
use ranchero_rules::{Library, RuleError, RuleFile, Session, ValueForms};
use std::sync::Arc;

/// The built-in rules as the build script compiled them, by [`Machine::kind`].
static IMAGES: &[(u64, &[u8])] = include!(concat!(env!("OUT_DIR"), "/rule_images.rs"));

/// The user's rules come first, so they are tried first.
pub fn library(
    processor: &'static Processor,
    extra: &[RuleFile],
    disabled: &[String],
) -> std::result::Result<Library, RuleError> {
    let (machine, built_in) = (Machine(processor), rule_files::built_in());
    let image = IMAGES.iter().find(|(kind, _)| *kind == machine.kind()).map(|&(_, image)| (built_in.len(), image));
    Library::with_image(Arc::new(machine), [extra, &built_in].concat(), disabled, image)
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
