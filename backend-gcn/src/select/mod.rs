//! The second part of the table: instruction selection and folding, by rules.

mod forms;
mod modifier;
mod opcode_table;
mod packing;
mod rule_files;

pub use forms::Bank;
pub use packing::run as pack_operands;

use crate::Unit;
use cranelift_entity::SecondaryMap;
use opcode_table::OpcodeTable;
use ranchero_gcn_isa::Processor;
use ranchero_ir::{Error, Function, Location, Result, Value};
use ranchero_passes::analysis::divergence::Divergence;
use ranchero_passes::table::{Form, Pass};
use ranchero_rules::{Library, Record, RuleError, RuleFile, Session, ValueForms};
use std::sync::Arc;

pub const PASSES: &[Pass<Unit>] = &[
    Pass::required("select", Form::Selected, select),
    Pass::optional("fold", Form::Selected, |unit| {
        with_rules(unit, |rules, func, state| rules.fold(func, &mut state.forms))
    }),
];

/// The built-in rules as the build script compiled them, by [`OpcodeTable::kind`].
static IMAGES: &[(u64, &[u8])] = include!(concat!(env!("OUT_DIR"), "/rule_images.rs"));

/// The user's rules come first, so they are tried first.
pub fn library(
    processor: &Processor,
    extra: &[RuleFile],
    disabled: &[String],
) -> std::result::Result<Library, RuleError> {
    let (table, built_in) = (OpcodeTable::new(processor), rule_files::built_in());
    let image = IMAGES.iter().find(|(kind, _)| *kind == table.kind()).map(|&(_, image)| (built_in.len(), image));
    Library::with_image(Arc::new(table), [extra, &built_in].concat(), disabled, image)
}

#[derive(Default)]
pub struct State {
    /// Its facts about blocks hold from selection on.
    pub divergence: Option<Divergence>,
    pub banks: SecondaryMap<Value, Bank>,
    /// Whoever makes the unit gives it the processor's [`library`], which all its functions share.
    pub rules: Option<Arc<Library>>,
    pub record: Record,
    forms: ValueForms,
}

fn with_rules(unit: &mut Unit, run: fn(&mut Session, &mut Function, &mut State) -> Result<()>) -> Result<()> {
    let rules =
        unit.select.rules.clone().ok_or_else(|| Error::internal(Location::default(), "the unit has no rules"))?;
    let mut session = Session::new(&rules, std::mem::take(&mut unit.select.record));
    let result = run(&mut session, &mut unit.func, &mut unit.select);
    unit.select.record = session.record;
    let State { banks, forms, .. } = &mut unit.select;
    banks.resize(forms.values().len());
    banks.values_mut().zip(forms.values()).for_each(|(bank, &form)| *bank = Bank::of(form));
    result
}

pub fn simplify(unit: &mut Unit) -> Result<()> {
    with_rules(unit, |rules, func, _| rules.simplify(func))
}

fn select(unit: &mut Unit) -> Result<()> {
    packing::take_opcodes(&mut unit.func);
    with_rules(unit, |rules, func, state| {
        let is_uniform = |value| state.divergence.as_ref().is_some_and(|divergence| divergence.is_uniform(value));
        state.forms = rules.select(func, &is_uniform)?;
        Ok(())
    })
}

pub fn print(unit: &Unit) -> String {
    let bank = |value: Value| {
        (unit.func[value].ty.bits() > 0).then(|| format!("{:?}", unit.select.banks[value]).to_lowercase())
    };
    unit.func.to_annotated_text(&OpcodeTable::new(&unit.target.processor), &bank)
}

pub fn verify(unit: &Unit) -> Result<()> {
    ranchero_ir::verify_selected(&unit.func, &OpcodeTable::new(&unit.target.processor))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rule that names an opcode which the processor lacks is left out, so none can be selected there.
    #[test]
    fn rules_compile_and_make_only_available_opcodes() {
        use ranchero_rules::rule::{Outcome, Step, helper_index};
        let mut seen = Vec::new();
        for processor in Processor::all() {
            if seen.contains(&processor.features) {
                continue;
            }
            seen.push(processor.features);
            let library = library(&processor, &[], &[]).map_err(ranchero_ir::Error::from).unwrap();
            for rule in library.compile_all().map_err(ranchero_ir::Error::from).unwrap() {
                let built = rule
                    .steps
                    .iter()
                    .filter_map(|step| if let Step::Build(_, build) = step { Some(build.op) } else { None });
                let code = if let Outcome::Code(code) = &rule.outcome { &code.insts[..] } else { &[] };
                for op in built
                    .chain(code.iter().map(|inst| inst.op))
                    .filter(|&op| op.is_machine() && helper_index(op).is_none())
                {
                    assert!(library.machine().is_available(op), "{} on {}", library.name(rule.source), processor.name);
                }
            }
        }
    }
}
