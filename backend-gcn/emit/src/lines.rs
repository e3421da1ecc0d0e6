//! A function as one list of instructions, each with the waits that must come before it.

use crate::{Abi, Code, Item, Target};
use ranchero_gcn_isa::{
    Field, Generation, Inst, Label, Opcode, Operand, Processor, Properties, Register, Relocation, Wait,
};
use ranchero_ir::{CallingConvention, Linkage, Symbol, Visibility};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// See [`Item::GlobalAccess`].
    GlobalAccess,
    /// No instruction, but a place where this much must have finished.
    Wait(Wait),
    /// No instruction, but the last place before a loop. The loop's last block is given.
    BeforeLoop(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    pub inst: Inst,
    pub role: Role,
    pub wait: Wait,
    /// VCC is written to itself first, to bring VCCZ up to date.
    pub refreshes_vccz: bool,
    pub wait_states: u8,
}

impl Line {
    pub fn new(inst: Inst) -> Line {
        Line { inst, role: Role::Plain, wait: Wait::NONE, refreshes_vccz: false, wait_states: 0 }
    }

    fn place(role: Role) -> Line {
        Line { role, ..Line::new(Inst::with_immediate(Opcode::S_NOP, 0)) }
    }

    pub fn is_inst(&self) -> bool {
        matches!(self.role, Role::Plain | Role::GlobalAccess)
    }

    /// Visits what goes before the wait states.
    #[inline]
    pub fn for_each_wait(&self, processor: &Processor, mut visit: impl FnMut(&Inst)) {
        if self.wait != Wait::NONE {
            visit(&Inst::with_immediate(Opcode::S_WAITCNT, self.wait.pack(processor)));
        }
        if self.refreshes_vccz {
            visit(&Inst::new(Opcode::S_MOV_B64, &[Register::VCC], &[Register::VCC.into()]));
        }
    }

    #[inline]
    pub fn for_each_inst(&self, processor: &Processor, mut visit: impl FnMut(&Inst)) {
        self.for_each_wait(processor, &mut visit);
        if self.wait_states != 0 {
            visit(&Inst::with_immediate(Opcode::S_NOP, u32::from(self.wait_states) - 1));
        }
        if self.is_inst() {
            visit(&self.inst);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub(crate) lines: Vec<Line>,
    /// The line that each label stands before. Until branches are relaxed, the labels are the blocks, in order.
    pub(crate) labels: Vec<u32>,
    pub(crate) symbols: Vec<Symbol>,
}

impl Lines {
    pub fn new(code: &Code, target: Target, convention: CallingConvention) -> Lines {
        let mut loop_ends = vec![None; code.blocks.len() + 1];
        for (index, block) in code.blocks.iter().enumerate() {
            let targets = block.items.iter().filter_map(|item| match item {
                Item::Branch { target, .. } => Some(*target),
                Item::Inst(inst) => inst.label().map(|label| label.0),
                _ => None,
            });
            targets
                .filter(|&header| header as usize <= index)
                .for_each(|header| loop_ends[header as usize] = Some(index as u32));
        }
        let capacity = code.blocks.iter().map(|block| block.items.len() + 1).sum::<usize>() + 16;
        let mut out = Lines { lines: Vec::with_capacity(capacity), labels: Vec::new(), symbols: code.symbols.clone() };
        if !convention.is_entry() {
            // A caller waits for nothing but the call's own operands.
            out.lines.push(Line { wait: Wait::ALL, ..Line::place(Role::Wait(Wait::ALL)) });
        }
        for (index, block) in code.blocks.iter().enumerate() {
            out.labels.push(out.lines.len() as u32);
            block.items.iter().for_each(|item| out.add(item, target, convention));
            if !block.items.is_empty() && out.lines.last().is_some_and(|line| line.inst.opcode.has(Properties::JUMPS)) {
                continue;
            }
            let is_last = index + 1 == code.blocks.len();
            // A shader that returns values runs on into code that the driver appends.
            let role = if is_last { Some(Role::Wait(Wait::ALL)) } else { loop_ends[index + 1].map(Role::BeforeLoop) };
            out.lines.extend(role.map(Line::place));
        }
        out
    }

    pub(crate) fn block(&self, block: usize) -> Range<usize> {
        self.labels[block] as usize..self.labels.get(block + 1).map_or(self.lines.len(), |&end| end as usize)
    }

    fn push(&mut self, opcode: Opcode, result: Register, sources: &[Operand]) {
        self.lines.push(Line::new(Inst::new(opcode, &[result], sources)));
    }

    #[inline]
    fn add(&mut self, item: &Item, target: Target, convention: CallingConvention) {
        match *item {
            Item::Inst(inst) if inst.opcode == Opcode::S_WAITCNT => {
                self.lines.push(Line::place(Role::Wait(Wait::unpack(inst.get(Field::IMMEDIATE), &target.processor))));
            }
            Item::Inst(inst) => self.lines.push(Line::new(inst)),
            Item::GlobalAccess(inst) => self.lines.push(Line { role: Role::GlobalAccess, ..Line::new(inst) }),
            Item::Branch { opcode, target } => self.lines.push(branch(opcode, Label(target))),
            Item::Address { sgpr, symbol, addend } => {
                self.add_address(Register::sgpr(sgpr.into(), 2), symbol, addend, target.abi)
            }
            Item::ScratchResource { sgpr } => {
                self.add_scratch_resource(Register::sgpr(sgpr.into(), 4), target, convention)
            }
        }
    }

    fn add_address(&mut self, pair: Register, symbol: u32, addend: i32, abi: Abi) {
        let [low, high] = [0, 1].map(|half| pair.part(half, 1));
        let literal = |relocation, addend| Operand::Symbol { symbol, relocation, addend };
        if matches!(abi, Abi::Mesa | Abi::Pal) {
            self.push(Opcode::S_MOV_B32, low, &[literal(Relocation::Abs32Lo, addend)]);
            return self.push(Opcode::S_MOV_B32, high, &[literal(Relocation::Abs32Hi, addend)]);
        }
        let add = |lines: &mut Lines, [to_low, to_high]: [Operand; 2]| {
            lines.push(Opcode::S_ADD_U32, low, &[low.into(), to_low]);
            lines.push(Opcode::S_ADDC_U32, high, &[high.into(), to_high]);
        };
        let known = &self.symbols[symbol as usize];
        let is_near = known.is_dso_local
            || known.visibility != Visibility::Default
            || matches!(known.linkage, Linkage::Internal | Linkage::Private);
        // The two literals lie 4 and 12 bytes after the address that `s_getpc_b64` gives.
        self.push(Opcode::S_GETPC_B64, pair, &[]);
        if is_near && addend.checked_add(12).is_some() {
            return add(self, [literal(Relocation::Rel32Lo, addend + 4), literal(Relocation::Rel32Hi, addend + 12)]);
        } else if is_near {
            add(self, [literal(Relocation::Rel32Lo, 4), literal(Relocation::Rel32Hi, 12)]);
        } else {
            add(self, [literal(Relocation::GotPcRel32Lo, 4), literal(Relocation::GotPcRel32Hi, 12)]);
            self.push(Opcode::S_LOAD_DWORDX2, pair, &[pair.into()]);
        }
        if addend != 0 {
            add(self, [addend, addend >> 31].map(|half| Operand::Constant((half as u32).into())));
        }
    }

    fn add_scratch_resource(&mut self, resource: Register, target: Target, convention: CallingConvention) {
        let generation = target.processor.generation;
        if target.abi == Abi::Pal {
            // PAL passes the low half of the address of a table, which shares the high half with the code.
            let is_merged = generation >= Generation::Gfx9
                && matches!(convention, CallingConvention::Hull | CallingConvention::Geometry);
            let (table, pointer) = (resource.part(0, 2), Register::sgpr(if is_merged { 8 } else { 0 }, 1));
            let saved = resource.part(2, 1);
            let pointer = if pointer.overlaps(table) {
                self.push(Opcode::S_MOV_B32, saved, &[pointer.into()]);
                saved
            } else {
                pointer
            };
            self.push(Opcode::S_GETPC_B64, table, &[]);
            self.push(Opcode::S_MOV_B32, table.part(0, 1), &[pointer.into()]);
            let offset = if convention == CallingConvention::Compute { 16 } else { 0 };
            let load = Inst::new(Opcode::S_LOAD_DWORDX4, &[resource], &[table.into()]);
            return self.lines.push(Line::new(load.with(Field::SCALAR_OFFSET, offset)));
        }
        let (base, given) = (resource.part(0, 2), Register::sgpr(0, 2).into());
        match (target.abi, convention) {
            (Abi::Mesa, CallingConvention::Compute) => self.push(Opcode::S_MOV_B64, base, &[given]),
            (Abi::Mesa, _) => self.push(Opcode::S_LOAD_DWORDX2, base, &[given]),
            _ => {
                for (word, name) in (0..).zip(["SCRATCH_RSRC_DWORD0", "SCRATCH_RSRC_DWORD1"]) {
                    let literal = Operand::Symbol {
                        symbol: self.symbols.len() as u32,
                        relocation: Relocation::Abs32Lo,
                        addend: 0,
                    };
                    self.symbols.push(Symbol::external(name.into()));
                    self.push(Opcode::S_MOV_B32, resource.part(word, 1), &[literal]);
                }
            }
        }
        // Lanes are interleaved by dwords. Earlier generations also want the element's size and a data format.
        let format = match generation {
            Generation::Gfx6 | Generation::Gfx7 => 0x00e8_f000,
            Generation::Gfx8 => 0x00e8_0000,
            Generation::Gfx9 => 0x00e0_0000,
        };
        self.push(Opcode::S_MOV_B32, resource.part(2, 1), &[Operand::Constant(u32::MAX.into())]);
        self.push(Opcode::S_MOV_B32, resource.part(3, 1), &[Operand::Constant(format)]);
    }
}

pub(crate) fn branch(opcode: Opcode, label: Label) -> Line {
    Line::new(Inst::new(opcode, &[], &[Operand::Label(label)]))
}
