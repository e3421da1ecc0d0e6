//! The hardware has nothing to trap to, so a work-item that reaches a trap ends there, as if it returned.

use ranchero_ir::{Builder, Function, Op, Type};

pub fn end_at_traps(func: &mut Function) {
    let mut has_traps = false;
    for index in 0..func.layout.len() {
        let block = func.layout[index];
        let Some(position) = func[block].insts.iter().position(|&value| func[value].op == Op::TRAP) else { continue };
        let location = func[func[block].insts[position]].location;
        func.split_block(block, position);
        Builder::new(func, block, location).op(Op::RETURN, Type::VOID, &[]);
        has_traps = true;
    }
    if has_traps {
        func.reorder_blocks();
    }
}
