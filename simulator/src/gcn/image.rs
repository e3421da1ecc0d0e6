//! Image instructions: their addresses, and loads, stores and atomics. Images are linear, with no tiling.

use super::access::{Place, atomic_data};
use super::code::Step;
use super::descriptor::{FIRST_ARRAY_TYPE, FIRST_IMAGE_TYPE};
use super::lanes::LANE_COUNT;
use super::sampler::Sampler;
use super::texel::TexelFormat;
use super::wave::{Wave, each_lane};
use super::{Machine, unsupported};
use crate::Fault;
use crate::graphics::ImageAttributes;
use ranchero_gcn_isa::{Field, Generation, Opcode, Properties, Register, RegisterSet};
use ranchero_ir::Type;
use ranchero_ir::meaning::to_f64;

pub struct Image {
    address: u64,
    pub shape: ImageAttributes,
    pub format: TexelFormat,
}

impl Image {
    fn new(words: &[u32]) -> Result<Image, Fault> {
        let &[low, high, sides, control, depth, ..] = words else { return Err(unsupported()) };
        let (width, height, depth) = ((sides & 0x3fff) + 1, (sides >> 14 & 0x3fff) + 1, (depth & 0x1fff) + 1);
        let (height, depth) = match control >> 28 {
            FIRST_IMAGE_TYPE => (0, 0),
            9 => (height, 0),
            FIRST_ARRAY_TYPE => (depth, 0),
            10 | 11 | 13 => (height, depth),
            kind => return Err(format!("has a descriptor of type {kind}, which is not a simulated image")),
        };
        // A cube is its six faces, as layers.
        let (array, extra_levels) = (control >> 28 > 10, control >> 16 & 15);
        Ok(Image {
            address: u64::from(low) << 8 | u64::from(high & 255) << 40,
            shape: ImageAttributes { width, height, depth, array, extra_levels, ..ImageAttributes::default() },
            format: TexelFormat::new(high >> 20 & 63, high >> 26 & 15, control & 0xfff)?,
        })
    }

    /// The dimensions that are filtered.
    pub fn spatial_dimensions(&self) -> usize {
        self.shape.dimensions() - usize::from(self.shape.array)
    }

    pub fn place(&self, position: [i64; 3], level: u32) -> Place {
        let texel = self.shape.texel_at(position, level);
        texel.map_or(Place::Nowhere, |texel| Place::Global(self.address + texel * self.format.bytes() as u64))
    }
}

/// One lane's address. Each part is the bits of a float for a sampling instruction, and an integer otherwise.
#[derive(Clone, Copy, Default)]
pub struct Address {
    pub offsets: Option<u32>,
    pub bias: Option<u32>,
    pub reference: Option<u32>,
    /// Across the screen, and down it.
    pub gradients: Option<[[u32; 3]; 2]>,
    pub coordinates: [u32; 3],
    pub level: Option<u32>,
    pub least_level: Option<u32>,
}

/// Reads the parts of an address in turn. With A16, two neighbours in one group share a dword.
struct AddressReader<'a> {
    wave: &'a Wave,
    first: usize,
    lane: usize,
    halves: usize,
    is_narrow: bool,
    is_float: bool,
}

impl AddressReader<'_> {
    fn dword(&mut self) -> u32 {
        self.halves = self.halves.next_multiple_of(2) + 2;
        self.wave.vectors.get(self.first + self.halves / 2 - 1).map_or(0, |vgpr| vgpr[self.lane])
    }

    fn part(&mut self) -> u32 {
        if !self.is_narrow {
            return self.dword();
        }
        let shift = 16 * (self.halves % 2);
        let bits =
            self.wave.vectors.get(self.first + self.halves / 2).map_or(0, |vgpr| vgpr[self.lane] >> shift & 0xffff);
        self.halves += 1;
        if self.is_float { (to_f64(Type::F16, bits.into()) as f32).to_bits() } else { bits }
    }

    fn group(&mut self, count: usize) -> [u32; 3] {
        self.halves = self.halves.next_multiple_of(2);
        [0, 1, 2].map(|axis| if axis < count { self.part() } else { 0 })
    }

    /// The words of the opcode's name say which parts there are.
    fn read(
        &mut self,
        [offsets, bias, reference, gradients, level, least_level]: [bool; 6],
        gradient_count: usize,
        coordinate_count: usize,
    ) -> Address {
        Address {
            offsets: offsets.then(|| self.dword()),
            bias: bias.then(|| self.group(1)[0]),
            reference: reference.then(|| self.dword()),
            gradients: gradients.then(|| [(); 2].map(|()| self.group(gradient_count))),
            coordinates: self.group(coordinate_count),
            level: level.then(|| self.part()),
            least_level: least_level.then(|| self.part()),
        }
    }
}

impl Machine<'_> {
    pub fn image(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let (inst, opcode) = (&step.inst, step.inst.opcode);
        if wave.exec() == 0 {
            return Ok(());
        } else if opcode.name().contains("pck") {
            return Err(unsupported());
        }
        let first = usize::from(opcode.has(Properties::STORE | Properties::ATOMIC));
        let image = Image::new(wave.scalar_words(inst.sources[first + 1]))?;
        let sampler = Sampler::new(wave.scalar_words(inst.sources[first + 2]), inst);
        let addresses = self.image_addresses(wave, step, first, &image, sampler.is_some())?;
        let (format, mask) = (&image.format, inst.get(Field::DMASK).max(1));
        for lane in each_lane(wave.exec()) {
            let address = &addresses[lane];
            let place = image.place(address.coordinates.map(|bits| (bits as i32).into()), address.level.unwrap_or(0));
            let channels = match &sampler {
                Some(sampler) => self.sample(wave, &image, sampler, &addresses, lane, inst)?,
                None if opcode == Opcode::IMAGE_GET_RESINFO => {
                    let [width, height, depth] = image.shape.level_size(address.level.unwrap_or(0).min(31));
                    [width, height, depth, image.shape.extra_levels + 1]
                }
                None if opcode.has(Properties::LOAD) => self.read_texel(wave, place, format)?,
                None if opcode.has(Properties::STORE) => {
                    let texel = format.encode(self.read_channels(wave, inst, lane, format, mask));
                    self.transfer(wave, place, &mut texel.to_le_bytes()[..format.bytes()], true)?;
                    continue;
                }
                None if mask.count_ones() > 1 + u32::from(opcode.name().contains("cmpswap")) => {
                    return Err(unsupported());
                }
                None => {
                    self.access(wave, step, lane, place, atomic_data(inst), inst.results[0])?;
                    continue;
                }
            };
            self.write_channels(
                wave,
                inst,
                lane,
                format,
                channels,
                if opcode.has(Properties::GATHERS) { 15 } else { mask },
            );
        }
        Ok(())
    }

    /// Of every lane, since derivatives read the inactive ones too.
    fn image_addresses(
        &self,
        wave: &Wave,
        step: &Step,
        source: usize,
        image: &Image,
        is_sampled: bool,
    ) -> Result<Vec<Address>, Fault> {
        let (inst, opcode) = (&step.inst, step.inst.opcode);
        let parts = [&["o"][..], &["b"], &["c"], &["d", "cd"], &["l", "mip", "resinfo"], &["cl"]]
            .map(|words| opcode.name().split('_').any(|word| words.contains(&word)));
        let has_layer = image.shape.array && inst.has(Field::DA) && opcode != Opcode::IMAGE_GET_LOD;
        let coordinate_count =
            if opcode == Opcode::IMAGE_GET_RESINFO { 0 } else { image.spatial_dimensions() + usize::from(has_layer) };
        let first = inst.sources[source].register().ok_or_else(unsupported)?;
        let is_narrow = inst.has(Field::A16) && self.processor.generation >= Generation::Gfx9;
        let mut reader =
            AddressReader { wave, first: first.index() as usize, lane: 0, halves: 0, is_narrow, is_float: is_sampled };
        let read_lane = |lane| {
            (reader.lane, reader.halves) = (lane, 0);
            reader.read(parts, image.spatial_dimensions(), coordinate_count)
        };
        let addresses = (0..LANE_COUNT).map(read_lane).collect();
        let registers = Register { count: reader.halves.div_ceil(2) as u8, ..first };
        if registers.index() + u32::from(registers.count) > self.kernel.vgpr_count() {
            return Err(format!(
                "has the address {registers}, but the kernel declares {} VGPRs",
                self.kernel.vgpr_count()
            ));
        }
        wave.counters.check_registers(&[registers].into_iter().collect(), &RegisterSet::default(), step)?;
        Ok(addresses)
    }

    pub fn read_texel(&mut self, wave: &Wave, place: Place, format: &TexelFormat) -> Result<[u32; 4], Fault> {
        let mut bytes = [0; 16];
        self.transfer(wave, place, &mut bytes[..format.bytes()], false)?;
        Ok(format.decode(u128::from_le_bytes(bytes)))
    }
}
