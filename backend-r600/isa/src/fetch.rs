//! The instructions of fetch clauses: reads of buffers, textures and scratch memory.

use crate::{Channel, Opcode};

/// What one element of a swizzle takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Select {
    X,
    Y,
    Z,
    W,
    Zero,
    /// The float 1.0.
    One,
    /// Nothing is written.
    Masked = 7,
}

impl Select {
    /// From its three bits.
    pub fn from_number(number: usize) -> Option<Select> {
        let mut all = IDENTITY.into_iter().chain([Select::Zero, Select::One, Select::Masked]);
        all.find(|&select| select as usize == number)
    }

    pub fn channel(self) -> Option<Channel> {
        Channel::ALL.get(self as usize).copied()
    }

    pub fn letter(self) -> char {
        b"XYZW01?_"[self as usize] as char
    }
}

impl From<Channel> for Select {
    fn from(channel: Channel) -> Select {
        IDENTITY[channel.index()]
    }
}

/// For each channel of the destination, what it takes.
pub type Swizzle = [Select; 4];

pub const IDENTITY: Swizzle = [Select::X, Select::Y, Select::Z, Select::W];

/// The first `count` channels in their own places, and the rest masked.
pub fn leading_channels(count: usize) -> Swizzle {
    std::array::from_fn(|index| if index < count { IDENTITY[index] } else { Select::Masked })
}

/// The vertex buffers that a launcher binds for a kernel.
pub mod buffer {
    /// Global memory, by byte.
    pub const GLOBAL: u8 = 1;
    /// The object's `.text`, by byte. The constant tables are there.
    pub const CODE: u8 = 2;
    /// Constant buffer 0, which holds the arguments, by byte.
    pub const ARGUMENTS: u8 = 3;
    /// Where the atomics on RAT 0 put the old values, by dword.
    pub const ATOMIC_RETURN: u8 = 160;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fetch {
    pub opcode: Opcode,
    pub destination: u8,
    pub swizzle: Swizzle,
    /// The register with the address or the coordinates.
    pub source: u8,
    pub from: FetchFrom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FetchFrom {
    /// For `VTX_READ_*`. `signed` extends a byte or a short by its sign.
    Buffer { buffer: u8, channel: Channel, offset: u16, signed: bool },
    /// For `TEX_*`. `offsets` are in half texels, from -16 to 15.
    Texture { resource: u8, sampler: u8, coordinates: Swizzle, offsets: [i8; 3], normalized: [bool; 4] },
    /// For `READ_SCRATCH`: the 16-byte row `base`, plus the source's channel `index`, which is clamped to `last`.
    Scratch { base: u16, index: Option<Channel>, last: u16 },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FetchClause {
    /// `TEX`, which from Evergreen on takes every kind of fetch, or `VTX` or `VTX_TC`.
    pub opcode: Opcode,
    pub fetches: Vec<Fetch>,
}

impl Fetch {
    /// The channels of `source` that are read, a bit each.
    pub fn read_mask(&self) -> u8 {
        let bit = |channel: Option<Channel>| channel.map_or(0, |channel| 1 << channel.index());
        match self.from {
            FetchFrom::Buffer { channel, .. } => bit(Some(channel)),
            FetchFrom::Texture { coordinates, .. } => coordinates.iter().fold(0, |mask, at| mask | bit(at.channel())),
            FetchFrom::Scratch { index, .. } => bit(index),
        }
    }

    /// The channels of `destination` that are written, a bit each.
    pub fn write_mask(&self) -> u8 {
        (0..4).filter(|&index| self.swizzle[index] != Select::Masked).fold(0, |mask, index| mask | 1 << index)
    }
}
