//! From the Selected form to the machine form. Vectors dissolve into dwords, constants of every kind become
//! operands, and copies stand wherever a phi or an instruction wants a value in a particular place.
//! Coalescing removes most of those again.

mod alu;
mod graphics;
mod memory;

use crate::Unit;
use crate::mir::{BlockData, Inst, Kind, Mir, Operand, Order, Reg, Source};
use crate::prepare::Frame;
use crate::select::{Pseudo, Selected};
use crate::structure::Step;
use cranelift_entity::{EntityRef, SecondaryMap, packed_option::PackedOption};
use memory::Writes;
use ranchero_ir::{Block, EdgeIndices, Error, Function, Op, Result, Type, Value};
use ranchero_r600_isa::{self as isa, Channel, Opcode, Processor};
use smallvec::SmallVec;

/// Where the hardware puts the work-item's number in its group, and the group's.
const WORKITEM_GPR: u8 = 0;
const WORKGROUP_GPR: u8 = 1;
/// For how many instructions a constant stays in its register in the hope of another use.
const REUSE_DISTANCE: usize = 64;

struct Lowerer<'a> {
    func: &'a Function,
    processor: &'static Processor,
    frame: &'a Frame,
    mir: Mir,
    insts: Vec<Inst>,
    /// Each value's dwords, from `starts[value]` on.
    dwords: Vec<Operand>,
    starts: SecondaryMap<Value, u32>,
    /// A bit for each dword that is extracted, and all bits if the value is used whole.
    used_dwords: SecondaryMap<Value, u8>,
    /// The first of the consecutive registers through which each phi gets its operands.
    phi_inputs: SecondaryMap<Value, PackedOption<Reg>>,
    edges: EdgeIndices,
    inputs: Vec<[Option<Reg>; 4]>,
    /// The constants that this block has put in registers, and where each was last used.
    recent_constants: SmallVec<[(Operand, Reg, usize); 4]>,
    writes: Writes,
    /// Fetched pairs go to XY and ZW in turn.
    uses_upper_pair: bool,
    dot_products: usize,
}

pub fn lower(unit: &Unit) -> Result<Mir> {
    let func = &unit.func;
    let mut lowerer = Lowerer {
        func,
        processor: unit.processor,
        frame: &unit.frame,
        mir: Mir { scratch_rows: unit.frame.scratch_rows, ..Mir::default() },
        insts: Vec::new(),
        dwords: Vec::with_capacity(func.values.len()),
        starts: func.value_table(0),
        used_dwords: used_dwords(func),
        phi_inputs: SecondaryMap::new(),
        edges: EdgeIndices::new(func),
        inputs: Vec::new(),
        recent_constants: SmallVec::new(),
        writes: Writes::of(func),
        uses_upper_pair: false,
        dot_products: 0,
    };
    let (mut places, mut loop_depth) = (func.block_table(Block::new(0)), 0);
    for &step in &unit.structure.steps {
        match step {
            Step::Code(block) => {
                lowerer.block(block)?;
                places[block] = lowerer.end_block(loop_depth);
                continue;
            }
            Step::IfLabel(label) => lowerer.guard(Opcode::PRED_SETE_INT, label, loop_depth),
            Step::IfLabelAbove(label) => lowerer.guard(Opcode::PRED_SETGT_UINT, label, loop_depth),
            Step::Loop => loop_depth += 1,
            Step::EndLoop => loop_depth -= 1,
            _ => {}
        }
        lowerer.mir.steps.push(step);
    }
    let mut mir = lowerer.mir;
    for &block in &func.layout {
        mir.blocks[places[block]].predecessors = func[block].predecessors.iter().map(|&other| places[other]).collect();
    }
    for (gpr, channels) in (0..).zip(lowerer.inputs).filter(|(_, channels)| *channels != [None; 4]) {
        mir.join(channels.into_iter().flatten(), Some(gpr));
    }
    Ok(mir)
}

fn used_dwords(func: &Function) -> SecondaryMap<Value, u8> {
    let mut used = func.value_table(0);
    for inst in func.insts().map(|value| &func[value]) {
        let is_dword = inst.op == Op::EXTRACT && inst.ty.dword_count() == 1;
        let mask = if is_dword { 1 << func[inst.args[1]].imm.min(3) } else { u8::MAX };
        inst.args.iter().for_each(|&arg| used[arg] |= mask);
    }
    used
}

impl Lowerer<'_> {
    fn end_block(&mut self, loop_depth: u32) -> Block {
        self.recent_constants.clear();
        let insts = std::mem::take(&mut self.insts);
        let block = self.mir.blocks.push(BlockData { insts, loop_depth, ..BlockData::default() });
        self.mir.steps.push(Step::Code(block));
        block
    }

    fn label(&mut self) -> Reg {
        let label = self.mir.label.unwrap_or_else(|| self.mir.new_reg(None));
        *self.mir.label.insert(label)
    }

    fn guard(&mut self, test: Opcode, label: u32, loop_depth: u32) {
        let sources = [self.label().into(), Operand::immediate(label).into()];
        self.insts.push(Inst::alu(test, None, &sources));
        self.end_block(loop_depth);
    }

    fn block(&mut self, block: Block) -> Result<()> {
        let func = self.func;
        self.insts.reserve(func[block].insts.len() + 4);
        for &value in &func[block].insts {
            self.starts[value] = self.dwords.len() as u32;
            self.instruction(value)?;
        }
        // The test comes last, whatever was selected after it.
        let test = self.insts.iter().rposition(Inst::is_branch).map(|index| self.insts.remove(index));
        func[block].successors.iter().for_each(|&successor| self.feed_phis(block, successor));
        let is_constant = |&condition: &Value| func[condition].op.is_floating();
        if !func[func.terminator(block)].args.first().is_some_and(is_constant) {
            self.insts.extend(test);
        }
        Ok(())
    }

    fn instruction(&mut self, value: Value) -> Result<()> {
        let inst = &self.func[value];
        let constant = |index: usize| self.func[inst.args[index]].imm as u32;
        match Selected::of(inst.op) {
            Selected::Hardware(opcode) => match opcode.unit() {
                isa::Unit::Alu => self.alu(value, opcode),
                isa::Unit::Lds => self.local(value, opcode),
                isa::Unit::Vertex => self.fetch(value, opcode),
                isa::Unit::Texture => self.texture(value, opcode)?,
                isa::Unit::Rat if opcode != Opcode::STORE_TYPED => self.global_write(value, opcode),
                _ => self.output(value, opcode)?,
            },
            Selected::Pseudo(Pseudo::DotProductOfLanes) => self.dot_product(value, Opcode::DOT4),
            Selected::Pseudo(Pseudo::ReadPrivate | Pseudo::WritePrivate) => self.private(value),
            Selected::Pseudo(Pseudo::SetLabel) => {
                let copy = Inst::copy(self.label(), self.dword(inst.args[0], 0));
                self.insts.push(copy);
            }
            _ => match inst.op {
                Op::PHI => (0..inst.ty.dword_count()).for_each(|lane| {
                    let copy = Inst::copy(self.result(None), self.phi_input(value, lane));
                    self.insts.push(copy);
                }),
                Op::BUILD | Op::COPY => {
                    inst.args.iter().for_each(|&part| self.alias(part, 0, self.func[part].ty.dword_count()))
                }
                Op::EXTRACT => self.alias(inst.args[0], constant(1), inst.ty.dword_count()),
                Op::SYMBOL => self.dwords.push(Operand::Fixed(isa::Operand::Address(inst.imm as u32))),
                Op::CONSTANT_DWORD => {
                    let (buffer, index) = (constant(0) as u8, (constant(1) / 4) as u16);
                    let channel = Channel::from_index(constant(1) as usize);
                    self.dwords.push(Operand::Fixed(isa::Operand::Constant { buffer, index, channel }));
                }
                Op::WORKITEM_ID => self.input(WORKITEM_GPR, constant(0)),
                Op::WORKGROUP_ID => self.input(WORKGROUP_GPR, constant(0)),
                Op::PARAM if inst.ty.dword_count() <= 4 && inst.imm < Processor::GPR_COUNT.into() => {
                    (0..inst.ty.dword_count()).for_each(|lane| self.input(inst.imm as u8, lane))
                }
                Op::PARAM => return Err(Error::new(inst.location, "a shader's input must fit in one register")),
                Op::BARRIER => self.barrier(Inst::alu(Opcode::GROUP_BARRIER, None, &[])),
                Op::FENCE => self.barrier(Inst::new(Opcode::WAIT_ACK, Kind::Fence, None, &[])),
                // There is no debugger to stop for.
                Op::JUMP | Op::BRANCH | Op::RETURN | Op::UNREACHABLE | Op::DEBUG_TRAP => {}
                op => return Err(Error::internal(inst.location, format!("`{op:?}` was left after selection"))),
            },
        }
        Ok(())
    }

    fn barrier(&mut self, inst: Inst) {
        self.insts.push(Inst { order: Order::Barrier, waits: self.writes.are_read_back, ..inst });
    }

    #[inline]
    fn dword(&self, value: Value, lane: u32) -> Operand {
        let inst = &self.func[value];
        match inst.op {
            Op::CONST | Op::UNDEF => Operand::immediate(inst.imm.checked_shr(32 * lane).unwrap_or(0) as u32),
            _ if lane >= inst.ty.dword_count() => Operand::immediate(0),
            _ => self.dwords[(self.starts[value] + lane) as usize],
        }
    }

    fn alias(&mut self, value: Value, first: u32, count: u32) {
        (first..first + count).for_each(|lane| self.dwords.push(self.dword(value, lane)));
    }

    /// A register for the next dword of the value being lowered.
    #[inline]
    fn result(&mut self, channel: Option<Channel>) -> Reg {
        let reg = self.mir.new_reg(channel);
        self.dwords.push(Operand::Reg(reg));
        reg
    }

    fn input(&mut self, gpr: u8, lane: u32) {
        self.inputs.resize(self.inputs.len().max(usize::from(gpr) + 1), [None; 4]);
        let channel = Channel::from_index(lane as usize);
        let slot = &mut self.inputs[usize::from(gpr)][channel.index()];
        self.dwords.push(Operand::Reg(*slot.get_or_insert_with(|| self.mir.new_reg(Some(channel)))));
    }

    /// A copy of the operand, in a register of its own.
    fn copied(&mut self, operand: impl Into<Source>, channel: Option<Channel>) -> Reg {
        let reg = self.mir.new_reg(channel);
        self.insts.push(Inst::copy(reg, operand));
        reg
    }

    fn in_register(&mut self, operand: Operand) -> Reg {
        if let Operand::Reg(reg) = operand {
            return reg;
        }
        let now = self.insts.len();
        self.recent_constants.retain(|&mut (.., used)| used + REUSE_DISTANCE > now);
        if let Some((_, reg, used)) = self.recent_constants.iter_mut().find(|(other, ..)| *other == operand) {
            *used = now;
            return *reg;
        }
        let reg = self.copied(operand, None);
        self.recent_constants.push((operand, reg, now));
        reg
    }

    fn phi_input(&mut self, phi: Value, lane: u32) -> Reg {
        if self.phi_inputs[phi].is_none() {
            self.phi_inputs[phi] = self.mir.regs.next_key().into();
            for _ in 0..self.func[phi].ty.dword_count() {
                let reg = self.mir.new_reg(None);
                self.mir.regs[reg].is_phi_input = true;
            }
        }
        Reg::from_u32(self.phi_inputs[phi].unwrap().as_u32() + lane)
    }

    /// The copies may run on the other edge too: only the phi reads what they write.
    fn feed_phis(&mut self, block: Block, successor: Block) {
        let (func, phis) = (self.func, self.func.phis(successor));
        let edge = self.edges.of(func, block, successor);
        // A phi that feeds another is read before its own input is overwritten, so that the two can share.
        let mut phis = SmallVec::<[Value; 8]>::from_slice(phis);
        phis.sort_by_key(|&phi| func[func[phi].args[edge]].op != Op::PHI);
        for phi in phis {
            let operand = func[phi].args[edge];
            for lane in 0..func[phi].ty.dword_count() {
                let input = self.phi_input(phi, lane);
                self.insts.push(match func[operand].op {
                    // A mask must be all ones or all zeros.
                    Op::UNDEF if func[phi].ty != Type::I1 => Inst::new(Opcode::NOP, Kind::Undefine, Some(input), &[]),
                    _ => Inst::copy(input, self.dword(operand, lane)),
                });
            }
        }
    }
}
