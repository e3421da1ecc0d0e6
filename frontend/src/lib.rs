//! Reads LLVM IR text into ranchero's IR.
//!
//! [`Source::read`] parses all of a module but its functions' bodies, which it only skips over. Each body is
//! parsed, verified and lowered by [`Source::lower`], on whichever thread asks for it, and only if one does.

mod constants;
mod dialect;
mod key;
pub mod limits;
mod lower;
mod module;
mod parse;
mod syntax;
mod types;
mod verify;

pub use dialect::Family;
pub use types::type_name;

use dialect::Dialect;
use module::Globals;
use parse::{Entity, Outline};
use ranchero_ir::{Error, Function, Location, Module, Result};
use syntax::{Syntax, fail};
use types::TypeTable;

/// A module whose functions' bodies are still text.
pub struct Source {
    text: std::sync::Arc<String>,
    dialect: Dialect,
    outline: Outline,
    syntax: Syntax,
    types: TypeTable,
    globals: Globals,
    module: Module,
    /// The syntax of each of the module's functions.
    functions: Vec<Entity>,
    /// The declarations of intrinsics, which their calls must agree with.
    intrinsics: Vec<Entity>,
}

impl Source {
    /// Without a family, the module's triple decides; without that, it is GCN.
    pub fn read(text: impl Into<String>, family: Option<Family>) -> Result<Source> {
        Source::read_shared(text.into().into(), family)
    }

    /// The same, for a caller that keeps the text to show errors in it.
    pub fn read_shared(text: std::sync::Arc<String>, family: Option<Family>) -> Result<Source> {
        if text.len() > limits::MAX_TEXT_BYTES {
            return fail(0, format!("a module may have at most {} bytes", limits::MAX_TEXT_BYTES));
        }
        let usual = Dialect::new(family, None, None);
        let mut parsed = parse::parse_module(&text, usual)?;
        let dialect = Dialect::new(family, parsed.outline.triple.as_deref(), parsed.outline.data_layout.as_deref());
        if dialect != usual {
            parsed = parse::parse_module(&text, dialect)?;
        }
        let (outline, syntax, types) = (parsed.outline, parsed.syntax, parsed.types.own);
        let (globals, module, functions, intrinsics) = Default::default();
        let mut source = Source { text, dialect, outline, syntax, types, globals, module, functions, intrinsics };
        module::resolve(&mut source)?;
        Ok(source)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// `module().functions[index]` as it is written.
    pub fn function_text(&self, index: usize) -> &str {
        self.functions[index].span.text(&self.text)
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Parses, verifies and lowers the definition `module().functions[index]`.
    /// Locations, those of errors too, count from the start of the function.
    pub fn lower(&self, index: usize) -> Result<Function> {
        let start = self.functions[index].span.start;
        let relative = |error: Error| Error { location: Location(error.location.0.saturating_sub(start)), ..error };
        lower::lower_function(self, index).map_err(relative)
    }

    /// A hash of all that the function's header and `lower(index)` depend on, apart from locations.
    /// It covers how the globals that it uses are declared, but not their bodies or initialisers.
    pub fn key(&self, index: usize) -> u128 {
        key::function_key(self, index)
    }
}

/// Every function that the text defines, with errors located in the whole text.
pub fn read_functions(text: &str, family: Option<Family>) -> Result<(Module, Vec<Function>)> {
    let source = Source::read(text, family)?;
    let defined = (0..source.functions.len()).filter(|&index| source.module.functions[index].symbol.is_defined);
    let functions = defined.map(|index| lower::lower_function(&source, index)).collect::<Result<_>>()?;
    Ok((source.module, functions))
}
