//! Computes ALU operations from the formulas in the opcode table.

use super::wave::Lanes;
use crate::lanes::{Lanes as Wide, Plan};
use ranchero_ir::{FloatMode, Type};
use ranchero_r600_isa::{Features, Opcode, OpcodeFlags, Processor};
use std::sync::OnceLock;

/// Mesa's driver leaves denormals flushed in both precisions. The conversions keep those of halves.
pub const FLOAT_MODE: FloatMode = FloatMode { flush_f32: true, flush_f16_f64: false };

/// Holds the terms of the formula at hand.
pub struct Formulas {
    processor: &'static Processor,
    terms: Vec<Wide>,
}

impl Formulas {
    pub fn new(processor: &'static Processor) -> Formulas {
        Formulas { processor, terms: Vec::new() }
    }

    /// An operation on 32-bit values.
    pub fn apply(&mut self, opcode: Opcode, sources: &[Lanes; 3], mask: u64, result: &mut Lanes) {
        let wide = self.evaluate(opcode, mask, |source, lane| sources[source][lane].into());
        result.iter_mut().zip(wide).for_each(|(result, &bits)| *result = bits as u32);
    }

    /// An operation on doubles, whose sources come in halves.
    pub fn apply_wide(&mut self, opcode: Opcode, high: &[Lanes; 3], low: &[Lanes; 3], mask: u64) -> Wide {
        *self.evaluate(opcode, mask, |source, lane| match opcode.source_type() {
            Type::F64 => u64::from(high[source][lane]) << 32 | u64::from(low[source][lane]),
            _ => high[source][lane].into(),
        })
    }

    /// Lanes outside the mask get any value.
    fn evaluate(&mut self, opcode: Opcode, mask: u64, source: impl Fn(usize, usize) -> u64) -> &Wide {
        static PLANS: [[OnceLock<Plan>; Opcode::COUNT]; 2] = [const { [const { OnceLock::new() }; _] }; _];
        let plans = &PLANS[usize::from(self.processor.has(Features::RADIANS))];
        let formula = || opcode.formula(self.processor).expect("an opcode with no case of its own has a formula");
        let plan = plans[usize::from(opcode.0)].get_or_init(|| Plan::new(formula()));
        let count = (u64::BITS - mask.leading_zeros()) as usize;
        plan.reserve(&mut self.terms);
        for (index, input) in self.terms[..opcode.source_count()].iter_mut().enumerate() {
            input[..count].iter_mut().enumerate().for_each(|(lane, bits)| *bits = source(index, lane));
        }
        let mode = FloatMode { flush_f16_f64: opcode.flags().contains(OpcodeFlags::DOUBLE), ..FLOAT_MODE };
        plan.run(&mut self.terms, count, mode);
        &self.terms[plan.formula.results[0]]
    }
}
