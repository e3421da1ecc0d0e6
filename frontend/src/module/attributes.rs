//! A function's attributes, from its header and the groups that it names.

use crate::Source;
use crate::syntax::{Attribute, Span, fail};
use ranchero_ir::{Attributes, FloatMode, Result};
use std::collections::BTreeMap;

pub fn function_attributes(source: &Source, written: &[Attribute], at: u32) -> Result<Attributes> {
    let text = source.text.as_str();
    let (mut attributes, mut strings) = (Attributes::default(), BTreeMap::new());
    let mut asks_for_size = false;
    let expanded = written.iter().flat_map(|attribute| match attribute {
        Attribute::Group(number) => {
            source.syntax.attributes(source.outline.groups.get(number).copied().unwrap_or_default())
        }
        _ => std::slice::from_ref(attribute),
    });
    for &attribute in expanded {
        match attribute {
            Attribute::Word(word) => match word.text(text) {
                "noinline" => attributes.is_noinline = true,
                "alwaysinline" => attributes.is_always_inline = true,
                "norecurse" => attributes.is_norecurse = true,
                "optnone" => attributes.is_optnone = true,
                "optsize" | "minsize" => asks_for_size = true,
                _ => {}
            },
            Attribute::Text(key, value) => {
                let value = if value == Span::default() { String::new() } else { value.name(text).into_owned() };
                strings.insert(key.name(text).into_owned(), value);
            }
            _ => {}
        }
    }
    if attributes.is_noinline && attributes.is_always_inline {
        return fail(at, "a function cannot be both `noinline` and `alwaysinline`");
    }
    if attributes.is_optnone && (asks_for_size || !attributes.is_noinline) {
        return fail(at, "`optnone` needs `noinline`, and excludes `optsize` and `minsize`");
    }
    attributes.strings = strings.into_iter().collect();
    let flush_f16_f64 = attributes.get("denormal-fp-math").is_some_and(flushes);
    let flush_f32 = attributes.get("denormal-fp-math-f32").map_or(flush_f16_f64, flushes);
    attributes.float_mode = FloatMode { flush_f32, flush_f16_f64 };
    if let Some(sizes) = attributes.get("amdgpu-flat-work-group-size") {
        let number = |text: &str| text.trim().parse::<u32>().ok();
        let Some(bounds) = sizes.split_once(',').and_then(|(least, most)| number(least).zip(number(most))) else {
            return fail(
                at,
                format!("`amdgpu-flat-work-group-size` is \"{sizes}\", not two numbers with a comma between"),
            );
        };
        // As in llc, bounds that no launch can meet are no bounds.
        attributes.work_group_size = Some(bounds).filter(|&(least, most)| 1 <= least && least <= most && most <= 1024);
    }
    Ok(attributes)
}

/// The mode names what happens to results, then to operands.
fn flushes(mode: &str) -> bool {
    mode.split(',').all(|half| matches!(half, "preserve-sign" | "positive-zero"))
}
