//! Small programs in assembly, with what the simulator makes of them.

mod harness;
mod images;
mod launch_files;
mod strictness;
mod waves;
