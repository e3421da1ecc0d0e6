//! Puts the parser's complaints into words.

use super::lexer::Token;
use lalrpop_util::ParseError;
use ranchero_ir::{Error, Location, Type};

#[cold]
pub fn explain(text: &str, error: ParseError<u32, Token, Error>) -> Error {
    let (at, message) = match error {
        ParseError::User { error } => return error,
        ParseError::UnrecognizedToken { token: (start, token, end), expected } => {
            let found = text.get(start as usize..end as usize).unwrap_or_default();
            let shown: String = found.lines().next().unwrap_or_default().chars().take(40).collect();
            let message = bad_token(token, found).unwrap_or_else(|| {
                format!("expected {}, found `{}`", describe(&expected), shown.trim_end().escape_debug())
            });
            (start, message)
        }
        ParseError::UnrecognizedEof { location, expected } => {
            (location, format!("expected {}, but the text ends here", describe(&expected)))
        }
        ParseError::InvalidToken { location } | ParseError::ExtraToken { token: (location, ..) } => {
            (location, "this text is not expected here".into())
        }
    };
    Error::new(Location(at), message)
}

/// What is wrong with a token wherever it stands.
fn bad_token(token: Token, found: &str) -> Option<String> {
    const UNSUPPORTED: &str = "fp128 x86_fp80 ppc_fp128 x86_mmx x86_amx token vscale invoke callbr resume landingpad \
        indirectbr va_arg catchswitch catchpad cleanuppad catchret cleanupret ifunc blockaddress inalloca";
    let word = found.split('(').next().unwrap_or_default();
    Some(match token {
        Token::Word if UNSUPPORTED.split_whitespace().any(|other| other == word) => {
            format!("`{word}` is not supported on AMD GPUs")
        }
        Token::Invalid if found == "{" => "no `}` closes this function".into(),
        Token::Invalid if found.ends_with('"') => "no `\"` closes this string".into(),
        Token::Invalid if found.starts_with("align") => "an alignment is a power of two, of at most 2^31".into(),
        Token::Invalid if found.strip_prefix('i').is_some_and(|bits| bits.bytes().all(|b| b.is_ascii_digit())) => {
            format!("an integer type has 1 to {} bits", Type::MAX_BITS)
        }
        _ => return None,
    })
}

fn describe(expected: &[String]) -> String {
    // Each phrase, with the terminal that shows that it may come next.
    const PHRASES: [(&str, &str); 9] = [
        ("\"define\"", "a definition or declaration"),
        ("\"load\"", "an instruction"),
        ("\"null\"", "a value"),
        ("TYPE", "a type"),
        ("PREDICATE", "a predicate"),
        ("BODY", "`{`"),
        ("DEBUG_NODE", "metadata"),
        ("INTEGER", "an integer"),
        ("STRING", "a string"),
    ];
    if let Some((_, phrase)) = PHRASES.iter().find(|(terminal, _)| expected.iter().any(|other| other == terminal))
        && !(*phrase == "a string" && expected.len() > 1)
    {
        return phrase.to_string();
    }
    let is_mark = |terminal: &&String| terminal.len() <= 4 || expected.len() <= 3;
    let marks: Vec<String> = expected.iter().filter(is_mark).map(|terminal| terminal.replace('"', "`")).collect();
    if marks.is_empty() { "something else".into() } else { marks.join(" or ").replace("WORD", "a keyword") }
}
