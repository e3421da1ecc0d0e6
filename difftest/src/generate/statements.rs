//! Statements, and how a function begins and ends.

use super::{Feature, Generator, Place, Sameness};
use crate::program::{Exit, Expr, ExprKind, REGION_BYTES, Statement, WebNode};
use ranchero_ir::Type;

impl Generator {
    /// Gives the regions of memory and the variables their first values.
    pub(super) fn opening(&mut self, parameter_count: usize) -> Vec<Statement> {
        let mut body = Vec::new();
        let mut fill = |name: &str, space: u8, bytes: u32| {
            let lines = format!(
                "call void @llvm.memcpy(ptr addrspace({space}) align 4 {name}, ptr addrspace(1) align 4 %in, i32 {bytes}, i1 false)"
            );
            body.push(Statement::Do(Expr::code(Type::VOID, lines, [])));
        };
        if self.has(Feature::PrivateMemory) {
            fill("%frame", 5, REGION_BYTES);
        }
        if self.has(Feature::LocalMemory) && self.is_kernel {
            fill("%local", 3, REGION_BYTES);
        }
        for word in (0..8).filter(|_| self.features.contains(&Feature::PrivateMemory)) {
            let lines = format!(
                "getelementptr inbounds [8 x i32], ptr addrspace(5) %words, i32 0, i32 {word}\nstore i32 {}, ptr addrspace(5) #0",
                word * 7
            );
            body.push(Statement::Do(Expr::code(Type::VOID, lines, [])));
        }
        for number in parameter_count..self.variables.len() {
            let variable = self.variables[number];
            if !variable.is_counter {
                self.sameness = variable.sameness;
                body.push(Statement::Assign(number, self.first_value(variable.ty)));
            }
        }
        body
    }

    /// Stores every variable, and the regions that the host cannot see, among the results.
    pub(super) fn closing(&mut self) -> Vec<Statement> {
        let variables = self.variables.iter().enumerate().filter(|(_, variable)| !variable.ty.is_pointer());
        let mut values: Vec<Expr> =
            variables.map(|(number, variable)| Expr { ty: variable.ty, kind: ExprKind::Variable(number) }).collect();
        for (feature, space, name, words) in [
            (Feature::LocalMemory, 3, "%local", 16),
            (Feature::PrivateMemory, 5, "%frame", 16),
            (Feature::PrivateMemory, 5, "%words", 8),
        ] {
            for _ in 0..if self.has(feature) { 4 } else { 0 } {
                let word = self.random.u32(..words);
                let lines = format!(
                    "getelementptr inbounds i32, ptr addrspace({space}) {name}, i32 {word}\nload i32, ptr addrspace({space}) #0"
                );
                values.push(Expr::code(Type::I32, lines, []));
            }
        }
        let mut body = Vec::new();
        for value in values {
            let stored = self.storable(value);
            let align = stored.ty.bytes().next_power_of_two().clamp(4, 16);
            let offset = self.program.result_bytes.next_multiple_of(align);
            self.program.result_bytes = offset + stored.ty.bytes();
            let lines = format!(
                "getelementptr inbounds i8, ptr addrspace(1) %results, i32 {offset}\nstore &0, ptr addrspace(1) #0, align {align}"
            );
            body.push(Statement::Do(Expr::code(Type::VOID, lines, [stored])));
        }
        self.program.result_bytes = self.program.result_bytes.next_multiple_of(16);
        body
    }

    pub(super) fn statements(&mut self) -> Vec<Statement> {
        let with_poison = (self.has(Feature::Poison) && self.one_in(12)).then(|| self.unchosen_poison());
        with_poison.flatten().unwrap_or_else(|| vec![self.statement()])
    }

    /// A variable is poison after one arm of a branch, and gets another value where that arm was taken.
    fn unchosen_poison(&mut self) -> Option<Vec<Statement>> {
        let Statement::Assign(number, value) = self.assignment(|generator, ty| Some(generator.expr(ty, 0)))? else {
            return None;
        };
        let (ty, other) = (value.ty, self.first_value(value.ty));
        let condition = Expr::code(Type::I1, "trunc &0 to i1", [self.seed()]);
        let poison = Expr::text(ty, self.pick(&["poison", "undef"]));
        let (kept, lost) = (Statement::Assign(number, value), Statement::Assign(number, poison));
        let operands = [condition.clone(), Expr { ty, kind: ExprKind::Variable(number) }, other];
        let mended = Statement::Assign(number, Expr::code(ty, "select &0, &1, &2", operands));
        Some(vec![Statement::If(condition, vec![kept], vec![lost]), mended])
    }

    fn statement(&mut self) -> Statement {
        self.budget = self.budget.saturating_sub(1);
        let can_nest = self.place.depth < 4 && self.budget > 0;
        loop {
            self.sameness = Sameness::Any;
            let statement = match self.random.u8(..26) {
                0..=3 if can_nest && self.has(Feature::Branches) => Some(self.choice()),
                4 if can_nest && self.has(Feature::Branches) => Some(self.switch()),
                5..=7 if can_nest && self.has(Feature::Loops) && self.place.loop_depth < 3 => Some(self.repeat()),
                8 if can_nest && self.has(Feature::Irreducible) && self.place.loop_depth < 3 => Some(self.web()),
                9..=11 => self.leave(),
                12..=14 => self.memory_effect().map(Statement::Do),
                15 => self.call(Type::VOID).map(Statement::Do),
                16 => self.assignment(Self::exchange),
                17 => self.assignment(Self::run_of_accesses),
                18 if self.has(Feature::Poison) && self.one_in(3) => {
                    // No square leaves 2 when it is divided by 4.
                    let never = Expr::code(Type::I1, "mul &0, $0\nand i32 #0, 3\nicmp eq i32 #1, 2", [self.seed()]);
                    let exit = if self.program.is_r600 || self.random.bool() { Exit::Unreachable } else { Exit::Trap };
                    Some(Statement::Leave(never, exit, 0))
                }
                19..=25 => self.assignment(|generator, ty| {
                    let depth = generator.random.u32(1..4);
                    Some(generator.expr(ty, depth))
                }),
                _ => None,
            };
            if let Some(statement) = statement {
                return statement;
            }
        }
    }

    fn assignment(&mut self, make: impl FnOnce(&mut Self, Type) -> Option<Expr>) -> Option<Statement> {
        let number = self.random.usize(..self.variables.len());
        let variable = Some(self.variables[number]).filter(|variable| !variable.is_counter)?;
        self.sameness = variable.sameness;
        Some(Statement::Assign(number, make(self, variable.ty)?))
    }

    /// What decides a branch, and the place behind it.
    pub(super) fn control(&mut self, ty: Type) -> (Expr, Place) {
        self.sameness = self.pick(&[Sameness::Certain, Sameness::Likely, Sameness::Any, Sameness::Any]);
        let is_converged = self.place.is_converged && self.sameness == Sameness::Certain;
        let value = if ty == Type::I1 && !self.one_in(4) { self.even_condition() } else { self.expr(ty, 2) };
        (value, Place { depth: self.place.depth + 1, is_converged, ..self.place })
    }

    /// One that is true about as often as not.
    fn even_condition(&mut self) -> Expr {
        let (mask, predicate) = (self.pick(&[1, 2, 3, 4, 5]), self.pick(&["eq", "ne"]));
        Expr::code(Type::I1, format!("and i32 $0, {mask}\nicmp {predicate} i32 #0, 0"), [self.expr(Type::I32, 1)])
    }

    fn block(&mut self, place: Place, least: u32) -> Vec<Statement> {
        let outer = std::mem::replace(&mut self.place, place);
        let block =
            (0..self.random.u32(least..5).min(self.budget.max(least))).flat_map(|_| self.statements()).collect();
        self.place = outer;
        block
    }

    fn choice(&mut self) -> Statement {
        let (condition, place) = self.control(Type::I1);
        Statement::If(condition, self.block(place, 1), self.block(place, 0))
    }

    fn switch(&mut self) -> Statement {
        let ty = self.scalar_type(|ty| ty.is_int() && ty.bits() > 3).unwrap_or(Type::I32);
        let (selector, place) = self.control(ty);
        // Where one arm falls into the next, lanes may or may not meet there.
        let place = Place { is_structured: place.is_converged, ..place };
        let selector = Expr::code(ty, format!("and &0, {}", self.pick(&[3, 7])), [selector]);
        Statement::Switch(selector, (0..self.random.u8(2..7)).map(|_| self.block(place, 0)).collect())
    }

    fn repeat(&mut self) -> Statement {
        let (trips, place) = self.control(Type::I32);
        let must_stay = place.is_converged && self.one_in(2);
        let is_structured = must_stay || (place.is_structured && self.has(Feature::CrossLane));
        let place = Place {
            loop_depth: place.loop_depth + 1,
            is_converged: must_stay,
            is_structured,
            must_stay: must_stay || place.must_stay,
            ..place
        };
        let counter = self.variables.len() - self.random.usize(1..=2);
        Statement::Loop { counter, trips, tests_first: self.random.bool(), body: self.block(place, 1) }
    }

    fn leave(&mut self) -> Option<Statement> {
        let exit = self.pick(&[Exit::Break, Exit::Break, Exit::Continue, Exit::Repeat, Exit::Return]);
        let needs_company = self.has(Feature::CrossLane) || self.has(Feature::Barriers);
        let is_allowed = match exit {
            Exit::Return => self.place.depth > 0 && !(self.is_kernel && (needs_company || !self.one_in(4))),
            // With two back edges, it is not defined which trips of two lanes run together.
            Exit::Repeat => self.place.loop_depth > 0 && !self.has(Feature::CrossLane),
            _ => self.place.loop_depth > 0,
        };
        let depth = if self.one_in(3) { self.random.usize(..3) } else { 0 };
        (is_allowed && !self.place.must_stay).then(|| Statement::Leave(self.control(Type::I1).0, exit, depth))
    }

    fn web(&mut self) -> Statement {
        let (entry, place) = self.control(Type::I1);
        // Its nodes cannot leave the loops around it.
        let place = Place {
            loop_depth: place.loop_depth + 1,
            is_converged: false,
            is_structured: false,
            must_stay: true,
            ..place
        };
        let (count, outer) = (self.random.usize(2..6), std::mem::replace(&mut self.place, place));
        let node = |_| {
            let targets = [self.random.usize(..count), self.random.usize(..=count)];
            WebNode { body: self.block(place, 1), condition: self.control(Type::I1).0, targets }
        };
        let nodes = (0..count).map(node).collect();
        self.place = outer;
        Statement::Web(entry, nodes)
    }
}
