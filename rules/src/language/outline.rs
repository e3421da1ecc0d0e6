//! Splits a rule file into its statements without parsing them, so that a rule costs nothing until an
//! instruction with its root operation is met.

use super::error;
use crate::Phase;
use ranchero_ir::Result;
use std::ops::Range;

pub enum Statement<'a> {
    Phase(Phase),
    /// Declares an operation that exists only between rules.
    Helper(&'a str),
    Rule(RuleOutline<'a>),
}

pub struct RuleOutline<'a> {
    pub name: &'a str,
    /// Where the pattern begins, to just before the semicolon.
    pub body: Range<usize>,
    /// The root operation as written, with any alternation and type. A conversion has none.
    pub root: Option<&'a str>,
}

pub fn statements(text: &str) -> impl Iterator<Item = Result<(usize, Statement<'_>)>> {
    let mut position = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    std::iter::from_fn(move || {
        let start = skip_blanks(text, position);
        if start == text.len() {
            return None;
        }
        let end = statement_end(text, start);
        position = end.map_or(text.len(), |end| end + 1);
        let end = end.ok_or_else(|| error(start, "this statement has no `;` at its end"));
        Some(end.and_then(|end| Ok((start, statement(text, start..end)?))))
    })
}

fn line_end(text: &str, position: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[position..]).map_or(text.len(), |length| position + length)
}

fn skip_blanks(text: &str, mut position: usize) -> usize {
    loop {
        match text.as_bytes().get(position) {
            Some(b'#') => position = line_end(text, position),
            Some(byte) if byte.is_ascii_whitespace() => position += 1,
            _ => return position,
        }
    }
}

fn statement_end(text: &str, mut position: usize) -> Option<usize> {
    loop {
        position += memchr::memchr2(b';', b'#', &text.as_bytes()[position..])?;
        if text.as_bytes()[position] == b';' {
            return Some(position);
        }
        position = line_end(text, position);
    }
}

fn word_at(text: &str, start: usize) -> &str {
    let length = text[start..].bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    &text[start..start + length]
}

fn statement(text: &str, Range { start, end }: Range<usize>) -> Result<Statement<'_>> {
    let text = &text[..end];
    let first = word_at(text, start);
    let next = skip_blanks(text, start + first.len());
    if !first.is_empty() && text[next..].starts_with(':') {
        let body = skip_blanks(text, next + 1);
        return Ok(Statement::Rule(RuleOutline { name: first, body: body..end, root: root(text, body) }));
    }
    let second = word_at(text, next);
    let is_whole = !second.is_empty() && skip_blanks(text, next + second.len()) == end;
    match first {
        "phase" if is_whole => Phase::from_name(second)
            .map(Statement::Phase)
            .ok_or_else(|| error(next, "the phases are `simplify`, `select` and `fold`")),
        "helper" if is_whole => Ok(Statement::Helper(second)),
        _ => Err(error(start, "expected `NAME: PATTERN => RESULT;`, `phase NAME;` or `helper NAME;`")),
    }
}

/// The operation of the pattern that begins at `body`.
pub fn root(text: &str, body: usize) -> Option<&str> {
    text[body..].starts_with('(').then(|| {
        let start = skip_blanks(text, body + 1);
        let mut depth = 0;
        let is_past = |byte: u8| {
            depth += i32::from(byte == b'[') - i32::from(byte == b']');
            depth == 0 && (byte.is_ascii_whitespace() || matches!(byte, b'(' | b')'))
        };
        &text[start..text[start..].bytes().position(is_past).map_or(text.len(), |length| start + length)]
    })
}
