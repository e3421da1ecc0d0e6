//! Finds the functions that may ignore the convention's saved registers, because every caller can be compiled after
//! them and told what they overwrite.

use super::is_inlined;
use ranchero_ir::{CallGraph, CallingConvention, Linkage, Module};

/// Callees are compiled before their callers, so a long chain of them would leave nothing to do in parallel.
const MOST_LEVELS: usize = 8;

/// By node of the graph.
pub fn private_functions(module: &Module, graph: &CallGraph) -> Vec<bool> {
    let has_known_callers = |&index: &usize| {
        let function = &module.functions[index];
        graph.is_defined(index)
            && matches!(function.symbol.linkage, Linkage::Internal | Linkage::Private)
            && function.signature.convention == CallingConvention::Function
            && !function.is_address_taken
            && !is_inlined(function)
            && !module.aliases.iter().any(|alias| alias.target == function.symbol.name)
    };
    let mut candidates: Vec<_> = (0..module.functions.len()).filter(has_known_callers).collect();
    let mut is_private = vec![false; graph.any_pointer() + 1];
    for _ in 0..MOST_LEVELS {
        let calls_only_private = |index: &mut usize| graph.callees(*index).iter().all(|&callee| is_private[callee]);
        let level: Vec<_> = candidates.extract_if(.., calls_only_private).collect();
        level.into_iter().for_each(|index| is_private[index] = true);
    }
    is_private
}
