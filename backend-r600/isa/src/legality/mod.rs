//! The hardware's limits, written once for the scheduler that must keep them and the simulator that enforces them.

mod clause;
mod group;
mod read_ports;
mod stack;

pub use clause::{Violation, check_program};
pub use group::{ConstantPorts, Illegal, SlotAssignment, TRANS, assign_bank_swizzles, assign_slots, check_group};
pub use read_ports::{Ports, Read, Reads};
pub use stack::{least_stack_size, separate_faulty_pushes, stack_size};
