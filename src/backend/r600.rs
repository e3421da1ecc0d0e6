//! The R600 back end, as the driver sees it.

use super::{Assembled, Backend, Task, TaskInput, deserialize, serialize};
use crate::hash::{Key, key_of};
use crate::{KernelReport, Options, OutputKind};
use ranchero_backend_r600::{
    Encoded, PlannedFunction, Processor, Unit, elf_header, library, pipeline, plan_module, write_module,
};
use ranchero_elf::{Assembly, Object};
use ranchero_ir::{Module, Result, Symbol};
use ranchero_passes::table::{Flow, Observer, PassInfo};
use ranchero_rules::{Library, Record, RuleError, RuleFile};
use std::sync::Arc;

/// Features of llc's that tune its passes.
const HARMLESS_FEATURES: [&str; 4] = ["promote-alloca", "disable-irstructurizer", "disable-ifcvt", "load-store-opt"];
/// The registers of a SIMD, which its waves share, and the most waves that it holds.
const SIMD_REGISTERS: u32 = 248;
const MAX_WAVES: u32 = 24;

pub fn processors() -> impl Iterator<Item = &'static str> {
    Processor::all().iter().map(|processor| processor.name)
}

#[derive(Hash)]
pub struct R600 {
    processor: &'static Processor,
    options: ranchero_backend_r600::Options,
}

impl R600 {
    pub fn new(name: Option<&str>, options: &Options) -> std::result::Result<R600, String> {
        let name = name.unwrap_or("r600");
        let unknown =
            || format!("`{name}` is no R600 processor; they are {}", processors().collect::<Vec<_>>().join(", "));
        let processor = Processor::from_name(name).ok_or_else(unknown)?;
        for feature in &options.features {
            let named = feature.trim_start_matches(['+', '-']);
            if !HARMLESS_FEATURES.contains(&named) && processor.has_named(named) != Some(!feature.starts_with('-')) {
                return Err(format!("the feature `{feature}` cannot be chosen on {name}"));
            }
        }
        let options = ranchero_backend_r600::Options {
            widen_kernel_arguments: options.widen_kernel_arguments,
            lists: options.output == OutputKind::Assembly,
            max_registers: options.max_vgprs.unwrap_or(u32::MAX).min(Processor::GPR_COUNT),
        };
        Ok(R600 { processor, options })
    }

    fn task(&self, PlannedFunction { index, inlined, plan }: PlannedFunction) -> Task {
        let (processor, options, plan) = (self.processor, self.options, Arc::new(plan));
        let plan_key = key_of(&plan);
        let run = move |input: TaskInput, record: &mut Record, observer: &mut dyn Observer| {
            let mut unit = Unit::new(input.func, processor, options, plan.clone(), input.rules);
            (unit.inlined, unit.record) = (input.inlined, std::mem::take(record));
            let flow = pipeline::run(&mut unit, observer);
            *record = unit.record;
            match flow? {
                Flow::Continue => serialize(&unit.encoded).map(Some),
                Flow::Stop => Ok(None),
            }
        };
        Task { index, inlined, callees: Vec::new(), plan_key, run: Box::new(run) }
    }
}

impl Backend for R600 {
    fn key(&self) -> Key {
        key_of(self)
    }

    fn processor(&self) -> String {
        self.processor.name.to_owned()
    }

    fn has_loadable_output(&self) -> bool {
        false
    }

    fn passes(&self) -> Vec<PassInfo> {
        pipeline::passes().collect()
    }

    fn rules(&self, extra: &[RuleFile], disabled: &[String]) -> std::result::Result<Library, RuleError> {
        library(self.processor, extra, disabled)
    }

    fn plan(&self, module: &Module) -> Result<Vec<Task>> {
        Ok(plan_module(module, self.processor)?.into_iter().map(|function| self.task(function)).collect())
    }

    fn assemble(&self, module: &Module, functions: &[(usize, &[u8])]) -> Result<Assembled> {
        let codes = functions.iter().map(|&(_, code)| deserialize(code)).collect::<Result<Vec<Encoded>>>()?;
        let symbols = functions.iter().map(|&(index, _)| &module.functions[index].symbol);
        let functions: Vec<(&Symbol, &Encoded)> = symbols.zip(&codes).collect();
        let bytes = if self.options.lists {
            let mut assembly = Assembly::default();
            write_module(self.processor, module, &functions, &mut assembly)?;
            assembly.finish().into_bytes()
        } else {
            let mut object = Object::new(elf_header(self.processor));
            write_module(self.processor, module, &functions, &mut object)?;
            object.into_relocatable()?
        };
        Ok(Assembled { bytes, kernels: functions.iter().map(|&(symbol, encoded)| report(symbol, encoded)).collect() })
    }
}

fn report(symbol: &Symbol, encoded: &Encoded) -> KernelReport {
    let resources = encoded.resources;
    KernelReport {
        name: symbol.name.to_string(),
        vgprs: resources.gpr_count,
        sgprs: 0,
        lds_bytes: resources.lds_bytes,
        scratch_bytes: 16 * resources.scratch_rows,
        occupancy: (SIMD_REGISTERS / resources.gpr_count.max(1)).min(MAX_WAVES),
        code_bytes: encoded.bytes.len() as u32,
    }
}
