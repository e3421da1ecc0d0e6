//! Compiles guards and the other expressions. What depends on the processor alone is computed here.

use super::compile::{Binding, Compiler, flag_named};
use super::error;
use super::syntax::{self, Operation, Word};
use crate::Phase;
use crate::expression::{Arithmetic, Expression, ExpressionId, Fact, Mode, Property};
use crate::rule::{Fields, Slot, Step, helper_index};
use ranchero_ir::{AccessFlags, AddressSpace, AtomicOp, Op, Result};

fn named_number(name: &str) -> Option<i64> {
    let space = match name {
        "flat" => AddressSpace::FLAT,
        "global" => AddressSpace::GLOBAL,
        "region" => AddressSpace::REGION,
        "local" => AddressSpace::LOCAL,
        "constant" => AddressSpace::CONSTANT,
        "private" => AddressSpace::PRIVATE,
        "constant_32bit" => AddressSpace::CONSTANT_32BIT,
        "true" | "false" => return Some((name == "true").into()),
        _ => return AtomicOp::from_name(name).map(|op| op as i64),
    };
    Some(space.0.into())
}

impl<'a> Compiler<'a> {
    pub fn push_expression(&mut self, expression: Expression, offset: usize) -> Result<ExpressionId> {
        let id = self.rule.expressions.len().try_into().map_err(|_| error(offset, "this rule is too long"))?;
        self.rule.expressions.push(expression);
        Ok(ExpressionId(id))
    }

    fn as_number(&self, id: ExpressionId) -> Option<i128> {
        match self.rule.expressions[usize::from(id.0)] {
            Expression::Number(number) => Some(number),
            _ => None,
        }
    }

    pub fn guard(&mut self, condition: &syntax::Expression<'a>) -> Result<()> {
        let test = self.expression(condition)?;
        match self.as_number(test) {
            Some(number) => self.is_unavailable |= number == 0,
            None => self.rule.steps.push(Step::Guard(test)),
        }
        Ok(())
    }

    pub fn expression(&mut self, syntax: &syntax::Expression<'a>) -> Result<ExpressionId> {
        let (expression, offset) = match syntax {
            &syntax::Expression::Number(number) => (Expression::Number(number), 0),
            &syntax::Expression::Name(name) => (self.name(name)?, name.offset),
            syntax::Expression::Call(function, args) => (self.call(*function, args)?, function.offset),
        };
        self.push_expression(expression, offset)
    }

    pub fn slot_named(&self, Word { text, offset }: Word) -> Result<Slot> {
        match self.lookup(text) {
            Some(Binding::Slot(slot)) => Ok(slot),
            Some(Binding::Code(_)) => Err(error(offset, format!("`{text}` is machine code, which has no facts yet"))),
            None => Err(error(offset, format!("`{text}` is not bound"))),
        }
    }

    fn name(&self, name: Word) -> Result<Expression> {
        let Word { text, offset } = name;
        if let Some((variable, property)) = text.split_once('.') {
            let slot = self.slot_named(Word { text: variable, offset })?;
            let property = self.property(slot, Word { text: property, offset: offset + variable.len() + 1 })?;
            return Ok(Expression::Property(property, slot));
        }
        if self.lookup(text).is_none() {
            let number = || named_number(text).or_else(|| self.scope.machine.constant(text));
            let number = || number().map(|number| Expression::Number(number.into()));
            let unknown = || error(offset, format!("`{text}` is not bound, and is no feature or named value"));
            return Mode::find(text, 0).map(Expression::Mode).or_else(number).ok_or_else(unknown);
        }
        self.constant_slot(name).map(Expression::Constant)
    }

    fn constant_slot(&self, name: Word) -> Result<Slot> {
        let slot = self.slot_named(name)?;
        match self.slots[usize::from(slot)].is_constant {
            true => Ok(slot),
            false => Err(error(name.offset, format!("`{0}` may be no constant; match it as `${0}`", name.text))),
        }
    }

    fn call(&mut self, function: Word, args: &[syntax::Expression<'a>]) -> Result<Expression> {
        if let Some(fact) = Fact::find(function.text, args.len()) {
            let &syntax::Expression::Name(name) = &args[0] else {
                return Err(error(function.offset, format!("`{}` takes a variable", function.text)));
            };
            let is_known = match fact {
                Fact::Uniform => self.phase != Phase::Simplify,
                Fact::UsedDwords => self.phase == Phase::Fold,
                _ => true,
            };
            if !is_known {
                return Err(error(function.offset, format!("this is not known in phase `{}`", self.phase.name())));
            }
            let slot = if fact == Fact::Signed { self.constant_slot(name)? } else { self.slot_named(name)? };
            return Ok(Expression::Fact(fact, slot));
        }
        let unknown =
            || error(function.offset, format!("no function `{}` takes {} operands", function.text, args.len()));
        let arithmetic = match function.text {
            "&&" | "||" => None,
            name => Some(Arithmetic::find(name, args.len()).ok_or_else(unknown)?),
        };
        let mut ids = [self.expression(&args[0])?; 3];
        for (id, arg) in ids.iter_mut().zip(args).skip(1) {
            *id = self.expression(arg)?;
        }
        let [a, b, c] = ids.map(|id| self.as_number(id));
        let Some(arithmetic) = arithmetic else {
            // The operand that settles the result: true for `||`, and false for `&&`.
            let decisive = function.text == "||";
            let settles = |operand: Option<i128>| operand.is_some_and(|number| (number != 0) == decisive);
            return Ok(match (a, b) {
                _ if settles(a) || settles(b) => Expression::Number(decisive.into()),
                (Some(_), Some(_)) => Expression::Number((!decisive).into()),
                _ if decisive => Expression::Or(ids[0], ids[1]),
                _ => Expression::And(ids[0], ids[1]),
            });
        };
        let computed = || arithmetic.apply(a?, b?, c?);
        Ok(computed().map_or(Expression::Call(arithmetic, ids), Expression::Number))
    }

    pub fn property(&self, slot: Slot, Word { text, offset }: Word) -> Result<Property> {
        let op = self.slots[usize::from(slot)].op.filter(|&op| helper_index(op).is_none());
        let of_access = || match text {
            "space" => Some(Property::Space),
            "bytes" => Some(Property::Bytes),
            "align" => Some(Property::Align),
            "op" => Some(Property::AtomicOp),
            "plain" => Some(Property::IsPlain),
            _ => AccessFlags::from_name(&text.to_ascii_uppercase()).map(Property::AccessFlag),
        };
        let property = match op {
            Some(op) if op.is_machine() => self.scope.machine.field(op, text).map(Property::Field),
            Some(op) if op.has_access() => of_access(),
            _ => None,
        };
        let property = property.or_else(|| flag_named(text).map(Property::Flag));
        property.ok_or_else(|| error(offset, format!("this operation has no field or flag `{text}`")))
    }

    pub fn fields(&mut self, op: Op, operation: &Operation<'a>) -> Result<Fields> {
        let mut fields =
            Fields { base: operation.rest.map(|name| self.slot_named(name)).transpose()?, ..Fields::default() };
        for (Word { text, offset }, value) in operation.fields.iter().filter(|(name, _)| name.text != "dwords") {
            let field = (op.is_machine() && helper_index(op).is_none()).then(|| self.scope.machine.field(op, text));
            let field =
                field.flatten().ok_or_else(|| error(*offset, format!("this operation has no field `{text}`")))?;
            fields.values.push((field, self.expression(value)?));
        }
        Ok(fields)
    }
}
