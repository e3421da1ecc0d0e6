//! Makes every pointer an integer of its width. From here on only an access knows its address space.

use super::lower_address_space_casts::widen_constant_address;
use ranchero_ir::{AddressSpace, Flags, Function, Op, Result, Rewrite};

pub fn lower_pointers(func: &mut Function) -> Result<()> {
    func.rewrite(|b, value| {
        for index in 0..b.func[value].args.len() {
            let operand = &b.func[b.func[value].args[index]];
            if operand.ty.is_pointer() && operand.op.is_floating() {
                let (ty, bits) = (operand.ty.as_int(), operand.imm);
                b.func[value].args[index] =
                    if operand.op == Op::CONST { b.func.constant(ty, bits) } else { b.func.undef(ty) };
            }
        }
        let inst = &mut b.func[value];
        if inst.ty.is_pointer() {
            inst.ty = inst.ty.as_int();
        }
        let op = inst.op;
        match op {
            // An offset that does not wrap as a signed number says nothing about the sign of the address.
            Op::PTRADD => (inst.op, inst.flags) = (Op::ADD, inst.flags - Flags::NSW),
            Op::BITCAST => {
                let (operand, ty) = (inst.args[0], inst.ty);
                if b.func[operand].ty == ty {
                    return Ok(Rewrite::Replace(operand));
                }
            }
            Op::LOAD if b.func.access(value).space == AddressSpace::CONSTANT_32BIT => {
                let mut access = *b.func.access(value);
                access.space = AddressSpace::CONSTANT;
                let address = widen_constant_address(b, b.func[value].args[0]);
                return Ok(Rewrite::Replace(b.memory(Op::LOAD, b.func[value].ty, &[address], access)));
            }
            _ => {}
        }
        Ok(Rewrite::Keep)
    })
}
