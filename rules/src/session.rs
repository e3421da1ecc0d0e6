//! The rules at work on one function, and the record of what they did.

use crate::graph::Leftover;
use crate::precompiled::Candidate;
use crate::rule::Rule;
use crate::{BucketId, Library, Trace};
use ranchero_ir::{Error, Location, Result, Value};

/// It outlasts the sessions of one function's phases.
#[derive(Default)]
pub struct Record {
    /// A bit for each bucket that was looked at, empty ones too: a rule added there could change the result.
    consulted: Vec<u64>,
    /// Once set to a list, it gets the number of each rule whose result is taken.
    pub fired: Option<Vec<u32>>,
    pub trace: Option<Box<Trace>>,
    pub(crate) leftover: Option<Leftover>,
}

impl Record {
    pub fn consulted(&self) -> impl Iterator<Item = BucketId> {
        let bits = |(index, &word): (usize, &u64)| {
            (0..64).filter(move |bit| word >> bit & 1 != 0).map(move |bit| BucketId(index as u32 * 64 + bit))
        };
        self.consulted.iter().enumerate().filter(|(_, word)| **word != 0).flat_map(bits)
    }
}

pub struct Session<'a> {
    pub(crate) library: &'a Library,
    pub record: Record,
    /// Of the instruction that the rules are working on.
    pub(crate) location: Location,
    /// A bucket did not compile.
    failure: Option<Error>,
}

impl<'a> Session<'a> {
    pub fn new(library: &'a Library, record: Record) -> Self {
        Session { library, record, location: Location::default(), failure: None }
    }

    #[inline]
    pub(crate) fn rules(&mut self, id: BucketId) -> &'a [Candidate] {
        match (self.record.consulted.get(id.0 as usize / 64), self.library.ready_bucket(id)) {
            (Some(word), Some(rules)) if word >> (id.0 % 64) & 1 != 0 => rules,
            _ => self.consult(id),
        }
    }

    #[cold]
    fn consult(&mut self, id: BucketId) -> &'a [Candidate] {
        let (consulted, word) = (&mut self.record.consulted, id.0 as usize / 64);
        consulted.resize(consulted.len().max(word + 1), 0);
        consulted[word] |= 1 << (id.0 % 64);
        self.library.bucket(id).unwrap_or_else(|error| {
            self.failure.get_or_insert_with(|| error.clone().into());
            &[]
        })
    }

    #[inline]
    pub(crate) fn note_fired(&mut self, rule: &Rule) {
        if let Some(fired) = &mut self.record.fired {
            fired.push(rule.source);
        }
        if let Some(trace) = &mut self.record.trace {
            trace.firings.push((rule.source, self.location));
        }
    }

    /// The rule, or else the one that fired last, made this machine instruction.
    #[inline]
    pub(crate) fn note_product(&mut self, rule: Option<&Rule>, value: Value) {
        if let Some(trace) = &mut self.record.trace {
            let maker = rule.map(|rule| rule.source).or(trace.firings.last().map(|firing| firing.0));
            trace.products.extend(maker.map(|maker| (maker, value)));
        }
    }

    pub(crate) fn take_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}
