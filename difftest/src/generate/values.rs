//! Expressions of any type: leaves, selects, casts between kinds, and lanes of vectors.

use super::{Feature, Generator, Sameness};
use crate::program::{Expr, ExprKind};
use ranchero_frontend::type_name;
use ranchero_ir::Type;
use ranchero_ir::meaning::to_f64;

/// The text of a constant with `bits` in every lane.
pub fn splat(ty: Type, bits: u128) -> String {
    let element = ty.element();
    let text = match element {
        Type::F16 => format!("0xH{bits:04X}"),
        Type::BF16 => format!("0xR{bits:04X}"),
        _ if element.is_float() => format!("0x{:016X}", to_f64(element, bits as u64).to_bits()),
        _ => ((bits << (128 - element.bits())) as i128 >> (128 - element.bits())).to_string(),
    };
    if ty.is_vector() { format!("splat ({} {text})", type_name(element)) } else { text }
}

/// The name of the type of a comparison's result.
pub fn flags_name(ty: Type) -> String {
    type_name(ty.with_element(Type::I1))
}

impl Generator {
    pub(super) fn expr(&mut self, ty: Type, depth: u32) -> Expr {
        if ty.is_pointer() {
            return self.region(ty.address_space(), depth);
        }
        if depth == 0 {
            return self.leaf(ty);
        }
        let depth = self.random.u32(..depth).max(self.random.u32(..depth));
        loop {
            let made = match self.random.u8(..26) {
                0 | 1 => Some(self.select(ty, depth)),
                2 | 3 => self.load(ty),
                4 => self.atomic(ty),
                5 | 6 => self.cross_lane(ty, depth),
                7 | 8 => self.call(ty),
                9 => self.bitcast(ty, depth),
                10..=12 if self.has(Feature::Vectors) => self.lanes(ty, depth),
                13 if self.one_in(4) => Some(Expr::code(ty, "freeze &0", [self.expr(ty, depth)])),
                14 => self.assembly(ty, depth),
                15 => (self.has(Feature::Aggregates) && self.one_in(2)).then(|| self.aggregate(ty, depth)),
                _ if ty.is_float() => self.float(ty, depth),
                _ => self.integer(ty, depth),
            };
            if let Some(expr) = made {
                return expr;
            }
        }
    }

    /// A value that is the same in the whole group.
    pub(super) fn uniform(&mut self, ty: Type) -> Expr {
        let outer = std::mem::replace(&mut self.sameness, Sameness::Certain);
        let value = self.expr(ty, 1);
        self.sameness = outer;
        value
    }

    pub(super) fn operands<const N: usize>(&mut self, ty: Type, depth: u32) -> [Expr; N] {
        std::array::from_fn(|_| self.expr(ty, depth))
    }

    pub(super) fn constant(&mut self, ty: Type) -> Expr {
        if !ty.is_vector() || self.one_in(3) {
            return Expr::text(ty, splat(ty, self.scalar_bits(ty.element())));
        }
        let element = ty.element();
        let lanes: Vec<String> = (0..ty.lanes())
            .map(|_| format!("{} {}", type_name(element), splat(element, self.scalar_bits(element))))
            .collect();
        Expr::text(ty, format!("<{}>", lanes.join(", ")))
    }

    pub(super) fn variable(&mut self, accepts: impl Fn(Type) -> bool) -> Option<Expr> {
        let fits =
            |&number: &usize| self.variables[number].sameness <= self.sameness && accepts(self.variables[number].ty);
        let fitting: Vec<usize> = (0..self.variables.len()).filter(fits).collect();
        let number = (!fitting.is_empty()).then(|| self.pick(&fitting))?;
        Some(Expr { ty: self.variables[number].ty, kind: ExprKind::Variable(number) })
    }

    fn leaf(&mut self, ty: Type) -> Expr {
        match self.random.u8(..10) {
            0 | 1 => self.constant(ty),
            2 => self.first_value(ty),
            _ => self.variable(|other| other == ty).unwrap_or_else(|| self.first_value(ty)),
        }
    }

    /// A value that needs no variable.
    pub(super) fn first_value(&mut self, ty: Type) -> Expr {
        if ty.is_pointer() {
            return self.fixed_region(ty.address_space());
        }
        if ty == Type::I32 && self.one_in(2) {
            return self.seed();
        }
        let whole = self.whole_bytes(ty);
        let loaded = self.input_load(whole);
        if whole == ty { loaded } else { Expr::code(ty, format!("trunc &0 to {}", type_name(ty)), [loaded]) }
    }

    /// One of the `i32`s that every function has.
    pub(super) fn seed(&mut self) -> Expr {
        if self.has(Feature::Dispatch) && self.one_in(16) {
            let lines =
                "call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()\ngetelementptr i8, ptr addrspace(4) #0, i32 4
                load i32, ptr addrspace(4) #1, align 4";
            return Expr::code(Type::I32, lines, []);
        }
        let names = ["%u0", "%u1", "%group", "%item", "%item", "%item", "%id", "%id"];
        Expr::text(Type::I32, self.pick(&names[..if self.sameness == Sameness::Any { 8 } else { 3 }]))
    }

    /// The type in which one of `ty` lies in memory with no bit left open.
    pub(super) fn whole_bytes(&self, ty: Type) -> Type {
        let bits = ty.element_bits().next_multiple_of(8);
        if ty.is_float() {
            ty
        } else {
            ty.with_element(Type::int(if ty.is_vector() { bits.next_power_of_two() } else { bits }))
        }
    }

    /// The same value, such that all of its bytes are defined: a NaN's are not.
    pub(super) fn storable(&mut self, value: Expr) -> Expr {
        let (ty, whole) = (value.ty, self.whole_bytes(value.ty));
        if ty.is_float() && self.one_in(2) {
            let lines =
                format!("fcmp uno &0, $0\nselect {} #0, {} {}, &0", flags_name(ty), type_name(ty), splat(ty, 0));
            return Expr::code(ty, lines, [value]);
        }
        let extension = self.pick(&["zext", "sext"]);
        if whole == ty { value } else { Expr::code(whole, format!("{extension} &0 to {}", type_name(whole)), [value]) }
    }

    fn select(&mut self, ty: Type, depth: u32) -> Expr {
        let condition = if self.random.bool() { ty.with_element(Type::I1) } else { Type::I1 };
        let operands = [self.expr(condition, depth.max(1)), self.expr(ty, depth), self.expr(ty, depth)];
        Expr::code(ty, "select &0, &1, &2", operands)
    }

    fn bitcast(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        let has_vectors = self.has(Feature::Vectors);
        let fits = |other: Type| {
            other.bits() == ty.bits()
                || (has_vectors && ty.bits().is_multiple_of(other.bits()) && ty.bits() / other.bits() <= 16)
        };
        let element = self.scalar_type(fits)?;
        let from = if element.bits() == ty.bits() { element } else { element.vector(ty.bits() / element.bits()) };
        // Random bits are too often a denormal.
        if from == ty || self.is_flushed(ty) {
            return None;
        }
        let mut operand = self.expr(from, depth);
        if from.is_float() {
            operand = self.storable(operand);
        }
        Some(Expr::code(ty, format!("bitcast &0 to {}", type_name(ty)), [operand]))
    }

    fn lane_index(&mut self, lanes: u32, depth: u32) -> Expr {
        if self.one_in(3) {
            return Expr::code(Type::I32, format!("urem &0, {lanes}"), [self.expr(Type::I32, depth)]);
        }
        Expr::text(Type::I32, self.random.u32(..lanes).to_string())
    }

    fn lanes(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        let element = ty.element();
        let known = self.variable(|other| other.is_vector() && other.element() == element).map(|vector| vector.ty);
        let other = known.unwrap_or(element.vector(self.random.u32(2..5)));
        if other.bits() > self.most_bits {
            return None;
        }
        Some(match (ty.is_vector(), self.random.u8(..6)) {
            (false, 0) if ty.is_int() => {
                let name = self.pick(&["add", "mul", "and", "or", "xor", "umin", "smax"]);
                Expr::code(
                    ty,
                    format!("call {} @llvm.vector.reduce.{name}(&0)", type_name(ty)),
                    [self.expr(other, depth)],
                )
            }
            (false, _) => Expr::code(
                ty,
                "extractelement &0, &1",
                [self.expr(other, depth), self.lane_index(other.lanes(), depth)],
            ),
            (true, 0..=2) => {
                let operands = [self.expr(ty, depth), self.expr(element, depth), self.lane_index(ty.lanes(), depth)];
                Expr::code(ty, "insertelement &0, &1, &2", operands)
            }
            (true, 3) => {
                let (name, mask) = (type_name(ty), type_name(ty.with_element(Type::I32)));
                let lines = format!(
                    "insertelement {name} poison, &0, i64 0\nshufflevector {name} #0, {name} poison, {mask} zeroinitializer"
                );
                Expr::code(ty, lines, [self.expr(element, depth)])
            }
            (true, _) => {
                let mask: Vec<String> =
                    (0..ty.lanes()).map(|_| format!("i32 {}", self.random.u32(..2 * other.lanes()))).collect();
                Expr::code(
                    ty,
                    format!("shufflevector &0, &1, <{} x i32> <{}>", ty.lanes(), mask.join(", ")),
                    self.operands::<2>(other, depth),
                )
            }
        })
    }

    /// Another type of the same shape, which is not too large.
    pub(super) fn sibling(&mut self, ty: Type, accepts: impl Fn(Type) -> bool) -> Option<Type> {
        let most = self.most_bits / ty.lanes();
        self.scalar_type(|other| accepts(other) && other.bits() <= most).map(|other| ty.with_element(other))
    }
}
