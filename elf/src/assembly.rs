//! A module as text, in the directives of LLVM's assembler.

use crate::{Relocation, Section, SectionKind, Stream, SymbolKind};
use ranchero_ir::{Alias, Linkage, Symbol, Visibility};
use std::fmt::Write;

#[derive(Default)]
pub struct Assembly {
    text: String,
    section: Option<Section>,
    /// Where the current symbol's size is known without a label at its end.
    data_bytes: Option<u64>,
    functions: u32,
}

/// Writes a name so that the assembler reads it as one word, whatever it holds.
fn write_quoted(out: &mut String, prefix: &str, name: &str) {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$');
    let starts_well = !prefix.is_empty() || name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_section = name.strip_prefix('.').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()));
    if (starts_well || is_section) && name.chars().all(is_plain) {
        out.extend([prefix, name]);
        return;
    }
    out.extend(["\"", prefix]);
    for c in name.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\0' => out.push_str("\\0"),
            _ => out.push(c),
        }
    }
    out.push('"');
}

/// Writes the name that stands for the symbol in assembly.
pub fn write_symbol_name(out: &mut String, name: &str, linkage: Linkage) {
    let is_like_a_label = || ["BB", "func_end"].iter().any(|label| name.trim_start_matches('.').starts_with(label));
    let prefix = match linkage {
        Linkage::Private if is_like_a_label() => ".L.",
        Linkage::Private => ".L",
        _ => "",
    };
    write_quoted(out, prefix, name);
}

impl Assembly {
    pub fn finish(self) -> String {
        self.text
    }

    fn directive(&mut self, directive: &str, symbol: &Symbol, rest: std::fmt::Arguments) {
        self.text.push_str(directive);
        write_symbol_name(&mut self.text, &symbol.name, symbol.linkage);
        _ = writeln!(self.text, "{rest}");
    }

    fn binding(&mut self, symbol: &Symbol) {
        match symbol.visibility {
            Visibility::Default => {}
            Visibility::Hidden => self.directive("\t.hidden\t", symbol, format_args!("")),
            Visibility::Protected => self.directive("\t.protected\t", symbol, format_args!("")),
        }
        match symbol.linkage {
            Linkage::External if symbol.is_defined => self.directive("\t.globl\t", symbol, format_args!("")),
            Linkage::Weak => self.directive("\t.weak\t", symbol, format_args!("")),
            _ => {}
        }
    }

    fn end_with_offset(&mut self, symbol: &Symbol, offset: i64) {
        write_symbol_name(&mut self.text, &symbol.name, symbol.linkage);
        if offset != 0 {
            _ = write!(self.text, "{offset:+}");
        }
        self.text.push('\n');
    }

    fn count(&mut self, bytes: u64) {
        self.data_bytes = self.data_bytes.map(|before| before + bytes);
    }
}

impl Stream for Assembly {
    fn section(&mut self, section: &Section) {
        if self.section.as_ref() == Some(section) {
            return;
        }
        self.section = Some(section.clone());
        if *section == Section::TEXT {
            return self.text.push_str("\t.text\n");
        }
        let (flags, kind) = match section.kind {
            SectionKind::Code => ("ax", "progbits"),
            SectionKind::ReadOnly => ("a", "progbits"),
            SectionKind::Writable => ("aw", "progbits"),
            SectionKind::Zeroed => ("aw", "nobits"),
            SectionKind::Constructors => ("aw", "init_array"),
            SectionKind::Destructors => ("aw", "fini_array"),
            SectionKind::Information => ("", "progbits"),
            // A note's own directive opens its section.
            SectionKind::LoadedNote | SectionKind::Note => return,
        };
        self.text.push_str("\t.section\t");
        write_quoted(&mut self.text, "", &section.name);
        if let Some(comdat) = &section.comdat {
            _ = write!(self.text, ",\"{flags}G\",@{kind},");
            write_quoted(&mut self.text, "", comdat);
            self.text.push_str(",comdat\n");
        } else {
            _ = writeln!(self.text, ",\"{flags}\",@{kind}");
        }
    }

    fn align(&mut self, bytes: u32) {
        if bytes > 1 {
            _ = writeln!(self.text, "\t.p2align\t{}", bytes.ilog2());
        }
    }

    fn begin(&mut self, symbol: &Symbol, kind: SymbolKind) {
        self.binding(symbol);
        let is_variable = kind == SymbolKind::Variable;
        self.directive("\t.type\t", symbol, format_args!(",@{}", if is_variable { "object" } else { "function" }));
        if kind == SymbolKind::KernelWithHeader {
            self.directive("\t.amdgpu_hsa_kernel ", symbol, format_args!(""));
        }
        self.directive("", symbol, format_args!(":"));
        self.data_bytes = is_variable.then_some(0);
    }

    fn end(&mut self, symbol: &Symbol) {
        if let Some(bytes) = self.data_bytes.take() {
            return self.directive("\t.size\t", symbol, format_args!(", {bytes}\n"));
        }
        let number = self.functions;
        self.functions += 1;
        _ = write!(self.text, ".Lfunc_end{number}:\n\t.size\t");
        write_symbol_name(&mut self.text, &symbol.name, symbol.linkage);
        _ = write!(self.text, ", .Lfunc_end{number}-");
        self.end_with_offset(symbol, 0);
    }

    fn declare(&mut self, symbol: &Symbol) {
        self.binding(symbol);
    }

    fn alias(&mut self, alias: &Alias, target: &Symbol) {
        self.binding(&alias.symbol);
        self.text.push_str("\t.set ");
        write_symbol_name(&mut self.text, &alias.symbol.name, alias.symbol.linkage);
        self.text.push_str(", ");
        self.end_with_offset(target, alias.offset);
    }

    fn zeros(&mut self, count: u64) {
        self.count(count);
        if count != 0 {
            _ = writeln!(self.text, "\t.zero\t{count}");
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len() as u64);
        let (words, rest) = bytes.as_chunks();
        for &word in words {
            _ = writeln!(self.text, "\t.long\t{}", u32::from_le_bytes(word));
        }
        for byte in rest {
            _ = writeln!(self.text, "\t.byte\t{byte}");
        }
    }

    fn address(&mut self, bytes: u8, symbol: &Symbol, addend: i64) {
        self.count(bytes.into());
        self.text.push_str(if bytes == 8 { "\t.quad\t" } else { "\t.long\t" });
        self.end_with_offset(symbol, addend);
    }

    fn text(&mut self) -> Option<&mut String> {
        Some(&mut self.text)
    }

    fn encoded(&mut self, _: &[u8], _: &[Relocation]) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_stays_one_word() {
        let written = |name, linkage| {
            let mut out = String::new();
            write_symbol_name(&mut out, name, linkage);
            out
        };
        assert_eq!(written("a.b$1", Linkage::External), "a.b$1");
        assert_eq!(written("0", Linkage::Private), ".L0");
        assert_eq!(written("BB0_1", Linkage::Private), ".L.BB0_1");
        assert_eq!(written("0", Linkage::External), "\"0\"");
        assert_eq!(written("a \"b\"\n\\", Linkage::Private), r#"".La \"b\"\n\\""#);
    }
}
