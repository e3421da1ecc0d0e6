//! Any bytes pass through what the simulator does with code before it runs it. The first byte picks the processor.

#![no_main]

use ranchero_gcn_isa as gcn;
use ranchero_r600_isa as r600;

fn decode_gcn(bytes: &[u8], processor: &gcn::Processor) {
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let (mut rest, mut hazards) = (&words[..], gcn::HazardCheck::default());
    while let Some(gcn::Decoded { inst, word_count, .. }) = gcn::decode(rest, processor) {
        let _: gcn::RegisterSet = inst.reads(processor).into_iter().chain(inst.writes()).collect();
        inst.wait_events(processor);
        inst.to_text(processor);
        _ = gcn::encode(&inst, processor);
        _ = hazards.issue(&inst, processor);
        rest = &rest[word_count..];
    }
}

fn decode_r600(bytes: &[u8], processor: &r600::Processor) {
    let Ok(program) = r600::decode(bytes, processor) else { return };
    match r600::check_program(&program, processor) {
        Ok(()) => _ = r600::least_stack_size(&program, processor),
        Err(violation) => return drop(r600::describe(&program, processor, violation.control, violation.item)),
    }
    (0..program.control.len()).for_each(|control| drop(r600::describe(&program, processor, control, None)));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, code)) = bytes.split_first() else { return };
    match gcn::Processor::all().nth(choice.into()) {
        Some(processor) => decode_gcn(code, &processor),
        None => decode_r600(code, &r600::Processor::all()[usize::from(choice) % r600::Processor::all().len()]),
    }
});
