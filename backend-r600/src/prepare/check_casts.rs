//! Refuses the pointer casts that would reach the wrong memory. There are no flat addresses: a generic pointer is
//! a global one, so one made from another space must have been traced back to that space by now.

use ranchero_ir::{AddressSpace, Error, Function, Op, Result};
use ranchero_r600_isa::Processor;

pub fn check_casts(func: &mut Function, processor: &Processor) -> Result<()> {
    if !func.values.values().any(|inst| inst.op == Op::ADDRSPACECAST) {
        return Ok(());
    }
    func.remove_dead_code();
    let has_tables = func.symbols.values().any(|symbol| symbol.space == AddressSpace::CONSTANT);
    let is_global = |space: AddressSpace| {
        matches!(space, AddressSpace::FLAT | AddressSpace::GLOBAL) || space == AddressSpace::CONSTANT && !has_tables
    };
    for inst in func.insts().map(|value| &func[value]).filter(|inst| inst.op == Op::ADDRSPACECAST) {
        let (from, to) = (func[inst.args[0]].ty.address_space(), inst.ty.address_space());
        if !(is_global(from) && is_global(to) || func[inst.args[0]].op.is_floating()) {
            let (name, from, to) = (processor.name, from.0, to.0);
            let message =
                format!("{name} has no flat addresses, so a pointer cannot pass from address space {from} to {to}");
            return Err(Error::new(inst.location, message));
        }
    }
    Ok(())
}
