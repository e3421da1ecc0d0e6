//! Gives the control-flow graph the shape that exec masks are placed on: one return, and for each loop
//! one latch and one preheader that leads nowhere else.

use crate::analysis::loops::Loops;
use ranchero_ir::{Args, Block, Builder, Dominators, Function, Op, Type, Value};

pub fn run(func: &mut Function) {
    if func.layout.len() == 1 {
        return;
    }
    let dominators = Dominators::new(func);
    let loops = Loops::new(func, &dominators);
    let block_count = func.blocks.len();
    for (this, data) in &loops.loops {
        let (latches, entries): (Vec<_>, Vec<_>) =
            func[data.header].predecessors.iter().partition(|&&other| loops.contains(this, other));
        // The back edge of a loop must not also be the exit of one inside it.
        if latches.len() > 1 || loops.innermost(latches[0]) != Some(this) {
            gather_edges(func, data.header, |source| loops.contains(this, source));
        }
        if entries.len() > 1 || func[entries[0]].successors.len() > 1 {
            gather_edges(func, data.header, |source| entries.contains(&source));
        }
    }
    unify_returns(func);
    if func.blocks.len() != block_count {
        func.reorder_blocks();
    }
}

/// Leads the edges to `target` from the chosen blocks through one new block.
fn gather_edges(func: &mut Function, target: Block, is_chosen: impl Fn(Block) -> bool) {
    let middle = func.new_block();
    let is_gathered: Vec<bool> = func[target].predecessors.iter().map(|&other| is_chosen(other)).collect();
    let location = func[func.terminator(target)].location;
    for index in 0..func.phis(target).len() {
        let phi = func[target].insts[index];
        let (gathered, mut kept) = split(&func[phi].args, &is_gathered);
        kept.push(merge(&mut Builder::new(func, middle, location), &gathered));
        func[phi].args = kept.into();
    }
    let (gathered, kept) = split(&func[target].predecessors, &is_gathered);
    gathered.iter().for_each(|&source| func.replace_successor(source, target, middle));
    func[middle].predecessors = gathered.into();
    func[target].predecessors = kept.into();
    Builder::new(func, middle, location).jump(target);
}

fn split<T: Copy>(items: &[T], is_first: &[bool]) -> (Vec<T>, Vec<T>) {
    let pick = |wanted: bool| items.iter().zip(is_first).filter(move |(_, is)| **is == wanted).map(|(item, _)| *item);
    (pick(true).collect(), pick(false).collect())
}

fn merge(builder: &mut Builder, values: &[Value]) -> Value {
    let is_one_value = values.iter().all(|&value| value == values[0]);
    if is_one_value { values[0] } else { builder.op(Op::PHI, builder.func[values[0]].ty, values) }
}

fn unify_returns(func: &mut Function) {
    let returns: Vec<Block> =
        func.layout.iter().copied().filter(|&block| func[func.terminator(block)].op == Op::RETURN).collect();
    if returns.len() < 2 {
        return;
    }
    let (exit, first) = (func.new_block(), func[func.terminator(returns[0])].clone());
    let mut results = Args::new();
    for part in 0..first.args.len() {
        let values: Vec<Value> = returns.iter().map(|&block| func[func.terminator(block)].args[part]).collect();
        results.push(merge(&mut Builder::new(func, exit, first.location), &values));
    }
    Builder::new(func, exit, first.location).op(Op::RETURN, Type::VOID, &results);
    for block in returns {
        func[block].insts.pop();
        Builder::new(func, block, first.location).jump(exit);
    }
}
