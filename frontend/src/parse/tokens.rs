//! The streams of tokens that the grammar reads. They join `%name =` and `, align 4` and their kin into
//! one token each, which spares the grammar a second token of lookahead.

use super::lexer::Token;
use super::scan::{Body, skip_body};
use crate::dialect::Dialect;
use crate::syntax::Span;
use logos::Logos;

pub type Spanned = (u32, Token, u32);

#[derive(Clone)]
pub struct Tokens<'t> {
    lexer: logos::Lexer<'t, Token>,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str, span: Span, dialect: Dialect) -> Self {
        let mut lexer = Token::lexer_with_extras(&text[..span.end as usize], dialect);
        lexer.bump(span.start as usize);
        Tokens { lexer }
    }

    /// The span of a definition or label leaves out its `=` or `:`.
    #[inline(always)]
    fn lex(&mut self) -> Option<Spanned> {
        loop {
            // The lexer would take an unpredictable jump for the space, and then one for the token.
            self.lexer.bump(self.lexer.remainder().starts_with(' ').into());
            let token = self.lexer.next()?.unwrap_or(Token::Invalid);
            let std::ops::Range { start, mut end } = self.lexer.span();
            let token = match token {
                Token::Ignored => continue,
                Token::Local if self.takes_equals() => Token::LocalDefinition,
                Token::Global if self.takes_equals() => Token::GlobalDefinition,
                Token::Node(number) if self.takes_equals() => Token::NodeDefinition(number),
                Token::MetadataName if self.takes_equals() => Token::MetadataDefinition,
                Token::String if self.lexer.remainder().starts_with(':') => {
                    self.lexer.bump(1);
                    Token::Label
                }
                Token::Label => {
                    end -= 1;
                    Token::Label
                }
                token => token,
            };
            return Some((start as u32, token, end as u32));
        }
    }

    fn join_comma(&mut self) -> Option<Spanned> {
        let mut ahead = self.clone();
        let (start, token, end) = ahead.lex()?;
        let joined = match token {
            Token::Align(align) => Token::CommaAlign(align),
            Token::Space(space) => Token::CommaSpace(space),
            Token::MetadataName => Token::CommaMetadataName,
            Token::Invalid => Token::Invalid,
            _ => return None,
        };
        *self = ahead;
        Some((start, joined, end))
    }

    #[inline]
    fn takes_equals(&mut self) -> bool {
        let rest = self.lexer.remainder().as_bytes();
        let trimmed = rest.trim_ascii_start();
        let has_equals = trimmed.first() == Some(&b'=');
        if has_equals {
            self.lexer.bump(rest.len() - trimmed.len() + 1);
        }
        has_equals
    }
}

impl Iterator for Tokens<'_> {
    type Item = Spanned;

    /// Handed over in registers, a token is not read back whole from the narrow stores that made it, which stalls.
    #[inline(always)]
    fn next(&mut self) -> Option<Spanned> {
        let first = self.lex()?;
        // Most commas stand before a local, a number or a type.
        let is_plain = |rest: &[u8]| matches!(rest, [b' ', b'%' | b'-' | b'0'..=b'9' | b'b'..=b'z' | b'<' | b'[', ..]);
        if matches!(first.1, Token::Comma) && !is_plain(self.lexer.remainder().as_bytes()) {
            return Some(self.join_comma().unwrap_or(first));
        }
        Some(first)
    }
}

/// A module's tokens, in which each function's body is one.
pub struct ModuleTokens<'t, 'b> {
    tokens: Tokens<'t>,
    bodies: &'b mut Vec<Body>,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Elsewhere,
    BeforeName,
    /// Inside this many parentheses.
    AfterName(u32),
}

impl<'t, 'b> ModuleTokens<'t, 'b> {
    pub fn new(tokens: Tokens<'t>, bodies: &'b mut Vec<Body>) -> Self {
        ModuleTokens { tokens, bodies, place: Place::Elsewhere }
    }
}

impl Iterator for ModuleTokens<'_, '_> {
    type Item = Spanned;

    fn next(&mut self) -> Option<Spanned> {
        let (start, token, end) = self.tokens.next()?;
        self.place = match (self.place, token) {
            (_, Token::Define) => Place::BeforeName,
            (Place::BeforeName, Token::Global) => Place::AfterName(0),
            (Place::AfterName(depth), Token::OpenParenthesis) => Place::AfterName(depth + 1),
            (Place::AfterName(depth), Token::CloseParenthesis) => Place::AfterName(depth.saturating_sub(1)),
            (Place::AfterName(0), Token::OpenBrace) => {
                let lexer = &mut self.tokens.lexer;
                let Some(body) = skip_body(lexer.source().as_bytes(), start as usize) else {
                    return Some((start, Token::Invalid, end));
                };
                lexer.bump((body.span.end - end) as usize);
                self.bodies.push(body);
                self.place = Place::Elsewhere;
                return Some((start, Token::Body(self.bodies.len() as u32 - 1), lexer.span().end as u32));
            }
            (place, _) => place,
        };
        Some((start, token, end))
    }
}
