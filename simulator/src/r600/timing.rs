//! The model behind `cycles`: a wave alone on a SIMD, with fixed latencies. It is not a measurement of any chip.

/// Two waves take turns in a pipeline eight cycles deep, so one alone issues a group in every eight.
pub const ALU_GROUP: u64 = 8;
/// A control-flow instruction, or the switch to a clause.
pub const CONTROL: u64 = 40;
/// The texture unit takes four lanes a cycle.
pub const FETCH: u64 = 16;
/// From a clause's last fetch to its data, and from a write to its acknowledgement.
pub const MEMORY_LATENCY: u64 = 400;
