//! The operations that move values between lanes take any type, but the hardware moves one dword at a time.

use crate::bit_fields::{from_dwords, to_dwords};
use crate::edit::{Values, mentions};
use ranchero_ir::{Function, Inst, Op, Result, Rewrite, Type};

/// Which operands have the type of the result.
fn moved_operands(inst: &Inst) -> &'static [usize] {
    match inst.op {
        _ if inst.ty == Type::I32 => &[],
        Op::READFIRSTLANE | Op::READLANE | Op::WQM | Op::SOFT_WQM | Op::STRICT_WQM | Op::STRICT_WWM => &[0],
        Op::UPDATE_DPP | Op::SET_INACTIVE => &[0, 1],
        Op::WRITELANE => &[0, 2],
        _ => &[],
    }
}

pub fn split_lane_operations(func: &mut Function) -> Result<()> {
    if !mentions(func, |inst| !moved_operands(inst).is_empty()) {
        return Ok(());
    }
    func.rewrite(|b, value| {
        let moved = moved_operands(&b.func[value]);
        if moved.is_empty() {
            return Ok(Rewrite::Keep);
        }
        let inst = b.func[value].clone();
        let operands: Vec<Values> = moved.iter().map(|&index| to_dwords(b, inst.args[index])).collect();
        let move_dword = |dword: usize| {
            let mut piece = Inst { ty: Type::I32, ..inst.clone() };
            moved.iter().zip(&operands).for_each(|(&index, dwords)| piece.args[index] = dwords[dword]);
            b.push(piece)
        };
        let dwords: Values = (0..inst.ty.dword_count() as usize).map(move_dword).collect();
        Ok(Rewrite::Replace(from_dwords(b, &dwords, 0, inst.ty)))
    })
}
