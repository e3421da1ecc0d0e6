//! The container around machine code, for both families: sections, symbols, data and relocations.
//!
//! A back end describes its module once, to a [`Stream`]. An [`Assembly`] turns that into text and an
//! [`Object`] into an ELF file, so an assembler makes the same bytes of the text as we do.

mod assembly;
mod data;
mod loadable;
mod object;
mod relocatable;
mod relocation;
mod stream;

pub use assembly::{Assembly, write_symbol_name};
pub use data::{is_in_object, write_declarations, write_variable};
pub use object::{Header, Object};
pub use relocation::{Relocation, RelocationKind};
pub use stream::{Section, SectionKind, Stream, SymbolKind};
