//! Whether two memory accesses may touch the same bytes, and whether two instructions may change places.

use ranchero_ir::{Access, AccessFlags, AddressSpace, Effect, Function, MemoryObject, Op, Ordering, Value};

pub fn spaces_overlap(a: AddressSpace, b: AddressSpace) -> bool {
    let is_apart = |space| matches!(space, AddressSpace::LOCAL | AddressSpace::PRIVATE | AddressSpace::REGION);
    let reaches = |flat, other| flat == AddressSpace::FLAT && other != AddressSpace::REGION;
    a == b || reaches(a, b) || reaches(b, a) || !(is_apart(a) || is_apart(b))
}

/// Whether nothing writes the memory while the kernel runs.
pub fn is_read_only(access: &Access) -> bool {
    access.flags.contains(AccessFlags::INVARIANT)
        || matches!(access.space, AddressSpace::CONSTANT | AddressSpace::CONSTANT_32BIT)
}

/// Judges by what the accesses say, without their addresses. It assumes that one of them writes.
pub fn may_alias(a: &Access, b: &Access) -> bool {
    spaces_overlap(a.space, b.space)
        && !is_read_only(a)
        && !is_read_only(b)
        && a.types & b.types != 0
        && a.scopes & b.excluded_scopes == 0
        && b.scopes & a.excluded_scopes == 0
        && objects_overlap(a.object, b.object)
}

fn objects_overlap(a: MemoryObject, b: MemoryObject) -> bool {
    let is_exclusive = |object| matches!(object, MemoryObject::Stack(_) | MemoryObject::Param { is_noalias: true, .. });
    match (a, b) {
        (MemoryObject::Unknown, _) | (_, MemoryObject::Unknown) => true,
        (MemoryObject::Symbol(a), MemoryObject::Symbol(b)) => a == b,
        _ => a == b || !(is_exclusive(a) || is_exclusive(b)),
    }
}

/// An address as a value and a constant.
pub fn base_and_offset(func: &Function, mut address: Value) -> (Option<Value>, i64) {
    const MOST_STEPS: usize = 4;
    let mut offset = 0i64;
    for _ in 0..MOST_STEPS {
        if let Some(constant) = func.as_signed_constant(address) {
            return (None, offset.wrapping_add(constant));
        }
        let inst = &func[address];
        let Some(step) = (inst.op == Op::ADD).then(|| func.as_signed_constant(inst.args[1])).flatten() else { break };
        (address, offset) = (inst.args[0], offset.wrapping_add(step));
    }
    (Some(address), offset)
}

/// What an instruction does to memory, for deciding what may move past it.
#[derive(Clone, Copy)]
pub enum Footprint {
    /// A load or store that is not atomic. A volatile one counts as writing.
    Bytes { access: Access, base: Option<Value>, offset: i64, writes: bool },
    /// Reads memory that no access describes.
    ReadsAnything,
    /// No access to writable memory may pass it.
    Barrier,
}

impl Footprint {
    #[inline]
    pub fn of(func: &Function, value: Value) -> Option<Footprint> {
        let op = func[value].op;
        match op.effect() {
            Effect::Pure | Effect::Pinned | Effect::Convergent | Effect::Terminator => None,
            _ if matches!(op, Op::LOAD | Op::STORE) && func.access(value).ordering == Ordering::NotAtomic => {
                let (base, offset) = base_and_offset(func, func[value].args[0]);
                let access = *func.access(value);
                Some(Footprint::Bytes { access, base, offset, writes: op == Op::STORE || !access.is_plain() })
            }
            _ if func.is_observable(value) => Some(Footprint::Barrier),
            _ => Some(Footprint::ReadsAnything),
        }
    }

    pub fn may_write(&self) -> bool {
        matches!(self, Footprint::Barrier | Footprint::Bytes { writes: true, .. })
    }

    /// Whether the order of the two matters.
    pub fn conflicts_with(&self, other: &Footprint) -> bool {
        match (self, other) {
            _ if !self.may_write() && !other.may_write() => false,
            (
                Footprint::Bytes { access: a, base, offset, .. },
                Footprint::Bytes { access: b, base: other_base, offset: other_offset, .. },
            ) => {
                let distance = other_offset.wrapping_sub(*offset) as i32;
                let is_apart = i64::from(distance) >= a.bytes.into() || -i64::from(distance) >= b.bytes.into();
                !(base == other_base && a.space == b.space && is_apart) && may_alias(a, b)
            }
            (Footprint::Bytes { access, .. }, _) | (_, Footprint::Bytes { access, .. }) => !is_read_only(access),
            _ => true,
        }
    }
}
