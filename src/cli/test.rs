//! `ranchero test`: golden tests.

use super::code_options::CodeOptions;
use super::environment::Threads;
use super::terminal::{diff, print};
use clap::Args;
use html_escape::encode_safe;
use ranchero::{Diagnostic, Diagnostics, Golden, Options, files};
use std::path::PathBuf;
use std::time::Duration;

pub const EXAMPLES: &str = "A test is a .ll file that begins with comments:
  ; processors: gfx803 gfx900
  ; stage: fold                  a pass; by default the assembly
  ; registers: by-definition     so that another allocation gives the same text
  ; rules: my.rules
Beside it lie NAME.PROCESSOR.expected and, if it is to be run, NAME.launch.json.";

#[derive(Args)]
pub struct Test {
    /// Tests, and folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Write what the compiler gives as the expected text, as UPDATE_EXPECT=1 does; a failed launch still fails
    #[arg(long)]
    bless: bool,
    /// Run only the tests whose PATH@PROCESSOR has one of these in it
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    code: CodeOptions,
}

enum Outcome {
    Passed,
    Blessed,
    Differs(String, String),
    Failed(String),
}

impl Outcome {
    fn failure(&self, is_for_terminal: bool) -> Option<String> {
        match self {
            Outcome::Passed | Outcome::Blessed => None,
            Outcome::Differs(expected, actual) => {
                Some(diff([("expected", expected), ("actual", actual)], is_for_terminal))
            }
            Outcome::Failed(message) => Some(message.clone()),
        }
    }
}

impl Test {
    pub fn run(self) -> Result<(), Diagnostics> {
        let options = self.code.apply(Options::default())?;
        let is_wanted = |name: &str| self.filter.is_empty() || self.filter.iter().any(|part| name.contains(part));
        let (mut goldens, mut results) = (Vec::new(), Vec::new());
        for path in files::modules_in(&self.paths)? {
            match (Golden::read(&path, &options), path.with_extension("").display().to_string()) {
                (Ok(found), _) => goldens.extend(found.into_iter().filter(|golden| is_wanted(&golden.name()))),
                (Err(error), name) if is_wanted(&name) => {
                    results.push((name, Outcome::Failed(format!("{error}\n")), Duration::ZERO))
                }
                _ => {}
            }
        }
        for (golden, (result, time)) in goldens.iter().zip(Golden::run_all(&goldens, self.threads.jobs)) {
            let outcome =
                result.map_or_else(|errors| Outcome::Failed(errors.to_string()), |actual| self.compare(golden, actual));
            results.push((golden.name(), outcome, time));
        }
        if results.is_empty() {
            return Err(Diagnostic::new("there is no test to run").into());
        }
        let mut text = String::new();
        for (name, outcome, _) in &results {
            text.extend(matches!(outcome, Outcome::Blessed).then(|| format!("blessed {name}\n")));
            text.extend(outcome.failure(true).map(|failure| format!("FAILED {name}\n{failure}\n")));
        }
        let blessed = results.iter().filter(|it| matches!(it.1, Outcome::Blessed)).count();
        let failed = results.iter().filter(|it| matches!(it.1, Outcome::Differs(..) | Outcome::Failed(_))).count();
        print(format!("{text}{} passed, {blessed} blessed, {failed} failed\n", results.len() - blessed - failed))?;
        if let Some(path) = &self.junit {
            files::write_atomically(path, junit(&results, failed).as_bytes())
                .map_err(|error| Diagnostic::io("write", path, error))?;
        }
        if failed == 0 { Ok(()) } else { Err(Diagnostics(Vec::new())) }
    }

    fn compare(&self, golden: &Golden, actual: String) -> Outcome {
        let (path, blesses) = (
            golden.expectation(),
            self.bless || std::env::var_os("UPDATE_EXPECT").is_some_and(|it| !it.is_empty() && it != "0"),
        );
        match files::read_text(&path).map(tidy) {
            Ok(expected) if expected == tidy(actual.clone()) => Outcome::Passed,
            _ if blesses => match files::write_atomically(&path, actual.as_bytes()) {
                Ok(_) => Outcome::Blessed,
                Err(error) => Outcome::Failed(format!("{}\n", Diagnostic::io("write", &path, error))),
            },
            Ok(expected) => Outcome::Differs(expected, tidy(actual)),
            Err(error) => Outcome::Failed(format!("{}\n", error.with_note("`--bless` writes it"))),
        }
    }
}

/// Without what editors add unseen: a byte-order mark, carriage returns, spaces at the ends of lines, empty lines.
fn tidy(text: String) -> String {
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim_end);
    lines.filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect()
}

fn junit(results: &[(String, Outcome, Duration)], failed: usize) -> String {
    // XML has no way to write most control characters.
    let escape = |text: &str| {
        encode_safe(&text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")).into_owned()
    };
    let case = |(name, outcome, time): &(String, Outcome, Duration)| {
        let failure =
            outcome.failure(false).map_or(String::new(), |text| format!("<failure>{}</failure>", escape(&text)));
        format!(
            "  <testcase classname=\"ranchero\" name=\"{}\" time=\"{:.3}\">{failure}</testcase>\n",
            escape(name),
            time.as_secs_f64()
        )
    };
    let (count, cases) = (results.len(), results.iter().map(case).collect::<String>());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"ranchero\" tests=\"{count}\" failures=\"{failed}\">\n{cases}</testsuite>\n"
    )
}
