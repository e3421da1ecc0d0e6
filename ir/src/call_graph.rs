//! Which functions and variables each function names, read from the headers before any body is parsed.
//!
//! Naming a function counts as calling it. Functions and variables are numbered as in the module, and one more
//! node stands for the target of any indirect call.

use crate::Module;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy)]
enum Global {
    Function(usize),
    Variable(usize),
}

#[derive(Clone, Default)]
struct Node {
    is_defined: bool,
    callees: Vec<usize>,
    callers: Vec<usize>,
    variables: Vec<usize>,
}

pub struct CallGraph {
    nodes: Vec<Node>,
}

impl CallGraph {
    pub fn new(module: &Module) -> CallGraph {
        let functions =
            module.functions.iter().enumerate().map(|(index, it)| (&*it.symbol.name, Global::Function(index)));
        let variables =
            module.variables.iter().enumerate().map(|(index, it)| (&*it.symbol.name, Global::Variable(index)));
        let mut globals: FxHashMap<&str, Global> = functions.chain(variables).collect();
        for alias in &module.aliases {
            if let Some(&target) = globals.get(&*alias.target) {
                globals.insert(&alias.symbol.name, target);
            }
        }
        let any_pointer = module.functions.len();
        let is_callable = |index: usize| !module.functions[index].signature.convention.is_entry();
        let mut nodes = vec![Node::default(); any_pointer + 1];
        let mut edges = Vec::new();
        for (index, function) in module.functions.iter().enumerate() {
            nodes[index].is_defined = function.symbol.is_defined;
            for global in function.references.iter().filter_map(|name| globals.get(&**name)) {
                match *global {
                    Global::Function(callee) => edges.extend(is_callable(callee).then_some((index, callee))),
                    Global::Variable(variable) => nodes[index].variables.push(variable),
                }
            }
            edges.extend(function.has_indirect_call.then_some((index, any_pointer)));
            edges.extend((function.is_address_taken && is_callable(index)).then_some((any_pointer, index)));
        }
        for (caller, callee) in edges {
            nodes[caller].callees.push(callee);
            nodes[callee].callers.push(caller);
        }
        CallGraph { nodes }
    }

    /// The node that indirect calls go to. It calls every function whose address is taken.
    pub fn any_pointer(&self) -> usize {
        self.nodes.len() - 1
    }

    pub fn is_defined(&self, function: usize) -> bool {
        self.nodes[function].is_defined
    }

    pub fn is_called(&self, function: usize) -> bool {
        !self.nodes[function].callers.is_empty()
    }

    pub fn callees(&self, function: usize) -> &[usize] {
        &self.nodes[function].callees
    }

    pub fn variables(&self, function: usize) -> &[usize] {
        &self.nodes[function].variables
    }

    /// What `function` can call, passing only through nodes that `enters` accepts. It is among them if it is recursive.
    pub fn reachable_from(&self, function: usize, enters: impl Fn(usize) -> bool) -> Vec<usize> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let (mut next, mut visited) = (Some(function), 0);
        while let Some(caller) = next {
            found.extend(self.callees(caller).iter().filter(|&&callee| enters(callee) && seen.insert(callee)));
            next = found.get(visited).copied();
            visited += 1;
        }
        found
    }

    /// Joins each node's fact into those of all that can call it.
    pub fn spread_to_callers<T: Copy + PartialEq>(&self, facts: &mut [T], join: impl Fn(T, T) -> T) {
        self.spread(facts, |node| &node.callers, join);
    }

    pub fn spread_to_callees<T: Copy + PartialEq>(&self, facts: &mut [T], join: impl Fn(T, T) -> T) {
        self.spread(facts, |node| &node.callees, join);
    }

    fn spread<T: Copy + PartialEq>(&self, facts: &mut [T], edges: fn(&Node) -> &[usize], join: impl Fn(T, T) -> T) {
        let mut pending: Vec<_> = (0..self.nodes.len()).collect();
        while let Some(from) = pending.pop() {
            for &to in edges(&self.nodes[from]) {
                let joined = join(facts[to], facts[from]);
                if std::mem::replace(&mut facts[to], joined) != joined {
                    pending.push(to);
                }
            }
        }
    }
}
