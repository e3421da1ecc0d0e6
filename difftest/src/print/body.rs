//! Prints the blocks of a function, putting its variables into SSA form. They stand in the order of the statements,
//! which is the order in which the interpreter lets diverged lanes catch up with each other.

use crate::program::{Exit, Expr, ExprKind, Function, MAX_TRIPS, Statement, WebNode};
use ranchero_frontend::type_name;
use ranchero_ir::Type;
use std::fmt::Write;

/// The value of each variable. Loops and webs add a counter of their own while they are open.
type Values = Vec<String>;

#[derive(Default)]
struct Block {
    incoming: Vec<(usize, Values)>,
    /// Each with the variable that it stands for.
    phis: Vec<(String, usize)>,
    code: String,
}

struct OpenLoop {
    header: usize,
    latch: usize,
    exit: usize,
    /// Where its counter is among the values.
    slot: usize,
    trips: String,
}

pub struct Printer<'p> {
    function: &'p Function,
    blocks: Vec<Block>,
    order: Vec<usize>,
    values: Values,
    loops: Vec<OpenLoop>,
    next_name: usize,
}

impl<'p> Printer<'p> {
    pub fn body(function: &'p Function) -> String {
        let start =
            |number| if number < function.parameter_count { format!("%p{number}") } else { "zeroinitializer".into() };
        let values = (0..function.variables.len()).map(start).collect();
        let mut printer = Printer {
            function,
            blocks: vec![Block::default()],
            order: vec![0],
            values,
            loops: Vec::new(),
            next_name: 0,
        };
        printer.statements(&function.body);
        printer.leave_function();
        let mut text = String::new();
        for &index in &printer.order {
            let block = &printer.blocks[index];
            if index != 0 {
                _ = writeln!(text, "b{index}:");
            }
            for (name, variable) in &block.phis {
                let ty = type_name(function.variables.get(*variable).copied().unwrap_or(Type::I32));
                let entries =
                    block.incoming.iter().map(|(from, values)| format!("[ {}, %b{from} ]", values[*variable]));
                _ = writeln!(text, "  {name} = phi {ty} {}", entries.collect::<Vec<_>>().join(", "));
            }
            text += &block.code;
        }
        text
    }

    fn name(&mut self) -> String {
        self.next_name += 1;
        format!("%v{}", self.next_name)
    }

    fn line(&mut self, line: &str) {
        _ = writeln!(self.blocks[self.order[self.order.len() - 1]].code, "  {line}");
    }

    fn define(&mut self, instruction: &str) -> String {
        let name = self.name();
        self.line(&format!("{name} = {instruction}"));
        name
    }

    fn new_block(&mut self) -> usize {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    fn end(&mut self, terminator: &str, targets: &[usize]) {
        self.line(terminator);
        for &target in targets {
            self.blocks[target].incoming.push((self.order[self.order.len() - 1], self.values.clone()));
        }
    }

    fn jump(&mut self, target: usize) {
        self.end(&format!("br label %b{target}"), &[target]);
    }

    fn branch(&mut self, condition: &str, then: usize, otherwise: usize) {
        self.end(&format!("br i1 {condition}, label %b{then}, label %b{otherwise}"), &[then, otherwise]);
    }

    /// Goes on in `block` with `count` values. One that `may_change` gets a phi, since edges are yet to come.
    fn enter(&mut self, block: usize, count: usize, may_change: &[bool]) {
        self.order.push(block);
        self.values.truncate(count);
        for variable in 0..count {
            let mut arriving = self.blocks[block].incoming.iter().map(|(_, values)| &values[variable]);
            let first = arriving.next().unwrap_or(&self.values[variable]).clone();
            self.values[variable] = if may_change.get(variable) == Some(&true) || arriving.any(|other| *other != first)
            {
                let name = self.name();
                self.blocks[block].phis.push((name.clone(), variable));
                name
            } else {
                first
            };
        }
    }

    fn go_on(&mut self, block: usize) {
        self.enter(block, self.values.len(), &[]);
    }

    fn leave_function(&mut self) {
        let Some(result) = self.function.result else { return self.line("ret void") };
        let (passed, mut value) = (self.function.passed_result(), self.values[result].clone());
        if self.function.wraps_result() {
            let ty = type_name(self.function.result_type());
            value = self.define(&format!("insertvalue {passed} poison, {ty} {value}, 1, 1"));
        }
        self.line(&format!("ret {passed} {value}"));
    }

    fn expr(&mut self, expr: &Expr) -> String {
        let (lines, operands) = match &expr.kind {
            ExprKind::Variable(variable) => return self.values[*variable].clone(),
            ExprKind::Text(text) => return text.clone(),
            ExprKind::Code(lines, operands) => (lines, operands),
        };
        let values: Vec<String> = operands.iter().map(|operand| self.expr(operand)).collect();
        let mut results: Vec<String> = Vec::new();
        for line in lines.lines() {
            let (mut text, mut chars) = (String::new(), line.trim_start().chars());
            while let Some(next) = chars.next() {
                if "$#&".contains(next) && chars.as_str().starts_with(next) {
                    text.extend(chars.next());
                    continue;
                }
                let mut number =
                    || chars.next().and_then(|digit| digit.to_digit(36)).expect("a number follows") as usize;
                match next {
                    '$' => text += &values[number()],
                    '#' => text += &results[number()],
                    '&' => {
                        let number = number();
                        _ = write!(text, "{} {}", type_name(operands[number].ty), values[number]);
                    }
                    _ => text.push(next),
                }
            }
            if ["store", "fence", "call void"].iter().any(|start| text.starts_with(start)) {
                self.line(&text);
                results.push(results.last().cloned().unwrap_or_default());
            } else {
                results.push(self.define(&text));
            }
        }
        results.pop().unwrap_or_default()
    }

    fn statements(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(variable, expr) => self.values[*variable] = self.expr(expr),
            Statement::Do(expr) => _ = self.expr(expr),
            Statement::If(condition, then, otherwise) => {
                let (condition, join) = (self.expr(condition), self.new_block());
                let arms = [then, otherwise].map(|arm| if arm.is_empty() { join } else { self.new_block() });
                self.branch(&condition, arms[0], arms[1]);
                for (block, arm) in arms.into_iter().zip([then, otherwise]).filter(|(block, _)| *block != join) {
                    self.go_on(block);
                    self.statements(arm);
                    self.jump(join);
                }
                self.go_on(join);
            }
            Statement::Switch(selector, arms) => self.switch(selector, arms),
            Statement::Loop { counter, trips, tests_first, body } => {
                self.repeat(statement, *counter, trips, *tests_first, body);
            }
            Statement::Leave(condition, exit, depth) => self.leave(condition, *exit, *depth),
            Statement::Web(entry, nodes) => self.web(statement, entry, nodes),
        }
    }

    fn switch(&mut self, selector: &Expr, arms: &[Vec<Statement>]) {
        let (value, ty, join) = (self.expr(selector), type_name(selector.ty), self.new_block());
        let blocks: Vec<usize> = arms.iter().map(|_| self.new_block()).collect();
        let cases: String =
            blocks[1..].iter().enumerate().map(|(case, block)| format!(" {ty} {case}, label %b{block}")).collect();
        self.end(&format!("switch {ty} {value}, label %b{} [{cases} ]", blocks[0]), &blocks);
        for (position, arm) in arms.iter().enumerate() {
            self.go_on(blocks[position]);
            self.statements(arm);
            self.jump(blocks.get(position + 1).filter(|_| position % 2 == 1).copied().unwrap_or(join));
        }
        self.go_on(join);
    }

    /// Adds a counter to the values, and tells which of them the statement may change.
    fn open_counter(&mut self, statement: &Statement) -> (usize, Vec<bool>) {
        let mut may_change = vec![false; self.values.len()];
        statement.mark_assigned(&mut may_change);
        may_change.push(true);
        self.values.push("0".into());
        (self.values.len() - 1, may_change)
    }

    /// Counts once more, and tells whether the count is still below the limit.
    fn count(&mut self, slot: usize, limit: &str) -> String {
        self.values[slot] = self.define(&format!("add nuw nsw i32 {}, 1", self.values[slot]));
        self.define(&format!("icmp ult i32 {}, {limit}", self.values[slot]))
    }

    fn repeat(&mut self, statement: &Statement, counter: usize, trips: &Expr, tests_first: bool, body: &[Statement]) {
        let trips = self.expr(trips);
        let trips = self.define(&format!("and i32 {trips}, {MAX_TRIPS}"));
        let [header, latch, exit] = [(); 3].map(|()| self.new_block());
        let (slot, may_change) = self.open_counter(statement);
        if tests_first {
            let is_empty = self.define(&format!("icmp eq i32 {trips}, 0"));
            self.branch(&is_empty, exit, header);
        } else {
            self.jump(header);
        }
        self.enter(header, slot + 1, &may_change);
        self.values[counter] = self.values[slot].clone();
        self.loops.push(OpenLoop { header, latch, exit, slot, trips: trips.clone() });
        self.statements(body);
        self.loops.pop();
        if !self.blocks[latch].incoming.is_empty() {
            self.jump(latch);
            self.go_on(latch);
        }
        let goes_on = self.count(slot, &trips);
        self.branch(&goes_on, header, exit);
        self.enter(exit, slot, &[]);
    }

    fn leave(&mut self, condition: &Expr, exit: Exit, depth: usize) {
        let open = self.loops.len().checked_sub(depth + 1).or((!self.loops.is_empty()).then_some(0));
        if open.is_none() && !matches!(exit, Exit::Return | Exit::Unreachable | Exit::Trap) {
            return;
        }
        let (condition, rest) = (self.expr(condition), self.new_block());
        match (exit, open.map(|open| &self.loops[open])) {
            (Exit::Break, Some(open)) => self.branch(&condition, open.exit, rest),
            (Exit::Continue, Some(open)) => self.branch(&condition, open.latch, rest),
            (Exit::Repeat, Some(&OpenLoop { header, exit, slot, ref trips, .. })) => {
                let (trips, again) = (trips.clone(), self.new_block());
                self.branch(&condition, again, rest);
                self.go_on(again);
                let goes_on = self.count(slot, &trips);
                self.branch(&goes_on, header, exit);
            }
            _ => {
                let out = self.new_block();
                self.branch(&condition, out, rest);
                self.go_on(out);
                match exit {
                    Exit::Unreachable => self.line("unreachable"),
                    Exit::Trap => self.line("call void @llvm.trap()\n  unreachable"),
                    _ => self.leave_function(),
                }
            }
        }
        self.go_on(rest);
    }

    fn web(&mut self, statement: &Statement, entry: &Expr, nodes: &[WebNode]) {
        let entry = self.expr(entry);
        let blocks: Vec<usize> = (0..=nodes.len()).map(|_| self.new_block()).collect();
        let (slot, may_change) = self.open_counter(statement);
        self.branch(&entry, blocks[0], blocks[nodes.len() - 1]);
        for (position, node) in nodes.iter().enumerate() {
            self.enter(blocks[position], slot + 1, &may_change);
            self.statements(&node.body);
            let (condition, choice) = (self.expr(&node.condition), self.new_block());
            // Without fuel a node goes on to the next, which also makes every node reachable.
            let has_fuel = self.count(slot, &(2 * nodes.len()).to_string());
            self.branch(&has_fuel, choice, blocks[position + 1]);
            self.go_on(choice);
            self.branch(&condition, blocks[node.targets[0]], blocks[node.targets[1]]);
        }
        self.enter(blocks[nodes.len()], slot, &[]);
    }
}
