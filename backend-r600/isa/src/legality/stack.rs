//! The depth of the control-flow stack, and the two bugs of `ALU_PUSH_BEFORE` that depend on it.

use crate::{Control, Family, Features, Opcode, Processor, Program};

/// What is on the stack. Control flow is structured, so each instruction sees one depth however it is reached.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth {
    loops: u32,
    pushes: u32,
    calls: u32,
}

impl Depth {
    /// Moves past an instruction, and returns the depth while it runs.
    pub(super) fn step(&mut self, control: &Control) -> Depth {
        match control.opcode() {
            Some(Opcode::PUSH | Opcode::ALU_PUSH_BEFORE) => self.pushes += 1,
            Some(Opcode::LOOP_START_DX10) => self.loops += 1,
            _ => {}
        }
        let mut during = *self;
        match (control.opcode(), control) {
            (Some(Opcode::POP), &Control::Flow { pop_count, .. }) => self.pop(pop_count.into()),
            (Some(Opcode::ALU_POP_AFTER), _) => self.pop(1),
            (Some(Opcode::ALU_POP2_AFTER), _) => self.pop(2),
            (Some(Opcode::END_LOOP), _) => self.loops = self.loops.saturating_sub(1),
            (Some(Opcode::CALL_FS), _) => during.calls += 1,
            _ => {}
        }
        during
    }

    fn pop(&mut self, count: u32) {
        self.pushes = self.pushes.saturating_sub(count);
    }

    /// With the places that the hardware takes for itself, as Mesa's driver counts them.
    fn elements(self, processor: &Processor) -> u32 {
        let own = self.loops * processor.stack_row_size() + self.pushes + self.calls;
        let has_push = u32::from(self.pushes > 0);
        own + match processor.family {
            Family::R600 | Family::R700 => 2 * has_push,
            Family::Evergreen => has_push,
            Family::Cayman => 2 * u32::from(own > 0) + has_push,
        }
    }

    /// Whether an `ALU_PUSH_BEFORE` that reaches this depth may fail.
    fn may_break_push(self, processor: &Processor) -> bool {
        processor.has(Features::NESTED_LOOP_BUG) && self.loops > 1
            || processor.has(Features::STACK_ROW_BUG) && self.elements(processor) % processor.stack_row_size() <= 1
    }

    /// Whether it is known to: LLVM and Mesa agree, but for the first row, where only Mesa is wary.
    pub(super) fn breaks_push(self, processor: &Processor) -> bool {
        let is_past_first_row = self.pushes >= processor.stack_row_size();
        self.may_break_push(processor) && (is_past_first_row || processor.has(Features::NESTED_LOOP_BUG))
    }
}

fn depths(program: &Program) -> impl Iterator<Item = Depth> {
    program.control.iter().scan(Depth::default(), |depth, control| Some(depth.step(control)))
}

/// The `STACK_SIZE` to declare, which has room for what Mesa's driver found the hardware to need beyond the manual.
pub fn stack_size(program: &Program, processor: &Processor) -> u32 {
    depths(program).map(|depth| depth.elements(processor).div_ceil(4)).max().unwrap_or(0)
}

/// The `STACK_SIZE` below which the stack overflows by the manual's own count.
pub fn least_stack_size(program: &Program, processor: &Processor) -> u32 {
    let rows = |depth: Depth| depth.loops + (depth.pushes + depth.calls).div_ceil(processor.stack_row_size());
    depths(program).map(rows).max().unwrap_or(0)
}

/// Replaces each `ALU_PUSH_BEFORE` that a stack bug may break with a `PUSH` and a plain `ALU`.
pub fn separate_faulty_pushes(program: &mut Program, processor: &Processor) {
    let is_faulty = |(control, depth): (&Control, Depth)| {
        control.opcode() == Some(Opcode::ALU_PUSH_BEFORE) && depth.may_break_push(processor)
    };
    let faulty: Vec<u32> = (0..)
        .zip(program.control.iter().zip(depths(program)))
        .filter_map(|(index, step)| is_faulty(step).then_some(index))
        .collect();
    if faulty.is_empty() {
        return;
    }
    for (index, mut control) in (0..).zip(std::mem::take(&mut program.control)) {
        match &mut control {
            Control::Alu(clause) if faulty.binary_search(&index).is_ok() => {
                clause.opcode = Opcode::ALU;
                program.control.push(Control::flow(Opcode::PUSH, program.control.len() as u32 + 1, 0));
            }
            Control::Flow { opcode, target, .. } if opcode.has_target() => {
                *target += faulty.partition_point(|inserted| inserted < target) as u32;
            }
            _ => {}
        }
        program.control.push(control);
    }
}
