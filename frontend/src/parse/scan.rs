//! Skips text without lexing it: strings, debug nodes, and the bodies of functions, which are parsed on demand.

use super::lexer::{is_name_byte, name_length};
use crate::syntax::Span;
use memchr::{memchr, memchr2, memchr2_iter, memchr3, memmem};

/// A function's body, from its `{` to its `}`.
pub struct Body {
    pub span: Span,
    pub references: Vec<Reference>,
}

/// A use of a global's name.
pub struct Reference {
    pub name: Span,
    pub is_callee: bool,
}

/// The position after the quote that closes the one at `start`.
pub fn end_of_string(text: &[u8], start: usize) -> Option<usize> {
    Some(start + 2 + memchr(b'"', &text[start + 1..])?)
}

pub fn end_of_line(text: &[u8], start: usize) -> usize {
    memchr2(b'\n', b'\r', &text[start..]).map_or(text.len(), |length| start + length)
}

/// The position after the name, quoted or not, that starts at `start`.
pub fn end_of_name(text: &[u8], start: usize) -> Option<usize> {
    if text.get(start) == Some(&b'"') { end_of_string(text, start) } else { Some(start + name_length(&text[start..])) }
}

/// The position after the parenthesis that closes the one at `start`.
pub fn end_of_parentheses(text: &[u8], start: usize) -> Option<usize> {
    let (mut position, mut depth) = (start, 0u32);
    loop {
        position += memchr3(b'(', b')', b'"', &text[position..])?;
        match text[position] {
            b'"' => position = end_of_string(text, position)? - 1,
            b'(' => depth += 1,
            _ if depth == 1 => return Some(position + 1),
            _ => depth -= 1,
        }
        position += 1;
    }
}

/// The body whose `{` is at `start`, unless nothing closes it.
pub fn skip_body(text: &[u8], start: usize) -> Option<Body> {
    let (mut position, mut depth, mut references) = (start, 0u32, Vec::new());
    loop {
        let stop = position + memchr3(b'}', b'"', b';', &text[position..])?;
        for found in memchr2_iter(b'{', b'@', &text[position..stop]).map(|offset| position + offset) {
            if text[found] == b'{' {
                depth += 1;
            } else {
                let end = end_of_name(text, found + 1)?;
                let is_callee = text[end..].trim_ascii_start().starts_with(b"(");
                references.push(Reference { name: Span::new(found + 1, end), is_callee });
            }
        }
        position = match text[stop] {
            b'"' => end_of_string(text, stop)?,
            b';' => end_of_line(text, stop),
            _ if depth == 1 => return Some(Body { span: Span::new(start, stop + 1), references }),
            _ => {
                depth -= 1;
                stop + 1
            }
        };
    }
}

/// How often `call` stands as a word, in comments and strings too.
pub fn count_call_words(text: &[u8]) -> usize {
    let is_outside = |byte: Option<&u8>| !byte.is_some_and(|&byte| is_name_byte(byte) || matches!(byte, b'%' | b'@'));
    let is_word =
        |&at: &usize| is_outside(text[..at].last()) && !text.get(at + 4).is_some_and(|&byte| is_name_byte(byte));
    memmem::find_iter(text, b"call").filter(is_word).count()
}
