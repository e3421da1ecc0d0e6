//! Each phi becomes a variable that its predecessors write and that its block reads once. Coalescing
//! removes most of those copies.

use super::Lowering;
use crate::machine::mir::{File, Operand, Regs};
use crate::select::Bank;
use ranchero_gcn_isa::Opcode;
use ranchero_ir::{Block, Op, Value};
use smallvec::SmallVec;

const EXEC: Operand = Operand::Regs(Regs::EXEC);

impl Lowering<'_> {
    fn phi_variable(&mut self, phi: Value) -> Regs {
        if let Some(variable) = self.side_registers[phi] {
            return variable;
        }
        let (file, count) = self.shape(phi);
        *self.side_registers[phi].insert(self.program.new_variable(file, count))
    }

    pub(super) fn lower_phi(&mut self, phi: Value) {
        let (variable, result) = (self.phi_variable(phi), self.define(phi));
        self.copy(result, variable.into());
    }

    /// Writes the variables of the phis of `to`, at the end of `from`.
    pub(super) fn feed_phis(&mut self, from: Block, to: Block) {
        let phis = self.func.phis(to);
        if phis.is_empty() {
            return;
        }
        let index = self.edges.of(self.func, from, to);
        let is_back_edge = self.divergence.order.is_back_edge(from, to);
        let order = if is_back_edge { self.readers_first(phis, index) } else { SmallVec::from_slice(phis) };
        for phi in order {
            let (variable, arg) = (self.phi_variable(phi), self.func[phi].args[index]);
            if self.bank(phi) == Bank::Mask && self.divergence.is_pending(to) {
                self.merge_mask(phi, to, from, arg);
            } else if self.func[arg].op == Op::UNDEF {
                self.copy(variable, Operand::None);
            } else {
                self.copy_value(variable, self.bank(phi), arg);
            }
        }
    }

    /// Orders a loop's phis so that each is overwritten after those that read it, where there is no cycle.
    fn readers_first(&self, phis: &[Value], index: usize) -> SmallVec<[Value; 16]> {
        let mut order = SmallVec::from_slice(phis);
        if !phis.iter().any(|&phi| self.func[self.func[phi].args[index]].op == Op::PHI) {
            return order;
        }
        let mut unvisited: rustc_hash::FxHashSet<Value> = order.drain(..).collect();
        for &phi in phis {
            let start = order.len();
            let mut next = Some(phi);
            while let Some(phi) = next.filter(|phi| unvisited.remove(phi)) {
                order.push(phi);
                next = Some(self.func[phi].args[index]);
            }
            order[start..].reverse();
        }
        order.reverse();
        order
    }

    /// The constant that a mask phi of a pending block can start as, and stay in the lanes that have yet to arrive.
    /// A branch writes the variable for the lanes that take its other edge too, so each must bring that constant.
    fn mask_background(&self, phi: Value, block: Block) -> Option<bool> {
        let edges = self.func[block].predecessors.iter().zip(&self.func[phi].args);
        let mut shared = edges
            .filter(|&(&from, &arg)| self.func[from].successors.len() > 1 && self.func[arg].op != Op::UNDEF)
            .map(|(_, &arg)| self.func.as_constant(arg).map(|bits| bits != 0));
        let first = shared.next().unwrap_or(Some(false));
        first.filter(|_| shared.all(|other| other == first))
    }

    /// Gives the mask phis of a pending block their first value, at the end of its anchor.
    pub(super) fn prepare_mask_phis(&mut self, block: Block) {
        for &phi in self.func.phis(block) {
            if self.bank(phi) != Bank::Mask {
                continue;
            }
            let (variable, background) = (self.phi_variable(phi), self.mask_background(phi, block));
            self.mask_phis[phi] = MaskPhi { background, is_written: false };
            match background {
                Some(is_set) => self.emit(Opcode::S_MOV_B64, &[variable], &[Operand::int(-i32::from(is_set))]),
                None => self.copy(variable, Operand::None),
            }
        }
    }

    /// Writes the active lanes alone: the others may have arrived already.
    fn merge_mask(&mut self, phi: Value, block: Block, from: Block, arg: Value) {
        let MaskPhi { background, is_written } = self.mask_phis[phi];
        let constant = self.func.as_constant(arg).map(|bits| bits != 0);
        if self.func[arg].op == Op::UNDEF || (constant.is_some() && constant == background) {
            return;
        }
        self.mask_phis[phi].is_written = true;
        let loops = &self.divergence.loops;
        let is_first = !is_written && loops.innermost(from) == loops.innermost(block);
        let (variable, mask) = (self.phi_variable(phi), self.mask_operand(arg));
        let (old, is_clean) = (Operand::from(variable), self.is_clean_mask(arg));
        let temporary = |this: &mut Self, opcode: Opcode| {
            let result = if is_first { variable } else { this.program.new_register(File::Scalar, 2) };
            this.emit(opcode, &[result], &[mask, EXEC]);
            Operand::from(result)
        };
        let (opcode, operand) = match (background, constant) {
            (None, _) if is_first => return self.copy(variable, mask),
            (_, Some(true)) => (Opcode::S_OR_B64, EXEC),
            (_, Some(false)) => (Opcode::S_ANDN2_B64, EXEC),
            (Some(false), _) if is_clean && is_first => return self.copy(variable, mask),
            (Some(true), _) => (Opcode::S_AND_B64, temporary(self, Opcode::S_ORN2_B64)),
            _ => {
                if background.is_none() {
                    self.emit(Opcode::S_ANDN2_B64, &[variable], &[old, EXEC]);
                }
                (Opcode::S_OR_B64, if is_clean { mask } else { temporary(self, Opcode::S_AND_B64) })
            }
        };
        if operand != old {
            self.emit(opcode, &[variable], &[old, operand]);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct MaskPhi {
    background: Option<bool>,
    is_written: bool,
}
