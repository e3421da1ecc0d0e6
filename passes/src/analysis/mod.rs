//! Facts about a function that several passes need.

pub mod loops;
