//! `strict.wwm` and `strict.wqm`: all that computes their operand runs in every lane of the wave, or of each
//! active quad. That code writes inactive lanes, so the allocator gives its results VGPRs of their own.

use super::Lowering;
use crate::machine::mir::{File, Operand, Regs};
use crate::select::Bank;
use cranelift_entity::SecondaryMap;
use ranchero_gcn_isa::Opcode;
use ranchero_ir::{Effect, Function, Op, Value};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    #[default]
    Normal,
    WholeQuad,
    WholeWave,
}

#[derive(Default)]
pub struct StrictModes {
    wanted: SecondaryMap<Value, Mode>,
    /// The mode that the wave is in, exec as it was before, and the first unit made since.
    current: Option<(Mode, Regs, u32)>,
}

impl StrictModes {
    pub fn new(func: &Function, banks: &SecondaryMap<Value, Bank>) -> Self {
        let mut wanted = SecondaryMap::new();
        for value in func.insts().rev() {
            let inst = &func[value];
            let mode = match inst.op {
                Op::STRICT_WWM => Mode::WholeWave,
                Op::STRICT_WQM => Mode::WholeQuad,
                Op::SET_INACTIVE => {
                    wanted[value] = Mode::WholeWave;
                    continue;
                }
                _ => wanted[value],
            };
            for &arg in inst.args.iter().filter(|_| mode != Mode::Normal) {
                let op = func[arg].op;
                let effect = Opcode::from_op(op).map_or(op.effect(), Opcode::effect);
                let is_computed =
                    matches!(effect, Effect::Pure | Effect::Convergent | Effect::Reads) && !op.is_floating();
                let is_per_lane = matches!(banks[arg], Bank::Vector | Bank::Mask);
                if is_computed && is_per_lane && !matches!(op, Op::STRICT_WWM | Op::STRICT_WQM | Op::WORKITEM_ID) {
                    wanted[arg] = mode.max(wanted[arg]);
                }
            }
        }
        StrictModes { wanted, current: None }
    }
}

impl Lowering<'_> {
    /// Changes to the mode that the value is computed in.
    pub(super) fn enter_mode_of(&mut self, value: Value) {
        let wanted = self.strict.wanted[value];
        if self.strict.current.map_or(Mode::Normal, |(mode, ..)| mode) == wanted {
            return;
        }
        if let Some((_, lanes, first_unit)) = self.strict.current.take() {
            for unit in first_unit..self.program.unit_count() as u32 {
                let register = self.program.register_mut(unit);
                register.is_whole_wave = register.file == File::Vector;
                register.is_temporary = register.is_whole_wave;
            }
            self.set_exec(lanes);
        }
        self.has_own_exec = wanted != Mode::Normal;
        self.first_unit = self.program.unit_count() as u32;
        let lanes = match wanted {
            Mode::Normal => return,
            Mode::WholeWave => self.compute(Opcode::S_OR_SAVEEXEC_B64, &[Operand::int(-1)]),
            Mode::WholeQuad => {
                let lanes = self.compute(Opcode::S_MOV_B64, &[Regs::EXEC.into()]);
                self.emit(Opcode::S_WQM_B64, &[Regs::EXEC], &[Regs::EXEC.into()]);
                lanes
            }
        };
        self.strict.current = Some((wanted, lanes, self.first_unit));
    }

    /// A spill would lose an operand's inactive lanes. `set.inactive` does not read those.
    pub(super) fn keep_strict_operands(&mut self, value: Value) {
        let reads_inactive_lanes = self.strict.current.is_some() && self.func[value].op != Op::SET_INACTIVE;
        for &arg in self.func[value].args.iter().filter(|_| reads_inactive_lanes) {
            if let Some(regs) = self.locations[arg].regs().filter(|regs| regs.is_virtual()) {
                let register = self.program.register_mut(regs.first);
                register.is_temporary |= register.file == File::Vector;
            }
        }
    }

    pub(super) fn lower_set_inactive(&mut self, value: Value) {
        let Some((_, active, _)) = self.strict.current else { return };
        let count = self.shape(value).1;
        let [own, other] = [0, 1].map(|index| {
            let operand = self.operand(self.func[value].args[index]);
            self.in_file(File::Vector, operand, count)
        });
        let result = self.define(value);
        for dword in 0..count {
            let sources = [other.part(dword, 1).into(), own.part(dword, 1).into(), active.into()];
            self.emit(Opcode::V_CNDMASK_B32, &[result.part(dword, 1)], &sources);
        }
    }
}
