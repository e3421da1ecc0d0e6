//! Turns allocated GCN code into assembly and object files.
//!
//! A function arrives as [`Code`]: instructions on physical registers that know nothing of time. This
//! crate adds the waits and wait states, encodes it, and joins functions and variables into a module.

mod code;
mod encoded;
mod flow;
mod lines;
mod listing;
pub mod module;
mod relax_branches;
mod resources;
mod target;
#[cfg(test)]
mod tests;
mod wait_states;
mod waits;

pub use code::{Code, CodeBlock, Item};
pub use encoded::{Encoded, encode};
pub use lines::Lines;
pub use listing::Listing;
pub use relax_branches::relax_branches;
pub use resources::{Clobbers, Inputs, Resources};
pub use target::{Abi, Target};
pub use wait_states::insert_wait_states;
pub use waits::insert_waits;
