//! An R600 processor as the rule engine sees it.

use super::pseudo::{Bits, Pseudo, Selected};
use crate::prepare::space;
use ranchero_ir::{Effect, Function, Inst, MachineNames, Op, Type, Value};
use ranchero_r600_isa::{Inline, Opcode, OpcodeFlags, Processor, Slots, Unit, buffer};
use ranchero_rules::{COPY_COST, Field, Form, FormInfo, FormKind, Forms, OperandLimits, Signature};
use smallvec::{SmallVec, smallvec};
use std::fmt::{self, Write};

const REGISTER: Form = Form(0);
const MASK: Form = Form(1);
const PREDICATE: Form = Form(2);
const NEGATED: Form = Form(3);
const ABSOLUTE: Form = Form(4);

const FORMS: &[FormInfo] = &[
    FormInfo { name: "register", kind: FormKind::Data, is_shared: false },
    FormInfo { name: "mask", kind: FormKind::Condition(Type::I32), is_shared: false },
    FormInfo { name: "predicate", kind: FormKind::Flag, is_shared: false },
    FormInfo { name: "negated", kind: FormKind::Modifier, is_shared: false },
    FormInfo { name: "absolute", kind: FormKind::Modifier, is_shared: false },
];

const DWORD: (Forms, Type) = (Forms::of(&[REGISTER]), Type::I32);

pub struct Machine(pub &'static Processor);

/// An operation on plain registers.
fn plain(sources: usize, result: Option<Type>, effect: Effect) -> Signature {
    Signature {
        results: result.map(|ty| (REGISTER, ty)).into_iter().collect(),
        sources: smallvec![DWORD; sources],
        cost: COPY_COST,
        effect,
        commutes: false,
        has_optional_source: false,
        limits: OperandLimits::default(),
    }
}

fn fields(op: Op) -> &'static [Bits] {
    const ALU_FIELDS: &[Bits] = &[Bits::NEGATE, Bits::ABSOLUTE, Bits::CLAMP, Bits::SCALE];
    match Selected::of(op) {
        Selected::Hardware(opcode) if opcode.unit() == Unit::Alu => ALU_FIELDS,
        Selected::Pseudo(Pseudo::DotProductOfLanes) => ALU_FIELDS,
        Selected::Hardware(opcode) if opcode.unit() == Unit::Vertex => &[Bits::OFFSET, Bits::BUFFER, Bits::SIGNED],
        Selected::Hardware(opcode) if opcode.unit() == Unit::Texture => {
            &[Bits::RESOURCE, Bits::SAMPLER, Bits::TEXELS, Bits::NORMALIZED]
        }
        Selected::Hardware(opcode) if opcode.unit() == Unit::Control || opcode == Opcode::STORE_TYPED => {
            &[Bits::BASE, Bits::TARGET, Bits::LANES]
        }
        Selected::Pseudo(Pseudo::ReadPrivate | Pseudo::WritePrivate) => &[Bits::OFFSET],
        _ => &[],
    }
}

impl Machine {
    /// Rules compile alike for the processors of one kind.
    pub fn kind(&self) -> u64 {
        u64::from(self.0.features.bits()) << 8 | self.0.family as u64
    }

    fn alu_signature(&self, opcode: Opcode) -> Signature {
        let (flags, count) = (opcode.flags(), opcode.source_count());
        let forms = match count {
            _ if !flags.contains(OpcodeFlags::FLOAT_SOURCES) => Forms::of(&[REGISTER]),
            3 => Forms::of(&[REGISTER, NEGATED]),
            _ => Forms::of(&[REGISTER, NEGATED, ABSOLUTE]),
        };
        let slots = match opcode.slots(self.0) {
            Slots::Trans | Slots::Pair => 2,
            Slots::Three => 3,
            Slots::Four => 4,
            _ => 1,
        };
        let form = if flags.contains(OpcodeFlags::SETS_PREDICATE) { PREDICATE } else { REGISTER };
        Signature {
            results: smallvec![(form, opcode.result_type())],
            sources: smallvec![(forms, opcode.source_type()); count],
            cost: slots * COPY_COST,
            effect: if flags.contains(OpcodeFlags::KILLS) { Effect::Writes } else { Effect::Pure },
            commutes: opcode.commutes(),
            ..plain(0, None, Effect::Pure)
        }
    }

    fn hardware_signature(&self, opcode: Opcode) -> Option<Signature> {
        let result = opcode.flags().contains(OpcodeFlags::RETURNS).then_some(Type::I32);
        let with_swizzle = |result, effect| Signature { has_optional_source: true, ..plain(2, result, effect) };
        Some(match opcode.unit() {
            Unit::Alu if opcode == Opcode::CUBE => plain(1, Some(Type::F32.vector(4)), Effect::Pure),
            Unit::Alu if opcode.flags().contains(OpcodeFlags::REDUCES) => plain(2, Some(Type::F32), Effect::Pure),
            Unit::Alu => self.alu_signature(opcode),
            Unit::Texture => with_swizzle(Some(Type::F32.vector(4)), Effect::Convergent),
            Unit::Control if opcode == Opcode::EXPORT => with_swizzle(None, Effect::Writes),
            Unit::Control => plain(1, None, Effect::Writes),
            Unit::Lds if opcode.source_count() == 1 => plain(1, result, Effect::Reads),
            Unit::Lds => plain(opcode.source_count(), result, Effect::Writes),
            Unit::Vertex => plain(1, Some(Type::dwords(opcode.fetched_bytes().div_ceil(4))), Effect::Reads),
            Unit::Rat => {
                let has_three =
                    matches!(opcode, Opcode::MSKOR | Opcode::ATOMIC_CMPXCHG_INT | Opcode::ATOMIC_CMPXCHG_INT_RTN);
                plain(2 + usize::from(has_three), result, Effect::Writes)
            }
            _ => return None,
        })
    }
}

impl MachineNames for Machine {
    fn opcode_name(&self, opcode: u16) -> &'static str {
        match Selected::of(Op::machine(opcode)) {
            Selected::Hardware(opcode) => opcode.name(),
            Selected::Pseudo(pseudo) => pseudo.name(),
            Selected::Generic => "helper",
        }
    }

    fn write_attributes(&self, _: &Function, inst: &Inst, out: &mut String) -> fmt::Result {
        let mut set = fields(inst.op).iter().filter(|bits| bits.of(inst) != 0);
        set.try_for_each(|bits| write!(out, " {}={}", bits.name, bits.of(inst)))
    }
}

impl ranchero_rules::Machine for Machine {
    fn name(&self) -> &str {
        self.0.name
    }

    fn forms(&self) -> &'static [FormInfo] {
        FORMS
    }

    fn opcode(&self, name: &str) -> Option<Op> {
        Opcode::from_name(name).map(|opcode| Op::machine(opcode.0)).or_else(|| Pseudo::from_name(name).map(Pseudo::op))
    }

    fn is_available(&self, op: Op) -> bool {
        !matches!(Selected::of(op), Selected::Hardware(opcode) if !opcode.exists_on(self.0))
    }

    fn is_pure(&self, op: Op) -> bool {
        match Selected::of(op) {
            Selected::Hardware(opcode) => opcode.unit() == Unit::Alu && !opcode.flags().contains(OpcodeFlags::KILLS),
            selected => selected == Selected::Pseudo(Pseudo::DotProductOfLanes),
        }
    }

    fn signature(&self, op: Op) -> Option<Signature> {
        let modifier =
            |form| Signature { results: smallvec![(form, Type::F32)], cost: 0, ..plain(1, None, Effect::Pure) };
        let operand = |sources| Signature { cost: 0, ..plain(sources, Some(Type::I32), Effect::Pure) };
        Some(match Selected::of(op) {
            Selected::Hardware(opcode) => return self.hardware_signature(opcode),
            Selected::Pseudo(Pseudo::Negated) => modifier(NEGATED),
            Selected::Pseudo(Pseudo::Absolute | Pseudo::NegatedAbsolute) => modifier(ABSOLUTE),
            Selected::Pseudo(Pseudo::DotProductOfLanes) => {
                let slot = self.alu_signature(Opcode::DOT4);
                Signature { sources: smallvec![slot.sources[0]; 8], commutes: false, ..slot }
            }
            Selected::Pseudo(Pseudo::ReadPrivate) => plain(1, Some(Type::I32), Effect::Reads),
            Selected::Pseudo(Pseudo::WritePrivate) => plain(2, None, Effect::Writes),
            Selected::Pseudo(Pseudo::SetLabel) => plain(1, None, Effect::Writes),
            Selected::Generic => match op {
                Op::SYMBOL => operand(0),
                Op::WORKITEM_ID | Op::WORKGROUP_ID => operand(1),
                Op::CONSTANT_DWORD => operand(2),
                _ => return None,
            },
        })
    }

    fn kept(&self, func: &Function, value: Value, _: &dyn Fn(Value) -> bool) -> Option<Signature> {
        let inst = &func[value];
        match inst.op {
            Op::BRANCH => {
                let sources: SmallVec<_> = smallvec![(PREDICATE.into(), Type::I1)];
                Some(Signature { sources, ..plain(0, None, Effect::Terminator) })
            }
            Op::BARRIER if !Opcode::GROUP_BARRIER.exists_on(self.0) => None,
            Op::JUMP | Op::RETURN | Op::UNREACHABLE | Op::BARRIER | Op::FENCE | Op::DEBUG_TRAP => {
                Some(plain(0, None, inst.op.effect()))
            }
            Op::PARAM if inst.ty != Type::I1 => Some(plain(0, Some(inst.ty), Effect::Pinned)),
            op if op.is_machine() => self.signature(op),
            _ => None,
        }
    }

    fn phi(&self, ty: Type, _: bool, _: &[Option<Form>]) -> (Form, Forms) {
        let form = if ty == Type::I1 { MASK } else { REGISTER };
        (form, form.into())
    }

    fn constant(&self, name: &str) -> Option<i64> {
        Some(match name {
            "native_f16" => 0,
            "arguments" => space::ARGUMENTS.0.into(),
            "constant_buffers" => space::FIRST_CONSTANT_BUFFER.0.into(),
            "tables" => space::TABLES.0.into(),
            "registers" => space::REGISTERS.0.into(),
            "global_buffer" => buffer::GLOBAL.into(),
            "code_buffer" => buffer::CODE.into(),
            "argument_buffer" => buffer::ARGUMENTS.into(),
            _ => self.0.has_named(name)?.into(),
        })
    }

    fn is_inline(&self, ty: Type, bits: u64) -> bool {
        ty.bits() <= 32 && Inline::from_bits(bits as u32).is_some()
    }

    fn field(&self, op: Op, name: &str) -> Option<Field> {
        fields(op).iter().find(|bits| bits.name == name).map(|bits| Field(bits.shift << 8 | bits.width))
    }

    fn get(&self, Field(field): Field, modifiers: u32) -> i64 {
        (modifiers >> (field >> 8) & ((1 << (field & 0xff)) - 1)).into()
    }

    fn set(&self, Field(field): Field, modifiers: u32, value: i64) -> Option<u32> {
        let (shift, ones) = (field >> 8, (1 << (field & 0xff)) - 1);
        let value = u32::try_from(value).ok().filter(|&value| value <= ones)?;
        Some(modifiers & !(ones << shift) | value << shift)
    }

    fn absorb(&self, user: &mut Inst, index: usize, modifier: Op, _: u32) {
        let bit = |bits: Bits, is_set: bool| u64::from(is_set) << (32 + bits.shift + index as u32);
        user.imm |= bit(Bits::NEGATE, modifier != Pseudo::Absolute.op());
        user.imm |= bit(Bits::ABSOLUTE, modifier != Pseudo::Negated.op());
    }
}
