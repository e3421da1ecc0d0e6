//! What a launch left in its buffers and what it cost, or what went wrong.

use crate::memory::Memory;
use crate::{Contents, Export, Fault, Launch};
use serde_json::{Map, json};
use std::fmt;

/// Summed over all waves. The cycles are a model's: each wave alone on a SIMD, with fixed memory latencies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub instructions: u64,
    pub cycles: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub name: String,
    /// The final bytes, with the index of their argument. After a fault there are none.
    pub buffers: Vec<(usize, Vec<u8>)>,
    /// What a shader exported and returned, in order.
    pub exports: Vec<Export>,
    pub cost: Cost,
    /// A fault, or the first value that is not as expected.
    pub error: Option<Fault>,
}

impl Outcome {
    pub(crate) fn new(launch: &Launch, result: Result<Cost, Fault>, memory: &Memory, addresses: &[u64]) -> Outcome {
        let mut outcome = Outcome { name: launch.name.clone(), ..Outcome::default() };
        match result {
            Ok(cost) => outcome.cost = cost,
            Err(fault) => return Outcome { error: Some(fault), ..outcome },
        }
        for (index, (argument, &address)) in launch.arguments.iter().zip(addresses).enumerate() {
            let (Some(contents), Some(region)) = (argument.contents(), memory.region_at(address)) else { continue };
            outcome.error = outcome.error.or_else(|| first_mismatch(index, contents, &region.bytes));
            outcome.buffers.push((index, region.bytes.clone()));
        }
        outcome
    }

    /// One line, with no newline.
    pub fn to_json(&self) -> String {
        let name = json!(self.name);
        if let Some(error) = &self.error {
            return format!(r#"{{"name": {name}, "error": {}}}"#, json!(error));
        }
        let buffers: Map<_, _> =
            self.buffers.iter().map(|(index, bytes)| (index.to_string(), hex::encode(bytes).into())).collect();
        let exports: Vec<_> =
            self.exports.iter().map(|export| json!({"name": export.name, "lanes": export.lanes})).collect();
        let exports = if exports.is_empty() { String::new() } else { format!(r#", "exports": {}"#, json!(exports)) };
        let Cost { instructions, cycles } = self.cost;
        format!(
            r#"{{"name": {name}, "buffers": {}{exports}, "instructions": {instructions}, "cycles": {cycles}}}"#,
            json!(buffers)
        )
    }
}

fn first_mismatch(argument: usize, contents: &Contents, bytes: &[u8]) -> Option<Fault> {
    let element = contents.element;
    element.split(bytes).zip(&contents.expected).enumerate().find_map(|(index, (actual, expected))| {
        let expected = expected.filter(|&expected| !element.agrees(actual, expected, contents.tolerance))?;
        let (actual, expected) = (element.describe(actual), element.describe(expected));
        Some(format!("element {index} of argument {argument} is {actual}, but {expected} was expected"))
    })
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Cost { instructions, cycles } = self.cost;
        match &self.error {
            Some(error) => write!(f, "{}: FAILED: {error}", self.name),
            None => write!(f, "{}: ok, {instructions} instructions, {cycles} model cycles", self.name),
        }
    }
}
