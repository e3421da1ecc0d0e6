//! Texture fetches and typed writes, on linear images of dwords. A sample is the nearest texel.

use super::wave::{Surroundings, Wave};
use crate::memory::from_bytes;
use crate::{Addressing, Argument, Fault, Filter, ImageAttributes, Sampler};
use ranchero_r600_isa::{Fetch, FetchFrom, Opcode};

struct Image {
    address: u64,
    shape: ImageAttributes,
    is_float: bool,
}

impl Image {
    fn texel_bytes(&self) -> usize {
        4 * self.shape.channels.unwrap_or(4) as usize
    }

    /// `None` outside the image.
    fn address_of(&self, position: [i64; 3], level: u32) -> Option<u64> {
        Some(self.address + self.shape.texel_at(position, level)? * self.texel_bytes() as u64)
    }
}

impl Surroundings<'_> {
    fn image(&self, number: u8) -> Result<Image, Fault> {
        let (arguments, addresses) = self.bound;
        let mut images = arguments.iter().zip(addresses).filter_map(|(argument, &address)| match argument {
            Argument::Texels(contents, shape) => Some((contents.element, address, *shape)),
            _ => None,
        });
        let image = images.nth(number.into());
        let (element, address, shape) = image.ok_or_else(|| format!("uses image {number}, which the launch lacks"))?;
        if element.bytes() != 4 || shape.normalized {
            return Err("uses an image whose elements are not plain dwords, which is not simulated".into());
        }
        Ok(Image { address, shape, is_float: element.ty().is_float() })
    }

    fn sampler(&self, number: u8) -> Result<Sampler, Fault> {
        let samplers = self.bound.0.iter();
        let mut samplers = samplers.filter_map(|it| if let Argument::Sampler(it) = it { Some(*it) } else { None });
        let sampler = samplers.nth(number.into()).unwrap_or_default();
        match (sampler.filter, sampler.address) {
            (Filter::Linear, _) | (_, Addressing::MirroredRepeat) => {
                Err("filters or mirrors a texture, which is not simulated".into())
            }
            _ => Ok(sampler),
        }
    }

    fn read_texel(&self, image: &Image, position: [i64; 3], level: u32) -> Result<[u32; 4], Fault> {
        let Some(address) = image.address_of(position, level) else { return Ok([0; 4]) };
        let mut texel = [0, 0, 0, if image.is_float { 1f32.to_bits() } else { 1 }];
        let dwords = self.memory.read(address, image.texel_bytes())?.chunks(4);
        texel.iter_mut().zip(dwords).for_each(|(channel, bytes)| *channel = from_bytes(bytes) as u32);
        Ok(texel)
    }

    /// RAT 0 is global memory, and the images follow it.
    pub fn write_texel(&mut self, rat: u8, position: [u32; 3], texel: [u32; 4]) -> Result<(), Fault> {
        let image = self.image(rat.checked_sub(1).ok_or("writes a texel to RAT 0, which is global memory")?)?;
        let position =
            std::array::from_fn(|axis| i64::from(axis < image.shape.dimensions()) * i64::from(position[axis]));
        if let Some(address) = image.address_of(position, 0) {
            let bytes = texel.map(u32::to_le_bytes);
            let size = image.texel_bytes();
            self.memory.write(address, size)?.copy_from_slice(&bytes.as_flattened()[..size]);
        }
        Ok(())
    }
}

impl Wave {
    pub fn sample(&self, fetch: &Fetch, lane: usize, around: &Surroundings) -> Result<[u32; 4], Fault> {
        let FetchFrom::Texture { resource, sampler, coordinates, offsets, normalized } = fetch.from else {
            return Err("is no texture fetch".into());
        };
        let source = |lane: usize| coordinates.map(|select| self.selected(fetch.source, select, lane));
        let (integers, floats) = (source(lane), source(lane).map(f32::from_bits));
        if let Opcode::TEX_GET_GRADIENTS_H | Opcode::TEX_GET_GRADIENTS_V = fetch.opcode {
            let neighbour = if fetch.opcode == Opcode::TEX_GET_GRADIENTS_H { 1 } else { 2 };
            let [first, other] = [lane & !3, lane & !3 | neighbour].map(|lane| source(lane).map(f32::from_bits));
            return Ok(std::array::from_fn(|axis| (other[axis] - first[axis]).to_bits()));
        }
        let image = around.image(resource)?;
        let (shape, in_image) = (image.shape, |axis: usize| axis < image.shape.dimensions());
        let level = match fetch.opcode {
            Opcode::TEX_GET_TEXTURE_RESINFO => {
                let [width, height, depth] = shape.level_size(integers[0].min(31));
                return Ok([width, height, depth, shape.extra_levels + 1]);
            }
            Opcode::TEX_LD => {
                let texel = |axis: usize| i64::from(integers[axis] as i32) + i64::from(offsets[axis] >> 1);
                let position = std::array::from_fn(|axis| if in_image(axis) { texel(axis) } else { 0 });
                return around.read_texel(&image, position, integers[3]);
            }
            Opcode::TEX_SAMPLE_L | Opcode::TEX_SAMPLE_C_L => (floats[3].round() as u32).min(shape.extra_levels),
            _ if shape.extra_levels == 0 => 0,
            _ => return Err("takes its level from gradients, which is not simulated".into()),
        };
        let (size, addressing) = (shape.level_size(level), around.sampler(sampler)?.address);
        let position = std::array::from_fn(|axis| {
            let scale = if normalized[axis] { f64::from(size[axis]) } else { 1.0 };
            let texel = (f64::from(floats[axis]) * scale + f64::from(offsets[axis]) / 2.0).floor() as i64;
            match addressing {
                _ if !in_image(axis) => 0,
                Addressing::Repeat => texel.rem_euclid(size[axis].into()),
                Addressing::Clamp => texel,
                _ => texel.clamp(0, i64::from(size[axis]) - 1),
            }
        });
        let texel = around.read_texel(&image, position, level)?;
        let reference = match fetch.opcode {
            Opcode::TEX_SAMPLE_C => floats[3],
            Opcode::TEX_SAMPLE_C_L | Opcode::TEX_SAMPLE_C_LB => floats[2],
            _ => return Ok(texel),
        };
        Ok([f32::from(reference <= f32::from_bits(texel[0])).to_bits(); 4])
    }
}
