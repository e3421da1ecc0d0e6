//! The grammar's actions for instructions, constant expressions and blocks.

use super::{Definition, Parser};
use crate::syntax::{Atom, Bracket, Opcode, Predicate, Span, Statement, fail};
use crate::types::{Shape, Ty};
use ranchero_ir::{Block, Flags, Op, Result};

const NO_TERMINATOR: &str = "the block before this does not end with `br`, `switch`, `ret` or `unreachable`";

impl Parser<'_> {
    #[inline]
    pub(super) fn use_local(&mut self, name: Span) -> Result<u32> {
        if self.module.is_none() {
            return fail(name.start - 1, "a local value cannot be used outside of a function");
        }
        let local = self.locals.find(name);
        Ok(self.value(Atom::Local(local), name.start - 1))
    }

    pub(super) fn comparison(&self, is_float: bool, name: Span) -> Result<Opcode> {
        match predicate(is_float, name.text(self.text)) {
            Some(predicate) if is_float => Ok(Opcode::FloatCompare(predicate)),
            Some(predicate) => Ok(Opcode::IntCompare(predicate)),
            None => fail(name.start, format!("`{}cmp` has no such predicate", if is_float { 'f' } else { 'i' })),
        }
    }

    pub(super) fn expression(&mut self, opcode: Opcode, flags: Flags, ty: Ty, first: u32, at: u32) -> u32 {
        let operands = self.nest(first);
        let (result, attributes) = (None.into(), Span::default());
        self.syntax.expressions.push(Statement { opcode, flags, ty, at, result, operands, attributes });
        self.value(Atom::Expression(self.syntax.expressions.len() as u32 - 1), at)
    }

    pub(super) fn incoming(&mut self, ty: Ty, value: u32, label: Span) -> Result<Ty> {
        let block = self.use_local(label)?;
        self.typed(ty, value);
        self.typed(Ty::Label, block);
        Ok(ty)
    }

    pub(super) fn assembly(&mut self, text: Span, constraints: Span, at: u32) -> u32 {
        let first = self.value(Atom::Text(text), text.start);
        self.value(Atom::Text(constraints), constraints.start);
        self.list(Bracket::Assembly, first, at)
    }

    /// It has all operands since the last statement. Its suffixes are yet to come.
    #[inline]
    pub(super) fn statement(&mut self, opcode: Opcode, flags: Flags, ty: Ty, at: u32) {
        let operands = Span { start: self.first_operand, end: self.next_operand() };
        let (result, attributes) = (None.into(), Span::default());
        self.first_operand = operands.end;
        self.syntax.statements.push(Statement { opcode, flags, ty, at, result, operands, attributes });
    }

    #[inline]
    pub(super) fn plain_statement(&mut self, opcode: Opcode, ty: Ty, at: u32) {
        self.statement(opcode, Flags::empty(), ty, at);
    }

    #[inline]
    pub(super) fn end_statement(&mut self, name: Option<Span>) -> Result<()> {
        if !self.is_in_block {
            self.begin_block(None)?;
        }
        let index = self.syntax.statements.len() - 1;
        let statement = &mut self.syntax.statements[index];
        statement.attributes = Span { start: self.first_attribute, end: self.syntax.attributes.len() as u32 };
        self.first_attribute = statement.attributes.end;
        let has_result = match statement.opcode {
            Opcode::Call => match self.types.shape(statement.ty) {
                Some(Shape::Function { result, .. }) => *result != Ty::VOID,
                _ => statement.ty != Ty::VOID,
            },
            Opcode::CompareExchange => {
                // The text need not spell the result's type anywhere.
                if let Ty::Value(ty) = self.syntax.operands[statement.operands.end as usize - 1].ty {
                    self.types.intern(Shape::pair_with_flag(ty), statement.at)?;
                }
                true
            }
            Opcode::Store | Opcode::Fence => false,
            opcode => !opcode.is_terminator(),
        };
        if has_result {
            statement.result = self.locals.define(name, Definition::Value)?.into();
        } else if let Some(name) = name {
            return fail(name.start - 1, "this instruction has no result to name");
        } else if statement.opcode.is_terminator() {
            self.is_in_block = false;
            self.block_ends.push(index as u32 + 1);
        }
        Ok(())
    }

    pub(super) fn label(&mut self, name: Span) -> Result<()> {
        if self.is_in_block { fail(name.start, NO_TERMINATOR) } else { self.begin_block(Some(name)) }
    }

    fn begin_block(&mut self, name: Option<Span>) -> Result<()> {
        self.is_in_block = true;
        let block = Block::from_u32(self.block_ends.len() as u32);
        self.locals.define(name, Definition::Label(block)).map(|_| ())
    }

    pub(super) fn end_body(&mut self, at: u32) -> Result<()> {
        match (self.module, self.is_in_block, self.block_ends.is_empty()) {
            (None, ..) => fail(at, "a function's body needs a header"),
            (_, true, _) => fail(at, NO_TERMINATOR),
            (_, _, true) => fail(at, "a function's body needs at least one block"),
            _ => Ok(()),
        }
    }
}

/// Only fast-math flags may overlap.
pub(super) fn add_flag(flags: Flags, flag: Flags, at: u32) -> Result<Flags> {
    if flags.intersects(flag - Flags::FAST_MATH) { fail(at, "this flag is given twice") } else { Ok(flags | flag) }
}

pub fn predicate(is_float: bool, name: &str) -> Option<Predicate> {
    use Predicate::{Always, Direct, Swapped};
    Some(match (is_float, name) {
        (false, "eq") => Direct(Op::EQ),
        (false, "ne") => Direct(Op::NE),
        (false, "ult") => Direct(Op::ULT),
        (false, "ule") => Direct(Op::ULE),
        (false, "ugt") => Swapped(Op::ULT),
        (false, "uge") => Swapped(Op::ULE),
        (false, "slt") => Direct(Op::SLT),
        (false, "sle") => Direct(Op::SLE),
        (false, "sgt") => Swapped(Op::SLT),
        (false, "sge") => Swapped(Op::SLE),
        (true, "oeq") => Direct(Op::FOEQ),
        (true, "one") => Direct(Op::FONE),
        (true, "olt") => Direct(Op::FOLT),
        (true, "ole") => Direct(Op::FOLE),
        (true, "ogt") => Swapped(Op::FOLT),
        (true, "oge") => Swapped(Op::FOLE),
        (true, "ord") => Direct(Op::FORD),
        (true, "ueq") => Direct(Op::FUEQ),
        (true, "une") => Direct(Op::FUNE),
        (true, "ult") => Direct(Op::FULT),
        (true, "ule") => Direct(Op::FULE),
        (true, "ugt") => Swapped(Op::FULT),
        (true, "uge") => Swapped(Op::FULE),
        (true, "uno") => Direct(Op::FUNO),
        (true, "true") => Always(true),
        (true, "false") => Always(false),
        _ => return None,
    })
}
