//! A function that has a rule's pattern, in surroundings of which some rule or other needs each to win.

use crate::claim::Claim;
use crate::instance::{Instance, Shape, ValueId};
use crate::machine::Target;
use crate::sample::Values;
use ranchero_ir::{Access, AddressSpace, Builder, CallingConvention, Function, Location, Op, Signature, Type, Value};
use ranchero_rules::{Library, Phase, Record, Session, Trace};

/// What reads the pattern's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Store,
    Sum,
    Product,
    Branch,
    Phi,
    /// It must be in a scalar register.
    LaneNumber,
}

impl Reader {
    pub const ALL: [Reader; 6] =
        [Reader::Store, Reader::Sum, Reader::Product, Reader::Branch, Reader::Phi, Reader::LaneNumber];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    Divergent,
    Uniform,
    /// Only those values are uniform that the guards ask to be.
    AsAsked,
}

impl Lanes {
    pub const ALL: [Lanes; 3] = [Lanes::Divergent, Lanes::Uniform, Lanes::AsAsked];
}

/// Where the pattern's operands come from, and how it gets to the rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Plain,
    /// Each is a phi, into which no other rule's pattern can see.
    Opaque,
    /// Each inner operation has another reader.
    Shared,
    /// Each float is negated, or widened from a half, which an instruction may do for nothing.
    Negated,
    Widened,
    /// The second integer operand is a constant that no instruction has inline.
    Literal,
    /// Singles are flushed, which some instructions that read the result need.
    Flushing,
    /// `simplify` does not see it. The passes that follow it turn branches into choices and conditions.
    Late,
}

impl Setting {
    pub const ALL: [Setting; 8] = [
        Setting::Plain,
        Setting::Opaque,
        Setting::Shared,
        Setting::Negated,
        Setting::Widened,
        Setting::Literal,
        Setting::Flushing,
        Setting::Late,
    ];

    /// Whether it makes a difference to the instance.
    pub fn suits(self, instance: &Instance, phase: Phase) -> bool {
        let mut values = instance.values.iter().filter(|value| value.is_matched);
        match self {
            Setting::Plain | Setting::Opaque => true,
            Setting::Shared => values.skip(1).any(|value| matches!(value.shape, Shape::Operation { .. })),
            _ if phase != Phase::Select => false,
            Setting::Negated => values.any(|value| matches!(value.shape, Shape::Any) && value.ty.is_float()),
            Setting::Widened => values.any(|value| matches!(value.shape, Shape::Any) && value.ty == Type::F32),
            Setting::Literal => second_integer(instance).is_some(),
            Setting::Flushing => !instance.reads_mode() && values.any(|value| value.ty == Type::F32),
            Setting::Late => values.all(|value| match value.shape {
                Shape::Operation { op, .. } => op == Op::SELECT || value.ty == Type::I1,
                _ => true,
            }),
        }
    }
}

fn second_integer(instance: &Instance) -> Option<ValueId> {
    let is_open =
        |value: &crate::instance::Value| matches!((&value.shape, value.ty), (Shape::Any, Type::I32 | Type::I64));
    (0..instance.values.len()).filter(|&id| is_open(&instance.values[id])).nth(1)
}

pub struct Witness<'a> {
    pub library: &'a Library,
    pub instance: &'a Instance<'a>,
    pub claim: &'a Claim,
    pub values: &'a Values,
    pub lanes: Lanes,
    pub setting: Setting,
}

impl Witness<'_> {
    fn unknown(&self, what: &'static str, id: ValueId) -> Option<u64> {
        self.claim.unknowns.get(&(what, id)).map(|term| self.values[term.index()] as u64)
    }

    /// Runs the phases up to the rule's. `None` if the reader does not suit the type, or the processor cannot do it.
    pub fn run(&self, phase: Phase, reader: Reader) -> Option<Trace> {
        let mut func = self.function(reader)?;
        let (mut record, mut trace) = (Record::default(), Trace::default());
        trace.watched.push(self.instance.frames[0].rule.source);
        record.trace = Some(Box::new(trace));
        let mut session = Session::new(self.library, record);
        if self.setting != Setting::Late {
            session.simplify(&mut func).ok()?;
        }
        if phase == Phase::Select {
            let mut is_uniform = func.value_table(true);
            for value in func.insts() {
                is_uniform[value] = match func[value].op {
                    Op::PARAM => func[value].imm == 1,
                    Op::READLANE => true,
                    _ => func[value].args.iter().all(|&arg| is_uniform[arg]),
                };
            }
            session.select(&mut func, &|value| is_uniform[value]).ok()?;
        }
        session.record.trace.map(|trace| *trace)
    }

    /// The pattern's instructions are at location 1, and all others at 0.
    fn function(&self, reader: Reader) -> Option<Function> {
        let is_shader = self.unknown("ieee", 0) == Some(0);
        let convention = if is_shader { CallingConvention::Pixel } else { CallingConvention::Function };
        let mut func =
            Function::new("witness".into(), Signature { convention, ..Signature::default() }, Default::default());
        func.attributes.float_mode = self.claim.terms.mode;
        func.attributes.float_mode.flush_f32 |= self.setting == Setting::Flushing;
        let (entry, mut made) = (func.new_block(), vec![None; self.instance.values.len()]);
        func.layout.push(entry);
        let mut b = Builder::new(&mut func, entry, Location(0));
        // The operands come first, so that the pattern stands in one block.
        for (id, value) in self.instance.values.iter().enumerate() {
            if let (Shape::Any, Some(bits)) = (&value.shape, self.bits(id)) {
                made[id] = Some(self.operand(&mut b, id, value.ty, bits));
            }
        }
        let root = self.value(&mut b, 0, &mut made)?;
        b.location = Location(0);
        for (id, value) in made.into_iter().enumerate().skip(1) {
            let is_shared = match self.unknown("uses", id) {
                Some(uses) => uses > 1,
                None => self.setting == Setting::Shared,
            };
            value.filter(|_| is_shared).into_iter().for_each(|value| self.store(&mut b, value));
        }
        self.read(&mut b, root, reader)?;
        b.op(Op::RETURN, Type::VOID, &[]);
        Some(func)
    }

    fn read(&self, b: &mut Builder, root: Value, reader: Reader) -> Option<()> {
        let ty = b.func[root].ty;
        let other = self.parameter(b, ty, self.lanes == Lanes::Uniform);
        let read = match reader {
            Reader::Store => root,
            Reader::Sum if ty.is_float() => b.binary(Op::FADD, root, other),
            Reader::Sum if ty != Type::I1 => b.binary(Op::ADD, root, other),
            Reader::Sum => b.binary(Op::AND, root, other),
            Reader::Product if ty.is_float() => b.op(Op::FMULADD, ty, &[root, other, other]),
            Reader::Branch if ty == Type::I1 => {
                detour(b, root);
                return Some(());
            }
            Reader::Phi => self.phi(b, [root, other]),
            Reader::LaneNumber if ty == Type::I32 && self.lanes == Lanes::Uniform => {
                let lanes = self.parameter(b, ty, false);
                b.binary(Op::READLANE, lanes, root)
            }
            _ => return None,
        };
        self.store(b, read);
        Some(())
    }

    fn phi(&self, b: &mut Builder, values: [Value; 2]) -> Value {
        let condition = self.parameter(b, Type::I1, true);
        detour(b, condition);
        b.op(Op::PHI, b.func[values[0]].ty, &values)
    }

    fn parameter(&self, b: &mut Builder, ty: Type, is_uniform: bool) -> Value {
        let own = b.with_imm(Op::PARAM, if ty == Type::I1 { Type::I32 } else { ty }, &[], is_uniform.into());
        if ty != Type::I1 {
            return own;
        }
        // With a second reader, no rule merges the comparison into the pattern.
        let limit = b.i32(77);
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
        // The oldest processors have no memory to write.
        if let Target::R600 = Target::of(self.library) {
            return export(b, value);
        }
        let (address, bytes) = (self.parameter(b, Type::I32, false), b.func[value].ty.bytes());
        b.memory(Op::STORE, Type::VOID, &[address, value], Access::new(AddressSpace::LOCAL, bytes, bytes));
    }

    fn bits(&self, id: ValueId) -> Option<u64> {
        let (lanes, width) = (&self.claim.leaves.get(&id)?.lanes, self.instance.values[id].ty.element_bits());
        Some(lanes.iter().rev().fold(0u128, |bits, lane| bits << width | self.values[lane.bits.index()] as u128) as u64)
    }

    fn value(&self, b: &mut Builder, id: ValueId, made: &mut [Option<Value>]) -> Option<Value> {
        let id = self.instance.resolve(id);
        let ty = self.instance.values[id].ty;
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
            _ => b.func.constant(ty, self.bits(id)?),
        };
        made[id] = Some(value);
        Some(value)
    }

    fn operand(&self, b: &mut Builder, id: ValueId, ty: Type, bits: u64) -> Value {
        let is_uniform = self.lanes == Lanes::Uniform
            || self.lanes == Lanes::AsAsked && self.unknown("uniform", id).unwrap_or(id as u64 % 2) == 1;
        if ty.is_float() && ["canonical", "never_nan"].iter().any(|fact| self.unknown(fact, id) == Some(1)) {
            let whole = self.parameter(b, Type::I32, is_uniform);
            return b.op(Op::SITOFP, ty, &[whole]);
        }
        let (op, from) = match self.setting {
            Setting::Opaque => {
                let values = [(); 2].map(|()| self.partly_known(b, id, ty, bits, is_uniform));
                return self.phi(b, values);
            }
            Setting::Negated if ty.is_float() => (Op::FNEG, ty),
            Setting::Widened if ty == Type::F32 => (Op::FPEXT, Type::F16),
            Setting::Literal if second_integer(self.instance) == Some(id) => {
                return b.func.constant(ty, 0x1234_5678_7654_3217 & ty.mask());
            }
            _ => return self.partly_known(b, id, ty, bits, is_uniform),
        };
        let own = self.parameter(b, from, is_uniform);
        b.op(op, ty, &[own])
    }

    /// A parameter, behind the operations that make known what the guards need.
    fn partly_known(&self, b: &mut Builder, id: ValueId, ty: Type, bits: u64, is_uniform: bool) -> Value {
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

/// Exports its first four dwords.
fn export(b: &mut Builder, value: Value) {
    let count = b.func[value].ty.dword_count();
    let dwords = b.bitcast(value, if count == 1 { Type::F32 } else { Type::F32.vector(count) });
    let lanes = [0, 1, 2, 3].map(|lane| match count {
        _ if lane >= count => b.func.undef(Type::F32),
        1 => dwords,
        _ => b.extract(dwords, lane),
    });
    let (colour, zero) = (b.op(Op::BUILD, Type::F32.vector(4), &lanes), b.i32(0));
    b.op(Op::R600_STORE_SWIZZLE, Type::VOID, &[colour, zero, zero]);
}

/// Branches round an empty block, and goes on where the two ways meet.
fn detour(b: &mut Builder, condition: Value) {
    let [aside, join] = [(); 2].map(|()| b.func.new_block());
    b.func.layout.extend([aside, join]);
    b.branch(condition, join, aside);
    b.block = aside;
    b.jump(join);
    b.block = join;
}
