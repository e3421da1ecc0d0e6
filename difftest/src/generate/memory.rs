//! Loads and stores. A pointer value always points to the start of a region of the work-item's own.

use super::buffers::FAT;
use super::{Feature, Generator, Sameness};
use crate::program::{Expr, ExprKind, INPUT_PART_BYTES, REGION_BYTES, digit};
use ranchero_frontend::type_name;
use ranchero_ir::{AddressSpace, Type};
use std::fmt::Write;
use std::ops::Range;

/// Lines that leave an address within a region in `#2`, from two operands: one that chooses the place, and the region.
pub(super) struct Address {
    pub lines: String,
    pub operands: Vec<Expr>,
    pub space: AddressSpace,
    /// The name of its type.
    pub ty: String,
    align: u32,
    /// The bytes of the region that an access there may touch.
    reach: Range<u32>,
}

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
        if self.has(Feature::Buffers) && self.one_in(5) {
            return Some(FAT);
        }
        let spaces = Some(self.named_spaces()).filter(|spaces| !spaces.is_empty())?;
        Some(if self.has(Feature::FlatMemory) && self.one_in(2) { AddressSpace::FLAT } else { self.pick(&spaces) })
    }

    pub(super) fn fixed_region(&mut self, space: AddressSpace) -> Expr {
        let ty = self.pointer(space);
        match space {
            AddressSpace::GLOBAL => Expr::text(ty, "%own"),
            AddressSpace::LOCAL => Expr::text(ty, "%local"),
            AddressSpace::PRIVATE => Expr::text(ty, "%frame"),
            FAT => Expr::text(ty, self.pick(&["%fat", "%fat", "%apart"])),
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
            4 if depth > 0 && space != FAT && self.one_in(2) => {
                let (name, is_cast) = (type_name(ty), self.has(Feature::FlatMemory) && space != AddressSpace::FLAT);
                let lines = match is_cast && self.random.bool() {
                    true => format!("addrspacecast &0 to ptr\naddrspacecast ptr #0 to {name}"),
                    false => format!("ptrtoint &0 to i64\ninttoptr i64 #0 to {name}"),
                };
                Expr::code(ty, lines, [self.region(space, depth - 1)])
            }
            5 if depth > 0 && space == AddressSpace::FLAT && self.has(Feature::Vectors) && self.one_in(2) => {
                let named = self.pick(&self.named_spaces());
                let pair = format!("<2 x {}>", type_name(self.pointer(named)));
                let lines = format!(
                    "insertelement {pair} poison, &0, i32 0\ninsertelement {pair} #0, &1, i32 1
                    addrspacecast {pair} #1 to <2 x ptr>\nand &2, 1\nextractelement <2 x ptr> #2, i32 #3"
                );
                Expr::code(ty, lines, [self.region(named, 0), self.region(named, 0), self.seed()])
            }
            _ => self.fixed_region(space),
        }
    }

    /// Lines that leave in `#2` an address for `bytes` bytes within `size` from `base`, with its alignment and reach.
    /// Operand 0 chooses the place.
    fn address(&mut self, base: &str, bytes: u32, size: u32, least_align: u32) -> (String, u32, Range<u32>) {
        let natural = bytes.next_power_of_two().min(16);
        let align = if self.one_in(4) { self.pick(&[1, 2, 4, 8]).min(natural).max(least_align) } else { natural };
        let places = (size - bytes) / align + 1;
        let mask = if self.one_in(2) { 0 } else { (1 << self.random.u32(..=places.ilog2())) - 1 };
        let (offset, flags) =
            (self.random.u32(..places - mask) * align, self.pick(&["inbounds ", "inbounds nuw ", ""]));
        let space = base.rsplit_once(' ').map_or("", |(ty, _)| ty);
        let variable = if mask == 0 { "0" } else { "#0" };
        let first = format!("getelementptr {flags}[{align} x i8], {base}, i32 {variable}");
        let lines = format!("and &0, {mask}\n{first}\ngetelementptr {flags}i8, {space} #1, i32 {offset}");
        (lines, align, offset..offset + mask * align + bytes)
    }

    pub(super) fn own_address(&mut self, bytes: u32, least_align: u32) -> Option<Address> {
        let space = self.writable_space().filter(|_| self.sameness == Sameness::Any && bytes <= REGION_BYTES)?;
        let ty = type_name(self.pointer(space));
        let (lines, align, reach) = self.address(&format!("{ty} $1"), bytes, REGION_BYTES, least_align);
        Some(Address { lines, operands: vec![self.expr(Type::I32, 0), self.region(space, 1)], space, ty, align, reach })
    }

    /// The address as the end of a load or store. Metadata may say which half of its region it stays in.
    fn access_at(&mut self, address: &Address) -> String {
        let halves = [address.reach.start, address.reach.end - 1].map(|byte| byte / (REGION_BYTES / 2));
        let tag = match self.random.u8(..6) {
            _ if !self.has(Feature::AliasMetadata) => String::new(),
            _ if halves[0] != halves[1] => ", !tbaa !6".into(),
            0..3 => format!(", !tbaa !{}", 4 + halves[0]),
            _ => format!(", !alias.scope !{}, !noalias !{}", 10 + halves[0], 11 - halves[0]),
        };
        format!("{} #2, align {}{tag}", address.ty, address.align)
    }

    /// Loads and stores near each other, as merging looks for, and some through a pointer that may be the same.
    pub(super) fn run_of_accesses(&mut self, ty: Type) -> Option<Expr> {
        if !matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64) {
            return None;
        }
        let (name, bytes) = (type_name(ty), ty.bytes());
        let count = self.pick(&[2, 4, 4, 8]).min(32 / bytes);
        let Address { mut lines, mut operands, space, ty: pointer, align, .. } = self.own_address(count * bytes, 1)?;
        operands.extend([self.expr(ty, 1), self.region(space, 0)]);
        let (mut value, stores, first) = ("$2".to_owned(), self.pick(&[0, 2, 4]), self.random.u32(..count));
        for step in 0..self.random.u32(2..9) {
            let [place, loaded, mixed] = [3, 4, 5].map(|line| digit(3 * step as usize + line));
            let offset = bytes * if self.one_in(4) { self.random.u32(..count) } else { (first + step) % count };
            let (base, align) = if self.one_in(6) { ("$3", 16) } else { ("#2", align) };
            let at = format!("{pointer} #{place}, align {}", 1 << (align | offset).trailing_zeros());
            _ = writeln!(lines, "\ngetelementptr inbounds i8, {pointer} {base}, i32 {offset}");
            _ = match self.random.u8(..4) < stores {
                true => write!(lines, "store {name} {value}, {at}\nadd {name} {value}, 1"),
                false => write!(lines, "load {name}, {at}\nsub {name} #{loaded}, {value}"),
            };
            value = format!("#{mixed}");
        }
        Some(Expr::code(ty, lines, operands))
    }

    pub(super) fn input_load(&mut self, ty: Type) -> Expr {
        if let Some(load) = self.scalar_buffer_load(ty) {
            return load;
        }
        let part = [Type::F16, Type::F32, Type::F64]
            .iter()
            .position(|&float| float == ty.element())
            .map_or(0, |float| float as u32 + 1);
        let (name, element, seed) = (type_name(ty), ty.element().bytes(), self.seed());
        if part == 0 && self.one_in(6) {
            let (lines, align, _) =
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
        if self.whole_bytes(ty) != ty || self.is_flushed(ty) {
            return None;
        }
        if let Some(lines) = self.private_word().filter(|_| ty == Type::I32 && self.one_in(2)) {
            return Some(Expr::code(ty, format!("{lines}\nload i32, ptr addrspace(5) #1"), [self.expr(ty, 0)]));
        }
        if let Some(load) = self.one_in(3).then(|| self.buffer_load(ty)).flatten() {
            return Some(load);
        }
        let address = self.own_address(ty.bytes(), 1)?;
        let (volatile, at) = (if self.one_in(12) { "volatile " } else { "" }, self.access_at(&address));
        Some(Expr::code(ty, format!("{}\nload {volatile}{}, {at}", address.lines, type_name(ty)), address.operands))
    }

    pub(super) fn memory_effect(&mut self) -> Option<Expr> {
        let (lines, operands) = match self.random.u8(..12) {
            0 | 1 => (
                format!("{}\nstore &1, ptr addrspace(5) #1", self.private_word()?),
                self.operands::<2>(Type::I32, 1).into(),
            ),
            2 | 3 if self.has(Feature::Atomics) => return self.atomic_effect(),
            4 => self.block_operation()?,
            _ => {
                let ty = self.any_type();
                let value = self.expr(ty, 1);
                let value = self.storable(value);
                if self.has(Feature::Buffers) && self.one_in(3) {
                    return self.buffer_store(value);
                }
                let mut address = self.own_address(value.ty.bytes(), 1)?;
                address.operands.push(value);
                let (volatile, at) = (if self.one_in(12) { "volatile " } else { "" }, self.access_at(&address));
                (format!("{}\nstore {volatile}&2, {at}", address.lines), address.operands)
            }
        };
        Some(Expr::code(Type::VOID, lines, operands))
    }

    fn block_operation(&mut self) -> Option<(String, Vec<Expr>)> {
        let bytes = self.random.u32(1..=REGION_BYTES);
        let Address { lines, mut operands, space, ty, align, .. } = self.own_address(bytes, 1)?;
        let (to, is_fat) = (format!("{ty} align {align} #2"), space == FAT);
        operands.push(self.expr(Type::I32, 0));
        let size = if self.one_in(3) { "#3".into() } else { bytes.to_string() };
        let call = match self.writable_space() {
            // LLVM has no `memmove` on fat pointers.
            Some(space) if !is_fat && space != FAT && self.random.bool() => {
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
}
