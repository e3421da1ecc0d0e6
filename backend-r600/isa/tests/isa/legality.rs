//! Each limit refuses what breaks it, and nothing else.

use crate::{alu, clause, processor};
use expect_test::{Expect, expect};
use ranchero_r600_isa::Channel::{W, X, Y, Z};
use ranchero_r600_isa::Operand::{Gpr, LdsQueue, Literal, PreviousScalar, PreviousVector};
use ranchero_r600_isa::*;

fn check(name: &str, groups: &[&[Alu]], expected: Expect) {
    let program = Program { control: vec![clause(Opcode::ALU, groups), Control::End] };
    expected.assert_eq(check_program(&program, processor(name)).err().map_or("legal", |violation| violation.reason));
}

fn mov(channel: Channel, operand: Operand) -> Alu {
    alu(Opcode::MOV, channel, &[operand])
}

#[test]
fn slots() {
    let twice = [mov(X, Gpr(1, X)), mov(X, Gpr(1, Y))];
    check("cypress", &[&twice], expect!["legal"]);
    check("cayman", &[&twice], expect!["needs a slot that is taken"]);
    check("cypress", &[&[mov(Y, Gpr(1, X)), mov(X, Gpr(1, Y))]], expect!["is out of the order of slots"]);
    let reciprocal = |channel| alu(Opcode::RECIP_IEEE, channel, &[Gpr(1, X)]);
    check("cayman", &[&[X, Y, Z].map(reciprocal)], expect!["legal"]);
    check("cayman", &[&[reciprocal(X)]], expect!["is missing from a slot that it spans"]);
    check("redwood", &[&[alu(Opcode::FMA, X, &[])]], expect!["does not exist on this processor"]);
}

#[test]
fn literals_and_constants() {
    let add = |channel, a, b| alu(Opcode::ADD_INT, channel, &[Literal(a), Literal(b)]);
    check("cypress", &[&[add(X, 2, 3), add(Y, 4, 5), add(Z, 5, 2)]], expect!["legal"]);
    check("cypress", &[&[add(X, 2, 3), add(Y, 4, 5), add(Z, 5, 6)]], expect!["needs more than four literals"]);
    let rows = [X, Y, Z].map(|channel| mov(channel, Operand::Constant { buffer: 0, index: channel as u16, channel }));
    check("r600", &[&rows], expect!["legal"]);
    check("cypress", &[&rows], expect!["needs too many constant read ports"]);
}

#[test]
fn what_lasts_only_within_a_clause() {
    let first = [mov(X, Gpr(1, X))];
    check("cypress", &[&first, &[mov(W, PreviousVector(X))]], expect!["legal"]);
    check("cypress", &[&first, &[mov(W, PreviousScalar)]], expect!["reads PS, which the group before did not set"]);
    check("cypress", &[&[mov(X, Operand::Relative(0, X))]], expect!["uses AR before a MOVA of the same clause"]);
    let dot = [X, Y, Z, W].map(|channel| alu(Opcode::DOT4, channel, &[Gpr(1, channel), Gpr(2, channel)]));
    check("cayman", &[&dot, &[mov(W, PreviousVector(X))]], expect!["legal"]);
    check(
        "cayman",
        &[&dot, &[mov(W, PreviousVector(Y))]],
        expect!["reads a channel of PV that the group before did not set"],
    );
    let read = [alu(Opcode::LDS_READ_RET, X, &[Gpr(1, X)])];
    check("cypress", &[&read, &[mov(X, LdsQueue)]], expect!["legal"]);
    check("cypress", &[&read], expect!["ends with a result still in the LDS queue"]);
    check("cypress", &[&[mov(X, LdsQueue)]], expect!["reads the empty LDS queue"]);
    check("cypress", &[&first[..]; 128], expect!["legal"]);
    check("cypress", &[&first[..]; 129], expect!["is empty, or longer than 128 slots"]);
}

#[test]
fn the_scheduler_may_not_modify_an_integer_source() {
    let mut add = alu(Opcode::ADD_INT, X, &[Gpr(1, X), Gpr(1, Y)]);
    add.sources[0].absolute = true;
    assert_eq!(
        assign_bank_swizzles(&mut [add], processor("cypress")),
        Err("has a float modifier on an integer source")
    );
}

#[test]
fn the_search_finds_bank_swizzles_whenever_there_are_any() {
    let (mut random, cypress) = (fastrand::Rng::with_seed(7), processor("cypress"));
    let mut counts = [0; 2];
    for _ in 0..60 {
        let mut group = [X, Y, Z, W, X].map(|channel| {
            let operands = [(); 3].map(|()| match random.u8(..8) {
                0 => Literal(9),
                _ => Gpr(random.u8(..4), Channel::from_index(random.usize(..4))),
            });
            alu([Opcode::MOV, Opcode::ADD, Opcode::MULADD][random.usize(..3)], channel, &operands)
        });
        let exists = (0..6u32.pow(4) * 4).any(|number| {
            (0..5).for_each(|slot| group[slot].bank_swizzle = (number / 6u32.pow(slot as u32) % 6) as u8);
            check_group(&group, cypress).is_ok()
        });
        assert_eq!(assign_bank_swizzles(&mut group, cypress).is_ok(), exists, "{group:?}");
        assert_eq!(check_group(&group, cypress).is_ok(), exists);
        counts[usize::from(exists)] += 1;
    }
    assert!(counts[0] > 0 && counts[1] > 0, "{counts:?}");
}

/// `loops` nested loops around `branches` nested branches.
fn nest(loops: u32, branches: u32) -> Program {
    let end = 2 * loops + 3 * branches;
    let condition = clause(Opcode::ALU_PUSH_BEFORE, &[&[mov(X, Gpr(1, X))]]);
    let starts = (0..loops).map(|depth| Control::flow(Opcode::LOOP_START_DX10, end - depth, 0));
    let tests =
        (0..branches).flat_map(|depth| [condition.clone(), Control::flow(Opcode::JUMP, end - loops - depth, 1)]);
    let pops = (0..branches).map(|_| Control::flow(Opcode::POP, 0, 1));
    let ends = (0..loops).rev().map(|depth| Control::flow(Opcode::END_LOOP, depth + 1, 0));
    Program { control: starts.chain(tests).chain(pops).chain(ends).chain([Control::End]).collect() }
}

#[test]
fn stack_sizes() {
    let sizes = |name| [(0, 0), (0, 1), (0, 4), (1, 1), (2, 3)].map(|(a, b)| stack_size(&nest(a, b), processor(name)));
    assert_eq!(sizes("cypress"), [0, 1, 2, 2, 3]);
    assert_eq!(sizes("cayman"), [0, 1, 2, 2, 4]);
    assert_eq!(least_stack_size(&nest(2, 3), processor("cayman")), 3);
}

#[test]
fn pushes_are_separated_where_a_stack_bug_would_break_them() {
    for (name, loops, branches, separated) in [("cayman", 2, 1, 1), ("redwood", 0, 5, 2), ("cypress", 2, 5, 0)] {
        let mut program = nest(loops, branches);
        assert_eq!(check_program(&program, processor(name)).is_ok(), separated == 0, "{name}");
        separate_faulty_pushes(&mut program, processor(name));
        assert_eq!(check_program(&program, processor(name)), Ok(()));
        let end = 2 * loops + 3 * branches + separated;
        let first_jump = program.control.iter().find(|control| control.opcode() == Some(Opcode::JUMP));
        assert_eq!(first_jump, Some(&Control::flow(Opcode::JUMP, end - loops, 1)), "{name}");
    }
}
