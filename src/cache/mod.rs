//! Compiled functions on disk, by the hash of all that they were made from.
//!
//! The cache is a folder of packs. A pack appears by a rename and never changes, so builds need no lock, and one
//! that is killed leaves at worst a partial file that a later build removes.

mod executable;
mod pack;

pub(crate) use executable::compiler_key;
pub(crate) use pack::{seal, unseal};

use crate::files::{PARTIAL_PREFIX, write_atomically};
use crate::hash::{Key, key_of, key_of_bytes};
use pack::{Entries, Pack};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, SystemTime};
use std::{fs, io};

pub const DEFAULT_CACHE_BYTES: u64 = 1 << 30;
const PACK_BYTES: u64 = 16 << 20;
/// Each rebuild adds a small pack and opens all of them, so small ones are merged once there are this many.
const MAX_SMALL_PACKS: usize = 12;
/// A partial file of this age has no writer any more.
const HOUR: Duration = Duration::from_secs(3600);

pub struct Cache {
    folder: PathBuf,
    max_bytes: u64,
    compiler_key: Key,
    packs: OnceLock<Vec<Pack>>,
    pending: Mutex<Entries>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheStats {
    pub packs: usize,
    pub entries: usize,
    pub bytes: u64,
}

struct Listed {
    path: PathBuf,
    bytes: u64,
    modified: SystemTime,
}

impl Listed {
    fn is(&self, extension: &str) -> bool {
        self.path.extension().is_some_and(|own| own == extension)
    }

    fn is_partial(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PARTIAL_PREFIX))
    }

    fn is_old(&self) -> bool {
        self.modified.elapsed().is_ok_and(|age| age > HOUR)
    }
}

/// The cache's own files, newest first. Anything else in the folder is left alone.
fn list(folder: &Path) -> Vec<Listed> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
        let listed = Listed { path, bytes: metadata.len(), modified: metadata.modified().ok()? };
        let is_hash =
            listed.path.file_stem()?.to_str().is_some_and(|it| it.len() == 32 && Key::from_str_radix(it, 16).is_ok());
        (listed.is_partial() || is_hash && (listed.is("pack") || listed.is("stamps"))).then_some(listed)
    };
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().filter_map(describe).collect();
    files.sort_by(|a, b| (b.modified, &b.path).cmp(&(a.modified, &a.path)));
    files
}

impl Cache {
    pub fn open(folder: &Path, max_bytes: u64) -> io::Result<Cache> {
        let (packs, pending) = Default::default();
        Ok(Cache { folder: folder.to_owned(), max_bytes, compiler_key: compiler_key()?, packs, pending })
    }

    pub fn stats(folder: &Path) -> CacheStats {
        let files = list(folder);
        let packs: Vec<_> = files.iter().filter(|file| file.is("pack")).collect();
        let entries = packs.iter().filter_map(|file| Pack::open(&file.path).ok()).map(|pack| pack.rows().len()).sum();
        CacheStats { packs: packs.len(), entries, bytes: files.iter().map(|file| file.bytes).sum() }
    }

    pub fn clear(folder: &Path) -> io::Result<()> {
        list(folder).iter().try_for_each(|file| fs::remove_file(&file.path))
    }

    pub(crate) fn compiler_key(&self) -> Key {
        self.compiler_key
    }

    /// Where a build into `out_dir` notes what it saw of its files.
    pub(crate) fn stamps_path(&self, out_dir: &Path) -> PathBuf {
        let out_dir = std::path::absolute(out_dir).unwrap_or_else(|_| out_dir.to_owned());
        self.folder.join(format!("{:032x}.stamps", key_of(&out_dir)))
    }

    /// What `accept` makes of the first entry with this key that it takes.
    pub(crate) fn find<T>(&self, key: Key, mut accept: impl FnMut(Vec<u8>) -> Option<T>) -> Option<T> {
        let pending = self.pending.lock().ok()?.get(&key).cloned();
        if let Some(found) = pending.into_iter().flatten().find_map(&mut accept) {
            return Some(found);
        }
        let open = || {
            list(&self.folder).iter().filter(|it| it.is("pack")).filter_map(|it| Pack::open(&it.path).ok()).collect()
        };
        self.packs.get_or_init(open).iter().find_map(|pack| {
            pack.find(key).find_map(&mut accept).inspect(|_| pack.is_used.store(true, Ordering::Relaxed))
        })
    }

    pub(crate) fn insert(&self, key: Key, contents: Vec<u8>) {
        if let Ok(mut pending) = self.pending.lock() {
            pending.entry(key).or_default().push(contents);
        }
    }

    /// Writes the new entries and keeps the folder within its limit. The cache that it returns sees them.
    pub(crate) fn save(&self) -> (Cache, io::Result<()>) {
        let pending = self.pending.lock().map(|mut pending| std::mem::take(&mut *pending)).unwrap_or_default();
        let used = self.packs.get().into_iter().flatten().filter(|pack| pack.is_used.load(Ordering::Relaxed));
        for pack in used {
            _ = fs::File::options().append(true).open(&pack.path).and_then(|file| file.set_modified(SystemTime::now()));
        }
        let result = if pending.is_empty() { Ok(()) } else { self.write(pending).and_then(|_| self.tidy()) };
        let (packs, pending) = Default::default();
        (Cache { folder: self.folder.clone(), packs, pending, ..*self }, result)
    }

    fn pack_bytes(&self) -> u64 {
        PACK_BYTES.min(self.max_bytes / 4)
    }

    fn write(&self, entries: Entries) -> io::Result<Vec<PathBuf>> {
        fs::create_dir_all(&self.folder)?;
        let (mut part, mut bytes, mut written) = (Entries::new(), 0, Vec::new());
        let mut entries = entries.into_iter().peekable();
        while let Some((key, variants)) = entries.next() {
            bytes += variants.iter().map(|contents| contents.len() as u64).sum::<u64>();
            part.insert(key, variants);
            if bytes >= self.pack_bytes() || entries.peek().is_none() {
                let encoded = pack::encode(&std::mem::take(&mut part));
                let path = self.folder.join(format!("{:032x}.pack", key_of_bytes(&encoded)));
                write_atomically(&path, &encoded)?;
                written.push(path);
                bytes = 0;
            }
        }
        Ok(written)
    }

    /// Another build may remove the same files at the same time, so a failure to remove one is none.
    fn tidy(&self) -> io::Result<()> {
        let mut files = list(&self.folder);
        let small: Vec<_> =
            files.iter().filter(|file| file.is("pack") && file.bytes < self.pack_bytes() / 16).collect();
        if small.len() > MAX_SMALL_PACKS {
            let mut merged = Entries::new();
            for pack in small.iter().filter_map(|file| Pack::open(&file.path).ok()) {
                for (key, contents) in pack.rows().iter().filter_map(|row| pack.read(row)) {
                    let variants = merged.entry(key).or_default();
                    variants.extend((!variants.contains(&contents)).then_some(contents));
                }
            }
            let written = self.write(merged)?;
            small.iter().filter(|file| !written.contains(&file.path)).for_each(|file| _ = fs::remove_file(&file.path));
            files = list(&self.folder);
        }
        let mut total = 0;
        for file in files {
            total += if file.is_partial() { 0 } else { file.bytes };
            if if file.is_partial() { file.is_old() } else { total > self.max_bytes } {
                _ = fs::remove_file(&file.path);
            }
        }
        Ok(())
    }
}
