//! Integer expressions, with the idioms that the rules look for.

use super::values::{flags_name, splat};
use super::{Feature, Generator};
use crate::program::Expr;
use ranchero_frontend::type_name;
use ranchero_ir::Type;

impl Generator {
    pub(super) fn integer(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        if ty.element() == Type::I1 && !self.one_in(8) {
            return self.condition(ty, depth);
        }
        let (name, bits) = (type_name(ty), ty.element_bits());
        let lines = match self.random.u8(..29) {
            0..=6 => format!("{} &0, $1", self.pick(&["add", "add", "sub", "mul", "and", "or", "xor"])),
            7 => {
                let op = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
                return Some(Expr::code(ty, format!("{op} &0, $1"), [self.expr(ty, depth), self.constant(ty)]));
            }
            8..=10 => return self.integer_conversion(ty, depth),
            11 => format!(
                "call {name} @llvm.{}(&0, &1)",
                self.pick(&["umin", "umax", "smin", "smax", "uadd.sat", "sadd.sat", "usub.sat", "ssub.sat"])
            ),
            _ if bits == 1 => return None,
            12 | 13 => {
                let amount = splat(ty, self.shift_amount(bits).into());
                return Some(Expr::code(
                    ty,
                    format!("{} &0, {amount}", self.pick(&["shl", "lshr", "ashr"])),
                    [self.expr(ty, depth)],
                ));
            }
            14 => format!("urem &1, {}\n{} &0, #0", splat(ty, bits.into()), self.pick(&["shl", "lshr", "ashr"])),
            15 if bits.is_power_of_two() => {
                format!("and &1, {}\n{} &0, #0", splat(ty, (bits - 1).into()), self.pick(&["shl", "lshr", "ashr"]))
            }
            16 | 17 | 26 if self.has(Feature::Division) && bits > 2 => return Some(self.division(ty, depth)),
            18 => {
                let call = self.pick(&[
                    "ctpop(&0)",
                    "ctlz(&0, i1 false)",
                    "cttz(&0, i1 false)",
                    "abs(&0, i1 false)",
                    "bitreverse(&0)",
                    "bswap(&0)",
                ]);
                let is_valid = !call.starts_with("bswap") || bits.is_multiple_of(16);
                return is_valid.then(|| Expr::code(ty, format!("call {name} @llvm.{call}"), [self.expr(ty, depth)]));
            }
            19 => {
                let (op, low) = (self.pick(&["fshl", "fshr"]), self.pick(&["&0", "&1"]));
                let amount = if self.random.bool() { self.constant(ty) } else { self.expr(ty, 0) };
                let [first, second] = self.operands(ty, depth);
                return Some(Expr::code(ty, format!("call {name} @llvm.{op}(&0, {low}, &2)"), [first, second, amount]));
            }
            20 | 21 => {
                let op = self.pick(&["add", "sub", "mul", "mul", "and", "or"]);
                let operands = [self.narrowed(ty, depth), self.narrowed(ty, depth), self.expr(ty, depth)];
                return Some(Expr::code(ty, format!("{op} &0, $1\nadd {name} #0, $2"), operands));
            }
            22 => self.promise(ty),
            23 | 24 if ty == Type::I32 && self.has(Feature::Intrinsics) => return Some(self.intrinsic(depth)),
            25 if self.one_in(2) => format!("call {name} @llvm.{}cmp(&0, &1)", self.pick(&["u", "s"])),
            25 => format!(
                "urem &1, {}\ncall {name} @llvm.{}shl.sat(&0, {name} #0)",
                splat(ty, bits.into()),
                self.pick(&["u", "s"])
            ),
            _ => return self.idiom(ty, depth),
        };
        Some(Expr::code(ty, lines, self.operands::<2>(ty, depth)))
    }

    fn intrinsic(&mut self, depth: u32) -> Expr {
        let call = match self.random.u8(..4) {
            0 => format!("{}bfe(&0, i32 #0, i32 #1)", self.pick(&["u", "s"])),
            1 => format!("{}24(&0, &1)", self.pick(&["mul.u", "mul.i", "mulhi.u", "mulhi.i"])),
            2 if self.has(Feature::LaneMoves) => "perm(&0, &1, i32 #2)".into(),
            _ => format!(
                "{}(&0, &1, &2)",
                self.pick(&["alignbyte", "lerp", "sad.u8", "sad.hi.u8", "sad.u16", "msad.u8"])
            ),
        };
        let lines = format!("and &1, 31\nand &2, 31\nand &2, {}\ncall i32 @llvm.amdgcn.{call}", 0x0f0f_0f0f);
        Expr::code(Type::I32, lines, self.operands::<3>(Type::I32, depth))
    }

    fn shift_amount(&mut self, bits: u32) -> u32 {
        if self.random.bool() { self.pick(&[1, 2, 8, 16, 24, 31, 32, 63]) % bits } else { self.random.u32(..bits) }
    }

    /// A value of which it is known that it fits fewer bits, often about the 24 of the fast multiplier.
    fn narrowed(&mut self, ty: Type, depth: u32) -> Expr {
        let bits = ty.element_bits();
        let kept = self.pick(&[1, 7, 8, 15, 16, 22, 23, 24, 24, 25, 31, 32, 32, 33]).min(bits - 1);
        let dropped = splat(ty, (bits - kept).into());
        let lines = match self.random.u8(..4) {
            0 => format!("and &0, {}", splat(ty, (1 << kept) - 1)),
            1 => format!("lshr &0, {dropped}"),
            2 => format!("ashr &0, {dropped}"),
            _ => format!("shl &0, {dropped}\nashr exact {} #0, {dropped}", type_name(ty)),
        };
        Expr::code(ty, lines, [self.expr(ty, depth)])
    }

    fn division(&mut self, ty: Type, depth: u32) -> Expr {
        let (op, name) = (self.pick(&["udiv", "urem", "sdiv", "srem"]), type_name(ty));
        let is_narrow = self.one_in(3);
        let [left, right] =
            if is_narrow { [self.narrowed(ty, depth), self.narrowed(ty, depth)] } else { self.operands(ty, depth) };
        let divisor = self.scalar_bits(ty.element());
        if self.random.bool() && divisor != 0 && divisor.count_ones() < ty.element_bits() {
            // A reciprocal that is slightly off shows just below the greatest multiples of the divisor.
            let greatest = u128::MAX >> (128 - ty.element_bits() + u32::from(op.starts_with('s')));
            let [top, divisor] = [greatest / divisor * divisor, divisor].map(|bits| splat(ty, bits));
            let near_top = format!("and &0, {}\nsub {name} {top}, #0\n{op} {name} #1, {divisor}", splat(ty, 3));
            return Expr::code(ty, if self.one_in(2) { near_top } else { format!("{op} &0, {divisor}") }, [left]);
        }
        let [one, two, three] = [1, 2, 3].map(|bits| splat(ty, bits));
        let lines = format!(
            "add &1, {one}\nicmp ult {name} #0, {two}\nselect {} #1, {name} {three}, &1\n{op} &0, #2",
            flags_name(ty)
        );
        Expr::code(ty, lines, [left, right])
    }

    /// An operation with flags, and operands that keep their promise.
    fn promise(&mut self, ty: Type) -> String {
        let (name, bits) = (type_name(ty), ty.element_bits());
        let (half, mask) = (splat(ty, (bits / 2 + 1).min(bits - 1).into()), self.scalar_bits(ty.element()));
        match self.random.u8(..6) {
            4 if bits > 5 => {
                let factor = splat(ty, self.pick(&[2, 3, 4, 6, 7, 12]));
                format!("ashr &0, {}\nmul nsw {name} #0, {factor}\nsdiv exact {name} #1, {factor}", splat(ty, 4))
            }
            5 => format!("lshr &0, {half}\nshl nuw {name} #0, {half}\nadd {name} #1, $1"),
            0 if bits > 3 => {
                format!("lshr &0, {half}\nlshr &1, {half}\n{} nuw nsw {name} #0, #1", self.pick(&["add", "mul"]))
            }
            1 if bits > 3 => {
                format!("ashr &0, {half}\nashr &1, {half}\n{} nsw {name} #0, #1", self.pick(&["add", "sub", "mul"]))
            }
            2 => format!("and &0, {}\nand &1, {}\nor disjoint {name} #0, #1", splat(ty, mask), splat(ty, !mask)),
            // The sum is poison where it wraps, but is not chosen there.
            _ => format!(
                "add nuw &0, $1\nxor &0, {}\nicmp ugt &1, #1\nselect {} #2, &1, {name} #0",
                splat(ty, u128::MAX),
                flags_name(ty)
            ),
        }
    }

    fn idiom(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        let (name, bits, flags) = (type_name(ty), ty.element_bits(), flags_name(ty));
        let (shift, ones) = (splat(ty, self.shift_amount(bits).into()), splat(ty, u128::MAX));
        let (mask, sign) = (splat(ty, (1 << self.shift_amount(bits)) - 1), self.pick(&["u", "s"]));
        let [low, high] = [(); 2].map(|()| splat(ty, self.scalar_bits(ty.element())));
        let lines = match self.random.u8(..14) {
            0 => format!("lshr &0, {shift}\nand {name} #0, {mask}"),
            1 => format!(
                "shl &0, {shift}\n{} {name} #0, {}",
                self.pick(&["ashr", "lshr"]),
                splat(ty, self.shift_amount(bits).into())
            ),
            2 => format!("xor &0, {ones}\nand &0, $1\nand {name} #0, $2\nor {name} #1, #2"),
            3 => format!("xor &1, $2\nand &0, #0\nxor {name} #1, $2"),
            4 => format!("shl &0, {shift}\n{} {name} #0, $1", self.pick(&["add", "or"])),
            5 => format!(
                "call {name} @llvm.{sign}max(&0, {name} {low})\ncall {name} @llvm.{sign}min({name} #0, {name} {high})"
            ),
            6 => format!(
                "call {name} @llvm.{sign}min(&0, &1)\ncall {name} @llvm.{sign}{}({name} #0, &2)",
                self.pick(&["min", "max"])
            ),
            7 if bits <= 64 && ty.bits() <= 128 => {
                let (wide, extension) = (ty.with_element(Type::int(2 * bits)), self.pick(&["zext", "sext"]));
                let (wide, by) = (type_name(wide), splat(wide, bits.into()));
                format!(
                    "{extension} &0 to {wide}\n{extension} &1 to {wide}\nmul {wide} #0, #1\nlshr {wide} #2, {by}\ntrunc {wide} #3 to {name}"
                )
            }
            8 => format!(
                "icmp {} &0, $1\n{} {flags} #0 to {name}\n{} &2, #1",
                self.predicate(),
                self.pick(&["zext", "sext"]),
                self.pick(&["add", "sub", "and"])
            ),
            9 => format!("icmp {} &0, $1\nselect {flags} #0, &0, &1", self.predicate()),
            10 => format!(
                "call {name} @llvm.{}(&0, i1 true)\nicmp eq &0, zeroinitializer\nselect {flags} #1, {name} {ones}, {name} #0",
                self.pick(&["ctlz", "cttz"])
            ),
            11 => format!("xor &0, {ones}\n{} {name} #0, $1", self.pick(&["and", "or", "xor", "add"])),
            12 => format!("and &0, {mask}\nshl &1, {shift}\nor {name} #0, #1"),
            13 => {
                let [one, step] = [1, self.pick(&[2, 3, 5, u128::MAX])].map(|bits| splat(ty, bits));
                let products =
                    format!("mul &0, $1\nadd &0, {one}\nmul {name} #1, $1\nadd &0, {step}\nmul {name} #3, $1");
                format!("{products}\nxor {name} #0, #2\nxor {name} #5, #4")
            }
            _ => return None,
        };
        let count = if lines.contains("$2") || lines.contains("&2") {
            3
        } else {
            1 + usize::from(lines.contains("$1") || lines.contains("&1"))
        };
        Some(Expr::code(ty, lines, (0..count).map(|_| self.expr(ty, depth)).collect::<Vec<_>>()))
    }

    fn predicate(&mut self) -> &'static str {
        self.pick(&["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"])
    }

    fn condition(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        let (from, name) = (self.sibling(ty, |_| true)?, type_name(ty));
        let lines = match self.random.u8(..12) {
            0 if from.is_float() => {
                return Some(Expr::code(
                    ty,
                    format!("call {name} @llvm.is.fpclass(&0, i32 {})", self.class_mask()),
                    [self.expr(from, depth)],
                ));
            }
            _ if from.is_float() => {
                let predicates =
                    ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];
                format!("fcmp {} &0, $1", self.pick(&predicates))
            }
            1..=10 if from == ty => format!("{} &0, $1", self.pick(&["and", "or", "xor"])),
            1 if from != ty => {
                let (op, pair) = (
                    self.pick(&["uadd", "sadd", "usub", "ssub", "umul", "smul"]),
                    format!("{{ {}, {name} }}", type_name(from)),
                );
                format!("call {pair} @llvm.{op}.with.overflow(&0, &1)\nextractvalue {pair} #0, 1")
            }
            _ => format!("icmp {} &0, $1", self.predicate()),
        };
        Some(Expr::code(ty, lines, self.operands::<2>(from, depth)))
    }

    fn integer_conversion(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        let from = self.sibling(ty, |other| other != ty.element())?;
        if from.is_float() {
            return self.float_to_integer(from, ty, depth);
        }
        let op = if from.bits() > ty.bits() { "trunc" } else { self.pick(&["zext", "sext"]) };
        Some(Expr::code(ty, format!("{op} &0 to {}", type_name(ty)), [self.expr(from, depth)]))
    }
}
