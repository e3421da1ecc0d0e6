//! What each pure operation computes.

mod concrete;

pub use concrete::{evaluate, from_f64, to_f64};
