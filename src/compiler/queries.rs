//! The salsa database: which stages of which functions must run again.
//!
//! A function has two stages, `lowered` and `compiled`. Both are keyed by content, so moving a function, or
//! having it in two files, runs neither twice; and every processor of a family shares the first.

use super::observer::{Inspector, Observed};
use super::program::{FunctionText, Program};
use super::rule_set::RuleSet;
use crate::Options;
use crate::backend::{Backend, Task, TaskInput};
use crate::cache::Cache;
use crate::fault::contain;
use crate::hash::{Key, key_of};
use ranchero_ir::{Error, Function, Result};
use ranchero_rules::Record;
use rustc_hash::FxHashMap;
use salsa::Setter;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

#[salsa::db]
#[derive(Clone, Default)]
pub struct Database {
    storage: salsa::Storage<Self>,
    pub cache: Option<Arc<Cache>>,
    /// The stages that ran since this was last emptied.
    pub log: Arc<Mutex<Vec<Executed>>>,
}

/// One run of one stage.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Executed {
    pub function: String,
    pub stage: Stage,
    /// The job's, where there is a cache.
    pub(crate) key: Option<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// The function's text was parsed and checked.
    Lower,
    /// The passes ran.
    Compile,
    /// The code came from the cache.
    Load,
}

#[salsa::db]
pub trait Db: salsa::Database {
    fn cache(&self) -> Option<&Cache>;

    fn record(&self, executed: Executed);
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn cache(&self) -> Option<&Cache> {
        self.cache.as_deref()
    }

    fn record(&self, executed: Executed) {
        lock(&self.log).push(executed);
    }
}

#[salsa::input]
pub struct ProgramInput {
    pub program: Arc<Program>,
}

/// A back end and the options that it was made from.
#[salsa::input]
pub struct Configuration {
    pub backend: Arc<dyn Backend>,
    pub options: Options,
    /// Stands for the settings and the compiler's build.
    #[returns(copy)]
    pub key: Key,
    /// Never set again: what depends on the rules does so through the buckets that it consulted.
    pub rules: Arc<Mutex<TrackedRules>>,
}

pub struct TrackedRules {
    pub set: Arc<RuleSet>,
    buckets: FxHashMap<u32, Bucket>,
}

/// The rules of one phase and root operation, which may be none.
#[salsa::input]
struct Bucket {
    #[returns(copy)]
    edits: u32,
}

impl Configuration {
    pub fn make(db: &Database, backend: Arc<dyn Backend>, options: Options, key: Key, set: RuleSet) -> Configuration {
        let rules = Arc::new(Mutex::new(TrackedRules { set: Arc::new(set), buckets: FxHashMap::default() }));
        Configuration::new(db, backend, options, key, rules)
    }

    pub fn rule_set(self, db: &dyn Db) -> Arc<RuleSet> {
        lock(self.rules(db)).set.clone()
    }

    /// Marks as edited only the buckets that differ.
    pub fn replace_rules(self, db: &mut Database, set: RuleSet) {
        let tracked = self.rules(db).clone();
        let TrackedRules { set: current, buckets } = &mut *lock(&tracked);
        for (_, bucket) in
            buckets.iter().filter(|(id, _)| current.key_of_buckets(&[**id]) != set.key_of_buckets(&[**id]))
        {
            let edits = bucket.edits(db) + 1;
            bucket.set_edits(db).to(edits);
        }
        *current = Arc::new(set);
    }

    fn depend_on_buckets(self, db: &dyn Db, consulted: &[u32]) {
        let buckets = &mut lock(self.rules(db)).buckets;
        consulted.iter().for_each(|&id| _ = buckets.entry(id).or_insert_with(|| Bucket::new(db, 0)).edits(db));
    }
}

/// Nothing that these locks guard is left half changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[salsa::interned]
pub struct Body<'db> {
    pub text: FunctionText,
}

/// Tasks are equal where their plans are.
#[derive(Clone)]
pub struct SharedTask(pub Arc<Task>);

impl PartialEq for SharedTask {
    fn eq(&self, other: &Self) -> bool {
        self.0.plan_key == other.0.plan_key
    }
}

impl Eq for SharedTask {}

impl std::hash::Hash for SharedTask {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.plan_key.hash(state);
    }
}

/// All that decides one function's code, apart from the rules.
#[salsa::interned]
pub struct Job<'db> {
    #[returns(copy)]
    pub configuration: Configuration,
    pub task: SharedTask,
    /// The function, then those that are inlined into it.
    pub bodies: Vec<Body<'db>>,
    /// A job as planned names its callees' jobs, and a settled one has their interfaces instead.
    callees: Vec<Job<'db>>,
    pub interfaces: Vec<Vec<u8>>,
}

impl<'db> Job<'db> {
    /// Compiles the callees. An edit to one that leaves its interface alone then leads to the same job as before.
    pub fn settled(self, db: &'db dyn Db) -> Job<'db> {
        if self.callees(db).is_empty() { self } else { with_interfaces(db, self) }
    }
}

#[salsa::tracked(returns(copy))]
fn with_interfaces<'db>(db: &'db dyn Db, job: Job<'db>) -> Job<'db> {
    let interface = |callee: &Job<'db>| match &compiled(db, callee.settled(db)).code {
        Ok(Some(code)) => job.configuration(db).backend(db).interface(code),
        _ => Vec::new(),
    };
    let interfaces: Vec<_> = job.callees(db).iter().map(interface).collect();
    Job::new(db, job.configuration(db), job.task(db).clone(), job.bodies(db).clone(), Vec::new(), interfaces)
}

/// A job, with the places of its functions in this module.
#[derive(Clone, salsa::SalsaValue)]
pub struct PlacedJob<'db> {
    pub job: Job<'db>,
    pub indices: Vec<usize>,
    pub texts: Vec<FunctionText>,
}

/// The module's plan: a job for each function that gets code.
#[derive(salsa::SalsaValue)]
pub struct Jobs<'db> {
    pub jobs: Vec<PlacedJob<'db>>,
    pub error: Option<Error>,
}

#[salsa::tracked(no_eq)]
pub fn jobs<'db>(db: &'db dyn Db, input: ProgramInput, configuration: Configuration) -> Jobs<'db> {
    let program = input.program(db);
    let tasks: Vec<_> = match contain(|| configuration.backend(db).plan(program.module())) {
        Ok(tasks) => tasks.into_iter().map(Arc::new).collect(),
        Err(error) => return Jobs { jobs: Vec::new(), error: Some(error) },
    };
    let mut jobs: Vec<Option<PlacedJob>> = vec![None; tasks.len()];
    let mut waiting: Vec<_> = (0..tasks.len()).collect();
    while !waiting.is_empty() {
        waiting.retain(|&position| {
            let task = &tasks[position];
            let callees = task.callees.iter().map(|&callee| Some(jobs[callee].as_ref()?.job));
            let Some(callees) = callees.collect::<Option<Vec<_>>>() else { return true };
            let indices: Vec<_> = [task.index].into_iter().chain(task.inlined.iter().copied()).collect();
            let texts: Vec<_> = indices.iter().map(|&index| program.function_text(index)).collect();
            let bodies: Vec<_> = texts.iter().map(|text| Body::new(db, text.clone())).collect();
            let job = Job::new(db, configuration, SharedTask(task.clone()), bodies, callees, Vec::new());
            jobs[position] = Some(PlacedJob { job, indices, texts });
            false
        });
    }
    Jobs { jobs: jobs.into_iter().flatten().collect(), error: None }
}

pub struct Lowered {
    func: Result<Arc<Function>>,
    time: std::time::Duration,
}

#[salsa::tracked(no_eq, lru = 256)]
fn lowered<'db>(db: &'db dyn Db, body: Body<'db>) -> Lowered {
    let (text, started) = (body.text(db), Instant::now());
    db.record(Executed { function: text.name().to_owned(), stage: Stage::Lower, key: None });
    Lowered { func: text.lower().map(Arc::new), time: started.elapsed() }
}

pub struct Compiled {
    /// `None` where the options stopped the passes.
    pub code: std::result::Result<Option<Vec<u8>>, Failure>,
    pub observed: Observed,
    consulted: Vec<u32>,
}

/// A function in the cache. It is right for the same rules, and for any with the same in the buckets that it consulted.
#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    rules: Key,
    consulted: Vec<u32>,
    consulted_rules: Key,
    #[serde(with = "serde_bytes")]
    code: &'a [u8],
}

#[derive(Clone)]
pub struct Failure {
    pub error: Error,
    /// The position, among the job's bodies, of the one in whose text the error is located.
    pub body: usize,
}

impl<'db> Job<'db> {
    pub fn key(self, db: &'db dyn Db) -> Key {
        let texts: Vec<_> = self.bodies(db).iter().map(|body| body.text(db).key()).collect();
        key_of(&(self.configuration(db).key(db), self.task(db).0.plan_key, texts, self.interfaces(db)))
    }

    /// Runs the passes on the lowered bodies.
    pub fn run(self, db: &'db dyn Db, name: &str, bodies: impl Iterator<Item = Result<Arc<Function>>>) -> Compiled {
        let (options, rules) =
            (self.configuration(db).options(db), self.configuration(db).rule_set(db).library.clone());
        let (mut inspector, mut record) = (Inspector::new(options, name), Record::default());
        record.fired = options.inspection.trace_rules.then(Vec::new);
        let bodies = bodies.enumerate().map(|(body, func)| func.map_err(|error| Failure { error, body }));
        let code = bodies.collect::<std::result::Result<Vec<_>, _>>().and_then(|mut inlined| {
            let func = Arc::unwrap_or_clone(inlined.remove(0));
            let input = TaskInput { func, inlined, interfaces: self.interfaces(db).clone(), rules: rules.clone() };
            let run = || (self.task(db).0.run)(input, &mut record, &mut inspector);
            contain(run).map_err(|error| Failure { error, body: 0 })
        });
        inspector.observed.fired = record.fired.iter().flatten().map(|&rule| rules.name(rule).to_owned()).collect();
        Compiled { code, observed: inspector.observed, consulted: record.consulted().map(|id| id.0).collect() }
    }
}

#[salsa::tracked(no_eq)]
pub fn compiled<'db>(db: &'db dyn Db, job: Job<'db>) -> Compiled {
    let (cached, bodies) = (db.cache().map(|cache| (cache, job.key(db))), job.bodies(db));
    let name = bodies[0].text(db).name();
    let record = |stage| db.record(Executed { function: name.to_owned(), stage, key: cached.map(|(_, key)| key) });
    let (configuration, rules) = (job.configuration(db), job.configuration(db).rule_set(db));
    let accept = |bytes: Vec<u8>| {
        let entry: Entry = postcard::from_bytes(&bytes).ok()?;
        let holds = entry.rules == rules.key || entry.consulted_rules == rules.key_of_buckets(&entry.consulted);
        holds.then(|| Compiled {
            code: Ok(Some(entry.code.to_vec())),
            observed: Observed::default(),
            consulted: entry.consulted,
        })
    };
    if let Some(compiled) = cached.and_then(|(cache, key)| cache.find(key, accept)) {
        record(Stage::Load);
        configuration.depend_on_buckets(db, &compiled.consulted);
        return compiled;
    }
    record(Stage::Compile);
    let mut compiled = job.run(db, name, bodies.iter().map(|&body| lowered(db, body).func.clone()));
    configuration.depend_on_buckets(db, &compiled.consulted);
    if configuration.options(db).inspection.time_passes {
        compiled.observed.times.insert(0, ("(parse and lower)", lowered(db, bodies[0]).time));
    }
    if let (Some((cache, key)), Ok(Some(code))) = (cached, &compiled.code) {
        let (consulted, consulted_rules) = (compiled.consulted.clone(), rules.key_of_buckets(&compiled.consulted));
        let entry = postcard::to_stdvec(&Entry { rules: rules.key, consulted, consulted_rules, code });
        entry.into_iter().for_each(|entry| cache.insert(key, entry));
    }
    compiled
}
