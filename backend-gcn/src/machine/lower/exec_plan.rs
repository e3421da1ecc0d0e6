//! Decides how each pending block gets its exec mask back, in the cheapest way that its place allows.

use cranelift_entity::SecondaryMap;
use ranchero_ir::{Block, Function, Op};
use ranchero_passes::analysis::divergence::Divergence;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Entry {
    /// No lane ever waits for the block, so exec is right on arrival.
    #[default]
    Direct,
    /// Every lane of the anchor comes here: a join, or the one exit of a loop.
    Restore,
    /// The later arm of the anchor's branch. With `is_complement`, exec on arrival holds the other arm's lanes.
    Else { is_complement: bool },
    /// Each edge adds its lanes to a mask. With `flows_in`, those that come last stay in exec instead.
    Gather { flows_in: bool },
}

#[derive(Clone, Default)]
pub struct BlockPlan {
    pub entry: Entry,
    /// The pending blocks that this one is the anchor of.
    pub pending: SmallVec<[Block; 2]>,
}

/// How the wave arrives at a pending block, apart from when no lane is active.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    with_its_lanes: bool,
    with_other_lanes: bool,
    /// With other lanes than those of the arm that comes first after its anchor.
    after_part_of_arm: bool,
}

/// The successors of a branch, the earlier first.
pub fn arms(func: &Function, divergence: &Divergence, block: Block) -> [Block; 2] {
    let (a, b) = (func[block].successors[0], func[block].successors[1]);
    if divergence.order.earlier(a, b) == a { [a, b] } else { [b, a] }
}

pub fn plan(func: &Function, divergence: &Divergence) -> SecondaryMap<Block, BlockPlan> {
    let order = &divergence.order;
    let mut plans = SecondaryMap::<Block, BlockPlan>::new();
    if !order.blocks.iter().any(|&block| divergence.is_pending(block)) {
        return plans;
    }
    // The latest position that an edge leads to from each block, and from anywhere in its subtree.
    let mut reach = func.block_table(0);
    for &block in &order.blocks {
        reach[block] = func[block].successors.iter().map(|&to| order.position(to)).max().unwrap_or(0);
    }
    let mut subtree_reach = reach.clone();
    for &block in order.blocks.iter().rev() {
        subtree_reach[order.anchor(block)] = subtree_reach[order.anchor(block)].max(subtree_reach[block]);
    }
    // The earliest block known to run with the same lanes as each.
    let mut same_lanes = func.block_table(func.entry());
    let mut arrivals = func.block_table(Arrivals::default());
    for &block in &order.blocks {
        let anchor = order.anchor(block);
        let entry = if !divergence.is_pending(block) {
            Entry::Direct
        } else if reach[anchor] <= order.position(block) {
            Entry::Restore
        } else if func[block].predecessors[..] == [anchor] && divergence.has_divergent_branch(anchor) {
            Entry::Else { is_complement: !arrivals[block].after_part_of_arm }
        } else {
            Entry::Gather { flows_in: arrivals[block].with_its_lanes && !arrivals[block].with_other_lanes }
        };
        if block != anchor {
            reach[anchor] = reach[anchor].max(subtree_reach[block]);
        }
        plans[block].entry = entry;
        if entry != Entry::Direct {
            plans[anchor].pending.push(block);
        }
        let heads_divergent_loop = divergence.loops.headed_by(block).is_some_and(|it| divergence.is_divergent_loop(it));
        let keeps_lanes = |&from: &Block| {
            order.is_back_edge(from, block)
                || (!divergence.has_divergent_branch(from) && same_lanes[from] == same_lanes[anchor])
        };
        let has_anchors_lanes = match entry {
            Entry::Direct => !heads_divergent_loop && func[block].predecessors.iter().all(keeps_lanes),
            _ => entry == Entry::Restore,
        };
        same_lanes[block] = if has_anchors_lanes { same_lanes[anchor] } else { block };
        note_arrivals(func, divergence, block, entry, same_lanes[block], &mut arrivals);
    }
    plans
}

fn note_arrivals(
    func: &Function,
    divergence: &Divergence,
    block: Block,
    entry: Entry,
    lanes: Block,
    arrivals: &mut SecondaryMap<Block, Arrivals>,
) {
    let order = &divergence.order;
    if let Some(resume) = divergence.resume(block) {
        let ends_here = func[func.terminator(block)].op == Op::UNREACHABLE;
        arrivals[resume].after_part_of_arm |= ends_here || matches!(entry, Entry::Else { .. } | Entry::Gather { .. });
        arrivals[resume].with_other_lanes |= ends_here;
    }
    let is_divergent = divergence.has_divergent_branch(block);
    for &to in func[block].successors.iter().filter(|&&to| !order.is_back_edge(block, to)) {
        let next = divergence.next_block(block, to);
        let anchor = order.anchor(next);
        let first_arm = divergence.has_divergent_branch(anchor).then(|| arms(func, divergence, anchor)[0]);
        let is_whole_arm = match is_divergent {
            true => block == anchor && first_arm.is_some_and(|arm| !divergence.is_pending(arm)),
            false => first_arm == Some(lanes),
        };
        arrivals[next].after_part_of_arm |= !is_whole_arm;
        if !is_divergent || arms(func, divergence, block)[0] == to {
            arrivals[next].with_its_lanes |= next == to;
            arrivals[next].with_other_lanes |= next != to;
        }
    }
}
