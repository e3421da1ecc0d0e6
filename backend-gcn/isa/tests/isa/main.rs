//! Tests of the opcode table and of all that reads it.

mod assembly;
mod hazards;
mod processors;
mod round_trips;
mod samples;
