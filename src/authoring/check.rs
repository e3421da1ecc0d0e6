//! Gives each rule one verdict over all processors: pure rules go to the checker, and the others are run in probes.

use super::{diagnose, library, options_for, probes};
use crate::compiler::Workers;
use crate::hash::{Key, key_of};
use crate::{Compiler, Diagnostic, Options, OutputKind, Place, RuleTrust};
use ranchero_rule_check::mutate::Mutation;
use ranchero_rule_check::text::Variant;
use ranchero_rule_check::{Checker, Fault, Finding, Usefulness, Verdict, usefulness};
use ranchero_rules::Library;
use ranchero_simulator::{LaunchFile, Program};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// No processor that was asked for can use it.
    Unused,
    /// No input meets its pattern and guards.
    NeverApplies,
    /// It has an effect, and no probe reaches it.
    Untested,
    Proved,
    Tested,
    Executed,
    Refuted,
}

#[derive(Clone, Debug)]
pub struct CheckedRule {
    pub name: String,
    pub place: Place,
    pub standing: Standing,
    pub has_floats: bool,
    /// Why it is refuted or cannot apply.
    pub error: Option<Diagnostic>,
    /// A function that was built for it, or a probe, made it fire.
    pub has_fired: bool,
    /// Why it is of no use, though right.
    pub warning: Option<String>,
}

/// One processor's rules, of which those in the first `files` files are to be checked.
pub(super) struct Subject {
    pub options: Options,
    pub library: Library,
    pub wanted: Vec<u32>,
}

fn solver_failure(error: std::io::Error) -> Diagnostic {
    Diagnostic::new(format!("the solver failed: {error}"))
}

fn is_helper_rule(variants: &[Variant]) -> bool {
    variants.iter().any(Variant::replaces_helper)
}

fn uses_helper(variants: &[Variant]) -> bool {
    variants.iter().any(Variant::uses_helper)
}

/// The subjects for these processors, or for all that can read the user's rules. Without those, all rules are wanted.
fn subjects(options: &Options, processors: &[String]) -> Result<Vec<Subject>, Diagnostic> {
    let all: Vec<String> = crate::processors().into_iter().map(|(name, _)| name.to_owned()).collect();
    let (mut subjects, mut errors, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    for processor in if processors.is_empty() { &all } else { processors } {
        let options = options_for(processor, options);
        let loaded = library(&options).and_then(|library| Ok((library.compile_all().map_err(diagnose)?, library)));
        match loaded {
            Ok((rules, library)) => {
                let is_wanted = |rule: &u32| {
                    options.rule_files.is_empty() || library.rules()[*rule as usize].file < options.rule_files.len()
                };
                let wanted = (0..library.rules().len() as u32).filter(is_wanted).collect();
                let is_new = seen.insert(key_of(&format!("{rules:?}")));
                subjects.extend(is_new.then_some(Subject { options, library, wanted }));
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

/// Checks the options' rule files, or the built-in rules if there are none.
pub fn check_rules(
    options: &Options,
    processors: &[String],
    checker: &Checker,
    jobs: usize,
) -> Result<Vec<CheckedRule>, Diagnostic> {
    let (workers, mut known) = (Compiler::with_jobs(jobs).workers(), FxHashMap::default());
    let mut useful = FxHashSet::<Place>::default();
    let mut merged = BTreeMap::<_, CheckedRule>::new();
    for subject in subjects(options, processors)? {
        let rules: Vec<_> = subject.wanted.iter().zip(subject.check(checker, &workers, &mut known)?).collect();
        let try_out = |(source, rule): &(&u32, CheckedRule)| {
            let is_open = matches!(rule.standing, Standing::Proved | Standing::Tested)
                && !rule.has_fired
                && !useful.contains(&rule.place);
            if is_open { subject.try_out(**source, rule.clone()) } else { Ok(rule.clone()) }
        };
        for ((source, _), rule) in rules.iter().zip(workers.map((), &rules, |_, it| try_out(it))) {
            let (source, rule) = (*source, rule?);
            useful.extend(rule.has_fired.then(|| rule.place.clone()));
            let key =
                (rule.place.file.clone(), rule.place.line, rule.name.clone(), subject.library.body(*source).to_owned());
            let earlier = merged.entry(key).or_insert_with(|| rule.clone());
            let has_floats = earlier.has_floats || rule.has_floats;
            let warning = earlier.warning.clone().or(rule.warning.clone());
            if rule.standing > earlier.standing {
                *earlier = rule;
            }
            let has_fired = useful.contains(&earlier.place);
            (earlier.has_floats, earlier.has_fired, earlier.warning) =
                (has_floats, has_fired, warning.filter(|_| !has_fired));
        }
    }
    Ok(merged.into_values().collect())
}

impl Subject {
    pub fn variants(&self, source: u32) -> Result<Vec<Variant>, Diagnostic> {
        Variant::all(&self.library, source).map_err(diagnose)
    }

    /// Stands for all that decides a pure rule's verdict.
    fn key(&self, variants: &[Variant], helpers: Key) -> Key {
        let rules: Vec<_> = variants
            .iter()
            .filter(|it| it.is_available())
            .map(|it| (&it.text, format!("{:?}", it.rule.expressions)))
            .collect();
        let traits = ["gfx9_insts", "vliw5"].map(|name| self.library.machine().constant(name));
        key_of(&(rules, traits, uses_helper(variants).then_some(helpers)))
    }

    /// The wanted rules, in order. `known` has the findings that another processor shares.
    pub fn check(
        &self,
        checker: &Checker,
        workers: &Workers,
        known: &mut FxHashMap<Key, Finding>,
    ) -> Result<Vec<CheckedRule>, Diagnostic> {
        let mut rules = self
            .wanted
            .iter()
            .map(|&source| Ok((source, self.variants(source)?)))
            .collect::<Result<BTreeMap<_, _>, Diagnostic>>()?;
        // A helper's rule is right if the rules that use it are.
        if rules.values().any(|variants| is_helper_rule(variants)) {
            for source in 0..self.library.rules().len() as u32 {
                rules.extend(
                    Some((source, self.variants(source)?)).filter(|(_, it)| uses_helper(it) || is_helper_rule(it)),
                );
            }
        }
        let helper_keys = rules.values().filter(|it| is_helper_rule(it)).map(|it| self.key(it, 0));
        let helpers = key_of(&(helper_keys.collect::<Vec<_>>(), self.library.rules().len()));
        let keyed: Vec<_> =
            rules.iter().map(|(&source, variants)| (source, self.key(variants, helpers), variants)).collect();
        let fresh: Vec<_> = keyed.iter().filter(|it| !known.contains_key(&it.1)).collect();
        for (entry, finding) in fresh.iter().zip(workers.map((), &fresh, |(), it| checker.check(&self.library, it.2))) {
            known.insert(entry.1, finding.map_err(solver_failure)?);
        }
        let mut findings: BTreeMap<u32, Finding> = keyed.iter().map(|it| (it.0, known[&it.1].clone())).collect();
        // Where the user of a helper is refuted and reported, that is enough.
        let is_telling = |source: u32, finding: &Finding| {
            !matches!(finding.verdict, Verdict::Refuted(_)) || !self.wanted.contains(&source)
        };
        for (_, user) in
            keyed.iter().map(|it| (it.0, &known[&it.1])).filter(|&(source, finding)| is_telling(source, finding))
        {
            for helper in &user.helpers {
                findings.entry(*helper).and_modify(|own| own.include(user));
            }
        }
        for (source, finding) in findings.iter_mut().filter(|(_, finding)| finding.verdict == Verdict::Unused) {
            if is_helper_rule(&rules[source]) && rules[source].iter().any(Variant::is_available) {
                finding.verdict = Verdict::NeedsExecution;
            }
        }
        let is_r600 = self.library.machine().opcode("v_mov_b32").is_none();
        let needs_probes = self.wanted.iter().any(|source| findings[source].verdict == Verdict::NeedsExecution);
        let runs =
            if needs_probes { workers.map((), &probes::all(is_r600), |(), probe| self.run(probe)) } else { Vec::new() };
        let runs: Vec<_> = runs.into_iter().flatten().collect();
        Ok(self.wanted.iter().map(|&source| self.judge(source, &findings[&source], &runs)).collect())
    }

    fn try_out(&self, source: u32, rule: CheckedRule) -> Result<CheckedRule, Diagnostic> {
        let names = |rules: BTreeSet<u32>| {
            rules.into_iter().map(|it| format!("`{}`", self.library.name(it))).collect::<Vec<_>>().join(", ")
        };
        let warning = match usefulness(&self.library, &self.variants(source)?) {
            Usefulness::Fires => return Ok(CheckedRule { has_fired: true, ..rule }),
            Usefulness::NeverMatches(rules) => {
                Some(format!("never matched: {} changed its pattern first", names(rules)))
            }
            Usefulness::NeverWins(rules) => Some(format!("never won: it lost to {}", names(rules))),
            Usefulness::Unknown => None,
        };
        Ok(CheckedRule { warning, ..rule })
    }

    /// The rules that fired, and what went wrong. `None` if the processor cannot do what the probe does.
    fn run(&self, probe: &probes::Case) -> Option<(Vec<String>, Option<String>)> {
        let mut options =
            Options { output: OutputKind::Object, rule_trust: RuleTrust::Trusted, ..self.options.clone() };
        if !probe.exports.is_empty() {
            options.triple = Some("amdgcn-mesa-mesa3d".into());
        }
        options.inspection = crate::Inspection { trace_rules: true, verify: true, ..Default::default() };
        let output = Compiler::with_jobs(1).compile("probe.ll", &*probe.module, &options).ok()?;
        let (program, launches) = (Program::load(&output.bytes).ok()?, LaunchFile::parse(&probe.launch).ok()?);
        let error = program.run_all(&launches).find_map(|outcome| {
            let is_exported = |&(name, value): &(&str, u32)| {
                outcome.exports.iter().any(|it| it.name == name && it.lanes[0] == Some(value))
            };
            let wrong = probe.exports.iter().find(|export| !is_exported(export));
            outcome.error.clone().or(wrong.map(|(name, value)| format!("{name} is not {value:#x}")))
        });
        if error.as_ref().is_some_and(|error| error.contains("is not simulated")) {
            return None;
        }
        Some((output.fired_rules, error.map(|error| format!("in the probe \"{}\", {error}", probe.name))))
    }

    fn judge(&self, source: u32, finding: &Finding, runs: &[(Vec<String>, Option<String>)]) -> CheckedRule {
        let (name, own) = (self.library.name(source), &self.library.rules()[source as usize]);
        let file = &self.library.files()[own.file];
        let place = Place::new(&file.name, &file.text, own.name.start);
        let fired: Vec<_> = runs.iter().filter(|run| run.0.iter().any(|it| it == name)).collect();
        // Every probe uses some rules to get its input and give its results. Of built-in rules, blame the rarer ones.
        let is_suspect = own.file < self.options.rule_files.len()
            || fired.len() * 2 < runs.len()
            || fired.iter().all(|run| run.1.is_some());
        let failure = fired.iter().find_map(|run| run.1.clone()).filter(|_| is_suspect);
        let (standing, fault) = match (&finding.verdict, failure) {
            (Verdict::Unused, _) => (Standing::Unused, None),
            (Verdict::NeverApplies, _) => {
                let headline = "can never apply: no input meets its pattern and its guards".to_owned();
                (Standing::NeverApplies, Some(Fault { headline, details: Vec::new() }))
            }
            (Verdict::Proved, _) => (Standing::Proved, None),
            (Verdict::Tested, _) => (Standing::Tested, None),
            (Verdict::Refuted(fault), _) => (Standing::Refuted, Some(fault.clone())),
            (Verdict::NeedsExecution, Some(failure)) => (
                Standing::Refuted,
                Some(Fault { headline: "fired in a kernel that went wrong".into(), details: vec![failure] }),
            ),
            (Verdict::NeedsExecution, None) => {
                (if fired.is_empty() { Standing::Untested } else { Standing::Executed }, None)
            }
        };
        let error = fault.map(|Fault { headline, details }| Diagnostic {
            place: Some(place.clone()),
            notes: [format!("on {}", self.library.machine().name())].into_iter().chain(details).collect(),
            ..Diagnostic::new(format!("the rule `{name}` {headline}"))
        });
        CheckedRule {
            name: name.to_owned(),
            place,
            standing,
            has_floats: finding.has_floats,
            error,
            has_fired: !fired.is_empty(),
            warning: None,
        }
    }
}

/// What came of each kind of wrong copy of the pure rules.
#[derive(Clone, Debug, Default)]
pub struct Mutants {
    pub refuted: usize,
    /// The rest, by the reason that they stand, each with its rule's name.
    pub survivors: BTreeMap<&'static str, Vec<String>>,
}

/// Mutates the first variant of each pure rule, on the first processor that has one.
pub fn mutate_rules(
    options: &Options,
    processors: &[String],
    checker: &Checker,
    jobs: usize,
) -> Result<Vec<(&'static str, Mutants)>, Diagnostic> {
    let (workers, mut seen) = (Compiler::with_jobs(jobs).workers(), FxHashSet::default());
    let mut results = Mutation::ALL.map(|mutation| (mutation.name(), Mutants::default()));
    for subject in subjects(options, processors)? {
        let (library, mut work) = (&subject.library, Vec::new());
        for &source in &subject.wanted {
            let first = subject.variants(source)?.iter().position(Variant::is_available);
            work.extend(
                first.filter(|_| seen.insert(library.body(source).to_owned())).map(|variant| (source, variant)),
            );
        }
        let mutate = |&(source, variant): &(u32, usize)| -> Result<Vec<(Mutation, Option<&'static str>)>, Diagnostic> {
            let fresh = || subject.variants(source).map(|mut all| [all.swap_remove(variant)]);
            let check =
                |variants: &[Variant]| checker.check(library, variants).map(|it| it.verdict).map_err(solver_failure);
            let mut fates = Vec::new();
            if !matches!(check(&fresh()?)?, Verdict::Proved | Verdict::Tested) {
                return Ok(fates);
            }
            for mutation in Mutation::ALL {
                for place in 0.. {
                    let mut mutant = fresh()?;
                    let Some(is_about_cost) = mutation.apply(library, &mut mutant[0], place) else { break };
                    let reason = match check(&mutant)? {
                        Verdict::Refuted(_) => None,
                        Verdict::NeverApplies => Some("it can never apply, which is reported too"),
                        _ if is_about_cost => Some("the guard only asks whether the rule pays"),
                        Verdict::Proved => Some("it is proved right as well"),
                        _ => Some("no test tells it from the rule, and it is not proved"),
                    };
                    fates.push((mutation, reason));
                }
            }
            Ok(fates)
        };
        for (fates, &(source, _)) in workers.map((), &work, |(), it| mutate(it)).into_iter().zip(&work) {
            for (mutation, reason) in fates? {
                let mutants = &mut results[mutation as usize].1;
                match reason {
                    None => mutants.refuted += 1,
                    Some(reason) => mutants.survivors.entry(reason).or_default().push(library.name(source).to_owned()),
                }
            }
        }
    }
    Ok(results.into())
}
