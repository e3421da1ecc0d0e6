//! What the shared passes need to know about a processor.

use ranchero_ir::{Access, Op, Type};

pub trait Target {
    /// The processor's name, for errors.
    fn name(&self) -> &str;

    /// 32 or 64. Wider integers are split.
    fn widest_integer(&self) -> u32;

    /// Whether one instruction does `op` on both lanes of `pair`, which is `v2i16` or `v2f16`.
    /// [`Op::BUILD`] asks whether such pairs are worth keeping together at all.
    fn is_packed(&self, op: Op, pair: Type) -> bool;

    /// How many bytes from the start of `access` one instruction can load or store, wherever each lane points:
    /// 1, 2 or a multiple of 4, and at most `access.bytes`.
    fn widest_access(&self, access: &Access, is_store: bool) -> u32;

    /// Whether the instruction for `access` can add `offset` to its address for free. `may_wrap` says that the
    /// address alone may lie outside the address space.
    fn folds_offset(&self, _access: &Access, _offset: i64, _may_wrap: bool) -> bool {
        false
    }

    /// Whether one instruction does this [`Op::ATOMIC`] or [`Op::CMPXCHG`] on a value of type `ty`.
    fn has_atomic(&self, op: Op, ty: Type, access: &Access) -> bool;

    /// The type of [`Op::KERNARG_POINTER`], which also gives the address space of the arguments.
    fn kernarg_pointer_type(&self) -> Type;
}
