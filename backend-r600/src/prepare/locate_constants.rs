//! Says of each load from constant memory which buffer it reads. A pointer does not tell: a program's own tables
//! lie in its code, and all else in global memory, and the addresses of both start at zero.

use super::space;
use ranchero_ir::{AccessFlags, AddressSpace, Error, Function, Inst, Op, Result, Value};
use ranchero_passes::analysis::origins::{Origin, origins};

pub fn locate_constants(func: &mut Function) -> Result<()> {
    let is_constant_pointer = |inst: &Inst| inst.ty.is_pointer() && inst.ty.address_space() == AddressSpace::CONSTANT;
    let has_any = |op: Op| func.values.values().any(|inst| inst.op == op && is_constant_pointer(inst));
    if !has_any(Op::SYMBOL) {
        return Ok(());
    }
    let has_outside_pointers = has_any(Op::PARAM);
    let is_table = origins(func, |inst, _| match inst.op {
        Op::SYMBOL => Origin::One(true),
        Op::PARAM => Origin::One(false),
        _ => Origin::Mixed,
    });
    let loads: Vec<Value> = func.insts().filter(|&value| func[value].op == Op::LOAD).collect();
    for load in loads {
        let mut access = *func.access(load);
        if access.space != AddressSpace::CONSTANT {
            continue;
        }
        match is_table[func[load].args[0]].known() {
            Some(false) => continue,
            None if has_outside_pointers => {
                let message = "this may read either a constant argument or a table of the program, which R600 \
                               keeps in different buffers";
                return Err(Error::new(func[load].location, message));
            }
            _ => (access.space, access.flags) = (space::TABLES, access.flags | AccessFlags::INVARIANT),
        }
        func[load].imm = func.accesses.push(access).as_u32().into();
    }
    Ok(())
}
