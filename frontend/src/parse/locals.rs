//! The names of one function's parameters, results and labels, numbered densely as they are met.

use crate::syntax::{Atom, Local, Operand, Span, fail};
use cranelift_entity::{PrimaryMap, packed_option::PackedOption};
use ranchero_ir::{Block, Result};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    Missing,
    /// A parameter, or the result of an instruction.
    Value,
    Label(Block),
}

#[derive(Default)]
pub struct Locals<'m> {
    text: &'m str,
    /// Each with the place where it is first named, which is empty if it has no name.
    entries: PrimaryMap<Local, (Definition, Span)>,
    by_number: Vec<PackedOption<Local>>,
    by_large_number: FxHashMap<u32, Local>,
    by_name: FxHashMap<Cow<'m, str>, Local>,
    next_number: u32,
}

impl<'m> Locals<'m> {
    /// The parameters are the first locals, in their order.
    pub fn new(text: &'m str, params: &[Operand], expected: usize) -> Result<Self> {
        let mut locals = Locals {
            text,
            entries: PrimaryMap::with_capacity(params.len() + expected),
            by_number: vec![None.into(); params.len() + 2 * expected],
            ..Locals::default()
        };
        for param in params {
            let name = if let Atom::Text(name) = param.atom { Some(name) } else { None };
            locals.define(name, Definition::Value)?;
        }
        Ok(locals)
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    fn number(&self, name: Span) -> Option<u32> {
        self.text.as_bytes()[name.range()].iter().try_fold(0u32, |sum, byte| {
            let digit = byte.wrapping_sub(b'0');
            if digit < 10 { sum.checked_mul(10)?.checked_add(digit.into()) } else { None }
        })
    }

    #[inline]
    fn numbered(&mut self, number: u32, name: Span) -> Local {
        let mut add = || self.entries.push((Definition::Missing, name));
        match self.by_number.get_mut(number as usize) {
            Some(slot) => slot.expand().unwrap_or_else(|| {
                let local = add();
                *slot = local.into();
                local
            }),
            None => *self.by_large_number.entry(number).or_insert_with(add),
        }
    }

    fn named(&mut self, name: Span) -> Local {
        *self.by_name.entry(name.name(self.text)).or_insert_with(|| self.entries.push((Definition::Missing, name)))
    }

    #[inline]
    pub fn find(&mut self, name: Span) -> Local {
        match self.number(name) {
            Some(number) => self.numbered(number, name),
            None => self.named(name),
        }
    }

    /// A definition with no name takes the next number.
    #[inline]
    pub fn define(&mut self, name: Option<Span>, definition: Definition) -> Result<Local> {
        let span = name.unwrap_or_default();
        let local = match name.map_or(Some(self.next_number), |name| self.number(name)) {
            Some(number) if number < self.next_number => {
                let next = self.next_number;
                return fail(span.start, format!("numbers must increase, so this must be `%{next}` or above"));
            }
            Some(number) => {
                self.next_number = number.saturating_add(1);
                self.numbered(number, span)
            }
            None => self.named(span),
        };
        if std::mem::replace(&mut self.entries[local].0, definition) != Definition::Missing {
            return fail(span.start, format!("`%{}` is defined twice", span.text(self.text)));
        }
        Ok(local)
    }

    #[inline]
    pub fn definition(&self, local: Local) -> Definition {
        self.entries[local].0
    }

    pub fn check_all_defined(&self) -> Result<()> {
        match self.entries.values().find(|(definition, _)| *definition == Definition::Missing) {
            Some((_, name)) => fail(name.start - 1, format!("`%{}` is not defined", name.text(self.text))),
            None => Ok(()),
        }
    }
}
