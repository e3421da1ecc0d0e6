//! From the Machine form and its assignment to the Allocated form: copies become moves, and the function
//! gets its prologue and epilogue.

pub mod branches;
mod prologue;
pub mod repeated_moves;
pub mod shrink;

use super::allocate::Assignment;
use super::frame::LANES;
use super::lower::Assembly;
use super::mir::{self, File, Kind, Program, Regs, Traits};
use super::register_set::RegisterSet;
use crate::Unit;
use ranchero_gcn_emit::{Clobbers, CodeBlock, Item, Target};
use ranchero_gcn_isa::{Format, Inst, Modifiers, Opcode, Operand, Register, Statement};
use ranchero_ir::{AddressSpace, Function, Result};

struct Writer<'a> {
    func: &'a Function,
    target: Target,
    program: &'a Program,
    assignment: &'a Assignment,
    assemblies: &'a [Assembly],
    saves: prologue::Saves,
    blocks: Vec<CodeBlock>,
    items: Vec<Item>,
    /// The index in `blocks` of each block of the program, and then of each label of inline assembly.
    labels: Vec<u32>,
}

pub fn run(unit: &mut Unit) -> Result<()> {
    let state = std::mem::take(&mut unit.machine);
    let (program, assignment) = (&state.program, &state.assignment);
    let saves = prologue::Saves::new(program, assignment)?;
    let resources = &mut unit.code.resources;
    (resources.scratch_bytes, resources.clobbers) = (saves.frame_bytes, saves.clobbers);
    // Inline assembly may make calls of its own.
    if !unit.func.inline_assembly.is_empty() {
        resources.clobbers = Clobbers::UNKNOWN;
    }
    (resources.sgpr_spills, resources.vgpr_spills) = (program.frame.spill_lanes, program.frame.spill_dwords);
    if program.frame.uses_scratch && program.frame.convention.is_entry() {
        resources.inputs |= ranchero_gcn_emit::Inputs::SCRATCH_WAVE_OFFSET;
    }
    let (func, target, assemblies) = (&unit.func, unit.target, &state.assemblies[..]);
    let labels = vec![0; program.blocks.len()];
    let mut writer =
        Writer { func, target, program, assignment, assemblies, saves, blocks: Vec::new(), items: Vec::new(), labels };
    writer.prologue();
    for (index, block) in program.blocks.iter().enumerate() {
        writer.labels[index] = writer.blocks.len() as u32;
        writer.items.reserve(block.insts.len());
        for inst in &block.insts {
            writer.write(inst)?;
        }
        writer.end_block();
    }
    branches::retarget(&mut writer.blocks, &writer.labels);
    unit.code.blocks = writer.blocks;
    unit.code.symbols = func.symbols.values().cloned().collect();
    Ok(())
}

/// For each file: the registers that are written, and those that are read or written.
fn touched_registers(program: &Program, assignment: &Assignment) -> [[RegisterSet; 2]; 2] {
    let mut touched = [[RegisterSet::EMPTY; 2]; 2];
    for inst in program.blocks.iter().flat_map(|block| &block.insts) {
        let place = |regs: Regs| physical(program, assignment, regs);
        let writes = inst.as_copy().is_none_or(|(to, from)| place(to) != place(from));
        for (regs, is_written) in inst.defs().map(|regs| (regs, writes)).chain(inst.uses().map(|regs| (regs, false))) {
            let (file, register) = (program.file(regs.first), place(regs));
            let registers = RegisterSet::range(register.index()..register.index() + regs.len());
            touched[file as usize][usize::from(!is_written)..].iter_mut().for_each(|set| *set |= registers);
        }
    }
    touched
}

/// A register that nothing writes has no assignment, and any will do.
#[inline]
fn physical(program: &Program, assignment: &Assignment, regs: Regs) -> Register {
    let first = match assignment[regs.first as usize] {
        u16::MAX => program.file(regs.first).first_unit() as u16,
        first => first,
    };
    Register { first, count: regs.count as u8 }
}

impl Writer<'_> {
    #[inline]
    fn register(&self, regs: Regs) -> Register {
        physical(self.program, self.assignment, regs)
    }

    #[inline]
    fn operand(&self, operand: mir::Operand) -> Operand {
        match operand {
            mir::Operand::Regs(regs) => self.register(regs).into(),
            _ => operand.constant().map_or(Operand::None, Operand::Constant),
        }
    }

    fn emit(&mut self, opcode: Opcode, results: &[Register], sources: &[Operand]) {
        self.items.push(Item::Inst(Inst::new(opcode, results, sources)));
    }

    fn end_block(&mut self) {
        self.blocks.push(CodeBlock { items: std::mem::take(&mut self.items) });
    }

    fn assembly(&mut self, inst: &mir::Inst) -> Result<()> {
        let operands: Vec<Operand> = inst.operands.iter().map(|&operand| self.operand(operand)).collect();
        let assembly = self.assemblies[inst.modifiers as usize].assemble(&operands, &self.target.processor)?;
        let first_label = self.labels.len() as u32;
        self.labels.resize(self.labels.len() + assembly.labels.len(), 0);
        for statement in assembly.statements {
            let next = match statement {
                Statement::Label(label) => first_label + label.0,
                Statement::Inst(inst) => {
                    let Some(label) = inst.label() else {
                        self.items.push(Item::Inst(inst));
                        continue;
                    };
                    self.items.push(Item::Branch { opcode: inst.opcode, target: first_label + label.0 });
                    self.labels.push(0);
                    self.labels.len() as u32 - 1
                }
            };
            if !matches!(self.items.last(), Some(Item::Branch { opcode: Opcode::S_BRANCH, .. })) {
                self.items.push(Item::Branch { opcode: Opcode::S_BRANCH, target: next });
            }
            self.end_block();
            self.labels[next as usize] = self.blocks.len() as u32;
        }
        Ok(())
    }

    fn write(&mut self, inst: &mir::Inst) -> Result<()> {
        let first = inst.operands.first().and_then(|operand| operand.regs()).map(|regs| self.register(regs));
        match (inst.kind, first) {
            (Kind::Op(opcode), _) => self.instruction(opcode, inst),
            (Kind::Branch(opcode), _) => self.items.push(Item::Branch { opcode, target: inst.modifiers }),
            (Kind::Copy, _) => {
                if let Some((to, from)) =
                    inst.as_copy().filter(|(_, from)| self.assignment[from.first as usize] != u16::MAX)
                {
                    self.copy(self.register(to), self.register(from));
                }
            }
            (Kind::Address, Some(pair)) => {
                self.items.push(Item::Address { sgpr: pair.first as u8, symbol: inst.modifiers, addend: 0 });
            }
            (Kind::SaveLane, Some(sgpr)) => self.save_lane(sgpr, inst.modifiers),
            (Kind::LoadLane, Some(sgpr)) => self.load_lane(sgpr, inst.modifiers),
            (Kind::SetUpScratch, _) => self.set_up_scratch(),
            (Kind::Assembly, _) => return self.assembly(inst),
            (Kind::Return, _) => self.epilogue(),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, opcode: Opcode, inst: &mir::Inst) {
        let (mut results, mut sources) = ([Register::SCC; 2], [Operand::None; 4]);
        let result_count = if inst.traits.contains(Traits::CALL) { 1 } else { usize::from(inst.def_count) };
        results.iter_mut().zip(inst.defs()).for_each(|(result, regs)| *result = self.register(regs));
        let listed = inst.sources().iter().take(opcode.sources().len());
        sources.iter_mut().zip(listed).for_each(|(source, &operand)| *source = self.operand(operand));
        let encoded = Inst::new(opcode, &results[..result_count], &sources).with_modifiers(Modifiers(inst.modifiers));
        let is_global = |id| !matches!(self.func.accesses[id].space, AddressSpace::FLAT);
        let is_in_order = opcode.format() == Format::Flat && inst.access.is_some_and(is_global);
        self.items.push(if is_in_order { Item::GlobalAccess(encoded) } else { Item::Inst(encoded) });
    }

    /// The two may overlap.
    fn copy(&mut self, to: Register, from: Register) {
        let is_paired = !to.is_vgpr() && (to.first | from.first | u16::from(to.count)).is_multiple_of(2);
        let (opcode, step) = match to.is_vgpr() {
            _ if to == from => return,
            true => (Opcode::V_MOV_B32, 1),
            false if is_paired => (Opcode::S_MOV_B64, 2),
            false => (Opcode::S_MOV_B32, 1),
        };
        for done in (0..u32::from(to.count)).step_by(step as usize) {
            let offset = if to.first < from.first { done } else { u32::from(to.count) - step - done };
            self.emit(opcode, &[to.part(offset, step)], &[from.part(offset, step).into()]);
        }
    }

    fn lane(&self, slot: u32) -> (Register, Operand) {
        let vgpr = self.saves.lane_vgprs[(slot / LANES) as usize];
        (self.register(File::Vector.physical(vgpr, 1)), Operand::Constant((slot % LANES).into()))
    }

    fn save_lane(&mut self, sgpr: Register, slot: u32) {
        let (vgpr, lane) = self.lane(slot);
        self.emit(Opcode::V_WRITELANE_B32, &[vgpr], &[sgpr.into(), lane]);
    }

    fn load_lane(&mut self, sgpr: Register, slot: u32) {
        let (vgpr, lane) = self.lane(slot);
        self.emit(Opcode::V_READLANE_B32, &[sgpr], &[vgpr.into(), lane]);
    }
}
