//! The built-in rules for GCN, in the order in which they are tried.

use ranchero_rules::{GENERIC_RULES, RuleFile, rule_files};

const RULES: &[RuleFile] = rule_files![
    "rules/float_expansions.rules",
    "rules/forms.rules",
    "rules/integers.rules",
    "rules/bits.rules",
    "rules/longs.rules",
    "rules/conditions.rules",
    "rules/floats.rules",
    "rules/addresses.rules",
    "rules/memory.rules",
    "rules/buffers.rules",
    "rules/shaders.rules",
    "rules/intrinsics.rules",
    "rules/folds.rules",
];

pub fn built_in() -> Vec<RuleFile> {
    [GENERIC_RULES, RULES].concat()
}
