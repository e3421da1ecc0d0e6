//! When a result may stand for a pattern.

use super::bits::{Bits, Lane};
use crate::term::{Term, Terms, class, fraction_bits, is_flushed};
use ranchero_ir::{Op, Type};

/// From this tolerance on, a rule promises only to be roughly right on ordinary numbers.
pub const ROUGH: u32 = 1 << 16;

impl Terms {
    /// Whether each lane of `result` is a value that `pattern` allows.
    pub(super) fn allows(&mut self, pattern: &Bits, result: &Bits, tolerance: Option<u32>) -> Term {
        let ty = pattern.ty.element();
        let lane = |(&allowed, &given): (&Lane, &Lane)| {
            let (changes, fixed) = (self.op(Op::XOR, &[allowed.bits, given.bits]), self.not(allowed.loose));
            let changes = self.op(Op::AND, &[changes, fixed]);
            let mut ways = vec![self.with_constant(Op::EQ, changes, 0)];
            if ty.is_float() {
                let [a, b] = [allowed.bits, given.bits].map(|bits| self.is_class(ty, bits, class::NAN));
                ways.push(self.all(&[allowed.is_computed, a, b]));
                if let Some(tolerance) = tolerance {
                    let either = self.any(&[a, b]);
                    let conditions = [self.not(either), self.is_near(ty, allowed.bits, given.bits, tolerance)];
                    ways.push(self.all(&conditions));
                }
            }
            let conditions = [self.any(&ways), self.not(given.is_poison)];
            let is_right = self.all(&conditions);
            self.any(&[allowed.is_poison, is_right])
        };
        let lanes: Vec<Term> = pattern.lanes.iter().zip(&result.lanes).map(lane).collect();
        self.all(&lanes)
    }

    /// Whether the pattern leaves open what the result settles.
    pub(super) fn is_looser(&mut self, pattern: &Bits, result: &Bits) -> Term {
        let lane = |(allowed, given): (&Lane, &Lane)| {
            let (settled, is_defined) = (self.not(given.loose), self.not(given.is_poison));
            let lost = self.op(Op::AND, &[allowed.loose, settled]);
            let is_lost = self.with_constant(Op::NE, lost, 0);
            let is_open = self.any(&[allowed.is_poison, is_lost]);
            self.all(&[is_open, is_defined])
        };
        let lanes: Vec<Term> = pattern.lanes.iter().zip(&result.lanes).map(lane).collect();
        self.any(&lanes)
    }

    fn is_near(&mut self, ty: Type, exact: Term, given: Term, tolerance: u32) -> Term {
        if tolerance >= ROUGH {
            let [exact, given] = [exact, given].map(|bits| self.apply(Op::FPEXT, Type::F64, ty, &[bits]));
            let error = self.apply(Op::FSUB, Type::F64, Type::F64, &[exact, given]);
            let [error, size] = [error, exact].map(|bits| self.with_sign(bits, true, false));
            let part = self.float(Type::F64, 0.5f64.powi(fraction_bits(ty).min(24) as i32 / 2));
            let bound = self.apply(Op::FMA, Type::F64, Type::F64, &[size, part, part]);
            return self.apply(Op::FOLE, Type::I1, Type::F64, &[error, bound]);
        }
        // Floats in order, with one zero. Where denormals are flushed, the least normal number is next to it.
        let [exact, given] = [exact, given].map(|bits| {
            let magnitude = self.with_sign(bits, true, false);
            let gap = if is_flushed(ty, self.mode) { (1u64 << fraction_bits(ty)) - 1 } else { 0 };
            let magnitude = self.with_constant(Op::USUB_SAT, magnitude, gap);
            let (magnitude, is_negative) = (self.resize(magnitude, 64), self.with_constant(Op::SLT, bits, 0));
            let zero = self.constant(64, 0);
            let negated = self.op(Op::SUB, &[zero, magnitude]);
            self.select(is_negative, negated, magnitude)
        });
        let [greater, lesser] = [Op::SMAX, Op::SMIN].map(|op| self.op(op, &[exact, given]));
        let distance = self.op(Op::SUB, &[greater, lesser]);
        self.with_constant(Op::ULE, distance, tolerance)
    }

    /// Whether the float's size is between 2 to the `-exponent` and 2 to the `exponent`.
    pub(super) fn is_ordinary(&mut self, ty: Type, bits: Term, exponent: i32) -> Term {
        let size = self.with_sign(bits, true, false);
        let [least, greatest] = [-exponent, exponent].map(|exponent| self.float(ty, 2f64.powi(exponent)));
        let bounds = [self.op(Op::ULE, &[least, size]), self.op(Op::ULE, &[size, greatest])];
        self.all(&bounds)
    }
}
