//! The tokens of a rule.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip(r"#[^\n]*", allow_greedy = true))]
pub enum Token {
    #[regex(r"[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z0-9_]+)*")]
    Word,
    #[regex(r"[0-9]+|0x[0-9A-Fa-f]+")]
    Integer,
    #[regex(r"[0-9]+\.[0-9]+(e-?[0-9]+)?")]
    Float,
    #[regex(r"[-(){},:@$=+*/%&|^~!<>]|=>|==|!=|<=|>=|<<|>>|&&|\|\||\.\.")]
    Sign,
}
