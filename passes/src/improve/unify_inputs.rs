//! Gives each input of the function, such as a work-item's id or a symbol's address, one value at the entry, and
//! drops the phis that choose between copies of one. Later passes can then compare addresses by their values.

use crate::edit::{Replacements, apply_replacements};
use ranchero_ir::{AddressSpace, Function, Op, Value};
use rustc_hash::FxHashMap;

fn is_input(func: &Function, value: Value) -> bool {
    let inst = &func[value];
    match inst.op {
        Op::WORKITEM_ID | Op::WORKGROUP_ID | Op::STACK_ADDRESS => true,
        Op::KERNARG_POINTER | Op::IMPLICIT_ARG_POINTER | Op::DISPATCH_POINTER => true,
        // These become constants. Other symbols take instructions, which should stay on the paths that need them.
        Op::SYMBOL => inst.ty.address_space() == AddressSpace::LOCAL && func.signature.convention.is_entry(),
        _ => false,
    }
}

pub fn unify_inputs(func: &mut Function) {
    let (mut inputs, mut first_copies) = (Vec::new(), FxHashMap::default());
    let mut replacements = Replacements::new();
    let mut has_replaced = false;
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&value| {
            let inst = &func[value];
            let same = if is_input(func, value) {
                *first_copies.entry((inst.op, inst.ty, inst.imm, inst.args.first().copied())).or_insert(value)
            } else if inst.op == Op::PHI && has_replaced {
                let mut operands = inst.args.iter().map(|&arg| replacements[arg].expand().unwrap_or(arg));
                let Some(only) = operands.next().filter(|&first| operands.all(|other| other == first)) else {
                    return true;
                };
                only
            } else {
                return true;
            };
            if same == value {
                inputs.push(value);
            } else {
                (replacements[value], has_replaced) = (same.into(), true);
            }
            false
        });
        func[block].insts = insts;
    }
    let entry = func.entry();
    let params = func[entry].insts.iter().take_while(|&&value| func[value].op == Op::PARAM).count();
    func[entry].insts.splice(params..params, inputs);
    if has_replaced {
        apply_replacements(func, &replacements);
    }
}
