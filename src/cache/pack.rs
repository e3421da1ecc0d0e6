//! One file of the cache: many entries, written once and never changed.
//!
//! After the magic number and a count come the rows of a sorted index, then the entries. Each entry begins with
//! a hash of its key and contents, so damage anywhere, the index included, can only make an entry missing.

use crate::hash::{Key, key_of};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

const MAGIC: &[u8; 8] = b"ranchpk1";
const HEADER_BYTES: usize = 16;
/// A key, then the entry's offset and length as eight bytes each.
const ROW_BYTES: usize = 32;
const SEAL_BYTES: usize = 16;

/// Puts a hash in front of the contents, which [`unseal`] checks.
pub fn seal(key: Key, contents: &[u8], out: &mut Vec<u8>) {
    out.extend(key_of(&(key, contents)).to_le_bytes());
    out.extend(contents);
}

pub fn unseal(key: Key, sealed: &[u8]) -> Option<&[u8]> {
    let (hash, contents) = sealed.split_first_chunk::<SEAL_BYTES>()?;
    (key_of(&(key, contents)).to_le_bytes() == *hash).then_some(contents)
}

/// A key may have several entries.
pub type Entries = BTreeMap<Key, Vec<Vec<u8>>>;

pub fn encode(entries: &Entries) -> Vec<u8> {
    let all = || entries.iter().flat_map(|(&key, variants)| variants.iter().map(move |contents| (key, contents)));
    let count = all().count();
    let mut out = [*MAGIC, (count as u64).to_le_bytes()].concat();
    let mut offset = HEADER_BYTES + count * ROW_BYTES;
    for (key, contents) in all() {
        let length = SEAL_BYTES + contents.len();
        out.extend(key.to_be_bytes());
        out.extend([offset, length].into_iter().flat_map(|number| (number as u64).to_le_bytes()));
        offset += length;
    }
    all().for_each(|(key, contents)| seal(key, contents, &mut out));
    out
}

pub struct Pack {
    pub path: PathBuf,
    pub is_used: AtomicBool,
    file: Mutex<File>,
    bytes: u64,
    index: Vec<u8>,
}

impl Pack {
    pub fn open(path: &Path) -> io::Result<Pack> {
        let mut file = File::open(path)?;
        let (bytes, mut header) = (file.metadata()?.len(), [[0; 8]; 2]);
        file.read_exact(header.as_flattened_mut())?;
        let index_bytes = u64::from_le_bytes(header[1]).saturating_mul(ROW_BYTES as u64);
        if header[0] != *MAGIC || index_bytes > bytes {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut index = vec![0; index_bytes as usize];
        file.read_exact(&mut index)?;
        Ok(Pack { path: path.to_owned(), is_used: AtomicBool::new(false), file: Mutex::new(file), bytes, index })
    }

    pub fn rows(&self) -> &[[u8; ROW_BYTES]] {
        self.index.as_chunks().0
    }

    /// The intact entries with this key.
    pub fn find(&self, key: Key) -> impl Iterator<Item = Vec<u8>> {
        let wanted = key.to_be_bytes();
        let first = self.rows().partition_point(|row| row[..16] < wanted[..]);
        let rows = self.rows()[first..].iter().take_while(move |row| row[..16] == wanted);
        rows.filter_map(|row| self.read(row)).map(|(_, contents)| contents)
    }

    pub fn read(&self, row: &[u8; ROW_BYTES]) -> Option<(Key, Vec<u8>)> {
        let (key, rest) = row.split_first_chunk()?;
        let (offset, length) = (u64::from_le_bytes(*rest.first_chunk()?), u64::from_le_bytes(*rest.last_chunk()?));
        let mut sealed = vec![0; (length <= self.bytes).then_some(length as usize)?];
        let mut file = self.file.lock().ok()?;
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut sealed)).ok()?;
        drop(file);
        let key = Key::from_be_bytes(*key);
        Some((key, unseal(key, &sealed)?.to_vec()))
    }
}
