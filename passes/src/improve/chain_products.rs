//! Unrolled loops compute `(i + 1) * s + b`, `(i + 2) * s + b` and so on. Within a block, this pass gets each of them
//! from the one before by a single addition.

use crate::analysis::linear_form::{Extension, Step};
use ranchero_ir::{Block, Flags, Function, Inst, Op, Result, Rewrite, Type, Value};
use rustc_hash::FxHashMap;

/// The value `(index + offset) * stride * scale + addend`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    index: Value,
    stride: Value,
    scale: u64,
    addend: Option<Value>,
}

/// The latest value of a shape.
#[derive(Clone, Copy)]
struct Link {
    value: Value,
    offset: i64,
    block: Block,
    /// The distance from the link before.
    step: i64,
}

pub fn chain_products(func: &mut Function) -> Result<()> {
    let is_product =
        |value: Value| func[value].op == Op::MUL && func[value].args.iter().all(|&arg| func[arg].op != Op::CONST);
    if !func.insts().any(|value| is_product(value) && func[value].args.iter().any(|&arg| split(func, arg).1 != 0)) {
        return Ok(());
    }
    let uses = func.use_counts();
    let mut links = FxHashMap::<Shape, Link>::default();
    // A product that only a sum or a constant shift reads is left for that, which then needs no product at all.
    let mut is_inner = func.value_table(false);
    for outer in func.insts().filter(|&value| func[value].op == Op::ADD || scaled_product(func, value).is_some()) {
        if func[outer].op != Op::MUL {
            func[outer].args.iter().for_each(|&arg| is_inner[arg] = uses[arg] == 1);
        }
    }
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        let own_product =
            |value: Value| scaled_product(b.func, value).filter(|&(product, _)| product == value || is_inner[product]);
        let in_sum =
            |term: Value, addend| own_product(term).filter(|_| is_inner[term]).map(|product| (product, Some(addend)));
        let found = match (inst.op, &inst.args[..]) {
            _ if !matches!(inst.ty, Type::I32 | Type::I64) => None,
            (Op::ADD, &[left, right]) => in_sum(left, right).or_else(|| in_sum(right, left)),
            _ => own_product(value).filter(|_| !is_inner[value]).map(|product| (product, None)),
        };
        let Some(((product, scale), addend)) = found else { return Ok(Rewrite::Keep) };
        let factors = [b.func[product].args[0], b.func[product].args[1]];
        if factors.iter().any(|&factor| b.func[factor].op == Op::CONST) {
            return Ok(Rewrite::Keep);
        }
        let mut is_chained = false;
        for [factor, stride] in [factors, [factors[1], factors[0]]] {
            let (index, offset) = split(b.func, factor);
            let link = links.entry(Shape { index, stride, scale, addend }).or_insert(Link {
                value,
                offset,
                block: b.block,
                step: 0,
            });
            let step = if link.block == b.block { offset.wrapping_sub(link.offset) } else { 0 };
            // Any other step takes a product of its own, which pays only when it is shared.
            if step != 0
                && (step.unsigned_abs().is_power_of_two() || step == link.step)
                && !is_chained
                && link.value != value
            {
                let distance = b.binary_constant(Op::MUL, stride, step.unsigned_abs().wrapping_mul(scale));
                drop_promises(b.func, link.value, 4);
                let op = if step < 0 { Op::SUB } else { Op::ADD };
                b.func[value] = Inst::new(op, b.func[value].ty, &[link.value, distance], b.location);
                is_chained = true;
            }
            *link = Link { value, offset, block: b.block, step };
        }
        Ok(Rewrite::Keep)
    })
}

/// A product, or one that is shifted left by a constant, with that as a factor.
fn scaled_product(func: &Function, value: Value) -> Option<(Value, u64)> {
    match (func[value].op, &func[value].args[..]) {
        (Op::MUL, _) => Some((value, 1)),
        (Op::SHL, &[product, amount]) if func[product].op == Op::MUL => {
            Some((product, 1 << func.as_constant(amount).filter(|&amount| amount < 32)?))
        }
        _ => None,
    }
}

/// A value as another plus a constant.
fn split(func: &Function, value: Value) -> (Value, i64) {
    match Extension::None.step(func, value).0 {
        Step::Sum(left, right, sign) => {
            func.as_signed_constant(right).map_or((value, 0), |offset| (left, offset.wrapping_mul(sign)))
        }
        _ => (value, 0),
    }
}

/// The link may overflow where the next one does not, and must not pass poison on. Its sum, shift, product and index are
/// at most `depth` deep.
fn drop_promises(func: &mut Function, value: Value, depth: u32) {
    if depth > 0 && matches!(func[value].op, Op::ADD | Op::SUB | Op::MUL | Op::SHL) {
        func[value].flags = Flags::empty();
        func[value].args.clone().into_iter().for_each(|arg| drop_promises(func, arg, depth - 1));
    }
}
