//! From the scheduled machine form to a program of clauses, with the waits that memory needs, and then to bytes.

mod control;
mod exports;
mod instructions;

use crate::Unit;
use crate::allocate::Assignment;
use crate::mir::{Inst, Issue, Kind, Memory, Mir, Order};
use crate::structure::Step;
use arrayvec::ArrayVec;
use control::ControlWriter;
use instructions::Places;
use ranchero_ir::{CallingConvention, Error, Location, Result};
use ranchero_r600_isa::{
    self as isa, Alu, AluClause, Control, Encoded, Family, Features, Fetch, FetchClause, Opcode, Processor, Resources,
    Stage,
};

/// The most that `STACK_SIZE` can say.
const MAX_STACK_SIZE: u32 = 255;

/// A bit for each memory that has writes which may not have been acknowledged.
type Unacknowledged = u8;

fn memory_bit(inst: &Inst) -> Unacknowledged {
    match inst.order {
        Order::Reads(memory) | Order::Writes(memory) => 1 << memory.index(),
        Order::Barrier => 1 << Memory::Global.index(),
        Order::Free => 0,
    }
}

fn writes_of(insts: &[Inst]) -> Unacknowledged {
    let writes = insts.iter().filter(|inst| matches!(inst.kind, Kind::Rat { .. } | Kind::Memory { .. }));
    writes.fold(0, |all, inst| all | memory_bit(inst))
}

/// What each loop writes, in the order of their beginnings.
fn writes_of_loops(mir: &Mir) -> Vec<Unacknowledged> {
    let (mut writes, mut open) = (Vec::new(), Vec::new());
    for &step in &mir.steps {
        let made = match step {
            Step::Loop => {
                open.push(writes.len());
                writes.push(0);
                0
            }
            Step::EndLoop => open.pop().map_or(0, |inner| writes[inner]),
            Step::Code(block) if !open.is_empty() => writes_of(&mir.blocks[block].insts),
            _ => 0,
        };
        open.last().into_iter().for_each(|&inner| writes[inner] |= made);
    }
    writes
}

struct Emitter<'a> {
    processor: &'static Processor,
    places: Places<'a>,
    writer: ControlWriter,
    unacknowledged: Unacknowledged,
    /// Something waits for writes to global memory.
    acknowledges: bool,
}

pub fn build_program(unit: &mut Unit, assignment: &Assignment) -> Result<()> {
    let (mir, processor) = (&unit.mir, unit.processor);
    let mut all = mir.blocks.values().flat_map(|block| &block.insts);
    let acknowledges = all.any(|inst| inst.waits && memory_bit(inst) == 1 << Memory::Global.index());
    let places = Places { mir, assignment };
    let mut emitter = Emitter { processor, places, writer: ControlWriter::default(), unacknowledged: 0, acknowledges };
    if unit.func.signature.convention == CallingConvention::Vertex {
        // The driver's fetch shader loads the vertex's attributes into the registers.
        emitter.writer.push(Control::flow(Opcode::CALL_FS, 0, 0));
    }
    emitter.steps()?;
    let mut program = emitter.writer.finish();
    exports::mark_last_exports(&mut program);
    program.push_end(processor);
    isa::separate_faulty_pushes(&mut program, processor);
    let stack_size = isa::stack_size(&program, processor);
    if stack_size > MAX_STACK_SIZE {
        return Err(unit.error(format!("control flow is nested too deeply for the stack of {}", processor.name)));
    }
    let stage = match unit.func.signature.convention {
        CallingConvention::Vertex => Stage::Vertex,
        CallingConvention::Geometry => Stage::Geometry,
        CallingConvention::Pixel => Stage::Pixel,
        _ => Stage::Compute,
    };
    let kills_pixels = stage == Stage::Pixel
        && mir.blocks.values().flat_map(|block| &block.insts).any(|inst| inst.opcode == Opcode::KILLGT);
    let (gpr_count, lds_bytes, scratch_rows) = (assignment.gpr_count, unit.plan.local_bytes, mir.scratch_rows);
    unit.encoded.resources = Resources { stage, gpr_count, stack_size, kills_pixels, lds_bytes, scratch_rows };
    unit.program = program;
    Ok(())
}

pub fn encode(unit: &mut Unit) -> Result<()> {
    let symbols = unit.func.symbols.values().as_slice();
    unit.encoded = Encoded::new(&unit.program, unit.processor, unit.encoded.resources, symbols, unit.options.lists);
    Ok(())
}

pub fn verify(unit: &Unit) -> Result<()> {
    isa::check_program(&unit.program, unit.processor).map_err(|violation| {
        let message =
            format!("control-flow instruction {}, item {:?}, {}", violation.control, violation.item, violation.reason);
        Error::internal(Location::default(), message)
    })
}

impl Emitter<'_> {
    fn steps(&mut self) -> Result<()> {
        let mir = self.places.mir;
        let mut loop_writes = writes_of_loops(mir).into_iter();
        // A wave may pass over an arm or leave a loop early, and so miss the waits in it.
        let mut outside = Vec::new();
        for &step in &mir.steps {
            match step {
                Step::Code(block) => self.block(&mir.blocks[block].insts)?,
                Step::IfEdge(_) | Step::IfLabel(_) | Step::IfLabelAbove(_) => {
                    outside.push(self.unacknowledged);
                    self.writer.begin_if();
                }
                Step::Else => {
                    self.unacknowledged |= outside.pop().unwrap_or(0);
                    outside.push(self.unacknowledged);
                    self.writer.begin_else();
                }
                Step::Loop => {
                    self.unacknowledged |= loop_writes.next().unwrap_or(0);
                    outside.push(self.unacknowledged);
                    self.writer.begin_loop();
                }
                Step::Break => self.writer.leave_loop(),
                Step::EndIf | Step::EndLoop => {
                    self.unacknowledged |= outside.pop().unwrap_or(0);
                    if step == Step::EndIf { self.writer.end_if() } else { self.writer.end_loop() }
                }
            }
        }
        Ok(())
    }

    fn block(&mut self, insts: &[Inst]) -> Result<()> {
        for clause in insts.chunk_by(|_, next| next.issue != Issue::NewClause) {
            if clause[0].is_alu() {
                self.alu_clause(clause)?;
                continue;
            }
            if clause.iter().any(|inst| self.must_wait(inst)) {
                self.wait();
            }
            for inst in clause {
                match inst.kind {
                    Kind::Fetch(from) => self.fetch(self.places.fetch(inst, from), inst.issue),
                    Kind::Rat { rat } => {
                        _ = self.writer.push(Control::Rat(self.places.rat(inst, rat, self.acknowledges)))
                    }
                    Kind::Memory { base, last } => {
                        self.writer.push(Control::Memory(self.places.scratch_write(inst, base, last)));
                    }
                    Kind::Export { kind, base, swizzle } => {
                        self.writer.push(Control::Export(self.places.export(inst, kind, base, swizzle)));
                    }
                    Kind::Stream { base } => {
                        _ = self.writer.push(Control::Memory(self.places.stream_write(inst, base)))
                    }
                    Kind::Alu(_) | Kind::Wide(_) | Kind::Undefine | Kind::Fence => {}
                }
            }
            self.unacknowledged |= writes_of(clause);
        }
        Ok(())
    }

    fn must_wait(&self, inst: &Inst) -> bool {
        inst.waits && self.unacknowledged & memory_bit(inst) != 0
    }

    fn wait(&mut self) {
        self.writer.push(Control::flow(Opcode::WAIT_ACK, 0, 0));
        self.unacknowledged = 0;
    }

    fn alu_clause(&mut self, insts: &[Inst]) -> Result<()> {
        let fail = |reason: &str| Error::internal(Location::default(), format!("a scheduled instruction {reason}"));
        let mut clause = AluClause::new(Opcode::ALU);
        clause.instructions.reserve(insts.len());
        for insts in insts.chunk_by(|_, next| next.issue == Issue::SameGroup) {
            if self.must_wait(&insts[0]) {
                self.writer.push_alu(std::mem::replace(&mut clause, AluClause::new(Opcode::ALU)));
                self.wait();
            }
            let mut group: ArrayVec<Alu, 5> = insts.iter().map(|inst| self.places.alu(inst)).collect();
            isa::assign_bank_swizzles(&mut group, self.processor).map_err(fail)?;
            clause.locks = clause.locks.with(&group).ok_or_else(|| fail("needs a third lock"))?;
            clause.push_group(&group);
        }
        self.writer.push_alu(clause);
        Ok(())
    }

    fn fetch(&mut self, fetch: Fetch, issue: Issue) {
        let opcode = match self.processor.family {
            Family::R600 | Family::R700 if fetch.opcode.unit() != isa::Unit::Texture => {
                if self.processor.has(Features::VERTEX_CACHE) { Opcode::VTX } else { Opcode::VTX_TC }
            }
            _ => Opcode::TEX,
        };
        match self.writer.last_mut() {
            Some(Control::Fetch(clause)) if issue != Issue::NewClause && clause.opcode == opcode => {
                clause.fetches.push(fetch)
            }
            _ => _ = self.writer.push(Control::Fetch(FetchClause { opcode, fetches: vec![fetch] })),
        }
    }
}
