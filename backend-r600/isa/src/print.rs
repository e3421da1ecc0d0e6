//! A program to assembly text, in llc's syntax: the control flow, then the clauses.
//!
//! What llc never emits, such as scratch accesses, is written in the same style.

use crate::{
    Alu, AluClause, Control, Family, Fetch, FetchFrom, IDENTITY, Inline, Literals, Locks, MemoryWrite, Opcode,
    OpcodeFlags, Operand, Predicate, Processor, Program, RatWrite, Select, Source, Swizzle, Unit, literals,
};
use ranchero_ir::Symbol;
use std::fmt::{Arguments, Write};

/// Appends the program's text. An [`Operand::Address`] indexes `symbols`.
pub fn print(out: &mut String, program: &Program, processor: &Processor, symbols: &[Symbol]) {
    let layout = program.layout();
    out.reserve(40 * layout.size as usize);
    let clauses = || program.control.iter().zip(&layout.clauses);
    for (control, &(address, size)) in clauses() {
        out.push('\t');
        print_control(out, control, address, size, processor);
        out.push('\n');
    }
    if layout.needs_pad {
        out.push_str("\tPAD\n");
    }
    for (control, (address, _)) in clauses() {
        if let Control::Fetch(clause) = control {
            append(out, format_args!("\tFetch clause starting at {address}:\n"));
            for fetch in &clause.fetches {
                out.push_str("\t  ");
                print_fetch(out, fetch);
                out.push('\n');
            }
        }
    }
    for (control, (address, _)) in clauses() {
        if let Control::Alu(clause) = control {
            append(out, format_args!("\tALU clause starting at {address}:\n"));
            clause.groups().for_each(|group| print_group(out, group, &clause.locks, symbols));
        }
    }
}

/// Names a control-flow instruction, or the group or fetch numbered `item` in its clause, for a message.
pub fn describe(program: &Program, processor: &Processor, control: usize, item: Option<usize>) -> String {
    let (address, size) = program.layout().clauses[control];
    let mut text = String::new();
    let word = match (&program.control[control], item) {
        (Control::Alu(clause), Some(item)) => {
            if let Some(group) = clause.groups().nth(item) {
                print_group(&mut text, group, &clause.locks, &[]);
            }
            address as usize + clause.groups().take(item).map(crate::group_size).sum::<usize>()
        }
        (Control::Fetch(clause), Some(item)) => {
            print_fetch(&mut text, &clause.fetches[item]);
            address as usize + 2 * item
        }
        (other, _) => {
            print_control(&mut text, other, address, size, processor);
            control
        }
    };
    let tidy = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches(',').to_owned();
    format!("`{}` at {:#x}", text.lines().map(tidy).collect::<Vec<_>>().join("; "), 8 * word)
}

fn append(out: &mut String, text: Arguments) {
    out.write_fmt(text).expect("writing to a string cannot fail");
}

/// Faster than the formatter for the small numbers that fill the text.
fn print_number(out: &mut String, number: u16) {
    if number >= 10 {
        print_number(out, number / 10);
    }
    out.push(char::from(b'0' + (number % 10) as u8));
}

fn print_register(out: &mut String, gpr: u8, selects: impl IntoIterator<Item = Select>) {
    out.push('T');
    print_number(out, gpr.into());
    out.push('.');
    out.extend(selects.into_iter().map(Select::letter));
}

fn without_masked_tail(swizzle: &Swizzle) -> impl Iterator<Item = Select> {
    let length = swizzle.iter().rposition(|&select| select != Select::Masked).unwrap_or(0) + 1;
    swizzle[..length].iter().copied()
}

fn print_masked_register(out: &mut String, gpr: u8, mask: u8) {
    let swizzle = [0, 1, 2, 3].map(|index| if mask >> index & 1 != 0 { IDENTITY[index] } else { Select::Masked });
    print_register(out, gpr, without_masked_tail(&swizzle));
}

fn print_control(out: &mut String, control: &Control, address: u32, size: u32, processor: &Processor) {
    match control {
        Control::Alu(AluClause { opcode, locks, .. }) => {
            append(out, format_args!("{} {}, @{address}", opcode.name(), i64::from(size) - 1));
            for (window, lock) in locks.0.iter().enumerate() {
                out.push_str([", KC0[", ", KC1["][window]);
                if let Some(lock) = lock {
                    append(out, format_args!("CB{}:{}-{}", lock.buffer, lock.rows().start, lock.rows().end));
                }
                out.push(']');
            }
        }
        Control::Fetch(clause) => {
            append(out, format_args!("{} {} @{address}", clause.opcode.name(), i64::from(size / 2) - 1));
        }
        &Control::Flow { opcode, target, pop_count } => match opcode {
            Opcode::JUMP | Opcode::ELSE | Opcode::PUSH | Opcode::POP => {
                append(out, format_args!("{} @{target} POP:{pop_count}", opcode.name()));
            }
            Opcode::WAIT_ACK => append(out, format_args!("WAIT_ACK {target}")),
            _ if opcode.has_target() => append(out, format_args!("{} @{target}", opcode.name())),
            _ => out.push_str(opcode.name()),
        },
        Control::Export(export) => {
            out.push_str("EXPORT ");
            print_register(out, export.gpr, export.swizzle);
        }
        Control::Rat(write) => print_rat(out, write, processor),
        Control::Memory(write) => print_memory(out, write),
        Control::End => out.push_str("CF_END"),
        Control::Pad => out.push_str("PAD"),
    }
}

fn print_rat(out: &mut String, write: &RatWrite, processor: &Processor) {
    let RatWrite { opcode, rat, data, index, mask, .. } = *write;
    append(out, format_args!("{} {} ", opcode.rat_path().name(), opcode.name()));
    match opcode {
        Opcode::STORE_TYPED => append(out, format_args!("RAT({rat}) T{data}, T{index}")),
        Opcode::MSKOR => append(out, format_args!("T{data}.XW, T{index}.X")),
        _ if opcode == Opcode::STORE_RAW || opcode == Opcode::STORE_DWORD && !matches!(mask, 3 | 15) => {
            print_masked_register(out, data, mask);
            append(out, format_args!(", T{index}.X"));
        }
        _ => append(out, format_args!("T{data}, T{index}.X")),
    }
    if matches!(opcode, Opcode::STORE_RAW | Opcode::STORE_TYPED) && processor.family == Family::Evergreen {
        out.push_str(if write.end_of_program { ", 1" } else { ", 0" });
    }
    if write.acknowledge {
        out.push_str(" ACK");
    }
}

fn print_memory(out: &mut String, write: &MemoryWrite) {
    if write.opcode != Opcode::MEM_SCRATCH {
        // llc names only the register of a write to a stream.
        append(out, format_args!("EXPORT T{} ; ", write.data));
    }
    append(out, format_args!("{} ", write.opcode.name()));
    print_masked_register(out, write.data, write.mask);
    print_row(out, write.base, write.index.map(|gpr| (gpr, Select::X)), write.last);
    if write.acknowledge {
        out.push_str(" ACK");
    }
}

fn print_row(out: &mut String, base: u16, index: Option<(u8, Select)>, last: u16) {
    append(out, format_args!(", {base}"));
    if let Some((gpr, select)) = index {
        append(out, format_args!(" + T{gpr}.{} LAST:{last}", select.letter()));
    }
}

fn print_fetch(out: &mut String, fetch: &Fetch) {
    out.push_str(if fetch.opcode == Opcode::VTX_READ_CONSTANT { "VTX_READ_eg" } else { fetch.opcode.name() });
    out.push(' ');
    match fetch.from {
        FetchFrom::Buffer { buffer, channel, offset, signed } => {
            print_register(out, fetch.destination, without_masked_tail(&fetch.swizzle));
            out.push_str(", ");
            print_register(out, fetch.source, [channel.into()]);
            append(out, format_args!(", {offset}, #{buffer}{}", if signed { " SIGNED" } else { "" }));
        }
        FetchFrom::Texture { resource, sampler, coordinates, normalized, .. } => {
            print_register(out, fetch.destination, fetch.swizzle);
            out.push_str(", ");
            print_register(out, fetch.source, coordinates);
            append(out, format_args!(" RID:{resource} SID:{sampler} CT:"));
            out.extend(normalized.map(|is_normalized| if is_normalized { 'N' } else { 'U' }));
        }
        FetchFrom::Scratch { base, index, last } => {
            print_register(out, fetch.destination, without_masked_tail(&fetch.swizzle));
            print_row(out, base, index.map(|channel| (fetch.source, channel.into())), last);
        }
    }
}

fn print_group(out: &mut String, group: &[Alu], locks: &Locks, symbols: &[Symbol]) {
    let pool = literals(group).unwrap_or_default();
    for instruction in group {
        out.push_str("\t  ");
        print_alu(out, instruction, locks, &pool);
        out.push('\n');
    }
    for index in 0..pool.len().next_multiple_of(2) {
        out.push_str(if index % 2 == 0 { "\t" } else { ", " });
        match pool.get(index) {
            Some(&Operand::Address(symbol)) => {
                out.push('@');
                if let Some(symbol) = symbols.get(symbol as usize) {
                    ranchero_elf::write_symbol_name(out, &symbol.name, symbol.linkage);
                }
            }
            Some(&Operand::Literal(bits)) => print_literal(out, bits),
            _ => print_literal(out, 0),
        }
        if index % 2 == 1 {
            out.push('\n');
        }
    }
}

/// As an integer, and as C's `%e` would print the float.
fn print_literal(out: &mut String, bits: u32) {
    let float = f64::from(f32::from_bits(bits));
    append(out, format_args!("{}(", bits as i32));
    if bits == 0 {
        out.push_str("0.000000e+00");
    } else if float.is_nan() {
        out.push_str("nan");
    } else if float.is_infinite() {
        out.push_str(if float < 0.0 { "-INF" } else { "INF" });
    } else {
        let start = out.len();
        append(out, format_args!("{float:.6e}"));
        let digits = start + out[start..].find('e').map_or(0, |at| at + 1);
        let exponent: i32 = out[digits..].parse().unwrap_or_default();
        out.truncate(digits);
        append(out, format_args!("{exponent:+03}"));
    }
    out.push(')');
}

fn print_alu(out: &mut String, instruction: &Alu, locks: &Locks, pool: &Literals) {
    let opcode = instruction.opcode;
    out.push_str(if opcode == Opcode::MUL { "MUL NON-IEEE" } else { opcode.name() });
    if opcode == Opcode::GROUP_BARRIER && instruction.last {
        return;
    }
    if instruction.clamp {
        out.push_str("_SAT");
    }
    out.push_str(if instruction.last { " * " } else { "   " });
    if opcode.unit() == Unit::Alu {
        print_destination(out, instruction);
    } else if opcode.flags().contains(OpcodeFlags::RETURNS) {
        out.push_str("OQAP, ");
    }
    for source in instruction.used_sources() {
        print_source(out, source, locks, pool);
        out.push_str(", ");
    }
    if opcode.unit() == Unit::Lds && opcode.source_count() == 1 {
        out.replace_range(out.len() - 2.., " ");
    }
    out.push_str(match instruction.predicate {
        Predicate::Always => "",
        Predicate::IfClear => "Pred_sel_zero",
        Predicate::IfSet => "Pred_sel_one",
    });
    if opcode.unit() == Unit::Alu && opcode.source_count() < 3 {
        out.push(' ');
    }
    const SWIZZLES: [&str; 6] =
        ["", "BS:VEC_021/SCL_122", "BS:VEC_120/SCL_212", "BS:VEC_102/SCL_221", "BS:VEC_201", "BS:VEC_210"];
    out.push_str(SWIZZLES.get(usize::from(instruction.bank_swizzle)).unwrap_or(&"BS:?"));
}

fn print_destination(out: &mut String, instruction: &Alu) {
    let destination = instruction.destination;
    if instruction.update_exec_mask {
        out.push_str("ExecMask,");
    }
    if instruction.update_predicate {
        out.push_str("Pred,");
    }
    let flags = instruction.opcode.flags();
    if flags.contains(OpcodeFlags::SETS_PREDICATE) && !destination.write {
        out.push_str("PredicateBit");
    } else if flags.contains(OpcodeFlags::SETS_ADDRESS) {
        out.push_str("AR.x");
    } else if destination.relative {
        append(out, format_args!("T({} + AR.x).{}+", destination.gpr, destination.channel.letter()));
    } else {
        print_register(out, destination.gpr, [destination.channel.into()]);
    }
    if !destination.write {
        out.push_str(" (MASKED)");
    }
    out.push_str([", ", " * 2.0, ", " * 4.0, ", " / 2.0, "][instruction.scale as usize]);
}

fn print_source(out: &mut String, source: &Source, locks: &Locks, pool: &Literals) {
    if source.negate {
        out.push('-');
    }
    if source.absolute {
        out.push('|');
    }
    match source.operand {
        Operand::Gpr(gpr, channel) => print_register(out, gpr, [channel.into()]),
        Operand::Relative(gpr, channel) => append(out, format_args!("T({gpr} + AR.x).{}+", channel.letter())),
        Operand::Constant { buffer, index, channel } => {
            match locks.find(buffer, index) {
                Some((window, row)) => {
                    out.push_str(["KC0[", "KC1["][window]);
                    print_number(out, row);
                }
                None => append(out, format_args!("CB{buffer}[{index}")),
            }
            out.extend([']', '.', channel.letter()]);
        }
        Operand::Inline(inline) => out.push_str(match inline {
            Inline::Zero => "0.0",
            Inline::One => "1.0",
            Inline::IntegerOne => "1",
            Inline::IntegerMinusOne => "-1",
            Inline::Half => "0.5",
        }),
        Operand::Literal(_) | Operand::Address(_) => {
            let place = pool.iter().position(|&literal| literal == source.operand);
            out.push_str("literal.");
            out.push(place.map_or('?', |place| ['x', 'y', 'z', 'w'][place]));
        }
        Operand::PreviousVector(channel) => out.extend(['P', 'V', '.', channel.letter()]),
        Operand::PreviousScalar => out.push_str("PS"),
        Operand::LdsQueue => out.push_str("OQAP"),
        Operand::HardwareWaveId => out.push_str("HW_WAVE_ID"),
        Operand::ShaderEngineId => out.push_str("SE_ID"),
    }
    if source.absolute {
        out.push('|');
    }
}
