//! R600's ALU instructions, with their signs, scale and clamp.

use super::{Instruction, apply_formula, scale_and_clamp};
use crate::claim::bits::Bits;
use crate::instance::Stop;
use crate::term::Terms;
use ranchero_ir::Type;
use ranchero_r600_isa::{Opcode, OpcodeFlags, Processor};

pub fn meaning(terms: &mut Terms, instruction: &Instruction) -> Result<Vec<Bits>, Stop> {
    let (name, machine) = (instruction.name(), instruction.machine);
    if let "NEGATED" | "ABSOLUTE" | "NEGATED_ABSOLUTE" = name {
        let source = terms.slice(&instruction.args[0], 0, 32).bits;
        let bits = terms.with_sign(source, name.ends_with("ABSOLUTE"), name.starts_with("NEGATED"));
        return Ok(vec![terms.scalar(Type::F32, bits)]);
    }
    let opcode = Opcode::from_name(name).ok_or(Stop::HasEffect)?;
    let processor = Processor::from_name(machine.name());
    let formula = processor.and_then(|processor| opcode.formula(processor)).ok_or(Stop::HasEffect)?;
    let field = |name| machine.field(instruction.op, name).map_or(0, |field| machine.get(field, instruction.modifiers));
    let source = |(index, arg): (usize, &Bits)| {
        let bits = terms.slice(arg, 0, opcode.source_type().bits()).bits;
        terms.with_sign(bits, field("abs") >> index & 1 != 0, field("neg") >> index & 1 != 0)
    };
    let sources: Vec<_> = instruction.args.iter().enumerate().map(source).collect();
    let (bits, ty) = (apply_formula(terms, &formula, &sources)?[0], opcode.result_type());
    if opcode.flags().contains(OpcodeFlags::SETS_PREDICATE) {
        let holds = terms.resize(bits, 1);
        return Ok(vec![terms.scalar(Type::I1, holds)]);
    }
    let float = if ty.bits() == 64 { Type::F64 } else { Type::F32 };
    let bits = terms.resize(bits, float.bits());
    let bits = scale_and_clamp(terms, float, bits, field("scale") as u32, field("clamp") != 0);
    Ok(vec![terms.scalar(if ty.bits() < 32 { Type::I32 } else { ty }, bits)])
}
