//! Moves each computation down to the nearest block that holds or dominates all its uses, within its loop, unless its
//! operands would then occupy more registers on the way than its result does. Paths without a use then skip it.

use crate::analysis::loops::Loops;
use crate::analysis::pressure::{IsUniform, Lifetimes, Registers};
use cranelift_entity::{SecondaryMap, packed_option::PackedOption};
use ranchero_ir::{AddressSpace, Block, Dominators, Function, Op, Value};
use std::ops::Range;

/// How far the operands that could come along are followed.
const DEEPEST: u32 = 4;
/// In blocks.
const FARTHEST_FOR_LATENCY: usize = 256;
/// A vector register is worth this many scalar ones.
const VECTOR_WORTH: i32 = 4;

fn worth(registers: Registers) -> i32 {
    VECTOR_WORTH * registers.vector + registers.scalar
}

/// To let loads overlap, it lets up to `for_latency` vector registers be live.
pub fn sink_to_uses(func: &mut Function, loops: &Loops, is_uniform: IsUniform, for_latency: i32) {
    if func.layout.len() == 1 {
        return;
    }
    let dominators = Dominators::new(func);
    let lifetimes = Lifetimes::new(func, loops, is_uniform);
    let overlap = Overlap::new(func, &lifetimes, for_latency);
    let mut sinker = Sinker { lifetimes, uses: func.use_counts(), overlap };
    let mut targets: SecondaryMap<Value, PackedOption<Block>> = func.value_table(None.into());
    let note_use = |targets: &mut SecondaryMap<Value, PackedOption<Block>>, value: Value, block: Block| {
        targets[value] = Some(match targets[value].expand() {
            Some(other) if dominators.dominates(other, block) => other,
            Some(other) if !dominators.dominates(block, other) => dominators.common_dominator(other, block),
            _ => block,
        })
        .into();
    };
    for &block in &func.layout {
        for &phi in func.phis(block) {
            let operands =
                func[phi].args.iter().zip(&func[block].predecessors).filter(|(arg, _)| is_movable(func, **arg));
            operands.for_each(|(&arg, &from)| note_use(&mut targets, arg, from));
        }
    }
    // In reverse order, as they are found.
    let mut arrivals = func.block_table(Vec::new());
    for position in (0..func.layout.len()).rev() {
        let block = func.layout[position];
        let mut insts = std::mem::take(&mut func[block].insts);
        for &value in insts.iter().rev().take_while(|&&value| func[value].op != Op::PHI) {
            let mut home = targets[value].expand().filter(|_| is_movable(func, value)).unwrap_or(block);
            while let Some(inner) = loops.innermost(home).filter(|&inner| !loops.contains(inner, block)) {
                home = dominators.parent(loops[inner].header).unwrap_or(block);
            }
            if home != block
                && loops.innermost(home) == loops.innermost(block)
                && sinker.sink_if_cheap(func, value, home, position..dominators.position(home))
            {
                arrivals[home].push(value);
            } else {
                home = block;
            }
            func[value]
                .args
                .iter()
                .filter(|&&arg| is_movable(func, arg))
                .for_each(|&arg| note_use(&mut targets, arg, home));
        }
        insts.retain(|&value| sinker.lifetimes.homes[value] == block);
        func[block].insts = insts;
    }
    for (block, arrivals) in arrivals.iter().filter(|(_, arrivals)| !arrivals.is_empty()) {
        place_before_uses(func, block, arrivals, &mut sinker.uses);
    }
}

/// A further result stays beside its instruction, and a part of a tuple lets the rest of the tuple go.
fn is_movable(func: &Function, value: Value) -> bool {
    let op = func[value].op;
    op.is_pure() && !op.is_floating() && !matches!(op, Op::PROJECT | Op::EXTRACT | Op::DIV_SCALE)
}

struct Sinker {
    lifetimes: Lifetimes,
    uses: SecondaryMap<Value, u32>,
    overlap: Overlap,
}

/// What it takes to put off the first use of a load until later blocks have started their own.
struct Overlap {
    /// Whether each value is a load from far memory, or is computed from one that nothing has waited for earlier.
    is_awaited: SecondaryMap<Value, bool>,
    /// By place in the layout: how many such loads come before the block, and the registers that it has to spare.
    loads_before: Vec<u32>,
    spare: Vec<i32>,
}

impl Overlap {
    fn new(func: &Function, lifetimes: &Lifetimes, limit: i32) -> Self {
        let is_far_load = |value: Value| {
            func[value].op == Op::LOAD
                && func.access(value).space != AddressSpace::LOCAL
                && lifetimes.sizes[value].vector > 0
        };
        let (mut is_awaited, mut loads_before, mut loads) = (func.value_table(false), Vec::new(), 0);
        for &block in &func.layout {
            loads_before.push(loads);
            for &value in &func[block].insts {
                let is_fresh =
                    |&arg: &Value| is_awaited[arg] && (func[value].op == Op::PHI || lifetimes.homes[arg] == block);
                is_awaited[value] = is_far_load(value) || func[value].args.iter().any(is_fresh);
                loads += u32::from(is_far_load(value));
            }
        }
        let peaks = (loads > 1).then(|| lifetimes.peaks(func));
        let spare = |&block: &Block| peaks.as_ref().map_or(0, |peaks| limit - peaks[block].vector);
        Overlap { is_awaited, loads_before, spare: func.layout.iter().map(spare).collect() }
    }

    /// Takes one register in each of the blocks, if that lets a wait for `value` pass other loads.
    fn reserve(&mut self, value: Value, passed: Range<usize>) -> bool {
        let passes_loads = self.loads_before[passed.end] > self.loads_before[passed.start + 1];
        let fits = || passed.len() <= FARTHEST_FOR_LATENCY && self.spare[passed.clone()].iter().all(|&spare| spare > 0);
        let pays = self.is_awaited[value] && passes_loads && fits();
        self.spare[passed].iter_mut().take_while(|_| pays).for_each(|spare| *spare -= 1);
        pays
    }
}

impl Sinker {
    fn sink_if_cheap(&mut self, func: &Function, value: Value, target: Block, passed: Range<usize>) -> bool {
        let start = self.lifetimes.block_starts[target];
        let is_dear = self.operands_cost(func, value, start, DEEPEST) > worth(self.lifetimes.sizes[value]);
        if is_dear && !self.overlap.reserve(value, passed) {
            return false;
        }
        self.lifetimes.homes[value] = target;
        func[value].args.iter().for_each(|&arg| self.lifetimes.ends[arg] = self.lifetimes.ends[arg].max(start));
        true
    }

    /// What it costs to keep the operands until `time`, or what they in turn are made from.
    fn operands_cost(&self, func: &Function, value: Value, time: u32, depth: u32) -> i32 {
        let cost = |&arg: &Value| match worth(self.lifetimes.sizes[arg]) {
            own if own == 0 || self.lifetimes.ends[arg] >= time => 0,
            own if depth > 0 && self.uses[arg] == 1 && is_movable(func, arg) && !is_input(func[arg].op) => {
                own.min(self.operands_cost(func, arg, time, depth - 1))
            }
            own => own,
        };
        func[value].args.iter().map(cost).sum()
    }
}

/// These are in registers from the start, wherever they stand.
fn is_input(op: Op) -> bool {
    (Op::WORKITEM_ID..=Op::IMPLICIT_ARG_POINTER).contains(&op)
}

/// Puts each arrival just before its first user in the block, or else before the terminator.
fn place_before_uses(func: &mut Function, block: Block, arrivals: &[Value], marks: &mut SecondaryMap<Value, u32>) {
    const WAITING: u32 = u32::MAX;
    arrivals.iter().for_each(|&value| marks[value] = WAITING);
    let old = std::mem::take(&mut func[block].insts);
    let Some((&terminator, body)) = old.split_last() else { return };
    let mut insts = Vec::with_capacity(old.len() + arrivals.len());
    let mut path = Vec::new();
    for (index, &root) in body.iter().chain(arrivals.iter().rev()).chain([&terminator]).enumerate() {
        if (body.len()..body.len() + arrivals.len()).contains(&index) && marks[root] != WAITING {
            continue;
        }
        path.push(root);
        while let Some(&value) = path.last() {
            marks[value] = 0;
            match func[value].args.iter().find(|&&arg| marks[arg] == WAITING && func[value].op != Op::PHI) {
                Some(&operand) => path.push(operand),
                None => insts.extend(path.pop()),
            }
        }
    }
    func[block].insts = insts;
}
