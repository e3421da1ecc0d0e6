//! Carries a state along every path through a function's lines, until it settles.

use crate::Lines;
use ranchero_gcn_isa::Properties;

/// `step` updates the state for the line with that index, and may change the line; its last visit counts.
/// `merge` adds the second state to the first, and says whether that changed it.
pub fn follow<S: Clone + Default>(
    code: &mut Lines,
    entry: S,
    merge: impl Fn(&mut S, &S) -> bool,
    mut step: impl FnMut(&mut S, &mut Lines, usize, usize),
) {
    let count = code.labels.len();
    let (mut entries, mut is_pending) = (vec![S::default(); count], vec![true; count]);
    entries.first_mut().into_iter().for_each(|first| *first = entry.clone());
    let mut first = 0;
    while first < count {
        let sweep = first..count;
        first = count;
        for block in sweep {
            if !std::mem::take(&mut is_pending[block]) {
                continue;
            }
            let mut state = entries[block].clone();
            let mut reach = |target: usize, state: &S| {
                if target < count && merge(&mut entries[target], state) {
                    is_pending[target] = true;
                    first = if target <= block { first.min(target) } else { first };
                }
            };
            for index in code.block(block) {
                step(&mut state, code, block, index);
                let inst = &code.lines[index].inst;
                if let Some(label) = inst.label() {
                    reach(label.0 as usize, &state);
                }
                if inst.opcode.has(Properties::JUMPS) {
                    state = S::default();
                }
            }
            reach(block + 1, &state);
        }
    }
}
