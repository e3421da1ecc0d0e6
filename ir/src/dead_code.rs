//! Removes the instructions that nothing observable depends on, cycles of phis included.

use crate::{Function, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mark {
    Ahead,
    Passed,
    Live,
}

impl Function {
    pub fn remove_dead_code(&mut self) {
        self.keep_live(Function::is_observable);
    }

    /// Keeps the instructions that `must_stay` names, and all that they read.
    pub fn keep_live(&mut self, must_stay: impl Fn(&Function, Value) -> bool) {
        let mut marks = self.value_table(Mark::Ahead);
        // Backward, only an operand that comes over a back edge has been passed before it is found to be live.
        let (mut pending, mut dead_count) = (Vec::new(), 0);
        for value in self.insts().rev() {
            if marks[value] != Mark::Live && !must_stay(self, value) {
                (marks[value], dead_count) = (Mark::Passed, dead_count + 1);
                continue;
            }
            marks[value] = Mark::Live;
            let mut next = Some(value);
            while let Some(user) = next {
                for &arg in &self[user].args {
                    if std::mem::replace(&mut marks[arg], Mark::Live) == Mark::Passed {
                        dead_count -= 1;
                        pending.push(arg);
                    }
                }
                next = pending.pop();
            }
        }
        for &block in self.layout.iter().filter(|_| dead_count != 0) {
            self.blocks[block].insts.retain(|&value| marks[value] == Mark::Live);
        }
    }
}
