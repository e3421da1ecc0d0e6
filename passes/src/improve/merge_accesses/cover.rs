//! Covers the dwords that scalar loads need with few loads of 1, 2, 4, 8 or 16 dwords. A load may read a gap
//! between two that were asked for, but nothing before the first or after the last.

use super::groups::Member;
use crate::analysis::aliasing::is_read_only;
use std::ops::Range;

/// Each size of load in dwords, with how many of them must be needed.
const SIZES: [(usize, usize); 5] = [(16, 12), (8, 5), (4, 2), (2, 2), (1, 1)];
/// Members further apart than this many bytes share no load.
const WIDEST_GAP: i64 = 32;

pub struct Cluster {
    pub members: Vec<Member>,
    /// The offset of the first dword.
    pub origin: i64,
    /// In dwords from the origin.
    pub loads: Vec<Range<usize>>,
}

/// The members are sorted by offset. Those that no scalar load can serve are left out.
pub fn clusters(members: &[Member]) -> Vec<Cluster> {
    let Some(aligned) = members.iter().find(|member| member.access.align >= 4) else { return Vec::new() };
    let skipped = |member: &Member| (member.offset - aligned.offset).rem_euclid(4);
    let is_servable = |member: &&Member| match i64::from(member.access.bytes) {
        bytes @ ..4 => is_read_only(&member.access) && skipped(member) + bytes <= 4,
        _ => skipped(member) == 0,
    };
    let servable: Vec<Member> = members.iter().filter(is_servable).copied().collect();
    let cluster = |members: &[Member]| {
        let origin = members[0].offset - skipped(&members[0]);
        Cluster { members: members.to_vec(), origin, loads: cover(members, origin) }
    };
    servable.chunk_by(|a, b| b.offset - a.offset - i64::from(a.access.bytes) <= WIDEST_GAP).map(cluster).collect()
}

fn cover(members: &[Member], origin: i64) -> Vec<Range<usize>> {
    let span = |member: &Member| {
        let start = (member.offset - origin) as usize / 4;
        start..start + member.access.bytes.div_ceil(4) as usize
    };
    // The padding of an aligned vector of three may be read too.
    let padding = |member: &Member| usize::from(member.access.bytes == 12 && member.access.align >= 16);
    let end = members.iter().map(|member| span(member).end + padding(member)).max().unwrap_or(0);
    let mut is_needed = vec![false; end];
    // How many dwords from each one on are wanted as one tuple of registers.
    let mut tuples = vec![1; end];
    for dwords in members.iter().map(span) {
        tuples[dwords.start] = tuples[dwords.start].max(dwords.len());
        is_needed[dwords].fill(true);
    }
    let mut loads = Vec::new();
    let mut next = 0;
    while let Some(first) = (next..end).find(|&dword| is_needed[dword]) {
        let keeps_tuples = |load: &Range<usize>| {
            let is_in_place = |dword: usize| (dword - load.start).is_multiple_of(tuples[dword].next_power_of_two());
            (first..load.end).all(|dword| is_in_place(dword) && dword + tuples[dword] <= load.end)
        };
        let served =
            |end: usize| is_needed[first..end.min(is_needed.len())].iter().filter(|&&is_needed| is_needed).count();
        let best = |is_fussy: bool| {
            SIZES.iter().find_map(|&(size, least)| {
                let mut starts = (first.saturating_sub(size / 2)..=first).rev().map(|start| start..start + size);
                starts.find(|load| {
                    let is_worth = served(load.end) >= least && served(load.end) > served(first + size / 2);
                    load.end <= end && is_worth && (!is_fussy || keeps_tuples(load))
                })
            })
        };
        let load = best(true).or_else(|| best(false)).unwrap_or(first..first + 1);
        next = load.end;
        loads.push(load);
    }
    loads
}
