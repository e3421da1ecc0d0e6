//! Lowers ALU operations, so that each could issue in a group of its own.

use super::Lowerer;
use crate::mir::{Inst, Kind, Operand, Order, Output, Reg, Source};
use crate::select::Bits;
use ranchero_ir::{Type, Value};
use ranchero_r600_isa::{self as isa, Channel, ConstantPorts, Inline, Locks, Opcode, OpcodeFlags, Scale, Slots};
use smallvec::SmallVec;

const SIGN: u32 = 1 << 31;

impl Lowerer<'_> {
    pub(super) fn alu(&mut self, value: Value, opcode: Opcode) {
        let (inst, flags) = (&self.func[value], opcode.flags());
        let output = self.output_modifiers(value);
        if flags.contains(OpcodeFlags::DOUBLE) {
            return self.double(value, opcode, output);
        } else if flags.contains(OpcodeFlags::REDUCES) {
            return if opcode == Opcode::CUBE { self.cube(value) } else { self.dot_product(value, opcode) };
        }
        let mut sources: SmallVec<[Source; 3]> =
            (0..inst.args.len()).map(|index| self.source(value, index, 0)).collect();
        if flags.contains(OpcodeFlags::FLOAT_SOURCES) && opcode != Opcode::MOV {
            sources.iter_mut().for_each(negate_inline_constant);
        }
        self.fit_constants(&mut sources);
        let has_result = !flags.intersects(OpcodeFlags::SETS_PREDICATE | OpcodeFlags::KILLS);
        let result = has_result.then(|| self.result(None));
        let order = if flags.contains(OpcodeFlags::KILLS) { Order::Barrier } else { Order::Free };
        self.insts.push(Inst { order, ..Inst::new(opcode, Kind::Alu(output), result, &sources) });
    }

    #[inline]
    pub(super) fn output_modifiers(&self, value: Value) -> Output {
        let inst = &self.func[value];
        let scale = [Scale::One, Scale::Two, Scale::Four, Scale::Half][Bits::SCALE.of(inst) as usize];
        Output { clamp: Bits::CLAMP.of(inst) != 0, scale, element: None }
    }

    #[inline]
    pub(super) fn source(&self, value: Value, index: usize, lane: u32) -> Source {
        let inst = &self.func[value];
        let has = |bits: Bits| bits.of(inst) >> index & 1 != 0;
        Source { operand: self.dword(inst.args[index], lane), negate: has(Bits::NEGATE), absolute: has(Bits::ABSOLUTE) }
    }

    /// Three constants from buffers may need more ports or locks than there are.
    #[inline]
    pub(super) fn fit_constants(&mut self, sources: &mut [Source]) {
        let (mut ports, mut locks) = (ConstantPorts::default(), Locks::default());
        for source in sources {
            if let Operand::Fixed(isa::Operand::Constant { buffer, index, channel }) = source.operand {
                match locks.with_row(buffer, index).filter(|_| ports.reserve(buffer, index, channel, self.processor)) {
                    Some(wider) => locks = wider,
                    None => source.operand = Operand::Reg(self.copied(source.operand, None)),
                }
            }
        }
    }

    /// A source of a wide operation. With each slot's sources in one channel, the read ports always suffice.
    pub(super) fn in_channel(&mut self, source: Source, channel: Channel) -> Source {
        match source.operand {
            Operand::Fixed(isa::Operand::Inline(_)) => source,
            operand => Source { operand: Operand::Reg(self.copied(operand, Some(channel))), ..source },
        }
    }

    fn double(&mut self, value: Value, opcode: Opcode, output: Output) {
        let count = opcode.source_count();
        let (mut high, mut low) = (SmallVec::<[Source; 3]>::new(), SmallVec::<[Source; 3]>::new());
        for index in 0..count {
            let is_double = opcode.source_type() == Type::F64;
            high.push(self.in_channel(self.source(value, index, is_double.into()), Channel::Y));
            let lower = if is_double { self.source(value, index, 0).operand } else { Operand::immediate(0) };
            low.push(self.in_channel(lower.into(), Channel::X));
        }
        let slots = if opcode.slots(self.processor) == Slots::Four { 4 } else { 2 };
        let mut wide = Inst::new(opcode, Kind::Wide(output), None, &[]);
        for (slot, channel) in Channel::ALL.into_iter().enumerate().take(slots) {
            wide.sources.extend_from_slice(if slot + 1 == slots { &low } else { &high });
            wide.results[slot] = match slot < opcode.result_type().dword_count() as usize {
                true => self.result(Some(channel)).into(),
                false => (count == 3).then(|| self.mir.new_reg(Some(channel))).into(),
            };
        }
        self.insts.push(wide);
    }

    /// An operation that selection did not see.
    pub(super) fn compute(&mut self, opcode: Opcode, sources: &[Source]) -> Reg {
        let result = self.mir.new_reg(None);
        self.insts.push(Inst::alu(opcode, Some(result), sources));
        result
    }
}

/// -1.0 and -0.5 need no literal.
fn negate_inline_constant(source: &mut Source) {
    if let Operand::Fixed(isa::Operand::Literal(bits)) = source.operand
        && let Some(inline @ (Inline::One | Inline::Half)) = Inline::from_bits(bits ^ SIGN)
    {
        source.operand = Operand::Fixed(isa::Operand::Inline(inline));
        source.negate ^= !source.absolute;
    }
}
