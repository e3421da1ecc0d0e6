//! Runs the passes on a module's functions one by one, with a trace of the rules, outside the compiler's memory.

use crate::backend::{self, Backend, Task, TaskInput};
use crate::compiler::{File, Program, RuleSet};
use crate::fault::contain;
use crate::hash::Key;
use crate::{Diagnostic, Options, OutputKind};
use ranchero_ir::Result;
use ranchero_passes::table::{Flow, Observer, PassInfo, Unit};
use ranchero_rules::{Library, Record, Trace};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// One set of options, with the rules that they give on each processor so far.
pub struct Bench {
    pub options: Options,
    libraries: Mutex<FxHashMap<Key, Arc<Library>>>,
}

pub struct Loaded {
    pub program: Program,
    pub backend: Arc<dyn Backend>,
    pub tasks: Vec<Task>,
}

struct Watcher<'a> {
    options: &'a Options,
    look: &'a mut dyn FnMut(&PassInfo, &dyn Unit),
}

impl Observer for Watcher<'_> {
    fn before(&mut self, pass: &PassInfo) -> bool {
        self.options.optimize && !self.options.skipped_passes.iter().any(|name| name == pass.name)
    }

    fn after(&mut self, pass: &PassInfo, unit: &dyn Unit) -> Result<Flow> {
        (self.look)(pass, unit);
        Ok(Flow::Continue)
    }
}

impl Loaded {
    pub fn name(&self, task: &Task) -> &str {
        &self.program.module().functions[task.index].symbol.name
    }
}

impl Bench {
    pub fn new(options: &Options) -> Bench {
        Bench { options: Options { output: OutputKind::Assembly, ..options.clone() }, libraries: Mutex::default() }
    }

    pub fn load(&self, name: &str, text: Arc<String>) -> std::result::Result<Loaded, Diagnostic> {
        let program = Program::new(vec![File::read(name, text, &self.options)?], &self.options)?;
        let backend = backend::choose(&self.options, program.module()).map_err(Diagnostic::new)?;
        let tasks = contain(|| backend.plan(program.module())).map_err(|error| program.diagnose(&error))?;
        Ok(Loaded { program, backend, tasks })
    }

    pub fn library(&self, backend: &dyn Backend) -> std::result::Result<Arc<Library>, Diagnostic> {
        let mut libraries = self.libraries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = libraries.get(&backend.key()) {
            return Ok(known.clone());
        }
        let library = RuleSet::new(backend, &self.options)?.library;
        libraries.insert(backend.key(), library.clone());
        Ok(library)
    }

    /// Gives the function's code and the filled trace. `look` is called after each pass.
    pub fn run(
        &self,
        loaded: &Loaded,
        task: &Task,
        trace: Trace,
        look: &mut dyn FnMut(&PassInfo, &dyn Unit),
    ) -> std::result::Result<(Vec<u8>, Trace), Diagnostic> {
        let program = &loaded.program;
        let lower =
            |index: usize| program.function_text(index).lower().map_err(|error| program.diagnose_in(index, &error));
        let inlined =
            task.inlined.iter().map(|&index| lower(index).map(Arc::new)).collect::<std::result::Result<_, _>>()?;
        let interface = |&callee: &usize| {
            let compiled = self.run(loaded, &loaded.tasks[callee], Trace::default(), &mut |_, _| {});
            compiled.map(|(code, ..)| loaded.backend.interface(&code)).unwrap_or_default()
        };
        let interfaces = task.callees.iter().map(interface).collect();
        let input = TaskInput { func: lower(task.index)?, inlined, interfaces, rules: self.library(&*loaded.backend)? };
        let mut record = Record::default();
        record.trace = Some(Box::new(trace));
        let code = contain(|| (task.run)(input, &mut record, &mut Watcher { options: &self.options, look }));
        let code = code.map_err(|error| program.diagnose_in(task.index, &error))?;
        Ok((code.unwrap_or_default(), record.trace.map(|trace| *trace).unwrap_or_default()))
    }
}
