//! The meaning of a machine instruction, as a short formula over the IR's operations.
//!
//! The text is one expression for each result, separated by `;`. An expression is an input's name, `r` for the first
//! result, a number, or `(operation operands...)`. An operation has its first operand's type unless a suffix gives one,
//! as in `zext.i64`. A number has the type of its neighbours, or its own, as in `1:i64`. With a point it is a float,
//! and otherwise bits.

use super::{execute, from_f64};
use crate::{FloatMode, Op, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// The input with this index.
    Input(usize),
    Constant(u64),
    /// The operands are indices of earlier terms. Those beyond `count` repeat the first.
    Apply {
        op: Op,
        operands: [usize; 4],
        count: usize,
    },
}

/// The inputs are the first terms, and each later term uses only those before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Formula {
    pub terms: Vec<(Term, Type)>,
    /// Indices of terms.
    pub results: Vec<usize>,
}

impl Formula {
    pub fn parse(text: &str, inputs: &[(&str, Type)]) -> Result<Formula, String> {
        let terms = inputs.iter().enumerate().map(|(index, &(_, ty))| (Term::Input(index), ty)).collect();
        let mut parser = Parser { rest: text, inputs, formula: Formula { terms, results: Vec::new() } };
        loop {
            let first = parser.token();
            let result = match parser.named(first)? {
                Some(index) => index,
                None => parser.number(first, Type::I32)?,
            };
            parser.formula.results.push(result);
            match parser.token() {
                "" => return Ok(parser.formula),
                ";" => {}
                other => return Err(format!("unexpected `{other}`")),
            }
        }
    }

    /// The type that decides what the operation with these operands does.
    pub fn operand_type(&self, op: Op, operands: &[usize]) -> Type {
        self.terms[operands[usize::from(op == Op::SELECT)]].1
    }

    /// The results, with each operation as [`execute`] has it. `None` if one has no meaning.
    pub fn evaluate(&self, inputs: &[u64], mode: FloatMode) -> Option<Vec<u64>> {
        let mut values: Vec<u64> = Vec::with_capacity(self.terms.len());
        for &(term, ty) in &self.terms {
            values.push(match term {
                Term::Input(index) => inputs.get(index).map_or(0, |bits| bits & ty.mask()),
                Term::Constant(bits) => bits,
                Term::Apply { op, operands, .. } => {
                    execute(op, ty, self.operand_type(op, &operands), operands.map(|index| values[index]), mode)?
                }
            });
        }
        Some(self.results.iter().map(|&index| values[index]).collect())
    }
}

struct Parser<'a> {
    rest: &'a str,
    inputs: &'a [(&'a str, Type)],
    formula: Formula,
}

impl<'a> Parser<'a> {
    fn token(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let length = text.find([' ', '(', ')', ';']).map_or(text.len(), |length| length.max(1));
        let token;
        (token, self.rest) = text.split_at(length);
        token
    }

    fn add(&mut self, term: Term, ty: Type) -> usize {
        let terms = &mut self.formula.terms;
        terms.iter().position(|known| *known == (term, ty)).unwrap_or_else(|| {
            terms.push((term, ty));
            terms.len() - 1
        })
    }

    /// The expression that begins with this token, unless it is a number that has yet to get a type.
    fn named(&mut self, token: &'a str) -> Result<Option<usize>, String> {
        match (token, token.split_once(':')) {
            ("(", _) => self.application().map(Some),
            ("r", _) => Ok(self.formula.results.first().copied()),
            ("", _) => Err("it ends too early".into()),
            (_, Some((number, ty))) => self.number(number, Type::from_name(ty).ok_or("unknown type")?).map(Some),
            _ => Ok(self.inputs.iter().position(|(name, _)| *name == token)),
        }
    }

    fn number(&mut self, text: &str, ty: Type) -> Result<usize, String> {
        let bits = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None if text.contains('.') => text.parse().ok().map(|value| from_f64(ty, value)),
            None => text.parse::<i64>().ok().map(|value| value as u64),
        };
        Ok(self.add(Term::Constant(bits.ok_or_else(|| format!("unknown name `{text}`"))? & ty.mask()), ty))
    }

    fn application(&mut self) -> Result<usize, String> {
        let name = self.token();
        let suffixed =
            || name.rsplit_once('.').and_then(|(name, ty)| Some((Op::from_name(name)?, Type::from_name(ty))));
        let known = Op::from_name(name).map(|op| (op, None)).or_else(suffixed);
        let (op, suffix) = known.ok_or_else(|| format!("unknown operation `{name}`"))?;
        let mut written = Vec::new();
        while let Some(token) = Some(self.token()).filter(|token| *token != ")") {
            written.push((token, self.named(token)?));
        }
        if !(1 + usize::from(op == Op::SELECT)..=4).contains(&written.len()) {
            return Err(format!("`{name}` has the wrong number of operands"));
        }
        let typed = written.iter().skip(usize::from(op == Op::SELECT)).find_map(|(_, index)| *index);
        let number_type = typed.map_or(Type::I32, |index| self.formula.terms[index].1);
        let mut operands = [0; 4];
        for (place, &(token, index)) in operands.iter_mut().zip(&written) {
            *place = index.map_or_else(|| self.number(token, number_type), Ok)?;
        }
        let first = operands[0];
        operands[written.len()..].fill(first);
        let ty = suffix.unwrap_or(match op {
            _ if op.is_integer_comparison() || op.is_float_comparison() || op == Op::FCLASS => Type::I1,
            Op::HIGH => Type::I32,
            Op::PAIR => Type::I64,
            _ => self.formula.operand_type(op, &operands),
        });
        Ok(self.add(Term::Apply { op, operands, count: written.len() }, ty))
    }
}
