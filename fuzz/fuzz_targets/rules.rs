//! Any rule file compiles, or is refused with a place in it.

#![no_main]

// The description of the processor, without the rest of the back end.
#[expect(dead_code)]
#[path = "../../backend-gcn/src/select"]
mod select {
    mod forms;
    mod modifier;
    pub mod opcode_table;
}

use ranchero_gcn_isa::Processor;
use ranchero_rules::{Library, RuleFile};
use select::opcode_table::OpcodeTable;
use std::sync::{Arc, LazyLock};

static MACHINE: LazyLock<Arc<OpcodeTable>> =
    LazyLock::new(|| Arc::new(OpcodeTable::new(&Processor::from_name("gfx900").unwrap())));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let file = RuleFile { name: "fuzz.rules".into(), text: text.to_string().into() };
    if let Err(refusal) = Library::new(MACHINE.clone(), vec![file], &[]).and_then(|library| library.compile_all()) {
        assert!(refusal.error.location.0 as usize <= text.len(), "{:?}", refusal.error);
    }
});
