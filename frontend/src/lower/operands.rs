//! Finds the values of operands: locals, with their types and dominance checked, and constants.

use super::{Lowered, Lowerer, Parts};
use crate::limits::MAX_NESTING;
use crate::module::Global;
use crate::parse::Definition;
use crate::parse::scan::end_of_name;
use crate::syntax::{Atom, Bracket, Local, Operand, fail};
use crate::types::Ty;
use cranelift_entity::EntityRef;
use ranchero_ir::{Args, Op, Result, Symbol, Type, Value, low_bits};
use smallvec::smallvec;

impl<'l> Lowerer<'l> {
    /// The operand's type, if it is a scalar or vector that `accepts`.
    #[inline]
    pub(super) fn typed(&self, operand: &Operand, accepts: impl Fn(Type) -> bool, expected: &str) -> Result<Type> {
        match operand.ty {
            Ty::Value(ty) if accepts(ty) => Ok(ty),
            _ => self.reader.mismatch(operand, expected),
        }
    }

    /// An operand that is a scalar or a vector.
    #[inline]
    pub(super) fn value(&mut self, operand: &Operand) -> Result<Value> {
        match (operand.atom, operand.ty) {
            (Atom::Local(local), Ty::Value(ty)) => Ok(match self.local(local, operand)? {
                Some(first) => Value::from_u32(first),
                None => self.func.undef(ty),
            }),
            (Atom::Int(bits), Ty::Value(ty)) if ty.is_int() && !ty.is_vector() && ty.bits() <= 64 => {
                Ok(self.func.constant(ty, bits as u64))
            }
            (_, Ty::Value(ty)) => self.constant(operand, ty),
            _ => self.reader.mismatch(operand, "a scalar or a vector"),
        }
    }

    pub(super) fn parts_of(&mut self, operand: &Operand) -> Result<Parts> {
        if let Ty::Value(_) = operand.ty {
            return Ok(smallvec![self.value(operand)?]);
        }
        let parts = self.reader.types.parts(operand.ty, operand.at)?;
        let first = if let Atom::Local(local) = operand.atom { self.local(local, operand)? } else { None };
        Ok(match (operand.atom, first) {
            (_, Some(first)) => Parts::from_slice(&self.parts[first as usize..][..parts.len()]),
            (Atom::Undef | Atom::Local(_), _) => parts.iter().map(|part| self.func.undef(part.ty)).collect(),
            (Atom::Zero, _) => parts.iter().map(|part| self.splat(part.ty, 0)).collect(),
            (Atom::Bytes(text), _) => {
                let bytes = self.reader.string(operand, text)?;
                bytes.into_iter().map(|byte| self.func.constant(Type::I8, byte.into())).collect()
            }
            (Atom::List(bracket, items), _) => {
                let mut values = Parts::new();
                for item in self.reader.elements(operand, bracket, items)? {
                    values.extend(self.parts_of(item)?);
                }
                values
            }
            _ => return self.reader.bad_constant(operand),
        })
    }

    /// Gives [`Lowered::first`], or nothing where unreachable code uses a value that is yet to come.
    #[inline]
    fn local(&mut self, local: Local, operand: &Operand) -> Result<Option<u32>> {
        match self.lowered[local.index()] {
            Some(Lowered { ty, block, first })
                if ty == operand.ty
                    && (block == self.block
                        || !self.is_reachable
                        || self.dominators.as_ref().is_none_or(|tree| tree.dominates(block, self.block))) =>
            {
                Ok(Some(first))
            }
            _ => self.unavailable_local(local, operand),
        }
    }

    #[cold]
    fn unavailable_local(&mut self, local: Local, operand: &Operand) -> Result<Option<u32>> {
        let (at, text, types) = (operand.at, self.reader.text, self.reader.types);
        let name = &text[at as usize..end_of_name(text.as_bytes(), at as usize + 1).unwrap_or(at as usize)];
        match (self.lowered[local.index()], self.locals.definition(local)) {
            (_, Definition::Label(_)) => fail(at, format!("`{name}` is a label, not a value")),
            (Some(Lowered { ty, .. }), _) if ty != operand.ty => {
                fail(at, format!("`{name}` has the type `{}`, not `{}`", types.display(ty), types.display(operand.ty)))
            }
            _ if self.is_reachable => fail(at, format!("the definition of `{name}` does not dominate this use")),
            _ => {
                self.early_uses.push(*operand);
                Ok(None)
            }
        }
    }

    fn constant(&mut self, operand: &Operand, ty: Type) -> Result<Value> {
        match operand.atom {
            Atom::Undef => Ok(self.func.undef(ty)),
            Atom::Zero => Ok(self.splat(ty, 0)),
            Atom::Global(name) => {
                let global = self.source.addressed(self.reader, name, operand)?;
                Ok(self.address_of(global, ty))
            }
            Atom::List(bracket, items) => {
                let items = self.reader.elements(operand, bracket, items)?;
                let mut lanes = items.iter().map(|item| self.value(item)).collect::<Result<Args>>()?;
                if bracket == Bracket::Splat {
                    lanes.resize(ty.lanes() as usize, lanes[0]);
                }
                Ok(self.build().op(Op::BUILD, ty, &lanes))
            }
            Atom::Expression(index) => self.expression(index, operand, ty),
            _ => {
                let words = self.reader.literal(operand, ty)?;
                Ok(self.scalar_constant(ty, &words))
            }
        }
    }

    fn expression(&mut self, index: u32, operand: &Operand, ty: Type) -> Result<Value> {
        let expression = &self.reader.syntax.expressions[index as usize];
        let operands = self.reader.syntax.nested(expression.operands);
        if let Some(local) = operands.iter().find(|operand| matches!(operand.atom, Atom::Local(_))) {
            return fail(local.at, "a constant cannot hold a local value");
        }
        if self.expression_depth >= MAX_NESTING {
            return fail(operand.at, format!("constants nest at most {MAX_NESTING} deep"));
        }
        self.check_qualifiers(expression)?;
        self.expression_depth += 1;
        let value = self.single(expression, operands)?;
        self.expression_depth -= 1;
        // A callee's type is not written.
        let is_callee = ty == Type::VOID && self.func[value].ty.is_pointer();
        if self.func[value].ty == ty || is_callee { Ok(value) } else { self.reader.bad_constant(operand) }
    }

    pub(super) fn address_of(&mut self, global: Global, ty: Type) -> Value {
        let (global, offset) = self.source.through_alias(global);
        let symbol = self.source.symbol(global).expect("an intrinsic's address is refused");
        let mut address = self.symbol_address(symbol);
        if offset != 0 {
            let pointer = self.func[address].ty;
            let bytes = self.splat(pointer.as_int(), offset as u64);
            address = self.build().op(Op::PTRADD, pointer, &[address, bytes]);
        }
        if self.func[address].ty == ty { address } else { self.build().op(Op::ADDRSPACECAST, ty, &[address]) }
    }

    fn symbol_address(&mut self, symbol: &Symbol) -> Value {
        let id = *self.symbols.entry(symbol.name.clone()).or_insert_with(|| self.func.symbols.push(symbol.clone()));
        let ty = self.source.dialect.pointer(symbol.space);
        self.build().with_imm(Op::SYMBOL, ty, &[], id.as_u32().into())
    }

    /// A constant with `bits` in each lane. They are sign-extended into a lane of more than 64.
    pub(super) fn splat(&mut self, ty: Type, bits: u64) -> Value {
        let element = ty.element();
        let lane = if element.bits() <= 64 {
            self.func.constant(element, bits)
        } else {
            let low = self.func.constant(Type::I64, bits);
            let wide = self.build().op(if (bits as i64) < 0 { Op::SEXT } else { Op::ZEXT }, element.as_int(), &[low]);
            self.build().bitcast(wide, element)
        };
        self.broadcast(lane, ty)
    }

    /// Copies a scalar into each lane if `shape` is a vector.
    pub(super) fn broadcast(&mut self, value: Value, shape: Type) -> Value {
        let ty = self.func[value].ty;
        if !shape.is_vector() || ty.is_vector() {
            return value;
        }
        self.build().op(Op::BUILD, shape.with_element(ty), &Args::from_elem(value, shape.lanes() as usize))
    }

    pub(super) fn scalar_constant(&mut self, ty: Type, words: &[u64]) -> Value {
        let sign = (words[0] as i64 >> 63) as u64;
        if (1..).zip(&words[1..]).all(|(position, &word)| word == sign & low_bits(ty.bits() - 64 * position)) {
            return self.splat(ty, words[0]);
        }
        let mut builder = self.build();
        let low = builder.func.constant(Type::I64, words[0]);
        let mut value = builder.op(Op::ZEXT, ty, &[low]);
        for (position, &word) in (0..).zip(words).skip(1).filter(|(_, word)| **word != 0) {
            let (word, shift) = (builder.func.constant(Type::I64, word), builder.i32(64 * position));
            let wide = builder.op(Op::ZEXT, ty, &[word]);
            let shifted = builder.binary(Op::SHL, wide, shift);
            value = builder.binary(Op::OR, value, shifted);
        }
        value
    }
}
