//! Runs an ALU group. Every instruction reads its sources before any writes its result.

use super::formulas::FLOAT_MODE;
use super::wave::{Lanes, Surroundings, Wave, copy_lanes};
use crate::Fault;
use crate::lanes::{LANE_COUNT, each_lane};
use ranchero_ir::meaning::execute;
use ranchero_ir::{Op, Type};
use ranchero_r600_isa::{
    Alu, Channel, Opcode, OpcodeFlags, Operand, Predicate, Scale, SlotAssignment, Slots, Source, TRANS, Unit,
};

const SIGN: u32 = 1 << 31;

/// What a slot gives, and in which lanes.
type Outcome = (Lanes, u64);

impl Wave {
    pub fn run_group(&mut self, group: &[Alu], slots: SlotAssignment, around: &mut Surroundings) -> Result<(), Fault> {
        let slots = slots.map(|index| index.map(|index| &group[usize::from(index)]));
        let mut outcomes: [Outcome; 5] = [([0; LANE_COUNT], 0); 5];
        for (slot, outcome) in outcomes.iter_mut().enumerate() {
            if let Some(instruction) = slots[slot] {
                outcome.1 = self.lanes_of(instruction);
                self.compute(&slots, slot, outcome, around)?;
            }
        }
        if group.iter().flat_map(Alu::operands).any(|operand| operand == Operand::LdsQueue) {
            self.clause.lds_queue.pop_front();
        }
        for (slot, outcome) in outcomes.iter_mut().enumerate() {
            if let Some(instruction) = slots[slot] {
                self.commit(instruction, slot, outcome, around)?;
            }
        }
        Ok(())
    }

    fn lanes_of(&self, instruction: &Alu) -> u64 {
        self.stack.active
            & match instruction.predicate {
                Predicate::Always => u64::MAX,
                Predicate::IfSet => self.clause.predicate,
                Predicate::IfClear => !self.clause.predicate,
            }
    }

    fn relative(&self, base: u8, lane: usize, around: &Surroundings) -> Result<u8, Fault> {
        let gpr = i64::from(base) + i64::from(self.clause.address[lane] as i32);
        let declared = around.kernel.resources.gpr_count;
        if !(0..i64::from(declared)).contains(&gpr) {
            return Err(format!("reaches T{gpr} through AR, and the kernel declares {declared} registers"));
        }
        Ok(gpr as u8)
    }

    fn read(&self, source: &Source, mask: u64, around: &Surroundings) -> Result<Lanes, Fault> {
        let mut lanes = match source.operand {
            Operand::Gpr(gpr, channel) => *self.register(gpr, channel),
            Operand::Relative(base, channel) => {
                let mut lanes = [0; LANE_COUNT];
                for lane in each_lane(mask) {
                    lanes[lane] = self.register(self.relative(base, lane, around)?, channel)[lane];
                }
                lanes
            }
            Operand::Constant { buffer, index, channel } => [around.constant(buffer, index, channel)?; LANE_COUNT],
            Operand::Inline(inline) => [inline.bits(); LANE_COUNT],
            Operand::Literal(bits) | Operand::Address(bits) => [bits; LANE_COUNT],
            Operand::PreviousVector(channel) => self.clause.previous[channel.index()],
            Operand::PreviousScalar => self.clause.previous[TRANS],
            Operand::LdsQueue => *self.clause.lds_queue.front().ok_or("reads the empty LDS queue")?,
            Operand::HardwareWaveId => [self.id % 256; LANE_COUNT],
            Operand::ShaderEngineId => [self.id / 256; LANE_COUNT],
        };
        if source.absolute || source.negate {
            let (cleared, flipped) = (SIGN * u32::from(source.absolute), SIGN * u32::from(source.negate));
            lanes.iter_mut().for_each(|bits| *bits = *bits & !cleared ^ flipped);
        }
        Ok(lanes)
    }

    fn read_all(&self, instruction: &Alu, mask: u64, around: &Surroundings) -> Result<[Lanes; 3], Fault> {
        let mut sources = [[0; LANE_COUNT]; 3];
        for (lanes, source) in sources.iter_mut().zip(instruction.used_sources()) {
            *lanes = self.read(source, mask, around)?;
        }
        Ok(sources)
    }

    fn compute(
        &self,
        slots: &[Option<&Alu>; 5],
        slot: usize,
        (result, mask): &mut Outcome,
        around: &mut Surroundings,
    ) -> Result<(), Fault> {
        let (processor, mask) = (around.kernel.processor, *mask);
        let in_slot = |slot: usize| slots[slot].ok_or("is missing from a slot that it spans");
        let instruction = in_slot(slot)?;
        let opcode = instruction.opcode;
        let mut sources = self.read_all(instruction, mask, around)?;
        let sources_of = |slot, around: &Surroundings| self.read_all(in_slot(slot)?, mask, around);
        match opcode {
            _ if opcode.unit() == Unit::Lds => return around.access_lds(opcode, &sources, mask, result),
            Opcode::NOP | Opcode::GROUP_BARRIER => {}
            Opcode::MOV | Opcode::MOVA_INT | Opcode::MOVA_GPR_INT => *result = sources[0],
            Opcode::DOT4 | Opcode::DOT4_IEEE => {
                let step = if opcode == Opcode::DOT4 { Opcode::MULADD } else { Opcode::MULADD_IEEE };
                *result = [SIGN; LANE_COUNT];
                for term in (0..4).rev() {
                    let [a, b, _] = sources_of(term, around)?;
                    around.formulas.apply(step, &[a, b, *result], mask, result);
                }
            }
            Opcode::CUBE => {
                let ([z, y, _], [x, _, _]) = (sources_of(0, around)?, sources_of(2, around)?);
                each_lane(mask).for_each(|lane| result[lane] = cube([x[lane], y[lane], z[lane]], slot));
            }
            Opcode::MBCNT_32HI_INT => *result = count_lower_lanes(&sources[0], 32),
            Opcode::MBCNT_32LO_ACCUM_PREV_INT => {
                if slots[slot + 1].is_none_or(|next| next.opcode != Opcode::MBCNT_32HI_INT) {
                    return Err("has no MBCNT_32HI_INT in the next slot".into());
                }
                let high = count_lower_lanes(&sources_of(slot + 1, around)?[0], 32);
                *result = count_lower_lanes(&sources[0], 0);
                each_lane(mask).for_each(|lane| result[lane] += high[lane]);
            }
            _ if opcode.flags().contains(OpcodeFlags::DOUBLE) => {
                let span = if opcode.slots(processor) == Slots::Pair { slot & 2..=slot | 1 } else { 0..=3 };
                let (high, low) = (sources_of(*span.start(), around)?, sources_of(*span.end(), around)?);
                if slot != *span.end()
                    && each_lane(mask).any(|lane| (0..3).any(|at| sources[at][lane] != high[at][lane]))
                {
                    return Err("reads different high halves in its slots".into());
                }
                let wide = around.formulas.apply_wide(opcode, &high, &low, mask);
                *result = wide.map(|bits| (bits >> (slot % 2 * 32)) as u32);
            }
            _ => {
                if opcode == Opcode::FLT_TO_INT && slot == TRANS {
                    around.formulas.apply(Opcode::TRUNC, &sources.clone(), mask, &mut sources[0]);
                }
                let is_repeated = matches!(opcode.slots(processor), Slots::Three | Slots::Four);
                if is_repeated && in_slot(0)?.used_sources() != instruction.used_sources() {
                    return Err("has different sources in the slots that it spans".into());
                }
                around.formulas.apply(opcode, &sources, mask, result);
            }
        }
        if instruction.scale != Scale::One {
            let factor = [1f32, 2.0, 4.0, 0.5][instruction.scale as usize].to_bits();
            around.formulas.apply(Opcode::MUL_IEEE, &[*result, [factor; LANE_COUNT], *result], mask, result);
        }
        if instruction.clamp {
            let clamp = |value: f32| if value >= f32::MIN_POSITIVE { value.min(1.0) } else { 0.0 };
            result.iter_mut().for_each(|bits| *bits = clamp(f32::from_bits(*bits)).to_bits());
        }
        Ok(())
    }

    fn commit(
        &mut self,
        instruction: &Alu,
        slot: usize,
        (result, mask): &mut Outcome,
        around: &Surroundings,
    ) -> Result<(), Fault> {
        let (flags, mask, clause) = (instruction.opcode.flags(), *mask, &mut self.clause);
        if flags.contains(OpcodeFlags::RETURNS) {
            clause.lds_queue.push_back(*result);
        } else if flags.contains(OpcodeFlags::SETS_ADDRESS) {
            copy_lanes(&mut clause.address, result, mask);
        } else if flags.contains(OpcodeFlags::KILLS) {
            around.outputs.as_ref().ok_or("kills pixels, which a kernel cannot do")?;
            self.killed |= true_lanes(result, mask);
        } else if flags.contains(OpcodeFlags::SETS_PREDICATE) {
            let holds = true_lanes(result, mask);
            if instruction.update_predicate {
                clause.predicate = clause.predicate & !mask | holds;
            }
            if instruction.update_exec_mask {
                clause.surviving = clause.surviving & !mask | holds;
            }
            result.iter_mut().for_each(|bits| *bits = if *bits & 1 != 0 { 0 } else { 1f32.to_bits() });
        }
        copy_lanes(&mut clause.previous[slot], result, mask);
        let destination = instruction.destination;
        if destination.write && destination.relative {
            for lane in each_lane(mask) {
                let gpr = self.relative(destination.gpr, lane, around)?;
                self.register_mut(gpr, destination.channel)[lane] = result[lane];
            }
        } else if destination.write {
            copy_lanes(self.register_mut(destination.gpr, destination.channel), result, mask);
        }
        Ok(())
    }

    /// The hardware forwards a result to the next group only if both name the register in the same way.
    pub fn check_relative_hazard(&self, before: &[Alu], group: &[Alu]) -> Result<(), Fault> {
        let writes = before.iter().filter(|writer| writer.destination.write);
        for (writer, reader) in writes.flat_map(|writer| group.iter().map(move |reader| (writer, reader))) {
            let written = writer.destination;
            for operand in reader.operands() {
                let (direct, base) = match operand {
                    Operand::Gpr(gpr, channel) if written.relative && channel == written.channel => (gpr, written.gpr),
                    Operand::Relative(gpr, channel) if !written.relative && channel == written.channel => {
                        (written.gpr, gpr)
                    }
                    _ => continue,
                };
                let distance = u32::from(direct).wrapping_sub(base.into());
                let lanes = self.lanes_of(reader) & self.lanes_of(writer);
                if each_lane(lanes).any(|lane| self.clause.address[lane] == distance) {
                    return Err(format!("reads T{direct} just after its write, and only one of them goes through AR"));
                }
            }
        }
        Ok(())
    }
}

fn true_lanes(conditions: &Lanes, mask: u64) -> u64 {
    each_lane(mask).fold(0, |holds, lane| holds | u64::from(conditions[lane] & 1) << lane)
}

/// For each lane, how many of the source's bits stand for lower lanes, where bit 0 stands for lane `first`.
fn count_lower_lanes(source: &Lanes, first: u32) -> Lanes {
    std::array::from_fn(|lane| (source[lane] & (((1u64 << lane) - 1) >> first) as u32).count_ones())
}

/// What one slot of `CUBE` gives for a direction.
fn cube([x, y, z]: [u32; 3], slot: usize) -> u32 {
    let op = [Op::CUBE_TC, Op::CUBE_SC, Op::CUBE_MA, Op::CUBE_ID][slot];
    execute(op, Type::F32, Type::F32, [x, y, z, 0].map(u64::from), FLOAT_MODE).unwrap_or_default() as u32
}

impl Surroundings<'_> {
    pub fn constant(&self, buffer: u8, index: u16, channel: Channel) -> Result<u32, Fault> {
        let words = self.constants.get(usize::from(buffer)).map_or(&[][..], |bytes| bytes.as_chunks().0);
        let word = words.get(4 * usize::from(index) + channel.index()).ok_or_else(|| match self.outputs {
            Some(_) => format!("reads past constant buffer {buffer}"),
            None => "reads past the kernel's arguments".into(),
        })?;
        Ok(u32::from_le_bytes(*word))
    }
}
