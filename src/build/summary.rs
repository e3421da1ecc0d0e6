//! What an output was made from and what came of it, kept in the cache to compare one build with the next.

use crate::compiler::Ingredients;
use crate::hash::{Key, key_of};
use crate::{Cache, KernelReport};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub compiler: Key,
    pub settings: Key,
    pub rules: Key,
    pub functions: Vec<Ingredients>,
    pub kernels: Vec<KernelReport>,
}

impl Summary {
    pub fn load(cache: &Cache, recipe: Key) -> Option<Summary> {
        cache.find(key_of(&("summary", recipe)), |bytes| postcard::from_bytes(&bytes).ok())
    }

    pub fn store(&self, cache: &Cache, recipe: Key) {
        if let Ok(bytes) = postcard::to_stdvec(self) {
            cache.insert(key_of(&("summary", recipe)), bytes);
        }
    }

    /// Why one of this summary's functions had to be compiled, given the last build's.
    pub fn explain(&self, function: &Ingredients, last: Option<&Summary>) -> String {
        let Some(last) = last else { return "no earlier build is known".to_owned() };
        let Some(before) = last.functions.iter().find(|other| other.name == function.name) else {
            return "it is new".to_owned();
        };
        let changes = [
            (before.text != function.text, "its text, or a type, global, attribute or metadata node that it uses"),
            (before.inlined != function.inlined, "a function that is inlined into it"),
            (before.plan != function.plan, "its LDS layout, or what it shares with its callers and callees"),
            (last.settings != self.settings, "the target or the options"),
            (last.compiler != self.compiler, "the compiler"),
            (last.rules != self.rules && before.job == function.job, "a rule that it consulted"),
        ];
        let changed: Vec<_> =
            changes.into_iter().filter_map(|(has_changed, what)| has_changed.then_some(what)).collect();
        if changed.is_empty() {
            "its code was no longer in the cache".to_owned()
        } else {
            format!("changed: {}", changed.join("; "))
        }
    }
}
