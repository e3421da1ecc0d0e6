//! The R600 instruction set: opcode table, encoder, decoder and printer.
