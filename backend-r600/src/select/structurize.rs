//! Fixes the function's structure before selection, so that the rules see each branch's condition the way round
//! that its `if` needs it, and select the code that notes labels.

use super::pseudo::Pseudo;
use crate::structure::{Step, Structure};
use ranchero_ir::{Block, Builder, Function, Op, Result, Type, Value};

/// Afterwards an `IfEdge` names its branch's first successor, and a branch with no `if` has a constant condition.
pub fn structurize(func: &mut Function) -> Result<Structure> {
    let structure = Structure::new(func)?;
    if func.layout.len() == 1 {
        return Ok(structure);
    }
    for (index, &step) in structure.steps.iter().enumerate() {
        let Step::Code(block) = step else { continue };
        let terminator = func.terminator(block);
        func[block].insts.pop();
        let (location, condition) = (func[terminator].location, func[terminator].args.first().copied());
        let mut b = Builder::new(func, block, location);
        note_label(&mut b, structure.labels[block], condition);
        if let Some(condition) = condition {
            b.func[terminator].args[0] = match structure.steps.get(index + 1) {
                Some(&Step::IfEdge(arm)) => condition_for(&mut b, arm, condition),
                _ => b.func.constant(Type::I1, 1),
            };
        }
        func[block].insts.push(terminator);
    }
    func.remove_dead_code();
    Ok(structure)
}

fn note_label(b: &mut Builder, labels: [Option<u32>; 2], condition: Option<Value>) {
    let label = match (labels.map(|label| label.map(|label| b.i32(label))), condition) {
        ([Some(first), Some(second)], Some(condition)) => b.select(condition, first, second),
        ([Some(only), _] | [_, Some(only)], _) => only,
        _ => return,
    };
    b.op(Pseudo::SetLabel.op(), Type::VOID, &[label]);
}

fn condition_for(b: &mut Builder, arm: Block, condition: Value) -> Value {
    if b.func[b.block].successors[0] == arm {
        return condition;
    }
    b.func[b.block].successors.swap(0, 1);
    b.binary_constant(Op::XOR, condition, 1)
}
