//! Calls of `llvm.*` intrinsics: each is checked against its pattern, and becomes an operation or is expanded.

mod buffers;
mod constrained;
mod expansions;
mod gcn;
mod generic;
mod images;
mod pattern;
mod r600;

use super::{Lowerer, Parts};
use crate::parse::EntityKind;
use crate::syntax::{Operand, Span, Statement, fail};
use crate::types::Ty;
use ranchero_ir::{Args, Flags, Op, Part, Result, Type, Value};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy)]
pub struct Intrinsic {
    /// The types of its result and arguments, as [`pattern`] explains.
    pattern: &'static str,
    action: Action,
    /// The length of its name, without `llvm.` and the types at the end.
    name_length: usize,
    /// An index into the declarations of intrinsics in the module.
    pub declaration: Option<u32>,
}

#[derive(Clone, Copy)]
enum Action {
    /// The operation with all the arguments.
    Op(Op),
    /// The operation with the arguments and then this `i32`.
    OpWith(Op, u32),
    /// A hint that changes no result.
    Nothing,
    /// It gives its first argument.
    Identity,
    Expand(fn(&mut Lowerer, &Call) -> Result<Parts>),
}

type Row = (&'static str, Action);

struct Call<'c> {
    /// Without `llvm.` and the types at the end.
    name: &'c str,
    operands: &'c [Operand],
    /// One for each operand that is a scalar or a vector.
    args: Args,
    results: SmallVec<[Part; 1]>,
    flags: Flags,
    at: u32,
}

impl Call<'_> {
    /// The type of the first result.
    fn ty(&self) -> Type {
        self.results.first().map_or(Type::VOID, |part| part.ty)
    }
}

impl Intrinsic {
    pub fn find(full_name: &str, declaration: Option<u32>) -> Option<Intrinsic> {
        let mut name = full_name.strip_prefix("llvm.")?;
        loop {
            let row = match name.split_once('.') {
                Some(("amdgcn", rest)) => gcn::row(name, rest),
                Some(("r600" | "AMDGPU" | "OpenCL", _)) => r600::row(name),
                _ => generic::row(name),
            };
            if let Some((pattern, action)) = row {
                return Some(Intrinsic { pattern, action, name_length: name.len(), declaration });
            }
            name = without_last_type(name)?;
        }
    }
}

/// The name without the mangled type at its end, if it has one.
fn without_last_type(name: &str) -> Option<&str> {
    // A typed pointer's pointee may have dots in its name.
    let pointee = name.find("s_struct.").or_else(|| name.find("s_class.")).or_else(|| name.find("s_union."));
    let (rest, last) = name[..pointee.unwrap_or(name.len())].rsplit_once('.')?;
    let after_kind = last.strip_prefix("bf").or_else(|| last.strip_prefix(['i', 'f', 'v', 'p', 'a']));
    let is_type = after_kind.is_some_and(|size| size.starts_with(|first: char| first.is_ascii_digit()));
    (is_type || last.starts_with("sl_") || last.starts_with("s_")).then_some(rest)
}

/// The row of an intrinsic whose operation has the same name.
fn named(name: &str, pattern: &'static str) -> Option<Row> {
    Some((pattern, Action::Op(Op::from_name(name)?)))
}

impl<'l> Lowerer<'l> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Option<Intrinsic>,
        name: Span,
        statement: &Statement,
        result: Ty,
        operands: &'l [Operand],
    ) -> Result<Parts> {
        let (at, name) = (name.start - 1, name.name(self.reader.text));
        let Some(Intrinsic { pattern, action, name_length, declaration }) = intrinsic else {
            return fail(at, format!("the intrinsic `{name}` is unknown, or is not supported"));
        };
        if let Some(declared) = declaration.map(|index| &self.source.intrinsics[index as usize]) {
            let params = self.source.syntax.operands(declared.operands).iter().map(|param| param.ty);
            let is_variadic = matches!(declared.kind, EntityKind::Function { is_variadic: true, .. });
            let given = operands.iter().take(if is_variadic { params.len() } else { usize::MAX });
            if declared.ty != result || !params.eq(given.map(|operand| operand.ty)) {
                return fail(at, format!("`{name}` is declared with other types than this call has"));
            }
        }
        let mut args = Args::new();
        for operand in operands {
            match operand.ty {
                Ty::Value(_) => args.push(self.value(operand)?),
                Ty::Metadata => {}
                _ => return self.reader.mismatch(operand, "a scalar or a vector"),
            }
        }
        let results = self.reader.types.parts(result, at)?;
        let is_float = results.first().is_some_and(|part| part.ty.is_float());
        let flags = if is_float { self.float_flags(statement) } else { Flags::empty() };
        let name = &name.trim_start_matches('\u{1}')["llvm.".len()..][..name_length];
        let mut call = Call { name, operands, args, results, flags, at };
        if matches!(result, Ty::Compound(_)) && call.results.len() < 2 {
            return fail(at, format!("`llvm.{name}` does not give `{}`", self.reader.types.display(result)));
        }
        self.check_pattern(&call, pattern)?;
        match action {
            Action::Op(op) => Ok(self.emit(op, &call, &call.args, 0)),
            Action::OpWith(op, last) => {
                call.args.push(self.build().i32(last));
                Ok(self.emit(op, &call, &call.args, 0))
            }
            Action::Nothing => Ok(call.results.iter().map(|part| self.func.undef(part.ty)).collect()),
            Action::Identity => Ok(smallvec![call.args[0]]),
            Action::Expand(expand) => expand(self, &call),
        }
    }

    /// An operation with the call's results and flags: a tuple if there are several.
    fn emit(&mut self, op: Op, call: &Call, args: &[Value], imm: u64) -> Parts {
        let ty = if call.results.len() > 1 { Type::TUPLE } else { call.ty() };
        let value = self.build().flagged(op, call.flags, ty, args);
        self.func[value].imm = imm;
        match &call.results[..] {
            [] => Parts::new(),
            [_] => smallvec![value],
            parts => (0..).zip(parts).map(|(index, part)| self.build().project(value, index, part.ty)).collect(),
        }
    }

    /// An argument that the pattern marks as a constant.
    fn immediate(&self, value: Value) -> u64 {
        self.func[value].imm
    }
}

fn one(value: Value) -> Result<Parts> {
    Ok(smallvec![value])
}
