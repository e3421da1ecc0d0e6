//! A kernel's arguments, as the MessagePack note of an `amdhsa` object lists them for the runtime.

use crate::Fault;
use crate::elf::Object;
use crate::memory::from_bytes;
use rmpv::Value;

const METADATA_NOTE: u64 = 32;

pub struct Parameter {
    pub offset: usize,
    pub size: usize,
    /// Such as `global_buffer` or `hidden_grid_dims`.
    pub kind: String,
}

/// The contents of the note, among the entries of a note section.
fn find_note(mut entries: &[u8]) -> Option<&[u8]> {
    loop {
        let word = |index: usize| entries.get(4 * index..4 * index + 4).map(from_bytes);
        let (start, size) = (12 + word(0)?.next_multiple_of(4) as usize, word(1)? as usize);
        if word(2)? == METADATA_NOTE {
            return entries.get(start..start + size);
        }
        entries = entries.get(start + size.next_multiple_of(4)..)?;
    }
}

pub fn parameters(object: &Object, kernel: &str) -> Result<Option<Vec<Parameter>>, Fault> {
    let Some(mut note) = object.section(".note").and_then(|section| find_note(&section.bytes)) else { return Ok(None) };
    let root =
        rmpv::decode::read_value(&mut note).map_err(|error| format!("the metadata note is malformed: {error}"))?;
    let Some(kernels) = root["amdhsa.kernels"].as_array() else { return Ok(None) };
    let entry = kernels.iter().find(|entry| entry[".name"].as_str() == Some(kernel));
    let entry = entry.ok_or_else(|| format!("the metadata note does not list `{kernel}`"))?;
    let parameter = |argument: &Value| {
        let number =
            |key: &str| argument[key].as_u64().filter(|&number| number < 1 << 24).map(|number| number as usize);
        Some(Parameter {
            offset: number(".offset")?,
            size: number(".size")?,
            kind: argument[".value_kind"].as_str()?.into(),
        })
    };
    let parameters: Option<Vec<_>> = entry[".args"].as_array().into_iter().flatten().map(parameter).collect();
    parameters.map(Some).ok_or_else(|| format!("the metadata note has a malformed argument of `{kernel}`"))
}
