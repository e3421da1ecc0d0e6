//! Which values and branches may differ between the active lanes of a wave.
//!
//! A wave runs the blocks in their [`BlockOrder`]. Lanes that branch to a block while an earlier one has
//! yet to run wait for it, and that block is *pending* (Moll and Hack's partial linearisation). Lanes
//! reach a pending block by different edges, so its phis diverge. The target names the other sources.

use super::block_order::BlockOrder;
use super::loops::{Loop, Loops};
use cranelift_entity::{EntityRef, SecondaryMap, packed_option::PackedOption};
use ranchero_ir::{Block, Dominators, Function, Op, Value};

/// What the target says of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Uniform when its operands are.
    Operands,
    AlwaysUniform,
    /// Divergent, for this reason.
    Divergent(&'static str),
}

pub type Sources = fn(&Function, Value) -> Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Uniform,
    AlwaysUniform,
    Source,
    Operand,
    Join,
    LeftLoop,
    GaveUp,
}

/// After this many sweeps every phi and loop counts as divergent, which keeps the analysis linear.
const MOST_SWEEPS: u32 = 24;

#[derive(Clone, Copy, Default)]
struct BlockFacts {
    has_divergent_branch: bool,
    is_pending: bool,
    /// The earliest block that lanes may be waiting for while this one runs. The later ones follow from
    /// that block's own.
    resume: PackedOption<Block>,
}

/// The facts about blocks stay true for as long as the control-flow graph stays the same.
pub struct Divergence {
    pub order: BlockOrder,
    pub loops: Loops,
    sources: Sources,
    verdicts: Vec<Verdict>,
    blocks: SecondaryMap<Block, BlockFacts>,
    divergent_loops: SecondaryMap<Loop, bool>,
    /// The innermost divergent loop around each value's definition; empty when there is no such loop.
    homes: SecondaryMap<Value, PackedOption<Loop>>,
    needs_sweep: bool,
}

impl Divergence {
    /// The function must be reducible.
    pub fn new(func: &Function, sources: Sources) -> Self {
        let dominators = Dominators::new(func);
        let loops = Loops::new(func, &dominators);
        let mut this = Divergence {
            order: BlockOrder::new(func, &dominators, &loops),
            loops,
            sources,
            verdicts: vec![Verdict::Uniform; func.values.len()],
            blocks: func.block_table(BlockFacts::default()),
            divergent_loops: SecondaryMap::new(),
            homes: SecondaryMap::new(),
            needs_sweep: true,
        };
        for value in func.insts() {
            this.verdicts[value.index()] = match sources(func, value) {
                Source::Operands => Verdict::Uniform,
                Source::AlwaysUniform => Verdict::AlwaysUniform,
                Source::Divergent(_) => Verdict::Source,
            };
        }
        let mut sweeps = 0;
        while std::mem::take(&mut this.needs_sweep) {
            sweeps += 1;
            if sweeps == MOST_SWEEPS {
                this.give_up(func);
            }
            this.sweep(func);
        }
        this
    }

    /// False for a value that was made after the analysis, a constant too.
    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        matches!(self.verdicts.get(value.index()), Some(Verdict::Uniform | Verdict::AlwaysUniform))
    }

    /// Whether the value is uniform for a use in `block`, which may come after a divergent loop.
    pub fn is_uniform_in(&self, value: Value, block: Block) -> bool {
        self.is_uniform(value) && self.loop_left(value, block).is_none()
    }

    /// Why the value is divergent, if it is.
    pub fn reason(&self, func: &Function, value: Value) -> Option<&'static str> {
        match (self.verdicts.get(value.index()), (self.sources)(func, value)) {
            (Some(Verdict::Uniform | Verdict::AlwaysUniform), _) => None,
            (_, Source::Divergent(reason)) => Some(reason),
            (Some(Verdict::Join), _) => Some("lanes arrive by different edges"),
            (Some(Verdict::LeftLoop) | None, _) => Some("lanes leave a loop at different times"),
            (Some(Verdict::GaveUp), _) => Some("too long a chain of phis"),
            _ => Some("an operand is divergent"),
        }
    }

    #[inline]
    pub fn has_divergent_branch(&self, block: Block) -> bool {
        self.blocks[block].has_divergent_branch
    }

    /// Whether lanes may wait for the block while the wave runs another.
    #[inline]
    pub fn is_pending(&self, block: Block) -> bool {
        self.blocks[block].is_pending
    }

    /// The earliest block that lanes may be waiting for while the wave runs `block`.
    #[inline]
    pub fn resume(&self, block: Block) -> Option<Block> {
        self.blocks[block].resume.expand()
    }

    /// Where the wave goes when its active lanes take the forward edge.
    pub fn next_block(&self, from: Block, to: Block) -> Block {
        self.resume(from).map_or(to, |resume| self.order.earlier(resume, to))
    }

    /// Whether lanes may leave the loop in different iterations.
    pub fn is_divergent_loop(&self, this: Loop) -> bool {
        self.divergent_loops[this]
    }

    pub fn has_divergent_loop(&self) -> bool {
        self.divergent_loops.values().any(|&is_divergent| is_divergent)
    }

    /// The innermost divergent loop that defines `value`, if `block` is outside it.
    #[inline]
    pub fn loop_left(&self, value: Value, block: Block) -> Option<Loop> {
        self.homes[value].expand().filter(|&home| !self.loops.contains(home, block))
    }

    /// Takes note of a phi that was added to `block` for a value that leaves a divergent loop.
    pub fn add_exit_phi(&mut self, phi: Value, block: Block) {
        self.homes[phi] = self.loops.around(block).find(|&around| self.divergent_loops[around]).into();
    }

    fn give_up(&mut self, func: &Function) {
        for (this, data) in &self.loops.loops {
            self.divergent_loops[this] = true;
            func.phis(data.header).iter().for_each(|phi| self.verdicts[phi.index()] = Verdict::GaveUp);
        }
    }

    fn sweep(&mut self, func: &Function) {
        let has_divergent_loop = self.has_divergent_loop();
        let mut innermost_divergent = SecondaryMap::<Loop, PackedOption<Loop>>::new();
        for (this, data) in self.loops.loops.iter().rev().filter(|_| has_divergent_loop) {
            let outer = data.parent.map_or(None.into(), |parent| innermost_divergent[parent]);
            innermost_divergent[this] = if self.divergent_loops[this] { this.into() } else { outer };
        }
        for position in 0..self.order.blocks.len() {
            let block = self.order.blocks[position];
            let home = self.loops.innermost(block).and_then(|inner| innermost_divergent[inner].expand());
            for &value in &func[block].insts {
                if home.is_some() {
                    self.homes[value] = home.into();
                }
                self.update(func, value, block, has_divergent_loop);
            }
            self.blocks[block].has_divergent_branch =
                func[block].successors.len() > 1 && !self.is_uniform(func.terminator(block));
            self.follow_edges(func, block);
        }
    }

    /// Returns whether the value has just been found divergent.
    #[inline]
    fn update(&mut self, func: &Function, value: Value, block: Block, has_divergent_loop: bool) -> bool {
        if self.verdicts[value.index()] != Verdict::Uniform {
            return false;
        }
        let inst = &func[value];
        self.verdicts[value.index()] = if inst.args.iter().any(|&arg| !self.is_uniform(arg)) {
            Verdict::Operand
        } else if has_divergent_loop && inst.args.iter().any(|&arg| self.loop_left(arg, block).is_some()) {
            Verdict::LeftLoop
        } else if inst.op == Op::PHI && self.is_pending(block) {
            Verdict::Join
        } else {
            return false;
        };
        true
    }

    fn follow_edges(&mut self, func: &Function, block: Block) {
        let successors = &func[block].successors;
        let is_divergent = self.has_divergent_branch(block);
        let forward = successors.iter().copied().filter(|&to| !self.order.is_back_edge(block, to));
        let first = forward.reduce(|a, b| self.order.earlier(a, b));
        for &to in successors {
            if self.order.is_back_edge(block, to) {
                self.follow_back_edge(func, block, to, first.filter(|_| is_divergent));
                continue;
            }
            let next = self.next_block(block, first.filter(|_| is_divergent).unwrap_or(to));
            if let Some(resume) = self.resume(block) {
                self.defer(next, resume);
            }
            self.defer(next, to);
            let mut left = self.loops.innermost(block).filter(|_| is_divergent || next != to);
            while let Some(this) = left.filter(|&this| !self.loops.contains(this, to)) {
                if is_divergent || self.loops.contains(this, next) {
                    self.mark_divergent(this);
                }
                left = self.loops[this].parent;
            }
        }
    }

    fn follow_back_edge(&mut self, func: &Function, latch: Block, header: Block, other_way: Option<Block>) {
        let Some(this) = self.loops.headed_by(header) else { return };
        let mut has_other_latch = self.has_divergent_branch(latch) && other_way.is_none();
        for waited_for in [self.resume(latch), other_way].into_iter().flatten() {
            if self.loops.contains(this, waited_for) {
                has_other_latch = true;
            } else {
                self.needs_sweep |= self.defer(header, waited_for);
            }
        }
        if has_other_latch {
            self.needs_sweep |= !std::mem::replace(&mut self.blocks[header].is_pending, true);
            self.mark_divergent(this);
            if let Some(inner) = self.loops.innermost(latch) {
                self.mark_divergent(inner);
            }
        }
        for &phi in func.phis(header) {
            self.needs_sweep |= self.update(func, phi, header, true);
        }
    }

    fn mark_divergent(&mut self, this: Loop) {
        self.needs_sweep |= !std::mem::replace(&mut self.divergent_loops[this], true);
    }

    /// Records that lanes may wait for `later` while `block` runs. Returns whether that is news.
    fn defer(&mut self, mut block: Block, mut later: Block) -> bool {
        let mut is_news = false;
        while block != later {
            self.blocks[later].is_pending = true;
            let old = self.resume(block);
            if let Some(old) = old.filter(|&old| self.order.position(old) <= self.order.position(later)) {
                block = old;
                continue;
            }
            is_news = true;
            self.blocks[block].resume = later.into();
            let Some(old) = old else { break };
            (block, later) = (later, old);
        }
        is_news
    }
}
