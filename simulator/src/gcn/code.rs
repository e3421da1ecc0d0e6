//! The object's instructions, each decoded and checked against the kernel's declarations when it is first reached.

use super::kernel::Kernel;
use super::lanes::Plan;
use crate::Fault;
use crate::elf::Object;
use crate::memory::from_bytes;
use ranchero_gcn_isa::{
    Events, Features, Field, Format, Illegal, Inst, Opcode, Properties, Register, RegisterSet, Unit, decode, encode,
};

/// An instruction, with what running it needs.
pub struct Step {
    pub inst: Inst,
    pub unit: Unit,
    pub bytes: u32,
    pub cycles: u32,
    pub events: Events,
    pub reads: RegisterSet,
    pub writes: RegisterSet,
    pub plan: Option<&'static Plan>,
}

pub struct Code<'a> {
    object: &'a Object,
    kernel: &'a Kernel,
    start: u64,
    /// For each word, one more than the index of its step; zero until it is decoded.
    indices: Vec<u32>,
    steps: Vec<Step>,
    /// The registers that the instructions reached so far name.
    named: RegisterSet,
    sgpr_count: u32,
}

impl<'a> Code<'a> {
    pub fn new(object: &'a Object, kernel: &'a Kernel) -> Code<'a> {
        let sections = || object.sections.iter().filter(|section| section.is_code && section.is_loaded);
        let start = sections().map(|section| section.address).min().unwrap_or(0);
        let end = sections().map(|section| section.address + section.bytes.len() as u64).max().unwrap_or(0);
        let indices = vec![0; (end - start) as usize / 4];
        Code { object, kernel, start, indices, steps: Vec::new(), named: RegisterSet::default(), sgpr_count: 0 }
    }

    #[inline]
    pub fn fetch(&mut self, address: u64) -> Result<&Step, Fault> {
        let word = (address.wrapping_sub(self.start) / 4) as usize;
        let index = match self.indices.get(word).filter(|_| address.is_multiple_of(4)) {
            Some(0) => self.add_step(address, word)?,
            Some(&index) => index,
            None => return Err(self.describe_stray_jump(address)),
        };
        Ok(&self.steps[index as usize - 1])
    }

    fn decode(&self, address: u64) -> Option<(Inst, usize)> {
        let words: Vec<u32> =
            self.object.bytes_at(address)?.chunks_exact(4).take(2).map(|word| from_bytes(word) as u32).collect();
        decode(&words, &self.kernel.processor).map(|decoded| (decoded.inst, decoded.word_count))
    }

    #[cold]
    fn add_step(&mut self, address: u64, word: usize) -> Result<u32, Fault> {
        let (inst, word_count) =
            self.decode(address).ok_or_else(|| format!("the word at {} is no instruction", self.place(address)))?;
        let (processor, opcode) = (&self.kernel.processor, inst.opcode);
        let is_clamped = opcode.has(Properties::CLAMPS) && inst.has(Field::CLAMP);
        let mut reads = inst.reads(processor);
        if opcode.has(Properties::LOAD) && opcode.has(Properties::LOW_HALF | Properties::HIGH_HALF) {
            // It merges its half into the register when its data return, which is no read.
            let tied = reads.iter().rposition(|&register| Some(register) == inst.results[0]);
            tied.into_iter().for_each(|index| _ = reads.remove(index));
        }
        let step = Step {
            inst,
            unit: opcode.unit(),
            bytes: 4 * word_count as u32,
            cycles: opcode.issue_cycles(processor),
            events: inst.wait_events(processor),
            reads: reads.into_iter().collect(),
            writes: inst.writes().into_iter().collect(),
            plan: Plan::of(opcode, is_clamped),
        };
        self.check(&inst).map_err(|fault| self.describe_fault(address, &fault))?;
        self.steps.push(step);
        self.indices[word] = self.steps.len() as u32;
        Ok(self.indices[word])
    }

    fn check(&mut self, inst: &Inst) -> Result<(), Fault> {
        let (kernel, processor) = (self.kernel, &self.kernel.processor);
        match encode(inst, processor) {
            Err(Illegal::ConstantBus) => return Err("reads more than one SGPR or literal".into()),
            Err(Illegal::Result(_)) => return Err("has a result that is not aligned or cannot be written".into()),
            _ => {}
        }
        let registers = inst.reads(processor).into_iter().chain(inst.writes());
        for register in registers {
            let end = register.index() + u32::from(register.count);
            if register.is_vgpr() && end > kernel.vgpr_count() {
                return Err(format!("uses {register}, but the kernel declares {} VGPRs", kernel.vgpr_count()));
            } else if register.is_sgpr() {
                self.sgpr_count = self.sgpr_count.max(end);
            }
            self.named.insert(register);
        }
        let [uses_vcc, uses_flat_scratch] =
            [Register::VCC, Register::FLAT_SCRATCH].map(|pair| self.named.overlaps(pair));
        let needed = self.sgpr_count + processor.extra_sgprs(uses_vcc, uses_flat_scratch);
        if needed > kernel.sgpr_count() {
            return Err(format!("makes it {needed} SGPRs, but the kernel declares {}", kernel.sgpr_count()));
        }
        let overwrites_source = || {
            inst.sources.iter().filter_map(|source| source.register()).any(|source| inst.writes()[0].overlaps(source))
        };
        match inst.opcode {
            opcode if opcode.has(Properties::EARLY_CLOBBER) && overwrites_source() => {
                Err("overwrites its source".into())
            }
            Opcode::V_INTERP_P1_F32 if processor.has(Features::LDS_BANK_COUNT_16) && overwrites_source() => {
                Err("overwrites its source, on a processor with 16 LDS banks".into())
            }
            opcode
                if opcode.format() == Format::Flat
                    && inst.has(Field::OFFSET)
                    && !processor.has(Features::FLAT_INST_OFFSETS) =>
            {
                Err("has an offset, which this processor ignores".into())
            }
            _ => Ok(()),
        }
    }

    /// The offset in the code, as a disassembly shows it.
    fn place(&self, address: u64) -> String {
        format!("{:#x}", address - self.start)
    }

    #[cold]
    pub fn describe_fault(&self, address: u64, fault: &str) -> Fault {
        let text = self.decode(address).map(|(inst, _)| inst.to_text(&self.kernel.processor)).unwrap_or_default();
        format!("{} at {} {fault}: `{text}`", text.split(' ').next().unwrap_or_default(), self.place(address))
    }

    #[cold]
    fn describe_stray_jump(&self, address: u64) -> Fault {
        match self.object.symbols.iter().find(|symbol| symbol.address == address && !symbol.is_defined) {
            Some(symbol) => format!("a wave calls `{}`, which the object does not define", symbol.name),
            None => format!("a wave goes on at {address:#x}, where there is no code"),
        }
    }
}
