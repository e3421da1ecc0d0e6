//! Instructions that cover every row of the table in every form, with each kind of operand and modifier.

use ranchero_gcn_isa::*;
use ranchero_ir::Type;

/// The legal ones, with the opcode's plainest first.
pub fn samples(opcode: Opcode, processor: &Processor) -> Vec<Inst> {
    let plain = sized(plainest(opcode), processor);
    let mut all = vec![plain];
    for (index, slot) in opcode.sources().iter().enumerate().filter(|(_, slot)| !slot.is_implicit()) {
        for operand in operands(*slot) {
            let mut inst = plain;
            inst.sources[index] = operand;
            all.extend([inst, forced(inst, Field::FORCE_E64), forced(inst, Field::FORCE_SDWA)]);
        }
    }
    if let Some(index) = opcode.results().iter().position(|slot| slot.class == Class::Mask) {
        let mut inst = plain;
        inst.results[index] = Some(Register::sgpr(10, 2));
        all.extend([inst, forced(inst, Field::FORCE_SDWA)]);
    }
    for &(name, field) in Field::all_of(opcode) {
        for value in values(name, opcode).into_iter().filter(|&value| field.accepts(value, opcode, processor)) {
            let inst = plain.with(field, value as u32);
            all.push(inst);
            if matches!(name, "neg" | "abs" | "clamp" | "omod") {
                all.extend([forced(inst, Field::FORCE_SDWA), forced(inst, Field::BOUND_CTRL)]);
            }
        }
    }
    all.into_iter().map(|inst| sized(inst, processor)).filter(|inst| encode(inst, processor).is_ok()).collect()
}

fn forced(inst: Inst, field: Field) -> Inst {
    if Field::named("dst_sel", inst.opcode).is_some() { inst.with(field, 1) } else { inst }
}

fn plainest(opcode: Opcode) -> Inst {
    let register = |slot: &Slot, index: u32| match slot.class {
        Class::Vgpr | Class::Any => Register::vgpr(3 + 17 * index, slot.dwords.max(1).into()),
        Class::Mask => Register::VCC,
        _ => Register::sgpr(16 * index, slot.dwords.into()),
    };
    let results: Vec<_> = opcode.results().iter().zip(0..).map(|(slot, index)| register(slot, index)).collect();
    let source = |(slot, index): (&Slot, u32)| match slot.class {
        _ if slot.is_implicit() => Operand::None,
        Class::Literal => Operand::Constant(0x1234),
        Class::Label => Operand::Constant(-3i64 as u64),
        Class::ScalarInline => Operand::Constant(5),
        Class::Sgpr if slot.is_optional => Operand::None,
        _ => register(slot, index).into(),
    };
    let sources: Vec<_> = opcode.sources().iter().zip(1..).map(source).collect();
    let inst = Inst::new(opcode, &results, &sources);
    match opcode.format() {
        Format::Mimg => inst.with(Field::DMASK, if opcode.name().contains("cmpswap") { 3 } else { 1 }),
        _ => inst,
    }
}

/// Gives the operands the sizes that the modifiers call for.
fn sized(mut inst: Inst, processor: &Processor) -> Inst {
    let opcode = inst.opcode;
    if opcode.unit() == Unit::Vmem {
        inst.results[0] = inst.results[0].map(|result| result.part(0, inst.result_dwords(processor).into()));
    }
    for (index, slot) in opcode.sources().iter().enumerate() {
        let dwords = || inst.source_dwords(index, processor).unwrap_or(address_dwords(opcode));
        inst.sources[index] = match slot.dwords {
            _ if slot.is_tied && opcode.unit() == Unit::Vmem => inst.results[0].map_or(Operand::None, Operand::from),
            0 if dwords() == 0 => Operand::None,
            0 => Register::vgpr(20 + 17 * index as u32, dwords().into()).into(),
            _ => inst.sources[index],
        };
    }
    if opcode.format() == Format::Scratch {
        let has_base = inst.sources.iter().any(|source| source.register().is_some_and(|base| !base.is_vgpr()));
        inst.sources[0] = if has_base { Operand::None } else { Register::vgpr(20, 1).into() };
    } else if opcode == Opcode::EXP && inst.has(Field::COMPR) {
        inst.sources[2..].fill(Operand::None);
    }
    inst
}

/// Of a one-dimensional image.
fn address_dwords(opcode: Opcode) -> u8 {
    let dwords = |part| match part {
        "d" | "cd" => 2,
        "o" | "b" | "c" | "l" | "cl" | "mip" => 1,
        _ => 0,
    };
    1 + opcode.name().split('_').map(dwords).sum::<u8>()
}

fn operands(slot: Slot) -> Vec<Operand> {
    let count = slot.dwords.into();
    let one = match slot.ty {
        Type::F16 | Type::V2F16 => 0x3c00,
        Type::F64 | Type::I64 => 0x3ff0 << 48,
        Type::I16 => 0x3c00,
        _ => 0x3f80_0000,
    };
    let literal = if slot.ty == Type::F64 { 0x4024 << 48 } else { 0x1234 };
    let minus_two = -2i64 as u64 & if slot.class == Class::Mask { u64::MAX } else { slot.ty.mask() };
    let mut operands = vec![Register::sgpr(80, count).into()];
    if matches!(slot.class, Class::Any | Class::Scalar | Class::ScalarInline) {
        operands.extend([64, minus_two, one, literal].map(Operand::Constant));
    }
    if matches!(slot.class, Class::Any | Class::Scalar) {
        let specials = [Register::VCC, Register::EXEC, Register::FLAT_SCRATCH, Register::SHARED_BASE];
        operands.extend(specials.map(|register| Operand::from(register.part(0, count))));
    }
    operands
}

fn values(name: &str, opcode: Opcode) -> Vec<i64> {
    let is_restricted_image = opcode.has(Properties::ATOMIC | Properties::GATHERS);
    let has_channels = opcode.has(Properties::LOAD | Properties::STORE) && !opcode.name().contains("pck");
    match name {
        _ if opcode.sources().is_empty() && !opcode.has(Properties::IMMEDIATE) => vec![],
        "imm" if opcode.name().contains("gpr_idx") => vec![1, 9],
        "imm" => vec![1, 3, 0x22, 0xf70, 0x1801, 0xfff0],
        "offset" => vec![-8, 16, 4092, 8000],
        "dmask" if is_restricted_image => vec![],
        "dmask" => vec![5, 15],
        "d16" if !has_channels => vec![],
        "tfe" | "lwe" if !opcode.has(Properties::LOAD) || opcode.format() == Format::Mtbuf => vec![],
        "tfe" if opcode.has(Properties::TO_LDS) || opcode.sources().iter().any(|slot| slot.is_tied) => vec![],
        "glc" if opcode.has(Properties::ATOMIC) => vec![],
        "gds" if opcode.has(Properties::GLOBAL_SHARE) || opcode.name().contains("permute") => vec![],
        "dpp_ctrl" => vec![0x1b, 0x101, 0x11f, 0x138, 0x143],
        "format" => vec![0x74, 0x0e, 0x41, 0x65],
        "target" => vec![7, 8, 9, 13, 40],
        "op_sel_hi" if opcode.sources()[0].ty == Type::I32 => vec![],
        "op_sel_hi" if opcode.sources().len() == 2 => vec![4, 6],
        "op_sel" if opcode.sources().len() == 2 && opcode.format() == Format::Vop3p => vec![1, 2],
        "op_sel" if opcode.sources().len() == 2 => vec![1, 10],
        "op_sel" | "op_sel_hi" => vec![1, 6],
        _ => vec![1, 2],
    }
}
