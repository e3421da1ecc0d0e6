//! A rule's variants with their text, and the advice that goes with a mistake in one.

use ranchero_ir::{Error, Location, Op};
use ranchero_rules::expression::{Arithmetic, Fact, Mode};
use ranchero_rules::language::alternation::Template;
use ranchero_rules::language::{Legend, compile_with_legend, parse};
use ranchero_rules::rule::{Rule, Step, helper_index};
use ranchero_rules::{Library, RuleError};

pub struct Variant {
    pub text: String,
    pub rule: Rule,
    pub legend: Legend,
    /// Where its file names an opcode that the processor lacks.
    pub missing_opcode: Option<usize>,
}

impl Variant {
    /// All of a rule's variants, whether or not the processor can use them.
    pub fn all(library: &Library, source: u32) -> Result<Vec<Variant>, RuleError> {
        let place = &library.rules()[source as usize];
        let fail = |error: Error, offset: usize| RuleError {
            file: library.files()[place.file].clone(),
            error: Error { location: Location((place.body.start + offset) as u32), ..error },
        };
        let template =
            Template::new(library.body(source)).map_err(|error| fail(error.clone(), error.location.0 as usize))?;
        let variant = |number: usize| {
            let text: String = template.pieces(number).collect();
            let compiled =
                parse(&text).and_then(|syntax| compile_with_legend(&syntax, place.phase, source, library.scope()));
            let (rule, legend) = compiled
                .map_err(|error| fail(error.clone(), template.source_offset(number, error.location.0 as usize)))?;
            let missing_opcode =
                legend.missing_opcode.map(|offset| place.body.start + template.source_offset(number, offset));
            Ok(Variant { text, rule: Rule { variant: number as u16, ..rule }, legend, missing_opcode })
        };
        (0..template.count()).map(variant).collect()
    }

    pub fn is_available(&self) -> bool {
        !self.legend.is_excluded && self.missing_opcode.is_none()
    }

    pub fn replaces_helper(&self) -> bool {
        matches!(self.rule.steps.first(), Some(&Step::Node { op, .. }) if helper_index(op).is_some())
    }

    pub fn uses_helper(&self) -> bool {
        self.rule.steps.iter().any(|step| matches!(step, Step::Build(_, build) if helper_index(build.op).is_some()))
    }

    pub fn line(&self) -> String {
        one_line(&self.text)
    }

    /// The `if` or `let` clause that has this step. `None` for a step of the pattern or the result.
    pub fn clause_of(&self, step: usize) -> Option<String> {
        let starts = &self.legend.clause_starts;
        let index = starts.iter().rposition(|&start| start <= step).filter(|&index| index + 1 < starts.len())?;
        let line = self.line();
        let words: Vec<&str> = line.split(' ').collect();
        let start = (0..words.len()).filter(|&at| matches!(words[at], "if" | "let")).nth(index)?;
        let own_sign = (words[start] == "let").then(|| (start..words.len()).find(|&at| words[at] == "=")).flatten();
        let is_end = |&at: &usize| matches!(words[at], "if" | "let" | "=" | "=>") && Some(at) != own_sign;
        Some(words[start..(start + 1..words.len()).find(is_end).unwrap_or(words.len())].join(" "))
    }
}

/// A rule's text on one line, without comments.
pub fn one_line(text: &str) -> String {
    let code = text.lines().map(|line| line.split('#').next().unwrap_or_default());
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// Of both families.
pub fn feature_names() -> impl Iterator<Item = String> {
    let gcn = ranchero_gcn_isa::Features::all().iter_names().map(|(name, _)| name);
    gcn.chain(ranchero_r600_isa::Features::all().iter_names().map(|(name, _)| name)).map(str::to_lowercase)
}

/// The candidate that the word is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |other: &str| strsim::damerau_levenshtein(&word.to_lowercase(), &other.to_lowercase());
    let near = candidates.into_iter().filter(|&other| other != word && distance(other) <= word.len() / 3 + 1);
    near.min_by_key(|other| (distance(other), other.len().abs_diff(word.len())))
}

/// What to try, for an error in a rule file.
pub fn advice(RuleError { file, error }: &RuleError) -> Option<String> {
    let (message, at) = (error.message.as_str(), file.text.floor_char_boundary(error.location.0 as usize));
    let words = |text: &'_ str| {
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').map(str::to_owned).collect::<Vec<_>>()
    };
    let written = words(&file.text[at..]).swap_remove(0);
    let word = message.split('`').nth(1).unwrap_or(&written);
    let names = |table: &[(&str, usize, &str)]| table.iter().map(|row| row.0.to_owned()).collect::<Vec<_>>();
    let (word, candidates): (&str, Vec<String>) = if message.starts_with("unknown operation") {
        let gcn = ranchero_gcn_isa::Opcode::all().map(|opcode| opcode.name());
        let all: Vec<&str> = Op::all_generic()
            .map(Op::name)
            .chain(gcn)
            .chain(ranchero_r600_isa::Opcode::all().map(|opcode| opcode.name()))
            .collect();
        let stem = word
            .rsplit_once('.')
            .filter(|(_, ty)| ranchero_rules::rule::TypeFilter::from_name(ty).is_some())
            .map_or(word, |parts| parts.0);
        if all.contains(&stem) {
            return Some(format!("`{stem}` is an instruction of the other family of processors"));
        }
        (stem, all.into_iter().map(str::to_owned).collect())
    } else if message.contains("is not bound") {
        let statement = &file.text[file.text[..at].rfind(';').map_or(0, |end| end + 1)..at];
        let pattern = statement.rsplit_once(": ").map_or(statement, |parts| parts.1);
        let variables = pattern.split_whitespace().filter(|word| !word.starts_with('(')).flat_map(words);
        let variables = variables
            .filter(|word| word.starts_with(|c: char| c.is_ascii_alphabetic()) && word != "if" && word != "let");
        (word, variables.chain(feature_names()).chain(names(Mode::REFERENCE)).collect())
    } else if message.starts_with("no function") {
        (word, [names(Fact::REFERENCE), names(Arithmetic::REFERENCE)].concat())
    } else if message.starts_with("unknown flag") {
        (word, ranchero_ir::Flags::all().iter_names().map(|(name, _)| name.to_lowercase()).collect())
    } else if message.starts_with("unknown type") || message.contains("neither a type") {
        (word, words("i1 i16 i32 i64 f16 bf16 f32 f64 v2i16 v2f16 int float data b16 b32 b64"))
    } else {
        (word, Vec::new())
    };
    let suggestion = closest(word, candidates.iter().map(String::as_str)).map(|name| format!("did you mean `{name}`?"));
    let has_reference = message.contains("operands") || !candidates.is_empty();
    suggestion.or(has_reference
        .then(|| "`ranchero rules reference` lists the operations, with their operands, and the guards".into()))
}
