//! Unfolds a compiled rule into its instances: one for each choice of types, fields and helper rules. An instance
//! is a graph of the values that the rule matches and builds, with the conditions under which it applies.

use crate::typing::{can_build, operand_types, usual_types};
use ranchero_ir::{Effect, Flags, Op, Type};
use ranchero_rules::expression::{Expression, ExpressionId, Fact};
use ranchero_rules::language::outline;
use ranchero_rules::rule::{
    Build, Fields, Number, Outcome, Rule, SPREAD, Slot, Step, TypeFilter, TypeOf, helper_index,
};
use ranchero_rules::{Library, Phase};

const MAX_PATHS: usize = 20_000;
const MAX_FRAMES: usize = 64;
/// No field of an instruction that computes has more values.
const FIELD_VALUES: i64 = 8;

/// Indexes [`Instance::values`]. The root is 0.
pub type ValueId = usize;

#[derive(Clone)]
pub enum Shape {
    Any,
    AnyConstant,
    Undef,
    /// Of the rule in that frame.
    Number(usize, Number),
    Same(ValueId),
    Operation {
        op: Op,
        flags: Flags,
        keeps: Option<ValueId>,
        modifiers: u32,
        args: Vec<ValueId>,
    },
}

pub struct Value {
    pub ty: Type,
    pub shape: Shape,
    /// The pattern finds it, so it may have more flags than the pattern asks for.
    pub is_matched: bool,
}

/// One application of a rule: the first is the rule under test, and the others replace its helpers.
pub struct Frame<'l> {
    pub rule: &'l Rule,
    pub slots: Vec<ValueId>,
}

pub enum Condition {
    Holds(usize, ExpressionId),
    Is(usize, ExpressionId, i64),
    Equal(ValueId, ValueId),
}

#[derive(Default)]
pub struct Instance<'l> {
    pub values: Vec<Value>,
    pub frames: Vec<Frame<'l>>,
    pub conditions: Vec<Condition>,
    /// Those of each instruction of the rule's machine code.
    pub code_modifiers: Vec<u32>,
    /// It stands for some of the cases only, so it cannot prove the rule.
    pub is_sample: bool,
    /// The unfolding ended at this type error, which matters if the conditions so far can hold.
    pub mistake: Option<String>,
}

/// Why a path of choices gives no instance.
#[derive(Debug)]
pub enum Stop {
    /// The rule does not apply this way.
    Impossible,
    /// The rule builds something ill-typed.
    Mistake(String),
    /// It needs more than the values of one lane, so only running code can test it.
    HasEffect,
    /// It is too large, or an operation of it has no meaning here.
    NoMeaning,
    /// The result is not of the root's type, so the driver drops it.
    OtherType(String),
}

impl Instance<'_> {
    pub fn resolve(&self, mut id: ValueId) -> ValueId {
        while let Shape::Same(other) = self.values[id].shape {
            id = other;
        }
        id
    }

    pub fn slot(&self, frame: usize, slot: Slot) -> ValueId {
        self.resolve(self.frames[frame].slots[usize::from(slot)])
    }

    pub fn type_of(&self, frame: usize, ty: TypeOf) -> Type {
        match ty {
            TypeOf::Fixed(ty) => ty,
            TypeOf::Slot(slot) => self.values[self.slot(frame, slot)].ty,
            TypeOf::Dwords(_) => Type::VOID,
        }
    }

    pub fn asks(&self, fact: Fact) -> bool {
        self.frames
            .iter()
            .flat_map(|frame| &frame.rule.expressions)
            .any(|it| matches!(it, Expression::Fact(own, _) if *own == fact))
    }

    pub fn reads_mode(&self) -> bool {
        self.frames.iter().flat_map(|frame| &frame.rule.expressions).any(|it| matches!(it, Expression::Mode(_)))
    }

    fn contains(&self, whole: ValueId, part: ValueId) -> bool {
        let whole = self.resolve(whole);
        let Shape::Operation { args, .. } = &self.values[whole].shape else { return whole == part };
        whole == part || args.iter().any(|&arg| self.contains(arg, part))
    }
}

/// The rules that replace helpers, in the order in which they are tried.
pub fn helper_rules(library: &Library) -> Vec<Rule> {
    let mut rules = Vec::new();
    for source in 0..library.rules().len() as u32 {
        let root = outline::root(library.body(source), 0).unwrap_or_default();
        if library.scope().helpers.iter().any(|helper| root.contains(helper.as_str())) {
            // A mistake in one is reported when that rule is checked.
            _ = library.compile(source, None, &mut rules);
        }
    }
    rules
}

/// Every path of choices, with what comes of it.
pub fn unfold<'l>(library: &'l Library, helpers: &'l [Rule], rule: &'l Rule) -> Vec<Result<Instance<'l>, Stop>> {
    let (mut results, mut path) = (Vec::new(), Vec::new());
    for _ in 0..MAX_PATHS {
        let mut unfolder = Unfolder { library, helpers, instance: Instance::default(), path, depth: 0 };
        match unfolder.whole_rule(rule) {
            Err(Stop::Impossible) => {}
            Err(stop @ Stop::HasEffect) => return vec![Err(stop)],
            Err(Stop::Mistake(message)) => results.push(Ok(Instance { mistake: Some(message), ..unfolder.instance })),
            result => results.push(result.map(|()| unfolder.instance)),
        }
        path = unfolder.path;
        while path.pop_if(|(choice, count)| *choice + 1 == *count).is_some() {}
        let Some((choice, _)) = path.last_mut() else { return results };
        *choice += 1;
    }
    vec![Err(Stop::NoMeaning)]
}

struct Unfolder<'l> {
    library: &'l Library,
    helpers: &'l [Rule],
    instance: Instance<'l>,
    /// Each choice so far, with the number of its options. Those from `depth` on are yet to be replayed.
    path: Vec<(usize, usize)>,
    depth: usize,
}

fn require(holds: bool) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Impossible) }
}

impl<'l> Unfolder<'l> {
    fn choose<T>(&mut self, options: impl IntoIterator<Item = T>) -> Result<T, Stop> {
        let mut options: Vec<T> = options.into_iter().collect();
        require(!options.is_empty())?;
        if self.depth == self.path.len() {
            self.path.push((0, options.len()));
        }
        self.depth += 1;
        Ok(options.swap_remove(self.path[self.depth - 1].0))
    }

    fn push(&mut self, ty: Type, shape: Shape, is_matched: bool) -> ValueId {
        self.instance.values.push(Value { ty, shape, is_matched });
        self.instance.values.len() - 1
    }

    fn is_instruction(op: Op) -> bool {
        op.is_machine() && helper_index(op).is_none()
    }

    fn whole_rule(&mut self, rule: &'l Rule) -> Result<(), Stop> {
        let code = if let Outcome::Code(code) = &rule.outcome { &code.insts[..] } else { &[] };
        let step_op = |step: &Step| match step {
            Step::Node { op, .. } | Step::Build(_, Build { op, .. }) => Some(*op),
            _ => None,
        };
        let mut ops = rule.steps.iter().filter_map(step_op).chain(code.iter().map(|inst| inst.op));
        if ops.any(|op| op == SPREAD || op != Op::ACTIVE_LANES && self.library.scope().effect(op) != Effect::Pure) {
            return Err(Stop::HasEffect);
        }
        let ty = match (rule.steps.first(), rule.root_type) {
            (Some(&Step::Node { op, .. }), _) if Self::is_instruction(op) => Type::I32,
            (_, TypeFilter::Exactly(ty)) => ty,
            (_, filter) => self.choose(usual_types().filter(|&ty| filter.accepts(ty)))?,
        };
        let root = self.push(ty, Shape::Any, true);
        self.run(rule, root)?;
        for inst in code {
            let modifiers = self.modifiers(0, &inst.fields)?;
            self.instance.code_modifiers.push(modifiers);
        }
        Ok(())
    }

    /// Gives the frame.
    fn run(&mut self, rule: &'l Rule, root: ValueId) -> Result<usize, Stop> {
        let frame = self.instance.frames.len();
        if frame == MAX_FRAMES {
            return Err(Stop::NoMeaning);
        }
        self.instance.frames.push(Frame { rule, slots: vec![root; rule.slot_count.into()] });
        rule.steps.iter().try_for_each(|step| self.step(frame, step)).map(|()| frame)
    }

    fn step(&mut self, frame: usize, step: &'l Step) -> Result<(), Stop> {
        let at = |slot: Slot| self.instance.slot(frame, slot);
        let (slot, value) = match *step {
            Step::Node { slot, op, ty, flags, arity, first, swap_bit } => {
                let id = at(slot);
                let mut args = self.operation(id, op, flags, arity.into())?;
                require(ty.accepts(self.instance.values[id].ty))?;
                if Self::is_instruction(op) && !self.has_exact_fields(frame, slot) {
                    self.choose_any_fields(id, op)?;
                    // The fields of each source stay where they are.
                    if swap_bit != 0 && self.choose([false, true])? {
                        args.swap(0, 1);
                    }
                }
                self.instance.frames[frame].slots[first.into()..][..args.len()].copy_from_slice(&args);
                return Ok(());
            }
            Step::HasType(slot, filter) => return require(filter.accepts(self.instance.values[at(slot)].ty)),
            Step::IsConstant(slot) => return self.refine(at(slot), Shape::AnyConstant),
            Step::IsUndef(slot) => return self.refine(at(slot), Shape::Undef),
            Step::Equals(slot, number) => return self.refine(at(slot), Shape::Number(frame, number)),
            Step::Same(a, b) => return self.refine(at(b), Shape::Same(at(a))),
            Step::HasFields(slot, ref fields) => {
                let (id, wanted) = (at(slot), self.modifiers(frame, fields)?);
                self.set_modifiers(id, wanted);
                return Ok(());
            }
            Step::Guard(test) => {
                self.instance.conditions.push(Condition::Holds(frame, test));
                return Ok(());
            }
            Step::Constant(slot, number, ty) => {
                let ty = self.instance.type_of(frame, ty);
                require(ty.bits() <= 64 && (ty.is_float() || matches!(number, Number::Bits(_))))?;
                (slot, self.push(ty, Shape::Number(frame, number), false))
            }
            Step::Undef(slot, ty) => (slot, self.push(self.instance.type_of(frame, ty), Shape::Undef, false)),
            Step::Build(slot, ref build) => (slot, self.build(frame, build)?),
        };
        self.instance.frames[frame].slots[usize::from(slot)] = value;
        Ok(())
    }

    fn has_exact_fields(&self, frame: usize, slot: Slot) -> bool {
        self.instance.frames[frame]
            .rule
            .steps
            .iter()
            .any(|step| matches!(step, Step::HasFields(own, _) if *own == slot))
    }

    fn set_modifiers(&mut self, id: ValueId, wanted: u32) {
        if let Shape::Operation { modifiers, .. } = &mut self.instance.values[id].shape {
            *modifiers = wanted;
        }
    }

    /// `..` allows any fields. Tries those that the rule tests in every way, and each of the others alone.
    fn choose_any_fields(&mut self, id: ValueId, op: Op) -> Result<(), Stop> {
        let machine = self.library.machine();
        let settings = |name: &&str, base: u32| {
            let field = machine.field(op, name);
            (0..FIELD_VALUES).filter_map(move |value| machine.set(field?, base, value))
        };
        let clamps: Vec<u32> = settings(&"clamp", 0).chain([0]).collect();
        let others = ["neg0", "neg1", "neg2", "abs0", "abs1", "abs2", "omod", "scale", "src0_sel", "op_sel"];
        let mut options: Vec<u32> = others.iter().flat_map(|name| settings(name, 0)).chain(clamps).collect();
        options.sort_unstable();
        options.dedup();
        self.instance.is_sample |= options.len() > 1;
        let modifiers = self.choose(options)?;
        self.set_modifiers(id, modifiers);
        Ok(())
    }

    /// Makes the value one of this operation, and gives its operands.
    fn operation(&mut self, id: ValueId, op: Op, flags: Flags, arity: usize) -> Result<Vec<ValueId>, Stop> {
        let (ty, is_matched) = (self.instance.values[id].ty, self.instance.values[id].is_matched);
        match &mut self.instance.values[id].shape {
            Shape::Operation { op: own, flags: promised, args, .. } if *own == op && args.len() == arity => {
                *promised |= if is_matched { flags } else { Flags::empty() };
                return require(promised.contains(flags)).map(|()| args.clone());
            }
            Shape::Any => {}
            // The result of a `let` is simplified before it is matched, so it may have become this.
            Shape::Operation { .. } if !is_matched && self.instance.frames.len() == 1 => {
                let other = self.push(ty, Shape::Any, true);
                self.instance.conditions.push(Condition::Equal(id, other));
                return self.operation(other, op, flags, arity);
            }
            _ => return Err(Stop::Impossible),
        }
        let types = if Self::is_instruction(op) {
            let signature = self.library.machine().signature(op).ok_or(Stop::HasEffect)?;
            // The old value of its result is read from other lanes or kept in part.
            if signature.has_optional_source && arity == signature.sources.len() {
                return Err(Stop::HasEffect);
            }
            let own = signature.results.first().ok_or(Stop::HasEffect)?.1;
            require(id == 0 || own.dword_count() == ty.dword_count())?;
            self.instance.values[id].ty = own;
            signature.sources.iter().take(arity).map(|source| source.1).collect()
        } else {
            self.choose(operand_types(op, ty, arity).ok_or(Stop::HasEffect)?)?
        };
        let args: Vec<ValueId> = types.into_iter().map(|ty| self.push(ty, Shape::Any, true)).collect();
        if matches!(op, Op::EXTRACT | Op::PROJECT) {
            self.instance.values[args[1]].shape = Shape::AnyConstant;
        }
        self.instance.values[id].shape = Shape::Operation { op, flags, keeps: None, modifiers: 0, args: args.clone() };
        Ok(args)
    }

    /// Narrows down what a value is. Where it is already settled, the two must be equal.
    fn refine(&mut self, id: ValueId, shape: Shape) -> Result<(), Stop> {
        let Value { ty, is_matched, .. } = self.instance.values[id];
        match shape {
            Shape::Same(other) if other == id => return Ok(()),
            Shape::Same(other) => {
                let (theirs, is_code) = (self.instance.values[other].ty, self.is_fold());
                let is_same_type = theirs == ty || is_code && theirs.dword_count() == ty.dword_count();
                require(is_same_type && !self.instance.contains(other, id))?;
            }
            Shape::Number(_, Number::Float(_)) => require(ty.is_float())?,
            Shape::Number(..) | Shape::AnyConstant => require(ty.bits() <= 64)?,
            _ => {}
        }
        let is_plain = |shape: &Shape| match *shape {
            Shape::Number(frame, Number::Bits(bits)) => {
                matches!(self.instance.frames[frame].rule.expressions[usize::from(bits.0)], Expression::Number(_))
            }
            _ => true,
        };
        match (&self.instance.values[id].shape, &shape) {
            (Shape::AnyConstant | Shape::Number(..), Shape::AnyConstant) | (Shape::Undef, Shape::Undef) => {}
            (Shape::Any, _) | (Shape::AnyConstant, Shape::Number(..)) if is_plain(&shape) => {
                self.instance.values[id].shape = shape;
            }
            // A `let` may fold what it builds to a constant.
            (Shape::Operation { .. }, Shape::AnyConstant) if !is_matched => {}
            (_, Shape::Undef | Shape::AnyConstant) => return Err(Stop::Impossible),
            (Shape::Operation { .. } | Shape::Undef, Shape::Number(..)) if is_matched => return Err(Stop::Impossible),
            (own, _) => {
                let is_open = matches!(own, Shape::Any);
                let other = self.push(ty, shape, true);
                self.instance.conditions.push(Condition::Equal(id, other));
                if is_open {
                    self.instance.values[id].shape = Shape::AnyConstant;
                }
            }
        }
        Ok(())
    }

    fn is_fold(&self) -> bool {
        self.library.rules()[self.instance.frames[0].rule.source as usize].phase == Phase::Fold
    }

    /// A field that depends on the match takes each of its values in turn.
    fn modifiers(&mut self, frame: usize, fields: &Fields) -> Result<u32, Stop> {
        let base = fields.base.map(|slot| &self.instance.values[self.instance.slot(frame, slot)].shape);
        let mut modifiers = if let Some(&Shape::Operation { modifiers, .. }) = base { modifiers } else { 0 };
        for &(field, expression) in &fields.values {
            let value = match self.instance.frames[frame].rule.expressions[usize::from(expression.0)] {
                Expression::Number(value) => value.try_into().map_err(|_| Stop::Impossible)?,
                _ => {
                    self.instance.is_sample |= self.library.machine().set(field, 0, FIELD_VALUES).is_some();
                    let value = self.choose(0..FIELD_VALUES)?;
                    self.instance.conditions.push(Condition::Is(frame, expression, value));
                    value
                }
            };
            modifiers = self.library.machine().set(field, modifiers, value).ok_or(Stop::Impossible)?;
        }
        Ok(modifiers)
    }

    fn build(&mut self, frame: usize, build: &'l Build) -> Result<ValueId, Stop> {
        let (op, ty) = (build.op, self.instance.type_of(frame, build.ty));
        let args: Vec<ValueId> = build.args.iter().map(|&arg| self.instance.slot(frame, arg)).collect();
        let types: Vec<Type> = args.iter().map(|&arg| self.instance.values[arg].ty).collect();
        if ty == Type::VOID {
            return Err(Stop::NoMeaning);
        }
        let is_register_plumbing = self.is_fold() && matches!(op, Op::BUILD | Op::EXTRACT);
        if !op.is_machine() && !is_register_plumbing && !can_build(op, ty, &types).ok_or(Stop::HasEffect)? {
            let types: Vec<String> = types.iter().map(Type::to_string).collect();
            return Err(Stop::Mistake(format!("`{}` cannot take ({}) and give {ty}", op.name(), types.join(", "))));
        }
        let (keeps, modifiers) =
            (build.keeps_flags.then(|| self.instance.slot(frame, 0)), self.modifiers(frame, &build.fields)?);
        let id = self.push(ty, Shape::Operation { op, flags: build.flags, keeps, modifiers, args }, false);
        if helper_index(op).is_none() {
            return Ok(id);
        }
        let is_for_it = |rule: &&Rule| matches!(rule.steps.first(), Some(&Step::Node { op: own, .. }) if own == op);
        let rules: Vec<&Rule> = self.helpers.iter().filter(is_for_it).collect();
        if rules.is_empty() {
            return Ok(id);
        }
        let is_test = |step: &Step| !matches!(step, Step::Node { slot: 0, .. } | Step::Constant(..) | Step::Build(..));
        let is_last = |rule: &&Rule| rule.root_type == TypeFilter::Any && !rule.steps.iter().any(is_test);
        let rule = *self.choose(&rules[..rules.iter().position(is_last).map_or(rules.len(), |last| last + 1)])?;
        let inner = self.run(rule, id)?;
        let Outcome::Value(slot) = rule.outcome else { return Err(Stop::Impossible) };
        Ok(self.instance.slot(inner, slot))
    }
}
