//! Finds the accesses of a block that share a base and could all stand in one place.

use crate::analysis::aliasing::{Footprint, is_read_only};
use crate::analysis::divergence::{Divergence, Sources};
use ranchero_ir::{Access, AccessFlags, AddressSpace, Block, Function, Op, Value};
use rustc_hash::FxHashMap;

/// An access moves past at most this many others that it has to be compared with.
const MOST_PASSED: usize = 32;
/// How many instructions a value in vector registers may move by, since it is live for that much longer.
const FARTHEST: usize = 160;

#[derive(Clone, Copy)]
pub struct Member {
    pub value: Value,
    pub position: usize,
    pub offset: i64,
    pub access: Access,
    /// Adding the offset to the base may wrap.
    pub may_wrap: bool,
}

pub struct Group {
    pub base: Option<Value>,
    pub members: Vec<Member>,
    /// All lanes load from one address, and through the scalar cache.
    pub is_scalar: bool,
    /// How many instructions were passed before the first member.
    passed: usize,
}

pub struct Grouper {
    divergence: Option<Divergence>,
    has_scalar_loads: bool,
    open: FxHashMap<(Option<Value>, AddressSpace, AccessFlags), usize>,
    passed: Vec<Footprint>,
}

fn suits_scalar_cache(access: &Access) -> bool {
    matches!(access.space, AddressSpace::GLOBAL | AddressSpace::CONSTANT)
        && (is_read_only(access) || access.flags.contains(AccessFlags::UNCLOBBERED))
}

fn is_segment(func: &Function, base: Value) -> bool {
    matches!(func[base].op, Op::KERNARG_POINTER | Op::IMPLICIT_ARG_POINTER | Op::DISPATCH_POINTER)
}

impl Grouper {
    pub fn new(func: &Function, scalar_loads: Option<Sources>) -> Self {
        let needs_analysis =
            |value: Value| match (func[value].op == Op::LOAD).then(|| Footprint::of(func, value)).flatten() {
                Some(Footprint::Bytes { access, base: Some(base), .. }) => {
                    suits_scalar_cache(&access) && !is_segment(func, base)
                }
                _ => false,
            };
        let divergence =
            scalar_loads.filter(|_| func.insts().any(needs_analysis)).map(|sources| Divergence::new(func, sources));
        Grouper { divergence, has_scalar_loads: scalar_loads.is_some(), open: FxHashMap::default(), passed: Vec::new() }
    }

    fn is_scalar(&self, func: &Function, block: Block, base: Option<Value>, access: &Access) -> bool {
        let is_uniform =
            |base| self.divergence.as_ref().is_some_and(|divergence| divergence.is_uniform_in(base, block));
        self.has_scalar_loads
            && suits_scalar_cache(access)
            && base.is_none_or(|base| is_segment(func, base) || is_uniform(base))
    }

    /// The groups of loads or of stores in which something may merge.
    pub fn groups(&mut self, func: &Function, block: Block, op: Op) -> Vec<Group> {
        let insts = &func[block].insts;
        let mut groups: Vec<Group> = Vec::new();
        if !insts.iter().any(|&value| func[value].op == op) {
            return groups;
        }
        self.open.clear();
        self.passed.clear();
        for step in 0..insts.len() {
            // Against the direction in which they move, so that a group's first member is where it will stand.
            let position = if op == Op::LOAD { step } else { insts.len() - 1 - step };
            let value = insts[position];
            let Some(footprint) = Footprint::of(func, value) else { continue };
            if let Footprint::Bytes { mut access, base, offset, .. } = footprint
                && func[value].op == op
                && access.is_plain()
            {
                if base.is_some_and(|base| is_segment(func, base)) {
                    access.align = access.align.max(1 << (offset | 4).trailing_zeros());
                }
                access.flags.set(AccessFlags::INVARIANT, is_read_only(&access));
                let may_wrap = offset != 0 && !func[func[value].args[0]].flags.contains(ranchero_ir::Flags::NUW);
                let member = Member { value, position, offset, access, may_wrap };
                let key = (base, access.space, access.flags - AccessFlags::SIGN_EXTEND - AccessFlags::DEREFERENCEABLE);
                match self.open.get(&key).map(|&index| &mut groups[index]) {
                    Some(group) if self.may_join(group, &member, &footprint) => group.members.push(member),
                    _ => {
                        self.open.insert(key, groups.len());
                        let is_scalar = op == Op::LOAD && self.is_scalar(func, block, base, &access);
                        groups.push(Group { base, members: vec![member], is_scalar, passed: self.passed.len() });
                    }
                }
            }
            if op == Op::STORE || footprint.may_write() {
                self.passed.push(footprint);
            }
        }
        groups.retain(|group| group.members.len() > 1 || group.is_scalar);
        groups
    }

    fn may_join(&self, group: &Group, member: &Member, footprint: &Footprint) -> bool {
        let (first, passed) = (&group.members[0], &self.passed[group.passed..]);
        let is_free = is_read_only(&member.access)
            || passed.len() <= MOST_PASSED && !passed.iter().any(|other| footprint.conflicts_with(other));
        let is_near =
            first.position.abs_diff(member.position) <= FARTHEST || group.is_scalar && first.position < FARTHEST;
        is_free && is_near && member.offset.abs_diff(first.offset) < 1 << 20
    }
}
