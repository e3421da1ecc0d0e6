//! A value as the checker holds it: its bits, and how much freedom its meaning leaves.

use crate::term::{Role, Term, Terms};
use ranchero_ir::{Op, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub bits: Term,
    pub is_poison: Term,
    /// The bits that may as well be otherwise, as those of `undef` or the sign of a zero under `nsz`.
    pub loose: Term,
    /// Arithmetic made it, so where it is a NaN it may be any NaN.
    pub is_computed: Term,
}

/// The lanes may have any widths, whatever the type says, and may go on past its end.
#[derive(Clone, PartialEq, Eq)]
pub struct Bits {
    pub ty: Type,
    pub lanes: Vec<Lane>,
}

impl Terms {
    pub fn lane(&mut self, bits: Term) -> Lane {
        Lane { bits, is_poison: Term::FALSE, loose: self.constant(self.width(bits), 0), is_computed: Term::FALSE }
    }

    pub fn garbage(&mut self, width: u32) -> Lane {
        let bits = self.input(width, Role::Chance);
        Lane { loose: self.constant(width, -1), ..self.lane(bits) }
    }

    pub fn scalar(&mut self, ty: Type, bits: Term) -> Bits {
        Bits { ty, lanes: vec![self.lane(bits)] }
    }

    pub fn total_width(&self, value: &Bits) -> u32 {
        value.lanes.iter().map(|lane| self.width(lane.bits)).sum()
    }

    /// Fills the value's last register with garbage.
    pub fn in_registers(&mut self, value: &Bits) -> Bits {
        let (mut filled, width) = (value.clone(), self.total_width(value));
        if !width.is_multiple_of(32) {
            filled.lanes.push(self.garbage(32 - width % 32));
        }
        filled
    }

    /// At most 64 of the value's bits. Those past its end are garbage.
    pub fn slice(&mut self, value: &Bits, from: u32, width: u32) -> Lane {
        let (mut lanes, missing) = (value.lanes.clone(), (from + width).saturating_sub(self.total_width(value)));
        (0..missing.div_ceil(64)).for_each(|_| lanes.push(self.garbage(64)));
        let zero = self.constant(width, 0);
        let (mut joined, mut start) = (self.lane(zero), 0);
        for lane in lanes {
            let end = start + self.width(lane.bits);
            if (start, end) == (from, from + width) {
                return lane;
            }
            if start < from + width && from < end {
                let mut place = |into: Term, part: Term| {
                    let lowered = self.with_constant(Op::LSHR, part, from.saturating_sub(start));
                    let resized = self.resize(lowered, width);
                    let raised = self.with_constant(Op::SHL, resized, start.saturating_sub(from));
                    self.op(Op::OR, &[into, raised])
                };
                (joined.bits, joined.loose) = (place(joined.bits, lane.bits), place(joined.loose, lane.loose));
                joined.is_poison = self.any(&[joined.is_poison, lane.is_poison]);
            }
            start = end;
        }
        joined
    }

    /// The bits from `from` on, as a value of this type with one lane for each element.
    pub fn read_as(&mut self, value: &Bits, from: u32, ty: Type) -> Bits {
        let width = ty.element_bits();
        Bits { ty, lanes: (0..ty.lanes()).map(|index| self.slice(value, from + index * width, width)).collect() }
    }

    pub fn select_lane(&mut self, condition: Term, a: Lane, b: Lane) -> Lane {
        Lane {
            bits: self.select(condition, a.bits, b.bits),
            is_poison: self.select(condition, a.is_poison, b.is_poison),
            loose: self.select(condition, a.loose, b.loose),
            is_computed: self.select(condition, a.is_computed, b.is_computed),
        }
    }
}
