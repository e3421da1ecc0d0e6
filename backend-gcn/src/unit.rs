//! One function on its way through the pass table, with all that its passes may know.

use crate::{FunctionPlan, emit, machine, prepare, select};
use ranchero_gcn_emit::{Abi, Clobbers, Code, Target};
use ranchero_ir::{Function, Name, NoMachine, Result, Type, Value};
use ranchero_passes::analysis::divergence::Divergence;
use ranchero_passes::kernarg_layout::KernargAbi;
use ranchero_passes::table::{self, Form};
use std::sync::Arc;

/// The choices of the command line that change a function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// False at `-O0`, where the optional passes do not run.
    pub optimize: bool,
    /// Kernel arguments narrower than a dword take a whole one.
    pub widen_kernel_arguments: bool,
    /// Limits below the hardware's.
    pub max_vgprs: Option<u32>,
    pub max_sgprs: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Options { optimize: true, widen_kernel_arguments: false, max_vgprs: None, max_sgprs: None }
    }
}

impl Options {
    pub fn kernarg_abi(&self, abi: Abi) -> KernargAbi {
        let natural = match abi {
            Abi::Hsa(_) => KernargAbi::AMDHSA,
            Abi::Mesa | Abi::Pal => KernargAbi::HEADERLESS,
            Abi::Bare => KernargAbi::WITH_GRID_HEADER,
        };
        natural.widened(self.widen_kernel_arguments)
    }
}

pub struct Unit {
    pub func: Function,
    pub target: Target,
    pub options: Options,
    pub plan: Arc<FunctionPlan>,
    /// The Source form of every function that is to be inlined into this one, however deeply.
    pub inlined: Vec<Arc<Function>>,
    /// What the private functions that it calls overwrite, sorted by name.
    pub callee_clobbers: Vec<(Name, Clobbers)>,
    /// What each part of the table keeps between its passes, and leaves for the later parts.
    pub prepare: prepare::State,
    pub select: select::State,
    pub machine: machine::State,
    /// The Allocated form. Earlier passes may already note things in its `resources`.
    pub code: Code,
    pub emit: emit::State,
}

impl Unit {
    pub fn new(func: Function, target: Target, options: Options, plan: Arc<FunctionPlan>) -> Self {
        let (prepare, select, machine, code, emit) = Default::default();
        Unit {
            func,
            target,
            options,
            plan,
            inlined: Vec::new(),
            callee_clobbers: Vec::new(),
            prepare,
            select,
            machine,
            code,
            emit,
        }
    }

    pub fn kernarg_abi(&self) -> KernargAbi {
        self.options.kernarg_abi(self.target.abi)
    }
}

fn print_with_verdicts(func: &Function, divergence: &Divergence) -> String {
    let verdict = |value: Value| match divergence.reason(func, value) {
        Some(reason) => Some(format!("divergent: {reason}")),
        None => (func[value].ty != Type::VOID).then(|| "uniform".to_owned()),
    };
    func.to_annotated_text(&NoMachine, &verdict)
}

impl table::Unit for Unit {
    fn function(&self) -> Option<&ranchero_ir::Function> {
        Some(&self.func)
    }

    fn print(&self, form: Form) -> String {
        match form {
            Form::Source | Form::Legal => match &self.select.divergence {
                Some(divergence) => print_with_verdicts(&self.func, divergence),
                None => prepare::print(self, form),
            },
            Form::Selected => select::print(self),
            Form::Machine | Form::Allocated => machine::print(self, form),
            Form::Encoded => emit::print(self),
        }
    }

    fn verify(&self, form: Form) -> Result<()> {
        match form {
            Form::Source | Form::Legal => prepare::verify(self, form),
            Form::Selected => select::verify(self),
            Form::Machine | Form::Allocated => machine::verify(self, form),
            Form::Encoded => Ok(()),
        }
    }
}
