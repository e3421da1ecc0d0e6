//! Tests of the whole product: IR in, and code, results in the simulator or errors out.

mod build;
mod calls;
mod classic_faults;
mod command_line;
mod control_flow;
mod economy;
mod egraph;
pub mod harness;
mod incremental;
mod library;
mod modules;
mod r600;
mod r600_control_flow;
mod r600_floats;
mod r600_shaders;
mod registers;
mod saved_files;
mod selection;
mod shared_passes;
