//! Accesses through a buffer descriptor: its range check, its stride and its swizzling.

use super::Machine;
use super::access::{Place, atomic_data};
use super::code::Step;
use super::texel::{IDENTITY_SELECTORS, TexelFormat};
use super::wave::{Wave, each_lane};
use crate::Fault;
use crate::elf::{SCRATCH_ADDRESS, SCRATCH_SWIZZLE_BIT};
use ranchero_gcn_isa::{Field, Format, Generation, Inst, Properties};

struct Descriptor {
    base: u64,
    stride: u32,
    records: u32,
    adds_lane: bool,
    /// The bytes of an element, and how many indices are interleaved.
    swizzle: Option<(u32, u32)>,
    format: u32,
}

const ADD_LANE_BIT: u32 = 1 << 23;

/// The descriptor of scratch memory, in which the dwords of 64 lanes are interleaved.
pub fn scratch_descriptor(generation: Generation) -> [u32; 4] {
    let dword_elements = if generation < Generation::Gfx9 { 1 << 19 } else { 0 };
    [
        SCRATCH_ADDRESS as u32,
        (SCRATCH_ADDRESS >> 32) as u32 | SCRATCH_SWIZZLE_BIT,
        u32::MAX,
        dword_elements | 3 << 21 | ADD_LANE_BIT,
    ]
}

impl Descriptor {
    fn new([low, high, records, control]: [u32; 4], generation: Generation) -> Descriptor {
        let element_bytes = if generation < Generation::Gfx9 { 2 << (control >> 19 & 3) } else { 4 };
        Descriptor {
            base: u64::from(low) | u64::from(high & 0xffff) << 32,
            stride: high >> 16 & 0x3fff,
            records,
            adds_lane: control & ADD_LANE_BIT != 0,
            swizzle: (high & SCRATCH_SWIZZLE_BIT != 0).then_some((element_bytes, 8 << (control >> 21 & 3))),
            format: control >> 15 & 15,
        }
    }
}

impl Machine<'_> {
    pub fn buffer(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let (inst, opcode) = (&step.inst, step.inst.opcode);
        let first = usize::from(opcode.has(Properties::STORE | Properties::ATOMIC));
        let Ok(words) = wave.scalar_words(inst.sources[first + 1]).try_into() else { return Ok(()) };
        let descriptor = Descriptor::new(words, self.processor.generation);
        if descriptor.format == 0 && !descriptor.adds_lane && wave.exec() != 0 {
            return Err("has a descriptor with no data format, which the hardware takes for unbound".into());
        }
        let format = match opcode.format() {
            Format::Mtbuf => Some((inst.get(Field::FORMAT) & 15, inst.get(Field::FORMAT) >> 4, IDENTITY_SELECTORS)),
            _ => opcode.has(Properties::FORMATTED).then_some((descriptor.format, words[3] >> 12 & 7, words[3] & 0xfff)),
        };
        let format = format.map(|(data, number, selectors)| TexelFormat::new(data, number, selectors)).transpose()?;
        let (data, channel_mask) = (atomic_data(inst), (1 << (opcode.access_bytes() / 4)) - 1);
        for lane in each_lane(wave.exec()) {
            let place = self.buffer_place(wave, inst, &descriptor, first, lane)?;
            match &format {
                None => self.access(wave, step, lane, place, data, inst.results[0])?,
                Some(format) if opcode.has(Properties::LOAD) => {
                    let channels = self.read_texel(wave, place, format)?;
                    self.write_channels(wave, inst, lane, format, channels, channel_mask);
                }
                Some(format) => {
                    let texel = format.encode(self.read_channels(wave, inst, lane, format, channel_mask));
                    self.transfer(wave, place, &mut texel.to_le_bytes()[..format.bytes()], true)?;
                }
            }
        }
        Ok(())
    }

    /// `first` is the index of the address among the sources.
    #[inline]
    fn buffer_place(
        &self,
        wave: &Wave,
        inst: &Inst,
        descriptor: &Descriptor,
        first: usize,
        lane: usize,
    ) -> Result<Place, Fault> {
        let (address, immediate) = (wave.read(inst.sources[first], lane), inst.get(Field::OFFSET));
        let base = descriptor.base + wave.read(inst.sources[first + 2], 0);
        if inst.has(Field::ADDR64) {
            return Ok(Place::Global(base.wrapping_add(address).wrapping_add(immediate.into()) & 0xffff_ffff_ffff));
        }
        let has_index = inst.has(Field::IDXEN);
        let index = (if has_index { address as u32 } else { 0 }).wrapping_add(if descriptor.adds_lane {
            lane as u32
        } else {
            0
        });
        let variable = if inst.has(Field::OFFEN) { (address >> (32 * u32::from(has_index))) as u32 } else { 0 };
        let (offset, has_wrapped) = variable.overflowing_add(immediate);
        let linear = u64::from(index) * u64::from(descriptor.stride) + u64::from(offset);
        let Some((element_bytes, index_count)) = descriptor.swizzle else {
            let is_structured = descriptor.stride != 0
                && self.processor.generation != Generation::Gfx8
                && (has_index || descriptor.adds_lane);
            let position = if is_structured { index.into() } else { linear };
            return Ok(if position < descriptor.records.into() {
                Place::Global(base + linear)
            } else {
                Place::Nowhere
            });
        };
        if has_wrapped && self.processor.generation < Generation::Gfx9 {
            return Err("adds an offset to a negative address, which is out of range before gfx9".into());
        }
        let (block, within) = (u64::from(index / index_count), u64::from(index % index_count));
        let base = base + block * u64::from(descriptor.stride * index_count) + within * u64::from(element_bytes);
        Ok(Place::Swizzled { base, offset, element_bytes, stride: element_bytes * index_count })
    }
}
