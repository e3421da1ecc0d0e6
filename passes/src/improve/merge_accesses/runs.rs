//! Chooses which accesses of a group become one: runs of adjacent dwords, and pairs of runs in local memory.

use super::combined;
use super::groups::Member;
use crate::target::Target;
use ranchero_ir::{Access, AccessFlags, AddressSpace};
use smallvec::{SmallVec, smallvec};

/// How many later runs are tried as a partner.
const PARTNERS: usize = 8;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub members: &'a [Member],
    pub offset: i64,
    pub access: Access,
}

/// One instruction, whose address is the base plus `anchor`.
pub struct Merge<'a> {
    pub runs: SmallVec<[Run<'a>; 2]>,
    pub anchor: i64,
}

/// The members are sorted by offset. Each is in one run, perhaps alone.
pub fn contiguous<'a>(mut members: &'a [Member], is_store: bool, target: &dyn Target) -> Vec<Run<'a>> {
    // Every member's alignment tells something about the others'.
    let surest =
        members.iter().max_by_key(|member| member.access.align).map(|member| (member.offset, member.access.align));
    let (aligned_offset, align) = surest.unwrap_or((0, 1));
    let mut runs = Vec::new();
    while let [first, ..] = members {
        let offset = first.offset;
        let align = first.access.align.max(1 << ((offset - aligned_offset) | i64::from(align)).trailing_zeros());
        let mut access = Access { align, ..first.access };
        let mut run = Run { members: &members[..1], offset, access };
        for (index, next) in members.iter().enumerate().skip(1) {
            let start = (next.offset - offset) as u32;
            let follows = start == access.bytes || !is_store && start < access.bytes;
            let lies_well = |start: u32, bytes: u32| match bytes {
                ..4 => start % 4 + bytes <= 4,
                _ => start.is_multiple_of(4) || !is_store && bytes == 4,
            };
            if !follows
                || !lies_well(0, first.access.bytes)
                || !lies_well(start, next.access.bytes)
                || start + next.access.bytes > 16
            {
                break;
            }
            access = Access { bytes: access.bytes.max(start + next.access.bytes), ..combined(access, &next.access) };
            access.flags -= AccessFlags::SIGN_EXTEND;
            if access.bytes >= 4 && target.widest_access(&access, is_store) == access.bytes {
                run = Run { members: &members[..=index], offset, access };
            }
        }
        members = &members[run.members.len()..];
        runs.push(run);
    }
    runs
}

/// Pairs runs that are near each other in the block, since one of the two has to move.
pub fn paired<'a>(mut runs: Vec<Run<'a>>, has_local_pairs: bool, target: &dyn Target) -> Vec<Merge<'a>> {
    let may_pair = |run: &Run| {
        let Access { space, bytes, align, .. } = run.access;
        has_local_pairs && space == AddressSpace::LOCAL && matches!(bytes, 4 | 8) && align >= bytes
    };
    runs.sort_by_key(|run| std::cmp::Reverse(run.members[0].position));
    let mut merges = Vec::new();
    let mut last_anchor = None;
    while let Some(run) = runs.pop() {
        let anchor_with = |other: &Run, allows_new: bool| {
            // Any anchor but the base itself is an address that is accessed, so adding to it cannot wrap.
            let is_usable = |&anchor: &i64| {
                let folds = |run: &Run| {
                    target.folds_offset(&run.access, run.offset - anchor, anchor == 0 && run.members[0].may_wrap)
                };
                folds(&run) && folds(other)
            };
            let known = [Some(0), last_anchor].into_iter().flatten().filter(is_usable);
            let mut anchors = known.chain(allows_new.then_some(run.offset.min(other.offset)));
            anchors.find(|&anchor| are_encodable([run.offset - anchor, other.offset - anchor], run.access.bytes.into()))
        };
        let partner = [false, true].into_iter().filter(|_| may_pair(&run)).find_map(|allows_new| {
            let near = runs.iter().enumerate().rev().take(PARTNERS);
            let mut alike = near.filter(|(_, other)| may_pair(other) && other.access.bytes == run.access.bytes);
            alike.find_map(|(index, other)| Some((index, anchor_with(other, allows_new)?)))
        });
        merges.push(match partner {
            Some((index, anchor)) => {
                last_anchor = Some(anchor);
                let mut runs: SmallVec<[Run; 2]> = smallvec![run, runs.remove(index)];
                runs.sort_by_key(|run| run.offset);
                Merge { runs, anchor }
            }
            None => Merge { runs: smallvec![run], anchor: run.offset },
        });
    }
    merges
}

/// Each offset is a byte that counts elements, or both count 64 elements.
fn are_encodable(offsets: [i64; 2], bytes: i64) -> bool {
    [bytes, 64 * bytes]
        .iter()
        .any(|unit| offsets.iter().all(|offset| offset % unit == 0 && (0..256).contains(&(offset / unit))))
}
