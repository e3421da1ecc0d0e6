//! Which of one channel's registers are taken at each point. Runs of points have summaries, so that a long range
//! costs little more than a short one.

use super::liveness::Range;

const RUN: usize = 16;

/// Each set has a bit for each register.
#[derive(Clone, Default)]
struct Run {
    throughout: u128,
    anywhere: u128,
    points: [u128; RUN],
}

pub struct Occupancy(Vec<Run>);

/// The runs that a range meets, each with its points in the range.
#[inline]
fn parts(range: Range) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let (start, end) = (range.start as usize, range.end as usize);
    (start / RUN..end.div_ceil(RUN)).map(move |run| (run, start.saturating_sub(run * RUN)..RUN.min(end - run * RUN)))
}

impl Occupancy {
    pub fn new(point_count: u32, reserved: u128) -> Occupancy {
        let run = Run { throughout: reserved, ..Run::default() };
        Occupancy(vec![run; (point_count as usize).div_ceil(RUN)])
    }

    /// The registers that are taken anywhere in the range.
    #[inline]
    pub fn taken(&self, range: Range) -> u128 {
        parts(range).fold(0, |all, (run, points)| {
            let run = &self.0[run];
            let sets = if points.len() == RUN { std::slice::from_ref(&run.anywhere) } else { &run.points[points] };
            sets.iter().fold(all | run.throughout, |all, set| all | set)
        })
    }

    #[inline]
    pub fn take(&mut self, range: Range, gpr: u32) {
        for (run, points) in parts(range) {
            let run = &mut self.0[run];
            run.anywhere |= 1 << gpr;
            let is_whole = points.len() == RUN;
            let sets = if is_whole { std::slice::from_mut(&mut run.throughout) } else { &mut run.points[points] };
            sets.iter_mut().for_each(|set| *set |= 1 << gpr);
        }
    }
}
