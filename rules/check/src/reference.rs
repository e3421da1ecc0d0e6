//! The true values of the operations that no instruction computes, for their expansions to be measured against.

use crate::term::{fraction_bits, is_flushed};
use ranchero_ir::meaning::{from_f64, to_f64};
use ranchero_ir::{FloatMode, Op, Type};

pub fn evaluate(op: Op, ty: Type, args: [u64; 4], mode: FloatMode) -> Option<u64> {
    // The claim marks these as poison where they have no value, so any will do.
    if (Op::UDIV..=Op::ASHR).contains(&op) {
        return Some(0);
    }
    if !ty.is_float() {
        return None;
    }
    let flush = |bits: u64| {
        let magnitude = bits & ty.mask() >> 1;
        if is_flushed(ty, mode) && magnitude >> fraction_bits(ty) == 0 { bits - magnitude } else { bits }
    };
    let [a, b] = [args[0], args[1]].map(|bits| to_f64(ty, flush(bits)));
    let value = match op {
        Op::FREM => a % b,
        Op::EXP => a.exp(),
        Op::EXP2 => a.exp2(),
        Op::EXP10 => 10f64.powf(a),
        Op::LOG => a.ln(),
        Op::LOG2 => a.log2(),
        Op::LOG10 => a.log10(),
        Op::POW => a.powf(b),
        Op::SIN => a.sin(),
        Op::COS => a.cos(),
        _ => return None,
    };
    Some(flush(from_f64(ty, if value.is_nan() { f64::NAN } else { value })))
}
