//! Moves a kernel's loads of implicit arguments and of the dispatch packet to its entry, beside those of the explicit
//! arguments. They cannot fault, and there they merge into a few wide loads that are waited for once.

use crate::analysis::aliasing::base_and_offset;
use crate::edit::offset_address;
use ranchero_ir::{Builder, CallingConvention, Function, Op, Value};

pub fn gather_argument_loads(func: &mut Function) {
    if func.signature.convention != CallingConvention::Kernel {
        return;
    }
    let mut loads = Vec::new();
    for position in 0..func.layout.len() {
        let block = func.layout[position];
        let mut insts = std::mem::take(&mut func[block].insts);
        insts.retain(|&value| place_in_segment(func, value).map(|place| loads.push((value, place))).is_none());
        func[block].insts = insts;
    }
    let entry = func.entry();
    let rest = std::mem::take(&mut func[entry].insts);
    let mut segments: Vec<Value> = Vec::new();
    for (load, (op, offset)) in loads {
        let (location, ty) = (func[load].location, func[func[load].args[0]].ty);
        let b = &mut Builder::new(func, entry, location);
        let segment = segments.iter().copied().find(|&segment| b.func[segment].op == op).unwrap_or_else(|| {
            segments.push(b.op(op, ty, &[]));
            segments[segments.len() - 1]
        });
        b.func[load].args[0] = offset_address(b, segment, offset);
        func[entry].insts.push(load);
    }
    func[entry].insts.extend(rest);
}

fn place_in_segment(func: &Function, value: Value) -> Option<(Op, u32)> {
    if func[value].op != Op::LOAD || !func.access(value).is_plain() {
        return None;
    }
    let (base, offset) = base_and_offset(func, func[value].args[0]);
    let op = Some(func[base?].op).filter(|&op| matches!(op, Op::KERNARG_POINTER | Op::DISPATCH_POINTER))?;
    Some((op, offset.try_into().ok()?))
}
