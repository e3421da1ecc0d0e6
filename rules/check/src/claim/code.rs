//! The value of a rule's machine code, and how conditions lie in registers.

use super::Lowering;
use super::bits::{Bits, Lane};
use crate::instance::Stop;
use crate::machine::{Instruction, Target};
use crate::term::{Role, Term};
use ranchero_ir::{Op, Type};
use ranchero_rules::rule::{Code, CodeInst, CodeOperand, Slot};
use ranchero_rules::{Form, FormKind, Forms};

/// A lane mask's type. A narrower condition is no bits or all bits.
const LANE_MASK: Type = Type::I64;

impl Lowering<'_> {
    fn kind(&self, form: Form) -> FormKind {
        self.library.machine().forms()[usize::from(form.0)].kind
    }

    /// The code's result, read as the root's type. For a condition, also whether its register is malformed.
    pub(super) fn code(&mut self, code: &Code) -> Result<(Bits, Term), Stop> {
        let (root, mut results) = (self.instance.values[0].ty, Vec::new());
        for (inst, &modifiers) in code.insts.iter().zip(&self.instance.code_modifiers) {
            results.push(self.code_inst(code, inst, modifiers, &results)?);
        }
        let result = &results[results.len() - 1][0];
        if root != Type::I1 && result.ty != Type::I1 && self.terms.total_width(result) >= root.bits() {
            return Ok((self.terms.read_as(result, 0, root), Term::FALSE));
        }
        if root != Type::I1 {
            return Err(Stop::Mistake(format!("the pattern gives {root}, and the code {}", result.ty)));
        }
        let (condition, is_malformed) = self.condition_in(result, code.form);
        Ok((Bits { ty: root, lanes: vec![condition] }, is_malformed))
    }

    fn condition_in(&mut self, register: &Bits, form: Form) -> (Lane, Term) {
        if register.ty == Type::I1 {
            return (register.lanes[0], Term::FALSE);
        }
        let is_mask = self.kind(form) == FormKind::Condition(LANE_MASK);
        let whole = self.terms.slice(register, 0, if is_mask { 64 } else { 32 });
        let lane = if is_mask { self.unknown("lane", 0, 6, Role::Chance) } else { Term::FALSE };
        let lane = self.terms.resize(lane, self.terms.width(whole.bits));
        let lowered = self.terms.op(Op::LSHR, &[whole.bits, lane]);
        let bit = self.terms.resize(lowered, 1);
        let proper = self.terms.convert(if self.kind(form) == FormKind::Data { Op::ZEXT } else { Op::SEXT }, bit, 32);
        let is_malformed = if is_mask { Term::FALSE } else { self.terms.differ(whole.bits, proper) };
        (Lane { is_poison: whole.is_poison, ..self.terms.lane(bit) }, is_malformed)
    }

    /// The bit of the lane under test, and the lanes that run.
    fn lanes(&mut self) -> (Term, Term) {
        let (lane, others) = (self.unknown("lane", 0, 6, Role::Chance), self.unknown("exec", 0, 64, Role::Chance));
        let (one, lane) = (self.terms.constant(64, 1), self.terms.resize(lane, 64));
        let own = self.terms.op(Op::SHL, &[one, lane]);
        (own, self.terms.op(Op::OR, &[others, own]))
    }

    fn condition_register(&mut self, condition: Lane, form: Form, is_uniform: bool) -> Bits {
        let (ty, bits) = match self.kind(form) {
            FormKind::Condition(LANE_MASK) => {
                let ((own, active), others) = (self.lanes(), self.terms.garbage(64).bits);
                let all = self.terms.convert(Op::SEXT, condition.bits, 64);
                let changes = self.terms.op(Op::XOR, &[all, others]);
                let changes = self.terms.op(Op::AND, &[changes, if is_uniform { active } else { own }]);
                (LANE_MASK, self.terms.op(Op::XOR, &[others, changes]))
            }
            FormKind::Condition(ty) => (ty, self.terms.convert(Op::SEXT, condition.bits, ty.bits())),
            _ => (Type::I32, self.terms.resize(condition.bits, 32)),
        };
        Bits { ty, lanes: vec![Lane { is_poison: condition.is_poison, ..self.terms.lane(bits) }] }
    }

    fn leaf(&mut self, code: &Code, slot: Slot, forms: Forms, wanted: Type) -> Result<Bits, Stop> {
        let id = self.instance.slot(0, slot);
        let value = self.value(id, 0)?;
        // R600 has modifiers only for `f32`.
        let modifies =
            !matches!(self.target, Target::R600) && forms.iter().any(|form| self.kind(form) == FormKind::Modifier);
        if modifies && value.ty.is_float() && wanted.is_float() && value.ty.element() != wanted.element() {
            let message =
                format!("an operand of {} could get the modifiers of {wanted}; write it in `(lo ...)`", value.ty);
            return Err(Stop::Mistake(message));
        }
        if value.ty != Type::I1 {
            return Ok(self.registers(id, &value));
        }
        if wanted == Type::I1 {
            return Ok(value);
        }
        let is_uniform = id == 0 && self.library.machine().forms()[usize::from(code.form.0)].is_shared;
        Ok(self.condition_register(value.lanes[0], forms.iter().next().unwrap_or_default(), is_uniform))
    }

    fn code_inst(
        &mut self,
        code: &Code,
        inst: &CodeInst,
        modifiers: u32,
        earlier: &[Vec<Bits>],
    ) -> Result<Vec<Bits>, Stop> {
        let signature = self.library.machine().signature(inst.op);
        let mut args = Vec::new();
        for (index, &operand) in inst.args.iter().enumerate() {
            let wanted = signature.as_ref().map_or(Type::VOID, |signature| signature.sources[index].1);
            args.push(match operand {
                CodeOperand::Leaf(slot, forms) => self.leaf(code, slot, forms, wanted)?,
                CodeOperand::Half(slot, forms, half) => {
                    let whole = self.leaf(code, slot, forms, Type::VOID)?;
                    let parts = [0, 16].map(|at| self.terms.slice(&whole, 32 * u32::from(half) + at, 16));
                    let is_split = whole.ty.element_bits() == 16;
                    let lanes = if is_split {
                        parts.to_vec()
                    } else {
                        vec![self.terms.slice(&whole, 32 * u32::from(half), 32)]
                    };
                    Bits { ty: Type::I32, lanes }
                }
                CodeOperand::Inst(index) => {
                    let (result, form) = (&earlier[usize::from(index)][0], code.insts[usize::from(index)].form);
                    match (result.ty, wanted) {
                        (Type::I1, Type::I1 | Type::VOID) => result.clone(),
                        (Type::I1, _) => self.condition_register(result.lanes[0], form, false),
                        (_, Type::I1) => Bits { ty: Type::I1, lanes: vec![self.condition_in(result, form).0] },
                        _ => result.clone(),
                    }
                }
                CodeOperand::Constant(number, ty) => self.constant(0, number, self.instance.type_of(0, ty))?,
                CodeOperand::Undef(ty) => {
                    let ty = self.instance.type_of(0, ty);
                    self.terms.read_as(&Bits { ty, lanes: Vec::new() }, 0, ty)
                }
            });
        }
        let ty = self.instance.type_of(0, inst.ty);
        Ok(vec![match (inst.op, &inst.args[..]) {
            (Op::ACTIVE_LANES, _) => {
                let active = self.lanes().1;
                self.terms.scalar(LANE_MASK, active)
            }
            (Op::PROJECT, &[CodeOperand::Inst(index), _]) => {
                let number = self.terms.as_constant(args[1].lanes[0].bits).unwrap_or(0) as usize;
                earlier[usize::from(index)].get(number).ok_or(Stop::HasEffect)?.clone()
            }
            (Op::COPY | Op::BUILD | Op::EXTRACT, _) => self.plumbing(inst.op, ty, &args)?,
            _ => return self.instruction(inst.op, modifiers, &args),
        }])
    }

    /// Joins and splits whole registers.
    pub(super) fn plumbing(&mut self, op: Op, ty: Type, args: &[Bits]) -> Result<Bits, Stop> {
        Ok(match op {
            Op::BUILD => Bits { ty, lanes: args.iter().flat_map(|arg| self.terms.in_registers(arg).lanes).collect() },
            Op::EXTRACT => {
                let dword = self.terms.as_constant(args[1].lanes[0].bits).filter(|&dword| dword < 32);
                let dword = dword.ok_or(Stop::NoMeaning)?;
                self.terms.read_as(&args[0], 32 * dword as u32, Type::dwords(ty.dword_count()))
            }
            _ => args[0].clone(),
        })
    }

    pub(super) fn instruction(&mut self, op: Op, modifiers: u32, args: &[Bits]) -> Result<Vec<Bits>, Stop> {
        let (machine, root) = (self.library.machine(), self.instance.values[0].ty);
        let instruction = Instruction { machine, op, modifiers, args, root };
        let mut results = self.target.meaning(&mut self.terms, &instruction)?;
        // An instruction may read just one lane of a vector, so poison in the other does no harm.
        let mut faults = Vec::new();
        for arg in args {
            let lanes: Vec<Term> = arg.lanes.iter().take(arg.ty.lanes() as usize).map(|lane| lane.is_poison).collect();
            faults.push(self.terms.all(&lanes));
        }
        let is_poison = self.terms.any(&faults);
        results.iter_mut().flat_map(|result| &mut result.lanes).for_each(|lane| lane.is_poison = is_poison);
        Ok(results)
    }
}
