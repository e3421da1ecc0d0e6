//! The built-in rules for R600, in the order in which they are tried.

use ranchero_rules::{GENERIC_RULES, RuleFile, rule_files};

const RULES: &[RuleFile] = rule_files![
    "rules/integers.rules",
    "rules/conditions.rules",
    "rules/floats.rules",
    "rules/float_library.rules",
    "rules/doubles.rules",
    "rules/idioms.rules",
    "rules/old_processors.rules",
    "rules/memory.rules",
    "rules/graphics.rules",
    "rules/folds.rules",
];

pub fn built_in() -> Vec<RuleFile> {
    [GENERIC_RULES, RULES].concat()
}
