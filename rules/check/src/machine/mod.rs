//! What machine instructions compute: each opcode's formula, between the modifiers of its sources and its result.

mod gcn;
mod r600;

use crate::claim::bits::Bits;
use crate::instance::Stop;
use crate::term::{Term, Terms};
use ranchero_ir::meaning::{self, Formula};
use ranchero_ir::{FloatMode, Op, Type};
use ranchero_rules::{Library, Machine};

#[derive(Clone, Copy)]
pub enum Target {
    Gcn { is_gfx9: bool },
    R600,
}

pub(crate) struct Instruction<'a> {
    pub machine: &'a dyn Machine,
    pub op: Op,
    pub modifiers: u32,
    pub args: &'a [Bits],
    /// The type of the value that the rule replaces. A modifier's meaning depends on what its reader expects.
    pub root: Type,
}

impl Instruction<'_> {
    fn name(&self) -> &'static str {
        self.op.machine_opcode().map_or(self.op.name(), |opcode| self.machine.opcode_name(opcode))
    }
}

impl Target {
    pub fn of(library: &Library) -> Target {
        library.machine().constant("gfx9_insts").map_or(Target::R600, |has| Target::Gcn { is_gfx9: has != 0 })
    }

    /// The denormal modes that a function can have there.
    pub(crate) fn modes(self, has_halves: bool) -> Vec<FloatMode> {
        let mode = |(flush_f32, flush_f16_f64)| FloatMode { flush_f32, flush_f16_f64 };
        match self {
            Target::Gcn { .. } => [(false, false), (true, false), (false, true), (true, true)].map(mode).to_vec(),
            // It flushes doubles, but only converts halves.
            Target::R600 => vec![mode((true, !has_halves))],
        }
    }

    pub(crate) fn meaning(self, terms: &mut Terms, instruction: &Instruction) -> Result<Vec<Bits>, Stop> {
        match self {
            Target::Gcn { is_gfx9 } => gcn::meaning(terms, is_gfx9, instruction),
            Target::R600 => r600::meaning(terms, instruction),
        }
    }
}

/// A formula that needs more than the sources, such as the lane's number, is left to execution.
fn apply_formula(terms: &mut Terms, formula: &Formula, sources: &[Term]) -> Result<Vec<Term>, Stop> {
    let mut values: Vec<Option<Term>> = Vec::new();
    for &(term, ty) in &formula.terms {
        values.push(match term {
            meaning::Term::Input(index) => sources.get(index).copied(),
            meaning::Term::Constant(bits) => Some(terms.constant(ty.bits(), bits.into())),
            meaning::Term::Apply { op, operands, count } => {
                let args = operands[..count].iter().map(|&index| values[index]).collect::<Option<Vec<Term>>>();
                args.map(|args| match op {
                    Op::BITCAST => args[0],
                    Op::FNEG | Op::FABS => terms.with_sign(args[0], op == Op::FABS, op == Op::FNEG),
                    _ => terms.apply(op, ty, formula.operand_type(op, &operands), &args),
                })
            }
        });
    }
    formula.results.iter().map(|&index| values[index].ok_or(Stop::HasEffect)).collect()
}

/// Multiplies a float result by 1, 2, 4 or a half, then limits it to the unit interval, where a NaN becomes 0.
fn scale_and_clamp(terms: &mut Terms, ty: Type, mut bits: Term, scale: u32, is_clamped: bool) -> Term {
    if scale != 0 {
        let factor = terms.float(ty, [1.0, 2.0, 4.0, 0.5][scale as usize]);
        bits = terms.apply(Op::FMUL, ty, ty, &[bits, factor]);
    }
    if is_clamped {
        let [zero, one] = [0.0, 1.0].map(|bound| terms.float(ty, bound));
        let (is_positive, least) =
            (terms.apply(Op::FOLT, Type::I1, ty, &[zero, bits]), terms.op(Op::UMIN, &[bits, one]));
        bits = terms.select(is_positive, least, zero);
    }
    bits
}
