//! Computes ALU operations from the formulas in the opcode table.

use super::wave::{Lanes, MAX_LANES, each_lane};
use ranchero_ir::meaning::{Formula, Term, execute};
use ranchero_ir::{FloatMode, Type};
use ranchero_r600_isa::{Opcode, OpcodeFlags};

/// Mesa's driver leaves denormals flushed in both precisions. The conversions keep those of halves.
pub const FLOAT_MODE: FloatMode = FloatMode { flush_f32: true, flush_f16_f64: false };

type Wide = [u64; MAX_LANES];

#[derive(Default)]
pub struct Formulas {
    /// By opcode, each parsed at its first use.
    parsed: Vec<Option<Formula>>,
    /// The value of each term of the formula at hand.
    values: Vec<Wide>,
}

impl Formulas {
    /// An operation on 32-bit values.
    pub fn apply(&mut self, opcode: Opcode, sources: &[Lanes; 3], mask: u64, result: &mut Lanes) {
        let wide = self.evaluate(opcode, mask, |source, lane| sources[source][lane].into());
        each_lane(mask).for_each(|lane| result[lane] = wide[lane] as u32);
    }

    /// An operation on doubles, whose sources come in halves.
    pub fn apply_wide(&mut self, opcode: Opcode, high: &[Lanes; 3], low: &[Lanes; 3], mask: u64) -> Wide {
        *self.evaluate(opcode, mask, |source, lane| match opcode.source_type() {
            Type::F64 => u64::from(high[source][lane]) << 32 | u64::from(low[source][lane]),
            _ => high[source][lane].into(),
        })
    }

    fn evaluate(&mut self, opcode: Opcode, mask: u64, source: impl Fn(usize, usize) -> u64) -> &Wide {
        const TOTAL: &str = "an opcode without a case of its own has a formula that is defined everywhere";
        self.parsed.resize(Opcode::COUNT, None);
        let formula = self.parsed[usize::from(opcode.0)].get_or_insert_with(|| opcode.formula().expect(TOTAL));
        self.values.resize(self.values.len().max(formula.terms.len()), [0; MAX_LANES]);
        let mode = FloatMode { flush_f16_f64: opcode.flags().contains(OpcodeFlags::DOUBLE), ..FLOAT_MODE };
        for (index, &(term, ty)) in formula.terms.iter().enumerate() {
            let (earlier, [value, ..]) = self.values.split_at_mut(index) else { break };
            match term {
                Term::Input(input) => each_lane(mask).for_each(|lane| value[lane] = source(input, lane)),
                Term::Constant(bits) => each_lane(mask).for_each(|lane| value[lane] = bits),
                Term::Apply { op, operands, .. } => {
                    let operand = formula.operand_type(op, &operands);
                    for lane in each_lane(mask) {
                        value[lane] =
                            execute(op, ty, operand, operands.map(|at| earlier[at][lane]), mode).expect(TOTAL);
                    }
                }
            }
        }
        &self.values[formula.results[0]]
    }
}
