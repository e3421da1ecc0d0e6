//! Writes the control-flow program. Neighbouring ALU clauses join, pops fold into the clause or the pop before them,
//! and an `if` whose arms are a few ALU groups becomes predicated code in the clause of its test.

use ranchero_r600_isa::{AluClause, Control, Opcode, OpcodeFlags, Predicate, Program};

/// The most groups that every wave runs through, rather than jump over.
const MAX_PREDICATED_GROUPS: usize = 6;
const MAX_POP_COUNT: u8 = 7;

enum Open {
    /// The places of its `JUMP` and its `ELSE`, and the jumps that land on the latter.
    If {
        jump: usize,
        otherwise: Option<(usize, Vec<usize>)>,
    },
    Loop {
        start: usize,
        breaks: Vec<usize>,
    },
}

#[derive(Default)]
pub struct ControlWriter {
    control: Vec<Control>,
    open: Vec<Open>,
    /// The jumps that pop as they go to the end of the program so far.
    landing: Vec<usize>,
}

/// Appends `next` to the clause, if the limits allow it.
fn join(clause: &mut AluClause, next: &AluClause) -> bool {
    let is_delayed =
        |alu: &ranchero_r600_isa::Alu| alu.destination.relative || alu.opcode.flags().contains(OpcodeFlags::KILLS);
    let must_end = clause.instructions.iter().rev().take(5).any(is_delayed);
    let count = clause.instructions.len() + next.instructions.len();
    let fits = !must_end && count <= AluClause::SIZE_LIMIT && clause.size() + next.size() <= AluClause::SIZE_LIMIT;
    let Some(locks) = fits.then(|| clause.locks.with(&next.instructions)).flatten() else { return false };
    clause.locks = locks;
    clause.instructions.extend_from_slice(&next.instructions);
    true
}

fn may_predicate(clause: &AluClause) -> bool {
    let keeps_state =
        OpcodeFlags::SETS_PREDICATE | OpcodeFlags::SETS_ADDRESS | OpcodeFlags::RETURNS | OpcodeFlags::KILLS;
    let is_plain = |opcode: Opcode| !opcode.flags().intersects(keeps_state) && opcode != Opcode::GROUP_BARRIER;
    clause.opcode == Opcode::ALU && clause.instructions.iter().all(|alu| is_plain(alu.opcode))
}

impl ControlWriter {
    pub fn push(&mut self, control: Control) -> usize {
        self.landing.clear();
        self.control.push(control);
        self.control.len() - 1
    }

    pub fn last_mut(&mut self) -> Option<&mut Control> {
        self.control.last_mut()
    }

    pub fn push_alu(&mut self, clause: AluClause) {
        let is_joined = match self.control.last_mut() {
            _ if clause.instructions.is_empty() => true,
            Some(Control::Alu(last)) => last.opcode == Opcode::ALU && join(last, &clause),
            _ => false,
        };
        if !is_joined {
            self.push(Control::Alu(clause));
        }
    }

    /// The last clause ends with the test.
    pub fn begin_if(&mut self) {
        if let Some(Control::Alu(test)) = self.control.last_mut() {
            test.opcode = Opcode::ALU_PUSH_BEFORE;
        }
        let jump = self.push(Control::flow(Opcode::JUMP, 0, 1));
        self.open.push(Open::If { jump, otherwise: None });
    }

    pub fn begin_else(&mut self) {
        let landing = std::mem::take(&mut self.landing);
        let place = self.push(Control::flow(Opcode::ELSE, 0, 1));
        if let Some(Open::If { jump, otherwise }) = self.open.last_mut() {
            self.control[*jump] = Control::flow(Opcode::JUMP, place as u32, 0);
            *otherwise = Some((place, landing));
        }
    }

    pub fn end_if(&mut self) {
        let Some(Open::If { jump, mut otherwise }) = self.open.pop() else { return };
        if let Some((_, landing)) = otherwise.take_if(|(place, _)| *place + 1 == self.control.len()) {
            self.control.pop();
            (self.control[jump], self.landing) = (Control::flow(Opcode::JUMP, 0, 1), landing);
        }
        if self.try_predicate(jump) {
            return;
        }
        if self.try_pop_in_last() {
            for &inner in &self.landing {
                if let Control::Flow { pop_count, .. } = &mut self.control[inner] {
                    *pop_count += 1;
                }
            }
        } else {
            self.push(Control::flow(Opcode::POP, self.control.len() as u32 + 1, 1));
        }
        let last = otherwise.map_or(jump, |(place, _)| place);
        self.set_target(last, self.control.len());
        self.landing.push(last);
    }

    fn try_pop_in_last(&mut self) -> bool {
        match self.control.last_mut() {
            Some(Control::Alu(AluClause { opcode: opcode @ Opcode::ALU, .. })) => *opcode = Opcode::ALU_POP_AFTER,
            Some(Control::Alu(AluClause { opcode: opcode @ Opcode::ALU_POP_AFTER, .. })) => {
                *opcode = Opcode::ALU_POP2_AFTER
            }
            Some(Control::Flow { opcode: Opcode::POP, pop_count: count @ ..MAX_POP_COUNT, .. }) => *count += 1,
            _ => return false,
        }
        true
    }

    fn try_predicate(&mut self, jump: usize) -> bool {
        let (arms, Control::Alu(test)) = (&self.control[jump + 1..], &self.control[jump - 1]) else { return false };
        let groups = |control: &Control| match control {
            Control::Alu(clause) if may_predicate(clause) => Some(clause.groups().count()),
            _ => (control.opcode() == Some(Opcode::ELSE)).then_some(0),
        };
        if arms.len() > 3
            || arms.iter().map(groups).sum::<Option<usize>>().is_none_or(|count| count > MAX_PREDICATED_GROUPS)
        {
            return false;
        }
        let (mut joined, mut predicate) = (AluClause { opcode: Opcode::ALU, ..test.clone() }, Predicate::IfSet);
        joined.instructions.iter_mut().for_each(|alu| alu.update_exec_mask = false);
        for arm in arms {
            let Control::Alu(arm) = arm else {
                predicate = Predicate::IfClear;
                continue;
            };
            let start = joined.instructions.len();
            if !join(&mut joined, arm) {
                return false;
            }
            joined.instructions[start..].iter_mut().for_each(|alu| alu.predicate = predicate);
        }
        self.control.truncate(jump - 1);
        self.push(Control::Alu(joined));
        true
    }

    pub fn begin_loop(&mut self) {
        let start = self.push(Control::flow(Opcode::LOOP_START_DX10, 0, 0));
        self.open.push(Open::Loop { start, breaks: Vec::new() });
    }

    pub fn leave_loop(&mut self) {
        let place = self.push(Control::flow(Opcode::LOOP_BREAK, 0, 0));
        if let Some(Open::Loop { breaks, .. }) = self.open.iter_mut().rfind(|open| matches!(open, Open::Loop { .. })) {
            breaks.push(place);
        }
    }

    pub fn end_loop(&mut self) {
        let Some(Open::Loop { start, breaks }) = self.open.pop() else { return };
        let end = self.push(Control::flow(Opcode::END_LOOP, start as u32 + 1, 0));
        self.set_target(start, end + 1);
        breaks.into_iter().for_each(|place| self.set_target(place, end));
    }

    fn set_target(&mut self, place: usize, to: usize) {
        if let Control::Flow { target, .. } = &mut self.control[place] {
            *target = to as u32;
        }
    }

    pub fn finish(self) -> Program {
        Program { control: self.control }
    }
}
