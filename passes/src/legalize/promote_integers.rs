//! Widens narrow and odd integers to `i32`, `i64` or a multiple of the target's widest integer, and makes every
//! shift amount an `i32`. A promoted value's upper bits are arbitrary, so what reads them extends it first.

use crate::bit_fields::shift;
use crate::edit::{BrokenPhis, Replacements, mentions};
use crate::target::Target;
use ranchero_ir::{
    AccessFlags, Args, Builder, Error, Flags, Function, Inst, Op, Result, Rewrite, Type, Value, low_bits, sign_extend,
};

const WIDEST_INTEGER: u32 = 1984;

pub fn promote_integers(func: &mut Function, target: &dyn Target) -> Result<()> {
    let mut integers = Integers { limb_bits: target.widest_integer(), promoted: Replacements::new() };
    let has_odd_types = mentions(func, |inst| integers.is_odd(inst.ty));
    let mut phis = BrokenPhis::default();
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        let ty = inst.ty;
        let is_odd = |value: Value| integers.is_odd(b.func[value].ty);
        let has_odd = has_odd_types && (is_odd(value) || inst.args.iter().any(|&arg| is_odd(arg)));
        if !has_odd && !needs_rewrite(b.func, inst) {
            return Ok(Rewrite::Keep);
        }
        if inst.args.iter().chain([&value]).any(|&other| is_odd(other) && b.func[other].ty.bits() > WIDEST_INTEGER) {
            return Err(Error::new(b.location, format!("integers wider than {WIDEST_INTEGER} bits are not supported")));
        }
        let result = match inst.op {
            Op::PHI => phis.break_up(b, value, [integers.widened(ty)])[0],
            _ => integers.promote(b, inst.clone()),
        };
        if integers.is_odd(ty) {
            integers.promoted[value] = result.into();
            return Ok(Rewrite::Remove);
        }
        Ok(Rewrite::Replace(if ty == Type::I1 { low_bit(b, result) } else { result }))
    })?;
    phis.complete(func, |b, operand| [integers.widen(b, operand, Op::ANYEXT)].into_iter().collect());
    Ok(())
}

/// For an instruction without odd integers: a shift by another type than `i32`, or arithmetic on booleans.
#[inline]
fn needs_rewrite(func: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::AND | Op::OR | Op::XOR | Op::SELECT | Op::ZEXT | Op::SEXT => false,
        Op::SHL | Op::LSHR | Op::ASHR => !inst.ty.is_vector() && func[inst.args[1]].ty != Type::I32,
        Op::TRUNC | Op::FPTOUI | Op::FPTOSI => inst.ty == Type::I1,
        op => op.is_lanewise() && func[inst.args[0]].ty == Type::I1,
    }
}

fn low_bit(b: &mut Builder, value: Value) -> Value {
    if b.func[value].ty == Type::I1 {
        return value;
    }
    let dword = b.resize(value, Type::I32, Op::ZEXT);
    let (bit, zero) = (b.binary_constant(Op::AND, dword, 1), b.i32(0));
    b.compare(Op::NE, bit, zero)
}

/// A small constant of any width.
pub(super) fn small_constant(b: &mut Builder, ty: Type, value: i32) -> Value {
    if ty.bits() <= 64 {
        return b.func.constant(ty, i64::from(value) as u64);
    }
    let dword = b.i32(value as u32);
    b.op(Op::SEXT, ty, &[dword])
}

struct Integers {
    limb_bits: u32,
    promoted: Replacements,
}

impl Integers {
    #[inline]
    fn is_odd(&self, ty: Type) -> bool {
        ty.is_int() && !ty.is_vector() && !matches!(ty, Type::I1 | Type::I32) && ty.bits() & (self.limb_bits - 1) != 0
    }

    fn widened(&self, ty: Type) -> Type {
        match ty.bits() {
            _ if !ty.is_int() => ty,
            ..=32 => Type::I32,
            bits => Type::int(bits.next_multiple_of(self.limb_bits)),
        }
    }

    /// The value in its promoted type, with upper bits as `extension` gives them. Booleans are widened too.
    fn widen(&self, b: &mut Builder, value: Value, extension: Op) -> Value {
        let Inst { op, ty, imm, .. } = b.func[value];
        if ty != Type::I1 && !self.is_odd(ty) {
            return value;
        }
        let (wide, bits) = (self.widened(ty), ty.bits());
        let promoted = match (op, extension) {
            (Op::UNDEF, Op::ANYEXT) => return b.func.undef(wide),
            (Op::UNDEF, _) => return small_constant(b, wide, 0),
            (Op::CONST, Op::ZEXT) => return b.func.constant(wide, imm),
            (Op::CONST, _) => return b.func.constant(wide, sign_extend(imm, bits) as u64),
            _ if ty == Type::I1 => {
                return b.op(if extension == Op::SEXT { Op::SEXT } else { Op::ZEXT }, wide, &[value]);
            }
            _ => self.promoted[value].expect("a definition comes before its uses"),
        };
        match extension {
            Op::ANYEXT => promoted,
            Op::ZEXT if wide.bits() <= 64 => b.binary_constant(Op::AND, promoted, low_bits(bits)),
            // No other user counts on the upper bits of a narrow load, so the load can do the extension.
            Op::SEXT if op == Op::LOAD => {
                let mut access = *b.func.access(promoted);
                access.flags |= AccessFlags::SIGN_EXTEND;
                b.func[promoted].imm = b.func.accesses.push(access).as_u32().into();
                promoted
            }
            Op::SEXT if wide == Type::I32 => {
                let (offset, width) = (b.i32(0), b.i32(bits));
                b.op(Op::SBFE, wide, &[promoted, offset, width])
            }
            _ => {
                let at_top = shift(b, Op::SHL, promoted, wide.bits() - bits);
                shift(b, if extension == Op::SEXT { Op::ASHR } else { Op::LSHR }, at_top, wide.bits() - bits)
            }
        }
    }

    fn shift_amount(&self, b: &mut Builder, amount: Value) -> Value {
        let amount = self.widen(b, amount, Op::ZEXT);
        match b.func.as_constant(amount) {
            Some(bits) => b.i32(bits as u32),
            None => b.resize(amount, Type::I32, Op::ZEXT),
        }
    }

    /// The same operation on extended operands, with those of its flags that still hold.
    fn on_extended(&self, b: &mut Builder, inst: &Inst, extension: Op) -> Value {
        let args: Args = inst.args.iter().map(|&arg| self.widen(b, arg, extension)).collect();
        let ty = if inst.op.is_integer_comparison() { inst.ty } else { self.widened(inst.ty) };
        b.flagged(inst.op, inst.flags - (Flags::NUW | Flags::NSW | Flags::DISJOINT | Flags::NNEG), ty, &args)
    }

    fn promote(&self, b: &mut Builder, mut inst: Inst) -> Value {
        let (op, args) = (inst.op, &inst.args[..]);
        let is_boolean = args.first().is_some_and(|&first| b.func[first].ty == Type::I1);
        match op {
            Op::FREEZE if is_boolean && b.func[args[0]].op == Op::UNDEF => b.func.constant(Type::I1, 0),
            Op::FREEZE if is_boolean => args[0],
            Op::NE | Op::ADD | Op::SUB if is_boolean => b.binary(Op::XOR, args[0], args[1]),
            Op::EQ if is_boolean => {
                let differ = b.binary(Op::XOR, args[0], args[1]);
                b.binary_constant(Op::XOR, differ, 1)
            }
            Op::ADD | Op::SUB | Op::MUL | Op::AND | Op::OR | Op::XOR | Op::FREEZE | Op::FPTOUI | Op::FPTOSI => {
                self.on_extended(b, &inst, Op::ANYEXT)
            }
            Op::UDIV | Op::UREM | Op::UMIN | Op::UMAX | Op::USUB_SAT | Op::CTPOP | Op::UITOFP => {
                self.on_extended(b, &inst, Op::ZEXT)
            }
            Op::EQ | Op::NE | Op::ULT | Op::ULE => self.on_extended(b, &inst, Op::ZEXT),
            Op::SDIV | Op::SREM | Op::SMIN | Op::SMAX | Op::ABS | Op::SLT | Op::SLE | Op::SITOFP => {
                self.on_extended(b, &inst, Op::SEXT)
            }
            Op::SELECT => {
                let [then, otherwise] = [args[1], args[2]].map(|arg| self.widen(b, arg, Op::ANYEXT));
                b.select(args[0], then, otherwise)
            }
            Op::SHL | Op::LSHR | Op::ASHR => {
                let extension = [(Op::LSHR, Op::ZEXT), (Op::ASHR, Op::SEXT)].into_iter().find(|pair| pair.0 == op);
                let value = self.widen(b, args[0], extension.map_or(Op::ANYEXT, |pair| pair.1));
                let amount = self.shift_amount(b, args[1]);
                let flags = if b.func[value].ty == inst.ty { inst.flags } else { inst.flags & Flags::EXACT };
                b.flagged(op, flags, b.func[value].ty, &[value, amount])
            }
            Op::ZEXT | Op::SEXT | Op::ANYEXT if is_boolean => {
                b.op(if op == Op::SEXT { op } else { Op::ZEXT }, self.widened(inst.ty), args)
            }
            Op::TRUNC | Op::ZEXT | Op::SEXT | Op::ANYEXT => {
                let extension = if op == Op::TRUNC { Op::ANYEXT } else { op };
                let value = self.widen(b, args[0], extension);
                b.resize(value, self.widened(inst.ty), extension)
            }
            Op::BITCAST if b.func[args[0]].ty == inst.ty => self.widen(b, args[0], Op::ANYEXT),
            Op::LOAD => b.push(Inst { ty: Type::I32, ..inst }),
            Op::STORE => {
                inst.args[1] = self.widen(b, inst.args[1], Op::ANYEXT);
                b.push(inst)
            }
            _ if (Op::ADD..=Op::BITREVERSE).contains(&op) => self.promote_by_width(b, &inst),
            _ => self.keep_containers(b, inst),
        }
    }

    /// The operations whose meaning depends on where the top bit is.
    fn promote_by_width(&self, b: &mut Builder, inst: &Inst) -> Value {
        let (op, args) = (inst.op, &inst.args[..]);
        let (bits, wide) = (inst.ty.bits(), self.widened(inst.ty));
        let spare = wide.bits() - bits;
        let extension = if matches!(op, Op::SMULHI | Op::SADD_SAT | Op::SSUB_SAT) { Op::SEXT } else { Op::ZEXT };
        let at_top = |b: &mut Builder, value: Value| {
            let value = self.widen(b, value, Op::ANYEXT);
            shift(b, Op::SHL, value, spare)
        };
        match op {
            Op::UMULHI | Op::SMULHI if bits <= spare => {
                let product = self.on_extended(b, &Inst { op: Op::MUL, ..inst.clone() }, extension);
                shift(b, Op::LSHR, product, bits)
            }
            Op::UMULHI | Op::SMULHI => {
                let (left, right) = (at_top(b, args[0]), self.widen(b, args[1], extension));
                b.binary(op, left, right)
            }
            Op::UADD_SAT if wide == Type::I32 => {
                let sum = self.on_extended(b, &Inst { op: Op::ADD, ..inst.clone() }, extension);
                b.binary_constant(Op::UMIN, sum, low_bits(bits))
            }
            Op::SADD_SAT | Op::SSUB_SAT if wide == Type::I32 => {
                let exact = Inst { op: if op == Op::SADD_SAT { Op::ADD } else { Op::SUB }, ..inst.clone() };
                let exact = self.on_extended(b, &exact, extension);
                let raised = b.binary_constant(Op::SMAX, exact, !low_bits(bits - 1));
                b.binary_constant(Op::SMIN, raised, low_bits(bits - 1))
            }
            Op::UADD_SAT | Op::SADD_SAT | Op::SSUB_SAT => {
                let (left, right) = (at_top(b, args[0]), at_top(b, args[1]));
                let result = b.binary(op, left, right);
                shift(b, Op::LSHR, result, spare)
            }
            Op::FSHL | Op::FSHR => {
                let (high, low) = (self.widen(b, args[0], Op::ANYEXT), self.widen(b, args[1], Op::ZEXT));
                let (amount, width) = (self.widen(b, args[2], Op::ZEXT), small_constant(b, wide, bits as i32));
                let amount = b.binary(Op::UREM, amount, width);
                let rest = b.binary(Op::SUB, width, amount);
                let amounts = if op == Op::FSHL { [amount, rest] } else { [rest, amount] };
                let [left, right] = amounts.map(|amount| b.resize(amount, Type::I32, Op::ZEXT));
                let (high, low) = (b.binary(Op::SHL, high, left), b.binary(Op::LSHR, low, right));
                b.binary(Op::OR, high, low)
            }
            Op::CTLZ | Op::CTTZ => {
                // A set bit just past the value ends the count at the width.
                let is_leading = op == Op::CTLZ;
                let mut value = if is_leading { at_top(b, args[0]) } else { self.widen(b, args[0], Op::ANYEXT) };
                if !inst.flags.contains(Flags::EXACT) {
                    let one = small_constant(b, wide, 1);
                    let stop = shift(b, Op::SHL, one, if is_leading { spare - 1 } else { bits });
                    value = b.binary(Op::OR, value, stop);
                }
                b.flagged(op, Flags::EXACT, wide, &[value])
            }
            _ => {
                let reversed = self.on_extended(b, inst, Op::ANYEXT);
                shift(b, Op::LSHR, reversed, spare)
            }
        }
    }

    /// For what only carries a narrow value: bitcasts, pairs and intrinsics.
    fn keep_containers(&self, b: &mut Builder, mut inst: Inst) -> Value {
        for arg in &mut inst.args {
            let operand = &b.func[*arg];
            if self.is_odd(operand.ty) && !operand.op.is_floating() {
                let (ty, wide) = (operand.ty, self.widen(b, *arg, Op::ANYEXT));
                *arg = if ty.bits() < 32 { b.op(Op::TRUNC, ty, &[wide]) } else { wide };
            }
        }
        let ty = inst.ty;
        if self.is_odd(ty) && ty.bits() > 32 {
            inst.ty = self.widened(ty);
        }
        let result = b.push(inst);
        if self.is_odd(ty) { b.resize(result, self.widened(ty), Op::ANYEXT) } else { result }
    }
}
