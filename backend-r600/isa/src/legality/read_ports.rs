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

const VECTOR_CYCLES: [[u8; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];
const TRANS_CYCLES: [[u8; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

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

/// The ports that a group's reads have taken.
#[derive(Clone, Copy)]
pub struct Ports {
    /// The registers read in each channel, which cannot be more than the cycles.
    registers: [[u32; 3]; 4],
    /// For each channel and cycle, four bits, of which one says which of those registers is read.
    taken: u64,
}

/// One instruction's reads, with the bit of [`Ports::taken`] that each would set in cycle 0.
#[derive(Clone, Copy, Default)]
struct Request {
    bits: [u64; 3],
    /// For the transcendental slot: a bit for each source that must come after the constants, and how many those are.
    late: u8,
    constants: u8,
}

impl Default for Ports {
    fn default() -> Ports {
        Ports { registers: [[Ports::FREE; 3]; 4], taken: 0 }
    }
}

impl Request {
    /// The ports with these reads too, if no port is then asked for two registers.
    #[inline]
    fn add(&self, taken: u64, cycles: [u8; 3]) -> Option<u64> {
        const EACH_PORT: u64 = 0x1111_1111_1111;
        let all = (0..3).fold(taken, |all, index| all | self.bits[index] << (4 * cycles[index]));
        ((all & all >> 1 | all & all >> 2 | all >> 1 & all >> 2) & EACH_PORT == 0).then_some(all)
    }

    #[inline]
    fn add_to_vector(&self, taken: u64, swizzle: u8) -> Option<u64> {
        self.add(taken, *VECTOR_CYCLES.get(usize::from(swizzle))?)
    }

    /// The transcendental unit takes its constants, two at most, in the first cycles.
    fn add_to_trans(&self, taken: u64, swizzle: u8) -> Option<u64> {
        let cycles = *TRANS_CYCLES.get(usize::from(swizzle))?;
        let is_in_time = (0..3).all(|index| self.late >> index & 1 == 0 || cycles[index] >= self.constants);
        self.add(taken, cycles).filter(|_| is_in_time && self.constants <= 2)
    }

    #[inline]
    fn vector_swizzles(&self) -> &'static [u8] {
        DISTINCT_SWIZZLES[(0..3).fold(0, |set, index| set | usize::from(self.bits[index] != 0) << index)]
    }
}

/// Gives each of the vector slots a swizzle.
fn search(requests: &[Request], taken: u64, swizzles: &mut [u8]) -> Option<u64> {
    let Some((request, rest)) = requests.split_first() else { return Some(taken) };
    request.vector_swizzles().iter().find_map(|&swizzle| {
        swizzles[0] = swizzle;
        search(rest, request.add_to_vector(taken, swizzle)?, &mut swizzles[1..])
    })
}

impl Ports {
    const FREE: u32 = u32::MAX;

    /// `None` if a channel would need a fourth register.
    #[inline]
    fn request(&mut self, reads: &[Read; 3], is_trans: bool) -> Option<Request> {
        let mut request = Request::default();
        for (index, &read) in reads.iter().enumerate() {
            match read {
                // In a vector slot, a second source that repeats the first shares its read.
                Read::Gpr(..) if index == 1 && read == reads[0] && !is_trans => {}
                Read::Gpr(register, channel) => {
                    let known = &mut self.registers[channel.index()];
                    let place = known.iter().position(|&other| other == register || other == Ports::FREE)?;
                    known[place] = register;
                    request.bits[index] = 1 << (12 * channel.index() + place);
                    request.late |= 1 << index;
                }
                Read::Forwarded => request.late |= 1 << index,
                Read::Constant => request.constants += 1,
                Read::Nothing => {}
            }
        }
        Some(request)
    }

    #[inline]
    fn requests(&mut self, reads: &Reads) -> Option<[Request; 5]> {
        let mut requests = [Request::default(); 5];
        for (slot, reads) in reads.iter().enumerate().filter(|(_, reads)| **reads != [Read::Nothing; 3]) {
            requests[slot] = self.request(reads, slot == TRANS)?;
        }
        Some(requests)
    }

    /// With one more instruction, if it fits without a change to the swizzles of the others.
    #[inline]
    pub fn with(mut self, reads: &[Read; 3], is_trans: bool) -> Option<Ports> {
        let request = self.request(reads, is_trans)?;
        let taken = match is_trans {
            true => (0..TRANS_CYCLES.len() as u8).find_map(|swizzle| request.add_to_trans(self.taken, swizzle)),
            false => request.vector_swizzles().iter().find_map(|&swizzle| request.add_to_vector(self.taken, swizzle)),
        };
        Some(Ports { taken: taken?, ..self })
    }

    /// A bank swizzle for each slot, if any make the reads fit.
    pub fn find(reads: &Reads) -> Option<(Ports, [u8; 5])> {
        let (mut ports, mut swizzles) = (Ports::default(), [0; 5]);
        let requests = ports.requests(reads)?;
        let choices = if requests[TRANS].late == 0 { 1 } else { TRANS_CYCLES.len() as u8 };
        ports.taken = (0..choices).find_map(|swizzle| {
            swizzles[TRANS] = swizzle;
            search(&requests[..TRANS], requests[TRANS].add_to_trans(0, swizzle)?, &mut swizzles)
        })?;
        Some((ports, swizzles))
    }
}

/// Whether the reads fit with these swizzles.
pub(super) fn fit(reads: &Reads, swizzles: [u8; 5]) -> bool {
    let taken = Ports::default().requests(reads).and_then(|requests| {
        let taken = requests[TRANS].add_to_trans(0, swizzles[TRANS])?;
        (0..TRANS).try_fold(taken, |taken, slot| requests[slot].add_to_vector(taken, swizzles[slot]))
    });
    taken.is_some()
}
