//! Edits of the control-flow graph that keep predecessors and phis in step.

use crate::{Block, Builder, Function};

impl Function {
    /// The caller gives the target's phis their new last operand, if the edge is new.
    pub fn add_edge(&mut self, from: Block, to: Block) {
        self[from].successors.push(to);
        if self[to].predecessors.last() != Some(&from) {
            self[to].predecessors.push(from);
        }
    }

    /// Forgets that `predecessor` leads to `block`, with the phis' operands for it.
    pub fn remove_predecessor(&mut self, block: Block, predecessor: Block) {
        let index = self.predecessor_index(block, predecessor);
        self[block].predecessors.remove(index);
        for position in 0..self.phis(block).len() {
            let phi = self[block].insts[position];
            self[phi].args.remove(index);
        }
    }

    /// Lets `new` stand for `old` among the block's predecessors; the phis keep their operands.
    pub fn replace_predecessor(&mut self, block: Block, old: Block, new: Block) {
        let index = self.predecessor_index(block, old);
        self[block].predecessors[index] = new;
    }

    /// Changes the successors of `block` alone.
    pub fn replace_successor(&mut self, block: Block, old: Block, new: Block) {
        self[block].successors.iter_mut().filter(|successor| **successor == old).for_each(|successor| *successor = new);
    }

    /// Puts an empty block on the edge. It joins the layout at the next [`Function::reorder_blocks`].
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let middle = self.new_block();
        let location = self[self.terminator(from)].location;
        Builder::new(self, middle, location).op(crate::Op::JUMP, crate::Type::VOID, &[]);
        self[middle].successors.push(to);
        self[middle].predecessors.push(from);
        self.replace_successor(from, to, middle);
        self.replace_predecessor(to, from, middle);
        middle
    }

    /// Moves the instructions from `position` on, with the outgoing edges, to a new block.
    /// `block` is left without a terminator.
    pub fn split_block(&mut self, block: Block, position: usize) -> Block {
        let tail = self.new_block();
        self[tail].insts = self[block].insts.split_off(position);
        self[tail].successors = std::mem::take(&mut self[block].successors);
        for successor in self[tail].successors.clone() {
            self[successor].predecessors.iter_mut().filter(|other| **other == block).for_each(|other| *other = tail);
        }
        tail
    }

    /// Makes the layout a reverse post-order of the blocks that the entry reaches, and cuts the edges
    /// from the others. A branch's first successor comes before its second where either could.
    pub fn reorder_blocks(&mut self) {
        let entry = self.entry();
        let mut is_reached = self.block_table(false);
        let mut order = std::mem::take(&mut self.layout);
        order.clear();
        let mut stack = vec![(entry, self[entry].successors.len())];
        is_reached[entry] = true;
        while let Some((block, unvisited)) = stack.last_mut() {
            if *unvisited == 0 {
                order.push(*block);
                stack.pop();
                continue;
            }
            *unvisited -= 1;
            let next = self[*block].successors[*unvisited];
            if !std::mem::replace(&mut is_reached[next], true) {
                stack.push((next, self[next].successors.len()));
            }
        }
        order.reverse();
        for &block in &order {
            while let Some(&dead) = self[block].predecessors.iter().find(|&&other| !is_reached[other]) {
                self.remove_predecessor(block, dead);
            }
        }
        self.layout = order;
    }
}
