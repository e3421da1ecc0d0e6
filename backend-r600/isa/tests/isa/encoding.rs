//! The encoder, the decoder and the printer agree, in all four encodings.

use crate::{alu, clause, processor};
use expect_test::{Expect, expect};
use ranchero_r600_isa::Channel::{W, X, Y};
use ranchero_r600_isa::*;

fn check(name: &str, control: Vec<Control>, expected: Expect) {
    let (processor, mut program) = (processor(name), Program { control });
    program.push_end(processor);
    assert_eq!(check_program(&program, processor), Ok(()));
    let bytes = encode(&program, processor).bytes;
    let (mut text, mut decoded) = (String::new(), String::new());
    print(&mut text, &program, processor, &[]);
    print(&mut decoded, &decode(&bytes, processor).unwrap(), processor, &[]);
    assert_eq!(text, decoded);
    let words = bytes.as_chunks().0.iter().map(|&word| format!("{:016x}", u64::from_le_bytes(word)));
    let lines = text.lines().map(|line| line.trim().to_owned()).chain([words.collect::<Vec<_>>().join(" ")]);
    expected.assert_eq(&lines.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_kernel_that_copies_a_dword() {
    let argument = |channel| Operand::Constant { buffer: 0, index: 2, channel };
    let shift = alu(Opcode::LSHR, X, &[argument(Y), Operand::immediate(2)]);
    let from = FetchFrom::Buffer { buffer: buffer::GLOBAL, channel: W, offset: 8, signed: false };
    let read = Fetch { opcode: Opcode::VTX_READ_32, destination: 1, swizzle: leading_channels(1), source: 0, from };
    let opcode = Opcode::STORE_RAW;
    let control = vec![
        clause(Opcode::ALU, &[&[shift, alu(Opcode::MOV, W, &[argument(Channel::Z)])]]),
        Control::Fetch(FetchClause { opcode: Opcode::TEX, fetches: vec![read] }),
        Control::Rat(RatWrite {
            opcode,
            rat: 0,
            data: 1,
            index: 0,
            mask: 1,
            acknowledge: false,
            end_of_program: false,
        }),
    ];
    check(
        "cypress",
        control,
        expect![[r#"
        ALU 2, @6, KC0[CB0:0-32], KC1[]
        TEX 0 @4
        MEM_RAT_CACHELESS STORE_RAW T1.X, T0.X, 1
        CF_END
        Fetch clause starting at 4:
        VTX_READ_32 T1.X, T0.W, 8, #1
        ALU clause starting at 6:
        LSHR   T0.X, KC0[2].Y, literal.x,
        MOV * T0.W, KC0[2].Z,
        2(2.802597e-45), 0(0.000000e+00)
        a008000080000006 8040000000000004 95e010000000a020 8020000000000000 135ff00113000140 0000000000080008 00000b10001fa482 60000c9080000882 0000000000000002"#]],
    );
}

#[test]
fn r700_splits_the_count_of_a_long_fetch_clause() {
    let (offsets, normalized) = ([1, -2, 0], [true, true, false, false]);
    let from = FetchFrom::Texture { resource: 3, sampler: 1, coordinates: IDENTITY, offsets, normalized };
    let sample = Fetch { opcode: Opcode::TEX_SAMPLE, destination: 1, swizzle: IDENTITY, source: 0, from };
    let program = |count| {
        let fetches = Control::Fetch(FetchClause { opcode: Opcode::TEX, fetches: vec![sample; count] });
        Program { control: vec![fetches, Control::End] }
    };
    let bytes = encode(&program(12), processor("rv770")).bytes;
    assert_eq!(bytes[4..8], 0x8088_0c00u32.to_le_bytes());
    assert_eq!(decode(&bytes, processor("rv770")), Ok(program(12)));
    assert!(check_program(&program(9), processor("r600")).is_err());
}

#[test]
fn scratch_is_written_waited_for_and_read() {
    let opcode = Opcode::MEM_SCRATCH;
    let write = MemoryWrite { opcode, data: 2, mask: 5, base: 3, index: Some(1), last: 7, acknowledge: true };
    let from = FetchFrom::Scratch { base: 3, index: Some(Y), last: 7 };
    let read = Fetch { opcode: Opcode::READ_SCRATCH, destination: 4, swizzle: IDENTITY, source: 1, from };
    let fetches = Control::Fetch(FetchClause { opcode: Opcode::TEX, fetches: vec![read] });
    check(
        "cayman",
        vec![Control::Memory(write), Control::flow(Opcode::WAIT_ACK, 0, 0), fetches],
        expect![[r#"
        MEM_SCRATCH T2.X_Z, 3 + T1.X LAST:7 ACK
        WAIT_ACK 0
        TEX 0 @4
        CF_END
        Fetch clause starting at 4:
        READ_SCRATCH T4.XYZW, 3 + T1.Y LAST:7
        d4005007c0816003 8680000000000000 8040000000000004 8800000000000000 188d100401011862 0000000000700003"#]],
    );
}

#[test]
fn r600_has_its_own_alu_fields_and_exports() {
    let mut product = alu(Opcode::MUL, X, &[Operand::Gpr(1, Y), Operand::immediate(2.5f32.to_bits())]);
    (product.clamp, product.scale, product.sources[0].negate) = (true, Scale::Two, true);
    let swizzle = [Select::X, Select::Zero, Select::One, Select::Masked];
    let export = Export { kind: ExportKind::Position, base: 60, gpr: 0, swizzle, done: true, end_of_program: false };
    check(
        "r600",
        vec![clause(Opcode::ALU, &[&[product]]), Control::Export(export)],
        expect![[r#"
        ALU 1, @3, KC0[], KC1[]
        EXPORT T0.X01_
        CF_END
        ALU clause starting at 3:
        MUL NON-IEEE_SAT * T0.X * 2.0, -T1.Y, literal.x,
        1075838976(2.500000e+00), 0(0.000000e+00)
        a004000000000003 94200f60c000203c 8020000000000000 80000150801fb401 0000000040200000"#]],
    );
}

#[test]
fn every_alu_opcode_survives_on_every_processor() {
    let operands = [Operand::Gpr(5, W), Operand::Literal(77), Operand::Constant { buffer: 2, index: 70, channel: Y }];
    for processor in Processor::all() {
        let is_in_groups = |opcode: &Opcode| matches!(opcode.unit(), Unit::Alu | Unit::Lds);
        for opcode in Opcode::all().filter(is_in_groups).filter(|opcode| opcode.exists_on(processor)) {
            let destination = if opcode.unit() == Unit::Lds { Destination::masked(X) } else { Destination::gpr(9, X) };
            let instruction = Alu::new(opcode, destination, &operands[..opcode.source_count()]);
            let program = Program { control: vec![clause(Opcode::ALU, &[&[instruction]]), Control::End] };
            assert_eq!(decode(&encode(&program, processor).bytes, processor), Ok(program), "{}", processor.name);
        }
    }
}

#[test]
fn every_formula_has_its_row_s_type_and_a_value() {
    let all = Processor::all().iter().flat_map(|processor| Opcode::all().map(move |opcode| (opcode, processor)));
    for (opcode, processor) in all.filter(|(opcode, processor)| opcode.formula_text(processor).is_some()) {
        let formula = opcode.formula(processor).unwrap_or_else(|| panic!("{opcode:?} does not parse"));
        assert_eq!(formula.terms[formula.results[0]].1, opcode.result_type(), "{opcode:?}");
        for bits in [0, 1, 0x7fc0_0000, u64::MAX] {
            assert!(formula.evaluate(&[bits; 3], Default::default()).is_some(), "{opcode:?} of {bits:#x}");
        }
    }
}

#[test]
fn damaged_code_is_decoded_or_refused() {
    let add = alu(Opcode::ADD, X, &[Operand::Gpr(1, Y), Operand::Literal(3)]);
    let program = Program { control: vec![clause(Opcode::ALU, &[&[add], &[add]]), Control::End] };
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for processor in Processor::all().iter().cycle().take(4000) {
        let mut bytes = encode(&program, processor).bytes;
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] ^= 1 << random.u8(..8);
        }
        match decode(&bytes, processor).map(|program| (check_program(&program, processor), program)) {
            Ok((Err(at), program)) => assert!(describe(&program, processor, at.control, at.item).contains(" at 0x")),
            Ok((Ok(()), program)) => assert!(!encode(&program, processor).bytes.is_empty()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}

#[test]
fn only_the_first_family_takes_angles_in_radians() {
    let sine = |name: &str, angle: f32| {
        let formula = Opcode::SIN.formula(Processor::from_name(name).unwrap()).unwrap();
        f32::from_bits(formula.evaluate(&[angle.to_bits().into()], Default::default()).unwrap()[0] as u32)
    };
    assert_eq!([sine("r600", std::f32::consts::FRAC_PI_2), sine("rv770", 0.25), sine("cypress", 4.25)], [1.0; 3]);
    assert!(sine("rv670", 3.2).is_nan());
}
