//! Reduces assembly to what a reader compares: each function's labels and instructions.

use ranchero_gcn_isa::{Opcode, Processor};
use rustc_hash::FxHashMap;

/// Each function's name and code, with instructions indented by two spaces.
pub fn function_bodies(assembly: &str) -> Vec<(String, String)> {
    let (mut functions, mut is_inside, mut announced) = (Vec::<(String, String)>::new(), false, None);
    let mut is_in_header = false;
    for line in assembly.lines() {
        let code = line.trim();
        if let Some(name) = code.strip_prefix(".type").and_then(|rest| rest.trim().strip_suffix(",@function")) {
            announced = Some(name);
        } else if announced.is_some_and(|name| code.strip_prefix(name).is_some_and(|rest| rest.starts_with(':'))) {
            functions.extend(announced.take().map(|name| (name.to_owned(), String::new())));
            is_inside = true;
        } else if code.starts_with(".Lfunc_end") || code.starts_with(".section") {
            is_inside = false;
        } else if code.ends_with("amd_kernel_code_t") {
            is_in_header = code == ".amd_kernel_code_t";
        } else if let Some((_, body)) = functions.last_mut().filter(|_| is_inside && !is_in_header) {
            let is_label = code.starts_with(".LBB");
            if is_label || !code.is_empty() && !code.starts_with(['.', ';']) {
                let words = code.split_whitespace().collect::<Vec<_>>().join(" ");
                *body += &format!("{}{words}\n", if is_label { "" } else { "  " });
            }
        }
    }
    functions
}

/// The registers that a word names, and their bank.
fn registers(word: &str) -> Option<(char, Vec<String>)> {
    if word == "vcc" {
        return Some(('s', vec!["vcc_lo".into(), "vcc_hi".into()]));
    }
    let (bank, rest) = (word.chars().next().filter(|bank| "svT".contains(*bank))?, word.get(1..)?);
    if bank == 'T' {
        let (number, channels) = rest.split_once('.').filter(|(number, _)| number.parse::<u32>().is_ok())?;
        return Some((
            't',
            channels.chars().filter(|it| "XYZW".contains(*it)).map(|channel| format!("T{number}.{channel}")).collect(),
        ));
    }
    let (first, last) =
        rest.strip_prefix('[').map_or(Some((rest, rest)), |range| range.strip_suffix(']')?.split_once(':'))?;
    Some((bank, (first.parse::<u16>().ok()?..=last.parse().ok()?).map(|number| format!("{bank}{number}")).collect()))
}

/// How many of the instruction's first operands it writes.
fn result_count(mnemonic: &str, line: &str, processor: Option<&Processor>) -> usize {
    let Some(processor) = processor else {
        return usize::from(!["MEM_", "EXPORT", "LDS_", "PRED_"].iter().any(|prefix| mnemonic.starts_with(prefix)));
    };
    let stem = mnemonic.trim_end_matches("_sdwa").trim_end_matches("_dpp");
    let counts = Opcode::all()
        .filter(|opcode| opcode.exists_on(processor) && opcode.mnemonic(processor.generation) == stem)
        .filter(|opcode| !opcode.name().ends_with("_rtn") || line.contains(" glc"))
        .map(|opcode| opcode.results().iter().filter(|slot| !slot.is_implicit()).count());
    counts.max().unwrap_or(0)
}

/// Names each written register after its place among the writes, such as `%v3`. Inputs keep their names.
pub fn rename_registers(body: &str, processor: &str) -> String {
    let processor = Processor::from_name(processor).ok();
    // For each register: the name of the last write, which of its dwords it is, and how many they are.
    let (mut names, mut count, mut out) = (FxHashMap::<String, (String, usize, usize)>::default(), 0, String::new());
    for line in body.lines() {
        // Which encoding an instruction can have depends on its registers.
        let line = line.replacen("_e32 ", " ", 1).replacen("_e64 ", " ", 1);
        let mut results = result_count(line.split_whitespace().next().unwrap_or_default(), &line, processor.as_ref());
        let mut written = Vec::new();
        for piece in line.split_inclusive([' ', ',', '|', '-', '(', ')']) {
            let word = piece.trim_end_matches([' ', ',', '|', '-', '(', ')']);
            let Some((bank, parts)) = registers(word).filter(|(_, parts)| !parts.is_empty()) else {
                results = results.saturating_sub(usize::from(piece.ends_with(',')));
                out += piece;
                continue;
            };
            if results > 0 {
                let name = format!("%{bank}{count}");
                written
                    .extend(parts.iter().enumerate().map(|(at, part)| (part.clone(), (name.clone(), at, parts.len()))));
                (results, count) = (results - 1, count + 1);
                out += &name;
            } else {
                out += &read(word, &parts, &names);
            }
            out += &piece[word.len()..];
        }
        names.extend(written);
        out.push('\n');
    }
    out
}

fn read(word: &str, parts: &[String], names: &FxHashMap<String, (String, usize, usize)>) -> String {
    let known: Vec<_> = parts.iter().map(|part| names.get(part)).collect();
    let part = |(own, known): (&String, &Option<&(String, usize, usize)>)| match known {
        Some((name, _, 1)) => name.clone(),
        Some((name, at, _)) => format!("{name}.{at}"),
        None => own.clone(),
    };
    match known[0] {
        _ if known.iter().all(Option::is_none) => word.to_owned(),
        Some((name, ..)) if known.iter().enumerate().all(|(at, it)| *it == Some(&(name.clone(), at, parts.len()))) => {
            name.clone()
        }
        _ if parts.len() == 1 => part((&parts[0], &known[0])),
        _ => format!("[{}]", parts.iter().zip(&known).map(part).collect::<Vec<_>>().join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::rename_registers;

    #[test]
    fn another_allocation_gives_the_same_text() {
        let first =
            "  s_load_dwordx2 s[0:1], s[4:5], 0x0\n  v_add_u32_e32 v0, s1, v0\n  global_store_dword v0, v0, s[0:1]\n";
        let second =
            "  s_load_dwordx2 s[8:9], s[4:5], 0x0\n  v_add_u32_e64 v7, s9, v0\n  global_store_dword v7, v7, s[8:9]\n";
        let renamed =
            "  s_load_dwordx2 %s0, s[4:5], 0x0\n  v_add_u32 %v1, %s0.1, v0\n  global_store_dword %v1, %v1, %s0\n";
        assert_eq!([first, second].map(|body| rename_registers(body, "gfx900")), [renamed; 2]);
    }
}
