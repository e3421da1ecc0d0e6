//! The list of a processor's rules, and the reference of what rules may say. Both come from the compiler's own tables.

use super::{diagnose, library};
use crate::{Diagnostic, Options, Place};
use ranchero_ir::{Effect, Flags, Op, Type};
use ranchero_rule_check::text::{Variant, one_line};
use ranchero_rules::expression::{Arithmetic, Fact, Mode};
use ranchero_rules::language::{compile, parse};
use ranchero_rules::{Forms, Machine, Phase};
use std::fmt::Write;

pub struct ListedRule {
    pub name: String,
    pub phase: &'static str,
    pub place: Place,
    pub text: String,
}

/// The rules that the processor can use, in the order in which they are tried.
pub fn list_rules(options: &Options) -> Result<Vec<ListedRule>, Diagnostic> {
    let (library, mut listed) = (library(options)?, Vec::new());
    for (rule, source) in (0..).zip(library.rules()) {
        if Variant::all(&library, rule).map_err(diagnose)?.iter().any(Variant::is_available) {
            let file = &library.files()[source.file];
            let place = Place::new(&file.name, &file.text, source.name.start);
            listed.push(ListedRule {
                name: library.name(rule).to_owned(),
                phase: source.phase.name(),
                place,
                text: one_line(library.body(rule)),
            });
        }
    }
    Ok(listed)
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn effect(effect: Effect, commutes: bool) -> String {
    let name = format!("{effect:?}").to_lowercase();
    if commutes { name + ", commutes" } else { name }
}

fn instruction(machine: &dyn Machine, name: &str, formula: Option<&str>, fields: &[&str]) -> Option<String> {
    let op = machine.opcode(name).filter(|&op| machine.is_available(op))?;
    let signature = machine.signature(op)?;
    let operand = |(forms, ty): (Forms, Type)| {
        format!("{ty} {}", joined(forms.iter().map(|form| machine.forms()[usize::from(form.0)].name), "/"))
    };
    let sources = &signature.sources[..signature.sources.len() - usize::from(signature.has_optional_source)];
    let results = joined(signature.results.iter().map(|&(form, ty)| operand((form.into(), ty))), ", ");
    let (sources, effect) =
        (joined(sources.iter().copied().map(operand), ", "), effect(signature.effect, signature.commutes));
    let fields = joined(fields.iter().filter(|name| machine.field(op, name).is_some()), " ");
    let formula = formula.map_or(String::new(), |formula| format!("`{formula}`"));
    Some(format!("| `{name}` | {sources} | {results} | {} | {effect} | {fields} | {formula} |\n", signature.cost))
}

/// In Markdown.
pub fn reference(options: &Options) -> Result<String, Diagnostic> {
    let library = library(options)?;
    let machine = library.machine();
    let mut out = format!(
        "# What rules may say on {}\n\n## Operations\n\n| name | effect | types |\n| --- | --- | --- |\n",
        machine.name()
    );
    for op in Op::all_generic().filter(|op| !op.is_floating()) {
        let takes = |arity: &usize| {
            let text = format!("({}{}) => root", op.name(), " _".repeat(*arity));
            parse(&text).is_ok_and(|syntax| compile(&syntax, Phase::Select, 0, library.scope()).is_ok())
        };
        let types = (1..=4)
            .filter(takes)
            .flat_map(|arity| ranchero_rule_check::signatures(op, arity))
            .map(|(operands, ty)| format!("({}) {ty}", joined(operands, " ")));
        _ = writeln!(out, "| `{}` | {} | {} |", op.name(), effect(op.effect(), op.commutes()), joined(types, ", "));
    }
    _ = writeln!(
        out,
        "\nFlags: {}.",
        joined(Flags::all().iter_names().map(|(name, _)| format!("`+{}`", name.to_lowercase())), " ")
    );
    _ = writeln!(out, "\nHelpers: {}.", joined(library.scope().helpers.iter().map(|name| format!("`{name}`")), " "));
    for (title, table) in [
        ("Facts about a value", Fact::REFERENCE),
        ("Modes", Mode::REFERENCE),
        ("Functions of numbers", Arithmetic::REFERENCE),
    ] {
        _ = writeln!(out, "\n## {title}\n\n| name | operands | meaning |\n| --- | --- | --- |");
        table
            .iter()
            .for_each(|(name, arity, help)| _ = writeln!(out, "| `{}` | {arity} | {help} |", name.replace('|', "\\|")));
    }
    let features = ranchero_rule_check::text::feature_names()
        .filter_map(|name| Some(format!("`{name}` = {}", machine.constant(&name)?)));
    _ = writeln!(out, "\n## Features\n\n{}.", joined(features, ", "));
    out += "\n## Instructions\n\n| name | sources | results | cost | effect | fields | meaning |\n| --- | --- | --- | --- | --- | --- | --- |\n";
    for opcode in ranchero_gcn_isa::Opcode::all() {
        let fields: Vec<&str> = ranchero_gcn_isa::Field::all_of(opcode).iter().map(|field| field.0).collect();
        out.extend(instruction(machine, opcode.name(), opcode.formula_text(false), &fields));
    }
    for opcode in ranchero_r600_isa::Opcode::all() {
        let fields = ["neg", "abs", "clamp", "scale", "offset", "buffer", "signed"];
        let processor = ranchero_r600_isa::Processor::from_name(machine.name());
        let formula = processor.and_then(|processor| opcode.formula_text(processor));
        out.extend(instruction(machine, opcode.name(), formula, &fields));
    }
    Ok(out)
}
