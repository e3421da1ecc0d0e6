//! What an R600 processor can do in one instruction, as the shared passes ask it.

use super::space;
use ranchero_ir::{Access, AddressSpace, AtomicOp, Op, Type};
use ranchero_passes::target::Target;
use ranchero_r600_isa::{Opcode, Processor, Unit};

pub struct Limits(pub &'static Processor);

impl Target for Limits {
    fn name(&self) -> &str {
        self.0.name
    }

    fn widest_integer(&self) -> u32 {
        32
    }

    fn is_packed(&self, _: Op, _: Type) -> bool {
        false
    }

    fn widest_access(&self, access: &Access, _: bool) -> u32 {
        let is_by_dwords = matches!(access.space, AddressSpace::LOCAL | AddressSpace::PRIVATE | space::REGISTERS);
        let most = if is_by_dwords || access.align < 4 { access.align.min(4) } else { 16 };
        match most.min(access.bytes) {
            bytes @ 4.. => bytes & !3,
            bytes => bytes.min(2),
        }
    }

    fn folds_offset(&self, access: &Access, offset: i64, _: bool) -> bool {
        !matches!(access.space, AddressSpace::LOCAL | AddressSpace::PRIVATE) && u16::try_from(offset).is_ok()
    }

    fn has_atomic(&self, op: Op, ty: Type, access: &Access) -> bool {
        let has_instruction = op == Op::CMPXCHG
            || access.atomic_op == AtomicOp::Exchange
            || Opcode::from_atomic(Unit::Lds, access.atomic_op, true).is_some();
        has_instruction && ty == Type::I32 && access.align >= 4
    }

    fn kernarg_pointer_type(&self) -> Type {
        Type::pointer(space::ARGUMENTS, 32)
    }
}
