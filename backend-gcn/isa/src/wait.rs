//! The counters of outstanding memory operations, and the immediate of `s_waitcnt`.

use crate::{Format, Generation, Inst, Opcode, Processor, Properties, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Vm,
    Exp,
    Lgkm,
}

impl Counter {
    pub const ALL: [Counter; 3] = [Counter::Vm, Counter::Exp, Counter::Lgkm];

    /// The events that it counts.
    #[inline]
    pub fn events(self) -> Events {
        match self {
            Counter::Vm => Events::VMEM,
            Counter::Exp => Events::EXPORT | Events::STORE_DATA | Events::GDS_DATA,
            Counter::Lgkm => Events::LDS | Events::GDS | Events::SMEM | Events::MESSAGE,
        }
    }
}

bitflags::bitflags! {
    /// What an instruction leaves outstanding. Events of one kind finish in order, except `SMEM`. Those of different
    /// kinds on one counter do not, so only a wait for zero says anything about them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Events: u8 {
        const VMEM = 1;
        const LDS = 1 << 1;
        const GDS = 1 << 2;
        const SMEM = 1 << 3;
        const MESSAGE = 1 << 4;
        /// Until these three finish, the registers of [`Inst::stored_data`] must not be overwritten.
        const EXPORT = 1 << 5;
        const STORE_DATA = 1 << 6;
        const GDS_DATA = 1 << 7;
    }
}

impl Inst {
    /// A `flat_*` instruction has both `VMEM` and `LDS`. While one is outstanding, neither counter is in order.
    #[inline]
    pub fn wait_events(&self, processor: &Processor) -> Events {
        let opcode = self.opcode;
        match opcode.unit() {
            Unit::Salu | Unit::Valu => Events::empty(),
            Unit::Control if matches!(opcode, Opcode::S_SENDMSG | Opcode::S_SENDMSGHALT) => Events::MESSAGE,
            Unit::Control => Events::empty(),
            Unit::Smem => Events::SMEM,
            Unit::Lds if self.is_gds() => Events::GDS | Events::GDS_DATA,
            Unit::Lds => Events::LDS,
            Unit::Export => Events::EXPORT,
            Unit::Vmem if opcode.format() == Format::Flat => Events::VMEM | Events::LDS,
            // The cache invalidations are not counted.
            Unit::Vmem if opcode.sources().is_empty() => Events::empty(),
            Unit::Vmem
                if processor.generation == Generation::Gfx6 && opcode.has(Properties::STORE | Properties::ATOMIC) =>
            {
                Events::VMEM | Events::STORE_DATA
            }
            Unit::Vmem => Events::VMEM,
        }
    }
}

/// How many operations each counter may still have outstanding. `u8::MAX` is no wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Wait {
    pub const NONE: Wait = Wait { vm: u8::MAX, exp: u8::MAX, lgkm: u8::MAX };
    pub const ALL: Wait = Wait { vm: 0, exp: 0, lgkm: 0 };

    /// The largest value of each field, which does not wait.
    #[inline]
    pub fn maximum(processor: &Processor) -> Wait {
        Wait { vm: if processor.generation >= Generation::Gfx9 { 63 } else { 15 }, exp: 7, lgkm: 15 }
    }

    /// Waits for what either does.
    #[inline]
    #[must_use]
    pub fn and(self, other: Wait) -> Wait {
        Wait { vm: self.vm.min(other.vm), exp: self.exp.min(other.exp), lgkm: self.lgkm.min(other.lgkm) }
    }

    pub fn pack(self, processor: &Processor) -> u32 {
        let Wait { vm, exp, lgkm } = self.and(Wait::maximum(processor));
        u32::from(vm & 15) | u32::from(exp) << 4 | u32::from(lgkm) << 8 | u32::from(vm >> 4) << 14
    }

    pub fn unpack(immediate: u32, processor: &Processor) -> Wait {
        let most = Wait::maximum(processor);
        let count = |bits: u32, most: u8| if bits as u8 & most == most { u8::MAX } else { bits as u8 & most };
        Wait {
            vm: count(immediate & 15 | immediate >> 14 << 4, most.vm),
            exp: count(immediate >> 4, most.exp),
            lgkm: count(immediate >> 8, most.lgkm),
        }
    }
}

impl std::ops::Index<Counter> for Wait {
    type Output = u8;

    #[inline]
    fn index(&self, counter: Counter) -> &u8 {
        [&self.vm, &self.exp, &self.lgkm][counter as usize]
    }
}

impl std::ops::IndexMut<Counter> for Wait {
    #[inline]
    fn index_mut(&mut self, counter: Counter) -> &mut u8 {
        match counter {
            Counter::Vm => &mut self.vm,
            Counter::Exp => &mut self.exp,
            Counter::Lgkm => &mut self.lgkm,
        }
    }
}
