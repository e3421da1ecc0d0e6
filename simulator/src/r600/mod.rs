//! Runs Evergreen and Cayman kernels, as Mesa's OpenCL driver would launch them, and any processor's shaders.
//!
//! Work-groups run one after another. The waves of one run in turn, each as far as its next barrier.

mod access;
mod alu;
mod control;
mod formulas;
mod kernel;
mod shader;
mod stack;
#[cfg(test)]
mod tests;
mod texture;
mod timing;
mod wave;

use crate::elf::Object;
use crate::lanes::fill_with_garbage;
use crate::launch::PackedArguments;
use crate::memory::Memory;
use crate::{Argument, Cost, Export, Fault, ImageAttributes, ImageLayout, Launch};
use control::Pause;
use formulas::Formulas;
use kernel::Kernel;
use ranchero_r600_isa::{Channel, Features};
use wave::{Surroundings, Wave};

/// The hardware's number for a work-group's first wave. It is far from zero, so that a wrong return slot shows.
const FIRST_WAVE_ID: u32 = 256 + 37;

pub fn run(
    object: &Object,
    launch: &Launch,
    memory: &mut Memory,
    addresses: &[u64],
    exports: &mut Vec<Export>,
) -> Result<Cost, Fault> {
    let kernel = Kernel::load(object, &launch.kernel)?;
    if let Some(shader) = &launch.shader {
        return shader::run(&kernel, (launch, shader), memory, addresses, exports);
    } else if !kernel.processor.has(Features::COMPUTE) {
        return Err(format!(
            "{} cannot run kernels, only shaders: kernels begin with Evergreen",
            kernel.processor.name
        ));
    }
    if (0..3).any(|axis| !launch.global[axis].is_multiple_of(launch.local[axis])) {
        return Err("on R600, `global` must be a multiple of `local`".into());
    }
    let packed = launch.pack_arguments(addresses, 4, kernel.resources.lds_bytes);
    let (lds_bytes, limit) = (packed.lds_bytes, kernel.processor.lds_bytes());
    if lds_bytes > limit {
        return Err(format!("a work-group needs {lds_bytes} bytes of LDS, and there are {limit}"));
    }
    let lds = vec![0; lds_bytes.next_multiple_of(4) as usize];
    let arguments = constant_buffer(launch, packed);
    let (cost, formulas) = (Cost::default(), Formulas::new(kernel.processor));
    let (constants, bound) = (vec![&arguments[..]], (&launch.arguments[..], addresses));
    let mut around = Surroundings { kernel: &kernel, memory, constants, bound, outputs: None, lds, cost, formulas };
    let [columns, rows, layers] = launch.group_counts();
    for z in 0..layers {
        for y in 0..rows {
            for x in 0..columns {
                fill_with_garbage(&mut around.lds);
                run_work_group(waves(&kernel, launch.local, [x, y, z]), &mut around, launch.limit)?;
            }
        }
    }
    Ok(around.cost)
}

/// The sizes of the grid, the explicit arguments, the dimensions and the global offset, and the images' attributes.
fn constant_buffer(launch: &Launch, mut packed: PackedArguments) -> Vec<u8> {
    let mut implicit = vec![launch.dimensions];
    implicit.extend(launch.offset.map(|offset| offset as u32));
    for (index, argument) in launch.arguments.iter().enumerate().rev() {
        if let &Argument::Image(ImageAttributes { width, height, depth, channel_data_type, channel_order, .. }) =
            argument
        {
            let attributes = [width, height, depth, channel_data_type, channel_order];
            match launch.image_layout {
                ImageLayout::Implicit => drop(implicit.splice(4..4, attributes)),
                ImageLayout::Inline => {
                    packed.values.splice(index + 1..index + 1, attributes.map(|word| word.to_le_bytes().to_vec()));
                }
            }
        }
    }
    let sizes = [launch.group_counts(), launch.global, launch.local];
    let mut bytes: Vec<u8> = sizes.as_flattened().iter().flat_map(|size| size.to_le_bytes()).collect();
    bytes.extend(packed.natural_layout());
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes.extend(implicit.into_iter().flat_map(u32::to_le_bytes));
    bytes
}

/// A work-group's waves, with the local id in T0 and the group's in T1.
fn waves(kernel: &Kernel, [width, height, depth]: [u32; 3], group: [u32; 3]) -> Vec<Wave> {
    let (items, wave_size) = (width * height * depth, kernel.processor.wave_size);
    let start = |number: u32| {
        let first = number * wave_size;
        let mut wave = Wave::new(kernel, FIRST_WAVE_ID + number, wave_size.min(items - first));
        for (lane, item) in (first..items.min(first + wave_size)).enumerate() {
            for (axis, local) in [item % width, item / width % height, item / width / height].into_iter().enumerate() {
                wave.register_mut(0, Channel::ALL[axis])[lane] = local;
                wave.register_mut(1, Channel::ALL[axis])[lane] = group[axis];
            }
        }
        wave
    };
    (0..items.div_ceil(wave_size)).map(start).collect()
}

fn run_work_group(mut waves: Vec<Wave>, around: &mut Surroundings, limit: u64) -> Result<(), Fault> {
    let kernel = around.kernel;
    let fault = |wave: &Wave, reason: &str| kernel.fault(wave.control, wave.item, reason);
    let mut pauses = vec![Pause::Yielded; waves.len()];
    loop {
        for (wave, pause) in waves.iter_mut().zip(&mut pauses).filter(|(_, pause)| **pause == Pause::Yielded) {
            *pause = wave.run(around).map_err(|reason| fault(wave, &reason))?;
            if around.cost.instructions > limit {
                return Err(fault(wave, &format!("is still running after {limit} instructions")));
            }
        }
        if pauses.contains(&Pause::Yielded) {
            continue;
        }
        let Some(waiting) = pauses.iter().position(|&pause| pause == Pause::AtBarrier) else { break };
        if pauses.contains(&Pause::Ended) {
            return Err(fault(&waves[waiting], "waits for a wave that has ended"));
        }
        pauses.fill(Pause::Yielded);
    }
    around.cost.cycles += waves.iter().map(|wave| wave.cycles).sum::<u64>();
    Ok(())
}
