//! The data and number formats of images and typed buffers: between a texel's bytes and four channels.

use crate::{Element, Fault};
use ranchero_ir::meaning::{from_f64, to_f64};
use ranchero_ir::{Type, low_bits, sign_extend};

/// The bits of each channel, from the lowest, by the number of the data format. Packed floats are left out.
const CHANNEL_BITS: [&[u32]; 15] = [
    &[],
    &[8],
    &[16],
    &[8, 8],
    &[32],
    &[16, 16],
    &[],
    &[],
    &[2, 10, 10, 10],
    &[10, 10, 10, 2],
    &[8; 4],
    &[32; 2],
    &[16; 4],
    &[32; 3],
    &[32; 4],
];

const UNORM: u32 = 0;
const SNORM: u32 = 1;
const USCALED: u32 = 2;
const SSCALED: u32 = 3;
const UINT: u32 = 4;
const SINT: u32 = 5;
const FLOAT: u32 = 7;

/// Red, green, blue and alpha, each from its own channel.
pub const IDENTITY_SELECTORS: u32 = 4 | 5 << 3 | 6 << 6 | 7 << 9;

#[derive(Clone, Copy)]
pub struct TexelFormat {
    widths: &'static [u32],
    number: u32,
    /// Three bits for each result: 0, 1, or from 4 a channel.
    selectors: u32,
}

/// The data format and the number format of such texels.
pub fn format_numbers(element: Element, channels: u32, is_normalized: bool) -> Option<(u32, u32)> {
    let widths = vec![element.ty().bits(); channels as usize];
    let number = match (element.ty().is_float(), is_normalized) {
        (true, _) => FLOAT,
        (false, true) => UNORM + u32::from(element.is_signed()),
        (false, false) => UINT + u32::from(element.is_signed()),
    };
    Some((CHANNEL_BITS.iter().position(|known| *known == widths)? as u32, number))
}

impl TexelFormat {
    pub fn new(data: u32, number: u32, selectors: u32) -> Result<TexelFormat, Fault> {
        let widths = CHANNEL_BITS.get(data as usize).copied().unwrap_or_default();
        match (widths.first(), number) {
            (Some(16 | 32), FLOAT) | (Some(_), ..=SINT) => Ok(TexelFormat { widths, number, selectors }),
            _ => Err(format!("has the data format {data} and the number format {number}, which are not simulated")),
        }
    }

    pub fn bytes(&self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.number, UINT | SINT)
    }

    /// Applies the selectors to the channels. One that the format lacks is zero, or one for alpha.
    pub fn select(&self, channels: [u32; 4]) -> [u32; 4] {
        let one = if self.is_integer() { 1 } else { 1f32.to_bits() };
        [0, 3, 6, 9].map(|shift| match (self.selectors >> shift & 7) as usize {
            selector @ 4.. if selector - 4 < self.widths.len() => channels[selector - 4],
            1 | 7 => one,
            _ => 0,
        })
    }

    pub fn decode(&self, texel: u128) -> [u32; 4] {
        let (mut channels, mut shift) = ([0; 4], 0);
        for (channel, &width) in channels.iter_mut().zip(self.widths) {
            let bits = (texel >> shift) as u64 & low_bits(width);
            let (signed, float) = (sign_extend(bits, width), |value: f64| (value as f32).to_bits());
            *channel = match self.number {
                UNORM => float(bits as f64 / low_bits(width) as f64),
                SNORM => float((signed as f64 / low_bits(width - 1) as f64).max(-1.0)),
                USCALED => float(bits as f64),
                SSCALED => float(signed as f64),
                SINT => signed as u32,
                FLOAT if width == 16 => float(to_f64(Type::F16, bits)),
                _ => bits as u32,
            };
            shift += width;
        }
        self.select(channels)
    }

    pub fn encode(&self, channels: [u32; 4]) -> u128 {
        self.widths.iter().zip(channels).rev().fold(0, |texel, (&width, bits)| {
            let (value, most, signed_most) =
                (f64::from(f32::from_bits(bits)), low_bits(width), low_bits(width - 1) as i64);
            let field = match self.number {
                UNORM => (value.clamp(0.0, 1.0) * most as f64).round_ties_even() as u64,
                SNORM => (value.clamp(-1.0, 1.0) * signed_most as f64).round_ties_even() as i64 as u64,
                USCALED => (value as u64).min(most),
                SSCALED => (value as i64).clamp(!signed_most, signed_most) as u64,
                UINT => u64::from(bits).min(most),
                SINT => i64::from(bits as i32).clamp(!signed_most, signed_most) as u64,
                _ if width == 16 => from_f64(Type::F16, value),
                _ => bits.into(),
            };
            texel << width | u128::from(field & most)
        })
    }

    /// A channel as a 16-bit access has it in a register.
    pub fn narrow(&self, bits: u32) -> u32 {
        if self.is_integer() { bits & 0xffff } else { from_f64(Type::F16, f32::from_bits(bits).into()) as u32 }
    }

    pub fn widen(&self, bits: u32) -> u32 {
        match self.number {
            UINT => bits & 0xffff,
            SINT => bits as i16 as u32,
            _ => (to_f64(Type::F16, bits.into()) as f32).to_bits(),
        }
    }
}
