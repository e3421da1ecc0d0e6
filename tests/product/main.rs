//! Tests of the whole product: IR in, and code, results in the simulator or errors out.

pub mod harness;
