//! Removes the instructions that nothing observable depends on, cycles of phis included.

use crate::{Function, Value};

impl Function {
    pub fn remove_dead_code(&mut self) {
        self.keep_live(Function::is_observable);
    }

    /// Keeps the instructions that `must_stay` names, and all that they read.
    pub fn keep_live(&mut self, must_stay: impl Fn(&Function, Value) -> bool) {
        let mut is_live = self.value_table(false);
        let mut pending: Vec<Value> = self.insts().filter(|&value| must_stay(self, value)).collect();
        pending.iter().for_each(|&value| is_live[value] = true);
        while let Some(value) = pending.pop() {
            pending.extend(self[value].args.iter().filter(|&&arg| !std::mem::replace(&mut is_live[arg], true)));
        }
        for &block in &self.layout {
            self.blocks[block].insts.retain(|&value| is_live[value]);
        }
    }
}
