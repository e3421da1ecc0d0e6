//! Expressions over bits, in one shared graph. All that is claimed of a rule is such an expression, so
//! the tester and the prover read the same thing.

use ranchero_ir::{FloatMode, Op, Type, meaning, sign_extend};
use ranchero_rules::expression::Arithmetic;
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};

/// The type of the numbers in guards.
pub const NUMBER: Type = Type::int(128);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

impl Term {
    pub const FALSE: Term = Term(0);
    pub const TRUE: Term = Term(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What an input stands for, which decides the values worth trying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Value(Type),
    /// The bits of a value that the analysis knows, or whether it knows a fact.
    Knowledge,
    /// Anything else that the rule must be right for: a flag, a count of users, a register's unused bits.
    Chance,
}

/// Operands beyond those that an operation has repeat the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    Input(Role),
    Constant(i128),
    Apply {
        op: Op,
        ty: Type,
        operand: Type,
        mode: FloatMode,
        args: [Term; 4],
    },
    /// Zero where the function is undefined.
    Call(Arithmetic, [Term; 3]),
    IsDefined(Arithmetic, [Term; 3]),
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (std::mem::discriminant(self), self.args()).hash(state);
        match *self {
            Node::Input(role) => role.hash(state),
            Node::Constant(bits) => bits.hash(state),
            Node::Apply { op, ty, operand, mode, .. } => (op, ty, operand, mode).hash(state),
            Node::Call(function, _) | Node::IsDefined(function, _) => (function as u8).hash(state),
        }
    }
}

impl Node {
    pub fn args(&self) -> &[Term] {
        match self {
            Node::Input(_) | Node::Constant(_) => &[],
            Node::Apply { args, .. } => args,
            Node::Call(_, args) | Node::IsDefined(_, args) => args,
        }
    }

    pub fn map_args(self, map: impl Fn(Term) -> Term) -> Node {
        match self {
            Node::Input(_) | Node::Constant(_) => self,
            Node::Apply { op, ty, operand, mode, args } => Node::Apply { op, ty, operand, mode, args: args.map(map) },
            Node::Call(function, args) => Node::Call(function, args.map(map)),
            Node::IsDefined(function, args) => Node::IsDefined(function, args.map(map)),
        }
    }

    /// `None` for an input, and for an operation with no meaning.
    #[inline]
    pub fn evaluate(&self, value: impl Fn(Term) -> i128) -> Option<i128> {
        Some(match *self {
            Node::Input(_) => return None,
            Node::Constant(bits) => bits,
            Node::Apply { op: Op::SEXT, ty: NUMBER, operand, args, .. } => {
                sign_extend(value(args[0]) as u64, operand.bits()).into()
            }
            Node::Apply { op: Op::ZEXT, args, .. } => value(args[0]),
            Node::Apply { op: Op::TRUNC, ty, args, .. } => (value(args[0]) as u64 & ty.mask()).into(),
            Node::Apply { op, ty, operand, mode, args: [a, b, c, d] } => {
                let args = [value(a) as u64, value(b) as u64, value(c) as u64, value(d) as u64];
                let meant = meaning::execute(op, ty, operand, args, mode);
                meant.or_else(|| crate::reference::evaluate(op, ty, args, mode))?.into()
            }
            Node::Call(function, [a, b, c]) => function.apply(value(a), value(b), value(c)).unwrap_or(0),
            Node::IsDefined(function, [a, b, c]) => function.apply(value(a), value(b), value(c)).is_some().into(),
        })
    }
}

/// Equal nodes are one term, and each comes after its operands. A term has a width but no type.
#[derive(Clone)]
pub struct Terms {
    pub nodes: Vec<(Node, u32)>,
    known: FxHashMap<(Node, u32), Term>,
    /// Applies to the float operations that are added next.
    pub mode: FloatMode,
}

impl Terms {
    pub fn new() -> Terms {
        let mut terms = Terms { nodes: Vec::new(), known: FxHashMap::default(), mode: FloatMode::default() };
        terms.constant(1, 0);
        terms.constant(1, 1);
        terms
    }

    pub fn width(&self, term: Term) -> u32 {
        self.nodes[term.index()].1
    }

    pub fn as_constant(&self, term: Term) -> Option<i128> {
        if let Node::Constant(bits) = self.nodes[term.index()].0 { Some(bits) } else { None }
    }

    pub fn input(&mut self, width: u32, role: Role) -> Term {
        self.nodes.push((Node::Input(role), width));
        Term(self.nodes.len() as u32 - 1)
    }

    pub fn constant(&mut self, width: u32, bits: i128) -> Term {
        self.intern(Node::Constant(if width < 128 { bits & ((1 << width) - 1) } else { bits }), width)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Term {
        self.constant(ty.bits(), meaning::from_f64(ty, value).into())
    }

    fn intern(&mut self, node: Node, width: u32) -> Term {
        *self.known.entry((node, width)).or_insert_with(|| {
            self.nodes.push((node, width));
            Term(self.nodes.len() as u32 - 1)
        })
    }

    pub fn add(&mut self, node: Node, width: u32) -> Term {
        if node.args().iter().all(|&arg| self.as_constant(arg).is_some())
            && let Some(bits) = node.evaluate(|arg| self.as_constant(arg).unwrap_or(0))
        {
            return self.constant(width, bits);
        }
        self.simplified(node, width).unwrap_or_else(|| self.intern(node, width))
    }

    /// Only what keeps claims short. The rest is the solver's work.
    fn simplified(&mut self, node: Node, width: u32) -> Option<Term> {
        let Node::Apply { op, args: [a, b, c, _], .. } = node else { return None };
        let ones = if width < 128 { (1 << width) - 1 } else { -1 };
        let inner = self.nodes[a.index()].0;
        Some(match (op, self.as_constant(a), self.as_constant(b)) {
            (Op::AND | Op::OR, ..) if a == b => a,
            (Op::XOR, ..) if a == b => self.constant(width, 0),
            (Op::EQ, ..) if a == b => Term::TRUE,
            (Op::AND, _, Some(0)) => b,
            (Op::AND, _, Some(bits)) if bits == ones => a,
            (Op::OR, _, Some(bits)) if bits == ones => b,
            (Op::OR | Op::XOR | Op::ADD | Op::SHL | Op::LSHR, _, Some(0)) => a,
            (Op::SELECT, Some(condition), _) => [c, b][usize::from(condition != 0)],
            (Op::SELECT, ..) if b == c => b,
            (Op::ZEXT | Op::SEXT | Op::TRUNC, ..) if self.width(a) == width => a,
            (Op::TRUNC, ..) => match inner {
                Node::Apply { op: Op::ZEXT | Op::TRUNC, args, .. } => self.resize(args[0], width),
                _ => return None,
            },
            (Op::XOR, ..) => match inner {
                Node::Apply { op: Op::XOR, args, .. } if args[1] == b => args[0],
                _ => return None,
            },
            _ => return None,
        })
    }

    /// `operand` is the type that decides what the operation does.
    pub fn apply(&mut self, op: Op, ty: Type, operand: Type, given: &[Term]) -> Term {
        // In these forms a rule's two sides are more often the same term.
        match op {
            Op::FMAD_FTZ => {
                let mode = std::mem::replace(&mut self.mode, FloatMode { flush_f32: true, flush_f16_f64: true });
                let product = self.apply(Op::FMUL, ty, ty, &given[..2]);
                let sum = self.apply(Op::FADD, ty, ty, &[product, given[2]]);
                self.mode = mode;
                return sum;
            }
            Op::FSUB => {
                let negated = self.with_sign(given[1], false, true);
                return self.apply(Op::FADD, ty, ty, &[given[0], negated]);
            }
            _ => {}
        }
        let mut given = given.to_vec();
        if op.commutes() {
            given[..2].sort_by_key(|&arg| (self.as_constant(arg).is_some(), arg));
        }
        let args = [0, 1, 2, 3].map(|index| *given.get(index).unwrap_or(&given[0]));
        let (ty, operand) = if op == Op::SELECT { (ty.as_int(), ty.as_int()) } else { (ty, operand) };
        // Leaving out the modes that cannot matter makes the claims for them equal.
        let involves = |types: [Type; 2]| types.contains(&ty) || types.contains(&operand);
        let mode = FloatMode {
            flush_f32: self.mode.flush_f32 && involves([Type::F32, Type::BF16]),
            flush_f16_f64: self.mode.flush_f16_f64 && involves([Type::F16, Type::F64]),
        };
        self.add(Node::Apply { op, ty, operand, mode, args }, ty.bits())
    }

    /// An integer operation as wide as its first operand, or a comparison.
    pub fn op(&mut self, op: Op, args: &[Term]) -> Term {
        let operand = Type::int(self.width(args[usize::from(op == Op::SELECT)]));
        self.apply(op, if op.is_integer_comparison() { Type::I1 } else { operand }, operand, args)
    }

    pub fn with_constant(&mut self, op: Op, a: Term, bits: impl Into<i128>) -> Term {
        let b = self.constant(self.width(a), bits.into());
        self.op(op, &[a, b])
    }

    /// Cuts the bits, or adds zeros.
    pub fn resize(&mut self, a: Term, width: u32) -> Term {
        self.convert(if width < self.width(a) { Op::TRUNC } else { Op::ZEXT }, a, width)
    }

    pub fn convert(&mut self, op: Op, a: Term, width: u32) -> Term {
        self.apply(op, Type::int(width), Type::int(self.width(a)), &[a])
    }

    pub fn not(&mut self, a: Term) -> Term {
        self.with_constant(Op::XOR, a, -1)
    }

    pub fn all(&mut self, conditions: &[Term]) -> Term {
        conditions.iter().fold(Term::TRUE, |all, &next| self.op(Op::AND, &[all, next]))
    }

    pub fn any(&mut self, conditions: &[Term]) -> Term {
        conditions.iter().fold(Term::FALSE, |any, &next| self.op(Op::OR, &[any, next]))
    }

    pub fn differ(&mut self, a: Term, b: Term) -> Term {
        let is_equal = self.op(Op::EQ, &[a, b]);
        self.not(is_equal)
    }

    pub fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        self.op(Op::SELECT, &[condition, a, b])
    }

    /// Whether a float is in one of the [`class`]es.
    pub fn is_class(&mut self, ty: Type, a: Term, classes: u32) -> Term {
        let (classes, mode) = (self.constant(32, classes.into()), std::mem::take(&mut self.mode));
        let test = self.apply(Op::FCLASS, Type::I1, ty, &[a, classes]);
        self.mode = mode;
        test
    }

    /// Clears a float's sign, then flips it.
    pub fn with_sign(&mut self, a: Term, is_cleared: bool, is_flipped: bool) -> Term {
        let sign = 1i128 << (self.width(a) - 1);
        let cleared = self.with_constant(Op::AND, a, if is_cleared { !sign } else { -1 });
        self.with_constant(Op::XOR, cleared, if is_flipped { sign } else { 0 })
    }

    /// For each term, whether one of the roots depends on it.
    pub fn reached(&self, roots: &[Term]) -> Vec<bool> {
        let mut is_reached = vec![false; self.nodes.len()];
        roots.iter().for_each(|root| is_reached[root.index()] = true);
        for (index, (node, _)) in self.nodes.iter().enumerate().rev() {
            if is_reached[index] {
                node.args().iter().for_each(|arg| is_reached[arg.index()] = true);
            }
        }
        is_reached
    }
}

/// The bits of `fclass`.
pub mod class {
    pub const SIGNALLING: u32 = 0x001;
    pub const NAN: u32 = 0x003;
    pub const INFINITE: u32 = 0x204;
    pub const DENORMAL: u32 = 0x090;
    pub const ZERO: u32 = 0x060;
}

pub fn is_flushed(ty: Type, mode: FloatMode) -> bool {
    if matches!(ty, Type::F16 | Type::F64) { mode.flush_f16_f64 } else { mode.flush_f32 }
}

pub fn fraction_bits(ty: Type) -> u32 {
    meaning::from_f64(ty, 1.0).trailing_zeros()
}
