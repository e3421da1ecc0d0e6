//! Inline assembly: its constraints become operands, and its text is assembled once they have registers.

use super::Lowering;
use crate::machine::convention::FRAME_POINTER;
use crate::machine::mir::{File, Inst, Kind, Operand, Regs, Traits};
use crate::machine::register_set::RegisterSet;
use ranchero_gcn_isa::{self as isa, Processor, Register};
use ranchero_ir::{Error, Location, Result, Value, sign_extend};
use std::fmt::Write;

pub struct Assembly {
    text: String,
    location: Location,
    /// For each `$N`, the index among the instruction's operands.
    operands: Vec<usize>,
}

enum Constraint {
    Any(File),
    Fixed(Register),
    /// The register of the output with this number.
    Tied(usize),
    Immediate,
}

/// Of several alternatives, takes an immediate for a constant, else the file that the value is in, else the first.
fn parse(text: &str, is_constant: bool, file: File) -> Option<Constraint> {
    if let Some(name) = text.strip_prefix('{') {
        return Register::from_name(&name.strip_suffix('}')?.to_ascii_lowercase()).map(Constraint::Fixed);
    }
    if let Ok(output) = text.parse() {
        return Some(Constraint::Tied(output));
    }
    let allows = |file: File| text.contains(if file == File::Vector { &['v'][..] } else { &['s', 'r'] });
    if is_constant && text.contains(['i', 'n', 'I', 'J', 'A', 'B', 'C', 'X']) {
        return Some(Constraint::Immediate);
    }
    [file, File::Vector, File::Scalar].into_iter().find(|&file| allows(file)).map(Constraint::Any)
}

impl Lowering<'_> {
    pub(super) fn lower_assembly(&mut self, value: Value) -> Result<()> {
        let inst = &self.func[value];
        let assembly = &self.func.inline_assembly[inst.imm as usize];
        let refuse = |text: &str| Error::new(inst.location, format!("the assembly constraint `{text}` cannot be met"));
        let (mut outputs, mut inputs, mut clobbers) = (Vec::<Regs>::new(), Vec::<Operand>::new(), Vec::<Regs>::new());
        let (mut moves, mut is_early_clobber) = (Vec::new(), false);
        for text in assembly.constraints.split(',').filter(|text| !text.is_empty()) {
            if let Some(clobber) = text.strip_prefix('~') {
                // `memory` and the like name no register.
                if let Some(Constraint::Fixed(register)) = parse(clobber, false, File::Scalar) {
                    match clobbers.last_mut() {
                        Some(last) if last.units().end == register.first.into() && last.count < 32 => {
                            last.count += u16::from(register.count)
                        }
                        _ => clobbers.push(Regs::of(register)),
                    }
                }
            } else if let Some(output) = text.strip_prefix('=') {
                let ty = assembly.signature.result.parts.get(outputs.len()).ok_or_else(|| refuse(text))?.ty;
                let is_vector = output.trim_start_matches('&').starts_with('v');
                is_early_clobber |= output.starts_with('&');
                outputs.push(
                    match parse(
                        output.trim_start_matches('&'),
                        false,
                        if is_vector { File::Vector } else { File::Scalar },
                    ) {
                        Some(Constraint::Any(file)) => self.program.new_register(file, register_count(ty, file)),
                        Some(Constraint::Fixed(register)) if u32::from(register.count) >= ty.dword_count() => {
                            Regs::of(register)
                        }
                        _ => return Err(refuse(text)),
                    },
                );
            } else {
                let arg = *inst.args.get(inputs.len()).ok_or_else(|| refuse(text))?;
                let (operand, ty) = (self.operand(arg), self.func[arg].ty);
                let file = if self.program.is_vector(operand) { File::Vector } else { File::Scalar };
                let register = match parse(text, operand.constant().is_some(), file) {
                    Some(Constraint::Immediate) => {
                        inputs
                            .extend(operand.constant().map(|bits| Operand::bits(sign_extend(bits, ty.bits()) as u64)));
                        continue;
                    }
                    Some(Constraint::Any(file)) => self.program.new_register(file, register_count(ty, file)),
                    Some(Constraint::Fixed(register)) => Regs::of(register),
                    Some(Constraint::Tied(output)) => *outputs.get(output).ok_or_else(|| refuse(text))?,
                    None => return Err(refuse(text)),
                };
                moves.push((register, operand));
                inputs.push(register.into());
            }
        }
        if outputs.len() + clobbers.len() > usize::from(u8::MAX) {
            return Err(Error::new(inst.location, "the assembly has too many outputs and clobbers"));
        }
        let operands = (0..outputs.len()).chain((outputs.len() + clobbers.len()..).take(inputs.len())).collect();
        self.assemblies.push(Assembly { text: assembly.text.clone(), location: inst.location, operands });
        self.fence();
        moves.into_iter().for_each(|(register, operand)| self.copy(register, operand));
        self.emit_assembly(&outputs, &clobbers, &inputs, is_early_clobber);
        let results = outputs.iter().map(|&output| {
            let result = self.program.new_register(self.program.file(output.first), output.len());
            self.copy(result, output.into());
            result
        });
        let results = results.collect();
        self.entry.tuples.insert(value, results);
        self.fence();
        Ok(())
    }

    fn emit_assembly(&mut self, outputs: &[Regs], clobbers: &[Regs], inputs: &[Operand], is_early_clobber: bool) {
        let defs = [outputs, clobbers].concat();
        for last in defs.iter().filter(|regs| !regs.is_virtual()).map(|regs| Register::sgpr(regs.units().end - 1, 1)) {
            if last.is_vgpr() {
                self.resources.vgprs = self.resources.vgprs.max(last.index() + 1);
            } else if last.is_sgpr() {
                self.resources.sgprs = self.resources.sgprs.max(last.index() + 1);
            }
        }
        for clobber in clobbers.iter().filter(|regs| regs.first < File::Vector.first_unit()) {
            let above_frame_pointer = RegisterSet::range(FRAME_POINTER.first + 1..self.processor.addressable_sgprs());
            self.program.frame.once_callee_saved |= RegisterSet::range(clobber.units()) & above_frame_pointer;
        }
        let mut traits = Traits::FENCE | Traits::WRITES_SCC;
        traits.set(Traits::EARLY_CLOBBER, is_early_clobber || !clobbers.is_empty());
        self.push(
            Inst::pseudo(Kind::Assembly, &defs, inputs)
                .with_modifiers(self.assemblies.len() as u32 - 1)
                .with_traits(traits),
        );
        (self.m0.holds, self.m0.has_other_use) = (Operand::None, true);
    }
}

/// A boolean in SGPRs is a lane mask.
fn register_count(ty: ranchero_ir::Type, file: File) -> u32 {
    if ty.bits() == 1 && file == File::Scalar { 2 } else { ty.dword_count() }
}

impl Assembly {
    /// Puts the operands in for `$0` and `${0:modifier}`, and assembles the text.
    pub fn assemble(&self, operands: &[isa::Operand], processor: &Processor) -> Result<isa::Assembly> {
        let fail = |message: String| Error::new(self.location, message);
        let (mut text, mut rest) = (String::new(), &self.text[..]);
        while let Some((before, after)) = rest.split_once('$') {
            text += before;
            let (reference, after) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
                Some(braced) => braced,
                None if after.starts_with('$') => after.split_at(1),
                None => after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())),
            };
            let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
            let operand = number.parse().ok().and_then(|number: usize| Some(operands[*self.operands.get(number)?]));
            _ = match (operand, reference) {
                (Some(isa::Operand::Register(register)), _) => write!(text, "{register:?}"),
                (Some(isa::Operand::Constant(bits)), _) if modifier == "n" => {
                    write!(text, "{}", bits.wrapping_neg() as i64)
                }
                (Some(isa::Operand::Constant(bits)), _) => write!(text, "{}", bits as i64),
                (_, "$") => write!(text, "$"),
                // Labels are local to each piece of assembly anyway.
                (_, ":uid") => write!(text, "0"),
                (_, ":comment") => write!(text, ";"),
                _ => return Err(fail(format!("the assembly has no operand `${reference}`"))),
            };
            rest = after;
        }
        let assembly = isa::assemble(&(text + rest), processor).map_err(fail)?;
        match assembly.symbols.first() {
            Some(symbol) => Err(fail(format!("inline assembly cannot refer to the symbol `{symbol}`"))),
            None => Ok(assembly),
        }
    }
}
