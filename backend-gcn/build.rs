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
use ranchero_rules::write_images;
use select::opcode_table::OpcodeTable;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let with_and_without_flat = |processor: Processor| {
        [processor, Processor { features: processor.features ^ Features::FLAT_FOR_GLOBAL, ..processor }]
    };
    let tables = Processor::all().flat_map(with_and_without_flat).map(|processor| OpcodeTable::new(&processor));
    write_images(tables, OpcodeTable::kind, &select::rule_files::built_in())
}
