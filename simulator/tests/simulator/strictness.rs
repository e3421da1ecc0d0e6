//! What hardware lets pass is a fault that names the instruction.

use crate::harness::{GFX900, Kernel, PROLOGUE};
use expect_test::{Expect, expect};

/// `fix` stands in `body` between `<` and `>`. With it the kernel must run, and without it give the fault.
#[track_caller]
fn check(kernel: Kernel, body: &str, fault: Expect) {
    let run = |body: &str| kernel.fault(body, 4, r#"{"buffer": "u32", "count": 4}"#);
    let ((before, rest), fixed) = (body.split_once('<').unwrap(), body.replace(['<', '>'], ""));
    assert_eq!(run(&fixed), None);
    fault.assert_eq(&run(&format!("{before}{}", rest.split_once('>').unwrap().1)).unwrap_or_default());
}

const LOAD: &str = "global_load_dword v2, v1, s[8:9]\n";

#[test]
fn a_load_must_be_waited_for() {
    check(
        GFX900,
        &format!("{LOAD} <s_waitcnt vmcnt(0)>\n v_add_u32 v3, 1, v2"),
        expect!["v_add_u32_e32 at 0x118 reads v2 before its load was waited for with vmcnt: `v_add_u32_e32 v3, 1, v2`"],
    );
    check(
        GFX900,
        &format!("{LOAD} <s_waitcnt vmcnt(0)>\n v_mov_b32 v2, 0"),
        expect![
            "v_mov_b32_e32 at 0x118 overwrites v2 before its load was waited for with vmcnt: `v_mov_b32_e32 v2, 0`"
        ],
    );
}

#[test]
fn vector_loads_return_in_order_and_scalar_ones_do_not() {
    let second = "global_load_dword v3, v1, s[8:9]\n s_waitcnt vmcnt(1)\n v_mov_b32 v4, v2";
    check(
        GFX900,
        &format!("{LOAD}{second}\n <s_waitcnt vmcnt(0)>\n v_mov_b32 v4, v3"),
        expect!["v_mov_b32_e32 at 0x128 reads v3 before its load was waited for with vmcnt: `v_mov_b32_e32 v4, v3`"],
    );
    let scalar = "s_load_dword s10, s[8:9], 0\n s_load_dword s11, s[8:9], 4\n s_waitcnt lgkmcnt(1)";
    check(
        GFX900,
        &format!("{scalar}\n <s_waitcnt lgkmcnt(0)>\n s_mov_b32 s12, s10"),
        expect!["s_mov_b32 at 0x124 reads s10 before its load was waited for with lgkmcnt: `s_mov_b32 s12, s10`"],
    );
}

#[test]
fn registers_must_be_declared() {
    let fault = |kernel: Kernel, body| kernel.fault(body, 1, r#"{"null": true}"#).unwrap_or_default();
    assert_eq!(fault(GFX900, "v_mov_b32 v15, s27"), "");
    expect!["v_mov_b32_e32 at 0x110 uses v15, but the kernel declares 12 VGPRs: `v_mov_b32_e32 v15, s27`"]
        .assert_eq(&fault(Kernel { vgprs: 12, ..GFX900 }, "v_mov_b32 v15, s27"));
    expect!["v_mov_b32_e32 at 0x110 makes it 33 SGPRs, but the kernel declares 32: `v_mov_b32_e32 v15, s28`"]
        .assert_eq(&fault(GFX900, "v_mov_b32 v15, s28"));
}

#[test]
fn wait_states_must_be_there() {
    check(
        GFX900,
        "v_readfirstlane_b32 s10, v0\n <s_nop 3>\n v_readlane_b32 s11, v0, s10",
        expect![
            "v_readlane_b32 at 0x114 needs 4 more wait states: the VALU wrote the lane select: `v_readlane_b32 s11, v0, s10`"
        ],
    );
    check(
        GFX900,
        "v_mov_b32 v2, 1\n <s_nop 1>\n v_mov_b32 v3, v2 row_shr:1",
        expect![
            "v_mov_b32_dpp at 0x114 needs 2 more wait states: DPP reads a VGPR that the VALU wrote: `v_mov_b32_dpp v3, v2 row_shr:1 row_mask:0xf bank_mask:0xf`"
        ],
    );
}

#[test]
fn a_launch_may_ask_that_long_clauses_be_safe_too() {
    let loads: String = (3..9).map(|vgpr| format!("global_load_dword v{vgpr}, v0, s[8:9]\n")).collect();
    let code = format!("{PROLOGUE}v_mov_b32 v0, 0\n{LOAD}{loads}global_load_dword v1, v0, s[8:9]\ns_endpgm");
    let faults = [false, true].map(|is_asked| {
        GFX900
            .launch(&code, &format!(r#""whole_clauses": {is_asked}, "args": [{{"buffer": "u32", "count": 1}}]"#))
            .error
    });
    assert!(matches!(&faults, [None, Some(fault)] if fault.contains("XNACK")), "{faults:?}");
}

#[test]
fn a_clause_must_be_safe_to_replay() {
    check(
        GFX900,
        &format!("{LOAD} <s_nop 0>\n global_load_dword v1, v1, s[8:9]"),
        expect![
            "global_load_dword at 0x118 needs 1 more wait states: its memory clause overwrites its own inputs, so it cannot be replayed under XNACK: `global_load_dword v1, v1, s[8:9]`"
        ],
    );
    check(
        GFX900,
        "s_load_dword s10, s[8:9], 0\n <s_nop 0>\n s_load_dword s8, s[4:5], 0",
        expect![
            "s_load_dword at 0x118 needs 1 more wait states: its memory clause overwrites its own inputs, so it cannot be replayed under XNACK: `s_load_dword s8, s[4:5], 0x0`"
        ],
    );
}

#[test]
fn accesses_must_stay_inside_their_memory() {
    check(
        GFX900,
        "global_store_dword v1, v0, s[8:9] offset:<0 ;>4",
        expect![
            "global_store_dword at 0x110 writes past argument 0, at byte 16 of 16: `global_store_dword v1, v0, s[8:9] offset:4`"
        ],
    );
    check(
        Kernel { lds: 16, ..GFX900 },
        "ds_write_b32 v1, v0 offset:<0 ;>4",
        expect![
            "ds_write_b32 at 0x110 reaches byte 16 of LDS, but the group has 16 bytes: `ds_write_b32 v1, v0 offset:4`"
        ],
    );
    check(
        Kernel { private: 8, ..GFX900 },
        "buffer_store_dword v0, off, s[0:3], s7 offset:<4 ;>8",
        expect![
            "buffer_store_dword at 0x110 reaches byte 8 of scratch, but the kernel declares 8 for a lane: `buffer_store_dword v0, off, s[0:3], s7 offset:8`"
        ],
    );
}

#[test]
fn older_processors_have_rules_of_their_own() {
    let tahiti = Kernel { processor: "tahiti", lds: 16, private: 4, ..GFX900 };
    check(
        tahiti,
        "<s_mov_b32 m0, -1>\n ds_write_b32 v1, v0",
        expect!["ds_write_b32 at 0x10c reaches byte 0 of LDS, but M0 limits it to 0: `ds_write_b32 v1, v0`"],
    );
    check(
        tahiti,
        "buffer_store_dword v0, off, s[0:3], s7\n <s_waitcnt expcnt(0)>\n v_mov_b32 v0, 0",
        expect![
            "v_mov_b32_e32 at 0x114 overwrites v0 before its store or export was waited for with expcnt: `v_mov_b32_e32 v0, 0`"
        ],
    );
    let compare = "s_load_dword s10, s[8:9], 0\n <s_waitcnt lgkmcnt(0)>\n v_cmp_eq_u32 vcc, 0, v0";
    check(
        tahiti,
        &format!("{compare}\n s_cbranch_vccz next\n next:"),
        expect![
            "s_cbranch_vccz at 0x114 may see a stale VCCZ, since VCC was written while a scalar load was outstanding: `s_cbranch_vccz 0`"
        ],
    );
}

#[test]
fn undefined_registers_are_not_zero() {
    let outcome = GFX900.fault("global_store_dword v1, v9, s[8:9]", 1, r#"{"buffer": "u32", "expect": [0]}"#);
    assert!(outcome.unwrap().contains("but 0 was expected"));
}

#[test]
fn an_endless_loop_is_stopped() {
    expect!["s_branch at 0x100 is where the launch was stopped, after 100 instructions: `s_branch -1`"]
        .assert_eq(&GFX900.launch("again: s_branch again", r#""limit": 100"#).error.unwrap());
}
