//! The tools for people who write rules: checking them, and seeing what they do.

mod admit;
mod bench;
mod check;
mod explain;
mod firing;
mod mutants;
mod page;
mod probes;
mod reference;
mod subject;
mod survey;

pub(crate) use admit::{admit, is_released_name};
pub(crate) use bench::{Bench, Loaded};
pub use check::{CheckedRule, Standing, check_rules};
pub use explain::Explanation;
pub use firing::{UnseenRule, unseen_rules};
pub use mutants::{Mutants, mutate_rules};
pub use ranchero_rule_check::{Checker, Solver};
pub use reference::{ListedRule, list_rules, reference};
pub use survey::{FunctionCode, Impact, RuleUse, impact, rule_stats};

use crate::{Diagnostic, Options};
use ranchero_rules::{Library, RuleError};

pub(crate) fn diagnose(error: RuleError) -> Diagnostic {
    let notes = ranchero_rule_check::text::advice(&error).into_iter().collect();
    Diagnostic { notes, ..Diagnostic::located(&error.error, &error.file.name, &error.file.text) }
}

/// The options for a processor, under the triple that it is usually given unless they name one.
pub fn options_for(processor: &str, options: &Options) -> Options {
    let usual = match ranchero_gcn_isa::Processor::from_name(processor) {
        _ if crate::processors().contains(&(processor, "r600")) => "r600--",
        Ok(gcn) if gcn.generation == ranchero_gcn_isa::Generation::Gfx6 => "amdgcn-mesa-mesa3d",
        _ => "amdgcn-amd-amdhsa",
    };
    let triple = options.triple.clone().or(Some(usual.to_owned()));
    Options { processor: Some(processor.to_owned()), triple, ..options.clone() }
}

/// The rules that a compilation with these options would have, unchecked.
fn library(options: &Options) -> Result<Library, Diagnostic> {
    let backend = crate::backend::choose(options, &Default::default()).map_err(Diagnostic::new)?;
    let library = backend.rules(&options.rule_files, &options.disabled_rules).map_err(diagnose)?;
    admit::check_names(&library, options.rule_files.len()).map(|()| library)
}
