//! Where each unit is live.
//!
//! A point is the gap after an instruction, or the start of a block. An SGPR is live along the edges that
//! the wave takes. A VGPR is live along those that a lane takes, so the two arms of a branch share VGPRs.

use crate::machine::mir::{File, Inst, Kind, Program, Regs, Traits, Unit};
use crate::machine::regions::Regions;
use smallvec::SmallVec;
use std::ops::Range;

/// The points `start..end`. Two segments with one `value` hold the same bits wherever they overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    pub value: u32,
}

/// Disjoint and in order.
pub type Segments = SmallVec<[Segment; 2]>;

pub struct Liveness {
    pub segments: Vec<Segments>,
    /// The first point of each block, and then the number of points.
    pub block_starts: Vec<u32>,
    /// The point after each call, which clobbers registers.
    pub calls: Vec<u32>,
}

const NO_VALUE: u32 = u32::MAX;
const NO_ENTRY: u32 = u32::MAX;

impl Liveness {
    pub fn new(program: &Program) -> Self {
        let unit_count = program.unit_count();
        let mut scan = Scan {
            program,
            segments: vec![Segments::new(); unit_count],
            tracks: vec![Track::UNSEEN; unit_count],
            next_value: unit_count as u32,
            exposed: Vec::new(),
            exposed_units: Vec::new(),
        };
        let (mut block_starts, mut calls, mut point) = (Vec::with_capacity(program.blocks.len() + 1), Vec::new(), 0);
        for (index, block) in program.blocks.iter().enumerate() {
            let start = point;
            block_starts.push(start);
            for inst in &block.insts {
                point += 1;
                scan.visit(inst, point, index as u32, start);
                if inst.traits.contains(Traits::CALL) {
                    calls.push(point);
                }
            }
            point += 1;
        }
        block_starts.push(point);
        scan.propagate(&block_starts);
        Liveness { segments: scan.segments, block_starts, calls }
    }

    pub fn point_count(&self) -> usize {
        self.block_starts.last().map_or(0, |&count| count as usize)
    }

    /// `points` gives each point's new number, once some instructions are gone.
    pub fn renumber(&mut self, points: &[u32]) {
        self.block_starts.iter_mut().chain(&mut self.calls).for_each(|point| *point = points[*point as usize]);
        for segments in self.segments.iter_mut().filter(|segments| !segments.is_empty()) {
            segments.retain(|segment| {
                (segment.start, segment.end) = (points[segment.start as usize], points[segment.end as usize]);
                segment.start != segment.end
            });
        }
    }

    /// How many of the units are live at each point.
    pub fn pressure(&self, units: impl Iterator<Item = Unit>) -> Vec<i32> {
        let mut pressure = vec![0; self.point_count() + 1];
        units.flat_map(|unit| &self.segments[unit as usize]).for_each(|segment| {
            pressure[segment.start as usize] += 1;
            pressure[segment.end as usize] -= 1;
        });
        let mut sum = 0;
        for change in &mut pressure {
            sum += *change;
            *change = sum;
        }
        pressure
    }
}

/// What the scan knows of a unit.
#[derive(Clone, Copy)]
struct Track {
    /// The value that it was last given.
    value: u32,
    /// Its last entry in [`Scan::exposed`].
    exposed: u32,
    /// If a wide load has written it and nothing has read it since: all that the load wrote, and where.
    in_flight: (Regs, u32),
}

impl Track {
    const UNSEEN: Track = Track { value: NO_VALUE, exposed: NO_ENTRY, in_flight: (Regs::new(0, 0), 0) };
}

struct Scan<'a> {
    program: &'a Program,
    segments: Vec<Segments>,
    tracks: Vec<Track>,
    next_value: u32,
    /// For each unit, a linked list of the blocks that read it before writing it: a block, and the entry before.
    exposed: Vec<(u32, u32)>,
    exposed_units: Vec<Unit>,
}

impl Scan<'_> {
    #[inline]
    fn visit(&mut self, inst: &Inst, point: u32, block: u32, block_start: u32) {
        // The sources of such an instruction stay live while it writes.
        let end = point + u32::from(inst.traits.intersects(Traits::EARLY_CLOBBER | Traits::ENDS_CLAUSE));
        for regs in inst.uses() {
            if self.tracks[regs.first as usize].in_flight.1 > block_start {
                self.land(regs.first, point);
            }
            for unit in regs.units() {
                match self.segments[unit as usize].last_mut() {
                    Some(last) if last.start >= block_start => last.end = last.end.max(end),
                    _ => self.expose(unit, block, block_start..end),
                }
            }
        }
        let source = inst.as_copy().map(|(_, source)| source).filter(|&source| self.is_stable(source));
        for regs in inst.defs() {
            let is_wide_load = regs.count > 1 && inst.access.is_some();
            for unit in regs.units() {
                let copied =
                    source.map_or(NO_VALUE, |from| self.tracks[(from.first + unit - regs.first) as usize].value);
                self.next_value += 1;
                let value = if copied == NO_VALUE { self.next_value } else { copied };
                let track = &mut self.tracks[unit as usize];
                track.value = value;
                if is_wide_load {
                    track.in_flight = (regs, point);
                }
                let segments = &mut self.segments[unit as usize];
                if let Some(last) = segments.last_mut() {
                    last.end = last.end.min(point);
                }
                segments.push(Segment { start: point, end: point + 1, value });
            }
        }
        debug_assert!(source.is_none() || inst.kind == Kind::Copy);
    }

    /// The block reads the unit before it writes it.
    #[inline(never)]
    fn expose(&mut self, unit: Unit, block: u32, Range { start, end }: Range<u32>) {
        let value = self.incoming_value(unit);
        self.segments[unit as usize].push(Segment { start, end, value });
        if Regs::new(unit, 1).is_virtual() {
            let before = std::mem::replace(&mut self.tracks[unit as usize].exposed, self.exposed.len() as u32);
            self.exposed.push((block, before));
            self.exposed_units.extend((before == NO_ENTRY).then_some(unit));
        }
    }

    /// The parts of a load's result that nothing reads stay live until the first read of another part, where
    /// the wave waits anyway. Writing to their registers any sooner would need a wait of its own.
    #[inline(never)]
    fn land(&mut self, unit: Unit, point: u32) {
        let (loaded, start) = self.tracks[unit as usize].in_flight;
        for unit in loaded.units() {
            self.tracks[unit as usize].in_flight.1 = 0;
            if let Some(last) = self.segments[unit as usize].last_mut().filter(|last| last.start == start) {
                last.end = last.end.max(point);
            }
        }
    }

    /// Whether the registers hold, wherever they are read, what the last write before in the layout gave them.
    fn is_stable(&self, regs: Regs) -> bool {
        regs.is_virtual() && !self.program.register(regs.first).is_variable
    }

    fn incoming_value(&self, unit: Unit) -> u32 {
        let value = self.tracks[unit as usize].value;
        if value != NO_VALUE && self.is_stable(Regs::new(unit, 1)) { value } else { unit }
    }

    /// Walks back from each exposed use to the definitions that reach it.
    #[inline(never)]
    fn propagate(&mut self, block_starts: &[u32]) {
        if self.exposed.is_empty() {
            return;
        }
        let regions = File::BOTH.map(|file| Regions::new(self.program.predecessors(file)));
        let mut block_of = vec![0u32; block_starts[self.program.blocks.len()] as usize];
        for (block, bounds) in (0..).zip(block_starts.windows(2)) {
            block_of[bounds[0] as usize..bounds[1] as usize].fill(block);
        }
        // The unit that was last found live at the end of each block.
        let mut live_out = vec![Unit::MAX; self.program.blocks.len()];
        let (mut pending, mut crossed) = (Vec::new(), Vec::new());
        for &unit in &self.exposed_units {
            let last = self.tracks[unit as usize].exposed;
            let (value, regions) = (self.incoming_value(unit), &regions[self.program.file(unit) as usize]);
            let segments = &mut self.segments[unit as usize];
            let last_before = |segments: &Segments, block: u32| {
                segments.partition_point(|segment| segment.start < block_starts[block as usize]).checked_sub(1)
            };
            let whole = |first: u32, end: u32| Segment {
                start: block_starts[first as usize],
                end: block_starts[end as usize],
                value,
            };
            let entry = |index: u32| self.exposed.get(index as usize);
            let mut readers =
                std::iter::successors(entry(last), |&&(_, before)| entry(before)).map(|&(block, _)| block);
            while let Some(end) = pending.pop().or_else(|| readers.next()) {
                let unmentioned =
                    last_before(segments, end).map_or(0, |last| block_of[segments[last].start as usize] + 1);
                let block = regions.furthest(end, unmentioned);
                if block != end {
                    crossed.push(whole(block, end));
                }
                for &from in &regions.predecessors[block as usize] {
                    if std::mem::replace(&mut live_out[from as usize], unit) == unit {
                        continue;
                    }
                    match last_before(segments, from + 1).map(|last| &mut segments[last]) {
                        Some(last) if last.start >= block_starts[from as usize] => {
                            last.end = block_starts[from as usize + 1]
                        }
                        _ => {
                            crossed.push(whole(from, from + 1));
                            pending.push(from);
                        }
                    }
                }
            }
            crossed.extend_from_slice(segments);
            crossed.sort_unstable_by_key(|segment| segment.start);
            crossed.dedup_by(|next, last| {
                let continues = last.end == next.start && last.value == next.value;
                last.end = if continues { next.end } else { last.end };
                continues
            });
            *segments = Segments::from_slice(&crossed);
            crossed.clear();
        }
    }
}
