//! Which pixels a shader runs for. Derivatives need every lane of a quad, so the shader starts in whole-quad
//! mode and stays there, but for its stores and exports, until nothing more needs it. Kills take lanes away for good.

use super::Lowering;
use crate::machine::mir::{File, Inst, Operand, Regs};
use ranchero_gcn_isa::{Field, Modifiers, Opcode, Properties, Unit};
use ranchero_ir::{AddressSpace, Block, CallingConvention, Op, Value};

const EXEC: Operand = Operand::Regs(Regs::EXEC);
const NULL_TARGET: u32 = 9;

#[derive(Default)]
pub struct PixelLanes {
    /// The lanes that are real pixels: at the start, and now.
    initial: Option<Regs>,
    live: Option<Regs>,
    /// The lanes that still run, helpers included. Only a shader that kills has it.
    pub running: Option<Regs>,
    /// How many instructions that need whole quads are yet to come.
    quad_users: usize,
    is_whole_quad: bool,
    /// The latest position that an edge from an earlier block leads to.
    reach: u32,
}

impl Lowering<'_> {
    fn needs_quads(&self, value: Value) -> bool {
        let op = self.func[value].op;
        let is_pixel = self.func.signature.convention == CallingConvention::Pixel;
        op == Op::WQM || (is_pixel && Opcode::from_op(op).is_some_and(|opcode| opcode.has(Properties::DERIVATIVES)))
    }

    /// Emits the code that runs before the VGPR inputs are read.
    pub(super) fn begin_pixel_lanes(&mut self) {
        let (mut has_kill, mut reads_live) = (false, false);
        for value in self.func.insts() {
            self.pixels.quad_users += usize::from(self.needs_quads(value));
            match self.func[value].op {
                Op::KILL | Op::DEMOTE => has_kill = true,
                Op::PS_LIVE | Op::LIVE_MASK => reads_live = true,
                Op::INIT_EXEC | Op::INIT_EXEC_FROM_INPUT => self.initialize_exec(value),
                _ => {}
            }
        }
        self.pixels.is_whole_quad = self.pixels.quad_users != 0;
        self.pixels.initial = reads_live.then(|| self.compute(Opcode::S_MOV_B64, &[EXEC]));
        self.pixels.live =
            (has_kill || self.pixels.is_whole_quad).then(|| self.exec_variable()).or(self.pixels.initial);
        self.pixels.running = self.pixels.live.filter(|_| has_kill);
        if self.pixels.is_whole_quad {
            self.emit(Opcode::S_WQM_B64, &[Regs::EXEC], &[EXEC]);
            self.pixels.running = has_kill.then(|| self.exec_variable());
        }
        self.entry.early_code = std::mem::take(&mut self.current.insts);
    }

    fn exec_variable(&mut self) -> Regs {
        let lanes = self.program.new_variable(File::Scalar, 2);
        self.copy(lanes, EXEC);
        lanes
    }

    fn initialize_exec(&mut self, value: Value) {
        let args = &self.func[value].args;
        if self.func[value].op == Op::INIT_EXEC {
            let mask = self.operand(args[0]);
            let lanes = self.program.new_register(File::Scalar, 2);
            self.copy(lanes, mask);
            return self.set_exec(lanes);
        }
        let input = match self.func[args[0]].op {
            Op::PARAM => self.parameter(self.func[args[0]].imm as usize),
            _ => Operand::int(self.func[args[0]].imm as i32),
        };
        // Seven bits hold the count of lanes.
        let field = Operand::bits(7 << 16 | self.func[args[1]].imm & 0x7f);
        let input = self.in_file(File::Scalar, input, 1).into();
        let count = self.compute(Opcode::S_BFE_U32, &[input, field]).into();
        let fewer = self.compute(Opcode::S_BFM_B64, &[count, Operand::int(0)]).into();
        self.emit(Opcode::S_CMP_EQ_U32, &[], &[count, Operand::int(64)]);
        self.emit(Opcode::S_CSELECT_B64, &[Regs::EXEC], &[Operand::int(-1), fewer]);
    }

    /// Lowers a value of a shader in whole-quad mode, and leaves that mode as soon as all lanes may.
    pub(super) fn lower_in_quads(&mut self, value: Value) -> ranchero_ir::Result<()> {
        let (Some(live), block) = (self.pixels.live, self.block) else { return self.lower(value) };
        let is_on_every_path =
            self.pixels.reach <= self.divergence.order.position(block) && self.divergence.loops.depth(block) == 0;
        if self.pixels.quad_users == 0 && is_on_every_path && self.func[value].op != Op::PHI {
            self.emit(Opcode::S_AND_B64, &[Regs::EXEC], &[EXEC, live.into()]);
            self.pixels.running = self.pixels.running.and(Some(live));
            self.pixels.is_whole_quad = false;
            return self.lower(value);
        }
        if !self.is_visible_outside(value) {
            return self.lower(value);
        }
        let quads = self.compute(Opcode::S_AND_SAVEEXEC_B64, &[live.into()]);
        self.has_own_exec = true;
        self.lower(value)?;
        self.has_own_exec = false;
        self.set_exec(quads);
        Ok(())
    }

    pub(super) fn note_lowered(&mut self, value: Value) {
        self.pixels.quad_users -= usize::from(self.needs_quads(value));
    }

    pub(super) fn is_whole_quad(&self) -> bool {
        self.pixels.is_whole_quad
    }

    pub(super) fn note_edges(&mut self, block: Block) {
        let targets = self.func[block].successors.iter().map(|&to| self.divergence.order.position(to));
        self.pixels.reach = targets.fold(self.pixels.reach, u32::max);
    }

    /// Helper lanes must not do it.
    fn is_visible_outside(&self, value: Value) -> bool {
        let is_private =
            || self.func.accesses.get(self.func[value].access_id()).is_some_and(|it| it.space == AddressSpace::PRIVATE);
        Opcode::from_op(self.func[value].op).is_some_and(|opcode| match opcode.unit() {
            Unit::Export => true,
            Unit::Vmem => opcode.has(Properties::STORE | Properties::ATOMIC) && !is_private(),
            _ => false,
        })
    }

    pub(super) fn lower_live_lanes(&mut self, value: Value) {
        let lanes = if self.func[value].op == Op::PS_LIVE { self.pixels.initial } else { self.pixels.live };
        let result = self.define(value);
        self.copy(result, lanes.map_or(Operand::int(-1), Operand::Regs));
    }

    /// The lanes where the condition fails die, or with `DEMOTE` become helpers while their quads need them.
    pub(super) fn lower_kill(&mut self, value: Value) {
        let (Some(live), Some(running)) = (self.pixels.live, self.pixels.running) else { return };
        let survivors = self.mask_operand(self.func[value].args[0]);
        let dying = self.compute(Opcode::S_ANDN2_B64, &[EXEC, survivors]).into();
        self.emit(Opcode::S_ANDN2_B64, &[live], &[live.into(), dying]);
        let (rest, end) = (self.new_label(), self.new_label());
        self.add_lane_edge(rest);
        self.branch(Opcode::S_CBRANCH_SCC1, rest);
        self.branch(Opcode::S_BRANCH, end);
        self.start_block(end);
        self.end_without_pixels();
        self.start_block(rest);
        if running != live && self.func[value].op == Op::DEMOTE {
            let quads = self.compute(Opcode::S_WQM_B64, &[live.into()]);
            self.emit(Opcode::S_AND_B64, &[running], &[running.into(), quads.into()]);
        } else if running != live {
            self.emit(Opcode::S_ANDN2_B64, &[running], &[running.into(), dying]);
        }
        self.emit(Opcode::S_AND_B64, &[Regs::EXEC], &[EXEC, running.into()]);
        self.skip_if_empty();
    }

    /// A pixel shader must export something before it ends.
    fn end_without_pixels(&mut self) {
        if self.func.signature.convention == CallingConvention::Pixel {
            self.emit(Opcode::S_MOV_B64, &[Regs::EXEC], &[Operand::int(0)]);
            let modifiers = Modifiers::NONE.with(Field::TARGET, NULL_TARGET).with(Field::DONE, 1).with(Field::VM, 1);
            self.push(Inst::new(Opcode::EXP, &[], &[]).with_modifiers(modifiers.0));
        }
        self.emit(Opcode::S_ENDPGM, &[], &[]);
    }
}
