//! What the parser makes of the text: flat lists that refer to each other by index, and to names by their spans.

use crate::types::Ty;
use cranelift_entity::{entity_impl, packed_option::PackedOption};
use ranchero_ir::{AddressSpace, Error, Flags, Location, Op, ParamFlags, Result};
use std::borrow::Cow;

/// A run of bytes of the module's text, or of entries of a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Span { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(self, text: &str) -> &str {
        &text[self.range()]
    }

    /// The name or string here, without its quotes and escapes.
    pub fn name(self, text: &str) -> Cow<'_, str> {
        let written = self.text(text);
        if !written.starts_with('"') {
            return Cow::Borrowed(written);
        }
        match self.bytes(text) {
            Cow::Borrowed(_) => Cow::Borrowed(&written[1..written.len() - 1]),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// The content of the quoted string here.
    pub fn bytes(self, text: &str) -> Cow<'_, [u8]> {
        let mut rest = &text.as_bytes()[self.start as usize + 1..self.end as usize - 1];
        if !rest.contains(&b'\\') {
            return Cow::Borrowed(rest);
        }
        let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0) as u8;
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, tail) = match rest {
                [b'\\', b'\\', tail @ ..] => (b'\\', tail),
                [b'\\', high, low, tail @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                    (digit(high) << 4 | digit(low), tail)
                }
                [byte, tail @ ..] => (*byte, tail),
                [] => return Cow::Owned(bytes),
            };
            bytes.push(byte);
            rest = tail;
        }
    }
}

#[cold]
pub fn fail<T>(at: u32, message: impl Into<String>) -> Result<T> {
    Err(Error::new(Location(at), message))
}

/// A parameter, result or label of the function being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Local(u32);
entity_impl!(Local, "local");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bracket {
    Struct,
    PackedStruct,
    Array,
    Vector,
    /// `splat (element)`.
    Splat,
    /// The text and the constraints of inline assembly.
    Assembly,
    /// `!{...}`.
    Metadata,
}

/// A value as written, without its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atom {
    Local(Local),
    Global(Span),
    Int(i64),
    /// One that is hexadecimal or does not fit an `i64`.
    WideInt(Span),
    Bool(bool),
    /// The bits of an `f64`, which is how a literal of any float type may be written.
    Double(u64),
    Half(u16),
    BFloat(u16),
    Null,
    Undef,
    Zero,
    /// `c"..."`.
    Bytes(Span),
    /// Entries of [`Syntax::nested`].
    List(Bracket, Span),
    /// An index into [`Syntax::expressions`].
    Expression(u32),
    /// `!5`.
    Node(u32),
    /// A metadata string, a string of inline assembly, or the name of a parameter.
    Text(Span),
    /// Debug information, or a parameter with no name.
    Absent,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub ty: Ty,
    pub atom: Atom,
    pub at: u32,
    /// Those of an argument or parameter. A callee has those that stand in front of the result's type.
    pub attributes: Span,
}

/// Anything that qualifies an entity, an argument or an instruction.
#[derive(Clone, Copy)]
pub enum Attribute {
    /// With its parenthesised arguments, if any.
    Word(Span),
    Align(u32),
    Space(AddressSpace),
    Pointee(ParamFlags, Ty),
    /// A key, and a value that may be an empty span.
    Text(Span, Span),
    Group(u32),
    Section(Span),
    NumberedConvention(i64),
    /// Its name, and its node unless that is written in place.
    Attachment(Span, Option<u32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predicate {
    Direct(Op),
    Swapped(Op),
    Always(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Binary(Op),
    Cast(Cast),
    IntCompare(Predicate),
    FloatCompare(Predicate),
    Negate,
    Freeze,
    Select,
    ExtractElement,
    InsertElement,
    Shuffle,
    ExtractValue,
    InsertValue,
    ElementPointer,
    Alloca,
    Load,
    Store,
    CompareExchange,
    Atomic,
    Fence,
    /// The arguments follow the callee.
    Call,
    /// Values and labels in turn.
    Phi,
    Branch,
    Switch,
    Return,
    Unreachable,
}

impl Opcode {
    pub fn is_terminator(self) -> bool {
        matches!(self, Opcode::Branch | Opcode::Switch | Opcode::Return | Opcode::Unreachable)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cast {
    Plain(Op),
    PointerToInt,
    IntToPointer,
}

/// An instruction or a constant expression.
#[derive(Clone, Copy)]
pub struct Statement {
    pub opcode: Opcode,
    pub flags: Flags,
    /// The one type that stands alone in its text, or `void`.
    pub ty: Ty,
    pub at: u32,
    pub result: PackedOption<Local>,
    /// Entries of [`Syntax::operands`]; of [`Syntax::nested`] for an expression.
    pub operands: Span,
    pub attributes: Span,
}

#[derive(Default)]
pub struct Syntax {
    pub statements: Vec<Statement>,
    pub operands: Vec<Operand>,
    pub expressions: Vec<Statement>,
    pub nested: Vec<Operand>,
    pub attributes: Vec<Attribute>,
}

impl Syntax {
    pub fn operands(&self, span: Span) -> &[Operand] {
        &self.operands[span.range()]
    }

    pub fn nested(&self, span: Span) -> &[Operand] {
        &self.nested[span.range()]
    }

    pub fn attributes(&self, span: Span) -> &[Attribute] {
        &self.attributes[span.range()]
    }
}
