//! The tree of a metadata note: MessagePack in an object, and YAML in assembly.

use rmp::encode::{self, ByteBuf};
use std::borrow::Cow;
use std::fmt::Write;

/// Maps are written in the order of their keys, as an assembler writes them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node<'a> {
    Number(u64),
    Bool(bool),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Map<'a>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Map<'a>(Vec<(Node<'a>, Node<'a>)>);

impl<'a> Map<'a> {
    #[inline]
    pub fn with(mut self, key: impl Into<Node<'a>>, value: impl Into<Node<'a>>) -> Self {
        let key = key.into();
        // Keys mostly come in order, so the search from the end is short.
        let at = self.0.iter().rposition(|(other, _)| *other < key).map_or(0, |before| before + 1);
        match self.0.get_mut(at).filter(|(other, _)| *other == key) {
            Some((_, old)) => *old = value.into(),
            None => self.0.insert(at, (key, value.into())),
        }
        self
    }

    #[inline]
    pub fn with_some(self, key: &'a str, value: Option<impl Into<Node<'a>>>) -> Self {
        value.into_iter().fold(self, |map, value| map.with(key, value))
    }

    pub fn non_empty(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }
}

macro_rules! nodes_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Node<'a> {
            fn from(value: $source) -> Self {
                Node::$variant(value.into())
            }
        }
    )*};
}

nodes_from!(u32 => Number, bool => Bool, &'a str => Text, String => Text, Vec<Node<'a>> => List, Map<'a> => Map);

impl<const N: usize> From<[u32; N]> for Node<'_> {
    fn from(numbers: [u32; N]) -> Self {
        Node::List(numbers.map(Node::from).into())
    }
}

impl Node<'_> {
    pub fn to_message_pack(&self) -> Vec<u8> {
        let mut out = ByteBuf::new();
        self.pack(&mut out);
        out.into_vec()
    }

    /// Writing to memory cannot fail.
    fn pack(&self, out: &mut ByteBuf) {
        match self {
            Node::Number(number) => _ = encode::write_uint(out, *number),
            Node::Bool(value) => _ = encode::write_bool(out, *value),
            Node::Text(text) => _ = encode::write_str(out, text),
            Node::List(items) => {
                _ = encode::write_array_len(out, items.len() as u32);
                items.iter().for_each(|item| item.pack(out));
            }
            Node::Map(Map(entries)) => {
                _ = encode::write_map_len(out, entries.len() as u32);
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|node| node.pack(out));
            }
        }
    }

    pub fn to_yaml(&self) -> String {
        let mut out = String::new();
        self.write_yaml(&mut out, 0, false);
        out
    }

    /// A map that is a list's item begins on the line of the dash.
    fn write_yaml(&self, out: &mut String, indent: usize, is_item: bool) {
        match self {
            Node::Number(number) => _ = write!(out, "{number}"),
            Node::Bool(value) => _ = write!(out, "{value}"),
            Node::Text(text) => write_yaml_text(out, text),
            Node::List(items) if items.is_empty() => out.push_str("[]"),
            Node::Map(Map(entries)) if entries.is_empty() => out.push_str(" {}"),
            Node::List(items) => {
                for item in items {
                    _ = write!(out, "\n{:indent$}- ", "");
                    item.write_yaml(out, indent + 2, true);
                }
            }
            Node::Map(Map(entries)) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    if index != 0 || !is_item {
                        _ = write!(out, "\n{:indent$}", "");
                    }
                    key.write_yaml(out, 0, false);
                    let is_nested =
                        matches!(value, Node::Map(_)) || matches!(value, Node::List(items) if !items.is_empty());
                    out.push_str(if is_nested { ":" } else { ": " });
                    value.write_yaml(out, indent + 2, false);
                }
            }
        }
    }
}

/// Text that could be read as anything else is tagged and quoted, with escapes for all that the assembler
/// would take for a comment or the end of a line.
fn write_yaml_text(out: &mut String, text: &str) {
    const KEYWORDS: [&str; 12] =
        ["y", "n", "yes", "no", "true", "false", "on", "off", "null", "inf", "infinity", "nan"];
    let word = text.strip_prefix('.').unwrap_or(text);
    let is_plain = word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-'))
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word));
    if is_plain {
        return out.push_str(text);
    }
    out.push_str("!str \"");
    for c in text.chars() {
        match c {
            '"' | '\\' | ';' | '#' | '/' | ..' ' | '\x7f' => _ = write!(out, "\\x{:02x}", u32::from(c)),
            '\u{80}'.. => _ = write!(out, "\\U{:08x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::*;
    use expect_test::expect;

    #[test]
    fn text_that_looks_like_something_else_stays_text() {
        let item = Map::default().with(".b", "n").with(".a", "int*;\n").with(".c", [1, 2]);
        let document = Node::from(Map::default().with("list", vec![item.into()]).with("none", Vec::new()));
        expect![[r#"

            list:
              - .a: !str "int*\x3b\x0a"
                .b: !str "n"
                .c:
                  - 1
                  - 2
            none: []"#]]
        .assert_eq(&document.to_yaml());
        assert_eq!(Node::from(Map::default().with("a", 300)).to_message_pack(), [0x81, 0xa1, b'a', 0xcd, 1, 44]);
    }
}
