//! Inline assembly. Each result of every piece is the exclusive or of its inputs, which is all that the interpreter knows.

use super::{Feature, Generator, Sameness};
use crate::program::Expr;
use ranchero_frontend::type_name;
use ranchero_ir::Type;

/// An even number of instructions of two words.
const TOO_MANY_FOR_A_BRANCH: usize = 16_400;

impl Generator {
    pub(super) fn assembly(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        if !self.has(Feature::Assembly) || self.sameness != Sameness::Any {
            return None;
        }
        let (name, effect) = (type_name(ty), self.pick(&["", "sideeffect "]));
        if ty != Type::I32 {
            let fits_registers = matches!(ty.element_bits(), 32 | 64) && ty.bits() <= 128;
            let lines = format!(r#"call {name} asm {effect}"", "=v,0"(&0)"#);
            return fits_registers.then(|| Expr::code(ty, lines, [self.expr(ty, depth)]));
        }
        let (vgpr, sgpr) = (self.random.u32(..12), 2 * self.random.u32(3..11));
        let (xor, copy_then_xor) = ("v_xor_b32 $0, $1, $2", r"v_mov_b32 $0, $1\0Av_xor_b32 $0, $2, $0");
        let (text, constraints, uniform_inputs) = match self.random.u8(..8) {
            0 if self.is_kernel && self.place.depth == 1 && self.one_in(10) => (
                r"v_xor_b32 $0, 0x1234, $0\0A".repeat(TOO_MANY_FOR_A_BRANCH) + "v_xor_b32 $0, $2, $0",
                "=&v,0,v".into(),
                0,
            ),
            0 => (xor.into(), "=v,v,v".into(), 0),
            1 => ("v_xor_b32 $0, $2, $0".into(), "=v,0,v".into(), 0),
            2 => (copy_then_xor.into(), "=&v,v,v".into(), 0),
            3 => (xor.into(), format!("={{v{}}},{{s{sgpr}}},{{v{vgpr}}}", self.random.u32(..12)), 1),
            4 => ("s_xor_b32 $0, $1, $2".into(), "=s,s,s,~{scc}".into(), 2),
            5 => (
                format!(r"{xor}\0Av_mov_b32 v{vgpr}, 0\0As_mov_b64 s[{sgpr}:{}], 0", sgpr + 1),
                format!("=v,v,v,~{{v{vgpr}}},~{{s[{sgpr}:{}]}}", sgpr + 1),
                0,
            ),
            6 => (format!(r"{xor}\0As_xor_b64 vcc, exec, -1"), "=v,s,v,~{vcc},~{scc},~{memory}".into(), 1),
            _ => (r"v_xor_b32 $0, $2, $3\0Av_xor_b32 $1, $2, $3".into(), "=&v,=v,v,v".into(), 0),
        };
        let operands = [0, 1].map(|index| if index < uniform_inputs { self.uniform(ty) } else { self.expr(ty, depth) });
        let has_two_results = constraints.contains(",=");
        let piece = format!(r#"asm {effect}"{text}", "{constraints}""#).replace('$', "$$").replace('&', "&&");
        let lines = match has_two_results {
            true => format!("call {{ i32, i32 }} {piece}(&0, &1)\nextractvalue {{ i32, i32 }} #0, {}", vgpr % 2),
            false => format!("call i32 {piece}(&0, &1)"),
        };
        Some(Expr::code(ty, lines, operands))
    }
}
