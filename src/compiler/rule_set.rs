//! A processor's rules with the user's, and the means to tell whose code an edit to them can change.

use crate::authoring::{admit, diagnose, is_released_name};
use crate::backend::Backend;
use crate::hash::{Key, key_from, key_of};
use crate::{Diagnostic, Options};
use ranchero_rules::{BucketId, Library};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

pub struct RuleSet {
    pub library: Arc<Library>,
    /// Stands for the user's rule files and the disabled rules.
    pub key: Key,
    bucket_keys: Mutex<FxHashMap<BucketId, Key>>,
}

impl RuleSet {
    pub fn key_of(options: &Options) -> Key {
        key_of(&(options.rule_files.iter().map(|file| &file.text).collect::<Vec<_>>(), &options.disabled_rules))
    }

    pub fn new(backend: &dyn Backend, options: &Options) -> Result<RuleSet, Diagnostic> {
        let Options { rule_files, disabled_rules, .. } = options;
        if !disabled_rules.is_empty() {
            let all = backend.rules(rule_files, &[]).map_err(diagnose)?;
            let exists = |name: &&String| (0..all.rules().len() as u32).any(|rule| all.name(rule) == *name);
            if let Some(name) = disabled_rules.iter().find(|name| !exists(name) && !is_released_name(name)) {
                let near =
                    ranchero_rule_check::text::closest(name, (0..all.rules().len() as u32).map(|rule| all.name(rule)));
                let notes = near.map(|other| format!("did you mean `{other}`?")).into_iter().collect();
                return Err(Diagnostic {
                    notes,
                    ..Diagnostic::new(format!("there is no rule named `{name}` for {}", backend.processor()))
                });
            }
        }
        let library = backend.rules(rule_files, disabled_rules).map_err(diagnose)?;
        admit(backend, options, &library)?;
        Ok(RuleSet { library: Arc::new(library), key: RuleSet::key_of(options), bucket_keys: Mutex::default() })
    }

    /// Stands for the rules in these buckets.
    pub fn key_of_buckets(&self, buckets: &[u32]) -> Key {
        let mut known = self.bucket_keys.lock().unwrap_or_else(PoisonError::into_inner);
        key_from(|hasher| {
            // The helpers' order gives the buckets their numbers.
            self.library.scope().helpers.hash(hasher);
            for id in buckets.iter().copied().map(BucketId) {
                known.entry(id).or_insert_with(|| key_from(|hasher| self.library.hash_bucket(id, hasher))).hash(hasher);
            }
        })
    }
}
