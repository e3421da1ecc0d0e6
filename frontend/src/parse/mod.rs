//! From text to [`Syntax`]: the lexer, the grammar, and the state that the grammar's actions build.

mod entities;
mod lexer;
mod locals;
pub mod scan;
mod statements;
mod syntax_error;
mod tokens;
mod type_syntax;

/// What a token holds, where the grammar has matched its kind.
macro_rules! payload {
    ($token:expr, $kind:ident) => {
        if let Token::$kind(payload) = $token { payload } else { unreachable!() }
    };
}

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all)]
    grammar,
    "/parse/grammar.rs"
);

pub use entities::{Entity, EntityKind, Outline};
pub use lexer::Token;
pub use locals::{Definition, Locals};
pub use statements::predicate;
pub use tokens::Tokens;

use crate::dialect::Dialect;
use crate::syntax::{Atom, Attribute, Bracket, Operand, Span, Syntax, fail};
use crate::types::{Ty, TypeTable, Types};
use crate::verify::check_debug_node;
use lexer::Literal;
use ranchero_ir::Result;
use tokens::{ModuleTokens, Spanned};

#[derive(Default)]
pub struct Parser<'m> {
    text: &'m str,
    pub syntax: Syntax,
    pub types: Types<'m>,
    /// While a module is read, what it holds so far.
    pub outline: Outline,
    /// While a body is read, its module.
    module: Option<&'m Outline>,
    pub locals: Locals<'m>,
    /// Where each block of the body ends among the statements.
    pub block_ends: Vec<u32>,
    is_in_block: bool,
    /// Where the operands and the attributes of the statement being read begin.
    first_operand: u32,
    first_attribute: u32,
}

/// Reads all of a module but its functions' bodies.
pub fn parse_module(text: &str, dialect: Dialect) -> Result<Parser<'_>> {
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let tokens = Tokens::new(text, Span::new(start, text.len()), dialect);
    let mut parser = Parser { text, locals: Locals::new(text, &[], 0)?, ..Parser::default() };
    let mut bodies = Vec::new();
    parser.run(ModuleTokens::new(tokens, &mut bodies))?;
    parser.outline.bodies = bodies;
    parser.check_node_uses()?;
    parser.types.complete()?;
    Ok(parser)
}

pub fn parse_body<'m>(
    text: &'m str,
    dialect: Dialect,
    module: &'m Outline,
    types: &'m TypeTable,
    params: &[Operand],
    body: Span,
) -> Result<Parser<'m>> {
    let expected_statements = body.range().len() / 48;
    let syntax = Syntax {
        statements: Vec::with_capacity(expected_statements),
        operands: Vec::with_capacity(2 * expected_statements),
        attributes: Vec::with_capacity(expected_statements),
        ..Syntax::default()
    };
    let locals = Locals::new(text, params, expected_statements)?;
    let mut parser =
        Parser { text, syntax, types: Types::over(types), module: Some(module), locals, ..Parser::default() };
    parser.run(Tokens::new(text, body, dialect))?;
    parser.locals.check_all_defined()?;
    Ok(parser)
}

impl Parser<'_> {
    fn run(&mut self, tokens: impl Iterator<Item = Spanned>) -> Result<()> {
        grammar::TextParser::new().parse(self, tokens).map_err(|error| syntax_error::explain(self.text, error))
    }

    fn next_operand(&self) -> u32 {
        self.syntax.operands.len() as u32
    }

    /// Adds an operand whose type is yet to be given, and gives its index.
    #[inline]
    fn value(&mut self, atom: Atom, at: u32) -> u32 {
        self.operand(Ty::VOID, atom, at)
    }

    #[inline]
    fn operand(&mut self, ty: Ty, atom: Atom, at: u32) -> u32 {
        self.syntax.operands.push(Operand { ty, atom, at, attributes: Span::default() });
        self.next_operand() - 1
    }

    #[inline]
    fn typed(&mut self, ty: Ty, value: u32) -> u32 {
        self.syntax.operands[value as usize].ty = ty;
        value
    }

    #[inline]
    fn qualify(&mut self, ty: Ty, attributes: Span, value: u32) {
        let operand = &mut self.syntax.operands[value as usize];
        (operand.ty, operand.attributes) = (ty, attributes);
    }

    /// Takes back the value that was read last.
    fn take_value(&mut self) -> Atom {
        self.syntax.operands.pop().map_or(Atom::Absent, |operand| operand.atom)
    }

    /// The lexer has made sure that it fits.
    #[inline]
    fn integer(&self, span: Span) -> i64 {
        let text = &self.text.as_bytes()[span.range()];
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let magnitude = digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        if digits.len() < text.len() { -magnitude } else { magnitude }
    }

    fn literal(&mut self, literal: Literal, span: Span) -> u32 {
        let text = span.text(self.text);
        let hexadecimal = |prefix: usize| u64::from_str_radix(&text[prefix..], 16).unwrap_or_default();
        let atom = match literal {
            Literal::WideInt => Atom::WideInt(span),
            Literal::Decimal => Atom::Double(text.parse().unwrap_or(f64::NAN).to_bits()),
            Literal::Double => Atom::Double(hexadecimal(2)),
            Literal::Half => Atom::Half(hexadecimal(3) as u16),
            Literal::BFloat => Atom::BFloat(hexadecimal(3) as u16),
            Literal::Bytes => Atom::Bytes(Span { start: span.start + 1, ..span }),
            Literal::True | Literal::False => Atom::Bool(literal == Literal::True),
            Literal::Undef => Atom::Undef,
            Literal::Zero => Atom::Zero,
        };
        self.value(atom, span.start)
    }

    /// Moves the operands from `first` on out of the way of the list that they stand in.
    fn nest(&mut self, first: u32) -> Span {
        let start = self.syntax.nested.len();
        self.syntax.nested.extend(self.syntax.operands.drain(first as usize..));
        Span::new(start, self.syntax.nested.len())
    }

    fn list(&mut self, bracket: Bracket, first: u32, at: u32) -> u32 {
        let items = self.nest(first);
        self.value(Atom::List(bracket, items), at)
    }

    fn next_attribute(&self) -> u32 {
        self.syntax.attributes.len() as u32
    }

    /// Gives its place among the attributes.
    #[inline]
    fn attribute(&mut self, attribute: Attribute) -> Span {
        self.syntax.attributes.push(attribute);
        Span { start: self.next_attribute() - 1, end: self.next_attribute() }
    }

    /// Attaches the node that was read last.
    #[inline]
    fn attach(&mut self, name: Span) -> Span {
        let node = if let Atom::Node(number) = self.take_value() { Some(number) } else { None };
        self.attribute(Attribute::Attachment(name, node))
    }

    #[inline]
    fn node(&mut self, number: u32, at: u32) -> Result<u32> {
        self.use_node(number, at)?;
        Ok(self.value(Atom::Node(number), at))
    }

    fn debug_node(&mut self, node: Span) -> Result<()> {
        check_debug_node(self.text, node, |number, at| self.use_node(number, at))
    }

    #[inline]
    fn use_node(&mut self, number: u32, at: u32) -> Result<()> {
        match self.module {
            Some(module) if !module.nodes.contains_key(&number) => undefined_node(number, at)?,
            Some(_) => {}
            None => self.outline.node_uses.push((number, at)),
        }
        Ok(())
    }

    fn check_node_uses(&mut self) -> Result<()> {
        let uses = std::mem::take(&mut self.outline.node_uses);
        let undefined = uses.into_iter().find(|(number, _)| !self.outline.nodes.contains_key(number));
        undefined.map_or(Ok(()), |(number, at)| undefined_node(number, at))
    }
}

fn undefined_node(number: u32, at: u32) -> Result<()> {
    fail(at, format!("the metadata `!{number}` is not defined"))
}
