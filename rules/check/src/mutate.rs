//! Makes small wrong copies of a rule, to measure how many mistakes the checker catches.

use crate::text::Variant;
use ranchero_ir::Flags;
use ranchero_rules::Library;
use ranchero_rules::expression::{Expression, ExpressionId, Fact};
use ranchero_rules::rule::{CodeOperand, Number, Outcome, Rule, Step, helper_index};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mutation {
    SwapOperands,
    ChangeConstant,
    DropGuard,
}

impl Mutation {
    pub const ALL: [Mutation; 3] = [Mutation::SwapOperands, Mutation::ChangeConstant, Mutation::DropGuard];

    pub fn name(self) -> &'static str {
        ["swap two operands", "change a constant", "drop a guard or flag"][self as usize]
    }

    /// Changes the rule at the place with this number. `None` if it has fewer places, and otherwise whether the
    /// change is to a guard that only asks whether the rule pays.
    pub fn apply(self, library: &Library, variant: &mut Variant, place: usize) -> Option<bool> {
        let Rule { steps, expressions, outcome, .. } = &mut variant.rule;
        let code = if let Outcome::Code(code) = outcome { &mut code.insts[..] } else { &mut [] };
        match self {
            Mutation::SwapOperands => {
                let commutes = |op: ranchero_ir::Op| {
                    let signature = || helper_index(op).map_or_else(|| library.machine().signature(op), |_| None);
                    op.commutes() || signature().is_some_and(|it| it.commutes)
                };
                let first = |op, count: usize| {
                    Some(usize::from(commutes(op) || op == ranchero_ir::Op::SELECT)).filter(|first| first + 1 < count)
                };
                let mut builds: Vec<_> = steps
                    .iter_mut()
                    .filter_map(|step| if let Step::Build(_, build) = step { Some(build) } else { None })
                    .filter_map(|build| {
                        Some((
                            first(build.op, build.args.len()).filter(|&at| build.args[at] != build.args[at + 1])?,
                            build,
                        ))
                    })
                    .collect();
                if let Some((at, build)) = builds.get_mut(place) {
                    build.args.swap(*at, *at + 1);
                    return Some(false);
                }
                let mut insts = code
                    .iter_mut()
                    .filter(|inst| inst.op.is_machine())
                    .filter_map(|inst| Some((first(inst.op, inst.args.len())?, inst)));
                let (at, inst) = insts.nth(place - builds.len())?;
                inst.args.swap(at, at + 1);
            }
            Mutation::ChangeConstant => {
                let in_steps = steps.iter_mut().filter_map(|step| match step {
                    Step::Equals(_, number) | Step::Constant(_, number, _) => Some(number),
                    _ => None,
                });
                let operands = code.iter_mut().filter(|inst| inst.op.is_machine()).flat_map(|inst| &mut inst.args);
                let in_code = operands
                    .filter_map(|arg| if let CodeOperand::Constant(number, _) = arg { Some(number) } else { None });
                match in_steps.chain(in_code).nth(place)? {
                    Number::Float(value) => *value = *value * 2.0 + 1.0,
                    Number::Bits(bits) => {
                        let one = ExpressionId(expressions.len() as u16);
                        let sum = Expression::Call(ranchero_rules::expression::Arithmetic::Add, [*bits, one, *bits]);
                        let changed = if let Expression::Number(number) = expressions[usize::from(bits.0)] {
                            Expression::Number(number + 1)
                        } else {
                            sum
                        };
                        expressions.extend([Expression::Number(1), changed]);
                        *bits = ExpressionId(one.0 + 1);
                    }
                }
            }
            Mutation::DropGuard => {
                let mut guards = Vec::new();
                for step in steps.iter() {
                    if let Step::Guard(test) = step {
                        conjuncts(expressions, *test, &mut guards);
                    }
                }
                if let Some(&guard) = guards.get(place) {
                    let is_for_profit = is_about_cost(expressions, guard);
                    expressions[usize::from(guard.0)] = Expression::Number(1);
                    return Some(is_for_profit);
                }
                let flags = steps
                    .iter_mut()
                    .filter_map(|step| if let Step::Node { flags, .. } = step { Some(flags) } else { None });
                *flags.filter(|flags| !flags.is_empty()).nth(place - guards.len())? = Flags::empty();
            }
        }
        Some(false)
    }
}

fn conjuncts(expressions: &[Expression], id: ExpressionId, found: &mut Vec<ExpressionId>) {
    match expressions[usize::from(id.0)] {
        Expression::And(a, b) => [a, b].into_iter().for_each(|part| conjuncts(expressions, part, found)),
        Expression::Number(_) => {}
        _ => found.push(id),
    }
}

fn is_about_cost(expressions: &[Expression], id: ExpressionId) -> bool {
    match expressions[usize::from(id.0)] {
        Expression::Fact(fact, _) => {
            matches!(fact, Fact::SingleUse | Fact::Uses | Fact::Uniform | Fact::IsConstant | Fact::IsInline)
        }
        Expression::And(a, b) | Expression::Or(a, b) => is_about_cost(expressions, a) && is_about_cost(expressions, b),
        Expression::Call(_, args) => args.iter().all(|&arg| is_about_cost(expressions, arg)),
        Expression::Number(_) => true,
        Expression::Constant(_) | Expression::Mode(_) | Expression::Property(..) => false,
    }
}
