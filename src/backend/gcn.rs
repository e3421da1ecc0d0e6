//! The GCN back end, as the driver sees it.

use super::{Assembled, Backend, Task, TaskInput, deserialize, serialize};
use crate::hash::{Key, key_of};
use crate::{KernelReport, Options, OutputKind};
use ranchero_backend_gcn::{Abi, PlannedFunction, Target, Unit, pipeline, plan_module, select};
use ranchero_elf::{Assembly, Object};
use ranchero_gcn_emit::module::{Definition, KernelArguments, Program, programs, write_module};
use ranchero_gcn_emit::{Clobbers, Encoded, Listing};
use ranchero_gcn_isa::{Features, Processor};
use ranchero_ir::{Module, Result};
use ranchero_passes::kernarg_layout::KernargLayout;
use ranchero_passes::table::{Flow, Observer, PassInfo};
use ranchero_rules::{Library, Record, RuleError, RuleFile};
use std::sync::Arc;

/// Features of llc's that tune its passes, or that state what always holds here.
const HARMLESS_FEATURES: [&str; 8] = [
    "+wavefrontsize64",
    "-wavefrontsize32",
    "+max-private-element-size-4",
    "+trap-handler",
    "+load-store-opt",
    "-load-store-opt",
    "+si-scheduler",
    "-si-scheduler",
];

pub fn processors() -> impl Iterator<Item = &'static str> {
    Processor::names()
}

#[derive(Hash)]
pub struct Gcn {
    target: Target,
    triple: String,
    options: ranchero_backend_gcn::Options,
    output: OutputKind,
    shows_encoding: bool,
}

impl Gcn {
    pub fn new(
        triple: &str,
        name: Option<&str>,
        options: &Options,
        module: &Module,
    ) -> std::result::Result<Gcn, String> {
        let version = module.code_object_version.or(options.code_object_version.map(u32::from)).unwrap_or(6);
        let names = |system| triple.split('-').any(|part| part == system);
        let abi = match version {
            4..=6 if names("amdhsa") => Abi::Hsa(version as u8),
            _ if names("amdhsa") => {
                return Err(format!("code object version {version} is not supported; 4, 5 and 6 are"));
            }
            _ if names("mesa3d") => Abi::Mesa,
            _ if names("amdpal") => Abi::Pal,
            _ => Abi::Bare,
        };
        let processor = choose_processor(name, abi, options, module)?;
        let Options { optimize, widen_kernel_arguments, max_vgprs, max_sgprs, output, .. } = *options;
        Ok(Gcn {
            target: Target { processor, abi },
            triple: triple.to_owned(),
            options: ranchero_backend_gcn::Options { optimize, widen_kernel_arguments, max_vgprs, max_sgprs },
            output,
            shows_encoding: options.inspection.show_encoding,
        })
    }

    /// `defined` lists the function of each task.
    fn task(&self, module: &Module, defined: &[usize], function: PlannedFunction) -> Task {
        let PlannedFunction { index, inlined, known_callees, plan } = function;
        let position = |function: &usize| defined.partition_point(|other| other < function);
        let names: Vec<_> = known_callees.iter().map(|&callee| module.functions[callee].symbol.name.clone()).collect();
        let (target, options, plan) = (self.target, self.options, Arc::new(plan));
        let listing = Listing { function_number: position(&index) as u32, shows_encoding: self.shows_encoding };
        let listing = (self.output == OutputKind::Assembly).then_some(listing);
        let plan_key = key_of(&(&plan, listing, &names));
        let run = move |input: TaskInput, record: &mut Record, observer: &mut dyn Observer| {
            let mut unit = Unit::new(input.func, target, options, plan.clone());
            (unit.inlined, unit.emit.listing) = (input.inlined, listing);
            let clobbers = input.interfaces.iter().map(|interface| deserialize(interface).unwrap_or(Clobbers::ALL));
            unit.callee_clobbers = names.iter().cloned().zip(clobbers).collect();
            (unit.select.rules, unit.select.record) = (Some(input.rules), std::mem::take(record));
            let flow = pipeline::run(&mut unit, observer);
            *record = unit.select.record;
            match flow? {
                Flow::Continue => serialize(&unit.emit.encoded).map(Some),
                Flow::Stop => Ok(None),
            }
        };
        Task { index, inlined, callees: known_callees.iter().map(position).collect(), plan_key, run: Box::new(run) }
    }
}

fn choose_processor(
    name: Option<&str>,
    abi: Abi,
    options: &Options,
    module: &Module,
) -> std::result::Result<Processor, String> {
    let mut processor = name.map_or(Ok(Processor::generic(abi.is_hsa())), Processor::from_name)?;
    if abi.is_hsa() {
        processor.set_feature("flat-for-global", true);
        processor.set_feature("unaligned-access-mode", true);
    }
    // The whole object has one target ID, so the first function that has a say decides what the name leaves open.
    for setting in ["xnack", "sramecc"].into_iter().filter(|setting| !name.is_some_and(|name| name.contains(setting))) {
        let definitions = module.functions.iter().filter(|function| function.symbol.is_defined);
        let lists = definitions.filter_map(|function| function.attributes.get("target-features"));
        let mut features = lists.filter(|list| list.contains(setting)).flat_map(|list| list.split(','));
        if let Some(sign) = features.find_map(|feature| feature.strip_suffix(setting)) {
            processor.set_feature(setting, sign != "-");
        }
    }
    for feature in options.features.iter().filter(|feature| !HARMLESS_FEATURES.contains(&feature.as_str())) {
        let (name, is_on) = (feature.trim_start_matches(['+', '-']), !feature.starts_with('-'));
        let is_already_so = Features::named(name).is_some_and(|named| processor.has(named) == is_on);
        if !processor.set_feature(name, is_on) && !is_already_so {
            return Err(format!("the feature `{feature}` cannot be chosen on {}", processor.name));
        }
    }
    Ok(processor)
}

impl Backend for Gcn {
    fn key(&self) -> Key {
        key_of(self)
    }

    fn processor(&self) -> String {
        self.target.processor.target_id()
    }

    fn has_loadable_output(&self) -> bool {
        self.target.abi.is_hsa()
    }

    fn passes(&self) -> Vec<PassInfo> {
        pipeline::passes().collect()
    }

    fn rules(&self, extra: &[RuleFile], disabled: &[String]) -> std::result::Result<Library, RuleError> {
        select::library(&self.target.processor, extra, disabled)
    }

    fn plan(&self, module: &Module) -> Result<Vec<Task>> {
        let planned = plan_module(module, self.target, self.options.optimize)?;
        let defined: Vec<_> = planned.iter().map(|function| function.index).collect();
        Ok(planned.into_iter().map(|function| self.task(module, &defined, function)).collect())
    }

    fn interface(&self, code: &[u8]) -> Vec<u8> {
        deserialize(code).and_then(|encoded: Encoded| serialize(&encoded.resources.clobbers)).unwrap_or_default()
    }

    fn assemble(&self, module: &Module, functions: &[(usize, &[u8])]) -> Result<Assembled> {
        let define = |&(index, code): &(usize, &[u8])| {
            let header = &module.functions[index];
            let layout = KernargLayout::new(&header.signature.params, self.options.kernarg_abi(self.target.abi));
            let KernargLayout { arguments, explicit_end, implicit_offset, align } = layout;
            let offsets = arguments.iter().map(|argument| argument.offset).collect();
            let arguments = KernelArguments { offsets, explicit_end, implicit_offset, align };
            Ok(Definition { header, encoded: deserialize(code)?, arguments })
        };
        let definitions = functions.iter().map(define).collect::<Result<Vec<_>>>()?;
        let programs = programs(self.target, module, &definitions)?;
        let bytes = if self.output == OutputKind::Assembly {
            let mut assembly = Assembly::default();
            write_module(self.target, &self.triple, module, &programs, &mut assembly)?;
            assembly.finish().into_bytes()
        } else {
            let mut object = Object::new(self.target.elf_header());
            write_module(self.target, &self.triple, module, &programs, &mut object)?;
            let is_loadable = self.output == OutputKind::Loadable && self.has_loadable_output();
            if is_loadable { object.into_loadable(module)? } else { object.into_relocatable()? }
        };
        let entries = programs.iter().filter(|program| program.convention().is_entry());
        Ok(Assembled { bytes, kernels: entries.map(report).collect() })
    }
}

fn report(program: &Program) -> KernelReport {
    KernelReport {
        name: program.name().to_owned(),
        vgprs: program.vgprs(),
        sgprs: program.sgprs(),
        lds_bytes: program.resources().local_bytes,
        scratch_bytes: program.scratch_bytes(),
        occupancy: program.occupancy(),
        code_bytes: program.definition.encoded.bytes.len() as u32,
    }
}
