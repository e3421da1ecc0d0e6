//! The rules to be checked on one processor, and what the probes do with them.

use super::{diagnose, library, options_for, probes};
use crate::compiler::Workers;
use crate::hash::key_of;
use crate::{Compiler, Diagnostic, Inspection, Options, OutputKind, Place, RuleTrust};
use ranchero_rule_check::text::Variant;
use ranchero_rules::Library;
use ranchero_simulator::Program;
use rustc_hash::FxHashSet;
use std::sync::OnceLock;

pub(super) struct Subject {
    pub options: Options,
    pub library: Library,
    /// The user's rules, or all if there are none.
    pub wanted: Vec<u32>,
    probe_runs: OnceLock<Vec<ProbeRun>>,
}

/// Tells a rule from those of other files and of the other family, and sorts by file and line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    file: String,
    offset: usize,
    name: String,
    body: String,
}

pub(super) struct ProbeRun {
    pub fired: FxHashSet<String>,
    pub failure: Option<String>,
}

/// One for each of these processors, or of all that can read the user's rules, unless an earlier one has the same rules.
pub(super) fn subjects(options: &Options, processors: &[String]) -> Result<Vec<Subject>, Diagnostic> {
    let all: Vec<String> = crate::processors().into_iter().map(|(name, _)| name.to_owned()).collect();
    let (mut subjects, mut errors, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for processor in if processors.is_empty() { &all } else { processors } {
        let load = |subject: Subject| Ok((subject.library.compile_all().map_err(diagnose)?, subject));
        match Subject::on(processor, options).and_then(load) {
            Ok((rules, subject)) => {
                let is_new = seen.insert(key_of(&postcard::to_stdvec(&rules).unwrap_or_default()));
                subjects.extend(is_new.then_some(subject));
            }
            Err(error) if processors.is_empty() => errors.push(error),
            Err(error) => return Err(error),
        }
    }
    // The family that read furthest is the one that the file is meant for.
    let furthest = errors.into_iter().rev().max_by_key(|error| {
        (!error.notes.iter().any(|note| note.contains("other family")), error.place.as_ref().map(|it| it.line))
    });
    furthest.filter(|_| subjects.is_empty()).map_or(Ok(subjects), Err)
}

/// A quick test, which a rule that only has a helper's name within a longer word passes too.
pub(super) fn names_helper(library: &Library, source: u32) -> bool {
    library.scope().helpers.iter().any(|helper| library.body(source).contains(helper.as_str()))
}

impl Subject {
    pub fn new(options: Options, library: Library) -> Subject {
        let files = options.rule_files.len();
        let wanted = (0..).zip(library.rules()).filter(|it| files == 0 || it.1.file < files).map(|it| it.0).collect();
        Subject { options, library, wanted, probe_runs: OnceLock::new() }
    }

    pub fn on(processor: &str, options: &Options) -> Result<Subject, Diagnostic> {
        let options = options_for(processor, options);
        library(&options).map(|library| Subject::new(options, library))
    }

    pub fn variants(&self, source: u32) -> Result<Vec<Variant>, Diagnostic> {
        Variant::all(&self.library, source).map_err(diagnose)
    }

    pub fn place(&self, source: u32) -> Place {
        let own = &self.library.rules()[source as usize];
        let file = &self.library.files()[own.file];
        Place::new(&file.name, &file.text, own.name.start)
    }

    pub fn identity(&self, source: u32) -> Identity {
        let (library, own) = (&self.library, &self.library.rules()[source as usize]);
        let [file, name, body] =
            [&*library.files()[own.file].name, library.name(source), library.body(source)].map(str::to_owned);
        Identity { file, offset: own.name.start, name, body }
    }

    /// Runs, at the first call, those that the processor can do.
    pub fn run_probes(&self, workers: &Workers) -> &[ProbeRun] {
        self.probe_runs.get_or_init(|| {
            let probes = probes::all(self.library.machine().opcode("v_mov_b32").is_none());
            workers.map((), probes, |(), probe| self.run(probe)).into_iter().flatten().collect()
        })
    }

    /// Empty if no rule has needed them.
    pub fn probe_runs(&self) -> &[ProbeRun] {
        self.probe_runs.get().map_or(&[], Vec::as_slice)
    }

    fn run(&self, probe: &probes::Case) -> Option<ProbeRun> {
        let options = Options {
            triple: probe.triple.map(str::to_owned).or(self.options.triple.clone()),
            output: OutputKind::Object,
            optimize: self.options.optimize && !probe.is_unoptimized,
            rule_trust: RuleTrust::Trusted,
            inspection: Inspection { trace_rules: true, verify: true, ..Default::default() },
            ..self.options.clone()
        };
        let output = Compiler::with_jobs(1).compile("probe.ll", &*probe.module, &options).ok()?;
        let error = Program::load(&output.bytes).ok()?.run_all(&probe.launches).find_map(|outcome| {
            let exported = |name: &str| outcome.exports.iter().find(|it| it.name == name).and_then(|it| it.lanes[0]);
            let wrong = probe.exports.iter().find(|&&(name, value)| exported(name) != value);
            let wrong = wrong.map(|(name, value)| match value {
                Some(bits) => format!("{name} is not {bits:#x}"),
                None => format!("{name} is exported"),
            });
            outcome.error.clone().or(wrong)
        });
        if error.as_ref().is_some_and(|error| error.contains("is not simulated")) {
            return None;
        }
        let failure = error.map(|error| format!("in the probe \"{}\", {error}", probe.name));
        Some(ProbeRun { fired: output.fired_rules.into_iter().collect(), failure })
    }
}
