//! The dominator tree, with constant-time queries.

use crate::{Block, Function};
use cranelift_entity::SecondaryMap;

const UNSET: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    /// The parent's place in the layout.
    parent: u32,
    /// The subtree is `first..first + size` in a pre-order of the tree.
    first: u32,
    size: u32,
    depth: u32,
}

pub struct Dominators {
    layout: Vec<Block>,
    positions: SecondaryMap<Block, u32>,
    nodes: Vec<Node>,
}

impl Dominators {
    pub fn new(func: &Function) -> Self {
        let mut positions = func.block_table(UNSET);
        for (position, &block) in func.layout.iter().enumerate() {
            positions[block] = position as u32;
        }
        let mut nodes = vec![Node { parent: UNSET, ..Node::default() }; func.layout.len()];
        nodes[0].parent = 0;
        let mut this = Dominators { layout: func.layout.clone(), positions, nodes };
        // The first round sees no back edges. It is exact if each of them leads to a dominator of its source.
        this.refine(func);
        this.number();
        let is_reducible = func.layout.iter().all(|&from| {
            let mut retreating = func[from].successors.iter().filter(|&&to| this.position(to) <= this.position(from));
            retreating.all(|&to| this.dominates(to, from))
        });
        if !is_reducible {
            while this.refine(func) {}
            this.number();
        }
        this
    }

    /// One round of Cooper, Harvey and Kennedy's iteration. Returns whether it changed a parent.
    fn refine(&mut self, func: &Function) -> bool {
        let mut has_changed = false;
        for (position, &block) in func.layout.iter().enumerate().skip(1) {
            let others = func[block].predecessors.iter().map(|&from| self.positions[from]);
            let seen = others.filter(|&other| self.nodes[other as usize].parent != UNSET);
            let parent = seen.reduce(|a, b| meet(&self.nodes, a, b)).unwrap_or(UNSET);
            has_changed |= std::mem::replace(&mut self.nodes[position].parent, parent) != parent;
        }
        has_changed
    }

    /// Gives each subtree its interval.
    fn number(&mut self) {
        let nodes = &mut self.nodes;
        nodes.iter_mut().for_each(|node| node.size = 1);
        for position in (1..nodes.len()).rev() {
            let Node { parent, size, .. } = nodes[position];
            nodes[parent as usize].size += size;
        }
        let mut next_free = vec![1; nodes.len()];
        for position in 1..nodes.len() {
            let parent = nodes[position].parent as usize;
            nodes[position].first = next_free[parent];
            nodes[position].depth = nodes[parent].depth + 1;
            next_free[position] = next_free[parent] + 1;
            next_free[parent] += nodes[position].size;
        }
    }

    /// The block's place in the layout.
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.positions[block] as usize
    }

    /// The immediate dominator; the entry has none.
    pub fn parent(&self, block: Block) -> Option<Block> {
        let position = self.position(block);
        (position != 0).then(|| self.layout[self.nodes[position].parent as usize])
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[self.position(block)].depth
    }

    /// Every block dominates itself.
    #[inline]
    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        let (upper, lower) = (self.nodes[self.position(upper)], self.nodes[self.position(lower)]);
        lower.first.wrapping_sub(upper.first) < upper.size
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, a: Block, b: Block) -> Block {
        self.layout[meet(&self.nodes, self.positions[a], self.positions[b]) as usize]
    }

    /// The blocks with each before those that it dominates, and each subtree in one piece.
    /// Siblings keep the layout's order.
    pub fn preorder(&self) -> Vec<Block> {
        let mut order = self.layout.clone();
        for (node, &block) in self.nodes.iter().zip(&self.layout) {
            order[node.first as usize] = block;
        }
        order
    }
}

fn meet(nodes: &[Node], mut a: u32, mut b: u32) -> u32 {
    while a != b {
        if a > b { a = nodes[a as usize].parent } else { b = nodes[b as usize].parent }
    }
    a
}
