//! The search for wrong code: random programs are compiled and run in the simulator, and must leave in memory what
//! an interpreter of the IR says that they do. A failing program is reduced to a few lines.

pub mod generate;
pub mod interpret;
mod print;
pub mod program;
pub mod reduce;
pub mod trial;
