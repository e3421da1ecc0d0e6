//! The pure operations on one scalar: `ir::meaning`, with poison, integers of up to 128 bits, and whatever
//! LLVM leaves open about floats made unknown.

use super::{Cell, Result, undefined};
use ranchero_ir::meaning::{self, from_f64, to_f64};
use ranchero_ir::{Flags, FloatMode, Inst, Op, Type};

pub fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

pub fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

pub fn is_nan(ty: Type, bits: u128) -> bool {
    ty.is_float() && to_f64(ty, bits as u64).is_nan()
}

pub fn evaluate(inst: &Inst, operand: Type, args: [Cell; 3], lane: usize, mode: FloatMode) -> Result<Cell> {
    // A fat pointer and its offsets have more bits than a cell, which holds just the address.
    let [ty, operand] = [inst.ty.element(), operand].map(|ty| if ty.bits() > 128 { Type::int(128) } else { ty });
    let op = inst.op;
    if op == Op::SELECT {
        return Ok(args[0].and_then(|condition| args[if condition == 1 { 1 } else { 2 }]));
    }
    if matches!(op, Op::UDIV | Op::SDIV | Op::UREM | Op::SREM) {
        let overflows = args[1] == Some(mask(ty.bits())) && matches!(op, Op::SDIV | Op::SREM);
        if args[1].is_none_or(|divisor| divisor == 0)
            || (overflows && args[0].is_none_or(|a| a == 1 << (ty.bits() - 1)))
        {
            return undefined("a division may be by zero, or overflow");
        }
    }
    let [Some(a), Some(b), Some(c)] = args else { return Ok(None) };
    let lanes_below = (1u128 << (lane % 64)) - 1;
    let result = match op {
        Op::ADDRSPACECAST if operand.bits() == 128 => Some(a & mask(48)),
        Op::FREEZE | Op::ADDRSPACECAST => Some(a),
        Op::PTRADD => Some(a.wrapping_add(b)),
        Op::HIGH => Some(a >> 32),
        Op::MBCNT_LO => Some(b + u128::from((a & lanes_below).count_ones())),
        Op::MBCNT_HI => Some(b + u128::from((a & lanes_below >> 32).count_ones())),
        _ if !op.is_lanewise() && op != Op::FMED3 => {
            let bits = meaning::execute(op, ty, operand, [a as u64, b as u64, c as u64, 0], mode);
            Some(bits.map_or_else(|| undefined(format!("the interpreter has no `{}`", op.name())), Ok)?.into())
        }
        _ if operand.is_float() => on_floats(inst, operand, [a, b, c].map(|bits| bits as u64), mode),
        _ if breaks_promise(inst, operand.bits(), a, b) => None,
        Op::UITOFP if ty == Type::BF16 => Some(from_f64(ty, with_sticky_bit(a)).into()),
        Op::SITOFP if ty == Type::BF16 => {
            let value = signed(a, operand.bits());
            Some(from_f64(ty, with_sticky_bit(value.unsigned_abs()).copysign(value as f64)).into())
        }
        _ if operand.bits().max(ty.bits()) > 64 => on_wide_integers(op, ty, operand.bits(), [a, b, c]),
        _ => meaning::evaluate(op, ty, operand, &[a as u64, b as u64, c as u64], mode).map(u128::from),
    };
    Ok(result.map(|bits| bits & mask(ty.bits())))
}

/// The first 53 bits, of which the last is set if any later one is, so that a second rounding gives what one would.
fn with_sticky_bit(value: u128) -> f64 {
    let dropped = (128 - value.leading_zeros()).saturating_sub(53);
    ((value >> dropped | u128::from(value.trailing_zeros() < dropped)) << dropped) as f64
}

fn breaks_promise(inst: &Inst, bits: u32, a: u128, b: u128) -> bool {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let shifted = |value: u128| value.checked_shl(b.min(128) as u32).unwrap_or(0);
    let (unsigned_result, signed_result) = match inst.op {
        _ if inst.flags.is_empty() => return false,
        Op::ADD => (a.checked_add(b), signed_a.checked_add(signed_b)),
        Op::SUB => (a.checked_sub(b), signed_a.checked_sub(signed_b)),
        Op::MUL => (a.checked_mul(b), signed_a.checked_mul(signed_b)),
        Op::SHL => (a.checked_mul(shifted(1)), signed_a.checked_mul(shifted(1) as i128)),
        Op::TRUNC => (Some(a), Some(signed_a)),
        Op::OR => return a & b != 0,
        Op::ZEXT | Op::UITOFP => return signed_a < 0,
        Op::LSHR | Op::ASHR => return a & shifted(1).wrapping_sub(1) != 0,
        Op::UDIV => return !a.is_multiple_of(b),
        Op::SDIV => return signed_a % signed_b != 0,
        Op::CTLZ | Op::CTTZ => return a == 0,
        _ => return false,
    };
    let width = inst.ty.element_bits().min(128);
    (inst.flags.contains(Flags::NUW) && unsigned_result.is_none_or(|result| result > mask(width)))
        || (inst.flags.contains(Flags::NSW)
            && signed_result.is_none_or(|result| signed(result as u128, width) != result))
}

/// The bits of the product from `bits` on.
fn high_product(a: u128, b: u128, bits: u32) -> u128 {
    let (low, high) = a.carrying_mul(b, 0);
    high << (128 - bits) | low.checked_shr(bits).unwrap_or(0)
}

fn on_wide_integers(op: Op, ty: Type, bits: u32, [a, b, c]: [u128; 3]) -> Cell {
    let (signed_a, signed_b, greatest) = (signed(a, bits), signed(b, bits), (mask(bits) >> 1) as i128);
    let (amount, turn) = ((b < bits.into()).then_some(b), (c % u128::from(bits)) as u32);
    let funnel = |left: u32| a.checked_shl(left).unwrap_or(0) | b.checked_shr(bits - left).unwrap_or(0);
    Some(match op {
        Op::ADD => a.wrapping_add(b),
        Op::SUB => a.wrapping_sub(b),
        Op::MUL => a.wrapping_mul(b),
        Op::UMULHI => high_product(a, b, bits),
        Op::SMULHI => high_product(a, b, bits)
            .wrapping_sub(if signed_a < 0 { b } else { 0 })
            .wrapping_sub(if signed_b < 0 { a } else { 0 }),
        Op::UDIV => a / b,
        Op::UREM => a % b,
        Op::SDIV => (signed_a / signed_b) as u128,
        Op::SREM => (signed_a % signed_b) as u128,
        Op::AND => a & b,
        Op::OR => a | b,
        Op::XOR => a ^ b,
        Op::SHL => a << amount?,
        Op::LSHR => a >> amount?,
        Op::ASHR => (signed_a >> amount?) as u128,
        Op::FSHL => funnel(turn),
        Op::FSHR => funnel(bits - turn),
        Op::UMIN => a.min(b),
        Op::UMAX => a.max(b),
        Op::SMIN => signed_a.min(signed_b) as u128,
        Op::SMAX => signed_a.max(signed_b) as u128,
        Op::ABS => signed_a.unsigned_abs(),
        Op::UADD_SAT => a.saturating_add(b).min(mask(bits)),
        Op::USUB_SAT => a.saturating_sub(b),
        Op::SADD_SAT => signed_a.saturating_add(signed_b).clamp(!greatest, greatest) as u128,
        Op::SSUB_SAT => signed_a.saturating_sub(signed_b).clamp(!greatest, greatest) as u128,
        Op::CTPOP => a.count_ones().into(),
        Op::CTLZ => (a.leading_zeros() - (128 - bits)).into(),
        Op::CTTZ => a.trailing_zeros().min(bits).into(),
        Op::BSWAP => a.swap_bytes() >> (128 - bits),
        Op::BITREVERSE => a.reverse_bits() >> (128 - bits),
        Op::EQ => (a == b).into(),
        Op::NE => (a != b).into(),
        Op::ULT => (a < b).into(),
        Op::ULE => (a <= b).into(),
        Op::SLT => (signed_a < signed_b).into(),
        Op::SLE => (signed_a <= signed_b).into(),
        Op::TRUNC | Op::ZEXT => a,
        Op::SEXT => signed_a as u128,
        Op::UITOFP => from_f64(ty, if ty == Type::F32 { (a as f32).into() } else { a as f64 }).into(),
        Op::SITOFP => from_f64(ty, if ty == Type::F32 { (signed_a as f32).into() } else { signed_a as f64 }).into(),
        _ => return None,
    })
}

fn on_floats(inst: &Inst, operand: Type, args: [u64; 3], mode: FloatMode) -> Cell {
    let (op, ty) = (inst.op, inst.ty.element());
    let floats = &args[..if matches!(op, Op::LDEXP | Op::FCLASS) { 1 } else { inst.args.len() }];
    let result = exact(op, ty, operand, args)?;
    let mut values = floats.iter().map(|&bits| (operand, bits)).chain(ty.is_float().then_some((ty, result as u64)));
    let is_open = values.any(|(ty, bits)| {
        let value = to_f64(ty, bits);
        // Flushing is allowed, not promised. A result that rounds up to the least normal may be flushed too.
        let least_normal = match ty {
            Type::F32 if mode.flush_f32 => f32::MIN_POSITIVE.into(),
            Type::F16 if mode.flush_f16_f64 => 2f64.powi(-14),
            Type::F64 if mode.flush_f16_f64 => f64::MIN_POSITIVE,
            _ => 0.0,
        };
        (value != 0.0 && value.abs() <= least_normal)
            || (inst.flags.contains(Flags::NNAN) && value.is_nan())
            || (inst.flags.contains(Flags::NINF) && value.is_infinite())
    });
    (!is_open).then_some(result)
}

pub fn exact(op: Op, ty: Type, operand: Type, args: [u64; 3]) -> Cell {
    let [a, b, c] = args.map(|bits| to_f64(operand, bits));
    let shared = |op: Op, args: &[u64]| meaning::evaluate(op, ty, operand, args, FloatMode::default());
    let fraction_bits = [(Type::BF16, 7), (Type::F16, 10), (Type::F32, 23)]
        .iter()
        .find(|(other, _)| *other == operand)
        .map_or(52, |row| row.1);
    let is_signalling = |bits: u64| is_nan(operand, bits.into()) && bits >> (fraction_bits - 1) & 1 == 0;
    let value = match op {
        Op::COPYSIGN if b.is_nan() => return None,
        Op::MINNUM | Op::MAXNUM
            if is_signalling(args[0]) || is_signalling(args[1]) || (a == b && args[0] != args[1]) =>
        {
            return None;
        }
        Op::FMED3 if [a, b, c].iter().any(|value| value.is_nan() || *value == 0.0) => return None,
        Op::FMED3 => a.min(b).max(a.max(b).min(c)),
        Op::FREM => a % b,
        Op::FREXP_MANT | Op::FREXP_EXP if a.is_finite() => {
            return meaning::execute(op, ty, operand, [args[0], 0, 0, 0], FloatMode::default()).map(u128::from);
        }
        Op::MINNUM => a.min(b),
        Op::MAXNUM => a.max(b),
        Op::MINIMUM | Op::MAXIMUM if a.is_nan() || b.is_nan() => f64::NAN,
        Op::MINIMUM => std::cmp::min_by(a, b, f64::total_cmp),
        Op::MAXIMUM => std::cmp::max_by(a, b, f64::total_cmp),
        Op::LDEXP => a * 2f64.powi(Some(args[1] as i32).filter(|exponent| exponent.unsigned_abs() < 1000)?),
        Op::FMA | Op::FMULADD if ty == Type::F16 || op == Op::FMULADD => {
            // Only where nothing is rounded before the end, or where both ways agree.
            let fused = if ty == Type::F16 {
                (a * b + c - c == a * b).then(|| from_f64(ty, a * b + c))?
            } else {
                shared(Op::FMA, &args)?
            };
            let unfused = shared(Op::FADD, &[shared(Op::FMUL, &args)?, args[2]]);
            return (op == Op::FMA || unfused == Some(fused)).then_some(fused.into());
        }
        Op::FCLASS => {
            let is_denormal = (args[0] & operand.mask() >> 1) >> fraction_bits == 0;
            let size = u64::from(a != 0.0) + u64::from(!is_denormal) + u64::from(a.is_infinite());
            let class = if a.is_sign_negative() { 5 - size } else { 6 + size };
            return if a.is_nan() {
                matches!(args[1] & 3, 0 | 3).then_some((args[1] & 1).into())
            } else {
                Some((args[1] >> class & 1).into())
            };
        }
        Op::FPTOUI => return (a > -1.0 && a < 2f64.powi(ty.bits() as i32)).then_some(a as u128),
        Op::FPTOSI => {
            return (a.trunc() >= -2f64.powi(ty.bits() as i32 - 1) && a < 2f64.powi(ty.bits() as i32 - 1))
                .then_some(a as i128 as u128);
        }
        _ => return shared(op, &args).map(u128::from),
    };
    Some(from_f64(ty, value).into())
}
