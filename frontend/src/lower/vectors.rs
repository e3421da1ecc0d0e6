//! Lanes of vectors, and members of aggregates. An aggregate is only a list of parts, so its members cost no code.

use super::{Lowerer, Parts, wrong_count};
use crate::syntax::{Atom, Bracket, Opcode, Operand, Statement, fail};
use crate::types::{Shape, Ty};
use ranchero_ir::{Args, Op, Result, Type, Value};

impl Lowerer<'_> {
    /// Reads a lane, or replaces it with `element`.
    pub(super) fn lane(&mut self, vector: &Operand, element: Option<&Operand>, index: &Operand) -> Result<Value> {
        let ty = self.typed(vector, Type::is_vector, "a vector")?;
        self.typed(index, |ty| ty.is_int() && !ty.is_vector(), "an integer")?;
        let mut args = Args::from_slice(&[self.value(vector)?]);
        if let Some(element) = element {
            self.reader.expect_type(element, Ty::Value(ty.element()))?;
            args.push(self.value(element)?);
        }
        let (op, result) = if element.is_some() { (Op::INSERT, ty) } else { (Op::EXTRACT, ty.element()) };
        let index = self.value(index)?;
        args.push(match self.func.as_constant(index) {
            Some(lane) if lane < ty.lanes().into() => self.func.constant(Type::I32, lane),
            None if self.func[index].op != Op::UNDEF => self.build().resize(index, Type::I32, Op::ZEXT),
            _ => return Ok(self.func.undef(result)),
        });
        Ok(self.build().op(op, result, &args))
    }

    pub(super) fn shuffle(&mut self, left: &Operand, right: &Operand, mask: &Operand) -> Result<Value> {
        let ty = self.typed(left, Type::is_vector, "a vector")?;
        self.reader.expect_type(right, left.ty)?;
        let lanes = self.typed(mask, |ty| ty.is_vector() && ty.element() == Type::I32, "a vector of `i32`")?.lanes();
        let mut args = Args::from_slice(&[self.value(left)?, self.value(right)?]);
        let uniform = [Operand { ty: Ty::Value(Type::I32), ..*mask }];
        let items = match mask.atom {
            Atom::List(bracket @ (Bracket::Vector | Bracket::Splat), items) => {
                self.reader.elements(mask, bracket, items)?
            }
            Atom::Zero | Atom::Undef => &uniform,
            _ => return fail(mask.at, "a shuffle's mask must be a constant"),
        };
        for item in items.iter().cycle().take(lanes as usize) {
            let index = self.value(item)?;
            let is_in_range = self.func.as_constant(index).is_some_and(|index| index < u64::from(2 * ty.lanes()));
            if !is_in_range && self.func[index].op != Op::UNDEF {
                return fail(item.at, format!("expected `poison` or a lane below {}", 2 * ty.lanes()));
            }
            args.push(index);
        }
        Ok(self.build().op(Op::SHUFFLE, ty.vector(lanes), &args))
    }

    /// `extractvalue` and `insertvalue`. Their indices are operands with no type.
    pub(super) fn member(&mut self, statement: &Statement, operands: &[Operand]) -> Result<(Ty, Parts)> {
        let types = self.reader.types;
        let (values, indices) = operands.split_at(operands.iter().take_while(|operand| operand.ty != Ty::VOID).count());
        let mut parts = self.parts_of(&values[0])?;
        let count = |ty: Ty| types.layout(ty).map_or(0, |layout| layout.parts as usize);
        let (mut ty, mut first) = (values[0].ty, 0);
        for index in indices {
            let position = index.atom.integer().map_or(u64::MAX, u64::from);
            let Some((member, _)) = types.member(ty, position) else {
                return fail(index.at, format!("`{}` has no such member", types.display(ty)));
            };
            first += match types.shape(ty) {
                Some(Shape::Struct { fields, .. }) => fields[..position as usize].iter().copied().map(count).sum(),
                _ => position as usize * count(member),
            };
            ty = member;
        }
        let range = first..first + count(ty);
        match (statement.opcode, values) {
            (Opcode::ExtractValue, [_]) => Ok((ty, Parts::from_slice(&parts[range]))),
            (Opcode::InsertValue, [aggregate, member]) => {
                self.reader.expect_type(member, ty)?;
                parts[range].copy_from_slice(&self.parts_of(member)?);
                Ok((aggregate.ty, parts))
            }
            _ => wrong_count(statement, values),
        }
    }
}
