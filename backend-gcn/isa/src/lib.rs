//! The GCN instruction set: opcode table, encoder, decoder, printer, assembler and hazards.

mod assemble;
mod constant;
mod decode;
mod encode;
mod hazard;
mod inst;
mod layout;
mod modifiers;
mod opcode;
mod print;
mod processor;
mod register_set;
mod spelling;
mod wait;

pub use assemble::{Assembly, Statement, assemble};
pub use constant::{inline_constant, literal};
pub use decode::{Decoded, decode};
pub use encode::{Encoded, Illegal, encode, has_dpp, has_sdwa, takes_sign};
pub use hazard::{Hazard, HazardCheck, Hazards};
pub use inst::{Inst, Label, Operand, Register, Relocation};
pub use layout::Form;
pub use modifiers::{Field, Modifiers, offset_range, select};
pub use opcode::{Class, Encoding, Format, Opcode, Properties, Slot, Unit};
pub use print::{Names, print};
pub use processor::{Features, Generation, Processor, Setting};
pub use register_set::RegisterSet;
pub use wait::{Counter, Events, Wait};
