//! Pseudo-instructions that stand for a source with modifiers. Rules make them with the fields of a
//! first source, and the instruction that reads one takes those over for its own source.

use super::forms::{self, MIXED, MODIFIED, PACKED, SCALAR, SDWA, VECTOR};
use ranchero_gcn_isa::{Features, Field, Modifiers, Opcode, Processor, Properties};
use ranchero_ir::Op;
use ranchero_rules::{Forms, Signature};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Modifier {
    /// `neg` and `abs`.
    Signs,
    /// The same, with SDWA's choice of a byte or word.
    Selected,
    Packed,
    Mixed,
}

const ALL: [Modifier; 4] = [Modifier::Signs, Modifier::Selected, Modifier::Packed, Modifier::Mixed];

impl Modifier {
    pub fn name(self) -> &'static str {
        ["modified", "selected", "packed", "mixed"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Modifier> {
        ALL.into_iter().find(|modifier| modifier.name() == name)
    }

    pub fn op(self) -> Op {
        Op::machine(Opcode::COUNT as u16 + self as u16)
    }

    #[inline]
    pub fn from_op(op: Op) -> Option<Modifier> {
        ALL.get(usize::from(op.machine_opcode()?).checked_sub(Opcode::COUNT)?).copied()
    }

    /// An opcode with the same fields.
    pub fn model(self) -> Opcode {
        match self {
            Modifier::Signs | Modifier::Selected => Opcode::V_ADD_F32,
            Modifier::Packed => Opcode::V_PK_ADD_F16,
            Modifier::Mixed => Opcode::V_MAD_MIX_F32,
        }
    }

    pub fn signature(self, processor: &Processor) -> Signature {
        let takes_scalars = self != Modifier::Selected || processor.has(Features::SDWA_SCALAR);
        let source = if takes_scalars { Forms::of(&[VECTOR, SCALAR]) } else { VECTOR.into() };
        // The first two may lengthen their reader's encoding.
        let (form, cost) = [(MODIFIED, 2), (SDWA, 3), (PACKED, 0), (MIXED, 0)][self as usize];
        Signature { cost, ..forms::plain(Some(form), [source]) }
    }

    /// The modifiers of `reader` once its source number `index` has `inner` too.
    pub fn absorbed(self, inner: Modifiers, reader: Opcode, outer: Modifiers, index: usize) -> Modifiers {
        let of = |field: Field| inner.get(field.bit(0));
        let copy = |modifiers: Modifiers, field: Field| modifiers.with(field.bit(index), of(field));
        let flip = |modifiers: Modifiers, field: Field| {
            modifiers.with(field.bit(index), outer.get(field.bit(index)) ^ of(field))
        };
        if self == Modifier::Packed {
            return [Field::OP_SEL, Field::OP_SEL_HI]
                .into_iter()
                .fold(flip(flip(outer, Field::NEG), Field::NEG_HI), copy);
        }
        let signed = if outer.has(Field::ABS.bit(index)) { outer } else { copy(flip(outer, Field::NEG), Field::ABS) };
        match self {
            Modifier::Mixed => [Field::OP_SEL, Field::MIX_SEL].into_iter().fold(signed, copy),
            // A half-precision value is only ever selected from the upper word.
            Modifier::Selected if reader.has(Properties::OP_SEL) => signed.with(Field::OP_SEL.bit(index), 1),
            Modifier::Selected => copy(signed.with(Field::SRC_SEL[index], inner.get(Field::SRC_SEL[0])), Field::SEXT),
            _ => signed,
        }
    }
}
