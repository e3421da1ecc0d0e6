//! Writes the rows as Rust. They hold offsets, not references, so that the loader has nothing to relocate.

use crate::table::Row;
use std::collections::HashMap;

const FORMAT_NAMES: [&str; 20] = [
    "Sop1", "Sop2", "Sopk", "Sopc", "Sopp", "Smem", "Vop1", "Vop2", "Vopc", "Vop3", "Vop3p", "Vintrp", "Ds", "Mubuf",
    "Mtbuf", "Mimg", "Flat", "Global", "Scratch", "Exp",
];
const RATES: [&str; 4] = ["half", "quarter", "fused", "double"];

#[derive(Default)]
struct Pools {
    text: String,
    text_offsets: HashMap<String, usize>,
    slots: Vec<String>,
    slot_offsets: HashMap<Vec<String>, usize>,
}

impl Pools {
    fn text(&mut self, text: &str) -> String {
        let start = *self.text_offsets.entry(text.to_owned()).or_insert_with(|| {
            self.text.push_str(text);
            self.text.len() - text.len()
        });
        format!("Span({start}, {})", text.len())
    }

    fn slots(&mut self, row: &Row, operands: &[String], is_result: bool) -> String {
        let slots: Vec<String> = operands.iter().map(|operand| slot(operand, &row.format, is_result)).collect();
        let start = *self.slot_offsets.entry(slots.clone()).or_insert_with(|| {
            self.slots.extend(slots);
            self.slots.len() - operands.len()
        });
        format!("Span({start}, {})", operands.len())
    }
}

pub fn source(rows: &[Row]) -> String {
    let mut pools = Pools::default();
    let count = rows.len();
    let constants: String = (rows.iter().enumerate())
        .map(|(index, row)| format!("pub const {}: Opcode = Opcode({index});\n", row.name.to_uppercase()))
        .collect();
    let row_texts: String = rows.iter().map(|row| row_source(row, &mut pools)).collect();
    let mut by_name: Vec<usize> = (0..count).collect();
    by_name.sort_by_key(|&index| &rows[index].name);
    let by_number = [0, 1, 2, 3].map(|generation| {
        let key = |index: usize| {
            let (format, number) = encoding(&rows[index], generation)?;
            Some((FORMAT_NAMES.iter().position(|name| *name == format), number, index))
        };
        let mut keys: Vec<_> = (0..count).filter_map(key).collect();
        keys.sort();
        format!("&{:?}", keys.iter().map(|key| key.2).collect::<Vec<_>>())
    });
    format!(
        "impl Opcode {{ pub const COUNT: usize = {count};\n{constants} }}
        static ROWS: [Row; {count}] = [{row_texts}];
        static BY_NAME: [u16; {count}] = {by_name:?};
        static BY_NUMBER: [&[u16]; 4] = [{}];
        static SLOTS: &[Slot] = &[{}];
        static TEXT: &str = {:?};",
        by_number.join(","),
        pools.slots.join(",\n"),
        pools.text,
    )
}

fn encoding(row: &Row, generation: usize) -> Option<(&str, u16)> {
    row.numbers[generation].map(|number| (if number >= 256 { "Vop3" } else { row.format.as_str() }, number))
}

fn row_source(row: &Row, pools: &mut Pools) -> String {
    let opcode =
        |name: Option<&str>| name.map_or("None".into(), |name| format!("Some(Opcode::{})", name.to_uppercase()));
    let words = || row.attributes.iter().filter(|word| !word.contains('='));
    let commutes = words().any(|word| word == "commutes");
    let rate = words().find(|word| RATES.contains(&word.as_str())).map_or("Full".into(), |rate| capitalize(rate));
    let memory = ["load", "store", "atomic"].into_iter().find_map(|kind| Some((kind, row.attribute(kind)?)));
    let mut properties: Vec<&str> =
        words().map(String::as_str).filter(|word| *word != "commutes" && !RATES.contains(word)).collect();
    properties.extend(memory.map(|(kind, _)| kind));
    let (formula, clamped) = row.formula.split_once(" | ").unwrap_or((&row.formula, ""));
    if !clamped.is_empty() {
        properties.push("clamps");
    }
    let encodings = [0, 1, 2, 3].map(|generation| match encoding(row, generation) {
        Some((format, number)) => format!("Some(Encoding {{ format: Format::{format}, number: {number} }})"),
        None => "None".into(),
    });
    let union = |kind: &str, names: &[&str]| {
        let names = names.iter().map(|name| format!(".union({kind}::{})", name.to_uppercase()));
        format!("{kind}::empty(){}", names.collect::<String>())
    };
    format!(
        "Row {{ name: {}, mnemonics: [{}], format: Format::{}, encodings: [{}], results: {}, sources: {}, \
         properties: {}, needs: {}, rate: Rate::{rate}, bytes: {}, swapped: {}, no_return: {}, formulas: [{}, {}] }},\n",
        pools.text(&row.name),
        [0, 1, 2, 3].map(|generation| pools.text(row.mnemonic(generation))).join(","),
        row.format,
        encodings.join(","),
        pools.slots(row, &row.results, true),
        pools.slots(row, &row.sources, false),
        union("Properties", &properties),
        union("Features", row.attribute("needs").as_slice()),
        memory.map_or("0", |(_, bytes)| bytes),
        opcode(if commutes { Some(&row.name) } else { row.attribute("swapped") }),
        opcode(row.attribute("no_return")),
        pools.text(formula),
        pools.text(clamped),
    )
}

fn slot(operand: &str, format: &str, is_result: bool) -> String {
    let (is_tied, is_optional) = (operand.starts_with('='), operand.ends_with('?'));
    let operand = operand.trim_start_matches('=').trim_end_matches('?');
    let is_register = is_result || is_tied;
    let default_class = match format {
        "Smem" => "s",
        _ if format.starts_with("Sop") => ["sc", "s"][usize::from(is_register)],
        _ if format.starts_with("Vop") && !is_register => "any",
        _ => "v",
    };
    let (class, ty) = operand.split_once(':').unwrap_or((default_class, operand));
    let class = match class {
        "v" => "Vgpr",
        "s" => "Sgpr",
        "sc" => "Scalar",
        "si" => "ScalarInline",
        "k" => "Literal",
        _ => "Any",
    };
    let (class, ty, dwords) = match ty {
        "mask" | "vcc" => (capitalize(ty), "Type::I1".into(), 2),
        "scc" => ("Scc".into(), "Type::I1".into(), 1),
        "m0" | "label" => (capitalize(ty), "Type::I32".into(), 1),
        "var" => (class.into(), "Type::VOID".into(), 0),
        _ => match ty.strip_prefix('x') {
            Some(count) => (class.into(), format!("Type::dwords({count})"), count.parse().expect("a count of dwords")),
            None => (class.into(), format!("Type::{}", ty.to_uppercase()), 1 + u8::from(ty.ends_with("64"))),
        },
    };
    format!(
        "Slot {{ class: Class::{class}, ty: {ty}, dwords: {dwords}, is_tied: {is_tied}, is_optional: {is_optional} }}"
    )
}

fn capitalize(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}
