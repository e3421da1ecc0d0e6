//! The attributes of LLVM up to 22: where each may stand, on which types, and with which arguments.

use crate::constants::Reader;
use crate::syntax::{Atom, Attribute, Bracket, Operand, Span, Statement, fail};
use crate::types::Ty;
use ranchero_ir::Result;

/// A set of kinds of attribute. A list has at most one of each of the first six, in this order and before any others.
pub type Kinds = u16;
const LINKAGE: Kinds = 1;
const PREEMPTION: Kinds = 1 << 1;
const VISIBILITY: Kinds = 1 << 2;
const DLL_STORAGE: Kinds = 1 << 3;
const CONVENTION: Kinds = 1 << 4;
const UNNAMED_ADDRESS: Kinds = 1 << 5;
const RESULT: Kinds = 1 << 6;
pub const PARAMETER: Kinds = 1 << 7;
pub const FUNCTION: Kinds = 1 << 8;
const SUFFIX: Kinds = 1 << 9;
const VALUE: Kinds = RESULT | PARAMETER;
pub const BEFORE_HEADER: Kinds = LINKAGE | PREEMPTION | VISIBILITY | DLL_STORAGE | CONVENTION | RESULT;
pub const AFTER_HEADER: Kinds = UNNAMED_ADDRESS | FUNCTION | SUFFIX;

/// The types of value that an attribute suits.
#[derive(Clone, Copy)]
enum Suits {
    Anything,
    Integer,
    Float,
    Pointer,
}

pub fn is_convention(word: &str) -> bool {
    word.ends_with("cc")
        || word.strip_prefix("cc").is_some_and(|number| number.parse::<u32>().is_ok())
        || ["amdgpu", "spir_", "ptx_"].iter().any(|prefix| word.starts_with(prefix))
}

#[rustfmt::skip]
fn describe(name: &str) -> Option<(Kinds, Suits)> {
    Some(match name {
        "noundef" | "inreg" => (VALUE, Suits::Anything),
        "zeroext" | "signext" | "noext" | "range" => (VALUE, Suits::Integer),
        "nofpclass" => (VALUE, Suits::Float),
        "noalias" | "nonnull" | "dereferenceable" | "dereferenceable_or_null" => (VALUE, Suits::Pointer),
        "returned" | "immarg" | "swiftself" | "swiftasync" | "nest" => (PARAMETER, Suits::Anything),
        "allocalign" => (PARAMETER, Suits::Integer),
        "nocapture" | "captures" | "sret" | "initializes" | "writable" | "dead_on_unwind" | "dead_on_return"
        | "elementtype" | "allocptr" | "swifterror" => (PARAMETER, Suits::Pointer),
        "readnone" | "readonly" | "writeonly" => (PARAMETER | FUNCTION, Suits::Pointer),
        "nofree" => (PARAMETER | FUNCTION, Suits::Anything),
        "alignstack" => (VALUE | FUNCTION, Suits::Anything),
        "allockind" | "allocsize" | "alwaysinline" | "argmemonly" | "builtin" | "cold" | "convergent"
        | "coro_elide_safe" | "coro_only_destroy_when_complete" | "disable_sanitizer_instrumentation"
        | "fn_ret_thunk_extern" | "hot" | "hybrid_patchable" | "inaccessiblemem_or_argmemonly" | "inaccessiblememonly"
        | "inlinehint" | "jumptable" | "memory" | "minsize" | "mustprogress" | "naked" | "nobuiltin" | "nocallback"
        | "nocf_check" | "nocreateundeforpoison" | "nodivergencesource" | "noduplicate" | "noimplicitfloat"
        | "noinline" | "nomerge" | "nonlazybind" | "noprofile" | "norecurse" | "noredzone" | "noreturn"
        | "nosanitize_bounds" | "nosanitize_coverage" | "nosync" | "nounwind" | "null_pointer_is_valid" | "optdebug"
        | "optforfuzzing" | "optnone" | "optsize" | "presplitcoroutine" | "returns_twice" | "safestack"
        | "sanitize_address" | "sanitize_alloc_token" | "sanitize_hwaddress" | "sanitize_memory" | "sanitize_memtag"
        | "sanitize_numerical_stability" | "sanitize_realtime" | "sanitize_realtime_blocking" | "sanitize_thread"
        | "sanitize_type" | "shadowcallstack" | "skipprofile" | "speculatable" | "speculative_load_hardening" | "ssp"
        | "sspreq" | "sspstrong" | "strictfp" | "uwtable" | "vscale_range" | "willreturn" => (FUNCTION, Suits::Anything),
        "private" | "internal" | "weak" | "weak_odr" | "linkonce" | "linkonce_odr" | "external" | "extern_weak"
        | "available_externally" => (LINKAGE, Suits::Anything),
        "default" | "hidden" | "protected" => (VISIBILITY, Suits::Anything),
        "dso_local" | "dso_preemptable" => (PREEMPTION, Suits::Anything),
        "dllimport" | "dllexport" => (DLL_STORAGE, Suits::Anything),
        "unnamed_addr" | "local_unnamed_addr" => (UNNAMED_ADDRESS, Suits::Anything),
        "comdat" | "partition" | "gc" => (SUFFIX, Suits::Anything),
        _ if is_convention(name) => (CONVENTION, Suits::Anything),
        _ => return None,
    })
}

/// `arguments` is the text between the parentheses, if there are any.
fn takes(name: &str, arguments: Option<&str>, ty: Ty) -> bool {
    const CLASSES: &str = "all nan snan qnan inf ninf pinf norm nnorm pnorm sub nsub psub zero nzero pzero";
    let text = arguments.unwrap_or("").trim();
    let is_among = |word: &str, known: &str| known.split(' ').any(|other| other == word.trim());
    // Each entry is `value` or `place: value`.
    let has_entries = |places: &str, values: &str| {
        text.split(',').all(|entry| match entry.split_once(':') {
            Some((place, value)) => is_among(place, places) && is_among(value, values),
            None => is_among(entry, values),
        })
    };
    let is_count = || text.parse::<u64>().is_ok_and(|count| count > 0);
    match name {
        "memory" => has_entries("argmem inaccessiblemem errnomem target_mem0 target_mem1", "none read write readwrite"),
        "captures" => has_entries("ret", "none address address_is_null provenance read_provenance"),
        "nofpclass" => is_count() || text.split_whitespace().all(|class| is_among(class, CLASSES)) && !text.is_empty(),
        "dereferenceable" | "dereferenceable_or_null" | "alignstack" => is_count(),
        "range" => is_range(text, ty).unwrap_or(false),
        "initializes" | "elementtype" | "allockind" | "allocsize" | "vscale_range" => arguments.is_some(),
        "sret" | "uwtable" | "comdat" => true,
        _ => arguments.is_none(),
    }
}

/// Such as `i32 0, 64`.
fn is_range(text: &str, ty: Ty) -> Option<bool> {
    let (width, bounds) = text.strip_prefix('i')?.split_once(char::is_whitespace)?;
    let (low, high) = bounds.split_once(',')?;
    let is_number = |word: &str| matches!(word.trim().trim_start_matches('-').as_bytes(), digits @ [_, ..] if digits.iter().all(u8::is_ascii_digit));
    Some(matches!(ty, Ty::Value(ty) if width.parse() == Ok(ty.element_bits())) && is_number(low) && is_number(high))
}

impl Reader<'_> {
    /// Checks a list that may hold the `allowed` kinds, and qualifies a value of the type `ty` at `at`, if any.
    #[inline]
    pub fn check_attributes(self, list: Span, allowed: Kinds, ty: Ty, at: u32) -> Result<()> {
        let mut seen = 0;
        for &attribute in self.syntax.attributes(list) {
            let (kinds, suits, at) = match attribute {
                Attribute::Word(word) => self.check_word(word, allowed, ty)?,
                Attribute::Align(_) => (VALUE | SUFFIX, Suits::Pointer, at),
                Attribute::Pointee(..) => (PARAMETER, Suits::Pointer, at),
                Attribute::Space(_) if allowed & LINKAGE == 0 => (RESULT | SUFFIX, Suits::Anything, at),
                Attribute::NumberedConvention(_) => (CONVENTION, Suits::Anything, at),
                Attribute::Group(_) => (FUNCTION, Suits::Anything, at),
                Attribute::Space(_) | Attribute::Section(_) => (SUFFIX, Suits::Anything, at),
                Attribute::Text(..) | Attribute::Attachment(..) => continue,
            };
            let is_suitable = match (suits, ty) {
                (Suits::Anything, _) | (Suits::Float, Ty::Compound(_)) => true,
                (Suits::Integer, Ty::Value(ty)) if ty.is_int() => true,
                (Suits::Float, Ty::Value(ty)) if ty.is_float() => true,
                (Suits::Pointer, Ty::Value(ty)) if ty.is_pointer() => true,
                _ => allowed & VALUE == 0,
            };
            if kinds & allowed == 0 {
                return fail(at, "one of these attributes cannot stand here");
            } else if !is_suitable || (kinds == VALUE && ty == Ty::VOID) {
                return fail(at, format!("these attributes do not fit the type `{}`", self.types.display(ty)));
            } else if seen & kinds & (LINKAGE | VISIBILITY | CONVENTION) != 0 {
                return fail(at, "a function has one linkage, one visibility and one calling convention");
            } else if kinds < RESULT && seen >= kinds {
                return fail(at, "this keyword must come before the one in front of it, and only once");
            }
            seen |= kinds;
        }
        Ok(())
    }

    fn check_word(self, word: Span, allowed: Kinds, ty: Ty) -> Result<(Kinds, Suits, u32)> {
        let (name, arguments) = word.name_and_arguments(self.text);
        match describe(name) {
            None => fail(word.start, format!("`{name}` is no attribute or calling convention")),
            Some((kinds, _)) if kinds & allowed == 0 => fail(word.start, format!("`{name}` cannot stand here")),
            Some(_) if !takes(name, arguments, ty) => {
                fail(word.start, format!("these are not the arguments that `{name}` takes here"))
            }
            Some((kinds, suits)) => Ok((kinds, suits, word.start)),
        }
    }

    pub fn check_variable_linkage(self, list: Span) -> Result<()> {
        let is_linkage = |name| matches!(name, "appending" | "common") || matches!(describe(name), Some((LINKAGE, _)));
        match self.syntax.attributes(list).iter().skip(1).find_map(|attribute| match attribute {
            Attribute::Word(word) if is_linkage(word.text(self.text)) => Some(word),
            _ => None,
        }) {
            Some(word) => fail(word.start, "a variable has one linkage, which comes first"),
            None => Ok(()),
        }
    }

    /// The callee is the first operand.
    pub fn check_call_attributes(self, call: &Statement, operands: &[Operand], result: Ty) -> Result<()> {
        self.check_attributes(operands[0].attributes, CONVENTION | RESULT, result, call.at)?;
        for argument in &operands[1..] {
            self.check_attributes(argument.attributes, PARAMETER, argument.ty, argument.at)?;
        }
        // The statement's list begins with those of its operands.
        let start = self.end_of_assembly_words(&operands[0])?;
        let start = operands.iter().map(|operand| operand.attributes.end).fold(start, u32::max);
        self.check_attributes(Span { start, ..call.attributes }, FUNCTION, Ty::VOID, call.at)
    }

    /// Checks the words between `asm` and its text, which follow the callee's attributes.
    fn end_of_assembly_words(self, callee: &Operand) -> Result<u32> {
        let mut end = callee.attributes.end;
        while let Atom::List(Bracket::Assembly, strings) = callee.atom
            && let Some(&Attribute::Word(word)) = self.syntax.attributes.get(end as usize)
            && word.start < self.syntax.nested(strings)[0].at
        {
            if !matches!(word.text(self.text), "sideeffect" | "alignstack" | "inteldialect" | "unwind") {
                return fail(word.start, "expected `sideeffect`, or the text of the assembly");
            }
            end += 1;
        }
        Ok(end)
    }
}

impl Span {
    /// The parts of a word such as `memory(none)`.
    #[inline]
    pub fn name_and_arguments(self, text: &str) -> (&str, Option<&str>) {
        let word = self.text(text);
        match word.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some((name, arguments)) => (name.trim_end(), Some(arguments)),
            None => (word, None),
        }
    }
}
