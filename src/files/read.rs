//! Finds and reads inputs, up to the limit on their size, and says what to do about one that is no text.

use crate::{Diagnostic, RuleFile};
use ranchero_frontend::limits::MAX_TEXT_BYTES;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

const BITCODE_MAGIC: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

fn refuse_utf16(name: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err(Diagnostic::new(format!("{name} is in UTF-16")).with_note("save it as UTF-8"))
        }
        _ => Ok(()),
    }
}

/// Checks that the contents of the file `name` are text.
pub fn into_text(name: &str, bytes: Vec<u8>) -> Result<String, Diagnostic> {
    if BITCODE_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
        let advice = format!("turn it into text with `llvm-dis {name}`, or give clang `-S -emit-llvm`");
        return Err(Diagnostic::new(format!("{name} is LLVM bitcode, and only text is read")).with_note(advice));
    }
    refuse_utf16(name, &bytes)?;
    String::from_utf8(bytes).or_else(|error| {
        // Bytes of another encoding are harmless in a comment, which is where editors leave them.
        let text = String::from_utf8_lossy(error.as_bytes()).into_owned();
        let is_in_comment = |&(at, _): &(usize, &str)| {
            let before = text[..at].rsplit('\n').next().unwrap_or_default();
            before.split('"').step_by(2).any(|unquoted| unquoted.contains(';'))
        };
        match text.match_indices(char::REPLACEMENT_CHARACTER).find(|found| !is_in_comment(found)) {
            Some((at, _)) => {
                let place = Some(crate::Place::new(name, &text, at));
                Err(Diagnostic { place, ..Diagnostic::new("this is not UTF-8 text") })
            }
            None => Ok(text),
        }
    })
}

/// All that a file or a pipe holds. `size` is how much that is, where it is known.
pub fn read_bounded(source: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let limit = MAX_TEXT_BYTES as u64;
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve_exact(size as usize + 1);
        if source.take(limit + 1).read_to_end(&mut bytes)? <= MAX_TEXT_BYTES {
            return Ok(bytes);
        }
    }
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {} GiB", limit >> 30)))
}

pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let bytes = fs::File::open(path).and_then(|file| read_bounded(&file, file.metadata()?.len()));
    bytes.map_err(|error| Diagnostic::io("read", path, error))
}

pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    into_text(&path.to_string_lossy(), read(path)?)
}

/// Some systems write names in capitals.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The files among the paths, and the `.ll` files in the folders.
pub fn modules_in(paths: &[std::path::PathBuf]) -> Result<Vec<std::path::PathBuf>, Diagnostic> {
    let mut errors = Vec::new();
    let modules = crate::build::expand(paths, &mut errors);
    errors.into_iter().next().map_or(Ok(modules), Err)
}

/// Outside its comments a rule file is ASCII, so their encoding does not matter.
pub fn read_rules(path: &Path) -> Result<RuleFile, Diagnostic> {
    let (name, bytes) = (path.to_string_lossy().into_owned(), read(path)?);
    refuse_utf16(&name, &bytes)?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n");
    Ok(RuleFile { name: name.into(), text: text.into() })
}
