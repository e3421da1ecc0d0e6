//! Reads and writes of memory: LDS operations, fetches, RAT writes and scratch.

use super::timing;
use super::wave::{Acknowledged, Lanes, Surroundings, Wave};
use crate::Fault;
use crate::lanes::{LANE_COUNT, each_lane};
use crate::memory::{from_bytes, to_bytes};
use ranchero_ir::{AtomicOp, sign_extend};
use ranchero_r600_isa::{
    Channel, Fetch, FetchClause, FetchFrom, MemoryWrite, Opcode, OpcodeFlags, RatWrite, Select, buffer,
};

fn load(bytes: &[u8]) -> u32 {
    from_bytes(bytes) as u32
}

fn store(bytes: &mut [u8], bits: u32) {
    to_bytes(bits.into(), bytes);
}

fn extend(bits: u32, bytes: usize, is_signed: bool) -> u32 {
    if is_signed { sign_extend(bits.into(), 8 * bytes as u32) as u32 } else { bits }
}

fn check_alignment(address: u64, bytes: usize) -> Result<(), Fault> {
    if address.is_multiple_of(bytes.min(4) as u64) {
        Ok(())
    } else {
        Err(format!("has the unaligned address {address:#x}"))
    }
}

/// What an atomic leaves in memory. One that has no row in `atomicrmw` compares and exchanges.
fn updated(opcode: Opcode, old: u32, operand: u32, expected: u32) -> u32 {
    match opcode.atomic_operation() {
        Some(AtomicOp::Add) => old.wrapping_add(operand),
        Some(AtomicOp::Sub) => old.wrapping_sub(operand),
        Some(AtomicOp::And) => old & operand,
        Some(AtomicOp::Or) => old | operand,
        Some(AtomicOp::Xor) => old ^ operand,
        Some(AtomicOp::Min) => (old as i32).min(operand as i32) as u32,
        Some(AtomicOp::Max) => (old as i32).max(operand as i32) as u32,
        Some(AtomicOp::UMin) => old.min(operand),
        Some(AtomicOp::UMax) => old.max(operand),
        Some(AtomicOp::Increment) if old >= operand => 0,
        Some(AtomicOp::Increment) => old + 1,
        Some(AtomicOp::Decrement) if (1..=operand).contains(&old) => old - 1,
        Some(_) => operand,
        None if old == expected => operand,
        None => old,
    }
}

impl Surroundings<'_> {
    pub fn access_lds(
        &mut self,
        opcode: Opcode,
        sources: &[Lanes; 3],
        mask: u64,
        old: &mut Lanes,
    ) -> Result<(), Fault> {
        let size = match opcode {
            Opcode::LDS_BYTE_READ_RET | Opcode::LDS_UBYTE_READ_RET | Opcode::LDS_BYTE_WRITE => 1,
            Opcode::LDS_SHORT_READ_RET | Opcode::LDS_USHORT_READ_RET | Opcode::LDS_SHORT_WRITE => 2,
            _ => 4,
        };
        let is_signed = matches!(opcode, Opcode::LDS_BYTE_READ_RET | Opcode::LDS_SHORT_READ_RET);
        let declared = self.lds.len();
        for lane in each_lane(mask) {
            let [address, first, second] = [0, 1, 2].map(|index| sources[index][lane]);
            check_alignment(address.into(), size)?;
            let bytes = self.lds.get_mut(address as usize..address as usize + size);
            let bytes =
                bytes.ok_or_else(|| format!("reaches LDS at {address:#x}, and the group has {declared} bytes"))?;
            old[lane] = extend(load(bytes), size, is_signed);
            match opcode.source_count() {
                1 => {}
                2 if size < 4 => store(bytes, first),
                2 => store(bytes, updated(opcode, old[lane], first, 0)),
                _ => store(bytes, updated(opcode, old[lane], second, first)),
            }
        }
        Ok(())
    }

    fn buffer_bytes(&self, number: u8, address: u32, size: usize) -> Result<&[u8], Fault> {
        check_alignment(address.into(), size)?;
        let (bytes, name) = match number {
            buffer::GLOBAL => return self.memory.read(address.into(), size),
            buffer::CODE => (&*self.kernel.text, "the code and its tables"),
            buffer::ARGUMENTS if self.outputs.is_none() => (self.constants[0], "the kernel's arguments"),
            _ => return Err(format!("reads vertex buffer {number}, which no launch binds")),
        };
        bytes
            .get(address as usize..address as usize + size)
            .ok_or_else(|| format!("reads past {name}, at {address:#x}"))
    }
}

impl Wave {
    pub fn run_fetch_clause(&mut self, clause: &FetchClause, around: &mut Surroundings) -> Result<(), Fault> {
        for (index, fetch) in clause.fetches.iter().enumerate() {
            self.item = Some(index);
            // A gradient reads other lanes, so all read before any writes.
            let mut elements = [[0; 4]; LANE_COUNT];
            for lane in each_lane(self.stack.active) {
                elements[lane] = self.fetch(fetch, lane, around)?;
            }
            for lane in each_lane(self.stack.active) {
                for (channel, select) in Channel::ALL.into_iter().zip(fetch.swizzle) {
                    self.register_mut(fetch.destination, channel)[lane] = match select {
                        Select::Masked => continue,
                        Select::Zero => 0,
                        Select::One => 1f32.to_bits(),
                        _ => elements[lane][select as usize],
                    };
                }
            }
        }
        self.item = None;
        around.cost.instructions += clause.fetches.len() as u64;
        self.cycles += timing::FETCH * clause.fetches.len() as u64 + timing::MEMORY_LATENCY;
        Ok(())
    }

    fn fetch(&self, fetch: &Fetch, lane: usize, around: &Surroundings) -> Result<[u32; 4], Fault> {
        let mut element = [0, 0, 0, 1];
        match fetch.from {
            FetchFrom::Buffer { buffer, channel, offset, signed } => {
                let address = self.register(fetch.source, channel)[lane].wrapping_add(offset.into());
                if buffer == buffer::ATOMIC_RETURN && fetch.opcode == Opcode::VTX_READ_32 {
                    element[0] = self.waited_for(self.returned[self.return_slot(address)?])?;
                    return Ok(element);
                }
                if fetch.opcode == Opcode::VTX_READ_CONSTANT {
                    let row = u16::try_from(address).unwrap_or(u16::MAX);
                    for channel in Channel::ALL {
                        element[channel.index()] = around.constant(buffer, row, channel)?;
                    }
                    return Ok(element);
                }
                let bytes = around.buffer_bytes(buffer, address, fetch.opcode.fetched_bytes() as usize)?;
                for (word, bytes) in element.iter_mut().zip(bytes.chunks(4)) {
                    *word = extend(load(bytes), bytes.len(), signed);
                }
            }
            FetchFrom::Scratch { base, index, last } => {
                let row =
                    self.scratch_row(base, index.map(|channel| self.register(fetch.source, channel)[lane]), last)?;
                for channel in fetch.swizzle.into_iter().filter_map(Select::channel) {
                    element[channel.index()] = self.waited_for(self.scratch[4 * row + channel.index()][lane])?;
                }
            }
            FetchFrom::Texture { .. } => return self.sample(fetch, lane, around),
        }
        Ok(element)
    }

    fn waited_for(&self, value: Acknowledged) -> Result<u32, Fault> {
        if value.ready_after > self.writes_waited_for {
            return Err("reads what a write put in memory, with no WAIT_ACK for that write".into());
        }
        Ok(value.bits)
    }

    /// Starts a write, and returns how many must have been waited for before what it wrote is read.
    fn start_write(&mut self, is_acknowledged: bool) -> u32 {
        if !is_acknowledged {
            return u32::MAX;
        }
        self.writes_in_flight.push_back(self.cycles + timing::MEMORY_LATENCY);
        self.writes_waited_for + self.writes_in_flight.len() as u32
    }

    /// Each of the hardware's waves has 64 dwords of the return buffer. Another's slot would race with that wave.
    fn return_slot(&self, slot: u32) -> Result<usize, Fault> {
        if slot / LANE_COUNT as u32 != self.id {
            return Err(format!("uses slot {slot:#x} of the atomics' return buffer, which is not this wave's"));
        }
        Ok(slot as usize % LANE_COUNT)
    }

    fn scratch_row(&self, base: u16, index: Option<u32>, last: u16) -> Result<usize, Fault> {
        let (row, declared) =
            (usize::from(base) + index.unwrap_or(0).min(last.into()) as usize, self.scratch.len() / 4);
        if row >= declared {
            return Err(format!("reaches row {row} of scratch memory, and the kernel declares {declared}"));
        }
        Ok(row)
    }

    pub fn write_scratch(&mut self, write: &MemoryWrite) -> Result<(), Fault> {
        let ready_after = self.start_write(write.acknowledge);
        for lane in each_lane(self.stack.active) {
            let index = write.index.map(|gpr| self.register(gpr, Channel::X)[lane]);
            let row = self.scratch_row(write.base, index, write.last)?;
            for channel in each_lane(write.mask.into()) {
                let bits = self.register(write.data, Channel::from_index(channel))[lane];
                self.scratch[4 * row + channel][lane] = Acknowledged { bits, ready_after };
            }
        }
        Ok(())
    }

    pub fn write_rat(&mut self, write: &RatWrite, around: &mut Surroundings) -> Result<(), Fault> {
        if write.rat != 0 && write.opcode != Opcode::STORE_TYPED {
            return Err(format!("writes to RAT {} with no type, and only RAT 0 is a buffer", write.rat));
        }
        let expected = RatWrite::expected_channel(around.kernel.processor).index();
        let ready_after = self.start_write(write.acknowledge);
        for lane in each_lane(self.stack.active & !self.killed) {
            let address = 4 * u64::from(self.register(write.index, Channel::X)[lane]);
            let data = Channel::ALL.map(|channel| self.register(write.data, channel)[lane]);
            match write.opcode {
                Opcode::STORE_RAW | Opcode::STORE_DWORD => {
                    for channel in each_lane(write.mask.into()) {
                        store(around.memory.write(address + 4 * channel as u64, 4)?, data[channel]);
                    }
                }
                Opcode::STORE_TYPED => {
                    let position =
                        [Channel::X, Channel::Y, Channel::Z].map(|axis| self.register(write.index, axis)[lane]);
                    around.write_texel(write.rat, position, data)?;
                }
                // A buffer may end inside the dword, so only the bytes that change count as written.
                Opcode::MSKOR => {
                    let bytes = data[0].to_le_bytes().into_iter().zip(data[3].to_le_bytes());
                    for (address, (set, cleared)) in (address..).zip(bytes).filter(|(_, bits)| *bits != (0, 0)) {
                        let byte = &mut around.memory.write(address, 1)?[0];
                        *byte = *byte & !cleared | set;
                    }
                }
                opcode => {
                    let bytes = around.memory.write(address, 4)?;
                    let old = load(bytes);
                    store(bytes, updated(opcode, old, data[0], data[expected]));
                    if opcode.flags().contains(OpcodeFlags::RETURNS) {
                        self.returned[self.return_slot(data[1])?] = Acknowledged { bits: old, ready_after };
                    }
                }
            }
        }
        Ok(())
    }
}
