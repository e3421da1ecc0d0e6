//! Gives each virtual register of one file the lowest physical registers that are free wherever it is live.

use super::taken_table::TakenTable;
use crate::machine::liveness::{Liveness, Segment};
use crate::machine::mir::{File, Program, Regs, Unit};
use crate::machine::register_set::RegisterSet;

/// The physical unit of each unit; a physical one is its own.
pub type Assignment = Vec<u16>;
pub const UNASSIGNED: u16 = u16::MAX;

/// The registers of a file that may be handed out.
#[derive(Clone, Copy, Debug)]
pub struct Supply {
    pub usable: RegisterSet,
    /// What a call leaves as it was.
    pub kept_by_calls: RegisterSet,
    /// What this function must save before it writes it.
    pub costly: RegisterSet,
    /// With more VGPRs than these, a wave is lost.
    pub ceiling: u32,
}

struct Web {
    regs: Regs,
    alignment: u32,
    start: u32,
    length: u32,
    vcc_gain: u16,
    /// Its part of [`Assigner::hints`].
    hints: std::ops::Range<u32>,
    has_physical_hint: bool,
    is_whole_wave: bool,
    /// Raised each time that it is placed too high.
    urgency: u32,
}

type Order = fn(&Web) -> u32;

/// Each gives the priority of a register; those with the same go in the order of their starts.
const WIDEST_FIRST: Order = |web| u32::from(web.has_physical_hint) << 31 | web.regs.len();
const LONGEST_FIRST: Order = |web| u32::from(web.has_physical_hint) << 31 | web.length;
const URGENT_FIRST: Order = |web| u32::from(web.has_physical_hint) << 31 | web.urgency << 16 | web.regs.len();
const IGNORING_HINTS: Order = |web| web.regs.len();

/// Tried in turn while a register has no place or a wave is at stake.
const FURTHER_ORDERS: [Order; 6] =
    [URGENT_FIRST, LONGEST_FIRST, URGENT_FIRST, URGENT_FIRST, URGENT_FIRST, IGNORING_HINTS];

pub struct Assigner<'a> {
    liveness: &'a Liveness,
    file: File,
    supply: Supply,
    /// Pairs of units that would best share a register, sorted, each in both orders.
    hints: Vec<(Unit, Unit)>,
    webs: Vec<Web>,
    /// What the physical operands and the calls take.
    fixed: TakenTable,
}

pub struct Outcome {
    pub used: RegisterSet,
    /// The registers that found no place.
    pub failed: Vec<Regs>,
}

impl<'a> Assigner<'a> {
    pub fn new(program: &Program, liveness: &'a Liveness, file: File, supply: Supply, hints: &[(Unit, Unit)]) -> Self {
        let in_file = hints.iter().filter(|&&(a, b)| program.file(a) == file && program.file(b) == file);
        let mut hints: Vec<_> = in_file.flat_map(|&(a, b)| [(a, b), (b, a)]).collect();
        hints.sort_unstable_by_key(|&(unit, other)| u64::from(unit) << 32 | u64::from(other));
        let mut fixed = TakenTable::new(liveness.point_count());
        for unit in file.physical_units() {
            for segment in &liveness.segments[unit as usize] {
                fixed.take(segment.start..segment.end, RegisterSet::single(unit - file.first_unit()));
            }
        }
        liveness.calls.iter().for_each(|&call| fixed.take(call..call + 1, !supply.kept_by_calls));
        let mut this = Assigner { liveness, file, supply, hints, webs: Vec::new(), fixed };
        // The registers come in the order of their units, as the hints do.
        let mut passed = 0;
        let mut hints_below = |hints: &[(Unit, Unit)], end: Unit| {
            passed += hints[passed..].iter().take_while(|hint| hint.0 < end).count();
            passed as u32
        };
        for register in program.virtual_registers().filter(|register| register.file == file) {
            let (mut start, mut length) = (u32::MAX, 0);
            for segment in register.regs.units().flat_map(|unit| &liveness.segments[unit as usize]) {
                start = start.min(segment.start);
                length += segment.end - segment.start;
            }
            if length != 0 {
                let (regs, alignment, vcc_gain) = (register.regs, register.alignment(), register.vcc_gain);
                let hints = hints_below(&this.hints, regs.first)..hints_below(&this.hints, regs.units().end);
                let has_physical_hint = this.hints_in(&hints).any(|(_, other)| !Regs::new(other, 1).is_virtual());
                this.webs.push(Web {
                    regs,
                    alignment,
                    start,
                    length,
                    vcc_gain,
                    hints,
                    has_physical_hint,
                    is_whole_wave: register.is_whole_wave,
                    urgency: 0,
                });
            }
        }
        this
    }

    /// `goal` is the fewest registers that any order could take.
    pub fn run(mut self, assignment: &mut Assignment, goal: u32) -> Outcome {
        if self.file == File::Scalar {
            self.place_in_vcc(assignment);
        } else if let Some(failed) = self.place_whole_wave(assignment) {
            return Outcome { used: RegisterSet::EMPTY, failed: vec![failed] };
        }
        let cost = |outcome: &Outcome| (outcome.failed.len(), outcome.used.end());
        let mut best = self.place_in_order(WIDEST_FIRST, assignment, goal);
        let enough = if goal <= self.supply.ceiling { self.supply.ceiling } else { u32::MAX };
        for order in FURTHER_ORDERS {
            if best.failed.is_empty() && (self.file == File::Scalar || best.used.end() <= enough) {
                break;
            }
            let mut other = assignment.clone();
            self.webs.iter().flat_map(|web| web.regs.units()).for_each(|unit| other[unit as usize] = UNASSIGNED);
            let outcome = self.place_in_order(order, &mut other, goal);
            if cost(&outcome) < cost(&best) {
                (best, *assignment) = (outcome, other);
            }
        }
        best
    }

    fn place_in_order(&mut self, order: Order, assignment: &mut Assignment, goal: u32) -> Outcome {
        self.webs.sort_by_cached_key(|web| u64::from(!order(web)) << 32 | u64::from(web.start));
        let outcome = self.place_all(&mut self.fixed.clone(), assignment, goal);
        for web in &mut self.webs {
            let end = u32::from(assignment[web.regs.first as usize]) - self.file.first_unit() + web.regs.len();
            web.urgency += u32::from(end > goal);
        }
        outcome
    }

    /// The short encodings of comparisons, selects and carries name VCC alone.
    fn place_in_vcc(&mut self, assignment: &mut Assignment) {
        let wants_vcc = |web: &mut Web| web.vcc_gain != 0 && web.regs.count == 2;
        let mut wanting: Vec<Web> = self.webs.extract_if(.., wants_vcc).collect();
        wanting.sort_unstable_by_key(|web| (web.length / u32::from(web.vcc_gain), web.start));
        let mut table = std::mem::replace(&mut self.fixed, TakenTable::new(0));
        for web in wanting {
            if self.free_places(&table, web.regs).contains(Regs::VCC.first) {
                self.place(&mut table, assignment, web.regs, Regs::VCC.first);
            } else {
                self.webs.push(web);
            }
        }
        self.fixed = table;
    }

    /// Each takes its VGPRs from its first point to its last, whichever way the lanes go, and all other
    /// registers keep out of them. Returns one that found no place.
    fn place_whole_wave(&mut self, assignment: &mut Assignment) -> Option<Regs> {
        let webs: Vec<Web> = self.webs.extract_if(.., |web| web.is_whole_wave).collect();
        if webs.is_empty() {
            return None;
        }
        let has_segments = |&unit: &Unit| !self.liveness.segments[unit as usize].is_empty();
        let named = self.file.physical_units().filter(has_segments).map(|unit| unit - self.file.first_unit());
        let named = named.fold(RegisterSet::EMPTY, |all, register| all | RegisterSet::single(register));
        let usable = self.supply.usable;
        for web in webs {
            let ends = web.regs.units().filter_map(|unit| self.liveness.segments[unit as usize].last());
            let hull = Segment { start: web.start, end: ends.map(|last| last.end).max().unwrap_or(0), value: 0 };
            let free = usable & !named & !self.fixed.taken(&[hull]);
            let Some(first) = fitting(free, web.regs.len()).first() else { return Some(web.regs) };
            let registers = RegisterSet::range(first..first + web.regs.len());
            self.fixed.take(hull.start..hull.end, registers);
            self.supply.usable = self.supply.usable & !registers;
            web.regs
                .units()
                .zip(self.file.first_unit() + first..)
                .for_each(|(unit, place)| assignment[unit as usize] = place as u16);
        }
        None
    }

    fn place_all(&self, table: &mut TakenTable, assignment: &mut Assignment, goal: u32) -> Outcome {
        let mut outcome = Outcome { used: RegisterSet::EMPTY, failed: Vec::new() };
        for web in &self.webs {
            let count = web.regs.len();
            let free = self.free_places(table, web.regs)
                & fitting(self.supply.usable, count)
                & RegisterSet::aligned(web.alignment);
            let cheap = free & fitting(!self.supply.costly | outcome.used, count);
            let Some(lowest) = cheap.first().or(free.first()) else {
                outcome.failed.push(web.regs);
                continue;
            };
            let highest = lowest.max(goal.max(outcome.used.end()).saturating_sub(count));
            let hinted = self.hints_in(&web.hints).find_map(|(unit, other)| {
                let place = u32::from(assignment[other as usize]).checked_sub(self.file.first_unit())?;
                let place = place.checked_sub(unit - web.regs.first)?;
                let is_fixed = !Regs::new(other, 1).is_virtual();
                (free.contains(place) && (place <= highest || is_fixed)).then_some(place)
            });
            outcome.used |= self.place(table, assignment, web.regs, hinted.unwrap_or(lowest));
        }
        outcome
    }

    #[inline]
    fn free_places(&self, table: &TakenTable, regs: Regs) -> RegisterSet {
        let taken = |unit: Unit| table.taken(&self.liveness.segments[unit as usize]).shifted_down(unit - regs.first);
        !regs.units().fold(RegisterSet::EMPTY, |all, unit| all | taken(unit))
    }

    #[inline]
    fn place(&self, table: &mut TakenTable, assignment: &mut Assignment, regs: Regs, first: u32) -> RegisterSet {
        let mut placed = RegisterSet::EMPTY;
        for (unit, register) in regs.units().zip(first..) {
            assignment[unit as usize] = (self.file.first_unit() + register) as u16;
            let single = RegisterSet::single(register);
            self.liveness.segments[unit as usize].iter().for_each(|live| table.take(live.start..live.end, single));
            placed |= single;
        }
        placed
    }

    fn hints_in(&self, range: &std::ops::Range<u32>) -> impl Iterator<Item = (Unit, Unit)> {
        self.hints[range.start as usize..range.end as usize].iter().copied()
    }
}

/// The registers of the set that begin a run of `count`.
#[inline]
fn fitting(registers: RegisterSet, count: u32) -> RegisterSet {
    (1..count).fold(registers, |starts, distance| starts & registers.shifted_down(distance))
}
