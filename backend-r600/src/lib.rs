//! The R600 back end of ranchero: one table of passes that takes a function from the front end's form to bytes.

mod allocate;
mod emit;
mod lower;
mod mir;
mod module_plan;
pub mod pipeline;
mod prepare;
mod schedule;
mod select;
mod structure;
mod unit;

pub use module_plan::{FunctionPlan, PlannedFunction, plan_module};
pub use ranchero_r600_isa::{Encoded, Processor, elf_header, write_module};
pub use select::library;
pub use unit::{Options, Unit};
