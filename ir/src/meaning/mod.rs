//! What each pure operation computes.

mod concrete;
mod division;
mod formula;
mod hardware;

pub use concrete::{evaluate, from_f64, to_f64};
pub use formula::{Formula, Term};
pub use hardware::execute;
