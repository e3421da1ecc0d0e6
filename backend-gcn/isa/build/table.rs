//! Reads the text of the opcode table, expanding its lists.

use std::collections::HashMap;

pub struct Row {
    pub name: String,
    pub format: String,
    /// By generation.
    pub numbers: [Option<u16>; 4],
    pub results: Vec<String>,
    pub sources: Vec<String>,
    pub attributes: Vec<String>,
    pub formula: String,
}

impl Row {
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find_map(|attribute| attribute.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn mnemonic(&self, generation: usize) -> &str {
        self.attribute("as").and_then(|names| by_generation(names)[generation]).unwrap_or(&self.name)
    }
}

pub fn read(text: &str, rows: &mut Vec<Row>) {
    let mut lists: HashMap<&str, Vec<Vec<&str>>> = HashMap::new();
    let (mut list_name, mut format_line) = ("", "");
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (first_word, rest) = line.split_once(' ').expect("a line has several words");
        match first_word {
            "format" => format_line = rest,
            "list" => list_name = rest,
            "|" => lists.entry(list_name).or_default().push(rest.split('|').map(str::trim).collect()),
            "for" => {
                let (name, template) = rest.split_once(':').expect("a colon follows the list's name");
                rows.extend(lists[name].iter().map(|columns| instantiate(template, columns, format_line)));
            }
            _ => rows.push(parse_row(line, format_line)),
        }
    }
    rows.retain(|row| row.numbers.iter().any(Option::is_some));
}

fn instantiate(template: &str, columns: &[&str], format_line: &str) -> Row {
    let substitute = |line: String, (index, column): (usize, &&str)| line.replace(&format!("${index}"), column);
    let mut row = parse_row(&columns.iter().enumerate().fold(template.to_owned(), substitute), format_line);
    for (number, step) in row.numbers.iter_mut().zip(parse_numbers(columns[0])) {
        *number = number.zip(step).map(|(number, step)| number + step);
    }
    row
}

fn parse_row(line: &str, format_line: &str) -> Row {
    let (line, formula) = line.split_once(" = ").unwrap_or((line, ""));
    let (head, tail) = line.split_once('<').unwrap_or_else(|| panic!("no `<` in `{line}`"));
    let mut head = head.split_whitespace().map(str::to_owned);
    let mut shared = format_line.split_whitespace().map(str::to_owned);
    let (sources, mut attributes): (Vec<_>, Vec<_>) =
        tail.split_whitespace().map(str::to_owned).partition(|word| is_operand(word));
    let format = shared.next().expect("a format line comes first");
    attributes.extend(shared);
    Row {
        name: head.next().expect("a row has a name"),
        format,
        numbers: parse_numbers(&head.next().expect("a row has numbers")),
        results: head.collect(),
        sources,
        attributes,
        formula: formula.to_owned(),
    }
}

fn is_operand(word: &str) -> bool {
    let word = word.trim_start_matches('=').trim_end_matches('?');
    let is_type = word.starts_with(['i', 'f', 'v', 'x']) && word.as_bytes()[1].is_ascii_digit();
    is_type || word.contains(':') || ["var", "mask", "label", "scc", "vcc", "m0"].contains(&word)
}

fn parse_numbers(text: &str) -> [Option<u16>; 4] {
    by_generation(text).map(|number| number.map(|number| number.parse().expect("a decimal number")))
}

fn by_generation(text: &str) -> [Option<&str>; 4] {
    fn halves(text: &str, separator: char) -> (&str, &str) {
        text.split_once(separator).unwrap_or((text, text))
    }
    let (early, late) = halves(text, '/');
    let ((gfx6, gfx7), (gfx8, gfx9)) = (halves(early, ','), halves(late, ','));
    [gfx6, gfx7, gfx8, gfx9].map(|entry| (entry != "-").then_some(entry))
}
