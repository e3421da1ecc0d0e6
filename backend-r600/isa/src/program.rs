//! A whole program: control-flow instructions, which own their clauses.

use crate::{AluClause, Family, FetchClause, Opcode, Processor, Swizzle};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    pub control: Vec<Control>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Control {
    Alu(AluClause),
    Fetch(FetchClause),
    /// `target` is an index into [`Program::control`]. For `WAIT_ACK` it is how many writes may still be in flight.
    Flow {
        opcode: Opcode,
        target: u32,
        pop_count: u8,
    },
    Export(Export),
    Rat(RatWrite),
    Memory(MemoryWrite),
    End,
    /// Aligns the fetch clauses. The encoder adds one where it is missing.
    Pad,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExportKind {
    Pixel,
    Position,
    Parameter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Export {
    pub kind: ExportKind,
    pub base: u16,
    pub gpr: u8,
    pub swizzle: Swizzle,
    /// It is the last export of its kind.
    pub done: bool,
    pub end_of_program: bool,
}

/// A store or an atomic in global memory or an image.
///
/// The address is in X of `index`, in dwords. A store writes the channels of `data` in `mask`, each at its own
/// distance from that address. An atomic has its operand in X and its return slot in Y. `MSKOR` has its mask in W, and
/// `CMPXCHG` its expected value in [`RatWrite::expected_channel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RatWrite {
    pub opcode: Opcode,
    pub rat: u8,
    pub data: u8,
    pub index: u8,
    pub mask: u8,
    /// `WAIT_ACK` waits for this write.
    pub acknowledge: bool,
    pub end_of_program: bool,
}

impl RatWrite {
    pub fn expected_channel(processor: &Processor) -> crate::Channel {
        if processor.family == Family::Cayman { crate::Channel::Z } else { crate::Channel::W }
    }
}

/// A write to scratch memory, where `base` counts 16-byte rows, or to a stream, where it counts dwords.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryWrite {
    pub opcode: Opcode,
    pub data: u8,
    pub mask: u8,
    pub base: u16,
    /// The register whose X, clamped to `last`, is added to `base`.
    pub index: Option<u8>,
    pub last: u16,
    /// `WAIT_ACK` waits for this write.
    pub acknowledge: bool,
}

impl Control {
    pub fn flow(opcode: Opcode, target: u32, pop_count: u8) -> Control {
        Control::Flow { opcode, target, pop_count }
    }

    /// The opcode of a clause or a flow instruction.
    pub fn opcode(&self) -> Option<Opcode> {
        match *self {
            Control::Alu(AluClause { opcode, .. })
            | Control::Fetch(FetchClause { opcode, .. })
            | Control::Flow { opcode, .. } => Some(opcode),
            _ => None,
        }
    }
}

/// Where a program's parts lie, in 64-bit words: the control flow, then the fetch clauses, then the ALU clauses.
pub(crate) struct Layout {
    pub needs_pad: bool,
    /// For each control-flow instruction, the address and the size of its clause.
    pub clauses: Vec<(u32, u32)>,
    pub size: u32,
}

impl Program {
    /// Ends the program. Where the processor allows it, a last store or export ends it one instruction sooner.
    pub fn push_end(&mut self, processor: &Processor) {
        if let Some(Control::Rat(RatWrite { end_of_program, .. }) | Control::Export(Export { end_of_program, .. })) =
            self.control.last_mut()
        {
            *end_of_program = processor.family != Family::Cayman;
        }
        self.control.push(Control::End);
    }

    pub(crate) fn layout(&self) -> Layout {
        let fetch_size = |control: &Control| match control {
            Control::Fetch(clause) => 2 * clause.fetches.len() as u32,
            _ => 0,
        };
        let all_fetches: u32 = self.control.iter().map(fetch_size).sum();
        let needs_pad = all_fetches > 0 && self.control.len() % 2 == 1;
        let mut next_fetch = self.control.len() as u32 + u32::from(needs_pad);
        let mut next_alu = next_fetch + all_fetches;
        let place = |control: &Control| {
            let (next, size) = match control {
                Control::Alu(clause) => (&mut next_alu, clause.size() as u32),
                _ => (&mut next_fetch, fetch_size(control)),
            };
            *next += size;
            (*next - size, size)
        };
        let clauses = self.control.iter().map(place).collect();
        Layout { needs_pad, clauses, size: next_alu }
    }
}
