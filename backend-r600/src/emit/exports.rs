//! Tells the hardware which export of each kind is a shader's last.

use ranchero_r600_isa::{Control, Export, Opcode, Program, Select};

/// Every wave must run that export, and only once. So one inside a branch or a loop cannot be it, and an export of
/// nothing follows at the end of the program.
pub fn mark_last_exports(program: &mut Program) {
    let (mut lasts, mut skipped_until) = ([None; 3], 0);
    for (index, control) in program.control.iter().enumerate() {
        match *control {
            Control::Flow { opcode: Opcode::JUMP | Opcode::ELSE | Opcode::LOOP_START_DX10, target, .. } => {
                skipped_until = skipped_until.max(target as usize);
            }
            Control::Export(export) => lasts[export.kind as usize] = Some((index, export, index < skipped_until)),
            _ => {}
        }
    }
    for (index, export, is_conditional) in lasts.into_iter().flatten() {
        let last = Export { done: true, ..export };
        if is_conditional {
            program.control.push(Control::Export(Export { swizzle: [Select::Masked; 4], ..last }));
        } else {
            program.control[index] = Control::Export(last);
        }
    }
}
