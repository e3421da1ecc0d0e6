//! The metadata of instructions: which instruction may have which kind, and the shape of its node.

use crate::Source;
use crate::constants::Reader;
use crate::limits::MAX_NESTING;
use crate::syntax::{Atom, Opcode, Operand, Span, Statement, fail};
use crate::types::{Shape, Ty};
use ranchero_ir::{Result, Type};

/// Remembers a few nodes that have passed, since most of a function's accesses share them.
#[derive(Default)]
pub struct Attachments {
    tags: [Option<u32>; 16],
    scope_lists: [Option<u32>; 16],
}

#[inline]
fn is_repeated(recent: &mut [Option<u32>; 16], node: u32) -> bool {
    recent[node as usize % 16].replace(node) == Some(node)
}

impl Attachments {
    #[inline]
    pub fn check(&mut self, source: &Source, reader: Reader, on: &Statement, name: Span, node: u32) -> Result<()> {
        let kind = name.text(reader.text);
        let items = || source.items(Atom::Node(node));
        let result = || result_type(reader, on);
        let is_access = || {
            matches!(on.opcode, Opcode::Load | Opcode::Store | Opcode::Call | Opcode::Atomic | Opcode::CompareExchange)
        };
        let loads_pointer = || on.opcode == Opcode::Load && result().is_pointer();
        let (is_valid, need) = match kind {
            "tbaa" => (
                is_access() && (is_repeated(&mut self.tags, node) || is_access_tag(source, items())),
                "a memory access, and a tag whose scalar type leads to a root",
            ),
            "alias.scope" | "noalias" => (
                is_repeated(&mut self.scope_lists, node) || items().iter().all(|scope| is_scope(source, scope.atom)),
                "a list of scopes, each with its domain",
            ),
            "fpmath" => {
                (result().is_float() && is_accuracy(items()), "a floating-point result, and one positive `float`")
            }
            "range" => (
                matches!(on.opcode, Opcode::Load | Opcode::Call) && are_ranges(items(), result()),
                "a load or call of an integer, and pairs of different bounds of its type",
            ),
            "nonnull" => (loads_pointer() && items().is_empty(), "a load of a pointer, and an empty node"),
            "align" => (
                loads_pointer() && matches!(items(), [one] if one.atom.integer().is_some_and(u32::is_power_of_two)),
                "a load of a pointer, and one power of two",
            ),
            _ => return Ok(()),
        };
        if is_valid { Ok(()) } else { fail(name.start - 1, format!("`!{kind}` needs {need}")) }
    }
}

/// Enough of it to tell integers, floats and pointers apart. A struct stands for its first field.
fn result_type(reader: Reader, statement: &Statement) -> Type {
    let operands = reader.syntax.operands(statement.operands);
    let mut ty = match statement.opcode {
        Opcode::Binary(_) | Opcode::Negate | Opcode::Freeze | Opcode::Select | Opcode::Atomic => {
            operands.last().map_or(Ty::VOID, |operand| operand.ty)
        }
        Opcode::ExtractElement | Opcode::InsertElement | Opcode::Shuffle => operands[0].ty,
        _ => statement.ty,
    };
    loop {
        ty = match (ty, reader.types.shape(ty)) {
            (Ty::Value(ty), _) => return ty,
            (_, Some(Shape::Function { result, .. })) => *result,
            (_, Some(Shape::Struct { fields, .. })) if !fields.is_empty() => fields[0],
            _ => return Type::VOID,
        };
    }
}

fn is_accuracy(items: &[Operand]) -> bool {
    let [Operand { ty: Ty::Value(Type::F32), atom: Atom::Double(bits), .. }] = *items else { return false };
    f64::from_bits(bits) > 0.0 && f64::from_bits(bits).is_finite()
}

fn are_ranges(items: &[Operand], ty: Type) -> bool {
    let (pairs, rest) = items.as_chunks();
    ty.is_int()
        && !pairs.is_empty()
        && rest.is_empty()
        && items.iter().all(|item| item.ty == Ty::Value(ty.element()))
        && pairs.iter().all(|[low, high]| low.atom != high.atom)
}

fn is_access_tag(source: &Source, tag: &[Operand]) -> bool {
    // The oldest form of a tag is the scalar type itself.
    let [base, access, offset, rest @ ..] = tag else { return !tag.is_empty() };
    if !base.atom.is_node() {
        return true;
    }
    let mut ty = source.items(access.atom);
    let is_sized_form = ty.len() >= 3 && ty[0].atom.is_node();
    // A type is a name, then a type and an offset for each field. A tag may end with whether the memory is constant.
    let fields = source.items(base.atom);
    let is_well_formed = matches!(offset.atom, Atom::Int(_))
        && matches!(rest, [] | [Operand { atom: Atom::Int(0 | 1) | Atom::Bool(_), .. }])
        && (fields.len() == 2 || fields.len() % 2 == 1)
        && fields.iter().skip(2).step_by(2).all(|field| field.ty == offset.ty);
    if is_sized_form || !is_well_formed {
        return is_sized_form;
    }
    for _ in 0..MAX_NESTING {
        let ([name, parent] | [name, parent, Operand { atom: Atom::Int(0), .. }]) = ty else { return false };
        if !matches!(name.atom, Atom::Text(_)) || !parent.atom.is_node() {
            return false;
        }
        ty = source.items(parent.atom);
        if ty.len() < 2 {
            return true;
        }
    }
    false
}

fn is_scope(source: &Source, scope: Atom) -> bool {
    let is_named = |node: Atom, first: &Operand| first.atom == node || matches!(first.atom, Atom::Text(_));
    let ([name, domain] | [name, domain, _]) = source.items(scope) else { return false };
    is_named(scope, name) && matches!(source.items(domain.atom), [first] | [first, _] if is_named(domain.atom, first))
}
