//! The buffer intrinsics, on the work-item's own region of the output. A resource is the same in all lanes or each
//! lane's own, and one of them ends half way, so that its range check matters.

use super::{Feature, Generator, Sameness};
use crate::program::{Expr, INPUT_PART_BYTES, REGION_BYTES};
use ranchero_frontend::type_name;
use ranchero_ir::{AddressSpace, Type};

pub const FAT: AddressSpace = AddressSpace(7);

impl Generator {
    /// Lines that use operand 0, the intrinsic's name up to its operation, and its arguments after the data.
    fn buffer_address(&mut self, ty: Type, is_atomic: bool) -> Option<(String, String, String)> {
        let is_usual = matches!(ty.element_bits(), 16 | 32 | 64) && ty.element() != Type::BF16 || ty == Type::I8;
        let fits = is_usual && ty.bytes().is_power_of_two() && ty.bytes() <= 16;
        if !(fits && self.has(Feature::Buffers) && self.sameness == Sameness::Any) {
            return None;
        }
        let (bytes, half) = (ty.bytes(), REGION_BYTES / 2);
        let mask = if self.one_in(3) { 0 } else { half - bytes };
        let added = self.random.u32(..=half / bytes) * bytes;
        let (form, place, skipped) = match self.random.u8(..6) {
            0 => ("raw", "%mine, i32 #1, i32 0".into(), 0),
            1 => ("raw", "%short, i32 #1, i32 0".into(), 0),
            2 => ("raw", format!("%whole, i32 #4, i32 {REGION_BYTES}"), 0),
            3 => ("raw", "%whole, i32 #1, i32 #3".into(), 1),
            _ => ("struct", format!("%records, i32 %id, i32 #1, i32 {REGION_BYTES}"), 0),
        };
        let lines = format!(
            "and &0, {mask}\nadd nuw i32 #0, {added}\nadd i32 %id, {skipped}\nmul i32 #2, {REGION_BYTES}\nadd i32 #3, #1"
        );
        // Unsigned channels of 32 bits, which are not converted.
        let is_typed = !is_atomic && ty.element() == Type::I32 && !place.starts_with("%short") && self.one_in(3);
        let format =
            if is_typed { format!(", i32 {}", 4 << 4 | [4, 11, 14][ty.lanes() as usize / 2]) } else { String::new() };
        let name = format!("@llvm.amdgcn.{form}.ptr.{}buffer", if is_typed { "t" } else { "" });
        Some((lines, name, format!("ptr addrspace(8) {place}{format}, i32 {}", self.pick(&[0, 0, 2]))))
    }

    pub(super) fn buffer_load(&mut self, ty: Type) -> Option<Expr> {
        let is_atomic = matches!(ty, Type::I32 | Type::I64) && self.has(Feature::Atomics) && self.one_in(2);
        let ((lines, intrinsic, place), name) = (self.buffer_address(ty, is_atomic)?, type_name(ty));
        let operations = ["swap", "add", "sub", "and", "or", "xor", "smin", "umax", "inc", "dec", "cmpswap"];
        let (operation, data) = match self.pick(&operations) {
            _ if !is_atomic => ("load".into(), ""),
            "cmpswap" => ("atomic.cmpswap".into(), "&1, &2, "),
            operation => (format!("atomic.{operation}"), "&1, "),
        };
        let mut operands = vec![self.expr(Type::I32, 0)];
        operands.extend(is_atomic.then(|| self.operands::<2>(ty, 0)).into_iter().flatten());
        let call = format!("call {name} {intrinsic}.{operation}({data}{place})");
        Some(Expr::code(ty, format!("{lines}\n{call}"), operands))
    }

    /// Of the input, at a uniform or a divergent offset.
    pub(super) fn scalar_buffer_load(&mut self, ty: Type) -> Option<Expr> {
        if !(self.has(Feature::Buffers) && ty.element() == Type::I32 && self.one_in(6)) {
            return None;
        }
        let (mask, added) = (self.pick(&[0, 252]), 4 * self.random.u32(..INPUT_PART_BYTES / 2));
        let lines = format!(
            "ptrtoint ptr addrspace(8) %input to i128\nbitcast i128 #0 to <4 x i32>\nand &0, {mask}\nadd nuw i32 #2, {added}
            call {} @llvm.amdgcn.s.buffer.load(<4 x i32> #1, i32 #3, i32 0)",
            type_name(ty)
        );
        Some(Expr::code(ty, lines, [self.seed()]))
    }

    pub(super) fn buffer_store(&mut self, value: Expr) -> Option<Expr> {
        let (lines, intrinsic, place) = self.buffer_address(value.ty, false)?;
        let lines = format!("{lines}\ncall void {intrinsic}.store(&1, {place})");
        Some(Expr::code(Type::VOID, lines, [self.expr(Type::I32, 0), value]))
    }
}
