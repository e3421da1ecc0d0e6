//! Each GCN opcode's formula, made ready to run at its first use.

use crate::lanes::Plan;
use ranchero_gcn_isa::Opcode;
use std::sync::OnceLock;

impl Plan {
    pub fn of(opcode: Opcode, is_clamped: bool) -> Option<&'static Plan> {
        static PLANS: [[OnceLock<Option<Box<Plan>>>; 2]; Opcode::COUNT] = [const { [const { OnceLock::new() }; 2] }; _];
        let plan = &PLANS[usize::from(opcode.0)][usize::from(is_clamped)];
        plan.get_or_init(|| opcode.formula(is_clamped).map(Plan::new).map(Box::new)).as_deref()
    }
}
