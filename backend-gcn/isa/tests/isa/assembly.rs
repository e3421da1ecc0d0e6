//! The choice of encodings, and what is refused.

use expect_test::{Expect, expect};
use ranchero_gcn_isa::*;

fn check(processor: &str, lines: &str, expect: Expect) {
    let processor = Processor::from_name(processor).unwrap();
    let describe = |line: &str| match assemble(line, &processor).map(|assembly| assembly.statements[0]) {
        Ok(Statement::Inst(inst)) => {
            format!("{} ; {:08x?}\n", inst.to_text(&processor), encode(&inst, &processor).unwrap().words)
        }
        Ok(label) => format!("{label:?}\n"),
        Err(message) => message + "\n",
    };
    expect.assert_eq(&lines.lines().map(describe).collect::<String>());
}

#[test]
fn takes_the_shortest_encoding() {
    let lines = "v_add_f32 v0, 1.0, v1
        v_add_f32 v0, 1.5, v1
        v_add_f32 v0, v1, s2
        v_add_f32 v0, -v1, |v2| clamp
        v_cmp_lt_u32 vcc, s0, v1
        v_cmp_lt_u32 s[2:3], s0, v1
        v_add_u32 v0, v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_0
        v_mov_b32 v0, v1 row_shr:1
        v_rcp_f64 v[0:1], 10.0
        s_waitcnt vmcnt(20) & lgkmcnt(0)";
    check(
        "gfx900",
        lines,
        expect![[r#"
        v_add_f32_e32 v0, 1.0, v1 ; [020002f2]
        v_add_f32_e32 v0, 0x3fc00000, v1 ; [020002ff, 3fc00000]
        v_add_f32_e64 v0, v1, s2 ; [d1010000, 00000501]
        v_add_f32_e64 v0, -v1, |v2| clamp ; [d1018200, 20020501]
        v_cmp_lt_u32_e32 vcc, s0, v1 ; [7d920200]
        v_cmp_lt_u32_e64 s[2:3], s0, v1 ; [d0c90002, 00020200]
        v_add_u32_sdwa v0, v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_0 src1_sel:DWORD ; [680004f9, 06000501]
        v_mov_b32_dpp v0, v1 row_shr:1 row_mask:0xf bank_mask:0xf ; [7e0002fa, ff011101]
        v_rcp_f64_e32 v[0:1], 0x40240000 ; [7e004aff, 40240000]
        s_waitcnt vmcnt(20) lgkmcnt(0) ; [bf8c4074]
    "#]],
    );
}

#[test]
fn refuses_what_has_no_encoding() {
    let lines = "v_add_f32 v0, s1, s2
        v_cndmask_b32 v0, s1, v2, vcc
        v_fma_f32 v0, 1.5, v1, v2
        v_and_b32 v0, -v1, v2
        s_mov_b64 s[1:2], 0
        s_add_u32 s0, 100, 200
        global_load_dword v0, v[0:1], off offset:4096
        v_fmac_f32 v0, v1, v2
        v_mov_b32 v0
        s_branch nowhere";
    check(
        "gfx900",
        lines,
        expect![[r#"
        cannot assemble `v_add_f32 v0, s1, s2`: it reads more than one SGPR or literal
        cannot assemble `v_cndmask_b32 v0, s1, v2, vcc`: it reads more than one SGPR or literal
        cannot assemble `v_fma_f32 v0, 1.5, v1, v2`: source 0 cannot be encoded
        cannot assemble `v_and_b32 v0, -v1, v2`: it cannot have these modifiers
        cannot assemble `s_mov_b64 s[1:2], 0`: result 0 cannot be encoded
        cannot assemble `s_add_u32 s0, 100, 200`: source 1 cannot be encoded
        cannot assemble `global_load_dword v0, v[0:1], off offset:4096`: unexpected `offset:4096`
        cannot assemble `v_fmac_f32 v0, v1, v2`: gfx900 has no `v_fmac_f32`
        cannot assemble `v_mov_b32 v0`: too few operands
        the label `nowhere` must be defined once in the same assembly
    "#]],
    );
}

#[test]
fn one_pseudo_opcode_has_a_name_and_a_number_in_each_family() {
    let describe = |name: &str| {
        let processor = Processor::from_name(name).unwrap();
        let inst = |opcode| crate::samples::samples(opcode, &processor).first().copied();
        let insts =
            [Opcode::V_ADD_CO_U32, Opcode::V_FMA_F16, Opcode::BUFFER_LOAD_FORMAT_D16_XY].into_iter().filter_map(inst);
        let line = |inst: Inst| {
            format!("{name}: {} ; {}\n", inst.to_text(&processor), inst.opcode.encoding(&processor).unwrap().number)
        };
        insts.map(line).collect::<String>()
    };
    expect![[r#"
        tahiti: v_add_i32_e32 v3, vcc, v20, v37 ; 37
        tonga: v_add_u32_e32 v3, vcc, v20, v37 ; 25
        tonga: v_fma_f16 v3, v20, v37, v54 ; 494
        tonga: buffer_load_format_d16_xy v[3:4], off, s[32:35], 5 ; 9
        gfx810: v_add_u32_e32 v3, vcc, v20, v37 ; 25
        gfx810: v_fma_f16 v3, v20, v37, v54 ; 494
        gfx810: buffer_load_format_d16_xy v3, off, s[32:35], 5 ; 9
        gfx900: v_add_co_u32_e32 v3, vcc, v20, v37 ; 25
        gfx900: v_fma_f16 v3, v20, v37, v54 ; 518
        gfx900: buffer_load_format_d16_xy v3, off, s[32:35], 5 ; 9
    "#]]
    .assert_eq(&["tahiti", "tonga", "gfx810", "gfx900"].map(describe).concat());
}

#[test]
fn many_labels_take_linear_time() {
    let text: String = (0..100_000).map(|number| format!("l{number}:\n")).collect();
    assert_eq!(assemble(&text, &Processor::generic(true)).unwrap().labels.len(), 100_000);
}

#[test]
fn any_bit_of_a_wide_field_can_be_named() {
    let field = |name| ranchero_gcn_isa::Field::named(name, Opcode::BUFFER_LOAD_DWORD).unwrap();
    assert_eq!(field("offset9").mask(), field("offset0").mask() << 9);
}
