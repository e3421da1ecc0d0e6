//! The hardware's instructions for those of the machine form, once every register has its place.

use crate::allocate::Assignment;
use crate::mir::{self, Inst, Kind, Mir, Reg};
use ranchero_r600_isa::{
    Alu, Channel, Destination, Export, ExportKind, Fetch, FetchFrom, MemoryWrite, Opcode, Operand, RatWrite, Select,
    Source, Swizzle,
};

#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub mir: &'a Mir,
    pub assignment: &'a Assignment,
}

impl Places<'_> {
    #[inline]
    fn channel(self, reg: Reg) -> Channel {
        self.mir.regs[reg].channel.unwrap_or_default()
    }

    #[inline]
    fn gpr(self, reg: Option<Reg>) -> u8 {
        reg.and_then(|reg| self.assignment.gpr(reg)).unwrap_or(0)
    }

    fn mask(self, regs: impl Iterator<Item = Reg>) -> u8 {
        regs.fold(0, |mask, reg| mask | 1 << self.channel(reg).index())
    }

    #[inline]
    pub fn alu(self, inst: &Inst) -> Alu {
        let output = if let Kind::Alu(output) = inst.kind { output } else { Default::default() };
        let written = inst.results[0].map(|reg| Destination::gpr(self.gpr(Some(reg)), inst.channel));
        let destination = written.or(output.element).unwrap_or(Destination::masked(inst.channel));
        let mut alu = Alu { clamp: output.clamp, scale: output.scale, ..Alu::new(inst.opcode, destination, &[]) };
        for (source, &mir::Source { operand, negate, absolute }) in alu.sources.iter_mut().zip(&inst.sources) {
            let operand = match operand {
                mir::Operand::Reg(reg) => Operand::Gpr(self.gpr(Some(reg)), self.channel(reg)),
                mir::Operand::Fixed(operand) => operand,
            };
            *source = Source { operand, negate, absolute };
        }
        (alu.update_exec_mask, alu.update_predicate) = (inst.is_branch(), inst.is_branch());
        alu
    }

    pub fn fetch(self, inst: &Inst, mut from: FetchFrom) -> Fetch {
        let mut swizzle = [Select::Masked; 4];
        for (result, lane) in inst.results.iter().zip(Channel::ALL) {
            result.map(|reg| swizzle[self.channel(reg).index()] = lane.into());
        }
        let address = inst.read().next();
        if let (FetchFrom::Buffer { channel, .. } | FetchFrom::Scratch { index: Some(channel), .. }, Some(address)) =
            (&mut from, address)
        {
            *channel = self.channel(address);
        }
        Fetch {
            opcode: inst.opcode,
            destination: self.gpr(inst.written().next()),
            swizzle,
            source: self.gpr(address),
            from,
        }
    }

    pub fn rat(self, inst: &Inst, rat: u8, acknowledge: bool) -> RatWrite {
        let is_store = matches!(inst.opcode, Opcode::STORE_RAW | Opcode::STORE_DWORD);
        let mask = if is_store { self.mask(inst.read().skip(1)) } else { 0b1111 };
        let (index, data) = (self.gpr(inst.read().next()), self.gpr(inst.read().nth(1)));
        RatWrite { opcode: inst.opcode, rat, data, index, mask, acknowledge, end_of_program: false }
    }

    pub fn export(self, inst: &Inst, kind: ExportKind, base: u16, swizzle: Swizzle) -> Export {
        Export { kind, base, gpr: self.gpr(inst.read().next()), swizzle, done: false, end_of_program: false }
    }

    pub fn stream_write(self, inst: &Inst, base: u16) -> MemoryWrite {
        const UNLIMITED: u16 = 0xfff;
        let (data, mask) = (self.gpr(inst.read().next()), self.mask(inst.read()));
        MemoryWrite { opcode: inst.opcode, data, mask, base, index: None, last: UNLIMITED, acknowledge: false }
    }

    pub fn scratch_write(self, inst: &Inst, base: u16, last: u16) -> MemoryWrite {
        let (data, index) = (self.gpr(inst.read().next()), inst.read().nth(1).map(|index| self.gpr(Some(index))));
        MemoryWrite {
            opcode: inst.opcode,
            data,
            mask: self.mask(inst.read().take(1)),
            base,
            index,
            last,
            acknowledge: true,
        }
    }
}
