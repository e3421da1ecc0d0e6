//! A function's content key: its text without comments and indentation, with the content of each numbered
//! node and attribute group in place of its number, and with the types and globals that it names.

use crate::Source;
use crate::lower::Intrinsic;
use crate::module::Global;
use crate::parse::EntityKind;
use crate::parse::scan::{end_of_line, end_of_name, end_of_string};
use crate::syntax::{Atom, Span};
use crate::types::Ty;
use memchr::{memchr, memchr_iter, memchr3};
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::{Hash, Hasher};
use xxhash_rust::xxh3::xxh3_128;

pub fn function_key(source: &Source, index: usize) -> u128 {
    let (entity, header) = (&source.functions[index], &source.module.functions[index]);
    let bytes = Bytes(Vec::with_capacity(entity.span.range().len() + 1024));
    let (nodes, pending_items, types, pending_types) = Default::default();
    let mut key = Key { source, bytes, nodes, pending_items, types, pending_types };
    (source.dialect, &header.symbol, &header.signature, &header.attributes, &header.arguments).hash(&mut key.bytes);
    (&header.comdat, header.is_address_taken).hash(&mut key.bytes);
    key.add_text(entity.span);
    while let Some(definition) = key.pending_types.pop() {
        key.add_text(definition);
    }
    while let Some(items) = key.pending_items.pop() {
        key.add_items(items);
    }
    if let EntityKind::Function { body: Some(body), .. } = entity.kind {
        let mut seen = FxHashSet::default();
        for reference in &source.outline.bodies[body as usize].references {
            if seen.insert(reference.name.text(&source.text)) {
                key.add_global(reference.name);
            }
        }
    }
    xxh3_128(&key.bytes.0)
}

/// Collects what is hashed, so that the hash function sees it in one piece.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_128(&self.0) as u64
    }
}

struct Key<'s> {
    source: &'s Source,
    bytes: Bytes,
    /// The nodes met so far, numbered in that order. That keeps distinct nodes of equal content apart.
    nodes: FxHashMap<u32, u32>,
    pending_items: Vec<Span>,
    types: FxHashSet<u32>,
    pending_types: Vec<Span>,
}

impl Key<'_> {
    fn add_text(&mut self, span: Span) {
        self.bytes.write_u8(b'\n');
        let text = &self.source.text.as_bytes()[..span.end as usize];
        let (mut position, mut hash_sign) = (span.start as usize, 0);
        let from = |start: usize, found: Option<usize>| found.map_or(text.len(), |offset| start + offset);
        while position < text.len() {
            if hash_sign <= position {
                hash_sign = from(position, memchr(b'#', &text[position..]));
            }
            let stop = memchr3(b';', b'"', b'!', &text[position..hash_sign]).map_or(hash_sign, |at| position + at);
            self.add_plain(text, position, stop);
            position = match text.get(stop) {
                None => break,
                Some(b';') => {
                    self.end_line();
                    end_of_line(text, stop)
                }
                Some(b'"') => {
                    let after = end_of_string(text, stop).unwrap_or(text.len());
                    self.bytes.write(&text[stop..after]);
                    after
                }
                Some(_) => self.add_reference(text, stop),
            };
        }
        self.end_line();
    }

    /// Blank lines and the spaces around a line's end become one newline.
    #[inline]
    fn end_line(&mut self) {
        let kept = self.bytes.0.trim_ascii_end().len();
        self.bytes.0.truncate(kept);
        self.bytes.0.push(b'\n');
    }

    fn add_plain(&mut self, text: &[u8], start: usize, end: usize) {
        let mut line = start;
        for newline in memchr_iter(b'\n', &text[start..end]).map(|offset| start + offset).chain([end]) {
            let written = &text[line..newline];
            let is_at_start = self.bytes.0.last() == Some(&b'\n');
            self.bytes.write(if is_at_start { written.trim_ascii_start() } else { written });
            if newline != end {
                self.end_line();
            }
            line = newline + 1;
        }
        let definitions = &self.source.outline.type_definitions;
        if definitions.is_empty() {
            return;
        }
        for name in memchr_iter(b'%', &text[start..end]).map(|offset| start + offset + 1) {
            if text.get(name).is_some_and(u8::is_ascii_digit) && !self.source.outline.has_numbered_type {
                continue;
            }
            let name = Span::new(name, end_of_name(text, name).unwrap_or(name));
            if let Some(&definition) = definitions.get(name.name(&self.source.text).as_ref())
                && self.types.insert(definition.start)
            {
                self.pending_types.push(definition);
            }
        }
    }

    /// Adds what the `!` or `#` at `at` begins, and gives its end.
    fn add_reference(&mut self, text: &[u8], at: usize) -> usize {
        let end = at + 1 + text[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.bytes.write_u8(text[at]);
        // A function's own attributes are in its header, and those of calls are not read.
        if let (b'!', Ok(number)) = (text[at], self.source.text[at + 1..end].parse()) {
            self.add_node(number);
        }
        end
    }

    fn add_node(&mut self, number: u32) {
        let source = self.source;
        let Some(&items) = source.outline.nodes.get(&number) else { return self.bytes.write(b"undefined.") };
        if items.range().is_empty() {
            return self.bytes.write(b"empty.");
        }
        let count = self.nodes.len() as u32;
        let ordinal = *self.nodes.entry(number).or_insert(count);
        self.bytes.write_u32(ordinal);
        if ordinal == count {
            self.pending_items.push(items);
        }
        self.bytes.write_u8(b'.');
    }

    fn add_items(&mut self, items: Span) {
        let source = self.source;
        self.bytes.write_usize(items.range().len());
        for item in source.syntax.nested(items) {
            std::mem::discriminant(&item.atom).hash(&mut self.bytes);
            if let Ty::Value(ty) = item.ty {
                ty.hash(&mut self.bytes);
            }
            match item.atom {
                Atom::Node(number) => self.add_node(number),
                Atom::List(_, inner) => self.pending_items.push(inner),
                Atom::Int(value) => self.bytes.write_i64(value),
                Atom::Double(bits) => self.bytes.write_u64(bits),
                Atom::Text(span) => span.text(&source.text).hash(&mut self.bytes),
                _ => {}
            }
        }
    }

    fn add_global(&mut self, name: Span) {
        let source = self.source;
        let Ok(global) = source.global(name) else { return };
        if let Global::Intrinsic(Some(Intrinsic { declaration: Some(index), .. })) = global {
            self.add_text(source.intrinsics[index as usize].span);
        }
        let bytes = &mut self.bytes;
        let (global, offset) = source.through_alias(global);
        (source.symbol(global), offset).hash(bytes);
        if let Global::Function(index) = global {
            source.module.functions[index].signature.hash(bytes);
        }
        if let Ok(alias @ Global::Alias(_)) = source.global(name) {
            source.symbol(alias).hash(bytes);
        }
    }
}
