//! What is known about one memory access, apart from its address.

use crate::{AddressSpace, StackSlotId, SymbolId};
use cranelift_entity::entity_impl;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AccessId(u32);
entity_impl!(AccessId, "access");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: AddressSpace,
    /// The bytes touched. A load into a wider integer extends them, and a store of one truncates it.
    /// Zero when the size is no constant.
    pub bytes: u32,
    pub align: u32,
    pub flags: AccessFlags,
    pub ordering: Ordering,
    pub scope: Scope,
    pub atomic_op: AtomicOp,
    pub object: MemoryObject,
    /// One bit for each leaf type of `!tbaa` that the access may touch. Accesses with no common bit are disjoint.
    pub types: u32,
    /// One bit for each scope in `!alias.scope`, and in `!noalias`. Scopes past the 32nd of a function,
    /// and domains that a single bit cannot describe, are left out. If one access's `scopes` meet
    /// another's `excluded_scopes`, they are disjoint.
    pub scopes: u32,
    pub excluded_scopes: u32,
}

impl Access {
    /// A plain access about which nothing else is known.
    pub fn new(space: AddressSpace, bytes: u32, align: u32) -> Self {
        Access {
            space,
            bytes,
            align,
            flags: AccessFlags::empty(),
            ordering: Ordering::NotAtomic,
            scope: Scope::System,
            atomic_op: AtomicOp::Exchange,
            object: MemoryObject::Unknown,
            types: u32::MAX,
            scopes: 0,
            excluded_scopes: 0,
        }
    }

    /// The `bytes` bytes at `offset` within this access.
    pub fn part(self, offset: u32, bytes: u32) -> Self {
        let align = if offset == 0 { self.align } else { self.align.min(1 << offset.trailing_zeros()) };
        Access { bytes, align, ..self }
    }

    /// Neither volatile nor atomic, so it may be merged, split, reordered or dropped.
    pub fn is_plain(&self) -> bool {
        self.ordering == Ordering::NotAtomic && !self.flags.contains(AccessFlags::VOLATILE)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct AccessFlags: u8 {
        const VOLATILE = 1;
        const NONTEMPORAL = 1 << 1;
        /// The memory does not change while the kernel runs.
        const INVARIANT = 1 << 2;
        /// Nothing in this kernel can have written the memory before this load.
        const UNCLOBBERED = 1 << 3;
        /// A narrow load extends with the sign, not with zeros.
        const SIGN_EXTEND = 1 << 4;
        /// The ordering binds the access's own address space only.
        const ONE_ADDRESS_SPACE = 1 << 5;
        /// The load cannot fault, wherever it is moved.
        const DEREFERENCEABLE = 1 << 6;
    }
}

/// The allocation that an address is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryObject {
    Unknown,
    Symbol(SymbolId),
    Stack(StackSlotId),
    /// A pointer parameter, by the number of its part.
    Param {
        part: u32,
        is_noalias: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

impl Ordering {
    pub fn acquires(self) -> bool {
        matches!(self, Ordering::Acquire | Ordering::AcquireRelease | Ordering::SequentiallyConsistent)
    }

    pub fn releases(self) -> bool {
        matches!(self, Ordering::Release | Ordering::AcquireRelease | Ordering::SequentiallyConsistent)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    SingleThread,
    Wavefront,
    Workgroup,
    Agent,
    System,
}

macro_rules! atomic_operations {
    ($($variant:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum AtomicOp { $($variant),* }

        impl AtomicOp {
            pub const ALL: &[AtomicOp] = &[$(AtomicOp::$variant),*];

            /// As `atomicrmw` spells it.
            pub fn name(self) -> &'static str {
                match self { $(AtomicOp::$variant => $name),* }
            }
        }
    };
}

atomic_operations! {
    Exchange "xchg",
    Add "add",
    Sub "sub",
    And "and",
    Nand "nand",
    Or "or",
    Xor "xor",
    Max "max",
    Min "min",
    UMax "umax",
    UMin "umin",
    FAdd "fadd",
    FSub "fsub",
    FMax "fmax",
    FMin "fmin",
    FMaximum "fmaximum",
    FMinimum "fminimum",
    Increment "uinc_wrap",
    Decrement "udec_wrap",
    SubIfAtLeast "usub_cond",
    SubSaturating "usub_sat",
}

impl AtomicOp {
    pub fn from_name(name: &str) -> Option<AtomicOp> {
        AtomicOp::ALL.iter().copied().find(|op| op.name() == name)
    }
}
