//! Makes a failing program small, by trying edits and keeping each one after which it still fails.

use crate::program::{Expr, ExprKind, Program, Statement};
use ranchero_ir::Type;

/// Walks the program and makes the edit numbered `target`.
struct Editor {
    target: usize,
    seen: usize,
}

impl Editor {
    fn is_next(&mut self) -> bool {
        self.seen += 1;
        self.seen == self.target + 1
    }

    fn has_edited(&self) -> bool {
        self.seen > self.target
    }

    /// Deletes runs of statements, the long ones first, or puts a statement's block in its place.
    fn statements(&mut self, block: &mut Vec<Statement>) {
        for length in [32, 8, 3, 1] {
            for start in (0..block.len()).step_by(length).rev() {
                if length <= block.len() && self.is_next() {
                    block.drain(start..block.len().min(start + length));
                    return;
                }
            }
        }
        for position in 0..block.len() {
            if let Some(inner) = block[position].blocks().into_iter().find(|_| self.is_next()).cloned() {
                block.splice(position..=position, inner);
                return;
            }
            block[position].contents_mut().1.into_iter().for_each(|inner| self.statements(inner));
        }
    }

    fn expressions(&mut self, block: &mut [Statement]) {
        for statement in block {
            let (exprs, blocks) = statement.contents_mut();
            exprs.into_iter().for_each(|expr| self.expression(expr));
            blocks.into_iter().for_each(|inner| self.expressions(inner));
        }
    }

    /// Replaces code by zero, by a value that every function has, or by one of its operands.
    fn expression(&mut self, expr: &mut Expr) {
        let ty = expr.ty;
        let ExprKind::Code(_, operands) = &mut expr.kind else { return };
        let names: &[&str] = match ty {
            Type::I32 => &["0", "%u0", "%item"],
            Type::I1 => &["false", "true"],
            _ if ty == Type::VOID || ty.is_pointer() => &[],
            _ => &["zeroinitializer"],
        };
        let simple = names.iter().map(|&name| Expr::text(ty, name));
        let smaller =
            simple.chain(operands.iter().filter(|operand| operand.ty == ty).cloned()).find(|_| self.is_next());
        match smaller {
            Some(smaller) => *expr = smaller,
            None => operands.iter_mut().for_each(|operand| self.expression(operand)),
        }
    }

    fn program(&mut self, program: &mut Program) {
        program.functions.iter_mut().rev().for_each(|function| self.statements(&mut function.body));
        program.functions.iter_mut().rev().for_each(|function| self.expressions(&mut function.body));
    }
}

pub fn reduce(mut program: Program, mut still_fails: impl FnMut(&Program) -> bool) -> Program {
    let mut text = program.to_string();
    loop {
        let (mut target, mut has_shrunk) = (0, false);
        loop {
            let (mut editor, mut candidate) = (Editor { target, seen: 0 }, program.clone());
            editor.program(&mut candidate);
            if !editor.has_edited() {
                break;
            }
            let candidate_text = candidate.to_string();
            if candidate_text == text || still_fails(&candidate) {
                (program, text, has_shrunk) = (candidate, candidate_text, true);
            } else {
                target += 1;
            }
        }
        if !has_shrunk {
            return program;
        }
    }
}
