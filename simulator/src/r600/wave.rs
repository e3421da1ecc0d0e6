//! One wave's state, and what it shares with the rest of its work-group.

use super::formulas::Formulas;
use super::kernel::Kernel;
use super::shader::Outputs;
use super::stack::Stack;
use crate::lanes::{LANE_COUNT, each_lane, garbage};
use crate::memory::Memory;
use crate::{Argument, Cost};
use ranchero_r600_isa::{Channel, Select};
use std::collections::VecDeque;

/// One channel of one register, in every lane.
pub type Lanes = [u32; LANE_COUNT];

pub fn copy_lanes(to: &mut Lanes, from: &Lanes, mask: u64) {
    if mask == u64::MAX {
        *to = *from;
    } else {
        each_lane(mask).for_each(|lane| to[lane] = from[lane]);
    }
}

/// What all the waves of a work-group see.
pub struct Surroundings<'a> {
    pub kernel: &'a Kernel,
    pub memory: &'a mut Memory,
    /// The constant buffers. A kernel has one, with its arguments.
    pub constants: Vec<&'a [u8]>,
    /// The launch's arguments and their addresses, for the images and samplers among them.
    pub bound: (&'a [Argument], &'a [u64]),
    /// `None` in a kernel.
    pub outputs: Option<Outputs>,
    pub lds: Vec<u8>,
    pub cost: Cost,
    pub formulas: Formulas,
}

/// A value that a write with an acknowledgement put in memory.
#[derive(Clone, Copy)]
pub struct Acknowledged {
    pub bits: u32,
    /// It may be read once that many of the wave's writes have been waited for.
    pub ready_after: u32,
}

pub struct Wave {
    /// Its number among the hardware's waves.
    pub id: u32,
    /// The control-flow instruction that runs next, and the group or the fetch in its clause.
    pub control: usize,
    pub item: Option<usize>,
    pub stack: Stack,
    /// The pixels that run on only for their neighbours' gradients, and export nothing.
    pub killed: u64,
    registers: Vec<Lanes>,
    pub clause: ClauseState,
    /// For each dword of a work-item's scratch memory, its value in each lane.
    pub scratch: Vec<[Acknowledged; LANE_COUNT]>,
    /// The wave's part of the buffer where atomics return.
    pub returned: [Acknowledged; LANE_COUNT],
    /// When each write that asked for an acknowledgement and has not been waited for will have it.
    pub writes_in_flight: VecDeque<u64>,
    pub writes_waited_for: u32,
    pub cycles: u64,
}

/// What lasts only as long as an ALU clause.
pub struct ClauseState {
    /// `PV` and `PS`.
    pub previous: [Lanes; 5],
    pub address: Lanes,
    pub predicate: u64,
    /// The lanes that stay active when the clause ends.
    pub surviving: u64,
    pub lds_queue: VecDeque<Lanes>,
}

impl Wave {
    pub fn new(kernel: &Kernel, id: u32, lane_count: u32) -> Wave {
        let lanes = |row: usize| std::array::from_fn(|lane| garbage(row * LANE_COUNT + lane));
        let unwritten = |row: usize| lanes(row).map(|bits| Acknowledged { bits, ready_after: 0 });
        Wave {
            id,
            control: 0,
            item: None,
            killed: 0,
            stack: Stack::new(u64::MAX >> (64 - lane_count)),
            // The launcher fills two registers, whether or not the kernel declares them.
            registers: (0..4 * kernel.resources.gpr_count.max(2) as usize).map(lanes).collect(),
            clause: ClauseState {
                previous: [lanes(0); 5],
                address: lanes(0),
                predicate: 0,
                surviving: 0,
                lds_queue: VecDeque::new(),
            },
            scratch: (0..4 * kernel.resources.scratch_rows as usize).map(unwritten).collect(),
            returned: unwritten(0),
            writes_in_flight: VecDeque::new(),
            writes_waited_for: 0,
            cycles: 0,
        }
    }

    pub fn register(&self, gpr: u8, channel: Channel) -> &Lanes {
        &self.registers[4 * usize::from(gpr) + channel.index()]
    }

    /// What one element of a swizzle reads.
    pub fn selected(&self, gpr: u8, select: Select, lane: usize) -> u32 {
        let constant = if select == Select::One { 1f32.to_bits() } else { 0 };
        select.channel().map_or(constant, |channel| self.register(gpr, channel)[lane])
    }

    pub fn register_mut(&mut self, gpr: u8, channel: Channel) -> &mut Lanes {
        &mut self.registers[4 * usize::from(gpr) + channel.index()]
    }
}
