//! What must be agreed across a module before its functions compile apart.

use ranchero_gcn_emit::Inputs;
use ranchero_ir::Name;

/// All that a function's code may depend on outside its own text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FunctionPlan {
    /// The addresses of the LDS and GDS variables that it names, sorted by name.
    pub local_addresses: Vec<(Name, u32)>,
    /// An entry function's static LDS, its callees' included.
    pub local_bytes: u32,
    /// What the functions that it calls by name are to be given, sorted by name.
    pub callee_inputs: Vec<(Name, Inputs)>,
    /// What a callable function is given: at least what it and its callees read.
    pub inputs: Inputs,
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
