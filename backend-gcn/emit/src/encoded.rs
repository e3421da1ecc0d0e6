//! A finished function: all that is kept of it, in memory or in a cache.

use crate::Resources;
use ranchero_elf::Relocation;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub resources: Resources,
    /// Empty unless a listing was asked for.
    pub assembly: String,
}
