//! Builds a library of modules for several processors, at a cost that follows the size of the last edit.
//!
//! Three things are tried in turn: an output whose inputs have their old stamps is left alone; so is one whose inputs
//! have their old contents; and of any other, only the functions that neither salsa nor the cache has are compiled.

mod bundle;
mod output;
mod project;
mod stamps;
mod summary;

pub use project::Project;
pub(crate) use project::expand;

use crate::compiler::RuleSet;
use crate::hash::{Key, key_of};
use crate::{Cache, Compiler, Diagnostic, KernelReport, Options, Stage};
use output::{Context, Made, Prepared};
use project::Group;
use rustc_hash::FxHashSet;
use stamps::{Stamp, Stamps};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use summary::Summary;

/// Files are built this many bytes at a time, which bounds the memory that a build takes.
const BATCH_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, Default)]
pub struct BuildReport {
    /// Functions, counted once for each processor.
    pub compiled: usize,
    pub reused: usize,
    /// Files whose contents changed.
    pub written: usize,
    pub errors: Vec<Diagnostic>,
    /// Trouble with the cache, which leaves the outputs right.
    pub warnings: Vec<String>,
    /// With [`Builder::explains`]: the output, the function, and why it was compiled.
    pub explanations: Vec<[String; 3]>,
    /// With [`Builder::reports_kernels`].
    pub kernels: Vec<KernelChange>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct KernelChange {
    /// Such as `gfx900/saxpy`.
    pub output: String,
    #[serde(flatten)]
    pub now: KernelReport,
    /// As the last build had it.
    pub before: Option<KernelReport>,
}

/// Runs builds. One that lives on keeps its functions in memory, and so rebuilds sooner.
#[derive(Default)]
pub struct Builder {
    compiler: Compiler,
    /// It will build again, so memory is better kept than freed.
    pub is_long_lived: bool,
    pub explains: bool,
    pub reports_kernels: bool,
}

impl Builder {
    /// With 0, a thread for each core.
    pub fn with_jobs(count: usize) -> Builder {
        Builder { compiler: Compiler::with_jobs(count), ..Builder::default() }
    }

    /// `progress` is told how many of how many outputs are done.
    pub fn build(&mut self, project: &Project, progress: &(dyn Fn(usize, usize) + Sync)) -> BuildReport {
        let mut report = BuildReport::default();
        if let Err(error) = self.try_build(project, progress, &mut report) {
            report.errors.push(error);
        }
        let mut seen = FxHashSet::default();
        report.errors.retain(|error| seen.insert((error.message.clone(), error.place.clone())));
        report.kernels.sort_by(|a, b| a.output.cmp(&b.output));
        report.warnings.dedup();
        report
    }

    fn try_build(
        &mut self,
        project: &Project,
        progress: &(dyn Fn(usize, usize) + Sync),
        report: &mut BuildReport,
    ) -> Result<(), Diagnostic> {
        if project.processors.is_empty() {
            return Err(
                Diagnostic::new("no processor is named").with_note("give `--mcpu`, or `processors` in ranchero.toml")
            );
        }
        let groups = project.groups(&mut report.errors);
        if groups.is_empty() && report.errors.is_empty() {
            return Err(Diagnostic::new("there is no input to build"));
        }
        let folder = project.cache_dir();
        let cache =
            Cache::open(&folder, project.cache_bytes).map_err(|error| Diagnostic::io("open", &folder, error))?;
        let mut options = project.options.clone();
        for path in &project.rule_paths {
            options.rule_files.push(crate::files::read_rules(path)?);
        }
        let without_rules = Options { rule_files: Vec::new(), ..options.clone() };
        let settings = key_of(&(cache.compiler_key(), without_rules, RuleSet::key_of(&options)));
        let stamps_path = cache.stamps_path(&project.out_dir);
        let last = Stamps::load(&stamps_path);
        let mut context = Context {
            project,
            options,
            last: &last,
            cache: Arc::new(cache),
            settings,
            needs_summary: self.reports_kernels,
        };
        let mut stamps = last.clone();

        let (mut batches, mut bytes) = (Vec::<Vec<&Group>>::new(), BATCH_BYTES);
        for group in &groups {
            match context.unchanged(group) {
                Ok(made) => made
                    .into_iter()
                    .for_each(|made| self.note(made, &context, &FxHashSet::default(), &mut stamps, report)),
                Err(size) => {
                    if bytes >= BATCH_BYTES {
                        bytes = 0;
                        batches.push(Vec::new());
                    }
                    bytes += size;
                    batches.last_mut().into_iter().for_each(|batch| batch.push(group));
                }
            }
        }
        let (done, total) = (AtomicUsize::new(0), batches.iter().flatten().map(|group| group.outputs.len()).sum());
        for (number, batch) in batches.iter().enumerate() {
            if number != 0 || self.is_long_lived {
                self.compiler.free_memory(self.is_long_lived);
            }
            self.build_batch(
                batch,
                &context,
                &|| progress(done.fetch_add(1, Ordering::Relaxed) + 1, total),
                &mut stamps,
                report,
            );
            let (cache, saved) = context.cache.save();
            context.cache = Arc::new(cache);
            report
                .warnings
                .extend(saved.err().map(|error| format!("cannot write to the cache {}: {error}", folder.display())));
        }
        if project.bundle {
            groups.iter().for_each(|group| context.bundle(group, &mut stamps, report));
        }
        if stamps != last
            && let Err(error) = stamps.save(&stamps_path)
        {
            report.warnings.push(format!("cannot write to the cache {}: {error}", folder.display()));
        }
        Ok(())
    }

    fn build_batch(
        &mut self,
        batch: &[&Group],
        context: &Context,
        step: &(dyn Fn() + Sync),
        stamps: &mut Stamps,
        report: &mut BuildReport,
    ) {
        let workers = self.compiler.workers();
        self.compiler.set_cache(context.cache.clone());
        let (mut requests, mut made) = (Vec::new(), Vec::new());
        for (inputs, outputs) in workers.map((), batch, |(), group| context.prepare(group)) {
            stamps.inputs.extend(inputs);
            for prepared in outputs {
                match prepared {
                    Prepared::Done(done) => made.push(done),
                    Prepared::Stale(stale) => {
                        match self.compiler.request(&stale.name, &stale.program, &stale.options) {
                            Ok(request) => requests.push((stale, request)),
                            Err(error) => made.push(Made::failed(stale.name, vec![error])),
                        }
                    }
                }
            }
        }
        made.iter().for_each(|_| step());
        let make = |snapshot: &_, (stale, request): &(_, _)| (context.make(snapshot, stale, *request), step()).0;
        made.extend(workers.map(self.compiler.snapshot(), &requests, make));
        let executed = self.compiler.take_executed();
        let mut compiled: FxHashSet<Key> =
            executed.iter().filter(|it| it.stage == Stage::Compile).filter_map(|it| it.key).collect();
        for made in made {
            // A function that two outputs have was compiled for the first, and reused for the second.
            let own = made.summary.iter().flat_map(|summary| &summary.functions).map(|function| function.job);
            let own = own.filter(|job| compiled.remove(job)).collect();
            self.note(made, context, &own, stamps, report);
        }
    }

    fn note(
        &self,
        made: Made,
        context: &Context,
        compiled: &FxHashSet<Key>,
        stamps: &mut Stamps,
        report: &mut BuildReport,
    ) {
        let Made { name, result, is_rewritten, summary } = made;
        let last = context.last.outputs.get(&name);
        let written = match result {
            Ok(written) => written,
            Err(errors) => {
                last.into_iter().for_each(|last| crate::files::remove_stale(&context.path(&name, &last.extension)));
                return report.errors.extend(errors);
            }
        };
        report.compiled += compiled.len();
        report.reused += written.functions - compiled.len();
        report.written += usize::from(is_rewritten);
        if let Some(summary) = summary.filter(|_| self.explains || self.reports_kernels) {
            let before = last.and_then(|last| Summary::load(&context.cache, last.recipe));
            for function in
                summary.functions.iter().filter(|function| self.explains && compiled.contains(&function.job))
            {
                report.explanations.push([
                    name.clone(),
                    function.name.clone(),
                    summary.explain(function, before.as_ref()),
                ]);
            }
            for now in summary.kernels.into_iter().filter(|_| self.reports_kernels) {
                let before =
                    before.iter().flat_map(|before| &before.kernels).find(|kernel| kernel.name == now.name).cloned();
                report.kernels.push(KernelChange { output: name.clone(), now, before });
            }
        }
        if last != Some(&written) {
            stamps.outputs.insert(name, written);
        }
    }
}

type InputStamps = Vec<(String, (Stamp, Key))>;
