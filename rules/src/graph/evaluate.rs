//! Computes a rule's expressions from the classes in its slots.

use super::{Graph, Id};
use crate::expression::{Expression, ExpressionId, Fact, Mode, Property};
use crate::rule::{Fields, Number, Rule, TypeOf};
use ranchero_ir::{CallingConvention, Op, Type, meaning, sign_extend};

impl Graph<'_, '_> {
    /// `None` where a function is undefined.
    #[inline]
    pub fn evaluate(&self, rule: &Rule, id: ExpressionId, slots: &[Id]) -> Option<i128> {
        match rule.expressions[usize::from(id.0)] {
            Expression::Number(number) => Some(number),
            expression => self.compute(rule, expression, slots),
        }
    }

    fn compute(&self, rule: &Rule, expression: Expression, slots: &[Id]) -> Option<i128> {
        let value = |id| self.evaluate(rule, id, slots);
        Some(match expression {
            Expression::Number(number) => number,
            Expression::Constant(slot) => self.node(slots[usize::from(slot)]).imm.into(),
            Expression::Fact(fact, slot) => self.fact(fact, slots[usize::from(slot)]),
            Expression::Property(property, slot) => self.property(property, slots[usize::from(slot)])?.into(),
            Expression::Mode(Mode::FlushF32) => self.mode.flush_f32.into(),
            Expression::Mode(Mode::FlushF16F64) => self.mode.flush_f16_f64.into(),
            Expression::Mode(Mode::Ieee) => (!self.convention.is_shader()).into(),
            Expression::Mode(Mode::ShaderStage) => {
                let stages = [CallingConvention::Pixel, CallingConvention::Vertex, CallingConvention::Geometry];
                stages.iter().position(|&stage| stage == self.convention).map_or(0, |index| index as i128 + 1)
            }
            Expression::And(a, b) => (value(a)? != 0 && value(b)? != 0).into(),
            Expression::Or(a, b) => (value(a)? != 0 || value(b)? != 0).into(),
            Expression::Call(function, [a, b, c]) => {
                let other = |id| if id == a { Some(0) } else { value(id) };
                function.apply(value(a)?, other(b)?, other(c)?)?
            }
        })
    }

    fn fact(&self, fact: Fact, id: Id) -> i128 {
        let (node, facts) = (self.node(id), self.facts(id));
        match fact {
            Fact::Signed => sign_extend(node.imm, node.ty.bits()).into(),
            Fact::Width => node.ty.bits().into(),
            Fact::IsConstant => self.as_constant(id).is_some().into(),
            Fact::IsInline => {
                self.as_constant(id).is_some_and(|bits| self.session.library.machine().is_inline(node.ty, bits)).into()
            }
            Fact::Zeros => facts.known.zeros.into(),
            Fact::Ones => facts.known.ones.into(),
            Fact::Possible => facts.known.greatest().into(),
            Fact::UnsignedBits => facts.known.unsigned_bits().into(),
            Fact::SignedBits => facts.known.signed_bits().into(),
            Fact::NonNegative => facts.known.is_non_negative().into(),
            Fact::NeverNan => facts.is_never_nan.into(),
            Fact::Canonical => facts.is_canonical.into(),
            Fact::Uniform => facts.is_uniform.into(),
            Fact::SingleUse => (facts.uses <= 1).into(),
            Fact::Uses => facts.uses.into(),
            Fact::IsUndefined => (node.op == Op::UNDEF).into(),
            Fact::Unused => (facts.uses == 0).into(),
            Fact::UsedDwords => facts.used_dwords.into(),
        }
    }

    fn property(&self, property: Property, id: Id) -> Option<i64> {
        let node = self.node(id);
        let access = || self.accesses.get(node.imm as u32 as usize);
        Some(match property {
            Property::Flag(flag) => node.flags.contains(flag).into(),
            Property::Field(field) => self.session.library.machine().get(field, node.modifiers()),
            Property::Space => access()?.space.0.into(),
            Property::Bytes => access()?.bytes.into(),
            Property::Align => access()?.align.into(),
            Property::AtomicOp => access()?.atomic_op as i64,
            Property::IsPlain => access()?.is_plain().into(),
            Property::AccessFlag(flag) => access()?.flags.contains(flag).into(),
        })
    }

    #[inline]
    pub fn type_of(&self, rule: &Rule, ty: TypeOf, slots: &[Id]) -> Type {
        match ty {
            TypeOf::Fixed(ty) => ty,
            TypeOf::Slot(slot) => self.node(slots[usize::from(slot)]).ty,
            TypeOf::Dwords(count) => Type::dwords(self.evaluate(rule, count, slots).unwrap_or(1).clamp(1, 32) as u32),
        }
    }

    /// The bits of a constant of this type.
    #[inline]
    pub fn number(&self, rule: &Rule, number: Number, ty: Type, slots: &[Id]) -> Option<u64> {
        match number {
            _ if ty.bits() > 64 => None,
            Number::Bits(bits) => Some(self.evaluate(rule, bits, slots)? as u64 & ty.mask()),
            Number::Float(value) => ty.is_float().then(|| {
                let lane = meaning::from_f64(ty.element(), value);
                (0..ty.lanes()).fold(0, |bits, index| bits | lane << (index * ty.element_bits()))
            }),
        }
    }

    /// `None` if a value does not fit its field.
    #[inline]
    pub fn modifiers(&self, rule: &Rule, fields: &Fields, slots: &[Id]) -> Option<u32> {
        let base = fields.base.map_or(0, |slot| self.node(slots[usize::from(slot)]).modifiers());
        fields.values.iter().try_fold(base, |modifiers, &(field, value)| {
            self.session.library.machine().set(field, modifiers, self.evaluate(rule, value, slots)?.try_into().ok()?)
        })
    }
}
