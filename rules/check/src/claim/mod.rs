//! Turns an instance of a rule into a claim: wherever these inputs meet the conditions, the result is one of the
//! values that the pattern allows.

pub mod bits;
mod code;
mod compare;
mod guards;
mod operations;

use crate::instance::{Condition, Instance, Shape, Stop, ValueId};
use crate::machine::Target;
use crate::term::{Node, Role, Term, Terms, fraction_bits};
use bits::{Bits, Lane};
use operations::{Operation, Reading, flags_of};
use ranchero_ir::{Flags, FloatMode, Op, Type};
use ranchero_rules::expression::{Arithmetic, Fact};
use ranchero_rules::rule::{Number, Outcome, helper_index};
use ranchero_rules::{Library, Phase};
use rustc_hash::FxHashMap;
use std::hash::Hash;

pub struct Claim {
    pub terms: Terms,
    /// The rule matches, its guards hold, and the pattern is not all poison.
    pub applies: Term,
    /// The result is none of the pattern's values.
    pub is_wrong: Term,
    /// A rule written with `=` gives a value that the pattern allows, but is not equal to it.
    pub is_unequal: Term,
    /// What to show of a counterexample: the values that the pattern leaves open, its own, and the result.
    pub inputs: Vec<(ValueId, Bits)>,
    pub pattern: Bits,
    pub result: Bits,
    /// The flags that a matched value may have besides those that the pattern names.
    pub flags: Vec<((ValueId, Flags), Term)>,
    /// What the guards ask about each value.
    pub unknowns: FxHashMap<(&'static str, ValueId), Term>,
    /// The bits of every value that is no operation.
    pub leaves: FxHashMap<ValueId, Bits>,
}

impl Claim {
    pub fn new(library: &Library, instance: &Instance, mode: FloatMode) -> Result<Claim, Stop> {
        let (target, mut terms) = (Target::of(library), Terms::new());
        terms.mode = mode;
        let (values, registers, unknowns) = Default::default();
        let (readings, conditions, flags) = (Reading::all().collect(), Vec::new(), Vec::new());
        Lowering { library, target, instance, terms, readings, values, registers, unknowns, conditions, flags }.claim()
    }

    pub fn roots(&self) -> [Term; 3] {
        [self.applies, self.is_wrong, self.is_unequal]
    }

    pub fn has_float_operations(&self) -> bool {
        let is_on_floats = |node: &Node| matches!(node, Node::Apply { op, ty, operand, .. } if *op != Op::FCLASS && (ty.is_float() || operand.is_float()));
        self.terms.nodes.iter().any(|(node, _)| is_on_floats(node))
    }

    /// Equal for claims that say the same, whichever rule and processor they come from.
    pub fn digest(&self) -> u128 {
        let (mut numbers, mut count) = (vec![Term(0); self.terms.nodes.len()], 0);
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for (index, _) in self.terms.reached(&self.roots()).into_iter().enumerate().filter(|entry| entry.1) {
            let (node, width) = self.terms.nodes[index];
            (node.map_args(|arg| numbers[arg.index()]), width).hash(&mut hasher);
            (numbers[index], count) = (Term(count), count + 1);
        }
        self.roots().map(|root| numbers[root.index()]).hash(&mut hasher);
        hasher.digest128()
    }
}

struct Lowering<'a> {
    library: &'a Library,
    target: Target,
    instance: &'a Instance<'a>,
    terms: Terms,
    readings: Vec<Reading>,
    /// By value and reading. The result is made of the first reading's.
    values: FxHashMap<(ValueId, usize), Bits>,
    registers: FxHashMap<ValueId, Bits>,
    unknowns: FxHashMap<(&'static str, ValueId), Term>,
    conditions: Vec<Term>,
    flags: Vec<((ValueId, Flags), Term)>,
}

impl Lowering<'_> {
    fn claim(mut self) -> Result<Claim, Stop> {
        let (instance, rule) = (self.instance, self.instance.frames[0].rule);
        instance.conditions.iter().try_for_each(|condition| self.assume(condition))?;
        if self.conditions.contains(&Term::FALSE) {
            return Err(Stop::Impossible);
        }
        if let Some(message) = &instance.mistake {
            return Err(Stop::Mistake(message.clone()));
        }
        let (result, is_malformed) = match rule.outcome {
            Outcome::Code(ref code) => self.code(code)?,
            Outcome::Value(slot) => (self.replacement(instance.slot(0, slot))?, Term::FALSE),
        };
        // Only now is it known which flags the rule looks at, and those shape the pattern's value.
        if rule.tolerance.is_some() {
            [Flags::AFN, Flags::ARCP].into_iter().for_each(|flag| _ = self.flag(0, flag));
        }
        self.values.retain(|&(id, _), _| !matches!(instance.values[id].shape, Shape::Operation { .. }));
        let (mut ways, given) = (Vec::new(), self.as_read(&result));
        for reading in 0..self.readings.len() {
            let pattern = self.value(0, reading)?;
            ways.push(self.terms.allows(&pattern, &result, rule.tolerance));
            if pattern.lanes.iter().all(|lane| lane.is_computed == Term::TRUE) {
                ways.push(self.terms.allows(&pattern, &given, rule.tolerance));
            }
        }
        let pattern = self.value(0, 0)?;
        let is_open = |&id: &ValueId| matches!(instance.values[id].shape, Shape::Any | Shape::AnyConstant);
        let inputs = (0..instance.values.len()).filter(is_open).map(|id| Ok((id, self.value(id, 0)?)));
        let inputs = inputs.collect::<Result<Vec<_>, Stop>>()?;
        let faults = [self.terms.any(&ways), self.terms.not(is_malformed)];
        let is_excused = rule.tolerance.map_or(Term::FALSE, |ulp| self.is_extreme(ulp, &inputs, &pattern));
        let is_right = self.terms.all(&faults);
        let is_right = self.terms.any(&[is_right, is_excused]);
        let mut is_unequal = Term::FALSE;
        if rule.is_equality {
            let is_same = self.terms.allows(&pattern, &result, None);
            let differences = [self.terms.not(is_same), self.terms.is_looser(&pattern, &result)];
            let has_flags = self.terms.any(&self.flags.iter().map(|entry| entry.1).collect::<Vec<_>>());
            let conditions = [self.terms.any(&differences), self.terms.not(has_flags)];
            is_unequal = self.terms.all(&conditions);
        }
        let is_poison = self.terms.all(&pattern.lanes.iter().map(|lane| lane.is_poison).collect::<Vec<_>>());
        let is_telling = [self.terms.not(is_poison), is_unequal, self.terms.constant(1, self.is_about_poison().into())];
        let is_telling = self.terms.any(&is_telling);
        self.conditions.push(is_telling);
        let is_leaf = |id: ValueId| !matches!(instance.values[id].shape, Shape::Operation { .. });
        let leaves =
            self.values.into_iter().filter(|&((id, _), _)| is_leaf(id)).map(|((id, _), bits)| (id, bits)).collect();
        let (flags, unknowns) = (self.flags, self.unknowns);
        let (applies, is_wrong) = (self.terms.all(&self.conditions), self.terms.not(is_right));
        Ok(Claim { terms: self.terms, applies, is_wrong, is_unequal, inputs, pattern, result, flags, unknowns, leaves })
    }

    /// R600 has no denormals: to all its arithmetic, one is a way to write zero. Only `canonicalize` must not give one.
    fn as_read(&mut self, result: &Bits) -> Bits {
        let is_strict = matches!(self.instance.values[0].shape, Shape::Operation { op: Op::CANONICALIZE, .. });
        let (ty, mut read) = (result.ty, result.clone());
        if matches!(self.target, Target::R600) && matches!(ty, Type::F32 | Type::F64) && !is_strict {
            read.lanes[0].bits = self.terms.apply(Op::CANONICALIZE, ty, ty, &[result.lanes[0].bits]);
        }
        read
    }

    /// The pattern is poison whatever its inputs, as a division by zero is.
    fn is_about_poison(&self) -> bool {
        self.values[&(0, 0)].lanes.iter().all(|lane| lane.is_poison == Term::TRUE)
    }

    /// An approximation that `afn` or `arcp` allows need not hold at the ends of the range, nor a rough one far from 1.
    fn is_extreme(&mut self, tolerance: u32, inputs: &[(ValueId, Bits)], pattern: &Bits) -> Term {
        let is_rough = tolerance >= compare::ROUGH;
        let licences = [self.flag(0, Flags::AFN), self.flag(0, Flags::ARCP), self.terms.constant(1, is_rough.into())];
        let mut ordinary = Vec::new();
        for value in inputs.iter().map(|input| &input.1).chain([pattern]).filter(|value| value.ty.is_float()) {
            let ty = value.ty.element();
            let exponent = if is_rough { 3 } else { 1 << (ty.bits() - fraction_bits(ty) - 3) };
            ordinary.extend(value.lanes.iter().map(|lane| self.terms.is_ordinary(ty, lane.bits, exponent - 1)));
        }
        let is_ordinary = self.terms.all(&ordinary);
        let conditions = [self.terms.any(&licences), self.terms.not(is_ordinary)];
        self.terms.all(&conditions)
    }

    fn assume(&mut self, condition: &Condition) -> Result<(), Stop> {
        let holds = match *condition {
            Condition::Holds(frame, test) => self.number(frame, test).map(|number| self.is_nonzero(number))?,
            Condition::Is(frame, field, value) => {
                let args =
                    [self.number(frame, field)?, self.terms.constant(128, value.into()), self.terms.constant(128, 0)];
                let is_equal = self.terms.add(Node::Call(Arithmetic::Equal, args), 128);
                self.terms.resize(is_equal, 1)
            }
            Condition::Equal(a, b) => {
                let (a, b) = (self.value(a, 0)?, self.value(b, 0)?);
                let lanes = a.lanes.iter().zip(&b.lanes).map(|(a, b)| self.terms.op(Op::EQ, &[a.bits, b.bits]));
                let lanes: Vec<Term> = lanes.collect();
                self.terms.all(&lanes)
            }
        };
        self.conditions.push(holds);
        Ok(())
    }

    /// A value of the graph in the root's place. In `select` and `fold` it may be any that fills the same registers.
    fn replacement(&mut self, id: ValueId) -> Result<Bits, Stop> {
        let (root, value) = (self.instance.values[0].ty, self.value(id, 0)?);
        let is_data = root != Type::I1 && value.ty != Type::I1 && self.phase() != Phase::Simplify;
        if value.ty != root && !(is_data && value.ty.dword_count() == root.dword_count()) {
            let stop = if self.phase() == Phase::Simplify { Stop::OtherType } else { Stop::Mistake };
            return Err(stop(format!("the pattern gives {root}, and the result {}", value.ty)));
        }
        Ok(self.terms.read_as(&value, 0, root))
    }

    fn phase(&self) -> Phase {
        self.library.rules()[self.instance.frames[0].rule.source as usize].phase
    }

    fn registers(&mut self, id: ValueId, value: &Bits) -> Bits {
        self.registers.entry(id).or_insert_with(|| self.terms.in_registers(value)).clone()
    }

    /// Whether the value has the flag. A matched one may, once the rule cares.
    fn flag(&mut self, id: ValueId, flag: Flags) -> Term {
        let value = &self.instance.values[id];
        match value.shape {
            Shape::Operation { flags, .. } if flags.contains(flag) => Term::TRUE,
            Shape::Operation { keeps: Some(root), .. } => self.flag(root, flag),
            Shape::Operation { op, ref args, .. } if value.is_matched && !args.is_empty() => {
                if !flags_of(op, value.ty, self.instance.values[args[0]].ty).contains(flag) {
                    return Term::FALSE;
                }
                if let Some(&(_, has)) = self.flags.iter().find(|entry| entry.0 == (id, flag)) {
                    return has;
                }
                self.flags.push(((id, flag), self.terms.input(1, Role::Chance)));
                self.flags[self.flags.len() - 1].1
            }
            Shape::Any => self.unknown(flag.iter_names().next().map_or("", |name| name.0), id, 1, Role::Chance),
            _ => Term::FALSE,
        }
    }

    fn constant(&mut self, frame: usize, number: Number, ty: Type) -> Result<Bits, Stop> {
        match number {
            _ if ty.bits() > 64 => Err(Stop::Impossible),
            Number::Float(_) if !ty.is_float() => Err(Stop::Impossible),
            Number::Float(value) => {
                let bits = self.terms.float(ty.element(), value);
                Ok(Bits { ty, lanes: vec![self.terms.lane(bits); ty.lanes() as usize] })
            }
            Number::Bits(bits) => {
                let number = self.number(frame, bits)?;
                let bits = self.terms.resize(number, ty.bits());
                let whole = self.terms.scalar(ty, bits);
                Ok(self.terms.read_as(&whole, 0, ty))
            }
        }
    }

    fn value(&mut self, id: ValueId, reading: usize) -> Result<Bits, Stop> {
        let id = self.instance.resolve(id);
        let value = &self.instance.values[id];
        let is_open = value.is_matched && matches!(value.shape, Shape::Operation { .. } | Shape::Undef);
        let (ty, reading) = (value.ty, if is_open { reading } else { 0 });
        if let Some(known) = self.values.get(&(id, reading)) {
            return Ok(known.clone());
        }
        let chosen = value.is_matched.then_some(self.readings[reading]);
        let bits = match value.shape {
            Shape::Number(frame, number) => self.constant(frame, number, ty)?,
            Shape::Undef => {
                let undef = Operation { op: Op::UNDEF, ty, flags: &[], reading: chosen };
                Bits {
                    ty,
                    lanes: (0..ty.lanes()).map(|_| undef.undefined_lane(&mut self.terms, ty.element_bits())).collect(),
                }
            }
            Shape::Operation { op, .. } if helper_index(op).is_some() => {
                return Err(Stop::Mistake("its result holds a helper that has no rules".into()));
            }
            Shape::Operation { op, modifiers, ref args, .. } if op.is_machine() || self.phase() == Phase::Fold => {
                let mut sources = Vec::new();
                for &arg in args {
                    let source = self.value(arg, reading)?;
                    sources.push(if source.ty == Type::I1 {
                        source
                    } else {
                        self.registers(self.instance.resolve(arg), &source)
                    });
                }
                let result = match op {
                    Op::BUILD | Op::EXTRACT | Op::COPY => self.plumbing(op, ty, &sources)?,
                    _ => self.instruction(op, modifiers, &sources)?.swap_remove(0),
                };
                self.registers.insert(id, result.clone());
                self.terms.read_as(&result, 0, ty)
            }
            Shape::Operation { op, ref args, .. } => self.generic(id, op, args, reading)?,
            _ => {
                let lanes = (0..ty.lanes()).map(|_| {
                    let bits = self.terms.input(ty.element_bits(), Role::Value(ty.element()));
                    // Only arithmetic makes a NaN that is known to be canonical, so its payload is not fixed.
                    let is_computed = if self.instance.asks(Fact::Canonical) {
                        self.unknown("canonical", id, 1, Role::Knowledge)
                    } else {
                        Term::FALSE
                    };
                    Lane { is_computed, ..self.terms.lane(bits) }
                });
                Bits { ty, lanes: lanes.collect() }
            }
        };
        self.values.insert((id, reading), bits.clone());
        Ok(bits)
    }

    fn generic(&mut self, id: ValueId, op: Op, args: &[ValueId], reading: usize) -> Result<Bits, Stop> {
        let value = &self.instance.values[id];
        let operands = args.iter().map(|&arg| self.value(arg, reading)).collect::<Result<Vec<_>, _>>()?;
        let promises =
            Flags::all() - (Flags::FAST_MATH - Flags::NNAN - Flags::NINF - Flags::NSZ) - Flags::ULP1 - Flags::ULP25;
        let mut flags = Vec::new();
        for flag in (flags_of(op, value.ty, operands[0].ty) & promises).iter() {
            flags.push((flag, if value.is_matched { self.known_flag(id, flag) } else { self.flag(id, flag) }));
        }
        flags.retain(|entry| entry.1 != Term::FALSE);
        let chosen = value.is_matched.then_some(self.readings[reading]);
        let operation = Operation { op, ty: value.ty, flags: &flags, reading: chosen };
        let plain = operation.apply(&mut self.terms, &operands)?;
        if !matches!(op, Op::FADD | Op::FSUB) || !chosen.is_some_and(|reading| reading.is_fused) {
            return Ok(plain);
        }
        // With `contract` on both, a product need not be rounded before it is added.
        for side in 0..2 {
            let product = self.instance.resolve(args[side]);
            let Shape::Operation { op: Op::FMUL, args: factors, .. } = &self.instance.values[product].shape else {
                continue;
            };
            let allowances = [self.known_flag(id, Flags::CONTRACT), self.known_flag(product, Flags::CONTRACT)];
            let may_fuse = self.terms.all(&allowances);
            let mut parts =
                [self.value(factors[0], reading)?, self.value(factors[1], reading)?, operands[1 - side].clone()];
            for lane in parts[2 - 2 * side].lanes.iter_mut().filter(|_| op == Op::FSUB) {
                lane.bits = self.terms.with_sign(lane.bits, false, true);
            }
            let fused = Operation { op: Op::FMA, ..operation }.apply(&mut self.terms, &parts)?;
            let lanes = fused.lanes.iter().zip(&plain.lanes).map(|(&a, &b)| self.terms.select_lane(may_fuse, a, b));
            return Ok(Bits { ty: plain.ty, lanes: lanes.collect() });
        }
        Ok(plain)
    }

    /// As [`Self::flag`], but false for one that nothing has asked about.
    fn known_flag(&self, id: ValueId, flag: Flags) -> Term {
        match self.instance.values[id].shape {
            Shape::Operation { flags, .. } if flags.contains(flag) => Term::TRUE,
            _ => self.flags.iter().find(|entry| entry.0 == (id, flag)).map_or(Term::FALSE, |entry| entry.1),
        }
    }
}
