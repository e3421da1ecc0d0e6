//! Functions' headers, and what their bodies refer to.

use super::attributes::function_attributes;
use super::symbols::symbol;
use super::{Global, global_name};
use crate::constants::Reader;
use crate::lower::Intrinsic;
use crate::parse::scan::{Body, count_call_words, end_of_name};
use crate::parse::{Entity, EntityKind, Token, Tokens};
use crate::syntax::{Atom, Attribute, Operand, Span, fail};
use crate::types::Ty;
use crate::{Family, Source};
use ranchero_ir::{ArgumentInfo, Attributes, CallingConvention, FunctionHeader, Location, Name, Result, Type};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Headers {
    /// Many functions share one group of attributes.
    by_group: FxHashMap<u32, Attributes>,
    /// The nodes that old IR lists under `!opencl.kernels`, by the kernel's name.
    listed: FxHashMap<Name, Span>,
}

impl Headers {
    pub fn new(source: &Source) -> Self {
        let listed = source.named_metadata("opencl.kernels").filter_map(|kernel| {
            let items = source.item_span(kernel);
            let Atom::Global(name) = source.syntax.nested(items).first()?.atom else { return None };
            Some((global_name(name, &source.text).into(), items))
        });
        Headers { by_group: FxHashMap::default(), listed: listed.collect() }
    }

    pub fn header(&mut self, source: &Source, reader: Reader, entity: &Entity, name: Name) -> Result<FunctionHeader> {
        let (params, at) = (reader.syntax.operands(entity.operands), entity.name.start - 1);
        let (symbol, comdat) = symbol(source, reader, entity, name)?;
        let signature = reader.signature(entity.ty, entity.before, params, at)?;
        let is_kernel = signature.convention == CallingConvention::Kernel;
        if is_kernel && entity.ty != Ty::VOID {
            return fail(at, "a kernel must return `void`");
        }
        let mut header = FunctionHeader {
            symbol,
            attributes: self.attributes(source, reader.syntax.attributes(entity.after), at)?,
            arguments: Vec::new(),
            comdat,
            references: Vec::new(),
            has_indirect_call: false,
            is_address_taken: false,
            location: Location(entity.span.start),
            signature,
        };
        if is_kernel || (source.dialect.family == Family::R600 && !header.signature.convention.is_shader()) {
            header.arguments = params.iter().map(|param| argument_info(reader.text, param)).collect();
            for &attribute in reader.syntax.attributes(entity.after) {
                if let Attribute::Attachment(name, Some(node)) = attribute {
                    apply_kernel_metadata(source, &mut header, name.text(reader.text), source.items(Atom::Node(node)));
                }
            }
            for node in source.syntax.nested(self.listed.get(&header.symbol.name).copied().unwrap_or_default()) {
                if let [Operand { atom: Atom::Text(name), .. }, items @ ..] = source.items(node.atom) {
                    apply_kernel_metadata(source, &mut header, &name.name(reader.text), items);
                }
            }
        }
        Ok(header)
    }

    fn attributes(&mut self, source: &Source, written: &[Attribute], at: u32) -> Result<Attributes> {
        let mut relevant = written.iter().filter(|attribute| match attribute {
            Attribute::Word(word) => !word.text(&source.text).ends_with("unnamed_addr"),
            Attribute::Text(..) | Attribute::Group(_) => true,
            _ => false,
        });
        let (Some(&Attribute::Group(group)), None) = (relevant.next(), relevant.next()) else {
            return function_attributes(source, written, at);
        };
        if let Some(attributes) = self.by_group.get(&group) {
            return Ok(attributes.clone());
        }
        let attributes = function_attributes(source, written, at)?;
        self.by_group.insert(group, attributes.clone());
        Ok(attributes)
    }
}

fn argument_info(text: &str, param: &Operand) -> ArgumentInfo {
    let mut info = ArgumentInfo::default();
    if let Atom::Text(name) = param.atom
        && !name.text(text).starts_with(|first: char| first.is_ascii_digit())
    {
        info.name = Some(name.name(text).into_owned());
    }
    // The type forgets its pointee, but the text still begins with it.
    let start = param.at as usize + 1;
    if matches!(param.ty, Ty::Value(ty) if ty.is_pointer()) && text.as_bytes()[start - 1] == b'%' {
        let end = end_of_name(text.as_bytes(), start);
        info.pointee_name = end.map(|end| Span::new(start, end).name(text).into_owned());
    }
    info
}

fn apply_kernel_metadata(source: &Source, header: &mut FunctionHeader, kind: &str, items: &[Operand]) {
    let sizes = || match *items {
        [x, y, z] => Some([x.atom.integer()?, y.atom.integer()?, z.atom.integer()?]),
        _ => None,
    };
    let field: fn(&mut ArgumentInfo) -> &mut Option<String> = match kind {
        "reqd_work_group_size" => return header.attributes.required_work_group_size = sizes(),
        "work_group_size_hint" => return header.attributes.work_group_size_hint = sizes(),
        "vec_type_hint" => {
            if let [Operand { ty: Ty::Value(ty), .. }, signed] = items {
                header.attributes.vector_type_hint = Some(opencl_type_name(*ty, signed.atom.integer() != Some(0)));
            }
            return;
        }
        "kernel_arg_name" => |info| &mut info.name,
        "kernel_arg_type" => |info| &mut info.type_name,
        "kernel_arg_base_type" => |info| &mut info.base_type_name,
        "kernel_arg_access_qual" => |info| &mut info.access,
        "kernel_arg_type_qual" => |info| &mut info.qualifiers,
        _ => return,
    };
    for (info, item) in header.arguments.iter_mut().zip(items) {
        if let Atom::Text(text) = item.atom {
            *field(info) = Some(text.name(&source.text).into_owned());
        }
    }
}

fn opencl_type_name(ty: Type, is_signed: bool) -> String {
    let sign = if ty.is_int() && !is_signed { "u" } else { "" };
    let element = match ty.element() {
        Type::I8 => "char",
        Type::I16 => "short",
        Type::I32 => "int",
        Type::I64 => "long",
        Type::F16 => "half",
        Type::F32 => "float",
        Type::F64 => "double",
        _ => return "unknown".into(),
    };
    if ty.is_vector() { format!("{sign}{element}{}", ty.lanes()) } else { format!("{sign}{element}") }
}

/// Fills in each header's references, and adds the functions whose address a body takes to `taken`.
pub fn resolve_references(source: &mut Source, taken: &mut FxHashSet<Name>) -> Result<()> {
    // For each way of naming a global: whether that is a direct call.
    let mut seen = FxHashMap::default();
    for index in 0..source.functions.len() {
        let EntityKind::Function { body: Some(body), .. } = source.functions[index].kind else { continue };
        let body = &source.outline.bodies[body as usize];
        let (mut references, mut direct_calls) = (Vec::new(), 0);
        seen.clear();
        for reference in &body.references {
            let naming = (reference.name.text(&source.text), reference.is_callee);
            if let Some(&is_direct_call) = seen.get(&naming) {
                direct_calls += usize::from(is_direct_call);
                continue;
            }
            let written = global_name(reference.name, &source.text);
            // Since LLVM 19, an intrinsic needs no declaration.
            if written.starts_with("llvm.") && !source.globals.contains_key(written.as_ref()) {
                source.globals.insert(written.as_ref().into(), Global::Intrinsic(Intrinsic::find(&written, None)));
            }
            let (global, offset) = source.through_alias(source.global(reference.name)?);
            let is_function = matches!(global, Global::Function(_) | Global::Intrinsic(_)) && offset == 0;
            seen.insert(naming, reference.is_callee && is_function);
            direct_calls += usize::from(reference.is_callee && is_function);
            let name = source.symbol(global).map_or_else(|| written.into(), |symbol| symbol.name.clone());
            if !reference.is_callee {
                taken.insert(name.clone());
            }
            references.push(name);
        }
        let mut listed = FxHashSet::default();
        references.retain(|name| listed.insert(name.clone()));
        let has_indirect_call = has_indirect_call(source, body, direct_calls);
        let header = &mut source.module.functions[index];
        (header.references, header.has_indirect_call) = (references, has_indirect_call);
    }
    Ok(())
}

fn has_indirect_call(source: &Source, body: &Body, direct: usize) -> bool {
    if count_call_words(body.span.text(&source.text).as_bytes()) <= direct {
        return false;
    }
    let calls = Tokens::new(&source.text, body.span, source.dialect).map(|(_, token, _)| match token {
        Token::Call => 1,
        Token::Assembly => -1,
        _ => 0,
    });
    calls.sum::<isize>() > direct as isize
}
