//! The salsa database: which stages of which functions must run again.
//!
//! A function has two stages, `lowered` and `compiled`. Both are keyed by content, so moving a function, or
//! having it in two files, runs neither twice; and every processor of a family shares the first.

use super::observer::{Inspector, Observed};
use super::program::{FunctionText, Program};
use crate::backend::{Backend, Task, TaskInput};
use crate::cache::Cache;
use crate::fault::contain;
use crate::hash::{Key, key_of};
use crate::Options;
use ranchero_ir::{Error, Function, Result};
use std::sync::{Arc, Mutex};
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
    pub(crate) key: Key,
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
        self.log.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).push(executed);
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
    let mut known: Vec<Option<FunctionText>> = vec![None; program.module().functions.len()];
    let place = |task: Task| {
        let indices: Vec<_> = [task.index].into_iter().chain(task.inlined.iter().copied()).collect();
        let text = |&index: &usize| known[index].get_or_insert_with(|| program.function_text(index)).clone();
        let texts: Vec<_> = indices.iter().map(text).collect();
        let bodies: Vec<_> = texts.iter().map(|text| Body::new(db, text.clone())).collect();
        PlacedJob { job: Job::new(db, configuration, SharedTask(Arc::new(task)), bodies), indices, texts }
    };
    match contain(|| configuration.backend(db).plan(program.module())) {
        Ok(tasks) => Jobs { jobs: tasks.into_iter().map(place).collect(), error: None },
        Err(error) => Jobs { jobs: Vec::new(), error: Some(error) },
    }
}

pub struct Lowered {
    func: Result<Arc<Function>>,
    time: std::time::Duration,
}

#[salsa::tracked(no_eq, lru = 256)]
fn lowered<'db>(db: &'db dyn Db, body: Body<'db>) -> Lowered {
    let (text, started) = (body.text(db), Instant::now());
    db.record(Executed { function: text.name().to_owned(), stage: Stage::Lower, key: text.key });
    Lowered { func: text.lower().map(Arc::new), time: started.elapsed() }
}

pub struct Compiled {
    /// `None` where the options stopped the passes.
    pub code: std::result::Result<Option<Vec<u8>>, Failure>,
    pub observed: Observed,
}

#[derive(Clone)]
pub struct Failure {
    pub error: Error,
    /// The position, among the job's bodies, of the one in whose text the error is located.
    pub body: usize,
}

impl<'db> Job<'db> {
    pub fn key(self, db: &'db dyn Db) -> Key {
        let texts: Vec<_> = self.bodies(db).iter().map(|body| body.text(db).key).collect();
        key_of(&(self.configuration(db).key(db), self.task(db).0.plan_key, texts))
    }

    /// Runs the passes on the lowered bodies.
    pub fn run(self, db: &'db dyn Db, name: &str, bodies: impl Iterator<Item = Result<Arc<Function>>>) -> Compiled {
        let mut inspector = Inspector::new(self.configuration(db).options(db), name);
        let bodies = bodies.enumerate().map(|(body, func)| func.map_err(|error| Failure { error, body }));
        let code = bodies.collect::<std::result::Result<Vec<_>, _>>().and_then(|mut inlined| {
            let func = Arc::unwrap_or_clone(inlined.remove(0));
            let run = || (self.task(db).0.run)(TaskInput { func, inlined }, &mut inspector);
            contain(run).map_err(|error| Failure { error, body: 0 })
        });
        Compiled { code, observed: inspector.observed }
    }
}

#[salsa::tracked(no_eq)]
pub fn compiled<'db>(db: &'db dyn Db, job: Job<'db>) -> Compiled {
    let (key, bodies) = (job.key(db), job.bodies(db));
    let name = bodies[0].text(db).name();
    let record = |stage| db.record(Executed { function: name.to_owned(), stage, key });
    if let Some(code) = db.cache().and_then(|cache| cache.find(key, Some)) {
        record(Stage::Load);
        return Compiled { code: Ok(Some(code)), observed: Observed::default() };
    }
    record(Stage::Compile);
    let mut compiled = job.run(db, name, bodies.iter().map(|&body| lowered(db, body).func.clone()));
    if job.configuration(db).options(db).inspection.time_passes {
        compiled.observed.times.insert(0, ("(parse and lower)", lowered(db, bodies[0]).time));
    }
    if let (Some(cache), Ok(Some(code))) = (db.cache(), &compiled.code) {
        cache.insert(key, code.clone());
    }
    compiled
}
