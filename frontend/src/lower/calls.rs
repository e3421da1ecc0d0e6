//! Calls of functions and of inline assembly.

use super::{Lowerer, Parts};
use crate::module::Global;
use crate::syntax::{Atom, Attribute, Bracket, Operand, Span, Statement, fail};
use crate::types::{Shape, Ty};
use ranchero_ir::{AddressSpace, Args, InlineAssembly, Op, Param, ParamFlags, Result, Signature, Type, Value};

impl<'l> Lowerer<'l> {
    pub(super) fn call(&mut self, statement: &'l Statement, operands: &'l [Operand]) -> Result<(Ty, Parts)> {
        let (callee, arguments) = (&operands[0], &operands[1..]);
        let (result, is_variadic) = self.result_type(statement, arguments)?;
        self.reader.check_call_attributes(statement, operands, result)?;
        let global = if let Atom::Global(name) = callee.atom { Some((name, self.source.global(name)?)) } else { None };
        if let Some((name, Global::Intrinsic(intrinsic))) = global {
            self.reader.check_intrinsic_convention(callee.attributes, callee.at)?;
            return Ok((result, self.intrinsic(intrinsic, name, statement, result, arguments)?));
        }
        if is_variadic {
            return fail(callee.at, "calls with a variable number of arguments are not supported");
        }
        let mut signature = self.reader.signature(result, callee.attributes, arguments, callee.at)?;
        if signature.convention.is_entry() {
            return fail(statement.at, "a kernel or shader cannot be called");
        }
        let mut args = Args::new();
        if !matches!(callee.atom, Atom::List(Bracket::Assembly, _)) {
            args.push(self.callee(callee, global.map(|(_, global)| global), &mut signature)?);
        }
        for argument in arguments {
            args.extend(self.parts_of(argument)?);
        }
        let results = signature.result.parts.clone();
        let tuple = if let Atom::List(Bracket::Assembly, strings) = callee.atom {
            self.assembly(strings, signature, &args, callee.at)?
        } else {
            let signature = self.func.signatures.push(signature);
            self.build().with_imm(Op::CALL, Type::TUPLE, &args, signature.as_u32().into())
        };
        Ok((result, (0..).zip(results).map(|(index, part)| self.build().project(tuple, index, part.ty)).collect()))
    }

    /// The call's type is its result's, or a function type that the arguments must fit.
    fn result_type(&self, statement: &Statement, arguments: &[Operand]) -> Result<(Ty, bool)> {
        let Some(Shape::Function { result, params, is_variadic }) = self.reader.types.shape(statement.ty) else {
            return Ok((statement.ty, false));
        };
        if arguments.len() < params.len() || (arguments.len() > params.len() && !is_variadic) {
            return fail(statement.at, format!("the call's type has {} parameters", params.len()));
        }
        arguments.iter().zip(params).try_for_each(|(argument, &param)| self.reader.expect_type(argument, param))?;
        Ok((*result, *is_variadic))
    }

    fn callee(&mut self, callee: &Operand, global: Option<Global>, signature: &mut Signature) -> Result<Value> {
        let pointer = self.source.dialect.pointer(AddressSpace::FLAT);
        match global.map(|global| (global, self.source.through_alias(global).0)) {
            Some((global, Global::Function(index))) => {
                let declared = &self.source.module.functions[index].signature;
                if declared.convention.is_entry() {
                    return fail(callee.at, "a kernel or shader cannot be called");
                }
                // A call has the attributes of the function's parameters, whether or not it repeats them.
                let params = signature.params.iter_mut().zip(&declared.params);
                params
                    .chain([(&mut signature.result, &declared.result)])
                    .for_each(|(own, declared)| inherit(own, declared));
                Ok(self.address_of(global, pointer))
            }
            Some(_) => fail(callee.at, "this is no function"),
            None if matches!(callee.atom, Atom::Expression(_)) => self.value(callee),
            None => {
                let mut attributes = self.reader.syntax.attributes(callee.attributes).iter();
                let space = attributes
                    .find_map(|attribute| if let Attribute::Space(space) = attribute { Some(*space) } else { None });
                let written = space.map_or(pointer, |space| self.source.dialect.pointer(space));
                if written.bits() != pointer.bits() {
                    return fail(callee.at, "a function cannot lie in this address space");
                }
                self.value(&Operand { ty: Ty::Value(written), ..*callee })
            }
        }
    }

    fn assembly(&mut self, strings: Span, signature: Signature, args: &[Value], at: u32) -> Result<Value> {
        let string = |position: usize| match self.reader.syntax.nested(strings)[position].atom {
            Atom::Text(text) => text.name(self.reader.text).into_owned(),
            _ => String::new(),
        };
        let (text, constraints) = (string(0), string(1));
        let listed = || constraints.split(',').filter(|one| !one.is_empty() && !one.starts_with('~'));
        let outputs = listed().filter(|one| one.starts_with('=') && !one.contains('*')).count();
        let inputs = listed().count() - outputs;
        if outputs != signature.result.parts.len() || inputs != signature.params.len() {
            return fail(
                at,
                format!("the constraints name {outputs} outputs and {inputs} inputs, which the call does not have"),
            );
        }
        self.func.inline_assembly.push(InlineAssembly { text, constraints, signature });
        let index = self.func.inline_assembly.len() as u64 - 1;
        Ok(self.build().with_imm(Op::INLINE_ASM, Type::TUPLE, args, index))
    }
}

fn inherit(own: &mut Param, declared: &Param) {
    if own.parts == declared.parts {
        if declared.flags.intersects(ParamFlags::BYVAL | ParamFlags::BYREF) {
            (own.size, own.align) = (declared.size, declared.align);
        }
        own.flags |= declared.flags;
    }
}
