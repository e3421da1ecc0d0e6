//! Operations across the lanes of a wave, which read only lanes that are active.

use super::{Feature, Generator, Sameness};
use crate::program::Expr;
use ranchero_frontend::type_name;
use ranchero_ir::Type;

impl Generator {
    pub(super) fn cross_lane(&mut self, ty: Type, depth: u32) -> Option<Expr> {
        if !self.has(Feature::CrossLane) || !self.place.is_structured || self.sameness == Sameness::Certain {
            return None;
        }
        let (outer, name) = (std::mem::replace(&mut self.sameness, Sameness::Any), type_name(ty));
        let is_full = self.place.is_converged && self.program.group_size().is_multiple_of(64);
        let is_movable = matches!(ty, Type::I32 | Type::F32 | Type::I64 | Type::I16 | Type::F16 | Type::V2I16);
        let ballot = "call i64 @llvm.amdgcn.ballot(&0)";
        let made = match (ty, self.random.u8(..12)) {
            (Type::I64, 0..=3) => Some((ballot.into(), vec![self.expr(Type::I1, depth + 1)])),
            (Type::I1, 0..=2) => Some((
                "zext &0 to i64\nmul i64 #0, 4294967311\ncall i1 @llvm.amdgcn.inverse.ballot(i64 #1)".into(),
                vec![self.uniform(Type::I32)],
            )),
            (Type::I1, _) => {
                Some((format!("{ballot}\nicmp {} i64 #0, 0", self.pick(&["eq", "ne"])), vec![self.expr(ty, depth + 1)]))
            }
            (Type::I32, 0) => Some((
                format!("{ballot}\ncall i64 @llvm.ctpop(i64 #0)\ntrunc i64 #1 to i32"),
                vec![self.expr(Type::I1, depth + 1)],
            )),
            (Type::I32, 1) => {
                let halves = "trunc i64 #0 to i32\nlshr i64 #0, 32\ntrunc i64 #2 to i32";
                let count =
                    "call i32 @llvm.amdgcn.mbcnt.lo(i32 #1, i32 0)\ncall i32 @llvm.amdgcn.mbcnt.hi(i32 #3, i32 #4)";
                Some((format!("{ballot}\n{halves}\n{count}"), vec![self.expr(Type::I1, depth + 1)]))
            }
            (Type::I32, 2) if is_full => Some((
                format!("call i32 @llvm.amdgcn.ds.swizzle(&0, i32 {})", self.random.u32(..0x8100)),
                vec![self.expr(ty, depth)],
            )),
            (Type::I32, 3) if is_full && self.has(Feature::LaneMoves) => Some((
                "shl &0, 2\nand i32 #0, 252\ncall i32 @llvm.amdgcn.ds.bpermute(i32 #1, &1)".into(),
                self.operands::<2>(ty, depth).into(),
            )),
            (Type::I32, 4 | 5) if is_full && self.has(Feature::LaneMoves) => Some(self.data_parallel(depth)),
            (_, 6) if is_movable => {
                let last = "call i64 @llvm.amdgcn.ballot(i1 true)\ncall i64 @llvm.ctlz(i64 #0, i1 true)\ntrunc i64 #1 to i32\nxor i32 #2, 63";
                Some((format!("{last}\ncall {name} @llvm.amdgcn.readlane(&0, i32 #3)"), vec![self.expr(ty, depth)]))
            }
            (_, 7 | 8) if is_movable => {
                Some((format!("call {name} @llvm.amdgcn.readfirstlane(&0)"), vec![self.expr(ty, depth)]))
            }
            (_, 9) if is_movable => Some((
                format!("and &1, 63\ncall {name} @llvm.amdgcn.writelane(&0, i32 #0, &2)"),
                vec![self.uniform(ty), self.uniform(Type::I32), self.expr(ty, depth)],
            )),
            (Type::I32, 10 | 11) if self.has(Feature::WholeWave) && self.has(Feature::LaneMoves) => {
                Some((self.whole_wave_scan(), vec![self.expr(ty, depth)]))
            }
            _ => None,
        };
        self.sameness = outer;
        made.map(|(lines, operands): (String, _)| Expr::code(ty, lines, operands))
    }

    /// Steps of a scan over all 64 lanes, in which the inactive ones take part with a constant.
    fn whole_wave_scan(&mut self) -> String {
        let mut lines = format!("call i32 @llvm.amdgcn.set.inactive(&0, i32 {})", self.random.u8(..3));
        let steps = self.random.u32(1..4);
        for last in (0..steps).map(|step| 2 * step) {
            let control = self.pick(&[0x111, 0x112, 0x114, 0x128, 0x138, 0x140]);
            lines += &format!(
                "\ncall i32 @llvm.amdgcn.update.dpp(i32 0, i32 #{last}, i32 {control}, i32 15, i32 15, i1 false)\nadd i32 #{last}, #{}",
                last + 1
            );
        }
        lines + &format!("\ncall i32 @llvm.amdgcn.strict.wwm(i32 #{})", 2 * steps)
    }

    fn data_parallel(&mut self, depth: u32) -> (String, Vec<Expr>) {
        let control = match self.random.u8(..3) {
            0 => self.random.u32(..0x100),
            1 => self.pick(&[0x100, 0x110, 0x120]) + self.random.u32(1..16),
            _ => self.pick(&[0x130, 0x134, 0x138, 0x13c, 0x140, 0x141]),
        };
        let [rows, banks] = [(); 2].map(|()| if self.one_in(3) { self.random.u32(..16) } else { 15 });
        let (bound, old) = (self.random.bool(), self.pick(&["&0", "i32 0"]));
        let moved =
            format!("call i32 @llvm.amdgcn.update.dpp({old}, &1, i32 {control}, i32 {rows}, i32 {banks}, i1 {bound})");
        (
            format!("{moved}\n{} i32 #0, $0", self.pick(&["add", "or", "sub", "xor"])),
            self.operands::<2>(Type::I32, depth).into(),
        )
    }
}
