//! Graphics shaders: their first registers, interpolation, exports and returned values.

use super::buffer::scratch_descriptor;
use super::descriptor::descriptor_of;
use super::kernel::{Kernel, ScratchInput};
use super::lanes::LANE_COUNT;
use super::wave::{State, Wave, each_lane};
use super::{Machine, unsupported};
use crate::elf::SCRATCH_ADDRESS;
use crate::graphics::{Export, Shader, VectorArgument};
use crate::memory::{Memory, from_bytes};
use crate::{Argument, Fault, Launch};
use ranchero_gcn_isa::{Field, Generation, Inst, Opcode, Register, Wait};
use ranchero_ir::meaning::{execute, from_f64};
use ranchero_ir::{Op, Type};

/// Puts the launch's arguments into the SGPRs, and the shader's into the VGPRs.
pub fn load_registers(
    wave: &mut Wave,
    kernel: &Kernel,
    launch: &Launch,
    shader: &Shader,
    addresses: &[u64],
    memory: &mut Memory,
) -> Result<(), Fault> {
    let dwords = |bytes: &[u8]| bytes.chunks(4).map(|word| from_bytes(word) as u32).collect::<Vec<_>>();
    let mut sgprs = Vec::new();
    let scratch = scratch_descriptor(kernel.processor.generation);
    match kernel.scratch_input {
        Some(ScratchInput::Descriptor) => sgprs.extend(&scratch[..2]),
        Some(ScratchInput::Pointer) => {
            let address = memory.add("the scratch descriptor".into(), scratch.map(u32::to_le_bytes).concat(), false);
            sgprs.extend(dwords(&address.to_le_bytes()));
        }
        None if shader.callable => sgprs.extend(scratch.iter().chain(&wave.scalars[4..16])),
        None => {}
    }
    let values = launch.pack_arguments(addresses, 8, kernel.lds_bytes).values;
    for ((argument, &address), value) in launch.arguments.iter().zip(addresses).zip(values) {
        sgprs.extend(descriptor_of(argument, address)?.unwrap_or_else(|| dwords(&value)).into_iter().take(
            match argument {
                Argument::Texels(..) => 8,
                _ => usize::MAX,
            },
        ));
    }
    // The wave's offset into scratch follows the arguments.
    sgprs.push(0);
    wave.scalars[..Register::FLAT_SCRATCH.range().start].iter_mut().zip(sgprs).for_each(|(sgpr, value)| *sgpr = value);
    if shader.callable {
        let (return_address, stack_pointer) = (Register::sgpr(30, 2), Register::sgpr(32, 1));
        wave.set_scalar(return_address, kernel.end);
        wave.set_scalar(stack_pointer, 0);
        wave.set_scalar(
            Register::FLAT_SCRATCH,
            if kernel.processor.generation >= Generation::Gfx9 { SCRATCH_ADDRESS } else { 0 },
        );
    }
    // A pixel shader has registers only for the inputs that its object asks for.
    let is_loaded = |index: &usize| *index >= 16 || kernel.pixel_inputs.is_none_or(|inputs| inputs >> index & 1 != 0);
    let mut words = Vec::new();
    for index in (0..shader.vgprs.len()).filter(is_loaded) {
        match &shader.vgprs[index] {
            VectorArgument::Values(argument) => {
                let contents = argument.contents().filter(|contents| contents.bytes.len() % (4 * LANE_COUNT) == 0);
                words.extend(dwords(&contents.ok_or("a buffer of `vgprs` needs a dword for each of 64 lanes")?.bytes));
            }
            VectorArgument::Pointer { address_of, step } => {
                let base = addresses.get(*address_of).ok_or("`address_of` names no argument")?;
                let half = |shift: u32| {
                    (0..LANE_COUNT as u64).map(move |lane| ((base + lane * u64::from(*step)) >> shift) as u32)
                };
                words.extend(half(0).chain(half(32)));
            }
        }
    }
    wave.vectors.iter_mut().zip(words.as_chunks().0).for_each(|(vgpr, lanes)| *vgpr = *lanes);
    wave.set_scalar(Register::EXEC, shader.exec.unwrap_or(u64::MAX));
    Ok(())
}

impl Machine<'_> {
    fn record_export(&mut self, wave: &Wave, name: String, register: Register, lanes: u64) {
        let lanes =
            (0..LANE_COUNT).map(|lane| (lanes >> lane & 1 != 0).then(|| wave.read(register.into(), lane) as u32));
        self.exports.push(Export { name, lanes: lanes.collect() });
    }

    pub fn export(&mut self, wave: &Wave, inst: &Inst) {
        let text = inst.to_text(&self.processor);
        let target = text.split(' ').nth(1).unwrap_or_default();
        let channels = if inst.has(Field::COMPR) { ["xy", "zw", "", ""] } else { ["x", "y", "z", "w"] };
        for (source, channel) in inst.sources.iter().zip(channels) {
            source
                .register()
                .into_iter()
                .for_each(|data| self.record_export(wave, format!("{target}.{channel}"), data, wave.exec()));
        }
    }

    /// A shader that returns values runs off its end, into an epilogue that the driver appends.
    pub fn return_from_shader(&mut self, wave: &mut Wave, shader: &Shader) -> Result<(), Fault> {
        let sgprs = (0..shader.returned_sgprs.min(104)).map(|index| Register::sgpr(index as u32, 1));
        let vgprs = (0..shader.returned_vgprs.min(wave.vectors.len())).map(|index| Register::vgpr(index as u32, 1));
        for register in sgprs.chain(vgprs) {
            if wave.counters.is_unwritten(register) {
                return Err(format!("the shader returns {register} before its load was waited for"));
            }
            self.record_export(wave, register.to_string(), register, if register.is_vgpr() { wave.exec() } else { 1 });
        }
        wave.cycle = wave.cycle.max(wave.counters.wait(Wait::ALL));
        wave.state = State::Ended;
        Ok(())
    }

    /// The 16-bit forms take the same attributes, rounded.
    pub fn interpolate(&mut self, wave: &mut Wave, inst: &Inst) -> Result<(), Fault> {
        let (shader, result) = self.shader.zip(inst.results[0]).ok_or_else(unsupported)?;
        let index = (4 * inst.get(Field::ATTR) + inst.get(Field::ATTR_CHAN)) as usize;
        let [p0, p10, p20] =
            shader.attributes.get(index).copied().unwrap_or_default().map(|value| u64::from(value.to_bits()));
        let mode = wave.float_mode();
        let apply = |op, ty, operand, [a, b, c]: [u64; 3]| execute(op, ty, operand, [a, b, c, 0], mode).unwrap_or(0);
        for lane in each_lane(wave.exec()) {
            let [first, second] = [0, 1].map(|index| {
                let sign = 1 << 31;
                let cleared = sign * u64::from(inst.get(Field::ABS.bit(index)));
                wave.read(inst.sources[index], lane) & !cleared ^ (sign * u64::from(inst.get(Field::NEG.bit(index))))
            });
            let along = |slope, start| apply(Op::FMA, Type::F32, Type::F32, [slope, first, start]);
            *wave.dword(result, 0, lane) = match inst.opcode {
                Opcode::V_INTERP_MOV_F32 => [p10, p20, p0, p0][inst.get(Field::PARAM) as usize],
                Opcode::V_INTERP_P2_F32 => along(p20, second),
                Opcode::V_INTERP_P2_F16 => from_f64(Type::F16, f32::from_bits(along(p20, second) as u32).into()),
                _ => along(p10, p0),
            } as u32;
        }
        Ok(())
    }
}
