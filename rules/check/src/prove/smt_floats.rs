//! Float operations in SMT-LIB, from bits to bits. Like the simulator's, they give one NaN, and flush as the mode says.

use super::smt::{bits_of, flag, number};
use crate::term::{fraction_bits, is_flushed};
use ranchero_ir::meaning::from_f64;
use ranchero_ir::{FloatMode, Op, Type};

#[derive(Clone, Copy)]
pub struct Floats {
    pub ty: Type,
    pub operand: Type,
    pub mode: FloatMode,
}

fn sort(ty: Type) -> String {
    format!("{} {}", ty.bits() - fraction_bits(ty) - 1, fraction_bits(ty) + 1)
}

fn magnitude(ty: Type, bits: &str) -> String {
    format!("(bvand {bits} {})", number(ty.bits(), ty.mask() >> 1))
}

fn constant(ty: Type, value: f64) -> String {
    number(ty.bits(), from_f64(ty, value))
}

fn is_nan(ty: Type, bits: &str) -> String {
    format!("(bvugt {} {})", magnitude(ty, bits), constant(ty, f64::INFINITY))
}

/// Bits that order as signed integers do, with -0 below 0.
fn ordinal(ty: Type, bits: &str) -> String {
    format!("(ite (bvslt {bits} {}) (bvxor {bits} {}) {bits})", number(ty.bits(), 0), number(ty.bits(), ty.mask() >> 1))
}

impl Floats {
    fn flushed(self, ty: Type, bits: &str) -> String {
        if !is_flushed(ty, self.mode) {
            return bits.to_owned();
        }
        let (least, sign) = (number(ty.bits(), 1u64 << fraction_bits(ty)), constant(ty, -0.0));
        format!("(let ((f {bits})) (ite (bvult {} {least}) (bvand f {sign}) f))", magnitude(ty, "f"))
    }

    fn read(self, bits: &str) -> String {
        format!("((_ to_fp {}) {})", sort(self.operand), self.flushed(self.operand, bits))
    }

    fn rounded(self, value: &str) -> String {
        let bits = self.flushed(self.ty, "(fp.to_ieee_bv r)");
        format!("(let ((r {value})) (ite (fp.isNaN r) {} {bits}))", constant(self.ty, f64::NAN))
    }

    fn extreme(self, op: Op, a: &str, b: &str) -> String {
        let ty = self.ty;
        let signals = |bits| format!("(and {} (= {} #b0))", is_nan(ty, bits), bits_of(bits, fraction_bits(ty) - 1, 1));
        let is_lost = format!("(or {} {} (and {} {}))", signals("x"), signals("y"), is_nan(ty, "x"), is_nan(ty, "y"));
        let order =
            format!("({} {} {})", if op == Op::MINNUM { "bvslt" } else { "bvsgt" }, ordinal(ty, "x"), ordinal(ty, "y"));
        let picked = format!("(ite (or {} (and (not {}) {order})) x y)", is_nan(ty, "y"), is_nan(ty, "x"));
        let (a, b) = (self.flushed(ty, a), self.flushed(ty, b));
        format!("(let ((x {a}) (y {b})) (ite {is_lost} {} {picked}))", constant(ty, f64::NAN))
    }

    /// The operations that do not round.
    pub fn simple(self, op: Op, args: &[String]) -> Option<String> {
        let (ty, a, b) = (self.operand, args[0].as_str(), args[1].as_str());
        let compare = |test: &str| format!("({test} {} {})", self.read(a), self.read(b));
        let is_unordered = || format!("(or {} {})", is_nan(ty, a), is_nan(ty, b));
        let or_unordered = |test: &str| format!("(or {} {})", compare(test), is_unordered());
        Some(match op {
            Op::COPYSIGN => format!("(bvor {} (bvand {b} {}))", magnitude(ty, a), constant(ty, -0.0)),
            Op::CANONICALIZE => format!("(ite {} {} {})", is_nan(ty, a), constant(ty, f64::NAN), self.flushed(ty, a)),
            Op::FOEQ => flag(&compare("fp.eq")),
            Op::FOLT => flag(&compare("fp.lt")),
            Op::FOLE => flag(&compare("fp.leq")),
            Op::FONE => flag(&format!("(not {})", or_unordered("fp.eq"))),
            Op::FORD => flag(&format!("(not {})", is_unordered())),
            Op::FUEQ => flag(&or_unordered("fp.eq")),
            Op::FULT => flag(&or_unordered("fp.lt")),
            Op::FULE => flag(&or_unordered("fp.leq")),
            Op::FUNE => flag(&format!("(not {})", compare("fp.eq"))),
            Op::FUNO => flag(&is_unordered()),
            Op::FCLASS => {
                let by_sign = |rank: u32| {
                    format!(
                        "(ite (bvslt {a} {}) {} {})",
                        constant(ty, 0.0),
                        bits_of(b, 5 - rank, 1),
                        bits_of(b, 6 + rank, 1)
                    )
                };
                let nan = format!(
                    "(ite (= {} #b0) {} {})",
                    bits_of(a, fraction_bits(ty) - 1, 1),
                    bits_of(b, 0, 1),
                    bits_of(b, 1, 1)
                );
                let infinity = from_f64(ty, f64::INFINITY);
                let bounds = [1, 1 << fraction_bits(ty), infinity, infinity + 1].into_iter().zip(0..4).rev();
                bounds.fold(nan, |rest, (bound, rank)| {
                    format!("(ite (bvult {} {}) {} {rest})", magnitude(ty, a), number(ty.bits(), bound), by_sign(rank))
                })
            }
            Op::MINNUM | Op::MAXNUM => self.extreme(op, a, b),
            Op::FMED3 => {
                let (c, [low, high]) = (args[2].as_str(), [Op::MINNUM, Op::MAXNUM].map(|op| self.extreme(op, a, b)));
                let median = self.extreme(Op::MAXNUM, "low", &self.extreme(Op::MINNUM, &high, c));
                let has_nan = format!("(or {} {})", is_unordered(), is_nan(ty, c));
                format!("(let ((low {low})) (ite {has_nan} {} {median}))", self.extreme(Op::MINNUM, "low", c))
            }
            Op::FPEXT => self.rounded(&format!("((_ to_fp {}) RNE {})", sort(self.ty), self.read(a))),
            _ => return None,
        })
    }

    pub fn arithmetic(self, op: Op, args: &[String]) -> Option<String> {
        let read = |index: usize| self.read(&args[index]);
        let (width, to) = (self.ty.bits(), || sort(self.ty));
        let value = match op {
            Op::FADD => format!("(fp.add RNE {} {})", read(0), read(1)),
            Op::FMUL => format!("(fp.mul RNE {} {})", read(0), read(1)),
            Op::FDIV => format!("(fp.div RNE {} {})", read(0), read(1)),
            Op::FMA => format!("(fp.fma RNE {} {} {})", read(0), read(1), read(2)),
            Op::SQRT => format!("(fp.sqrt RNE {})", read(0)),
            Op::FLOOR => format!("(fp.roundToIntegral RTN {})", read(0)),
            Op::CEIL => format!("(fp.roundToIntegral RTP {})", read(0)),
            Op::FTRUNC => format!("(fp.roundToIntegral RTZ {})", read(0)),
            Op::RINT => format!("(fp.roundToIntegral RNE {})", read(0)),
            Op::ROUND => format!("(fp.roundToIntegral RNA {})", read(0)),
            Op::FPTRUNC => format!("((_ to_fp {}) RNE {})", to(), read(0)),
            Op::SITOFP => format!("((_ to_fp {}) RNE ((_ sign_extend 1) {}))", to(), args[0]),
            Op::UITOFP => format!("((_ to_fp {}) RNE ((_ zero_extend 1) {}))", to(), args[0]),
            Op::FPTOUI | Op::FPTOSI => {
                let is_signed = op == Op::FPTOSI;
                let top = 1i128 << (width - u32::from(is_signed));
                let bottom = if is_signed { -top } else { 0 };
                let [low, high] = [bottom, top].map(|bound| {
                    format!("((_ to_fp {}) {})", sort(self.operand), constant(self.operand, bound as f64))
                });
                let inside = format!("((_ fp.to_{}bv {width}) RTZ v)", if is_signed { 's' } else { 'u' });
                let limited = format!(
                    "(ite (fp.leq v {low}) {} (ite (fp.geq v {high}) {} {inside}))",
                    number(width, bottom),
                    number(width, top - 1)
                );
                return Some(format!("(let ((v {})) (ite (fp.isNaN v) {} {limited}))", read(0), number(width, 0)));
            }
            _ => return None,
        };
        Some(self.rounded(&value))
    }
}
