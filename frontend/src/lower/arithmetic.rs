//! Arithmetic, comparisons, casts and selects, and the flags that they may carry.

use super::{Lowerer, Parts, wrong_count};
use crate::syntax::{Atom, Attribute, Cast, Opcode, Operand, Predicate, Statement, fail};
use crate::types::{Ty, type_name};
use ranchero_ir::{Flags, Op, Result, Type, Value};

fn is_float_arithmetic(op: Op) -> bool {
    matches!(op, Op::FADD | Op::FSUB | Op::FMUL | Op::FDIV | Op::FREM)
}

impl Lowerer<'_> {
    /// Refuses flags and suffixes that the instruction cannot have.
    #[inline]
    pub(super) fn check_qualifiers(&mut self, statement: &Statement) -> Result<()> {
        if !statement.flags.is_empty() && !allowed_flags(statement.opcode).contains(statement.flags) {
            return fail(statement.at, "this instruction cannot have these flags");
        }
        for &attribute in self.reader.syntax.attributes(statement.attributes) {
            match (statement.opcode, attribute) {
                (_, Attribute::Attachment(name, Some(node))) => {
                    self.attachments.check(self.source, self.reader, statement, name, node)?;
                }
                (Opcode::Call | Opcode::Alloca, _)
                | (Opcode::Load | Opcode::Store | Opcode::Atomic | Opcode::CompareExchange, Attribute::Align(_)) => {}
                (_, Attribute::Align(_) | Attribute::Space(_)) => {
                    return fail(statement.at, "this instruction cannot have an alignment or an address space");
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The instruction's own fast-math flags, the function's, and what `!fpmath` allows.
    #[inline]
    pub(super) fn float_flags(&self, statement: &Statement) -> Flags {
        let mut flags = statement.flags | self.function_flags;
        if let Some(node) = self.attachment(statement, "fpmath")
            && let [Operand { atom: Atom::Double(bits), .. }] = self.source.items(Atom::Node(node))
        {
            flags.set(Flags::ULP1, f64::from_bits(*bits) >= 1.0);
            flags.set(Flags::ULP25, f64::from_bits(*bits) >= 2.5);
        }
        flags
    }

    #[inline]
    pub(super) fn attachment(&self, statement: &Statement, kind: &str) -> Option<u32> {
        self.reader.syntax.attributes(statement.attributes).iter().find_map(|attribute| match *attribute {
            Attribute::Attachment(name, node) if name.text(self.reader.text) == kind => node,
            _ => None,
        })
    }

    #[inline]
    pub(super) fn binary(&mut self, op: Op, statement: &Statement, left: &Operand, right: &Operand) -> Result<Value> {
        let (ty, flags) = if is_float_arithmetic(op) {
            (self.typed(left, Type::is_float, "a float or a vector of floats")?, self.float_flags(statement))
        } else {
            (self.typed(left, Type::is_int, "an integer or a vector of integers")?, statement.flags)
        };
        self.reader.expect_type(right, left.ty)?;
        let left = self.value(left)?;
        let right = match (op, right.atom) {
            // No constant is as wide as the value, and later passes want to see that the amount is one.
            (Op::SHL | Op::LSHR | Op::ASHR, Atom::Int(amount)) if ty.bits() > 64 && !ty.is_vector() => {
                self.func.constant(Type::I32, amount as u64)
            }
            _ => self.value(right)?,
        };
        Ok(self.build().flagged(op, flags, ty, &[left, right]))
    }

    pub(super) fn unary(&mut self, statement: &Statement, operand: &Operand) -> Result<Value> {
        let value = self.value(operand)?;
        let ty = self.func[value].ty;
        if statement.opcode == Opcode::Freeze {
            return Ok(self.freeze(value));
        }
        self.typed(operand, Type::is_float, "a float or a vector of floats")?;
        let flags = self.float_flags(statement);
        Ok(self.build().flagged(Op::FNEG, flags, ty, &[value]))
    }

    fn freeze(&mut self, value: Value) -> Value {
        let ty = self.func[value].ty;
        match self.func[value].op {
            Op::CONST => value,
            Op::UNDEF => self.splat(ty, 0),
            _ => self.build().op(Op::FREEZE, ty, &[value]),
        }
    }

    pub(super) fn comparison(
        &mut self,
        predicate: Predicate,
        statement: &Statement,
        left: &Operand,
        right: &Operand,
    ) -> Result<Value> {
        let flags = if let Opcode::FloatCompare(_) = statement.opcode {
            self.typed(left, Type::is_float, "a float or a vector of floats")?;
            self.float_flags(statement)
        } else {
            self.typed(left, |ty| ty.is_int() || ty.is_pointer(), "an integer, a pointer or a vector of them")?;
            Flags::empty()
        };
        self.reader.expect_type(right, left.ty)?;
        let (left, right) = (self.value(left)?, self.value(right)?);
        Ok(self.compare(predicate, flags, left, right))
    }

    pub(super) fn compare(&mut self, predicate: Predicate, flags: Flags, left: Value, right: Value) -> Value {
        let ty = self.func[left].ty.with_element(Type::I1);
        match predicate {
            Predicate::Direct(op) => self.build().flagged(op, flags, ty, &[left, right]),
            Predicate::Swapped(op) => self.build().flagged(op, flags, ty, &[right, left]),
            Predicate::Always(result) => self.splat(ty, result.into()),
        }
    }

    pub(super) fn cast(&mut self, cast: Cast, statement: &Statement, operand: &Operand) -> Result<Value> {
        let value = self.value(operand)?;
        let (from, Ty::Value(to)) = (self.func[value].ty, statement.ty) else {
            return fail(statement.at, "a cast gives a scalar or a vector");
        };
        if !cast.is_valid(from, to) {
            return cast.refuse(from, to, statement.at);
        }
        Ok(match cast {
            Cast::Plain(Op::BITCAST) => self.build().bitcast(value, to),
            Cast::Plain(op) => self.build().flagged(op, statement.flags, to, &[value]),
            Cast::PointerToInt => {
                let bits = self.build().bitcast(value, from.as_int());
                self.build().resize(bits, to, Op::ZEXT)
            }
            Cast::IntToPointer => match self.func.as_constant(value) {
                Some(bits) if to.bits() <= 64 => self.func.constant(to, bits),
                _ => {
                    let bits = self.build().resize(value, to.as_int(), Op::ZEXT);
                    self.build().bitcast(bits, to)
                }
            },
        })
    }

    pub(super) fn select(
        &mut self,
        statement: &Statement,
        condition: &Operand,
        then: &Operand,
        otherwise: &Operand,
    ) -> Result<Value> {
        self.reader.expect_type(otherwise, then.ty)?;
        let (then, otherwise) = (self.value(then)?, self.value(otherwise)?);
        let ty = self.func[then].ty;
        self.typed(
            condition,
            |other| other == Type::I1 || other == ty.with_element(Type::I1),
            "one `i1`, or one for each lane",
        )?;
        if !statement.flags.is_empty() && !ty.is_float() {
            return fail(statement.at, "only a select of floats can have fast-math flags");
        }
        let condition = self.value(condition)?;
        let flags = if ty.is_float() { self.float_flags(statement) } else { Flags::empty() };
        Ok(self.build().flagged(Op::SELECT, flags, ty, &[condition, then, otherwise]))
    }

    /// A select or freeze of aggregates.
    pub(super) fn on_each_part(&mut self, statement: &Statement, operands: &[Operand]) -> Result<(Ty, Parts)> {
        match (statement.opcode, operands) {
            (Opcode::Freeze, [operand]) => {
                Ok((operand.ty, self.parts_of(operand)?.into_iter().map(|part| self.freeze(part)).collect()))
            }
            (Opcode::Select, [condition, then, otherwise]) => {
                self.reader.expect_type(condition, Ty::Value(Type::I1))?;
                self.reader.expect_type(otherwise, then.ty)?;
                let condition = self.value(condition)?;
                let pairs = self.parts_of(then)?.into_iter().zip(self.parts_of(otherwise)?);
                Ok((then.ty, pairs.map(|(then, otherwise)| self.build().select(condition, then, otherwise)).collect()))
            }
            _ => wrong_count(statement, operands),
        }
    }
}

fn allowed_flags(opcode: Opcode) -> Flags {
    match opcode {
        Opcode::Binary(Op::ADD | Op::SUB | Op::MUL | Op::SHL) | Opcode::Cast(Cast::Plain(Op::TRUNC)) => {
            Flags::NUW | Flags::NSW
        }
        Opcode::Binary(Op::UDIV | Op::SDIV | Op::LSHR | Op::ASHR) => Flags::EXACT,
        Opcode::Binary(Op::OR) => Flags::DISJOINT,
        Opcode::Binary(op) if is_float_arithmetic(op) => Flags::FAST_MATH,
        Opcode::Cast(Cast::Plain(Op::ZEXT | Op::UITOFP)) => Flags::NNEG,
        Opcode::Cast(Cast::Plain(Op::FPTRUNC | Op::FPEXT)) => Flags::FAST_MATH,
        Opcode::FloatCompare(_) | Opcode::Negate | Opcode::Select | Opcode::Phi | Opcode::Call => Flags::FAST_MATH,
        Opcode::ElementPointer => Flags::INBOUNDS | Flags::NUW,
        _ => Flags::empty(),
    }
}

impl Cast {
    pub fn is_valid(self, from: Type, to: Type) -> bool {
        let has_same_shape = from.with_element(Type::I1) == to.with_element(Type::I1);
        let (narrows, widens) = (from.bits() > to.bits(), from.bits() < to.bits());
        let fits = match self {
            Cast::Plain(Op::BITCAST) if from.is_pointer() || to.is_pointer() => {
                return from.element() == to.element() && from.lanes() == to.lanes();
            }
            Cast::Plain(Op::BITCAST) => return from.bits() == to.bits(),
            Cast::Plain(Op::TRUNC) => from.is_int() && to.is_int() && narrows,
            Cast::Plain(Op::ZEXT | Op::SEXT) => from.is_int() && to.is_int() && widens,
            Cast::Plain(Op::FPTRUNC) => from.is_float() && to.is_float() && narrows,
            Cast::Plain(Op::FPEXT) => from.is_float() && to.is_float() && widens,
            Cast::Plain(Op::FPTOUI | Op::FPTOSI) => from.is_float() && to.is_int(),
            Cast::Plain(Op::UITOFP | Op::SITOFP) => from.is_int() && to.is_float(),
            Cast::Plain(_) => from.is_pointer() && to.is_pointer() && from != to,
            Cast::PointerToInt => from.is_pointer() && to.is_int(),
            Cast::IntToPointer => from.is_int() && to.is_pointer(),
        };
        fits && has_same_shape
    }

    #[cold]
    pub fn refuse<T>(self, from: Type, to: Type, at: u32) -> Result<T> {
        let name = match self {
            Cast::Plain(op) => op.name(),
            Cast::PointerToInt => "ptrtoint",
            Cast::IntToPointer => "inttoptr",
        };
        fail(at, format!("`{name}` cannot turn `{}` into `{}`", type_name(from), type_name(to)))
    }
}
