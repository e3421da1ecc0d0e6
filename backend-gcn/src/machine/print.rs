//! The Machine form as text, for dumps and faults. `%7[2:3]` is the third and fourth dword of a register.

use super::mir::{File, Inst, Kind, Operand, Program, Regs};
use ranchero_gcn_emit::{Code, Item};
use ranchero_gcn_isa::{Processor, Register};
use std::fmt::Write;

pub fn program_text(program: &Program) -> String {
    let mut text = String::new();
    for (index, block) in program.blocks.iter().enumerate() {
        _ = writeln!(text, "m{index}:");
        for inst in block.insts.iter().filter(|inst| inst.kind != Kind::Nop) {
            _ = writeln!(text, "  {}", inst_text(program, inst));
        }
    }
    text
}

pub fn inst_text(program: &Program, inst: &Inst) -> String {
    let list =
        |operands: &[Operand]| operands.iter().map(|&it| operand_text(program, it)).collect::<Vec<_>>().join(", ");
    let mut text = list(&inst.operands[..inst.def_count as usize]);
    text += if text.is_empty() { "" } else { " = " };
    _ = match inst.kind {
        Kind::Op(opcode) => write!(text, "{}", opcode.name()),
        Kind::Branch(opcode) => return format!("{} m{}", opcode.name(), inst.modifiers),
        other => write!(text, "{other:?}"),
    };
    if !inst.sources().is_empty() {
        _ = write!(text, " {}", list(inst.sources()));
    }
    if inst.modifiers != 0 {
        _ = write!(text, " {{{:#x}}}", inst.modifiers);
    }
    text
}

fn operand_text(program: &Program, operand: Operand) -> String {
    match operand {
        Operand::None => "_".to_owned(),
        Operand::Constant([low, 0]) if low <= 64 => low.to_string(),
        Operand::Constant(_) => format!("{:#x}", operand.constant().unwrap_or(0)),
        Operand::Regs(regs) if !regs.is_virtual() => {
            format!("{:?}", Register { first: regs.first as u16, count: regs.count as u8 })
        }
        Operand::Regs(regs) => virtual_text(program, regs),
    }
}

fn virtual_text(program: &Program, regs: Regs) -> String {
    let register = program.register(regs.first);
    let letter = if register.file == File::Vector { 'v' } else { 's' };
    let (name, offset) =
        (format!("%{letter}{}", register.regs.first - Register::LIMIT as u32), regs.first - register.regs.first);
    match regs.len() {
        1 if register.regs == regs => name,
        1 => format!("{name}[{offset}]"),
        count => format!("{name}[{offset}:{}]", offset + count - 1),
    }
}

pub fn code_text(code: &Code, processor: &Processor) -> String {
    let mut text = String::new();
    for (index, block) in code.blocks.iter().enumerate() {
        _ = writeln!(text, "m{index}:");
        for item in &block.items {
            _ = match item {
                Item::Inst(inst) | Item::GlobalAccess(inst) => writeln!(text, "  {}", inst.to_text(processor)),
                Item::Branch { opcode, target } => writeln!(text, "  {} m{target}", opcode.name()),
                other => writeln!(text, "  {other:?}"),
            };
        }
    }
    text
}
