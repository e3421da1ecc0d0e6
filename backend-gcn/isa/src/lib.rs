//! The GCN instruction set: opcode table, encoder, decoder and printer.

mod constant;
mod inst;
mod modifiers;
mod opcode;
mod print;
mod processor;

pub use constant::{inline_constant, literal};
pub use inst::{Inst, Label, Operand, Register, Relocation};
pub use modifiers::{Field, Modifiers, offset_range, select};
pub use opcode::{Class, Encoding, Format, Opcode, Properties, Slot, Unit};
pub use processor::{Features, Generation, Processor, Setting};
