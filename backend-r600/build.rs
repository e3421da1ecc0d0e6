//! Compiles the built-in rules for each kind of processor.

// The script needs only the description of the processor from these.
#[expect(dead_code)]
#[path = "src/prepare"]
mod prepare {
    pub mod space;
}
#[path = "src/select"]
mod select {
    pub mod machine;
    mod pseudo;
    pub mod rule_files;
}

use ranchero_r600_isa::Processor;
use ranchero_rules::{Library, write_images};
use select::machine::Machine;
use std::collections::BTreeMap;
use std::sync::Arc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let machines = Processor::all().iter().map(Machine);
    let kinds: BTreeMap<u64, Machine> = machines.map(|machine| (machine.kind(), machine)).collect();
    let load = |(kind, machine)| Ok((kind, Library::new(Arc::new(machine), select::rule_files::built_in(), &[])?));
    let images = kinds.into_iter().map(load).collect::<Result<Vec<_>, _>>().and_then(write_images);
    let images = images.map_err(ranchero_ir::Error::from)?;
    Ok(std::fs::write(std::path::Path::new(&std::env::var("OUT_DIR")?).join("rule_images.rs"), images)?)
}
