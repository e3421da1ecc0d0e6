//! One lane's load, store or atomic, wherever its address leads; and the scalar and flat instructions.

use super::Machine;
use super::code::Step;
use super::lanes::LANE_COUNT;
use super::wave::{PRIVATE_APERTURE, SHARED_APERTURE, Wave, each_lane};
use crate::Fault;
use crate::elf::SCRATCH_ADDRESS;
use crate::memory::{from_bytes, to_bytes};
use ranchero_gcn_isa::{Events, Field, Format, Generation, Inst, Opcode, Operand, Properties, Register};
use ranchero_ir::sign_extend;

/// Where a lane's bytes are.
#[derive(Clone, Copy)]
pub enum Place {
    Global(u64),
    Lds(u32),
    Gds(u32),
    /// In memory that interleaves the lanes: elements of `element_bytes` lie `stride` apart, from `base`.
    Swizzled {
        base: u64,
        offset: u32,
        element_bytes: u32,
        stride: u32,
    },
    /// Outside its buffer's range, where loads give zero and stores do nothing.
    Nowhere,
}

pub fn check_alignment(address: u64, alignment: u32) -> Result<(), Fault> {
    match address & u64::from(alignment - 1) {
        0 => Ok(()),
        _ => Err(format!("has the address {address:#x}, which is not a multiple of {alignment}")),
    }
}

impl Machine<'_> {
    /// Copies between memory and `bytes`.
    #[inline]
    pub fn transfer(&mut self, wave: &Wave, place: Place, bytes: &mut [u8], is_write: bool) -> Result<(), Fault> {
        let (memory, name, address) = match place {
            Place::Global(address) if is_write => {
                return self.memory.write(address, bytes.len()).map(|to| to.copy_from_slice(bytes));
            }
            Place::Global(address) => {
                return self.memory.read(address, bytes.len()).map(|from| bytes.copy_from_slice(from));
            }
            Place::Swizzled { .. } => return self.transfer_swizzled(wave, place, bytes, is_write),
            Place::Nowhere => {
                bytes.fill(0);
                return Ok(());
            }
            Place::Lds(address) => (&mut self.lds, "LDS", address as usize),
            Place::Gds(address) => (&mut self.gds, "GDS", address as usize),
        };
        let size = memory.len();
        let shared = memory.get_mut(address..address + bytes.len());
        let shared =
            shared.ok_or_else(|| format!("reaches byte {address} of {name}, but the group has {size} bytes"))?;
        if is_write {
            shared.copy_from_slice(bytes)
        } else {
            bytes.copy_from_slice(shared)
        }
        Ok(())
    }

    fn transfer_swizzled(
        &mut self,
        wave: &Wave,
        place: Place,
        mut bytes: &mut [u8],
        is_write: bool,
    ) -> Result<(), Fault> {
        let Place::Swizzled { base, mut offset, element_bytes, stride } = place else { return Ok(()) };
        let is_scratch = base.abs_diff(SCRATCH_ADDRESS) < 1 << 34;
        while !bytes.is_empty() {
            let (element, within) = (offset / element_bytes, offset % element_bytes);
            let address = base.wrapping_add(u64::from(element) * u64::from(stride) + u64::from(within));
            if is_scratch && !wave.scratch.contains(&address) {
                let declared = (wave.scratch.end - wave.scratch.start) / LANE_COUNT as u64;
                let reached = address.wrapping_sub(wave.scratch.start) as i64 >> 8 << 2;
                return Err(format!(
                    "reaches byte {reached} of scratch, but the kernel declares {declared} for a lane"
                ));
            }
            let piece;
            (piece, bytes) = bytes.split_at_mut(bytes.len().min((element_bytes - within) as usize));
            offset = offset.wrapping_add(piece.len() as u32);
            self.transfer(wave, Place::Global(address), piece, is_write)?;
        }
        Ok(())
    }

    fn check_access_alignment(&self, opcode: Opcode, place: Place) -> Result<(), Fault> {
        let (size, generation) = (opcode.access_bytes(), self.processor.generation);
        let (address, may_be_unaligned, most) = match place {
            Place::Global(address) => (address, generation >= Generation::Gfx7, 4),
            Place::Lds(address) if opcode.format() == Format::Flat => (address.into(), true, 4),
            Place::Lds(address) | Place::Gds(address) => (address.into(), generation >= Generation::Gfx9, 16),
            Place::Swizzled { offset, .. } => (offset.into(), generation >= Generation::Gfx9, 4),
            Place::Nowhere => return Ok(()),
        };
        match size.next_power_of_two() {
            natural if opcode.has(Properties::ATOMIC) => check_alignment(address, natural),
            _ if may_be_unaligned && self.kernel.allows_unaligned => Ok(()),
            natural => check_alignment(address, natural.min(most)),
        }
    }

    /// Does what the opcode says for one lane. `data` are the registers to store, and the result goes to `result`.
    #[inline]
    pub fn access(
        &mut self,
        wave: &mut Wave,
        step: &Step,
        lane: usize,
        place: Place,
        data: [Option<Register>; 2],
        result: Option<Register>,
    ) -> Result<(), Fault> {
        use Properties as P;
        let opcode = step.inst.opcode;
        let (size, half_shift) = (opcode.access_bytes() as usize, 16 * u32::from(opcode.has(P::HIGH_HALF)));
        self.check_access_alignment(opcode, place)?;
        let mut bytes = [0; 16];
        if let (true, Some(data)) = (opcode.has(P::STORE), data[0]) {
            for (offset, word) in bytes.chunks_exact_mut(4).take(data.count.into()).enumerate() {
                word.copy_from_slice(&(*wave.dword(data, offset, lane) >> half_shift).to_le_bytes());
            }
            return self.transfer(wave, place, &mut bytes[..size], true);
        }
        self.transfer(wave, place, &mut bytes[..size], false)?;
        if let Some(plan) = step.plan {
            let [b, c] = data.map(|register| register.map_or(0, |register| wave.read(register.into(), lane)));
            let new = plan.run_once(&mut self.terms, &[from_bytes(&bytes[..size]), b, c], wave.float_mode()).next();
            self.transfer(wave, place, &mut new.unwrap_or(0).to_le_bytes()[..size], true)?;
        }
        if opcode.has(P::SIGNED) {
            to_bytes(sign_extend(from_bytes(&bytes[..size]), 8 * size as u32) as u64, &mut bytes[..4]);
        }
        let Some(result) = result else {
            let address = (wave.scalar(Register::M0) as u32 & 0xffff)
                .wrapping_add(step.inst.get(Field::OFFSET))
                .wrapping_add(4 * lane as u32);
            return if opcode.has(P::TO_LDS) {
                self.transfer(wave, Place::Lds(address), &mut bytes[..4], true)
            } else {
                Ok(())
            };
        };
        let written = if opcode.has(P::LOW_HALF | P::HIGH_HALF) { 0xffff << half_shift } else { u32::MAX };
        for (offset, word) in bytes.as_chunks::<4>().0.iter().take(size.div_ceil(4)).enumerate() {
            let old = wave.dword(result, offset, lane);
            *old = *old & !written | u32::from_le_bytes(*word) << half_shift & written;
        }
        Ok(())
    }

    pub fn scalar_memory(&mut self, wave: &mut Wave, inst: &Inst) -> Result<(), Fault> {
        let Some(result) = inst.results[0] else { return Ok(()) };
        if inst.opcode.sources().is_empty() {
            wave.set_scalar(result, wave.cycle);
            return Ok(());
        }
        let offset = i64::from(inst.get(Field::SCALAR_OFFSET) as i32) + wave.read(inst.sources[1], 0) as i64;
        let (base, mut size) = (wave.read(inst.sources[0], 0), inst.opcode.access_bytes() as usize);
        let address = match *wave.scalar_words(inst.sources[0]) {
            [_, high, records, _] => {
                let limit = i64::from(records) * i64::from(high >> 16 & 0x3fff).max(1);
                size = size.min((limit - offset).max(0) as usize & !3);
                (base & 0xffff_ffff_ffff).wrapping_add_signed(offset)
            }
            _ => base.wrapping_add_signed(offset),
        };
        check_alignment(address, 4)?;
        let mut bytes = [0; 64];
        if size > 0 {
            self.read_widened(address, &mut bytes[..size])?;
        }
        let words = wave.scalars.get_mut(result.range()).unwrap_or_default();
        words.iter_mut().zip(bytes.as_chunks::<4>().0).for_each(|(word, bytes)| *word = u32::from_le_bytes(*bytes));
        Ok(())
    }

    /// Scalar loads come in few sizes, so compilers widen them where no page can end: to the dword that holds a byte, or
    /// by the last of four aligned dwords. The excess is garbage.
    fn read_widened(&self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let size = bytes.len();
        let least = if size >= 16 && address.is_multiple_of(8) { size - size / 4 } else { size - 3 };
        let end = self.memory.region_at(address).map_or(0, |region| region.address + region.bytes.len() as u64);
        let present = (end.saturating_sub(address).min(size as u64) as usize).max(least);
        super::wave::fill_with_garbage(&mut bytes[present..]);
        bytes[..present].copy_from_slice(self.memory.read(address, present)?);
        Ok(())
    }

    /// Gives the events of the memories that it reached.
    pub fn flat(&mut self, wave: &mut Wave, step: &Step) -> Result<Events, Fault> {
        let (inst, format) = (&step.inst, step.inst.opcode.format());
        let base = inst.sources[1..]
            .iter()
            .find(|source| source.register().is_some_and(|base| !base.is_vgpr() && base != Register::M0));
        let base =
            wave.read(base.copied().unwrap_or(Operand::None), 0).wrapping_add(inst.get(Field::OFFSET) as i32 as u64);
        let data = atomic_data(inst);
        let mut events = Events::empty();
        for lane in each_lane(wave.exec()) {
            let pointer = wave.read(inst.sources[0], lane);
            let address = base.wrapping_add(pointer);
            // The aperture is chosen before the offset is added.
            let place = match (format, (pointer >> 32) as u32) {
                (Format::Flat, SHARED_APERTURE) => Place::Lds(address as u32),
                (Format::Flat, PRIVATE_APERTURE) | (Format::Scratch, _) => {
                    self.flat_scratch(wave, address as u32, lane)?
                }
                _ => Place::Global(address),
            };
            events |= if matches!(place, Place::Lds(_)) { Events::LDS } else { Events::VMEM };
            self.access(wave, step, lane, place, data, inst.results[0])?;
        }
        Ok(if events.is_empty() { Events::VMEM } else { events })
    }

    fn flat_scratch(&self, wave: &Wave, offset: u32, lane: usize) -> Result<Place, Fault> {
        let register = wave.scalar(Register::FLAT_SCRATCH);
        // Before gfx9 it holds a lane's size, and the wave's offset in units of 256 bytes.
        let base = if self.processor.generation >= Generation::Gfx9 {
            register
        } else {
            SCRATCH_ADDRESS + (register >> 32 << 8)
        };
        if base != wave.scratch.start {
            return Err("reaches scratch, but `flat_scratch` is not set up for this wave".into());
        }
        Ok(Place::Swizzled { base: base + 4 * lane as u64, offset, element_bytes: 4, stride: 4 * LANE_COUNT as u32 })
    }
}

/// The data of a vector memory instruction. A compare-and-swap has its two values in one tuple.
pub fn atomic_data(inst: &Inst) -> [Option<Register>; 2] {
    let dwords = inst.opcode.access_bytes() / 4;
    match inst.stored_data().next() {
        Some(data) if inst.opcode.has(Properties::ATOMIC) && u32::from(data.count) >= 2 * dwords => {
            [Some(data.part(0, dwords)), Some(data.part(dwords, dwords))]
        }
        data => [data, None],
    }
}
