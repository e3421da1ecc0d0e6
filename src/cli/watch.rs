//! Waits until an input may have changed.

use notify::event::{AccessKind, AccessMode};
use notify::{Event, EventKind, RecursiveMode, Watcher as _};
use ranchero::Diagnostic;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

/// Saving a file makes several events. A build begins when none has come for this long.
const QUIET: Duration = Duration::from_millis(2);

pub struct Watcher {
    watcher: notify::RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    files: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

fn failure(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot watch the inputs: {error}"))
}

impl Watcher {
    pub fn new() -> Result<Watcher, Diagnostic> {
        let (sender, events) = channel();
        let watcher = notify::recommended_watcher(sender).map_err(failure)?;
        Ok(Watcher { watcher, events, files: BTreeSet::new(), folders: BTreeSet::new() })
    }

    /// A file is watched through its folder, because editors save by replacing it.
    pub fn add<'a>(&mut self, paths: impl IntoIterator<Item = &'a Path>) -> Result<(), Diagnostic> {
        for path in paths {
            let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failure)?;
            if self.folders.iter().any(|folder| path.starts_with(folder))
                && path.extension().is_none_or(|it| it.eq_ignore_ascii_case("ll"))
            {
                continue;
            } else if path.is_dir() {
                self.watcher.watch(&path, RecursiveMode::Recursive).map_err(failure)?;
                self.folders.insert(path);
            } else if let Some(folder) = path.parent().filter(|folder| folder.is_dir() && !self.files.contains(&path)) {
                if !self.folders.iter().any(|watched| folder.starts_with(watched)) {
                    self.watcher.watch(folder, RecursiveMode::NonRecursive).map_err(failure)?;
                }
                self.files.insert(path);
            }
        }
        Ok(())
    }

    fn matters(&self, event: &notify::Result<Event>) -> bool {
        let Ok(event) = event else { return true };
        let is_read = matches!(event.kind, EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write));
        // What has no extension may be a folder of inputs, but hidden files are an editor's or our own.
        let is_input = |path: &PathBuf| {
            let is_hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
            let may_be_ir = path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("ll")) && !is_hidden;
            self.files.contains(path) || may_be_ir && self.folders.iter().any(|folder| path.starts_with(folder))
        };
        event.need_rescan() || !is_read && event.paths.iter().any(is_input)
    }

    pub fn wait(&mut self) -> Result<(), Diagnostic> {
        while !self.matters(&self.events.recv().map_err(failure)?) {}
        while self.events.recv_timeout(QUIET).is_ok() {}
        Ok(())
    }
}
