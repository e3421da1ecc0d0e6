//! Tests of the R600 instruction set, through its public interface.

mod encoding;
mod legality;

use ranchero_r600_isa::{Alu, AluClause, Channel, Control, Destination, Opcode, Operand, Processor};

fn processor(name: &str) -> &'static Processor {
    Processor::from_name(name).unwrap()
}

/// An instruction that writes this channel of T0.
fn alu(opcode: Opcode, channel: Channel, operands: &[Operand]) -> Alu {
    Alu::new(opcode, Destination::gpr(0, channel), operands)
}

fn clause(opcode: Opcode, groups: &[&[Alu]]) -> Control {
    let mut clause = AluClause::new(opcode);
    for group in groups {
        clause.locks = clause.locks.with(group).unwrap();
        clause.push_group(group);
    }
    Control::Alu(clause)
}
