//! Assembly in, and the same with waits and wait states out.

use crate::*;
use expect_test::{Expect, expect};
use ranchero_gcn_isa::{Inst, Opcode, Processor, Statement, assemble, decode};
use ranchero_ir::CallingConvention;

fn code(text: &str, processor: &Processor) -> Code {
    let statements = assemble(text, processor).unwrap().statements;
    let labels: Vec<_> =
        statements.iter().filter_map(|it| if let Statement::Label(label) = it { Some(*label) } else { None }).collect();
    let mut blocks = vec![CodeBlock::default()];
    for statement in statements {
        let Statement::Inst(inst) = statement else {
            blocks.push(CodeBlock::default());
            continue;
        };
        let target = inst.label().map(|label| 1 + labels.iter().position(|&other| other == label).unwrap() as u32);
        let item = target.map_or(Item::Inst(inst), |target| Item::Branch { opcode: inst.opcode, target });
        blocks.last_mut().unwrap().items.push(item);
    }
    Code { blocks, ..Code::default() }
}

fn finish(code: &Code, processor: Processor, convention: CallingConvention) -> Lines {
    let mut lines = Lines::new(code, Target { processor, abi: Abi::Hsa(5) }, convention);
    insert_waits(&mut lines, &processor);
    insert_wait_states(&mut lines, &processor);
    relax_branches(&mut lines, &processor);
    lines
}

/// Lines are separated by `|`. Code that ends in `s_setpc_b64` is a callable function's.
fn check(processor: &str, text: &str, expected: Expect) {
    let processor = Processor::from_name(processor).unwrap();
    let convention = if text.contains("s_setpc_b64") { CallingConvention::Function } else { CallingConvention::Kernel };
    let lines = finish(&code(&text.replace('|', "\n"), &processor), processor, convention);
    let text = Listing::default().print(&lines, &processor);
    // An expectation cannot keep an indent that all its lines have.
    let indent = if text.lines().all(|line| line.starts_with('\t')) { "" } else { "  " };
    expected.assert_eq(&text.replace('\t', indent));
}

#[test]
fn loads_in_order_are_waited_for_one_by_one() {
    let text = "global_load_dword v1, v0, s[0:1] | v_nop | global_load_dword v2, v0, s[2:3] | global_store_dword v0, v1, s[0:1]
                v_mov_b32 v3, v2 | s_endpgm";
    check(
        "gfx900",
        text,
        expect![[r#"
              global_load_dword v1, v0, s[0:1]
              v_nop
              global_load_dword v2, v0, s[2:3]
              s_waitcnt vmcnt(1)
              global_store_dword v0, v1, s[0:1]
              s_waitcnt vmcnt(1)
              v_mov_b32_e32 v3, v2
              s_endpgm
        "#]],
    );
}

#[test]
fn a_scalar_load_does_not_count_towards_a_wait_for_lds() {
    let text = "ds_read_b32 v1, v0 | v_nop | ds_read_b32 v2, v0 | v_mov_b32 v3, v1 | s_load_dword s2, s[0:1], 0x0
                ds_read_b32 v4, v0 | v_mov_b32 v3, v2 | s_endpgm";
    check(
        "gfx900",
        text,
        expect![[r#"
              ds_read_b32 v1, v0
              v_nop
              ds_read_b32 v2, v0
              s_waitcnt lgkmcnt(1)
              v_mov_b32_e32 v3, v1
              s_load_dword s2, s[0:1], 0x0
              ds_read_b32 v4, v0
              s_waitcnt lgkmcnt(1)
              v_mov_b32_e32 v3, v2
              s_endpgm
        "#]],
    );
}

#[test]
fn loads_issued_together_share_a_wait_but_a_flat_one_needs_both_counters() {
    let text = "ds_read_b32 v2, v0 | ds_read_b32 v3, v0 | flat_load_dword v4, v[0:1] | ds_read_b32 v5, v0
                v_mov_b32 v6, v2 | v_mov_b32 v6, v3 | v_mov_b32 v6, v4 | s_endpgm";
    check(
        "gfx803",
        text,
        expect![[r#"
          ds_read_b32 v2, v0
          ds_read_b32 v3, v0
          flat_load_dword v4, v[0:1]
          ds_read_b32 v5, v0
          s_waitcnt lgkmcnt(1)
          v_mov_b32_e32 v6, v2
          v_mov_b32_e32 v6, v3
          s_waitcnt vmcnt(0) lgkmcnt(0)
          v_mov_b32_e32 v6, v4
          s_endpgm
    "#]],
    );
}

#[test]
fn a_join_takes_the_stricter_path() {
    let text = "global_load_dword v1, v0, s[0:1] | s_cbranch_scc0 join | global_load_dword v2, v0, s[0:1]
                join: | v_mov_b32 v3, v1 | s_endpgm";
    check(
        "gfx900",
        text,
        expect![[r#"
          global_load_dword v1, v0, s[0:1]
          s_cbranch_scc0 .LBB0_1
          global_load_dword v2, v0, s[0:1]
        .LBB0_1:
          s_waitcnt vmcnt(0)
          v_mov_b32_e32 v3, v1
          s_endpgm
    "#]],
    );
}

#[test]
fn a_wait_is_carried_round_a_loop_and_hoisted_out_of_it() {
    let text = "s_load_dword s2, s[0:1], 0x0 | again: | v_add_u32 v2, s2, v1 | global_load_dword v1, v0, s[0:1]
                s_cbranch_scc0 again | s_endpgm";
    check(
        "gfx900",
        text,
        expect![[r#"
          s_load_dword s2, s[0:1], 0x0
          s_waitcnt lgkmcnt(0)
        .LBB0_1:
          s_waitcnt vmcnt(0)
          v_add_u32_e32 v2, s2, v1
          global_load_dword v1, v0, s[0:1]
          s_cbranch_scc0 .LBB0_1
          s_endpgm
    "#]],
    );
}

#[test]
fn a_fence_waits_only_for_what_is_outstanding() {
    let text = "s_waitcnt vmcnt(0) | ds_write_b32 v0, v1 | s_waitcnt vmcnt(0) lgkmcnt(0) | s_barrier | s_endpgm";
    check(
        "gfx900",
        text,
        expect![[r#"
              ds_write_b32 v0, v1
              s_waitcnt lgkmcnt(0)
              s_barrier
              s_endpgm
        "#]],
    );
}

#[test]
fn gfx6_stores_hold_their_data_and_scalar_loads_corrupt_vccz() {
    let text = "buffer_store_dword v1, off, s[0:3], 0 | v_mov_b32 v1, 0 | s_and_b64 vcc, exec, s[4:5]
                s_load_dword s6, s[0:1], 0x0 | s_cbranch_vccz end | end: | s_endpgm";
    check(
        "tahiti",
        text,
        expect![[r#"
          buffer_store_dword v1, off, s[0:3], 0
          s_waitcnt expcnt(0)
          v_mov_b32_e32 v1, 0
          s_and_b64 vcc, exec, s[4:5]
          s_load_dword s6, s[0:1], 0x0
          s_waitcnt lgkmcnt(0)
          s_mov_b64 vcc, vcc
          s_cbranch_vccz .LBB0_1
        .LBB0_1:
          s_endpgm
    "#]],
    );
}

#[test]
fn an_indexed_move_may_read_any_register() {
    let text = "ds_read_b32 v3, v0 | v_movrels_b32 v0, v1 | s_endpgm";
    check(
        "gfx803",
        text,
        expect![[r#"
              ds_read_b32 v3, v0
              s_waitcnt lgkmcnt(0)
              v_movrels_b32_e32 v0, v1
              s_endpgm
        "#]],
    );
}

#[test]
fn wait_states_count_along_the_shorter_path() {
    let text = "v_readfirstlane_b32 s0, v0 | s_cbranch_scc0 join | v_mov_b32 v1, 0 | v_mov_b32 v1, 0 | v_mov_b32 v1, 0
                join: | global_load_dword v1, v0, s[0:1] | s_endpgm";
    check(
        "gfx900",
        text,
        expect![[r#"
          v_readfirstlane_b32 s0, v0
          s_cbranch_scc0 .LBB0_1
          v_mov_b32_e32 v1, 0
          v_mov_b32_e32 v1, 0
          v_mov_b32_e32 v1, 0
        .LBB0_1:
          s_nop 3
          global_load_dword v1, v0, s[0:1]
          s_endpgm
    "#]],
    );
}

#[test]
fn a_clause_that_overwrites_its_address_is_broken_under_xnack() {
    let text = "s_load_dword s2, s[0:1], 0x0 | s_load_dword s0, s[0:1], 0x4 | s_endpgm";
    check(
        "gfx900",
        text,
        expect![[r#"
              s_load_dword s2, s[0:1], 0x0
              s_nop 0
              s_load_dword s0, s[0:1], 0x4
              s_endpgm
        "#]],
    );
    check(
        "gfx900:xnack-",
        text,
        expect![[r#"
              s_load_dword s2, s[0:1], 0x0
              s_load_dword s0, s[0:1], 0x4
              s_endpgm
        "#]],
    );
}

#[test]
fn nothing_is_outstanding_across_a_call_or_a_return() {
    let text = "global_load_dword v1, v0, s[0:1] | s_swappc_b64 s[30:31], s[4:5]
                v_mov_b32_dpp v1, v0 row_shl:1 row_mask:0xf bank_mask:0xf | ds_read_b32 v0, v1
                v_readlane_b32 s34, v40, 0 | v_readlane_b32 s30, v40, 1 | s_setpc_b64 s[30:31]";
    check(
        "gfx900",
        text,
        expect![[r#"
              s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
              global_load_dword v1, v0, s[0:1]
              s_swappc_b64 s[30:31], s[4:5]
              s_nop 0
              v_mov_b32_dpp v1, v0 row_shl:1 row_mask:0xf bank_mask:0xf
              ds_read_b32 v0, v1
              v_readlane_b32 s34, v40, 0
              v_readlane_b32 s30, v40, 1
              s_waitcnt lgkmcnt(0)
              s_nop 1
              s_setpc_b64 s[30:31]
        "#]],
    );
}

#[test]
fn long_branches_reach_their_targets_in_hops() {
    let processor = Processor::from_name("gfx900").unwrap();
    let mut code = code("top:\n s_cbranch_scc0 end\n s_cbranch_scc1 top\n end:\n s_endpgm", &processor);
    code.blocks[1].items.splice(1..1, vec![Item::Inst(Inst::with_immediate(Opcode::S_SLEEP, 1)); 70_000]);
    let encoded =
        encode(&finish(&code, processor, CallingConvention::Kernel), Resources::default(), &processor).unwrap();
    let words: Vec<_> = encoded.bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let opcode_at = |at: usize| decode(&words[at..], &processor).unwrap().inst.opcode;
    let destination = |mut at: usize| loop {
        at = (at + 1).checked_add_signed((words[at] as i16).into()).unwrap();
        if opcode_at(at) != Opcode::S_BRANCH {
            return at;
        }
    };
    assert_eq!(destination(0), words.len() - 1);
    assert_eq!(destination(words.len() - 2), 0);
}
