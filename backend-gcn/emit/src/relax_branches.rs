//! Takes a branch that is too long for its 16 bits there in hops, over islands of `s_branch` set into the code.
//!
//! Unlike a computed jump, a hop needs no register and leaves SCC alone, and it can only add wait states.

use crate::Lines;
use crate::lines::branch;
use ranchero_gcn_isa::{Label, Opcode, Operand, Processor};
use std::collections::BTreeMap;

/// Every instruction counts as two words, the most that one takes. These leave room for thousands of hops in each island.
const MOST_DIRECT_WORDS: usize = 26_000;
const WORDS_BETWEEN_ISLANDS: usize = 22_000;

struct Island {
    /// The line that it stands before.
    line: usize,
    /// By final target: the hop's own label, and the label that it goes to.
    hops: BTreeMap<Label, (Label, Label)>,
}

pub fn relax_branches(code: &mut Lines, processor: &Processor) {
    // A line is at most five words: a wait, a move, wait states, and an instruction with a literal.
    let is_short = |lines: usize| lines * 5 <= i16::MAX as usize;
    let reaches = |index: usize, target: Label| is_short(index.abs_diff(code.labels[target.0 as usize] as usize) + 1);
    let mut targets = code.lines.iter().enumerate().filter_map(|(index, line)| Some((index, line.inst.label()?)));
    if is_short(code.lines.len()) || targets.all(|(index, target)| reaches(index, target)) {
        return;
    }
    let (mut starts, mut islands, mut words) = (Vec::with_capacity(code.lines.len() + 1), Vec::<Island>::new(), 0);
    for (index, line) in code.lines.iter().enumerate() {
        // The literals that follow `s_getpc_b64` count on their distance from it.
        let is_anchored = line.inst.sources.iter().any(|source| matches!(source, Operand::Symbol { .. }));
        if words >= (islands.len() + 1) * WORDS_BETWEEN_ISLANDS && !is_anchored {
            islands.push(Island { line: index, hops: BTreeMap::new() });
        }
        starts.push(words);
        line.for_each_inst(processor, |_| words += 2);
    }
    starts.push(words);
    if words <= i16::MAX as usize {
        return;
    }

    let mut label_count = code.labels.len() as u32;
    let mut new_label = || {
        label_count += 1;
        Label(label_count - 1)
    };
    for (index, line) in code.lines.iter_mut().enumerate() {
        let Some(target) = line.inst.label() else { continue };
        let to = code.labels[target.0 as usize] as usize;
        if starts[index].abs_diff(starts[to]) <= MOST_DIRECT_WORDS {
            continue;
        }
        let before = |line: usize| islands.partition_point(|island| island.line <= line);
        let mut crossed: Vec<_> = (before(index.min(to))..before(index.max(to))).collect();
        if to > index {
            crossed.reverse();
        }
        let hop = |next, island: usize| islands[island].hops.entry(target).or_insert_with(|| (new_label(), next)).0;
        line.inst.sources[0] = Operand::Label(crossed.into_iter().fold(target, hop));
    }

    islands.retain(|island| !island.hops.is_empty());
    let ends: Vec<_> = islands.iter().map(|_| new_label()).collect();
    for line in &mut code.labels {
        let earlier = islands.iter().take_while(|island| island.line <= *line as usize);
        *line += earlier.map(|island| 1 + island.hops.len() as u32).sum::<u32>();
    }
    code.labels.resize(label_count as usize, 0);
    let total = code.lines.len() + islands.iter().map(|island| 1 + island.hops.len()).sum::<usize>();
    let mut old = std::mem::replace(&mut code.lines, Vec::with_capacity(total)).into_iter();
    let mut copied = 0;
    for (island, end) in islands.iter().zip(ends) {
        code.lines.extend(old.by_ref().take(island.line - copied));
        copied = island.line;
        code.lines.push(branch(Opcode::S_BRANCH, end));
        for &(own, next) in island.hops.values() {
            code.labels[own.0 as usize] = code.lines.len() as u32;
            code.lines.push(branch(Opcode::S_BRANCH, next));
        }
        code.labels[end.0 as usize] = code.lines.len() as u32;
    }
    code.lines.extend(old);
}
