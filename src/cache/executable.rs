//! Tells one build of the compiler from another, since any of its code may decide an output.

use crate::hash::{Key, key_of_bytes};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache, elf};
use std::path::Path;
use std::{fs, io};

/// Stands for the running executable: its build ID where the linker gave it one, and else all its bytes.
pub fn compiler_key() -> io::Result<Key> {
    // This path names the running file even after an upgrade has replaced it.
    let running = Path::new("/proc/self/exe");
    let path = if running.exists() { running.to_owned() } else { std::env::current_exe()? };
    match key_of_build_id(&ReadCache::new(fs::File::open(&path)?)) {
        Some(key) => Ok(key),
        None => Ok(key_of_bytes(&fs::read(path)?)),
    }
}

/// Reads only the program headers and the notes, not the megabytes of symbols.
fn key_of_build_id(file: &ReadCache<fs::File>) -> Option<Key> {
    let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, file).ok()?.iter();
    let mut notes = segments.filter_map(|segment| segment.notes(endian, file).ok()?).flatten().map_while(Result::ok);
    let id = notes.find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID)?;
    Some(key_of_bytes(id.desc()))
}
