//! Checks that a function is well-formed SSA. It runs between passes; a failure is the compiler's fault.

use crate::{Block, Dominators, Effect, Error, Function, Inst, MachineNames, Op, Result, Type, Value};

pub fn verify(func: &Function, machine: &dyn MachineNames) -> Result<()> {
    verify_selected(func, machine)?;
    match func.insts().find(|&value| !is_well_typed(func, &func[value])) {
        Some(value) => {
            let text = func.inst_text(value, machine);
            Err(Error::internal(func[value].location, format!("the operands' types or number are wrong: {text}")))
        }
        None => Ok(()),
    }
}

/// All but the types: selection gives registers other types than the values that they hold.
pub fn verify_selected(func: &Function, machine: &dyn MachineNames) -> Result<()> {
    let fail = |value: Value, problem: &str| {
        Err(Error::internal(func[value].location, format!("{problem}: {}", func.inst_text(value, machine))))
    };
    let mut places = func.value_table(None);
    let mut positions = func.block_table(None);
    for (position, &block) in func.layout.iter().enumerate() {
        positions[block] = Some(position);
        for (index, &value) in func[block].insts.iter().enumerate() {
            if places[value].replace((block, index)).is_some() || func[value].op.is_floating() {
                return fail(value, "placed twice, or a constant in a block");
            }
        }
    }
    for &block in &func.layout {
        let Some(&last) = func[block].insts.last() else {
            return Err(Error::internal(Default::default(), "a block is empty"));
        };
        if let Some(problem) = edge_problem(func, block, |other| positions[other]) {
            return fail(last, problem);
        }
    }
    let dominators = Dominators::new(func);
    for &block in &func.layout {
        let data = &func[block];
        for (index, &value) in data.insts.iter().enumerate() {
            let inst = &func[value];
            let is_phi = inst.op == Op::PHI;
            if (inst.op.effect() == Effect::Terminator) != (index + 1 == data.insts.len()) {
                return fail(value, "a block ends with its one terminator");
            }
            if is_phi && (index > 0 && func[data.insts[index - 1]].op != Op::PHI) {
                return fail(value, "a phi comes after another instruction");
            }
            if is_phi && inst.args.len() != data.predecessors.len() {
                return fail(value, "a phi disagrees with the predecessors");
            }
            for (operand, &arg) in inst.args.iter().enumerate().filter(|(_, arg)| !func[**arg].op.is_floating()) {
                let is_available = places[arg].is_some_and(|(home, at)| match is_phi {
                    true => dominators.dominates(home, data.predecessors[operand]),
                    false if home == block => at < index,
                    false => dominators.dominates(home, block),
                });
                if !is_available {
                    return fail(value, "an operand's definition does not dominate its use");
                }
            }
        }
    }
    Ok(())
}

fn edge_problem(func: &Function, block: Block, position: impl Fn(Block) -> Option<usize>) -> Option<&'static str> {
    let (data, last) = (&func[block], &func[func.terminator(block)]);
    let has_right_count = match last.op {
        Op::JUMP => data.successors.len() == 1,
        Op::BRANCH => data.successors.len() == 2 && data.successors[0] != data.successors[1],
        Op::SWITCH => data.successors.len() == last.args.len(),
        _ => data.successors.is_empty(),
    };
    let is_listed_once = |to: Block| func[to].predecessors.iter().filter(|&&other| other == block).count() == 1;
    let leads_here = |from: Block| position(from).is_some() && func[from].successors.contains(&block);
    if !has_right_count {
        Some("the terminator disagrees with the successors")
    } else if !data.successors.iter().all(|&to| position(to).is_some() && is_listed_once(to)) {
        Some("a successor is not in the layout, or does not list this block once")
    } else if !data.predecessors.iter().all(|&from| leads_here(from)) {
        Some("a predecessor does not lead here")
    } else if data.predecessors.iter().any(|&from| position(from) < position(block)) == (block == func.entry()) {
        Some("the layout is no reverse post-order")
    } else if block == func.entry() && !data.predecessors.is_empty() {
        Some("the entry has a predecessor")
    } else {
        None
    }
}

fn is_well_typed(func: &Function, inst: &Inst) -> bool {
    let types: Vec<Type> = inst.args.iter().map(|&arg| func[arg].ty).collect();
    let ty = inst.ty;
    let all_same = |count: usize| types.len() == count && types.iter().all(|&other| other == ty);
    let is_between = |first: Op, last: Op| (first..=last).contains(&inst.op);
    match (inst.op, &types[..]) {
        (Op::PHI, _) => types.iter().all(|other| other.dword_count() == ty.dword_count()),
        (Op::SELECT, &[condition, a, b]) => condition.element() == Type::I1 && a == ty && b == ty,
        (Op::SHL | Op::LSHR | Op::ASHR, &[value, amount]) => value == ty && (amount == ty || amount == Type::I32),
        (Op::FSHL | Op::FSHR | Op::FMA | Op::FMULADD, _) => all_same(3),
        (Op::ABS | Op::FNEG | Op::FABS | Op::CANONICALIZE | Op::FREEZE, _) => all_same(1),
        _ if is_between(Op::CTPOP, Op::BITREVERSE) || is_between(Op::SQRT, Op::ROUND) => all_same(1),
        _ if is_between(Op::ADD, Op::SSUB_SAT) => all_same(2) && ty.is_int(),
        _ if is_between(Op::FADD, Op::MAXIMUM) => all_same(2) && ty.is_float(),
        (_, &[a, b]) if is_between(Op::EQ, Op::FUNO) => a == b && ty == a.with_element(Type::I1),
        (Op::TRUNC | Op::FPTRUNC, &[from]) => from.bits() > ty.bits() && from.lanes() == ty.lanes(),
        (Op::ZEXT | Op::SEXT | Op::ANYEXT | Op::FPEXT, &[from]) => {
            from.bits() < ty.bits() && from.lanes() == ty.lanes()
        }
        (Op::BITCAST, &[from]) => from.bits() == ty.bits(),
        (Op::PTRADD, &[base, bytes]) => base == ty && bytes == ty.as_int(),
        (Op::PAIR, _) => ty == Type::I64 && types == [Type::I32; 2],
        (Op::HIGH, _) => ty == Type::I32 && types == [Type::I64],
        (Op::BUILD, _) => types.len() == ty.lanes() as usize && types.iter().all(|&lane| lane == ty.element()),
        (Op::EXTRACT, &[vector, Type::I32]) => vector.is_vector() && vector.element() == ty,
        (Op::INSERT, &[vector, lane, Type::I32]) => vector == ty && lane == ty.element(),
        (Op::BRANCH, _) => types == [Type::I1],
        (Op::SELECT | Op::BITCAST | Op::PTRADD | Op::EXTRACT | Op::INSERT, _) => false,
        _ => !is_between(Op::EQ, Op::FUNO) && !is_between(Op::TRUNC, Op::FPEXT),
    }
}
