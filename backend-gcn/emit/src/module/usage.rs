//! Adds each function's callees to its needs: a kernel must declare the registers and stack of all that it can run.

use super::Definition;
use crate::{Abi, Target};
use ranchero_ir::Module;
use rustc_hash::FxHashMap;

/// What a function outside the module may take if it can run in the largest work-group.
const EXTERNAL_VGPRS: u32 = 64;
/// An ABI that cannot ask the runtime for a stack reserves one.
const ASSUMED_STACK_BYTES: u32 = 16384;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub vgprs: u32,
    /// Without VCC and the other special registers.
    pub sgprs: u32,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    pub scratch_bytes: u32,
    pub has_dynamic_stack: bool,
    pub reads_implicit_arguments: bool,
}

impl Usage {
    /// All but the stack's size, which adds up along calls.
    fn include(&mut self, callee: Usage) {
        self.vgprs = self.vgprs.max(callee.vgprs);
        self.sgprs = self.sgprs.max(callee.sgprs);
        self.uses_vcc |= callee.uses_vcc;
        self.uses_flat_scratch |= callee.uses_flat_scratch;
        self.has_dynamic_stack |= callee.has_dynamic_stack;
        self.reads_implicit_arguments |= callee.reads_implicit_arguments;
    }
}

pub fn sum_over_calls(target: Target, module: &Module, definitions: &[Definition]) -> Vec<Usage> {
    let own = |definition: &Definition| {
        let resources = &definition.encoded.resources;
        Usage {
            vgprs: resources.vgprs,
            sgprs: resources.sgprs,
            uses_vcc: resources.uses_vcc,
            uses_flat_scratch: resources.uses_flat_scratch,
            scratch_bytes: resources.scratch_bytes,
            has_dynamic_stack: resources.has_dynamic_stack,
            reads_implicit_arguments: resources.reads_implicit_arguments,
        }
    };
    let mut usages: Vec<_> = definitions.iter().map(own).collect();
    let (external, indirect) = (usages.len(), usages.len() + 1);
    let unknown = Usage { has_dynamic_stack: true, ..Usage::default() };
    let (sgprs, uses_flat_scratch) = (
        target.processor.max_sgprs(1) - target.processor.extra_sgprs(true, target.has_flat_scratch()),
        target.has_flat_scratch(),
    );
    usages.extend([Usage { vgprs: EXTERNAL_VGPRS, sgprs, uses_vcc: true, uses_flat_scratch, ..unknown }, unknown]);

    let names = definitions.iter().map(|definition| &*definition.header.symbol.name);
    let indices: FxHashMap<&str, usize> = names.zip(0..).collect();
    let index_of = |name: &str| indices.get(name).copied().unwrap_or(external);
    let callees_of = |definition: &Definition| {
        let resources = &definition.encoded.resources;
        resources
            .callees
            .iter()
            .map(|name| index_of(name))
            .chain(resources.has_indirect_call.then_some(indirect))
            .collect()
    };
    let mut callees: Vec<Vec<usize>> = definitions.iter().map(callees_of).collect();
    let pointed_to = module.functions.iter().filter(|it| it.is_address_taken && !it.signature.convention.is_entry());
    let mut pointed_to: Vec<_> = pointed_to.map(|function| index_of(&function.symbol.name)).collect();
    if pointed_to.is_empty() {
        pointed_to.push(external);
    }
    callees.extend([Vec::new(), pointed_to]);

    let order = callees_first(&callees);
    let mut is_summed = vec![false; usages.len()];
    let mut has_cycle = false;
    for &function in &order {
        let is_recursive = callees[function].iter().any(|&callee| !is_summed[callee]);
        let summed = callees[function].iter().filter(|&&callee| is_summed[callee]);
        let deepest = summed.map(|&callee| usages[callee].scratch_bytes).max().unwrap_or(0);
        usages[function].scratch_bytes = usages[function].scratch_bytes.saturating_add(deepest);
        usages[function].has_dynamic_stack |= is_recursive;
        has_cycle |= is_recursive;
        is_summed[function] = true;
    }
    loop {
        let before = has_cycle.then(|| usages.clone());
        for &function in &order {
            for &callee in &callees[function] {
                let callee = usages[callee];
                usages[function].include(callee);
            }
        }
        if before.is_none_or(|before| before == usages) {
            break;
        }
    }
    if matches!(target.abi, Abi::Hsa(4) | Abi::Bare) {
        for usage in usages.iter_mut().filter(|usage| usage.has_dynamic_stack) {
            usage.scratch_bytes = usage.scratch_bytes.saturating_add(ASSUMED_STACK_BYTES);
        }
    }
    usages
}

/// Every function, after those that it calls unless they call it back.
fn callees_first(callees: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen, mut stack) = (Vec::new(), vec![false; callees.len()], Vec::new());
    for root in 0..callees.len() {
        if !std::mem::replace(&mut is_seen[root], true) {
            stack.push((root, callees[root].iter()));
        }
        while let Some((function, rest)) = stack.last_mut() {
            match rest.find(|&&callee| !std::mem::replace(&mut is_seen[callee], true)) {
                Some(&callee) => stack.push((callee, callees[callee].iter())),
                None => {
                    order.push(*function);
                    stack.pop();
                }
            }
        }
    }
    order
}
