//! A test program: structured statements over mutable variables. Any statement may be deleted, and any expression
//! replaced by another of its type, and the result still prints as valid SSA.

use ranchero_frontend::type_name;
use ranchero_ir::Type;

/// The bytes of each region that a work-item has to itself, and of the counters that all share.
pub const REGION_BYTES: u32 = 64;
/// The bytes of each part of the input: random bits, then ordinary halves, floats and doubles.
pub const INPUT_PART_BYTES: u32 = 2048;
/// No loop runs more often.
pub const MAX_TRIPS: u32 = 7;

#[derive(Clone)]
pub struct Program {
    /// Each calls only itself and earlier ones. The last is the kernel.
    pub functions: Vec<Function>,
    pub is_r600: bool,
    /// Those of `float`, and those of `half` and `double`.
    pub flushes_denormals: bool,
    pub flushes_other_denormals: bool,
    pub frame: Frame,
    pub group_shape: [u32; 3],
    pub group_count: u32,
    /// The bytes of results that each work-item leaves.
    pub result_bytes: u32,
    pub input: Vec<u8>,
    /// Bytes of constant memory.
    pub table: Vec<u8>,
    /// The kernel's arguments after its two buffers.
    pub arguments: Vec<Vec<u8>>,
}

/// How each function gets its region of private memory.
#[derive(Clone, Copy)]
pub enum Frame {
    Exact,
    /// It lies this far into a larger allocation.
    Far(u32),
    /// The size of its allocation depends on the value with this name.
    Dynamic(&'static str),
}

impl Program {
    pub fn group_size(&self) -> u32 {
        self.group_shape.iter().product()
    }

    pub fn work_items(&self) -> u32 {
        self.group_size() * self.group_count
    }

    /// The output holds the counters, each work-item's region, and then each one's results.
    pub fn results_offset(&self) -> u32 {
        REGION_BYTES * (1 + self.work_items())
    }

    pub fn output_bytes(&self) -> u32 {
        self.results_offset() + self.result_bytes * self.work_items()
    }
}

#[derive(Clone)]
pub struct Function {
    /// The first `parameter_count` start as parameters, and the others as zero.
    pub variables: Vec<Type>,
    pub parameter_count: usize,
    pub result: Option<usize>,
    /// Such as `internal`, and such as `noinline`.
    pub linkage: &'static str,
    pub attributes: &'static str,
    pub passing: Passing,
    /// It has the signature of the function before it, so a pointer may choose between them.
    pub is_twin: bool,
    pub body: Vec<Statement>,
}

/// How a function gets its variables from its caller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Apart,
    /// As one struct. The result is within a struct too.
    Struct,
    /// The same, but the parameters' struct is `byval`.
    Memory,
}

impl Function {
    pub fn parameters(&self) -> &[Type] {
        &self.variables[..self.parameter_count]
    }

    pub fn result_type(&self) -> Type {
        self.result.map_or(Type::VOID, |result| self.variables[result])
    }

    pub fn parameter_struct(&self) -> String {
        format!("{{ {} }}", self.parameters().iter().map(|&ty| type_name(ty)).collect::<Vec<_>>().join(", "))
    }

    /// The type of the result as it is passed. Within a struct, it is at `1, 1`.
    pub fn passed_result(&self) -> String {
        let name = type_name(self.result_type());
        // The longer one is often too much for the registers.
        let length = if self.passing == Passing::Memory { 9 } else { 2 };
        if self.wraps_result() { format!("{{ i8, [{length} x {name}] }}") } else { name }
    }

    pub fn wraps_result(&self) -> bool {
        self.passing != Passing::Apart && self.result.is_some()
    }
}

#[derive(Clone)]
pub enum Statement {
    Assign(usize, Expr),
    /// An expression of type `void`.
    Do(Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    /// The first arm is the default, and arm `n` is for the value `n - 1`. An odd arm falls into the next.
    Switch(Expr, Vec<Vec<Statement>>),
    Loop {
        counter: usize,
        trips: Expr,
        tests_first: bool,
        body: Vec<Statement>,
    },
    /// If the condition holds, goes somewhere from the loop this many levels out.
    Leave(Expr, Exit, usize),
    /// Nodes that jump to each other at will until their fuel runs out, entered at the first or the last.
    Web(Expr, Vec<WebNode>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Break,
    Continue,
    /// Continues by a back edge of its own.
    Repeat,
    Return,
    /// Its condition never holds.
    Unreachable,
    /// The same, with a call of `llvm.trap`.
    Trap,
}

#[derive(Clone)]
pub struct WebNode {
    pub body: Vec<Statement>,
    pub condition: Expr,
    /// One past the last node is the way out.
    pub targets: [usize; 2],
}

#[derive(Clone)]
pub struct Expr {
    pub ty: Type,
    pub kind: ExprKind,
}

#[derive(Clone)]
pub enum ExprKind {
    Variable(usize),
    /// A constant, or a value that every function starts with.
    Text(String),
    /// Instructions, one a line, of which the last with a result gives the value. `$1` is an operand, `&1` is one with
    /// its type, and `#1` is the result of a line; doubled, each sign stands for itself. They hold the guards
    /// that keep an operation defined.
    Code(String, Vec<Expr>),
}

/// The number of an operand or a line, as [`ExprKind::Code`] writes it.
pub fn digit(number: usize) -> char {
    char::from_digit(number as u32, 36).expect("an expression has at most 36 operands and lines")
}

impl Expr {
    pub fn text(ty: Type, text: impl Into<String>) -> Expr {
        Expr { ty, kind: ExprKind::Text(text.into()) }
    }

    pub fn code(ty: Type, lines: impl Into<String>, operands: impl Into<Vec<Expr>>) -> Expr {
        Expr { ty, kind: ExprKind::Code(lines.into(), operands.into()) }
    }
}

impl Statement {
    pub fn blocks(&self) -> Vec<&Vec<Statement>> {
        match self {
            Statement::If(_, then, otherwise) => vec![then, otherwise],
            Statement::Switch(_, arms) => arms.iter().collect(),
            Statement::Loop { body, .. } => vec![body],
            Statement::Web(_, nodes) => nodes.iter().map(|node| &node.body).collect(),
            _ => Vec::new(),
        }
    }

    /// Its own expressions, and its blocks.
    pub fn contents_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Vec<Statement>>) {
        match self {
            Statement::Assign(_, expr) | Statement::Do(expr) | Statement::Leave(expr, ..) => (vec![expr], Vec::new()),
            Statement::If(condition, then, otherwise) => (vec![condition], vec![then, otherwise]),
            Statement::Switch(selector, arms) => (vec![selector], arms.iter_mut().collect()),
            Statement::Loop { trips, body, .. } => (vec![trips], vec![body]),
            Statement::Web(entry, nodes) => {
                let (mut exprs, blocks): (Vec<_>, _) =
                    nodes.iter_mut().map(|node| (&mut node.condition, &mut node.body)).unzip();
                exprs.push(entry);
                (exprs, blocks)
            }
        }
    }

    /// Marks each variable that it may change.
    pub fn mark_assigned(&self, assigned: &mut [bool]) {
        if let Statement::Assign(variable, _) | Statement::Loop { counter: variable, .. } = self {
            assigned[*variable] = true;
        }
        self.blocks().into_iter().flatten().for_each(|statement| statement.mark_assigned(assigned));
    }
}
