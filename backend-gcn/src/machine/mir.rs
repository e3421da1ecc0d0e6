//! The Machine form: instructions on virtual registers, in the order of memory.
//!
//! A register is a run of dword *units*, and an operand names any part of one. The physical registers are
//! the first units, numbered as the instruction set numbers them.

use super::frame::Frame;
use ranchero_gcn_isa::{Class, Opcode, Properties, Register as Physical};
use smallvec::SmallVec;
use std::ops::Range;

pub type Unit = u32;
const FIRST_VIRTUAL: Unit = Physical::LIMIT as Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    Scalar,
    Vector,
}

impl File {
    pub const BOTH: [File; 2] = [File::Scalar, File::Vector];

    pub fn first_unit(self) -> Unit {
        self as Unit * Unit::from(Physical::FIRST_VGPR)
    }

    /// Those that the allocator may hand out.
    pub fn physical_units(self) -> Range<Unit> {
        match self {
            File::Scalar => 0..Regs::VCC.units().end,
            File::Vector => self.first_unit()..FIRST_VIRTUAL,
        }
    }

    pub fn alignment(self, count: u32) -> u32 {
        if self == File::Scalar { count.next_power_of_two().min(4) } else { 1 }
    }

    pub fn physical(self, index: u32, count: u32) -> Regs {
        Regs::new(self.first_unit() + index, count)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Regs {
    pub first: Unit,
    pub count: u16,
}

impl Regs {
    pub const VCC: Regs = Regs::of(Physical::VCC);
    pub const EXEC: Regs = Regs::of(Physical::EXEC);
    pub const M0: Regs = Regs::of(Physical::M0);

    #[inline]
    pub const fn new(first: Unit, count: u32) -> Regs {
        Regs { first, count: count as u16 }
    }

    pub const fn of(register: Physical) -> Regs {
        Regs::new(register.first as Unit, register.count as u32)
    }

    #[inline]
    pub fn len(self) -> u32 {
        self.count.into()
    }

    #[inline]
    pub fn units(self) -> Range<Unit> {
        self.first..self.first + self.len()
    }

    #[inline]
    pub fn part(self, offset: u32, count: u32) -> Regs {
        Regs::new(self.first + offset, count)
    }

    #[inline]
    pub fn is_virtual(self) -> bool {
        self.first >= FIRST_VIRTUAL
    }

    pub fn overlaps(self, other: Regs) -> bool {
        self.first < other.units().end && other.first < self.units().end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Left out, fixed by the opcode, or undefined.
    None,
    Regs(Regs),
    /// The low and the high dword.
    Constant([u32; 2]),
}

impl Operand {
    pub fn bits(bits: u64) -> Operand {
        Operand::Constant([bits as u32, (bits >> 32) as u32])
    }

    pub fn int(value: i32) -> Operand {
        Operand::bits(i64::from(value) as u64)
    }

    #[inline]
    pub fn regs(self) -> Option<Regs> {
        if let Operand::Regs(regs) = self { Some(regs) } else { None }
    }

    #[inline]
    pub fn constant(self) -> Option<u64> {
        if let Operand::Constant([low, high]) = self { Some(u64::from(high) << 32 | u64::from(low)) } else { None }
    }

    /// `count` dwords from the dword `offset`.
    pub fn part(self, offset: u32, count: u32) -> Operand {
        match self {
            Operand::Regs(regs) => regs.part(offset, count).into(),
            Operand::Constant(dwords) if count == 1 => Operand::Constant([dwords[offset.min(1) as usize], 0]),
            _ => self,
        }
    }
}

impl From<Regs> for Operand {
    #[inline]
    fn from(regs: Regs) -> Operand {
        Operand::Regs(regs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Op(Opcode),
    /// To the block whose index is in `modifiers`. Branches end their block, and the last is unconditional.
    Branch(Opcode),
    /// Between registers of one file.
    Copy,
    /// Starts a live range and does nothing.
    Undefined,
    Nop,
    /// The address of the symbol numbered in `modifiers`.
    Address,
    /// Moves an SGPR to or from the spill lane numbered in `modifiers`.
    SaveLane,
    LoadLane,
    /// Where an entry function sets up its scratch memory, if it turns out to need any.
    SetUpScratch,
    /// The inline assembly numbered in `modifiers`.
    Assembly,
    Return,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        const CALL = 1;
        /// No result may share a register with a source.
        const EARLY_CLOBBER = 1 << 1;
        const READS_SCC = 1 << 2;
        const WRITES_SCC = 1 << 3;
        const READS_M0 = 1 << 4;
        /// The scheduler moves nothing across it.
        const FENCE = 1 << 5;
        /// Stores or loads a spill slot, which nothing else reaches, or restores exec after that.
        const SPILL = 1 << 6;
        /// The last of a run of loads. Its further sources are their addresses, which its result must not overwrite.
        const ENDS_CLAUSE = 1 << 7;
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub traits: Traits,
    pub def_count: u8,
    pub modifiers: u32,
    pub access: Option<ranchero_ir::AccessId>,
    /// The results but SCC, then the sources as the opcode lists them, then any more that it must find live.
    pub operands: SmallVec<[Operand; 5]>,
}

impl Inst {
    #[inline]
    pub fn pseudo(kind: Kind, defs: &[Regs], uses: &[Operand]) -> Inst {
        let mut operands = SmallVec::new();
        defs.iter().for_each(|&def| operands.push(Operand::Regs(def)));
        uses.iter().for_each(|&source| operands.push(source));
        Inst { kind, traits: Traits::empty(), def_count: defs.len() as u8, modifiers: 0, access: None, operands }
    }

    #[inline]
    pub fn new(opcode: Opcode, defs: &[Regs], uses: &[Operand]) -> Inst {
        let mut inst = Inst::pseudo(Kind::Op(opcode), defs, uses);
        let last_source = opcode.sources().last().map(|slot| slot.class);
        let has_effect = Properties::SIDE_EFFECTS | Properties::WRITES_EXEC | Properties::JUMPS | Properties::CALLS;
        inst.traits.set(Traits::WRITES_SCC, opcode.results().last().is_some_and(|slot| slot.class == Class::Scc));
        inst.traits.set(Traits::READS_SCC, last_source == Some(Class::Scc));
        inst.traits.set(Traits::READS_M0, last_source == Some(Class::M0));
        inst.traits.set(Traits::EARLY_CLOBBER, opcode.has(Properties::EARLY_CLOBBER));
        inst.traits.set(Traits::FENCE, opcode.has(has_effect) || defs.first() == Some(&Regs::EXEC));
        inst
    }

    #[must_use]
    pub fn with_modifiers(self, modifiers: u32) -> Inst {
        Inst { modifiers, ..self }
    }

    #[must_use]
    pub fn with_traits(self, traits: Traits) -> Inst {
        Inst { traits: self.traits | traits, ..self }
    }

    #[inline]
    pub fn opcode(&self) -> Option<Opcode> {
        if let Kind::Op(opcode) = self.kind { Some(opcode) } else { None }
    }

    #[inline]
    pub fn sources(&self) -> &[Operand] {
        &self.operands[self.def_count as usize..]
    }

    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = Regs> + Clone {
        self.operands[..self.def_count as usize].iter().filter_map(|operand| operand.regs())
    }

    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = Regs> + Clone {
        self.sources().iter().filter_map(|operand| operand.regs())
    }

    /// Keeps more registers live up to it than its opcode lists.
    pub fn add_unlisted_reads(&mut self, reads: impl IntoIterator<Item = Operand>) {
        let listed = usize::from(self.def_count) + self.opcode().map_or(0, |opcode| opcode.sources().len());
        self.operands.resize(listed.max(self.operands.len()), Operand::None);
        self.operands.extend(reads);
    }

    /// The target and the source.
    #[inline]
    pub fn as_copy(&self) -> Option<(Regs, Regs)> {
        if self.kind == Kind::Copy { self.operands[0].regs().zip(self.operands[1].regs()) } else { None }
    }

    #[inline]
    pub fn is_constant_move(&self) -> bool {
        matches!(self.kind, Kind::Op(Opcode::S_MOV_B32 | Opcode::S_MOV_B64 | Opcode::V_MOV_B32))
            && matches!(self.operands[..], [_, Operand::Constant(_)])
            && self.modifiers == 0
    }
}

/// Names a block before its index is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

impl Label {
    pub fn of(block: ranchero_ir::Block) -> Label {
        Label(block.as_u32())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    /// How many loops are around it.
    pub depth: u32,
    /// Where a lane goes next, which the wave may not.
    pub lane_successors: SmallVec<[u32; 2]>,
}

impl Block {
    pub fn wave_successors(&self) -> impl Iterator<Item = u32> {
        self.insts.iter().rev().take_while(|inst| matches!(inst.kind, Kind::Branch(_))).map(|inst| inst.modifiers)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub regs: Regs,
    pub file: File,
    /// Written in more than one block, as a phi's variable is.
    pub is_variable: bool,
    /// It is not spilled.
    pub is_temporary: bool,
    /// A temporary that holds a spilled value. Reuse and scheduling may lengthen its life, so it is spilled as a last resort.
    pub is_holder: bool,
    /// Its inactive lanes are written too, so only others of its kind may share its VGPRs.
    pub is_whole_wave: bool,
    /// How many instructions would be shorter if it were VCC.
    pub vcc_gain: u16,
}

impl Register {
    pub fn alignment(&self) -> u32 {
        self.file.alignment(self.regs.len())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub blocks: Vec<Block>,
    pub frame: Frame,
    registers: Vec<Register>,
    /// The index in `registers` of each virtual unit's register.
    owners: Vec<u32>,
}

impl Program {
    pub fn new(frame: Frame, capacity: usize) -> Self {
        let (registers, owners) = (Vec::with_capacity(capacity), Vec::with_capacity(2 * capacity));
        Program { blocks: Vec::new(), frame, registers, owners }
    }

    pub fn unit_count(&self) -> usize {
        FIRST_VIRTUAL as usize + self.owners.len()
    }

    #[inline]
    pub fn new_register(&mut self, file: File, count: u32) -> Regs {
        let regs = Regs::new(self.unit_count() as Unit, count);
        (0..count).for_each(|_| self.owners.push(self.registers.len() as u32));
        self.registers.push(Register {
            regs,
            file,
            is_variable: false,
            is_temporary: false,
            is_holder: false,
            is_whole_wave: false,
            vcc_gain: 0,
        });
        regs
    }

    pub fn new_variable(&mut self, file: File, count: u32) -> Regs {
        let regs = self.new_register(file, count);
        self.register_mut(regs.first).is_variable = true;
        regs
    }

    pub fn new_temporary(&mut self, file: File, count: u32) -> Regs {
        let regs = self.new_register(file, count);
        self.register_mut(regs.first).is_temporary = true;
        regs
    }

    /// The register of a virtual unit.
    #[inline]
    pub fn register(&self, unit: Unit) -> &Register {
        &self.registers[self.owners[(unit - FIRST_VIRTUAL) as usize] as usize]
    }

    pub fn register_mut(&mut self, unit: Unit) -> &mut Register {
        &mut self.registers[self.owners[(unit - FIRST_VIRTUAL) as usize] as usize]
    }

    pub fn virtual_registers(&self) -> impl Iterator<Item = &Register> {
        self.registers.iter()
    }

    pub fn virtual_units(&self, file: File) -> impl Iterator<Item = Unit> {
        self.virtual_registers()
            .filter(move |register| register.file == file)
            .flat_map(|register| register.regs.units())
    }

    /// The special registers, such as exec, are among the scalar ones.
    pub fn units(&self, file: File) -> impl Iterator<Item = Unit> {
        (file.first_unit()..File::Vector.first_unit().max(file.physical_units().end)).chain(self.virtual_units(file))
    }

    #[inline]
    pub fn file(&self, unit: Unit) -> File {
        match unit {
            FIRST_VIRTUAL.. => self.register(unit).file,
            _ if unit >= File::Vector.first_unit() => File::Vector,
            _ => File::Scalar,
        }
    }

    #[inline]
    pub fn is_vector(&self, operand: Operand) -> bool {
        operand.regs().is_some_and(|regs| self.file(regs.first) == File::Vector)
    }

    /// Along the edges that keep the file's registers live.
    pub fn predecessors(&self, file: File) -> Vec<SmallVec<[u32; 4]>> {
        let mut predecessors = vec![SmallVec::new(); self.blocks.len()];
        for (index, block) in (0..).zip(&self.blocks) {
            let mut add = |to: u32| predecessors[to as usize].push(index);
            match file {
                File::Scalar => block.wave_successors().for_each(add),
                File::Vector => block.lane_successors.iter().for_each(|&to| add(to)),
            }
        }
        predecessors
    }
}
