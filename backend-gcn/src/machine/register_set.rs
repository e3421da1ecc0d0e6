//! Sets of the physical registers of one file.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Range};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u128; 2]);

impl RegisterSet {
    pub const EMPTY: RegisterSet = RegisterSet([0; 2]);

    /// The registers whose numbers have a set bit in `pattern`, repeated every 16.
    pub const fn striped(pattern: u16) -> Self {
        RegisterSet([u128::MAX / 0xffff * pattern as u128; 2])
    }

    /// The multiples of `step`, which is 1, 2 or 4.
    pub const fn aligned(step: u32) -> Self {
        RegisterSet::striped(0xffff / ((1 << step) - 1))
    }

    pub fn range(range: Range<u32>) -> Self {
        let below = |end: u32| RegisterSet([end, end.saturating_sub(128)].map(|n| !u128::MAX.unbounded_shl(n)));
        below(range.end) & !below(range.start)
    }

    #[inline]
    pub fn single(register: u32) -> Self {
        let bit = 1 << (register % 128);
        RegisterSet(if register < 128 { [bit, 0] } else { [0, bit] })
    }

    #[inline]
    pub fn contains(self, register: u32) -> bool {
        self.0.get(register as usize / 128).is_some_and(|half| half >> (register % 128) & 1 != 0)
    }

    pub fn count(self) -> u32 {
        self.0[0].count_ones() + self.0[1].count_ones()
    }

    #[inline]
    pub fn first(self) -> Option<u32> {
        match self.0 {
            [0, 0] => None,
            [0, high] => Some(128 + high.trailing_zeros()),
            [low, _] => Some(low.trailing_zeros()),
        }
    }

    /// One more than the highest register.
    pub fn end(self) -> u32 {
        if self.0[1] == 0 { 128 - self.0[0].leading_zeros() } else { 256 - self.0[1].leading_zeros() }
    }

    /// The registers `distance` below those of this set, for a distance under 128.
    #[inline]
    pub fn shifted_down(self, distance: u32) -> Self {
        let [low, high] = self.0;
        RegisterSet([low >> distance | high.unbounded_shl(128 - distance), high >> distance])
    }

    pub fn iter(mut self) -> impl Iterator<Item = u32> + Clone {
        std::iter::from_fn(move || self.first().inspect(|&first| self = self & !RegisterSet::single(first)))
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        RegisterSet([self.0[0] & other.0[0], self.0[1] & other.0[1]])
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        RegisterSet([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Not for RegisterSet {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        RegisterSet(self.0.map(|half| !half))
    }
}
