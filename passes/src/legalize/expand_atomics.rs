//! Rewrites the atomics that the target lacks as loops of compare-and-swap, on the whole dword for narrow ones.
//! Private memory belongs to one lane, so its atomics become plain accesses. Addresses are integers by now.

use crate::bit_fields::reinterpret;
use crate::edit::{build_loop, expand_into_regions, mentions};
use crate::target::Target;
use ranchero_ir::{Access, AddressSpace, AtomicOp, Builder, Error, Function, Op, Ordering, Result, Type, Value};

pub fn expand_atomics(func: &mut Function, target: &dyn Target) -> Result<()> {
    let is_atomic = |op| matches!(op, Op::ATOMIC | Op::CMPXCHG);
    if !mentions(func, |inst| is_atomic(inst.op)) {
        return Ok(());
    }
    let is_lacking = |func: &Function, value: Value| {
        let inst = &func[value];
        is_atomic(inst.op)
            && (func.access(value).space == AddressSpace::PRIVATE
                || !target.has_atomic(inst.op, inst.ty, func.access(value)))
    };
    expand_into_regions(func, is_lacking, |b, value| expand(b, value, target).map(Some))
}

fn expand(b: &mut Builder, atomic: Value, target: &dyn Target) -> Result<Value> {
    let (inst, access) = (b.func[atomic].clone(), *b.func.access(atomic));
    let (address, ty) = (inst.args[0], inst.ty);
    let update = |b: &mut Builder, old: Value| match inst.args[..] {
        [_, expected, new] => {
            let is_expected = b.compare(Op::EQ, old, expected);
            b.select(is_expected, new, old)
        }
        _ => updated(b, access.atomic_op, old, inst.args[1]),
    };
    if access.space == AddressSpace::PRIVATE {
        let plain = Access { ordering: Ordering::NotAtomic, ..access };
        let old = b.memory(Op::LOAD, ty, &[address], plain);
        let new = update(b, old);
        b.memory(Op::STORE, Type::VOID, &[address, new], plain);
        return Ok(old);
    }
    let word = Type::int(ty.bits().clamp(32, 128));
    let word_access = Access { bytes: word.bytes(), align: access.align.max(word.bytes()), ..access };
    if access.align < access.bytes || !target.has_atomic(Op::CMPXCHG, word, &word_access) {
        let (name, Access { space, align, .. }) = (target.name(), access);
        let message = format!("{name} has no atomic on {ty} aligned to {align} in address space {}", space.0);
        return Err(Error::new(b.location, message));
    }
    if inst.op == Op::ATOMIC && access.atomic_op == AtomicOp::Exchange && ty.bits() == word.bits() {
        let new = reinterpret(b, inst.args[1], word);
        let old = b.memory(Op::ATOMIC, word, &[address, new], access);
        return Ok(reinterpret(b, old, ty));
    }
    let field = Field::new(b, address, ty, &access);
    let first_access = Access { ordering: Ordering::Monotonic, ..word_access };
    let first = b.memory(Op::LOAD, word, &[field.word_address], first_access);
    let [old] = build_loop(b, [first], |b, [expected]| {
        let old = field.read(b, expected);
        let new = update(b, old);
        let new = field.write(b, expected, new);
        let found = b.memory(Op::CMPXCHG, word, &[field.word_address, expected, new], word_access);
        ([found], b.compare(Op::NE, found, expected))
    });
    Ok(field.read(b, old))
}

/// Where a value lies in the word that the hardware swaps.
struct Field {
    ty: Type,
    word_address: Value,
    /// In bits, for a value narrower than the word.
    offset: Option<Value>,
}

impl Field {
    fn new(b: &mut Builder, address: Value, ty: Type, access: &Access) -> Self {
        if ty.bits() >= 32 || access.align >= 4 {
            return Field { ty, word_address: address, offset: (ty.bits() < 32).then(|| b.i32(0)) };
        }
        let low = b.resize(address, Type::I32, Op::ZEXT);
        let byte = b.binary_constant(Op::AND, low, 3);
        let offset = Some(b.binary_constant(Op::SHL, byte, 3));
        Field { ty, word_address: b.binary_constant(Op::AND, address, !3), offset }
    }

    fn read(&self, b: &mut Builder, word: Value) -> Value {
        let shifted = self.offset.map_or(word, |offset| b.binary(Op::LSHR, word, offset));
        let bits = b.resize(shifted, Type::int(self.ty.bits()), Op::ZEXT);
        reinterpret(b, bits, self.ty)
    }

    fn write(&self, b: &mut Builder, word: Value, value: Value) -> Value {
        let bits = reinterpret(b, value, Type::int(self.ty.bits()));
        let Some(offset) = self.offset else { return bits };
        let mask = b.i32(self.ty.mask() as u32);
        let mask = b.binary(Op::SHL, mask, offset);
        let others = b.binary_constant(Op::XOR, mask, u64::MAX);
        let others = b.binary(Op::AND, word, others);
        let bits = b.resize(bits, Type::I32, Op::ZEXT);
        let bits = b.binary(Op::SHL, bits, offset);
        b.binary(Op::OR, others, bits)
    }
}

fn updated(b: &mut Builder, atomic_op: AtomicOp, old: Value, operand: Value) -> Value {
    let op = match atomic_op {
        AtomicOp::Exchange => return operand,
        AtomicOp::Add => Op::ADD,
        AtomicOp::Sub => Op::SUB,
        AtomicOp::And => Op::AND,
        AtomicOp::Or => Op::OR,
        AtomicOp::Xor => Op::XOR,
        AtomicOp::Max => Op::SMAX,
        AtomicOp::Min => Op::SMIN,
        AtomicOp::UMax => Op::UMAX,
        AtomicOp::UMin => Op::UMIN,
        AtomicOp::FAdd => Op::FADD,
        AtomicOp::FSub => Op::FSUB,
        AtomicOp::FMax => Op::MAXNUM,
        AtomicOp::FMin => Op::MINNUM,
        AtomicOp::FMaximum => Op::MAXIMUM,
        AtomicOp::FMinimum => Op::MINIMUM,
        AtomicOp::SubSaturating => Op::USUB_SAT,
        AtomicOp::Nand => {
            let both = b.binary(Op::AND, old, operand);
            return b.binary_constant(Op::XOR, both, u64::MAX);
        }
        AtomicOp::Increment => {
            let (is_below, next) = (b.compare(Op::ULT, old, operand), b.binary_constant(Op::ADD, old, 1));
            let zero = b.func.constant(b.func[old].ty, 0);
            return b.select(is_below, next, zero);
        }
        AtomicOp::Decrement => {
            // Zero wraps to the greatest integer, so one minimum covers both reasons to start again.
            let previous = b.binary_constant(Op::SUB, old, 1);
            return b.binary(Op::UMIN, previous, operand);
        }
        AtomicOp::SubIfAtLeast => {
            let (is_less, difference) = (b.compare(Op::ULT, old, operand), b.binary(Op::SUB, old, operand));
            return b.select(is_less, old, difference);
        }
    };
    b.binary(op, old, operand)
}
