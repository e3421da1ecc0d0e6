//! The tokens. Keywords that the grammar treats alike are one token with a payload, and phrases such as
//! `ptr addrspace(1)` are one token, which keeps the grammar small and the parser's steps few.
//!
//! A token fits one register, since the parser moves it often. Names and numbers are read from its place in the text.

use super::scan::{end_of_parentheses, end_of_string};
use crate::dialect::Dialect;
use crate::syntax::{Cast, Opcode};
use logos::Logos;
use ranchero_ir::{AddressSpace, Flags, Op, ParamFlags, Type};

type Lexer<'t> = logos::Lexer<'t, Token>;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(extras = Dialect)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(subpattern name = r"[-a-zA-Z$._0-9]+")]
#[logos(subpattern space = r"addrspace *\( *[0-9]+ *\)")]
#[rustfmt::skip]
pub enum Token {
    /// A comment, or a line of a module summary.
    #[token(";", skip_line)]
    #[regex(r"\^[0-9]", skip_line)]
    Ignored,

    #[token("%", sigil_name)] Local,
    #[token("@", sigil_name)] Global,
    #[regex(r#"\$("|(?&name)[ \t]*=)"#, comdat_definition)] ComdatDefinition,
    #[regex(r"(?&name):")] Label,
    #[token("\"", string)] String,
    #[regex(r"![0-9]+", |lexer| number(lexer))] Node(u32),
    #[regex(r"![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")] MetadataName,
    /// With no parenthesis after it, a name such as `!DIAssignID` is that of an attachment.
    #[regex(r"!(DI[a-zA-Z]+|GenericDINode) *\(", rest_of_arguments)] DebugNode,
    #[regex(r"#dbg_(value|declare|declare_value|assign|label) *\(", rest_of_arguments)] DebugRecord,
    #[token("!\"", string)] MetadataString,
    #[regex(r"#[0-9]+", |lexer| number(lexer))] Group(u32),
    #[regex(r"[a-zA-Z_][a-zA-Z0-9_.]*", skip_arguments, priority = 1)] Word,

    #[regex(r"-?[0-9]{1,18}", priority = 4)] Int,
    #[regex(r"-?[0-9]+|[us]0x[0-9a-fA-F]+", |_| Literal::WideInt, priority = 2)]
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?", |_| Literal::Decimal)]
    #[regex(r"0x[0-9a-fA-F]{1,16}", |_| Literal::Double)]
    #[regex(r"0xH[0-9a-fA-F]{1,4}", |_| Literal::Half)]
    #[regex(r"0xR[0-9a-fA-F]{1,4}", |_| Literal::BFloat)]
    #[token("c\"", |lexer| string(lexer).map(|()| Literal::Bytes))]
    #[token("true", |_| Literal::True)]
    #[token("false", |_| Literal::False)]
    #[regex("undef|poison", |_| Literal::Undef)]
    #[token("zeroinitializer", |_| Literal::Zero)]
    Literal(Literal),
    #[token("null")] Null,

    /// `void`, which is a token of its own, stands for `label` here.
    #[regex(r"i[0-9]+", int_type)]
    #[token("half", |_| Type::F16)]
    #[token("bfloat", |_| Type::BF16)]
    #[token("float", |_| Type::F32)]
    #[token("double", |_| Type::F64)]
    #[token("ptr", |lexer| lexer.extras.pointer(lexer.extras.default_space()))]
    #[regex(r"ptr[ \t]+(?&space)", |lexer| space(lexer).map(|space| lexer.extras.pointer(space)))]
    #[token("label", |_| Type::VOID)]
    Type(Type),
    /// What follows the pointee of a typed pointer.
    #[token("*", |lexer| lexer.extras.pointer(lexer.extras.default_space()))]
    #[regex(r"(?&space) *\*", |lexer| space(lexer).map(|space| lexer.extras.pointer(space)))]
    Star(Type),
    #[regex(r"(?&space)", |lexer| space(lexer))] Space(AddressSpace),
    #[regex(r"align([ \t]+[0-9]+|\([0-9]+\))", |lexer| number(lexer).filter(|align| align.is_power_of_two()))] Align(u32),
    #[token("byval", |_| ParamFlags::BYVAL)]
    #[token("byref", |_| ParamFlags::BYREF)]
    Pointee(ParamFlags),

    #[token("nuw", |_| Flags::NUW)]
    #[token("nsw", |_| Flags::NSW)]
    #[token("exact", |_| Flags::EXACT)]
    #[token("disjoint", |_| Flags::DISJOINT)]
    #[token("nneg", |_| Flags::NNEG)]
    #[token("inbounds", |_| Flags::INBOUNDS)]
    #[token("nnan", |_| Flags::NNAN)]
    #[token("ninf", |_| Flags::NINF)]
    #[token("nsz", |_| Flags::NSZ)]
    #[token("arcp", |_| Flags::ARCP)]
    #[token("contract", |_| Flags::CONTRACT)]
    #[token("afn", |_| Flags::AFN)]
    #[token("reassoc", |_| Flags::REASSOC)]
    #[token("fast", |_| Flags::FAST_MATH)]
    #[regex("nusw|samesign", |_| Flags::empty())]
    Flag(Flags),
    #[token("inrange", skip_arguments)] InRange,
    #[regex("eq|ne|[uso][lg][te]|[uo](eq|ne)|ord|uno")] Predicate,

    #[token("add", |_| Op::ADD)]
    #[token("sub", |_| Op::SUB)]
    #[token("mul", |_| Op::MUL)]
    #[token("udiv", |_| Op::UDIV)]
    #[token("sdiv", |_| Op::SDIV)]
    #[token("urem", |_| Op::UREM)]
    #[token("srem", |_| Op::SREM)]
    #[token("and", |_| Op::AND)]
    #[token("or", |_| Op::OR)]
    #[token("xor", |_| Op::XOR)]
    #[token("shl", |_| Op::SHL)]
    #[token("lshr", |_| Op::LSHR)]
    #[token("ashr", |_| Op::ASHR)]
    #[token("fadd", |_| Op::FADD)]
    #[token("fsub", |_| Op::FSUB)]
    #[token("fmul", |_| Op::FMUL)]
    #[token("fdiv", |_| Op::FDIV)]
    #[token("frem", |_| Op::FREM)]
    Binary(Op),
    #[token("trunc", |_| Cast::Plain(Op::TRUNC))]
    #[token("zext", |_| Cast::Plain(Op::ZEXT))]
    #[token("sext", |_| Cast::Plain(Op::SEXT))]
    #[token("fptrunc", |_| Cast::Plain(Op::FPTRUNC))]
    #[token("fpext", |_| Cast::Plain(Op::FPEXT))]
    #[token("fptoui", |_| Cast::Plain(Op::FPTOUI))]
    #[token("fptosi", |_| Cast::Plain(Op::FPTOSI))]
    #[token("uitofp", |_| Cast::Plain(Op::UITOFP))]
    #[token("sitofp", |_| Cast::Plain(Op::SITOFP))]
    #[token("bitcast", |_| Cast::Plain(Op::BITCAST))]
    #[token("addrspacecast", |_| Cast::Plain(Op::ADDRSPACECAST))]
    #[regex("ptrto(int|addr)", |_| Cast::PointerToInt)]
    #[token("inttoptr", |_| Cast::IntToPointer)]
    Cast(Cast),
    /// Whether it compares floats.
    #[token("icmp", |_| false)]
    #[token("fcmp", |_| true)]
    Compare(bool),
    /// An operation that is only a list of typed operands.
    #[token("fneg", |_| Opcode::Negate)]
    #[token("freeze", |_| Opcode::Freeze)]
    #[token("select", |_| Opcode::Select)]
    #[token("extractelement", |_| Opcode::ExtractElement)]
    #[token("insertelement", |_| Opcode::InsertElement)]
    #[token("shufflevector", |_| Opcode::Shuffle)]
    Simple(Opcode),
    #[token("extractvalue", |_| Opcode::ExtractValue)]
    #[token("insertvalue", |_| Opcode::InsertValue)]
    Member(Opcode),
    #[token("store", |_| Opcode::Store)]
    #[token("cmpxchg", |_| Opcode::CompareExchange)]
    #[token("atomicrmw", |_| Opcode::Atomic)]
    Write(Opcode),
    #[token("getelementptr")] ElementPointer,
    #[token("alloca")] Alloca,
    #[token("load")] Load,
    #[token("fence")] Fence,
    #[token("call")] Call,
    #[regex("(must|no)?tail")] Tail,
    #[token("phi")] Phi,
    #[token("br")] Branch,
    #[token("switch")] Switch,
    #[token("ret")] Return,
    #[token("unreachable")] Unreachable,

    #[token("define")] Define,
    #[token("declare")] Declare,
    #[token("attributes")] Attributes,
    #[token("source_filename")] SourceFilename,
    #[token("target")] Target,
    #[token("module")] Module,
    #[token("type")] TypeKeyword,
    /// Whether it is constant.
    #[token("global", |_| false)]
    #[token("constant", |_| true)]
    Variable(bool),
    #[token("alias")] Alias,
    #[token("section")] Section,
    #[token("cc")] Convention,
    #[token("distinct")] Distinct,
    #[token("metadata")] Metadata,
    #[token("void")] Void,
    #[token("asm")] Assembly,
    #[token("splat")] Splat,
    #[token("to")] To,
    #[token("x")] Times,
    #[token(",")] Comma,
    #[token("=")] Equals,
    #[token("...")] Ellipsis,
    #[token("(")] OpenParenthesis,
    #[token(")")] CloseParenthesis,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token("<")] OpenAngle,
    #[token(">")] CloseAngle,
    #[regex(r"<[ \t]*\{")] OpenPacked,
    #[regex(r"![ \t]*\{")] OpenNode,

    // `Tokens` makes the rest from a token and what follows it.
    LocalDefinition,
    GlobalDefinition,
    NodeDefinition(u32),
    MetadataDefinition,
    CommaAlign(u32),
    CommaSpace(AddressSpace),
    CommaMetadataName,
    /// An index into the bodies that were skipped.
    Body(u32),
    Invalid,
}

const _: () = assert!(size_of::<Token>() == 8);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    WideInt,
    Decimal,
    Double,
    Half,
    BFloat,
    Bytes,
    True,
    False,
    Undef,
    Zero,
}

/// The length of the unquoted name at the start of `bytes`.
#[inline]
pub fn name_length(bytes: &[u8]) -> usize {
    bytes.iter().position(|&byte| !is_name_byte(byte)).unwrap_or(bytes.len())
}

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-' | b'$')
}

fn extend_to(lexer: &mut Lexer, end: usize) {
    lexer.bump(end - lexer.span().end);
}

fn skip_line(lexer: &mut Lexer) {
    let rest = lexer.remainder().as_bytes();
    lexer.bump(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
}

fn skip_arguments(lexer: &mut Lexer) -> Option<()> {
    let rest = lexer.remainder().trim_start_matches(' ');
    if rest.starts_with('(') {
        extend_to(lexer, end_of_parentheses(lexer.source().as_bytes(), lexer.source().len() - rest.len())?);
    }
    Some(())
}

fn rest_of_arguments(lexer: &mut Lexer) -> Option<()> {
    extend_to(lexer, end_of_parentheses(lexer.source().as_bytes(), lexer.span().end - 1)?);
    Some(())
}

/// Takes the string whose opening quote ends the token so far.
fn string(lexer: &mut Lexer) -> Option<()> {
    let start = lexer.span().end - 1;
    extend_to(lexer, end_of_string(lexer.source().as_bytes(), start)?);
    Some(())
}

#[inline]
fn sigil_name(lexer: &mut Lexer) -> Option<()> {
    let rest = lexer.remainder().as_bytes();
    let length = if rest.first() == Some(&b'"') { end_of_string(rest, 0)? } else { name_length(rest) };
    lexer.bump(length);
    (length > 0).then_some(())
}

fn comdat_definition(lexer: &mut Lexer) -> Option<()> {
    if lexer.slice().ends_with('"') {
        string(lexer)?;
        let rest = lexer.remainder().trim_ascii_start().strip_prefix('=')?;
        extend_to(lexer, lexer.source().len() - rest.len());
    }
    Some(())
}

/// The one number in the token.
#[inline]
fn number(lexer: &Lexer) -> Option<u32> {
    let mut digits = lexer.slice().bytes().filter(u8::is_ascii_digit);
    digits.try_fold(0u32, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
}

fn int_type(lexer: &mut Lexer) -> Option<Type> {
    number(lexer).filter(|bits| (1..=Type::MAX_BITS).contains(bits)).map(Type::int)
}

fn space(lexer: &Lexer) -> Option<AddressSpace> {
    Some(lexer.extras.space(number(lexer)?))
}
