//! Reads metadata nodes. One of an unexpected shape says nothing.

use crate::Source;
use crate::syntax::{Atom, Bracket, Operand, Span};
use std::borrow::Cow;

impl Atom {
    pub fn is_node(self) -> bool {
        matches!(self, Atom::Node(_) | Atom::List(Bracket::Metadata, _))
    }

    pub fn integer(self) -> Option<u32> {
        if let Atom::Int(value) = self { value.try_into().ok() } else { None }
    }
}

impl Source {
    pub(super) fn item_span(&self, node: Atom) -> Span {
        match node {
            Atom::Node(number) => self.outline.nodes.get(&number).copied().unwrap_or_default(),
            Atom::List(Bracket::Metadata, items) => items,
            _ => Span::default(),
        }
    }

    /// The items of a node of the module.
    pub(crate) fn items(&self, node: Atom) -> &[Operand] {
        self.syntax.nested(self.item_span(node))
    }

    pub(crate) fn string(&self, atom: Atom) -> Option<Cow<'_, str>> {
        if let Atom::Text(text) = atom { Some(text.name(&self.text)) } else { None }
    }

    pub(super) fn named_metadata(&self, name: &str) -> impl Iterator<Item = Atom> {
        let lists = self.outline.named_metadata.iter().filter(move |(other, _)| other.text(&self.text) == name);
        lists.flat_map(|&(_, items)| self.syntax.nested(items)).map(|item| item.atom)
    }
}

pub fn read_module_facts(source: &mut Source) {
    let code_object_version = source.named_metadata("llvm.module.flags").find_map(|flag| match source.items(flag) {
        [_, key, value] if source.string(key.atom)?.ends_with("_code_object_version") => value.atom.integer(),
        _ => None,
    });
    let opencl_version = source.named_metadata("opencl.ocl.version").next().and_then(|node| match source.items(node) {
        [major, minor, ..] => major.atom.integer().zip(minor.atom.integer()),
        _ => None,
    });
    let formats = source.named_metadata("llvm.printf.fmts");
    let formats = formats.filter_map(|node| Some(source.string(source.items(node).first()?.atom)?.into_owned()));
    source.module.printf_formats = formats.collect();
    source.module.code_object_version = code_object_version.map(|version| version / 100);
    source.module.opencl_version = opencl_version;
}
