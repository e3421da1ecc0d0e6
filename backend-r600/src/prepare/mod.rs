//! The passes that take a function from the Source form to the Legal one, where they are R600's own.

mod check_casts;
mod end_at_traps;
mod limits;
mod locate_constants;
mod private_memory;
mod read_constant_buffers;
pub mod space;

pub use check_casts::check_casts;
pub use end_at_traps::end_at_traps;
pub use limits::Limits;
pub use locate_constants::locate_constants;
pub use private_memory::{Array, Frame, MAX_SCRATCH_ROWS, index_private_arrays, lay_out_frame, promote_private_memory};
pub use read_constant_buffers::read_constant_buffers;

use crate::Unit;
use ranchero_ir::{CallingConvention, Error, NoMachine, Op, Result, SymbolId};
use ranchero_passes::kernarg_layout::KernargLayout;
use ranchero_passes::legalize::{self, Recursion};
use ranchero_passes::table::Form;

/// The processors have no calls.
pub fn inline_calls(unit: &mut Unit) -> Result<()> {
    let (func, bodies) = (&mut unit.func, &unit.inlined);
    if !func.values.values().any(|inst| inst.op == Op::CALL) {
        return Ok(());
    }
    legalize::inline_calls(func, Recursion::IsAnError, &mut |callee| {
        Ok(bodies.iter().find(|body| body.name == callee.name).cloned())
    })?;
    let Some(call) = func.insts().find(|&value| func[value].op == Op::CALL) else { return Ok(()) };
    let callee = &func[func[call].args[0]];
    let reason = match callee.op {
        Op::SYMBOL => format!("`{}` has no body to inline", func.symbols[SymbolId::from_u32(callee.imm as u32)].name),
        _ => "a call through a pointer cannot be inlined".to_owned(),
    };
    Err(Error::new(func[call].location, format!("{} has no calls, and {reason}", unit.processor.name)))
}

/// Whatever is no shader is a kernel. Nothing receives a result.
pub fn lower_signature(unit: &mut Unit) -> Result<()> {
    let func = &mut unit.func;
    if !std::mem::take(&mut func.signature.result).parts.is_empty() {
        func.values.values_mut().filter(|inst| inst.op == Op::RETURN).for_each(|inst| inst.args.clear());
    }
    func.attributes.float_mode.flush_f32 = true;
    if !func.signature.convention.is_shader() {
        func.signature.convention = CallingConvention::Kernel;
        let layout = KernargLayout::new(&func.signature.params, unit.options.kernarg_abi());
        legalize::lower_kernel_arguments(func, &layout, &Limits(unit.processor))?;
    }
    Ok(())
}

pub fn verify(unit: &Unit, form: Form) -> Result<()> {
    match form {
        Form::Source => ranchero_ir::verify(&unit.func, &NoMachine),
        _ => legalize::verify_legal(&unit.func, &Limits(unit.processor)),
    }
}
