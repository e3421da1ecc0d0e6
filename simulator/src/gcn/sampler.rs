//! Sampling: the level of detail, wrapping, filtering, depth comparison and gathers.
//!
//! Filters use exact weights, where the hardware has eight bits, and there is no anisotropy.

use super::Machine;
use super::image::{Address, Image};
use super::wave::Wave;
use crate::Fault;
use ranchero_gcn_isa::{Field, Inst, Opcode, Properties};
use ranchero_ir::sign_extend;

pub struct Sampler {
    words: [u32; 4],
    is_normalized: bool,
}

fn float(bits: u32) -> f64 {
    f32::from_bits(bits).into()
}

impl Sampler {
    pub fn new(words: &[u32], inst: &Inst) -> Option<Sampler> {
        let words: [u32; 4] = words.try_into().ok()?;
        Some(Sampler { words, is_normalized: words[0] >> 15 & 1 == 0 && !inst.has(Field::UNORM) })
    }

    /// The texel that a position stands for. Outside the image, it is the border.
    fn wrap(&self, axis: usize, position: i64, side: i64) -> i64 {
        let mirrored = position.max(-1 - position);
        match self.words[0] >> (3 * axis) & 7 {
            0 => position.rem_euclid(side),
            1 if mirrored / side % 2 == 0 => mirrored % side,
            1 => side - 1 - mirrored % side,
            2 => position.clamp(0, side - 1),
            3 => mirrored.min(side - 1),
            4 | 6 => position,
            _ => mirrored,
        }
    }

    /// The function's three bits stand for less, equal and greater.
    fn compare(&self, reference: u32, texel: u32) -> u32 {
        let order = float(reference).partial_cmp(&float(texel));
        f32::from(order.is_some_and(|order| self.words[0] >> (13 + order as i32) & 1 != 0)).to_bits()
    }

    /// The level of detail before it is clamped.
    fn level(&self, image: &Image, addresses: &[Address], lane: usize, opcode: Opcode) -> f64 {
        let address = &addresses[lane];
        let corner = |offset: usize| addresses[lane & !3 | offset].coordinates.map(float);
        let gradients = match address.gradients {
            Some(gradients) => gradients.map(|gradient| gradient.map(float)),
            None if opcode.has(Properties::DERIVATIVES) => {
                [1, 2].map(|other| [0, 1, 2].map(|axis| corner(other)[axis] - corner(0)[axis]))
            }
            None => return address.level.map_or(0.0, float),
        };
        let size = image.shape.level_size(0).map(|side| if self.is_normalized { f64::from(side) } else { 1.0 });
        let square = |gradient: [f64; 3]| {
            (0..image.spatial_dimensions()).map(|axis| (gradient[axis] * size[axis]).powi(2)).sum::<f64>()
        };
        square(gradients[0]).max(square(gradients[1])).log2() / 2.0 + address.bias.map_or(0.0, float)
    }
}

impl Machine<'_> {
    pub fn sample(
        &mut self,
        wave: &Wave,
        image: &Image,
        sampler: &Sampler,
        addresses: &[Address],
        lane: usize,
        inst: &Inst,
    ) -> Result<[u32; 4], Fault> {
        let (address, [_, limits, filters, _]) = (&addresses[lane], sampler.words);
        let raw = sampler.level(image, addresses, lane, inst.opcode);
        let [least, most] = [limits & 0xfff, limits >> 12 & 0xfff].map(|fixed| f64::from(fixed) / 256.0);
        let clamped = raw.max(address.least_level.map_or(0.0, float)).max(least).min(most);
        let level = clamped.min(image.shape.extra_levels.into());
        if inst.opcode == Opcode::IMAGE_GET_LOD {
            return Ok([level, raw, 0.0, 0.0].map(|value| (value as f32).to_bits()));
        }
        let gathers = inst.opcode.has(Properties::GATHERS);
        let is_linear = filters >> if clamped > 0.0 { 22 } else { 20 } & 1 != 0 && !image.format.is_integer();
        let levels = match filters >> 26 & 3 {
            0 => [(0.0, 1.0), (0.0, 0.0)],
            2 if !gathers && !image.format.is_integer() => {
                [(level.floor(), 1.0 - level.fract()), (level.ceil(), level.fract())]
            }
            _ => [(level.round(), 1.0), (0.0, 0.0)],
        };
        let mut taps = Vec::new();
        for (level, share) in levels.into_iter().filter(|(_, share)| *share > 0.0) {
            for (position, weight) in footprint(image, sampler, address, level as u32, is_linear || gathers) {
                let mut texel = self.texel_or_border(wave, image, sampler, position, level as u32)?;
                if let Some(reference) = address.reference {
                    texel = [sampler.compare(reference, texel[0]); 4];
                }
                taps.push((texel, weight * share));
            }
        }
        Ok(match taps[..] {
            [(texel, _)] => texel,
            _ if gathers => {
                [2, 3, 1, 0].map(|tap| taps[tap % taps.len()].0[inst.get(Field::DMASK).trailing_zeros() as usize % 4])
            }
            _ => [0, 1, 2, 3].map(|channel| {
                let weighted = taps
                    .iter()
                    .filter(|(_, weight)| *weight > 0.0)
                    .map(|(texel, weight)| float(texel[channel]) * weight);
                (weighted.sum::<f64>() as f32).to_bits()
            }),
        })
    }

    fn texel_or_border(
        &mut self,
        wave: &Wave,
        image: &Image,
        sampler: &Sampler,
        position: [i64; 3],
        level: u32,
    ) -> Result<[u32; 4], Fault> {
        let one = if image.format.is_integer() { 1 } else { 1f32.to_bits() };
        match (image.place(position, level), sampler.words[3] >> 30) {
            (super::access::Place::Nowhere, 1) => Ok(image.format.select([0, 0, 0, one])),
            (super::access::Place::Nowhere, 2) => Ok(image.format.select([one; 4])),
            (place, _) => self.read_texel(wave, place, &image.format),
        }
    }
}

/// The texels around the coordinates, each with its weight. The first axis varies fastest.
fn footprint(
    image: &Image,
    sampler: &Sampler,
    address: &Address,
    level: u32,
    is_linear: bool,
) -> impl Iterator<Item = ([i64; 3], f64)> {
    let (size, spatial) = (image.shape.level_size(level).map(i64::from), image.spatial_dimensions());
    let axes = [0, 1, 2].map(|axis| {
        let coordinate = float(address.coordinates[axis]);
        if axis >= spatial {
            return [((coordinate.round_ties_even() as i64).clamp(0, size[axis] - 1), 1.0); 2];
        }
        let scaled = if sampler.is_normalized { coordinate * size[axis] as f64 } else { coordinate };
        let position = if scaled.is_nan() { 0.0 } else { scaled.clamp(-1e9, 1e9) } - if is_linear { 0.5 } else { 0.0 };
        let first = position.floor() as i64
            + address.offsets.map_or(0, |offsets| sign_extend(u64::from(offsets) >> (8 * axis), 6));
        let fraction = if is_linear { position - position.floor() } else { 0.0 };
        [(first, 1.0 - fraction), (first + 1, fraction)]
            .map(|(texel, weight)| (sampler.wrap(axis, texel, size[axis]), weight))
    });
    (0..if is_linear { 1 << spatial } else { 1 }).map(move |corner: usize| {
        let picks = [0, 1, 2].map(|axis| axes[axis][corner >> axis & 1]);
        (picks.map(|pick| pick.0), picks.iter().map(|pick| pick.1).product())
    })
}
