//! Any text is refused with a place in it, or becomes functions that the IR's verifier passes.

#![no_main]

use ranchero_frontend::Source;
use ranchero_ir::{Error, NoMachine, verify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let check = |error: Error, start: u32| {
        assert!(!error.is_internal && (start + error.location.0) as usize <= text.len(), "{error:?}");
    };
    let source = match Source::read(&*text, None) {
        Ok(source) => source,
        Err(error) => return check(error, 0),
    };
    for (index, header) in source.module().functions.iter().enumerate().filter(|(_, header)| header.symbol.is_defined) {
        source.key(index);
        match source.lower(index) {
            Ok(function) => verify(&function, &NoMachine).unwrap(),
            Err(error) => check(error, header.location.0),
        }
    }
});
