//! Which physical registers are taken at each point, with a summary for each run of points so that a long
//! live range costs little to look up.

use crate::machine::liveness::Segment;
use crate::machine::register_set::RegisterSet;
use std::ops::Range;

const RUN: usize = 16;

#[derive(Clone, Copy, Default)]
struct Run {
    /// Taken at some point of the run, and taken at all of them.
    somewhere: RegisterSet,
    throughout: RegisterSet,
}

#[derive(Clone)]
pub struct TakenTable {
    points: Vec<RegisterSet>,
    runs: Vec<Run>,
}

/// The whole runs within a range, and the points before and after them.
#[inline]
fn split(points: Range<usize>) -> (Range<usize>, [Range<usize>; 2]) {
    let head_end = points.start.next_multiple_of(RUN).min(points.end);
    let tail_start = (points.end / RUN * RUN).max(head_end);
    (head_end / RUN..tail_start / RUN, [points.start..head_end, tail_start..points.end])
}

impl TakenTable {
    pub fn new(point_count: usize) -> Self {
        TakenTable { points: vec![RegisterSet::EMPTY; point_count], runs: vec![Run::default(); point_count / RUN + 1] }
    }

    #[inline]
    pub fn taken(&self, segments: &[Segment]) -> RegisterSet {
        let mut taken = RegisterSet::EMPTY;
        for segment in segments {
            let (runs, ends) = split(segment.start as usize..segment.end as usize);
            self.runs[runs].iter().for_each(|run| taken |= run.somewhere);
            for end in ends.into_iter().filter(|end| !end.is_empty()) {
                taken |= self.runs[end.start / RUN].throughout;
                self.points[end].iter().for_each(|&point| taken |= point);
            }
        }
        taken
    }

    #[inline]
    pub fn take(&mut self, points: Range<u32>, registers: RegisterSet) {
        let (runs, ends) = split(points.start as usize..points.end as usize);
        for run in &mut self.runs[runs] {
            run.somewhere |= registers;
            run.throughout |= registers;
        }
        for end in ends.into_iter().filter(|end| !end.is_empty()) {
            self.runs[end.start / RUN].somewhere |= registers;
            self.points[end].iter_mut().for_each(|point| *point |= registers);
        }
    }
}
