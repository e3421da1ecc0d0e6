//! What register allocation hands over: a function's instructions in their final order.

use crate::Resources;
use ranchero_gcn_isa::{Inst, Opcode};
use ranchero_ir::Symbol;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// In the order of memory. Control falls from each block into the next, unless it ends in
    /// `s_branch`, `s_endpgm` or `s_setpc_b64`.
    pub blocks: Vec<CodeBlock>,
    pub symbols: Vec<Symbol>,
    pub resources: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CodeBlock {
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// `s_swappc_b64` is a call and `s_setpc_b64` a return. An `s_waitcnt` here is one that the memory
    /// model asks for: it is kept as far as anything can be outstanding.
    Inst(Inst),
    /// A flat instruction that is known to reach global memory, not LDS, so that it returns in order.
    GlobalAccess(Inst),
    /// `s_branch` or an `s_cbranch_*` to the block with that index. It may stand anywhere in a block.
    Branch { opcode: Opcode, target: u32 },
    /// Puts the address of `symbols[symbol]` plus `addend` in the SGPR pair that begins at `sgpr`, in the way
    /// of the ABI. It clobbers SCC.
    Address { sgpr: u8, symbol: u32, addend: i32 },
    /// Puts the scratch buffer's descriptor in the four SGPRs from `sgpr`, for the ABIs and shaders that
    /// are not given one. The wave's offset is not yet added.
    ScratchResource { sgpr: u8 },
}
