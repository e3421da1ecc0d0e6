//! Turns `!tbaa`, `!alias.scope` and `!noalias` into the bit sets of an [`Access`](ranchero_ir::Access).

use super::Lowerer;
use crate::Source;
use crate::limits::MAX_NESTING;
use crate::syntax::Atom;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Default)]
pub struct Aliasing {
    /// The nodes of the scalar types met so far. A type's position is its bit.
    types: SmallVec<[u32; 8]>,
    scopes: SmallVec<[u32; 8]>,
    bit_by_tag: FxHashMap<u32, u32>,
    /// The bits of a list of scopes, as `!noalias` (true) or as `!alias.scope`.
    bits_by_list: FxHashMap<(u32, bool), u32>,
}

/// The node's bit, or none once all 32 are given out.
fn bit_of(nodes: &mut SmallVec<[u32; 8]>, node: u32) -> Option<u32> {
    let position = nodes.iter().position(|&other| other == node).unwrap_or(nodes.len());
    if position == nodes.len() && position < 32 {
        nodes.push(node);
    }
    1u32.checked_shl(position as u32)
}

/// A scalar type and its ancestors up to the root, unless the nodes have another shape.
fn ancestry(source: &Source, mut node: u32) -> Option<SmallVec<[u32; 8]>> {
    let mut chain = SmallVec::new();
    for _ in 0..MAX_NESTING {
        chain.push(node);
        let items: SmallVec<[Atom; 4]> = source.items(Atom::Node(node)).iter().map(|item| item.atom).collect();
        match items[..] {
            [Atom::Text(_)] => return Some(chain),
            [Atom::Text(_), Atom::Node(parent)] | [Atom::Text(_), Atom::Node(parent), Atom::Int(0)] => node = parent,
            _ => return None,
        }
    }
    None
}

impl Lowerer<'_> {
    /// The bit of the tag's own type. [`Self::assign_type_bits`] adds those of its descendants.
    pub(super) fn type_bit(&mut self, tag: u32) -> u32 {
        let (source, Aliasing { types, bit_by_tag, .. }) = (self.source, &mut self.aliasing);
        *bit_by_tag.entry(tag).or_insert_with(|| {
            let node = match source.items(Atom::Node(tag)) {
                [base, access, ..] => match (base.atom, access.atom) {
                    (Atom::Node(_), Atom::Node(node)) => Some(node),
                    _ => None,
                },
                _ => None,
            };
            // Types under different roots say nothing about each other, so only one root gets bits.
            let root = |node: u32| ancestry(source, node).and_then(|chain| chain.last().copied());
            let node = node
                .filter(|&node| root(node).is_some() && types.first().is_none_or(|&first| root(first) == root(node)));
            node.and_then(|node| bit_of(types, node)).unwrap_or(u32::MAX)
        })
    }

    pub(super) fn assign_type_bits(&mut self) {
        let types = &self.aliasing.types;
        if types.len() < 2 {
            return;
        }
        let mut with_descendants = [0u32; 32];
        for (position, &node) in types.iter().enumerate() {
            for ancestor in ancestry(self.source, node).unwrap_or_default() {
                if let Some(upper) = types.iter().position(|&other| other == ancestor) {
                    with_descendants[upper] |= 1 << position;
                }
            }
        }
        for access in self.func.accesses.values_mut().filter(|access| access.types != u32::MAX) {
            access.types = with_descendants[access.types.trailing_zeros() as usize];
        }
    }

    /// Two accesses are disjoint when one excludes all of the other's scopes in some domain. A bit can say so
    /// only of a scope that is alone in its domain.
    pub(super) fn scope_bits(&mut self, list: u32, is_exclusion: bool) -> u32 {
        let (source, Aliasing { scopes, bits_by_list, .. }) = (self.source, &mut self.aliasing);
        *bits_by_list.entry((list, is_exclusion)).or_insert_with(|| {
            let items = source.items(Atom::Node(list));
            let domain = |scope: Atom| match source.items(scope).get(1)?.atom {
                Atom::Node(domain) => Some(domain),
                _ => None,
            };
            let mut counts = FxHashMap::<Option<u32>, u32>::default();
            for item in items.iter().filter(|_| !is_exclusion) {
                *counts.entry(domain(item.atom)).or_default() += 1;
            }
            let is_usable = |scope: Atom| is_exclusion || (domain(scope).is_some() && counts[&domain(scope)] == 1);
            let bits = items.iter().filter_map(|item| match item.atom {
                Atom::Node(scope) if is_usable(item.atom) => bit_of(scopes, scope),
                _ => None,
            });
            bits.fold(0, |all, bit| all | bit)
        })
    }
}
