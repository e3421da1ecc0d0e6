//! One output of a build: whether it is stale, and how it is made.

use super::project::Group;
use super::stamps::{Stamp, Stamps, Written};
use super::summary::Summary;
use super::{BuildReport, InputStamps, Project, bundle};
use crate::compiler::{File, Program, Request, RuleSet, Snapshot};
use crate::hash::{Key, key_of, key_of_bytes};
use crate::{Cache, Diagnostic, Options, backend, files};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const LOADABLE: &str = "hsaco";
const BUNDLE: &str = "hipfb";

pub struct Context<'a> {
    pub project: &'a Project,
    /// The project's, with its rule files read.
    pub options: Options,
    pub last: &'a Stamps,
    pub cache: Arc<Cache>,
    /// Stands for the options and the compiler.
    pub settings: Key,
    /// An output whose summary was lost counts as stale.
    pub needs_summary: bool,
}

pub struct Made {
    /// The path under the output folder, without the extension.
    pub name: String,
    pub result: Result<Written, Vec<Diagnostic>>,
    pub is_rewritten: bool,
    pub summary: Option<Summary>,
}

impl Made {
    pub fn failed(name: String, errors: Vec<Diagnostic>) -> Made {
        Made { name, result: Err(errors), is_rewritten: false, summary: None }
    }
}

pub struct Stale {
    pub name: String,
    pub program: Arc<Program>,
    pub options: Options,
    recipe: Key,
}

pub enum Prepared {
    Done(Made),
    Stale(Stale),
}

type Parsed = Result<Arc<File>, Diagnostic>;

/// An input that has been read. It is parsed when an output needs it, once for each family.
struct Input {
    contents: Key,
    text: Arc<String>,
    parsed: Vec<(Option<ranchero_frontend::Family>, Parsed)>,
}

impl Input {
    fn read(path: &Path, stamps: &mut InputStamps) -> Result<Input, Diagnostic> {
        let stamp = Stamp::of_path(path).filter(|stamp| stamp.is_settled());
        let text = files::read_text(path)?;
        let contents = key_of_bytes(text.as_bytes());
        stamps.extend(path.to_str().zip(stamp).map(|(path, stamp)| (path.to_owned(), (stamp, contents))));
        Ok(Input { contents, text: Arc::new(text), parsed: Vec::new() })
    }

    fn parse(&mut self, path: &Path, options: &Options) -> Parsed {
        let family = backend::family(options);
        if let Some((_, file)) = self.parsed.iter().find(|(other, _)| *other == family) {
            return file.clone();
        }
        let file = File::read(&path.to_string_lossy(), self.text.clone(), options);
        self.parsed.push((family, file.clone()));
        file
    }
}

fn output_name(group: &Group, processor: &str) -> String {
    format!("{processor}/{}", group.name)
}

impl Context<'_> {
    pub fn path(&self, name: &str, extension: &str) -> PathBuf {
        self.project.out_dir.join(format!("{name}.{extension}"))
    }

    fn recipe(&self, processor: &str, contents: &[Key]) -> Key {
        key_of(&(self.settings, processor, contents))
    }

    /// The output as the last build left it, if that is what the recipe makes.
    fn fresh(&self, name: String, recipe: Key) -> Option<Made> {
        let last = self.last.outputs.get(&name).filter(|last| last.recipe == recipe)?;
        let summary = if self.needs_summary { Some(Summary::load(&self.cache, recipe)?) } else { None };
        let is_untouched = Stamp::of_path(&self.path(&name, &last.extension)) == Some(last.stamp);
        is_untouched.then(|| Made { name, result: Ok(last.clone()), is_rewritten: false, summary })
    }

    /// The group's outputs, if stamps alone show that all are fresh. If not, the bytes of its inputs.
    pub fn unchanged(&self, group: &Group) -> Result<Vec<Made>, u64> {
        let mut stamps = BTreeMap::new();
        for path in group.outputs.iter().flat_map(|(_, paths)| paths) {
            stamps.entry(path.as_os_str()).or_insert_with(|| Stamp::of_path(path));
        }
        let fresh = |(processor, paths): &(String, Vec<PathBuf>)| {
            let contents = paths.iter().map(|path| self.last.contents(path, stamps[path.as_os_str()]));
            self.fresh(output_name(group, processor), self.recipe(processor, &contents.collect::<Option<Vec<_>>>()?))
        };
        let made: Option<_> = group.outputs.iter().map(fresh).collect();
        made.ok_or_else(|| stamps.values().flatten().map(|stamp| stamp.bytes()).sum())
    }

    /// Reads the group's inputs, and parses those of its stale outputs.
    pub fn prepare(&self, group: &Group) -> (InputStamps, Vec<Prepared>) {
        let (mut stamps, mut inputs) = (Vec::new(), BTreeMap::new());
        for path in group.outputs.iter().flat_map(|(_, paths)| paths) {
            inputs.entry(path).or_insert_with(|| Input::read(path, &mut stamps));
        }
        let prepare = |(processor, paths): &(String, Vec<PathBuf>)| {
            let name = output_name(group, processor);
            let contents: Vec<_> =
                paths.iter().map(|path| inputs[path].as_ref().map_or(0, |input| input.contents)).collect();
            let recipe = self.recipe(processor, &contents);
            if let Some(made) = self.fresh(name.clone(), recipe) {
                return Prepared::Done(made);
            }
            let options = Options { processor: Some(processor.clone()), ..self.options.clone() };
            let (mut files, mut errors) = (Vec::new(), Vec::new());
            for path in paths {
                match inputs
                    .get_mut(path)
                    .map(|input| input.as_mut().map_err(|error| error.clone())?.parse(path, &options))
                {
                    Some(Ok(file)) => files.push(file),
                    failed => errors.extend(failed.and_then(Result::err)),
                }
            }
            match if errors.is_empty() {
                Program::new(files, &options).map_err(|error| vec![error])
            } else {
                Err(errors)
            } {
                Ok(program) => Prepared::Stale(Stale { name, program: Arc::new(program), options, recipe }),
                Err(errors) => Prepared::Done(Made::failed(name, errors)),
            }
        };
        let outputs = group.outputs.iter().map(prepare).collect();
        (stamps, outputs)
    }

    pub fn make(&self, snapshot: &Snapshot, stale: &Stale, request: Request) -> Made {
        let (name, recipe, backend) = (stale.name.clone(), stale.recipe, snapshot.backend(request));
        let before = self.last.outputs.get(&name).and_then(|last| Summary::load(&self.cache, last.recipe));
        let output = match snapshot.answer(request, &before.unwrap_or_default().functions) {
            Ok(output) => output,
            Err(failed) => return Made::failed(name, failed.diagnostics.0),
        };
        let extension = if backend.has_loadable_output() { LOADABLE } else { "o" };
        let (stamp, is_rewritten) = match update(&self.path(&name, extension), &output.bytes) {
            Ok(updated) => updated,
            Err(error) => return Made::failed(name, vec![error]),
        };
        if let Some(last) = self.last.outputs.get(&name).filter(|last| last.extension != extension) {
            files::remove_stale(&self.path(&name, &last.extension));
        }
        let summary = Summary {
            compiler: self.cache.compiler_key(),
            settings: key_of(&(backend.key(), &stale.options.skipped_passes, &stale.options.inspection)),
            rules: RuleSet::key_of(&stale.options),
            functions: snapshot.ingredients(request),
            kernels: output.kernels,
        };
        summary.store(&self.cache, recipe);
        let (extension, target_id, functions) = (extension.to_owned(), backend.processor(), summary.functions.len());
        let result = Ok(Written { recipe, extension, target_id, stamp, functions });
        Made { name, result, is_rewritten, summary: Some(summary) }
    }

    /// Packs the group's outputs, if all of them were built.
    pub fn bundle(&self, group: &Group, stamps: &mut Stamps, report: &mut BuildReport) {
        let path = self.path(&group.name, BUNDLE);
        let member = |(processor, _): &(String, _)| {
            let name = output_name(group, processor);
            let written = stamps.outputs.get(&name)?;
            let path = self.path(&name, &written.extension);
            (Stamp::of_path(&path) == Some(written.stamp)).then_some((path, written))
        };
        let Some(members) = group.outputs.iter().map(member).collect::<Option<Vec<_>>>() else {
            return files::remove_stale(&path);
        };
        let recipe = key_of(&members.iter().map(|(_, written)| written.recipe).collect::<Vec<_>>());
        if stamps
            .outputs
            .get(&group.name)
            .is_some_and(|last| (last.recipe, Some(last.stamp)) == (recipe, Stamp::of_path(&path)))
        {
            return;
        }
        let read = |(path, written): &(PathBuf, &'_ Written)| match written.extension == LOADABLE {
            true => fs::read(path).map_err(|error| Diagnostic::io("read", path, error)),
            false => Err(Diagnostic::new(format!("{} cannot be bundled: only `amdhsa` code can", path.display()))),
        };
        let objects: Result<Vec<_>, _> =
            members.iter().map(|member| Ok((&*member.1.target_id, read(member)?))).collect();
        match objects.and_then(|objects| update(&path, &bundle::bundle(&objects))) {
            Ok((stamp, is_rewritten)) => {
                report.written += usize::from(is_rewritten);
                let written =
                    Written { recipe, extension: BUNDLE.to_owned(), target_id: String::new(), stamp, functions: 0 };
                stamps.outputs.insert(group.name.clone(), written);
            }
            Err(error) => report.errors.push(error),
        }
    }
}

/// Gives the file these contents, and says whether that changed it.
fn update(path: &Path, bytes: &[u8]) -> Result<(Stamp, bool), Diagnostic> {
    let existing = Stamp::of_path(path).filter(|stamp| stamp.bytes() == bytes.len() as u64);
    if let Some(stamp) = existing.filter(|_| fs::read(path).is_ok_and(|old| old == bytes)) {
        return Ok((stamp, false));
    }
    let written = files::in_new_folder(path, || files::write_atomically(path, bytes));
    written.map(|metadata| (Stamp::of(&metadata), true)).map_err(|error| Diagnostic::io("write", path, error))
}
