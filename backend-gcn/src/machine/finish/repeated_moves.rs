//! Removes a move of what its register holds already. Phis leave many: a guarded loop's sum starts as zero both
//! on the edge round the loop and on the edge into it.

use ranchero_gcn_emit::{CodeBlock, Item};
use ranchero_gcn_isa::{Inst, Modifiers, Opcode, Operand, Properties, Register};

/// Equal numbers stand for equal contents in the active lanes. Those up to `u32::MAX` are that constant.
struct Contents {
    numbers: [u64; Register::LIMIT],
    /// Numbers below this were given before the last place where nothing was known.
    oldest: u64,
    stamps: [u64; Register::LIMIT],
    next: u64,
}

impl Contents {
    fn forget(&mut self) {
        self.next += 1;
        self.oldest = self.next;
    }

    fn set(&mut self, register: usize, number: u64) {
        (self.numbers[register], self.stamps[register]) = (number, self.next);
    }

    fn get(&mut self, register: usize) -> u64 {
        if self.stamps[register] < self.oldest {
            self.next += 1;
            self.set(register, self.next);
        }
        self.numbers[register]
    }

    /// Returns whether the instruction changes anything.
    #[inline]
    fn step(&mut self, inst: &Inst) -> bool {
        let is_move = matches!(inst.opcode, Opcode::V_MOV_B32 | Opcode::S_MOV_B32 | Opcode::S_MOV_B64);
        match (inst.results[0], inst.sources[0]) {
            (Some(to), source) if is_move && inst.modifiers == Modifiers::NONE && !to.overlaps(Register::EXEC) => {
                let mut is_news = false;
                for (dword, register) in to.range().enumerate() {
                    let number = match source {
                        Operand::Constant(bits) => u64::from((bits >> (32 * dword)) as u32),
                        Operand::Register(from) if from.is_sgpr() || from.is_vgpr() => {
                            self.get(from.range().start + dword)
                        }
                        _ => {
                            self.next += 1;
                            self.next
                        }
                    };
                    is_news |= self.get(register) != number;
                    self.set(register, number);
                }
                return is_news;
            }
            _ if matches!(inst.opcode, Opcode::S_AND_SAVEEXEC_B64 | Opcode::S_ANDN1_SAVEEXEC_B64) => {}
            (Some(Register::EXEC), Operand::Register(Register::EXEC))
                if matches!(inst.opcode, Opcode::S_AND_B64 | Opcode::S_ANDN2_B64) => {}
            (result, _) => {
                let has_effect =
                    Properties::WRITES_EXEC | Properties::WRITES_M0 | Properties::CALLS | Properties::SIDE_EFFECTS;
                if inst.opcode.has(has_effect) && inst.opcode != Opcode::S_WAITCNT && inst.opcode != Opcode::S_BARRIER
                    || result.is_some_and(|result| result.overlaps(Register::EXEC))
                {
                    self.forget();
                }
            }
        }
        inst.results.iter().flatten().flat_map(|result| result.range()).for_each(|register| self.stamps[register] = 0);
        true
    }
}

pub fn run(blocks: &mut [CodeBlock]) {
    let first = u64::from(u32::MAX) + 1;
    let mut contents =
        Contents { numbers: [0; Register::LIMIT], oldest: first, stamps: [0; Register::LIMIT], next: first };
    let is_target = super::branches::targets(blocks);
    for (block, is_target) in blocks.iter_mut().zip(is_target) {
        if is_target {
            contents.forget();
        }
        block.items.retain(|item| match item {
            Item::Inst(inst) | Item::GlobalAccess(inst) => contents.step(inst),
            Item::Branch { .. } => true,
            _ => {
                contents.forget();
                true
            }
        });
    }
}
