//! Chooses an instruction's shortest legal encoding and makes its words. What it refuses is illegal.

use crate::layout::{self, Bits, Form, LITERAL_CODE, Layout, NO_SCALAR, Place};
use crate::{
    Class, Encoding, Features, Field, Format, Generation, Inst, Opcode, Operand, Processor, Properties, Register, Slot,
    Unit, inline_constant, literal, select,
};
use arrayvec::ArrayVec;
use ranchero_ir::Type;
use std::fmt;

/// A label, a distance or a symbol is encoded as zero: the first in the low 16 bits, the others in the last word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Encoded {
    pub words: ArrayVec<u32, 2>,
    pub form: Form,
}

/// Why an instruction has no encoding. Operands are counted as the opcode lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Illegal {
    Opcode,
    Result(usize),
    Source(usize),
    ConstantBus,
    Modifier,
    Offset,
}

impl fmt::Display for Illegal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Illegal::Opcode => f.write_str("the processor has no such instruction"),
            Illegal::Result(index) => write!(f, "result {index} cannot be encoded"),
            Illegal::Source(index) => write!(f, "source {index} cannot be encoded"),
            Illegal::ConstantBus => f.write_str("it reads more than one SGPR or literal"),
            Illegal::Modifier => f.write_str("it cannot have these modifiers"),
            Illegal::Offset => f.write_str("the offset is out of range"),
        }
    }
}

pub fn encode(inst: &Inst, processor: &Processor) -> Result<Encoded, Illegal> {
    let (opcode, modifiers) = (inst.opcode, inst.modifiers);
    let encoding = opcode.encoding(processor).ok_or(Illegal::Opcode)?;
    if opcode.unit() == Unit::Valu {
        check_constant_bus(inst, processor)?;
    }
    let attempt = |form| encode_as(inst, encoding, form, processor);
    if !has_several_forms(opcode, encoding.format) {
        attempt(Form::Plain)
    } else if modifiers.is_dpp(opcode) {
        has_dpp(opcode, processor).then(|| attempt(Form::Dpp)).ok_or(Illegal::Modifier)?
    } else if modifiers.is_sdwa(opcode) {
        let accumulates = matches!(opcode, Opcode::V_MAC_F32 | Opcode::V_MAC_F16);
        let is_legal = has_sdwa(opcode, processor) && (!accumulates || inst.get(Field::DST_SEL) == select::DWORD);
        is_legal.then(|| attempt(Form::Sdwa)).ok_or(Illegal::Modifier)?
    } else if modifiers.0 != 0 {
        attempt(Form::E64)
    } else {
        attempt(Form::Plain).or_else(|_| attempt(Form::E64))
    }
}

#[inline]
pub(crate) fn has_several_forms(opcode: Opcode, format: Format) -> bool {
    matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc) && !opcode.has(Properties::ONE_ENCODING)
}

/// Whether all of its data are single dwords, as SDWA and DPP need.
fn has_lane_forms(opcode: Opcode, processor: &Processor) -> bool {
    let is_dword = |slot: &Slot| slot.class == Class::Mask || (slot.dwords == 1 && slot.class != Class::M0);
    opcode.encoding(processor).is_some_and(|encoding| has_several_forms(opcode, encoding.format))
        && !opcode.sources().is_empty()
        && opcode.results().iter().chain(opcode.sources()).all(is_dword)
}

pub fn has_sdwa(opcode: Opcode, processor: &Processor) -> bool {
    let accumulates = opcode.sources().iter().any(|slot| slot.is_tied);
    processor.has(Features::SDWA)
        && has_lane_forms(opcode, processor)
        && !(accumulates && processor.has(Features::SDWA_SCALAR))
}

pub fn has_dpp(opcode: Opcode, processor: &Processor) -> bool {
    processor.has(Features::DPP) && has_lane_forms(opcode, processor) && opcode.format() != Format::Vopc
}

fn check_constant_bus(inst: &Inst, processor: &Processor) -> Result<(), Illegal> {
    let mut on_bus = None;
    for (index, (slot, &source)) in inst.opcode.sources().iter().zip(&inst.sources).enumerate() {
        let uses_bus = match source {
            Operand::Register(Register::M0) if inst.opcode == Opcode::V_WRITELANE_B32 && index == 1 => false,
            Operand::Register(register) => !register.is_vgpr(),
            Operand::Constant(bits) => {
                slot.class == Class::Literal || inline_constant(bits, slot.ty, processor).is_none()
            }
            _ => true,
        };
        if uses_bus && *on_bus.get_or_insert(source) != source {
            return Err(Illegal::ConstantBus);
        }
    }
    Ok(())
}

struct Encoder<'a> {
    processor: &'a Processor,
    word: u64,
    literal: Option<u32>,
    /// The operand that the literal belongs to. Two sources may share it.
    literal_owner: Operand,
    takes_literal: bool,
}

#[inline]
fn encode_as(inst: &Inst, encoding: Encoding, form: Form, processor: &Processor) -> Result<Encoded, Illegal> {
    let opcode = inst.opcode;
    let layout = Layout::of(opcode, encoding.format, form, processor);
    let word = layout.prefix | layout.number.place((encoding.number + layout.number_base).into());
    let mut encoder =
        Encoder { processor, word, literal: None, literal_owner: Operand::None, takes_literal: !layout.is_long };
    for (index, (slot, place)) in layout.result_places(opcode).enumerate() {
        let register = inst.results[index]
            .filter(|register| !(Register::XNACK_MASK.first + 2..256).contains(&register.first) || slot.is_implicit());
        let dwords = if opcode.unit() == Unit::Vmem { inst.result_dwords(processor) } else { slot.dwords };
        let operand = register.ok_or(Illegal::Result(index))?.into();
        encoder.operand(operand, Slot { dwords, ..slot }, place).ok_or(Illegal::Result(index))?;
    }
    let mut tied_results = inst.results.iter();
    for (index, (slot, place)) in layout.source_places(opcode).enumerate() {
        let source = inst.sources[index];
        let is_legal = match slot.dwords {
            _ if slot.is_tied => tied_results.next().is_some_and(|result| *result == source.register()),
            0 => {
                let dwords = inst.source_dwords(index, processor).or(source.register().map(|register| register.count));
                let slot = Slot { dwords: dwords.unwrap_or(1), is_optional: dwords == Some(0), ..slot };
                encoder.operand(source, slot, place).is_some()
            }
            _ => encoder.operand(source, slot, place).is_some(),
        };
        if !is_legal {
            return Err(Illegal::Source(index));
        }
    }
    encoder.modifiers(inst, &layout, form)?;
    let mut words = ArrayVec::new();
    words.push(encoder.word as u32);
    words.extend(if layout.is_long { Some((encoder.word >> 32) as u32) } else { encoder.literal });
    Ok(Encoded { words, form })
}

impl Encoder<'_> {
    #[inline]
    fn operand(&mut self, operand: Operand, slot: Slot, place: Place) -> Option<()> {
        let code = match (place, operand) {
            (Place::Implicit, _) => return Some(()),
            (Place::Label, Operand::Label(_)) => return Some(()),
            (Place::Label, Operand::Constant(words)) => words as u32,
            (Place::Label, _) => return None,
            (Place::Vcc, _) => return (operand == Register::VCC.into()).then_some(()),
            (_, Operand::None) if !slot.is_optional => return None,
            (Place::Scalar(_), Operand::None) => NO_SCALAR,
            (_, Operand::None) => return Some(()),
            _ => self.code(operand, slot)?,
        };
        let is_vgpr = code >= u32::from(Register::FIRST_VGPR);
        self.word |= match place {
            Place::Source(shift) => Bits(shift, 9).place(code),
            Place::Byte(shift) if is_vgpr == matches!(slot.class, Class::Vgpr | Class::Any) => {
                Bits(shift, 8).place(code)
            }
            Place::Scalar(shift) if code <= NO_SCALAR => Bits(shift, 7).place(code),
            Place::Pair(shift) if code <= NO_SCALAR => Bits(shift, 6).place(code / 2),
            Place::Quad(shift) if code <= NO_SCALAR => Bits(shift, 5).place(code / 4),
            Place::Sdwa(shift, flag) => Bits(shift, 8).place(code) | Bits(flag, 1).place((!is_vgpr).into()),
            Place::SdwaMask if operand == Register::VCC.into() => 0,
            Place::SdwaMask => Bits(40, 8).place(code | 0x80),
            Place::Label => Bits(0, 16).place(code),
            Place::Literal | Place::ScalarOffset => 0,
            _ => return None,
        };
        Some(())
    }

    #[inline]
    fn code(&mut self, operand: Operand, slot: Slot) -> Option<u32> {
        if let Operand::Register(register) = operand {
            let fits = match slot.class {
                Class::Literal => false,
                _ if register.is_vgpr() => matches!(slot.class, Class::Vgpr | Class::Any),
                class => class != Class::Vgpr && register.first % u16::from(register.count).clamp(1, 4) == 0,
            };
            let is_flag = (Register::VCCZ.first..=Register::SCC.first).contains(&register.first);
            let is_legal = fits && (register.count == slot.dwords || is_flag);
            return layout::register_code(register, self.processor.generation).filter(|_| is_legal);
        }
        let value = match (operand, slot.class) {
            (_, Class::Vgpr | Class::Sgpr) | (Operand::Label(_), _) => return None,
            // `llvm-mc` makes inline constants of `f16` values, which these processors would read as `f32`.
            _ if slot.ty == Type::F16 && !self.processor.has(Features::INSTS_16_BIT) => return None,
            (Operand::Constant(bits), class) => match inline_constant(bits, slot.ty, self.processor) {
                Some(code) if class != Class::Literal => return Some(code.into()),
                _ => literal(bits, slot.ty)?,
            },
            _ => 0,
        };
        let is_free = self.literal.is_none_or(|taken| {
            let are_constants = matches!((operand, self.literal_owner), (Operand::Constant(_), Operand::Constant(_)));
            are_constants && taken == value
        });
        (self.literal, self.literal_owner) = (Some(value), operand);
        (self.takes_literal && is_free && !matches!(slot.class, Class::ScalarInline | Class::Mask))
            .then_some(LITERAL_CODE)
    }

    #[inline]
    fn modifiers(&mut self, inst: &Inst, layout: &Layout, form: Form) -> Result<(), Illegal> {
        let (opcode, mut modifiers) = (inst.opcode, inst.modifiers);
        let mut placed = match form {
            Form::Plain if opcode.format() == Format::Vop2 => Field::FORCE_E64.mask(),
            Form::Plain => 0,
            Form::E64 => Field::FORCE_E64.mask(),
            Form::Sdwa => Field::FORCE_SDWA.mask(),
            Form::Dpp => Field::DPP.mask(),
        };
        match opcode.unit() {
            Unit::Valu if modifiers.0 != 0 && !self.are_vector_modifiers_legal(inst, form) => {
                return Err(Illegal::Modifier);
            }
            Unit::Smem => {
                self.scalar_offset(inst)?;
                placed = Field::SCALAR_OFFSET.mask();
            }
            Unit::Lds | Unit::Vmem => {
                let addresses = inst.sources.iter().zip(opcode.sources()).filter(|(_, slot)| slot.is_optional);
                if opcode.format() == Format::Scratch
                    && addresses.filter(|(source, _)| **source == Operand::None).count() != 1
                {
                    return Err(Illegal::Source(0));
                }
                let offset = (modifiers.get(Field::OFFSET) as i32).into();
                if opcode.format() != Format::Mimg && !Field::OFFSET.accepts(offset, opcode, self.processor) {
                    return Err(Illegal::Offset);
                }
                if opcode.has(Properties::GLOBAL_SHARE) {
                    modifiers.set(Field::GDS, 1);
                } else if opcode.has(Properties::ATOMIC) && opcode.unit() == Unit::Vmem {
                    modifiers.set(Field::GLC, (!opcode.results().is_empty()).into());
                }
            }
            Unit::Export => self.word |= layout::EXPORT_ENABLE.place(inst.export_channels()),
            _ => {}
        }
        for &(field, bits) in layout.fields {
            self.word |= bits.place(modifiers.get(field));
            placed |= field.mask();
        }
        if modifiers.0 & !placed == 0 { Ok(()) } else { Err(Illegal::Modifier) }
    }

    fn are_vector_modifiers_legal(&self, inst: &Inst, form: Form) -> bool {
        let opcode = inst.opcode;
        let gives_float = opcode.results().first().is_some_and(|slot| slot.ty.is_float());
        let saturates = opcode.has(Properties::CLAMPS) && self.processor.has(Features::INT_CLAMP_INSTS);
        let sources = opcode.sources().iter().enumerate();
        let floats = sources.fold(0, |floats, (index, slot)| floats | u32::from(takes_sign(opcode, *slot)) << index);
        let sign_extended = if form == Form::Sdwa { inst.get(Field::SEXT) } else { 0 };
        (inst.get(Field::NEG) | inst.get(Field::ABS)) & !floats == 0
            && sign_extended & floats == 0
            && (!inst.has(Field::OMOD) || (gives_float && opcode != Opcode::V_INTERP_P2_F16))
            && (!inst.has(Field::OP_SEL) || opcode.sources()[0].ty != Type::I32)
            && (!inst.has(Field::CLAMP) || gives_float || saturates || form == Form::Sdwa)
    }

    fn scalar_offset(&mut self, inst: &Inst) -> Result<(), Illegal> {
        let generation = self.processor.generation;
        let offset = inst.get(Field::SCALAR_OFFSET);
        if inst.opcode.sources().is_empty() {
            return if offset == 0 { Ok(()) } else { Err(Illegal::Offset) };
        }
        if !Field::SCALAR_OFFSET.accepts((offset as i32).into(), inst.opcode, self.processor) {
            return Err(Illegal::Offset);
        }
        let register = inst.sources[1].register().and_then(|register| layout::register_code(register, generation));
        self.word |= match (register, generation >= Generation::Gfx8) {
            (Some(code), false) if offset == 0 => code.into(),
            (None, false) if offset < 1024 => u64::from(1 << 8 | (offset / 4)),
            (None, false) => {
                self.literal = Some(offset / 4);
                LITERAL_CODE.into()
            }
            (Some(code), true) if offset == 0 => Bits(32, 7).place(code),
            (None, true) => 1 << 17 | Bits(32, 21).place(offset),
            (Some(code), true) if generation >= Generation::Gfx9 => {
                1 << 17 | 1 << 14 | Bits(32, 21).place(offset) | Bits(57, 7).place(code)
            }
            _ => return Err(Illegal::Offset),
        };
        Ok(())
    }
}

/// Whether that source can have `neg` and `abs`.
pub fn takes_sign(opcode: Opcode, slot: Slot) -> bool {
    let is_float = slot.ty.is_float() || (opcode.has(Properties::FLOAT_MODIFIERS) && slot.class == Class::Any);
    is_float && !slot.is_implicit()
}
