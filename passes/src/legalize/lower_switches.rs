//! Turns each switch into a binary search over ranges of cases. Neither family has a jump table for divergent lanes.

use crate::edit::mentions;
use ranchero_ir::{Args, Block, Builder, Function, Op, Value};

/// Up to this many ranges are tested one after another.
const LONGEST_CHAIN: usize = 3;

#[derive(Clone, Copy)]
struct Range {
    low: u64,
    high: u64,
    target: Block,
}

pub fn lower_switches(func: &mut Function) {
    if func.layout.len() == 1 || !mentions(func, |inst| inst.op == Op::SWITCH) {
        return;
    }
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        if func[func.terminator(block)].op == Op::SWITCH {
            lower(func, block);
        }
    }
    func.reorder_blocks();
}

fn lower(func: &mut Function, block: Block) {
    let switch = func[block].insts.pop().expect("the switch ends its block");
    let (args, location) = (func[switch].args.clone(), func[switch].location);
    let successors = std::mem::take(&mut func[block].successors);
    let mut targets = successors.to_vec();
    targets.sort_unstable();
    targets.dedup();
    let detach = |&target: &Block| {
        let index = func.predecessor_index(target, block);
        let operands: Args = func.phis(target).iter().map(|&phi| func[phi].args[index]).collect();
        func.remove_predecessor(target, block);
        operands
    };
    let operands: Vec<Args> = targets.iter().map(detach).collect();

    let mut b = Builder::new(func, block, location);
    let (selector, default) = (args[0], successors[0]);
    let cases = args[1..].iter().copied().zip(successors[1..].iter().copied()).filter(|&(_, target)| target != default);
    if args[1..].iter().all(|&case| b.func[case].op == Op::CONST) && b.func[selector].ty.bits() <= 64 {
        let ranges = ranges(b.func, cases);
        let bounds = (0, b.func[selector].ty.mask());
        search(&mut b, selector, &ranges, bounds, default);
    } else {
        for (case, target) in cases {
            let is_equal = b.compare(Op::EQ, selector, case);
            branch_and_go_on(&mut b, is_equal, target);
        }
        b.jump(default);
    }

    for (target, operands) in targets.into_iter().zip(operands) {
        for (index, operand) in operands.into_iter().enumerate() {
            let (phi, count) = (func[target].insts[index], func[target].predecessors.len());
            func[phi].args.resize(count, operand);
        }
    }
}

/// Sorted, with neighbouring cases of one target joined.
fn ranges(func: &Function, cases: impl Iterator<Item = (Value, Block)>) -> Vec<Range> {
    let range = |(case, target): (Value, Block)| Range { low: func[case].imm, high: func[case].imm, target };
    let mut ranges: Vec<Range> = cases.map(range).collect();
    ranges.sort_by_key(|range| range.low);
    ranges.dedup_by(|next, previous| {
        let joins = next.target == previous.target && next.low - previous.high <= 1;
        if joins {
            previous.high = next.high;
        }
        joins
    });
    ranges
}

fn branch_and_go_on(b: &mut Builder, condition: Value, target: Block) {
    let next = b.func.new_block();
    b.branch(condition, target, next);
    b.block = next;
}

/// The selector is known to lie within the bounds.
fn search(b: &mut Builder, selector: Value, ranges: &[Range], (mut least, greatest): (u64, u64), default: Block) {
    let ty = b.func[selector].ty;
    if ranges.len() > LONGEST_CHAIN {
        let (lower, upper) = ranges.split_at(ranges.len() / 2);
        let pivot = b.func.constant(ty, upper[0].low);
        let (is_lower, lower_block) = (b.compare(Op::ULT, selector, pivot), b.func.new_block());
        branch_and_go_on(b, is_lower, lower_block);
        search(b, selector, upper, (upper[0].low, greatest), default);
        b.block = lower_block;
        return search(b, selector, lower, (least, upper[0].low - 1), default);
    }
    for (index, &Range { low, high, target }) in ranges.iter().enumerate() {
        let is_last = index + 1 == ranges.len();
        if is_last && ((low, high) == (least, greatest) || is_unreachable(b.func, default)) {
            return b.jump(target);
        }
        let is_inside = if low == high {
            let case = b.func.constant(ty, low);
            b.compare(Op::EQ, selector, case)
        } else {
            let (distance, width) = (b.binary_constant(Op::SUB, selector, low), b.func.constant(ty, high - low));
            b.compare(Op::ULE, distance, width)
        };
        if is_last {
            return b.branch(is_inside, target, default);
        }
        branch_and_go_on(b, is_inside, target);
        if low == least {
            least = high.wrapping_add(1);
        }
    }
    b.jump(default);
}

fn is_unreachable(func: &Function, block: Block) -> bool {
    func[block].insts.first().is_some_and(|&first| func[first].op == Op::UNREACHABLE)
}
