//! A wave's registers, and reading and writing them a lane at a time or all at once.

pub use crate::lanes::{each_lane, fill_with_garbage, looks_undefined};

use super::code::Step;
use super::counters::Counters;
use super::lanes::{LANE_COUNT, Lanes};
use crate::lanes::garbage;
use ranchero_gcn_isa::{Events, Generation, HazardCheck, Operand, Processor, Register, Unit};
use ranchero_ir::FloatMode;
use std::ops::Range;

/// The upper halves of the flat addresses of LDS and of scratch.
pub const SHARED_APERTURE: u32 = 0x0001_0000;
pub const PRIVATE_APERTURE: u32 = 0x0002_0000;

/// Bits of the MODE register.
pub const ROUNDING_BITS: u32 = 15;
pub const DX10_CLAMP: u32 = 1 << 8;
pub const IEEE_MODE: u32 = 1 << 9;
pub const GPR_INDEXING: u32 = 1 << 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    pub state: State,
    pub pc: u64,
    pub cycle: u64,
    pub mode: u32,
    /// By the numbers of [`Register`].
    pub scalars: [u32; 256],
    pub vectors: Vec<[u32; LANE_COUNT]>,
    /// The addresses of its scratch memory.
    pub scratch: Range<u64>,
    pub counters: Counters,
    pub hazards: HazardCheck,
    /// Why the hardware's VCCZ may not agree with VCC.
    pub stale_vccz: Option<&'static str>,
}

impl Wave {
    pub fn new(pc: u64, mode: u32, vgpr_count: u32, exec: u64, scratch: Range<u64>) -> Wave {
        let vectors =
            (0..vgpr_count as usize).map(|index| std::array::from_fn(|lane| garbage(index * LANE_COUNT + lane)));
        let mut wave = Wave {
            state: State::Running,
            pc,
            cycle: 0,
            mode,
            scalars: std::array::from_fn(garbage),
            vectors: vectors.collect(),
            scratch,
            counters: Counters::default(),
            hazards: HazardCheck::default(),
            stale_vccz: None,
        };
        wave.set_scalar(Register::EXEC, exec);
        wave.set_scalar(Register::SCC, 1);
        // As an LDS limit this allows nothing, and garbage might allow everything.
        wave.set_scalar(Register::M0, 0);
        for (base, limit, aperture) in [
            (Register::SHARED_BASE, Register::SHARED_LIMIT, SHARED_APERTURE),
            (Register::PRIVATE_BASE, Register::PRIVATE_LIMIT, PRIVATE_APERTURE),
        ] {
            wave.set_scalar(base, u64::from(aperture) << 32);
            wave.set_scalar(limit, u64::from(aperture) << 32 | 0xffff_ffff);
        }
        wave
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.scalar(Register::EXEC)
    }

    #[inline]
    pub fn float_mode(&self) -> FloatMode {
        FloatMode { flush_f32: self.mode >> 4 & 3 != 3, flush_f16_f64: self.mode >> 6 & 3 != 3 }
    }

    /// Of one register or a pair.
    #[inline]
    pub fn scalar(&self, register: Register) -> u64 {
        let word = |offset: u16| u64::from(self.scalars[usize::from(register.first + offset) % 256]);
        match register.part(0, 1) {
            Register::VCCZ => (self.scalar(Register::VCC) == 0).into(),
            Register::EXECZ => (self.exec() == 0).into(),
            Register::SCC => word(0),
            _ if register.count == 1 => word(0),
            _ => word(0) | word(1) << 32,
        }
    }

    #[inline]
    pub fn set_scalar(&mut self, register: Register, bits: u64) {
        self.scalars[usize::from(register.first) % 256] = bits as u32;
        if register.count > 1 {
            self.scalars[usize::from(register.first + 1) % 256] = (bits >> 32) as u32;
        }
    }

    /// The dwords of a descriptor.
    pub fn scalar_words(&self, operand: Operand) -> &[u32] {
        operand.register().and_then(|register| self.scalars.get(register.range())).unwrap_or_default()
    }

    /// An operand of up to 64 bits in one lane. One that is absent is zero.
    #[inline]
    pub fn read(&self, operand: Operand, lane: usize) -> u64 {
        match operand {
            Operand::Register(register) if register.is_vgpr() => {
                let word = |offset: u32| u64::from(self.vectors[(register.index() + offset) as usize][lane]);
                if register.count == 1 { word(0) } else { word(0) | word(1) << 32 }
            }
            Operand::Register(register) => self.scalar(register),
            Operand::Constant(bits) => bits,
            _ => 0,
        }
    }

    /// The dword `offset` of a VGPR tuple, in one lane.
    #[inline]
    pub fn dword(&mut self, register: Register, offset: usize, lane: usize) -> &mut u32 {
        &mut self.vectors[register.index() as usize + offset][lane]
    }

    /// Fills as many lanes as `lanes` has.
    #[inline]
    pub fn read_lanes(&self, operand: Operand, lanes: &mut [u64]) {
        let Some(register) = operand.register().filter(|register| register.is_vgpr()) else {
            return lanes.fill(self.read(operand, 0));
        };
        let index = register.index() as usize;
        lanes.iter_mut().zip(&self.vectors[index]).for_each(|(lane, &low)| *lane = low.into());
        if register.count > 1 {
            lanes.iter_mut().zip(&self.vectors[index + 1]).for_each(|(lane, &high)| *lane |= u64::from(high) << 32);
        }
    }

    #[inline]
    pub fn write_lanes(&mut self, register: Register, lanes: &Lanes, mask: u64) {
        for (offset, words) in
            self.vectors[register.index() as usize..].iter_mut().take(register.count.into()).enumerate()
        {
            let shift = 32 * offset % 64;
            if mask == u64::MAX {
                words.iter_mut().zip(lanes).for_each(|(word, bits)| *word = (bits >> shift) as u32);
            } else {
                each_lane(mask).for_each(|lane| words[lane] = (lanes[lane] >> shift) as u32);
            }
        }
    }

    /// The hardware keeps VCCZ apart from VCC, and does not always update it.
    #[inline]
    pub fn track_vccz(&mut self, step: &Step, processor: &Processor) {
        let has_load_bug = processor.generation <= Generation::Gfx7;
        if step.writes.overlaps(Register::VCC) {
            self.stale_vccz = match step.inst.results.contains(&Some(Register::VCC)) {
                _ if has_load_bug && (step.unit == Unit::Smem || self.counters.has(Events::SMEM)) => {
                    Some("VCC was written while a scalar load was outstanding")
                }
                false => Some("VCC was written in halves"),
                true => None,
            };
        }
    }
}
