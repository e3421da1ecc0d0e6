//! What the driver asks of a back end, and how options and a module choose one.

mod gcn;
mod r600;

use crate::hash::Key;
use crate::{KernelReport, Options};
use ranchero_frontend::Family;
use ranchero_ir::{Function, Module, Result};
use ranchero_passes::table::{Observer, PassInfo};
use ranchero_rules::{Library, Record, RuleError, RuleFile};
use std::sync::Arc;

/// A back end, set up for one processor, ABI and set of options.
pub trait Backend: Send + Sync {
    /// Stands for all of those settings.
    fn key(&self) -> Key;

    /// The target ID, such as `gfx906:xnack-`.
    fn processor(&self) -> String;

    /// Whether [`OutputKind::Loadable`](crate::OutputKind::Loadable) gives a shared object.
    fn has_loadable_output(&self) -> bool;

    fn passes(&self) -> Vec<PassInfo>;

    /// The built-in rules, after the `extra` ones and without the `disabled` ones.
    fn rules(&self, extra: &[RuleFile], disabled: &[String]) -> std::result::Result<Library, RuleError>;

    /// The functions that get code, in the order of the output.
    fn plan(&self, module: &Module) -> Result<Vec<Task>>;

    /// The part of a task's result on which the code of its callers may depend.
    fn interface(&self, _code: &[u8]) -> Vec<u8> {
        Vec::new()
    }

    /// Joins what the tasks returned, each with the index of its function.
    fn assemble(&self, module: &Module, functions: &[(usize, &[u8])]) -> Result<Assembled>;
}

/// The compilation of one function.
pub struct Task {
    /// These number `Module::functions`.
    pub index: usize,
    pub inlined: Vec<usize>,
    /// The positions of the tasks whose interfaces it needs. They form no cycle, and no long chain.
    pub callees: Vec<usize>,
    /// Stands for all that `run` knows of the rest of the module.
    pub plan_key: Key,
    pub run: Box<Run>,
}

/// Gives the function's code in a form that can be cached, or `None` if the observer stopped it.
pub type Run = dyn Fn(TaskInput, &mut Record, &mut dyn Observer) -> Result<Option<Vec<u8>>> + Send + Sync;

pub struct TaskInput {
    pub func: Function,
    pub inlined: Vec<Arc<Function>>,
    /// One for each of [`Task::callees`]; empty where that gave no code.
    pub interfaces: Vec<Vec<u8>>,
    pub rules: Arc<Library>,
}

pub struct Assembled {
    pub bytes: Vec<u8>,
    pub kernels: Vec<KernelReport>,
}

/// The family that the options ask for, if they do.
pub fn family(options: &Options) -> Option<Family> {
    options
        .architecture
        .as_deref()
        .or(options.triple.as_deref())
        .map(|triple| if triple.starts_with("r600") { Family::R600 } else { Family::Gcn })
}

pub fn choose(options: &Options, module: &Module) -> std::result::Result<Arc<dyn Backend>, String> {
    let triple = options.triple.as_deref().or(module.triple.as_deref()).unwrap_or("amdgcn--");
    let definitions = || module.functions.iter().filter(|function| function.symbol.is_defined);
    let named = options.processor.as_deref().or_else(|| definitions().find_map(|it| it.attributes.get("target-cpu")));
    let processor = named.filter(|name| !matches!(*name, "" | "generic" | "generic-hsa"));
    match options.architecture.as_deref().or(triple.split('-').next()) {
        Some("amdgcn") => Ok(Arc::new(gcn::Gcn::new(triple, processor, options, module)?)),
        Some("r600") => Ok(Arc::new(r600::R600::new(processor, options)?)),
        _ => Err(format!("`{triple}` is not the triple of an AMD GPU; it must begin with `amdgcn` or `r600`")),
    }
}

/// Every processor's name, with its family.
pub fn processors() -> Vec<(&'static str, &'static str)> {
    gcn::processors().map(|name| (name, "amdgcn")).chain(r600::processors().map(|name| (name, "r600"))).collect()
}

fn serialize(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| ranchero_ir::Error::internal(Default::default(), error.to_string()))
}

fn deserialize<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| ranchero_ir::Error::internal(Default::default(), error.to_string()))
}
