//! A global's linkage, visibility, address space and alignment.

use crate::Source;
use crate::constants::Reader;
use crate::limits::MAX_SYMBOL_ALIGNMENT;
use crate::parse::scan::end_of_name;
use crate::parse::{Entity, EntityKind};
use crate::syntax::{Atom, Attribute, Opcode, Span, fail};
use crate::types::Ty;
use ranchero_ir::{AddressSpace, Linkage, Name, Result, Symbol, Visibility};

/// The symbol, and the COMDAT that it belongs to.
pub fn symbol(source: &Source, reader: Reader, entity: &Entity, name: Name) -> Result<(Symbol, Option<Name>)> {
    let is_function = matches!(entity.kind, EntityKind::Function { .. });
    let has_content = match entity.kind {
        EntityKind::Function { body, .. } => body.is_some(),
        _ => !entity.operands.range().is_empty(),
    };
    let mut symbol = Symbol {
        name,
        linkage: Linkage::External,
        visibility: Visibility::Default,
        space: if is_function { AddressSpace::FLAT } else { source.dialect.default_space() },
        align: 0,
        is_function,
        is_defined: has_content,
        is_constant: entity.kind == EntityKind::Variable { is_constant: true },
        is_dso_local: false,
    };
    let (mut comdat, mut says_external, mut needs_content) = (None, false, false);
    let (before, after) = (reader.syntax.attributes(entity.before), reader.syntax.attributes(entity.after));
    for (position, &attribute) in before.iter().chain(after).enumerate() {
        let word = match attribute {
            Attribute::Word(word) => word,
            // In front of a function's type, an alignment is that of its result.
            Attribute::Align(align) if position >= before.len() => {
                symbol.align = align;
                continue;
            }
            Attribute::Space(space) => {
                symbol.space = space;
                continue;
            }
            _ => continue,
        };
        match word.name_and_arguments(reader.text).0 {
            "private" => (symbol.linkage, needs_content) = (Linkage::Private, true),
            "internal" => (symbol.linkage, needs_content) = (Linkage::Internal, true),
            "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "common" => {
                (symbol.linkage, needs_content) = (Linkage::Weak, true);
            }
            "extern_weak" => (symbol.linkage, says_external) = (Linkage::Weak, true),
            "external" => says_external = true,
            "available_externally" => (symbol.is_defined, needs_content) = (false, true),
            "hidden" => symbol.visibility = Visibility::Hidden,
            "protected" => symbol.visibility = Visibility::Protected,
            "dso_local" => symbol.is_dso_local = true,
            "comdat" if word.text(reader.text) == "comdat" => comdat = Some(symbol.name.clone()),
            "comdat" => comdat = Some(word.comdat(entity, reader.text).name(reader.text).into()),
            "thread_local" => return fail(word.start, "thread-local variables are not supported on AMD GPUs"),
            "appending"
            | "default"
            | "dso_preemptable"
            | "unnamed_addr"
            | "local_unnamed_addr"
            | "partition"
            | "externally_initialized"
            | "dllimport"
            | "dllexport"
            | "code_model" => {}
            other if is_function || other.contains("sanitize") => {}
            other => return fail(word.start, format!("`{other}` says nothing about a variable")),
        }
    }
    let at = entity.name.start - 1;
    if !has_content && (needs_content || !(is_function || says_external)) {
        return fail(at, if is_function { "a declaration must be external" } else { "this needs an initialiser" });
    }
    if has_content
        && says_external
        && (symbol.linkage == Linkage::Weak || matches!(entity.kind, EntityKind::Variable { .. }))
    {
        return fail(at, "this is external, so it cannot be defined here");
    }
    if symbol.align > MAX_SYMBOL_ALIGNMENT {
        return fail(at, format!("a symbol may be aligned to at most {MAX_SYMBOL_ALIGNMENT} bytes"));
    }
    let is_local = matches!(symbol.linkage, Linkage::Internal | Linkage::Private);
    if is_local && symbol.visibility != Visibility::Default {
        return fail(at, "an internal or private symbol cannot be hidden or protected");
    }
    let may_be_null = says_external && symbol.linkage == Linkage::Weak;
    symbol.is_dso_local |= is_local || (symbol.visibility != Visibility::Default && !may_be_null);
    if entity.kind == EntityKind::Alias {
        symbol.space = alias_space(reader, entity).unwrap_or(symbol.space);
    }
    if symbol.align == 0 {
        symbol.align = default_alignment(reader, entity, &symbol);
    }
    Ok((symbol, comdat))
}

impl Span {
    /// The name in the word `comdat($name)`. A bare `comdat` means the entity's own.
    pub fn comdat(self, entity: &Entity, text: &str) -> Span {
        let Some(start) = self.text(text).find('$').map(|dollar| self.start as usize + dollar + 1) else {
            return entity.name;
        };
        Span::new(start, end_of_name(text.as_bytes(), start).unwrap_or(start))
    }
}

fn alias_space(reader: Reader, entity: &Entity) -> Option<AddressSpace> {
    let operand = reader.syntax.operands(entity.operands).first()?;
    let ty = match (operand.ty, operand.atom) {
        (Ty::VOID, Atom::Expression(index)) => {
            let expression = &reader.syntax.expressions[index as usize];
            if expression.opcode == Opcode::ElementPointer {
                reader.syntax.nested(expression.operands)[0].ty
            } else {
                expression.ty
            }
        }
        (ty, _) => ty,
    };
    if let Ty::Value(ty) = ty { Some(ty.address_space()) } else { None }
}

fn default_alignment(reader: Reader, entity: &Entity, symbol: &Symbol) -> u32 {
    match reader.types.layout(entity.ty) {
        _ if symbol.is_function => 4,
        // As LLVM does, so that large tables can be read with wide loads.
        Some(layout) if symbol.is_defined && layout.size > 16 && symbol.space != AddressSpace::LOCAL => {
            layout.align.max(16)
        }
        Some(layout) => layout.align,
        None => 1,
    }
}
