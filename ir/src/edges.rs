//! Which operand of a block's phis belongs to an edge, in constant time even at the end of a huge switch.

use crate::{Block, Function};
use rustc_hash::FxHashMap;

/// So few predecessors are searched.
const FEW: usize = 16;

pub struct EdgeIndices(FxHashMap<(Block, Block), usize>);

impl EdgeIndices {
    pub fn new(func: &Function) -> Self {
        let crowded = func.layout.iter().filter(|&&block| func[block].predecessors.len() > FEW);
        let edges =
            |&to: &Block| func[to].predecessors.iter().enumerate().map(move |(index, &from)| ((from, to), index));
        EdgeIndices(crowded.flat_map(edges).collect())
    }

    pub fn of(&self, func: &Function, from: Block, to: Block) -> usize {
        if func[to].predecessors.len() > FEW { self.0[&(from, to)] } else { func.predecessor_index(to, from) }
    }
}
