//! Facts about a function that several passes need.

pub mod aliasing;
pub mod block_order;
pub mod demanded_bits;
pub mod divergence;
pub mod frontiers;
pub mod linear_form;
pub mod loops;
pub mod origins;
pub mod pressure;
