//! What rules do to a whole library: how often each fires, and which kernels new ones help or hurt.
//!
//! The code without the new rules is cached with the shapes of the instructions that rules were tried on. A function
//! in which no shape fits a new rule's pattern is not compiled again, and a file with none is not even parsed.

use super::bench::{Bench, Loaded, Run};
use crate::golden::function_bodies;
use crate::hash::{Key, key_of, key_of_bytes};
use crate::{Cache, Compiler, DEFAULT_CACHE_BYTES, Diagnostic, KernelReport, Options, RuleFile, files};
use ranchero_rules::rule::{Rule, Step, helper_index};
use ranchero_rules::{BucketId, Library, Trace};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub struct RuleUse {
    pub fired: u64,
    pub tried: u64,
    pub time: Duration,
}

/// By name, every rule that the inputs' processors can use.
pub fn rule_stats(inputs: &[PathBuf], options: &Options, jobs: usize) -> Result<BTreeMap<String, RuleUse>, Diagnostic> {
    let bench = Bench::new(options);
    let survey = |path: &PathBuf| {
        let loaded = bench.load(&path.to_string_lossy(), files::read_text(path)?.into())?;
        let library = bench.library(&*loaded.backend)?;
        let mut uses = vec![RuleUse::default(); library.rules().len()];
        let mut timed = Trace::default();
        timed.effort.resize(uses.len(), Default::default());
        for Run { trace, .. } in bench.run_all(&loaded, timed)? {
            trace.firings.iter().for_each(|&(rule, _)| uses[rule as usize].fired += 1);
            for (own, &(tried, time)) in uses.iter_mut().zip(&trace.effort) {
                (own.tried, own.time) = (own.tried + u64::from(tried), own.time + time);
            }
        }
        Ok::<_, Diagnostic>((library, uses))
    };
    let (mut stats, mut seen) = (BTreeMap::<String, RuleUse>::new(), Vec::new());
    for result in Compiler::with_jobs(jobs).workers().map((), inputs, |(), path| survey(path)) {
        let (library, uses) = result?;
        if !seen.iter().any(|other| Arc::ptr_eq(other, &library)) {
            let usable = library.compile_all().map_err(super::diagnose)?;
            usable.iter().for_each(|rule| _ = stats.entry(library.name(rule.source).to_owned()).or_default());
            seen.push(library.clone());
        }
        for (rule, own) in (0..).zip(uses) {
            if let Some(sum) = stats.get_mut(library.name(rule)) {
                *sum =
                    RuleUse { fired: sum.fired + own.fired, tried: sum.tried + own.tried, time: sum.time + own.time };
            }
        }
    }
    Ok(stats)
}

/// One side of a comparison. Only a kernel or a shader has a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionCode {
    pub name: String,
    pub assembly: String,
    pub report: Option<KernelReport>,
}

impl FunctionCode {
    pub fn instruction_count(&self) -> u32 {
        self.assembly.lines().filter(|line| line.starts_with(' ')).count() as u32
    }
}

#[derive(Clone, Debug, Default)]
pub struct Impact {
    pub functions: usize,
    /// How many of them had to be compiled with the new rules.
    pub recompiled: usize,
    /// For each new rule, how often it fired, and in how many functions.
    pub firings: BTreeMap<String, (usize, usize)>,
    /// The file, and a function's code before and after.
    pub changes: Vec<(String, [FunctionCode; 2])>,
}

/// Enough to tell which of a file's functions a rule can touch.
#[derive(Serialize, Deserialize)]
struct Outline {
    triple: String,
    processor: String,
    shapes: Vec<Vec<(u32, u64)>>,
}

struct Comparison<'a> {
    benches: [Bench; 2],
    cache: Option<Cache>,
    new_files: &'a [RuleFile],
}

/// Compares the inputs' code without and with the `new` rules. `cache` is the folder for the former.
pub fn impact(
    new: &[RuleFile],
    inputs: &[PathBuf],
    options: &Options,
    cache: Option<&Path>,
    jobs: usize,
) -> Result<Impact, Diagnostic> {
    let with = Options { rule_files: [new, &options.rule_files].concat(), ..options.clone() };
    let cache = cache.and_then(|folder| Cache::open(folder, DEFAULT_CACHE_BYTES).ok());
    let comparison = Comparison { benches: [Bench::new(options), Bench::new(&with)], cache, new_files: new };
    let parts = Compiler::with_jobs(jobs).workers().map((), inputs, |(), path| comparison.file(path));
    // What cannot be cached is only compiled again.
    _ = comparison.cache.map(|cache| cache.save());
    let mut whole = Impact::default();
    for part in parts {
        let Impact { functions, recompiled, firings, changes } = part?;
        (whole.functions, whole.recompiled) = (whole.functions + functions, whole.recompiled + recompiled);
        for (name, (times, places)) in firings {
            let sum = whole.firings.entry(name).or_default();
            *sum = (sum.0 + times, sum.1 + places);
        }
        whole.changes.extend(changes);
    }
    Ok(whole)
}

fn can_touch(library: &Library, rule: &Rule, shapes: &[(u32, u64)]) -> bool {
    let phase = library.rules()[rule.source as usize].phase;
    match rule.steps.first() {
        Some(&Step::Node { op, .. }) if helper_index(op).is_none() => {
            let bucket = BucketId::new(phase, Some(op)).0;
            shapes.iter().any(|&(own, operands)| own == bucket && rule.operand_ops & !operands == 0)
        }
        _ => true,
    }
}

impl Comparison<'_> {
    fn find<T: serde::de::DeserializeOwned>(&self, key: Key) -> Option<T> {
        self.cache.as_ref()?.find(key, |bytes| postcard::from_bytes(&bytes).ok())
    }

    fn keep(&self, key: Key, value: &impl Serialize) {
        self.cache.iter().zip(postcard::to_stdvec(value)).for_each(|(cache, bytes)| cache.insert(key, bytes));
    }

    fn baseline(&self, loaded: &Loaded, key: Key) -> Result<(Outline, Vec<ByteBuf>), Diagnostic> {
        let (mut shapes, mut codes) = (Vec::new(), Vec::new());
        let mut trace = Trace::default();
        trace.shapes = Some(Default::default());
        for Run { code, trace } in self.benches[0].run_all(loaded, trace)? {
            shapes.push(trace.shapes.into_iter().flatten().map(|(bucket, operands)| (bucket.0, operands)).collect());
            codes.push(ByteBuf::from(code));
        }
        let triple = loaded.program.module().triple.as_deref().unwrap_or("amdgcn--").to_owned();
        let outline = Outline { triple, processor: loaded.backend.processor(), shapes };
        self.keep(key, &outline);
        self.keep(key + 1, &codes);
        Ok((outline, codes))
    }

    /// The rules with the new ones, and those compiled. It takes no more of the module than its outline has.
    fn new_rules(&self, outline: &Outline) -> Result<(Arc<Library>, Vec<Rule>), Diagnostic> {
        let options = &self.benches[1].options;
        let triple = options.triple.clone().or(Some(outline.triple.clone()));
        let options = Options { triple, processor: Some(outline.processor.clone()), ..options.clone() };
        let library = self.benches[1]
            .library(&*crate::backend::choose(&options, &Default::default()).map_err(Diagnostic::new)?)?;
        let mut rules = Vec::new();
        for (source, _) in (0..).zip(library.rules()).take_while(|(_, source)| source.file < self.new_files.len()) {
            library.compile(source, None, &mut rules).map_err(super::diagnose)?;
        }
        Ok((library, rules))
    }

    fn file(&self, path: &Path) -> Result<Impact, Diagnostic> {
        let (name, text) = (path.to_string_lossy(), Arc::new(files::read_text(path)?));
        let build = self.cache.as_ref().map(Cache::compiler_key);
        let key = key_of(&("impact", build, &self.benches[0].options, key_of_bytes(text.as_bytes()))) & !1;
        let load = || self.benches[0].load(&name, text.clone());
        let (outline, mut known) = match self.find::<Outline>(key) {
            Some(outline) => (outline, None),
            None => load().and_then(|loaded| {
                self.baseline(&loaded, key).map(|(outline, codes)| (outline, Some((loaded, Some(codes)))))
            })?,
        };
        let (library, rules) = self.new_rules(&outline)?;
        let touched = (0..outline.shapes.len())
            .filter(|&at| rules.iter().any(|rule| can_touch(&library, rule, &outline.shapes[at])));
        let firings = rules.iter().map(|rule| (library.name(rule.source).to_owned(), (0, 0))).collect();
        let (mut impact, mut changed) =
            (Impact { functions: outline.shapes.len(), firings, ..Impact::default() }, BTreeMap::new());
        for at in touched {
            let (loaded, _) = match &mut known {
                Some(known) => known,
                None => known.insert((load()?, None)),
            };
            let Run { code, trace } = self.benches[1].run(loaded, at, Trace::default(), &mut |_, _| {})?;
            for (rule, (times, places)) in &mut impact.firings {
                let count = trace.firings.iter().filter(|firing| library.name(firing.0) == rule).count();
                (*times, *places) = (*times + count, *places + usize::from(count > 0));
            }
            impact.recompiled += 1;
            changed.insert(at, code);
        }
        let Some((loaded, codes)) = known else { return Ok(impact) };
        let before =
            codes.or_else(|| self.find(key + 1)).map_or_else(|| self.baseline(&loaded, key).map(|it| it.1), Ok)?;
        changed.retain(|&at, code| **code != **before[at]);
        if !changed.is_empty() {
            let old = assemble(&loaded, before.iter().map(|code| &code[..]))?;
            let new = assemble(
                &loaded,
                before.iter().enumerate().map(|(at, code)| changed.get(&at).map_or(&code[..], |new| new)),
            )?;
            impact.changes = old
                .into_iter()
                .zip(new)
                .filter(|(old, new)| old != new)
                .map(|pair| (name.to_string(), pair.into()))
                .collect();
        }
        Ok(impact)
    }
}

fn assemble<'a>(loaded: &Loaded, codes: impl Iterator<Item = &'a [u8]>) -> Result<Vec<FunctionCode>, Diagnostic> {
    let assembled = loaded.assemble(codes)?;
    let bodies = function_bodies(&String::from_utf8_lossy(&assembled.bytes));
    let describe = |(name, assembly): (String, String)| {
        let report = assembled.kernels.iter().find(|kernel| kernel.name == name.trim_matches('"')).cloned();
        FunctionCode { name, assembly, report }
    };
    Ok(bodies.into_iter().map(describe).collect())
}
