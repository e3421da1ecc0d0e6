//! Dominance frontiers, which say where a variable assigned in some blocks needs phis.

use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Dominators, Function};
use smallvec::SmallVec;

pub struct Frontiers {
    frontiers: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// The last query that found each block.
    found_by: SecondaryMap<Block, u32>,
    query: u32,
}

impl Frontiers {
    pub fn new(func: &Function, dominators: &Dominators) -> Self {
        let mut frontiers = func.block_table(SmallVec::<[Block; 2]>::new());
        for &join in func.layout.iter().filter(|&&block| func[block].predecessors.len() > 1) {
            for &predecessor in &func[join].predecessors {
                let mut runner = Some(predecessor);
                while let Some(block) = runner.filter(|_| runner != dominators.parent(join)) {
                    if frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                    runner = dominators.parent(block);
                }
            }
        }
        Frontiers { frontiers, found_by: func.block_table(0), query: 0 }
    }

    /// The blocks where definitions in `blocks` meet others.
    pub fn iterated(&mut self, mut blocks: Vec<Block>) -> Vec<Block> {
        self.query += 1;
        let mut joins = Vec::new();
        while let Some(block) = blocks.pop() {
            for &join in &self.frontiers[block] {
                if std::mem::replace(&mut self.found_by[join], self.query) != self.query {
                    joins.push(join);
                    blocks.push(join);
                }
            }
        }
        joins
    }
}
