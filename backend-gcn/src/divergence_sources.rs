//! The one list of what makes the lanes of a GCN wave differ, and of what makes them agree again.

use ranchero_ir::{AddressSpace, CallingConvention, Function, Op, ParamFlags, Value};
use ranchero_passes::analysis::divergence::Source;

pub fn classify(func: &Function, value: Value) -> Source {
    let inst = &func[value];
    match inst.op {
        Op::WORKITEM_ID => Source::Divergent("the work-item's id"),
        Op::PARAM if !is_in_sgprs(func, inst.imm as usize) => Source::Divergent("an argument in a VGPR"),
        Op::LOAD if matches!(func.access(value).space, AddressSpace::PRIVATE | AddressSpace::FLAT) => {
            Source::Divergent("a load that may read private memory")
        }
        Op::ATOMIC | Op::CMPXCHG | Op::IMAGE_WRITE | Op::BUFFER_ATOMIC | Op::BUFFER_CMPXCHG => {
            Source::Divergent("an atomic, which the lanes do in turn")
        }
        Op::DS_ORDERED_ADD | Op::DS_ORDERED_SWAP => Source::Divergent("an ordered count, which one lane receives"),
        op if (Op::INTERP_MOV..=Op::INTERP_P2_F16).contains(&op) => Source::Divergent("interpolation"),
        Op::PS_LIVE | Op::LIVE_MASK | Op::WQM_VOTE => Source::Divergent("depends on which pixels are live"),
        Op::CALL => Source::Divergent("the result of a call"),
        Op::INLINE_ASM => Source::Divergent("inline assembly"),
        Op::PROJECT if is_scalar_assembly_output(func, value) => Source::AlwaysUniform,
        Op::MBCNT_LO | Op::MBCNT_HI | Op::WRITELANE | Op::INVERSE_BALLOT | Op::SET_INACTIVE => {
            Source::Divergent("depends on the lane's number")
        }
        Op::UPDATE_DPP | Op::DS_SWIZZLE | Op::DS_PERMUTE | Op::DS_BPERMUTE => Source::Divergent("reads another lane"),
        // The stack pointer moves by the most that any lane asks for.
        Op::BALLOT | Op::READFIRSTLANE | Op::READLANE | Op::STACK_ALLOC => Source::AlwaysUniform,
        _ => Source::Operands,
    }
}

fn is_in_sgprs(func: &Function, part: usize) -> bool {
    func.signature.convention == CallingConvention::Kernel
        || func.signature.parts().nth(part).is_some_and(|(param, _)| param.flags.contains(ParamFlags::INREG))
}

fn is_scalar_assembly_output(func: &Function, project: Value) -> bool {
    let [tuple, index] = func[project].args[..] else { return false };
    if func[tuple].op != Op::INLINE_ASM {
        return false;
    }
    let constraints = &func.inline_assembly[func[tuple].imm as usize].constraints;
    let output = constraints.split(',').nth(func[index].imm as usize).unwrap_or_default();
    !output.trim_start_matches(['=', '&', '{']).starts_with('v') || output.contains("vcc")
}
