//! Debug nodes and records, such as `!DILocation(line: 3, scope: !7)` and `#dbg_label(!4, !5)`. No code depends on
//! them, and their fields differ between LLVM's versions and vendors, so only their form is checked. Each is one token.

use crate::syntax::{Span, fail};
use logos::Logos;
use ranchero_ir::Result;
use smallvec::SmallVec;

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

/// What a pair of brackets holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Fields,
    Values,
    /// Nodes and typed values.
    Operands,
    Anything,
}

impl Contents {
    fn after(opening: &str) -> Contents {
        match opening.as_bytes() {
            [b'#', ..] => Contents::Operands,
            _ if opening.starts_with("!DIExpr") || opening.starts_with("!DIArgList") => Contents::Values,
            [b'!', b'A'..=b'Z', ..] => Contents::Fields,
            _ => Contents::Anything,
        }
    }

    /// What should have come after `before`, if not `part`.
    fn expects(self, before: Part, part: Option<Part>) -> Option<&'static str> {
        let lacks_value = matches!(part, None | Some(Part::Field | Part::Comma | Part::Close))
            || (self == Contents::Operands && part == Some(Part::Word) && before != Part::Sign);
        match (self, before, part) {
            (Contents::Anything, ..) | (_, Part::Type, _) => None,
            (Contents::Fields | Contents::Values, Part::Open, Some(Part::Close)) => None,
            (Contents::Fields, Part::Open | Part::Comma, Some(Part::Field)) => None,
            (Contents::Fields, Part::Open | Part::Comma, _) => Some("a field, such as `line:`"),
            (_, Part::Open | Part::Comma | Part::Field | Part::Sign, _) => lacks_value.then_some("a value"),
            // ROCm's expressions have operations with arguments.
            (_, _, Some(Part::Comma | Part::Close | Part::Sign)) | (Contents::Values, Part::Word, Some(Part::Open)) => {
                None
            }
            _ => Some("`,` or `)`"),
        }
    }
}

/// `note_use` is given the number and the place of each node that it names.
pub fn check_debug_node(text: &str, node: Span, mut note_use: impl FnMut(u32, u32) -> Result<()>) -> Result<()> {
    let mut parts = Part::lexer(node.text(text));
    // For each open bracket: what it holds, and the last part there.
    let mut open = SmallVec::<[(Contents, Part); 4]>::new();
    while let Some(part) = parts.next().map(|part| part.ok()) {
        let (at, spelling) = (node.start + parts.span().start as u32, parts.slice());
        if let Some((contents, before)) = open.last_mut() {
            if let Some(expected) = contents.expects(*before, part) {
                return fail(at, format!("expected {expected}"));
            }
            *before = match part {
                _ if *before == Part::Type && part != Some(Part::Comma) => Part::Type,
                Some(Part::Open) if spelling.starts_with(['!', '(']) => Part::Node,
                Some(Part::Open) => Part::Type,
                part => part.unwrap_or(*before),
            };
        }
        match part {
            Some(Part::Node) => note_use(spelling[1..].parse().unwrap_or(u32::MAX), at)?,
            Some(Part::Open) => open.push((Contents::after(spelling), Part::Open)),
            Some(Part::Close) => _ = open.pop(),
            _ => {}
        }
    }
    Ok(())
}
