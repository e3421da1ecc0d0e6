//! The rule language and its e-graph driver. A back end describes its [`Machine`] and loads its rule
//! files into a [`Library`]; a [`Session`] then runs the three phases on one function.

pub mod expression;
mod fold;
mod graph;
pub mod language;
mod library;
mod machine;
mod precompiled;
pub mod rule;
mod select;
mod session;
mod simplify;
mod trace;

pub use library::{BucketId, Library, RuleError, RuleFile, RuleSource};
pub use machine::*;
pub use precompiled::write_images;
pub use rule::Phase;
pub use select::ValueForms;
pub use session::{Record, Session};
pub use trace::{Attempt, Gate, Trace};

/// The `simplify` rules that hold on every target.
pub const GENERIC_RULES: &[RuleFile] = rule_files![
    "generic/arithmetic.rules",
    "generic/bits.rules",
    "generic/comparisons.rules",
    "generic/casts.rules",
    "generic/floats.rules",
    "generic/division.rules",
    "generic/expansions.rules",
];
