//! From Selected SSA to the Machine form: legal operands, exec masks, the memory model and the ABI.

mod assembly;
mod calls;
mod control_flow;
mod entry;
mod exec_plan;
mod instruction;
mod materialize;
mod memory_model;
mod phis;
mod pixel_lanes;
mod stack;
mod strict_modes;
mod waterfall;

use super::allocate::Budget;
use super::convention::{callee_saved, privately_saved};
use super::frame::Frame;
use super::mir::{self, File, Inst, Kind, Label, Operand, Program, Regs, Traits, Unit};
use super::register_set::RegisterSet;
use crate::FunctionPlan;
use crate::select::Bank;
use cranelift_entity::SecondaryMap;
use ranchero_gcn_emit::{Clobbers, Resources, Target};
use ranchero_gcn_isa::{Opcode, Processor};
use ranchero_ir::{Block, EdgeIndices, Error, Function, Name, Op, Result, Value};
use ranchero_passes::analysis::divergence::Divergence;
use smallvec::SmallVec;

pub use assembly::Assembly;

pub struct Lowering<'a> {
    func: &'a Function,
    banks: &'a SecondaryMap<Value, Bank>,
    divergence: &'a Divergence,
    edges: EdgeIndices,
    target: Target,
    processor: &'a Processor,
    plan: &'a FunctionPlan,
    callee_clobbers: &'a [(Name, Clobbers)],
    resources: &'a mut Resources,
    program: Program,
    locations: SecondaryMap<Value, Operand>,
    /// A phi's variable, or an instruction's second result.
    side_registers: SecondaryMap<Value, Option<Regs>>,
    /// Whether anything reads an instruction's second result.
    is_projected: SecondaryMap<Value, bool>,
    exec_plan: SecondaryMap<Block, exec_plan::BlockPlan>,
    masks: SecondaryMap<Block, control_flow::Masks>,
    mask_phis: SecondaryMap<Value, phis::MaskPhi>,
    /// The index of the block that each label names.
    labels: Vec<u32>,
    block: Block,
    /// The block being filled, and the first unit that was made in it.
    current: mir::Block,
    first_unit: Unit,
    /// What is made here may not be there for later code: this is one of the edges that leave `block`, or
    /// runs with other lanes than `block` does.
    has_own_exec: bool,
    pixels: pixel_lanes::PixelLanes,
    strict: strict_modes::StrictModes,
    /// The instruction whose flag is in SCC, and what is in M0.
    scc_holds: Option<Value>,
    m0: instruction::M0State,
    materialized: materialize::Cache,
    entry: entry::EntryState,
    assemblies: Vec<Assembly>,
}

pub fn run(unit: &mut crate::Unit) -> Result<()> {
    let func = &unit.func;
    let Some(divergence) = &unit.select.divergence else {
        return Err(Error::internal(Default::default(), "lowering needs the divergence analysis"));
    };
    let (mut moves_stack, mut has_modes) = (false, func.signature.convention.is_shader());
    let mut is_projected = func.value_table(false);
    for &ranchero_ir::Inst { op, ref args, .. } in
        func.insts().map(|value| &func[value]).filter(|inst| !inst.op.is_machine())
    {
        if op == Op::PROJECT {
            is_projected[args[0]] = true;
        }
        moves_stack |= matches!(op, Op::CALL | Op::STACK_ALLOC | Op::STACK_SAVE);
        has_modes |= (Op::KILL..=Op::INIT_EXEC_FROM_INPUT).contains(&op);
    }
    // Inline assembly may rely on the convention without saying so.
    let (convention, is_private) = (func.signature.convention, unit.plan.is_private && func.inline_assembly.is_empty());
    let callee_saved = File::BOTH.map(|file| match is_private {
        _ if convention.is_entry() => RegisterSet::EMPTY,
        true => privately_saved(file, Budget::new(unit).vgprs),
        false => callee_saved(convention, file),
    });
    let frame = Frame { convention, moves_stack, callee_saved, is_private, ..Frame::default() };
    let entry = entry::EntryState::new(func, unit.kernarg_abi());
    let mut lowering = Lowering {
        func,
        banks: &unit.select.banks,
        divergence,
        edges: EdgeIndices::new(func),
        target: unit.target,
        processor: &unit.target.processor,
        plan: &unit.plan,
        callee_clobbers: &unit.callee_clobbers,
        resources: &mut unit.code.resources,
        program: Program::new(frame, func.values.len()),
        locations: func.value_table(Operand::None),
        side_registers: func.value_table(None),
        is_projected,
        exec_plan: exec_plan::plan(func, divergence),
        masks: SecondaryMap::new(),
        mask_phis: SecondaryMap::new(),
        labels: vec![u32::MAX; func.blocks.len()],
        block: func.entry(),
        current: mir::Block::default(),
        first_unit: 0,
        has_own_exec: false,
        pixels: Default::default(),
        strict: Default::default(),
        scc_holds: None,
        m0: Default::default(),
        materialized: Default::default(),
        entry,
        assemblies: Vec::new(),
    };
    lowering.lower_function(has_modes)?;
    unit.machine.program = lowering.program;
    unit.machine.assemblies = lowering.assemblies;
    Ok(())
}

impl Lowering<'_> {
    fn lower_function(&mut self, has_modes: bool) -> Result<()> {
        self.lay_out_frame()?;
        if has_modes {
            self.strict = strict_modes::StrictModes::new(self.func, self.banks);
            self.begin_pixel_lanes();
        }
        for &block in &self.divergence.order.blocks {
            (self.block, self.has_own_exec) = (block, false);
            self.enter_block(block);
            self.materialized.note_start_of(block, self.first_unit);
            self.current.insts.reserve(self.func[block].insts.len() * 5 / 4 + 4);
            for &value in &self.func[block].insts {
                if has_modes { self.lower_with_modes(value)? } else { self.lower(value)? }
            }
            self.note_edges(block);
        }
        self.program.blocks.push(std::mem::take(&mut self.current));
        for block in &mut self.program.blocks {
            let branches = block.insts.iter_mut().rev().take_while(|inst| matches!(inst.kind, Kind::Branch(_)));
            for label in branches.map(|inst| &mut inst.modifiers).chain(&mut block.lane_successors) {
                *label = self.labels[*label as usize];
            }
        }
        self.set_lds_limit_once();
        self.receive_inputs();
        Ok(())
    }

    fn lower_with_modes(&mut self, value: Value) -> Result<()> {
        self.enter_mode_of(value);
        self.keep_strict_operands(value);
        if self.is_whole_quad() && !self.has_own_exec {
            self.lower_in_quads(value)?
        } else {
            self.lower(value)?
        }
        self.note_lowered(value);
        Ok(())
    }

    fn lower(&mut self, value: Value) -> Result<()> {
        let inst = &self.func[value];
        if let Some(opcode) = Opcode::from_op(inst.op) {
            self.lower_instruction(value, opcode);
            return Ok(());
        }
        match inst.op {
            Op::PHI => self.lower_phi(value),
            Op::COPY | Op::FREEZE => self.lower_copy(value),
            Op::BUILD => self.lower_build(value),
            Op::EXTRACT => self.lower_extract(value),
            Op::PROJECT => self.lower_project(value),
            Op::ACTIVE_LANES => self.locations[value] = Regs::EXEC.into(),
            // An address is made where it is used, and exec is set at the entry.
            Op::SYMBOL | Op::INIT_EXEC | Op::INIT_EXEC_FROM_INPUT => {}
            Op::KILL | Op::DEMOTE => self.lower_kill(value),
            Op::PS_LIVE | Op::LIVE_MASK => self.lower_live_lanes(value),
            Op::SET_INACTIVE => self.lower_set_inactive(value),
            Op::WQM | Op::SOFT_WQM | Op::STRICT_WQM | Op::STRICT_WWM => {
                let result = self.define(value);
                self.copy_value(result, self.bank(value), inst.args[0]);
            }
            Op::END_PROGRAM => self.emit(Opcode::S_ENDPGM, &[], &[]),
            Op::CALL => return self.lower_call(value),
            Op::INLINE_ASM => return self.lower_assembly(value),
            Op::STACK_ALLOC | Op::STACK_SAVE | Op::STACK_RESTORE | Op::FRAME_BASE => self.lower_stack_operation(value),
            Op::FENCE | Op::BARRIER | Op::WAVE_BARRIER => self.lower_synchronization(value),
            Op::TRAP | Op::DEBUG_TRAP => self.lower_trap(value),
            Op::JUMP | Op::BRANCH | Op::RETURN | Op::UNREACHABLE => {
                self.materialized.note_end_of(self.block, self.program.blocks.len());
                return self.terminate(self.block, value);
            }
            _ => return self.lower_input(value),
        }
        Ok(())
    }

    /// A value that needs no move stays where it is, and each user takes it to the file that it needs.
    fn lower_copy(&mut self, value: Value) {
        let arg = self.func[value].args[0];
        let is_floating = self.func[arg].op.is_floating();
        self.locations[value] = match (self.bank(value), self.bank(arg)) {
            (Bank::Scc, _) => return,
            (Bank::Mask, _) => self.mask_operand(arg),
            (_, Bank::Scalar) => self.operand(arg),
            (Bank::Vector, Bank::Vector) => self.operand(arg),
            _ if is_floating => self.operand(arg),
            (bank, _) => {
                let result = self.define(value);
                return self.copy_value(result, bank, arg);
            }
        };
        if self.locations[value] == Regs::EXEC.into() {
            let result = self.define(value);
            self.copy(result, Regs::EXEC.into());
        }
    }

    fn lower_build(&mut self, value: Value) {
        if let Some(dwords) = self.descriptor_dwords(value) {
            self.locations[value] = self.shared_descriptor(dwords).into();
            return;
        }
        let (result, mut offset) = (self.define(value), 0);
        for &arg in &self.func[value].args {
            let count = self.shape(arg).1.min(result.len() - offset);
            let mut source = self.operand(arg);
            // One zero can then be the upper half of many pairs.
            if source == Operand::int(0) && count == 1 && self.program.is_vector(result.into()) {
                source = self.in_file(File::Vector, source, 1).into();
            }
            self.copy(result.part(offset, count), source);
            offset += count;
        }
    }

    /// Selection builds a buffer's descriptor or a sampler beside each access, from constants and a pointer.
    fn descriptor_dwords(&mut self, build: Value) -> Option<[Operand; 4]> {
        let mut dwords = SmallVec::<[Operand; 4]>::new();
        if self.shape(build) != (File::Scalar, 4) {
            return None;
        }
        for &arg in &self.func[build].args {
            let operand = self.operand(arg);
            if self.program.is_vector(operand) || operand.regs().is_some_and(|regs| !regs.is_virtual()) {
                return None;
            }
            dwords.extend((0..self.shape(arg).1).map(|dword| operand.part(dword, 1)));
        }
        dwords.into_inner().ok()
    }

    fn lower_extract(&mut self, value: Value) {
        let (inst, (file, count)) = (&self.func[value], self.shape(value));
        let part = self.operand(inst.args[0]).part(self.func[inst.args[1]].imm as u32, count);
        let is_usable = part.regs().is_none_or(|regs| {
            let start = if regs.is_virtual() { self.program.register(regs.first).regs.first } else { 0 };
            let home = self.program.file(regs.first);
            (regs.first - start).is_multiple_of(home.alignment(count))
                && (home == File::Scalar || file == File::Vector)
                && !regs.overlaps(Regs::EXEC)
        });
        self.locations[value] = part;
        if !is_usable {
            let result = self.define(value);
            self.copy(result, part);
        }
    }

    fn lower_project(&mut self, value: Value) {
        let (tuple, index) = (self.func[value].args[0], self.func[self.func[value].args[1]].imm as usize);
        let location = match self.entry.tuples.get(&tuple) {
            Some(results) => results[index].into(),
            None if index == 0 => self.locations[tuple],
            None => self.side_registers[tuple].map_or(Operand::None, Operand::Regs),
        };
        self.place(value, location);
    }

    /// Lets `value` be `location`, or a copy of it if that is a VGPR and the value is scalar.
    fn place(&mut self, value: Value, location: Operand) {
        self.locations[value] = location;
        if self.bank(value) != Bank::Vector && self.program.is_vector(location) {
            let result = self.define(value);
            self.copy(result, location);
        }
    }

    #[inline]
    fn bank(&self, value: Value) -> Bank {
        self.banks[value]
    }

    #[inline]
    fn shape(&self, value: Value) -> (File, u32) {
        let count = self.func[value].ty.dword_count().max(1);
        match self.bank(value) {
            _ if self.func[value].op.is_floating() => (File::Scalar, count),
            Bank::Vector => (File::Vector, count),
            Bank::Mask => (File::Scalar, 2),
            Bank::Scalar | Bank::Scc => (File::Scalar, count),
        }
    }

    /// Gives the value a new register.
    fn define(&mut self, value: Value) -> Regs {
        let (file, count) = self.shape(value);
        let regs = self.program.new_register(file, count);
        self.locations[value] = regs.into();
        regs
    }

    #[inline]
    fn operand(&mut self, value: Value) -> Operand {
        match self.func[value].op {
            Op::CONST => Operand::bits(self.func[value].imm),
            Op::SYMBOL => self.shared_address(value).into(),
            _ => self.locations[value],
        }
    }

    #[inline]
    fn push(&mut self, inst: Inst) {
        if inst.traits.contains(Traits::WRITES_SCC) {
            self.scc_holds = None;
        }
        self.current.insts.push(inst);
    }

    fn emit(&mut self, opcode: Opcode, defs: &[Regs], uses: &[Operand]) {
        self.push(Inst::new(opcode, defs, uses));
    }

    /// Emits an instruction with one result, in a new register.
    fn compute(&mut self, opcode: Opcode, uses: &[Operand]) -> Regs {
        let (file, count) = instruction::result_shape(opcode.results()[0]);
        let result = self.program.new_register(file, count);
        self.emit(opcode, &[result], uses);
        result
    }

    fn new_label(&mut self) -> Label {
        self.labels.push(u32::MAX);
        Label(self.labels.len() as u32 - 1)
    }

    fn start_block(&mut self, label: Label) {
        if label != Label::of(self.func.entry()) {
            self.program.blocks.push(std::mem::take(&mut self.current));
        }
        self.labels[label.0 as usize] = self.program.blocks.len() as u32;
        self.current.depth = self.divergence.loops.depth(self.block);
        self.first_unit = self.program.unit_count() as Unit;
        self.scc_holds = None;
        self.m0.holds = Operand::None;
    }

    fn add_lane_edge(&mut self, to: Label) {
        self.current.lane_successors.push(to.0);
    }
}
