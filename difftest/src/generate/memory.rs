//! Loads, stores and atomics. A pointer value always points to the start of a region of the work-item's own.

use super::{Feature, Generator, Sameness};
use crate::program::{Expr, ExprKind, INPUT_PART_BYTES, REGION_BYTES};
use ranchero_frontend::type_name;
use ranchero_ir::{AddressSpace, Type};

/// The operation of each shared counter. Each gives the same in any order.
const COUNTER_OPERATIONS: [&str; 8] = ["add", "sub", "or", "and", "xor", "umax", "min", "max"];

impl Generator {
    fn named_spaces(&self) -> Vec<AddressSpace> {
        let all = [
            (Feature::GlobalMemory, AddressSpace::GLOBAL),
            (Feature::LocalMemory, AddressSpace::LOCAL),
            (Feature::PrivateMemory, AddressSpace::PRIVATE),
        ];
        all.into_iter().filter(|(feature, _)| self.has(*feature)).map(|(_, space)| space).collect()
    }

    pub(super) fn writable_space(&mut self) -> Option<AddressSpace> {
        let spaces = Some(self.named_spaces()).filter(|spaces| !spaces.is_empty())?;
        Some(if self.has(Feature::FlatMemory) && self.one_in(2) { AddressSpace::FLAT } else { self.pick(&spaces) })
    }

    pub(super) fn fixed_region(&mut self, space: AddressSpace) -> Expr {
        let ty = self.pointer(space);
        match space {
            AddressSpace::GLOBAL => Expr::text(ty, "%own"),
            AddressSpace::LOCAL => Expr::text(ty, "%local"),
            AddressSpace::PRIVATE => Expr::text(ty, "%frame"),
            _ => {
                let space = self.pick(&self.named_spaces());
                Expr::code(ty, "addrspacecast &0 to ptr", [self.fixed_region(space)])
            }
        }
    }

    pub(super) fn region(&mut self, space: AddressSpace, depth: u32) -> Expr {
        let ty = self.pointer(space);
        match self.random.u8(..6) {
            0 if depth > 0 => Expr::code(
                ty,
                "select &0, &1, &2",
                [self.expr(Type::I1, 1), self.region(space, depth - 1), self.region(space, depth - 1)],
            ),
            1..=3 => self.variable(|other| other == ty).unwrap_or_else(|| self.fixed_region(space)),
            _ => self.fixed_region(space),
        }
    }

    /// Lines that leave in `#2` an address for `bytes` bytes within `size` from `base`, with its alignment.
    /// Operand 0 chooses the place.
    fn address(&mut self, base: &str, bytes: u32, size: u32, least_align: u32) -> (String, u32) {
        let natural = bytes.next_power_of_two().min(16);
        let align = if self.one_in(4) { self.pick(&[1, 2, 4, 8]).min(natural).max(least_align) } else { natural };
        let places = (size - bytes) / align + 1;
        let mask = if self.one_in(2) { 0 } else { (1 << self.random.u32(..=places.ilog2())) - 1 };
        let (offset, flags) =
            (self.random.u32(..places - mask) * align, self.pick(&["inbounds ", "inbounds nuw ", ""]));
        let space = base.rsplit_once(' ').map_or("", |(ty, _)| ty);
        let variable = if mask == 0 { "0" } else { "#0" };
        let first = format!("getelementptr {flags}[{align} x i8], {base}, i32 {variable}");
        (format!("and &0, {mask}\n{first}\ngetelementptr {flags}i8, {space} #1, i32 {offset}"), align)
    }

    /// The lines of [`Self::address`] for a region, their two operands, and the address as an operand.
    fn own_address(&mut self, bytes: u32, least_align: u32) -> Option<(String, Vec<Expr>, String)> {
        let space = self.writable_space().filter(|_| self.sameness == Sameness::Any && bytes <= REGION_BYTES)?;
        let name = type_name(self.pointer(space));
        let (lines, align) = self.address(&format!("{name} $1"), bytes, REGION_BYTES, least_align);
        Some((lines, vec![self.expr(Type::I32, 0), self.region(space, 1)], format!("{name} #2, align {align}")))
    }

    pub(super) fn input_load(&mut self, ty: Type) -> Expr {
        let part = [Type::F16, Type::F32, Type::F64]
            .iter()
            .position(|&float| float == ty.element())
            .map_or(0, |float| float as u32 + 1);
        let (name, element, seed) = (type_name(ty), ty.element().bytes(), self.seed());
        if part == 0 && self.one_in(6) {
            let (lines, align) =
                self.address("ptr addrspace(4) @table", ty.bytes(), self.program.table.len() as u32, 1);
            return Expr::code(ty, format!("{lines}\nload {name}, ptr addrspace(4) #2, align {align}"), [seed]);
        }
        let counter =
            self.variables.iter().rposition(|variable| variable.is_counter).filter(|_| self.sameness == Sameness::Any);
        let (index, operands) = match counter.filter(|_| self.place.loop_depth > 0) {
            Some(counter) => {
                ("add nsw i32 #0, $1", vec![seed, Expr { ty: Type::I32, kind: ExprKind::Variable(counter) }])
            }
            None => ("add nsw i32 #0, 0", vec![seed]),
        };
        let stride = if self.one_in(4) && element.is_power_of_two() { element } else { ty.bytes().next_power_of_two() };
        let (mask, align) = ((INPUT_PART_BYTES / 4 / stride).max(1) - 1, stride.min(16));
        let offset = part * INPUT_PART_BYTES + self.random.u32(..4) * stride;
        let wide = self.pick(&["sext", "zext nneg"]);
        let lines = format!(
            "and i32 $0, {mask}\n{index}\n{wide} i32 #1 to i64\ngetelementptr inbounds [{stride} x i8], ptr addrspace(1) %in, i64 #2
            getelementptr inbounds i8, ptr addrspace(1) #3, i64 {offset}\nload {name}, ptr addrspace(1) #4, align {align}"
        );
        Expr::code(ty, lines, operands)
    }

    /// Lines that leave in `#1` the address of the private array's word that operand 0 chooses.
    fn private_word(&self) -> Option<&'static str> {
        let lines = "and &0, 7\ngetelementptr inbounds [8 x i32], ptr addrspace(5) %words, i32 0, i32 #0";
        (self.has(Feature::PrivateMemory) && self.sameness == Sameness::Any).then_some(lines)
    }

    pub(super) fn load(&mut self, ty: Type) -> Option<Expr> {
        if self.whole_bytes(ty) != ty || (ty.element() == Type::F32 && self.program.flushes_denormals) {
            return None;
        }
        if let Some(lines) = self.private_word().filter(|_| ty == Type::I32 && self.one_in(2)) {
            return Some(Expr::code(ty, format!("{lines}\nload i32, ptr addrspace(5) #1"), [self.expr(ty, 0)]));
        }
        let (lines, operands, address) = self.own_address(ty.bytes(), 1)?;
        let volatile = if self.one_in(12) { "volatile " } else { "" };
        Some(Expr::code(ty, format!("{lines}\nload {volatile}{}, {address}", type_name(ty)), operands))
    }

    pub(super) fn memory_effect(&mut self) -> Option<Expr> {
        let (lines, operands) = match self.random.u8(..12) {
            0 | 1 => (
                format!("{}\nstore &1, ptr addrspace(5) #1", self.private_word()?),
                self.operands::<2>(Type::I32, 1).into(),
            ),
            2 if self.has(Feature::Atomics) => {
                let counter = self.random.usize(..COUNTER_OPERATIONS.len());
                let (op, scope) = (COUNTER_OPERATIONS[counter], self.ordering());
                let lines = format!(
                    "getelementptr inbounds i32, ptr addrspace(1) %out, i32 {counter}\natomicrmw {op} ptr addrspace(1) #0, &0 {scope}"
                );
                self.sameness = self.pick(&[Sameness::Likely, Sameness::Any]);
                (lines, vec![self.expr(Type::I32, 1)])
            }
            3 if self.has(Feature::Atomics) => {
                (format!("fence {}", self.ordering().replace("monotonic", "acq_rel")), Vec::new())
            }
            4 => self.block_operation()?,
            _ => {
                let ty = self.any_type();
                let value = self.expr(ty, 1);
                let value = self.storable(value);
                let (lines, mut operands, address) = self.own_address(value.ty.bytes(), 1)?;
                operands.push(value);
                (format!("{lines}\nstore {}&2, {address}", if self.one_in(12) { "volatile " } else { "" }), operands)
            }
        };
        Some(Expr::code(Type::VOID, lines, operands))
    }

    fn block_operation(&mut self) -> Option<(String, Vec<Expr>)> {
        let bytes = self.random.u32(1..=32);
        let (lines, mut operands, address) = self.own_address(bytes, 1)?;
        let to = address.replace(" #2, align", " align") + " #2";
        operands.push(self.expr(Type::I32, 0));
        let size = if self.one_in(3) { "#3".into() } else { bytes.to_string() };
        let call = match self.writable_space() {
            Some(space) if self.random.bool() => {
                operands.push(self.region(space, 0));
                format!("call void @llvm.memmove({to}, &3, i32 {size}, i1 false)")
            }
            _ if self.random.bool() => {
                format!("call void @llvm.memcpy({to}, ptr addrspace(1) align 4 %in, i32 {size}, i1 false)")
            }
            _ => format!("trunc &2 to i8\ncall void @llvm.memset({to}, i8 #4, i32 {size}, i1 false)"),
        };
        Some((format!("{lines}\nurem &2, {bytes}\n{call}"), operands))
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
            || (matches!(ty, Type::I64 | Type::F32 | Type::F64) && !self.program.flushes_denormals);
        if !self.has(Feature::Atomics) || !is_usual {
            return None;
        }
        let (lines, mut operands, address) = self.own_address(ty.bytes(), ty.bytes())?;
        // The hardware has no flat atomics on private memory, and LLVM lets a compiler assume that there are none.
        if operands[1].ty.address_space() == AddressSpace::FLAT && self.has(Feature::PrivateMemory) {
            return None;
        }
        let (pointer, ordering, name) = (address.split(',').next()?, self.ordering(), type_name(ty));
        operands.extend(self.operands::<2>(ty, 0));
        let integer =
            ["xchg", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "uinc_wrap", "udec_wrap"];
        let operation = match self.random.u8(..8) {
            _ if ty.is_float() => {
                format!("atomicrmw {} {pointer}, &2 {ordering}", self.pick(&["xchg", "fadd", "fsub"]))
            }
            0 => format!("load atomic {name}, {pointer} acquire, align {}", ty.bytes()),
            1 => format!("cmpxchg {pointer}, &2, &3 {ordering} monotonic\nextractvalue {{ {name}, i1 }} #3, 0"),
            2 => format!(
                "load {name}, {pointer}\ncmpxchg {pointer}, {name} #3, &3 {ordering} monotonic\nextractvalue {{ {name}, i1 }} #4, 0"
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
        let (name, size, step) = (type_name(ty), self.program.group_size, self.random.u32(..70));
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
