//! Makes the [`Module`](ranchero_ir::Module) from the syntax of its top level, and resolves the names of globals.

mod attributes;
mod functions;
mod initializers;
mod metadata;
mod signatures;
mod symbols;

use crate::Source;
use crate::constants::Reader;
use crate::limits::MAX_NESTING;
use crate::lower::Intrinsic;
use crate::parse::{Entity, EntityKind};
use crate::syntax::{Attribute, Operand, Span, fail};
use crate::types::{Ty, Types};
use crate::verify::check_top_level;
use ranchero_ir::{AddressSpace, Alias, Initializer, Location, Name, Result, Symbol, Variable};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

pub type Globals = FxHashMap<Name, Global>;

/// What a name stands for, by its index in the module.
#[derive(Clone, Copy)]
pub enum Global {
    Function(usize),
    Variable(usize),
    Alias(usize),
    /// It is an error only to call one that is unknown.
    Intrinsic(Option<Intrinsic>),
    /// A variable such as `llvm.used`, which is not emitted.
    Special,
}

pub fn resolve(source: &mut Source) -> Result<()> {
    let types = std::mem::take(&mut source.types);
    let entities = std::mem::take(&mut source.outline.entities);
    let over = Types::over(&types);
    declare_all(source, &over, &entities)?;
    let mut taken = FxHashSet::default();
    resolve_aliases(source, &over, &entities)?;
    resolve_variables(source, &over, &entities, &mut taken)?;
    functions::resolve_references(source, &mut taken)?;
    for header in &mut source.module.functions {
        header.is_address_taken = taken.contains(&header.symbol.name);
    }
    check_top_level(source, source.reader(&over), &entities)?;
    metadata::read_module_facts(source);
    source.module.triple = source.outline.triple.take();
    source.types = types;
    Ok(())
}

fn declare_all(source: &mut Source, types: &Types, entities: &[Entity]) -> Result<()> {
    let mut headers = functions::Headers::new(source);
    for entity in entities {
        let name: Name = global_name(entity.name, &source.text).into();
        let (reader, location) = (source.reader(types), Location(entity.span.start));
        let is_special = name.starts_with("llvm.");
        let global = match entity.kind {
            EntityKind::Function { body: Some(_), .. } if is_special => {
                return fail(
                    entity.name.start - 1,
                    "names that begin with `llvm.` are for intrinsics, which have no body",
                );
            }
            EntityKind::Function { .. } if is_special => {
                let declaration = Some(source.intrinsics.len() as u32);
                source.intrinsics.push(*entity);
                Global::Intrinsic(Intrinsic::find(&name, declaration))
            }
            EntityKind::Variable { .. } if is_special => {
                symbols::symbol(source, reader, entity, name.clone())?;
                Global::Special
            }
            EntityKind::Function { .. } => {
                let header = headers.header(source, reader, entity, name.clone())?;
                source.module.functions.push(header);
                source.functions.push(*entity);
                Global::Function(source.functions.len() - 1)
            }
            EntityKind::Variable { .. } => {
                let (symbol, comdat) = symbols::symbol(source, reader, entity, name.clone())?;
                let size = types.layout(entity.ty).map_or(0, |layout| layout.size);
                let section = reader.syntax.attributes(entity.after).iter().find_map(|attribute| match attribute {
                    Attribute::Section(name) => Some(name.name(reader.text).into_owned()),
                    _ => None,
                });
                let initializer = Initializer::None;
                source.module.variables.push(Variable { symbol, size, initializer, section, comdat, location });
                Global::Variable(source.module.variables.len() - 1)
            }
            EntityKind::Alias => {
                let (symbol, _) = symbols::symbol(source, reader, entity, name.clone())?;
                source.module.aliases.push(Alias { symbol, target: name.clone(), offset: 0, location });
                Global::Alias(source.module.aliases.len() - 1)
            }
        };
        if source.globals.insert(name, global).is_some() {
            return fail(entity.name.start - 1, format!("`@{}` is defined twice", entity.name.text(&source.text)));
        }
    }
    Ok(())
}

/// Leaves each alias with a function or variable as its target.
fn resolve_aliases(source: &mut Source, types: &Types, entities: &[Entity]) -> Result<()> {
    for (index, entity) in entities.iter().filter(|entity| entity.kind == EntityKind::Alias).enumerate() {
        let (target, offset) = initializers::aliased_address(source, source.reader(types), entity)?;
        let alias = &mut source.module.aliases[index];
        (alias.target, alias.offset) = (target, offset);
    }
    for index in 0..source.module.aliases.len() {
        let mut alias = source.module.aliases[index].clone();
        for _ in 0..MAX_NESTING {
            let Global::Alias(next) = source.globals[&alias.target] else { break };
            let next = &source.module.aliases[next];
            (alias.target, alias.offset) = (next.target.clone(), alias.offset.wrapping_add(next.offset));
        }
        let target = source.globals[&alias.target];
        match source.symbol(target).filter(|symbol| symbol.is_defined && !matches!(target, Global::Alias(_))) {
            Some(symbol) => alias.symbol.is_function = symbol.is_function,
            None => return fail(alias.location.0, "an alias must lead to a definition"),
        }
        source.module.aliases[index] = alias;
    }
    Ok(())
}

fn resolve_variables(source: &mut Source, types: &Types, all: &[Entity], taken: &mut FxHashSet<Name>) -> Result<()> {
    for entity in all.iter().filter(|entity| matches!(entity.kind, EntityKind::Variable { .. })) {
        let reader = source.reader(types);
        let [operand] = reader.syntax.operands(entity.operands) else { continue };
        let name = entity.name.name(&source.text);
        match source.global(entity.name)? {
            Global::Variable(index) => {
                let initializer = initializers::initializer(source, reader, operand)?;
                if let Initializer::Data { addresses, .. } = &initializer {
                    taken.extend(addresses.iter().map(|address| address.symbol.clone()));
                }
                let symbol = &source.module.variables[index].symbol;
                let is_on_chip = matches!(symbol.space, AddressSpace::LOCAL | AddressSpace::REGION);
                if is_on_chip && initializer != Initializer::None {
                    return fail(operand.at, "local memory cannot be initialised: use `undef` or `poison`");
                }
                if symbol.is_defined {
                    source.module.variables[index].initializer = initializer;
                }
            }
            _ if name == "llvm.global_ctors" || name == "llvm.global_dtors" => {
                let list = initializers::function_list(source, reader, operand)?;
                taken.extend(list.iter().map(|(_, name)| name.clone()));
                let module = &mut source.module;
                *if name == "llvm.global_ctors" { &mut module.constructors } else { &mut module.destructors } = list;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The name of the symbol, as in the object file.
fn global_name(name: Span, text: &str) -> Cow<'_, str> {
    if name.text(text).starts_with(|first: char| first.is_ascii_digit())
        && let Ok(number) = name.text(text).parse::<u32>()
    {
        return format!("__unnamed_{}", u64::from(number) + 1).into();
    }
    match name.name(text) {
        // The prefix asks for no mangling, and there is none.
        Cow::Owned(name) if name.starts_with('\u{1}') => name[1..].to_owned().into(),
        name => name,
    }
}

impl Source {
    fn reader<'r>(&'r self, types: &'r Types<'r>) -> Reader<'r> {
        Reader { text: &self.text, syntax: &self.syntax, types }
    }

    pub(crate) fn global(&self, name: Span) -> Result<Global> {
        match self.globals.get(global_name(name, &self.text).as_ref()) {
            Some(&global) => Ok(global),
            None => fail(name.start - 1, format!("`@{}` is not defined or declared", name.text(&self.text))),
        }
    }

    pub(crate) fn symbol(&self, global: Global) -> Option<&Symbol> {
        match global {
            Global::Function(index) => Some(&self.module.functions[index].symbol),
            Global::Variable(index) => Some(&self.module.variables[index].symbol),
            Global::Alias(index) => Some(&self.module.aliases[index].symbol),
            Global::Intrinsic(_) | Global::Special => None,
        }
    }

    /// An alias's target and offset; anything else as it is.
    pub(crate) fn through_alias(&self, global: Global) -> (Global, i64) {
        let Global::Alias(index) = global else { return (global, 0) };
        (self.globals[&self.module.aliases[index].target], self.module.aliases[index].offset)
    }

    /// The global whose address `operand` is, after checking the operand's type.
    pub(crate) fn addressed(&self, reader: Reader, name: Span, operand: &Operand) -> Result<Global> {
        let global = self.global(name)?;
        let Some(symbol) = self.symbol(global) else {
            return fail(operand.at, format!("`@{}` has no address", name.text(&self.text)));
        };
        let is_plain_function = symbol.is_function && symbol.space == AddressSpace::FLAT;
        let ty = Ty::Value(self.dialect.pointer(if is_plain_function {
            self.dialect.default_space()
        } else {
            symbol.space
        }));
        if operand.ty != ty {
            let (actual, written) = (reader.types.display(ty), reader.types.display(operand.ty));
            return fail(operand.at, format!("`@{}` has the type `{actual}`, not `{written}`", name.text(&self.text)));
        }
        Ok(global)
    }
}
