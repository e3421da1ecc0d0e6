//! `ranchero compile`: one module in, one file out, in llc's place.

use super::code_options::CodeOptions;
use super::environment::Threads;
use super::terminal::{print, print_error_text};
use clap::{Args, ValueEnum};
use ranchero::{Compiler, Diagnostic, Diagnostics, Inspection, Options, OutputKind, files};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const EXAMPLES: &str = "Examples:
  ranchero compile saxpy.ll -mcpu=gfx900 -filetype=obj -o saxpy.o
  ranchero compile -mtriple=r600-- -mcpu=cypress < saxpy.ll

Options take two dashes, or llc's one.";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FileType {
    /// Assembly in llc's syntax
    Asm,
    /// A relocatable ELF file
    Obj,
    /// A code object that ROCm can load
    Hsaco,
    /// Nothing
    Null,
}

#[derive(Args)]
pub struct Compile {
    /// LLVM IR text; standard input if left out or `-`
    input: Option<PathBuf>,
    /// The output, or `-`; by default the input's name with .s or .o
    #[arg(short, value_name = "OUTPUT", allow_hyphen_values = true)]
    o: Option<PathBuf>,
    /// The processor or target ID, in place of the functions' own; `help` lists them
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    #[arg(long, value_name = "TYPE", default_value = "asm")]
    filetype: FileType,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    code: CodeOptions,
    /// Print each function after this pass, to standard error
    #[arg(long, value_name = "PASS", value_delimiter = ',', help_heading = "Looking inside")]
    print_after: Vec<String>,
    /// Print each function after every pass
    #[arg(long, help_heading = "Looking inside")]
    print_after_all: bool,
    /// Print whether each value is uniform or divergent, and why (GCN only)
    #[arg(long, help_heading = "Looking inside")]
    print_divergence: bool,
    /// Write each function as it is after this pass, in place of code
    #[arg(long, value_name = "PASS", help_heading = "Looking inside")]
    stop_after: Option<String>,
    /// Print the time that each pass took
    #[arg(long, help_heading = "Looking inside")]
    time_passes: bool,
    /// Print the name of each rule whose result is taken
    #[arg(long, help_heading = "Looking inside")]
    trace_rules: bool,
    /// Add each instruction's bytes to the assembly
    #[arg(long, help_heading = "Looking inside")]
    show_mc_encoding: bool,
}

impl Compile {
    pub fn run(self) -> Result<(), Diagnostics> {
        if self.mcpu.as_deref() == Some("help") {
            return super::list_processors();
        }
        let is_a_file = |path: &&Path| *path != Path::new("-");
        let input = self.input.as_deref().filter(is_a_file);
        let default = input.map(|input| self.default_output(input));
        let output =
            self.o.as_deref().or(default.as_deref()).filter(is_a_file).filter(|_| self.filetype != FileType::Null);
        if output
            .zip(input)
            .is_some_and(|(output, input)| output.is_file() && same_file::is_same_file(output, input).unwrap_or(false))
        {
            return Err(Diagnostic::new("the output would replace the input").into());
        }
        let written = self.compile(input).and_then(|bytes| Ok(self.write(output, &bytes)?));
        written.inspect_err(|_| output.into_iter().for_each(files::remove_stale))
    }

    fn write(&self, output: Option<&Path>, bytes: &[u8]) -> Result<(), Diagnostic> {
        match output {
            Some(path) => {
                files::write_atomically(path, bytes).map(drop).map_err(|error| Diagnostic::io("write", path, error))
            }
            None if self.filetype == FileType::Null => Ok(()),
            None => print(bytes),
        }
    }

    fn default_output(&self, input: &Path) -> PathBuf {
        let extension = match self.filetype {
            FileType::Obj => "o",
            FileType::Hsaco => "hsaco",
            FileType::Asm | FileType::Null => "s",
        };
        let is_ir = files::has_extension(input, "ll") || files::has_extension(input, "bc");
        if is_ir { input.with_extension(extension) } else { input.with_added_extension(extension) }
    }

    fn options(&self) -> Result<Options, Diagnostic> {
        let output = match self.filetype {
            FileType::Asm => OutputKind::Assembly,
            FileType::Obj | FileType::Null => OutputKind::Object,
            FileType::Hsaco => OutputKind::Loadable,
        };
        let divergence = self.print_divergence.then(|| "analyze-divergence".to_owned());
        let inspection = Inspection {
            print_after: self.print_after.iter().cloned().chain(divergence).collect(),
            print_after_all: self.print_after_all,
            stop_after: self.stop_after.clone(),
            time_passes: self.time_passes,
            trace_rules: self.trace_rules,
            show_encoding: self.show_mc_encoding,
            ..Inspection::default()
        };
        self.code.apply(Options { processor: self.mcpu.clone(), output, inspection, ..Options::default() })
    }

    fn compile(&self, input: Option<&Path>) -> Result<Vec<u8>, Diagnostics> {
        let options = self.options()?;
        let name = input.map_or("<stdin>".into(), Path::to_string_lossy);
        let text = match input {
            Some(path) => files::read_text(path)?,
            None => {
                let bytes = files::read_bounded(std::io::stdin(), 0)
                    .map_err(|error| Diagnostic::io("read", Path::new(&*name), error))?;
                files::into_text(&name, bytes)?
            }
        };
        // The process is about to end, which frees it all at once.
        let compiler = Box::leak(Box::new(Compiler::with_jobs(self.threads.jobs)));
        let output =
            compiler.compile(&name, text, &options).inspect_err(|_| print_error_text(compiler.dumps_of_failure()))?;
        print_error_text(&output.dumps);
        print_error_text(&output.fired_rules.iter().map(|name| format!("{name}\n")).collect::<String>());
        print_error_text(&time_table(&output.times));
        Ok(output.bytes)
    }
}

fn time_table(times: &[(&str, Duration)]) -> String {
    let total = times.iter().map(|(_, time)| *time).sum::<Duration>();
    let mut table = String::new();
    for (name, time) in times.iter().chain((!times.is_empty()).then_some(&("total", total))) {
        _ = writeln!(
            table,
            "{:10.3} ms {:5.1}%  {name}",
            time.as_secs_f64() * 1e3,
            100.0 * time.div_duration_f64(total)
        );
    }
    table
}
