//! Float expressions that have one exact result. Those with freedom in their rounding get operands that need none.

use super::values::{flags_name, splat};
use super::{Feature, Generator};
use crate::program::Expr;
use ranchero_frontend::type_name;
use ranchero_ir::Type;
use ranchero_ir::meaning::from_f64;

fn number(ty: Type, value: f64) -> String {
    splat(ty, from_f64(ty.element(), value).into())
}

impl Generator {
    pub(super) fn float(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        let name = type_name(ty);
        let (lines, count) = match self.random.u8(..24) {
            0..=5 => (format!("{} &0, $1", self.pick(&["fadd", "fsub", "fmul"])), 2),
            6 => ("fneg &0".into(), 1),
            7 => (format!("call {name} @llvm.fabs(&0)"), 1),
            8 => (
                format!(
                    "call {name} @llvm.{}(&0)",
                    self.pick(&["floor", "ceil", "trunc", "rint", "round", "roundeven", "canonicalize"])
                ),
                1,
            ),
            9 => (format!("call {name} @llvm.fma(&0, &1, &2)"), 3),
            10 => (format!("fmul &0, $1\n{} {name} #0, $2", self.pick(&["fadd", "fsub"])), 3),
            11 => (
                format!(
                    "call {name} @llvm.{}(&0, &1)",
                    self.pick(&["minnum", "maxnum", "minnum", "maxnum", "minimum", "maximum"])
                ),
                2,
            ),
            12 => (format!("call {name} @llvm.copysign(&0, &1)"), 2),
            13 if self.has(Feature::Division) => ("fdiv &0, $1".into(), 2),
            14 if self.has(Feature::Division) => {
                (format!("call {name} @llvm.fabs(&0)\ncall {name} @llvm.sqrt({name} #0)"), 1)
            }
            15 => {
                let (low, high) = self.pick(&[(0.0, 1.0), (0.0, 1.0), (-1.0, 1.0), (0.5, 4.0), (2.0, 1.0)]);
                let (low, high) = (number(ty, low), number(ty, high));
                (
                    format!(
                        "call {name} @llvm.maxnum(&0, {name} {low})\ncall {name} @llvm.minnum({name} #0, {name} {high})"
                    ),
                    1,
                )
            }
            16 => (format!("fmul &0, {}", number(ty, self.pick(&[2.0, 4.0, 0.5, -1.0, 1.0, 0.0]))), 1),
            17 => (
                format!(
                    "fcmp {} &0, $1\nselect {} #0, &0, &1",
                    self.pick(&["olt", "ogt", "ule", "uge", "ole", "ugt"]),
                    flags_name(ty)
                ),
                2,
            ),
            18 => return Some(self.loose_arithmetic(ty, depth)),
            19 if self.one_in(2) => {
                let exponents = ty.with_element(Type::I32);
                let lines = format!(
                    "srem &1, {}\ncall {name} @llvm.ldexp(&0, {} #0)",
                    splat(exponents, 20),
                    type_name(exponents)
                );
                return Some(Expr::code(ty, lines, [self.expr(ty, depth), self.expr(exponents, depth)]));
            }
            20 if self.has(Feature::Division) && self.one_in(3) => ("frem &0, $1".into(), 2),
            20 if ty == Type::F32 && self.has(Feature::Intrinsics) => {
                ("call float @llvm.amdgcn.fmed3(&0, &1, &2)".into(), 3)
            }
            21 => {
                let exponents = type_name(ty.with_element(Type::I32));
                let pair = format!("{{ {name}, {exponents} }}");
                let parts =
                    format!("call {pair} @llvm.frexp(&0)\nextractvalue {pair} #0, 0\nextractvalue {pair} #0, 1");
                (format!("{parts}\nsitofp {exponents} #2 to {name}\nfadd {name} #1, #3"), 1)
            }
            _ => return self.float_conversion(ty, depth),
        };
        Some(Expr::code(ty, lines, (0..count).map(|_| self.expr(ty, depth)).collect::<Vec<_>>()))
    }

    /// Small whole numbers, whose sums and products are exact in any order, fused or not.
    fn loose_arithmetic(&mut self, ty: Type, depth: u32) -> Expr {
        let (name, integers) = (type_name(ty), ty.with_element(Type::I32));
        let small = |_| {
            let lines = format!("srem &0, {}\nsitofp {} #0 to {name}", splat(integers, 12), type_name(integers));
            self.expr(integers, depth).wrapped(ty, lines)
        };
        let operands: [Expr; 3] = std::array::from_fn(small);
        let flags = self.pick(&["contract", "fast", "contract nnan ninf", "reassoc nsz", "nsz contract"]);
        let lines = match self.random.u8(..4) {
            0 => format!("call {name} @llvm.fmuladd(&0, &1, &2)"),
            1 => format!("fmul {flags} &0, $1\nfadd {flags} {name} #0, $2"),
            2 => format!("fmul {flags} &0, $1\nfsub {flags} &2, #0"),
            _ => format!("fsub {flags} &0, $1\nfmul {flags} {name} #0, $2"),
        };
        // The sum makes a zero's sign certain.
        Expr::code(ty, lines, operands).wrapped(ty, format!("fadd &0, {}", number(ty, 0.25)))
    }

    fn float_conversion(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        let from = self.sibling(ty, |other| other.is_int() || other.bits() != ty.element_bits())?;
        let op = match from.is_int() {
            true => self.pick(&["uitofp", "sitofp"]),
            false if from.bits() > ty.bits() => "fptrunc",
            false => "fpext",
        };
        Some(Expr::code(ty, format!("{op} &0 to {}", type_name(ty)), [self.expr(from, depth)]))
    }

    pub(super) fn float_to_integer(&mut self, from: Type, ty: Type, depth: u32) -> Option<Expr> {
        let (name, float, op) = (type_name(ty), type_name(from), self.pick(&["fptosi", "fptoui"]));
        let lines = if self.one_in(4) {
            format!("call {name} @llvm.{op}.sat(&0)")
        } else {
            // The conversion is poison out of range, but is not chosen there.
            let limit = number(from, 2f64.powi(ty.element_bits() as i32 - i32::from(op == "fptosi")));
            let operand = if op == "fptosi" { "$0" } else { "#0" };
            let choice = format!("select {} #1, {name} #2, {name} zeroinitializer", flags_name(ty));
            format!(
                "call {float} @llvm.fabs(&0)\nfcmp olt {float} #0, {limit}\n{op} {float} {operand} to {name}\n{choice}"
            )
        };
        (ty.element_bits() > 1).then(|| Expr::code(ty, lines, [self.expr(from, depth)]))
    }

    /// Both kinds of NaN are in it or neither, since arithmetic need not keep them apart.
    pub(super) fn class_mask(&mut self) -> u32 {
        self.random.u32(..256) << 2 | self.pick(&[0, 3])
    }
}

impl Expr {
    fn wrapped(self, ty: Type, lines: String) -> Expr {
        Expr::code(ty, lines, [self])
    }
}
