//! The intermediate representation: types, SSA functions, modules, and what each operation means.
//!
//! One [`Function`] type carries a function from the front end to the end of selection. It has no
//! aggregates and no references to module-wide tables, so a function can be compiled and cached alone.

mod access;
mod builder;
mod call_graph;
mod cfg_edit;
mod dead_code;
mod dominators;
mod edges;
mod error;
mod function;
mod known_bits;
mod local_layout;
pub mod meaning;
mod module;
mod op;
mod print;
mod signature;
mod types;
mod verify;

pub use access::{Access, AccessFlags, AccessId, AtomicOp, MemoryObject, Ordering, Scope};
pub use builder::{Builder, Rewrite};
pub use call_graph::CallGraph;
pub use dominators::Dominators;
pub use edges::EdgeIndices;
pub use error::{Error, Location, Result};
pub use function::{Args, Block, BlockData, Function, InlineAssembly, Inst, StackSlot, StackSlotId, SymbolId, Value};
pub use known_bits::KnownBits;
pub use local_layout::LocalLayout;
pub use module::*;
pub use op::{Effect, Flags, Op};
pub use print::{MachineNames, NoMachine};
pub use signature::{CallingConvention, Param, ParamFlags, Part, Signature, SignatureId};
pub use types::{AddressSpace, Kind, Type, low_bits, sign_extend};
pub use verify::{verify, verify_selected};
