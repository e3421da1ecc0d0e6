//! The vector ALU: an opcode's formula, between the modifiers of its sources and those of its result.

use super::code::Step;
use super::cross_lane;
use super::lanes::{LANE, LANE_COUNT, Lanes, Plan};
use super::wave::{DX10_CLAMP, GPR_INDEXING, IEEE_MODE, ROUNDING_BITS, Wave};
use super::{Machine, unsupported};
use crate::Fault;
use ranchero_gcn_isa::{
    Class, Features, Field, Format, Generation, Inst, Opcode, Operand, Properties, Register, Slot, select,
};
use ranchero_ir::meaning::{execute, from_f64, to_f64};
use ranchero_ir::{FloatMode, Op, Type, low_bits, sign_extend};

#[inline]
fn update(lanes: &mut [u64], change: impl Fn(u64) -> u64) {
    lanes.iter_mut().for_each(|bits| *bits = change(*bits));
}

impl Machine<'_> {
    #[inline]
    pub fn vector_alu(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let inst = &step.inst;
        match step.plan {
            _ if cross_lane::names_a_lane(inst.opcode) => cross_lane::move_lane(wave, inst),
            Some(plan) if wave.mode & GPR_INDEXING != 0 => {
                let m0 = wave.scalar(Register::M0) as u32;
                self.indexed(wave, step, plan, m0 & 255, m0 >> 12)?
            }
            Some(plan) => self.by_formula(wave, inst, plan)?,
            None => self.vector_special(wave, step)?,
        }
        Ok(())
    }

    fn vector_special(&mut self, wave: &mut Wave, step: &Step) -> Result<(), Fault> {
        let enables = match step.inst.opcode {
            Opcode::V_NOP => return Ok(()),
            Opcode::V_MOVRELS_B32 => 0b0001,
            Opcode::V_MOVRELD_B32 => 0b1000,
            Opcode::V_MOVRELSD_B32 => 0b1001,
            Opcode::V_QSAD_PK_U16_U8 | Opcode::V_MQSAD_PK_U16_U8 | Opcode::V_MQSAD_U32_U8 => {
                return quad_differences(wave, &step.inst);
            }
            opcode if opcode.has(Properties::INTERPOLATES) => return self.interpolate(wave, &step.inst),
            opcode if opcode.format() == Format::Vop3p => return dot_product(wave, &step.inst),
            _ => return Err(unsupported()),
        };
        let plan = Plan::of(Opcode::V_MOV_B32, false).ok_or_else(unsupported)?;
        self.indexed(wave, step, plan, wave.scalar(Register::M0) as u32, enables)
    }

    /// Adds an index to the VGPRs of the three sources and of the result, as the four low bits of `enables` say.
    fn indexed(&mut self, wave: &mut Wave, step: &Step, plan: &Plan, index: u32, enables: u32) -> Result<(), Fault> {
        let limit = u64::from(self.kernel.vgpr_count());
        let moved = |register: Register, bit: usize| match register.count.into() {
            _ if !register.is_vgpr() || enables >> bit & 1 == 0 => Some(register),
            count => {
                (u64::from(register.index() + count) + u64::from(index) <= limit).then(|| register.part(index, count))
            }
        };
        let mut inst = step.inst;
        for (bit, source) in inst.sources.iter_mut().enumerate().take(3) {
            if let Operand::Register(register) = source {
                // As on the hardware, a source out of range is v0.
                *register = moved(*register, bit).unwrap_or(Register::vgpr(0, 1));
            }
        }
        if let Some(result) = &mut inst.results[0] {
            *result = moved(*result, 3).ok_or("indexes beyond the VGPRs that the kernel declares")?;
        }
        let (reads, writes) = (inst.reads(&self.processor).into_iter().collect(), inst.writes().into_iter().collect());
        wave.counters.check_registers(&reads, &writes, step)?;
        self.by_formula(wave, &inst, plan)
    }

    fn by_formula(&mut self, wave: &mut Wave, inst: &Inst, plan: &Plan) -> Result<(), Fault> {
        let opcode = inst.opcode;
        if plan.rounds && wave.mode & ROUNDING_BITS != 0 {
            return Err("runs in a rounding mode that is not simulated".into());
        }
        let keeps_denormals = plan.is_min_or_max && !self.processor.has(Features::MIN_MAX_FLUSHES);
        let mode = if keeps_denormals { FloatMode::default() } else { wave.float_mode() };
        let mut mask = wave.exec();
        let count = LANE_COUNT - mask.leading_zeros() as usize;
        plan.reserve(&mut self.terms);
        if plan.uses_lane {
            self.terms[LANE] = std::array::from_fn(|lane| lane as u64);
        }
        let mut low_halves = None;
        for is_high in [false, true].into_iter().take(1 + usize::from(opcode.has(Properties::PACKED))) {
            for (index, slot) in opcode.sources().iter().enumerate() {
                let lanes = &mut self.terms[index][..count];
                if index == 0 && inst.modifiers.is_dpp(opcode) {
                    mask = cross_lane::read_with_dpp(wave, inst, lanes);
                } else {
                    wave.read_lanes(inst.sources[index], lanes);
                }
                modify_source(inst, index, *slot, is_high, lanes, mode);
            }
            plan.run(&mut self.terms, count, mode);
            let results = &mut self.terms[plan.formula.results[0]];
            if inst.has(Field::CLAMP) || inst.has(Field::OMOD) {
                scale_and_clamp(inst, wave, &mut results[..count]);
            }
            match &low_halves {
                None if opcode.has(Properties::PACKED) => low_halves = Some(*results),
                None => {}
                Some(lows) => results.iter_mut().zip(lows).for_each(|(high, low)| *high = *high << 16 | low),
            }
        }
        for ((slot, register), &term) in opcode.results().iter().zip(inst.results).zip(&plan.formula.results) {
            let (Some(register), lanes) = (register, &mut self.terms[term]) else { continue };
            if slot.class == Class::Mask {
                let bits = lanes[..count].iter().rev().fold(0, |bits, lane| bits << 1 | lane & 1) & mask;
                wave.set_scalar(register, bits);
                if opcode.has(Properties::WRITES_EXEC) {
                    wave.set_scalar(Register::EXEC, bits);
                }
            } else if let Some((shift, width, unused)) = result_place(inst, *slot, self.processor.generation) {
                let placed = place_part(&wave.vectors[register.index() as usize], lanes, shift, width, unused);
                wave.write_lanes(register, &placed, mask);
            } else {
                wave.write_lanes(register, lanes, mask);
            }
        }
        Ok(())
    }
}

#[inline]
fn modify_source(inst: &Inst, index: usize, slot: Slot, is_high: bool, lanes: &mut [u64], mode: FloatMode) {
    let (opcode, ty) = (inst.opcode, slot.ty.element());
    let has = |field: Field| inst.get(field) >> index & 1 != 0;
    if ty == Type::I1 {
        return lanes.iter_mut().enumerate().for_each(|(lane, bits)| *bits = *bits >> lane & 1);
    } else if (inst.modifiers.0 == 0 || slot.is_tied) && ty.bits() >= 32 {
        return;
    }
    let is_packed = opcode.has(Properties::PACKED);
    if opcode.has(Properties::MIXED) {
        let shift = 16 * u32::from(has(Field::OP_SEL));
        if has(Field::MIX_SEL) {
            update(lanes, |bits| {
                execute(Op::FPEXT, Type::F32, Type::F16, [bits >> shift & 0xffff; 4], mode).unwrap_or(0)
            });
        }
    } else if inst.modifiers.is_sdwa(opcode) && index < 2 {
        let (shift, width) = select::bits(inst.get(Field::SRC_SEL[index]));
        let extend =
            |bits: u64| if has(Field::SEXT) { sign_extend(bits, width) as u64 } else { bits & low_bits(width) };
        update(lanes, |bits| extend(bits >> shift) & ty.mask());
    } else if ty.bits() == 16 {
        let shift = 16 * u32::from(has(if is_high { Field::OP_SEL_HI } else { Field::OP_SEL }));
        update(lanes, |bits| bits >> shift & 0xffff);
    }
    let sign = 1 << (ty.bits() - 1);
    let cleared = if has(Field::ABS) && !is_packed { sign } else { 0 };
    let flipped = if has(if is_high { Field::NEG_HI } else { Field::NEG }) { sign } else { 0 };
    if cleared | flipped != 0 {
        update(lanes, |bits| bits & !cleared ^ flipped);
    }
}

fn scale_and_clamp(inst: &Inst, wave: &Wave, lanes: &mut [u64]) {
    let (ty, mode) = (inst.opcode.results()[0].ty.element(), wave.float_mode());
    if !ty.is_float() {
        return;
    }
    // The hardware ignores `omod` in IEEE mode, and where it keeps denormals.
    let is_flushed = if ty == Type::F32 { mode.flush_f32 } else { mode.flush_f16_f64 };
    if inst.has(Field::OMOD) && is_flushed && wave.mode & IEEE_MODE == 0 {
        let factor = from_f64(ty, [1.0, 2.0, 4.0, 0.5][inst.get(Field::OMOD) as usize]);
        update(lanes, |bits| execute(Op::FMUL, ty, ty, [bits, factor, 0, 0], mode).unwrap_or(0));
    }
    if inst.has(Field::CLAMP) {
        update(lanes, |bits| match to_f64(ty, bits) {
            value if value.is_nan() && wave.mode & DX10_CLAMP == 0 => bits,
            value if value > 0.0 => from_f64(ty, value.min(1.0)),
            _ => 0,
        });
    }
}

/// Where a result goes that does not simply fill its register: a first bit, a width, and what the other bits get.
#[inline]
fn result_place(inst: &Inst, slot: Slot, generation: Generation) -> Option<(u32, u32, u32)> {
    use Properties as P;
    let opcode = inst.opcode;
    if inst.modifiers.is_sdwa(opcode) {
        let (shift, width) = select::bits(inst.get(Field::DST_SEL));
        return Some((shift, width, inst.get(Field::DST_UNUSED)));
    }
    let keeps_half =
        opcode.has(P::OP_SEL | P::KEEPS_HALF | P::LOW_HALF | P::HIGH_HALF) && generation >= Generation::Gfx9;
    let is_high = opcode.has(P::HIGH_HALF) || inst.has(Field::OP_SEL.bit(3));
    (keeps_half && slot.ty.bits() == 16).then_some((16 * u32::from(is_high), 16, select::UNUSED_PRESERVE))
}

fn place_part(old: &[u32; LANE_COUNT], lanes: &Lanes, shift: u32, width: u32, unused: u32) -> Lanes {
    let part = low_bits(width) << shift;
    std::array::from_fn(|lane| match unused {
        select::UNUSED_SEXT => (sign_extend(lanes[lane], width) as u64) << shift,
        select::UNUSED_PRESERVE => u64::from(old[lane]) & !part | lanes[lane] << shift & part,
        _ => lanes[lane] << shift & part,
    })
}

fn dot_product(wave: &mut Wave, inst: &Inst) -> Result<(), Fault> {
    let (opcode, result) = (inst.opcode, inst.results[0].ok_or_else(unsupported)?);
    let width = match opcode {
        Opcode::V_DOT4_I32_I8 | Opcode::V_DOT4_U32_U8 => 8,
        Opcode::V_DOT8_I32_I4 | Opcode::V_DOT8_U32_U4 => 4,
        _ => 16,
    };
    let is_signed = opcode.has(Properties::SIGNED);
    let value = |bits: u64, width: u32| match opcode {
        Opcode::V_DOT2_F32_F16 => to_f64(if width == 16 { Type::F16 } else { Type::F32 }, bits),
        _ if is_signed => sign_extend(bits, width) as f64,
        _ => (bits & low_bits(width)) as f64,
    };
    let lanes = std::array::from_fn(|lane| {
        let part = |index: usize, part: u32| {
            let (selector, negation) =
                if part == 0 { (Field::OP_SEL, Field::NEG) } else { (Field::OP_SEL_HI, Field::NEG_HI) };
            let part = if width == 16 { inst.get(selector.bit(index)) } else { part };
            value(wave.read(inst.sources[index], lane) >> (part * width), width)
                * if inst.has(negation.bit(index)) { -1.0 } else { 1.0 }
        };
        let addend = value(wave.read(inst.sources[2], lane), 32) * if inst.has(Field::NEG.bit(2)) { -1.0 } else { 1.0 };
        let sum = (0..32 / width).map(|index| part(0, index) * part(1, index)).sum::<f64>() + addend;
        match (opcode, inst.has(Field::CLAMP)) {
            (Opcode::V_DOT2_F32_F16, is_clamped) => {
                from_f64(Type::F32, if is_clamped { sum.clamp(0.0, 1.0) } else { sum })
            }
            (_, true) if is_signed => sum as i32 as u64,
            (_, true) => (sum as u32).into(),
            (_, false) => sum as i64 as u64,
        }
    });
    wave.write_lanes(result, &lanes, wave.exec());
    Ok(())
}

/// Four sums of the differences between four reference bytes and a window that slides along eight.
fn quad_differences(wave: &mut Wave, inst: &Inst) -> Result<(), Fault> {
    let (result, is_masked) = (inst.results[0].ok_or_else(unsupported)?, inst.opcode != Opcode::V_QSAD_PK_U16_U8);
    let width = if inst.opcode == Opcode::V_MQSAD_U32_U8 { 32 } else { 16 };
    for pair in 0..width / 16 {
        let addends = match inst.sources[2] {
            Operand::Register(register) => Operand::Register(register.part(2 * pair, 2)),
            other => other,
        };
        let lanes = std::array::from_fn(|lane| {
            let [bytes, reference, addends] = [inst.sources[0], inst.sources[1], addends].map(|it| wave.read(it, lane));
            let sum = |place: u32| {
                let window = (bytes >> (8 * (2 * pair + place))).to_le_bytes();
                let pairs =
                    window.into_iter().zip((reference as u32).to_le_bytes()).filter(|it| !is_masked || it.1 != 0);
                let total = pairs.map(|(a, b)| u64::from(a.abs_diff(b))).sum::<u64>()
                    + (addends >> (width * place) & low_bits(width));
                let total = if inst.has(Field::CLAMP) { total.min(low_bits(width)) } else { total & low_bits(width) };
                total << (width * place)
            };
            (0..64 / width).map(sum).sum()
        });
        wave.write_lanes(result.part(2 * pair, 2), &lanes, wave.exec());
    }
    Ok(())
}
