//! Standard output and error. A closed pipe is an error like any other, and colour is only for terminals.

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use ranchero::{Diagnostic, Diagnostics};
use std::io::{self, Write};

pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
    let mut out = io::stdout().lock();
    let written = out.write_all(bytes.as_ref()).and_then(|()| out.flush());
    written.map_err(|error| Diagnostic::new(format!("cannot write to standard output: {error}")))
}

/// There is nowhere to report a failure of this.
pub fn print_error_text(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

fn takes_colour(stream: impl RawStream) -> bool {
    AutoStream::choice(&stream) != ColorChoice::Never
}

/// A unified diff of two named texts, coloured if it is for a standard output that takes colour.
pub fn diff([(old_name, old), (new_name, new)]: [(&str, &str); 2], is_for_output: bool) -> String {
    let plain = similar::TextDiff::from_lines(old, new).unified_diff().header(old_name, new_name).to_string();
    let paint = |line: &str| match ['-', '+', '@'].iter().position(|&mark| line.starts_with(mark)) {
        Some(kind) => format!("\x1b[{}m{line}\x1b[0m\n", [31, 32, 36][kind]),
        None => format!("{line}\n"),
    };
    if is_for_output && takes_colour(io::stdout()) { plain.lines().map(paint).collect() } else { plain }
}

pub fn report(Diagnostics(diagnostics): &Diagnostics) {
    let with_colour = takes_colour(io::stderr());
    for diagnostic in diagnostics {
        print_error_text(&format!("{}\n", diagnostic.render(with_colour)));
    }
}
