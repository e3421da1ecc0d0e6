//! Facts about a function that several passes need.

pub mod block_order;
pub mod divergence;
pub mod loops;
