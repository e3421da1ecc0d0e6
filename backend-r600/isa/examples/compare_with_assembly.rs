//! Decodes R600 objects, llc's or ours, and compares each with the assembly that was written for the same input.
//! No outside assembler knows these processors, so this is what ties the tables to llc's encoder and printer.
//!
//! The arguments are objects. The assembly of `NAME.o` is `NAME.s`.

use object::{FileFlags, Object, ObjectSection, ObjectSymbol, SymbolKind};
use ranchero_r600_isa::{Processor, check_program, decode, describe, encode, print};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for path in std::env::args_os().skip(1).map(PathBuf::from) {
        if let Err(error) = compare(&path) {
            eprintln!("{}: {error}", path.display());
            status = ExitCode::FAILURE;
        }
    }
    status
}

fn compare(path: &Path) -> Result<(), Box<dyn Error>> {
    let bytes = std::fs::read(path)?;
    let file = object::File::parse(&*bytes)?;
    let FileFlags::Elf { e_flags, .. } = file.flags() else { return Err("not an ELF file".into()) };
    let processor = Processor::from_elf_flags(e_flags.0).ok_or("not an R600 object")?;
    let section = file.section_by_name(".text").ok_or("no code")?;
    let mut text = section.data()?.to_vec();
    section.relocations().for_each(|(offset, _)| text[offset as usize..][..4].fill(0));
    let mut functions: Vec<_> = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).collect();
    functions.sort_by_key(ObjectSymbol::address);
    functions.dedup_by_key(|symbol| symbol.address());
    let mut decoded = String::new();
    for function in functions {
        let code = &text[function.address() as usize..][..function.size() as usize];
        let program = decode(code, processor)?;
        check_program(&program, processor).map_err(|violation| {
            format!("{} {}", describe(&program, processor, violation.control, violation.item), violation.reason)
        })?;
        if decode(&encode(&program, processor).bytes, processor)? != program {
            return Err(format!("{} changes when it is encoded again", function.name()?).into());
        }
        print(&mut decoded, &program, processor, &[]);
    }
    let (decoded, written) =
        (instructions(&decoded), instructions(&std::fs::read_to_string(path.with_extension("s"))?));
    match (0..decoded.len().max(written.len())).find(|&line| decoded.get(line) != written.get(line)) {
        Some(line) => Err(format!("{:?} was written as {:?}", decoded.get(line), written.get(line)).into()),
        None => Ok(()),
    }
}

/// The lines that are instructions, without spaces or comments.
fn instructions(assembly: &str) -> Vec<String> {
    // llc writes a literal as unsigned if it came from a float. An address counts as zero.
    let literal = |part: &str| {
        let (integer, float) =
            part.split_once('(').filter(|_| !part.starts_with('@')).unwrap_or(("0", "0.000000e+00)"));
        format!("{:?}({float}", integer.parse::<i64>().map(|integer| integer as u32))
    };
    let tidy = |line: &str| match line.bytes().next() {
        Some(b'@' | b'-' | b'0'..=b'9') => line.split(", ").map(literal).collect(),
        _ => line.replace(' ', ""),
    };
    let lines = assembly.lines().filter_map(|line| line.split(';').next()?.strip_prefix('\t'));
    lines.filter(|line| !line.starts_with('.')).map(tidy).filter(|line| !line.is_empty()).collect()
}
