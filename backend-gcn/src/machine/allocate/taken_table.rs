//! Which physical registers are taken at each point, under a tree of summaries so that a long live range costs
//! little to look up.

use crate::machine::liveness::Segment;
use crate::machine::register_set::RegisterSet;
use std::ops::Range;

/// How many points, or runs of the level below, a run sums up.
const RUN: usize = 16;
/// So few runs are scanned without a level above them.
const MOST_AT_TOP: usize = 64;

#[derive(Clone, Copy, Default)]
struct Run {
    /// Taken at some point of the run, and taken at all of them by one range that does not cover the run above.
    somewhere: RegisterSet,
    throughout: RegisterSet,
}

#[derive(Clone)]
pub struct TakenTable {
    points: Vec<RegisterSet>,
    /// From the shortest runs to the longest. A small function has only the top.
    levels: Vec<Vec<Run>>,
    top: Vec<Run>,
}

/// The whole runs within a range, and what is left before and after them.
#[inline]
fn split(range: Range<usize>) -> (Range<usize>, [Range<usize>; 2]) {
    let head_end = range.start.next_multiple_of(RUN).min(range.end);
    let tail_start = (range.end / RUN * RUN).max(head_end);
    (head_end / RUN..tail_start / RUN, [range.start..head_end, tail_start..range.end])
}

impl TakenTable {
    pub fn new(point_count: usize) -> Self {
        let (mut levels, mut count) = (Vec::new(), point_count / RUN + 1);
        while count > MOST_AT_TOP {
            levels.push(vec![Run::default(); count]);
            count = count / RUN + 1;
        }
        TakenTable { points: vec![RegisterSet::EMPTY; point_count], levels, top: vec![Run::default(); count] }
    }

    #[inline]
    pub fn taken(&self, segments: &[Segment]) -> RegisterSet {
        let mut taken = RegisterSet::EMPTY;
        for segment in segments.iter().filter(|segment| segment.start < segment.end) {
            let (mut inner, ends) = split(segment.start as usize..segment.end as usize);
            ends.into_iter().for_each(|end| self.points[end].iter().for_each(|&point| taken |= point));
            let (mut first, mut last) = (segment.start as usize / RUN, (segment.end as usize - 1) / RUN);
            for level in &self.levels {
                taken |= level[first].throughout | level[last].throughout;
                let (above, ends) = split(inner);
                ends.into_iter().for_each(|end| level[end].iter().for_each(|run| taken |= run.somewhere));
                (inner, first, last) = (above, first / RUN, last / RUN);
            }
            taken |= self.top[first].throughout | self.top[last].throughout;
            self.top[inner].iter().for_each(|run| taken |= run.somewhere);
        }
        taken
    }

    #[inline]
    pub fn take(&mut self, points: Range<u32>, registers: RegisterSet) {
        if points.is_empty() {
            return;
        }
        let fill = |runs: &mut [Run]| {
            for run in runs {
                run.somewhere |= registers;
                run.throughout |= registers;
            }
        };
        let (mut inner, ends) = split(points.start as usize..points.end as usize);
        ends.into_iter().for_each(|end| self.points[end].iter_mut().for_each(|point| *point |= registers));
        let mut edges = [points.start as usize / RUN, (points.end as usize - 1) / RUN];
        for level in &mut self.levels {
            edges.into_iter().for_each(|edge| level[edge].somewhere |= registers);
            let (above, ends) = split(inner);
            ends.into_iter().for_each(|end| fill(&mut level[end]));
            (inner, edges) = (above, edges.map(|edge| edge / RUN));
        }
        edges.into_iter().for_each(|edge| self.top[edge].somewhere |= registers);
        fill(&mut self.top[inner]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_conflict_exactly_where_they_overlap() {
        const POINTS: u32 = 40_000;
        let range = |number: u32| {
            let start = number * 7919 % POINTS;
            start..POINTS.min(start + 1 + number * 104_729 % (1 << (number % 16)))
        };
        let mut table = TakenTable::new(POINTS as usize);
        (0..256).for_each(|register| table.take(range(register), RegisterSet::single(register)));
        for Range { start, end } in (256..3000).map(range) {
            let overlapping = (0..256).filter(|&register| range(register).start < end && start < range(register).end);
            let taken = table.taken(&[Segment { start, end, value: 0 }]);
            assert_eq!(taken.iter().collect::<Vec<_>>(), overlapping.collect::<Vec<_>>(), "{start}..{end}");
        }
    }
}
