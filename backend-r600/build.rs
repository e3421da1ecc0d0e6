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
use ranchero_rules::write_images;
use select::machine::Machine;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    write_images(Processor::all().iter().map(Machine), Machine::kind, &select::rule_files::built_in())
}
