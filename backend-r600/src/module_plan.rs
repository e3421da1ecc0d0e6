//! What must be agreed across a module before its functions compile apart.

use ranchero_ir::{ArgumentInfo, CallGraph, FunctionHeader, Linkage, LocalLayout, Module, Name, Result};
use ranchero_r600_isa::Processor;

/// All that a function's code may depend on outside its own text and that of its callees.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FunctionPlan {
    /// The addresses of the LDS variables that it and its callees name, sorted by name.
    pub local_addresses: Vec<(Name, u32)>,
    pub local_bytes: u32,
    /// What the module says of each argument, which tells images from buffers.
    pub arguments: Vec<ArgumentInfo>,
}

impl FunctionPlan {
    pub fn local_address(&self, variable: &str) -> Option<u32> {
        let index = self.local_addresses.binary_search_by(|(name, _)| (**name).cmp(variable)).ok()?;
        Some(self.local_addresses[index].1)
    }
}

/// One function that gets code.
pub struct PlannedFunction {
    /// These number `Module::functions`.
    pub index: usize,
    pub inlined: Vec<usize>,
    pub plan: FunctionPlan,
}

/// With no calls, whatever can be named from outside is started by the hardware, and the rest is only inlined.
fn gets_code(function: &FunctionHeader) -> bool {
    function.signature.convention.is_entry() || !matches!(function.symbol.linkage, Linkage::Internal | Linkage::Private)
}

pub fn plan_module(module: &Module, processor: &Processor) -> Result<Vec<PlannedFunction>> {
    let graph = CallGraph::new(module);
    // A processor with no LDS is better named where the function uses it.
    let limit = Some(processor.lds_bytes()).filter(|&bytes| bytes > 0).unwrap_or(u32::MAX);
    let local_memory = LocalLayout::new(module, &graph, gets_code, limit)?;
    let plan = |index: usize| {
        let inlined = graph.reachable_from(index, |callee| graph.is_defined(callee));
        let variables = inlined.iter().chain([&index]).flat_map(|&body| graph.variables(body));
        let address = |&variable: &usize| {
            Some((module.variables[variable].symbol.name.clone(), local_memory.address(index, variable)?))
        };
        let mut local_addresses: Vec<_> = variables.filter_map(address).collect();
        local_addresses.sort();
        local_addresses.dedup();
        let (local_bytes, arguments) = (local_memory.size(index).0, module.functions[index].arguments.clone());
        PlannedFunction { index, inlined, plan: FunctionPlan { local_addresses, local_bytes, arguments } }
    };
    let is_wanted = |&index: &usize| graph.is_defined(index) && gets_code(&module.functions[index]);
    Ok((0..module.functions.len()).filter(is_wanted).map(plan).collect())
}
