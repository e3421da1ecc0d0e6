//! What the runtime and the hardware set up for a kernel: its arguments, the dispatch packet and the first registers.

use super::buffer::scratch_descriptor;
use super::descriptor::descriptor_of;
use super::kernel::{Abi, Kernel};
use super::lanes::LANE_COUNT;
use super::metadata::Parameter;
use super::wave::{PRIVATE_APERTURE, SHARED_APERTURE, Wave, fill_with_garbage};
use crate::elf::SCRATCH_ADDRESS;
use crate::launch::PackedArguments;
use crate::memory::{Memory, Region, to_bytes};
use crate::{Fault, Launch};
use ranchero_gcn_isa::Generation;
use ranchero_ir::low_bits;

const MAX_PRIVATE_BYTES: u64 = 1 << 17;

pub struct Dispatch<'a> {
    kernel: &'a Kernel,
    launch: &'a Launch,
    user_sgprs: Vec<u32>,
    pub lds_bytes: usize,
    wave_scratch_bytes: u64,
}

fn split(address: u64) -> Vec<u32> {
    vec![address as u32, (address >> 32) as u32]
}

/// Bytes with these fields: an offset, a size and a value each.
fn record(size: usize, fields: impl IntoIterator<Item = (usize, usize, u64)>) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fields.into_iter().for_each(|(offset, size, value)| to_bytes(value, &mut bytes[offset..offset + size]));
    bytes
}

impl<'a> Dispatch<'a> {
    pub fn new(
        kernel: &'a Kernel,
        launch: &'a Launch,
        memory: &mut Memory,
        addresses: &[u64],
    ) -> Result<Dispatch<'a>, Fault> {
        let mut pointers = addresses.to_vec();
        for (index, (argument, pointer)) in launch.arguments.iter().zip(&mut pointers).enumerate() {
            if let Some(words) = descriptor_of(argument, *pointer)? {
                let fields = words.iter().enumerate().map(|(index, &word)| (4 * index, 4, word.into()));
                *pointer = memory.add(format!("the descriptor of argument {index}"), record(64, fields), false);
            }
        }
        let arguments = launch.pack_arguments(&pointers, 8, kernel.lds_bytes);
        let stack = if kernel.has_dynamic_stack { launch.stack } else { 0 };
        let private_bytes = (u64::from(kernel.private_bytes) + u64::from(stack)).next_multiple_of(4);
        if arguments.lds_bytes > kernel.processor.lds_bytes() {
            return Err(format!("a group needs {} bytes of LDS, which is more than there is", arguments.lds_bytes));
        } else if private_bytes > MAX_PRIVATE_BYTES {
            return Err(format!("a work-item needs {private_bytes} bytes of scratch, which is more than it can have"));
        }
        let wave_scratch_bytes = private_bytes * LANE_COUNT as u64;
        let wave_count = u64::from(launch.local.iter().product::<u32>()).div_ceil(LANE_COUNT as u64);
        let bytes = vec![0; (wave_scratch_bytes * wave_count) as usize];
        memory.insert(Region { name: "scratch".into(), address: SCRATCH_ADDRESS, bytes, is_writable: true });
        let apertures = [(0x40, 4, SHARED_APERTURE.into()), (0x44, 4, PRIVATE_APERTURE.into())];
        let queue = memory.add("the queue".into(), record(256, apertures), false);
        let kernarg =
            memory.add("the kernel's arguments".into(), kernarg_segment(kernel, launch, &arguments, queue)?, false);
        let sizes = (0..3).flat_map(|axis| {
            [(4 + 2 * axis, 2, launch.local[axis].into()), (12 + 4 * axis, 4, launch.global[axis].into())]
        });
        let others = [
            (2, 2, launch.dimensions.into()),
            (24, 4, private_bytes),
            (28, 4, arguments.lds_bytes.into()),
            (40, 8, kernarg),
        ];
        let packet = memory.add("the dispatch packet".into(), record(64, sizes.chain(others)), false);

        let generation = kernel.processor.generation;
        let user_sgprs = [
            scratch_descriptor(generation).to_vec(),
            split(packet),
            split(queue),
            split(kernarg),
            split(0),
            if generation >= Generation::Gfx9 { split(SCRATCH_ADDRESS) } else { vec![0, private_bytes as u32] },
            vec![private_bytes as u32],
        ];
        let enabled = user_sgprs.into_iter().enumerate().filter(|(bit, _)| kernel.user_sgprs >> bit & 1 != 0);
        let user_sgprs: Vec<u32> = enabled.flat_map(|(_, words)| words).collect();
        if user_sgprs.len() > kernel.user_sgpr_count() as usize {
            return Err(format!(
                "the kernel enables {} user SGPRs, but counts {}",
                user_sgprs.len(),
                kernel.user_sgpr_count()
            ));
        }
        let lds_bytes = arguments.lds_bytes.next_multiple_of(4) as usize;
        Ok(Dispatch { kernel, launch, user_sgprs, lds_bytes, wave_scratch_bytes })
    }

    pub fn start_group(&self, group: [u32; 3], memory: &mut Memory) -> Vec<Wave> {
        let (kernel, launch) = (self.kernel, self.launch);
        let size = [0, 1, 2].map(|axis| launch.local[axis].min(launch.global[axis] - group[axis] * launch.local[axis]));
        let (item_count, enables) = (size.iter().product::<u32>(), kernel.resources[1]);
        let wave_count = item_count.div_ceil(LANE_COUNT as u32);
        let start_wave = |index: u32| {
            let (first_item, scratch_offset) = (index * LANE_COUNT as u32, u64::from(index) * self.wave_scratch_bytes);
            let start = SCRATCH_ADDRESS + scratch_offset;
            memory.write(start, self.wave_scratch_bytes as usize).into_iter().for_each(fill_with_garbage);
            // Without its enable bit a wave gets no scratch, whatever size the kernel asks for.
            let scratch =
                start..start + self.wave_scratch_bytes * u64::from(enables & 1 != 0 || launch.shader.is_some());
            let mut wave =
                Wave::new(kernel.entry, kernel.mode(), kernel.vgpr_count(), low_bits(item_count - first_item), scratch);
            wave.scalars[..self.user_sgprs.len()].copy_from_slice(&self.user_sgprs);
            let information = u32::from(index == 0) << 31 | index << 6 | wave_count;
            let system = [(7, group[0]), (8, group[1]), (9, group[2]), (10, information), (0, scratch_offset as u32)];
            let enabled = system.into_iter().filter(|(bit, _)| enables >> bit & 1 != 0);
            wave.scalars[kernel.user_sgpr_count() as usize..]
                .iter_mut()
                .zip(enabled)
                .for_each(|(sgpr, (_, value))| *sgpr = value);
            for (axis, vgpr) in wave.vectors.iter_mut().enumerate().take((enables as usize >> 11 & 3).min(2) + 1) {
                let step: u32 = size[..axis].iter().product();
                (first_item..item_count).zip(vgpr).for_each(|(item, id)| *id = item / step % size[axis]);
            }
            wave
        };
        (0..wave_count).map(start_wave).collect()
    }
}

fn kernarg_segment(
    kernel: &Kernel,
    launch: &Launch,
    arguments: &PackedArguments,
    queue: u64,
) -> Result<Vec<u8>, Fault> {
    let words = |words: Vec<u32>| words.into_iter().flat_map(u32::to_le_bytes);
    let mut bytes = Vec::new();
    if let Some(parameters) = &kernel.parameters {
        bytes = listed_arguments(kernel, parameters, launch, arguments, queue)?;
    } else {
        if kernel.abi == Abi::Bare {
            bytes.extend(words([launch.group_counts(), launch.global, launch.local].concat()));
        }
        bytes.extend(arguments.natural_layout());
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes.extend(words([launch.dimensions].into_iter().chain(launch.offset.map(|offset| offset as u32)).collect()));
    }
    if kernel.abi == Abi::Bare {
        // Where no register has the apertures, llc's code reads them at their place in code object version 5.
        let implicit_start = bytes.len() - 16;
        bytes.resize(implicit_start + 192, 0);
        bytes.extend(words(vec![PRIVATE_APERTURE, SHARED_APERTURE]));
    }
    // The segment is aligned to 16 bytes, so loads may be widened that far.
    bytes.resize(bytes.len().next_multiple_of(16), 0xa5);
    Ok(bytes)
}

/// Fills in what the metadata lists, as the runtime does. The rest is garbage.
fn listed_arguments(
    kernel: &Kernel,
    parameters: &[Parameter],
    launch: &Launch,
    arguments: &PackedArguments,
    queue: u64,
) -> Result<Vec<u8>, Fault> {
    let mut bytes = vec![0; kernel.kernarg_bytes.min(1 << 24) as usize];
    fill_with_garbage(&mut bytes);
    let explicit_count = parameters.iter().filter(|parameter| !parameter.kind.starts_with("hidden_")).count();
    if explicit_count != arguments.values.len() {
        return Err(format!(
            "the kernel takes {explicit_count} arguments, but the launch gives {}",
            arguments.values.len()
        ));
    }
    let mut values = arguments.values.iter().enumerate();
    for Parameter { offset, size, kind } in parameters {
        let place = bytes
            .get_mut(*offset..offset + size)
            .ok_or_else(|| format!("a `{kind}` argument lies beyond the kernarg segment"))?;
        if let Some(name) = kind.strip_prefix("hidden_") {
            to_bytes(
                hidden_argument(name, launch, arguments.lds_bytes - kernel.lds_bytes, queue),
                &mut place[..8.min(*size)],
            );
        } else if let Some((index, value)) = values.next() {
            // A launch's value may have padding that the kernel's has not, and a null pointer has any size.
            let value = value.get(..*size).filter(|_| value.len() <= 2 * size);
            place.copy_from_slice(value.ok_or_else(|| {
                format!(
                    "argument {index} has {size} bytes in the kernel, but {} in the launch",
                    arguments.values[index].len()
                )
            })?);
        }
    }
    Ok(bytes)
}

fn hidden_argument(name: &str, launch: &Launch, dynamic_lds_bytes: u32, queue: u64) -> u64 {
    let by_axis =
        ["_x", "_y", "_z"].into_iter().enumerate().find_map(|(axis, suffix)| Some((name.strip_suffix(suffix)?, axis)));
    match by_axis.unwrap_or((name, 0)) {
        ("block_count", axis) => (launch.global[axis] / launch.local[axis]).into(),
        ("group_size", axis) => launch.local[axis].into(),
        ("remainder", axis) => (launch.global[axis] % launch.local[axis]).into(),
        ("global_offset", axis) => launch.offset[axis],
        ("grid_dims", _) => launch.dimensions.into(),
        ("private_base", _) => PRIVATE_APERTURE.into(),
        ("shared_base", _) => SHARED_APERTURE.into(),
        ("dynamic_lds_size", _) => dynamic_lds_bytes.into(),
        ("queue_ptr", _) => queue,
        _ => 0,
    }
}
