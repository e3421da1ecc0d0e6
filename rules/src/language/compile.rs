//! Turns a rule's syntax into steps: resolves its names, and compiles its patterns.

use super::error;
use super::syntax::{Clause, Operation, RuleSyntax, Term, TermKind, Word};
use crate::expression::{Arithmetic, Expression};
use crate::rule::{Number, Outcome, Rule, Slot, Step, TypeFilter, helper_index, helper_op, op_bit};
use crate::{Machine, Phase};
use ranchero_ir::{Effect, Flags, Op, Result};
use smallvec::SmallVec;

const MAX_COMMUTING_NODES: u8 = 6;

/// The names that a rule may use.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub machine: &'a dyn Machine,
    pub helpers: &'a [String],
}

impl Scope<'_> {
    pub fn operation(&self, name: &str) -> Option<Op> {
        let helper = || self.helpers.iter().position(|helper| helper == name).map(helper_op);
        Op::from_name(name).or_else(|| self.machine.opcode(name)).or_else(helper)
    }

    /// The operation that a word names, and the type after it.
    pub fn typed_operation<'a>(&self, word: &'a str) -> Option<(Op, Option<&'a str>)> {
        let typed = || word.rsplit_once('.').and_then(|(name, ty)| Some((self.operation(name)?, Some(ty))));
        Op::from_name(word).map(|op| (op, None)).or_else(typed).or_else(|| Some((self.operation(word)?, None)))
    }

    pub fn effect(&self, op: Op) -> Effect {
        match helper_index(op) {
            Some(_) => Effect::Pure,
            None if op.is_machine() => self.machine.signature(op).map_or(Effect::Writes, |signature| signature.effect),
            None => op.effect(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Slot(Slot),
    /// An instruction of the rule's machine code.
    Code(u8),
}

#[derive(Clone, Copy, Default)]
pub(super) struct SlotInfo {
    pub op: Option<Op>,
    pub is_constant: bool,
}

pub(super) struct Compiler<'a> {
    pub scope: Scope<'a>,
    pub phase: Phase,
    pub syntax: &'a RuleSyntax<'a>,
    pub rule: Rule,
    pub names: SmallVec<[(&'a str, Binding); 8]>,
    pub slots: SmallVec<[SlotInfo; 16]>,
    pub code: Vec<crate::rule::CodeInst>,
    pub cost: i16,
    pub effects: u32,
    /// The processor lacks a feature that the rule asks for.
    pub is_unavailable: bool,
    pub missing_opcode: Option<usize>,
    pub clause_starts: SmallVec<[usize; 8]>,
}

/// What ties a compiled rule to its text, for messages about it.
pub struct Legend {
    pub names: Vec<(String, Slot)>,
    /// The first step of each clause, and then that of the result.
    pub clause_starts: Vec<usize>,
    /// A guard rules this processor out.
    pub is_excluded: bool,
    /// The offset of an opcode that this processor lacks.
    pub missing_opcode: Option<usize>,
}

/// `None` if the rule can never apply on this processor.
pub fn compile<'a>(syntax: &'a RuleSyntax<'a>, phase: Phase, source: u32, scope: Scope<'a>) -> Result<Option<Rule>> {
    let compiler = run(syntax, phase, source, scope)?;
    Ok((!compiler.is_unavailable && compiler.missing_opcode.is_none()).then_some(compiler.rule))
}

/// Gives the rule even if it cannot apply on this processor.
pub fn compile_with_legend<'a>(
    syntax: &'a RuleSyntax<'a>,
    phase: Phase,
    source: u32,
    scope: Scope<'a>,
) -> Result<(Rule, Legend)> {
    let Compiler { rule, names, clause_starts, is_unavailable, missing_opcode, .. } =
        run(syntax, phase, source, scope)?;
    let slot = |(name, binding): (&str, Binding)| match binding {
        Binding::Slot(slot) => Some((name.to_owned(), slot)),
        Binding::Code(_) => None,
    };
    let (names, clause_starts) = (names.into_iter().filter_map(slot).collect(), clause_starts.to_vec());
    Ok((rule, Legend { names, clause_starts, is_excluded: is_unavailable, missing_opcode }))
}

#[inline]
fn run<'a>(syntax: &'a RuleSyntax<'a>, phase: Phase, source: u32, scope: Scope<'a>) -> Result<Compiler<'a>> {
    let rule = Rule {
        source,
        variant: 0,
        root_type: TypeFilter::Any,
        operand_ops: 0,
        swap_count: 0,
        slot_count: 0,
        steps: Vec::with_capacity(8),
        expressions: Vec::new(),
        interior: Vec::new(),
        outcome: Outcome::Value(0),
        is_equality: syntax.is_equality,
        tolerance: syntax.tolerance,
    };
    let (names, slots) =
        (SmallVec::from_slice(&[("root", Binding::Slot(0))]), SmallVec::from_elem(SlotInfo::default(), 1));
    let mut compiler = Compiler {
        scope,
        phase,
        syntax,
        rule,
        names,
        slots,
        code: Vec::new(),
        cost: 0,
        effects: 0,
        is_unavailable: false,
        missing_opcode: None,
        clause_starts: SmallVec::new(),
    };
    compiler.pattern(&syntax.pattern, 0, Some(0))?;
    compiler.summarize_root();
    for clause in &syntax.clauses {
        compiler.clause_starts.push(compiler.rule.steps.len());
        match clause {
            Clause::If(condition) => compiler.guard(condition)?,
            Clause::Let(pattern, term) => compiler.binding(pattern, term)?,
        }
    }
    compiler.clause_starts.push(compiler.rule.steps.len());
    compiler.rule.outcome = compiler.outcome(&syntax.result)?;
    compiler.rule.slot_count = compiler.slots.len() as u8;
    Ok(compiler)
}

impl<'a> Compiler<'a> {
    pub fn lookup(&self, name: &str) -> Option<Binding> {
        self.names.iter().find(|(other, _)| *other == name).map(|&(_, binding)| binding)
    }

    pub fn new_slot(&mut self, offset: usize, info: SlotInfo) -> Result<Slot> {
        self.slots.push(info);
        let count = Slot::try_from(self.slots.len());
        count.map(|count| count - 1).map_err(|_| error(offset, "a rule may hold at most 255 values"))
    }

    pub fn resolve(&mut self, name: Word<'a>) -> Result<(Op, Option<Word<'a>>)> {
        let unknown = || error(name.offset, format!("unknown operation `{}`", name.text));
        let (op, ty) = self.scope.typed_operation(name.text).ok_or_else(unknown)?;
        if op.is_machine() && helper_index(op).is_none() {
            if self.phase == Phase::Simplify {
                return Err(error(name.offset, "a machine instruction belongs in phase `select` or `fold`"));
            }
            if !self.scope.machine.is_available(op) {
                self.missing_opcode = Some(name.offset);
            }
        }
        Ok((op, ty.map(|text| Word { text, offset: name.offset + name.text.len() - text.len() })))
    }

    pub fn flags(&self, words: &[Word]) -> Result<Flags> {
        let flag = |word: &Word| flag_named(word.text).ok_or_else(|| error(word.offset, "unknown flag"));
        words.iter().filter(|word| word.text != "keep").map(flag).collect()
    }

    pub fn check_arity(&self, op: Op, operation: &Operation) -> Result<()> {
        let expected = match op.is_machine() && helper_index(op).is_none() {
            true => self.scope.machine.signature(op).map(|signature| {
                let count = signature.sources.len();
                count - usize::from(signature.has_optional_source && operation.args.len() < count)
            }),
            false => generic_arity(op),
        };
        let expected = expected.or((op.commutes() && operation.args.len() < 2).then_some(2));
        match expected.filter(|&expected| expected != operation.args.len()) {
            Some(expected) => {
                let Word { text, offset } = operation.name;
                Err(error(offset, format!("`{text}` takes {expected} operands, not {}", operation.args.len())))
            }
            None => Ok(()),
        }
    }

    fn bind(&mut self, name: &'a str, slot: Slot, offset: usize) -> Result<()> {
        match self.lookup(name) {
            _ if name == "_" => {}
            Some(Binding::Slot(earlier)) => self.rule.steps.push(Step::Same(earlier, slot)),
            Some(Binding::Code(_)) => return Err(error(offset, "machine code cannot be matched in `select`")),
            None => self.names.push((name, Binding::Slot(slot))),
        }
        Ok(())
    }

    fn binding(&mut self, pattern: &'a Term<'a>, term: &'a Term<'a>) -> Result<()> {
        let binding = self.value(term, None)?;
        match (&pattern.kind, binding) {
            (&TermKind::Variable(name), _) if self.lookup(name).is_none() && pattern.ty.is_none() => {
                self.names.push((name, binding));
                Ok(())
            }
            (_, Binding::Slot(slot)) => self.pattern(pattern, slot, None),
            _ => Err(error(pattern.offset, "machine code can only be given a new name")),
        }
    }

    /// `parent` is that of a term in the rule's own pattern, where a match saves its cost.
    fn pattern(&mut self, term: &'a Term<'a>, slot: Slot, parent: Option<Slot>) -> Result<()> {
        if let Some(name) = term.name {
            self.bind(name.text, slot, name.offset)?;
        }
        match &term.kind {
            TermKind::Variable(name) => self.bind(name, slot, term.offset)?,
            TermKind::Constant(name) => {
                self.rule.steps.push(Step::IsConstant(slot));
                self.bind(name, slot, term.offset)?;
            }
            TermKind::Number(expression) => {
                let bits = self.expression(expression)?;
                self.rule.steps.push(Step::Equals(slot, Number::Bits(bits)));
            }
            &TermKind::Float(value) => self.rule.steps.push(Step::Equals(slot, Number::Float(value))),
            TermKind::Undef => self.rule.steps.push(Step::IsUndef(slot)),
            TermKind::Operation(operation) => self.operation_pattern(operation, slot, parent)?,
        }
        self.slots[usize::from(slot)].is_constant |= term.is_constant();
        if term.ty.is_some() {
            self.rule.steps.push(Step::HasType(slot, type_filter(term.ty)?));
        }
        Ok(())
    }

    fn operation_pattern(&mut self, operation: &'a Operation<'a>, slot: Slot, parent: Option<Slot>) -> Result<()> {
        let (op, ty) = self.resolve(operation.name)?;
        self.check_arity(op, operation)?;
        self.slots[usize::from(slot)].op = Some(op);
        self.rule.interior.extend(parent.filter(|_| slot != 0).map(|parent| (slot, parent)));
        let first = self.slots.len() as Slot;
        for arg in &operation.args {
            self.new_slot(arg.offset, SlotInfo::default())?;
        }
        let mut args: SmallVec<[&Term; 4]> = operation.args.iter().collect();
        let mut swap_bit = 0;
        // Swapping the operands of an instruction would leave their modifiers behind.
        let is_modified = op.is_machine() && (operation.rest.is_some() || !operation.fields.is_empty());
        if op.commutes() && args[0].is_constant() != args[1].is_constant() {
            // The graph keeps constants on the right.
            args[..2].sort_by_key(|arg| arg.is_constant());
        } else if self.commutes(op) && !is_modified && !(self.is_free(args[0]) && self.is_free(args[1])) {
            if self.rule.swap_count == MAX_COMMUTING_NODES {
                let message = format!("a rule may match at most {MAX_COMMUTING_NODES} commuting operations");
                return Err(error(operation.name.offset, message));
            }
            swap_bit = 1 << self.rule.swap_count;
            self.rule.swap_count += 1;
        }
        let (ty, flags, arity) = (type_filter(ty)?, self.flags(&operation.flags)?, args.len() as u8);
        self.rule.steps.push(Step::Node { slot, op, ty, flags, arity, first, swap_bit });
        if op.is_machine() && helper_index(op).is_none() && operation.rest.is_none() {
            let fields = self.fields(op, operation)?;
            self.rule.steps.push(Step::HasFields(slot, fields));
        } else {
            for (name, value) in &operation.fields {
                let actual = Expression::Property(self.property(slot, *name)?, slot);
                let (actual, wanted) = (self.push_expression(actual, name.offset)?, self.expression(value)?);
                let test = Expression::Call(Arithmetic::Equal, [actual, wanted, actual]);
                let test = self.push_expression(test, name.offset)?;
                self.rule.steps.push(Step::Guard(test));
            }
        }
        (first..).zip(args).try_for_each(|(child, arg)| self.pattern(arg, child, parent.map(|_| slot)))
    }

    fn commutes(&self, op: Op) -> bool {
        let on_machine = || self.scope.machine.signature(op).is_some_and(|signature| signature.commutes);
        op.commutes() || op.is_machine() && helper_index(op).is_none() && on_machine()
    }

    /// A variable that nothing tests, so that swapping it with another such finds no further match.
    fn is_free(&self, term: &Term) -> bool {
        let TermKind::Variable(name) = term.kind else { return false };
        let is_tested = |clause: &Clause| match clause {
            Clause::If(condition) => condition.mentions(name),
            Clause::Let(pattern, term) => !matches!(pattern.kind, TermKind::Variable(_)) && term.mentions(name) > 0,
        };
        name == "_" || self.syntax.pattern.mentions(name) == 1 && !self.syntax.clauses.iter().any(is_tested)
    }

    /// Notes what can be tested before the steps run.
    fn summarize_root(&mut self) {
        let arity = match self.rule.steps.first() {
            Some(&Step::Node { ty, arity, .. }) => {
                self.rule.root_type = ty;
                usize::from(arity)
            }
            Some(&Step::HasType(_, ty)) => {
                self.rule.root_type = ty;
                0
            }
            _ => 0,
        };
        for info in &self.slots[1..=arity] {
            self.rule.operand_ops |= info.op.or(info.is_constant.then_some(Op::CONST)).map_or(0, op_bit);
        }
    }
}

pub(super) fn flag_named(name: &str) -> Option<Flags> {
    Flags::all().iter_names().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, flag)| flag)
}

fn type_filter(word: Option<Word>) -> Result<TypeFilter> {
    word.map_or(Ok(TypeFilter::Any), |Word { text, offset }| {
        TypeFilter::from_name(text).ok_or_else(|| error(offset, format!("unknown type `{text}`")))
    })
}

/// `None` for intrinsics and operations with any number of operands.
fn generic_arity(op: Op) -> Option<usize> {
    let is_between = |first: Op, last: Op| (first..=last).contains(&op);
    match op {
        Op::SELECT | Op::FSHL | Op::FSHR | Op::FMA | Op::FMULADD | Op::UBFE | Op::SBFE | Op::CMPXCHG => Some(3),
        Op::ABS | Op::FNEG | Op::FABS | Op::CANONICALIZE | Op::FREEZE | Op::HIGH | Op::LOAD | Op::COPY => Some(1),
        Op::LDEXP | Op::POW | Op::PAIR | Op::EXTRACT | Op::PROJECT | Op::STORE | Op::ATOMIC => Some(2),
        Op::UMUL24 | Op::SMUL24 => Some(2),
        _ if is_between(Op::CTPOP, Op::BITREVERSE) || is_between(Op::SQRT, Op::BITCAST) => Some(1),
        _ if is_between(Op::NATIVE_RCP, Op::FRACT) => Some(1),
        _ if is_between(Op::ADD, Op::MAXIMUM) => Some(2),
        _ => None,
    }
}
