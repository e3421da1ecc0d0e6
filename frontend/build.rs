//! Generates the parser from its grammar.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // lalrpop's own directive has an absolute path, so checkouts that share a target folder would share one parser.
    println!("cargo::rerun-if-changed=src/parse/grammar.lalrpop");
    lalrpop::Configuration::new().force_build(true).use_cargo_dir_conventions().process()
}
