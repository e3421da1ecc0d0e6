//! The natural loops of a reducible function, as a tree.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl, packed_option::PackedOption};
use ranchero_ir::{Block, Dominators, Function};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    /// The loop and those inside it are `first..first + size` in a pre-order of the tree.
    first: u32,
    size: u32,
}

pub struct Loops {
    /// Each loop comes before the one around it.
    pub loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
}

impl Loops {
    pub fn new(func: &Function, dominators: &Dominators) -> Self {
        let mut loops = PrimaryMap::<Loop, LoopData>::new();
        let mut innermost = SecondaryMap::<Block, PackedOption<Loop>>::new();
        // The outermost loop found so far around each loop, with path halving.
        let mut outermost = PrimaryMap::<Loop, Loop>::new();
        let mut pending = Vec::new();
        for &header in func.layout.iter().rev() {
            pending.extend(func[header].predecessors.iter().filter(|&&latch| dominators.dominates(header, latch)));
            if pending.is_empty() {
                continue;
            }
            let this = loops.push(LoopData { header, parent: None, depth: 1, first: 0, size: 1 });
            outermost.push(this);
            innermost[header] = this.into();
            while let Some(block) = pending.pop() {
                let Some(mut inner) = innermost[block].expand() else {
                    innermost[block] = this.into();
                    pending.extend(&func[block].predecessors);
                    continue;
                };
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner != this {
                    outermost[inner] = this;
                    loops[inner].parent = Some(this);
                    loops[this].size += loops[inner].size;
                    pending.extend(&func[loops[inner].header].predecessors);
                }
            }
        }
        let (mut next_free, mut next_root) = (SecondaryMap::<Loop, u32>::new(), 0);
        for this in loops.keys().rev() {
            let LoopData { parent, size, .. } = loops[this];
            let free = parent.map_or(&mut next_root, |parent| &mut next_free[parent]);
            loops[this].first = std::mem::replace(free, *free + size);
            loops[this].depth = parent.map_or(1, |parent| loops[parent].depth + 1);
            next_free[this] = loops[this].first + 1;
        }
        Loops { loops, innermost }
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    /// Zero outside all loops.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |inner| self.loops[inner].depth)
    }

    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&inner| self.loops[inner].header == block)
    }

    #[inline]
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        let outer = &self.loops[outer];
        self.innermost(block).is_some_and(|inner| self.loops[inner].first.wrapping_sub(outer.first) < outer.size)
    }

    /// The loops around the block, from the innermost outward.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost(block), |&inner| self.loops[inner].parent)
    }
}

impl std::ops::Index<Loop> for Loops {
    type Output = LoopData;

    fn index(&self, this: Loop) -> &LoopData {
        &self.loops[this]
    }
}
