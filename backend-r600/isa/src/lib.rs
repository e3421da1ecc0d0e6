//! The R600 instruction set: processors, opcodes, programs, the hardware's limits, and the forms that a program is
//! written in. The back end and the simulator both stand on it, and it knows of neither.

mod alu;
mod decode;
mod encode;
mod fetch;
mod fields;
mod legality;
mod module;
mod opcode;
mod print;
mod processor;
mod program;

pub use alu::*;
pub use decode::{DecodeError, decode};
pub use encode::{AddressUse, Code, encode};
pub use fetch::*;
pub use legality::*;
pub use module::*;
pub use opcode::{Opcode, OpcodeFlags, Slots, Unit};
pub use print::{describe, print};
pub use processor::{Family, Features, Processor};
pub use program::{Control, Export, ExportKind, MemoryWrite, Program, RatWrite};
