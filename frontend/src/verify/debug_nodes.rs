//! Debug nodes and records, such as `!DILocation(line: 3, scope: !7)` and `#dbg_label(!4, !5)`. No code depends on
//! them, and their fields change with each version of LLVM, so only their form is checked. Each is one token.

use crate::syntax::{Span, fail};
use logos::Logos;
use ranchero_ir::Result;

#[derive(Logos, Clone, Copy, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip(r";[^\r\n]*", allow_greedy = true))]
#[rustfmt::skip]
enum Part {
    #[regex("[a-zA-Z_][a-zA-Z_0-9]*:")] Field,
    #[regex("![0-9]+")] Node,
    /// A number, a name such as `DW_TAG_member`, or a string.
    #[regex(r#"-?[a-zA-Z_0-9]+|"[^"]*""#, priority = 3)] Word,
    /// A constant of the IR follows, in a form of its own.
    #[regex("i[0-9]+|ptr|half|bfloat|float|double|void|%", priority = 4)] Type,
    #[regex(r"([!#][a-zA-Z_]+ *)?\(|!?\{|<|\[")] Open,
    #[regex(r"[)}>\]]")] Close,
    #[token(",")] Comma,
    /// It joins flags, or makes a string a node.
    #[regex("[|!]")] Sign,
}

/// `note_use` is given the number and the place of each node that it names.
pub fn check_debug_node(text: &str, node: Span, mut note_use: impl FnMut(u32, u32) -> Result<()>) -> Result<()> {
    let mut parts = Part::lexer(node.text(text));
    parts.next();
    let is_record = parts.slice().starts_with('#');
    let is_list = is_record || ["!DIExpression", "!DIArgList"].iter().any(|kind| parts.slice().starts_with(kind));
    let (mut before, mut depth) = (Part::Open, 0u32);
    while let Some(part) = parts.next() {
        let at = node.start + parts.span().start as u32;
        if part == Ok(Part::Node) {
            note_use(parts.slice()[1..].parse().unwrap_or(u32::MAX), at)?;
        }
        if depth == 0 && (before != Part::Type || part == Ok(Part::Comma)) {
            let lacks_value = matches!(part, Ok(Part::Field | Part::Comma | Part::Close) | Err(()))
                || (is_record && part == Ok(Part::Word) && before != Part::Sign);
            let expected = match (before, part) {
                (Part::Open, Ok(Part::Close)) if !is_record => None,
                (Part::Open | Part::Comma, _) if !is_list => {
                    (part != Ok(Part::Field)).then_some("a field, such as `line:`")
                }
                (Part::Open | Part::Comma | Part::Field | Part::Sign, _) => lacks_value.then_some("a value"),
                (_, Ok(Part::Comma | Part::Close | Part::Sign)) => None,
                _ => Some("`,` or `)`"),
            };
            if let Some(expected) = expected {
                return fail(at, format!("expected {expected}"));
            }
            before = match part {
                Ok(Part::Open) if parts.slice().starts_with('!') => Part::Word,
                Ok(Part::Open) => Part::Type,
                part => part.unwrap_or(before),
            };
        }
        depth = (depth + u32::from(part == Ok(Part::Open))).saturating_sub(u32::from(part == Ok(Part::Close)));
    }
    Ok(())
}
