//! A rule's expressions as terms. A fact may be anything that is true of its value: the analysis could know
//! all of the value or nothing, and the rule must be right either way.

use super::Lowering;
use crate::instance::{Shape, Stop, ValueId};
use crate::term::{Node, Role, Term, class, is_flushed};
use ranchero_ir::{Op, Type};
use ranchero_rules::expression::{Arithmetic, Expression, ExpressionId, Fact, Mode, Property};

/// A number, and whether it is defined.
type Partial = (Term, Term);

impl Lowering<'_> {
    /// The rule does not apply where the expression is undefined.
    pub(super) fn number(&mut self, frame: usize, id: ExpressionId) -> Result<Term, Stop> {
        let (number, is_defined) = self.expression(frame, id)?;
        self.conditions.push(is_defined);
        Ok(number)
    }

    pub(super) fn is_nonzero(&mut self, number: Term) -> Term {
        let zero = self.terms.constant(128, 0);
        let differs = self.terms.add(Node::Call(Arithmetic::NotEqual, [number, zero, zero]), 128);
        self.terms.resize(differs, 1)
    }

    fn expression(&mut self, frame: usize, id: ExpressionId) -> Result<Partial, Stop> {
        let instance = self.instance;
        let expression = instance.frames[frame].rule.expressions[usize::from(id.0)];
        let small = match expression {
            Expression::Number(number) => self.terms.constant(128, number),
            Expression::Constant(slot) => self.whole(instance.slot(frame, slot))?,
            Expression::Fact(fact, slot) => self.fact(fact, instance.slot(frame, slot))?,
            Expression::Property(property, slot) => self.property(property, instance.slot(frame, slot))?,
            Expression::Mode(Mode::FlushF32) => self.terms.constant(1, self.terms.mode.flush_f32.into()),
            Expression::Mode(Mode::FlushF16F64) => self.terms.constant(1, self.terms.mode.flush_f16_f64.into()),
            Expression::Mode(Mode::ShaderStage) => self.unknown("shader_stage", 0, 2, Role::Chance),
            Expression::Mode(Mode::Ieee) => self.unknown("ieee", 0, 1, Role::Chance),
            Expression::And(a, b) | Expression::Or(a, b) => {
                let ((a, has_a), (b, has_b)) = (self.expression(frame, a)?, self.expression(frame, b)?);
                let (a, b, is_and) =
                    (self.is_nonzero(a), self.is_nonzero(b), matches!(expression, Expression::And(..)));
                let is_settled = if is_and { self.terms.not(a) } else { a };
                let has_rest = self.terms.any(&[is_settled, has_b]);
                let result = self.terms.op(if is_and { Op::AND } else { Op::OR }, &[a, b]);
                return Ok((self.terms.resize(result, 128), self.terms.all(&[has_a, has_rest])));
            }
            Expression::Call(function, ids) => {
                let (mut args, mut defined) = ([self.terms.constant(128, 0); 3], Vec::new());
                for (index, &arg) in ids.iter().enumerate().filter(|&(index, &arg)| index == 0 || arg != ids[0]) {
                    let is_defined;
                    (args[index], is_defined) = self.expression(frame, arg)?;
                    defined.push(is_defined);
                }
                if [[0, 0, 0], [-1, -1, -1]].iter().any(|&[a, b, c]| function.apply(a, b, c).is_none()) {
                    defined.push(self.terms.add(Node::IsDefined(function, args), 1));
                }
                return Ok((self.terms.add(Node::Call(function, args), 128), self.terms.all(&defined)));
            }
        };
        Ok((self.terms.resize(small, 128), Term::TRUE))
    }

    fn whole(&mut self, id: ValueId) -> Result<Term, Stop> {
        let value = self.value(id, 0)?;
        Ok(self.terms.slice(&value, 0, value.ty.bits().min(64)).bits)
    }

    /// The same input for each mention.
    pub(super) fn unknown(&mut self, what: &'static str, id: ValueId, width: u32, role: Role) -> Term {
        *self.unknowns.entry((what, id)).or_insert_with(|| self.terms.input(width, role))
    }

    fn property(&mut self, property: Property, id: ValueId) -> Result<Term, Stop> {
        match (property, &self.instance.values[id].shape) {
            (Property::Flag(flag), _) => Ok(self.flag(id, flag)),
            (Property::Field(field), &Shape::Operation { modifiers, .. }) => {
                Ok(self.terms.constant(128, self.library.machine().get(field, modifiers).into()))
            }
            _ => Err(Stop::HasEffect),
        }
    }

    /// The bits of a value that the analysis knows.
    fn known(&mut self, id: ValueId, width: u32) -> Term {
        let value = &self.instance.values[id];
        match value.shape {
            Shape::AnyConstant | Shape::Number(..) => self.terms.constant(width, -1),
            Shape::Undef => self.terms.constant(width, 0),
            _ if value.ty.is_int() && !value.ty.is_vector() => self.unknown("known", id, width, Role::Knowledge),
            _ => self.terms.constant(width, 0),
        }
    }

    /// How many bits there are up to the highest one that is set.
    fn length(&mut self, bits: Term) -> Term {
        let wide = self.terms.resize(bits, self.terms.width(bits).max(32));
        let (zeros, width) = (self.terms.op(Op::CTLZ, &[wide]), self.terms.width(wide));
        let width = self.terms.constant(width, width.into());
        self.terms.op(Op::SUB, &[width, zeros])
    }

    fn fact(&mut self, fact: Fact, id: ValueId) -> Result<Term, Stop> {
        let (ty, shape) = (self.instance.values[id].ty, &self.instance.values[id].shape);
        let (bits, is_constant) = (self.whole(id)?, matches!(shape, Shape::AnyConstant | Shape::Number(..)));
        let width = self.terms.width(bits);
        let known = self.known(id, width);
        let (unknown, inverse) = (self.terms.not(known), self.terms.not(bits));
        let possible = self.terms.op(Op::OR, &[bits, unknown]);
        Ok(match fact {
            Fact::Signed => self.terms.convert(Op::SEXT, bits, 128),
            Fact::Width => self.terms.constant(32, ty.bits().into()),
            Fact::IsConstant if matches!(shape, Shape::Any) => self.unknown("constant", id, 1, Role::Chance),
            Fact::IsConstant => self.terms.constant(1, is_constant.into()),
            Fact::IsUndefined if matches!(shape, Shape::Any) => self.unknown("undefined", id, 1, Role::Chance),
            Fact::IsUndefined => self.terms.constant(1, matches!(shape, Shape::Undef).into()),
            Fact::IsInline => self.unknown("inline", id, 1, Role::Chance),
            Fact::Zeros => self.terms.op(Op::AND, &[inverse, known]),
            Fact::Ones => self.terms.op(Op::AND, &[bits, known]),
            Fact::Possible => possible,
            Fact::UnsignedBits => self.length(possible),
            Fact::SignedBits => {
                let is_negative = self.terms.with_constant(Op::SLT, bits, 0);
                let magnitude = self.terms.select(is_negative, inverse, bits);
                // The sign's copies can be known when the sign is not.
                let is_tracked = self.terms.as_constant(known).is_none();
                let copies = if is_tracked { self.unknown("copies", id, width, Role::Knowledge) } else { known };
                let unknown = self.terms.not(copies);
                let unknown = self.terms.with_sign(unknown, true, false);
                let spread = self.terms.op(Op::OR, &[magnitude, unknown]);
                let length = self.length(spread);
                self.terms.with_constant(Op::ADD, length, 1)
            }
            Fact::NonNegative => {
                let may_be_negative = self.terms.with_constant(Op::SLT, possible, 0);
                self.terms.not(may_be_negative)
            }
            Fact::NeverNan => self.is_known_outside("never_nan", id, class::NAN)?,
            Fact::Canonical => {
                let denormals = if is_flushed(ty.element(), self.terms.mode) { class::DENORMAL } else { 0 };
                self.is_known_outside("canonical", id, class::SIGNALLING | denormals)?
            }
            Fact::Uniform => self.unknown("uniform", id, 1, Role::Chance),
            Fact::Uses => self.unknown("uses", id, 2, Role::Chance),
            Fact::SingleUse | Fact::Unused => {
                let uses = self.unknown("uses", id, 2, Role::Chance);
                self.terms.with_constant(Op::ULE, uses, u8::from(fact == Fact::SingleUse))
            }
            Fact::UsedDwords => self.unknown("used_dwords", id, 32, Role::Chance),
        })
    }

    fn is_known_outside(&mut self, fact: &'static str, id: ValueId, classes: u32) -> Result<Term, Stop> {
        let value = self.value(id, 0)?;
        let ty: Type = value.ty.element();
        if !ty.is_float() {
            return Ok(Term::FALSE);
        }
        let inside: Vec<Term> = value.lanes.iter().map(|lane| self.terms.is_class(ty, lane.bits, classes)).collect();
        let is_inside = self.terms.any(&inside);
        let conditions = [self.terms.not(is_inside), self.unknown(fact, id, 1, Role::Knowledge)];
        Ok(self.terms.all(&conditions))
    }
}
