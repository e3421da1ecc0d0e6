//! Merges the two registers of a copy where they never hold different values at once, and their channels and
//! tuples agree. It runs before scheduling, so that the copies that remain fill free slots.

use super::held_values::{Held, HeldValues};
use super::liveness::{Start, pressures, visit_ranges};
use crate::mir::{Inst, Kind, Mir, Operand, Reg, Tuple};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

struct Coalescer<'a> {
    mir: &'a mut Mir,
    values: Vec<HeldValues>,
    leaders: Vec<Reg>,
}

pub fn coalesce(mir: &mut Mir) {
    let mut values = vec![SmallVec::<[Held; 1]>::new(); mir.regs.len()];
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
    let values = values.into_iter().map(HeldValues::List).collect();
    let mut copies = Vec::new();
    for block in mir.blocks.values() {
        let is_free = |&(to, _): &(Reg, Reg)| Some(to) != mir.label;
        copies
            .extend(block.insts.iter().filter_map(Inst::as_copy).filter(is_free).map(|copy| (block.loop_depth, copy)));
    }
    copies.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
    let mut coalescer = Coalescer { leaders: mir.regs.keys().collect(), mir, values };
    copies.into_iter().for_each(|(_, (to, from))| coalescer.try_merge(to, from));
    let ranges = coalescer.values.iter().flat_map(HeldValues::iter).map(|(range, _)| range);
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
        self.values[small.index()].iter().any(|held| self.values[large.index()].differs(held))
    }

    fn merge(&mut self, a: Reg, b: Reg) {
        let (small, large) = self.by_size(a, b);
        self.leaders[small.index()] = large;
        std::mem::take(&mut self.values[small.index()]).iter().for_each(|held| self.values[large.index()].add(held));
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
