//! Removes copies by placing one virtual register inside another, wherever the two never hold different
//! values at once. Afterwards a register may have many definitions.

use crate::machine::liveness::{Liveness, Segment, Segments};
use crate::machine::mir::{Operand, Program, Regs, Unit};
use std::cmp::Reverse;

/// Afterwards `liveness` still describes the program.
pub fn run(program: &mut Program, liveness: &mut Liveness) {
    let mut copies = Vec::new();
    for block in &program.blocks {
        let pairs = block.insts.iter().filter_map(|inst| inst.as_copy());
        copies.extend(pairs.filter(|(to, from)| to.is_virtual() && from.is_virtual()).map(|pair| (block.depth, pair)));
    }
    copies.sort_by_key(|&(depth, _)| Reverse(depth));
    let point_count = liveness.point_count();
    let mut webs = Webs { parents: (0..program.unit_count() as Unit).collect(), segments: &mut liveness.segments };
    for (_, (to, from)) in copies {
        webs.try_merge(program, to, from);
    }
    // The new number of each point. That of a merged copy becomes the next one that stays.
    let (mut points, mut next) = (Vec::with_capacity(point_count + 1), 0);
    for block in &mut program.blocks {
        points.push(next);
        next += 1;
        block.insts.retain_mut(|inst| {
            for operand in &mut inst.operands {
                if let Operand::Regs(regs) = operand {
                    regs.first = webs.root(regs.first);
                }
            }
            let stays = inst.as_copy().is_none_or(|(to, from)| to != from);
            points.push(next);
            next += u32::from(stays);
            stays
        });
    }
    points.push(next);
    liveness.renumber(&points);
}

struct Webs<'a> {
    parents: Vec<Unit>,
    segments: &'a mut [Segments],
}

impl Webs<'_> {
    #[inline]
    fn root(&mut self, mut unit: Unit) -> Unit {
        while self.parents[unit as usize] != unit {
            self.parents[unit as usize] = self.parents[self.parents[unit as usize] as usize];
            unit = self.parents[unit as usize];
        }
        unit
    }

    fn try_merge(&mut self, program: &mut Program, to: Regs, from: Regs) {
        let (mut host_unit, mut guest_unit) = (self.root(to.first), self.root(from.first));
        let size = |unit: Unit| (program.register(unit).regs.count, self.segments[unit as usize].len());
        if size(host_unit) < size(guest_unit) {
            std::mem::swap(&mut host_unit, &mut guest_unit);
        }
        let (host, guest) = (*program.register(host_unit), *program.register(guest_unit));
        let Some(offset) = (host_unit - host.regs.first).checked_sub(guest_unit - guest.regs.first) else { return };
        let fits = offset + guest.regs.len() <= host.regs.len() && offset % guest.alignment() == 0;
        if host.regs == guest.regs || host.file != guest.file || host.is_whole_wave != guest.is_whole_wave || !fits {
            return;
        }
        let pairs = || (host.regs.first + offset..).zip(guest.regs.units());
        if pairs().any(|(a, b)| interfere(&self.segments[a as usize], &self.segments[b as usize])) {
            return;
        }
        for (kept, merged) in pairs() {
            self.parents[merged as usize] = kept;
            let mut added = std::mem::take(&mut self.segments[merged as usize]);
            let segments = &mut self.segments[kept as usize];
            if added.len() > segments.len() {
                std::mem::swap(&mut added, segments);
            }
            added.into_iter().for_each(|segment| insert(segments, segment));
        }
        let merged = program.register_mut(host_unit);
        merged.vcc_gain = merged.vcc_gain.saturating_add(guest.vcc_gain);
        merged.is_variable = true;
        merged.is_temporary |= guest.is_temporary;
    }
}

fn interfere(a: &[Segment], b: &[Segment]) -> bool {
    let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    few.iter().any(|segment| {
        let later = &many[many.partition_point(|other| other.end <= segment.start)..];
        later.iter().take_while(|other| other.start < segment.end).any(|other| other.value != segment.value)
    })
}

/// Any segments that the new one overlaps have its value.
fn insert(segments: &mut Segments, mut new: Segment) {
    let first = segments.partition_point(|other| other.end <= new.start);
    let overlapped = segments[first..].iter().take_while(|other| other.start < new.end).count();
    if overlapped == 0 {
        return segments.insert(first, new);
    }
    new.start = new.start.min(segments[first].start);
    new.end = new.end.max(segments[first + overlapped - 1].end);
    segments[first] = new;
    segments.drain(first + 1..first + overlapped);
}
