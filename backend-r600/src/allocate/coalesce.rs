//! Merges the two registers of a copy where they never hold different values at once, and their channels and
//! tuples agree. It runs before scheduling, so that the copies that remain fill free slots.

use super::liveness::{Range, Start, pressures, visit_ranges};
use crate::mir::{Inst, Kind, Mir, Operand, Reg, Tuple};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

/// Sorted and disjoint, each with the register or constant whose value it holds.
type Values = SmallVec<[(Range, Operand); 1]>;

struct Coalescer<'a> {
    mir: &'a mut Mir,
    values: Vec<Values>,
    leaders: Vec<Reg>,
}

pub fn coalesce(mir: &mut Mir) {
    let mut values = vec![Values::new(); mir.regs.len()];
    let point_count = visit_ranges(mir, |reg, range, start| {
        let copied = if let Start::Inst(inst) = start { inst.moved() } else { None };
        let changes = |from: &Operand| matches!(*from, Operand::Reg(from) if mir.regs[from].is_phi_input);
        let value = copied.filter(|from| !changes(from)).unwrap_or(Operand::Reg(reg));
        match values[reg.index()].last_mut() {
            Some((next, same)) if next.start == range.end && *same == value => next.start = range.start,
            _ => values[reg.index()].push((range, value)),
        }
    });
    values.iter_mut().for_each(|values| values.reverse());
    let mut copies = Vec::new();
    for block in mir.blocks.values() {
        let is_free = |&(to, _): &(Reg, Reg)| Some(to) != mir.label;
        copies
            .extend(block.insts.iter().filter_map(Inst::as_copy).filter(is_free).map(|copy| (block.loop_depth, copy)));
    }
    copies.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
    let mut coalescer = Coalescer { leaders: mir.regs.keys().collect(), mir, values };
    copies.into_iter().for_each(|(_, (to, from))| coalescer.try_merge(to, from));
    let ranges = coalescer.values.iter().flatten().map(|&(range, _)| range);
    coalescer.mir.peak_pressure = pressures(ranges, point_count).into_iter().max().unwrap_or(0);
    coalescer.rename();
}

fn leader(leaders: &mut [Reg], mut reg: Reg) -> Reg {
    while leaders[reg.index()] != reg {
        leaders[reg.index()] = leaders[leaders[reg.index()].index()];
        reg = leaders[reg.index()];
    }
    reg
}

/// Where in `values` those that overlap the range are.
fn overlapping(values: &Values, range: Range) -> std::ops::Range<usize> {
    let first = values.partition_point(|(other, _)| other.end <= range.start);
    first..first + values[first..].partition_point(|(other, _)| other.start < range.end)
}

impl Coalescer<'_> {
    fn try_merge(&mut self, a: Reg, b: Reg) {
        let (a, b) = (leader(&mut self.leaders, a), leader(&mut self.leaders, b));
        let (first, second) = (self.mir.regs[a], self.mir.regs[b]);
        if a == b || first.channel.zip(second.channel).is_some_and(|(first, second)| first != second) {
            return;
        }
        match (first.tuple.expand(), second.tuple.expand()) {
            (Some(first), Some(second)) => self.try_merge_tuples(first, second),
            _ if self.interfere(a, b) => {}
            _ => self.merge(a, b),
        }
    }

    fn try_merge_tuples(&mut self, kept: Tuple, gone: Tuple) {
        let (first, second) = (self.mir.tuples[kept], self.mir.tuples[gone]);
        let pairs = first.members.into_iter().zip(second.members).map(|(a, b)| (a.expand(), b.expand()));
        let has_conflict = pairs.clone().filter_map(|(a, b)| a.zip(b)).any(|(a, b)| self.interfere(a, b));
        if has_conflict || first.gpr.is_some() && second.gpr.is_some() {
            return;
        }
        self.mir.tuples[gone] = Default::default();
        self.mir.tuples[kept].gpr = first.gpr.or(second.gpr);
        for (channel, (a, b)) in pairs.enumerate() {
            let Some(b) = b else { continue };
            self.mir.regs[b].tuple = kept.into();
            self.mir.tuples[kept].members[channel] = b.into();
            a.into_iter().for_each(|a| self.merge(a, b));
        }
    }

    fn by_size(&self, a: Reg, b: Reg) -> (Reg, Reg) {
        if self.values[a.index()].len() < self.values[b.index()].len() { (a, b) } else { (b, a) }
    }

    fn interfere(&self, a: Reg, b: Reg) -> bool {
        let (small, large) = self.by_size(a, b);
        let large = &self.values[large.index()];
        let differs =
            |&(range, value): &(Range, Operand)| large[overlapping(large, range)].iter().any(|other| other.1 != value);
        self.values[small.index()].iter().any(differs)
    }

    fn merge(&mut self, a: Reg, b: Reg) {
        let (small, large) = self.by_size(a, b);
        self.leaders[small.index()] = large;
        for (range, value) in std::mem::take(&mut self.values[small.index()]) {
            let values = &mut self.values[large.index()];
            // Taking in the neighbours with the same value spares moving the rest of a long list.
            let mut place = overlapping(values, range);
            let is_before = |(other, same): &(Range, Operand)| other.end == range.start && *same == value;
            place.start -= usize::from(values[..place.start].last().is_some_and(is_before));
            place.end += usize::from(
                values.get(place.end).is_some_and(|(other, same)| other.start == range.end && *same == value),
            );
            if let [(first, _), ..] = values[place.clone()] {
                let last = values[place.end - 1].0;
                values[place.start] =
                    (Range { start: range.start.min(first.start), end: range.end.max(last.end) }, value);
                values.drain(place.start + 1..place.end);
            } else {
                values.insert(place.start, (range, value));
            }
        }
        let gone = std::mem::take(&mut self.mir.regs[small]);
        let kept = &mut self.mir.regs[large];
        kept.channel = kept.channel.or(gone.channel);
        kept.tuple = kept.tuple.expand().or(gone.tuple.expand()).into();
        if let Some((tuple, channel)) = kept.tuple.expand().zip(kept.channel) {
            self.mir.tuples[tuple].members[channel.index()] = large.into();
        }
    }

    fn rename(self) {
        let Coalescer { mir, mut leaders, .. } = self;
        mir.regs.keys().for_each(|reg| leaders[reg.index()] = leader(&mut leaders, reg));
        // The constant that each register was last given, and in which block.
        let mut constants = vec![None; mir.regs.len()];
        let mut leaves = vec![None; mir.regs.len()];
        for (place, block) in &mut mir.blocks {
            block.insts.retain_mut(|inst| {
                inst.results.iter_mut().for_each(|result| *result = result.map(|reg| leaders[reg.index()]).into());
                for source in &mut inst.sources {
                    if let Operand::Reg(reg) = &mut source.operand {
                        *reg = leaders[reg.index()];
                    }
                }
                let constant =
                    inst.moved().filter(|operand| matches!(operand, Operand::Fixed(_))).map(|operand| (place, operand));
                let is_repeated = |reg: Reg| {
                    std::mem::replace(&mut constants[reg.index()], constant) == constant && constant.is_some()
                };
                let repeats = inst.written().map(is_repeated).fold(false, |any, this| any | this);
                !repeats && inst.kind != Kind::Undefine && inst.as_copy().is_none_or(|(to, from)| to != from)
            });
            block.live_out.retain_mut(|reg| {
                *reg = leaders[reg.index()];
                leaves[reg.index()].replace(place) != Some(place)
            });
        }
    }
}
