//! The inputs and outputs of the commands.

mod read;
mod write;

pub use read::*;
pub use write::*;
