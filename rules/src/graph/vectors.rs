//! The identities of `build`, `extract` and `bitcast` that hold for any type or number of lanes, which no pattern can state.

use super::{Graph, Id, Node};
use crate::Phase;
use ranchero_ir::{Op, Type};

impl Graph<'_, '_> {
    #[inline]
    pub(super) fn simplify_vector(&mut self, node: &Node) -> Option<Id> {
        match node.op {
            _ if self.phase == Phase::Fold => None,
            Op::EXTRACT => self.extracted_lane(node.ty, &node.args),
            Op::BITCAST => Some(node.args[0]).filter(|&arg| self.node(arg).ty == node.ty),
            Op::BUILD => self.whole_vector(node.ty, &node.args),
            _ => None,
        }
    }

    fn extracted_lane(&mut self, ty: Type, args: &[Id]) -> Option<Id> {
        let (vector, lane) = (self.node(args[0]), self.as_constant(args[1])?);
        match vector.op {
            Op::BUILD => vector.args.get(lane as usize).copied().filter(|&lane| self.node(lane).ty == ty),
            Op::UNDEF => Some(self.undef(ty)),
            Op::CONST if lane < vector.ty.lanes().into() => {
                Some(self.constant(ty, vector.imm >> (lane * u64::from(ty.bits()))))
            }
            _ => None,
        }
    }

    fn whole_vector(&mut self, ty: Type, lanes: &[Id]) -> Option<Id> {
        let mut defined =
            lanes.iter().map(|&lane| self.node(lane)).zip(0u32..).filter(|(lane, _)| lane.op != Op::UNDEF);
        let Some((first, _)) = defined.clone().next() else { return Some(self.undef(ty)) };
        if first.op == Op::EXTRACT {
            let source = first.args[0];
            let is_in_place = |(lane, index): (&Node, u32)| {
                lane.op == Op::EXTRACT && lane.args[0] == source && self.as_constant(lane.args[1]) == Some(index.into())
            };
            return (self.node(source).ty == ty && defined.all(is_in_place)).then_some(source);
        }
        let bits = defined.try_fold(0, |bits, (lane, index)| {
            (ty.bits() <= 64 && lane.op == Op::CONST).then(|| bits | lane.imm << (index * ty.element_bits()))
        })?;
        Some(self.constant(ty, bits))
    }
}
