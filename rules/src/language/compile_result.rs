//! Compiles the terms that a rule builds, and gives each constant its type. In `select`, machine
//! instructions and what is made of them become code for later; all else goes into the e-graph.

use super::compile::{Binding, Compiler, SlotInfo};
use super::error;
use super::syntax::{Operation, Term, TermKind, Word};
use crate::expression::Expression;
use crate::rule::{Build, Code, CodeInst, CodeOperand, Number, Outcome, SPREAD, Slot, Step, TypeOf, helper_index};
use crate::{COPY_COST, Form, FormKind, Forms, Phase, Signature};
use ranchero_ir::{Effect, Op, Result, Type};

const I32: TypeOf = TypeOf::Fixed(Type::I32);

fn is_literal(term: &Term) -> bool {
    matches!(term.kind, TermKind::Number(_) | TermKind::Float(_) | TermKind::Undef)
}

/// The type of a generic operation's operand, where the operation alone decides it.
fn fixed_operand_type(op: Op, index: usize) -> Option<TypeOf> {
    match (op, index) {
        (Op::SELECT, 0) => Some(TypeOf::Fixed(Type::I1)),
        (Op::SHL | Op::LSHR | Op::ASHR | Op::LDEXP | Op::FCLASS | Op::EXTRACT | Op::PROJECT, 1) => Some(I32),
        (Op::PAIR | Op::UBFE | Op::SBFE | Op::UMUL24 | Op::SMUL24 | Op::PERM | Op::APERTURE, _) => Some(I32),
        _ => None,
    }
}

/// The type of a generic operation's result, where the operation alone decides it.
fn fixed_result_type(op: Op) -> Option<TypeOf> {
    match op {
        Op::PAIR => Some(TypeOf::Fixed(Type::I64)),
        Op::HIGH | Op::UBFE | Op::SBFE | Op::UMUL24 | Op::SMUL24 | Op::FREXP_EXP | Op::HARDWARE_FREXP_EXP => Some(I32),
        _ if op.is_integer_comparison() || op.is_float_comparison() || op == Op::FCLASS => {
            Some(TypeOf::Fixed(Type::I1))
        }
        _ => None,
    }
}

fn changes_type(op: Op) -> bool {
    (Op::TRUNC..=Op::BITCAST).contains(&op) || matches!(op, Op::BUILD | Op::EXTRACT | Op::PROJECT)
}

impl<'a> Compiler<'a> {
    pub fn outcome(&mut self, result: &'a Term<'a>) -> Result<Outcome> {
        let binding = self.value(result, Some(TypeOf::Slot(0)))?;
        let root_effect = self.slots[0].op.map_or(Effect::Pure, |op| self.scope.effect(op));
        let allowed = match root_effect {
            // Memory that never changes may be read wherever its value is needed.
            Effect::Pure if self.slots[0].op == Some(Op::S_BUFFER_LOAD) => 1..=4,
            Effect::Pure => 0..=0,
            Effect::Pinned | Effect::Convergent => 0..=u32::MAX,
            Effect::Reads | Effect::Writes | Effect::Terminator => 1..=1,
        };
        if !allowed.contains(&self.effects) {
            return Err(error(
                result.offset,
                "a rule may replace an operation that has an effect by one other such, and may make no more",
            ));
        }
        let last = match binding {
            Binding::Slot(slot) if self.code.is_empty() => return Ok(Outcome::Value(slot)),
            Binding::Code(last) if usize::from(last) + 1 == self.code.len() => usize::from(last),
            _ => {
                return Err(error(
                    result.offset,
                    "the result must be the last machine instruction that the rule makes",
                ));
            }
        };
        let mut leaves = Vec::new();
        for operand in self.code.iter().flat_map(|inst| &inst.args) {
            if let CodeOperand::Leaf(slot, forms) | CodeOperand::Half(slot, forms, _) = *operand
                && !leaves.contains(&(slot, forms))
            {
                leaves.push((slot, forms));
            }
        }
        let (form, cost) = (self.code[last].form, self.syntax.cost.unwrap_or(self.cost));
        let signature = if last == 0 { self.scope.machine.signature(self.code[0].op) } else { None };
        let limits = signature.map(|signature| signature.limits).unwrap_or_default();
        Ok(Outcome::Code(Code { insts: std::mem::take(&mut self.code), form, cost, leaves, limits }))
    }

    /// Builds a term. `expected` is its type, if the context knows it.
    pub fn value(&mut self, term: &'a Term<'a>, expected: Option<TypeOf>) -> Result<Binding> {
        let ty = self.type_named(term.ty)?.or(expected);
        match &term.kind {
            TermKind::Variable(name) | TermKind::Constant(name) => {
                self.lookup(name).ok_or_else(|| error(term.offset, format!("`{name}` is not bound")))
            }
            TermKind::Operation(operation) => match self.form_annotation(term) {
                Some((form, inner)) => {
                    let Binding::Code(index) = self.value(inner, ty)? else {
                        return Err(error(term.offset, "a form can be asked only of a machine instruction's operand"));
                    };
                    Ok(Binding::Code(self.retag(index, form)))
                }
                None => self.operation(operation, ty),
            },
            _ => {
                let ty = ty.ok_or_else(|| error(term.offset, "this constant needs a type, as in `1:i32`"))?;
                let slot = self.new_slot(term.offset, SlotInfo { op: None, is_constant: term.is_constant() })?;
                let step = self.number(term)?.map_or(Step::Undef(slot, ty), |number| Step::Constant(slot, number, ty));
                self.rule.steps.push(step);
                Ok(Binding::Slot(slot))
            }
        }
    }

    fn number(&mut self, term: &Term<'a>) -> Result<Option<Number>> {
        Ok(match &term.kind {
            TermKind::Number(expression) => Some(Number::Bits(self.expression(expression)?)),
            &TermKind::Float(value) => Some(Number::Float(value)),
            _ => None,
        })
    }

    /// A type's name, or a variable that has the type.
    fn type_named(&self, word: Option<Word>) -> Result<Option<TypeOf>> {
        let Some(word) = word else { return Ok(None) };
        match (Type::from_name(word.text), self.lookup(word.text)) {
            (Some(ty), _) => Ok(Some(TypeOf::Fixed(ty))),
            (_, Some(Binding::Slot(slot))) => Ok(Some(TypeOf::Slot(slot))),
            _ => Err(error(word.offset, format!("`{}` is neither a type nor a variable", word.text))),
        }
    }

    fn form_named(&self, name: &str) -> Option<Form> {
        self.scope.machine.forms().iter().position(|form| form.name == name).map(|index| Form(index as u8))
    }

    /// `(scalar x)` asks for an operand in that form, or says which form machine code gives.
    fn form_annotation(&self, term: &'a Term<'a>) -> Option<(Form, &'a Term<'a>)> {
        match &term.kind {
            TermKind::Operation(Operation { name, args, .. }) if args.len() == 1 => {
                Some((self.form_named(name.text)?, &args[0]))
            }
            _ => None,
        }
    }

    fn retag(&mut self, index: u8, form: Form) -> u8 {
        let inst = &mut self.code[usize::from(index)];
        inst.form = form;
        if self.scope.machine.forms()[usize::from(form.0)].kind != FormKind::Data {
            inst.ty = TypeOf::Fixed(Type::I1);
        }
        index
    }

    fn is_code(&self, term: &Term) -> bool {
        match &term.kind {
            TermKind::Variable(name) => matches!(self.lookup(name), Some(Binding::Code(_))),
            TermKind::Operation(operation) => self.is_code_operation(operation),
            _ => false,
        }
    }

    fn is_code_operation(&self, operation: &Operation) -> bool {
        match self.scope.typed_operation(operation.name.text) {
            None => self.form_named(operation.name.text).is_some(),
            Some((op, _)) if helper_index(op).is_some() => false,
            Some((op, _)) if op.is_machine() || op == Op::COPY || op.effect() == Effect::Pinned => true,
            Some(_) => operation.args.iter().any(|arg| self.is_code(arg)),
        }
    }

    fn operation(&mut self, operation: &'a Operation<'a>, expected: Option<TypeOf>) -> Result<Binding> {
        let (op, ty) = match self.slots[0].op {
            Some(root) if operation.name.text == "same" => (root, None),
            _ => self.resolve(operation.name)?,
        };
        self.check_arity(op, operation)?;
        let ty = match operation.fields.iter().find(|(name, _)| name.text == "dwords") {
            Some((_, count)) => Some(TypeOf::Dwords(self.expression(count)?)),
            None => self.type_named(ty)?,
        };
        if self.phase != Phase::Select || !self.is_code_operation(operation) {
            return self.graph_operation(op, ty, operation, expected).map(Binding::Slot);
        }
        let inst = match self.scope.machine.signature(op) {
            Some(signature) => self.instruction(op, ty, operation, expected, signature)?,
            None => self.plumbing(op, ty.or(fixed_result_type(op)), operation, expected)?,
        };
        self.code.push(inst);
        let index = u8::try_from(self.code.len() - 1);
        index.map(Binding::Code).map_err(|_| error(operation.name.offset, "a rule may make at most 256 instructions"))
    }

    fn graph_operation(
        &mut self,
        op: Op,
        ty: Option<TypeOf>,
        operation: &'a Operation<'a>,
        expected: Option<TypeOf>,
    ) -> Result<Slot> {
        let is_helper = helper_index(op).is_some();
        let ty = ty.or((op == SPREAD).then_some(TypeOf::Slot(0)));
        let signature = (op.is_machine() && !is_helper).then(|| self.scope.machine.signature(op)).flatten();
        let ty = ty.or(fixed_result_type(op));
        let has_operands_type = !changes_type(op) && fixed_result_type(op).is_none() && signature.is_none();
        let hint = ty.or(expected).filter(|_| has_operands_type && !is_helper && !op.has_access());
        let own_type = |index: usize| match &signature {
            Some(signature) => Some(TypeOf::Fixed(signature.sources[index].1)),
            None => fixed_operand_type(op, index),
        };
        // Literals come last, so that they can take the type of another operand.
        let (mut args, mut sibling) = (vec![0; operation.args.len()], None);
        for literals in [false, true] {
            for (index, arg) in operation.args.iter().enumerate().filter(|(_, arg)| is_literal(arg) == literals) {
                let fallback = if is_helper && literals { Some(I32) } else { sibling.filter(|_| !is_helper).or(hint) };
                let Binding::Slot(slot) = self.value(arg, own_type(index).or(fallback))? else {
                    return Err(error(arg.offset, "a helper cannot take machine code"));
                };
                args[index] = slot;
                sibling = sibling.or(own_type(index).is_none().then_some(TypeOf::Slot(slot)));
            }
        }
        let result =
            signature.as_ref().map(|signature| signature.results.first().copied().unwrap_or((Form(0), Type::VOID)));
        let inferred = match result {
            _ if op.has_access() => expected,
            Some((_, Type::VOID)) => Some(TypeOf::Fixed(Type::VOID)),
            Some((_, ty)) => expected.filter(|&ty| ty == TypeOf::Slot(0)).or(Some(TypeOf::Fixed(ty))),
            None if has_operands_type => sibling.or(expected).or(is_helper.then_some(I32)),
            None => expected,
        };
        let Word { text, offset } = operation.name;
        let ty = ty.or(inferred).ok_or_else(|| error(offset, format!("this needs a type, as in `{text}.i32`")))?;
        let is_in_place = self.scope.effect(op) != Effect::Pure;
        self.effects += u32::from(is_in_place);
        let build = Build {
            op,
            ty,
            flags: self.flags(&operation.flags)?,
            keeps_flags: operation.flags.iter().any(|flag| flag.text == "keep"),
            is_in_place,
            fields: self.fields(op, operation)?,
            args,
            form: result.map(|(form, _)| form),
        };
        let slot = self.new_slot(offset, SlotInfo::default())?;
        self.rule.steps.push(Step::Build(slot, build));
        Ok(slot)
    }

    /// The form that an operand is in, where the rule says so: `(scalar x)`, or machine code.
    fn form_of(&self, operand: CodeOperand) -> Option<Form> {
        match operand {
            CodeOperand::Inst(index) => Some(self.code[usize::from(index)].form),
            CodeOperand::Leaf(_, forms) | CodeOperand::Half(_, forms, _) if forms.0.is_power_of_two() => {
                forms.iter().next()
            }
            _ => None,
        }
    }

    fn operand(&mut self, term: &'a Term<'a>, forms: Forms, ty: Type) -> Result<CodeOperand> {
        let (term, forms) = match self.form_annotation(term) {
            Some((form, inner)) if !self.is_code(inner) => (inner, Forms::from(form)),
            _ => (term, forms),
        };
        if let TermKind::Operation(Operation { name: Word { text: half @ ("lo" | "hi"), .. }, args, .. }) = &term.kind
            && let [whole] = &args[..]
            && let Binding::Slot(slot) = self.value(whole, None)?
        {
            let is_data = |form: &Form| self.scope.machine.forms()[usize::from(form.0)].kind == FormKind::Data;
            return Ok(CodeOperand::Half(
                slot,
                forms.iter().filter(is_data).fold(Forms(0), Forms::with),
                (*half == "hi").into(),
            ));
        }
        if is_literal(term) {
            let ty = self.type_named(term.ty)?.unwrap_or(TypeOf::Fixed(ty));
            return Ok(self.number(term)?.map_or(CodeOperand::Undef(ty), |number| CodeOperand::Constant(number, ty)));
        }
        Ok(match self.value(term, None)? {
            Binding::Slot(slot) => CodeOperand::Leaf(slot, forms),
            Binding::Code(index) => CodeOperand::Inst(index),
        })
    }

    fn instruction(
        &mut self,
        op: Op,
        ty: Option<TypeOf>,
        operation: &'a Operation<'a>,
        expected: Option<TypeOf>,
        signature: Signature,
    ) -> Result<CodeInst> {
        let mut args = Vec::new();
        for (arg, &(forms, ty)) in operation.args.iter().zip(&signature.sources) {
            args.push(self.operand(arg, forms, ty)?);
        }
        let (form, own_type) = signature.results.first().copied().unwrap_or((Form(0), Type::VOID));
        let is_data = self.scope.machine.forms()[usize::from(form.0)].kind == FormKind::Data;
        let has_effect = matches!(signature.effect, Effect::Reads | Effect::Writes);
        self.effects += u32::from(has_effect);
        self.cost = self.cost.saturating_add(signature.cost);
        // A load's width may be its root's alone.
        let ty = ty.or(expected.filter(|_| is_data && has_effect && own_type != Type::VOID));
        // A flag is computed anew at its user anyway.
        let is_lasting =
            |result: &(Form, Type)| self.scope.machine.forms()[usize::from(result.0.0)].kind != FormKind::Flag;
        let (ty, has_several_results) =
            (ty.unwrap_or(TypeOf::Fixed(own_type)), signature.results.get(1).is_some_and(is_lasting));
        Ok(CodeInst { op, ty, form, has_effect, has_several_results, fields: self.fields(op, operation)?, args })
    }

    /// Joins, splits and copies the registers of machine code.
    fn plumbing(
        &mut self,
        op: Op,
        ty: Option<TypeOf>,
        operation: &'a Operation<'a>,
        expected: Option<TypeOf>,
    ) -> Result<CodeInst> {
        let Word { text, offset } = operation.name;
        let mut args = Vec::new();
        for arg in &operation.args {
            args.push(self.operand(arg, Forms::default(), Type::I32)?);
        }
        let form = args.iter().filter_map(|&arg| self.form_of(arg)).min_by_key(|form| form.0);
        let mut form = form.ok_or_else(|| error(offset, "no operand of this says which form it has"))?;
        for arg in &mut args {
            if let CodeOperand::Leaf(_, forms @ Forms(0)) | CodeOperand::Half(_, forms @ Forms(0), _) = arg {
                *forms = form.into();
            }
        }
        let mut ty = ty.or(expected);
        let op = match op {
            Op::PAIR | Op::BUILD => Op::BUILD,
            Op::TRUNC | Op::HIGH => {
                let dword = self.push_expression(Expression::Number((op == Op::HIGH).into()), offset)?;
                args.push(CodeOperand::Constant(Number::Bits(dword), I32));
                ty = Some(I32);
                Op::EXTRACT
            }
            Op::COPY => {
                (form, self.cost) = (Form(0), self.cost + COPY_COST);
                ty = ty.or(Some(I32));
                op
            }
            Op::PROJECT => {
                let result =
                    self.projected(&args).ok_or_else(|| error(offset, "the instruction has no such result"))?;
                (form, ty) = (result.0, Some(TypeOf::Fixed(result.1)));
                op
            }
            Op::EXTRACT => op,
            _ => return Err(error(offset, format!("`{text}` cannot take machine code; use a machine instruction"))),
        };
        let ty = ty.ok_or_else(|| error(offset, format!("this needs a type, as in `{text}.i32`")))?;
        Ok(CodeInst { op, ty, form, has_effect: false, has_several_results: false, fields: Default::default(), args })
    }

    fn projected(&self, args: &[CodeOperand]) -> Option<(Form, Type)> {
        let &[CodeOperand::Inst(inst), CodeOperand::Constant(Number::Bits(index), _)] = args else { return None };
        let Expression::Number(index) = self.rule.expressions[usize::from(index.0)] else { return None };
        let signature = self.scope.machine.signature(self.code[usize::from(inst)].op)?;
        signature.results.get(usize::try_from(index).ok()?).copied()
    }
}
