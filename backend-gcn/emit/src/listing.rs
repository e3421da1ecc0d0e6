//! A function's lines as assembly.

use crate::Lines;
use ranchero_elf::write_symbol_name;
use ranchero_gcn_isa::{self as isa, Form, Label, Names, Operand, Processor};
use ranchero_ir::Symbol;
use std::fmt::Write;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// Keeps the function's labels apart from those of the others in its module.
    pub function_number: u32,
    /// Each instruction's bytes follow it in a comment, with zeros where a label or a symbol goes.
    pub shows_encoding: bool,
}

struct Spelling<'a> {
    function_number: u32,
    symbols: &'a [Symbol],
}

impl Names for Spelling<'_> {
    fn label(&self, label: Label, out: &mut String) {
        _ = write!(out, ".LBB{}_{}", self.function_number, label.0);
    }

    fn symbol(&self, symbol: u32, out: &mut String) {
        let symbol = &self.symbols[symbol as usize];
        write_symbol_name(out, &symbol.name, symbol.linkage);
    }
}

impl Listing {
    pub fn print(self, code: &Lines, processor: &Processor) -> String {
        let names = Spelling { function_number: self.function_number, symbols: &code.symbols };
        let named = code.lines.iter().flat_map(|line| line.inst.sources).flat_map(|source| match source {
            Operand::Label(label) => [Some(label), None],
            Operand::Distance { to, from, .. } => [Some(to), Some(from)],
            _ => [None, None],
        });
        let mut labels: Vec<_> = named.flatten().map(|label| (code.labels[label.0 as usize] as usize, label)).collect();
        labels.sort_unstable();
        labels.dedup();
        let mut labels = labels.into_iter().peekable();
        let mut out = String::with_capacity(code.lines.len() * 40);
        for index in 0..=code.lines.len() {
            while let Some((_, label)) = labels.next_if(|&(line, _)| line == index) {
                names.label(label, &mut out);
                out.push_str(":\n");
            }
            let Some(line) = code.lines.get(index) else { break };
            line.for_each_inst(processor, |inst| {
                let encoded = isa::encode(inst, processor).ok();
                out.push('\t');
                isa::print(&mut out, inst, encoded.as_ref().map_or(Form::Plain, |it| it.form), processor, &names);
                if let Some(encoded) = encoded.filter(|_| self.shows_encoding) {
                    let bytes =
                        encoded.words.iter().flat_map(|word| word.to_le_bytes()).map(|byte| format!("{byte:#04x}"));
                    _ = write!(out, " ; encoding: [{}]", bytes.collect::<Vec<_>>().join(","));
                }
                out.push('\n');
            });
        }
        out
    }
}
