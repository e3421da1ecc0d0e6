//! Golden tests: a `.ll` file says in comments what to show, and the expected text lies beside it.
//!
//! ```text
//! ; processors: gfx803 gfx900
//! ; stage: fold               a pass; by default the assembly
//! ; registers: by-definition  so that another allocation gives the same text
//! ; rules: my.rules
//! ```

mod assembly;

pub(crate) use assembly::function_bodies;

use crate::{Compiler, Diagnostic, Diagnostics, Options, OutputKind, Place, files};
use ranchero_simulator::{LaunchFile, Program};
use std::path::{Path, PathBuf};

/// One file on one processor.
#[derive(Clone, Debug)]
pub struct Golden {
    pub input: PathBuf,
    pub processor: String,
    text: String,
    options: Options,
    renames_registers: bool,
}

impl Golden {
    /// A test for each processor that the file names. Its own settings are added to `options`.
    pub fn read(path: &Path, options: &Options) -> Result<Vec<Golden>, Diagnostic> {
        let (text, mut options) = (files::read_text(path)?, options.clone());
        let (mut processors, mut renames_registers) = (Vec::new(), false);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        for line in lines.take_while(|line| line.is_empty() || line.starts_with(';')) {
            let Some((key, value)) = line.trim_start_matches(';').split_once(':') else { continue };
            let mut words = value.split([' ', ',', '\t']).filter(|word| !word.is_empty()).map(str::to_owned);
            match (key.trim(), value.trim()) {
                ("processors", _) => processors.extend(words),
                ("stage", "assembly") => {}
                ("stage", _) => options.inspection.stop_after = words.next(),
                ("registers", "by-definition" | "physical") => renames_registers = value.trim() == "by-definition",
                ("registers", _) => {
                    let place = Some(Place::new(
                        &path.to_string_lossy(),
                        &text,
                        line.as_ptr() as usize - text.as_ptr() as usize,
                    ));
                    return Err(Diagnostic {
                        place,
                        ..Diagnostic::new("`registers` is `by-definition` or `physical`")
                    });
                }
                ("rules", file) => options.rule_files.push(files::read_rules(&path.with_file_name(file))?),
                _ => {}
            }
        }
        if processors.is_empty() {
            let note = "begin it with a comment such as `; processors: gfx803 gfx900`";
            return Err(Diagnostic::new(format!("{} names no processor", path.display())).with_note(note));
        }
        let has_triple =
            text.lines().any(|line| line.trim_start_matches('\u{feff}').trim_start().starts_with("target triple"));
        let golden = |processor: String| {
            let usual = crate::authoring::options_for(&processor, &options);
            let options =
                Options { triple: if has_triple { options.triple.clone() } else { usual.triple.clone() }, ..usual };
            Golden { input: path.to_owned(), processor, text: text.clone(), options, renames_registers }
        };
        Ok(processors.into_iter().map(golden).collect())
    }

    pub fn name(&self) -> String {
        format!("{}@{}", self.input.with_extension("").display(), self.processor)
    }

    /// `NAME.PROCESSOR.expected`.
    pub fn expectation(&self) -> PathBuf {
        self.input.with_extension(format!("{}.expected", self.processor.replace(':', "_")))
    }

    /// The text to compare. It fails if the file does not compile, or if a launch in `NAME.launch.json` fails.
    pub fn run(&self) -> Result<String, Diagnostics> {
        let mut options = Options { output: OutputKind::Assembly, ..self.options.clone() };
        options.inspection.verify = true;
        let (mut compiler, name) = (Compiler::with_jobs(1), self.input.to_string_lossy());
        let shown = String::from_utf8_lossy(&compiler.compile(&name, &*self.text, &options)?.bytes).into_owned();
        let (is_assembly, launch_file) =
            (options.inspection.stop_after.take().is_none(), self.input.with_extension("launch.json"));
        if launch_file.exists() {
            let fail = |error: String| Diagnostic::new(format!("{}: {error}", launch_file.display()));
            let launches = LaunchFile::parse(&files::read_text(&launch_file)?).map_err(fail)?;
            let object = compiler.compile(&name, &*self.text, &Options { output: OutputKind::Object, ..options })?;
            if let Some(failed) =
                Program::load(&object.bytes).map_err(fail)?.run_all(&launches).find(|it| it.error.is_some())
            {
                return Err(fail(failed.to_string()).into());
            }
        }
        let show = |(name, body): (String, String)| {
            format!(
                "{name}:\n{}",
                if self.renames_registers { assembly::rename_registers(&body, &self.processor) } else { body }
            )
        };
        Ok(if is_assembly { function_bodies(&shown).into_iter().map(show).collect() } else { shown })
    }

    /// The name of each rule whose result is taken in compiling it, as far as its stage.
    pub fn fired_rules(&self) -> Result<Vec<String>, Diagnostics> {
        let mut options = self.options.clone();
        options.inspection.trace_rules = true;
        Ok(Compiler::with_jobs(1).compile(&self.input.to_string_lossy(), &*self.text, &options)?.fired_rules)
    }

    /// Runs the tests side by side, and gives the results in order.
    pub fn run_all(goldens: &[Golden], jobs: usize) -> Vec<(Result<String, Diagnostics>, std::time::Duration)> {
        Compiler::with_jobs(jobs).workers().map((), goldens, |(), golden| {
            let started = std::time::Instant::now();
            (golden.run(), started.elapsed())
        })
    }
}
