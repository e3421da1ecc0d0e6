//! Joins encoded functions and a module's variables into assembly or an object, with all that the
//! ABI's runtime reads beside the code.

mod descriptor;
mod document;
mod hsa_metadata;
mod kernel_code_header;
mod program;
mod register_settings;
mod usage;

pub use program::{Program, max_work_group_size};

use crate::{Abi, Encoded, Target};
use document::Node;
use ranchero_elf::{Section, SectionKind, Stream, SymbolKind, is_in_object, write_declarations, write_variable};
use ranchero_ir::{CallingConvention, FunctionHeader, Module, Result, Symbol, Visibility};
use rustc_hash::FxHashMap;
use std::fmt::Write;

const ENTRY_ALIGN: u32 = 256;
const NT_AMD_HSA_ISA_NAME: u32 = 11;
const NT_AMDGPU_METADATA: u32 = 32;

/// Where a kernel's arguments lie.
#[derive(Clone, Debug, Default)]
pub struct KernelArguments {
    pub offsets: Vec<u32>,
    pub explicit_end: u32,
    pub implicit_offset: u32,
    pub align: u32,
}

pub struct Definition<'a> {
    pub header: &'a FunctionHeader,
    pub encoded: Encoded,
    pub arguments: KernelArguments,
}

/// Each function's settings and needs, those of its callees included.
pub fn programs<'a>(target: Target, module: &Module, definitions: &'a [Definition]) -> Result<Vec<Program<'a>>> {
    let usages = usage::sum_over_calls(target, module, definitions);
    definitions.iter().zip(usages).map(|(definition, usage)| Program::new(target, definition, usage)).collect()
}

pub fn write_module(
    target: Target,
    triple: &str,
    module: &Module,
    programs: &[Program],
    out: &mut dyn Stream,
) -> Result<()> {
    let id = target.id(triple);
    if let Some(text) = out.text() {
        if matches!(target.abi, Abi::Hsa(_) | Abi::Pal) {
            _ = writeln!(text, "\t.amdgcn_target \"{id}\"");
        }
        if let Abi::Hsa(version) = target.abi {
            _ = writeln!(text, "\t.amdhsa_code_object_version {version}");
        }
    }
    programs.iter().for_each(|program| write_function(program, out));

    let symbols: FxHashMap<&str, &Symbol> = module.symbols().map(|(symbol, _)| (&*symbol.name, symbol)).collect();
    let find = |name: &str| symbols.get(name).copied();
    for variable in module.variables.iter().filter(|variable| is_in_object(variable)) {
        write_variable(out, variable, &Section::of_variable(variable), &find)?;
    }
    write_declarations(out, module, &find);
    out.section(&Section::new(".note.GNU-stack", SectionKind::Information));

    if let Abi::Hsa(version) = target.abi {
        out.section(&Section::new(".note", SectionKind::LoadedNote));
        write_metadata(out, "amdgpu_metadata", &hsa_metadata::document(id, version, module, programs));
        return Ok(());
    }
    out.section(&Section::new(".note", SectionKind::Note));
    match out.text() {
        Some(text) => _ = writeln!(text, "\t.amd_amdgpu_isa \"{id}\""),
        None => write_note(out, "AMD", NT_AMD_HSA_ISA_NAME, id.as_bytes()),
    }
    if target.abi == Abi::Pal && !programs.is_empty() {
        write_metadata(out, "amdgpu_pal_metadata", &register_settings::pal_document(programs));
    }
    Ok(())
}

fn write_function(program: &Program, out: &mut dyn Stream) {
    let Definition { header, encoded, .. } = program.definition;
    let (abi, convention) = (program.target.abi, header.signature.convention);
    let is_kernel = convention == CallingConvention::Kernel;
    if matches!(abi, Abi::Mesa | Abi::Bare) {
        out.section(&Section::CONFIG);
        out.words(&register_settings::config(program));
    }
    let section = Section::TEXT.of_member(&header.symbol, header.comdat.as_ref());
    out.section(&section);
    out.align(header.symbol.align.max(if convention.is_entry() { ENTRY_ALIGN } else { 4 }));
    // The descriptor holds a fixed distance to the code, so nothing may replace the code's symbol.
    let is_pinned = is_kernel && abi.is_hsa() && header.symbol.visibility == Visibility::Default;
    let visibility = if is_pinned && out.text().is_none() { Visibility::Protected } else { header.symbol.visibility };
    let symbol = Symbol { visibility, ..header.symbol.clone() };
    if is_kernel && abi == Abi::Mesa {
        out.begin(&symbol, SymbolKind::KernelWithHeader);
        kernel_code_header::write(program, out);
    } else {
        out.begin(&symbol, SymbolKind::Function);
    }
    match out.text() {
        Some(text) => text.push_str(&encoded.assembly),
        None => out.encoded(&encoded.bytes, &encoded.relocations),
    }
    out.end(&symbol);
    if is_kernel && abi.is_hsa() {
        descriptor::write(program, out);
    }
    if let Some(text) = out.text() {
        program.write_summary(text);
    }
}

fn write_metadata(out: &mut dyn Stream, directive: &str, document: &Node) {
    match out.text() {
        Some(text) => _ = writeln!(text, "\t.{directive}\n---{}\n...\n\t.end_{directive}", document.to_yaml()),
        None => write_note(out, "AMDGPU", NT_AMDGPU_METADATA, &document.to_message_pack()),
    }
}

fn write_note(out: &mut dyn Stream, owner: &str, kind: u32, contents: &[u8]) {
    out.words(&[owner.len() as u32 + 1, contents.len() as u32, kind]);
    out.bytes(owner.as_bytes());
    out.zeros(1);
    out.align(4);
    out.bytes(contents);
    out.align(4);
}
