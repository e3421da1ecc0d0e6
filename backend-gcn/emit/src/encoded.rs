//! A finished function: all that is kept of it, in memory or in a cache.

use crate::{Lines, Resources};
use ranchero_elf::{Relocation, RelocationKind};
use ranchero_gcn_isa::{self as isa, Inst, Operand, Processor, Register};
use ranchero_ir::{Error, Location, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Encoded {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub resources: Resources,
    /// Empty unless a listing was asked for.
    pub assembly: String,
}

fn relocation_kind(relocation: isa::Relocation) -> RelocationKind {
    match relocation {
        isa::Relocation::Abs32 => RelocationKind::Absolute32,
        isa::Relocation::Abs32Lo => RelocationKind::Absolute32Low,
        isa::Relocation::Abs32Hi => RelocationKind::Absolute32High,
        isa::Relocation::Rel32Lo => RelocationKind::Relative32Low,
        isa::Relocation::Rel32Hi => RelocationKind::Relative32High,
        isa::Relocation::GotPcRel32Lo => RelocationKind::GotRelative32Low,
        isa::Relocation::GotPcRel32Hi => RelocationKind::GotRelative32High,
    }
}

impl Resources {
    #[inline]
    fn count(&mut self, register: Register) {
        let end = register.index() + u32::from(register.count);
        if register.is_vgpr() {
            self.vgprs = self.vgprs.max(end);
        } else if register.is_sgpr() {
            self.sgprs = self.sgprs.max(end);
        } else {
            self.uses_vcc |= register.overlaps(Register::VCC);
            self.uses_flat_scratch |= register.overlaps(Register::FLAT_SCRATCH);
        }
    }
}

pub fn encode(code: &Lines, resources: Resources, processor: &Processor) -> Result<Encoded> {
    let mut encoded = Encoded { bytes: Vec::with_capacity(code.lines.len() * 8), resources, ..Encoded::default() };
    let mut starts = Vec::with_capacity(code.lines.len() + 1);
    // Operands that name labels, each with the end of its instruction.
    let (mut unresolved, mut illegal) = (Vec::new(), None);
    for line in &code.lines {
        starts.push(encoded.bytes.len() as i64);
        line.for_each_inst(processor, |inst| match isa::encode(inst, processor) {
            Ok(words) => encoded.append(inst, &words.words, code, &mut unresolved),
            Err(why) => illegal = Some(format!("`{}` is illegal: {why}", inst.to_text(processor))),
        });
    }
    if let Some(message) = illegal {
        return Err(Error::internal(Location::default(), message));
    }
    starts.push(encoded.bytes.len() as i64);
    let address = |label: isa::Label| starts[code.labels[label.0 as usize] as usize];
    for (operand, end) in unresolved {
        let last_word = &mut encoded.bytes[end - 4..end];
        if let Operand::Distance { to, from, is_high } = operand {
            last_word.copy_from_slice(&(address(to) - address(from)).to_le_bytes()[4 * usize::from(is_high)..][..4]);
        } else if let Operand::Label(label) = operand {
            let words = i16::try_from((address(label) - end as i64) / 4);
            let words =
                words.map_err(|_| Error::new(Location::default(), "the function has too many long branches"))?;
            last_word[..2].copy_from_slice(&words.to_le_bytes());
        }
    }
    Ok(encoded)
}

impl Encoded {
    #[inline]
    fn append(&mut self, inst: &Inst, words: &[u32], code: &Lines, unresolved: &mut Vec<(Operand, usize)>) {
        words.iter().for_each(|word| self.bytes.extend(word.to_le_bytes()));
        inst.results.iter().flatten().for_each(|&register| self.resources.count(register));
        for &source in &inst.sources {
            match source {
                Operand::None | Operand::Constant(_) => {}
                Operand::Register(register) => self.resources.count(register),
                Operand::Label(_) | Operand::Distance { .. } => unresolved.push((source, self.bytes.len())),
                Operand::Symbol { symbol, relocation, addend } => self.relocations.push(Relocation {
                    offset: self.bytes.len() as u32 - 4,
                    kind: relocation_kind(relocation),
                    symbol: code.symbols[symbol as usize].name.to_string(),
                    addend: addend.into(),
                }),
            }
        }
    }
}
