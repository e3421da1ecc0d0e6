//! The last step before selection on a target with exec masks. Afterwards the layout is the order in
//! which a wave visits the blocks, and every value that leaves a divergent loop does so through a phi:
//! what is uniform inside the loop differs between lanes that left it at different times.

use crate::analysis::divergence::{Divergence, Sources};
use crate::analysis::loops::Loop;

mod hoist_escaping_invariants;

use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Function, Inst, Op, Type, Value};
use rustc_hash::FxHashMap;

/// The result describes the function until its control-flow graph changes.
pub fn run(func: &mut Function, sources: Sources) -> Divergence {
    crate::canonicalize_control_flow::run(func);
    let mut divergence = Divergence::new(func, sources);
    func.layout.clone_from(&divergence.order.blocks);
    if divergence.has_divergent_loop() && hoist_escaping_invariants::run(func, &divergence) {
        divergence = Divergence::new(func, sources);
        func.layout.clone_from(&divergence.order.blocks);
    }
    if func.layout.len() > 1 {
        orient_branches(func, &divergence);
    }
    if divergence.has_divergent_loop() {
        ExitPhis::new(func, &mut divergence).add_all();
    }
    divergence
}

/// Inverts comparisons so that a divergent branch holds for the lanes that run on, which then are one
/// `and` away.
fn orient_branches(func: &mut Function, divergence: &Divergence) {
    let mut use_counts = None;
    for &block in divergence.order.blocks.iter().filter(|&&block| divergence.has_divergent_branch(block)) {
        let [then, otherwise] = func[block].successors[..] else { continue };
        let condition = func[func.terminator(block)].args[0];
        if divergence.order.earlier(then, otherwise) == otherwise
            && let Some(inverse) = inverse_with_swapped_operands(func[condition].op)
            && use_counts.get_or_insert_with(|| func.use_counts())[condition] == 1
        {
            func[condition].op = inverse;
            if !inverse.commutes() {
                func[condition].args.swap(0, 1);
            }
            func[block].successors.swap(0, 1);
        }
    }
}

fn inverse_with_swapped_operands(op: Op) -> Option<Op> {
    const PAIRS: [(Op, Op); 8] = [
        (Op::EQ, Op::NE),
        (Op::ULT, Op::ULE),
        (Op::SLT, Op::SLE),
        (Op::FOEQ, Op::FUNE),
        (Op::FONE, Op::FUEQ),
        (Op::FOLT, Op::FULE),
        (Op::FOLE, Op::FULT),
        (Op::FORD, Op::FUNO),
    ];
    PAIRS.iter().find_map(|&(a, b)| (op == a).then_some(b).or((op == b).then_some(a)))
}

struct ExitPhis<'a> {
    func: &'a mut Function,
    divergence: &'a mut Divergence,
    /// The blocks that each block is the anchor of, in order.
    children: SecondaryMap<Block, Vec<Block>>,
    made: FxHashMap<(Value, Block), Value>,
    /// New phis, with their blocks. They are visited in turn like any other user.
    phis: Vec<(Value, Block)>,
}

impl<'a> ExitPhis<'a> {
    fn new(func: &'a mut Function, divergence: &'a mut Divergence) -> Self {
        let mut children = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in &func.layout[1..] {
            let anchor = divergence.order.anchor(block);
            if matches!(func[anchor].successors[..], [header] if divergence.loops.headed_by(header).is_some()) {
                children[anchor].push(block);
            }
        }
        ExitPhis { func, divergence, children, made: FxHashMap::default(), phis: Vec::new() }
    }

    fn add_all(mut self) {
        for position in 0..self.func.layout.len() {
            let block = self.func.layout[position];
            for index in 0..self.func[block].insts.len() {
                self.visit(self.func[block].insts[index], block);
            }
        }
        let mut visited = 0;
        while let Some(&(phi, block)) = self.phis.get(visited) {
            self.visit(phi, block);
            visited += 1;
        }
        self.phis.sort_by_key(|&(_, block)| block);
        for group in self.phis.chunk_by(|a, b| a.1 == b.1) {
            self.func[group[0].1].insts.splice(..0, group.iter().map(|&(phi, _)| phi));
        }
    }

    fn visit(&mut self, user: Value, block: Block) {
        let is_phi = self.func[user].op == Op::PHI;
        for index in 0..self.func[user].args.len() {
            let place = if is_phi { self.func[block].predecessors[index] } else { block };
            while let arg = self.func[user].args[index]
                && let Some(left) = self.divergence.loop_left(arg, place)
                && self.func[arg].ty != Type::TUPLE
            {
                self.func[user].args[index] = self.phi_for(arg, left, place);
            }
        }
    }

    /// The phi for `value` in the outermost block after the loop `left` that dominates `place`.
    fn phi_for(&mut self, value: Value, left: Loop, place: Block) -> Value {
        let (order, loops) = (&self.divergence.order, &self.divergence.loops);
        let outermost = loops.around(loops[left].header).take_while(|&around| !loops.contains(around, place)).last();
        let preheader = order.anchor(loops[outermost.unwrap_or(left)].header);
        let exits = &self.children[preheader];
        let mut block = exits[exits.partition_point(|&exit| order.position(exit) <= order.position(place)) - 1];
        if self.func[self.func.terminator(place)].op == Op::RETURN {
            // The return may have been moved out of its subtree.
            block = place;
            while order.anchor(block) != preheader {
                block = order.anchor(block);
            }
        }
        *self.made.entry((value, block)).or_insert_with(|| {
            let args = vec![value; self.func[block].predecessors.len()];
            let phi = self.func.values.push(Inst::new(Op::PHI, self.func[value].ty, &args, self.func[value].location));
            self.divergence.add_exit_phi(phi, block);
            self.phis.push((phi, block));
            phi
        })
    }
}
