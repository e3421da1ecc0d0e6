//! The generic operations with all that `ranchero_ir::meaning` leaves out: poison, flags, vectors, and the
//! several results that some of them allow.

use super::bits::{Bits, Lane};
use crate::instance::Stop;
use crate::term::{Node, Term, Terms, class, is_flushed};
use ranchero_ir::{Flags, FloatMode, Op, Type};

/// One way to settle what a pattern leaves open. A result may match any.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// A multiply and an add round once, where they may.
    pub is_fused: bool,
    /// A minimum ignores a signalling NaN as it does a quiet one.
    pub is_quiet: bool,
    /// A mode that flushes denormals allows that, but does not demand it.
    pub keeps_denormals: bool,
    /// `undef` is all ones, not zero.
    pub is_undef_set: bool,
}

impl Reading {
    pub fn all() -> impl Iterator<Item = Reading> {
        (0..16).map(|bits| Reading {
            is_fused: bits & 1 != 0,
            is_quiet: bits & 2 != 0,
            keeps_denormals: bits & 4 != 0,
            is_undef_set: bits & 8 != 0,
        })
    }
}

/// The flags that can matter to an operation.
pub fn flags_of(op: Op, ty: Type, operand: Type) -> Flags {
    match op {
        Op::ADD => Flags::NUW | Flags::NSW | Flags::INBOUNDS,
        Op::SUB | Op::MUL | Op::SHL | Op::TRUNC => Flags::NUW | Flags::NSW,
        Op::UDIV | Op::SDIV | Op::LSHR | Op::ASHR | Op::CTLZ | Op::CTTZ => Flags::EXACT,
        Op::OR => Flags::DISJOINT,
        Op::ZEXT | Op::UITOFP => Flags::NNEG,
        Op::BITCAST | Op::BUILD | Op::EXTRACT | Op::FREEZE => Flags::empty(),
        _ if ty.is_float() || operand.is_float() => Flags::FAST_MATH | Flags::ULP1 | Flags::ULP25,
        _ => Flags::empty(),
    }
}

pub struct Operation<'a> {
    pub op: Op,
    pub ty: Type,
    /// Each flag that it may have, with whether it does.
    pub flags: &'a [(Flags, Term)],
    /// `None` in a result, which must be right however it comes out.
    pub reading: Option<Reading>,
}

impl Operation<'_> {
    pub fn has(&self, flag: Flags) -> Term {
        self.flags.iter().find(|(own, _)| *own == flag).map_or(Term::FALSE, |&(_, has)| has)
    }

    pub fn undefined_lane(&self, terms: &mut Terms, width: u32) -> Lane {
        let Some(reading) = self.reading else { return terms.garbage(width) };
        let bits = terms.constant(width, -i128::from(reading.is_undef_set));
        Lane { loose: terms.constant(width, -1), ..terms.lane(bits) }
    }

    pub fn apply(&self, terms: &mut Terms, args: &[Bits]) -> Result<Bits, Stop> {
        let ty = self.ty;
        let joined = |lanes: Vec<Lane>| Bits { ty, lanes };
        let whole = match self.op {
            Op::BITCAST | Op::COPY => args[0].clone(),
            Op::BUILD | Op::PAIR => joined(args.iter().flat_map(|arg| arg.lanes.clone()).collect()),
            Op::HIGH => terms.read_as(&args[0], 32, ty),
            Op::ANYEXT if ty != args[0].ty => {
                joined(vec![args[0].lanes[0], self.undefined_lane(terms, ty.bits() - args[0].ty.bits())])
            }
            Op::ANYEXT => args[0].clone(),
            Op::EXTRACT => {
                let (index, mut picked) = (args[1].lanes[0].bits, args[0].lanes[0]);
                picked.is_poison = Term::TRUE;
                for (number, &lane) in (0..).zip(&args[0].lanes) {
                    let is_picked = terms.with_constant(Op::EQ, index, number);
                    picked = terms.select_lane(is_picked, lane, picked);
                }
                joined(vec![picked])
            }
            _ if ty.is_vector() && !args[args.len() - 1].ty.is_vector() => {
                let packed = Operation { ty: Type::I32, ..*self };
                joined(packed.apply(terms, args)?.lanes)
            }
            _ => {
                let types: Vec<Type> = args.iter().map(|arg| arg.ty.element()).collect();
                let lane = |index: usize| {
                    let lanes: Vec<Lane> = args.iter().map(|arg| arg.lanes[index.min(arg.lanes.len() - 1)]).collect();
                    self.lane(terms, &lanes, &types)
                };
                joined((0..ty.lanes() as usize).map(lane).collect::<Result<_, _>>()?)
            }
        };
        Ok(terms.read_as(&whole, 0, ty))
    }

    fn lane(&self, terms: &mut Terms, args: &[Lane], types: &[Type]) -> Result<Lane, Stop> {
        let (op, ty, a) = (self.op, self.ty.element(), args[0]);
        let bits: Vec<Term> = args.iter().map(|arg| arg.bits).collect();
        let poisons: Vec<Term> = args.iter().map(|arg| arg.is_poison).collect();
        let mut result = match op {
            Op::SELECT => terms.select_lane(a.bits, args[1], args[2]),
            Op::FREEZE => {
                let any = self.undefined_lane(terms, ty.bits());
                return Ok(terms.select_lane(a.is_poison, any, Lane { is_poison: Term::FALSE, ..a }));
            }
            Op::TRUNC => terms.slice(&Bits { ty: types[0], lanes: vec![a] }, 0, ty.bits()),
            Op::FNEG => Lane { bits: terms.with_sign(a.bits, false, true), ..a },
            Op::FABS => {
                Lane { bits: terms.with_sign(a.bits, true, false), loose: terms.with_sign(a.loose, true, false), ..a }
            }
            _ => {
                let mode = terms.mode;
                if self.reading.is_some_and(|reading| reading.keeps_denormals) && op != Op::CANONICALIZE {
                    terms.mode = FloatMode::default();
                }
                let value = self.value(terms, &bits, types[0]);
                terms.mode = mode;
                let is_computed =
                    if op == Op::COPYSIGN { a.is_computed } else { terms.constant(1, ty.is_float().into()) };
                Lane { is_computed, ..terms.lane(value?) }
            }
        };
        let mut faults = if op == Op::SELECT { vec![a.is_poison, result.is_poison] } else { poisons };
        faults.push(inherent_poison(terms, op, ty, types[0], &bits));
        for &(flag, has) in self.flags {
            let is_broken = broken_promise(terms, (op, flag), (ty, result.bits), types, &bits);
            faults.push(terms.all(&[has, is_broken]));
        }
        result.is_poison = terms.any(&faults);
        if ty.is_float() && self.reading.is_some() {
            let mut is_signless = self.has(Flags::NSZ);
            if matches!(op, Op::MINNUM | Op::MAXNUM) {
                // A flushed denormal is a zero too.
                let zero = if is_flushed(ty, terms.mode) { class::ZERO | class::DENORMAL } else { class::ZERO };
                let zeros = [bits[0], bits[1]].map(|arg| terms.is_class(ty, arg, zero));
                let are_zeros = [terms.all(&zeros), terms.differ(bits[0], bits[1])];
                let are_opposite = terms.all(&are_zeros);
                is_signless = terms.any(&[is_signless, are_opposite]);
            }
            let is_zero = terms.is_class(ty, result.bits, class::ZERO);
            let is_free = terms.all(&[is_signless, is_zero]);
            let with_sign = terms.with_constant(Op::OR, result.loose, 1u64 << (ty.bits() - 1));
            result.loose = terms.select(is_free, with_sign, result.loose);
        }
        Ok(result)
    }

    fn value(&self, terms: &mut Terms, args: &[Term], operand: Type) -> Result<Term, Stop> {
        let (op, ty, reading) = (self.op, self.ty.element(), self.reading.unwrap_or_default());
        Ok(match op {
            Op::FMULADD => {
                let (fused, product) = (terms.apply(Op::FMA, ty, ty, args), terms.apply(Op::FMUL, ty, ty, &args[..2]));
                let unfused = terms.apply(Op::FADD, ty, ty, &[product, args[2]]);
                let is_fused = match self.reading {
                    Some(reading) => terms.constant(1, reading.is_fused.into()),
                    None => terms.garbage(1).bits,
                };
                terms.select(is_fused, fused, unfused)
            }
            Op::MINNUM | Op::MAXNUM | Op::FMED3 if reading.is_quiet => {
                let quiet = args.iter().map(|&arg| {
                    let (is_nan, nan) = (terms.is_class(ty, arg, class::NAN), terms.float(ty, f64::NAN));
                    terms.select(is_nan, nan, arg)
                });
                let quiet: Vec<Term> = quiet.collect();
                terms.apply(op, ty, ty, &quiet)
            }
            Op::MINIMUM | Op::MAXIMUM => {
                let extreme = terms.apply(if op == Op::MINIMUM { Op::MINNUM } else { Op::MAXNUM }, ty, ty, args);
                let (is_ordered, nan) = (terms.apply(Op::FORD, Type::I1, ty, args), terms.float(ty, f64::NAN));
                terms.select(is_ordered, extreme, nan)
            }
            Op::PROJECT => match terms.nodes[args[0].index()].0 {
                Node::Apply { op: Op::DIV_SCALE, args, .. } => terms.apply(Op::DIV_SCALE, ty, operand, &args[..3]),
                _ => return Err(Stop::NoMeaning),
            },
            Op::CVT_PK_I16 | Op::CVT_PK_U16 => {
                let halves = [args[0], args[1]].map(|arg| {
                    let below = terms.with_constant(Op::SMIN, arg, 0x7fff);
                    let limited = match op {
                        Op::CVT_PK_I16 => terms.with_constant(Op::SMAX, below, -0x8000),
                        _ => terms.with_constant(Op::UMIN, arg, 0xffff),
                    };
                    let half = terms.resize(limited, 16);
                    terms.lane(half)
                });
                terms.slice(&Bits { ty, lanes: halves.to_vec() }, 0, 32).bits
            }
            _ => terms.apply(op, ty, operand, args),
        })
    }
}

fn inherent_poison(terms: &mut Terms, op: Op, ty: Type, operand: Type, args: &[Term]) -> Term {
    match op {
        Op::SHL | Op::LSHR | Op::ASHR => {
            let is_in_range = terms.with_constant(Op::ULT, args[1], ty.bits());
            terms.not(is_in_range)
        }
        Op::UDIV | Op::UREM => terms.with_constant(Op::EQ, args[1], 0),
        Op::SDIV | Op::SREM => {
            let ends = [
                terms.with_constant(Op::EQ, args[0], 1u64 << (ty.bits() - 1)),
                terms.with_constant(Op::EQ, args[1], -1),
            ];
            let faults = [terms.all(&ends), terms.with_constant(Op::EQ, args[1], 0)];
            terms.any(&faults)
        }
        Op::FPTOUI | Op::FPTOSI => {
            let wide = if operand == Type::F64 { args[0] } else { terms.apply(Op::FPEXT, Type::F64, operand, args) };
            let top = 2f64.powi((ty.bits() - u32::from(op == Op::FPTOSI)) as i32);
            let bottom = if op == Op::FPTOSI { (-top - 1.0).min((-top).next_down()) } else { -1.0 };
            let [bottom, top] = [bottom, top].map(|bound| terms.float(Type::F64, bound));
            let faults = [[wide, bottom], [top, wide]].map(|pair| terms.apply(Op::FULE, Type::I1, Type::F64, &pair));
            terms.any(&faults)
        }
        _ => Term::FALSE,
    }
}

/// Whether the operands or the result contradict the flag.
fn broken_promise(
    terms: &mut Terms,
    (op, flag): (Op, Flags),
    result: (Type, Term),
    types: &[Type],
    args: &[Term],
) -> Term {
    let ((ty, r), a, b) = (result, args[0], args[args.len().min(2) - 1]);
    let mut undone = |back: Op| {
        let again = terms.op(back, &[r, b]);
        terms.differ(again, a)
    };
    match (op, flag) {
        (Op::SHL, Flags::NUW) => undone(Op::LSHR),
        (Op::SHL, Flags::NSW) => undone(Op::ASHR),
        (Op::LSHR | Op::ASHR, Flags::EXACT) => undone(Op::SHL),
        (Op::UDIV | Op::SDIV, Flags::EXACT) => undone(Op::MUL),
        (Op::ADD, Flags::NUW) => terms.op(Op::ULT, &[r, a]),
        (Op::SUB, Flags::NUW) => terms.op(Op::ULT, &[a, b]),
        (Op::ADD | Op::SUB, Flags::NSW) => {
            let saturated = terms.op(if op == Op::ADD { Op::SADD_SAT } else { Op::SSUB_SAT }, args);
            terms.differ(saturated, r)
        }
        // An unsigned address and a signed offset, whichever is which, pass neither end of the space.
        (Op::ADD, Flags::INBOUNDS) => {
            let carries = terms.op(Op::ULT, &[r, a]);
            let wraps = [a, b].map(|offset| {
                let is_down = terms.with_constant(Op::SLT, offset, 0);
                terms.differ(is_down, carries)
            });
            terms.all(&wraps)
        }
        (Op::MUL, Flags::NUW | Flags::NSW) => {
            let (high, sign) = if flag == Flags::NUW { (Op::UMULHI, Op::AND) } else { (Op::SMULHI, Op::ASHR) };
            let expected = terms.with_constant(sign, r, if flag == Flags::NUW { 0 } else { ty.bits() - 1 });
            let high = terms.op(high, args);
            terms.differ(high, expected)
        }
        (Op::TRUNC, Flags::NUW | Flags::NSW) => {
            let again = terms.convert(if flag == Flags::NUW { Op::ZEXT } else { Op::SEXT }, r, types[0].bits());
            terms.differ(again, a)
        }
        (Op::CTLZ | Op::CTTZ, Flags::EXACT) => terms.with_constant(Op::EQ, a, 0),
        (Op::OR, Flags::DISJOINT) => {
            let common = terms.op(Op::AND, args);
            terms.with_constant(Op::NE, common, 0)
        }
        (_, Flags::NNEG) => terms.with_constant(Op::SLT, a, 0),
        (_, Flags::NNAN | Flags::NINF) => {
            let classes = if flag == Flags::NNAN { class::NAN } else { class::INFINITE };
            let read = types.iter().copied().zip(args.iter().copied()).filter(|_| op != Op::SELECT);
            let floats = read.chain([result]).filter(|(ty, _)| ty.is_float());
            let faults: Vec<Term> = floats.map(|(ty, bits)| terms.is_class(ty, bits, classes)).collect();
            terms.any(&faults)
        }
        _ => Term::FALSE,
    }
}
