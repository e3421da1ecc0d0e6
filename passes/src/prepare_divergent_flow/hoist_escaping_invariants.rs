//! A uniform value that a divergent loop makes would count as divergent after the loop, even if it is the same
//! in every iteration. Such a value moves in front of the loop, so that it stays uniform.

use crate::analysis::divergence::Divergence;
use ranchero_ir::{Block, Function, Op};

/// Each loop has a preheader, and the layout is the block order. Returns whether anything moved.
pub fn run(func: &mut Function, divergence: &Divergence) -> bool {
    let (order, loops) = (&divergence.order, &divergence.loops);
    // The block in the fewest loops that each value could be made in.
    let mut earliest = func.value_table(func.entry());
    let mut escapes = func.value_table(false);
    let mut has_escape = false;
    for &block in &func.layout {
        for &value in &func[block].insts {
            let inst = &func[value];
            let mut place = block;
            if inst.op.is_pure() && inst.op != Op::PROJECT && divergence.is_uniform(value) {
                let latest = inst.args.iter().map(|&arg| earliest[arg]).max_by_key(|&it| order.position(it));
                let is_outside = |header: Block| latest.is_none_or(|it| order.position(it) < order.position(header));
                let headers = loops.around(block).map(|around| loops[around].header);
                place = headers.take_while(|&header| is_outside(header)).last().map_or(block, |it| order.anchor(it));
            }
            earliest[value] = place;
            for &arg in &inst.args {
                if divergence.loop_left(arg, block).is_some_and(|left| !loops.contains(left, earliest[arg])) {
                    (escapes[arg], has_escape) = (true, true);
                }
            }
        }
    }
    if !has_escape {
        return false;
    }
    let mut moves = Vec::new();
    for position in (0..func.layout.len()).rev() {
        let block = func.layout[position];
        for &value in func[block].insts.iter().rev() {
            if escapes[value] && earliest[value] != block {
                func[value].args.iter().for_each(|&arg| escapes[arg] = true);
                moves.push(value);
            }
        }
        func[block].insts.retain(|&value| !escapes[value] || earliest[value] == block);
    }
    for value in moves.into_iter().rev() {
        let insts = &mut func[earliest[value]].insts;
        insts.insert(insts.len() - 1, value);
    }
    true
}
