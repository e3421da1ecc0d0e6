//! Tests of the whole product: IR in, and code, results in the simulator or errors out.

mod build;
mod command_line;
mod egraph;
mod shared_passes;
pub mod harness;
mod incremental;
mod library;
mod modules;
mod r600_floats;
mod r600_shaders;
