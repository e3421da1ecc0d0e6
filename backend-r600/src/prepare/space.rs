//! The address spaces that only R600 has. The last two exist only inside the compiler.

use ranchero_ir::AddressSpace;

pub const ARGUMENTS: AddressSpace = AddressSpace(7);
pub const FIRST_CONSTANT_BUFFER: AddressSpace = AddressSpace(8);
/// The program's own constant data, which follows its code.
pub const TABLES: AddressSpace = AddressSpace(30);
/// A private array that lies in registers.
pub const REGISTERS: AddressSpace = AddressSpace(31);

pub fn constant_buffer(space: AddressSpace) -> Option<u8> {
    let buffer = space.0.checked_sub(FIRST_CONSTANT_BUFFER.0).filter(|&buffer| buffer < 16);
    if space == ARGUMENTS { Some(0) } else { buffer }
}
