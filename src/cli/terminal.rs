//! Standard output and error. A closed pipe is an error like any other, and colour is only for terminals.

use ranchero::{Diagnostic, Diagnostics};
use std::io::{self, IsTerminal, Write};

pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Diagnostic> {
    let mut out = io::stdout().lock();
    let written = out.write_all(bytes.as_ref()).and_then(|()| out.flush());
    written.map_err(|error| Diagnostic::new(format!("cannot write to standard output: {error}")))
}

/// There is nowhere to report a failure of this.
pub fn print_error_text(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn report(Diagnostics(diagnostics): &Diagnostics) {
    let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let with_colour = io::stderr().is_terminal() && !is_declined;
    for diagnostic in diagnostics {
        print_error_text(&format!("{}\n", diagnostic.render(with_colour)));
    }
}
