//! The GCN instruction set: opcode table, encoder, decoder and printer.
