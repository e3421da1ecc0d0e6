//! The register file's read ports, and the search for bank swizzles that fit a group into them.
//!
//! A group reads its sources in three cycles, and in each cycle one register for each channel. An instruction's bank
//! swizzle says in which cycle each of its sources is read.

use super::TRANS;
use crate::{Alu, Channel, Operand};

/// A source, as the read ports see it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Read {
    #[default]
    Nothing,
    /// Any number but `u32::MAX` may name the register, so that a scheduler can ask about virtual ones.
    Gpr(u32, Channel),
    /// Of any kind: inline, literal or from a buffer.
    Constant,
    /// `PV` or `PS`.
    Forwarded,
}

/// The sources of the instructions in the slots X, Y, Z, W and the transcendental one.
pub type Reads = [[Read; 3]; 5];

const VECTOR_CYCLES: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];
const TRANS_CYCLES: [[usize; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

/// For each set of sources that are registers, the vector swizzles that differ on those.
const DISTINCT_SWIZZLES: [&[u8]; 8] = {
    const ALL: &[u8] = &[0, 1, 2, 3, 4, 5];
    [&[0], &[0, 2, 4], &[0, 1, 3], ALL, &[0, 1, 2], ALL, ALL, ALL]
};

impl Read {
    pub fn of(instruction: &Alu) -> [Read; 3] {
        let mut reads = [Read::Nothing; 3];
        for (read, operand) in reads.iter_mut().zip(instruction.operands()) {
            *read = match operand {
                Operand::Gpr(gpr, channel) => Read::Gpr(gpr.into(), channel),
                Operand::Relative(gpr, channel) => Read::Gpr(u32::from(gpr) + 128, channel),
                Operand::PreviousVector(_) | Operand::PreviousScalar => Read::Forwarded,
                Operand::LdsQueue => Read::Nothing,
                _ => Read::Constant,
            };
        }
        reads
    }
}

/// The register that each cycle reads in each channel.
#[derive(Clone, Copy)]
struct Ports([[u32; 4]; 3]);

impl Ports {
    const FREE: u32 = u32::MAX;
    const EMPTY: Ports = Ports([[Ports::FREE; 4]; 3]);

    #[inline]
    fn reserve(&mut self, cycle: usize, register: u32, channel: Channel) -> bool {
        let port = &mut self.0[cycle][channel.index()];
        let is_available = *port == Ports::FREE || *port == register;
        *port = register;
        is_available
    }

    #[inline]
    fn with_vector(mut self, reads: &[Read; 3], swizzle: u8) -> Option<Ports> {
        let cycles = VECTOR_CYCLES.get(usize::from(swizzle))?;
        let fits = (0..3).all(|index| match reads[index] {
            // A second source that repeats the first shares its read.
            Read::Gpr(..) if index == 1 && reads[1] == reads[0] => true,
            Read::Gpr(register, channel) => self.reserve(cycles[index], register, channel),
            _ => true,
        });
        fits.then_some(self)
    }

    /// The transcendental unit takes its constants, two at most, in the first cycles.
    fn with_trans(mut self, reads: &[Read; 3], swizzle: u8) -> Option<Ports> {
        let cycles = TRANS_CYCLES.get(usize::from(swizzle))?;
        let constants = reads.iter().filter(|&&read| read == Read::Constant).count();
        let fits = reads.iter().zip(cycles).all(|(&read, &cycle)| match read {
            Read::Gpr(register, channel) => cycle >= constants && self.reserve(cycle, register, channel),
            Read::Forwarded => cycle >= constants,
            _ => true,
        });
        (fits && constants <= 2).then_some(self)
    }

    fn search(self, reads: &Reads, slot: usize, swizzles: &mut [u8; 5]) -> bool {
        if slot == TRANS {
            return true;
        }
        let is_register = |index: usize| usize::from(matches!(reads[slot][index], Read::Gpr(..))) << index;
        DISTINCT_SWIZZLES[is_register(0) | is_register(1) | is_register(2)].iter().any(|&swizzle| {
            swizzles[slot] = swizzle;
            self.with_vector(&reads[slot], swizzle).is_some_and(|ports| ports.search(reads, slot + 1, swizzles))
        })
    }
}

/// Whether the reads fit with these swizzles.
pub(super) fn fit(reads: &Reads, swizzles: [u8; 5]) -> bool {
    let ports = Ports::EMPTY.with_trans(&reads[TRANS], swizzles[TRANS]);
    ports
        .and_then(|ports| (0..TRANS).try_fold(ports, |ports, at| ports.with_vector(&reads[at], swizzles[at])))
        .is_some()
}

/// A bank swizzle for each slot, if any make the reads fit.
pub fn find_bank_swizzles(reads: &Reads) -> Option<[u8; 5]> {
    let mut swizzles = [0; 5];
    if fit(reads, swizzles) {
        return Some(swizzles);
    }
    if has_crowded_channel(reads) {
        return None;
    }
    let choices = if reads[TRANS] == [Read::Nothing; 3] { 1 } else { TRANS_CYCLES.len() as u8 };
    swizzles[TRANS] = (0..choices).find(|&swizzle| {
        Ports::EMPTY.with_trans(&reads[TRANS], swizzle).is_some_and(|ports| ports.search(reads, 0, &mut swizzles))
    })?;
    Some(swizzles)
}

/// More than three registers in one channel is the usual failure, and the costliest to find by search.
fn has_crowded_channel(reads: &Reads) -> bool {
    let mut ports = Ports::EMPTY;
    reads.as_flattened().iter().any(|&read| {
        let Read::Gpr(register, channel) = read else { return false };
        let mut cycles = ports.0.iter_mut().map(|cycle| &mut cycle[channel.index()]);
        cycles.find(|port| **port == register || **port == Ports::FREE).map(|port| *port = register).is_none()
    })
}
