//! The machine form: instructions on virtual registers of one dword each.
//!
//! Lowering makes it, in SSA form but for the variables that carry the operands of phis. Coalescing merges
//! registers, and scheduling orders each block into groups and clauses and gives every register its channel.

use crate::structure::Step;
use cranelift_entity::{PrimaryMap, entity_impl, packed_option::PackedOption};
use ranchero_ir::Block;
use ranchero_r600_isa::{self as isa, Channel, Destination, FetchFrom, Opcode, OpcodeFlags, Scale};
use smallvec::SmallVec;
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reg(u32);
entity_impl!(Reg, "r");

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tuple(u32);
entity_impl!(Tuple, "tuple");

#[derive(Clone, Copy, Default)]
pub struct RegInfo {
    pub channel: Option<Channel>,
    pub tuple: PackedOption<Tuple>,
    /// Before coalescing: it is written at the end of each predecessor of the one block that reads it.
    pub is_phi_input: bool,
}

/// Registers that must be channels of one hardware register.
#[derive(Clone, Copy, Default)]
pub struct TupleInfo {
    pub members: [PackedOption<Reg>; 4],
    /// Where the hardware puts an input.
    pub gpr: Option<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Reg(Reg),
    Fixed(isa::Operand),
}

impl Operand {
    pub fn immediate(bits: u32) -> Operand {
        Operand::Fixed(isa::Operand::immediate(bits))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Source {
    pub operand: Operand,
    pub negate: bool,
    pub absolute: bool,
}

impl Source {
    #[inline]
    pub fn reg(&self) -> Option<Reg> {
        if let Operand::Reg(reg) = self.operand { Some(reg) } else { None }
    }
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Source {
        Source { operand, negate: false, absolute: false }
    }
}

impl From<Reg> for Source {
    fn from(reg: Reg) -> Source {
        Operand::Reg(reg).into()
    }
}

impl From<isa::Operand> for Source {
    fn from(operand: isa::Operand) -> Source {
        Operand::Fixed(operand).into()
    }
}

/// What happens to an ALU operation's result.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Output {
    pub clamp: bool,
    pub scale: Scale,
    /// The element of a private array that it goes to, in place of a register.
    pub element: Option<Destination>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Until scheduling, one that indexes an array has the index as a further source.
    Alu(Output),
    /// Until scheduling: has sources and a result for each slot from X on.
    Wide(Output),
    /// Until coalescing: gives a register any value.
    Undefine,
    /// The channels in it are filled in from the sources' registers. Its results are the lanes that it reads.
    Fetch(FetchFrom),
    /// The index, then the data.
    Rat {
        rat: u8,
    },
    /// The data, then the index if there is one.
    Memory {
        base: u16,
        last: u16,
    },
    Export {
        kind: isa::ExportKind,
        base: u16,
        swizzle: isa::Swizzle,
    },
    Stream {
        base: u16,
    },
    Fence,
}

/// Memories that do not overlap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Global,
    Local,
    Scratch,
    /// The private arrays in this channel.
    Arrays(Channel),
}

impl Memory {
    pub const COUNT: usize = 7;

    pub fn index(self) -> usize {
        match self {
            Memory::Global => 0,
            Memory::Local => 1,
            Memory::Scratch => 2,
            Memory::Arrays(channel) => 3 + channel.index(),
        }
    }
}

/// What an instruction may not pass, apart from the registers' own dependences.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Free,
    Reads(Memory),
    Writes(Memory),
    /// As if it wrote global and local memory.
    Barrier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Issue {
    SameGroup,
    NewGroup,
    NewClause,
}

#[derive(Clone)]
pub struct Inst {
    pub opcode: Opcode,
    pub kind: Kind,
    pub results: [PackedOption<Reg>; 4],
    pub sources: SmallVec<[Source; 3]>,
    pub order: Order,
    /// Earlier writes to its memory must have been acknowledged.
    pub waits: bool,
    pub issue: Issue,
    /// After scheduling: the channel of an ALU operation's result, even if nothing is written.
    pub channel: Channel,
}

impl Inst {
    #[inline]
    pub fn new(opcode: Opcode, kind: Kind, result: Option<Reg>, sources: &[Source]) -> Inst {
        let mut results = [PackedOption::default(); 4];
        results[0] = result.into();
        let (order, issue) = (Order::Free, Issue::NewGroup);
        let sources = SmallVec::from_slice(sources);
        Inst { opcode, kind, results, sources, order, waits: false, issue, channel: Channel::X }
    }

    #[inline]
    pub fn alu(opcode: Opcode, result: Option<Reg>, sources: &[Source]) -> Inst {
        Inst::new(opcode, Kind::Alu(Output::default()), result, sources)
    }

    pub fn copy(to: Reg, from: impl Into<Source>) -> Inst {
        Inst::alu(Opcode::MOV, Some(to), &[from.into()])
    }

    /// The register or constant that a plain move reads.
    #[inline]
    pub fn moved(&self) -> Option<Operand> {
        let [Source { operand, negate: false, absolute: false }] = self.sources[..] else { return None };
        let is_plain = self.opcode == Opcode::MOV && self.kind == Kind::Alu(Output::default());
        (is_plain && self.order == Order::Free).then_some(operand)
    }

    /// The registers that a copy writes and reads.
    #[inline]
    pub fn as_copy(&self) -> Option<(Reg, Reg)> {
        self.moved().and_then(|from| self.results[0].expand().zip(Source::from(from).reg()))
    }

    #[inline]
    pub fn written(&self) -> impl Iterator<Item = Reg> + '_ {
        self.results.iter().filter_map(|result| result.expand())
    }

    #[inline]
    pub fn read(&self) -> impl Iterator<Item = Reg> + '_ {
        self.sources.iter().filter_map(Source::reg)
    }

    pub fn is_alu(&self) -> bool {
        matches!(self.kind, Kind::Alu(_) | Kind::Wide(_))
    }

    /// Decides the `if` that follows its block.
    pub fn is_branch(&self) -> bool {
        self.opcode.flags().contains(OpcodeFlags::SETS_PREDICATE)
    }
}

#[derive(Clone, Default)]
pub struct BlockData {
    pub insts: Vec<Inst>,
    /// In the graph that each lane follows. The test of a guard is a block with none.
    pub predecessors: SmallVec<[Block; 2]>,
    pub loop_depth: u32,
    pub live_out: Vec<Reg>,
}

#[derive(Clone, Default)]
pub struct Mir {
    /// In the order of the steps, where each `if` follows the block that tests its condition.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub steps: Vec<Step>,
    pub regs: PrimaryMap<Reg, RegInfo>,
    pub tuples: PrimaryMap<Tuple, TupleInfo>,
    /// Holds the label of each lane's target. It lives from its first mention to its last.
    pub label: Option<Reg>,
    pub scratch_rows: u32,
    /// From coalescing on: the most dwords that are live at once, in the order that lowering gave.
    pub peak_pressure: u32,
}

impl Mir {
    pub fn new_reg(&mut self, channel: Option<Channel>) -> Reg {
        self.regs.push(RegInfo { channel, ..RegInfo::default() })
    }

    /// Ties registers, which have different channels, to one hardware register.
    pub fn join(&mut self, members: impl IntoIterator<Item = Reg>, gpr: Option<u8>) {
        let members: SmallVec<[Reg; 4]> = members.into_iter().collect();
        if members.len() > 1 || gpr.is_some() {
            let tuple = self.tuples.push(TupleInfo { gpr, ..TupleInfo::default() });
            for reg in members {
                self.regs[reg].tuple = tuple.into();
                self.tuples[tuple].members[self.regs[reg].channel.unwrap_or_default().index()] = reg.into();
            }
        }
    }

    fn write_reg(&self, f: &mut fmt::Formatter, reg: Reg) -> fmt::Result {
        write!(f, " {reg}")?;
        self.regs[reg].channel.map_or(Ok(()), |channel| write!(f, ".{}", channel.letter()))
    }

    fn write_inst(&self, f: &mut fmt::Formatter, inst: &Inst) -> fmt::Result {
        f.write_str(["      ", "    | ", "    ="][inst.issue as usize])?;
        inst.written().try_for_each(|reg| self.write_reg(f, reg))?;
        write!(f, " <- {}", inst.opcode.name())?;
        for source in &inst.sources {
            f.write_str(
                ["", " neg", " abs", " neg abs"][usize::from(source.negate) + 2 * usize::from(source.absolute)],
            )?;
            match source.operand {
                Operand::Reg(reg) => self.write_reg(f, reg)?,
                Operand::Fixed(operand) => write!(f, " {operand:?}")?,
            }
        }
        writeln!(f)
    }
}

impl fmt::Display for Mir {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.steps.iter().try_for_each(|step| match *step {
            Step::Code(block) => {
                writeln!(f, "{block}:")?;
                self.blocks[block].insts.iter().try_for_each(|inst| self.write_inst(f, inst))
            }
            _ => writeln!(f, "{step:?}"),
        })
    }
}
