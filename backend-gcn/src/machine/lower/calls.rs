//! Calls, returns and traps. Arguments are copied to physical registers just before a call and results from
//! them just after, and the allocator removes the copies where it can.

use super::Lowering;
use crate::machine::convention::{
    self, Arguments, PACKED_WORKITEM_IDS, Place, RETURN_ADDRESS, STACK_POINTER, WORKITEM_IDS, callee_saved,
};
use crate::machine::frame::{Direction, PrivateAddress};
use crate::machine::mir::{File, Inst, Kind, Operand, Regs, Traits};
use crate::machine::register_set::RegisterSet;
use ranchero_gcn_emit::{Clobbers, Inputs};
use ranchero_gcn_isa::{Generation, Opcode};
use ranchero_ir::{CallingConvention, Error, Op, Result, SignatureId, SymbolId, Value};

/// A copy of a `byval` argument has this many loads in flight.
const COPY_BATCH: usize = 8;

impl Lowering<'_> {
    pub(super) fn lower_call(&mut self, value: Value) -> Result<()> {
        let inst = &self.func[value];
        let signature = &self.func.signatures[SignatureId::from_u32(inst.imm as u32)];
        if signature.convention.is_entry() {
            return Err(Error::new(inst.location, "a kernel or a shader cannot be called"));
        }
        let callee = &self.func[inst.args[0]];
        let symbol = (callee.op == Op::SYMBOL).then_some(SymbolId::from_u32(callee.imm as u32));
        let name = symbol.map(|symbol| &*self.func.symbols[symbol].name);
        match name {
            Some(name) if self.resources.callees.iter().any(|other| other == name) => {}
            Some(name) => self.resources.callees.push(name.to_owned()),
            None => self.resources.has_indirect_call = true,
        }
        self.note_clobbers(name, signature.convention);
        let arguments = Arguments::new(signature);
        let result_count = signature.result.parts.len() as u32;
        let mut moves = self.pass_arguments(&inst.args[1..], &arguments);
        let result_offset = arguments.returns_in_memory.then(|| self.program.frame.reserve(4 * result_count, 4));
        if let Some(offset) = result_offset {
            moves.push((File::Vector.physical(0, 1), self.frame_address(offset)));
        }
        if signature.convention == CallingConvention::Function && !self.func.signature.convention.is_shader() {
            self.pass_inputs(self.plan.inputs_of_callee(name), &mut moves);
        }
        let mut target = [match symbol {
            Some(symbol) => self.address(symbol.as_u32()).into(),
            None => self.operand(inst.args[0]),
        }];
        let waterfall = self.program.is_vector(target[0]).then(|| self.begin_waterfall(&mut target, &[0]));
        let mut uses = vec![self.in_file(File::Scalar, target[0], 2).into()];
        self.fence();
        for (register, operand) in moves.into_iter().filter(|&(_, operand)| operand != Operand::None) {
            self.copy(register, operand);
            uses.push(register.into());
        }
        let returned = File::Vector.physical(0, if result_offset.is_some() { 0 } else { result_count });
        self.push(
            Inst::new(Opcode::S_SWAPPC_B64, &[RETURN_ADDRESS, returned][..1 + usize::from(returned.count != 0)], &uses)
                .with_traits(Traits::CALL | Traits::WRITES_SCC),
        );
        (self.m0.holds, self.m0.has_other_use) = (Operand::None, true);
        self.materialized.forget();
        let mut results = Vec::new();
        for index in 0..returned.len() {
            results.push(self.program.new_register(File::Vector, 1));
            self.copy(results[index as usize], returned.part(index, 1).into());
        }
        self.fence();
        if let Some(waterfall) = waterfall {
            self.end_waterfall(waterfall);
        }
        if let Some(offset) = result_offset {
            results.extend((0..result_count).map(|index| self.load_from_frame(offset + 4 * index)));
        }
        self.entry.tuples.insert(value, results);
        Ok(())
    }

    fn note_clobbers(&mut self, callee: Option<&str>, convention: CallingConvention) {
        let known =
            callee.and_then(|name| self.callee_clobbers.binary_search_by(|(other, _)| (**other).cmp(name)).ok());
        for file in File::BOTH {
            let clobbers = known.map_or(Clobbers::UNKNOWN, |it| self.callee_clobbers[it].1);
            let written = match file {
                File::Vector => RegisterSet::range(0..clobbers.vgprs),
                File::Scalar => !RegisterSet::range(clobbers.sgprs..convention::SGPR_COUNT),
            };
            let saved = if clobbers.is_private { RegisterSet::EMPTY } else { callee_saved(convention, file) };
            self.program.frame.clobbered_by_calls[file as usize] |= written & !saved;
        }
    }

    /// Stores the stack arguments, and returns the moves to registers.
    fn pass_arguments(&mut self, args: &[Value], arguments: &Arguments) -> Vec<(Regs, Operand)> {
        let outgoing = |offset: u32| PrivateAddress { base: STACK_POINTER.into(), lane_address: None, offset };
        let mut moves = Vec::new();
        for (&arg, &place) in args.iter().zip(&arguments.places) {
            let operand = self.operand(arg);
            match place {
                Place::Register(register) => moves.push((register, operand)),
                Place::Stack(offset) => self.store_private(operand, outgoing(offset)),
                Place::Copied { offset, size, align } => self.copy_argument(operand, outgoing(offset), size, align),
            }
        }
        moves
    }

    /// Private memory is swizzled dword by dword, so no piece may be wider than the source's alignment.
    fn copy_argument(&mut self, pointer: Operand, to: PrivateAddress, size: u32, align: u32) {
        let lane_address = Some(self.in_file(File::Vector, pointer, 1));
        let (from, bytes) = (PrivateAddress { base: Operand::int(0), lane_address, offset: 0 }, align.min(4));
        let offsets: Vec<u32> = (0..size).step_by(bytes as usize).collect();
        for batch in offsets.chunks(COPY_BATCH) {
            let registers: Vec<Regs> = batch.iter().map(|_| self.program.new_register(File::Vector, 1)).collect();
            for (direction, start) in [(Direction::Load, from), (Direction::Store, to)] {
                for (&at, &data) in batch.iter().zip(&registers) {
                    let address = PrivateAddress { offset: start.offset + at, ..start };
                    self.program.access_private_bytes(direction, bytes, data, address, &mut self.current.insts);
                }
            }
        }
    }

    fn pass_inputs(&mut self, wanted: Inputs, moves: &mut Vec<(Regs, Operand)>) {
        self.entry.needs_flat_scratch |= wanted.contains(Inputs::FLAT_SCRATCH_INIT);
        if self.func.signature.convention == CallingConvention::Graphics {
            return;
        }
        for (input, register) in convention::SCALAR_INPUTS.into_iter().filter(|&(input, _)| wanted.contains(input)) {
            moves.push((register, self.input(input).into()));
        }
        let mut packed = None;
        for (dimension, &id) in (0..).zip(&WORKITEM_IDS).filter(|&(_, &id)| wanted.contains(id)) {
            if !self.is_kernel() {
                packed = Some(self.input(Inputs::WORKITEM_ID_X));
                break;
            }
            packed = Some(self.entry_packed_id(id, dimension, packed));
        }
        moves.extend(packed.map(|packed| (File::Vector.physical(PACKED_WORKITEM_IDS, 1), packed.into())));
    }

    /// Adds one dimension's id to those packed so far. That is done once, at the entry, so that one VGPR
    /// lives across the calls and not three.
    fn entry_packed_id(&mut self, id: Inputs, dimension: i32, lower: Option<Regs>) -> Regs {
        let own = self.input(id);
        if dimension == 0 {
            return own;
        }
        if let Some(&(.., packed)) =
            self.entry.packed_ids.iter().find(|&&(other, below, _)| (other, below) == (id, lower))
        {
            return packed;
        }
        let start = self.current.insts.len();
        let mut packed = self.compute(Opcode::V_LSHLREV_B32, &[Operand::int(10 * dimension), own.into()]);
        if let Some(lower) = lower {
            packed = self.compute(Opcode::V_OR_B32, &[lower.into(), packed.into()]);
        }
        self.entry.code.extend(self.current.insts.drain(start..));
        self.entry.packed_ids.push((id, lower, packed));
        packed
    }

    pub(super) fn lower_return(&mut self, value: Value) -> Result<()> {
        let (inst, signature) = (&self.func[value], &self.func.signature);
        let (mut next, mut moves) = ([0, 0], Vec::new());
        for ((index, &arg), part) in (0..).zip(&inst.args).zip(&signature.result.parts) {
            let operand = self.operand(arg);
            if let Some(address) = self.entry.result_address {
                self.store_private(
                    operand,
                    PrivateAddress { base: Operand::int(0), lane_address: Some(address), offset: 4 * index },
                );
                continue;
            }
            let file = if signature.convention.is_shader() && part.ty.is_int() { File::Scalar } else { File::Vector };
            moves.push((file.physical(next[file as usize], 1), operand));
            next[file as usize] += 1;
        }
        if next[0] > self.processor.addressable_sgprs() || next[1] > 256 {
            return Err(Error::new(inst.location, "the shader has more results than there are registers"));
        }
        moves.retain(|&(_, operand)| operand != Operand::None);
        // The SGPRs come last, since they may replace the descriptor that a spilled VGPR is loaded with.
        moves.sort_by_key(|&(register, _)| self.program.file(register.first) == File::Scalar);
        if !moves.is_empty() {
            self.fence();
        }
        moves.iter().for_each(|&(register, operand)| self.copy(register, operand));
        let uses: Vec<Operand> = moves.iter().map(|&(register, _)| register.into()).collect();
        self.push(Inst::pseudo(Kind::Return, &[], &uses).with_traits(Traits::FENCE));
        Ok(())
    }

    /// Only HSA has a trap handler. Before gfx9 it finds the queue in the first SGPRs.
    pub(super) fn lower_trap(&mut self, value: Value) {
        let is_fatal = self.func[value].op == Op::TRAP;
        if !self.target.abi.is_hsa() {
            return if is_fatal {
                self.emit(Opcode::S_ENDPGM, &[], &[])
            };
        }
        let mut uses = Vec::new();
        if is_fatal && self.processor.generation < Generation::Gfx9 && !self.func.signature.convention.is_shader() {
            let (queue, register) = (self.input(Inputs::QUEUE_POINTER), File::Scalar.physical(0, 2));
            self.fence();
            self.copy(register, queue.into());
            uses.push(register.into());
        }
        self.push(Inst::new(Opcode::S_TRAP, &[], &uses).with_modifiers(if is_fatal { 2 } else { 3 }));
    }

    /// Keeps the scheduler from moving anything across this place.
    pub(super) fn fence(&mut self) {
        self.push(Inst::pseudo(Kind::Nop, &[], &[]).with_traits(Traits::FENCE));
    }
}
