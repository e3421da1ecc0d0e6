//! Which registers a function may use: few enough for its largest work-group to fit a compute unit, and
//! none that its frame or the calling convention holds.

use super::assign::Supply;
use crate::Unit;
use crate::machine::convention::{self, RETURN_ADDRESS, SCRATCH_RESOURCE, STACK_POINTER};
use crate::machine::frame::LANES;
use crate::machine::mir::{File, Program};
use crate::machine::register_set::RegisterSet;
use ranchero_gcn_isa::{Features, Generation};

const SIMDS: u32 = 4;
/// Fewer than these cannot hold the operands of every instruction.
const LEAST_REGISTERS: u32 = 24;
/// Under llc an `optnone` function keeps its variables in memory, and takes little more than the registers of a call.
/// We keep them in registers only as far as that costs no waves.
const OPTNONE_VGPRS: u32 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub sgprs: u32,
    pub vgprs: u32,
    /// What it may have if no spilling makes it fit `vgprs`.
    pub vgprs_at_need: u32,
}

impl Budget {
    pub fn new(unit: &Unit) -> Self {
        let (processor, attributes) = (&unit.target.processor, &unit.func.attributes);
        let number =
            |key: &str| attributes.get(key)?.split(',').next()?.trim().parse::<u32>().ok().filter(|&it| it != 0);
        let group_waves = unit.plan.max_work_group_size.div_ceil(LANES * SIMDS);
        let waves = group_waves.max(number("amdgpu-waves-per-eu").unwrap_or(1));
        let extra = processor.extra_sgprs(true, processor.has(Features::FLAT_ADDRESS_SPACE));
        let counts_extra = processor.generation < Generation::Gfx8 || processor.has(Features::SGPR_INIT_BUG);
        let sgprs = (processor.addressable_sgprs() - if counts_extra { extra } else { 0 })
            .min(processor.max_sgprs(waves) - extra);
        let lowered = |most: u32, asked: [Option<u32>; 2]| {
            asked.into_iter().flatten().fold(most, |most, asked| most.min(asked.max(LEAST_REGISTERS)))
        };
        let asked_sgprs =
            [unit.options.max_sgprs, number("amdgpu-num-sgpr")].map(|asked| Some(asked?.saturating_sub(extra)));
        let asked_vgprs = [unit.options.max_vgprs, number("amdgpu-num-vgpr")];
        let vgprs_at_need = lowered(processor.max_vgprs(waves), asked_vgprs);
        let is_modest = attributes.is_optnone && asked_vgprs == [None; 2];
        let vgprs = if is_modest { vgprs_at_need.min(OPTNONE_VGPRS) } else { vgprs_at_need };
        Budget { sgprs: lowered(sgprs, asked_sgprs), vgprs, vgprs_at_need }
    }

    pub(super) fn supply(self, program: &Program, file: File) -> Supply {
        let frame = &program.frame;
        let is_entry = frame.convention.is_entry();
        let kept_by_calls = frame.kept_by_calls(file);
        let costly = frame.callee_saved[file as usize];
        let mut usable = RegisterSet::range(0..if file == File::Scalar { self.sgprs } else { self.vgprs });
        if file == File::Vector {
            // Room for the VGPRs whose lanes hold spilled and saved SGPRs.
            let lanes =
                frame.spill_lanes + if is_entry { 0 } else { frame.callee_saved[File::Scalar as usize].count() + 1 };
            for _ in 0..lanes.div_ceil(LANES) {
                let end = (usable & kept_by_calls).end();
                usable = usable & !RegisterSet::range(end.saturating_sub(1)..end);
            }
        } else {
            if frame.uses_scratch {
                usable = usable & !RegisterSet::range(SCRATCH_RESOURCE.units());
            }
            if !is_entry {
                usable = usable & !RegisterSet::range(RETURN_ADDRESS.first..convention::FRAME_POINTER.first + 1);
            } else if frame.moves_stack {
                usable = usable & !RegisterSet::range(STACK_POINTER.units());
            }
        }
        Supply { usable, kept_by_calls, costly, ceiling: self.vgprs }
    }
}
