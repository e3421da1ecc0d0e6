//! Writes a module's variables, aliases and declarations.

use crate::{Section, SectionKind, Stream, SymbolKind};
use ranchero_ir::{AddressSpace, Error, Initializer, Module, Result, Symbol, Variable};

/// An object must be able to hold its initialised data in memory, and to address it with 32 bits.
const MAX_DATA_BYTES: u64 = 1 << 31;

/// False for declarations, for LDS, and for the `llvm.*` lists that only speak to the compiler.
pub fn is_in_object(variable: &Variable) -> bool {
    let symbol = &variable.symbol;
    symbol.is_defined
        && !matches!(symbol.space, AddressSpace::LOCAL | AddressSpace::REGION)
        && !symbol.name.starts_with("llvm.")
        && variable.section.as_deref() != Some("llvm.metadata")
}

impl Section {
    pub fn of_variable(variable: &Variable) -> Section {
        let (is_blank, has_addresses) = match &variable.initializer {
            Initializer::None | Initializer::Zero => (true, false),
            Initializer::Data { addresses, .. } => (false, !addresses.is_empty()),
        };
        let usual = match (variable.symbol.is_constant, has_addresses) {
            (true, false) => Section::RODATA,
            (true, true) => Section::new(".data.rel.ro", SectionKind::Writable),
            (false, _) if is_blank => Section::new(".bss", SectionKind::Zeroed),
            (false, _) => Section::new(".data", SectionKind::Writable),
        };
        let Some(name) = &variable.section else { return usual.of_member(&variable.symbol, variable.comdat.as_ref()) };
        let is_under = |prefix| name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let kind = match usual.kind {
            _ if is_under(".init_array") => SectionKind::Constructors,
            _ if is_under(".fini_array") => SectionKind::Destructors,
            _ if is_under(".text") => SectionKind::Code,
            _ if is_under(".bss") && is_blank => SectionKind::Zeroed,
            _ if is_under(".data") => SectionKind::Writable,
            SectionKind::Zeroed => SectionKind::Writable,
            kind => kind,
        };
        Section { name: name.clone().into(), kind, comdat: variable.comdat.clone() }
    }
}

/// Writes the variable into `section`. `find` gives the symbols that its initialiser names.
pub fn write_variable<'a>(
    out: &mut dyn Stream,
    variable: &Variable,
    section: &Section,
    find: &dyn Fn(&str) -> Option<&'a Symbol>,
) -> Result<()> {
    let fail = |message: String| Error::new(variable.location, message);
    if variable.size >= MAX_DATA_BYTES && section.kind != SectionKind::Zeroed {
        return Err(fail(format!("`{}` is larger than the limit of 2 GiB", variable.symbol.name)));
    }
    out.section(section);
    out.align(variable.symbol.align.max(1));
    out.begin(&variable.symbol, SymbolKind::Variable);
    let mut written = 0;
    if let Initializer::Data { bytes, addresses } = &variable.initializer {
        for address in addresses {
            let is_placed = |symbol: &&Symbol| !matches!(symbol.space, AddressSpace::LOCAL | AddressSpace::REGION);
            let Some(symbol) = find(&address.symbol).filter(is_placed).filter(|_| matches!(address.bytes, 4 | 8))
            else {
                return Err(fail(format!("the address of `{}` cannot stand in an initialiser", address.symbol)));
            };
            out.bytes(&bytes[written..address.offset as usize]);
            out.address(address.bytes, symbol, address.addend);
            written = address.offset as usize + usize::from(address.bytes);
        }
        out.bytes(&bytes[written..]);
        written = bytes.len();
    }
    out.zeros(variable.size.saturating_sub(written as u64));
    out.end(&variable.symbol);
    Ok(())
}

/// Writes the aliases, and says how to bind what the module uses and leaves undefined.
pub fn write_declarations<'a>(out: &mut dyn Stream, module: &Module, find: &dyn Fn(&str) -> Option<&'a Symbol>) {
    for alias in &module.aliases {
        if let Some(target) = find(&alias.target).filter(|target| target.space != AddressSpace::LOCAL) {
            out.alias(alias, target);
        }
    }
    for (symbol, _) in module.symbols() {
        if !symbol.is_defined && symbol.space != AddressSpace::LOCAL {
            out.declare(symbol);
        }
    }
}
