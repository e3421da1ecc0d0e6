//! Reads assembly in llc's syntax, for inline assembly and for tests.

use crate::constant::float_operand;
use crate::spelling::{self, value_of};
use crate::{
    Class, Counter, Field, Format, Generation, Inst, Label, Opcode, Operand, Processor, Properties, Register,
    Relocation, Slot, Unit, Wait, encode,
};
use ranchero_ir::{Type, low_bits};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statement {
    /// It has an encoding.
    Inst(Inst),
    Label(Label),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assembly {
    pub statements: Vec<Statement>,
    /// The names of the labels and of the symbols, by their numbers. Every label is defined.
    pub labels: Vec<String>,
    pub symbols: Vec<String>,
    label_numbers: HashMap<String, u32>,
    symbol_numbers: HashMap<String, u32>,
}

type Result<T> = std::result::Result<T, String>;

/// An error says what is wrong and quotes the line.
pub fn assemble(text: &str, processor: &Processor) -> Result<Assembly> {
    let mut assembly = Assembly::default();
    for line in text.lines() {
        let code = line.split(';').next().and_then(|code| code.split("//").next()).unwrap_or_default().trim();
        assembly.line(code, processor).map_err(|cause| format!("cannot assemble `{code}`: {cause}"))?;
    }
    let mut definitions = vec![0; assembly.labels.len()];
    for statement in &assembly.statements {
        if let Statement::Label(label) = statement {
            definitions[label.0 as usize] += 1;
        }
    }
    match definitions.iter().position(|&count| count != 1) {
        Some(label) => Err(format!("the label `{}` must be defined once in the same assembly", assembly.labels[label])),
        None => Ok(assembly),
    }
}

fn intern(names: &mut Vec<String>, numbers: &mut HashMap<String, u32>, name: &str) -> u32 {
    *numbers.entry(name.to_owned()).or_insert_with(|| {
        names.push(name.to_owned());
        names.len() as u32 - 1
    })
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c))
}

impl Assembly {
    fn line(&mut self, mut code: &str, processor: &Processor) -> Result<()> {
        while let Some((label, rest)) = code.split_once(':').filter(|(label, _)| is_name(label)) {
            self.statements.push(Statement::Label(Label(intern(&mut self.labels, &mut self.label_numbers, label))));
            code = rest.trim_start();
        }
        if code.is_empty() || code.starts_with('#') {
            return Ok(());
        }
        let (mnemonic, rest) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        let mnemonic = mnemonic.to_ascii_lowercase();
        let suffix =
            ["_e32", "_e64", "_sdwa", "_dpp"].into_iter().find(|suffix| mnemonic.ends_with(suffix)).unwrap_or("");
        let stem = &mnemonic[..mnemonic.len() - suffix.len()];
        let words = split_words(rest);
        let is_candidate = |opcode: &Opcode| {
            let returns = opcode.has(Properties::ATOMIC) && opcode.unit() == Unit::Vmem;
            opcode.mnemonic(processor.generation) == stem
                && opcode.exists_on(processor)
                && opcode.has(Properties::TO_LDS) == words.contains(&"lds")
                && (!returns || opcode.no_return().is_some() == words.contains(&"glc"))
        };
        let opcode =
            Opcode::all().find(is_candidate).ok_or_else(|| format!("{} has no `{mnemonic}`", processor.name))?;
        let mut parser = Parser { assembly: self, processor, words: &words, inst: Inst::new(opcode, &[], &[]) };
        parser.operands()?;
        while let Ok(word) = parser.next() {
            parser.modifier(word).ok_or_else(|| format!("unexpected `{word}`"))?;
        }
        let mut inst = parser.inst;
        if inst.hidden_status_dwords() != 0 {
            inst.results[0] = inst.results[0].map(|result| result.part(0, inst.result_dwords(processor).into()));
        }
        inst.fill_implicit_operands();
        match suffix {
            "_e64" if matches!(opcode.format(), Format::Vop1 | Format::Vop2 | Format::Vopc) => {
                inst.modifiers.set(Field::FORCE_E64, 1)
            }
            "_sdwa" => inst.modifiers.set(Field::FORCE_SDWA, 1),
            _ => {}
        }
        if inst.modifiers.is_sdwa(opcode) && opcode.format() != Format::Vopc && !rest.contains("dst_unused") {
            inst.modifiers.set(Field::DST_UNUSED, crate::select::UNUSED_PRESERVE);
        }
        encode(&inst, processor).map_err(|illegal| illegal.to_string())?;
        self.statements.push(Statement::Inst(inst));
        Ok(())
    }
}

/// Splits at the commas, ampersands and spaces outside brackets.
fn split_words(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_break = |c: char| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        depth == 0 && (c == ',' || c == '&' || c.is_whitespace())
    };
    text.split(is_break).filter(|word| !word.is_empty()).collect()
}

fn integer(text: &str) -> Option<i64> {
    let text = text.trim();
    let digits = text.strip_prefix('-').unwrap_or(text);
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0b", digits)) => u64::from_str_radix(digits, 2),
        _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    magnitude.ok().map(|magnitude| if digits == text { magnitude as i64 } else { (magnitude as i64).wrapping_neg() })
}

fn below(text: &str, limit: i64) -> Option<u32> {
    integer(text).filter(|value| (0..limit).contains(value)).map(|value| value as u32)
}

fn inside<'a>(text: &'a str, open: &str, close: char) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

impl Register {
    /// Reads a name such as `v3`, `s[4:7]` or `vcc_lo`.
    pub fn from_name(name: &str) -> Option<Register> {
        let special = spelling::REGISTERS.iter().find_map(|&(known, register)| {
            match name.strip_prefix(known).or_else(|| name.strip_prefix(known.strip_prefix("src_")?))? {
                "" => Some(register),
                "_lo" => Some(register.part(0, 1)),
                "_hi" => Some(register.part(1, 1)),
                _ => None,
            }
        });
        let files = [("v", Register::FIRST_VGPR, 256), ("s", 0, 104), ("ttmp", Register::TRAP_TEMPORARIES.first, 16)];
        special.or_else(|| {
            let (range, base, size) =
                files.into_iter().find_map(|(file, base, size)| Some((name.strip_prefix(file)?, base, size)))?;
            let range = inside(range, "[", ']').unwrap_or(range);
            let (first, last) = range.split_once(':').unwrap_or((range, range));
            let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            let count = u8::try_from(last.checked_sub(first)?).ok()?.checked_add(1)?;
            (last < size).then(|| Register { first: base + first, count })
        })
    }
}

struct Parser<'a> {
    assembly: &'a mut Assembly,
    processor: &'a Processor,
    words: &'a [&'a str],
    inst: Inst,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str> {
        self.words.split_off_first().copied().ok_or_else(|| "too few operands".to_owned())
    }

    /// Reads the next word with `read`.
    fn expect<T>(&mut self, read: impl FnOnce(&mut Self, &'a str) -> Option<T>) -> Result<T> {
        let word = self.next()?;
        read(self, word).ok_or_else(|| format!("`{word}` is not a valid operand here"))
    }

    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        field.accepts(value, self.inst.opcode, self.processor).then(|| self.inst.modifiers.set(field, value as u32))
    }

    fn operands(&mut self) -> Result<()> {
        let opcode = self.inst.opcode;
        let sets_register = matches!(opcode, Opcode::S_SETREG_B32 | Opcode::S_SETREG_IMM32_B32);
        if sets_register {
            self.expect(Self::immediate)?;
        } else if opcode == Opcode::EXP {
            self.expect(Self::export_target)?;
        }
        for (index, _) in opcode.results().iter().enumerate().filter(|(_, slot)| !slot.is_implicit()) {
            self.inst.results[index] = Some(self.expect(|_, word| Register::from_name(word))?);
        }
        if opcode == Opcode::V_INTERP_MOV_F32 {
            self.expect(|parser, word| parser.set(Field::PARAM, value_of(spelling::PARAMETERS, word)?.into()))?;
            self.expect(Self::attribute)?;
        }
        for (index, slot) in opcode.sources().iter().enumerate().filter(|(_, slot)| !slot.is_implicit()) {
            self.inst.sources[index] = self.expect(|parser, word| parser.source(word, index, *slot))?;
            if index == 0 && opcode.has(Properties::INTERPOLATES) {
                self.expect(Self::attribute)?;
            }
        }
        if opcode == Opcode::S_WAITCNT && self.words.first().is_some_and(|word| word.contains('(')) {
            let mut wait = Wait::NONE;
            while !self.words.is_empty() {
                let (counter, count) = self.expect(Self::counter)?;
                wait[counter] = count;
            }
            self.inst.modifiers.set(Field::IMMEDIATE, wait.pack(self.processor));
        } else if opcode.has(Properties::IMMEDIATE) && !sets_register {
            self.expect(Self::immediate)?;
        }
        Ok(())
    }

    fn source(&mut self, word: &str, index: usize, slot: Slot) -> Option<Operand> {
        if self.inst.opcode.unit() == Unit::Smem
            && index == 1
            && let Some(offset) = integer(word)
        {
            let unit = if self.processor.generation < Generation::Gfx8 { 4 } else { 1 };
            return self.set(Field::SCALAR_OFFSET, offset.checked_mul(unit)?).map(|()| Operand::None);
        }
        let negated = word.strip_prefix('-').filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit() || c == '.'));
        let wrappers = [
            (Field::NEG, negated.or(inside(word, "neg(", ')'))),
            (Field::ABS, inside(word, "|", '|').or(inside(word, "abs(", ')'))),
            (Field::SEXT, inside(word, "sext(", ')')),
        ];
        match wrappers.into_iter().find_map(|(field, inner)| Some((field, inner?))) {
            Some((field, _))
                if self.inst.opcode.unit() != Unit::Valu || index > 2 || self.inst.has(field.bit(index)) =>
            {
                None
            }
            Some((field, inner)) => {
                self.inst.modifiers.set(field.bit(index), 1);
                self.source(inner, index, slot)
            }
            None => self.plain_source(inside(word, "lit(", ')').unwrap_or(word), slot),
        }
    }

    fn plain_source(&mut self, word: &str, slot: Slot) -> Option<Operand> {
        let bits = if slot.ty == Type::I1 { 64 } else { slot.ty.bits().min(64) };
        if word == "off" {
            Some(Operand::None)
        } else if let Some(register) = Register::from_name(word) {
            let is_aperture = (Register::SHARED_BASE.first..=Register::PRIVATE_LIMIT.first).contains(&register.first);
            Some(Operand::Register(if is_aperture { register.part(0, slot.dwords.into()) } else { register }))
        } else if let Some(value) = integer(word) {
            let is_upper_half = slot.ty == Type::F64 && !(-16..=64).contains(&value) && value >> 32 == 0;
            let fits = bits == 64 || (bits > 0 && (-1 << (bits - 1)..1 << bits).contains(&value));
            let mask = if slot.class == Class::Label { u64::MAX } else { low_bits(bits) };
            fits.then_some(Operand::Constant(if is_upper_half { (value as u64) << 32 } else { value as u64 & mask }))
        } else if let Some(value) = word.parse().ok().filter(|_| word.contains(|c: char| c.is_ascii_digit())) {
            Some(Operand::Constant(float_operand(value, slot.ty)))
        } else if slot.class == Class::Label {
            is_name(word).then(|| {
                Operand::Label(Label(intern(&mut self.assembly.labels, &mut self.assembly.label_numbers, word)))
            })
        } else {
            use Relocation::*;
            let (reference, addend) = word.split_at(word.find(['+', '-']).unwrap_or(word.len()));
            let addend =
                if addend.is_empty() { 0 } else { integer(addend.trim_start_matches('+'))?.try_into().ok()? };
            let (name, suffix) = reference.split_at(reference.find('@')?);
            let relocations = [Abs32Lo, Abs32Hi, Rel32Lo, Rel32Hi, GotPcRel32Lo, GotPcRel32Hi];
            let relocation = relocations.into_iter().find(|relocation| relocation.suffix() == suffix)?;
            is_name(name).then(|| Operand::Symbol {
                symbol: intern(&mut self.assembly.symbols, &mut self.assembly.symbol_numbers, name),
                relocation,
                addend,
            })
        }
    }

    fn attribute(&mut self, word: &str) -> Option<()> {
        let (number, channel) = word.strip_prefix("attr")?.split_once('.')?;
        self.set(Field::ATTR, number.parse().ok()?)?;
        self.set(Field::ATTR_CHAN, value_of(spelling::CHANNELS, channel)?.into())
    }

    fn export_target(&mut self, word: &str) -> Option<()> {
        let target =
            spelling::EXPORT_TARGETS.iter().find_map(|&(stem, first, count)| match word.strip_prefix(stem)? {
                "" if count == 0 => Some(first),
                number => Some(first + below(number, count.into())?),
            });
        self.set(Field::TARGET, target?.into())
    }

    fn counter(&mut self, word: &str) -> Option<(Counter, u8)> {
        let (name, count) = word.strip_suffix(')')?.split_once('(')?;
        let counter = Counter::ALL[value_of("vmcnt expcnt lgkmcnt", name)? as usize];
        Some((counter, below(count, i64::from(Wait::maximum(self.processor)[counter]) + 1)? as u8))
    }

    fn immediate(&mut self, word: &str) -> Option<()> {
        let Some((function, arguments)) = word.strip_suffix(')').and_then(|call| call.split_once('(')) else {
            return self.set(Field::IMMEDIATE, integer(word)?);
        };
        let arguments = split_words(arguments);
        let named = |text: &str, prefix: &str, names: &str, limit: i64| {
            below(text, limit).or_else(|| value_of(names, text.strip_prefix(prefix)?))
        };
        let value = match (function, arguments.as_slice()) {
            ("hwreg", [name, rest @ ..]) => {
                let (offset, width) = match rest {
                    [] => (0, 32),
                    [offset, width] => (below(offset, 32)?, below(width, 33)?),
                    _ => return None,
                };
                named(name, "HW_REG_", spelling::HARDWARE_REGISTERS, 64)? | offset << 6 | width.checked_sub(1)? << 11
            }
            ("sendmsg", [message, rest @ ..]) if rest.len() <= 2 => {
                let operation =
                    rest.first().map_or(Some(0), |name| named(name, "GS_OP_", spelling::GEOMETRY_OPERATIONS, 8))?;
                let stream = rest.get(1).map_or(Some(0), |stream| below(stream, 4))?;
                named(message, "MSG_", spelling::MESSAGES, 16)? | operation << 4 | stream << 8
            }
            ("gpr_idx", modes) => {
                modes.iter().try_fold(0, |all, mode| Some(all | 1 << value_of(spelling::INDEX_MODES, mode)?))?
            }
            _ => return None,
        };
        self.set(Field::IMMEDIATE, value.into())
    }

    fn modifier(&mut self, word: &str) -> Option<()> {
        let opcode = self.inst.opcode;
        let (name, text) = word.split_once(':').unwrap_or((word, "1"));
        if opcode.unit() == Unit::Valu {
            if let Some(value) = value_of(spelling::OUTPUT_MODIFIERS, word) {
                return self.set(Field::OMOD, value.into());
            } else if let Some(control) = lane_control(word, name, text) {
                return self.set(Field::named("dpp_ctrl", opcode)?, control.into());
            }
        }
        let field = match name {
            "lds" => return Some(()),
            "glc" if opcode.has(Properties::ATOMIC) => return Some(()),
            "r128" => Field::named("a16", opcode)?,
            _ => Field::named(name, opcode)?,
        };
        let value = match name {
            "dst_sel" | "src0_sel" | "src1_sel" => value_of(spelling::SELECTORS, text)?.into(),
            "dst_unused" => value_of(spelling::UNUSED, text)?.into(),
            // Older assemblers wrote the set bit as 0.
            "bound_ctrl" => 1,
            "format" if text.starts_with('[') => buffer_format(text)?.into(),
            "offset" if text.starts_with("swizzle(") => swizzle(inside(text, "swizzle(", ')')?)?.into(),
            "compr" => {
                let [a, _, b, _] = self.inst.sources;
                self.inst.sources = [a, b, Operand::None, Operand::None];
                1
            }
            _ if text.starts_with('[') => {
                let digits = split_words(inside(text, "[", ']')?);
                let source_count = opcode.sources().iter().filter(|slot| !slot.is_implicit()).count();
                let mut bits = digits.iter().take(4).enumerate();
                let value = bits.try_fold(field.default_value(), |value, (index, digit)| {
                    let bit = if index >= source_count && opcode.format() != Format::Vop3p { 3 } else { index };
                    Some(value & !(1 << bit) | below(digit, 2)? << bit)
                });
                value?.into()
            }
            _ => integer(text)?,
        };
        self.set(field, value)
    }
}

/// Packs four lane numbers, two bits each.
fn quad_permutation(lanes: &[&str]) -> Option<u32> {
    lanes.iter().rev().try_fold(0, |bits, lane| Some(bits << 2 | below(lane, 4)?)).filter(|_| lanes.len() == 4)
}

fn lane_control(word: &str, name: &str, text: &str) -> Option<u32> {
    if name == "quad_perm" {
        return quad_permutation(&split_words(inside(text, "[", ']')?));
    }
    match spelling::ROW_CONTROLS.iter().find(|entry| entry.0 == name) {
        Some((_, base)) => below(text, 16).filter(|&amount| amount > 0).map(|amount| base + amount),
        None => spelling::FIXED_CONTROLS.iter().find(|entry| entry.0 == word).map(|entry| entry.1),
    }
}

fn buffer_format(text: &str) -> Option<u32> {
    split_words(inside(text, "[", ']')?).iter().try_fold(Field::FORMAT.default_value(), |format, name| {
        match name.strip_prefix("BUF_DATA_FORMAT_") {
            Some(data) => Some(format & !15 | value_of(spelling::DATA_FORMATS, data)?),
            None => Some(format & 15 | value_of(spelling::NUMBER_FORMATS, name.strip_prefix("BUF_NUM_FORMAT_")?)? << 4),
        }
    })
}

/// The offset of `ds_swizzle_b32`: a quad permutation, or masks to AND, OR and XOR with the lane's number.
fn swizzle(arguments: &str) -> Option<u32> {
    let masks = |and: u32, or: u32, xor: u32| and | or << 5 | xor << 10;
    let group = |text: &str| below(text, 33).filter(|size| size.is_power_of_two());
    Some(match split_words(arguments).as_slice() {
        ["QUAD_PERM", lanes @ ..] => 0x8000 | quad_permutation(lanes)?,
        ["SWAP", size] => masks(31, 0, group(size)? & 31),
        ["REVERSE", size] => masks(31, 0, group(size)? - 1),
        ["BROADCAST", size, lane] => masks(32 - group(size)?, below(lane, group(size)?.into())?, 0),
        ["BITMASK_PERM", pattern] => {
            let pattern = inside(pattern, "\"", '"').filter(|pattern| pattern.len() == 5)?;
            let mask = |set: &str| pattern.chars().fold(0, |bits, c| bits << 1 | u32::from(set.contains(c)));
            masks(mask("pi"), mask("1"), mask("i"))
        }
        _ => return None,
    })
}
