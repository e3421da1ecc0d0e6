//! Prints functions for dumps and goldens. Values and blocks are numbered in order of appearance.

use crate::{
    AccessFlags, Function, Inst, Kind, Op, Ordering, StackSlotId, SymbolId, Type, Value, meaning, sign_extend,
};
use cranelift_entity::SecondaryMap;
use std::fmt::{self, Write};

/// What the printer needs to know of a target's machine instructions.
pub trait MachineNames {
    fn opcode_name(&self, opcode: u16) -> &'static str;

    /// Writes what the instruction keeps in `imm`, each item after a space.
    fn write_attributes(&self, func: &Function, inst: &Inst, out: &mut String) -> fmt::Result;
}

/// For functions before selection.
pub struct NoMachine;

impl MachineNames for NoMachine {
    fn opcode_name(&self, _: u16) -> &'static str {
        "machine"
    }

    fn write_attributes(&self, _: &Function, inst: &Inst, out: &mut String) -> fmt::Result {
        write!(out, " {:#x}", inst.imm)
    }
}

struct Printer<'a> {
    func: &'a Function,
    machine: &'a dyn MachineNames,
    numbers: SecondaryMap<Value, Option<u32>>,
    out: String,
}

impl Function {
    pub fn to_text(&self, machine: &dyn MachineNames) -> String {
        self.to_annotated_text(machine, &|_| None)
    }

    /// The same, with a comment after each instruction that `note` has one for.
    pub fn to_annotated_text(&self, machine: &dyn MachineNames, note: &dyn Fn(Value) -> Option<String>) -> String {
        let mut printer = Printer::new(self, machine);
        printer.function(note).expect("a string takes any text");
        printer.out
    }

    /// One instruction, with the numbers that it has in [`Function::to_text`].
    pub fn inst_text(&self, value: Value, machine: &dyn MachineNames) -> String {
        let mut printer = Printer::new(self, machine);
        printer.inst(value).expect("a string takes any text");
        printer.out
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.to_text(&NoMachine))
    }
}

impl<'a> Printer<'a> {
    fn new(func: &'a Function, machine: &'a dyn MachineNames) -> Self {
        let mut numbers = func.value_table(None);
        for (number, value) in func.insts().filter(|&value| func[value].ty != Type::VOID).enumerate() {
            numbers[value] = Some(number as u32);
        }
        Printer { func, machine, numbers, out: String::new() }
    }

    fn function(&mut self, note: &dyn Fn(Value) -> Option<String>) -> fmt::Result {
        let func = self.func;
        let mut positions = func.block_table(0);
        func.layout.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
        let list = |blocks: &[_]| blocks.iter().map(|&b| format!("b{}", positions[b])).collect::<Vec<_>>().join(", ");
        writeln!(self.out, "function @{}", func.name)?;
        for &block in &func.layout {
            write!(self.out, "b{}:", positions[block])?;
            if !func.phis(block).is_empty() {
                write!(self.out, " from {}", list(&func[block].predecessors))?;
            }
            for &value in &func[block].insts {
                self.out.push_str("\n  ");
                self.inst(value)?;
                if value == func.terminator(block) && !func[block].successors.is_empty() {
                    write!(self.out, " -> {}", list(&func[block].successors))?;
                }
                if let Some(note) = note(value) {
                    write!(self.out, "  ; {note}")?;
                }
            }
            self.out.push('\n');
        }
        Ok(())
    }

    fn inst(&mut self, value: Value) -> fmt::Result {
        let inst = &self.func[value];
        if inst.ty != Type::VOID {
            self.operand(value)?;
            self.out.push_str(" = ");
        }
        self.out.push_str(inst.op.machine_opcode().map_or(inst.op.name(), |opcode| self.machine.opcode_name(opcode)));
        if inst.ty != Type::VOID {
            write!(self.out, ".{}", inst.ty)?;
        }
        for (name, _) in inst.flags.iter_names() {
            write!(self.out, " {}", name.to_lowercase())?;
        }
        for (index, &arg) in inst.args.iter().enumerate() {
            self.out.push_str(if index == 0 { " " } else { ", " });
            self.operand(arg)?;
        }
        self.immediate(inst)
    }

    fn immediate(&mut self, inst: &Inst) -> fmt::Result {
        let (func, index) = (self.func, inst.imm as u32);
        match inst.op {
            Op::SYMBOL => write!(self.out, " @{}", func.symbols[SymbolId::from_u32(index)].name),
            Op::STACK_ADDRESS => {
                write!(self.out, " slot{index} of {} bytes", func.stack_slots[StackSlotId::from_u32(index)].size)
            }
            Op::PARAM | Op::STACK_ALLOC => write!(self.out, " {index}"),
            Op::INLINE_ASM => write!(self.out, " {:?}", func.inline_assembly[index as usize].text),
            Op::IMAGE_READ | Op::IMAGE_WRITE => {
                write!(self.out, " {}", func.image_operations[(inst.imm >> 32) as usize])
            }
            op if op.has_access() => self.access(inst),
            op if op.is_machine() => self.machine.write_attributes(func, inst, &mut self.out),
            _ => Ok(()),
        }
    }

    fn access(&mut self, inst: &Inst) -> fmt::Result {
        let access = &self.func.accesses[inst.access_id()];
        let mut words = Vec::new();
        if inst.op == Op::ATOMIC {
            words.push(access.atomic_op.name().to_owned());
        }
        if inst.op != Op::FENCE {
            words.push(format!("space {} bytes {} align {}", access.space.0, access.bytes, access.align));
        }
        if access.ordering != Ordering::NotAtomic {
            words.push(format!("{:?} {:?}", access.ordering, access.scope));
        }
        words.extend((access.flags - AccessFlags::DEREFERENCEABLE).iter_names().map(|(name, _)| name.to_owned()));
        write!(self.out, " [{}]", words.join(" ").to_lowercase())
    }

    fn operand(&mut self, value: Value) -> fmt::Result {
        let Inst { op, ty, imm, .. } = self.func[value];
        match (op, self.numbers[value]) {
            (Op::UNDEF, _) => self.out.write_str("undef"),
            (Op::CONST, _) if ty == Type::I1 => write!(self.out, "{}", imm != 0),
            (Op::CONST, _) if ty.is_vector() => write!(self.out, "{imm:#x}"),
            (Op::CONST, _) if ty == Type::F64 => write!(self.out, "{:?}", f64::from_bits(imm)),
            (Op::CONST, _) if ty.kind() == Kind::Float => write!(self.out, "{:?}", meaning::to_f64(ty, imm) as f32),
            (Op::CONST, _) => write!(self.out, "{}", sign_extend(imm, ty.bits())),
            (_, Some(number)) => write!(self.out, "%{number}"),
            (_, None) => write!(self.out, "%dead{}", value.as_u32()),
        }
    }
}
