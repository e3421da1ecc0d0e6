//! Errors as the user sees them: a message, a place, the line there, and notes.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    pub place: Option<Place>,
    pub notes: Vec<String>,
    /// The compiler is at fault, not the input.
    pub is_internal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: String,
    /// Both count from 1, and the column counts characters.
    pub line: usize,
    pub column: usize,
    pub line_text: String,
}

impl Place {
    pub(crate) fn new(file: &str, text: &str, offset: usize) -> Place {
        let offset = text.floor_char_boundary(offset);
        let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let without_mark = |text: &'_ str| text.trim_start_matches('\u{feff}').to_owned();
        Place {
            file: file.to_owned(),
            line: text[..start].matches('\n').count() + 1,
            column: without_mark(&text[start..offset]).chars().count() + 1,
            line_text: without_mark(text[start..].lines().next().unwrap_or_default()),
        }
    }

    /// The bytes of the word at the column.
    fn word(&self) -> std::ops::Range<usize> {
        let text = &self.line_text;
        let start = text.char_indices().nth(self.column - 1).map_or(text.len(), |(start, _)| start);
        let mut rest = text[start..].char_indices().skip(1);
        let end = rest.find(|(_, c)| !(c.is_alphanumeric() || "_.-$".contains(*c)));
        start..end.map_or(text.len(), |(length, _)| start + length)
    }
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), place: None, notes: Vec::new(), is_internal: false }
    }

    /// A failure to read or write a file.
    pub fn io(action: &str, path: &std::path::Path, error: std::io::Error) -> Diagnostic {
        Diagnostic::new(format!("cannot {action} {}: {error}", path.display()))
    }

    pub(crate) fn located(error: &ranchero_ir::Error, file: &str, text: &str) -> Diagnostic {
        let place = Some(Place::new(file, text, error.location.0 as usize));
        Diagnostic { place, is_internal: error.is_internal, ..Diagnostic::new(&error.message) }
    }

    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Diagnostic {
        self.notes.push(note.into());
        self
    }

    pub fn render(&self, with_colour: bool) -> String {
        let level = if self.is_internal { Level::ERROR.with_name("internal error") } else { Level::ERROR };
        let excerpt = self.place.iter().map(|place| {
            let snippet = Snippet::source(&place.line_text).line_start(place.line).path(&place.file);
            snippet.annotation(AnnotationKind::Primary.span(place.word()))
        });
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let group = Group::with_title(level.primary_title(&self.message)).elements(excerpt).elements(notes);
        if with_colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostic {}

/// Everything that is wrong with an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Diagnostics(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|diagnostic| writeln!(f, "{diagnostic}"))
    }
}

impl std::error::Error for Diagnostics {}
