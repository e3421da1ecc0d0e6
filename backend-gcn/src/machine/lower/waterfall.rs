//! Where the hardware needs an SGPR and the lanes disagree, a loop runs the instruction once for each
//! different value, with the lanes that have it. To a lane that is straight-line code.

use super::Lowering;
use crate::machine::mir::{File, Label, Operand, Regs};
use ranchero_gcn_isa::Opcode;

pub struct Waterfall {
    start: Label,
    all_lanes: Regs,
    remaining: Regs,
}

impl Lowering<'_> {
    /// Replaces the chosen operands by the first remaining lane's.
    pub(super) fn begin_waterfall(&mut self, operands: &mut [Operand], divergent: &[usize]) -> Waterfall {
        let all_lanes = self.compute(Opcode::S_MOV_B64, &[Regs::EXEC.into()]);
        let start = self.fall_into_new_block();
        self.current.depth += 1;
        let (mut agreeing, mut compared) = (None, Vec::new());
        for &index in divergent {
            let Some(vector) = operands[index].regs() else { continue };
            let scalar = self.program.new_register(File::Scalar, vector.len());
            self.copy(scalar, vector.into());
            for offset in (0..vector.len()).step_by(2) {
                let count = (vector.len() - offset).min(2);
                let opcode = if count == 2 { Opcode::V_CMP_EQ_U64 } else { Opcode::V_CMP_EQ_U32 };
                let equal =
                    self.compute(opcode, &[scalar.part(offset, count).into(), vector.part(offset, count).into()]);
                self.prefer_vcc(equal.into());
                agreeing = Some(match agreeing {
                    Some(others) => self.compute(Opcode::S_AND_B64, &[others, equal.into()]).into(),
                    None => equal.into(),
                });
            }
            operands[index] = scalar.into();
            compared.push(Operand::from(vector));
        }
        let remaining = self.compute(Opcode::S_AND_SAVEEXEC_B64, &[agreeing.unwrap_or(Operand::int(-1))]);
        // Up to here all remaining lanes are active, so a reload must not take a VGPR that their turn will read.
        if let Some(narrowing) = self.current.insts.last_mut() {
            narrowing.add_unlisted_reads(compared);
        }
        Waterfall { start, all_lanes, remaining }
    }

    pub(super) fn end_waterfall(&mut self, Waterfall { start, all_lanes, remaining }: Waterfall) {
        self.emit(Opcode::S_XOR_B64, &[Regs::EXEC], &[Regs::EXEC.into(), remaining.into()]);
        self.branch(Opcode::S_CBRANCH_EXECNZ, start);
        self.fall_into_new_block();
        self.set_exec(all_lanes);
    }
}
