//! Gives every LDS and GDS variable its address before any function is compiled.
//!
//! A variable that a callable function names has one address in every kernel that can reach that function.
//! The others follow those, packed for each kernel apart, and dynamic LDS comes last.

use crate::{AddressSpace, CallGraph, Error, FunctionHeader, Initializer, Module, Result, Variable};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct LocalLayout {
    /// By variable.
    common: FxHashMap<usize, u64>,
    /// By entry function and variable.
    own: FxHashMap<(usize, usize), u64>,
    /// By function: whether an entry function can run it, the end of its static LDS, and whether more follows.
    is_reached: Vec<bool>,
    ends: Vec<u64>,
    has_dynamic: Vec<bool>,
}

fn is_dynamic(variable: &Variable) -> bool {
    !variable.symbol.is_defined && variable.size == 0
}

/// Aligning a variable to its size lets it be read by wider instructions.
fn align(variable: &Variable) -> u64 {
    u64::from(variable.symbol.align.max(1)).max(variable.size.min(16).next_power_of_two())
}

fn place(end: &mut u64, variable: &Variable) -> u64 {
    let address = end.next_multiple_of(align(variable));
    *end = address + variable.size.min(u32::MAX.into());
    address
}

impl LocalLayout {
    /// `is_entry` tells the functions that begin with an LDS of their own, of `limit` bytes at most.
    pub fn new(
        module: &Module,
        graph: &CallGraph,
        is_entry: impl Fn(&FunctionHeader) -> bool,
        limit: u32,
    ) -> Result<LocalLayout> {
        let (variables, count) = (&module.variables, module.functions.len());
        let is_entry = |function: usize| module.functions.get(function).is_some_and(&is_entry);
        let mut is_reached: Vec<_> = (0..=count).map(is_entry).collect();
        graph.spread_to_callees(&mut is_reached, |a, b| a | b);
        let mut layout =
            LocalLayout { is_reached, ends: vec![0; count], has_dynamic: vec![false; count], ..LocalLayout::default() };
        let mut region_end = 0;
        for (index, variable) in variables.iter().enumerate().filter(|(_, it)| it.symbol.space == AddressSpace::REGION)
        {
            layout.common.insert(index, place(&mut region_end, variable));
        }
        let locals = |function: usize| {
            graph.variables(function).iter().copied().filter(|&it| variables[it].symbol.space == AddressSpace::LOCAL)
        };
        if let Some(variable) =
            (0..count).flat_map(locals).map(|it| &variables[it]).find(|it| it.initializer != Initializer::None)
        {
            let message = format!("`{}` is in local memory, which cannot be initialised", variable.symbol.name);
            return Err(Error::new(variable.location, message));
        }

        let entries: Vec<_> = (0..count).filter(|&function| is_entry(function) && graph.is_defined(function)).collect();
        let mut users = BTreeMap::<usize, Vec<usize>>::new();
        let callables = (0..count).filter(|&function| layout.is_reached[function] && !is_entry(function));
        users.extend(callables.flat_map(locals).map(|variable| (variable, Vec::new())));
        for &entry in if users.is_empty() { &[] } else { &entries[..] } {
            for variable in graph.reachable_from(entry, |_| true).into_iter().chain([entry]).flat_map(locals) {
                if let Some(users) = users.get_mut(&variable).filter(|users| users.last() != Some(&entry)) {
                    users.push(entry);
                }
            }
        }
        // The order depends on nothing but the variables themselves, so that moving text moves no variable.
        let order = |&variable: &usize| (Reverse(align(&variables[variable])), &variables[variable].symbol.name);
        let (dynamic, mut fixed): (Vec<_>, Vec<_>) = users.keys().partition(|&&it| is_dynamic(&variables[it]));
        fixed.sort_by_key(|variable| (Reverse(users[variable].len()), order(variable)));
        for variable in fixed {
            layout.place_in_common(module, &[variable], &users[&variable]);
        }
        let mut dynamic_users: Vec<_> = dynamic.iter().flat_map(|variable| &users[variable]).copied().collect();
        dynamic_users.sort_unstable();
        let mut own_dynamic = Vec::new();
        for &entry in &entries {
            let mut own: Vec<_> = locals(entry).filter(|variable| !users.contains_key(variable)).collect();
            own.sort_by_key(|variable| (is_dynamic(&variables[*variable]), order(variable)));
            for variable in own {
                layout.own.insert((entry, variable), place(&mut layout.ends[entry], &variables[variable]));
                if is_dynamic(&variables[variable]) {
                    own_dynamic.push((entry, variable));
                }
            }
        }
        let aligning = own_dynamic.iter().filter(|(entry, _)| dynamic_users.binary_search(entry).is_ok());
        let shared_dynamic: Vec<_> = dynamic.iter().copied().chain(aligning.map(|&(_, variable)| variable)).collect();
        layout.place_in_common(module, &shared_dynamic, &dynamic_users);
        dynamic_users.iter().for_each(|&entry| layout.has_dynamic[entry] = true);
        for (entry, variable) in own_dynamic {
            layout.own.insert((entry, variable), layout.ends[entry]);
            layout.has_dynamic[entry] = true;
        }

        if let Some(&entry) = entries.iter().find(|&&entry| layout.ends[entry] > limit.into()) {
            let (function, bytes) = (&module.functions[entry], layout.ends[entry]);
            let message =
                format!("`{}` needs {bytes} bytes of local memory, and the limit is {limit}", function.symbol.name);
            return Err(Error::new(function.location, message));
        }
        Ok(layout)
    }

    /// Gives the variables one address, after all that any of the users has so far.
    fn place_in_common(&mut self, module: &Module, variables: &[usize], users: &[usize]) {
        let Some(strictest) = variables.iter().map(|&it| &module.variables[it]).max_by_key(|it| align(it)) else {
            return;
        };
        let mut end = users.iter().map(|&entry| self.ends[entry]).max().unwrap_or(0);
        let address = place(&mut end, strictest);
        self.common.extend(variables.iter().map(|&variable| (variable, address)));
        users.iter().for_each(|&entry| self.ends[entry] = end);
    }

    pub fn address(&self, function: usize, variable: usize) -> Option<u32> {
        let address = self.own.get(&(function, variable)).or_else(|| self.common.get(&variable));
        address.filter(|_| self.is_reached[function]).map(|&address| address as u32)
    }

    /// The static bytes, and whether dynamic ones follow.
    pub fn size(&self, function: usize) -> (u32, bool) {
        (self.ends[function] as u32, self.has_dynamic[function])
    }
}
