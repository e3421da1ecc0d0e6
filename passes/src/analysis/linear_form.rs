//! An address as a sum of scaled values and a constant, seen through the extensions that cannot wrap.

use ranchero_ir::{Flags, Function, Op, Value, sign_extend};
use smallvec::SmallVec;

/// How many instructions of one address are looked into.
const FUEL: u32 = 24;

/// How a narrower value is widened to the address's type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Extension {
    None,
    Zero,
    Sign,
    /// The value is not negative, so both extensions agree.
    Either,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    pub value: Value,
    pub extension: Extension,
    pub factor: i64,
}

pub type Terms = SmallVec<[Term; 4]>;

pub struct LinearForm {
    /// Sorted, with each value once.
    pub terms: Terms,
    pub constant: i64,
}

/// One step of the decomposition.
pub enum Step {
    Constant(i64),
    /// The sum of the first and that many times the second.
    Sum(Value, Value, i64),
    Scaled(Value, i64),
    Extended(Value),
    Opaque,
}

impl Extension {
    pub fn op(self) -> Op {
        if self == Extension::Sign { Op::SEXT } else { Op::ZEXT }
    }

    /// How to extend the operands of arithmetic with these flags, so that it gives this extension of its result.
    pub fn through(self, flags: Flags) -> Option<Extension> {
        match self {
            Extension::None => Some(self),
            Extension::Sign | Extension::Either if flags.contains(Flags::NSW) => Some(Extension::Sign),
            Extension::Zero | Extension::Either if flags.contains(Flags::NUW) => Some(Extension::Zero),
            _ => None,
        }
    }

    /// What `value`, extended like this, is made of, and how those parts are extended.
    pub fn step(self, func: &Function, value: Value) -> (Step, Extension) {
        let inst = &func[value];
        let is_disjoint = inst.op == Op::OR && inst.flags.contains(Flags::DISJOINT);
        let Some(inner) = (if is_disjoint || inst.op == Op::CONST { Some(self) } else { self.through(inst.flags) })
        else {
            return (Step::Opaque, self);
        };
        let constant = |value: Value| {
            let bits = func.as_constant(value)?;
            Some(if inner == Extension::Zero { bits as i64 } else { sign_extend(bits, func[value].ty.bits()) })
        };
        let step = match (inst.op, &inst.args[..]) {
            (Op::CONST, _) => constant(value).map(Step::Constant),
            (Op::ADD | Op::OR, &[left, right]) if inst.op == Op::ADD || is_disjoint => Some(Step::Sum(left, right, 1)),
            (Op::SUB, &[left, right]) => Some(Step::Sum(left, right, -1)),
            (Op::MUL, &[left, right]) => constant(right).map(|factor| Step::Scaled(left, factor)),
            (Op::SHL, &[left, right]) => {
                func.as_constant(right).filter(|&amount| amount < 31).map(|amount| Step::Scaled(left, 1 << amount))
            }
            (Op::ZEXT | Op::SEXT, &[narrow]) if self == Extension::None && func[narrow].ty.bits() == 32 => {
                let zero = if inst.flags.contains(Flags::NNEG) { Extension::Either } else { Extension::Zero };
                return (Step::Extended(narrow), if inst.op == Op::SEXT { Extension::Sign } else { zero });
            }
            _ => None,
        };
        step.map_or((Step::Opaque, self), |step| (step, inner))
    }
}

impl LinearForm {
    pub fn of(func: &Function, address: Value) -> Self {
        let mut form = LinearForm { terms: Terms::new(), constant: 0 };
        form.add(func, Term { value: address, extension: Extension::None, factor: 1 }, &mut { FUEL });
        form.terms.sort_unstable();
        form.terms.dedup_by(|next, kept| {
            let is_same = (next.value, next.extension) == (kept.value, kept.extension);
            is_same.then(|| kept.factor = kept.factor.wrapping_add(next.factor)).is_some()
        });
        form.constant = sign_extend(form.constant as u64, func[address].ty.bits());
        form
    }

    fn add(&mut self, func: &Function, term: Term, fuel: &mut u32) {
        let (step, extension) =
            if *fuel == 0 { (Step::Opaque, term.extension) } else { term.extension.step(func, term.value) };
        *fuel = fuel.saturating_sub(1);
        let part = |value, factor: i64| Term { value, extension, factor: term.factor.wrapping_mul(factor) };
        match step {
            Step::Constant(constant) => self.constant = self.constant.wrapping_add(constant.wrapping_mul(term.factor)),
            Step::Sum(left, right, sign) => {
                self.add(func, part(right, sign), fuel);
                self.add(func, part(left, 1), fuel);
            }
            Step::Scaled(inner, factor) => self.add(func, part(inner, factor), fuel),
            Step::Extended(inner) => self.add(func, part(inner, 1), fuel),
            Step::Opaque if extension == Extension::Either => {
                self.terms.push(Term { extension: Extension::Sign, ..term })
            }
            Step::Opaque => self.terms.push(term),
        }
    }

    /// The greatest power of two that is known to divide the sum, up to 16.
    pub fn align(&self) -> u32 {
        1 << self.terms.iter().fold(16 | self.constant, |bits, term| bits | term.factor).trailing_zeros()
    }
}
