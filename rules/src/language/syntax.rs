//! A rule as it is written. Patterns and results share one kind of term.

/// A word with its offset in the rule's text.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    pub offset: usize,
}

#[derive(Debug)]
pub struct RuleSyntax<'a> {
    pub pattern: Term<'a>,
    pub clauses: Vec<Clause<'a>>,
    /// Written with `=`: both sides are equal bit for bit. With `=>` the result only refines the pattern.
    pub is_equality: bool,
    pub result: Term<'a>,
    pub cost: Option<i16>,
    /// `within N`: the result may differ from the exact one by that many units in the last place.
    pub tolerance: Option<u32>,
}

#[derive(Debug)]
pub enum Clause<'a> {
    If(Expression<'a>),
    /// Builds the second term and matches the first against it.
    Let(Box<Term<'a>>, Box<Term<'a>>),
}

#[derive(Debug)]
pub struct Term<'a> {
    pub kind: TermKind<'a>,
    /// After a colon.
    pub ty: Option<Word<'a>>,
    /// Before an `@`.
    pub name: Option<Word<'a>>,
    pub offset: usize,
}

#[derive(Debug)]
pub enum TermKind<'a> {
    Variable(&'a str),
    /// `$c`, which matches constants only.
    Constant(&'a str),
    Number(Expression<'a>),
    Float(f64),
    Undef,
    Operation(Operation<'a>),
}

#[derive(Debug)]
pub struct Operation<'a> {
    /// With the type after its last dot, if it has one.
    pub name: Word<'a>,
    pub flags: Vec<Word<'a>>,
    pub fields: Vec<(Word<'a>, Expression<'a>)>,
    /// `..` in a pattern allows any other fields, and `..x` in a result takes them from `x`.
    pub rest: Option<Word<'a>>,
    pub args: Vec<Term<'a>>,
}

#[derive(Debug)]
pub enum Expression<'a> {
    Number(i128),
    Name(Word<'a>),
    /// A function, or an operator with one or two operands.
    Call(Word<'a>, Vec<Expression<'a>>),
}

impl Expression<'_> {
    pub fn mentions(&self, variable: &str) -> bool {
        match self {
            Expression::Number(_) => false,
            Expression::Name(name) => name.text.split('.').next() == Some(variable),
            Expression::Call(_, args) => args.iter().any(|arg| arg.mentions(variable)),
        }
    }
}

impl Term<'_> {
    /// How often the variable is written in the term.
    pub fn mentions(&self, variable: &str) -> usize {
        match &self.kind {
            TermKind::Variable(name) | TermKind::Constant(name) => usize::from(*name == variable),
            TermKind::Number(expression) => usize::from(expression.mentions(variable)),
            TermKind::Float(_) | TermKind::Undef => 0,
            TermKind::Operation(operation) => operation.args.iter().map(|arg| arg.mentions(variable)).sum(),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.kind, TermKind::Constant(_) | TermKind::Number(_) | TermKind::Float(_))
    }
}
