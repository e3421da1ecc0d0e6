//! Atomics, fences, and exchanges between work-items.

use super::buffers::FAT;
use super::memory::Address;
use super::{Feature, Generator, Sameness};
use crate::program::{Expr, REGION_BYTES};
use ranchero_frontend::type_name;
use ranchero_ir::{AddressSpace, Type};

/// The operation of each shared counter. Each gives the same in any order.
const COUNTER_OPERATIONS: [&str; 8] = ["add", "sub", "or", "and", "xor", "umax", "min", "max"];

impl Generator {
    pub(super) fn atomic_effect(&mut self) -> Option<Expr> {
        let (ordering, choice) = (self.ordering(), self.random.u8(..3));
        let (lines, operands) = if choice == 0 {
            (format!("fence {}", ordering.replace("monotonic", "acq_rel")), Vec::new())
        } else if choice == 1 {
            let mut address = self.own_address(4, 4).filter(|address| address.space != FAT)?;
            address.operands.push(self.expr(Type::I32, 1));
            let ordering = ordering.replace("acquire", "release").replace("acq_rel", "seq_cst");
            (format!("{}\nstore atomic &2, {} #2 {ordering}, align 4", address.lines, address.ty), address.operands)
        } else {
            let counter = self.random.usize(..COUNTER_OPERATIONS.len());
            let lines = format!(
                "getelementptr inbounds i32, ptr addrspace(1) %out, i32 {counter}\natomicrmw {} ptr addrspace(1) #0, &0 {ordering}",
                COUNTER_OPERATIONS[counter]
            );
            self.sameness = self.pick(&[Sameness::Likely, Sameness::Any]);
            (lines, vec![self.expr(Type::I32, 1)])
        };
        Some(Expr::code(Type::VOID, lines, operands))
    }

    fn ordering(&mut self) -> String {
        let scope = self.pick(&[
            "",
            "syncscope(\"agent\") ",
            "syncscope(\"workgroup\") ",
            "syncscope(\"wavefront\") ",
            "syncscope(\"agent-one-as\") ",
        ]);
        format!("{scope}{}", self.pick(&["monotonic", "monotonic", "acquire", "release", "acq_rel", "seq_cst"]))
    }

    pub(super) fn atomic(&mut self, ty: Type) -> Option<Expr> {
        let is_usual = matches!(ty, Type::I8 | Type::I16 | Type::I32)
            || (matches!(ty, Type::I64 | Type::F16 | Type::F32 | Type::F64)
                && !self.program.flushes_denormals
                && !self.is_flushed(ty));
        if !self.has(Feature::Atomics) || !is_usual {
            return None;
        }
        let Address { lines, mut operands, space, ty: pointer, .. } = self.own_address(ty.bytes(), ty.bytes())?;
        // The hardware has no flat atomics on private memory, and LLVM lets a compiler assume that there are none.
        if (space == AddressSpace::FLAT && self.has(Feature::PrivateMemory)) || (space == FAT && ty != Type::I32) {
            return None;
        }
        let (pointer, ordering, name) = (format!("{pointer} #2"), self.ordering(), type_name(ty));
        operands.extend(self.operands::<2>(ty, 0));
        let integer =
            ["xchg", "add", "sub", "and", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap", "udec_wrap"];
        let operation = match self.random.u8(..8) {
            _ if ty.is_float() => {
                format!("atomicrmw {} {pointer}, &2 {ordering}", self.pick(&["xchg", "fadd", "fsub", "fmax", "fmin"]))
            }
            0 => format!("load atomic {name}, {pointer} acquire, align {}", ty.bytes()),
            1 => format!("cmpxchg {pointer}, &2, &3 {ordering} monotonic\nextractvalue {{ {name}, i1 }} #3, 0"),
            2 => format!(
                "load {name}, {pointer}\ncmpxchg {pointer}, {name} #3, &3 {ordering} monotonic\nextractvalue {{ {name}, i1 }} #4, 0"
            ),
            3 if space != FAT => {
                format!("atomicrmw {} {pointer}, &2 {ordering}", self.pick(&["nand", "usub_cond", "usub_sat"]))
            }
            4 => format!(
                "cmpxchg {pointer}, &2, &3 {ordering} monotonic\nextractvalue {{ {name}, i1 }} #3, 1\nzext i1 #4 to {name}"
            ),
            _ => format!("atomicrmw {} {pointer}, &2 {ordering}", self.pick(&integer)),
        };
        Some(Expr::code(ty, format!("{lines}\n{operation}"), operands))
    }

    /// Reads from another work-item's region, between barriers.
    pub(super) fn exchange(&mut self, ty: Type) -> Option<Expr> {
        let is_loadable = ty.is_int() && self.whole_bytes(ty) == ty;
        if !(self.has(Feature::Barriers) && self.place.is_converged && is_loadable) {
            return None;
        }
        let (name, size, step) = (type_name(ty), self.program.group_size(), self.random.u32(..70));
        let address = if self.has(Feature::LocalMemory) && !self.one_in(3) {
            format!(
                "add i32 #4, 0\ngetelementptr inbounds [{REGION_BYTES} x i8], ptr addrspace(3) @shared, i32 #5\nload {name}, ptr addrspace(3) #6, align 16"
            )
        } else {
            format!(
                "add i32 #4, %first\ngetelementptr inbounds [{REGION_BYTES} x i8], ptr addrspace(1) %out, i32 #5, i32 {REGION_BYTES}\nload {name}, ptr addrspace(1) #6, align 16"
            )
        };
        let barrier = if self.program.is_r600 { "r600.group.barrier" } else { "amdgcn.s.barrier" };
        let barrier = format!(
            "fence syncscope(\"workgroup\") release\ncall void @llvm.{barrier}()\nfence syncscope(\"workgroup\") acquire"
        );
        let reader = self.pick(&["%item", "%item", "0"]);
        Some(Expr::code(
            ty,
            format!("{barrier}\nadd i32 {reader}, {step}\nurem i32 #3, {size}\n{address}\n{barrier}"),
            [],
        ))
    }
}
