//! Arranges a reducible function as nested `if`s and loops with `break`, without copying a block.
//!
//! Blocks follow the dominator tree. Where lanes that are bound for different blocks meet, each has noted the
//! *label* of its target, and a guard lets in only those with the block's own. Every lane still runs exactly
//! the blocks of its path through the graph, so liveness on that graph stays true.

use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Dominators, Error, Function, Op, Result};
use ranchero_passes::analysis::loops::{Loop, Loops};
use smallvec::SmallVec;

/// Below this depth, blocks stand one after another under guards, which bounds the hardware's stack.
const FLAT_DEPTH: u32 = 24;
const MAX_LOOP_DEPTH: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Code(Block),
    /// Lets in the lanes that go from the block just run to this successor.
    IfEdge(Block),
    IfLabel(u32),
    /// Lets in the lanes with a greater label.
    IfLabelAbove(u32),
    Else,
    EndIf,
    Loop,
    Break,
    EndLoop,
}

#[derive(Clone, Debug, Default)]
pub struct Structure {
    pub steps: Vec<Step>,
    /// The label that a lane must note as it leaves by each successor, or by returning, where a guard will ask.
    pub labels: SecondaryMap<Block, [Option<u32>; 2]>,
}

/// A block and the index of a successor.
type Edge = (Block, usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum EdgeKind {
    /// The only way into its target, which nests here.
    Nested,
    /// The same, for a target that only prepares to leave the loop.
    NestedExit,
    Break,
    /// Its lanes pass over all that comes before the target.
    Forward,
}

#[derive(Clone, Default)]
struct LoopState {
    exits: Vec<Block>,
    /// How many edges leave it, and how many of those come from loops inside it.
    breaks: u32,
    escapes: u32,
    unlabelled: Vec<Edge>,
    /// The label of going round again, which is above those of its blocks.
    end_label: u32,
}

struct Structurizer<'a> {
    func: &'a Function,
    dominators: &'a Dominators,
    loops: &'a Loops,
    /// The loop in whose body each block is written.
    homes: SecondaryMap<Block, Option<Loop>>,
    children: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    entries: SecondaryMap<Block, u32>,
    states: SecondaryMap<Loop, LoopState>,
    /// The edges whose lanes are on their way, and have met no guard yet.
    unlabelled: Vec<Edge>,
    labelled: Vec<Edge>,
    block_labels: SecondaryMap<Block, u32>,
    next_label: u32,
    steps: Vec<Step>,
}

/// Blocks at one depth, one after another.
struct Sequence {
    queue: SmallVec<[Block; 8]>,
    /// How many edges lead to this point, and where they begin among the unlabelled ones.
    pending: u32,
    first_edge: usize,
    depth: u32,
}

impl Structure {
    pub fn new(func: &Function) -> Result<Structure> {
        if let [only] = func.layout[..] {
            return Ok(Structure { steps: vec![Step::Code(only)], ..Structure::default() });
        }
        let dominators = Dominators::new(func);
        let loops = Loops::new(func, &dominators);
        if let Some(deep) = loops.loops.values().find(|data| data.depth > MAX_LOOP_DEPTH) {
            let message = format!("loops are nested more than {MAX_LOOP_DEPTH} deep, past the control-flow stack");
            return Err(Error::new(func[func.terminator(deep.header)].location, message));
        }
        let mut structurizer = Structurizer {
            func,
            dominators: &dominators,
            loops: &loops,
            homes: func.block_table(None),
            children: func.block_table(SmallVec::new()),
            entries: func.block_table(0),
            states: SecondaryMap::new(),
            unlabelled: Vec::new(),
            labelled: Vec::new(),
            block_labels: func.block_table(0),
            next_label: 0,
            steps: Vec::with_capacity(3 * func.layout.len()),
        };
        structurizer.build_tree();
        structurizer.nest(func.entry(), 0, Structurizer::place);
        Ok(structurizer.finish())
    }
}

impl Structurizer<'_> {
    fn build_tree(&mut self) {
        let (func, loops) = (self.func, self.loops);
        let mut exit_counts = SecondaryMap::<Loop, u32>::new();
        for &block in &func.layout {
            for &successor in &func[block].successors {
                self.entries[successor] += u32::from(!self.is_back_edge(block, successor));
                if let Some(left) = loops.innermost(block).filter(|&inner| !loops.contains(inner, successor)) {
                    exit_counts[left] += 1;
                }
            }
        }
        for &block in &func.layout {
            self.homes[block] = loops.innermost(block);
            let Some(parent) = self.dominators.parent(block) else { continue };
            let level = loops.headed_by(block).map_or(self.homes[block], |headed| loops[headed].parent);
            let Some(mut left) = self.homes[parent].filter(|_| self.homes[parent] != level) else {
                self.children[parent].push(block);
                continue;
            };
            // Running one of several exits inside the loop spares the guards after it, but not all lanes run it at once.
            let has_barrier = || func[block].insts.iter().any(|&value| func[value].op == Op::BARRIER);
            if exit_counts[left] > 1
                && func[block].predecessors.len() == 1
                && func[block].successors.len() == 1
                && loops.innermost(parent) == Some(left)
                && !has_barrier()
            {
                self.homes[block] = Some(left);
                self.children[parent].push(block);
                continue;
            }
            while let Some(outer) = loops[left].parent.filter(|&outer| Some(outer) != level) {
                left = outer;
            }
            self.states[left].exits.push(block);
        }
    }

    fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.dominators.position(to) <= self.dominators.position(from)
    }

    fn take_label(&mut self) -> u32 {
        self.next_label += 1;
        self.next_label - 1
    }

    /// Writes a block that all lanes here are bound for, and what it dominates. Gives the edges that lead further.
    fn nest(&mut self, first: Block, depth: u32, place: fn(&mut Self, Block, &mut Sequence)) -> u32 {
        let mut sequence = Sequence { queue: SmallVec::new(), pending: 0, first_edge: self.unlabelled.len(), depth };
        place(self, first, &mut sequence);
        while let Some(block) = sequence.queue.pop() {
            let label = self.take_label();
            self.block_labels[block] = label;
            sequence.pending -= self.entries[block];
            if sequence.pending == 0 {
                self.unlabelled.truncate(sequence.first_edge);
                self.place(block, &mut sequence);
                continue;
            }
            self.labelled.extend(self.unlabelled.drain(sequence.first_edge..));
            self.steps.push(Step::IfLabel(label));
            if depth < FLAT_DEPTH {
                sequence.pending += self.nest(block, depth + 1, Self::place);
            } else {
                self.place(block, &mut sequence);
            }
            self.steps.push(Step::EndIf);
        }
        sequence.pending
    }

    fn place(&mut self, block: Block, sequence: &mut Sequence) {
        let Some(this) = self.loops.headed_by(block) else { return self.place_code(block, sequence) };
        self.steps.push(Step::Loop);
        let first_edge = self.unlabelled.len();
        self.nest(block, sequence.depth + 1, Self::place_code);
        let end_label = self.take_label();
        let state = &mut self.states[this];
        state.end_label = end_label;
        if state.escapes > 0 {
            self.labelled.extend(self.unlabelled.drain(first_edge..));
            self.steps.extend([Step::IfLabelAbove(end_label), Step::Break, Step::EndIf]);
        }
        self.steps.push(Step::EndLoop);
        self.unlabelled.truncate(first_edge);
        self.unlabelled.append(&mut state.unlabelled);
        sequence.pending += state.breaks;
        sequence.queue.extend(state.exits.iter().rev().copied());
    }

    fn kind(&self, from: Block, to: Block, depth: u32) -> EdgeKind {
        let is_child = self.entries[to] == 1 && self.children[from].contains(&to);
        let stays = self.homes[from].is_none_or(|home| self.loops.contains(home, to));
        match (is_child, stays) {
            (true, true) if depth < FLAT_DEPTH => EdgeKind::Nested,
            (true, false) => EdgeKind::NestedExit,
            (false, false) => EdgeKind::Break,
            (_, true) => EdgeKind::Forward,
        }
    }

    fn place_code(&mut self, block: Block, sequence: &mut Sequence) {
        self.steps.push(Step::Code(block));
        let (successors, depth) = (&self.func[block].successors, sequence.depth);
        let kinds: SmallVec<[EdgeKind; 2]> = successors.iter().map(|&to| self.kind(block, to, depth)).collect();
        let leaves = |kind: &EdgeKind| matches!(kind, EdgeKind::Break | EdgeKind::NestedExit);
        // The successors that get an arm of an `if`. Lanes that take the others go on here.
        let mut arms = SmallVec::<[usize; 2]>::new();
        if kinds.len() == 2 {
            match kinds.iter().position(leaves) {
                Some(index) => arms.push(index),
                None => arms.extend((0..2).filter(|&index| kinds[index] == EdgeKind::Nested)),
            }
        }
        let is_in_arm = |child: Block| arms.iter().any(|&index| successors[index] == child);
        sequence.queue.extend(self.children[block].iter().rev().copied().filter(|&child| !is_in_arm(child)));
        for (count, &index) in arms.iter().enumerate() {
            self.steps.push(if count == 0 { Step::IfEdge(successors[index]) } else { Step::Else });
            match kinds[index] {
                EdgeKind::Break => self.leave_loop((block, index)),
                _ => sequence.pending += self.nest(successors[index], depth + 1, Self::place),
            }
        }
        if !arms.is_empty() {
            self.steps.push(Step::EndIf);
        }
        let returns = successors.is_empty() && !self.is_never_reached(block);
        for index in (0..successors.len().max(returns.into())).filter(|index| !arms.contains(index)) {
            if kinds.get(index) == Some(&EdgeKind::Break) {
                self.leave_loop((block, index));
            } else {
                sequence.pending += 1;
                self.unlabelled.push((block, index));
            }
        }
    }

    fn is_never_reached(&self, block: Block) -> bool {
        matches!(self.func[block].insts[..], [only] if self.func[only].op == Op::UNREACHABLE)
    }

    fn leave_loop(&mut self, edge: Edge) {
        self.steps.push(Step::Break);
        let (loops, target) = (self.loops, self.func[edge.0].successors[edge.1]);
        let around = std::iter::successors(self.homes[edge.0], |&inner| loops[inner].parent);
        for (count, left) in around.take_while(|&left| !loops.contains(left, target)).enumerate() {
            let state = &mut self.states[left];
            state.breaks += 1;
            if count == 0 { state.unlabelled.push(edge) } else { state.escapes += 1 }
        }
    }

    fn finish(self) -> Structure {
        let mut labels = SecondaryMap::<Block, [Option<u32>; 2]>::new();
        for &(block, index) in &self.labelled {
            labels[block][index] = Some(match self.func[block].successors.get(index) {
                Some(&to) => match self.loops.headed_by(to).filter(|_| self.is_back_edge(block, to)) {
                    Some(repeated) => self.states[repeated].end_label,
                    None => self.block_labels[to],
                },
                None => self.next_label,
            });
        }
        Structure { steps: self.steps, labels }
    }
}
