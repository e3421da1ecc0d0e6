//! The rules that make one form of a value from another. Every class needs them, so they are sorted out by type once.

use crate::Forms;
use crate::precompiled::{Candidate, Shape};
use crate::rule::{Code, Outcome, Rule};
use ranchero_ir::Type;
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Conversion<'l> {
    pub rule: &'l Rule,
    pub code: &'l Code,
    pub from: Forms,
    pub cost: i32,
}

pub struct Conversions<'l> {
    candidates: &'l [Candidate],
    /// In the order in which to try them.
    pub all: Vec<Conversion<'l>>,
    by_type: FxHashMap<Type, Range<usize>>,
}

impl<'l> Conversions<'l> {
    pub fn new(candidates: &'l [Candidate]) -> Self {
        let by_type = FxHashMap::with_capacity_and_hasher(16, Default::default());
        Conversions { candidates, all: Vec::with_capacity(32), by_type }
    }

    /// The type's part of [`Self::all`].
    #[inline]
    pub fn of(&mut self, ty: Type) -> Range<usize> {
        self.by_type.get(&ty).cloned().unwrap_or_else(|| self.sort_out(ty))
    }

    #[cold]
    fn sort_out(&mut self, ty: Type) -> Range<usize> {
        let (start, shape) = (self.all.len(), Shape::new(ty, 0));
        let suitable = self.candidates.iter().filter(|candidate| ty.bits() != 0 && candidate.may_match(shape));
        self.all.extend(suitable.map(Candidate::rule).filter_map(|rule| {
            let Outcome::Code(code) = &rule.outcome else { return None };
            let cost = i32::from(code.cost.max(1)) * ty.dword_count() as i32;
            Some(Conversion { rule, code, from: code.leaves.first()?.1, cost })
        }));
        // A condition may pass through another form on its way.
        if ty == Type::I1 {
            self.all.extend_from_within(start..);
        }
        self.by_type.insert(ty, start..self.all.len());
        start..self.all.len()
    }
}
