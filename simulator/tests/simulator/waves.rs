//! What instructions compute, lane by lane and across a work-group.

use crate::harness::{GFX900, Kernel, PROLOGUE};

fn bits(value: f32) -> i64 {
    value.to_bits().into()
}

#[test]
fn only_active_lanes_are_written() {
    let body = "v_mov_b32 v2, 7\n v_cmp_gt_u32 vcc, 2, v0\n s_and_saveexec_b64 s[10:11], vcc
        v_mov_b32 v2, v0\n s_mov_b64 exec, s[10:11]";
    GFX900.check_values(body, &[0, 1, 7, 7]);
}

#[test]
fn modifiers_apply_around_the_formula() {
    GFX900.check_values("v_cvt_f32_u32 v3, v0\n v_fma_f32 v2, -v3, 0.5, 1.0 clamp", &[1.0, 0.5, 0.0, 0.0].map(bits));
    let select = "dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_1";
    GFX900.check_values(
        &format!("v_mov_b32 v2, 0x8005\n v_add_u32 v2, sext(v2), v0 {select}"),
        &[0xff80_8005, 0xff81_8005],
    );
    GFX900.check_values(
        "v_mov_b32 v3, 0x10002\n v_pk_add_u16 v2, v3, v0 op_sel:[1,0] op_sel_hi:[0,0]",
        &[0x2_0001, 0x3_0002],
    );
    GFX900.check_values("v_sub_u32 v2, 1, v0 clamp", &[1, 0, 0]);
}

#[test]
fn lanes_see_each_other() {
    GFX900.check_values("v_mov_b32 v2, 9\n s_nop 1\n v_mov_b32 v2, v0 row_shr:1", &[9, 0, 1, 2]);
    GFX900.check_values("ds_swizzle_b32 v2, v0 offset:swizzle(SWAP, 1)", &[1, 0, 3, 2]);
    GFX900.check_values("ds_bpermute_b32 v2, v1, v0 offset:4", &[1, 2, 3, 0]);
}

#[test]
fn a_barrier_holds_each_wave_until_all_have_come() {
    let body = "ds_write_b32 v1, v0\n s_waitcnt lgkmcnt(0)\n s_barrier\n v_sub_u32 v3, 508, v1\n ds_read_b32 v2, v3";
    Kernel { lds: 512, ..GFX900 }.check_values(body, &(0..128).rev().collect::<Vec<_>>());
}

#[test]
fn each_lane_of_each_wave_has_its_own_scratch() {
    let body =
        "buffer_store_dword v0, off, s[0:3], s7 offset:4\n s_barrier\n buffer_load_dword v2, off, s[0:3], s7 offset:4";
    Kernel { private: 8, ..GFX900 }.check_values(body, &(0..128).collect::<Vec<_>>());
}

#[test]
fn atomics_take_the_lanes_in_turn() {
    let body = "v_mov_b32 v3, 0\n ds_write_b32 v3, v3\n ds_add_rtn_u32 v2, v3, v0";
    Kernel { lds: 4, ..GFX900 }.check_values(body, &[0, 0, 1, 3, 6]);
}

#[test]
fn the_steps_of_a_division_round_correctly() {
    let body = "v_lshlrev_b32 v3, 3, v0\n global_load_dwordx2 v[4:5], v3, s[8:9]\n s_waitcnt vmcnt(0)
        v_div_scale_f32 v6, s[10:11], v5, v5, v4\n v_div_scale_f32 v7, vcc, v4, v5, v4\n v_rcp_f32 v8, v6
        v_fma_f32 v9, -v6, v8, 1.0\n v_fma_f32 v8, v9, v8, v8\n v_mul_f32 v9, v7, v8\n v_fma_f32 v10, -v6, v9, v7
        v_fma_f32 v9, v10, v8, v9\n v_fma_f32 v6, -v6, v9, v7\n v_div_fmas_f32 v6, v6, v8, v9
        v_div_fixup_f32 v4, v6, v5, v4\n global_store_dword v3, v4, s[8:9]";
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let mut operand = || random.u32(..0x7f80_0000) >> (9 * u32::from(random.u8(..8) == 0));
        let pairs: Vec<[u32; 2]> = (0..256).map(|_| [operand(), operand()]).collect();
        let expected = pairs.iter().flat_map(|&[a, b]| [(f32::from_bits(a) / f32::from_bits(b)).to_bits(), b]);
        let argument = format!(
            r#"{{"buffer": "u32", "data": {:?}, "expect": {:?}}}"#,
            pairs.concat(),
            expected.collect::<Vec<_>>()
        );
        assert_eq!(GFX900.fault(body, 256, &argument), None);
    }
}

#[test]
fn an_early_wait_costs_cycles() {
    let cycles = |first: &str, second: &str| {
        let text = format!("{PROLOGUE} global_load_dword v2, v1, s[8:9]\n {first}\n {second}\n s_endpgm");
        GFX900.launch(&text, r#""args": [{"buffer": "u32", "count": 1}]"#).cost.cycles
    };
    let (wait, work) = ("s_waitcnt vmcnt(0)", "v_rcp_f32 v3, v0");
    assert_eq!(cycles(wait, work) - cycles(work, wait), 16);
}
