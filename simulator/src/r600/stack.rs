//! The active mask, and the stack that saves it across branches and loops.

use crate::Fault;

enum Frame {
    /// The lanes that were active at a push.
    Push(u64),
    Loop(Loop),
}

#[derive(Clone, Copy, Default)]
struct Loop {
    entered: u64,
    broken: u64,
    continued: u64,
}

pub struct Stack {
    pub active: u64,
    frames: Vec<Frame>,
}

impl Stack {
    pub fn new(active: u64) -> Stack {
        Stack { active, frames: Vec::new() }
    }

    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// The lanes that a break or a continue took out of the innermost loop's iteration. No pop brings them back.
    fn departed(&self) -> u64 {
        let of_loop = |frame: &Frame| if let Frame::Loop(state) = frame { Some(*state) } else { None };
        self.frames.iter().rev().find_map(of_loop).map_or(0, |state| state.broken | state.continued)
    }

    fn saved(&self) -> Result<u64, Fault> {
        match self.frames.last() {
            Some(Frame::Push(saved)) => Ok(saved & !self.departed()),
            _ => Err("finds no pushed mask on the stack".into()),
        }
    }

    pub fn push(&mut self) {
        self.frames.push(Frame::Push(self.active));
    }

    pub fn pop(&mut self, count: u8) -> Result<(), Fault> {
        for _ in 0..count {
            self.active = self.saved()?;
            self.frames.pop();
        }
        Ok(())
    }

    pub fn invert(&mut self) -> Result<(), Fault> {
        self.active = self.saved()? & !self.active;
        Ok(())
    }

    pub fn enter_loop(&mut self) {
        self.frames.push(Frame::Loop(Loop { entered: self.active, ..Loop::default() }));
    }

    /// Takes the active lanes out of the iteration, or of the loop. If no lane is left in the iteration, pops back to
    /// the loop and returns true.
    pub fn depart(&mut self, is_break: bool) -> Result<bool, Fault> {
        for (depth, frame) in self.frames.iter_mut().enumerate().rev() {
            if let Frame::Loop(state) = frame {
                *if is_break { &mut state.broken } else { &mut state.continued } |= std::mem::take(&mut self.active);
                let is_empty = state.entered & !(state.broken | state.continued) == 0;
                if is_empty {
                    self.frames.truncate(depth + 1);
                }
                return Ok(is_empty);
            }
        }
        Err("is in no loop".into())
    }

    /// Returns whether the loop goes round again.
    pub fn end_iteration(&mut self) -> Result<bool, Fault> {
        let Some(Frame::Loop(state)) = self.frames.last_mut() else {
            return Err("finds no loop on top of the stack".into());
        };
        self.active |= std::mem::take(&mut state.continued);
        let repeats = self.active != 0;
        if !repeats {
            self.active = state.entered;
            self.frames.pop();
        }
        Ok(repeats)
    }
}
