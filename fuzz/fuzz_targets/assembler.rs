//! Any inline assembly is refused, or becomes instructions that can be encoded, printed and analysed.

#![no_main]

use ranchero_gcn_isa::{Hazards, Processor, Statement, assemble, encode};
use std::sync::LazyLock;

static PROCESSORS: LazyLock<[Processor; 4]> =
    LazyLock::new(|| ["gfx600", "gfx700", "gfx803", "gfx906"].map(|name| Processor::from_name(name).unwrap()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    for processor in &*PROCESSORS {
        let mut hazards = Hazards::default();
        for statement in assemble(&text, processor).unwrap_or_default().statements {
            let Statement::Inst(inst) = statement else { continue };
            encode(&inst, processor).unwrap();
            inst.to_text(processor);
            inst.wait_events(processor);
            hazards.wait_states_before(&inst, processor);
            hazards.record(&inst, processor);
        }
    }
});
