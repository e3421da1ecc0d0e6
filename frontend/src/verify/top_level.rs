//! Functions' headers, attribute groups, COMDATs, the module's metadata and its data layout.

use super::attribute_words::{AFTER_HEADER, BEFORE_HEADER, FUNCTION, PARAMETER};
use crate::Source;
use crate::constants::Reader;
use crate::parse::{Entity, EntityKind};
use crate::syntax::{Atom, Attribute, Operand, Span, fail};
use crate::types::Ty;
use ranchero_ir::{AddressSpace, CallingConvention, ParamFlags, Result, Signature};
use rustc_hash::FxHashSet;

pub fn check_top_level(source: &Source, reader: Reader, entities: &[Entity]) -> Result<()> {
    let comdats: FxHashSet<_> = source.outline.comdats.iter().map(|name| name.name(reader.text)).collect();
    for entity in entities {
        let at = entity.name.start - 1;
        let name = entity.name.text(reader.text).as_bytes();
        if name[0].is_ascii_digit() && !name.iter().all(u8::is_ascii_digit) {
            return fail(at, "a name that begins with a digit needs quotes");
        }
        if let EntityKind::Function { .. } = entity.kind {
            reader.check_attributes(entity.before, BEFORE_HEADER, entity.ty, at)?;
            for param in reader.syntax.operands(entity.operands) {
                reader.check_attributes(param.attributes, PARAMETER, param.ty, param.at)?;
            }
            reader.check_attributes(entity.after, AFTER_HEADER, Ty::VOID, at)?;
            check_strings(reader, entity.after)?;
        } else {
            reader.check_variable_linkage(entity.before)?;
        }
        for attribute in reader.syntax.attributes(entity.after) {
            if let Attribute::Word(word) = attribute
                && word.text(reader.text).starts_with("comdat")
                && !comdats.contains(&word.comdat(entity, reader.text).name(reader.text))
            {
                return fail(word.start, "this COMDAT is not defined");
            }
        }
    }
    for (entity, header) in source.functions.iter().zip(&source.module.functions) {
        check_entry_parameters(source, entity, &header.signature)?;
    }
    for intrinsic in &source.intrinsics {
        reader.check_intrinsic_convention(intrinsic.before, intrinsic.name.start - 1)?;
    }
    let mut groups: Vec<Span> = source.outline.groups.values().copied().collect();
    groups.sort_by_key(|group| group.start);
    for group in groups {
        // A group may hold an alignment, and has no place of its own to point at.
        let is_word = |&index: &u32| matches!(reader.syntax.attributes[index as usize], Attribute::Word(_));
        for start in (group.start..group.end).filter(is_word) {
            reader.check_attributes(Span { start, end: start + 1 }, FUNCTION, Ty::VOID, 0)?;
        }
        check_strings(reader, group)?;
    }
    reader.syntax.nested.iter().try_for_each(|operand| check_constant(source, reader, operand))?;
    check_named_metadata(source)
}

/// The runtime lays out a kernel's arguments, so none can lie on a stack.
fn check_entry_parameters(source: &Source, entity: &Entity, signature: &Signature) -> Result<()> {
    // Before LLVM 7, `byval` was how a kernel took a struct.
    let is_old = source.dialect.default_space() == AddressSpace::PRIVATE;
    if signature.convention != CallingConvention::Kernel || is_old {
        return Ok(());
    }
    for (param, written) in signature.params.iter().zip(source.syntax.operands(entity.operands)) {
        let is_private =
            matches!(written.ty, Ty::Value(ty) if ty.is_pointer() && ty.address_space() == AddressSpace::PRIVATE);
        if param.flags.contains(ParamFlags::BYVAL) || (param.flags.contains(ParamFlags::BYREF) && is_private) {
            return fail(written.at, "a kernel takes a value in memory as `ptr addrspace(4) byref`, not on a stack");
        }
    }
    Ok(())
}

/// Those string attributes that have a fixed set of values.
fn check_strings(reader: Reader, list: Span) -> Result<()> {
    const FRAME_POINTERS: &[&str] = &["none", "non-leaf", "non-leaf-no-reserve", "reserved", "all"];
    for attribute in reader.syntax.attributes(list) {
        let Attribute::Text(key, value) = *attribute else { continue };
        let known: &[&str] = match key.text(reader.text).trim_matches('"') {
            "denormal-fp-math" | "denormal-fp-math-f32" => &["ieee", "preserve-sign", "positive-zero", "dynamic"],
            "frame-pointer" => FRAME_POINTERS,
            "no-nans-fp-math"
            | "no-infs-fp-math"
            | "no-signed-zeros-fp-math"
            | "less-precise-fpmad"
            | "no-jump-tables" => &["true", "false"],
            _ => continue,
        };
        let mut parts = value.text(reader.text).trim_matches('"').split(',');
        let may_be_empty = known != FRAME_POINTERS;
        if !parts.all(|part| may_be_empty && part.is_empty() || known.contains(&part)) {
            return fail(value.start.max(key.start), format!("expected one of {}", known.join(", ")));
        }
    }
    Ok(())
}

/// Covers metadata and lists such as `llvm.used`, whose constants nothing else reads.
#[inline]
fn check_constant(source: &Source, reader: Reader, operand: &Operand) -> Result<()> {
    match (operand.atom, operand.ty) {
        (Atom::Global(name), _) => source.global(name).map(drop),
        (Atom::Int(_), Ty::Value(ty)) if ty.is_int() && !ty.is_vector() => Ok(()),
        (Atom::Double(_), Ty::Value(ty)) if ty.is_float() && !ty.is_vector() => Ok(()),
        (Atom::Int(_) | Atom::Double(_), _) => reader.bad_constant(operand),
        _ => Ok(()),
    }
}

fn check_named_metadata(source: &Source) -> Result<()> {
    let mut flags = FxHashSet::default();
    let is_hsa = source.outline.triple.as_ref().is_some_and(|triple| triple.contains("amdhsa"));
    let is_version = |value: Atom| matches!(value, Atom::Int(400 | 500 | 600));
    for &(name, nodes) in &source.outline.named_metadata {
        for node in source.syntax.nested(nodes) {
            let problem = match (name.text(&source.text), source.items(node.atom)) {
                _ if !node.atom.is_node() && node.atom != Atom::Absent => "named metadata lists only nodes",
                ("llvm.ident", [Operand { atom: Atom::Text(_), .. }]) => continue,
                ("llvm.ident", _) => "a node of `!llvm.ident` holds one string",
                ("llvm.module.flags", [behaviour, key, value]) => match (behaviour.atom, source.string(key.atom)) {
                    // Behaviour 3 states a requirement on another flag, and may repeat.
                    (Atom::Int(3), Some(_)) => continue,
                    (_, Some(key)) if is_hsa && key.ends_with("_code_object_version") && !is_version(value.atom) => {
                        "the code object version must be 400, 500 or 600"
                    }
                    (Atom::Int(1..=8), Some(key)) if flags.insert(key.clone()) => continue,
                    _ => "a module flag needs a behaviour from 1 to 8, and a name of its own",
                },
                ("llvm.module.flags", _) => "a module flag holds a behaviour, a name and a value",
                _ => continue,
            };
            return fail(node.at, problem);
        }
    }
    Ok(())
}

/// Only its form matters, since the target's own layout applies.
pub fn check_data_layout(layout: &str, at: u32) -> Result<()> {
    let is_entry = |entry: &&str| {
        let mut numbers = ["ni:", "Fi", "Fn", "pe", "pu", "p", "i", "f", "v", "a", "n", "s", "S", "A", "G", "P"]
            .iter()
            .filter_map(|kind| entry.strip_prefix(kind));
        let lacks_alignment = entry.starts_with(['i', 'f', 'v', 'p']) && !entry.contains(':');
        matches!(entry.as_bytes(), [b'e' | b'E'] | [b'm', b':', _])
            || !lacks_alignment
                && numbers
                    .any(|rest| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b':'))
    };
    match layout.split('-').find(|entry| !layout.is_empty() && !is_entry(entry)) {
        Some(entry) => fail(at, format!("`{entry}` is no entry of a data layout")),
        None => Ok(()),
    }
}
