//! Computes only as many bits as are used. Rules do this for one user; these passes see all users, and through phis.

use crate::analysis::demanded_bits::DemandedBits;
use crate::analysis::divergence::Divergence;
use crate::edit::{BrokenPhis, Replacements, mentions};
use ranchero_ir::{Access, Args, Builder, Function, Inst, Op, Result, Rewrite, Type, Value};

/// Does 64-bit operations and loads in 32 bits where no use reads the upper half, and drops masks that clear only
/// bits that nothing reads.
pub fn narrow_arithmetic(func: &mut Function) -> Result<()> {
    if !mentions(func, |inst| matches!(inst.op, Op::TRUNC | Op::AND)) {
        return Ok(());
    }
    let demands = DemandedBits::new(func);
    let mut is_changed = func.value_table(false);
    let mut has_changed = false;
    for value in func.insts() {
        is_changed[value] = can_narrow(func, value, demands.of(func, value));
        has_changed |= is_changed[value];
    }
    if !has_changed {
        return Ok(());
    }
    let is_narrowed = is_changed.clone();
    demands.drop_broken_promises(func, &mut is_changed);
    let (mut halves, mut phis) = (Replacements::new(), BrokenPhis::default());
    let mut late_extensions = Vec::new();
    func.rewrite(|b, value| {
        if b.func[value].op != Op::PHI {
            b.func.blocks[b.block].insts.append(&mut late_extensions);
        }
        let inst = &b.func[value];
        if !is_narrowed[value] {
            let half = (inst.op == Op::TRUNC && inst.ty == Type::I32).then(|| halves[inst.args[0]].expand()).flatten();
            return Ok(half.map_or(Rewrite::Keep, Rewrite::Replace));
        }
        let half = match inst.op {
            _ if inst.ty == Type::I32 => return Ok(Rewrite::Replace(inst.args[0])),
            Op::PHI => phis.break_up(b, value, [Type::I32])[0],
            Op::LOAD => b.memory(Op::LOAD, Type::I32, &[inst.args[0]], Access { bytes: 4, ..*b.func.access(value) }),
            op => {
                let args: Args = inst.args.clone().into_iter().map(|arg| low_half(b, &halves, arg)).collect();
                b.op(op, Type::I32, &args)
            }
        };
        // Users that are not narrowed read the old value, which becomes an extension of the half.
        halves[value] = half.into();
        if b.func[value].op == Op::PHI {
            let extension = b.op(Op::ZEXT, Type::I64, &[half]);
            late_extensions.extend(b.func.blocks[b.block].insts.pop());
            halves[extension] = half.into();
            return Ok(Rewrite::Replace(extension));
        }
        b.func[value] = Inst::new(Op::ZEXT, Type::I64, &[half], b.location);
        Ok(Rewrite::Keep)
    })?;
    phis.complete(func, |b, operand| [low_half(b, &halves, operand)].into_iter().collect());
    func.remove_dead_code();
    Ok(())
}

fn can_narrow(func: &Function, value: Value, demand: u64) -> bool {
    let inst = &func[value];
    match (inst.ty, inst.op) {
        (Type::I32, Op::AND) => func.as_constant(inst.args[1]).is_some_and(|mask| demand & !mask == 0),
        (Type::I64, _) if demand >> 32 != 0 => false,
        (Type::I64, Op::ADD | Op::SUB | Op::MUL | Op::OR | Op::XOR | Op::SELECT | Op::PHI | Op::FREEZE | Op::AND) => {
            true
        }
        (Type::I64, Op::SHL) => func.as_constant(inst.args[1]).is_some_and(|amount| amount < 32),
        (Type::I64, Op::LOAD) => func.access(value).is_plain(),
        _ => false,
    }
}

fn low_half(b: &mut Builder, halves: &Replacements, value: Value) -> Value {
    match halves[value].expand() {
        Some(half) => half,
        None if b.func[value].ty == Type::I64 => b.resize(value, Type::I32, Op::ZEXT),
        None => value,
    }
}

/// Lanes multiply 24 bits four times as fast as 32, and the low 24 bits of the two products agree.
pub fn shorten_products(func: &mut Function, divergence: &Divergence) {
    let is_long =
        |&value: &Value| func[value].op == Op::MUL && func[value].ty == Type::I32 && !divergence.is_uniform(value);
    let mut products: Vec<Value> = func.insts().filter(is_long).collect();
    if products.is_empty() {
        return;
    }
    let demands = DemandedBits::new(func);
    products.retain(|&product| demands.of(func, product) >> 24 == 0);
    if products.is_empty() {
        return;
    }
    let mut is_changed = func.value_table(false);
    for product in products {
        (func[product].op, func[product].flags, is_changed[product]) = (Op::UMUL24, Default::default(), true);
    }
    demands.drop_broken_promises(func, &mut is_changed);
}
