//! One function on its way through the pass table, with all that its passes may know.

use crate::FunctionPlan;
use crate::mir::Mir;
use crate::prepare::{self, Frame};
use crate::select::{self, Machine};
use crate::structure::Structure;
use ranchero_ir::{Error, Function, Location, NoMachine, Result};
use ranchero_passes::kernarg_layout::KernargAbi;
use ranchero_passes::table::{self, Form};
use ranchero_r600_isa::{Encoded, Processor, Program};
use ranchero_rules::{Library, Record, ValueForms};
use std::sync::Arc;

/// The choices of the command line that change a function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// Kernel arguments narrower than a dword take a whole one.
    pub widen_kernel_arguments: bool,
    /// The encoded function also holds its assembly.
    pub lists: bool,
    pub max_registers: u32,
}

impl Default for Options {
    fn default() -> Self {
        Options { widen_kernel_arguments: false, lists: false, max_registers: Processor::GPR_COUNT }
    }
}

impl Options {
    pub fn kernarg_abi(&self) -> KernargAbi {
        KernargAbi::WITH_GRID_HEADER.widened(self.widen_kernel_arguments)
    }
}

pub struct Unit {
    pub func: Function,
    pub processor: &'static Processor,
    pub options: Options,
    pub plan: Arc<FunctionPlan>,
    /// The Source form of every function that this one calls, however deeply.
    pub inlined: Vec<Arc<Function>>,
    /// The processor's [`library`](crate::library), and what of it has been consulted.
    pub rules: Arc<Library>,
    pub record: Record,
    pub(crate) frame: Frame,
    pub(crate) structure: Structure,
    pub(crate) forms: ValueForms,
    pub(crate) mir: Mir,
    pub(crate) program: Program,
    pub encoded: Encoded,
}

impl Unit {
    pub fn new(
        func: Function,
        processor: &'static Processor,
        options: Options,
        plan: Arc<FunctionPlan>,
        rules: Arc<Library>,
    ) -> Self {
        let (inlined, record, frame, structure, forms, mir, program, encoded) = Default::default();
        Unit { func, processor, options, plan, inlined, rules, record, frame, structure, forms, mir, program, encoded }
    }

    /// The dwords of registers that private arrays leave for other values.
    pub(crate) fn free_dwords(&self) -> u32 {
        (4 * self.options.max_registers).saturating_sub(self.frame.register_dwords())
    }

    pub(crate) fn error(&self, message: String) -> Error {
        Error::new(Location::default(), message)
    }
}

impl table::Unit for Unit {
    fn function(&self) -> Option<&ranchero_ir::Function> {
        Some(&self.func)
    }

    fn print(&self, form: Form) -> String {
        match form {
            Form::Source => self.func.to_text(&NoMachine),
            Form::Legal | Form::Selected => self.func.to_text(&Machine(self.processor)),
            Form::Machine => self.mir.to_string(),
            Form::Allocated | Form::Encoded => {
                let mut text = String::new();
                ranchero_r600_isa::print(
                    &mut text,
                    &self.program,
                    self.processor,
                    self.func.symbols.values().as_slice(),
                );
                text
            }
        }
    }

    fn verify(&self, form: Form) -> Result<()> {
        match form {
            Form::Source | Form::Legal => prepare::verify(self, form),
            Form::Selected => select::verify(self),
            Form::Machine => crate::allocate::verify(&self.mir),
            Form::Allocated | Form::Encoded => crate::emit::verify(self),
        }
    }
}
