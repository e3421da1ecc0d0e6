//! Whether a rule is of any use. It builds small functions that have the rule's pattern and meet its guards, and runs
//! all the rules on them, to see whether this one fires or always loses to another.

use crate::claim::Claim;
use crate::instance::{Instance, Shape, ValueId, helper_rules, unfold};
use crate::machine::Target;
use crate::sample::{Values, examples};
use crate::text::Variant;
use ranchero_ir::{Access, AddressSpace, Builder, CallingConvention, Function, Location, Op, Signature, Type, Value};
use ranchero_rules::{Library, Phase, Record, Session, Trace};
use std::collections::BTreeSet;

/// After this many functions in which it matches and loses, a rule is taken never to win.
const MAX_FUNCTIONS: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Usefulness {
    Fires,
    /// `simplify` changed every such function, by these rules, before the rule could match.
    NeverMatches(BTreeSet<u32>),
    /// Wherever it matched, these rules were taken.
    NeverWins(BTreeSet<u32>),
    Unknown,
}

/// What reads the pattern's value, since some rules only serve certain readers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Store,
    Sum,
    Product,
    Branch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lanes {
    Divergent,
    Uniform,
    /// Only those values are uniform that the guards ask to be.
    AsAsked,
}

pub fn usefulness(library: &Library, variants: &[Variant]) -> Usefulness {
    let (helpers, mut count) =
        (if variants.iter().any(Variant::uses_helper) { helper_rules(library) } else { Vec::new() }, 0);
    let (mut winners, mut spoilers, mut is_unclear) = (None::<BTreeSet<u32>>, BTreeSet::new(), false);
    for variant in variants.iter().filter(|variant| variant.is_available() && !variant.replaces_helper()) {
        let (source, phase) = (variant.rule.source, library.rules()[variant.rule.source as usize].phase);
        let instances = unfold(library, &helpers, &variant.rule).into_iter().flatten().filter(|_| phase != Phase::Fold);
        for instance in instances.take(8) {
            let modes = Target::of(library).modes(false).into_iter().take(if instance.reads_mode() { 4 } else { 1 });
            for claim in modes.filter_map(|mode| Claim::new(library, &instance, mode).ok()) {
                for values in examples(&claim) {
                    let readers = &[Reader::Store, Reader::Sum, Reader::Product, Reader::Branch]
                        [..if phase == Phase::Select { 4 } else { 1 }];
                    let lanes = &[Lanes::Divergent, Lanes::Uniform, Lanes::AsAsked]
                        [..if phase == Phase::Select { 3 } else { 1 }];
                    for (&reader, &lanes) in
                        readers.iter().flat_map(|reader| lanes.iter().map(move |lanes| (reader, lanes)))
                    {
                        let witness = Witness { library, instance: &instance, claim: &claim, values: &values, lanes };
                        let Some(trace) = witness.run(source, phase, reader) else { continue };
                        let fired =
                            || trace.firings.iter().filter(|firing| firing.1 != Location(0)).map(|firing| firing.0);
                        if trace.firings.iter().any(|firing| firing.0 == source) {
                            return Usefulness::Fires;
                        }
                        let is_in = |rule: &u32, phase: Phase| library.rules()[*rule as usize].phase == phase;
                        let matches = |attempt: &&ranchero_rules::Attempt| {
                            attempt.steps == variants[usize::from(attempt.variant)].rule.steps.len()
                        };
                        match trace.attempts.iter().find(matches) {
                            Some(attempt) => {
                                let own = attempt.preempted_by.map_or_else(
                                    || fired().filter(|it| is_in(it, phase)).collect(),
                                    |it| BTreeSet::from([it]),
                                );
                                // Those of the first function are the easiest to follow.
                                winners = winners.or(Some(own));
                            }
                            None => {
                                let first = fired().find(|it| is_in(it, Phase::Simplify));
                                is_unclear |= first.is_none();
                                spoilers.extend(first);
                            }
                        }
                        count += 1;
                    }
                }
            }
            if count > MAX_FUNCTIONS {
                break;
            }
        }
    }
    match winners {
        Some(winners) if !winners.is_empty() => Usefulness::NeverWins(winners),
        None if !is_unclear && !spoilers.is_empty() => Usefulness::NeverMatches(spoilers),
        _ => Usefulness::Unknown,
    }
}

struct Witness<'a> {
    library: &'a Library,
    instance: &'a Instance<'a>,
    claim: &'a Claim,
    values: &'a Values,
    lanes: Lanes,
}

impl Witness<'_> {
    fn unknown(&self, what: &'static str, id: ValueId) -> Option<u64> {
        self.claim.unknowns.get(&(what, id)).map(|term| self.values[term.index()] as u64)
    }

    /// The pattern's instructions are at location 1, and all others at 0.
    fn run(&self, source: u32, phase: Phase, reader: Reader) -> Option<Trace> {
        let is_shader = self.unknown("ieee", 0) == Some(0);
        let convention = if is_shader { CallingConvention::Pixel } else { CallingConvention::Function };
        let mut func =
            Function::new("witness".into(), Signature { convention, ..Signature::default() }, Default::default());
        func.attributes.float_mode = self.claim.terms.mode;
        let (entry, mut made) = (func.new_block(), vec![None; self.instance.values.len()]);
        func.layout.push(entry);
        let mut b = Builder::new(&mut func, entry, Location(0));
        let root = self.value(&mut b, 0, &mut made)?;
        b.location = Location(0);
        for id in (1..made.len()).filter(|&id| self.unknown("uses", id).is_some_and(|uses| uses > 1)) {
            made[id].into_iter().for_each(|value| self.store(&mut b, value));
        }
        let ty = b.func[root].ty;
        let other = self.parameter(&mut b, ty, self.lanes == Lanes::Uniform);
        let read = match reader {
            Reader::Store => root,
            Reader::Sum if ty.is_float() => b.binary(Op::FADD, root, other),
            Reader::Sum if ty != Type::I1 => b.binary(Op::ADD, root, other),
            Reader::Sum => b.binary(Op::AND, root, other),
            Reader::Product if ty.is_float() => b.op(Op::FMULADD, ty, &[root, other, other]),
            Reader::Branch if ty == Type::I1 => root,
            _ => return None,
        };
        let mut ends = vec![entry];
        if reader == Reader::Branch {
            ends = vec![b.func.new_block(), b.func.new_block()];
            b.func.layout.extend(&ends);
            b.branch(read, ends[0], ends[1]);
        } else {
            self.store(&mut b, read);
        }
        for block in ends {
            b.block = block;
            b.op(Op::RETURN, Type::VOID, &[]);
        }
        let (mut record, mut trace) = (Record::default(), Trace::default());
        trace.watched.push(source);
        record.trace = Some(Box::new(trace));
        let mut session = Session::new(self.library, record);
        session.simplify(&mut func).ok()?;
        if phase == Phase::Select {
            let mut is_uniform = func.value_table(true);
            for value in func.insts() {
                is_uniform[value] = if func[value].op == Op::PARAM {
                    func[value].imm == 1
                } else {
                    func[value].args.iter().all(|&arg| is_uniform[arg])
                };
            }
            session.select(&mut func, &|value| is_uniform[value]).ok()?;
        }
        session.record.trace.map(|trace| *trace)
    }

    fn parameter(&self, b: &mut Builder, ty: Type, is_uniform: bool) -> Value {
        let own = b.with_imm(Op::PARAM, if ty == Type::I1 { Type::I32 } else { ty }, &[], is_uniform.into());
        let limit = b.i32(77);
        if ty != Type::I1 {
            return own;
        }
        // With a second reader, no rule merges the comparison into the pattern.
        let condition = b.compare(Op::ULT, own, limit);
        self.store(b, condition);
        condition
    }

    fn store(&self, b: &mut Builder, mut value: Value) {
        let ty = b.func[value].ty;
        if ty == Type::I1 {
            let [first, second] = [(); 2].map(|()| self.parameter(b, Type::I32, self.lanes == Lanes::Uniform));
            value = b.select(value, first, second);
        } else if ty.bits() < 32 {
            let bits = b.bitcast(value, Type::int(ty.bits()));
            value = b.op(Op::ANYEXT, Type::I32, &[bits]);
        }
        let (address, bytes) = (self.parameter(b, Type::I32, false), b.func[value].ty.bytes());
        b.memory(Op::STORE, Type::VOID, &[address, value], Access::new(AddressSpace::LOCAL, bytes, bytes));
    }

    fn value(&self, b: &mut Builder, id: ValueId, made: &mut Vec<Option<Value>>) -> Option<Value> {
        let id = self.instance.resolve(id);
        let ty = self.instance.values[id].ty;
        let bits = || {
            let lanes = self.claim.leaves.get(&id)?.lanes.iter().rev();
            Some(lanes.fold(0u128, |bits, lane| bits << ty.element_bits() | self.values[lane.bits.index()] as u128)
                as u64)
        };
        let value = match (made[id], &self.instance.values[id].shape) {
            (Some(known), _) => known,
            (_, Shape::Operation { op, flags, args, .. }) => {
                let args = args.iter().map(|&arg| self.value(b, arg, made)).collect::<Option<Vec<_>>>()?;
                let chosen =
                    self.claim.flags.iter().filter(|&&((own, _), has)| own == id && self.values[has.index()] != 0);
                b.location = Location(1);
                b.flagged(*op, chosen.fold(*flags, |flags, ((_, flag), _)| flags | *flag), ty, &args)
            }
            (_, Shape::Undef) => b.func.undef(ty),
            (_, Shape::Any) => self.open_value(b, id, ty, bits()?),
            _ => b.func.constant(ty, bits()?),
        };
        made[id] = Some(value);
        Some(value)
    }

    /// A parameter, behind the operations that make known what the guards need.
    fn open_value(&self, b: &mut Builder, id: ValueId, ty: Type, bits: u64) -> Value {
        b.location = Location(0);
        let is_uniform = self.lanes == Lanes::Uniform
            || self.lanes == Lanes::AsAsked && self.unknown("uniform", id).unwrap_or(id as u64 % 2) == 1;
        if ty.is_float() && ["canonical", "never_nan"].iter().any(|fact| self.unknown(fact, id) == Some(1)) {
            let whole = self.parameter(b, Type::I32, is_uniform);
            return b.op(Op::SITOFP, ty, &[whole]);
        }
        let mut value = self.parameter(b, ty, is_uniform);
        let copies =
            self.unknown("copies", id).map_or(0, |copies| (copies << (64 - ty.bits()) | 1 << 63).leading_ones());
        if copies > 1 {
            let amount = b.i32(copies - 1);
            value = b.op(Op::ASHR, ty, &[value, amount]);
        }
        let known = self.unknown("known", id).unwrap_or(0);
        for (op, operand, changes) in [(Op::AND, !known | bits, known & !bits), (Op::OR, known & bits, known & bits)] {
            value = if changes == 0 { value } else { b.binary_constant(op, value, operand & ty.mask()) };
        }
        value
    }
}
