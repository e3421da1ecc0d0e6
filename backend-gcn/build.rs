//! Compiles the built-in rules for each kind of processor.

// The script needs only the description of the processor from these.
#[expect(dead_code)]
#[path = "src/select"]
mod select {
    mod forms;
    mod modifier;
    pub mod opcode_table;
    pub mod rule_files;
}

use ranchero_gcn_isa::{Features, Processor};
use ranchero_rules::{Library, write_images};
use select::opcode_table::OpcodeTable;
use std::collections::BTreeMap;
use std::sync::Arc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let with_and_without_flat = |processor: Processor| {
        [processor, Processor { features: processor.features ^ Features::FLAT_FOR_GLOBAL, ..processor }]
    };
    let tables = Processor::all().flat_map(with_and_without_flat).map(|processor| OpcodeTable::new(&processor));
    let kinds: BTreeMap<u64, OpcodeTable> = tables.map(|table| (table.kind(), table)).collect();
    let load = |(kind, table)| Ok((kind, Library::new(Arc::new(table), select::rule_files::built_in(), &[])?));
    let images = kinds.into_iter().map(load).collect::<Result<Vec<_>, _>>().and_then(write_images);
    let images = images.map_err(ranchero_ir::Error::from)?;
    Ok(std::fs::write(std::path::Path::new(&std::env::var("OUT_DIR")?).join("rule_images.rs"), images)?)
}
