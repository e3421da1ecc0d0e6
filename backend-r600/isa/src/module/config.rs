//! `.AMDGPU.config`: for each function, the registers that a driver must set and their values.

use crate::{Family, Processor};
use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Compute,
    Vertex,
    Geometry,
    Pixel,
}

/// What a program needs from its launcher.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resources {
    pub stage: Stage,
    pub gpr_count: u32,
    /// See [`stack_size`](crate::stack_size).
    pub stack_size: u32,
    pub kills_pixels: bool,
    pub lds_bytes: u32,
    /// The 16-byte rows of scratch memory for each work-item.
    pub scratch_rows: u32,
}

const DB_SHADER_CONTROL: u32 = 0x2880c;
const KILL_ENABLE: u32 = 1 << 6;
const SQ_LDS_ALLOC: u32 = 0x288e8;

impl Stage {
    /// The stage's `SQ_PGM_RESOURCES_*` and `SQ_*TMP_RING_ITEMSIZE`. Before Evergreen, all but a pixel shader run as
    /// a vertex shader.
    fn registers(self, processor: &Processor) -> [u32; 2] {
        match (processor.family >= Family::Evergreen, self) {
            (false, Stage::Pixel) => [0x28850, 0x288bc],
            (false, _) => [0x28868, 0x288b8],
            (true, Stage::Compute) => [0x288d4, 0x28830],
            (true, Stage::Vertex) => [0x28860, 0x28910],
            (true, Stage::Geometry) => [0x28878, 0x2890c],
            (true, Stage::Pixel) => [0x28844, 0x28914],
        }
    }
}

/// A function's pairs of register and value. A driver divides the section evenly among the kernels, so if any
/// function of the module uses scratch memory, all say how much.
pub(super) fn pairs(resources: Resources, processor: &Processor, module_has_scratch: bool) -> ArrayVec<[u32; 2], 4> {
    let [program, scratch] = resources.stage.registers(processor);
    let mut pairs = ArrayVec::new();
    pairs.push([program, resources.gpr_count.max(1) | resources.stack_size << 8]);
    pairs.push([DB_SHADER_CONTROL, if resources.kills_pixels { KILL_ENABLE } else { 0 }]);
    if resources.stage == Stage::Compute {
        pairs.push([SQ_LDS_ALLOC, resources.lds_bytes.div_ceil(4)]);
    }
    if module_has_scratch {
        pairs.push([scratch, 4 * resources.scratch_rows]);
    }
    pairs
}

/// The resources of an object's functions, in the order of their addresses.
pub fn read_config(section: &[u8], processor: &Processor) -> Vec<Resources> {
    let mut all: Vec<Resources> = Vec::new();
    for pair in section.as_chunks::<4>().0.as_chunks::<2>().0 {
        let [register, value] = pair.map(u32::from_le_bytes);
        let stages = [Stage::Compute, Stage::Vertex, Stage::Geometry, Stage::Pixel];
        if let Some(stage) = stages.into_iter().find(|stage| stage.registers(processor)[0] == register) {
            all.push(Resources { stage, gpr_count: value & 0xff, stack_size: value >> 8 & 0xff, ..Default::default() });
        } else if let Some(resources) = all.last_mut() {
            match register {
                DB_SHADER_CONTROL => resources.kills_pixels = value & KILL_ENABLE != 0,
                SQ_LDS_ALLOC => resources.lds_bytes = 4 * (value & 0x3fff),
                _ if register == resources.stage.registers(processor)[1] => {
                    resources.scratch_rows = (value & 0x7fff) / 4
                }
                _ => {}
            }
        }
    }
    all
}
