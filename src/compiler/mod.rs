//! The compiler as a long-lived object: text in, bytes out, and no function compiled twice.

mod constructors;
mod link;
mod observer;
mod program;
mod queries;
mod rule_set;

pub(crate) use program::{File, Program};
pub use queries::{Executed, Stage};
pub(crate) use rule_set::RuleSet;

use crate::backend::{self, Assembled};
use crate::cache::Cache;
use crate::fault::contain;
use crate::hash::{Key, key_of};
use crate::{Diagnostic, Diagnostics, Options};
use queries::{Compiled, Configuration, Database, Failure, Jobs, PlacedJob, ProgramInput};
use ranchero_passes::table::Need;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use salsa::{Database as _, Setter};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

const THREAD_STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub kernels: Vec<KernelReport>,
    /// What [`Inspection::print_after`](crate::Inspection::print_after) asked for.
    pub dumps: String,
    /// With [`Inspection::time_passes`](crate::Inspection::time_passes), each step's time over all functions.
    pub times: Vec<(&'static str, Duration)>,
    /// With [`Inspection::trace_rules`](crate::Inspection::trace_rules), each rule's name each time that it fired.
    pub fired_rules: Vec<String>,
}

/// What a kernel or shader needs, with its callees.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelReport {
    pub name: String,
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    /// Waves on a SIMD.
    pub occupancy: u32,
    pub code_bytes: u32,
}

/// A failed compilation, with the dumps that were made before it failed.
pub(crate) struct Failed {
    pub diagnostics: Diagnostics,
    pub dumps: String,
}

impl From<Diagnostic> for Failed {
    fn from(diagnostic: Diagnostic) -> Self {
        Failed { diagnostics: diagnostic.into(), dumps: String::new() }
    }
}

/// Compiles modules, and remembers every function for as long as it lives.
#[derive(Default)]
pub struct Compiler {
    db: Database,
    programs: FxHashMap<String, ProgramInput>,
    configurations: FxHashMap<Key, Configuration>,
    workers: Arc<Workers>,
    dumps_of_failure: String,
}

/// Threads, which start only when there is work for more than one.
#[derive(Default)]
pub(crate) struct Workers {
    /// Zero is one for each core.
    count: usize,
    pool: OnceLock<Option<rayon::ThreadPool>>,
}

impl Workers {
    /// Each thread works on its own clone of `state`. The results keep the items' order.
    pub fn map<S: Clone + Send, T: Sync, R: Send>(
        &self,
        state: S,
        items: &[T],
        work: impl Fn(&S, &T) -> R + Send + Sync,
    ) -> Vec<R> {
        let start =
            || rayon::ThreadPoolBuilder::new().num_threads(self.count).stack_size(THREAD_STACK_BYTES).build().ok();
        let pool = (self.count != 1 && items.len() > 1).then(|| self.pool.get_or_init(start).as_ref()).flatten();
        match pool {
            Some(pool) => {
                pool.install(|| items.par_iter().with_max_len(1).map_with(state, |state, it| work(state, it)).collect())
            }
            None => items.iter().map(|item| work(&state, item)).collect(),
        }
    }
}

/// A program and a configuration, both known to the database.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    input: ProgramInput,
    configuration: Configuration,
    /// The database has an earlier text of that name, whose functions these will be compared with.
    is_revised: bool,
}

/// A view of the database for one thread.
#[derive(Clone)]
pub(crate) struct Snapshot {
    db: Database,
    workers: Arc<Workers>,
}

/// The hashes of what a function's code was made from, to tell afterwards which of them changed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ingredients {
    pub name: String,
    pub job: Key,
    pub text: Key,
    pub spelling: Key,
    pub inlined: Key,
    pub plan: Key,
}

impl Compiler {
    /// A compiler that uses every core.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// With 1 it starts no thread, and with 0 one for each core. The output is the same.
    pub fn with_jobs(count: usize) -> Compiler {
        Compiler { workers: Arc::new(Workers { count, pool: OnceLock::new() }), ..Compiler::default() }
    }

    /// Compiles the LLVM IR in `text`. `name` stands for it in diagnostics, and a later text of that name replaces it.
    pub fn compile(&mut self, name: &str, text: impl Into<String>, options: &Options) -> Result<Output, Diagnostics> {
        self.link([(name, text.into())], options)
    }

    /// Compiles named texts into one output, with calls between them.
    pub fn link<'a>(
        &mut self,
        texts: impl IntoIterator<Item = (&'a str, String)>,
        options: &Options,
    ) -> Result<Output, Diagnostics> {
        self.take_executed();
        self.dumps_of_failure.clear();
        let started = Instant::now();
        let files = texts
            .into_iter()
            .map(|(name, text)| File::read(name, text.into(), options))
            .collect::<Result<Vec<_>, _>>()?;
        let name = files.first().ok_or_else(|| Diagnostic::new("there is nothing to compile"))?.name.clone();
        let program = Arc::new(Program::new(files, options)?);
        let reading = started.elapsed();
        let request = self.request(&name, &program, options)?;
        let mut output = self.snapshot().answer(request, &[]).map_err(|failed| {
            self.dumps_of_failure = failed.dumps;
            failed.diagnostics
        })?;
        if options.inspection.time_passes {
            output.times.insert(0, ("(read the module)", reading));
        }
        Ok(output)
    }

    /// The passes that can be skipped for this module's target, each once and in order.
    pub fn optional_passes(name: &str, text: &str, options: &Options) -> Result<Vec<&'static str>, Diagnostic> {
        let file = File::read(name, Arc::new(text.to_owned()), options)?;
        let passes = backend::choose(options, file.source.module()).map_err(Diagnostic::new)?.passes();
        let mut seen = FxHashSet::default();
        Ok(passes
            .iter()
            .filter(|pass| pass.need == Need::Optional && seen.insert(pass.name))
            .map(|pass| pass.name)
            .collect())
    }

    /// What was printed of the functions before the last compilation failed.
    pub fn dumps_of_failure(&self) -> &str {
        &self.dumps_of_failure
    }

    /// The stages that ran in the last compilation, sorted. All others were reused.
    pub fn take_executed(&mut self) -> Vec<Executed> {
        let mut executed = std::mem::take(&mut *queries::lock(&self.db.log));
        executed.sort();
        executed
    }

    pub(crate) fn set_cache(&mut self, cache: Arc<Cache>) {
        self.db.cache = Some(cache);
    }

    pub(crate) fn workers(&self) -> Arc<Workers> {
        self.workers.clone()
    }

    /// Frees what is cheap to make again or, if it is not to be `kept`, everything.
    pub(crate) fn free_memory(&mut self, kept: bool) {
        if kept {
            return self.db.trigger_lru_eviction();
        }
        let cache = self.db.cache.take();
        *self = Compiler { workers: self.workers(), ..Compiler::default() };
        self.db.cache = cache;
    }

    /// Makes `program` the one that `name` stands for.
    pub(crate) fn request(
        &mut self,
        name: &str,
        program: &Arc<Program>,
        options: &Options,
    ) -> Result<Request, Diagnostic> {
        let backend = backend::choose(options, program.module()).map_err(Diagnostic::new)?;
        observer::check_pass_names(options, || backend.passes())?;
        let build = self.db.cache.as_ref().map(|cache| cache.compiler_key());
        let key = key_of(&(backend.key(), &options.skipped_passes, &options.inspection, build));
        let configuration = match self.configurations.entry(key) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(free) => {
                let rules = RuleSet::new(&*backend, options)?;
                *free.insert(Configuration::make(&self.db, backend.clone(), options.clone(), key, rules))
            }
        };
        if configuration.rule_set(&self.db).key != RuleSet::key_of(options) {
            configuration.replace_rules(&mut self.db, RuleSet::new(&*backend, options)?);
        }
        let input =
            *self.programs.entry(name.to_owned()).or_insert_with(|| ProgramInput::new(&self.db, program.clone()));
        let is_revised = !Arc::ptr_eq(input.program(&self.db), program);
        if is_revised {
            input.set_program(&mut self.db).to(program.clone());
        }
        Ok(Request { input, configuration, is_revised })
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot { db: self.db.clone(), workers: self.workers() }
    }
}

impl Snapshot {
    pub fn backend(&self, request: Request) -> &dyn backend::Backend {
        &**request.configuration.backend(&self.db)
    }

    pub fn ingredients(&self, request: Request) -> Vec<Ingredients> {
        let describe = |PlacedJob { job, texts, .. }: &PlacedJob| Ingredients {
            name: texts[0].name().to_owned(),
            job: job.settled(&self.db).key(&self.db),
            text: texts[0].key(),
            spelling: texts[0].spelling(),
            inlined: key_of(&texts[1..].iter().map(|text| text.key()).collect::<Vec<_>>()),
            plan: key_of(&(job.task(&self.db).0.plan_key, job.settled(&self.db).interfaces(&self.db))),
        };
        queries::jobs(&self.db, request.input, request.configuration).jobs.iter().map(describe).collect()
    }

    /// Functions that are not written as `before` start first, so that the others are found while they compile.
    pub fn answer(&self, request: Request, before: &[Ingredients]) -> Result<Output, Failed> {
        let (db, Request { input, configuration, is_revised }) = (&self.db, request);
        let (program, inspection) = (input.program(db), &configuration.options(db).inspection);
        let started = Instant::now();
        if db.cache.is_some() && (is_revised || before.is_empty()) {
            program.hash_functions(&self.workers);
        }
        let Jobs { jobs, error } = queries::jobs(db, input, configuration);
        if let Some(error) = error {
            return Err(program.diagnose(error).into());
        }
        let mut output = Output { times: vec![("(plan the module)", started.elapsed())], ..Output::default() };
        let known: FxHashSet<Key> = before.iter().map(|function| function.spelling).collect();
        let is_known = |text: &program::FunctionText| !known.is_empty() && known.contains(&text.spelling());
        let mut order: Vec<_> = jobs.iter().collect();
        order.sort_by_cached_key(|placed| (is_known(&placed.texts[0]), Reverse(placed.texts[0].written().len())));
        self.workers.map(db.clone(), &order, |db, placed| _ = queries::compiled(db, placed.job.settled(db)));

        let (mut functions, mut diagnostics) = (Vec::new(), Vec::new());
        for placed in jobs {
            let compiled = queries::compiled(db, placed.job.settled(db));
            output.dumps.push_str(&compiled.observed.dumps);
            output.fired_rules.extend_from_slice(&compiled.observed.fired);
            output.bytes.extend(compiled.observed.stopped.bytes());
            for &(name, time) in &compiled.observed.times {
                match output.times.iter_mut().find(|(other, _)| *other == name) {
                    Some((_, sum)) => *sum += time,
                    None => output.times.push((name, time)),
                }
            }
            match &compiled.code {
                Ok(code) => functions.extend(code.as_deref().map(|code| (placed.indices[0], code))),
                Err(failure) => {
                    let diagnostic = self.diagnose(request, placed, compiled, failure);
                    diagnostics.extend((!diagnostics.contains(&diagnostic)).then_some(diagnostic));
                }
            }
        }
        if !diagnostics.is_empty() {
            return Err(Failed { diagnostics: Diagnostics(diagnostics), dumps: output.dumps });
        }
        if inspection.stop_after.is_none() {
            let started = Instant::now();
            let assembled = contain(|| self.backend(request).assemble(program.module(), &functions));
            Assembled { bytes: output.bytes, kernels: output.kernels } =
                assembled.map_err(|error| program.diagnose(&error))?;
            output.times.push(("(assemble the module)", started.elapsed()));
        }
        output.times.retain(|_| inspection.time_passes);
        Ok(output)
    }

    fn diagnose(&self, request: Request, placed: &PlacedJob, compiled: &Compiled, failure: &Failure) -> Diagnostic {
        let (db, name) = (&self.db, placed.texts[0].name());
        let program = request.input.program(db);
        // The failure may be remembered from a text with other comments and spaces, so with other locations.
        let job = placed.job.settled(db);
        let is_current = job.bodies(db).iter().zip(&placed.texts).all(|(body, text)| body.text(db).is(text));
        let again = (!is_current).then(|| job.run(db, name, placed.texts.iter().map(|it| it.lower().map(Arc::new))));
        let Failure { error, body } = again.and_then(|again| again.code.err()).unwrap_or_else(|| failure.clone());
        let diagnostic = program.diagnose_in(placed.indices[body], &error);
        let (pass, processor) = (compiled.observed.pass, self.backend(request).processor());
        if !error.is_internal {
            let context = (!pass.is_empty()).then(|| format!("while compiling `{name}` for {processor}"));
            return Diagnostic { notes: context.into_iter().collect(), ..diagnostic };
        }
        let stage = if pass.is_empty() { "the front end".to_owned() } else { format!("the pass `{pass}`") };
        let arguments = request.configuration.options(db).to_arguments(&processor);
        let command = format!("ranchero compile {} {arguments} -verify-machineinstrs -o -", shell_word(program.name()));
        let notes =
            vec![format!("ranchero is at fault, in {stage} on `{name}`"), format!("to reproduce it: {command}")];
        Diagnostic { notes, ..diagnostic }
    }
}

fn shell_word(text: &str) -> std::borrow::Cow<'_, str> {
    shlex::try_quote(text).unwrap_or_default()
}
