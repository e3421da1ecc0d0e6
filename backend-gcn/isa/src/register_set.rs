//! A set of registers, one bit each.

use crate::Register;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; Register::LIMIT / 64]);

impl RegisterSet {
    #[inline]
    pub fn insert(&mut self, register: Register) {
        for number in register.range() {
            self.0[number / 64 % self.0.len()] |= 1 << (number % 64);
        }
    }

    #[inline]
    pub fn overlaps(&self, register: Register) -> bool {
        register.range().any(|number| self.0[number / 64 % self.0.len()] >> (number % 64) & 1 != 0)
    }

    #[inline]
    pub fn unite(&mut self, other: &RegisterSet) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    /// The lowest register that is in both.
    #[inline]
    pub fn first_shared(&self, other: &RegisterSet) -> Option<Register> {
        let index = (0..self.0.len()).find(|&index| self.0[index] & other.0[index] != 0)?;
        Some(Register {
            first: (64 * index as u32 + (self.0[index] & other.0[index]).trailing_zeros()) as u16,
            count: 1,
        })
    }
}

impl FromIterator<Register> for RegisterSet {
    #[inline]
    fn from_iter<Registers: IntoIterator<Item = Register>>(registers: Registers) -> RegisterSet {
        let mut set = RegisterSet::default();
        registers.into_iter().for_each(|register| set.insert(register));
        set
    }
}
