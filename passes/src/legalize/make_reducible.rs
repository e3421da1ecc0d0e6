//! Gives every cycle a single entry. All edges into the entries of a cycle that has several go to one new header
//! instead, with a number that says where they were bound, and the header dispatches on it. No code is copied.
//!
//! Only the entries' phis need repair: a definition that dominated a use lay on every path to it from an entry.

use super::lower_switches;
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Builder, Dominators, Function, Op, Type, Value};

/// Each header frees a cycle of only its entries, so a tangle of this many blocks would become a deep nest of loops.
/// One header then dispatches to all of them.
const LEAST_TANGLE: usize = 32;

/// Switches are lowered already.
pub fn make_reducible(func: &mut Function) {
    if is_reducible(func) {
        return;
    }
    let dominators = Dominators::new(func);
    let mut finder = CycleFinder::default();
    let mut regions = vec![func.layout.clone()];
    while let Some(region) = regions.pop() {
        for mut cycle in finder.cycles(func, &region) {
            let inside = finder.mark(&cycle);
            let is_entry = |block: &Block| func[*block].predecessors.iter().any(|&from| finder.marks[from] != inside);
            let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
            match entries[..] {
                [header] => cycle.retain(|&block| block != header),
                _ => {
                    // No definition within the cycle dominates these, so they too can be entered from the header.
                    let is_top = |&block: &Block| dominators.parent(block).is_none_or(|it| finder.marks[it] != inside);
                    let tops: Vec<Block> = cycle.iter().copied().filter(is_top).collect();
                    add_header(func, if tops.len() >= LEAST_TANGLE { &tops } else { &entries });
                }
            }
            regions.push(cycle);
        }
    }
    func.reorder_blocks();
    lower_switches(func);
}

pub(super) fn is_reducible(func: &Function) -> bool {
    if func.layout.len() < 3 {
        return true;
    }
    let mut is_seen = func.block_table(false);
    let mut dominators = None;
    func.layout.iter().all(|&from| {
        let mut retreating = func[from].successors.iter().filter(|&&to| is_seen[to]);
        let are_back_edges =
            retreating.all(|&to| dominators.get_or_insert_with(|| Dominators::new(func)).dominates(to, from));
        is_seen[from] = true;
        are_back_edges
    })
}

/// Tarjan's strongly connected components, within one region at a time.
#[derive(Default)]
struct CycleFinder {
    /// Which set of blocks each was last put in.
    marks: SecondaryMap<Block, u32>,
    last_mark: u32,
    /// One more than the place on the stack of open blocks; zero before the visit.
    numbers: SecondaryMap<Block, usize>,
}

impl CycleFinder {
    fn mark(&mut self, blocks: &[Block]) -> u32 {
        self.last_mark += 1;
        for &block in blocks {
            (self.marks[block], self.numbers[block]) = (self.last_mark, 0);
        }
        self.last_mark
    }

    /// The components of more than one block.
    fn cycles(&mut self, func: &Function, region: &[Block]) -> Vec<Vec<Block>> {
        const CLOSED: usize = usize::MAX;
        let inside = self.mark(region);
        let (mut cycles, mut open) = (Vec::new(), Vec::new());
        // Each block on the path, with its next successor and the least number that it reaches.
        let mut path: Vec<(Block, usize, usize)> = Vec::new();
        for &root in region {
            let mut next = Some(root).filter(|&root| self.numbers[root] == 0);
            loop {
                if let Some(block) = next.take() {
                    open.push(block);
                    self.numbers[block] = open.len();
                    path.push((block, 0, open.len()));
                }
                let Some((block, edge, least)) = path.last_mut() else { break };
                if let Some(&successor) = func[*block].successors.get(*edge) {
                    *edge += 1;
                    match self.numbers[successor] {
                        _ if self.marks[successor] != inside => {}
                        0 => next = Some(successor),
                        number => *least = number.min(*least),
                    }
                    continue;
                }
                let (number, least) = (self.numbers[*block], *least);
                path.pop();
                if least == number {
                    let component = open.split_off(number - 1);
                    component.iter().for_each(|&member| self.numbers[member] = CLOSED);
                    cycles.extend(Some(component).filter(|component| component.len() > 1));
                } else if let Some((_, _, parent_least)) = path.last_mut() {
                    *parent_least = least.min(*parent_least);
                }
            }
        }
        cycles
    }
}

fn add_header(func: &mut Function, entries: &[Block]) {
    let header = func.new_block();
    let location = func[func.terminator(entries[0])].location;
    let selector = Builder::new(func, header, location).op(Op::PHI, Type::I32, &[]);
    // Only one entry's phis matter at a time, so the entries share the header's phis of each type.
    let mut shared: Vec<Value> = Vec::new();
    let mut switch_args = vec![selector];
    for (number, &entry) in entries.iter().enumerate() {
        let first_edge = func[header].predecessors.len();
        let number = func.constant(Type::I32, number as u64);
        for index in 0..func[entry].predecessors.len() {
            let mut from = func[entry].predecessors[index];
            if func[from].successors.contains(&header) {
                from = func.split_edge(from, entry);
            }
            func.replace_successor(from, entry, header);
            func[header].predecessors.push(from);
            func[selector].args.push(number);
        }
        for phi in func.phis(entry).to_vec() {
            let ty = func[phi].ty;
            let free =
                shared.iter().copied().find(|&other| func[other].ty == ty && func[other].args.len() <= first_edge);
            let carrier = free.unwrap_or_else(|| Builder::new(func, header, location).op(Op::PHI, ty, &[]));
            shared.extend(Some(carrier).filter(|_| free.is_none()));
            let operands = std::mem::replace(&mut func[phi].args, [carrier].into_iter().collect());
            pad_with_undef(func, carrier, first_edge);
            func[carrier].args.extend(operands);
        }
        func[entry].predecessors.clear();
        func.add_edge(header, entry);
        switch_args.push(number);
    }
    for carrier in shared {
        pad_with_undef(func, carrier, func[header].predecessors.len());
    }
    // The first entry is the default.
    switch_args.remove(1);
    Builder::new(func, header, location).op(Op::SWITCH, Type::VOID, &switch_args);
}

fn pad_with_undef(func: &mut Function, phi: Value, count: usize) {
    let undef = func.undef(func[phi].ty);
    func[phi].args.resize(count, undef);
}
