//! Gives each register of a scheduled function its hardware register. The channels are fixed by now, so this is
//! first fit in each channel, with a set of the taken registers for each point.

use super::liveness::Ranges;
use super::occupancy::Occupancy;
use crate::mir::{Inst, Kind, Mir, Reg};
use crate::prepare::Frame;
use cranelift_entity::EntityRef;
use ranchero_r600_isa::Unit;

pub struct Assignment {
    gprs: Vec<Option<u8>>,
    pub gpr_count: u32,
}

impl Assignment {
    /// `None` for a result that only `PV` or `PS` carries.
    #[inline]
    pub fn gpr(&self, reg: Reg) -> Option<u8> {
        self.gprs[reg.index()]
    }
}

/// An operation with three sources has no write mask.
fn must_write(inst: &Inst) -> bool {
    !matches!(inst.kind, Kind::Alu(_)) || inst.opcode.unit() == Unit::Alu && inst.opcode.source_count() == 3
}

struct Assigner<'a> {
    mir: &'a Mir,
    ranges: Ranges,
    channels: [Occupancy; 4],
    assignment: Assignment,
}

/// `None` if more than `limit` registers are needed.
pub fn assign(mir: &mut Mir, frame: &Frame, limit: u32) -> Option<Assignment> {
    let ranges = Ranges::new(mir, must_write);
    mask_unread_results(mir, &ranges);
    let (mut reserved, mut gpr_count) = ([u128::MAX << limit; 4], 1);
    for array in frame.arrays.values() {
        if let Some(channel) = array.channel {
            reserved[channel.index()] |= ((1 << array.dwords) - 1) << array.first;
            gpr_count = gpr_count.max(array.first + array.dwords);
        }
    }
    let channels = reserved.map(|reserved| Occupancy::new(ranges.point_count, reserved));
    let assignment = Assignment { gprs: vec![None; mir.regs.len()], gpr_count };
    let mut assigner = Assigner { mir, ranges, channels, assignment };
    // Inputs first, then by start, and tuples before single registers.
    let key = |reg: Reg| {
        let is_input = mir.regs[reg].tuple.expand().is_some_and(|tuple| mir.tuples[tuple].gpr.is_some());
        let start = u64::from(!is_input) * (1 + u64::from(assigner.ranges.of(reg).next()?.start));
        Some(start << 33 | u64::from(mir.regs[reg].tuple.is_none()) << 32 | u64::from(reg.as_u32()))
    };
    let mut order: Vec<u64> = mir.regs.keys().filter_map(key).collect();
    order.sort_unstable();
    order.into_iter().try_for_each(|key| assigner.place(Reg::from_u32(key as u32)))?;
    Some(assigner.assignment)
}

/// Takes away the results that no range begins with.
fn mask_unread_results(mir: &mut Mir, ranges: &Ranges) {
    let mut cursors: Vec<_> = mir.regs.keys().map(|reg| ranges.of(reg).peekable()).collect();
    let mut point = 0;
    for block in mir.blocks.values_mut() {
        for inst in &mut block.insts {
            point += u32::from(inst.issue != crate::mir::Issue::SameGroup);
            if let Some(reg) = inst.results[0].expand().filter(|_| !must_write(inst)) {
                let cursor = &mut cursors[reg.index()];
                while cursor.next_if(|range| range.end <= point).is_some() {}
                if cursor.peek().is_none_or(|range| range.start > point) {
                    inst.results[0] = None.into();
                }
            }
        }
        point += 1;
    }
}

impl Assigner<'_> {
    fn place(&mut self, reg: Reg) -> Option<()> {
        if self.assignment.gpr(reg).is_some() {
            return Some(());
        }
        let (mir, tuple) = (self.mir, self.mir.regs[reg].tuple.map(|tuple| self.mir.tuples[tuple]));
        let members = tuple.map_or([Some(reg), None, None, None], |tuple| tuple.members.map(|member| member.expand()));
        let channel = |member: Reg| mir.regs[member].channel.unwrap_or_default().index();
        let mut taken = tuple.and_then(|tuple| tuple.gpr).map_or(0, |gpr| !(1u128 << gpr));
        for member in members.into_iter().flatten() {
            for range in self.ranges.of(member) {
                taken |= self.channels[channel(member)].taken(range);
            }
        }
        let gpr = Some(taken.trailing_ones()).filter(|&gpr| gpr < u128::BITS)?;
        for member in members.into_iter().flatten() {
            for range in self.ranges.of(member) {
                self.channels[channel(member)].take(range, gpr);
            }
            self.assignment.gprs[member.index()] = Some(gpr as u8);
        }
        self.assignment.gpr_count = self.assignment.gpr_count.max(gpr + 1);
        Some(())
    }
}
