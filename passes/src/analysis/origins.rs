//! Follows pointers back through arithmetic, selects and phis to what they all come from.

use cranelift_entity::SecondaryMap;
use ranchero_ir::{Function, Inst, Op, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin<T> {
    /// Undefined, or not reached yet: it agrees with anything.
    Any,
    One(T),
    Mixed,
}

impl<T: Copy + PartialEq> Origin<T> {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Origin::Any, only) | (only, Origin::Any) => only,
            _ if self == other => self,
            _ => Origin::Mixed,
        }
    }

    pub fn known(self) -> Option<T> {
        if let Origin::One(origin) = self { Some(origin) } else { None }
    }
}

/// The operands that a pointer takes its origin from.
pub fn inherited_operands(inst: &Inst) -> &[Value] {
    match inst.op {
        Op::PTRADD | Op::FREEZE => &inst.args[..1],
        Op::SELECT => &inst.args[1..],
        Op::PHI => &inst.args,
        _ => &[],
    }
}

/// `root` gives the origin of each pointer that inherits none, and may look up those found so far.
pub fn origins<T: Copy + PartialEq>(
    func: &Function,
    root: impl Fn(&Inst, &SecondaryMap<Value, Origin<T>>) -> Origin<T>,
) -> SecondaryMap<Value, Origin<T>> {
    /// A longer chain of loop phis than this is given up on, which keeps the analysis linear.
    const MOST_SWEEPS: usize = 16;
    let pointers: Vec<Value> = func.insts().filter(|&value| func[value].ty.is_pointer()).collect();
    let mut origins = func.value_table(Origin::Any);
    let has_phis = pointers.iter().any(|&pointer| func[pointer].op == Op::PHI);
    for sweep in 1.. {
        let mut has_changed = false;
        for &pointer in &pointers {
            let inst = &func[pointer];
            let of = |&operand: &Value| match func[operand].op {
                Op::CONST => Origin::Mixed,
                _ => origins[operand],
            };
            let origin = match inherited_operands(inst) {
                _ if inst.ty.is_vector() || sweep > MOST_SWEEPS && inst.op == Op::PHI => Origin::Mixed,
                [] => root(inst, &origins),
                operands => operands.iter().map(of).fold(Origin::Any, Origin::join),
            };
            has_changed |= std::mem::replace(&mut origins[pointer], origin) != origin;
        }
        if !has_changed || !has_phis {
            break;
        }
    }
    origins
}
