//! An explanation as one page: a column for each pass that changed the function. It has no script. Each line is the
//! label of a hidden radio button for the input's line that it came from, and the style sheet lights up the checked one's.

use super::explain::{Explanation, Line};
use html_escape::encode_safe;
use ranchero_passes::table::Form;
use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::fmt::Write;

const STYLE: &str = include_str!("page.css");

/// The text without its values' numbers, which shift whenever an instruction comes or goes.
fn unnumbered(text: &str) -> String {
    let code = text.split("  ;").next().unwrap_or_default();
    code.split('%').map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit())).collect::<Vec<_>>().join("%")
}

/// Without what a later pass may add or change: the encoding, a modifier, the order of the operands.
fn opcode(text: &str) -> String {
    let code = text.split_once("<- ").or(text.split_once(" = ")).map_or(text, |parts| parts.1);
    let word = code.split_whitespace().find(|word| !word.starts_with("MEM_RAT")).unwrap_or_default();
    let stem = word.split('.').next().unwrap_or_default();
    ["_e32", "_e64", "_sdwa", "_dpp", "_SAT", "rev"].iter().fold(stem.to_owned(), |stem, part| stem.replace(part, ""))
}

/// For each new line, the old one with an equal key that a diff pairs it with.
fn pair<K: Ord + std::hash::Hash>(old: &[K], new: &[K]) -> Vec<Option<usize>> {
    let mut pairs = vec![None; new.len()];
    for op in capture_diff_slices(Algorithm::Myers, old, new) {
        if let DiffOp::Equal { old_index, new_index, len } = op {
            (0..len).for_each(|step| pairs[new_index + step] = Some(old_index + step));
        }
    }
    pairs
}

/// Machine code has no locations. A line takes that of the same text, or else of the same opcode: in the same order, or
/// failing that, the first that is left.
fn inherit(old: &[Line], origins: &[Option<usize>], new: &[Line]) -> Vec<Option<usize>> {
    let mut same = FxHashMap::<&str, Option<usize>>::default();
    for (index, line) in old.iter().enumerate() {
        same.entry(&line.text).and_modify(|only| *only = None).or_insert(Some(index));
    }
    let [old_opcodes, new_opcodes] =
        [old, new].map(|lines| lines.iter().map(|line| opcode(&line.text)).collect::<Vec<_>>());
    let by_order = new.iter().zip(pair(&old_opcodes, &new_opcodes));
    let sources: Vec<_> = by_order.map(|(line, paired)| same.get(&*line.text).copied().flatten().or(paired)).collect();
    let taken: FxHashSet<usize> = sources.iter().flatten().copied().collect();
    let mut left = FxHashMap::<&str, Vec<usize>>::default();
    for index in (0..old.len()).rev().filter(|index| !taken.contains(index)) {
        left.entry(&old_opcodes[index]).or_default().push(index);
    }
    let origin =
        |(source, opcode): (Option<usize>, &String)| origins[source.or_else(|| left.get_mut(&**opcode)?.pop())?];
    sources.into_iter().zip(&new_opcodes).map(origin).collect()
}

fn write_line(out: &mut String, text: &str, origin: Option<usize>, change: &str, title: &str) {
    let text = encode_safe(text);
    _ = match origin {
        Some(line) => writeln!(
            out,
            r#"<label for="r{line}" class="l{line}{change}" title="{}">{text}</label>"#,
            encode_safe(title)
        ),
        None => writeln!(out, r#"<label class="{change}">{text}</label>"#),
    };
}

impl Explanation {
    pub fn to_html(&self) -> String {
        let rules = self.rules_by_line();
        let title =
            |origin: Option<usize>| self.names(origin.and_then(|line| rules.get(&line)).into_iter().flatten().copied());
        let (mut columns, mut buttons, mut lights) =
            ("<details open><summary>input</summary><div>\n".to_owned(), String::new(), String::new());
        for (line, text) in self.input() {
            write_line(&mut columns, &format!("{:4} {text}", line + 1), Some(line), "", &title(Some(line)));
            _ = write!(buttons, r#"<input type="radio" name="line" id="r{line}">"#);
            _ = write!(lights, "#r{line}:checked~main .l{line},");
        }
        let (mut old, mut old_origins, mut idle): (&[Line], Vec<Option<usize>>, Vec<&str>) = Default::default();
        for (index, stage) in self.stages.iter().enumerate() {
            if old.iter().map(|line| &line.text).eq(stage.lines.iter().map(|line| &line.text)) {
                idle.push(stage.pass);
                continue;
            }
            let has_origins = stage.lines.iter().any(|line| line.origin.is_some());
            let origins = if has_origins {
                stage.lines.iter().map(|line| line.origin).collect()
            } else {
                inherit(old, &old_origins, &stage.lines)
            };
            let [before, after] = [old, &stage.lines]
                .map(|lines| lines.iter().map(|line| (unnumbered(&line.text), line.origin)).collect::<Vec<_>>());
            let is_last = self.stages[index..]
                .iter()
                .all(|later| later.lines.iter().map(|line| &line.text).eq(stage.lines.iter().map(|line| &line.text)));
            let is_open = stage.pass == "simplify" || stage.form == Form::Selected || is_last;
            _ = writeln!(
                columns,
                "</div></details><details{}><summary>{}</summary><div>",
                if is_open { " open" } else { "" },
                stage.pass
            );
            let mut previous = None;
            for ((line, &origin), kept) in stage.lines.iter().zip(&origins).zip(pair(&before, &after)) {
                let change = match (std::mem::replace(&mut previous, kept), kept) {
                    (_, None) if !old.is_empty() => " changed",
                    (Some(previous), Some(own)) if own > previous + 1 => " cut",
                    _ => "",
                };
                write_line(&mut columns, &line.text, origin, change, &title(origin));
            }
            (old, old_origins) = (&stage.lines, origins);
        }
        let heading = encode_safe(&format!("{} on {}", self.function, self.processor)).into_owned();
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><title>{heading}</title>\n\
             <style>\n{STYLE}{lights}.traced {{ background: var(--traced); animation: seek 0.3s; }}\n</style></head><body>\n<h1>{heading}</h1>\n\
             <p>Click a line to trace it through the passes, or a pass to open it. Hover to see a line's rules. \
             <span class=\"changed\">Marked lines</span> are new in their pass, and \
             <span class=\"cut\">a stroke</span> shows where lines went. \
             <abbr title=\"{}\">{} passes</abbr> left the text as it was.</p>\n\
             {buttons}\n<main>{columns}</div></details></main></body></html>\n",
            idle.join(", "),
            idle.len()
        )
    }
}
