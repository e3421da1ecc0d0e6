//! Makes flat accesses specific where every pointer that reaches them was cast from one address space. The pointer
//! arithmetic is repeated in that space, and the flat version dies unless something else uses it.

use crate::analysis::origins::{Origin, inherited_operands, origins};
use crate::edit::{Replacements, mentions};
use ranchero_ir::{AddressSpace, Builder, CallingConvention, Flags, Function, Inst, Op, Result, Rewrite, Type, Value};

fn is_flat(ty: Type) -> bool {
    ty.is_pointer() && !ty.is_vector() && ty.address_space() == AddressSpace::FLAT
}

pub fn infer_address_spaces(func: &mut Function) -> Result<()> {
    if !mentions(func, |inst| is_flat(inst.ty)) {
        return Ok(());
    }
    let is_kernel = func.signature.convention == CallingConvention::Kernel;
    let types = origins(func, |inst, _| {
        // What the host hands to a kernel can only point to global memory.
        let global = Origin::One(Type::pointer(AddressSpace::GLOBAL, inst.ty.bits()));
        match inst.op {
            _ if !is_flat(inst.ty) => Origin::Mixed,
            Op::ADDRSPACECAST if func[inst.args[0]].ty.address_space() <= AddressSpace::PRIVATE => {
                Origin::One(func[inst.args[0]].ty)
            }
            Op::PARAM if is_kernel => global,
            Op::LOAD if func.accesses[inst.access_id()].space == AddressSpace::CONSTANT => global,
            _ => Origin::Mixed,
        }
    });
    let mut specific = Replacements::new();
    let mut phis = Vec::new();
    let twin = |b: &mut Builder, specific: &Replacements, flat: Value, ty: Type| {
        specific[flat].expand().unwrap_or_else(|| b.func.undef(ty))
    };
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        let source = inst.args.first().and_then(|&first| specific[first].expand());
        match (inst.op, source) {
            (Op::ADDRSPACECAST, Some(source)) if b.func[source].ty == inst.ty => return Ok(Rewrite::Replace(source)),
            (Op::LOAD | Op::STORE | Op::ATOMIC | Op::CMPXCHG, Some(source)) => {
                let (mut access, space) = (*b.func.access(value), b.func[source].ty.address_space());
                if inst.op == Op::LOAD || space != AddressSpace::CONSTANT {
                    access.space = space;
                    b.func[value].imm = b.func.accesses.push(access).as_u32().into();
                    b.func[value].args[0] = source;
                }
            }
            _ => {}
        }
        let Some(ty) = types[value].known() else { return Ok(Rewrite::Keep) };
        let mut inst = Inst { ty, ..b.func[value].clone() };
        b.func.blocks[b.block].insts.push(value);
        specific[value] = Some(match inst.op {
            Op::ADDRSPACECAST => inst.args[0],
            Op::PHI => {
                phis.push(b.push(inst));
                phis[phis.len() - 1]
            }
            Op::PTRADD => {
                if ty.bits() < b.func[value].ty.bits() {
                    inst.flags &= Flags::INBOUNDS | Flags::NUW;
                }
                inst.args =
                    [twin(b, &specific, inst.args[0], ty), b.resize(inst.args[1], ty.as_int(), Op::SEXT)][..].into();
                b.push(inst)
            }
            Op::SELECT | Op::FREEZE => {
                let first = inst.args.len() - inherited_operands(&inst).len();
                inst.args[first..].iter_mut().for_each(|arg| *arg = twin(b, &specific, *arg, ty));
                b.push(inst)
            }
            _ => b.op(Op::ADDRSPACECAST, ty, &[value]),
        })
        .into();
        // It stands in its block already, in front of its twin.
        Ok(Rewrite::Remove)
    })?;
    for phi in phis {
        let undef = func.undef(func[phi].ty);
        func[phi].args.iter_mut().for_each(|arg| *arg = specific[*arg].expand().unwrap_or(undef));
    }
    func.remove_dead_code();
    Ok(())
}
