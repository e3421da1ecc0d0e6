//! Which bits of each integer can affect anything that the function does.

use cranelift_entity::SecondaryMap;
use ranchero_ir::{Flags, Function, Inst, Op, Value, low_bits};

/// After this many sweeps, loop phis are taken to need every bit.
const MOST_SWEEPS: u8 = 6;

/// For a function in Legal form.
pub struct DemandedBits(SecondaryMap<Value, u64>);

impl DemandedBits {
    pub fn new(func: &Function) -> Self {
        let mut demands = func.value_table(0u64);
        // What any other instruction demands does not depend on its own users.
        let mut integers = Vec::with_capacity(func.values.len());
        for value in func.insts().rev() {
            let inst = &func[value];
            if inst.ty.is_int() && !inst.ty.is_vector() {
                integers.push(value);
                continue;
            }
            for (index, &arg) in inst.args.iter().enumerate() {
                let is_stored = inst.op == Op::STORE && index == 1;
                demands[arg] |= if is_stored { low_bits(8 * func.access(value).bytes) } else { u64::MAX };
            }
        }
        let mut last_sweeps = func.value_table(0u8);
        for sweep in 1.. {
            let mut is_stale = false;
            for &value in &integers {
                let inst = &func[value];
                last_sweeps[value] = sweep;
                if inst.op == Op::PHI && sweep >= MOST_SWEEPS {
                    demands[value] = u64::MAX;
                }
                let demand = demands[value] & inst.ty.mask();
                for (index, &arg) in inst.args.iter().enumerate() {
                    let wanted = demands[arg] | operand_demand(func, inst, index, demand);
                    let has_grown = std::mem::replace(&mut demands[arg], wanted) != wanted;
                    is_stale |= inst.op == Op::PHI && has_grown && last_sweeps[arg] == sweep;
                }
            }
            if !is_stale {
                break;
            }
        }
        DemandedBits(demands)
    }

    pub fn of(&self, func: &Function, value: Value) -> u64 {
        self.0[value] & func[value].ty.mask()
    }

    /// Drops the promises that may no longer hold, now that the values marked as changed differ in bits that
    /// nothing demands.
    pub fn drop_broken_promises(&self, func: &mut Function, is_changed: &mut SecondaryMap<Value, bool>) {
        const PROMISES: Flags =
            Flags::NUW.union(Flags::NSW).union(Flags::EXACT).union(Flags::DISJOINT).union(Flags::NNEG);
        for position in 0..func.layout.len() {
            let block = func.layout[position];
            for index in 0..func[block].insts.len() {
                let value = func[block].insts[index];
                if func[value].op == Op::PHI || func[value].args.iter().any(|&arg| is_changed[arg]) {
                    func[value].flags -= PROMISES;
                    is_changed[value] |= func[value].ty.is_int() && self.of(func, value) != func[value].ty.mask();
                }
            }
        }
    }
}

#[inline]
fn operand_demand(func: &Function, inst: &Inst, index: usize, demand: u64) -> u64 {
    let constant = |index: usize| func.as_constant(inst.args[index]);
    let up_to_highest = low_bits(64 - demand.leading_zeros());
    let amount = || constant(1).filter(|&amount| amount < inst.ty.bits().into());
    match (inst.op, index) {
        (Op::ADD | Op::SUB | Op::MUL, _) => up_to_highest,
        (Op::AND, _) => demand & constant(1 - index).unwrap_or(u64::MAX),
        (Op::OR | Op::XOR | Op::PHI | Op::FREEZE | Op::TRUNC | Op::ZEXT | Op::ANYEXT, _) | (Op::SELECT, 1..) => demand,
        (Op::SHL, 0) => amount().map_or(up_to_highest, |amount| demand >> amount),
        (Op::LSHR, 0) => amount().map_or(u64::MAX, |amount| demand << amount),
        (Op::SBFE | Op::UBFE, 0) => {
            constant(1).zip(constant(2)).map_or(u64::MAX, |(at, bits)| low_bits((at & 31) as u32 + (bits & 31) as u32))
        }
        _ => u64::MAX,
    }
}
