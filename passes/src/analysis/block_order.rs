//! The order in which a wave visits the blocks of a reducible function.
//!
//! It is a pre-order of the dominator tree in which the exits of a loop hang from the block before the
//! loop. So every forward edge leads to a later block, and each loop and each subtree is in one piece.

use super::loops::Loops;
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Dominators, Function, Op};

pub struct BlockOrder {
    pub blocks: Vec<Block>,
    positions: SecondaryMap<Block, u32>,
    anchors: SecondaryMap<Block, Block>,
}

impl BlockOrder {
    pub fn new(func: &Function, dominators: &Dominators, loops: &Loops) -> Self {
        let entry = func.entry();
        let mut anchors = func.block_table(entry);
        for &block in &func.layout[1..] {
            let mut anchor = dominators.parent(block).unwrap_or(entry);
            while let Some(left) = loops.innermost(anchor).filter(|&inner| !loops.contains(inner, block)) {
                anchor = anchors[loops[left].header];
            }
            anchors[block] = anchor;
        }
        let mut sizes = func.block_table(1u32);
        for &block in func.layout[1..].iter().rev() {
            sizes[anchors[block]] += sizes[block];
        }
        let (mut positions, mut next_free) = (func.block_table(0), func.block_table(1));
        for &block in &func.layout {
            let mut place = |block: Block| {
                if positions[block] == 0 && block != entry {
                    positions[block] = next_free[anchors[block]];
                    next_free[anchors[block]] += sizes[block];
                    next_free[block] = positions[block] + 1;
                }
            };
            place(block);
            // With the smaller arm first, few blocks are waited for at once in a long chain of `else if`.
            if let [first, second] = func[block].successors[..]
                && [first, second].iter().all(|&arm| anchors[arm] == block && func[arm].predecessors.len() == 1)
            {
                // A load comes last, or the other arm would wait for it before writing its own lanes of the result.
                let key = |arm: Block| (sizes[arm], func[arm].insts.iter().any(|&value| func[value].op == Op::LOAD));
                let arms = if key(second) < key(first) { [second, first] } else { [first, second] };
                arms.into_iter().for_each(place);
            }
        }
        let mut blocks = func.layout.clone();
        for &block in &func.layout {
            blocks[positions[block] as usize] = block;
        }
        // A wave cannot return while lanes wait, even for blocks that never return.
        if let Some(last) = blocks.iter().rposition(|&block| func[func.terminator(block)].op == Op::RETURN) {
            blocks[last..].rotate_left(1);
            for (position, &block) in blocks.iter().enumerate().skip(last) {
                positions[block] = position as u32;
            }
        }
        BlockOrder { blocks, positions, anchors }
    }

    #[inline]
    pub fn position(&self, block: Block) -> u32 {
        self.positions[block]
    }

    /// The nearest strict dominator that is in no loop but those around `block`. The entry is its own.
    #[inline]
    pub fn anchor(&self, block: Block) -> Block {
        self.anchors[block]
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
    }

    pub fn earlier(&self, a: Block, b: Block) -> Block {
        if self.position(a) <= self.position(b) { a } else { b }
    }
}
