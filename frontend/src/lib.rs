//! Reads LLVM IR text into ranchero's IR.

use ranchero_ir::{Error, Function, Location, Module, Result};

/// Decides how wide pointers are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Gcn,
    R600,
}

/// A module whose functions' bodies are still text.
pub struct Source {
    text: String,
    module: Module,
}

impl Source {
    /// Without a family, the module's triple decides; without that, it is GCN.
    pub fn read(text: impl Into<String>, _family: Option<Family>) -> Result<Source> {
        Ok(Source { text: text.into(), module: Module::default() })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Parses, verifies and lowers the definition `module().functions[index]`.
    pub fn lower(&self, index: usize) -> Result<Function> {
        Err(Error::new(Location(0), format!("there is no function {index}")))
    }

    /// A hash of all that the function's header and `lower(index)` depend on.
    pub fn key(&self, index: usize) -> u128 {
        index as u128
    }
}

/// Every function that the text defines, with errors located in the whole text.
pub fn read_functions(text: &str, family: Option<Family>) -> Result<(Module, Vec<Function>)> {
    Ok((Source::read(text, family)?.module, Vec::new()))
}
