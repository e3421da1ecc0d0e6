//! Finds the functions that are compiled before their callers, which are then told what they overwrite. Where that
//! holds of every caller, the function may also ignore the convention's saved registers.

use super::is_inlined;
use ranchero_ir::{CallGraph, CallingConvention, FunctionHeader, Linkage, Module};

/// Callees are compiled before their callers, so a long chain of them would leave nothing to do in parallel.
const MOST_LEVELS: usize = 8;

/// By node of the graph. A known function calls only known ones.
pub fn known_functions(module: &Module, graph: &CallGraph) -> Vec<bool> {
    let is_what_runs = |&index: &usize| {
        let function = &module.functions[index];
        graph.is_defined(index)
            && function.symbol.is_dso_local
            && function.symbol.linkage != Linkage::Weak
            && function.signature.convention == CallingConvention::Function
            && !is_inlined(function)
    };
    let mut candidates: Vec<_> = (0..module.functions.len()).filter(is_what_runs).collect();
    let mut is_known = vec![false; graph.any_pointer() + 1];
    for _ in 0..MOST_LEVELS {
        let calls_only_known = |index: &mut usize| graph.callees(*index).iter().all(|&callee| is_known[callee]);
        let level: Vec<_> = candidates.extract_if(.., calls_only_known).collect();
        level.into_iter().for_each(|index| is_known[index] = true);
    }
    is_known
}

/// Whether only this module calls the function, and only by its own name.
pub fn has_known_callers(module: &Module, function: &FunctionHeader) -> bool {
    matches!(function.symbol.linkage, Linkage::Internal | Linkage::Private)
        && !function.is_address_taken
        && !module.aliases.iter().any(|alias| alias.target == function.symbol.name)
}
