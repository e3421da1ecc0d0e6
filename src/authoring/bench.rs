//! Runs the passes on a module's functions one by one, with a trace of the rules, outside the compiler's memory.

use crate::backend::{self, Assembled, Backend, Task, TaskInput};
use crate::compiler::{File, Program, RuleSet};
use crate::fault::contain;
use crate::hash::Key;
use crate::{Diagnostic, Options, OutputKind};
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

/// What came of one task.
#[derive(Clone, Default)]
pub struct Run {
    pub code: Vec<u8>,
    pub trace: Trace,
}

struct Watcher<'a> {
    options: &'a Options,
    look: &'a mut dyn FnMut(&PassInfo, &dyn Unit),
}

impl Observer for Watcher<'_> {
    fn before(&mut self, pass: &PassInfo) -> bool {
        self.options.optimize && !self.options.skipped_passes.iter().any(|name| name == pass.name)
    }

    fn after(&mut self, pass: &PassInfo, unit: &dyn Unit) -> ranchero_ir::Result<Flow> {
        (self.look)(pass, unit);
        Ok(Flow::Continue)
    }
}

impl Loaded {
    pub fn name(&self, task: &Task) -> &str {
        &self.program.module().functions[task.index].symbol.name
    }

    /// The positions of these tasks and of all that they need, each after its callees.
    pub fn callees_first(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.tasks.len()]);
        roots.into_iter().for_each(|root| self.visit(root, &mut is_seen, &mut order));
        order
    }

    fn visit(&self, position: usize, is_seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut is_seen[position], true) {
            self.tasks[position].callees.iter().for_each(|&callee| self.visit(callee, is_seen, order));
            order.push(position);
        }
    }

    /// Joins the code of each task.
    pub fn assemble<'a>(&self, codes: impl Iterator<Item = &'a [u8]>) -> Result<Assembled, Diagnostic> {
        let functions: Vec<_> = self.tasks.iter().map(|task| task.index).zip(codes).collect();
        contain(|| self.backend.assemble(self.program.module(), &functions)).map_err(|it| self.program.diagnose(&it))
    }
}

impl Bench {
    pub fn new(options: &Options) -> Bench {
        Bench::with_output(options, OutputKind::Assembly)
    }

    pub fn with_output(options: &Options, output: OutputKind) -> Bench {
        Bench { options: Options { output, ..options.clone() }, libraries: Mutex::default() }
    }

    pub fn load(&self, name: &str, text: Arc<String>) -> Result<Loaded, Diagnostic> {
        let program = Program::new(vec![File::read(name, text, &self.options)?], &self.options)?;
        let backend = backend::choose(&self.options, program.module()).map_err(Diagnostic::new)?;
        let tasks = contain(|| backend.plan(program.module())).map_err(|error| program.diagnose(&error))?;
        Ok(Loaded { program, backend, tasks })
    }

    pub fn library(&self, backend: &dyn Backend) -> Result<Arc<Library>, Diagnostic> {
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
        position: usize,
        trace: Trace,
        look: &mut dyn FnMut(&PassInfo, &dyn Unit),
    ) -> Result<Run, Diagnostic> {
        let mut runs = vec![Run::default(); loaded.tasks.len()];
        for callee in loaded.callees_first([position]).into_iter().filter(|&other| other != position) {
            // A callee that does not compile has no interface, and is no reason not to show its caller.
            runs[callee] = self.run_one(loaded, callee, &runs, Trace::default(), &mut |_, _| {}).unwrap_or_default();
        }
        self.run_one(loaded, position, &runs, trace, look)
    }

    /// Runs every task, each with a copy of `trace`. They share the allowance of its gate, in the order of
    /// [`Loaded::callees_first`].
    pub fn run_all(&self, loaded: &Loaded, mut trace: Trace) -> Result<Vec<Run>, Diagnostic> {
        let mut runs = vec![Run::default(); loaded.tasks.len()];
        for position in loaded.callees_first(0..loaded.tasks.len()) {
            runs[position] = self.run_one(loaded, position, &runs, trace.clone(), &mut |_, _| {})?;
            trace.gate.allowance = runs[position].trace.gate.allowance;
        }
        Ok(runs)
    }

    fn run_one(
        &self,
        loaded: &Loaded,
        position: usize,
        earlier: &[Run],
        trace: Trace,
        look: &mut dyn FnMut(&PassInfo, &dyn Unit),
    ) -> Result<Run, Diagnostic> {
        let (program, task) = (&loaded.program, &loaded.tasks[position]);
        let lower =
            |index: usize| program.function_text(index).lower().map_err(|error| program.diagnose_in(index, &error));
        let inlined = task.inlined.iter().map(|&index| lower(index).map(Arc::new)).collect::<Result<_, _>>()?;
        let interface = |&callee: &usize| match &earlier[callee].code[..] {
            [] => Vec::new(),
            code => loaded.backend.interface(code),
        };
        let interfaces = task.callees.iter().map(interface).collect();
        let input = TaskInput { func: lower(task.index)?, inlined, interfaces, rules: self.library(&*loaded.backend)? };
        let mut record = Record::default();
        record.trace = Some(Box::new(trace));
        let code = contain(|| (task.run)(input, &mut record, &mut Watcher { options: &self.options, look }));
        let code = code.map_err(|error| program.diagnose_in(task.index, &error))?;
        Ok(Run { code: code.unwrap_or_default(), trace: record.trace.map(|trace| *trace).unwrap_or_default() })
    }
}
