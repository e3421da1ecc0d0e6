//! Target-independent passes and analyses, a file each, and the table that runs a target's passes.

pub mod analysis;
pub mod kernarg_layout;
pub mod table;
pub mod target;
