//! What a GCN processor can do in one instruction, as the shared passes ask it.

use ranchero_gcn_isa::{Features, Processor};
use ranchero_ir::{Access, AddressSpace, AtomicOp, Op, Ordering, Type};
use ranchero_passes::target::Target;

const PACKED_FLOAT: [Op; 10] =
    [Op::FADD, Op::FSUB, Op::FMUL, Op::FMA, Op::FMULADD, Op::MINNUM, Op::MAXNUM, Op::CANONICALIZE, Op::FNEG, Op::FABS];
#[rustfmt::skip]
const PACKED_INTEGER: [Op; 14] = [
    Op::ADD, Op::SUB, Op::MUL, Op::SHL, Op::LSHR, Op::ASHR, Op::UMIN, Op::UMAX, Op::SMIN, Op::SMAX,
    Op::UADD_SAT, Op::SADD_SAT, Op::USUB_SAT, Op::SSUB_SAT,
];

pub struct Limits {
    pub processor: Processor,
    /// Whether a flat address in this function can point into private memory.
    pub flat_may_be_private: bool,
}

impl Target for Limits {
    fn name(&self) -> &str {
        self.processor.name
    }

    fn widest_integer(&self) -> u32 {
        64
    }

    fn is_packed(&self, op: Op, pair: Type) -> bool {
        let operations: &[Op] = if pair == Type::V2F16 { &PACKED_FLOAT } else { &PACKED_INTEGER };
        self.processor.has(Features::VOP3P) && (op == Op::BUILD || operations.contains(&op))
    }

    fn widest_access(&self, access: &Access, _: bool) -> u32 {
        let has = |features| self.processor.has(features);
        let may_be_unaligned = has(Features::UNALIGNED_ACCESS_MODE | Features::GFX7_INSTS);
        let is_lenient = may_be_unaligned && has(Features::GFX9_INSTS);
        let dwords_if = |is_allowed: bool, most: u32| if is_allowed || access.align >= 4 { most } else { access.align };
        let most = match access.space {
            // This is slow, but no slower than going byte by byte.
            AddressSpace::LOCAL if access.align < 4 && is_lenient => 16,
            AddressSpace::LOCAL | AddressSpace::REGION => {
                let has_b128 = has(Features::GFX7_INSTS) && access.space == AddressSpace::LOCAL;
                access.align.min(if has_b128 { 16 } else { 8 })
            }
            // Private memory is swizzled dword by dword.
            AddressSpace::PRIVATE => access.align.min(4),
            AddressSpace::FLAT if self.flat_may_be_private && access.ordering == Ordering::NotAtomic => {
                dwords_if(false, if has(Features::GFX9_INSTS) { 16 } else { 4 })
            }
            AddressSpace::FLAT => dwords_if(is_lenient, 16),
            _ => dwords_if(may_be_unaligned, 16),
        };
        match most.min(access.bytes) {
            12..16 if !has(Features::GFX7_INSTS) => 8,
            bytes @ 4.. => bytes & !3,
            bytes => bytes.min(2),
        }
    }

    fn folds_offset(&self, access: &Access, offset: i64, may_wrap: bool) -> bool {
        let has = |features| self.processor.has(features);
        let range = match access.space {
            AddressSpace::LOCAL | AddressSpace::REGION if has(Features::GFX7_INSTS) || !may_wrap => 0..1 << 16,
            AddressSpace::PRIVATE if has(Features::GFX9_INSTS) || !may_wrap => 0..4096,
            AddressSpace::LOCAL | AddressSpace::REGION | AddressSpace::PRIVATE => return false,
            AddressSpace::FLAT if has(Features::FLAT_INST_OFFSETS) && !may_wrap => 0..4096,
            AddressSpace::FLAT => return false,
            _ if has(Features::FLAT_GLOBAL_INSTS) => -4096..4096,
            _ if !has(Features::FLAT_FOR_GLOBAL) => 0..4096,
            _ => return false,
        };
        range.contains(&offset)
    }

    fn has_atomic(&self, op: Op, ty: Type, access: &Access) -> bool {
        let is_local = matches!(access.space, AddressSpace::LOCAL | AddressSpace::REGION);
        let has_instruction = match (op, access.atomic_op) {
            (Op::CMPXCHG, _) => matches!(ty, Type::I32 | Type::I64),
            (_, AtomicOp::FAdd) => is_local && ty == Type::F32 && self.processor.has(Features::GFX8_INSTS),
            (_, AtomicOp::FMin | AtomicOp::FMax) => is_local && matches!(ty, Type::F32 | Type::F64),
            (_, AtomicOp::Nand | AtomicOp::SubIfAtLeast | AtomicOp::SubSaturating) => false,
            _ => matches!(ty, Type::I32 | Type::I64),
        };
        has_instruction && access.align >= access.bytes
    }

    fn kernarg_pointer_type(&self) -> Type {
        Type::pointer(AddressSpace::CONSTANT, 64)
    }
}
