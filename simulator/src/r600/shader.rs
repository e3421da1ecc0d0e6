//! Runs one wave of a shader from given registers, and records what it exports.

use super::formulas::Formulas;
use super::kernel::Kernel;
use super::wave::{Surroundings, Wave};
use super::{FIRST_WAVE_ID, run_work_group};
use crate::lanes::LANE_COUNT;
use crate::memory::Memory;
use crate::{Argument, Cost, Export, Fault, Launch, Shader, VectorArgument};
use ranchero_r600_isa::{self as isa, Channel, MemoryWrite, Opcode, Select};

/// What a shader has sent on so far.
#[derive(Default)]
pub struct Outputs {
    exports: Vec<Export>,
    /// For each kind of export, whether the last one said that it was the last.
    is_done: [Option<bool>; 3],
}

pub fn run(
    kernel: &Kernel,
    (launch, shader): (&Launch, &Shader),
    memory: &mut Memory,
    addresses: &[u64],
    exports: &mut Vec<Export>,
) -> Result<Cost, Fault> {
    let mut wave = Wave::new(kernel, FIRST_WAVE_ID, kernel.processor.wave_size);
    wave.stack.active &= shader.exec.unwrap_or(u64::MAX);
    for (gpr, input) in (0..kernel.resources.gpr_count as u8).zip(&shader.vgprs) {
        for (channel, lanes) in Channel::ALL.into_iter().zip(input_dwords(input, addresses)?.as_chunks().0) {
            *wave.register_mut(gpr, channel) = *lanes;
        }
    }
    let constants = launch.arguments.iter().filter_map(|argument| match argument {
        Argument::Buffer(contents) => Some(&contents.bytes[..]),
        _ => None,
    });
    let mut around = Surroundings {
        kernel,
        memory,
        constants: constants.collect(),
        bound: (&launch.arguments, addresses),
        outputs: Some(Outputs::default()),
        lds: Vec::new(),
        cost: Cost::default(),
        formulas: Formulas::new(kernel.processor),
    };
    run_work_group(vec![wave], &mut around, launch.limit)?;
    let outputs = around.outputs.unwrap_or_default();
    if outputs.is_done.contains(&Some(false)) {
        return Err("the shader ends with no EXPORT_DONE for a kind of export that it has begun".into());
    }
    *exports = outputs.exports;
    Ok(around.cost)
}

fn input_dwords(input: &VectorArgument, addresses: &[u64]) -> Result<Vec<u32>, Fault> {
    match input {
        VectorArgument::Values(argument) => {
            let fits = |bytes: &&[u8]| bytes.len().is_multiple_of(4 * LANE_COUNT) && bytes.len() <= 16 * LANE_COUNT;
            let bytes = argument.contents().map(|contents| &contents.bytes[..]).filter(fits);
            let bytes = bytes.ok_or("a buffer of `vgprs` needs 64 dwords for each of at most four channels")?;
            Ok(bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)).collect())
        }
        &VectorArgument::Pointer { address_of, step } => {
            let base = *addresses.get(address_of).ok_or("`address_of` names no argument")? as u32;
            Ok((0..LANE_COUNT as u32).map(|lane| base.wrapping_add(lane.wrapping_mul(step))).collect())
        }
    }
}

impl Wave {
    fn record(&self, outputs: &mut Outputs, name: String, gpr: u8, select: Select) {
        let writers = self.stack.active & !self.killed;
        let lanes = (0..LANE_COUNT).map(|lane| (writers >> lane & 1 != 0).then(|| self.selected(gpr, select, lane)));
        outputs.exports.push(Export { name, lanes: lanes.collect() });
    }

    pub fn export(&self, export: &isa::Export, around: &mut Surroundings) -> Result<(), Fault> {
        let outputs = around.outputs.as_mut().ok_or("exports, which a kernel cannot do")?;
        if outputs.is_done[export.kind as usize].replace(export.done) == Some(true) {
            return Err("comes after the EXPORT_DONE of its kind".into());
        }
        let kind = ["pixel", "position", "parameter"][export.kind as usize];
        for (letter, select) in "xyzw".chars().zip(export.swizzle).filter(|&(_, select)| select != Select::Masked) {
            self.record(outputs, format!("{kind}{}.{letter}", export.base), export.gpr, select);
        }
        Ok(())
    }

    pub fn write_stream(&self, write: &MemoryWrite, around: &mut Surroundings) -> Result<(), Fault> {
        let outputs = around.outputs.as_mut().ok_or("writes to a stream, which a kernel cannot do")?;
        for channel in Channel::ALL.into_iter().filter(|channel| write.mask >> channel.index() & 1 != 0) {
            let (stream, dword) = (write.opcode.0 - Opcode::MEM_STREAM0.0, usize::from(write.base) + channel.index());
            self.record(outputs, format!("stream{stream}[{dword}]"), write.data, channel.into());
        }
        Ok(())
    }
}
