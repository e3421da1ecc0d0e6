//! What must be agreed across a module before its functions compile apart.

mod inputs;
mod known_callees;

use ranchero_gcn_emit::module::max_work_group_size;
use ranchero_gcn_emit::{Inputs, Target};
use ranchero_ir::{CallGraph, FunctionHeader, Linkage, LocalLayout, Module, Name, Result};

/// All that a function's code may depend on outside its own text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FunctionPlan {
    /// The addresses of the LDS and GDS variables that it names, sorted by name.
    pub local_addresses: Vec<(Name, u32)>,
    /// An entry function's static LDS, its callees' included.
    pub local_bytes: u32,
    pub has_dynamic_local: bool,
    /// It or a callee asks for the address of the implicit arguments.
    pub names_implicit_arguments: bool,
    /// What the functions that it calls by name are to be given, sorted by name.
    pub callee_inputs: Vec<(Name, Inputs)>,
    /// What a callable function is given: at least what it and its callees read.
    pub inputs: Inputs,
    /// Every caller is told what it overwrites, so it need save nothing.
    pub is_private: bool,
    /// The largest work-group that can run it.
    pub max_work_group_size: u32,
}

impl FunctionPlan {
    /// What a callee that we cannot see may read.
    pub const ANY_CALLEE_INPUTS: Inputs =
        Inputs::all().difference(Inputs::KERNARG_POINTER).difference(Inputs::SCRATCH_WAVE_OFFSET);

    /// `None` where no kernel can reach this use, which then traps.
    pub fn local_address(&self, variable: &str) -> Option<u32> {
        find(&self.local_addresses, variable)
    }

    /// `None` is an indirect call. `FLAT_SCRATCH_INIT` says that the kernel must have set flat scratch up.
    pub fn inputs_of_callee(&self, callee: Option<&str>) -> Inputs {
        callee.and_then(|name| find(&self.callee_inputs, name)).unwrap_or(Self::ANY_CALLEE_INPUTS)
    }
}

fn find<T: Copy>(sorted: &[(Name, T)], name: &str) -> Option<T> {
    sorted.binary_search_by(|(other, _)| (**other).cmp(name)).ok().map(|index| sorted[index].1)
}

/// One defined function's share of the module's plan.
pub struct PlannedFunction {
    /// These number `Module::functions`.
    pub index: usize,
    pub inlined: Vec<usize>,
    /// Those of its callees that are compiled before it, sorted by name.
    pub known_callees: Vec<usize>,
    pub plan: FunctionPlan,
}

fn is_inlined(callee: &FunctionHeader) -> bool {
    callee.attributes.is_always_inline && !callee.attributes.is_noinline
}

pub fn plan_module(module: &Module, target: Target, optimize: bool) -> Result<Vec<PlannedFunction>> {
    module.functions.iter().try_for_each(|function| inputs::check_launch_sizes(function, target))?;
    let graph = CallGraph::new(module);
    let is_entry = |function: &FunctionHeader| function.signature.convention.is_entry();
    let local_memory = LocalLayout::new(module, &graph, is_entry, target.processor.lds_bytes())?;
    let needs = inputs::needs(module, &graph, target);
    let group_sizes = work_group_sizes(module, &graph);
    let is_known = if optimize { known_callees::known_functions(module, &graph) } else { vec![false; needs.len()] };
    let plan = |index: usize| {
        let inlined =
            graph.reachable_from(index, |callee| graph.is_defined(callee) && is_inlined(&module.functions[callee]));
        let bodies = || inlined.iter().copied().chain([index]);
        let callees = bodies().flat_map(|body| graph.callees(body)).filter(|&&callee| callee != graph.any_pointer());
        let named = bodies().flat_map(|body| graph.callees(body)).filter(|&&callee| is_known[callee]);
        let known_callees = sorted(named.map(|&callee| (module.functions[callee].symbol.name.clone(), callee)));
        let known_callees = known_callees.into_iter().map(|(_, callee)| callee).collect();
        let variables = bodies().flat_map(|body| graph.variables(body));
        let address = |&variable: &usize| {
            Some((module.variables[variable].symbol.name.clone(), local_memory.address(index, variable)?))
        };
        let (local_bytes, has_dynamic_local) = local_memory.size(index);
        let plan = FunctionPlan {
            local_addresses: sorted(variables.filter_map(address)),
            local_bytes,
            has_dynamic_local,
            names_implicit_arguments: needs[index].names_implicit_arguments,
            callee_inputs: sorted(callees.map(|&it| (module.functions[it].symbol.name.clone(), needs[it].inputs))),
            inputs: needs[index].inputs,
            is_private: is_known[index] && known_callees::has_known_callers(module, &module.functions[index]),
            max_work_group_size: group_sizes[index],
        };
        PlannedFunction { index, inlined, known_callees, plan }
    };
    let gets_code = |&index: &usize| graph.is_defined(index) && !is_only_inlined(module, &graph, index);
    Ok((0..module.functions.len()).filter(gets_code).map(plan).collect())
}

/// Whether no call of the function will be left. One that nothing calls is compiled, so that its text is checked.
fn is_only_inlined(module: &Module, graph: &CallGraph, index: usize) -> bool {
    let enters = |callee: usize| graph.is_defined(callee) && is_inlined(&module.functions[callee]);
    enters(index)
        && graph.is_called(index)
        && known_callees::has_known_callers(module, &module.functions[index])
        && !graph.reachable_from(index, enters).contains(&index)
}

fn sorted<T>(entries: impl Iterator<Item = (Name, T)>) -> Vec<(Name, T)> {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    entries.dedup_by(|a, b| a.0 == b.0);
    entries
}

/// A function that only this module can call runs in no larger groups than its callers.
fn work_group_sizes(module: &Module, graph: &CallGraph) -> Vec<u32> {
    let declared = |function: &FunctionHeader| max_work_group_size(function.signature.convention, &function.attributes);
    let own = |function: &FunctionHeader| {
        let is_hidden =
            matches!(function.symbol.linkage, Linkage::Internal | Linkage::Private) && !function.is_address_taken;
        if is_hidden && !function.signature.convention.is_entry() { 0 } else { declared(function) }
    };
    let mut sizes: Vec<_> = module.functions.iter().map(own).chain([0]).collect();
    graph.spread_to_callees(&mut sizes, u32::max);
    module
        .functions
        .iter()
        .zip(sizes)
        .map(|(function, size)| if size == 0 { declared(function) } else { size })
        .collect()
}
