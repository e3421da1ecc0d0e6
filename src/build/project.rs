//! What a build makes and from what: given on the command line, or in a `ranchero.toml`.

use crate::{DEFAULT_CACHE_BYTES, Diagnostic, Options, OutputKind, Place, files};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// Files, and folders whose `.ll` files are all built.
    pub inputs: Vec<PathBuf>,
    /// Further inputs, each for one processor.
    pub inputs_for: BTreeMap<String, Vec<PathBuf>>,
    pub processors: Vec<String>,
    pub options: Options,
    /// They are read anew for each build, and join the rules of `options`.
    pub rule_paths: Vec<PathBuf>,
    pub out_dir: PathBuf,
    /// By default, `.cache` in `out_dir`.
    pub cache_dir: Option<PathBuf>,
    pub cache_bytes: u64,
    /// Joins all inputs into one output of this name.
    pub link: Option<String>,
    /// Also packs each output's processors into one file, as clang does for HIP.
    pub bundle: bool,
}

impl Default for Project {
    fn default() -> Self {
        Project {
            inputs: Vec::new(),
            inputs_for: BTreeMap::new(),
            processors: Vec::new(),
            options: Options { output: OutputKind::Loadable, ..Options::default() },
            rule_paths: Vec::new(),
            out_dir: "out".into(),
            cache_dir: None,
            cache_bytes: DEFAULT_CACHE_BYTES,
            link: None,
            bundle: false,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Manifest {
    inputs: Vec<PathBuf>,
    inputs_for: BTreeMap<String, Vec<PathBuf>>,
    processors: Vec<String>,
    out_dir: Option<PathBuf>,
    cache_dir: Option<PathBuf>,
    cache_megabytes: Option<u64>,
    link: Option<String>,
    bundle: bool,
    triple: Option<String>,
    features: Vec<String>,
    optimize: Option<bool>,
    widen_kernel_arguments: bool,
    code_object_version: Option<u8>,
    max_vgprs: Option<u32>,
    max_sgprs: Option<u32>,
    skip_passes: Vec<String>,
    rules: Vec<PathBuf>,
    disable_rules: Vec<String>,
}

/// The inputs of one output name.
pub(super) struct Group {
    pub name: String,
    /// For each processor, the files that its output is made from.
    pub outputs: Vec<(String, Vec<PathBuf>)>,
}

impl Project {
    /// Reads a manifest. Its paths are relative to its folder.
    pub fn read(path: &Path) -> Result<Project, Diagnostic> {
        let text = files::read_text(path)?;
        let manifest: Manifest = toml::from_str(&text).map_err(|error| Diagnostic {
            place: Some(Place::new(&path.to_string_lossy(), &text, error.span().map_or(0, |span| span.start))),
            ..Diagnostic::new(error.message())
        })?;
        let beside = |relative: PathBuf| path.parent().unwrap_or(Path::new("")).join(relative);
        let all_beside = |paths: Vec<PathBuf>| paths.into_iter().map(beside).collect();
        let usual = Project::default();
        Ok(Project {
            inputs: all_beside(manifest.inputs),
            inputs_for: manifest
                .inputs_for
                .into_iter()
                .map(|(processor, paths)| (processor, all_beside(paths)))
                .collect(),
            processors: manifest.processors,
            options: Options {
                triple: manifest.triple,
                features: manifest.features,
                optimize: manifest.optimize.unwrap_or(true),
                widen_kernel_arguments: manifest.widen_kernel_arguments,
                code_object_version: manifest.code_object_version,
                max_vgprs: manifest.max_vgprs,
                max_sgprs: manifest.max_sgprs,
                skipped_passes: manifest.skip_passes,
                disabled_rules: manifest.disable_rules,
                ..usual.options
            },
            rule_paths: all_beside(manifest.rules),
            out_dir: beside(manifest.out_dir.unwrap_or(usual.out_dir)),
            cache_dir: manifest.cache_dir.map(beside),
            cache_bytes: manifest
                .cache_megabytes
                .map_or(usual.cache_bytes, |megabytes| megabytes.saturating_mul(1 << 20)),
            link: manifest.link,
            bundle: manifest.bundle,
        })
    }

    pub fn cache_dir(&self) -> PathBuf {
        self.cache_dir.clone().unwrap_or_else(|| self.out_dir.join(".cache"))
    }

    /// Every file and folder whose change may change the outputs.
    pub fn watched_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().chain(self.inputs_for.values().flatten()).chain(&self.rule_paths)
    }

    /// Sorted by name. A name that two files would write is left out, with an error.
    pub(super) fn groups(&self, errors: &mut Vec<Diagnostic>) -> Vec<Group> {
        if self.link.as_deref() == Some("") {
            errors.push(Diagnostic::new("`link` needs a name for the output"));
            return Vec::new();
        }
        let mut groups = BTreeMap::<String, Vec<(String, Vec<PathBuf>)>>::new();
        let common = expand(&self.inputs, errors);
        for (index, processor) in self.processors.iter().enumerate() {
            if self.processors[..index].contains(processor) {
                continue;
            }
            let own = expand(self.inputs_for.get(processor).map_or(&[], Vec::as_slice), errors);
            let mut by_name = BTreeMap::<String, Vec<PathBuf>>::new();
            for path in common.iter().chain(&own) {
                let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let paths = by_name.entry(self.link.clone().unwrap_or_else(stem)).or_default();
                let mut namesakes = paths.iter().filter(|other| other.file_name() == path.file_name());
                if !namesakes.any(|other| same_file::is_same_file(other, path).unwrap_or(other == path)) {
                    paths.push(path.clone());
                }
            }
            for (name, paths) in by_name {
                if let (None, [first, second, ..]) = (&self.link, &paths[..]) {
                    let (first, second) = (first.display(), second.display());
                    errors.push(Diagnostic::new(format!("{first} and {second} would both write the output `{name}`")));
                } else {
                    groups.entry(name).or_default().push((processor.clone(), paths));
                }
            }
        }
        groups.into_iter().map(|(name, outputs)| Group { name, outputs }).collect()
    }
}

/// A path that ends in `.ll` is taken for a file without asking the file system.
pub(crate) fn expand(inputs: &[PathBuf], errors: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
    let is_ir = |path: &Path| files::has_extension(path, "ll");
    let mut paths = Vec::new();
    for input in inputs {
        if is_ir(input) || !input.is_dir() {
            paths.push(input.clone());
            continue;
        }
        // Editors keep their locks and backups under names that begin with a dot.
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        for entry in
            walkdir::WalkDir::new(input).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
        {
            match entry {
                Ok(entry) if entry.file_type().is_file() && is_ir(entry.path()) => paths.push(entry.into_path()),
                Ok(_) => {}
                Err(error) => errors.push(Diagnostic::new(error.to_string())),
            }
        }
    }
    paths
}
