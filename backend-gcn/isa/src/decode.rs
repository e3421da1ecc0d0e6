//! Turns words back into an instruction.

use crate::constant::{inline_value, literal_value};
use crate::encode::has_several_forms;
use crate::layout::{self, Bits, DPP_CODE, Form, LITERAL_CODE, Layout, NO_SCALAR, Place, SDWA_CODE};
use crate::{
    Class, Encoding, Field, Format, Generation, Inst, Opcode, Operand, Processor, Properties, Register, Slot, Unit,
};
use ranchero_ir::sign_extend;

/// A branch's target is a constant: the signed count of words from the next instruction. An image instruction's address
/// is one register, since only the descriptor says how long it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub inst: Inst,
    pub form: Form,
    pub word_count: usize,
}

/// Each with the width of its prefix, and before any format whose prefix begins its own.
const FORMATS: [(Format, u32); 18] = [
    (Format::Vop1, 7),
    (Format::Vopc, 7),
    (Format::Vop2, 1),
    (Format::Sop1, 9),
    (Format::Sopc, 9),
    (Format::Sopp, 9),
    (Format::Sopk, 4),
    (Format::Sop2, 2),
    (Format::Vop3p, 9),
    (Format::Vop3, 6),
    (Format::Vintrp, 6),
    (Format::Ds, 6),
    (Format::Mubuf, 6),
    (Format::Mtbuf, 6),
    (Format::Mimg, 6),
    (Format::Flat, 6),
    (Format::Exp, 6),
    (Format::Smem, 5),
];

/// The instruction at the start of `words`, if there is one.
pub fn decode(words: &[u32], processor: &Processor) -> Option<Decoded> {
    let word = u64::from(*words.first()?) | u64::from(words.get(1).copied().unwrap_or(0)) << 32;
    let (opcode, form) = identify(word, processor)?;
    let layout = Layout::of(opcode, opcode.encoding(processor)?.format, form, processor);
    let mut decoder = Decoder { processor, word, is_long: layout.is_long, has_literal: false };
    let mut inst = Inst::new(opcode, &[], &[]);
    for &(field, bits) in layout.fields {
        let is_signed = field == Field::OFFSET && matches!(opcode.format(), Format::Global | Format::Scratch);
        let value = bits.read(word);
        inst.modifiers.set(field, if is_signed { sign_extend(value.into(), bits.1.into()) as u32 } else { value });
    }
    match form {
        Form::E64 => inst.modifiers.set(Field::FORCE_E64, 1),
        Form::Sdwa => inst.modifiers.set(Field::FORCE_SDWA, 1),
        _ if opcode.has(Properties::ATOMIC) && opcode.unit() == Unit::Vmem => inst.modifiers.set(Field::GLC, 0),
        _ => {}
    }
    // Backwards, since the size of a global address depends on the scalar base after it.
    let places: arrayvec::ArrayVec<_, 4> = layout.source_places(opcode).collect();
    for (index, &(slot, place)) in places.iter().enumerate().rev() {
        let dwords = if slot.dwords == 0 { inst.source_dwords(index, processor).unwrap_or(1) } else { slot.dwords };
        let is_absent = match opcode.format() {
            Format::Exp if inst.has(Field::COMPR) => layout::EXPORT_ENABLE.read(word) >> (2 * index) & 3 == 0,
            Format::Exp => layout::EXPORT_ENABLE.read(word) >> index & 1 == 0,
            Format::Scratch => index == 0 && Bits(48, 7).read(word) != NO_SCALAR,
            _ => dwords == 0,
        };
        inst.sources[index] = match place {
            _ if is_absent => Operand::None,
            Place::ScalarOffset => decoder.scalar_offset(&mut inst)?,
            _ => decoder.operand(Slot { dwords, ..slot }, place)?,
        };
    }
    for (index, (slot, place)) in layout.result_places(opcode).enumerate().filter(|(_, (slot, _))| !slot.is_implicit())
    {
        let dwords = if opcode.unit() == Unit::Vmem { inst.result_dwords(processor) } else { slot.dwords };
        inst.results[index] = Some(decoder.operand(Slot { dwords, ..slot }, place)?.register()?);
    }
    inst.fill_implicit_operands();
    let word_count = 1 + usize::from(layout.is_long || decoder.has_literal);
    (word_count <= words.len()).then_some(Decoded { inst, form, word_count })
}

fn identify(word: u64, processor: &Processor) -> Option<(Opcode, Form)> {
    let generation = processor.generation;
    let matches = |&&(format, width): &&(Format, u32)| {
        let differs = (word ^ layout::header(format, generation).0) as u32 >> (32 - width) != 0;
        !differs && (format != Format::Vop3p || generation >= Generation::Gfx9)
    };
    let format = match FORMATS.iter().find(matches)?.0 {
        Format::Flat => {
            *[Format::Flat, Format::Scratch, Format::Global].get(layout::FLAT_SEGMENT.read(word) as usize)?
        }
        format => format,
    };
    let number = layout::header(format, generation).2.read(word) as u16;
    let glc = Bits(
        if format == Format::Mubuf {
            14
        } else if format == Format::Mimg {
            13
        } else {
            16
        },
        1,
    )
    .read(word);
    let find = |format: Format, number: u16| {
        Opcode::with_encoding(Encoding { format, number }, processor).find(|opcode| {
            let is_atomic = opcode.has(Properties::ATOMIC) && opcode.unit() == Unit::Vmem;
            opcode.has(Properties::TO_LDS) == (layout::lds_bit(format).read(word) != 0)
                && (!is_atomic || opcode.results().len() == glc as usize)
        })
    };
    let Some(opcode) = find(format, number) else {
        let short = [Format::Vop1, Format::Vop2, Format::Vopc].into_iter().filter(|_| format == Format::Vop3);
        let (short, base) =
            short.map(|short| (short, layout::vop3_base(short, generation))).find(|entry| entry.1 <= number)?;
        return find(short, number - base).map(|opcode| (opcode, Form::E64));
    };
    let has_extensions = has_several_forms(opcode, format) && generation >= Generation::Gfx8;
    Some(match Bits(0, 9).read(word) {
        SDWA_CODE if has_extensions => (opcode, Form::Sdwa),
        DPP_CODE if has_extensions => (opcode, Form::Dpp),
        _ => (opcode, Form::Plain),
    })
}

struct Decoder<'a> {
    processor: &'a Processor,
    word: u64,
    is_long: bool,
    has_literal: bool,
}

impl Decoder<'_> {
    fn operand(&mut self, slot: Slot, place: Place) -> Option<Operand> {
        let read = |shift, width| Bits(shift, width).read(self.word);
        let vgpr = u32::from(Register::FIRST_VGPR);
        let code = match place {
            Place::Implicit | Place::ScalarOffset => return Some(Operand::None),
            Place::Label => return Some(Operand::Constant(sign_extend(self.word, 16) as u64)),
            Place::Source(shift) => read(shift, 9),
            Place::Byte(shift) if matches!(slot.class, Class::Vgpr | Class::Any) => vgpr + read(shift, 8),
            Place::Byte(shift) => read(shift, 8),
            Place::Scalar(shift) if slot.is_optional && read(shift, 7) == NO_SCALAR => return Some(Operand::None),
            Place::Scalar(shift) => read(shift, 7),
            Place::Pair(shift) => 2 * read(shift, 6),
            Place::Quad(shift) => 4 * read(shift, 5),
            Place::Sdwa(shift, flag) => read(shift, 8) + vgpr * (1 - read(flag, 1)),
            Place::SdwaMask if read(47, 1) != 0 => read(40, 7),
            Place::SdwaMask | Place::Vcc => Register::VCC.first.into(),
            Place::Literal => LITERAL_CODE,
        };
        if code == LITERAL_CODE {
            self.has_literal = true;
            return (!self.is_long).then(|| Operand::Constant(literal_value((self.word >> 32) as u32, slot.ty)));
        }
        let constant = inline_value(code, slot.ty, self.processor).map(Operand::Constant);
        constant.or_else(|| self.register(code, slot.dwords))
    }

    fn register(&self, code: u32, count: u8) -> Option<Operand> {
        layout::register_with_code(code, count, self.processor.generation).map(Operand::Register)
    }

    /// Sets the instruction's immediate offset, and gives its offset register.
    fn scalar_offset(&mut self, inst: &mut Inst) -> Option<Operand> {
        let word = self.word;
        let read = |shift, width| Bits(shift, width).read(word);
        let (offset, code) = match self.processor.generation {
            Generation::Gfx6 | Generation::Gfx7 if read(8, 1) != 0 => (4 * read(0, 8), None),
            Generation::Gfx7 if read(0, 8) == LITERAL_CODE => {
                self.has_literal = true;
                (read(32, 32).checked_mul(4).filter(|offset| offset >> 30 == 0)?, None)
            }
            Generation::Gfx6 | Generation::Gfx7 => (0, Some(read(0, 8))),
            _ if read(17, 1) == 0 => (0, Some(read(if read(14, 1) != 0 { 57 } else { 32 }, 7))),
            Generation::Gfx8 => (read(32, 20), None),
            Generation::Gfx9 => (sign_extend(word >> 32, 21) as u32, (read(14, 1) != 0).then(|| read(57, 7))),
        };
        inst.modifiers.set(Field::SCALAR_OFFSET, offset);
        code.map_or(Some(Operand::None), |code| self.register(code, 1))
    }
}
