//! Target-independent passes and analyses, a file each, and the table that runs a target's passes.

pub mod analysis;
pub mod table;
