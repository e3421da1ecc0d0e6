//! Lowers loads, stores and atomics, and decides which of them must keep their order or wait for earlier writes.

use super::Lowerer;
use crate::mir::{Inst, Kind, Memory, Operand, Order, Output, Reg, Source};
use crate::prepare::{Array, space};
use crate::select::{Bits, Selected};
use ranchero_ir::{Access, AccessFlags, AddressSpace, Function, Value};
use ranchero_passes::analysis::aliasing::may_alias;
use ranchero_r600_isa::{self as isa, Channel, Destination, FetchFrom, Opcode, OpcodeFlags, RatWrite, Unit, buffer};
use smallvec::SmallVec;

/// More kinds of write than this are taken to touch everything.
const MAX_KINDS_OF_WRITE: usize = 8;

/// What a function writes in global memory.
pub struct Writes {
    kinds: SmallVec<[Access; MAX_KINDS_OF_WRITE]>,
    /// One of its own loads may read that.
    pub are_read_back: bool,
}

impl Writes {
    pub fn of(func: &Function) -> Writes {
        let in_unit = |unit: Unit| {
            let is_in_unit = move |&value: &Value| matches!(Selected::of(func[value].op), Selected::Hardware(opcode) if opcode.unit() == unit && opcode != Opcode::STORE_TYPED);
            func.insts().filter(is_in_unit).map(|value| func.access(value))
        };
        let (anything, mut kinds) = (Access::new(AddressSpace::GLOBAL, 0, 1), SmallVec::new());
        for access in in_unit(Unit::Rat) {
            let kind = Access { bytes: 0, align: 1, ..*access };
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
            if kinds.len() > MAX_KINDS_OF_WRITE {
                kinds = SmallVec::from_slice(&[anything]);
                break;
            }
        }
        let writes = Writes { kinds, are_read_back: false };
        Writes { are_read_back: in_unit(Unit::Vertex).any(|load| writes.may_precede(load)), ..writes }
    }

    fn may_touch(&self, load: &Access) -> bool {
        let is_global = matches!(load.space, AddressSpace::GLOBAL | AddressSpace::FLAT);
        is_global && (!load.is_plain() || self.kinds.iter().any(|write| may_alias(load, write)))
    }

    fn may_precede(&self, load: &Access) -> bool {
        self.may_touch(load) && !load.flags.contains(AccessFlags::UNCLOBBERED)
    }
}

impl Lowerer<'_> {
    pub(super) fn local(&mut self, value: Value, opcode: Opcode) {
        let mut sources: SmallVec<[Source; 3]> =
            self.func[value].args.iter().map(|&arg| self.dword(arg, 0).into()).collect();
        self.fit_constants(&mut sources);
        let result = opcode.flags().contains(OpcodeFlags::RETURNS).then(|| self.result(None));
        let only_reads = sources.len() == 1 && self.func.access(value).is_plain();
        let order = if only_reads { Order::Reads(Memory::Local) } else { Order::Writes(Memory::Local) };
        self.insts.push(Inst { order, ..Inst::alu(opcode, result, &sources) });
    }

    pub(super) fn fetch(&mut self, value: Value, opcode: Opcode) {
        let (inst, access) = (&self.func[value], self.func.access(value));
        let address = self.in_register(self.dword(inst.args[0], 0));
        let (buffer, offset) = (Bits::BUFFER.of(inst) as u8, Bits::OFFSET.of(inst) as u16);
        let from = FetchFrom::Buffer { buffer, channel: Channel::X, offset, signed: Bits::SIGNED.of(inst) != 0 };
        let mut fetch = Inst::new(opcode, Kind::Fetch(from), None, &[address.into()]);
        self.receive_lanes(value, &mut fetch);
        if self.writes.may_touch(access) {
            fetch.order = if access.is_plain() { Order::Reads(Memory::Global) } else { Order::Writes(Memory::Global) };
            fetch.waits = self.writes.may_precede(access);
        }
        self.insts.push(fetch);
    }

    /// Gives a register to each lane that is read. Several lanes share one hardware register.
    pub(super) fn receive_lanes(&mut self, value: Value, fetch: &mut Inst) {
        let (count, used) = (self.func[value].ty.dword_count() as usize, self.used_dwords[value]);
        let used_count = (used & ((1 << count) - 1)).count_ones();
        let may_move = used_count == 2 && used != u8::MAX;
        self.uses_upper_pair ^= may_move;
        let mut next = if may_move && self.uses_upper_pair { 2 } else { 0 };
        for lane in 0..count {
            if used >> lane & 1 == 0 {
                self.dwords.push(Operand::immediate(0));
                continue;
            }
            let channel = Channel::from_index(if may_move { next } else { lane });
            fetch.results[lane] = self.result((used_count > 1).then_some(channel)).into();
            next += 1;
        }
        self.mir.join(fetch.written(), None);
    }

    pub(super) fn global_write(&mut self, value: Value, opcode: Opcode) {
        let args = &self.func[value].args;
        let first = |index: usize| self.dword(args[index], 0);
        let mut data: SmallVec<[(Operand, Channel); 4]> = match args[1..] {
            [_, _] if opcode == Opcode::MSKOR => [(first(1), Channel::X), (first(2), Channel::W)].into_iter().collect(),
            [_, _] => {
                [(first(2), Channel::X), (first(1), RatWrite::expected_channel(self.processor))].into_iter().collect()
            }
            _ => (0..self.func[args[1]].ty.dword_count())
                .map(|lane| self.dword(args[1], lane))
                .zip(Channel::ALL)
                .collect(),
        };
        let index = first(0);
        let slot = (opcode.flags().contains(OpcodeFlags::RETURNS)).then(|| self.return_slot());
        data.extend(slot.map(|slot| (Operand::Reg(slot), Channel::Y)));
        let data: SmallVec<[Reg; 4]> =
            data.into_iter().map(|(operand, channel)| self.copied(operand, Some(channel))).collect();
        self.mir.join(data.iter().copied(), None);
        let index = self.copied(index, Some(Channel::X));
        let sources: SmallVec<[Source; 5]> = [index].into_iter().chain(data).map(Source::from).collect();
        let order = Order::Writes(Memory::Global);
        self.insts.push(Inst { order, ..Inst::new(opcode, Kind::Rat { rat: 0 }, None, &sources) });
        if let Some(slot) = slot.filter(|_| self.used_dwords[value] != 0) {
            let from =
                FetchFrom::Buffer { buffer: buffer::ATOMIC_RETURN, channel: Channel::X, offset: 0, signed: false };
            let fetch = Inst::new(Opcode::VTX_READ_32, Kind::Fetch(from), Some(self.result(None)), &[slot.into()]);
            self.insts.push(Inst { order, waits: true, ..fetch });
        }
    }

    /// The place in the return buffer that no other running lane has.
    fn return_slot(&mut self) -> Reg {
        const WAVES_IN_ENGINE: u32 = 256;
        const LANES: u32 = 64;
        let [all, waves, lanes] = [u32::MAX, WAVES_IN_ENGINE, LANES].map(|bits| Source::from(Operand::immediate(bits)));
        let lane = self.mir.new_reg(Some(Channel::X));
        let count =
            Inst::new(Opcode::MBCNT_32LO_ACCUM_PREV_INT, Kind::Wide(Output::default()), Some(lane), &[all, all]);
        self.insts.push(count);
        let engine = [isa::Operand::ShaderEngineId.into(), waves, isa::Operand::HardwareWaveId.into()];
        let wave = self.compute(Opcode::MULADD_UINT24, &engine);
        self.compute(Opcode::MULADD_UINT24, &[wave.into(), lanes, lane.into()])
    }

    pub(super) fn private(&mut self, value: Value) {
        let (inst, access) = (&self.func[value], self.func.access(value));
        let (array, offset) = (self.frame.array_of(access), Bits::OFFSET.of(inst));
        let data = inst.args.get(1).map(|&data| self.dword(data, 0));
        // An index outside the array is undefined behaviour, and need only be kept from breaking the program.
        let (index, element) = match self.func.as_constant(inst.args[0]) {
            Some(index) => (None, (index as u32).wrapping_add(offset).min(array.dwords - 1)),
            None if offset < array.dwords => (Some(self.dword(inst.args[0], 0)), offset),
            None => {
                let sources = [self.dword(inst.args[0], 0).into(), Operand::immediate(offset).into()];
                (Some(Operand::Reg(self.compute(Opcode::ADD_INT, &sources))), 0)
            }
        };
        debug_assert_eq!(access.space == space::REGISTERS, array.channel.is_some());
        match array.channel {
            Some(channel) => self.array_element((array.first + element) as u8, channel, index, data),
            None => self.scratch_element(array, element, index, data),
        }
    }

    fn array_element(&mut self, gpr: u8, channel: Channel, index: Option<Operand>, data: Option<Operand>) {
        let (memory, relative) = (Memory::Arrays(channel), index.is_some());
        let mut inst = match data {
            Some(data) => {
                let element = Some(Destination { relative, ..Destination::gpr(gpr, channel) });
                let kind = Kind::Alu(Output { element, ..Output::default() });
                Inst { order: Order::Writes(memory), ..Inst::new(Opcode::MOV, kind, None, &[data.into()]) }
            }
            None => {
                let element =
                    if relative { isa::Operand::Relative(gpr, channel) } else { isa::Operand::Gpr(gpr, channel) };
                Inst { order: Order::Reads(memory), ..Inst::copy(self.result(None), element) }
            }
        };
        inst.sources.extend(index.map(Source::from));
        self.insts.push(inst);
    }

    fn scratch_element(&mut self, array: Array, element: u32, index: Option<Operand>, data: Option<Operand>) {
        let (base, last) = ((array.first + element) as u16, (array.dwords - 1 - element) as u16);
        let inst = match data {
            Some(data) => {
                let data = self.copied(data, Some(Channel::X));
                Inst::write_scratch(data, base, index.map(|index| self.copied(index, Some(Channel::X))), last)
            }
            None => {
                let index = index.map(|index| self.in_register(index));
                Inst::read_scratch(self.result(None), Channel::X, base, index, last)
            }
        };
        self.insts.push(inst);
    }
}

impl Inst {
    /// Writes the channel of the row that `data` is in.
    pub fn write_scratch(data: Reg, base: u16, index: Option<Reg>, last: u16) -> Inst {
        let mut inst = Inst::new(Opcode::MEM_SCRATCH, Kind::Memory { base, last }, None, &[data.into()]);
        inst.sources.extend(index.map(Source::from));
        Inst { order: Order::Writes(Memory::Scratch), ..inst }
    }

    pub fn read_scratch(result: Reg, lane: Channel, base: u16, index: Option<Reg>, last: u16) -> Inst {
        let from = FetchFrom::Scratch { base, index: index.map(|_| Channel::X), last };
        let mut inst = Inst::new(Opcode::READ_SCRATCH, Kind::Fetch(from), None, &[]);
        inst.results[lane.index()] = result.into();
        inst.sources.extend(index.map(Source::from));
        Inst { order: Order::Reads(Memory::Scratch), waits: true, ..inst }
    }
}
