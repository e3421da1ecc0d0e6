//! Bytes to a program. What a [`Program`] cannot say is an error, and is never passed over.

use crate::fields::{Field, alu, alu_clause, export, fetch, flow, select};
use crate::{
    Alu, AluClause, Channel, Control, Destination, Export, ExportKind, Family, Fetch, FetchClause, FetchFrom, Inline,
    Lock, Locks, MemoryWrite, Opcode, Operand, Predicate, Processor, Program, RatWrite, Scale, Select, Source, Swizzle,
    Unit,
};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError {
    /// In bytes from the start of the program.
    pub offset: usize,
    pub reason: &'static str,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the instruction at {:#x} {}", self.offset, self.reason)
    }
}

impl std::error::Error for DecodeError {}

type Result<T> = std::result::Result<T, DecodeError>;

/// Decodes one function's bytes. Its control flow reaches to the first clause.
pub fn decode(bytes: &[u8], processor: &Processor) -> Result<Program> {
    let first_clause = bytes.len().div_ceil(8);
    let mut decoder = Decoder { bytes, processor, family: processor.family, at: 0, first_clause };
    let mut program = Program::default();
    while program.control.len() < decoder.first_clause {
        let word = decoder.read(program.control.len(), 1)?;
        program.control.push(decoder.control(word)?);
    }
    Ok(program)
}

struct Decoder<'a> {
    bytes: &'a [u8],
    processor: &'a Processor,
    family: Family,
    /// The 64-bit word that was read last.
    at: usize,
    first_clause: usize,
}

impl Decoder<'_> {
    fn error(&self, reason: &'static str) -> DecodeError {
        DecodeError { offset: 8 * self.at, reason }
    }

    fn require(&self, condition: bool, reason: &'static str) -> Result<()> {
        if condition { Ok(()) } else { Err(self.error(reason)) }
    }

    fn read(&mut self, at: usize, words: usize) -> Result<u128> {
        self.at = at;
        let bytes = self.bytes.get(8 * at..8 * (at + words)).ok_or(self.error("lies past the end of the function"))?;
        Ok(bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte)))
    }

    fn opcode(&self, unit: Unit, has_three_sources: bool, number: u32) -> Result<Opcode> {
        let is_it = |opcode: &Opcode| {
            opcode.unit() == unit
                && opcode.number(self.processor).is_some_and(|own| u32::from(own) == number)
                && (unit != Unit::Alu || (opcode.source_count() == 3) == has_three_sources)
        };
        Opcode::all().find(is_it).ok_or(self.error("has an unknown opcode"))
    }

    fn swizzle(&self, first: Field, word: u128) -> Result<Swizzle> {
        let selects = [0, 1, 2, 3].map(|index| Select::from_number(first.nth(index).get(word) as usize));
        self.require(!selects.contains(&None), "has a reserved swizzle")?;
        Ok(selects.map(|select| select.unwrap_or(Select::Masked)))
    }

    fn control(&mut self, word: u128) -> Result<Control> {
        if word == 0 {
            return Ok(Control::Pad);
        }
        self.require(flow::BARRIER.is_set(word), "has no barrier, so it may overtake the one before")?;
        if flow::IS_ALU.is_set(word) {
            return self.alu_clause(word).map(Control::Alu);
        }
        let opcode = self.opcode(Unit::Control, false, flow::opcode(self.family).get(word))?;
        let end_of_program = flow::END_OF_PROGRAM.is_set(word) && self.family != Family::Cayman;
        if opcode.is_export_or_write() {
            return self.export_or_write(opcode, word, end_of_program);
        }
        self.require(!flow::CONDITION.is_set(word), "has a condition")?;
        match opcode {
            Opcode::CF_END => Ok(Control::End),
            Opcode::CF_NOP if end_of_program => Ok(Control::End),
            _ if end_of_program => Err(self.error("ends the program in a clause or a branch")),
            Opcode::TEX | Opcode::VTX | Opcode::VTX_TC => self.fetch_clause(opcode, word).map(Control::Fetch),
            _ => Ok(Control::flow(opcode, flow::ADDRESS.get(word), flow::POP_COUNT.get(word) as u8)),
        }
    }

    fn export_or_write(&self, opcode: Opcode, word: u128, end_of_program: bool) -> Result<Control> {
        self.require(!export::burst(self.family).is_set(word), "writes a burst of registers")?;
        let (base, data) = (export::BASE.get(word) as u16, export::DATA.get(word) as u8);
        let (index, mask) = (export::INDEX.get(word) as u8, export::MASK.get(word) as u8);
        let (is_indexed, acknowledge) = (export::INDEXED.is_set(word), export::ACKNOWLEDGE.is_set(word));
        let element_size = export::ELEMENT_SIZE.get(word);
        Ok(match opcode {
            Opcode::EXPORT | Opcode::EXPORT_DONE => {
                let kinds = [ExportKind::Pixel, ExportKind::Position, ExportKind::Parameter];
                let kind = *kinds.get(export::KIND.get(word) as usize).ok_or(self.error("exports to nowhere"))?;
                let (swizzle, done) = (self.swizzle(export::SELECT, word)?, opcode == Opcode::EXPORT_DONE);
                Control::Export(Export { kind, base, gpr: data, swizzle, done, end_of_program })
            }
            Opcode::MEM_RAT | Opcode::MEM_RAT_CACHELESS => {
                let path = opcode;
                let opcode = self.opcode(Unit::Rat, false, export::RAT_OPCODE.get(word))?;
                self.require(opcode.rat_path() == path, "takes the wrong way through the cache")?;
                self.require(is_indexed && element_size == 0, "does not address its RAT by dword")?;
                let rat = export::RAT.get(word) as u8;
                Control::Rat(RatWrite { opcode, rat, data, index, mask, acknowledge, end_of_program })
            }
            _ => {
                self.require(opcode != Opcode::MEM_SCRATCH || element_size == 3, "does not address scratch by row")?;
                self.require(!end_of_program, "ends the program in a write to memory")?;
                let (index, last) = (is_indexed.then_some(index), export::LAST.get(word) as u16);
                Control::Memory(MemoryWrite { opcode, data, mask, base, index, last, acknowledge })
            }
        })
    }

    fn enter_clause(&mut self, address: u32) -> Result<usize> {
        self.require(address as usize > self.at, "has its clause inside the control flow")?;
        self.first_clause = self.first_clause.min(address as usize);
        Ok(address as usize)
    }

    fn fetch_clause(&mut self, opcode: Opcode, word: u128) -> Result<FetchClause> {
        let start = self.enter_clause(flow::ADDRESS.get(word))?;
        self.require(start % 2 == 0, "has a fetch clause that is not aligned to 16 bytes")?;
        let high = if self.family == Family::R700 { flow::COUNT_3.get(word) } else { 0 };
        let count = (flow::count(self.family).get(word) + 8 * high + 1) as usize;
        let fetches = (0..count).map(|index| self.read(start + 2 * index, 2).and_then(|word| self.fetch(word)));
        Ok(FetchClause { opcode, fetches: fetches.collect::<Result<_>>()? })
    }

    fn fetch(&self, word: u128) -> Result<Fetch> {
        let is_relative = fetch::SOURCE_RELATIVE.is_set(word) || fetch::DESTINATION_RELATIVE.is_set(word);
        self.require(!is_relative, "is relative to the loop index")?;
        let buffer = fetch::BUFFER.get(word) as u8;
        let channel = Channel::from_index(fetch::SOURCE_CHANNEL.get(word) as usize);
        let (opcode, from) = match fetch::OPCODE.get(word) {
            fetch::VERTEX => {
                let opcode = self.opcode(Unit::Vertex, false, fetch::FORMAT.get(word))?;
                let is_integer = fetch::NUMBER_FORMAT.get(word) == fetch::INTEGER;
                self.require(is_integer || opcode == Opcode::VTX_READ_CONSTANT, "converts what it reads")?;
                let (offset, signed) = (fetch::OFFSET.get(word) as u16, is_integer && fetch::SIGNED.is_set(word));
                (opcode, FetchFrom::Buffer { buffer, channel, offset, signed })
            }
            fetch::MEMORY => {
                let opcode = self.opcode(Unit::Scratch, false, fetch::MEMORY_OPCODE.get(word))?;
                let is_usual = fetch::UNCACHED.is_set(word) && fetch::ELEMENT_SIZE.get(word) == 3;
                self.require(is_usual, "does not read scratch by row and past the cache")?;
                let (base, last) = (fetch::BASE.get(word) as u16, fetch::LAST.get(word) as u16);
                (opcode, FetchFrom::Scratch { base, index: fetch::INDEXED.is_set(word).then_some(channel), last })
            }
            number => {
                let from = FetchFrom::Texture {
                    resource: buffer,
                    sampler: fetch::SAMPLER.get(word) as u8,
                    coordinates: self.swizzle(fetch::COORDINATE, word)?,
                    offsets: [0, 1, 2].map(|axis| (fetch::TEXEL_OFFSET.nth(axis).get(word) as i8) << 3 >> 3),
                    normalized: [0, 1, 2, 3].map(|axis| fetch::NORMALIZED.nth(axis).is_set(word)),
                };
                (self.opcode(Unit::Texture, false, number)?, from)
            }
        };
        let (destination, source) = (fetch::DESTINATION.get(word) as u8, fetch::SOURCE.get(word) as u8);
        Ok(Fetch { opcode, destination, swizzle: self.swizzle(fetch::SELECT, word)?, source, from })
    }

    fn alu_clause(&mut self, word: u128) -> Result<AluClause> {
        let mut clause = AluClause::new(self.opcode(Unit::AluClause, false, alu_clause::OPCODE.get(word))?);
        for (window, lock) in clause.locks.0.iter_mut().enumerate() {
            let [buffer, line, line_count] = [alu_clause::BUFFER, alu_clause::LINE, alu_clause::LINE_COUNT]
                .map(|field| field.nth(window).get(word) as u8);
            self.require(line_count < 3, "locks constants by the loop index")?;
            *lock = (line_count > 0).then_some(Lock { buffer, line, line_count });
        }
        let mut at = self.enter_clause(alu_clause::ADDRESS.get(word))?;
        let end = at + alu_clause::COUNT.get(word) as usize + 1;
        while at < end {
            at = self.group(at, &mut clause)?;
        }
        self.require(at == end, "is in a group that runs past the end of its clause")?;
        Ok(clause)
    }

    /// Appends the group at `at`, and returns where the next one begins.
    fn group(&mut self, mut at: usize, clause: &mut AluClause) -> Result<usize> {
        let first = clause.instructions.len();
        loop {
            let word = self.read(at, 1)?;
            self.require(clause.instructions.len() - first < 5, "is the sixth of its group")?;
            clause.instructions.push(self.alu(word, &clause.locks)?);
            at += 1;
            if alu::LAST.is_set(word) {
                break;
            }
        }
        let mut literal_words = 0;
        for source in clause.instructions[first..].iter_mut().flat_map(|instruction| &mut instruction.sources) {
            if let Operand::Literal(place) = source.operand {
                let pair = self.read(at + place as usize / 2, 1)?;
                source.operand = Operand::Literal((pair >> (place % 2 * 32)) as u32);
                literal_words = literal_words.max(place as usize / 2 + 1);
            }
        }
        Ok(at + literal_words)
    }

    fn alu(&self, word: u128, locks: &Locks) -> Result<Alu> {
        let is_long = alu::HAS_THREE_SOURCES.is_set(word);
        let opcode = match alu::OPCODE_OF_THREE.get(word) {
            alu::LDS if self.family >= Family::Evergreen => self.opcode(Unit::Lds, false, alu::LDS_OPCODE.get(word)),
            number if is_long => self.opcode(Unit::Alu, true, number),
            _ => self.opcode(Unit::Alu, false, alu::opcode(self.family).get(word)),
        }?;
        let channel = Channel::from_index(alu::DESTINATION_CHANNEL.get(word) as usize);
        let mut instruction = Alu::new(opcode, Destination::masked(channel), &[]);
        for index in 0..opcode.source_count() {
            instruction.sources[index] = Source {
                operand: self.operand(word, index, locks)?,
                negate: alu::NEGATE[index].is_set(word),
                absolute: !is_long && alu::ABSOLUTE.nth(index).is_set(word),
            };
        }
        let is_by_address_register = !alu::INDEX_MODE.is_set(word) || opcode == Opcode::MOVA_GPR_INT;
        self.require(is_by_address_register, "is relative to something other than AR.x")?;
        instruction.predicate = match alu::PREDICATE.get(word) {
            0 => Predicate::Always,
            2 => Predicate::IfClear,
            3 => Predicate::IfSet,
            _ => return Err(self.error("has a reserved predicate")),
        };
        instruction.bank_swizzle = alu::BANK_SWIZZLE.get(word) as u8;
        instruction.last = alu::LAST.is_set(word);
        if opcode.unit() == Unit::Alu {
            let (gpr, relative) = (alu::DESTINATION.get(word) as u8, alu::DESTINATION_RELATIVE.is_set(word));
            instruction.destination = Destination { gpr, channel, write: is_long || alu::WRITE.is_set(word), relative };
            instruction.clamp = alu::CLAMP.is_set(word);
        }
        if !is_long {
            instruction.update_exec_mask = alu::UPDATE_EXEC_MASK.is_set(word);
            instruction.update_predicate = alu::UPDATE_PREDICATE.is_set(word);
            let scale = alu::scale(self.family).get(word) as usize;
            instruction.scale = [Scale::One, Scale::Two, Scale::Four, Scale::Half][scale];
        }
        Ok(instruction)
    }

    /// A literal holds its place in the group until the whole group is read.
    fn operand(&self, word: u128, index: usize, locks: &Locks) -> Result<Operand> {
        let number = alu::SELECT[index].get(word);
        let channel = Channel::from_index(alu::CHANNEL[index].get(word) as usize);
        Ok(match number {
            ..select::FIRST_WINDOW if alu::RELATIVE[index].is_set(word) => Operand::Relative(number as u8, channel),
            ..select::FIRST_WINDOW => Operand::Gpr(number as u8, channel),
            _ if alu::RELATIVE[index].is_set(word) => return Err(self.error("has a relative constant")),
            select::FIRST_WINDOW..select::END_OF_WINDOWS => {
                let (window, row) = ((number - select::FIRST_WINDOW) as usize / 32, number as usize % 32);
                let row = locks.0[window].and_then(|lock| Some((lock.buffer, lock.rows().nth(row)?)));
                let (buffer, index) = row.ok_or(self.error("reads a constant that the clause has not locked"))?;
                Operand::Constant { buffer, index, channel }
            }
            select::FIRST_INLINE..select::LITERAL => {
                Operand::Inline(Inline::ALL[(number - select::FIRST_INLINE) as usize])
            }
            select::LITERAL => Operand::Literal(channel as u32),
            select::PREVIOUS_VECTOR => Operand::PreviousVector(channel),
            select::PREVIOUS_SCALAR => Operand::PreviousScalar,
            select::LDS_QUEUE => Operand::LdsQueue,
            select::HARDWARE_WAVE_ID => Operand::HardwareWaveId,
            select::SHADER_ENGINE_ID => Operand::ShaderEngineId,
            _ => return Err(self.error("has an unknown source")),
        })
    }
}
