//! What the commands take from the machine: its cores, and the user's cache folder.

use clap::Args;
use std::path::PathBuf;

#[derive(Args, Clone, Copy)]
pub struct Threads {
    /// How many threads to use; by default one for each core
    #[arg(long, short, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub jobs: usize,
}

fn setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Where verdicts on rules, proofs and the code that `rules impact` compares with are kept.
pub fn cache_folder() -> Option<PathBuf> {
    let usual = || {
        setting("XDG_CACHE_HOME").or_else(|| setting("LOCALAPPDATA")).or_else(|| Some(setting("HOME")?.join(".cache")))
    };
    setting("RANCHERO_CACHE").or_else(|| Some(usual()?.join("ranchero")))
}
