//! One trial: a program and a way to compile it, both drawn from a seed, and the verdict on the code.

use crate::generate::{Feature, generate};
use crate::interpret::{Memory, Undefined, interpret};
use crate::program::{Frame, Program};
use fastrand::Rng;
use ranchero::{Compiler, Options, OutputKind};
use ranchero_frontend::{Family, read_functions};
use ranchero_simulator::{Argument, Contents, Element, Launch, LaunchFile, Tolerance};
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// One of each kind of hardware, with the most used ones more often.
#[rustfmt::skip]
pub const GCN_PROCESSORS: [&str; 16] = [
    "gfx600", "gfx600", "gfx601", "gfx700", "gfx701", "gfx702", "gfx801", "gfx802", "gfx803", "gfx803", "gfx810",
    "gfx900", "gfx900", "gfx900:xnack-", "gfx904", "gfx906",
];
pub const R600_PROCESSORS: [&str; 7] = ["cedar", "redwood", "cypress", "cypress", "barts", "cayman", "cayman"];

/// Far more than a program needs, so that code that never ends is stopped soon.
const INSTRUCTION_LIMIT: u64 = 20_000_000;
const LLC_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Trial {
    pub program: Program,
    pub options: Options,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With the share of the results that the interpreter knows, in percent.
    Agrees(usize),
    /// The program has no one right result, so it shows nothing.
    Undefined(String),
    Refused(String),
    /// The simulator stopped the code.
    Faults(String),
    Differs(String),
}

impl Verdict {
    /// What is wrong, without the numbers and names that change while a program is reduced.
    pub fn kind(&self) -> Option<String> {
        let (label, message) = match self {
            Verdict::Agrees(_) | Verdict::Undefined(_) => return None,
            Verdict::Differs(_) => return Some("differs".into()),
            Verdict::Refused(message) => ("refused", message),
            Verdict::Faults(message) => ("faults", message),
        };
        let words = message.lines().next().unwrap_or_default().split(": `").next().unwrap_or_default().split(' ');
        let words: Vec<&str> = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).take(12).collect();
        Some(format!("{label}: {}", words.join(" ")))
    }
}

impl Trial {
    pub fn new(seed: u64, processors: &[&str], left_out: &[Feature]) -> Trial {
        let mut random = Rng::with_seed(!seed);
        let processor = processors[random.usize(..processors.len())];
        let is_r600 = ranchero::processors().contains(&(processor, "r600"));
        let triple = match random.u8(..6) {
            _ if is_r600 => "r600--",
            1 if random.bool() => "amdgcn--",
            _ if processor.starts_with("gfx6") => "amdgcn-mesa-mesa3d",
            0 => "amdgcn-mesa-mesa3d",
            _ => "amdgcn-amd-amdhsa",
        };
        let mut left_out = left_out.to_vec();
        left_out.extend([Feature::FlatMemory, Feature::Dispatch].iter().filter(|_| !triple.ends_with("amdhsa")));
        left_out.extend((processor < "gfx8").then_some(Feature::LaneMoves));
        left_out.extend((is_r600 && !matches!(processor, "cypress" | "cayman")).then_some(Feature::Doubles));
        let mut program = generate(seed, is_r600, &left_out);
        let mut options =
            Options { triple: Some(triple.into()), optimize: random.u8(..8) != 0, ..Options::for_processor(processor) };
        options.inspection.verify = random.bool();
        if random.u8(..4) == 0 {
            let optional = options.optional_passes().into_iter();
            options.skipped_passes = optional.filter(|_| random.u8(..4) == 0).map(str::to_owned).collect();
        }
        if triple.ends_with("amdhsa") {
            options.code_object_version = Some(random.u8(4..=6));
            options.output = if random.u8(..4) == 0 { OutputKind::Loadable } else { OutputKind::Object };
        }
        options.max_vgprs = (random.u8(..4) == 0).then(|| random.u32(if is_r600 { 8..32 } else { 16..48 }));
        if !is_r600 {
            options.max_sgprs = (random.u8(..4) == 0).then(|| random.u32(24..64));
            let features = ["-promote-alloca", "+enable-ds128", "-unaligned-access-mode", "+flat-for-global"];
            let available = if triple.ends_with("amdhsa") || processor > "gfx7" { 4 } else { 1 };
            options.features.extend(features[..available].iter().filter(|_| random.u8(..12) == 0).map(|&it| it.into()));
        }
        if !is_r600 && random.u8(..8) == 0 {
            let called = program.functions.iter_mut().filter(|function| !function.attributes.contains("alwaysinline"));
            called.for_each(|function| function.attributes = "noinline optnone ");
        }
        Trial { program, options }
    }

    /// The launch, with what the interpreter expects of it.
    fn launch(&self, text: &str) -> Result<Launch, Undefined> {
        let program = &self.program;
        let family = if program.is_r600 { Family::R600 } else { Family::Gcn };
        let module = read_functions(text, Some(family)).unwrap_or_else(|error| {
            let line = text[..error.location.0 as usize].lines().last().unwrap_or_default();
            panic!("the generator made invalid IR: {error}, after `{line}` in\n{text}")
        });
        let output: Vec<u8> =
            program.input.iter().copied().rev().cycle().take(program.output_bytes() as usize).collect();
        let mut memory = Memory::default();
        let addresses = [&output, &program.input].map(|bytes| memory.add(bytes.iter().copied().map(Some).collect()));
        let values: Vec<Vec<u8>> =
            addresses.iter().map(|address| address.to_le_bytes().to_vec()).chain(program.arguments.clone()).collect();
        interpret(&module, "test", &values, program.group_shape, program.group_count, &mut memory)?;
        let word =
            |bytes: &[Option<u8>]| bytes.iter().rev().try_fold(0, |word, &byte| Some(word << 8 | u64::from(byte?)));
        let expected = memory.bytes(addresses[0], output.len())?.chunks(4).map(word).collect();
        let buffer = |bytes, expected| {
            Argument::Buffer(Contents { element: Element::U32, bytes, expected, tolerance: Tolerance::Ulps(0) })
        };
        let buffers = [buffer(output, expected), buffer(program.input.clone(), Vec::new())];
        let mut launch = LaunchFile::parse(&self.launch_text(self.value_arguments().collect()))
            .map_err(Undefined)?
            .launches
            .remove(0);
        launch.arguments.splice(..0, buffers);
        Ok(launch)
    }

    fn launch_text(&self, arguments: Vec<Value>) -> String {
        let (local, functions) = (self.program.group_shape, &self.program.functions);
        let global = [local[0] * self.program.group_count, local[1], local[2]];
        let frame = 1024 + if let Frame::Far(offset) = self.program.frame { offset } else { 0 };
        // A function may stand on the stack four times, with its variables spilled.
        let stack = 4 * functions.iter().map(|function| frame + 128 * function.variables.len() as u32).sum::<u32>();
        let launch = json!({
            "kernel": "test", "dimensions": 3, "global": global, "local": local, "args": arguments,
            "whole_clauses": true, "stack": stack.min(80_000), "limit": INSTRUCTION_LIMIT,
        });
        json!({"launches": [launch]}).to_string()
    }

    /// The same launch, as a file for `ranchero run` and `ranchero bisect`.
    pub fn launch_file(&self) -> Result<String, Undefined> {
        let launch = self.launch(&self.program.to_string())?;
        let buffers = launch.arguments.iter().filter_map(Argument::contents).map(|contents| {
            let data: Vec<u64> = contents.element.split(&contents.bytes).collect();
            json!({"buffer": "u32", "data": data, "expect": contents.expected})
        });
        Ok(self.launch_text(buffers.chain(self.value_arguments()).collect()))
    }

    fn value_arguments(&self) -> impl Iterator<Item = Value> {
        self.program.arguments.iter().map(|bytes| json!({"value": "u8", "data": bytes}))
    }

    /// With an `llc`, that compiles the program instead: a check of the interpreter and the simulator.
    pub fn judge(&self, llc: Option<&Path>) -> Verdict {
        let text = self.program.to_string();
        let launch = match self.launch(&text) {
            Ok(launch) => Launch { whole_clauses: llc.is_none(), ..launch },
            Err(Undefined(why)) => return Verdict::Undefined(why),
        };
        let object = match llc {
            Some(llc) => self.compile_with(llc, &text).unwrap_or_else(|error| Err(error.to_string())),
            None => match Compiler::with_jobs(1).compile("test.ll", text, &self.options) {
                Ok(output) => Ok(output.bytes),
                Err(diagnostics) => {
                    Err(diagnostics.0.iter().map(|one| format!("{}\n{}", one.message, one.notes.join("\n"))).collect())
                }
            },
        };
        let outcome = match object.map(|object| ranchero_simulator::Program::load(&object)) {
            Ok(Ok(loaded)) => loaded.run(&launch),
            Ok(Err(fault)) => return Verdict::Faults(fault),
            Err(message) => return Verdict::Refused(message),
        };
        match (outcome.error, launch.arguments[0].contents()) {
            (Some(fault), _) if outcome.buffers.is_empty() => Verdict::Faults(fault),
            (Some(mismatch), _) => Verdict::Differs(mismatch),
            (None, contents) => {
                let results = contents
                    .map_or(&[][..], |contents| &contents.expected[self.program.results_offset() as usize / 4..]);
                Verdict::Agrees(100 * results.iter().flatten().count() / results.len().max(1))
            }
        }
    }

    fn compile_with(&self, llc: &Path, text: &str) -> std::io::Result<Result<Vec<u8>, String>> {
        let target = [("-mtriple", &self.options.triple), ("-mcpu", &self.options.processor)];
        let target = target.map(|(flag, value)| format!("{flag}={}", value.as_deref().unwrap_or_default()));
        let target = target.map(|argument| argument.replace(":xnack-", ""));
        let mut command = Command::new(llc);
        // Otherwise each of its crashes spends seconds on a backtrace.
        command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
        command.args(target).arg("-filetype=obj").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        child.stdin.take().map_or(Ok(()), |mut input| input.write_all(text.as_bytes()))?;
        let (stdout, stderr, start) = (child.stdout.take(), child.stderr.take(), Instant::now());
        std::thread::scope(|scope| {
            let (object, errors) = (scope.spawn(|| read_all(stdout)), scope.spawn(|| read_all(stderr)));
            while child.try_wait()?.is_none() {
                if start.elapsed() > LLC_PATIENCE {
                    child.kill()?;
                    child.wait()?;
                    return Ok(Err("llc did not end".into()));
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            let [object, errors] = [object, errors].map(|reader| reader.join().unwrap_or_default());
            Ok(if child.wait()?.success() { Ok(object) } else { Err(String::from_utf8_lossy(&errors).into_owned()) })
        })
    }
}

fn read_all(pipe: Option<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
    bytes
}
