//! Branches and exec masks. Every block runs with exactly its own lanes, and is skipped when it has none.

use super::Lowering;
use super::exec_plan::{Entry, arms};
use crate::machine::mir::{File, Inst, Kind, Label, Operand, Regs};
use crate::select::Bank;
use ranchero_gcn_isa::Opcode;
use ranchero_ir::{Block, Op, Result, Value};

const EXEC: Operand = Operand::Regs(Regs::EXEC);

/// The lanes for which a mask is set, or those for which it is clear.
#[derive(Clone, Copy)]
pub struct Lanes {
    mask: Operand,
    is_set: bool,
    /// The mask is clear in every inactive lane.
    is_clean: bool,
}

/// The registers of one block's masks.
#[derive(Clone, Copy, Default)]
pub struct Masks {
    /// Exec at the block's end.
    saved: Option<Regs>,
    /// The lanes that wait for the block.
    waiting: Option<Regs>,
    /// The lanes of its anchor that branch to it.
    arm: Option<Lanes>,
}

impl Lowering<'_> {
    pub(super) fn enter_block(&mut self, block: Block) {
        self.start_block(Label::of(block));
        let entry = self.exec_plan[block].entry;
        let saved = self.masks[self.divergence.order.anchor(block)].saved;
        let Masks { waiting, arm, .. } = self.masks[block];
        match (entry, saved, waiting, arm) {
            (Entry::Restore, Some(saved), ..) if self.pixels.running.is_none() => return self.set_exec(saved),
            (Entry::Restore, Some(saved), ..) => self.set_exec(saved),
            (Entry::Else { is_complement: true }, Some(saved), ..) if self.pixels.running.is_none() => {
                self.emit(Opcode::S_ANDN2_B64, &[Regs::EXEC], &[saved.into(), EXEC]);
            }
            (Entry::Else { .. }, Some(saved), _, Some(arm)) => self.intersect(Regs::EXEC, saved.into(), arm),
            (Entry::Gather { flows_in: true }, _, Some(waiting), _) => {
                self.emit(Opcode::S_OR_B64, &[Regs::EXEC], &[EXEC, waiting.into()]);
            }
            (Entry::Gather { .. }, _, Some(waiting), _) => self.set_exec(waiting),
            _ => return,
        }
        if let Some(running) = self.pixels.running {
            self.emit(Opcode::S_AND_B64, &[Regs::EXEC], &[EXEC, running.into()]);
        }
        self.skip_if_empty();
    }

    pub(super) fn skip_if_empty(&mut self) {
        if let Some(resume) = self.divergence.resume(self.block) {
            self.branch(Opcode::S_CBRANCH_EXECZ, Label::of(resume));
            self.fall_into_new_block();
        }
    }

    pub(super) fn set_exec(&mut self, lanes: Regs) {
        self.emit(Opcode::S_MOV_B64, &[Regs::EXEC], &[lanes.into()]);
    }

    pub(super) fn terminate(&mut self, block: Block, value: Value) -> Result<()> {
        match self.func[value].op {
            Op::RETURN => return self.lower_return(value),
            Op::UNREACHABLE => match self.divergence.resume(block) {
                Some(resume) => self.branch(Opcode::S_BRANCH, Label::of(resume)),
                None => self.emit(Opcode::S_ENDPGM, &[], &[]),
            },
            Op::JUMP => {
                let to = self.func[block].successors[0];
                self.prepare_pending(block, false);
                self.feed_phis(block, to);
                self.take_edge(block, to);
            }
            _ if self.divergence.has_divergent_branch(block) => self.divergent_branch(block, self.func[value].args[0]),
            _ => self.uniform_branch(block, self.func[value].args[0]),
        }
        Ok(())
    }

    /// Gives the pending blocks that hang from `block` their first masks. Returns where exec is yet to be saved.
    fn prepare_pending(&mut self, block: Block, is_divergent: bool) -> Option<Regs> {
        let mut needs_saving = false;
        for index in 0..self.exec_plan[block].pending.len() {
            let pending = self.exec_plan[block].pending[index];
            self.prepare_mask_phis(pending);
            if !matches!(self.exec_plan[pending].entry, Entry::Gather { .. }) {
                needs_saving |= !self.only_ends_wave(pending);
            } else if !(is_divergent && self.func[block].successors.contains(&pending)) {
                let waiting = self.program.new_variable(File::Scalar, 2);
                self.emit(Opcode::S_MOV_B64, &[waiting], &[Operand::int(0)]);
                self.masks[pending].waiting = Some(waiting);
            }
        }
        let saved = needs_saving.then(|| self.program.new_register(File::Scalar, 2))?;
        self.masks[block].saved = Some(saved);
        if is_divergent {
            return Some(saved);
        }
        self.emit(Opcode::S_MOV_B64, &[saved], &[EXEC]);
        None
    }

    fn only_ends_wave(&self, block: Block) -> bool {
        let first = &self.func[self.func[block].insts[0]];
        first.op == Op::RETURN && self.func.signature.convention.is_entry() && first.args.is_empty()
    }

    /// All active lanes take the edge.
    fn take_edge(&mut self, from: Block, to: Block) {
        let is_back_edge = self.divergence.order.is_back_edge(from, to);
        let next = if is_back_edge { to } else { self.divergence.next_block(from, to) };
        if self.must_gather(from, to) {
            self.gather(to, None);
        }
        self.add_lane_edge(Label::of(to));
        self.branch(Opcode::S_BRANCH, Label::of(next));
    }

    fn must_gather(&self, from: Block, to: Block) -> bool {
        match self.exec_plan[to].entry {
            Entry::Gather { flows_in } => !flows_in || self.divergence.next_block(from, to) != to,
            _ => false,
        }
    }

    /// Lets the active lanes, or those of them among `lanes`, wait for `block`.
    fn gather(&mut self, block: Block, lanes: Option<Lanes>) {
        let Some(waiting) = self.masks[block].waiting else {
            let waiting = self.program.new_variable(File::Scalar, 2);
            self.masks[block].waiting = Some(waiting);
            return match lanes {
                Some(lanes) => self.intersect(waiting, EXEC, lanes),
                None => self.emit(Opcode::S_MOV_B64, &[waiting], &[Operand::int(0)]),
            };
        };
        let added = match lanes {
            None => EXEC,
            Some(Lanes { mask, is_set: true, is_clean: true }) => mask,
            Some(lanes) => {
                let added = self.program.new_register(File::Scalar, 2);
                self.intersect(added, EXEC, lanes);
                added.into()
            }
        };
        self.emit(Opcode::S_OR_B64, &[waiting], &[waiting.into(), added]);
    }

    fn intersect(&mut self, result: Regs, with: Operand, lanes: Lanes) {
        self.emit(if lanes.is_set { Opcode::S_AND_B64 } else { Opcode::S_ANDN2_B64 }, &[result], &[with, lanes.mask]);
    }

    fn divergent_branch(&mut self, block: Block, condition: Value) {
        let saved = self.prepare_pending(block, true);
        let [first, second] = arms(self.func, self.divergence, block);
        self.feed_phis(block, second);
        self.feed_phis(block, first);
        let (mask, is_clean) = (self.mask_operand(condition), self.is_clean_mask(condition));
        let first_lanes = Lanes { mask, is_set: first == self.func[block].successors[0], is_clean };
        let second_lanes = Lanes { is_set: !first_lanes.is_set, ..first_lanes };
        self.masks[second].arm = Some(second_lanes);
        if let Entry::Gather { .. } = self.exec_plan[second].entry {
            self.gather(second, Some(second_lanes));
        }
        let is_back_edge = self.divergence.order.is_back_edge(block, first);
        let runs_first = match self.exec_plan[first].entry {
            Entry::Direct => true,
            Entry::Gather { .. } if self.must_gather(block, first) => {
                self.gather(first, Some(first_lanes));
                false
            }
            Entry::Gather { .. } => {
                if self.masks[first].waiting.is_none() {
                    self.gather(first, None);
                }
                true
            }
            _ => false,
        };
        match saved {
            Some(saved) if runs_first && first_lanes.is_set => self.emit(Opcode::S_AND_SAVEEXEC_B64, &[saved], &[mask]),
            Some(saved) if runs_first && Opcode::S_ANDN1_SAVEEXEC_B64.exists_on(self.processor) => {
                self.emit(Opcode::S_ANDN1_SAVEEXEC_B64, &[saved], &[mask]);
            }
            _ => {
                if let Some(saved) = saved {
                    self.emit(Opcode::S_MOV_B64, &[saved], &[EXEC]);
                }
                if runs_first {
                    self.intersect(Regs::EXEC, EXEC, first_lanes);
                }
            }
        }
        let later = Label::of(self.divergence.next_block(block, second));
        self.add_lane_edge(Label::of(first));
        self.add_lane_edge(Label::of(second));
        if is_back_edge {
            self.branch(Opcode::S_CBRANCH_EXECNZ, Label::of(first));
            return self.branch(Opcode::S_BRANCH, later);
        }
        if !self.divergence.is_pending(first) {
            self.branch(Opcode::S_CBRANCH_EXECZ, later);
        }
        self.branch(Opcode::S_BRANCH, Label::of(self.divergence.next_block(block, first)));
    }

    fn uniform_branch(&mut self, block: Block, condition: Value) {
        self.prepare_pending(block, false);
        let successors = [self.func[block].successors[0], self.func[block].successors[1]];
        let loops = &self.divergence.loops;
        // Copies for the phis after a loop need not run in each iteration.
        let feeds_late = successors.map(|to| loops.depth(to) < loops.depth(block) && !self.func.phis(to).is_empty());
        let edge_blocks = [0, 1].map(|arm| {
            if !feeds_late[arm] {
                self.feed_phis(block, successors[arm]);
            }
            (feeds_late[arm] || self.must_gather(block, successors[arm])).then(|| self.new_label())
        });
        let opcodes = [self.test(condition), Opcode::S_BRANCH];
        for ((to, edge_block), opcode) in successors.into_iter().zip(edge_blocks).zip(opcodes) {
            let is_back_edge = self.divergence.order.is_back_edge(block, to);
            let next = if is_back_edge { to } else { self.divergence.next_block(block, to) };
            self.add_lane_edge(edge_block.unwrap_or(Label::of(to)));
            self.branch(opcode, edge_block.unwrap_or(Label::of(next)));
        }
        for ((to, edge_block), feeds_late) in successors.into_iter().zip(edge_blocks).zip(feeds_late) {
            if let Some(label) = edge_block {
                self.start_block(label);
                self.has_own_exec = true;
                if feeds_late {
                    self.feed_phis(block, to);
                }
                self.take_edge(block, to);
            }
        }
    }

    /// Returns the branch that is taken when the uniform condition holds.
    fn test(&mut self, condition: Value) -> Opcode {
        if self.bank(condition) == Bank::Mask && self.is_clean_mask(condition) && self.scc_holds != Some(condition) {
            let mask = self.mask_operand(condition);
            self.copy(Regs::VCC, mask);
            self.prefer_vcc(mask);
            return Opcode::S_CBRANCH_VCCNZ;
        }
        self.load_scc(condition);
        Opcode::S_CBRANCH_SCC1
    }

    pub(super) fn branch(&mut self, opcode: Opcode, target: Label) {
        let mut inst = Inst::pseudo(Kind::Branch(opcode), &[], &[]);
        if matches!(opcode, Opcode::S_CBRANCH_VCCNZ | Opcode::S_CBRANCH_VCCZ) {
            inst.operands.push(Regs::VCC.into());
        }
        inst.modifiers = target.0;
        self.push(inst);
    }

    pub(super) fn fall_into_new_block(&mut self) -> Label {
        let label = self.new_label();
        self.add_lane_edge(label);
        self.branch(Opcode::S_BRANCH, label);
        self.start_block(label);
        label
    }
}
