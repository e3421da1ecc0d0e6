//! A program to bytes.

use crate::fields::{Field, alu, alu_clause, export, fetch, flow, select};
use crate::{
    Alu, AluClause, Control, Family, Fetch, FetchFrom, Literals, Locks, MemoryWrite, Opcode, Operand, Processor,
    Program, RatWrite, Swizzle, Unit, literals,
};

/// A dword of the code that is to hold a symbol's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressUse {
    pub offset: u32,
    /// The number in the [`Operand::Address`].
    pub symbol: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub addresses: Vec<AddressUse>,
}

const UNCHECKED: &str = "only a program that passes check_program can be encoded";

/// Encodes a program that passes [`check_program`](crate::check_program).
pub fn encode(program: &Program, processor: &Processor) -> Code {
    let layout = program.layout();
    let bytes = Vec::with_capacity(8 * layout.size as usize);
    let mut encoder = Encoder { processor, family: processor.family, out: Code { bytes, addresses: Vec::new() } };
    for (control, &(address, size)) in program.control.iter().zip(&layout.clauses) {
        encoder.push(encoder.control(control, address, size));
    }
    if layout.needs_pad {
        encoder.push(0);
    }
    for control in &program.control {
        if let Control::Fetch(clause) = control {
            for fetch in &clause.fetches {
                let word = encoder.fetch(fetch);
                encoder.out.bytes.extend_from_slice(&word.to_le_bytes());
            }
        }
    }
    for control in &program.control {
        if let Control::Alu(clause) = control {
            encoder.push_alu_clause(clause);
        }
    }
    encoder.out
}

struct Encoder<'a> {
    processor: &'a Processor,
    family: Family,
    out: Code,
}

fn swizzle(first: Field, swizzle: Swizzle) -> u128 {
    (0..4).fold(0, |word, index| word | first.nth(index).put(swizzle[index] as u8))
}

impl Encoder<'_> {
    fn push(&mut self, word: u128) {
        self.out.bytes.extend_from_slice(&(word as u64).to_le_bytes());
    }

    fn number(&self, opcode: Opcode) -> u8 {
        opcode.number(self.processor).expect(UNCHECKED)
    }

    /// Every instruction waits for those before it.
    fn flow(&self, opcode: Opcode) -> u128 {
        flow::opcode(self.family).put(self.number(opcode)) | flow::BARRIER.put(true)
    }

    fn control(&self, control: &Control, address: u32, size: u32) -> u128 {
        match control {
            Control::Alu(clause) => {
                let lock = |(window, lock): (usize, &Option<crate::Lock>)| {
                    lock.map_or(0, |lock| {
                        alu_clause::BUFFER.nth(window).put(lock.buffer)
                            | alu_clause::LINE_COUNT.nth(window).put(lock.line_count)
                            | alu_clause::LINE.nth(window).put(lock.line)
                    })
                };
                clause.locks.0.iter().enumerate().map(lock).sum::<u128>()
                    | alu_clause::ADDRESS.put(address)
                    | alu_clause::COUNT.put(size - 1)
                    | alu_clause::OPCODE.put(self.number(clause.opcode))
                    | flow::BARRIER.put(true)
            }
            Control::Fetch(clause) => {
                let count = size / 2 - 1;
                self.flow(clause.opcode)
                    | flow::ADDRESS.put(address)
                    | flow::count(self.family).put(count)
                    | flow::COUNT_3.put(self.family == Family::R700 && count >= 8)
            }
            &Control::Flow { opcode, target, pop_count } => {
                self.flow(opcode) | flow::ADDRESS.put(target) | flow::POP_COUNT.put(pop_count)
            }
            Control::Export(out) => {
                self.flow(if out.done { Opcode::EXPORT_DONE } else { Opcode::EXPORT })
                    | export::BASE.put(out.base)
                    | export::KIND.put(out.kind as u8)
                    | export::DATA.put(out.gpr)
                    | export::ELEMENT_SIZE.put(3u8)
                    | swizzle(export::SELECT, out.swizzle)
                    | flow::END_OF_PROGRAM.put(out.end_of_program)
            }
            Control::Rat(write) => self.rat(write),
            Control::Memory(write) => self.memory(write),
            Control::End if self.family == Family::Cayman => self.flow(Opcode::CF_END),
            Control::End => self.flow(Opcode::CF_NOP) | flow::END_OF_PROGRAM.put(true),
            Control::Pad => 0,
        }
    }

    fn rat(&self, write: &RatWrite) -> u128 {
        self.flow(write.opcode.rat_path())
            | export::RAT.put(write.rat)
            | export::RAT_OPCODE.put(self.number(write.opcode))
            | export::INDEXED.put(true)
            | export::ACKNOWLEDGE.put(write.acknowledge)
            | export::MARK.put(write.acknowledge)
            | export::DATA.put(write.data)
            | export::INDEX.put(write.index)
            | export::MASK.put(write.mask)
            | flow::END_OF_PROGRAM.put(write.end_of_program)
    }

    fn memory(&self, write: &MemoryWrite) -> u128 {
        self.flow(write.opcode)
            | export::BASE.put(write.base)
            | export::INDEXED.put(write.index.is_some())
            | export::ACKNOWLEDGE.put(write.acknowledge)
            | export::MARK.put(write.acknowledge && self.family >= Family::Evergreen)
            | export::DATA.put(write.data)
            | export::INDEX.put(write.index.unwrap_or(0))
            | export::ELEMENT_SIZE.put(if write.opcode == Opcode::MEM_SCRATCH { 3u8 } else { 0 })
            | export::LAST.put(write.last)
            | export::MASK.put(write.mask)
    }

    fn fetch(&self, read: &Fetch) -> u128 {
        let common = fetch::SOURCE.put(read.source)
            | fetch::DESTINATION.put(read.destination)
            | swizzle(fetch::SELECT, read.swizzle);
        let own = match read.from {
            FetchFrom::Buffer { buffer, channel, offset, signed } => {
                let is_float = read.opcode == Opcode::VTX_READ_CONSTANT;
                let is_mega_fetch = self.family != Family::Cayman;
                fetch::OPCODE.put(fetch::VERTEX)
                    | fetch::ADDRESSING.put(fetch::NO_INDEX_OFFSET)
                    | fetch::BUFFER.put(buffer)
                    | fetch::SOURCE_CHANNEL.put(channel as u8)
                    | fetch::MEGA_FETCH_COUNT.put(if is_mega_fetch { read.opcode.fetched_bytes() } else { 0 })
                    | fetch::FORMAT.put(self.number(read.opcode))
                    | fetch::NUMBER_FORMAT.put(if is_float { fetch::SCALED } else { fetch::INTEGER })
                    | fetch::SIGNED.put(signed || is_float)
                    | fetch::NO_ZERO.put(signed || is_float)
                    | fetch::OFFSET.put(offset)
                    | fetch::MEGA_FETCH.put(is_mega_fetch)
            }
            FetchFrom::Texture { resource, sampler, coordinates, offsets, normalized } => {
                fetch::OPCODE.put(self.number(read.opcode))
                    | fetch::BUFFER.put(resource)
                    | fetch::SAMPLER.put(sampler)
                    | swizzle(fetch::COORDINATE, coordinates)
                    | (0..3).map(|axis| fetch::TEXEL_OFFSET.nth(axis).put(offsets[axis] as u8)).sum::<u128>()
                    | (0..4).map(|axis| fetch::NORMALIZED.nth(axis).put(normalized[axis])).sum::<u128>()
            }
            FetchFrom::Scratch { base, index, last } => {
                fetch::OPCODE.put(fetch::MEMORY)
                    | fetch::ELEMENT_SIZE.put(3u8)
                    | fetch::MEMORY_OPCODE.put(self.number(read.opcode))
                    | fetch::UNCACHED.put(true)
                    | fetch::INDEXED.put(index.is_some())
                    | fetch::SOURCE_CHANNEL.put(index.unwrap_or_default() as u8)
                    | fetch::FORMAT.put(self.number(Opcode::VTX_READ_128))
                    | fetch::NUMBER_FORMAT.put(fetch::INTEGER)
                    | fetch::BASE.put(base)
                    | fetch::LAST.put(last)
            }
        };
        common | own
    }

    fn push_alu_clause(&mut self, clause: &AluClause) {
        for group in clause.groups() {
            let pool = literals(group).expect(UNCHECKED);
            for instruction in group {
                self.push(self.alu(instruction, &clause.locks, &pool));
            }
            for index in 0..pool.len().next_multiple_of(2) {
                let bits = match pool.get(index) {
                    Some(&Operand::Literal(bits)) => bits,
                    Some(&Operand::Address(symbol)) => {
                        self.out.addresses.push(AddressUse { offset: self.out.bytes.len() as u32, symbol });
                        0
                    }
                    _ => 0,
                };
                self.out.bytes.extend_from_slice(&bits.to_le_bytes());
            }
        }
    }

    fn alu(&self, instruction: &Alu, locks: &Locks, pool: &Literals) -> u128 {
        let Alu { opcode, destination, .. } = *instruction;
        let mut word = alu::PREDICATE.put(instruction.predicate as u8)
            | alu::INDEX_MODE.put(if opcode == Opcode::MOVA_GPR_INT { alu::LOOP_INDEX } else { 0 })
            | alu::LAST.put(instruction.last)
            | alu::BANK_SWIZZLE.put(instruction.bank_swizzle)
            | alu::DESTINATION_CHANNEL.put(destination.channel as u8);
        for (index, source) in instruction.used_sources().iter().enumerate() {
            let (select, channel) = select_and_channel(source.operand, locks, pool);
            word |= alu::SELECT[index].put(select)
                | alu::CHANNEL[index].put(channel)
                | alu::RELATIVE[index].put(matches!(source.operand, Operand::Relative(..)))
                | alu::NEGATE[index].put(source.negate);
        }
        if opcode.unit() == Unit::Lds {
            return word | alu::OPCODE_OF_THREE.put(alu::LDS) | alu::LDS_OPCODE.put(self.number(opcode));
        }
        word |= alu::DESTINATION.put(destination.gpr)
            | alu::DESTINATION_RELATIVE.put(destination.relative)
            | alu::CLAMP.put(instruction.clamp);
        if opcode.source_count() == 3 {
            return word | alu::OPCODE_OF_THREE.put(self.number(opcode));
        }
        word | alu::ABSOLUTE.put(instruction.sources[0].absolute)
            | alu::ABSOLUTE.nth(1).put(instruction.sources[1].absolute)
            | alu::UPDATE_EXEC_MASK.put(instruction.update_exec_mask)
            | alu::UPDATE_PREDICATE.put(instruction.update_predicate)
            | alu::WRITE.put(destination.write)
            | alu::scale(self.family).put(instruction.scale as u8)
            | alu::opcode(self.family).put(self.number(opcode))
    }
}

fn select_and_channel(operand: Operand, locks: &Locks, pool: &Literals) -> (u32, u8) {
    match operand {
        Operand::Gpr(gpr, channel) | Operand::Relative(gpr, channel) => (gpr.into(), channel as u8),
        Operand::Constant { buffer, index, channel } => {
            let (window, row) = locks.find(buffer, index).expect(UNCHECKED);
            (select::FIRST_WINDOW + 32 * window as u32 + u32::from(row), channel as u8)
        }
        Operand::Inline(inline) => (select::FIRST_INLINE + inline as u32, 0),
        Operand::Literal(_) | Operand::Address(_) => {
            (select::LITERAL, pool.iter().take_while(|&&other| other != operand).count() as u8)
        }
        Operand::PreviousVector(channel) => (select::PREVIOUS_VECTOR, channel as u8),
        Operand::PreviousScalar => (select::PREVIOUS_SCALAR, 0),
        Operand::LdsQueue => (select::LDS_QUEUE, 0),
        Operand::HardwareWaveId => (select::HARDWARE_WAVE_ID, 0),
        Operand::ShaderEngineId => (select::SHADER_ENGINE_ID, 0),
    }
}
