//! The e-graph's analysis: what is known of each value. The facts lie in a dense table, since guards read them often.

use super::{NO_ALTERNATIVE, Node};
use crate::Phase;
use crate::rule::op_bit;
use egg::{Analysis, DidMerge, EGraph, Id};
use ranchero_ir::{AccessFlags, Function, KnownBits, Op, low_bits, meaning};

const MAX_WORK_GROUP_SIZE: u32 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub known: KnownBits,
    /// The [`op_bit`] of the class's own node and of its alternatives.
    pub(super) ops: u64,
    pub(super) alternatives: u32,
    /// What the rules made of the node.
    pub(super) replacement: Id,
    /// Numbers the nodes from one, as this phase meets them. It is zero for those that only an earlier phase has met.
    pub(super) arrival: u32,
    /// How many operands of the function read it.
    pub uses: u32,
    pub used_dwords: u32,
    pub is_uniform: bool,
    pub is_canonical: bool,
    pub is_never_nan: bool,
}

pub struct FactTable {
    pub facts: Vec<Facts>,
    pub arrivals: u32,
    /// In each dimension.
    greatest_workitem_id: [u32; 3],
    /// For each access: the bits that a load gives, and whether it extends their sign.
    loads: Vec<(u32, bool)>,
    /// Selected code has other types than the values that it holds.
    knows_bits: bool,
}

impl FactTable {
    /// `facts` has a row for each node that the e-graph already holds. What the rows say is forgotten.
    pub fn new(func: &Function, phase: Phase, mut facts: Vec<Facts>) -> Self {
        facts.iter_mut().for_each(|row| row.arrival = 0);
        let most = func.attributes.work_group_size.map_or(MAX_WORK_GROUP_SIZE, |(_, most)| most);
        let sizes = func.attributes.required_work_group_size.unwrap_or([most; 3]);
        let loads = func.accesses.values();
        FactTable {
            facts,
            arrivals: 0,
            greatest_workitem_id: sizes.map(|size| size.saturating_sub(1)),
            loads: loads
                .map(|load| (load.bytes.saturating_mul(8), load.flags.contains(AccessFlags::SIGN_EXTEND)))
                .collect(),
            knows_bits: phase != Phase::Fold,
        }
    }

    fn of(&self, id: Id) -> &Facts {
        &self.facts[usize::from(id)]
    }

    #[inline(never)]
    fn known_bits(&self, node: &Node) -> KnownBits {
        let (ty, unknown) = (node.ty, KnownBits::unknown(node.ty));
        if node.op == Op::CONST {
            return KnownBits::constant(ty, node.imm);
        }
        if !self.knows_bits || !ty.is_int() || ty.is_vector() || ty.bits() > 64 {
            return unknown;
        }
        let operand = |index: usize| self.of(node.args[index]).known;
        match node.op {
            Op::WORKITEM_ID => {
                match operand(0).as_constant().and_then(|axis| self.greatest_workitem_id.get(axis as usize)) {
                    Some(&greatest) => KnownBits::at_most(ty, greatest.into()),
                    None => unknown,
                }
            }
            Op::LOAD => match self.loads[node.imm as u32 as usize] {
                (bits, _) if bits >= ty.bits() => unknown,
                (bits, true) => unknown.with(0, 0, ty.bits() - bits + 1),
                (bits, false) => unknown.with(!low_bits(bits), 0, 1),
            },
            Op::MBCNT_LO | Op::MBCNT_HI => KnownBits::at_most(ty, operand(1).greatest() + 32),
            Op::READFIRSTLANE => unknown,
            op if op.is_pure() && !node.args.is_empty() => KnownBits::of(op, node.flags, ty, operand),
            _ => unknown,
        }
    }

    /// Whether the float is canonical, and whether it is never a NaN.
    fn float_facts(&self, node: &Node) -> (bool, bool) {
        let operand = |index: usize| (self.of(node.args[index]).is_canonical, self.of(node.args[index]).is_never_nan);
        let both = |(a, b): (bool, bool), (c, d): (bool, bool)| (a && c, b && d);
        let (is_canonical, is_never_nan) = match node.op {
            Op::CONST if node.ty.is_vector() => (false, false),
            Op::CONST => {
                let value = meaning::to_f64(node.ty, node.imm);
                // The least normal `f16`: no float above it is denormal.
                (value == 0.0 || value.abs() >= 6.2e-5, !value.is_nan())
            }
            Op::UITOFP | Op::SITOFP => (true, true),
            Op::FNEG | Op::FABS | Op::COPYSIGN => operand(0),
            Op::SELECT => both(operand(1), operand(2)),
            Op::MINNUM | Op::MAXNUM => {
                let is_number_beside_quiet = |(_, a): (bool, bool), (b, c): (bool, bool)| a && (b || c);
                let (a, b) = (operand(0), operand(1));
                (a.0 && b.0, is_number_beside_quiet(a, b) || is_number_beside_quiet(b, a))
            }
            Op::FLOOR | Op::CEIL | Op::FTRUNC | Op::RINT | Op::FPEXT | Op::FPTRUNC | Op::CANONICALIZE => {
                (true, operand(0).1)
            }
            Op::FADD | Op::FSUB | Op::FMUL | Op::FMA | Op::FMULADD | Op::LDEXP | Op::DIV_FIXUP => (true, false),
            op => ((Op::NATIVE_RCP..=Op::FRACT).contains(&op), false),
        };
        (is_canonical, is_never_nan || node.flags.contains(ranchero_ir::Flags::NNAN))
    }

    /// The facts about the next node to arrive.
    #[inline]
    pub fn describe(&self, node: &Node, id: Id) -> Facts {
        let (is_canonical, is_never_nan) =
            if node.ty.is_float() && self.knows_bits { self.float_facts(node) } else { (false, false) };
        // Whoever adds an instruction of the function says whether it is uniform.
        let is_per_lane = node.is_pinned() || matches!(node.op, Op::WORKITEM_ID | Op::MBCNT_LO | Op::MBCNT_HI);
        let is_opaque = !node.ty.is_int() && node.op != Op::CONST;
        Facts {
            known: if is_opaque { KnownBits::unknown(node.ty) } else { self.known_bits(node) },
            ops: op_bit(node.op),
            alternatives: NO_ALTERNATIVE,
            replacement: id,
            arrival: self.arrivals + 1,
            uses: 0,
            used_dwords: u32::MAX,
            is_uniform: !is_per_lane && node.args.iter().all(|&arg| self.of(arg).is_uniform),
            is_canonical,
            is_never_nan,
        }
    }
}

impl Analysis<Node> for FactTable {
    type Data = ();

    #[inline]
    fn make(egraph: &mut EGraph<Node, Self>, node: &Node, id: Id) {
        let table = &mut egraph.analysis;
        table.facts.push(table.describe(node, id));
        table.arrivals += 1;
    }

    /// Only equal nodes merge, and each keeps its row.
    fn merge(&mut self, (): &mut (), (): ()) -> DidMerge {
        DidMerge(false, false)
    }
}
