//! Functions, and the ways to call them: directly, through a pointer, from themselves, and with structs.

use super::buffers::FAT;
use super::{Feature, Generator, Place, Sameness, Variable};
use crate::program::{Expr, Function, Passing, Statement, digit};
use ranchero_frontend::type_name;
use ranchero_ir::Type;
use std::fmt::Write;

/// An expression numbers its operands and its lines with one digit of base 36.
const MOST_ARGUMENTS: usize = 34;
const MOST_FIELDS: usize = 28;

impl Generator {
    pub(super) fn function(&mut self) -> Function {
        let wants_twin = self.has(Feature::IndirectCalls) && !self.is_kernel && !self.one_in(3);
        let mut function = match self.program.functions.last().filter(|_| wants_twin) {
            Some(last) => Function { is_twin: true, ..last.clone() },
            None => self.signature(),
        };
        self.budget = if self.is_kernel { self.pick(&[3, 6, 10, 16, 24, 40]) } else { self.random.u32(1..8) };
        function.body = self.opening(function.parameter_count);
        let mut recurs = self.has(Feature::Recursion) && !self.is_kernel && self.one_in(2);
        while self.budget > 0 {
            function.body.extend(self.statements());
            if self.one_in(2) && std::mem::take(&mut recurs) {
                let recursion = self.recursion(&function);
                function.body.extend(recursion);
            }
        }
        if self.is_kernel {
            function.body.extend(self.closing());
            self.choose_arguments(function.parameters());
        }
        function
    }

    /// Chooses the variables, and gives a function with no body.
    fn signature(&mut self) -> Function {
        let is_crowded = self.has(Feature::Pressure);
        let mut count = if is_crowded { self.random.usize(20..110) } else { self.random.usize(2..12) };
        let limit = if self.one_in(8) && !self.is_kernel { MOST_ARGUMENTS + 1 } else { 5 };
        let parameter_count = self.random.usize(..limit.min(count));
        count += usize::from(self.has(Feature::Loops)) * 2;
        self.variables.clear();
        for number in 0..count {
            let is_counter = self.has(Feature::Loops) && number + 2 >= count;
            let mut ty = if is_counter { Type::I32 } else { self.any_type() };
            if is_crowded && self.is_kernel && self.has(Feature::Bulk) && !is_counter && !self.one_in(8) {
                ty = Type::I32.vector(8);
            }
            let is_argument = self.is_kernel && number < parameter_count;
            if is_argument && !matches!(ty.element_bits(), 8 | 16 | 32 | 64) {
                ty = Type::I32;
            } else if !is_counter && !is_argument && self.one_in(8) {
                ty = self.writable_space().map_or(ty, |space| self.pointer(space));
            }
            let sameness = if self.one_in(3) { Sameness::Likely } else { Sameness::Any };
            self.variables.push(Variable { ty, sameness, is_counter });
        }
        let variables: Vec<Type> = self.variables.iter().map(|variable| variable.ty).collect();
        let result = Some(self.random.usize(..count)).filter(|&it| !self.is_kernel && !variables[it].is_pointer());
        let is_storable =
            |&ty: &Type| if ty.is_pointer() { ty.address_space() != FAT } else { self.whole_bytes(ty) == ty };
        let fits_memory = variables[..parameter_count].iter().all(is_storable);
        let passing = match self.has(Feature::Aggregates) && (1..=MOST_FIELDS).contains(&parameter_count) {
            true if self.is_kernel => Passing::Apart,
            true if fits_memory && self.one_in(2) => Passing::Memory,
            true => Passing::Struct,
            false => Passing::Apart,
        };
        let (linkage, attributes) = self.pick(&[
            ("", "noinline "),
            ("internal ", "noinline "),
            ("internal ", ""),
            ("internal ", "alwaysinline "),
        ]);
        let attributes = if self.is_kernel { "" } else { attributes };
        Function { variables, parameter_count, result, linkage, attributes, passing, is_twin: false, body: Vec::new() }
    }

    fn choose_arguments(&mut self, parameters: &[Type]) {
        for ty in [Type::I32; 2].iter().chain(parameters) {
            let lanes = (0..ty.lanes().next_power_of_two()).map(|_| self.scalar_bits(ty.element()).to_le_bytes());
            let bytes = lanes.flat_map(|lane| lane.into_iter().take(ty.element().bytes() as usize)).collect();
            self.program.arguments.push(bytes);
        }
    }

    /// A call of an earlier function that gives `ty`; of any, if that is `void`.
    pub(super) fn call(&mut self, ty: Type) -> Option<Expr> {
        let count = self.program.functions.len();
        let index = (count > 0 && self.sameness == Sameness::Any).then(|| self.random.usize(..count))?;
        let callee = &self.program.functions[index];
        let fits = ty == Type::VOID || ty == callee.result_type();
        if !fits || (self.has(Feature::CrossLane) && !self.place.is_structured) || self.place.loop_depth > 1 {
            return None;
        }
        let callee = Function { body: Vec::new(), variables: callee.variables.clone(), ..*callee };
        Some(Expr { ty, ..self.call_of(&callee, index, 0) })
    }

    /// The low two bits of `%u1` count the levels that are left.
    fn recursion(&mut self, function: &Function) -> Option<Statement> {
        let (wish, place) = self.control(Type::I1);
        let condition = Expr::code(Type::I1, "and i32 %u1, 3\nicmp ne i32 #0, 0\nand &0, #1", [wish]);
        let outer = std::mem::replace(&mut self.place, Place { is_converged: false, ..place });
        self.sameness = Sameness::Any;
        let call = self.call_of(function, self.program.functions.len(), 1);
        self.place = outer;
        Some(Statement::If(condition, vec![Statement::Assign(function.result?, call)], Vec::new()))
    }

    fn call_of(&mut self, callee: &Function, index: usize, fuel_used: u32) -> Expr {
        let mut operands: Vec<Expr> = callee.parameters().iter().map(|&ty| self.expr(ty, 0)).collect();
        let (count, whole) = (operands.len(), callee.parameter_struct());
        let mut lines = vec![format!("sub i32 %u1, {fuel_used}")];
        let mut target = format!("@f{index}");
        if callee.is_twin && fuel_used == 0 && !self.one_in(4) {
            operands.push(self.control(Type::I1).0);
            self.sameness = Sameness::Any;
            lines.push(format!("select &{}, ptr @f{}, ptr {target}", digit(count), index - 1));
            target = "#1".into();
        }
        let (mut list, mut packed) = (String::new(), "poison".to_owned());
        for number in 0..count {
            if callee.passing == Passing::Apart {
                _ = write!(list, ", &{}", digit(number));
            } else {
                lines.push(format!("insertvalue {whole} {packed}, &{}, {number}", digit(number)));
                packed = format!("#{}", digit(lines.len() - 1));
            }
        }
        match callee.passing {
            Passing::Apart => {}
            Passing::Struct => list = format!(", {whole} {packed}"),
            Passing::Memory => {
                lines.push(format!("store {whole} {packed}, ptr addrspace(5) %passed{index}"));
                list = format!(", ptr addrspace(5) byval({whole}) %passed{index}");
            }
        }
        let (result, common) = (callee.passed_result(), "ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %u0, i32 #0");
        lines.push(format!("call {result} {target}({common}{list})"));
        if callee.wraps_result() {
            lines.push(format!("extractvalue {result} #{}, 1, 1", digit(lines.len() - 1)));
        }
        Expr::code(callee.result_type(), lines.join("\n"), operands)
    }

    /// Chooses between two structs, and takes a part of the chosen one.
    pub(super) fn aggregate(&mut self, ty: Type, depth: u32) -> Expr {
        let other = self.any_type();
        let pair = format!("[2 x {}]", type_name(ty));
        let whole = format!("{{ {}, {pair} }}", type_name(other));
        let [first, second, taken] = [(); 3].map(|()| self.random.u8(..2));
        let lines = format!(
            "insertvalue {whole} zeroinitializer, &0, 1, {first}\ninsertvalue {whole} #0, &1, 0
            insertvalue {whole} #1, &2, 1, {second}\nselect &3, {whole} #0, {whole} #2
            extractvalue {whole} #3, 1\nextractvalue {pair} #4, {taken}"
        );
        Expr::code(ty, lines, [self.expr(ty, depth), self.expr(other, 0), self.expr(ty, 0), self.expr(Type::I1, 1)])
    }
}
