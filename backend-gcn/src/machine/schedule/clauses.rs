//! Where XNACK may be on, the hardware may replay a run of loads, so none of them may overwrite an address of
//! the run. Keeping the addresses live to its end spares the `s_nop` that would otherwise have to break it.

use super::node::{Node, Nodes, Pressure, for_each_read};
use crate::machine::mir::{Kind, Operand, Program, Regs, Traits};
use ranchero_gcn_isa::Unit;
use smallvec::SmallVec;

/// Returns whether any live range grew.
pub fn keep_addresses(program: &mut Program, block: usize, nodes: &Nodes, limit: Pressure) -> bool {
    let mut insts = std::mem::take(&mut program.blocks[block].insts);
    let (mut run, mut has_changed) = (SmallVec::<[Node; 16]>::new(), false);
    for &node in &nodes.order {
        if matches!(insts[node.index as usize].kind, Kind::Nop | Kind::Undefined) {
            continue;
        }
        if run.last().is_some_and(|last| last.load != node.load) {
            if let [_, .., last] = run[..] {
                let (mut addresses, mut pressure) = (SmallVec::<[Operand; 8]>::new(), last.pressure);
                for member in &run {
                    for_each_read(&insts[member.index as usize], |unit, bit| {
                        if member.kills & bit != 0 && Regs::new(unit, 1).is_virtual() {
                            addresses.push(Regs::new(unit, 1).into());
                            pressure[program.file(unit) as usize] += 1;
                        }
                    });
                }
                let last = &mut insts[last.index as usize];

                let listed = usize::from(last.def_count) + last.opcode().map_or(0, |opcode| opcode.sources().len());
                let fits = pressure[0] <= limit[0] && pressure[1] <= limit[1];
                if fits && !addresses.is_empty() && last.operands.len() <= listed {
                    last.add_unlisted_reads(addresses);
                    last.traits |= Traits::ENDS_CLAUSE;
                    has_changed = true;
                }
            }
            run.clear();
        }
        if matches!(node.load, Some(Unit::Vmem | Unit::Smem)) {
            run.push(node);
        }
    }
    program.blocks[block].insts = insts;
    has_changed
}

/// Undoes [`keep_addresses`], before the loads are ordered anew.
pub fn release_addresses(program: &mut Program) {
    for inst in program.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        if let Some(opcode) = inst.opcode().filter(|_| inst.traits.contains(Traits::ENDS_CLAUSE)) {
            inst.operands.truncate(usize::from(inst.def_count) + opcode.sources().len());
            inst.traits -= Traits::ENDS_CLAUSE;
        }
    }
}
