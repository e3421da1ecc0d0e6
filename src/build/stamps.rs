//! What the last build saw of its files, so that this one need not read those that are as they were.
//!
//! It is only a shortcut: without it every input is read and hashed, and the cache still serves every function.

use crate::cache::{seal, unseal};
use crate::files::write_atomically;
use crate::hash::Key;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const FORMAT: Key = 1;
/// Two changes this close together may get the same time from the file system: one with a fine clock, and one with
/// whole seconds.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    bytes: u64,
    inode: u64,
    modified: Duration,
    /// Unlike the time of modification, no program can set it.
    changed: Option<Duration>,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        let modified =
            metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
        #[cfg(unix)]
        let (inode, changed) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), Some(Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32)))
        };
        #[cfg(not(unix))]
        let (inode, changed) = (0, None);
        Stamp { bytes: metadata.len(), inode, modified, changed }
    }

    pub fn of_path(path: &Path) -> Option<Stamp> {
        fs::metadata(path).ok().as_ref().map(Stamp::of)
    }

    pub fn bytes(self) -> u64 {
        self.bytes
    }

    /// Whether any change from now on is sure to give the file another stamp.
    pub fn is_settled(self) -> bool {
        self.changed.is_some_and(|changed| {
            let tick = if changed.subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
            SystemTime::now().duration_since(UNIX_EPOCH).is_ok_and(|now| now.saturating_sub(changed) > tick)
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    /// Stands for all that the output was made from.
    pub recipe: Key,
    pub extension: String,
    pub target_id: String,
    pub stamp: Stamp,
    pub functions: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamps {
    /// By path, with the hash of the contents.
    pub inputs: BTreeMap<String, (Stamp, Key)>,
    /// By path under the output folder, without the extension.
    pub outputs: BTreeMap<String, Written>,
}

impl Stamps {
    pub fn load(path: &Path) -> Stamps {
        let sealed = fs::read(path).unwrap_or_default();
        unseal(FORMAT, &sealed).and_then(|bytes| postcard::from_bytes(bytes).ok()).unwrap_or_default()
    }

    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        let mut sealed = Vec::new();
        seal(FORMAT, &postcard::to_stdvec(self).map_err(std::io::Error::other)?, &mut sealed);
        crate::files::in_new_folder(path, || write_atomically(path, &sealed)).map(drop)
    }

    /// The hash of the input's contents, if it cannot have changed.
    pub fn contents(&self, path: &Path, stamp: Option<Stamp>) -> Option<Key> {
        let &(known, key) = self.inputs.get(path.to_str()?)?;
        (Some(known) == stamp).then_some(key)
    }
}
