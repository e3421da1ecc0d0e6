//! Writes outputs so that a file is either whole or as it was.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Replaces the file in one step. A device or a pipe is simply written to, and a link is followed.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<fs::Metadata> {
    match fs::symlink_metadata(path) {
        Ok(existing) if existing.is_symlink() && path.is_file() && !path.starts_with("/dev") => {
            write_atomically(&fs::canonicalize(path)?, bytes)
        }
        Ok(existing) if !existing.is_file() => fs::write(path, bytes).map(|()| existing),
        _ => {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let mut file = builder.prefix(PARTIAL_PREFIX).tempfile_in(path.parent().unwrap_or(Path::new("")))?;
            file.as_file_mut().write_all(bytes)?;
            file.persist(path).map_err(|failure| failure.error)?.metadata()
        }
    }
}

/// Begins the name of a file that is still being written.
pub const PARTIAL_PREFIX: &str = ".ranchero-partial-";

/// Removes an earlier output, so that a failed compilation leaves nothing that looks like its result.
pub fn remove_stale(path: &Path) {
    if fs::symlink_metadata(path).is_ok_and(|existing| existing.is_file()) {
        _ = fs::remove_file(path);
    }
}

/// Runs `write`, and again after making the folder of `path` if that was missing.
pub fn in_new_folder<T>(path: &Path, write: impl Fn() -> io::Result<T>) -> io::Result<T> {
    write().or_else(|error| match path.parent() {
        Some(folder) if error.kind() == io::ErrorKind::NotFound => fs::create_dir_all(folder).and_then(|()| write()),
        _ => Err(error),
    })
}
