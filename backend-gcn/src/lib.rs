//! The GCN back end of ranchero: one table of passes that takes a function from the front end's form to bytes.

pub mod divergence_sources;
pub mod emit;
pub mod machine;
mod module_plan;
pub mod pipeline;
pub mod prepare;
pub mod select;
mod unit;

pub use module_plan::{FunctionPlan, PlannedFunction, plan_module};
pub use ranchero_gcn_emit::{Abi, Inputs, Target};
pub use unit::{Options, Unit};
