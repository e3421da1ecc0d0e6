//! Removes the branches that lowering made for the allocator's sake, and those that cost more than they skip.

use crate::machine::convention::STACK_POINTER;
use ranchero_gcn_emit::{CodeBlock, Item};
use ranchero_gcn_isa::{Opcode, Properties, Unit};

/// With no lane active, running code of this cost is cheaper on average than testing for that.
const CHEAPER_THAN_SKIPPING: u32 = 8;
const MEMORY_COST: u32 = 4;

pub fn run(blocks: &mut Vec<CodeBlock>) {
    if blocks.len() == 1 {
        return;
    }
    thread_jumps(blocks);
    // The next block that has any code, after each.
    let mut next = blocks.len() as u32;
    let mut firsts = vec![0; blocks.len()];
    for index in (0..blocks.len()).rev() {
        let (block, later) = blocks[index..].split_first_mut().expect("the index is in range");
        let lands_next = |target: u32| target as usize > index && firsts[target as usize] == next;
        simplify_end(&mut block.items, lands_next);
        if let Some(&Item::Branch { opcode: Opcode::S_CBRANCH_EXECZ, target }) = block.items.last()
            && let Some(skipped) = (target as usize).checked_sub(index + 1)
            && is_cheap_without_lanes(&later[..skipped])
        {
            block.items.pop();
        }
        if !block.items.is_empty() {
            next = index as u32;
        }
        firsts[index] = next;
    }
    merge_blocks(blocks);
}

/// Leads each branch past the blocks that only jump, and empties those that nothing then reaches.
fn thread_jumps(blocks: &mut [CodeBlock]) {
    let mut ends: Vec<u32> = (0..blocks.len() as u32).collect();
    for index in (1..blocks.len()).rev() {
        if let [Item::Branch { opcode: Opcode::S_BRANCH, target }] = blocks[index].items[..] {
            ends[index] = ends[target as usize];
        }
    }
    let only_ends_wave =
        |block: &CodeBlock| matches!(block.items[..], [Item::Inst(inst)] if inst.opcode == Opcode::S_ENDPGM);
    let mut is_reached = vec![false; blocks.len()];
    is_reached[0] = true;
    for index in 0..blocks.len() {
        let mut items = std::mem::take(&mut blocks[index].items);
        for item in items.iter_mut().rev() {
            let Item::Branch { target, .. } = item else { break };
            *target = ends[*target as usize];
            is_reached[*target as usize] = true;
        }
        let has_one_branch = !matches!(items[..], [.., Item::Branch { .. }, _]);
        if let Some(&Item::Branch { target, .. }) = items.last()
            && has_one_branch
            && target as usize > index + 1
            && only_ends_wave(&blocks[target as usize])
            && (index + 1..target as usize).any(|between| ends[between] == between as u32)
        {
            items.pop();
            items.extend_from_slice(&blocks[target as usize].items);
        }
        blocks[index].items = items;
    }
    blocks.iter_mut().zip(is_reached).filter(|(_, is_reached)| !is_reached).for_each(|(block, _)| block.items.clear());
}

fn simplify_end(items: &mut Vec<Item>, lands_next: impl Fn(u32) -> bool) {
    if let [.., Item::Branch { opcode, target }, Item::Branch { opcode: Opcode::S_BRANCH, target: other }] =
        &mut items[..]
        && lands_next(*target)
    {
        *opcode = opposite(*opcode);
        std::mem::swap(target, other);
    }
    while items.pop_if(|last| matches!(*last, Item::Branch { target, .. } if lands_next(target))).is_some() {}
}

fn opposite(branch: Opcode) -> Opcode {
    match branch {
        Opcode::S_CBRANCH_SCC0 => Opcode::S_CBRANCH_SCC1,
        Opcode::S_CBRANCH_SCC1 => Opcode::S_CBRANCH_SCC0,
        Opcode::S_CBRANCH_VCCZ => Opcode::S_CBRANCH_VCCNZ,
        Opcode::S_CBRANCH_VCCNZ => Opcode::S_CBRANCH_VCCZ,
        Opcode::S_CBRANCH_EXECZ => Opcode::S_CBRANCH_EXECNZ,
        _ => Opcode::S_CBRANCH_EXECZ,
    }
}

/// Scalar instructions run even with no lane active, so a scalar load, a branch or a message must be skipped.
fn is_cheap_without_lanes(blocks: &[CodeBlock]) -> bool {
    let mut total = 0;
    blocks.len() <= 2 * CHEAPER_THAN_SKIPPING as usize
        && blocks.iter().flat_map(|block| &block.items).all(|item| {
            let (Item::Inst(inst) | Item::GlobalAccess(inst)) = item else { return false };
            let has_effect = inst
                .opcode
                .has(Properties::SIDE_EFFECTS | Properties::JUMPS | Properties::CALLS | Properties::IGNORES_EXEC);
            total += match inst.opcode.unit() {
                _ if has_effect
                    || inst.is_gds()
                    || inst.results[0].is_some_and(|it| u32::from(it.first) == STACK_POINTER.first) =>
                {
                    return false;
                }
                Unit::Salu | Unit::Valu => 1,
                Unit::Lds | Unit::Vmem if inst.results[0].is_none() => MEMORY_COST,
                _ => return false,
            };
            total <= CHEAPER_THAN_SKIPPING
        })
}

/// Joins each block that no branch leads to with the one before it, unless that one ends in a branch.
fn merge_blocks(blocks: &mut Vec<CodeBlock>) {
    let is_target = targets(blocks);
    let (mut merged, mut indices) = (Vec::<CodeBlock>::with_capacity(blocks.len()), Vec::with_capacity(blocks.len()));
    for (mut block, is_target) in blocks.drain(..).zip(is_target) {
        match merged.last_mut() {
            Some(last) if last.items.is_empty() => *last = block,
            Some(last) if !is_target && last.items.last().and_then(target_of).is_none() => {
                last.items.append(&mut block.items)
            }
            _ => merged.push(block),
        }
        indices.push(merged.len() as u32 - 1);
    }
    *blocks = merged;
    retarget(blocks, &indices);
}

/// For each block, whether a branch leads to it.
pub fn targets(blocks: &[CodeBlock]) -> Vec<bool> {
    let mut is_target = vec![false; blocks.len()];
    let targets = blocks.iter().flat_map(|block| block.items.iter().rev().map_while(target_of));
    targets.for_each(|target| is_target[target as usize] = true);
    is_target
}

pub fn retarget(blocks: &mut [CodeBlock], new_targets: &[u32]) {
    for block in blocks {
        for item in block.items.iter_mut().rev() {
            let Item::Branch { target, .. } = item else { break };
            *target = new_targets[*target as usize];
        }
    }
}

fn target_of(item: &Item) -> Option<u32> {
    if let Item::Branch { target, .. } = item { Some(*target) } else { None }
}
