//! Replaces an instruction by a shorter one that its registers or its constant happen to allow.

use ranchero_gcn_emit::{CodeBlock, Item};
use ranchero_gcn_isa::{Field, Format, Inst, Modifiers, Opcode, Operand, Processor, Register, inline_constant};
use ranchero_ir::Type;

pub fn run(blocks: &mut [CodeBlock], processor: &Processor) {
    for block in blocks {
        block.items.dedup_by(|second, first| match (first, second) {
            (Item::Inst(first), Item::Inst(second)) => {
                paired_move(first, second, processor).map(|pair| *first = pair).is_some()
            }
            _ => false,
        });
        for item in &mut block.items {
            if let Item::Inst(inst) = item
                && inst.modifiers == Modifiers::NONE
                && let Some(shorter) = shorter(inst, processor)
            {
                *inst = shorter;
            }
        }
    }
}

#[inline]
fn paired_move(low: &Inst, high: &Inst, processor: &Processor) -> Option<Inst> {
    if low.opcode != Opcode::S_MOV_B32 || high.opcode != Opcode::S_MOV_B32 {
        return None;
    }
    let pair = |low: Register, high: Register| {
        (high.is_sgpr() && low.first.is_multiple_of(2) && high.first == low.first + 1).then_some(low.part(0, 2))
    };
    let source = match (low.sources[0], high.sources[0]) {
        (Operand::Register(low), Operand::Register(high)) => pair(low, high)?.into(),
        (Operand::Constant(low), Operand::Constant(high)) => {
            let bits = high << 32 | u64::from(low as u32);
            inline_constant(bits, Type::I64, processor).map(|_| Operand::Constant(bits))?
        }
        _ => return None,
    };
    Some(Inst::new(Opcode::S_MOV_B64, &[pair(low.results[0]?, high.results[0]?)?], &[source]))
}

#[inline]
fn shorter(inst: &Inst, processor: &Processor) -> Option<Inst> {
    let literal = |operand: Operand| match operand {
        Operand::Constant(bits) if inline_constant(bits, Type::I32, processor).is_none() => Some(bits as u32),
        _ => None,
    };
    let [a, b, c, _] = inst.sources;
    if inst.opcode.format() == Format::Sopc {
        let inst = if literal(a).is_some() { inst.swapped(processor)? } else { *inst };
        return compare_with_immediate(&inst, literal(inst.sources[1])?);
    }
    let result = inst.results[0]?;
    let with_immediate = |opcode, bits: u32| {
        i16::try_from(bits as i32).ok().map(|_| Inst::new(opcode, &[result], &[]).with(Field::IMMEDIATE, bits))
    };
    let as_inline = |opcode, bits: u32| {
        inline_constant(bits.into(), Type::I32, processor)
            .map(|_| Inst::new(opcode, &[result], &[Operand::Constant(bits.into())]))
    };
    let accumulating = |opcode: Opcode| {
        (c == result.into() && b.is_vgpr() && opcode.exists_on(processor))
            .then(|| Inst::new(opcode, &[result], &[a, b]))
    };
    let other = if a == result.into() { Some(b) } else { (b == result.into()).then_some(a) };
    match inst.opcode {
        Opcode::V_MAD_F32 => accumulating(Opcode::V_MAC_F32),
        Opcode::V_MAD_F16 => accumulating(Opcode::V_MAC_F16),
        Opcode::V_FMA_F32 => accumulating(Opcode::V_FMAC_F32),
        Opcode::V_MOV_B32 => {
            let bits = literal(a)?;
            as_inline(Opcode::V_BFREV_B32, bits.reverse_bits()).or_else(|| as_inline(Opcode::V_NOT_B32, !bits))
        }
        Opcode::S_MOV_B32 => {
            let bits = literal(a)?;
            let as_field = || {
                let field = [bits.count_ones(), bits.trailing_zeros()];
                (bits.leading_zeros() + field[0] + field[1] == 32)
                    .then(|| Inst::new(Opcode::S_BFM_B32, &[result], &field.map(|it| Operand::Constant(it.into()))))
            };
            with_immediate(Opcode::S_MOVK_I32, bits)
                .or_else(|| as_inline(Opcode::S_BREV_B32, bits.reverse_bits()))
                .or_else(as_field)
        }
        Opcode::S_ADD_I32 => with_immediate(Opcode::S_ADDK_I32, literal(other?)?),
        Opcode::S_MUL_I32 => with_immediate(Opcode::S_MULK_I32, literal(other?)?),
        _ => None,
    }
}

/// The table lists the comparisons with an immediate in the order of those without, the signed ones first.
fn compare_with_immediate(inst: &Inst, bits: u32) -> Option<Inst> {
    const SIGNED_COUNT: u16 = 6;
    let condition = inst.opcode.0.checked_sub(Opcode::S_CMP_EQ_I32.0).filter(|&index| index < 2 * SIGNED_COUNT)?;
    let fits =
        |condition: u16| if condition < SIGNED_COUNT { i16::try_from(bits as i32).is_ok() } else { bits <= 0xffff };
    let other_sign = (condition % SIGNED_COUNT < 2).then_some((condition + SIGNED_COUNT) % (2 * SIGNED_COUNT));
    let condition = [Some(condition), other_sign].into_iter().flatten().find(|&condition| fits(condition))?;
    let opcode = Opcode(Opcode::S_CMPK_EQ_I32.0 + condition);
    Some(Inst::new(opcode, &[], &[inst.sources[0].register()?.into()]).with(Field::IMMEDIATE, bits))
}
