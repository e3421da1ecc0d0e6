//! Instructions that selection once got wrong or missed.

use crate::harness::{GCN, assembly, check_error, check_run, options};
use expect_test::expect;

#[track_caller]
fn check_has(processor: &str, ir: &str, wanted: &str) {
    let text = assembly(ir, &options(processor));
    assert!(text.contains(wanted), "no `{wanted}` in\n{text}");
}

#[test]
fn a_buffer_load_has_room_for_its_status_word() {
    let ir = "define amdgpu_ps float @k(<4 x i32> inreg %buffer) {
        %both = call { <2 x float>, i32 } @llvm.amdgcn.struct.buffer.load.format.sl_v2f32i32s(
            <4 x i32> %buffer, i32 1, i32 0, i32 0, i32 0)
        %status = extractvalue { <2 x float>, i32 } %both, 1
        %result = bitcast i32 %status to float
        ret float %result
    }";
    check_has("gfx600", ir, " tfe");
}

#[test]
fn a_half_constant_is_widened_without_half_instructions() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
        %half = call half @llvm.amdgcn.readfirstlane.f16(half 0xH4180)
        %single = fpext half %half to float
        store float %single, ptr addrspace(1) %out
        ret void
    }";
    check_run(GCN, ir, 1, r#"{"buffer": "f32", "count": 1, "expect": [2.75]}"#);
}

#[test]
fn a_short_constant_address_takes_an_offset() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(6) %table) {
        %entry = getelementptr inbounds i32, ptr addrspace(6) %table, i32 75
        %value = load i32, ptr addrspace(6) %entry
        store i32 %value, ptr addrspace(1) %out
        ret void
    }";
    check_has("gfx803", ir, "], 0x12c");
    check_has("gfx803", &ir.replace("%table) {", "%table) \"amdgpu-32bit-address-high-bits\"=\"7\" {"), "], 0x12c");
}

const DPP: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %id, i32 27, i32 63, i32 31, i1 true)
  %sum = or i32 %moved, %id
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %sum, ptr addrspace(1) %slot
  ret void
}";

#[test]
fn dpp_folds_into_its_user_and_reads_four_bits_of_a_mask() {
    check_run(&["gfx803", "gfx900"], DPP, 4, r#"{"buffer": "i32", "count": 4, "expect": [3, 3, 3, 3]}"#);
    check_has("gfx900", DPP, "v_or_b32_dpp");
}

#[test]
fn dpp_is_refused_before_gfx8() {
    check_error(
        "gfx700",
        DPP,
        expect![[r#"
        error: gfx700 has no instruction for `amdgcn.update.dpp` (i32, i32, i32, i32, i32, i1) -> i32
         --> test.ll:3:12
          |
        3 |   %moved = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %id, i32 27, i32 63, i32 31, i1 true)
          |            ^^^^
          |
          = note: while compiling `k` for gfx700
    "#]],
    );
}

#[test]
fn a_24_bit_product_needs_no_mask() {
    let ir = "define amdgpu_ps float @k(i32 %a, i32 %b) {
        %low = and i32 %a, 16777215
        %short = and i32 %b, 255
        %product = mul i32 %low, %short
        %result = bitcast i32 %product to float
        ret float %result
    }";
    let text = assembly(ir, &options("gfx900"));
    assert!(text.contains("v_mul_u32_u24") && !text.contains("0xffffff"), "{text}");
}

#[test]
fn a_double_is_rounded_to_bfloat_once_whether_or_not_singles_are_flushed() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) #0 {
        %item = call i32 @llvm.amdgcn.workitem.id.x()
        %p = getelementptr double, ptr addrspace(1) %in, i32 %item
        %q = getelementptr bfloat, ptr addrspace(1) %out, i32 %item
        %x = load double, ptr addrspace(1) %p
        %narrow = fptrunc double %x to bfloat
        store bfloat %narrow, ptr addrspace(1) %q
        ret void
    }
    attributes #0 = { \"denormal-fp-math-f32\"=\"ieee,ieee\" }";
    let value = |bits: u32| f64::from(f32::from_bits(bits << 16));
    let around_tie = |below: u32| {
        let tie = value(below).midpoint(value(below + 1)).to_bits();
        [(tie - 1, below), (tie, below.next_multiple_of(2)), (tie + 1, below + 1)]
    };
    let cases = [0, 1, 2, 0x7e, 0x7f, 0x80, 0x81, 0xff, 0x3f80, 0x7f7e].into_iter().flat_map(around_tie);
    let cases = cases.chain([(0, 0), (1, 0), (f64::MAX.to_bits(), 0x7f80)]);
    let (wide, narrow): (Vec<u64>, Vec<u32>) =
        cases.flat_map(|(wide, narrow)| [(wide, narrow), (wide | 1 << 63, narrow | 1 << 15)]).unzip();
    let arguments = format!(r#"{{"buffer": "u64", "data": {wide:?}}}, {{"buffer": "u16", "expect": {narrow:?}}}"#);
    for ir in [ir, &ir.replace("ieee", "preserve-sign")] {
        check_run(&["gfx600", "gfx900", "cypress", "cayman"], ir, wide.len() as u32, &arguments);
    }
}

#[test]
fn a_constant_at_two_widths_takes_the_constant_bus_once() {
    let body = "%wide = zext i32 %id to i64
        %high = shl i64 %wide, 25
        %factor = and i64 %high, 4294967295
        %product = mul i64 %factor, 511
        %sum = add i64 %product, 511
        %upper = lshr i64 %sum, 9
        %result = trunc i64 %upper to i32";
    crate::control_flow::check_lanes(GCN, "", body, |id| ((((u64::from(id) << 25) + 1) * 511) >> 9) as u32);
}

/// 17 * 17 lies half way between 288 and 290, so the sign of the addend decides.
#[test]
fn an_integer_is_rounded_to_bfloat_once() {
    for (ty, top) in [("i32", 30), ("i64", 62), ("i128", 62)] {
        // One above a tie, which rounding to `f32` first would lose.
        let above_tie = (1i64 << top) + (1 << (top - 8)) + 1;
        let up = ((127 + top) << 7) + 1;
        let cases = [(above_tie, up), (above_tie - 1, up - 1), (3, 0x4040), (0, 0)];
        let negated = [(-above_tie, 0x8000 | up), (1 - above_tie, 0x8000 | (up - 1)), (-1, 0xbf80)];
        for (op, cases) in [("uitofp", cases.to_vec()), ("sitofp", [&cases[..], &negated].concat())] {
            let ir = format!(
                "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
                %item = call i32 @llvm.amdgcn.workitem.id.x()
                %p = getelementptr i64, ptr addrspace(1) %in, i32 %item
                %q = getelementptr bfloat, ptr addrspace(1) %out, i32 %item
                %long = load i64, ptr addrspace(1) %p
                %wide = sext i64 %long to i256
                %x = trunc i256 %wide to {ty}
                %narrow = {op} {ty} %x to bfloat
                store bfloat %narrow, ptr addrspace(1) %q
                ret void
            }}"
            );
            let (data, expect): (Vec<i64>, Vec<u32>) = cases.into_iter().unzip();
            let arguments =
                format!(r#"{{"buffer": "i64", "data": {data:?}}}, {{"buffer": "u16", "expect": {expect:?}}}"#);
            check_run(&["gfx600", "gfx900", "cypress"], &ir, data.len() as u32, &arguments);
        }
    }
}

#[test]
fn a_long_constant_is_rounded_to_bfloat_once() {
    let body = "%narrow = sitofp i64 -19210667160502273 to bfloat
        %bits = bitcast bfloat %narrow to i16
        %result = zext i16 %bits to i32";
    crate::control_flow::check_lanes(GCN, "", body, |_| 0xda89);
}

#[test]
fn a_bfloat_fma_rounds_once() {
    let body = "%wide = add i32 %n, 12
        %factor = uitofp i32 %wide to bfloat
        %odd = trunc i32 %id to i1
        %tiny = select i1 %odd, bfloat 0xR3000, bfloat 0xRB000
        %sum = call bfloat @llvm.fma(bfloat %factor, bfloat %factor, bfloat %tiny)
        %result = fptoui bfloat %sum to i32";
    crate::control_flow::check_lanes(GCN, "", body, |id| 288 + id % 2 * 2);
}
