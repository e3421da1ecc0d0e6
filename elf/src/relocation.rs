//! The relocations of AMD GPU code.

use serde::{Deserialize, Serialize};

/// Each has its number in ELF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RelocationKind {
    Absolute32Low = 1,
    Absolute32High = 2,
    Absolute64 = 3,
    Relative64 = 5,
    Absolute32 = 6,
    GotRelative32Low = 8,
    GotRelative32High = 9,
    Relative32Low = 10,
    Relative32High = 11,
    /// The load address plus the addend.
    Base64 = 13,
}

impl RelocationKind {
    pub fn bytes(self) -> usize {
        if matches!(self, Self::Absolute64 | Self::Relative64 | Self::Base64) { 8 } else { 4 }
    }

    pub fn uses_got(self) -> bool {
        matches!(self, Self::GotRelative32Low | Self::GotRelative32High)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    /// From the start of the bytes that it comes with.
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: String,
    pub addend: i64,
}
