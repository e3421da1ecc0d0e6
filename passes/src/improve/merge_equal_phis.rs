//! Keeps one of a block's phis that take the same values on every edge. Narrowing leaves such twins: a loop's 64-bit
//! counter becomes a copy of the 32-bit one beside it.

use crate::edit::{Replacements, apply_replacements};
use ranchero_ir::{Function, Value};

pub fn merge_equal_phis(func: &mut Function) {
    let (mut replacements, mut has_merged) = (Replacements::new(), false);
    let mut phis = Vec::<Value>::new();
    for position in 1..func.layout.len() {
        let block = func.layout[position];
        phis.clear();
        phis.extend(func.phis(block));
        phis.sort_unstable_by_key(|&phi| (&func[phi].args, phi));
        let mut has_twin = false;
        for twins in phis.chunk_by(|&a, &b| func[a].args == func[b].args) {
            twins[1..].iter().for_each(|&twin| replacements[twin] = twins[0].into());
            has_twin |= twins.len() > 1;
        }
        if has_twin {
            func[block].insts.retain(|&value| replacements[value].is_none());
            has_merged = true;
        }
    }
    if has_merged {
        apply_replacements(func, &replacements);
    }
}
