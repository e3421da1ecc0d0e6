//! Writes terms in SMT-LIB. An operation that it does not spell out becomes an unknown, of which the solver learns
//! only that equal operands give equal results. That can lose a proof, but never makes a false one.

use super::smt_floats::Floats;
use crate::term::{Node, Term, Terms};
use ranchero_ir::{Op, Type};
use ranchero_rules::expression::Arithmetic;
use std::fmt::Write;

pub fn name(term: Term) -> String {
    format!("t{}", term.0)
}

pub(super) fn number(width: u32, bits: impl Into<i128>) -> String {
    format!("(_ bv{} {width})", bits.into() as u128 & u128::MAX >> (128 - width))
}

pub(super) fn bits_of(value: &str, from: u32, width: u32) -> String {
    format!("((_ extract {} {from}) {value})", from + width - 1)
}

fn resized(value: &str, from: u32, to: u32, is_signed: bool) -> String {
    match to.checked_sub(from) {
        Some(extra) => format!("((_ {}_extend {extra}) {value})", if is_signed { "sign" } else { "zero" }),
        None => bits_of(value, 0, to),
    }
}

pub(super) fn flag(condition: &str) -> String {
    format!("(ite {condition} #b1 #b0)")
}

/// `place` gives the count for the first set bit in that order, and `none` is the count for zero.
fn first_set(a: &str, width: u32, order: impl DoubleEndedIterator<Item = (u32, u32)>, none: i128) -> String {
    let step = |rest: String, (bit, count): (u32, u32)| {
        format!("(ite (= {} #b1) {} {rest})", bits_of(a, bit, 1), number(width, count))
    };
    order.rev().fold(number(width, none), step)
}

fn popcount(a: &str, width: u32) -> String {
    let bits: Vec<String> = (0..width).map(|bit| resized(&bits_of(a, bit, 1), 1, 8, false)).collect();
    resized(&format!("(bvadd {})", bits.join(" ")), 8, width, false)
}

/// The declarations of all that the roots depend on.
pub struct Script {
    pub text: String,
    /// Some operation was left unknown that could have been spelt out.
    pub is_abstract: bool,
    hides_costly: bool,
    /// The unknown operations: what each is, its name, and its operands.
    unknowns: Vec<(String, String, Vec<String>)>,
    /// The unknown products: their width, name and factors.
    products: Vec<(u32, String, [String; 2])>,
}

impl Script {
    /// With `hides_costly`, products, quotients and float arithmetic are unknowns too, which settles most rules quickly.
    pub fn new(terms: &Terms, roots: &[Term], hides_costly: bool) -> Script {
        let mut script = Script {
            text: String::new(),
            is_abstract: false,
            hides_costly,
            unknowns: Vec::new(),
            products: Vec::new(),
        };
        for (index, _) in (0..).zip(terms.reached(roots)).filter(|entry| entry.1) {
            let (own, (node, width)) = (name(Term(index)), terms.nodes[index as usize]);
            match script.expression(terms, node, width) {
                Some(value) => _ = writeln!(script.text, "(define-fun {own} () (_ BitVec {width}) {value})"),
                None => script.unknown(own, node, width),
            }
        }
        script
    }

    fn unknown(&mut self, own: String, node: Node, width: u32) {
        _ = writeln!(self.text, "(declare-const {own} (_ BitVec {width}))");
        if node.args().is_empty() {
            return;
        }
        let kind = format!("{:?}", node.map_args(|_| Term(0)));
        let args: Vec<String> = node.args().iter().copied().map(name).collect();
        let commutes = matches!(node, Node::Apply { op, .. } if op.commutes());
        let count = match node {
            Node::Apply { op: Op::FMA, .. } => 3,
            Node::Apply { op: Op::FADD | Op::FMUL, .. } => 2,
            _ => args.len(),
        };
        for (_, other, theirs) in self.unknowns.iter().filter(|unknown| unknown.0 == kind) {
            for order in [[0, 1, 2, 3], [1, 0, 2, 3]].iter().take(1 + usize::from(commutes)) {
                let same: Vec<String> =
                    (0..count).map(|at| format!("(= {} {})", args[at], theirs[order[at]])).collect();
                _ = writeln!(self.text, "(assert (=> (and {}) (= {own} {other})))", same.join(" "));
            }
        }
        self.unknowns.push((kind, own, args));
    }

    /// Two products agree in as many low bits as their factors do.
    fn product(&mut self, width: u32, factors: [String; 2], has_constant: bool) -> String {
        if !self.hides_costly || has_constant {
            return format!("(bvmul {} {})", factors[0], factors[1]);
        }
        let own = format!("p{}", self.products.len());
        _ = writeln!(self.text, "(declare-const {own} (_ BitVec {width}))");
        for (their_width, other, theirs) in &self.products {
            let common = width.min(*their_width);
            let differ = |a: &str, b: &str| format!("(bvxor {} {})", bits_of(a, 0, common), bits_of(b, 0, common));
            for first in 0..2 {
                let changed = format!(
                    "(bvor {} {})",
                    differ(&factors[0], &theirs[first]),
                    differ(&factors[1], &theirs[1 - first])
                );
                let below = format!("(let ((d {changed})) (bvnot (bvor d (bvneg d))))");
                _ = writeln!(self.text, "(assert (= (bvand {} {below}) {}))", differ(&own, other), number(common, 0));
            }
        }
        self.is_abstract = true;
        self.products.push((width, own.clone(), factors));
        own
    }

    fn expression(&mut self, terms: &Terms, node: Node, width: u32) -> Option<String> {
        let args: Vec<String> = node.args().iter().copied().map(name).collect();
        let has_constant = node.args().iter().take(2).any(|&arg| terms.as_constant(arg).is_some());
        match node {
            Node::Input(_) => None,
            Node::Constant(bits) => Some(number(width, bits)),
            Node::Call(Arithmetic::Multiply, _) => {
                Some(self.product(128, [args[0].clone(), args[1].clone()], has_constant))
            }
            Node::Call(function, _) => {
                let (value, is_defined) = call(function, &args[0], &args[1])?;
                Some(format!("(ite {is_defined} {value} {})", number(128, 0)))
            }
            Node::IsDefined(function, _) => Some(flag(&call(function, &args[0], &args[1])?.1)),
            Node::Apply { op: Op::SELECT, .. } => Some(format!("(ite (= {} #b1) {} {})", args[0], args[1], args[2])),
            Node::Apply { op, ty, operand, mode, .. } if operand.is_float() || ty.is_float() => {
                let floats = Floats { ty, operand, mode };
                let costly = || floats.arithmetic(op, &args).filter(|_| !self.hides_costly);
                let value = floats.simple(op, &args).or_else(costly);
                self.is_abstract |= value.is_none() && floats.arithmetic(op, &args).is_some();
                value
            }
            Node::Apply { op: Op::UDIV | Op::SDIV | Op::UREM | Op::SREM, .. } if self.hides_costly => {
                self.is_abstract = true;
                None
            }
            Node::Apply { op, ty, operand, args: ids, .. } => {
                self.integer(op, ty, operand.bits(), &args, terms.width(ids[1]), has_constant)
            }
        }
    }

    fn integer(
        &mut self,
        op: Op,
        ty: Type,
        w: u32,
        args: &[String],
        second_width: u32,
        has_constant: bool,
    ) -> Option<String> {
        let (a, b, c) = (args[0].as_str(), args[1].as_str(), args[2].as_str());
        let n = |bits: i128| number(w, bits);
        let plain = |function: &str| format!("({function} {a} {b})");
        let shift = |function: &str| format!("({function} {a} {})", resized(b, second_width, w, false));
        let pick = |test: &str, first: &str, second: &str| format!("(ite ({test} {a} {b}) {first} {second})");
        let five = |value: &str| format!("(bvand {value} {})", n(31));
        let mut product = |read: u32, width: u32, is_signed: bool| {
            self.product(
                width,
                [a, b].map(|factor| resized(&bits_of(factor, 0, read), read, width, is_signed)),
                has_constant,
            )
        };
        Some(match op {
            Op::ADD | Op::PTRADD => plain("bvadd"),
            Op::SUB => plain("bvsub"),
            Op::MUL => product(w, w, false),
            Op::UMULHI | Op::SMULHI => bits_of(&product(w, 2 * w, op == Op::SMULHI), w, w),
            Op::UMUL24 | Op::SMUL24 => product(24, 32, op == Op::SMUL24),
            Op::MULHI_U24 | Op::MULHI_I24 => bits_of(&product(24, 64, op == Op::MULHI_I24), 32, 32),
            Op::UDIV => plain("bvudiv"),
            Op::SDIV => plain("bvsdiv"),
            Op::UREM => plain("bvurem"),
            Op::SREM => plain("bvsrem"),
            Op::AND => plain("bvand"),
            Op::OR => plain("bvor"),
            Op::XOR => plain("bvxor"),
            Op::SHL => shift("bvshl"),
            Op::LSHR => shift("bvlshr"),
            Op::ASHR => shift("bvashr"),
            Op::FSHL | Op::FSHR | Op::ALIGNBYTE => {
                let amount = if op == Op::ALIGNBYTE { format!("(bvshl {c} {})", n(3)) } else { c.to_owned() };
                let amount = resized(&bits_of(&amount, 0, w.ilog2()), w.ilog2(), 2 * w, false);
                let (function, from) = if op == Op::FSHL { ("bvshl", w) } else { ("bvlshr", 0) };
                bits_of(&format!("({function} (concat {a} {b}) {amount})"), from, w)
            }
            Op::UBFE => format!("(bvand (bvlshr {a} {}) (bvnot (bvshl {} {})))", five(b), n(-1), five(c)),
            Op::SBFE => {
                let spare = format!("(bvsub {} {})", n(32), five(c));
                format!("(bvashr (bvshl (bvashr {a} {}) {spare}) {spare})", five(b))
            }
            Op::UMIN => pick("bvult", a, b),
            Op::UMAX => pick("bvult", b, a),
            Op::SMIN => pick("bvslt", a, b),
            Op::SMAX => pick("bvslt", b, a),
            Op::ABS => format!("(ite (bvslt {a} {}) (bvneg {a}) {a})", n(0)),
            Op::UADD_SAT => format!("(ite (bvult (bvadd {a} {b}) {a}) {} (bvadd {a} {b}))", n(-1)),
            Op::USUB_SAT => pick("bvult", &n(0), &plain("bvsub")),
            Op::SADD_SAT | Op::SSUB_SAT => {
                let [wide_a, wide_b] = [a, b].map(|value| resized(value, w, w + 1, true));
                let exact = format!("({} {wide_a} {wide_b})", if op == Op::SADD_SAT { "bvadd" } else { "bvsub" });
                let (sign, top, least) = (bits_of("e", w, 1), bits_of("e", w - 1, 1), 1i128 << (w - 1));
                let limit = format!("(ite (= {sign} #b1) {} {})", n(least), n(least - 1));
                format!("(let ((e {exact})) (ite (= {sign} {top}) {} {limit}))", bits_of("e", 0, w))
            }
            Op::CTPOP => popcount(a, w),
            Op::CTLZ => first_set(a, w, (0..w).map(|count| (w - 1 - count, count)), w.into()),
            Op::CTTZ => first_set(a, w, (0..w).map(|count| (count, count)), w.into()),
            Op::BSWAP | Op::BITREVERSE => {
                let size = if op == Op::BSWAP { 8 } else { 1 };
                format!(
                    "(concat {})",
                    (0..w / size).map(|part| bits_of(a, part * size, size)).collect::<Vec<_>>().join(" ")
                )
            }
            Op::PERM => {
                let byte = |place: u32| {
                    let (selector, both) = (bits_of(c, 8 * place, 8), format!("(concat {a} {b})"));
                    let option = |rest: String, choice: u32| {
                        let value = match choice {
                            0..8 => bits_of(&both, 8 * choice, 8),
                            8..12 => resized(&bits_of(&both, 16 * (choice - 8) + 15, 1), 1, 8, true),
                            _ => number(8, 0),
                        };
                        format!("(ite (= {selector} {}) {value} {rest})", number(8, choice))
                    };
                    (0..13).fold(number(8, 255), option)
                };
                format!("(concat {})", [3, 2, 1, 0].map(byte).join(" "))
            }
            Op::EQ => flag(&plain("=")),
            Op::NE => flag(&plain("distinct")),
            Op::ULT => flag(&plain("bvult")),
            Op::ULE => flag(&plain("bvule")),
            Op::SLT => flag(&plain("bvslt")),
            Op::SLE => flag(&plain("bvsle")),
            Op::TRUNC | Op::ZEXT | Op::SEXT => resized(a, w, ty.bits(), op == Op::SEXT),
            Op::PAIR => format!("(concat {b} {a})"),
            Op::HIGH => bits_of(a, 32, 32),
            _ => return None,
        })
    }
}

/// A function of a guard's numbers, and the condition under which it is defined.
fn call(function: Arithmetic, a: &str, b: &str) -> Option<(String, String)> {
    use Arithmetic::*;
    let n = |value: i128| number(128, value);
    let plain = |function: &str| format!("({function} {a} {b})");
    let truth = |condition: String| format!("(ite {condition} {} {})", n(1), n(0));
    let is_count = |count: &str| format!("(bvult {count} {})", n(127));
    let less_one = format!("(bvsub {b} {})", n(1));
    let is_defined = match function {
        Divide | Remainder => {
            format!("(and (distinct {b} {}) (not (and (= {b} {}) (= {a} {}))))", n(0), n(-1), n(i128::MIN))
        }
        ShiftLeft | ShiftRight | FitsUnsigned => is_count(b),
        FitsSigned => is_count(&less_one),
        Mask => is_count(a),
        Log2 => format!("(bvsgt {a} {})", n(0)),
        _ => "true".to_owned(),
    };
    let value = match function {
        Add => plain("bvadd"),
        Subtract => plain("bvsub"),
        Divide => plain("bvsdiv"),
        Remainder => format!("(bvsmod {a} (ite (bvslt {b} {}) (bvneg {b}) {b}))", n(0)),
        BitAnd => plain("bvand"),
        BitOr => plain("bvor"),
        BitXor => plain("bvxor"),
        ShiftLeft => plain("bvshl"),
        ShiftRight => plain("bvashr"),
        Equal => truth(plain("=")),
        NotEqual => truth(plain("distinct")),
        Less => truth(plain("bvslt")),
        AtMost => truth(plain("bvsle")),
        Greater => truth(plain("bvsgt")),
        AtLeast => truth(plain("bvsge")),
        Negate => format!("(bvneg {a})"),
        Not => truth(format!("(= {a} {})", n(0))),
        Complement => format!("(bvnot {a})"),
        Min => format!("(ite (bvslt {a} {b}) {a} {b})"),
        Max => format!("(ite (bvslt {a} {b}) {b} {a})"),
        Mask => format!("(bvnot (bvshl {} {a}))", n(-1)),
        Log2 => first_set(a, 128, (0..128).rev().map(|bit| (bit, bit)), 0),
        Popcount => popcount(a, 128),
        TrailingZeros => first_set(a, 128, (0..128).map(|bit| (bit, bit)), 128),
        IsPowerOf2 => truth(format!("(and (bvsgt {a} {0}) (= (bvand {a} (bvsub {a} {1})) {0}))", n(0), n(1))),
        FitsSigned => truth(format!("(bvule (bvadd (bvashr {a} {less_one}) {0}) {0})", n(1))),
        FitsUnsigned => truth(format!("(= (bvashr {a} {b}) {})", n(0))),
        _ => return None,
    };
    Some((value, is_defined))
}
