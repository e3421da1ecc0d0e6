//! What a register holds where, as coalescing adds the ranges of others to it.

use super::liveness::Range;
use crate::mir::Operand;
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// Adding to the middle of a longer list would move too much.
const LONGEST_LIST: usize = 256;

/// A range, and the register or constant whose value is there.
pub type Held = (Range, Operand);

/// The ranges are sorted and disjoint.
#[derive(Clone)]
pub enum HeldValues {
    List(SmallVec<[Held; 1]>),
    ByEnd(BTreeMap<u32, Held>),
}

impl Default for HeldValues {
    fn default() -> Self {
        HeldValues::List(SmallVec::new())
    }
}

fn overlapping(list: &[Held], range: Range) -> std::ops::Range<usize> {
    let first = list.partition_point(|(other, _)| other.end <= range.start);
    first..first + list[first..].partition_point(|(other, _)| other.start < range.end)
}

fn overlapping_in_tree(tree: &BTreeMap<u32, Held>, range: Range) -> impl Iterator<Item = Held> {
    tree.range(range.start + 1..).map(|(_, &held)| held).take_while(move |(other, _)| other.meets(range))
}

fn hull(range: Range, (other, _): Held) -> Range {
    Range { start: range.start.min(other.start), end: range.end.max(other.end) }
}

impl HeldValues {
    pub fn len(&self) -> usize {
        match self {
            HeldValues::List(list) => list.len(),
            HeldValues::ByEnd(tree) => tree.len(),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Held> {
        let (list, tree) = match self {
            HeldValues::List(list) => (&list[..], None),
            HeldValues::ByEnd(tree) => (&[][..], Some(tree)),
        };
        list.iter().chain(tree.into_iter().flat_map(BTreeMap::values)).copied()
    }

    /// Whether another value is held anywhere in the range.
    #[inline]
    pub fn differs(&self, (range, value): Held) -> bool {
        match self {
            HeldValues::List(list) => list[overlapping(list, range)].iter().any(|other| other.1 != value),
            HeldValues::ByEnd(tree) => overlapping_in_tree(tree, range).any(|other| other.1 != value),
        }
    }

    /// Joins the range with those that it overlaps, which hold the same value.
    pub fn add(&mut self, (mut range, value): Held) {
        if matches!(self, HeldValues::List(list) if list.len() > LONGEST_LIST) {
            *self = HeldValues::ByEnd(self.iter().map(|held| (held.0.end, held)).collect());
        }
        match self {
            HeldValues::List(list) => {
                let place = overlapping(list, range);
                range = list.drain(place.clone()).fold(range, hull);
                list.insert(place.start, (range, value));
            }
            HeldValues::ByEnd(tree) => {
                while let Some(other) = { overlapping_in_tree(tree, range).next() } {
                    tree.remove(&other.0.end);
                    range = hull(range, other);
                }
                tree.insert(range.end, (range, value));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_and_a_tree_hold_the_same() {
        let held = |start, end, bits| (Range { start, end }, Operand::immediate(bits));
        for count in [4, 2 * LONGEST_LIST as u32] {
            let mut values = HeldValues::default();
            (0..count).rev().for_each(|index| values.add(held(10 * index, 10 * index + 5, index / 2)));
            values.add(held(23, 31, 1));
            assert!(values.iter().skip(1).take(2).eq([held(10, 15, 0), held(20, 35, 1)]));
            assert_eq!(values.len() as u32, count - 1);
            let queries = [held(15, 20, 9), held(14, 20, 1), held(15, 21, 0), held(15, 40, 1)];
            assert_eq!(queries.map(|query| values.differs(query)), [false, true, true, false]);
        }
    }
}
