//! A kernel as it is loaded: decoded, and checked against the hardware's limits and its own declarations.

use crate::Fault;
use crate::elf::Object;
use ranchero_r600_isa::{
    Alu, Control, Operand, Processor, Program, Resources, SlotAssignment, assign_slots, check_program, decode,
    describe, least_stack_size, read_config,
};
use std::ops::Range;

const STT_FUNC: u8 = 2;

pub struct Group {
    /// Its instructions in the clause.
    pub range: Range<usize>,
    pub slots: SlotAssignment,
    /// It or the group before it goes through `AR`.
    pub follows_relative_access: bool,
}

pub struct Kernel {
    pub processor: &'static Processor,
    pub program: Program,
    pub resources: Resources,
    /// For each control-flow instruction, the groups of its ALU clause.
    pub groups: Vec<Vec<Group>>,
    /// The whole `.text`, which holds the constant tables.
    pub text: Vec<u8>,
}

impl Kernel {
    pub fn load(object: &Object, name: &str) -> Result<Kernel, Fault> {
        let processor = Processor::from_elf_flags(object.flags).ok_or("the object's processor is unknown")?;
        let symbol = object.symbol(name).filter(|symbol| symbol.kind == STT_FUNC);
        let symbol = symbol.ok_or_else(|| format!("the object has no kernel `{name}`"))?;
        let code = object.bytes_at(symbol.address).and_then(|bytes| bytes.get(..symbol.size as usize));
        let program = decode(code.ok_or("the kernel has no code")?, processor).map_err(|error| error.to_string())?;

        let functions = object.symbols.iter().filter(|other| other.kind == STT_FUNC && other.is_defined);
        let mut earlier: Vec<u64> = functions.map(|other| other.address).filter(|&at| at < symbol.address).collect();
        earlier.sort_unstable();
        earlier.dedup();
        let config = read_config(object.section(".AMDGPU.config").map_or(&[], |section| &section.bytes), processor);
        let resources = *config.get(earlier.len()).ok_or("`.AMDGPU.config` says nothing of the kernel")?;

        let text = object.section(".text").map(|section| section.bytes.clone()).unwrap_or_default();
        let mut kernel = Kernel { processor, program, resources, groups: Vec::new(), text };
        kernel.check()?;
        kernel.groups = kernel.program.control.iter().map(|control| groups(control, processor)).collect();
        Ok(kernel)
    }

    /// A fault that names a control-flow instruction, or a group or fetch of its clause.
    pub fn fault(&self, control: usize, item: Option<usize>, reason: &str) -> Fault {
        format!("{} {reason}", describe(&self.program, self.processor, control, item))
    }

    fn check(&self) -> Result<(), Fault> {
        let Resources { gpr_count, stack_size, .. } = self.resources;
        if self.program.control.is_empty() {
            return Err("the kernel has no code".into());
        }
        check_program(&self.program, self.processor).map_err(|at| self.fault(at.control, at.item, at.reason))?;
        let needed = least_stack_size(&self.program, self.processor);
        if needed > stack_size {
            return Err(format!("the kernel needs a stack of {needed} rows, and declares {stack_size}"));
        }
        if gpr_count > 128 {
            return Err(format!("the kernel declares {gpr_count} registers, and there are 128"));
        }
        for (index, control) in self.program.control.iter().enumerate() {
            if let Some((item, gpr)) = registers(control).into_iter().find(|&(_, gpr)| u32::from(gpr) >= gpr_count) {
                return Err(self.fault(
                    index,
                    item,
                    &format!("uses T{gpr}, and the kernel declares {gpr_count} registers"),
                ));
            }
        }
        Ok(())
    }
}

fn groups(control: &Control, processor: &Processor) -> Vec<Group> {
    let Control::Alu(clause) = control else { return Vec::new() };
    let (mut end, mut was_relative) = (0, false);
    let prepare = |group: &[Alu]| {
        let (start, is_relative) = (end, group.iter().any(Alu::uses_address_register));
        end += group.len();
        let follows_relative_access = std::mem::replace(&mut was_relative, is_relative) || is_relative;
        let slots = assign_slots(group, processor).expect("the program was checked");
        Group { range: start..end, slots, follows_relative_access }
    };
    clause.groups().map(prepare).collect()
}

/// The registers that a control-flow instruction and its clause name, each with its group or fetch.
fn registers(control: &Control) -> Vec<(Option<usize>, u8)> {
    let of_alu = |instruction: &Alu| {
        let read = instruction.operands().filter_map(|operand| match operand {
            Operand::Gpr(gpr, _) | Operand::Relative(gpr, _) => Some(gpr),
            _ => None,
        });
        read.chain(instruction.destination.write.then_some(instruction.destination.gpr)).max()
    };
    match control {
        Control::Alu(clause) => {
            let highest = clause.groups().map(|group| group.iter().filter_map(of_alu).max().unwrap_or(0));
            highest.enumerate().map(|(index, gpr)| (Some(index), gpr)).collect()
        }
        Control::Fetch(clause) => {
            let highest = clause.fetches.iter().map(|fetch| fetch.source.max(fetch.destination));
            highest.enumerate().map(|(index, gpr)| (Some(index), gpr)).collect()
        }
        Control::Export(export) => vec![(None, export.gpr)],
        Control::Rat(write) => vec![(None, write.data.max(write.index))],
        Control::Memory(write) => vec![(None, write.data.max(write.index.unwrap_or(0)))],
        _ => Vec::new(),
    }
}
