//! Instructions as text, in llc's syntax. `llvm-mc` turns the text into the words that the encoder makes.

use crate::constant::float_text;
use crate::encode::has_several_forms;
use crate::spelling::{self, name_of};
use crate::{
    Class, Field, Form, Format, Generation, Inst, Label, Opcode, Operand, Processor, Properties, Register, Slot, Unit,
    Wait, inline_constant, literal,
};
use std::fmt::{self, Write};

/// Spells the labels and symbols that operands refer to.
pub trait Names {
    fn label(&self, label: Label, out: &mut String) {
        out.push_str(".L");
        push_decimal(out, label.0);
    }

    fn symbol(&self, symbol: u32, out: &mut String) {
        out.push_str("symbol");
        push_decimal(out, symbol);
    }
}

/// Names them by their numbers.
impl Names for () {}

/// Appends the instruction, with no indent or newline. `form` is that of its encoding.
pub fn print(out: &mut String, inst: &Inst, form: Form, processor: &Processor, names: &dyn Names) {
    let mut printer = Printer { out, inst, form, processor, names, separator: " " };
    printer.mnemonic();
    printer.operands();
    printer.modifiers();
}

impl Inst {
    /// For messages and dumps. It need not be legal.
    pub fn to_text(&self, processor: &Processor) -> String {
        let mut text = String::new();
        let form = crate::encode(self, processor).map_or(Form::Plain, |encoded| encoded.form);
        print(&mut text, self, form, processor, &());
        text
    }
}

fn push_decimal(out: &mut String, value: u32) {
    if value >= 10 {
        push_decimal(out, value / 10);
    }
    out.push(char::from(b'0' + (value % 10) as u8));
}

fn push_register(out: &mut String, register: Register) {
    let (file, index) = match register {
        _ if register.is_vgpr() => ("v", register.index()),
        _ if register.is_sgpr() => ("s", register.index()),
        _ if register.overlaps(Register::TRAP_TEMPORARIES) => {
            ("ttmp", register.index().saturating_sub(Register::TRAP_TEMPORARIES.index()))
        }
        _ => match spelling::REGISTERS.iter().find(|(_, known)| known.overlaps(register.part(0, 1))) {
            Some((name, known)) => {
                let is_half = register.count < known.count && !name.starts_with("src_");
                out.push_str(name);
                return out.push_str(if is_half { ["_lo", "_hi"][usize::from(register.first % 2)] } else { "" });
            }
            None => ("s", register.index()),
        },
    };
    out.push_str(file);
    if register.count == 1 {
        return push_decimal(out, index);
    }
    out.push('[');
    push_decimal(out, index);
    out.push(':');
    push_decimal(out, (index + u32::from(register.count)).saturating_sub(1));
    out.push(']');
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        push_register(&mut text, *self);
        f.write_str(&text)
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

struct Printer<'a> {
    out: &'a mut String,
    inst: &'a Inst,
    form: Form,
    processor: &'a Processor,
    names: &'a dyn Names,
    /// What goes before the next operand.
    separator: &'static str,
}

impl Printer<'_> {
    /// Lets `write!` be used on the printer, without a result: a `String` takes everything.
    fn write_fmt(&mut self, arguments: fmt::Arguments) {
        let _ = self.out.write_fmt(arguments);
    }

    fn next_operand(&mut self) {
        self.out.push_str(std::mem::replace(&mut self.separator, ", "));
    }

    fn mnemonic(&mut self) {
        let (opcode, generation) = (self.inst.opcode, self.processor.generation);
        let format = opcode.encoding(self.processor).map_or(opcode.format(), |encoding| encoding.format);
        self.out.push_str(opcode.mnemonic(generation));
        self.out.push_str(match self.form {
            Form::Plain if format == Format::Vintrp && generation >= Generation::Gfx8 => "_e32",
            Form::Plain if has_several_forms(opcode, format) && opcode != Opcode::V_NOP => "_e32",
            Form::Plain => "",
            Form::E64 => "_e64",
            Form::Sdwa => "_sdwa",
            Form::Dpp => "_dpp",
        });
    }

    fn operands(&mut self) {
        let (inst, opcode) = (self.inst, self.inst.opcode);
        match opcode {
            Opcode::EXP => return self.export(),
            Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 => self.immediate(),
            _ => {}
        }
        for (slot, result) in opcode.results().iter().zip(inst.results) {
            if !slot.is_implicit() {
                self.next_operand();
                let shown = |result: Register| Register { count: result.count - inst.hidden_status_dwords(), ..result };
                self.operand(result.map(shown).map_or(Operand::None, Operand::Register), *slot);
            }
        }
        if opcode == Opcode::V_INTERP_MOV_F32 {
            write!(self, ", {}", name_of(spelling::PARAMETERS, inst.get(Field::PARAM)).unwrap_or("p0"));
            self.attribute();
        }
        for (index, slot) in opcode.sources().iter().enumerate().filter(|(_, slot)| !slot.is_implicit()) {
            self.next_operand();
            match opcode.unit() {
                Unit::Smem if index == 1 => self.scalar_offset(*slot),
                Unit::Valu if inst.modifiers.0 != 0 && !opcode.has(Properties::PACKED) => {
                    self.modified_source(index, *slot)
                }
                _ => self.operand(inst.sources[index], *slot),
            }
            if index == 0 && opcode.has(Properties::INTERPOLATES) {
                self.attribute();
            }
        }
        if opcode.has(Properties::IMMEDIATE) && !matches!(opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32) {
            self.immediate();
        }
    }

    fn operand(&mut self, operand: Operand, slot: Slot) {
        match operand {
            Operand::None => self.out.push_str("off"),
            Operand::Register(register) => push_register(self.out, register),
            Operand::Constant(words) if slot.class == Class::Label => write!(self, "{}", words as i16),
            Operand::Constant(bits) => self.constant(bits, slot),
            Operand::Label(label) => self.names.label(label, self.out),
            Operand::Distance { to, from, is_high } => {
                self.out.push('(');
                self.names.label(to, self.out);
                self.out.push('-');
                self.names.label(from, self.out);
                self.out.push_str(if is_high { ")>>32" } else { ")&4294967295" });
            }
            Operand::Symbol { symbol, relocation, addend } => {
                self.names.symbol(symbol, self.out);
                self.out.push_str(relocation.suffix());
                if addend != 0 {
                    write!(self, "{addend:+}");
                }
            }
        }
    }

    fn constant(&mut self, bits: u64, slot: Slot) {
        match inline_constant(bits, slot.ty, self.processor).filter(|_| slot.class != Class::Literal) {
            Some(code @ ..=192) => push_decimal(self.out, u32::from(code) - 128),
            Some(code) => match float_text(code, slot.ty) {
                Some(text) => self.out.push_str(text),
                None => write!(self, "-{}", code - 192),
            },
            None => match literal(bits, slot.ty) {
                // The assembler would take so small a number for an inline constant.
                Some(word @ ..=64) if slot.class != Class::Literal => write!(self, "lit({word:#x})"),
                word => write!(self, "{:#x}", word.map_or(bits, u64::from)),
            },
        }
    }

    fn modified_source(&mut self, index: usize, slot: Slot) {
        let source = self.inst.sources[index];
        let has = |field: Field| self.inst.get(field) >> index & 1 != 0;
        let is_dot = self.inst.opcode.format() == Format::Vop3p && !self.inst.opcode.has(Properties::MIXED);
        let (before, after) = match (has(Field::NEG), has(Field::ABS)) {
            _ if is_dot => ("", ""),
            _ if self.form == Form::Sdwa && has(Field::SEXT) => ("sext(", ")"),
            (true, true) => ("-|", "|"),
            (false, true) => ("|", "|"),
            (true, false) if source.register().is_some() => ("-", ""),
            (true, false) => ("neg(", ")"),
            (false, false) => ("", ""),
        };
        self.out.push_str(before);
        self.operand(source, slot);
        self.out.push_str(after);
    }

    fn attribute(&mut self) {
        let channel = name_of(spelling::CHANNELS, self.inst.get(Field::ATTR_CHAN)).unwrap_or_default();
        write!(self, ", attr{}.{channel}", self.inst.get(Field::ATTR));
    }

    fn scalar_offset(&mut self, slot: Slot) {
        let bytes = self.inst.get(Field::SCALAR_OFFSET) as i32;
        if self.inst.sources[1] != Operand::None {
            self.operand(self.inst.sources[1], slot);
            if bytes == 0 {
                return;
            }
            self.out.push_str(" offset:");
        }
        let offset = if self.processor.generation < Generation::Gfx8 { bytes / 4 } else { bytes };
        write!(self, "{}{:#x}", if offset < 0 { "-" } else { "" }, offset.unsigned_abs());
    }

    fn export(&mut self) {
        let target = self.inst.get(Field::TARGET);
        match spelling::EXPORT_TARGETS
            .iter()
            .find(|&&(_, first, count)| (first..first + count.max(1)).contains(&target))
        {
            Some((name, _, 0)) => write!(self, " {name}"),
            Some((name, first, _)) => write!(self, " {name}{}", target - first),
            None => write!(self, " invalid_target_{target}"),
        }
        for (channel, slot) in Opcode::EXP.sources().iter().enumerate() {
            self.next_operand();
            self.operand(self.inst.sources[if self.inst.has(Field::COMPR) { channel / 2 } else { channel }], *slot);
        }
    }

    fn immediate(&mut self) {
        let value = self.inst.get(Field::IMMEDIATE);
        self.next_operand();
        match self.inst.opcode {
            Opcode::S_WAITCNT => self.wait(value),
            Opcode::S_GETREG_B32 | Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32 => {
                match name_of(spelling::HARDWARE_REGISTERS, value & 63) {
                    Some(name) => write!(self, "hwreg(HW_REG_{name}"),
                    None => write!(self, "hwreg({}", value & 63),
                }
                match (value >> 6 & 31, (value >> 11) + 1) {
                    (0, 32) => self.out.push(')'),
                    (offset, width) => write!(self, ", {offset}, {width})"),
                }
            }
            Opcode::S_SENDMSG | Opcode::S_SENDMSGHALT => {
                let message = name_of(spelling::MESSAGES, value & 15).unwrap_or_default();
                let operation = name_of(spelling::GEOMETRY_OPERATIONS, value >> 4 & 3).unwrap_or_default();
                match value {
                    1 => write!(self, "sendmsg(MSG_{message})"),
                    3 => write!(self, "sendmsg(MSG_{message}, GS_OP_NOP)"),
                    _ if value & !0x331 == 2 && value & 0x30 != 0 => {
                        write!(self, "sendmsg(MSG_{message}, GS_OP_{operation}, {})", value >> 8)
                    }
                    _ => push_decimal(self.out, value),
                }
            }
            Opcode::S_SET_GPR_IDX_ON | Opcode::S_SET_GPR_IDX_MODE => {
                let modes =
                    (0..4).filter(|bit| value >> bit & 1 != 0).filter_map(|bit| name_of(spelling::INDEX_MODES, bit));
                write!(self, "gpr_idx({})", modes.collect::<Vec<_>>().join(","));
            }
            opcode if opcode.format() == Format::Sopp && value <= 64 => push_decimal(self.out, value),
            _ => write!(self, "{value:#x}"),
        }
    }

    fn wait(&mut self, immediate: u32) {
        let (wait, most) = (Wait::unpack(immediate, self.processor), Wait::maximum(self.processor));
        if wait.pack(self.processor) != immediate {
            return write!(self, "{immediate:#x}");
        }
        let mut separator = "";
        for (name, count, most) in
            [("vmcnt(", wait.vm, most.vm), ("expcnt(", wait.exp, most.exp), ("lgkmcnt(", wait.lgkm, most.lgkm)]
        {
            if count < most || wait == Wait::NONE {
                self.out.push_str(std::mem::replace(&mut separator, " "));
                self.out.push_str(name);
                push_decimal(self.out, count.min(most).into());
                self.out.push(')');
            }
        }
    }

    fn flag(&mut self, name: &str, is_set: bool) {
        if is_set {
            self.out.push(' ');
            self.out.push_str(name);
        }
    }

    fn modifiers(&mut self) {
        let (inst, opcode) = (self.inst, self.inst.opcode);
        match opcode.unit() {
            Unit::Salu | Unit::Control => {}
            Unit::Valu if inst.modifiers.0 == 0 => {}
            Unit::Valu => self.vector_modifiers(),
            Unit::Smem => self.flag("glc", inst.has(Field::GLC)),
            _ => {
                for &(name, field) in Field::all_of(opcode) {
                    self.memory_field(name, field);
                }
                self.flag("lds", opcode.has(Properties::TO_LDS));
            }
        }
    }

    fn memory_field(&mut self, name: &str, field: Field) {
        let (opcode, value) = (self.inst.opcode, self.inst.get(field));
        match name {
            "glc" if opcode.has(Properties::ATOMIC) => self.flag(name, !opcode.results().is_empty()),
            "gds" => self.flag(name, self.inst.is_gds()),
            _ if value == field.default_value() => {}
            "target" => {}
            "offset" | "offset0" | "offset1" => write!(self, " {name}:{}", value as i32),
            "dmask" => write!(self, " dmask:{value:#x}"),
            "a16" if self.processor.generation < Generation::Gfx9 => self.flag("r128", true),
            "format" => {
                match (name_of(spelling::DATA_FORMATS, value & 15), name_of(spelling::NUMBER_FORMATS, value >> 4)) {
                    (Some(data), Some("UNORM")) => write!(self, " format:[BUF_DATA_FORMAT_{data}]"),
                    (Some("8"), Some(number)) => write!(self, " format:[BUF_NUM_FORMAT_{number}]"),
                    (Some(data), Some(number)) => {
                        write!(self, " format:[BUF_DATA_FORMAT_{data},BUF_NUM_FORMAT_{number}]")
                    }
                    _ => write!(self, " format:{value}"),
                }
            }
            _ => self.flag(name, true),
        }
    }

    /// A field with one bit for each source, and for `op_sel` outside VOP3P one more for the result.
    fn bit_list(&mut self, name: &str, field: Field) {
        let (opcode, value) = (self.inst.opcode, self.inst.get(field));
        let count = opcode.sources().iter().filter(|slot| !slot.is_implicit()).count();
        if value != field.default_value() {
            let bits = (0..count).chain((opcode.format() != Format::Vop3p).then_some(3));
            let digits: Vec<_> = bits.map(|bit| if value >> bit & 1 != 0 { "1" } else { "0" }).collect();
            write!(self, " {name}:[{}]", digits.join(","));
        }
    }

    fn vector_modifiers(&mut self) {
        let (inst, opcode) = (self.inst, self.inst.opcode);
        if opcode.format() == Format::Vop3p {
            let fields = Field::all_of(opcode).iter().filter(|(name, _)| name.contains('_'));
            fields.for_each(|&(name, field)| self.bit_list(name, field));
        } else if opcode.has(Properties::INTERPOLATES) {
            self.flag("high", inst.has(Field::HIGH));
        } else {
            self.bit_list("op_sel", Field::OP_SEL);
        }
        self.flag("clamp", inst.has(Field::CLAMP));
        if let Some(name) = name_of(spelling::OUTPUT_MODIFIERS, inst.get(Field::OMOD)) {
            self.flag(name, true);
        }
        match self.form {
            Form::Sdwa => self.selectors(),
            Form::Dpp => self.lane_control(),
            _ => {}
        }
    }

    fn selectors(&mut self) {
        let (inst, format) = (self.inst, self.inst.opcode.format());
        let name = |names, field| name_of(names, inst.get(field)).unwrap_or("invalid");
        if format != Format::Vopc {
            let (selector, unused) =
                (name(spelling::SELECTORS, Field::DST_SEL), name(spelling::UNUSED, Field::DST_UNUSED));
            write!(self, " dst_sel:{selector} dst_unused:{unused}");
        }
        write!(self, " src0_sel:{}", name(spelling::SELECTORS, Field::SRC_SEL[0]));
        if format != Format::Vop1 {
            write!(self, " src1_sel:{}", name(spelling::SELECTORS, Field::SRC_SEL[1]));
        }
    }

    fn lane_control(&mut self) {
        let control = self.inst.get(Field::DPP_CTRL);
        if control < 0x100 {
            let [a, b, c, d] = [0, 2, 4, 6].map(|shift| control >> shift & 3);
            write!(self, " quad_perm:[{a},{b},{c},{d}]");
        } else if let Some((name, _)) = spelling::ROW_CONTROLS.iter().find(|(_, base)| control & !15 == *base) {
            write!(self, " {name}:{}", control & 15);
        } else {
            let fixed = spelling::FIXED_CONTROLS.iter().find(|(_, value)| *value == control);
            self.flag(fixed.map_or("invalid_dpp_ctrl", |(name, _)| name), true);
        }
        write!(
            self,
            " row_mask:{:#x} bank_mask:{:#x}",
            self.inst.get(Field::ROW_MASK),
            self.inst.get(Field::BANK_MASK)
        );
        self.flag("bound_ctrl:1", self.inst.has(Field::BOUND_CTRL));
    }
}
