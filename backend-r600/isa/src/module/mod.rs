//! Joins encoded functions and a module's variables into assembly or an ELF32 object.

mod config;

pub use config::{Resources, Stage, read_config};

use crate::{AddressUse, Processor, Program, encode, print};
use ranchero_elf::{
    Header, Relocation, RelocationKind, Section, SectionKind, Stream, SymbolKind, is_in_object, write_declarations,
    write_variable,
};
use ranchero_ir::{AddressSpace, Module, Result, Symbol};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::fmt::Write;

const PROGRAM_ALIGN: u32 = 256;

/// A compiled function, as a cache holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub resources: Resources,
    /// Empty unless a listing was asked for.
    pub assembly: String,
}

impl Encoded {
    /// The program passes [`check_program`](crate::check_program), and its addresses index `symbols`.
    pub fn new(
        program: &Program,
        processor: &Processor,
        resources: Resources,
        symbols: &[Symbol],
        lists: bool,
    ) -> Self {
        let code = encode(program, processor);
        let relocation = |&AddressUse { offset, symbol }: &AddressUse| {
            let symbol = symbols[symbol as usize].name.to_string();
            Relocation { offset, kind: RelocationKind::Absolute32, symbol, addend: 0 }
        };
        let mut assembly = String::new();
        if lists {
            print(&mut assembly, program, processor, symbols);
        }
        Encoded { relocations: code.addresses.iter().map(relocation).collect(), bytes: code.bytes, resources, assembly }
    }
}

pub fn elf_header(processor: &Processor) -> Header {
    let flags = processor.elf_flags;
    Header { is_64: false, os_abi: 0, abi_version: 0, flags, has_explicit_addends: false, pads_with_nops: false }
}

pub fn write_module(
    processor: &Processor,
    module: &Module,
    functions: &[(&Symbol, &Encoded)],
    out: &mut dyn Stream,
) -> Result<()> {
    let has_scratch = functions.iter().any(|(_, encoded)| encoded.resources.scratch_rows > 0);
    for &(symbol, encoded) in functions {
        out.section(&Section::CONFIG);
        out.words(config::pairs(encoded.resources, processor, has_scratch).as_flattened());
        write_function(symbol, encoded, out);
    }

    let variables = module.variables.iter().map(|variable| &variable.symbol);
    let symbols = variables.chain(module.functions.iter().map(|function| &function.symbol));
    let symbols = symbols.chain(module.aliases.iter().map(|alias| &alias.symbol));
    let symbols: FxHashMap<&str, &Symbol> = symbols.map(|symbol| (&*symbol.name, symbol)).collect();
    let find = |name: &str| symbols.get(name).copied();
    for variable in module.variables.iter().filter(|variable| is_in_object(variable)) {
        // Constant tables follow the code, where vertex buffer 2 reaches them.
        let is_table = variable.symbol.space == AddressSpace::CONSTANT;
        write_variable(out, variable, &if is_table { Section::TEXT } else { Section::of_variable(variable) }, &find)?;
    }
    write_declarations(out, module, &find);
    out.section(&Section::new(".note.GNU-stack", SectionKind::Information));
    Ok(())
}

fn write_function(symbol: &Symbol, encoded: &Encoded, out: &mut dyn Stream) {
    out.section(&Section::TEXT);
    out.align(symbol.align.max(PROGRAM_ALIGN));
    out.begin(symbol, SymbolKind::Function);
    match out.text() {
        Some(text) => text.push_str(&encoded.assembly),
        None => out.encoded(&encoded.bytes, &encoded.relocations),
    }
    out.end(symbol);
    if let Some(text) = out.text() {
        _ = writeln!(text, "\t;SQ_PGM_RESOURCES:STACK_SIZE = {}", encoded.resources.stack_size);
    }
}
