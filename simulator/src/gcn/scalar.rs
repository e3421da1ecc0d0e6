//! The scalar ALU.

use super::code::Step;
use super::wave::{GPR_INDEXING, Wave};
use super::{Machine, unsupported};
use crate::Fault;
use ranchero_gcn_isa::{Field, Inst, Opcode, Properties, Register};
use ranchero_ir::{FloatMode, low_bits};

const MODE_REGISTER: u32 = 1;
const MEMORY_BASES_REGISTER: u32 = 15;

impl Machine<'_> {
    #[inline]
    pub fn scalar_alu(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let inst = &step.inst;
        let Some(plan) = step.plan else { return self.scalar_special(wave, inst) };
        let source = |index: usize| wave.read(inst.sources[index], 0);
        let inputs = [source(0), source(1), source(2), 0, inst.get(Field::IMMEDIATE).into(), wave.exec()];
        let third = inst.opcode.has(Properties::WRITES_EXEC).then_some(Register::EXEC);
        let results = plan.run_once(&mut self.terms, &inputs, FloatMode::default());
        for (register, bits) in [inst.results[0], inst.results[1], third].into_iter().flatten().zip(results) {
            wave.set_scalar(register, bits);
        }
        Ok(())
    }

    /// The opcodes that have no formula.
    fn scalar_special(&mut self, wave: &mut Wave, inst: &Inst) -> Result<(), Fault> {
        let (source, immediate, m0) =
            (wave.read(inst.sources[0], 0), inst.get(Field::IMMEDIATE), wave.scalar(Register::M0));
        let (offset, width) = (immediate >> 6 & 31, (immediate >> 11) + 1);
        let mut target = inst.results[0];
        let indexed = |register: Option<Register>| {
            let register =
                register.filter(|register| u64::from(register.index()) + m0 < self.kernel.sgpr_count().into());
            register.map(|register| register.part(m0 as u32, register.count.into()))
        };
        let result = match inst.opcode {
            Opcode::S_GETPC_B64 => wave.pc,
            Opcode::S_SETPC_B64 | Opcode::S_SWAPPC_B64 => wave.jump(source),
            Opcode::S_CALL_B64 => wave.jump(wave.pc.wrapping_add(source << 2)),
            Opcode::S_MOVRELS_B32 | Opcode::S_MOVRELS_B64 => {
                wave.scalar(indexed(inst.sources[0].register()).unwrap_or(Register::sgpr(0, 2)))
            }
            Opcode::S_MOVRELD_B32 | Opcode::S_MOVRELD_B64 => {
                target = Some(indexed(target).ok_or("indexes beyond the SGPRs that the kernel declares")?);
                source
            }
            Opcode::S_QUADMASK_B32 | Opcode::S_QUADMASK_B64 => {
                let quads = (0..16).map(|quad| u64::from(source >> (4 * quad) & 15 != 0) << quad).sum();
                wave.set_scalar(Register::SCC, (quads != 0).into());
                quads
            }
            Opcode::S_BITREPLICATE_B64_B32 => (0..32).map(|bit| ((source >> bit & 1) * 3) << (2 * bit)).sum(),
            Opcode::S_SET_GPR_IDX_ON => {
                (wave.mode, target) = (wave.mode | GPR_INDEXING, Some(Register::M0));
                m0 & !0xf0ff | source & 255 | u64::from(immediate) << 12
            }
            Opcode::S_SET_GPR_IDX_IDX => {
                target = Some(Register::M0);
                m0 & !255 | source & 255
            }
            Opcode::S_GETREG_B32 => {
                let bases = super::wave::SHARED_APERTURE | super::wave::PRIVATE_APERTURE >> 16;
                let bits = match immediate & 63 {
                    MODE_REGISTER => wave.mode,
                    MEMORY_BASES_REGISTER => bases,
                    _ => 0,
                };
                u64::from(bits >> offset) & low_bits(width)
            }
            Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 if immediate & 63 == MODE_REGISTER => {
                let mask = (low_bits(width) << offset) as u32;
                wave.mode = wave.mode & !mask | (source as u32) << offset & mask;
                0
            }
            _ => return Err(unsupported()),
        };
        target.into_iter().for_each(|register| wave.set_scalar(register, result));
        Ok(())
    }
}
