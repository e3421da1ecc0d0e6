//! Parses one variant of a rule, from its pattern on.

use super::error;
use super::lexer::Token;
use super::syntax::{Clause, Expression, Operation, RuleSyntax, Term, TermKind, Word};
use logos::{Lexer, Logos};
use ranchero_ir::Result;

const MAX_NESTING: u32 = 64;

pub fn parse(text: &str) -> Result<RuleSyntax<'_>> {
    let mut parser = Parser { lexer: Token::lexer(text), token: None, word: Word { text: "", offset: 0 }, depth: 0 };
    parser.advance()?;
    parser.rule()
}

struct Parser<'a> {
    lexer: Lexer<'a, Token>,
    token: Option<Token>,
    word: Word<'a>,
    depth: u32,
}

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => 3,
        "|" => 4,
        "^" => 5,
        "&" => 6,
        "<<" | ">>" => 7,
        "+" | "-" => 8,
        "*" | "/" | "%" => 9,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    /// Moves on, and gives the word that it leaves.
    fn advance(&mut self) -> Result<Word<'a>> {
        let token = self.lexer.next().transpose();
        let offset = self.lexer.span().start;
        self.token = token.map_err(|()| error(offset, "this character has no meaning in a rule"))?;
        Ok(std::mem::replace(&mut self.word, Word { text: self.lexer.slice(), offset }))
    }

    fn eat(&mut self, text: &str) -> Result<bool> {
        let is_there = self.word.text == text;
        if is_there {
            self.advance()?;
        }
        Ok(is_there)
    }

    fn unexpected<T>(&self, expected: &str) -> Result<T> {
        let found = if self.token.is_some() { self.word.text } else { ";" };
        Err(error(self.word.offset, format!("expected {expected}, found `{found}`")))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text)? { Ok(()) } else { self.unexpected(&format!("`{text}`")) }
    }

    fn name(&mut self) -> Result<Word<'a>> {
        if self.token == Some(Token::Word) { self.advance() } else { self.unexpected("a name") }
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        match self.depth > MAX_NESTING {
            true => Err(error(self.word.offset, format!("a rule may nest at most {MAX_NESTING} deep"))),
            false => Ok(()),
        }
    }

    fn rule(&mut self) -> Result<RuleSyntax<'a>> {
        let pattern = self.term()?;
        let mut clauses = Vec::new();
        loop {
            if self.eat("if")? {
                clauses.push(Clause::If(self.expression(0)?));
            } else if self.eat("let")? {
                let pattern = self.term()?;
                self.expect("=")?;
                clauses.push(Clause::Let(pattern.into(), self.term()?.into()));
            } else {
                break;
            }
        }
        let is_equality = self.eat("=")?;
        if !is_equality && !self.eat("=>")? {
            return self.unexpected("`if`, `let`, `=` or `=>`");
        }
        let result = self.term()?;
        let cost = self.setting("cost", -1000..=1000)?.map(|cost| cost as i16);
        let tolerance = self.setting("within", 0..=u32::MAX.into())?.map(|units| units as u32);
        match self.token {
            None => Ok(RuleSyntax { pattern, clauses, is_equality, result, cost, tolerance }),
            Some(_) => self.unexpected("`cost`, `within` or `;`"),
        }
    }

    fn setting(&mut self, keyword: &str, range: std::ops::RangeInclusive<i128>) -> Result<Option<i128>> {
        if !self.eat(keyword)? {
            return Ok(None);
        }
        let (offset, sign) = (self.word.offset, if self.eat("-")? { -1 } else { 1 });
        match sign * self.integer()? {
            value if range.contains(&value) => Ok(Some(value)),
            _ => Err(error(offset, format!("`{keyword}` goes from {} to {}", range.start(), range.end()))),
        }
    }

    fn integer(&mut self) -> Result<i128> {
        if self.token != Some(Token::Integer) {
            return self.unexpected("a number");
        }
        let Word { text, offset } = self.advance()?;
        let value = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16));
        value.map(i128::from).map_err(|_| error(offset, "this number does not fit in 64 bits"))
    }

    fn term(&mut self) -> Result<Term<'a>> {
        let first = if self.token == Some(Token::Word) { Some(self.advance()?) } else { None };
        self.term_after(first)
    }

    /// A term whose first word, if it begins with one, has been read.
    fn term_after(&mut self, first: Option<Word<'a>>) -> Result<Term<'a>> {
        let offset = first.unwrap_or(self.word).offset;
        let mut name = None;
        let kind = match first {
            Some(word) if self.eat("@")? => {
                name = Some(word);
                self.expect("(")?;
                TermKind::Operation(self.operation()?)
            }
            Some(Word { text: "undef", .. }) => TermKind::Undef,
            Some(Word { text: truth @ ("true" | "false"), .. }) => {
                TermKind::Number(Expression::Number((truth == "true").into()))
            }
            Some(word) => TermKind::Variable(word.text),
            None if self.eat("(")? => TermKind::Operation(self.operation()?),
            None if self.eat("$")? => TermKind::Constant(self.name()?.text),
            None if self.word.text == "{" => TermKind::Number(self.atom()?),
            None => self.literal()?,
        };
        let ty = if self.eat(":")? { Some(self.name()?) } else { None };
        Ok(Term { kind, ty, name, offset })
    }

    fn literal(&mut self) -> Result<TermKind<'a>> {
        let sign: i8 = if self.eat("-")? { -1 } else { 1 };
        match self.token {
            Some(Token::Float) => {
                let Word { text, offset } = self.advance()?;
                let value: f64 = text.parse().map_err(|_| error(offset, "this is no number"))?;
                Ok(TermKind::Float(f64::from(sign) * value))
            }
            Some(Token::Integer) => Ok(TermKind::Number(Expression::Number(i128::from(sign) * self.integer()?))),
            _ => self.unexpected("a variable, a number or `(`"),
        }
    }

    fn operation(&mut self) -> Result<Operation<'a>> {
        self.deepen()?;
        let name = self.name()?;
        let mut operation = Operation { name, flags: Vec::new(), fields: Vec::new(), rest: None, args: Vec::new() };
        while !self.eat(")")? {
            if self.eat("+")? {
                operation.flags.push(self.name()?);
            } else if self.word.text == ".." {
                let dots = self.advance()?;
                let is_named = self.token == Some(Token::Word) && self.word.offset == dots.offset + 2;
                operation.rest = Some(if is_named { self.advance()? } else { Word { text: "", ..dots } });
            } else if self.token == Some(Token::Word) {
                let word = self.advance()?;
                match self.eat("=")? {
                    true => operation.fields.push((word, self.atom()?)),
                    false => operation.args.push(self.term_after(Some(word))?),
                }
            } else {
                operation.args.push(self.term_after(None)?);
            }
        }
        self.depth -= 1;
        Ok(operation)
    }

    /// A number, a name, or any expression in braces.
    fn atom(&mut self) -> Result<Expression<'a>> {
        if self.eat("{")? {
            let inner = self.expression(0)?;
            return self.expect("}").map(|()| inner);
        }
        match self.token {
            Some(Token::Word) => Ok(Expression::Name(self.advance()?)),
            _ => self.integer().map(Expression::Number),
        }
    }

    fn expression(&mut self, above: u8) -> Result<Expression<'a>> {
        let depth = self.depth;
        self.deepen()?;
        let mut left = self.operand()?;
        while let Some(level) = precedence(self.word.text).filter(|&level| level > above) {
            self.deepen()?;
            let operator = self.advance()?;
            left = Expression::Call(operator, vec![left, self.expression(level)?]);
        }
        self.depth = depth;
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>> {
        if matches!(self.word.text, "-" | "!" | "~") {
            let operator = self.advance()?;
            return Ok(Expression::Call(operator, vec![self.expression(u8::MAX)?]));
        }
        if self.eat("(")? {
            let inner = self.expression(0)?;
            return self.expect(")").map(|()| inner);
        }
        match self.atom()? {
            Expression::Name(function) if self.eat("(")? => {
                let mut args = vec![self.expression(0)?];
                while self.eat(",")? {
                    args.push(self.expression(0)?);
                }
                self.expect(")").map(|()| Expression::Call(function, args))
            }
            atom => Ok(atom),
        }
    }
}
