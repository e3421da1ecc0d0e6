//! A node's operands. egg copies, hashes and compares each node several times, so the usual few lie in a
//! zero-padded array, for which none of that needs a loop.

use egg::Id;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

const FEW: usize = 4;

/// The tag and the count are whole words, since a load that spans narrower stores stalls.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Operands {
    Few(u32, [Id; FEW]),
    Many(Box<[Id]>),
}

impl Default for Operands {
    #[inline]
    fn default() -> Self {
        Operands::Few(0, [Id::default(); FEW])
    }
}

impl Operands {
    #[inline]
    pub fn from_fn(count: usize, mut operand: impl FnMut(usize) -> Id) -> Self {
        if count > FEW {
            return Operands::Many((0..count).map(operand).collect());
        }
        Operands::Few(
            count as u32,
            std::array::from_fn(|index| if index < count { operand(index) } else { Id::default() }),
        )
    }

    #[inline]
    pub fn map<T: Copy>(items: &[T], mut operand: impl FnMut(T) -> Id) -> Self {
        Operands::from_fn(items.len(), |index| operand(items[index]))
    }
}

impl Deref for Operands {
    type Target = [Id];

    #[inline]
    fn deref(&self) -> &[Id] {
        match self {
            Operands::Few(count, ids) => &ids[..FEW.min(*count as usize)],
            Operands::Many(ids) => ids,
        }
    }
}

impl DerefMut for Operands {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Id] {
        match self {
            Operands::Few(count, ids) => &mut ids[..FEW.min(*count as usize)],
            Operands::Many(ids) => ids,
        }
    }
}

impl Hash for Operands {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Operands::Few(_, ids) => {
                let [a, b, c, d] = ids.map(|id| usize::from(id) as u64);
                (a | b << 32, c | d << 32).hash(hasher);
            }
            Operands::Many(ids) => ids.hash(hasher),
        }
    }
}
