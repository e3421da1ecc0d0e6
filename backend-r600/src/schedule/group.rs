//! One ALU group as it fills. An operation whose result may go to any channel gets its slot only when the
//! group closes, since the read ports do not depend on which vector slot it has.

use arrayvec::ArrayVec;
use ranchero_r600_isa::{Channel, ConstantPorts, Literals, Locks, Operand, Ports, Processor, Read, Reads, TRANS};

pub const ANY_CHANNEL: u8 = 0b1111;

/// What an instruction needs a slot for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Whole,
    /// One of the slots of a wide operation.
    Part(u8),
    /// The same operation again, where it must stand in several slots. One of them writes.
    Repeat,
    /// Takes the result of an LDS operation from the queue.
    Pop,
    /// Puts the index of an array element in `AR`.
    LoadIndex,
}

#[derive(Clone, Copy)]
pub struct Seat {
    pub node: u32,
    pub role: Role,
    /// A bit for each channel that it may have.
    pub channels: u8,
    pub reads: [Read; 3],
    /// The transcendental slot would do too.
    pub may_move: bool,
    /// For how long its result takes a register.
    pub lifetime: u32,
}

impl Seat {
    pub fn source_count(&self) -> usize {
        self.reads.iter().filter(|&&read| read != Read::Nothing).count()
    }
}

/// The literals, ports and locks that a group's constants take.
#[derive(Clone, Default)]
pub struct Constants {
    pub literals: Literals,
    pub locks: Locks,
    ports: ConstantPorts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    GroupIsFull,
    NeedsNewClause,
}

impl Constants {
    pub fn new(locks: Locks) -> Constants {
        Constants { locks, ..Constants::default() }
    }

    #[inline]
    pub fn add(&mut self, operand: Operand, processor: &Processor) -> Result<(), Refusal> {
        let fits = match operand {
            Operand::Constant { buffer, index, channel } => {
                self.locks = self.locks.with_row(buffer, index).ok_or(Refusal::NeedsNewClause)?;
                self.ports.reserve(buffer, index, channel, processor)
            }
            _ => !operand.is_literal() || self.literals.contains(&operand) || self.literals.try_push(operand).is_ok(),
        };
        if fits { Ok(()) } else { Err(Refusal::GroupIsFull) }
    }
}

#[derive(Default)]
pub struct Group {
    pub vector: ArrayVec<Seat, 4>,
    pub trans: Option<Seat>,
    pub constants: Constants,
    /// As one choice of bank swizzles for the seats has them.
    ports: Ports,
}

/// Gives each seat a channel of its own, trying channels in the order of `preference`.
fn match_channels(seats: &[Seat], preference: [Channel; 4], taken: u8, chosen: &mut [Channel]) -> bool {
    let Some((seat, rest)) = seats.split_first() else { return true };
    preference.into_iter().filter(|channel| (seat.channels & !taken) >> channel.index() & 1 != 0).any(|channel| {
        chosen[0] = channel;
        match_channels(rest, preference, taken | 1 << channel.index(), &mut chosen[1..])
    })
}

impl Group {
    pub fn is_empty(&self) -> bool {
        self.vector.is_empty() && self.trans.is_none()
    }

    /// The channels that only one vector seat can have. The others may have any, so these decide what fits.
    fn pinned_channels(&self) -> u8 {
        self.vector.iter().filter(|seat| seat.channels != ANY_CHANNEL).fold(0, |all, seat| all | seat.channels)
    }

    #[inline]
    pub fn has_room(&self, count: usize, pinned: u8) -> bool {
        self.vector.len() + count <= 4 && (pinned == 0 || self.pinned_channels() & pinned == 0)
    }

    /// Takes the ports that a new seat found at once, or else searches the swizzles of all seats afresh.
    fn take_ports(&mut self, found: Option<Ports>) -> bool {
        let found = found.or_else(|| {
            let mut reads = Reads::default();
            reads.iter_mut().zip(&self.vector).for_each(|(reads, seat)| *reads = seat.reads);
            reads[TRANS] = self.trans.map_or_else(Default::default, |seat| seat.reads);
            Some(Ports::find(&reads)?.0)
        });
        found.map(|ports| self.ports = ports).is_some()
    }

    /// The caller has seen that there is room.
    pub fn add_to_vector(&mut self, seats: &[Seat]) -> bool {
        let count = self.vector.len();
        self.vector.extend(seats.iter().copied());
        let fits = self.take_ports(seats.iter().try_fold(self.ports, |ports, seat| ports.with(&seat.reads, false)));
        self.vector.truncate(if fits { 4 } else { count });
        fits
    }

    pub fn add_to_trans(&mut self, seat: Seat) -> bool {
        self.seat_in_trans(seat, self.ports.with(&seat.reads, true))
    }

    fn seat_in_trans(&mut self, seat: Seat, found: Option<Ports>) -> bool {
        self.trans = Some(seat);
        self.trans = self.trans.filter(|_| self.take_ports(found));
        self.trans.is_some()
    }

    /// For a seat that finds no vector slot: it takes the transcendental one, or sends another there. Of two that
    /// want one channel, the one with fewer sources keeps the vector slot.
    pub fn add_beside(&mut self, seat: Seat) -> bool {
        let rival =
            self.vector.iter().position(|other| seat.channels != ANY_CHANNEL && other.channels == seat.channels);
        let yields = rival.is_some_and(|rival| self.vector[rival].source_count() > seat.source_count());
        if seat.may_move && !yields && self.add_to_trans(seat) {
            return true;
        }
        for index in rival.map_or(0..self.vector.len(), |rival| rival..rival + 1) {
            let other = std::mem::replace(&mut self.vector[index], seat);
            if other.may_move && self.seat_in_trans(other, None) {
                return true;
            }
            self.vector[index] = other;
        }
        seat.may_move && yields && self.add_to_trans(seat)
    }

    /// The seats in the order of their slots. The results that live longest get the emptiest channels.
    pub fn close(&mut self, mut live: [u32; 4]) -> ArrayVec<(Seat, Channel), 5> {
        self.ports = Ports::default();
        let emptiest_first = |live: [u32; 4]| {
            // X is last among equals, since stores need it.
            let mut channels = [Channel::W, Channel::Z, Channel::Y, Channel::X];
            channels.sort_by_key(|channel| live[channel.index()]);
            channels
        };
        self.vector.sort_by_key(|seat| (seat.channels == ANY_CHANNEL, std::cmp::Reverse(seat.lifetime)));
        let mut channels = [Channel::X; 4];
        match_channels(&self.vector, emptiest_first(live), 0, &mut channels);
        let mut seats: ArrayVec<(Seat, Channel), 5> = self.vector.drain(..).zip(channels).collect();
        seats.sort_by_key(|&(_, channel)| channel);
        if let Some(seat) = self.trans.take() {
            seats.iter().for_each(|(seat, channel)| live[channel.index()] += u32::from(seat.lifetime > 1));
            // The hardware sends such an operation there only if the vector slot of its channel is taken.
            let taken = seats.iter().fold(0, |all, (_, channel)| all | 1 << channel.index());
            let allowed = seat.channels & if seat.may_move { taken } else { ANY_CHANNEL };
            let channel = emptiest_first(live).into_iter().find(|channel| allowed >> channel.index() & 1 != 0);
            seats.push((seat, channel.unwrap_or_default()));
        }
        seats
    }
}
