//! The rule language, from text to the steps that the driver runs. `docs/rules.md` describes it.

pub mod alternation;
mod compile;
mod compile_expression;
mod compile_result;
mod lexer;
pub mod outline;
mod parser;
pub mod syntax;

pub use compile::{Legend, Scope, compile, compile_with_legend};
pub use parser::parse;

use ranchero_ir::{Error, Location};

fn error(offset: usize, message: impl Into<String>) -> Error {
    Error::new(Location(offset as u32), message)
}
