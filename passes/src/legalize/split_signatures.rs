//! Splits parameters, results and the operands of calls into one part for each register, as LLVM's calling
//! convention for AMDGPU does. Afterwards every part is an `i32`, or an `f32` where it holds narrow floats or one `f32`.

use crate::bit_fields::{from_dwords, read_field, scalar_to_dwords, to_dwords};
use crate::edit::{Values, mentions};
use ranchero_ir::{
    Builder, CallingConvention, Function, Kind, Op, Param, ParamFlags, Part, Result, Rewrite, Signature, SignatureId,
    Type, Value,
};

/// How 16-bit elements travel, which depends on whether the processor has 16-bit instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HalfPassing {
    /// Two to a register.
    Packed,
    /// Each in its own register, and a float converted to `f32`.
    Widened,
}

/// A kernel's own parameters are left alone: they lie in memory.
pub fn split_signatures(func: &mut Function, halves: HalfPassing) -> Result<()> {
    let is_kernel = func.signature.convention == CallingConvention::Kernel;
    if is_kernel && !mentions(func, |inst| inst.op == Op::CALL) {
        return Ok(());
    }
    let (own, callees) = (func.signature.clone(), func.signatures.clone());
    let own_parts = halves.first_registers(&own.params);
    func.signatures.values_mut().for_each(|signature| halves.split_signature(signature));
    if !is_kernel {
        halves.split_signature(&mut func.signature);
    }
    let signature_of = |func: &Function, call: Value| &callees[SignatureId::from_u32(func[call].imm as u32)];
    func.rewrite(|b, value| {
        let inst = &b.func[value];
        let ty = inst.ty;
        let registers: Values = match inst.op {
            Op::PARAM if !is_kernel => {
                let first = own_parts[inst.imm as usize];
                let register = |index| b.with_imm(Op::PARAM, halves.register_type(ty), &[], u64::from(first + index));
                let registers: Values = (0..halves.register_count(ty)).map(register).collect();
                return Ok(Rewrite::Replace(halves.join(b, &registers, ty)));
            }
            Op::PROJECT if b.func[inst.args[0]].op == Op::CALL => {
                let (call, part) = (inst.args[0], b.func[inst.args[1]].imm as usize);
                let result = &signature_of(b.func, call).result;
                let first = halves.first_registers(std::slice::from_ref(result))[part];
                let register = |index| b.project(call, first + index, halves.register_type(ty));
                let registers: Values = (0..halves.register_count(ty)).map(register).collect();
                return Ok(Rewrite::Replace(halves.join(b, &registers, ty)));
            }
            Op::RETURN => inst.args.clone().iter().flat_map(|&part| halves.split(b, part, own.result.flags)).collect(),
            Op::CALL => {
                let args = inst.args.clone();
                let parts = args[1..].iter().zip(signature_of(b.func, value).parts());
                [args[0]]
                    .into_iter()
                    .chain(parts.flat_map(|(&arg, (param, _))| halves.split(b, arg, param.flags)))
                    .collect()
            }
            _ => return Ok(Rewrite::Keep),
        };
        b.func[value].args = registers[..].into();
        Ok(Rewrite::Keep)
    })
}

impl HalfPassing {
    fn packs(self, ty: Type) -> bool {
        self == HalfPassing::Packed && ty.is_vector() && ty.element_bits() == 16
    }

    fn converts(self, ty: Type) -> bool {
        self == HalfPassing::Widened && ty.is_float() && ty.element_bits() == 16
    }

    fn register_count(self, ty: Type) -> u32 {
        if self.packs(ty) { ty.dword_count() } else { ty.lanes() * ty.element().dword_count() }
    }

    fn register_type(self, ty: Type) -> Type {
        let is_float = ty.is_float() && ty.element_bits() <= 32 && !(self.packs(ty) && ty.kind() == Kind::BFloat);
        if is_float { Type::F32 } else { Type::I32 }
    }

    /// The number of each part's first register.
    fn first_registers(self, params: &[Param]) -> Vec<u32> {
        let counts = params.iter().flat_map(|param| &param.parts).map(|part| self.register_count(part.ty));
        counts.scan(0, |next, count| Some(std::mem::replace(next, *next + count))).collect()
    }

    fn split_signature(self, signature: &mut Signature) {
        for param in signature.params.iter_mut().chain([&mut signature.result]) {
            let registers = |&Part { ty, offset }: &Part| {
                (0..self.register_count(ty)).map(move |_| Part { ty: self.register_type(ty), offset })
            };
            param.parts = param.parts.iter().flat_map(registers).collect();
        }
    }

    fn split(self, b: &mut Builder, value: Value, flags: ParamFlags) -> Values {
        let ty = b.func[value].ty;
        let extension = match flags {
            _ if flags.contains(ParamFlags::SIGNEXT) => Op::SEXT,
            _ if flags.contains(ParamFlags::ZEROEXT) || ty.element() == Type::I1 => Op::ZEXT,
            _ => Op::ANYEXT,
        };
        let mut registers = Values::new();
        if self.packs(ty) {
            registers = to_dwords(b, value);
        } else {
            for lane in 0..ty.lanes() {
                let element = if ty.is_vector() { b.extract(value, lane) } else { value };
                let element = if self.converts(ty) { b.op(Op::FPEXT, Type::F32, &[element]) } else { element };
                match b.func[element].ty {
                    Type::F32 => registers.push(element),
                    _ => registers.extend(scalar_to_dwords(b, element, extension)),
                }
            }
        }
        registers.iter().map(|&register| b.bitcast(register, self.register_type(ty))).collect()
    }

    fn join(self, b: &mut Builder, registers: &[Value], ty: Type) -> Value {
        let as_dwords = |b: &mut Builder, registers: &[Value]| -> Values {
            registers.iter().map(|&register| b.bitcast(register, Type::I32)).collect()
        };
        if self.packs(ty) {
            let dwords = as_dwords(b, registers);
            return from_dwords(b, &dwords, 0, ty);
        }
        let element = |registers: &[Value]| match ty.element() {
            Type::F32 => registers[0],
            narrow if self.converts(ty) => b.op(Op::FPTRUNC, narrow, registers),
            other => {
                let dwords = as_dwords(b, registers);
                read_field(b, &dwords, 0, other)
            }
        };
        let lanes: Values = registers.chunks(ty.element().dword_count() as usize).map(element).collect();
        if ty.is_vector() { b.op(Op::BUILD, ty, &lanes) } else { lanes[0] }
    }
}
