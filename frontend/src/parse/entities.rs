//! The grammar's actions for what stands at the top of a module.

use super::Parser;
use super::scan::{Body, end_of_name};
use crate::syntax::{Atom, Span, fail};
use crate::types::Ty;
use crate::verify::check_data_layout;
use ranchero_ir::{Name, Result};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Outline {
    pub triple: Option<String>,
    pub data_layout: Option<String>,
    pub entities: Vec<Entity>,
    pub bodies: Vec<Body>,
    pub groups: FxHashMap<u32, Span>,
    /// The items of each numbered node, among the nested operands. Debug nodes have none.
    pub nodes: FxHashMap<u32, Span>,
    pub named_metadata: Vec<(Span, Span)>,
    /// The text of each named type's definition.
    pub type_definitions: FxHashMap<Name, Span>,
    pub comdats: Vec<Span>,
    pub has_numbered_type: bool,
    pub(super) node_uses: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntityKind {
    Variable { is_constant: bool },
    Alias,
    Function { is_variadic: bool, body: Option<u32> },
}

/// A variable, alias or function.
#[derive(Clone, Copy)]
pub struct Entity {
    pub kind: EntityKind,
    pub name: Span,
    /// A variable's type, or a function's result.
    pub ty: Ty,
    /// The initialiser, the aliased value, or the parameters.
    pub operands: Span,
    /// The attributes in front of the type, and those at the end.
    pub before: Span,
    pub after: Span,
    /// A function's whole text; for the others, the name with its `@`.
    pub span: Span,
}

impl Entity {
    pub(super) fn function(name: Span, ty: Ty, is_variadic: bool, first: u32, before: Span, after: Span) -> Self {
        let kind = EntityKind::Function { is_variadic, body: None };
        Entity { kind, name, ty, operands: Span { start: first, end: first }, before, after, span: name }
    }
}

impl Parser<'_> {
    pub(super) fn target(&mut self, key: Span, value: Span) -> Result<()> {
        let (at, value) = (value.start, value.name(self.text).into_owned());
        match key.text(self.text) {
            "triple" => self.outline.triple = Some(value),
            "datalayout" => {
                check_data_layout(&value, at)?;
                self.outline.data_layout = Some(value);
            }
            _ => return fail(key.start, "expected `triple` or `datalayout`"),
        }
        Ok(())
    }

    pub(super) fn module_assembly(&mut self, text: Span, at: u32) -> Result<()> {
        let is_comment = |line: &str| line.trim().is_empty() || line.trim().starts_with(';');
        if text.name(self.text).lines().all(is_comment) {
            return Ok(());
        }
        fail(at, "assembly outside of a function is not supported")
    }

    pub(super) fn define_type(&mut self, name: Span, body: Option<Ty>, end: u32) -> Result<()> {
        let text = name.name(self.text);
        self.outline.has_numbered_type |= text.starts_with(|first: char| first.is_ascii_digit());
        self.outline.type_definitions.insert(text.as_ref().into(), Span { start: name.end, end });
        self.types.define(&text, body, name.start - 1)
    }

    pub(super) fn define_opaque_type(&mut self, name: Span, word: Span) -> Result<()> {
        if word.text(self.text) != "opaque" {
            return fail(word.start, "expected a type or `opaque`");
        }
        self.define_type(name, None, word.end)
    }

    /// The span of `name` runs on to its `=`.
    pub(super) fn define_comdat(&mut self, name: Span, keyword: Span, kind: Span) -> Result<()> {
        let kinds = ["any", "exactmatch", "largest", "nodeduplicate", "noduplicates", "samesize"];
        if keyword.text(self.text) != "comdat" || !kinds.contains(&kind.text(self.text)) {
            return fail(keyword.start, "expected `comdat` and a kind of selection, such as `any`");
        }
        let start = name.start as usize;
        self.outline.comdats.push(Span::new(start, end_of_name(self.text.as_bytes(), start).unwrap_or(start)));
        Ok(())
    }

    pub(super) fn define_group(&mut self, number: u32, attributes: Span, text: Span) -> Result<()> {
        if text.text(self.text).trim().is_empty() {
            return fail(text.start - 1, "an attribute group needs an attribute");
        }
        // A second definition adds to the first.
        let earlier = self.outline.groups.get(&number).copied().unwrap_or_default();
        self.syntax.attributes.extend_from_within(earlier.range());
        self.outline.groups.insert(number, Span { end: self.syntax.attributes.len() as u32, ..attributes });
        Ok(())
    }

    pub(super) fn define_node(&mut self, number: u32, at: u32) -> Result<()> {
        let node = self.take_value();
        match self.outline.nodes.insert(number, items(node)) {
            Some(_) => fail(at, format!("the metadata `!{number}` is defined twice")),
            None => Ok(()),
        }
    }

    pub(super) fn define_named_metadata(&mut self, name: Span) {
        let node = self.take_value();
        self.outline.named_metadata.push((name, items(node)));
    }

    pub(super) fn variable(&mut self, kind: EntityKind, name: Span, ty: Ty, first: u32, before: Span, after: Span) {
        let operands = Span { start: first, end: self.next_operand() };
        if let (EntityKind::Variable { .. }, [initializer]) = (kind, &mut self.syntax.operands[operands.range()]) {
            initializer.ty = ty;
        }
        let span = Span { start: name.start - 1, ..name };
        self.outline.entities.push(Entity { kind, name, ty, operands, before, after, span });
    }

    pub(super) fn header(&mut self, mut entity: Entity) -> Result<()> {
        entity.operands.end = self.next_operand();
        let label = self.syntax.operands(entity.operands).iter().find(|param| param.ty == Ty::Label);
        if let Some(param) = label {
            return fail(param.at, "a parameter cannot be a label");
        }
        self.outline.entities.push(entity);
        Ok(())
    }

    /// Completes the function whose header was read last.
    pub(super) fn place_function(&mut self, start: u32, end: u32, text: Option<u32>) {
        if let Some(Entity { kind: EntityKind::Function { body, .. }, span, after, .. }) =
            self.outline.entities.last_mut()
        {
            (*body, *span, after.end) = (text, Span { start, end }, self.syntax.attributes.len() as u32);
        }
    }
}

fn items(node: Atom) -> Span {
    if let Atom::List(_, items) = node { items } else { Span::default() }
}
