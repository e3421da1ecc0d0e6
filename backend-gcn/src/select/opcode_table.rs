//! Describes a GCN processor to the rules, from the opcode table.

use super::forms::{self, MASK, MIXED, MODIFIED, PACKED, SCALAR, SCC, SDWA, VECTOR};
use super::modifier::Modifier;
use ranchero_gcn_isa::{
    Class, Features, Field, Format, Modifiers, Opcode, Processor, Properties, Slot, Unit, inline_constant,
    offset_range, select,
};
use ranchero_ir::{Effect, Function, Inst, MachineNames, Op, Type, Value};
use ranchero_rules::{self as rules, Form, FormInfo, Forms, Machine, OperandLimits, Signature};
use std::fmt::{self, Write};

const WHOLE_FIELD: u32 = 0xff;

pub struct OpcodeTable(Processor);

impl OpcodeTable {
    /// Hides the features that decide nothing in selection, so that more processors share their compiled rules.
    pub fn new(processor: &Processor) -> Self {
        use Features as F;
        let replay = F::XNACK | F::XNACK_SUPPORT | F::SRAMECC | F::SRAMECC_SUPPORT;
        let layout = F::PROMOTE_ALLOCA | F::UNALIGNED_ACCESS_MODE | F::ENABLE_DS128 | F::SGPR_INIT_BUG;
        let has_choice = processor.has(F::ADDR64 | F::FLAT_ADDRESS_SPACE);
        let hidden = replay | layout | if has_choice { F::empty() } else { F::FLAT_FOR_GLOBAL };
        OpcodeTable(Processor { features: processor.features - hidden, ..*processor })
    }

    /// Rules compile alike for the processors of one kind. The features tell the generation too.
    pub fn kind(&self) -> u64 {
        self.0.features.bits()
    }

    fn source_forms(&self, opcode: Opcode, index: usize, slot: Slot) -> Forms {
        let registers = match slot.class {
            Class::Vgpr => return VECTOR.into(),
            Class::Mask | Class::Vcc => return MASK.into(),
            Class::Scc => return SCC.into(),
            Class::Any => Forms::of(&[VECTOR, SCALAR]),
            // Lowering loops over the lanes of a divergent descriptor, offset or M0.
            _ if opcode.unit() == Unit::Vmem || slot.class == Class::M0 => return Forms::from(SCALAR).or_else(VECTOR),
            _ => return SCALAR.into(),
        };
        let takes_signs = slot.ty.is_float() || opcode.has(Properties::FLOAT_MODIFIERS);
        let modifiers = [
            (PACKED, opcode.has(Properties::PACKED)),
            (MIXED, opcode.has(Properties::MIXED)),
            (MODIFIED, takes_signs && !slot.ty.is_vector() && opcode.results().len() == 1),
            (SDWA, index < 2 && self.has_sdwa(opcode) || slot.ty == Type::F16 && self.has_op_sel(opcode)),
        ];
        let is_plain = opcode.has(Properties::ONE_ENCODING) || slot.is_tied;
        modifiers
            .into_iter()
            .filter(|&(_, takes)| takes && !is_plain)
            .fold(registers, |forms, (form, _)| forms.with(form))
    }

    /// Leaves out the instructions whose SDWA form would need VCC.
    fn has_sdwa(&self, opcode: Opcode) -> bool {
        let is_plain = |slot: &Slot| slot.dwords == 1 && !slot.is_implicit();
        self.0.has(Features::SDWA)
            && opcode.sources().iter().all(is_plain)
            && match opcode.encoding(&self.0).map(|encoding| encoding.format) {
                Some(Format::Vop1 | Format::Vop2) => opcode.results().iter().all(is_plain),
                Some(Format::Vopc) => self.0.has(Features::SDWA_SCALAR),
                _ => false,
            }
    }

    fn has_op_sel(&self, opcode: Opcode) -> bool {
        opcode.has(Properties::OP_SEL) && self.0.has(Features::GFX9_INSTS)
    }

    fn instruction(&self, opcode: Opcode) -> Signature {
        let format = opcode.encoding(&self.0).map_or(opcode.format(), |encoding| encoding.format);
        let is_long = matches!(format, Format::Vop3 | Format::Vop3p);
        let result = |slot: &Slot| match slot.class {
            Class::Mask | Class::Vcc => (MASK, Type::I1),
            Class::Scc => (SCC, Type::I1),
            Class::Vgpr | Class::Any => (VECTOR, if slot.dwords == 0 { Type::I32 } else { slot.ty }),
            _ => (SCALAR, slot.ty),
        };
        let source = |(index, slot): (usize, &Slot)| {
            (self.source_forms(opcode, index, *slot), if slot.dwords == 0 { Type::I32 } else { slot.ty })
        };
        let mut sources: smallvec::SmallVec<_> = opcode.sources().iter().enumerate().map(source).collect();
        // DPP and a texture's status may keep the result's old value.
        let may_keep_old = matches!(format, Format::Vop1 | Format::Vop2 | Format::Mimg | Format::Mubuf | Format::Mtbuf);
        sources.extend(may_keep_old.then_some((VECTOR.into(), Type::I32)));
        let is_valu = opcode.unit() == Unit::Valu;
        let slowness = opcode.issue_cycles(&self.0) as i16 / 4 - 1;
        Signature {
            results: opcode.results().iter().map(result).collect(),
            sources,
            has_optional_source: may_keep_old,
            cost: if is_valu { 16 + 2 * i16::from(is_long) + 5 * slowness } else { 14 },
            effect: opcode.effect(),
            commutes: opcode.commutes(),
            limits: OperandLimits { has_one_bus: is_valu, refuses_literals: is_long },
        }
    }
}

/// The opcode whose fields an operation has.
fn fields_owner(op: Op) -> Option<Opcode> {
    Modifier::from_op(op).map(Modifier::model).or_else(|| Opcode::from_op(op))
}

fn decode(field: rules::Field) -> (Opcode, Field) {
    let (opcode, index, bit) = (Opcode(field.0 as u16), field.0 >> 16 & 0xff, field.0 >> 24);
    let whole = Field::all_of(opcode)[index as usize].1;
    (opcode, if bit == WHOLE_FIELD { whole } else { whole.bit(bit as usize) })
}

impl MachineNames for OpcodeTable {
    fn opcode_name(&self, opcode: u16) -> &'static str {
        Modifier::from_op(Op::machine(opcode)).map_or_else(|| Opcode(opcode).name(), Modifier::name)
    }

    fn write_attributes(&self, _: &Function, inst: &Inst, out: &mut String) -> fmt::Result {
        let (Some(opcode), modifiers) = (fields_owner(inst.op), Modifiers((inst.imm >> 32) as u32)) else {
            return Ok(());
        };
        let is_dpp_field = |name: &str| ["dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl"].contains(&name);
        let is_sdwa_field =
            |name: &str| name.ends_with("_sel") && name != "op_sel" || ["dst_unused", "sext"].contains(&name);
        for &(name, field) in Field::all_of(opcode) {
            let is_overlaid = if modifiers.is_dpp(opcode) { is_sdwa_field(name) } else { is_dpp_field(name) };
            if !is_overlaid && modifiers.get(field) != field.default_value() {
                write!(out, " {name}={}", modifiers.get(field) as i32)?;
            }
        }
        Ok(())
    }
}

impl Machine for OpcodeTable {
    fn name(&self) -> &str {
        self.0.name
    }

    fn forms(&self) -> &'static [FormInfo] {
        forms::FORMS
    }

    fn opcode(&self, name: &str) -> Option<Op> {
        // `exp` is the name of a generic operation.
        Opcode::from_name(if name == "export" { "exp" } else { name })
            .map(Opcode::op)
            .or_else(|| Modifier::from_name(name).map(Modifier::op))
    }

    fn is_available(&self, op: Op) -> bool {
        Modifier::from_op(op).is_some() || Opcode::from_op(op).is_some_and(|opcode| opcode.exists_on(&self.0))
    }

    fn is_pure(&self, op: Op) -> bool {
        Opcode::from_op(op)
            .is_some_and(|opcode| matches!(opcode.effect(), Effect::Pure | Effect::Convergent | Effect::Pinned))
    }

    fn signature(&self, op: Op) -> Option<Signature> {
        match (Modifier::from_op(op), Opcode::from_op(op)) {
            (Some(modifier), _) => Some(modifier.signature(&self.0)),
            (None, Some(opcode)) => Some(self.instruction(opcode)),
            (None, None) => forms::of_input(op),
        }
    }

    fn kept(&self, func: &Function, value: Value, is_uniform: &dyn Fn(Value) -> bool) -> Option<Signature> {
        let Some(opcode) = Opcode::from_op(func[value].op) else { return forms::of_kept(func, value, is_uniform) };
        opcode.exists_on(&self.0).then(|| self.instruction(opcode))
    }

    fn phi(&self, ty: Type, is_uniform: bool, incoming: &[Option<Form>]) -> (Form, Forms) {
        forms::of_phi(ty, is_uniform, incoming)
    }

    fn constant(&self, name: &str) -> Option<i64> {
        let has = |features| self.0.has(features);
        Some(match name {
            "native_f16" => has(Features::INSTS_16_BIT).into(),
            "global_by_buffer" => {
                (has(Features::ADDR64) && !has(Features::FLAT_FOR_GLOBAL | Features::FLAT_ADDRESS_SPACE)).into()
            }
            "least_scalar_offset" => *offset_range(Opcode::S_LOAD_DWORD, &self.0).start(),
            "greatest_scalar_offset" => *offset_range(Opcode::S_LOAD_DWORD, &self.0).end(),
            "word0" => select::WORD_0.into(),
            "word1" => select::WORD_1.into(),
            _ => has(Features::named(name)?).into(),
        })
    }

    fn is_inline(&self, ty: Type, bits: u64) -> bool {
        ty == Type::I1 || inline_constant(bits, ty, &self.0).is_some()
    }

    fn field(&self, op: Op, name: &str) -> Option<rules::Field> {
        let opcode = fields_owner(op)?;
        let (wanted, all) = (Field::named(name, opcode)?, Field::all_of(opcode));
        let whole = all.iter().position(|entry| entry.0 == name).map(|index| (index, WHOLE_FIELD));
        let (index, bit) = whole.or_else(|| {
            let index = all.iter().position(|entry| entry.0 == &name[..name.len() - 1])?;
            Some((index, wanted.mask().trailing_zeros() - all[index].1.mask().trailing_zeros()))
        })?;
        Some(rules::Field(u32::from(opcode.0) | (index as u32) << 16 | bit << 24))
    }

    fn get(&self, field: rules::Field, modifiers: u32) -> i64 {
        (Modifiers(modifiers).get(decode(field).1) as i32).into()
    }

    fn set(&self, field: rules::Field, modifiers: u32, value: i64) -> Option<u32> {
        let (opcode, field) = decode(field);
        // DPP's encoding has no room for these.
        let is_crowded_out =
            Modifiers(modifiers).is_dpp(opcode) && [Field::CLAMP, Field::OMOD, Field::DST_SEL].contains(&field);
        (field.accepts(value, opcode, &self.0) && !is_crowded_out)
            .then(|| Modifiers(modifiers).with(field, value as u32).0)
    }

    fn absorb(&self, user: &mut Inst, index: usize, modifier: Op, modifiers: u32) {
        if let (Some(modifier), Some(opcode)) = (Modifier::from_op(modifier), Opcode::from_op(user.op)) {
            let merged = modifier.absorbed(Modifiers(modifiers), opcode, Modifiers((user.imm >> 32) as u32), index);
            user.imm = user.imm & u64::from(u32::MAX) | u64::from(merged.0) << 32;
        }
    }
}
