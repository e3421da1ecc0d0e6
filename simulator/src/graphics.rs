//! The parts of a launch file that describe images, samplers and the registers of a shader.

use crate::{Argument, Fault};
use serde::Deserialize;

const MAX_SIDE: u32 = 1 << 13;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageAttributes {
    /// A side that is left out is a dimension that the image does not have.
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    /// What a kernel is told when it asks. They do not change how texels are read.
    pub channel_data_type: u32,
    pub channel_order: u32,
    /// The elements of a texel: 1, 2 or, by default, 4.
    pub channels: Option<u32>,
    /// Its integers stand for fractions.
    pub normalized: bool,
    /// Its last dimension counts layers, which are not filtered.
    pub array: bool,
    /// The mip levels after the first. Each follows the one before, with half its sides.
    pub extra_levels: u32,
}

impl ImageAttributes {
    pub fn dimensions(&self) -> usize {
        1 + usize::from(self.height > 0 || self.depth > 0) + usize::from(self.depth > 0)
    }

    pub fn level_size(&self, level: u32) -> [u32; 3] {
        let sides = [self.width, self.height, self.depth];
        [0, 1, 2].map(|axis| {
            if self.array && axis + 1 == self.dimensions() { sides[axis] } else { sides[axis] >> level }.max(1)
        })
    }

    /// The texels of the levels before that one.
    pub fn texels_before(&self, level: u32) -> u64 {
        (0..level).map(|level| self.level_size(level).into_iter().map(u64::from).product::<u64>()).sum()
    }

    /// How many texels come before this one. `None` outside the image.
    pub fn texel_at(&self, position: [i64; 3], level: u32) -> Option<u64> {
        let size = self.level_size(level.min(31)).map(i64::from);
        let is_inside = level <= self.extra_levels && (0..3).all(|axis| (0..size[axis]).contains(&position[axis]));
        let in_level = || (position[2] * size[1] + position[1]) * size[0] + position[0];
        is_inside.then(|| self.texels_before(level) + in_level() as u64)
    }

    pub fn element_count(&self) -> Result<usize, Fault> {
        if self.width == 0 || self.width.max(self.height).max(self.depth) > MAX_SIDE || self.extra_levels > 13 {
            return Err(format!("an image needs a width, and its sides may be at most {MAX_SIDE}"));
        } else if self.array && self.dimensions() == 1 {
            return Err("an array of images needs a second dimension".into());
        }
        match self.channels.unwrap_or(4) {
            channels @ (1 | 2 | 4) => Ok((self.texels_before(self.extra_levels + 1) * u64::from(channels)) as usize),
            _ => Err("a texel has 1, 2 or 4 channels".into()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampler {
    /// Coordinates run from 0 to 1.
    pub normalized: bool,
    pub address: Addressing,
    pub filter: Filter,
}

/// What lies outside an image, numbered as in a sampler's descriptor.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Addressing {
    Repeat = 0,
    MirroredRepeat = 1,
    #[default]
    ClampToEdge = 2,
    /// A border of zeros.
    Clamp = 6,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

/// One wave of a graphics shader, which has no launch ABI. The launch's arguments fill the SGPRs from `s0`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shader {
    /// The live lanes; all, if left out.
    pub exec: Option<u64>,
    pub vgprs: Vec<VectorArgument>,
    /// P0, P10 and P20 of each channel of each attribute.
    pub attributes: Vec<[f32; 3]>,
    /// It is a function in the calling convention instead: it gets a stack, and its arguments begin at `s16`.
    pub callable: bool,
    /// How many registers it returns, if it ends without `s_endpgm`.
    pub returned_sgprs: usize,
    pub returned_vgprs: usize,
}

/// An argument in VGPRs.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "each of `vgprs` is a `buffer` or an `address_of`")]
pub enum VectorArgument {
    /// A pointer into one of the launch's arguments, which grows by `step` bytes from lane to lane.
    Pointer { address_of: usize, step: u32 },
    /// A buffer with 64 dwords for each register.
    Values(Argument),
}

/// A channel that a shader exported, or a register that it returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    /// Such as `mrt0.x` or `v1`.
    pub name: String,
    /// `None` in the lanes that did not write it.
    pub lanes: Vec<Option<u32>>,
}
