//! Programs written by hand, for what the compiler never emits: each fault, and the edges of the stack.

use crate::elf::{Object, Section, Symbol};
use crate::{Element, LaunchFile};
use expect_test::{Expect, expect};
use ranchero_r600_isa::Channel::{W, X, Y};
use ranchero_r600_isa::Operand::{Gpr, LdsQueue, Relative};
use ranchero_r600_isa::*;

/// The work-item's number, and what it stores at the end.
const ITEM: Operand = Gpr(0, X);
const RESULT: Operand = Gpr(2, X);

fn op(opcode: Opcode, gpr: u8, channel: Channel, operands: &[Operand]) -> Alu {
    Alu::new(opcode, Destination::gpr(gpr, channel), operands)
}

fn effect(opcode: Opcode, operands: &[Operand]) -> Alu {
    Alu::new(opcode, Destination::masked(X), operands)
}

fn number(bits: u32) -> Operand {
    Operand::immediate(bits)
}

/// A clause with one instruction in each group.
fn clause(opcode: Opcode, instructions: &[Alu]) -> Control {
    let mut clause = AluClause::new(opcode);
    clause.locks = clause.locks.with(instructions).unwrap();
    instructions.iter().for_each(|&instruction| clause.push_group(&[instruction]));
    Control::Alu(clause)
}

fn alu(instructions: &[Alu]) -> Control {
    clause(Opcode::ALU, instructions)
}

fn if_at_least(left: Operand, right: Operand) -> Control {
    clause(
        Opcode::ALU_PUSH_BEFORE,
        &[Alu { update_exec_mask: true, ..effect(Opcode::PRED_SETGE_UINT, &[left, right]) }],
    )
}

fn fetch(opcode: Opcode, source: u8, from: FetchFrom) -> Control {
    let fetches = vec![Fetch { opcode, destination: 2, swizzle: leading_channels(1), source, from }];
    Control::Fetch(FetchClause { opcode: Opcode::TEX, fetches })
}

/// Runs `body` on cypress with 4 registers, 2 stack rows, 16 bytes of LDS and 2 rows of scratch. Shows the last four
/// work-items' results, or the fault.
fn check_with(items: u32, body: &[Control], expected: Expect) {
    let address = Operand::Constant { buffer: 0, index: 2, channel: Y };
    let index = [op(Opcode::LSHR, 3, X, &[address, number(2)]), op(Opcode::ADD_INT, 3, X, &[Gpr(3, X), ITEM])];
    let opcode = Opcode::STORE_RAW;
    let store = RatWrite { opcode, rat: 0, data: 2, index: 3, mask: 1, acknowledge: false, end_of_program: false };
    let program = Program { control: [body, &[alu(&index), Control::Rat(store), Control::End]].concat() };
    let processor = Processor::from_name("cypress").unwrap();
    let code = encode(&program, processor).bytes;
    let config = [0x288d4u32, 0x204, 0x288e8, 4, 0x28830, 8].map(u32::to_le_bytes).concat();
    let symbols = vec![Symbol { name: "k".into(), address: 0, size: code.len() as u64, kind: 2, is_defined: true }];
    let section = |name: &str, bytes, is_code| Section {
        name: name.into(),
        address: 0,
        bytes,
        is_loaded: is_code,
        is_writable: false,
        is_code,
    };
    let sections = vec![section(".text", code, true), section(".AMDGPU.config", config, false)];
    let object = Object { flags: processor.elf_flags, os_abi: 0, sections, symbols };
    let grid = format!(r#""global": [{items}, 1, 1], "local": [{items}, 1, 1]"#);
    let file =
        format!(r#"{{"launches": [{{"kernel": "k", {grid}, "args": [{{"buffer": "u32", "count": {items}}}]}}]}}"#);
    let outcome = crate::Program { object }.run(&LaunchFile::parse(&file).unwrap().launches[0]);
    let results =
        || format!("{:?}", Element::U32.split(&outcome.buffers[0].1).skip(items as usize - 4).collect::<Vec<_>>());
    expected.assert_eq(&outcome.error.clone().unwrap_or_else(results));
}

fn check(body: &[Control], expected: Expect) {
    check_with(4, body, expected);
}

#[test]
fn lanes_leave_a_loop_one_by_one() {
    let body = [
        alu(&[op(Opcode::MOV, 2, X, &[number(0)]), op(Opcode::MOV, 2, Y, &[number(0)])]),
        Control::flow(Opcode::LOOP_START_DX10, 8, 0),
        if_at_least(Gpr(2, Y), ITEM),
        Control::flow(Opcode::JUMP, 6, 1),
        Control::flow(Opcode::LOOP_BREAK, 7, 0),
        Control::flow(Opcode::POP, 6, 1),
        alu(&[op(Opcode::ADD_INT, 2, Y, &[Gpr(2, Y), number(1)]), op(Opcode::ADD_INT, 2, X, &[RESULT, Gpr(2, Y)])]),
        Control::flow(Opcode::END_LOOP, 2, 0),
    ];
    check(&body, expect!["[0, 1, 3, 6]"]);
    let deep = [vec![Control::flow(Opcode::PUSH, 1, 0); 9], vec![Control::flow(Opcode::POP, 1, 3); 3]].concat();
    check(&deep, expect!["the kernel needs a stack of 3 rows, and declares 2"]);
}

#[test]
fn both_arms_of_a_branch_run_in_their_own_lanes() {
    let arms = |bound| {
        [
            if_at_least(ITEM, number(bound)),
            Control::flow(Opcode::JUMP, 3, 0),
            alu(&[op(Opcode::MOV, 2, X, &[number(7)])]),
            Control::flow(Opcode::ELSE, 5, 1),
            clause(Opcode::ALU_POP_AFTER, &[op(Opcode::MOV, 2, X, &[number(9)])]),
        ]
    };
    check(&arms(0), expect!["[7, 7, 7, 7]"]);
    check(&arms(3), expect!["[9, 9, 9, 7]"]);
    check(&arms(4), expect!["[9, 9, 9, 9]"]);
    check(&[Control::flow(Opcode::POP, 1, 1)], expect!["`POP @1 POP:1` at 0x0 finds no pushed mask on the stack"]);
    check(&[Control::flow(Opcode::PUSH, 1, 0)], expect!["`CF_END` at 0x18 ends the program with masks on the stack"]);
}

#[test]
fn registers_start_as_garbage_and_must_be_declared() {
    check(&[], expect!["[4268684147, 4262275819, 4272644709, 4266236383]"]);
    check(
        &[alu(&[op(Opcode::MOV, 4, X, &[ITEM])])],
        expect!["`MOV * T4.X, T0.X` at 0x20 uses T4, and the kernel declares 4 registers"],
    );
    check(
        &[alu(&[effect(Opcode::MOVA_INT, &[ITEM]), op(Opcode::MOV, 2, X, &[Relative(1, W)])])],
        expect!["`MOV * T2.X, T(1 + AR.x).W+` at 0x28 reaches T4 through AR, and the kernel declares 4 registers"],
    );
}

#[test]
fn a_relative_write_is_not_forwarded_to_a_direct_read() {
    let write = Alu::new(Opcode::MOV, Destination { relative: true, ..Destination::gpr(2, W) }, &[ITEM]);
    let (address, read) = (effect(Opcode::MOVA_INT, &[number(0)]), op(Opcode::MOV, 2, X, &[Gpr(2, W)]));
    check(&[alu(&[address, write, effect(Opcode::NOP, &[]), read])], expect!["[0, 1, 2, 3]"]);
    check(
        &[alu(&[address, write, read])],
        expect!["`MOV * T2.X, T2.W` at 0x30 reads T2 just after its write, and only one of them goes through AR"],
    );
}

#[test]
fn waves_meet_at_a_barrier_and_share_lds() {
    let barrier = effect(Opcode::GROUP_BARRIER, &[]);
    let count = |address| {
        let [clear, add] = [(Opcode::LDS_WRITE, 0), (Opcode::LDS_ADD, 1)]
            .map(|(opcode, value)| effect(opcode, &[number(address), number(value)]));
        let read = effect(Opcode::LDS_READ_RET, &[number(address)]);
        [alu(&[clear, barrier, add, barrier, read, op(Opcode::MOV, 2, X, &[LdsQueue])])]
    };
    check_with(130, &count(12), expect!["[130, 130, 130, 130]"]);
    check(
        &count(16),
        expect![
            "`LDS_WRITE * literal.x, 0.0; 16(2.242078e-44), 0(0.000000e+00)` at 0x20 reaches LDS at 0x10, and the group has 16 bytes"
        ],
    );
    check(
        &count(2),
        expect!["`LDS_WRITE * literal.x, 0.0; 2(2.802597e-45), 0(0.000000e+00)` at 0x20 has the unaligned address 0x2"],
    );
    let skipped =
        [if_at_least(ITEM, number(64)), Control::flow(Opcode::JUMP, 3, 1), clause(Opcode::ALU_POP_AFTER, &[barrier])];
    check_with(128, &skipped, expect!["`GROUP_BARRIER` at 0x40 waits for a wave that has ended"]);
}

#[test]
fn scratch_must_be_waited_for_and_declared() {
    let opcode = Opcode::MEM_SCRATCH;
    let write =
        |base| Control::Memory(MemoryWrite { opcode, data: 0, mask: 1, base, index: None, last: 0, acknowledge: true });
    let read = fetch(Opcode::READ_SCRATCH, 0, FetchFrom::Scratch { base: 1, index: None, last: 0 });
    check(&[write(1), Control::flow(Opcode::WAIT_ACK, 0, 0), read.clone()], expect!["[0, 1, 2, 3]"]);
    check(
        &[write(1), Control::flow(Opcode::WAIT_ACK, 1, 0), read],
        expect!["`READ_SCRATCH T2.X, 1` at 0x30 reads what a write put in memory, with no WAIT_ACK for that write"],
    );
    check(
        &[write(2)],
        expect!["`MEM_SCRATCH T0.X, 2 ACK` at 0x0 reaches row 2 of scratch memory, and the kernel declares 2"],
    );
}

#[test]
fn stray_reads_name_their_instruction() {
    let read = |buffer, offset| {
        [fetch(Opcode::VTX_READ_32, 1, FetchFrom::Buffer { buffer, channel: X, offset, signed: false })]
    };
    check(&read(buffer::ARGUMENTS, 12), expect!["[4, 4, 4, 4]"]);
    check(
        &read(buffer::ARGUMENTS, 56),
        expect!["`VTX_READ_32 T2.X, T1.X, 56, #3` at 0x20 reads past the kernel's arguments, at 0x38"],
    );
    check(
        &read(buffer::GLOBAL, 0),
        expect!["`VTX_READ_32 T2.X, T1.X, 0, #1` at 0x20 reads the address 0x0, which is in no buffer"],
    );
    check(
        &read(buffer::ATOMIC_RETURN, 0),
        expect![
            "`VTX_READ_32 T2.X, T1.X, 0, #160` at 0x20 uses slot 0x0 of the atomics' return buffer, which is not this wave's"
        ],
    );
}
