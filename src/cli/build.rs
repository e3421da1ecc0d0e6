//! `ranchero build`, and `ranchero cache`.

use super::code_options::CodeOptions;
use super::environment::Threads;
use super::terminal::{print, print_error_text, report};
use super::{kernel_table, watch};
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use ranchero::{Builder, Cache, Diagnostic, Diagnostics, Project};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Instant;

const MANIFEST: &str = "ranchero.toml";

pub const EXAMPLES: &str = "Examples:
  ranchero build kernels/ --mcpu=gfx803,gfx900 --out-dir=out --report
  ranchero build a.ll b.ll --mcpu=gfx900,gfx906 --link=library --bundle
  ranchero build --watch                 (with a ranchero.toml in this folder)";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ReportFormat {
    Table,
    Json,
}

#[derive(Args)]
pub struct Build {
    /// Files and folders of LLVM IR text, or a manifest; by default ./ranchero.toml
    inputs: Vec<PathBuf>,
    /// The processors or target IDs to build for
    #[arg(long, value_name = "CPU,...", value_delimiter = ',')]
    mcpu: Vec<String>,
    /// Outputs go to DIR/CPU/NAME.hsaco, or NAME.o for triples other than amdhsa [default: out]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Where compiled functions are kept [default: .cache in the output folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The cache's limit [default: 1024]
    #[arg(long, value_name = "N")]
    cache_megabytes: Option<u64>,
    /// Join all inputs into one output
    #[arg(long, value_name = "NAME")]
    link: Option<String>,
    /// Also pack each output's processors into DIR/NAME.hipfb, for HIP
    #[arg(long)]
    bundle: bool,
    /// Build again whenever an input is saved
    #[arg(long)]
    watch: bool,
    /// Say why each function was compiled
    #[arg(long)]
    explain: bool,
    /// Print each kernel's needs, with the change since the last build
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "table")]
    report: Option<ReportFormat>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    code: CodeOptions,
}

impl Build {
    pub fn run(self) -> Result<(), Diagnostics> {
        // The process ends with the builder, which frees it all at once.
        let builder = Box::leak(Box::new(Builder::with_jobs(self.threads.jobs)));
        (builder.is_long_lived, builder.explains, builder.reports_kernels) =
            (self.watch, self.explain, self.report.is_some());
        if !self.watch {
            return self.build(builder, &self.project()?);
        }
        let mut watcher = watch::Watcher::new()?;
        watcher.add(self.manifest())?;
        loop {
            match self.project() {
                Ok(project) => {
                    watcher.add(project.watched_paths().map(PathBuf::as_path))?;
                    self.build(builder, &project).unwrap_or_else(|errors| report(&errors));
                }
                Err(error) => report(&error.into()),
            }
            watcher.wait()?;
        }
    }

    fn manifest(&self) -> Option<&Path> {
        match &self.inputs[..] {
            [] => Some(Path::new(MANIFEST)),
            [only] if ranchero::files::has_extension(only, "toml") => Some(only),
            _ => None,
        }
    }

    /// The command line goes before the manifest.
    fn project(&self) -> Result<Project, Diagnostic> {
        let project = match self.manifest() {
            Some(path) => Project::read(path)?,
            None => Project { inputs: self.inputs.clone(), ..Project::default() },
        };
        Ok(Project {
            processors: if self.mcpu.is_empty() { project.processors } else { self.mcpu.clone() },
            options: self.code.apply_all_but_rule_files(project.options),
            rule_paths: [project.rule_paths, self.code.rules.clone()].concat(),
            out_dir: self.out_dir.clone().unwrap_or(project.out_dir),
            cache_dir: self.cache_dir.clone().or(project.cache_dir),
            cache_bytes: self
                .cache_megabytes
                .map_or(project.cache_bytes, |megabytes| megabytes.saturating_mul(1 << 20)),
            link: self.link.clone().or(project.link),
            bundle: self.bundle || project.bundle,
            ..project
        })
    }

    fn build(&self, builder: &mut Builder, project: &Project) -> Result<(), Diagnostics> {
        let started = Instant::now();
        let bar = std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{bar:40} {pos}/{len} outputs");
            ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        let built = builder.build(project, &|done, total| {
            bar.iter().for_each(|bar| bar.update(|state| (state.set_len(total as u64), state.set_pos(done as u64)).0));
        });
        bar.iter().for_each(ProgressBar::finish_and_clear);
        let (seconds, errors) = (started.elapsed().as_secs_f64(), built.errors.len());
        report(&Diagnostics(built.errors.clone()));
        built.warnings.iter().for_each(|warning| print_error_text(&format!("warning: {warning}\n")));
        let explained = built
            .explanations
            .iter()
            .map(|[output, function, why]| format!("{output}: `{}`: {why}\n", function.escape_debug()));
        print_error_text(&explained.collect::<String>());
        match self.report {
            Some(ReportFormat::Table) => print(kernel_table::table(&built.kernels))?,
            Some(ReportFormat::Json) => print(serde_json::json!(built.kernels).to_string() + "\n")?,
            None => {}
        }
        let failures =
            if errors == 0 { String::new() } else { format!(", {errors} error{}", if errors == 1 { "" } else { "s" }) };
        print_error_text(&format!("{} compiled, {} reused{failures}, {seconds:.3} s\n", built.compiled, built.reused));
        // The errors are already shown, so that the summary is the last line.
        if errors == 0 { Ok(()) } else { Err(Diagnostics(Vec::new())) }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum CacheAction {
    /// Print its size
    Stats,
    /// Remove all that it holds
    Clear,
}

#[derive(Args)]
pub struct CacheCommand {
    action: CacheAction,
    /// By default, the one that `ranchero build` uses in this folder
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
}

impl CacheCommand {
    pub fn run(self) -> Result<(), Diagnostics> {
        let folder = match self.cache_dir {
            Some(folder) => folder,
            None if Path::new(MANIFEST).exists() => Project::read(Path::new(MANIFEST))?.cache_dir(),
            None => Project::default().cache_dir(),
        };
        if let CacheAction::Clear = self.action {
            Cache::clear(&folder).map_err(|error| Diagnostic::io("clear", &folder, error))?;
        }
        let ranchero::CacheStats { packs, entries, bytes } = Cache::stats(&folder);
        Ok(print(format!("{}: {entries} entries in {packs} packs, {bytes} bytes\n", folder.display()))?)
    }
}
