//! Turns allocated GCN code into assembly and object files.
//!
//! A function arrives as [`Code`]: instructions on physical registers that know nothing of time. This
//! crate adds the waits and wait states, encodes it, and joins functions and variables into a module.

mod code;
mod encoded;
pub mod module;
mod resources;
mod target;

pub use code::{Code, CodeBlock, Item};
pub use encoded::Encoded;
pub use resources::{Inputs, Resources};
pub use target::{Abi, Target};
