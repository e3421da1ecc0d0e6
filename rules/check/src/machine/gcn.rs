//! GCN's ALU instructions, with their signs, SDWA selectors, halves, output modifiers and clamp.

use super::{Instruction, apply_formula, scale_and_clamp};
use crate::claim::bits::{Bits, Lane};
use crate::instance::Stop;
use crate::term::{Term, Terms};
use ranchero_gcn_isa::{Field, Modifiers, Opcode, Properties, Unit, select};
use ranchero_ir::{Op, Type};

pub fn meaning(terms: &mut Terms, is_gfx9: bool, instruction: &Instruction) -> Result<Vec<Bits>, Stop> {
    let (modifiers, args) = (Modifiers(instruction.modifiers), instruction.args);
    let Some(opcode) = Opcode::from_name(instruction.name()) else { return modified_source(terms, instruction) };
    let formula = opcode.formula(modifiers.has(Field::CLAMP)).ok_or(Stop::HasEffect)?;
    let (is_valu, is_sdwa) = (opcode.unit() == Unit::Valu, modifiers.is_sdwa(opcode));
    let writes_part = is_sdwa && modifiers.get(Field::DST_SEL) != select::DWORD
        || opcode.has(Properties::LOW_HALF | Properties::HIGH_HALF)
        || opcode.has(Properties::OP_SEL) && modifiers.has(Field::OP_SEL.bit(3));
    if modifiers.is_dpp(opcode) || !is_valu && modifiers != Modifiers::NONE {
        return Err(Stop::HasEffect);
    }
    let halves = if opcode.has(Properties::PACKED) { 2 } else { 1 };
    let mut results: Vec<Bits> = opcode.results().iter().map(|slot| Bits { ty: slot.ty, lanes: Vec::new() }).collect();
    for half in 0..halves {
        let mut sources = Vec::new();
        for (index, (slot, arg)) in opcode.sources().iter().zip(args).enumerate() {
            let source = Source { modifiers, index, ty: slot.ty.element(), register: arg };
            sources.push(match () {
                _ if slot.ty == Type::I1 && arg.ty != Type::I1 => {
                    return Err(Stop::Mistake(format!("`{}` takes a condition, not {}", opcode.name(), arg.ty)));
                }
                _ if slot.ty.bits() > terms.total_width(arg).next_multiple_of(32) => {
                    return Err(Stop::Mistake(format!("`{}` takes {}, not {}", opcode.name(), slot.ty, arg.ty)));
                }
                _ if !is_valu || index > 2 || slot.ty == Type::I1 => terms.slice(arg, 0, slot.ty.bits()).bits,
                _ if halves == 2 => source.packed(terms, half),
                _ if opcode.has(Properties::MIXED) => source.mixed(terms),
                _ => source.plain(terms, is_sdwa, opcode.has(Properties::OP_SEL)),
            });
        }
        for (result, mut bits) in results.iter_mut().zip(apply_formula(terms, &formula, &sources)?) {
            if is_valu && result.ty.is_float() {
                let scale = modifiers.get(Field::OMOD);
                bits = scale_and_clamp(terms, result.ty.element(), bits, scale, modifiers.has(Field::CLAMP));
            }
            result.lanes.push(terms.lane(bits));
        }
    }
    let Some(first) = results.first_mut() else { return Err(Stop::HasEffect) };
    if writes_part {
        *first = write_part(terms, opcode, modifiers, first, args);
    } else if first.ty.bits() == 16 {
        let keeps = opcode.has(Properties::KEEPS_HALF | Properties::OP_SEL) && is_gfx9;
        let zero = terms.constant(16, 0);
        first.lanes.push(if keeps { terms.garbage(16) } else { terms.lane(zero) });
    }
    Ok(results)
}

/// A result that goes to one byte or word of its register.
fn write_part(terms: &mut Terms, opcode: Opcode, modifiers: Modifiers, result: &Bits, args: &[Bits]) -> Bits {
    let is_sdwa = modifiers.is_sdwa(opcode);
    let (at, width) = match () {
        _ if is_sdwa => select::bits(modifiers.get(Field::DST_SEL)),
        _ => (if opcode.has(Properties::LOW_HALF) { 0 } else { 16 }, 16),
    };
    let (part, unused) = (terms.slice(result, 0, width), modifiers.get(Field::DST_UNUSED));
    let has_old = args.len() > opcode.sources().len() || opcode.has(Properties::MIXED);
    let old = match args.last().filter(|_| has_old) {
        _ if is_sdwa && unused != select::UNUSED_PRESERVE => {
            let extended =
                terms.convert(if unused == select::UNUSED_SEXT { Op::SEXT } else { Op::ZEXT }, part.bits, 32);
            let bits = terms.with_constant(Op::SHL, extended, at);
            return terms.scalar(Type::I32, bits);
        }
        Some(old) => old.clone(),
        None => Bits { ty: Type::I32, lanes: Vec::new() },
    };
    let mut lanes: Vec<Lane> = (at > 0).then(|| terms.slice(&old, 0, at)).into_iter().chain([part]).collect();
    lanes.extend((at + width < 32).then(|| terms.slice(&old, at + width, 32 - at - width)));
    Bits { ty: Type::I32, lanes }
}

/// A pseudo-instruction that stands for a source with modifiers gives what its reader would see.
fn modified_source(terms: &mut Terms, instruction: &Instruction) -> Result<Vec<Bits>, Stop> {
    let (ty, register) = (instruction.root, instruction.args.first().ok_or(Stop::HasEffect)?);
    let source = Source { modifiers: Modifiers(instruction.modifiers), index: 0, ty: ty.element(), register };
    let halves = Source { ty: Type::F16, ..source };
    let lanes = match instruction.name() {
        "modified" | "selected" if ty.bits() <= 64 => {
            vec![Source { ty: Type::int(ty.bits()), ..source }.plain(terms, instruction.name() == "selected", false)]
        }
        "packed" => vec![halves.packed(terms, 0), halves.packed(terms, 1)],
        "mixed" => vec![source.mixed(terms)],
        _ => return Err(Stop::HasEffect),
    };
    Ok(vec![Bits { ty, lanes: lanes.into_iter().map(|bits| terms.lane(bits)).collect() }])
}

#[derive(Clone, Copy)]
struct Source<'a> {
    modifiers: Modifiers,
    index: usize,
    ty: Type,
    register: &'a Bits,
}

impl Source<'_> {
    fn has(self, field: Field) -> bool {
        self.modifiers.has(field.bit(self.index))
    }

    fn plain(self, terms: &mut Terms, is_sdwa: bool, has_op_sel: bool) -> Term {
        let width = self.ty.bits();
        let (at, selected) = match () {
            _ if is_sdwa && self.index < 2 => select::bits(self.modifiers.get(Field::SRC_SEL[self.index])),
            _ if has_op_sel && width == 16 && self.has(Field::OP_SEL) => (16, 16),
            _ => (0, width),
        };
        let part = terms.slice(self.register, at, selected.min(width)).bits;
        let is_signed = is_sdwa && self.index < 2 && self.has(Field::SEXT);
        let bits = terms.convert(if is_signed { Op::SEXT } else { Op::ZEXT }, part, width);
        terms.with_sign(bits, self.has(Field::ABS), self.has(Field::NEG))
    }

    fn packed(self, terms: &mut Terms, half: usize) -> Term {
        let [selector, sign] = [[Field::OP_SEL, Field::NEG], [Field::OP_SEL_HI, Field::NEG_HI]][half];
        let bits = terms.slice(self.register, 16 * u32::from(self.has(selector)), 16).bits;
        terms.with_sign(bits, false, self.has(sign))
    }

    fn mixed(self, terms: &mut Terms) -> Term {
        let bits = if self.has(Field::MIX_SEL) {
            let half = terms.slice(self.register, 16 * u32::from(self.has(Field::OP_SEL)), 16).bits;
            terms.apply(Op::FPEXT, Type::F32, Type::F16, &[half])
        } else {
            terms.slice(self.register, 0, 32).bits
        };
        terms.with_sign(bits, self.has(Field::ABS), self.has(Field::NEG))
    }
}
