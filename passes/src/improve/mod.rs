//! The optional passes, which make the code smaller or faster.

mod bypass_long_division;
mod chain_products;
mod describe_accesses;
mod find_extremes;
mod gather_argument_loads;
mod hoist_invariants;
mod infer_address_spaces;
mod merge_accesses;
mod merge_equal_phis;
mod narrow_arithmetic;
mod promote_stack_slots;
mod share_address_bases;
mod simplify_control_flow;
mod sink_to_uses;
mod step_addresses;
mod unify_inputs;

pub use bypass_long_division::bypass_long_division;
pub use chain_products::chain_products;
pub use describe_accesses::describe_accesses;
pub use find_extremes::find_extremes;
pub use gather_argument_loads::gather_argument_loads;
pub use hoist_invariants::hoist_invariants;
pub use infer_address_spaces::infer_address_spaces;
pub use merge_accesses::{MergeLimits, merge_accesses};
pub use merge_equal_phis::merge_equal_phis;
pub use narrow_arithmetic::{narrow_arithmetic, shorten_products};
pub use promote_stack_slots::promote_stack_slots;
pub use share_address_bases::share_address_bases;
pub use simplify_control_flow::{Speculation, simplify_control_flow};
pub use sink_to_uses::sink_to_uses;
pub use step_addresses::step_addresses;
pub use unify_inputs::unify_inputs;
