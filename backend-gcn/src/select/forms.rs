//! The forms that a GCN value can take, and those of the operations that selection leaves for lowering.

use ranchero_ir::{CallingConvention, Effect, Function, Op, ParamFlags, SignatureId, Type, Value};
use ranchero_rules::{Form, FormInfo, FormKind, Forms, OperandLimits, Signature};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Bank {
    #[default]
    Vector,
    Scalar,
    /// A bit for each lane, in an SGPR pair. The bits of inactive lanes are undefined.
    Mask,
    Scc,
}

impl Bank {
    pub(super) fn of(form: Form) -> Bank {
        match form {
            SCALAR => Bank::Scalar,
            MASK => Bank::Mask,
            SCC => Bank::Scc,
            _ => Bank::Vector,
        }
    }
}

pub const VECTOR: Form = Form(0);
pub const SCALAR: Form = Form(1);
pub const MASK: Form = Form(2);
pub const SCC: Form = Form(3);
pub const MODIFIED: Form = Form(4);
pub const SDWA: Form = Form(5);
pub const PACKED: Form = Form(6);
pub const MIXED: Form = Form(7);

pub const FORMS: &[FormInfo] = &[
    FormInfo { name: "vector", kind: FormKind::Data, is_shared: false },
    FormInfo { name: "scalar", kind: FormKind::Data, is_shared: true },
    FormInfo { name: "mask", kind: FormKind::Condition(Type::I64), is_shared: false },
    FormInfo { name: "scc", kind: FormKind::Flag, is_shared: true },
    FormInfo { name: "with_signs", kind: FormKind::Modifier, is_shared: false },
    FormInfo { name: "with_selector", kind: FormKind::Modifier, is_shared: false },
    FormInfo { name: "with_halves", kind: FormKind::Modifier, is_shared: false },
    FormInfo { name: "with_widening", kind: FormKind::Modifier, is_shared: false },
];

const DATA: Forms = Forms::of(&[VECTOR, SCALAR]);

pub fn plain(result: Option<Form>, sources: impl IntoIterator<Item = Forms>) -> Signature {
    Signature {
        results: result.map(|form| (form, if form == MASK { Type::I1 } else { Type::I32 })).into_iter().collect(),
        sources: sources.into_iter().map(|forms| (forms, Type::I32)).collect(),
        has_optional_source: false,
        cost: 0,
        effect: Effect::Pure,
        commutes: false,
        limits: OperandLimits::default(),
    }
}

/// The values that the ABI or the hardware provides.
pub fn of_input(op: Op) -> Option<Signature> {
    Some(match op {
        Op::WORKITEM_ID => plain(Some(VECTOR), [DATA]),
        Op::WORKGROUP_ID | Op::APERTURE => plain(Some(SCALAR), [DATA]),
        Op::ACTIVE_LANES => plain(Some(MASK), []),
        Op::KERNARG_POINTER
        | Op::IMPLICIT_ARG_POINTER
        | Op::DISPATCH_POINTER
        | Op::QUEUE_POINTER
        | Op::DISPATCH_ID
        | Op::SCRATCH_RESOURCE
        | Op::FRAME_BASE
        | Op::GROUP_STATIC_SIZE
        | Op::SYMBOL => plain(Some(SCALAR), []),
        _ => return None,
    })
}

/// Control flow, calls and the stack.
pub fn of_kept(func: &Function, value: Value, is_uniform: &dyn Fn(Value) -> bool) -> Option<Signature> {
    let inst = &func[value];
    let scalar_if_uniform = |arg: Value| Forms::from(if is_uniform(arg) { SCALAR } else { VECTOR });
    let by_uniformity = if is_uniform(value) { SCALAR } else { VECTOR };
    let operands = inst.args.iter().copied();
    Some(match inst.op {
        Op::BRANCH => plain(None, [Forms::of(&[SCC, MASK])]),
        Op::PARAM | Op::STACK_SAVE => plain(Some(by_uniformity), []),
        Op::PROJECT => plain(Some(if inst.ty == Type::I1 { MASK } else { by_uniformity }), [Forms(!0), DATA]),
        Op::RETURN_ADDRESS => plain(Some(SCALAR), []),
        Op::KILL | Op::DEMOTE => plain(None, [MASK.into()]),
        Op::PS_LIVE | Op::LIVE_MASK => plain(Some(MASK), []),
        Op::WQM | Op::SOFT_WQM | Op::STRICT_WQM | Op::STRICT_WWM | Op::SET_INACTIVE if inst.ty != Type::I1 => {
            plain(Some(VECTOR), operands.map(|_| DATA))
        }
        Op::INIT_EXEC | Op::INIT_EXEC_FROM_INPUT | Op::END_PROGRAM => plain(None, operands.map(|_| SCALAR.into())),
        Op::STACK_ALLOC => plain(Some(SCALAR), [DATA]),
        Op::STACK_RESTORE => plain(None, [DATA]),
        Op::CALL => {
            let parts = func.signatures[SignatureId::from_u32(inst.imm as u32)].parts();
            let is_scalar =
                std::iter::once(true).chain(parts.map(|(param, _)| param.flags.contains(ParamFlags::INREG)));
            plain(
                None,
                operands.zip(is_scalar).map(|(arg, is_scalar)| if is_scalar { scalar_if_uniform(arg) } else { DATA }),
            )
        }
        Op::INLINE_ASM => plain(None, operands.map(|arg| if func[arg].ty == Type::I1 { MASK.into() } else { DATA })),
        Op::RETURN => {
            // A shader returns its integers in scalar registers.
            let is_shader =
                func.signature.convention.is_entry() && func.signature.convention != CallingConvention::Kernel;
            plain(
                None,
                operands.map(|arg| if is_shader && func[arg].ty.is_int() { scalar_if_uniform(arg) } else { DATA }),
            )
        }
        Op::JUMP | Op::UNREACHABLE | Op::FENCE | Op::BARRIER | Op::WAVE_BARRIER | Op::TRAP | Op::DEBUG_TRAP => {
            plain(None, [])
        }
        _ => return None,
    })
}

/// A uniform phi is scalar unless its values come from the vector unit, as floats carried round a loop do.
pub fn of_phi(ty: Type, is_uniform: bool, incoming: &[Option<Form>]) -> (Form, Forms) {
    let is_scalar = |form: &Option<Form>| form.map_or(!ty.is_float(), |form| form == SCALAR || form == SCC);
    match is_uniform && incoming.iter().all(is_scalar) {
        true => (SCALAR, SCALAR.into()),
        false if ty == Type::I1 => (MASK, MASK.into()),
        false => (VECTOR, DATA),
    }
}
