//! Target-independent passes and analyses, a file each, and the table that runs a target's passes.

pub mod analysis;
pub mod bit_fields;
pub mod canonicalize_control_flow;
mod edit;
pub mod improve;
pub mod kernarg_layout;
pub mod legalize;
pub mod prepare_divergent_flow;
pub mod table;
pub mod target;
