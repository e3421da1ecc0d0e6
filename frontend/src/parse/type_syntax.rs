//! The grammar's actions for types.

use super::Parser;
use crate::syntax::{Span, fail};
use crate::types::{Shape, Ty};
use ranchero_ir::{Result, Type};

impl Parser<'_> {
    pub(super) fn named_type(&mut self, name: Span) -> Result<Ty> {
        self.types.named(&name.name(self.text), name.start - 1)
    }

    pub(super) fn vector_type(&mut self, lanes: i64, element: Ty, at: u32) -> Result<Ty> {
        match element {
            _ if !(1..=Type::MAX_LANES.into()).contains(&lanes) => {
                fail(at, format!("a vector has 1 to {} elements", Type::MAX_LANES))
            }
            Ty::Value(element) if !element.is_vector() => Ok(Ty::Value(element.vector(lanes as u32))),
            _ => fail(at, "a vector's elements are integers, floats or pointers"),
        }
    }

    pub(super) fn array_type(&mut self, length: i64, element: Ty, at: u32) -> Result<Ty> {
        self.check_member(element, at)?;
        let Ok(length) = u64::try_from(length) else { return fail(at, "an array's length cannot be negative") };
        self.types.intern(Shape::Array { length, element }, at)
    }

    pub(super) fn struct_type(&mut self, first: u32, is_packed: bool, at: u32) -> Result<Ty> {
        let fields = self.take_types(first);
        fields.iter().try_for_each(|&field| self.check_member(field, at))?;
        self.types.intern(Shape::Struct { fields, is_packed }, at)
    }

    pub(super) fn function_type(&mut self, result: Ty, (first, is_variadic): (u32, bool), at: u32) -> Result<Ty> {
        let params = self.take_types(first);
        self.types.intern(Shape::Function { result, params, is_variadic }, at)
    }

    fn take_types(&mut self, first: u32) -> Vec<Ty> {
        self.syntax.operands.drain(first as usize..).map(|operand| operand.ty).collect()
    }

    fn check_member(&self, ty: Ty, at: u32) -> Result<()> {
        if matches!(ty, Ty::Label | Ty::Metadata) || matches!(self.types.shape(ty), Some(Shape::Function { .. })) {
            return fail(at, format!("a struct or array cannot hold `{}`", self.types.display(ty)));
        }
        Ok(())
    }
}
