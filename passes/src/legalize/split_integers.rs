//! Splits integers wider than the target's widest into limbs of that width. Their widths are multiples of it, and
//! the harder operations on them are expanded already. Intrinsics get such integers as tuples of dwords.

use super::expand_wide_arithmetic::is_wide;
use crate::bit_fields::{build_dwords, read_field, reinterpret, scalar_to_dwords, shift};
use crate::edit::{BrokenPhis, Values, check_size, mentions};
use crate::target::Target;
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Builder, Flags, Function, Inst, Op, Result, Rewrite, Type, Value};

pub fn split_integers(func: &mut Function, target: &dyn Target) -> Result<()> {
    let bits = target.widest_integer();
    if !mentions(func, |inst| is_wide(inst.ty, bits)) {
        return Ok(());
    }
    let ty = Type::int(bits);
    let mut limbs = Limbs { ty, zero: func.constant(ty, 0), limbs: Vec::new(), starts: func.value_table(0) };
    let mut phis = BrokenPhis::default();
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        let is_split = is_wide(inst.ty, bits);
        if !is_split && !inst.args.iter().any(|&arg| is_wide(b.func[arg].ty, bits)) {
            return Ok(Rewrite::Keep);
        }
        check_size(b)?;
        let result = match inst.op {
            Op::PHI => phis.break_up(b, value, std::iter::repeat_n(ty, limbs.count(inst.ty))),
            _ => limbs.split(b, inst.clone()),
        };
        if !is_split {
            return Ok(Rewrite::Replace(result[0]));
        }
        limbs.starts[value] = limbs.limbs.len() as u32;
        limbs.limbs.extend(result);
        Ok(Rewrite::Remove)
    })?;
    phis.complete(func, |b, operand| limbs.of(b, operand));
    Ok(())
}

struct Limbs {
    ty: Type,
    zero: Value,
    /// Each value's limbs, lowest first.
    limbs: Vec<Value>,
    starts: SecondaryMap<Value, u32>,
}

fn only(value: Value) -> Values {
    Values::from_slice(&[value])
}

impl Limbs {
    fn count(&self, ty: Type) -> usize {
        (ty.bits() / self.ty.bits()) as usize
    }

    /// A value that is not wide is its own one limb.
    fn of(&self, b: &mut Builder, value: Value) -> Values {
        let Inst { op, ty, imm, .. } = b.func[value];
        match op {
            _ if !is_wide(ty, self.ty.bits()) => only(value),
            Op::UNDEF => Values::from_elem(b.func.undef(self.ty), self.count(ty)),
            Op::CONST => [imm, imm >> 32].iter().map(|&bits| b.func.constant(self.ty, bits)).collect(),
            _ => Values::from_slice(&self.limbs[self.starts[value] as usize..][..self.count(ty)]),
        }
    }

    /// Most limbs of extended and shifted values are zero, so this leaves out what a zero makes trivial.
    fn binary(&self, b: &mut Builder, op: Op, left: Value, right: Value) -> Value {
        match op {
            Op::AND | Op::MUL | Op::UMULHI if left == self.zero || right == self.zero => self.zero,
            Op::OR | Op::XOR | Op::ADD | Op::SUB if right == self.zero => left,
            Op::OR | Op::XOR | Op::ADD if left == self.zero => right,
            Op::SHL | Op::LSHR | Op::ASHR if left == self.zero => self.zero,
            _ => b.binary(op, left, right),
        }
    }

    fn sign_of(&self, b: &mut Builder, limb: Value) -> Value {
        match b.func.as_signed_constant(limb) {
            Some(constant) => b.func.constant(self.ty, (constant >> 63) as u64),
            None => shift(b, Op::ASHR, limb, self.ty.bits() - 1),
        }
    }

    fn split(&self, b: &mut Builder, inst: Inst) -> Values {
        let (op, count) = (inst.op, self.count(inst.ty));
        let mut operands = inst.args.iter().take(3).map(|&arg| self.of(b, arg));
        let [mut x, y, z] = std::array::from_fn(|_| operands.next().unwrap_or_default());
        match op {
            Op::AND | Op::OR | Op::XOR => x.iter().zip(y).map(|(&x, y)| self.binary(b, op, x, y)).collect(),
            Op::SELECT => y.iter().zip(z).map(|(&y, z)| if y == z { y } else { b.select(x[0], y, z) }).collect(),
            Op::FREEZE => x.iter().map(|&limb| b.op(op, self.ty, &[limb])).collect(),
            Op::BSWAP | Op::BITREVERSE => x.iter().rev().map(|&limb| b.op(op, self.ty, &[limb])).collect(),
            Op::ADD | Op::SUB => {
                self.accumulate(b, op, &mut x, &y);
                x
            }
            Op::MUL => self.multiply(b, &x, &y, count),
            Op::UMULHI => Values::from_slice(&self.multiply(b, &x, &y, 2 * count)[count..]),
            Op::SHL | Op::LSHR | Op::ASHR => self.shift(b, op, x, y[0]),
            Op::CTPOP | Op::CTLZ | Op::CTTZ => {
                let mut result = Values::from_elem(self.zero, count);
                result[0] = self.count_bits(b, op, x);
                result
            }
            _ if op.is_integer_comparison() => only(self.compare(b, op, &x, &y)),
            Op::TRUNC if count > 1 => Values::from_slice(&x[..count]),
            Op::TRUNC => only(b.resize(x[0], inst.ty, Op::ZEXT)),
            Op::ZEXT | Op::SEXT | Op::ANYEXT => {
                x[0] = b.resize(x[0], self.ty, op);
                let fill = if op == Op::SEXT { self.sign_of(b, x[x.len() - 1]) } else { self.zero };
                x.resize(count, fill);
                x
            }
            Op::PAIR => Values::from_slice(&inst.args),
            Op::HIGH => only(x[1]),
            Op::BITCAST if b.func[inst.args[0]].ty == inst.ty => x,
            _ => self.through_tuples(b, inst),
        }
    }

    fn through_tuples(&self, b: &mut Builder, mut inst: Inst) -> Values {
        for arg in &mut inst.args {
            if is_wide(b.func[*arg].ty, self.ty.bits()) {
                let limbs = self.of(b, *arg);
                let dwords: Values = limbs.iter().flat_map(|&limb| scalar_to_dwords(b, limb, Op::ANYEXT)).collect();
                *arg = build_dwords(b, &dwords);
            }
        }
        let (ty, is_split) = (inst.ty, is_wide(inst.ty, self.ty.bits()));
        if is_split {
            inst.ty = Type::dwords(ty.dword_count());
        }
        let result = if inst.op == Op::BITCAST { reinterpret(b, inst.args[0], inst.ty) } else { b.push(inst) };
        if !is_split {
            return only(result);
        }
        let dwords: Values = (0..ty.dword_count()).map(|index| b.extract(result, index)).collect();
        (0..ty.bits()).step_by(self.ty.bits() as usize).map(|offset| read_field(b, &dwords, offset, self.ty)).collect()
    }

    /// One limb's sum or difference, and its carry or borrow as a limb.
    fn with_carry(&self, b: &mut Builder, op: Op, left: Value, right: Value) -> (Value, Value) {
        let result = self.binary(b, op, left, right);
        if right == self.zero || left == self.zero && op == Op::ADD {
            return (result, self.zero);
        }
        let carries = if op == Op::ADD { b.compare(Op::ULT, result, left) } else { b.compare(Op::ULT, left, right) };
        (result, b.op(Op::ZEXT, self.ty, &[carries]))
    }

    fn accumulate(&self, b: &mut Builder, op: Op, total: &mut [Value], operand: &[Value]) {
        let mut carry = self.zero;
        for (limb, &other) in total.iter_mut().zip(operand) {
            let (partial, first) = self.with_carry(b, op, *limb, other);
            let (result, second) = self.with_carry(b, op, partial, carry);
            (*limb, carry) = (result, self.binary(b, Op::OR, first, second));
        }
    }

    /// The lowest `count` limbs of the product.
    fn multiply(&self, b: &mut Builder, x: &[Value], y: &[Value], count: usize) -> Values {
        if count == 2 && self.is_sign_extended(b.func, x) && self.is_sign_extended(b.func, y) {
            return [Op::MUL, Op::SMULHI].iter().map(|&op| b.binary(op, x[0], y[0])).collect();
        }
        let mut total = Values::from_elem(self.zero, count);
        for (row, &left) in x.iter().enumerate() {
            let mut carry = self.zero;
            for (limb, &right) in total[row..].iter_mut().zip(y) {
                let (low, high) = (self.binary(b, Op::MUL, left, right), self.binary(b, Op::UMULHI, left, right));
                let (partial, first) = self.with_carry(b, Op::ADD, low, *limb);
                let (sum, second) = self.with_carry(b, Op::ADD, partial, carry);
                let high = self.binary(b, Op::ADD, high, first);
                (*limb, carry) = (sum, self.binary(b, Op::ADD, high, second));
            }
            total.get_mut(row + y.len()).into_iter().for_each(|limb| *limb = carry);
        }
        total
    }

    fn is_sign_extended(&self, func: &Function, limbs: &[Value]) -> bool {
        let high = &func[limbs[1]];
        match (func.as_signed_constant(limbs[0]), func.as_signed_constant(limbs[1])) {
            (Some(low), Some(high)) => low >> 63 == high,
            _ => {
                high.op == Op::ASHR
                    && high.args[0] == limbs[0]
                    && func.as_constant(high.args[1]) == Some(u64::from(self.ty.bits()) - 1)
            }
        }
    }

    fn shift(&self, b: &mut Builder, op: Op, mut x: Values, amount: Value) -> Values {
        let bits = self.ty.bits();
        let fill = if op == Op::ASHR { self.sign_of(b, x[x.len() - 1]) } else { self.zero };
        // Reversed, a left shift also moves limbs toward the front.
        if op == Op::SHL {
            x.reverse();
        }
        let constant = b.func.as_constant(amount);
        let within = match constant {
            Some(amount) => b.i32(amount as u32 % bits),
            None => b.binary_constant(Op::AND, amount, u64::from(bits) - 1),
        };
        if b.func.as_constant(within) != Some(0) {
            let wide_amount = b.resize(within, self.ty, Op::ZEXT);
            for index in 0..x.len() {
                x[index] = match x.get(index + 1) {
                    None => self.binary(b, op, x[index], within),
                    Some(&next) if next == self.zero => {
                        self.binary(b, if op == Op::SHL { op } else { Op::LSHR }, x[index], within)
                    }
                    Some(&next) if op == Op::SHL => b.op(Op::FSHL, self.ty, &[x[index], next, wide_amount]),
                    Some(&next) => b.op(Op::FSHR, self.ty, &[next, x[index], wide_amount]),
                };
            }
        }
        let moved = |x: &Values, index: usize| x.get(index).copied().unwrap_or(fill);
        if let Some(amount) = constant {
            x = (0..x.len()).map(|index| moved(&x, index + (amount / u64::from(bits)) as usize)).collect();
        } else {
            for step in (0..x.len().next_power_of_two().ilog2()).map(|power| 1usize << power) {
                let (masked, none) = (b.binary_constant(Op::AND, amount, u64::from(bits) * step as u64), b.i32(0));
                let stays = b.compare(Op::EQ, masked, none);
                x = (0..x.len()).map(|index| b.select(stays, x[index], moved(&x, index + step))).collect();
            }
        }
        if op == Op::SHL {
            x.reverse();
        }
        x
    }

    fn count_bits(&self, b: &mut Builder, op: Op, mut x: Values) -> Value {
        if op == Op::CTTZ {
            x.reverse();
        }
        let mut total = b.op(op, self.ty, &[x[0]]);
        for &limb in &x[1..] {
            if op == Op::CTPOP {
                let own = b.op(op, self.ty, &[limb]);
                total = b.binary(Op::ADD, total, own);
                continue;
            }
            let (own, is_empty) = (b.flagged(op, Flags::EXACT, self.ty, &[limb]), b.compare(Op::EQ, limb, self.zero));
            let beyond = b.binary_constant(Op::ADD, total, self.ty.bits().into());
            total = b.select(is_empty, beyond, own);
        }
        total
    }

    fn compare(&self, b: &mut Builder, op: Op, x: &[Value], y: &[Value]) -> Value {
        if matches!(op, Op::EQ | Op::NE) {
            let differences = x.iter().zip(y).fold(self.zero, |any, (&x, &y)| {
                let difference = self.binary(b, Op::XOR, x, y);
                self.binary(b, Op::OR, any, difference)
            });
            return b.compare(op, differences, self.zero);
        }
        let (top, is_signed) = (x.len() - 1, matches!(op, Op::SLT | Op::SLE));
        if op == Op::SLT && y.iter().all(|&limb| limb == self.zero) {
            return b.compare(op, x[top], self.zero);
        }
        let lowest = b.compare(if matches!(op, Op::ULT | Op::SLT) { Op::ULT } else { Op::ULE }, x[0], y[0]);
        (1..=top).fold(lowest, |lower, index| {
            let is_less = b.compare(if is_signed && index == top { Op::SLT } else { Op::ULT }, x[index], y[index]);
            let is_tied = b.compare(Op::EQ, x[index], y[index]);
            b.select(is_tied, lower, is_less)
        })
    }
}
