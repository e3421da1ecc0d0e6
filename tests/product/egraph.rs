//! The conditions under which rules that are right one by one give right code. Each kernel goes wrong if the
//! driver breaks one of them.

use crate::harness::{GCN, assembly, check_run, options};

/// A kernel with the work-item's id in `%id`, its element of the first argument in `%out`, and more arguments.
fn kernel(arguments: &str, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %results{arguments}) #0 {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %out = getelementptr i32, ptr addrspace(1) %results, i32 %id
          {body}
          ret void
        }}
        attributes #0 = {{ \"denormal-fp-math-f32\"=\"preserve-sign,preserve-sign\" }}"
    )
}

#[track_caller]
fn check(ir: &str, expected: &[i64], arguments: &str) {
    let results = format!(r#"{{"buffer": "i32", "count": {}, "expect": {expected:?}}}"#, expected.len());
    check_run(GCN, ir, expected.len() as u32, &(results + arguments));
}

fn count(processor: &str, ir: &str, mnemonic: &str) -> usize {
    assembly(ir, &options(processor)).lines().filter(|line| line.trim_start().starts_with(mnemonic)).count()
}

#[test]
fn equal_loads_and_atomics_do_not_merge() {
    let body = "
        %before = load i32, ptr addrspace(1) %out
        %first = atomicrmw add ptr addrspace(1) %out, i32 5 monotonic
        %second = atomicrmw add ptr addrspace(1) %out, i32 5 monotonic
        %after = load volatile i32, ptr addrspace(1) %out
        %steps = sub i32 %second, %first
        %growth = sub i32 %after, %before
        %result = mul i32 %steps, %growth
        store i32 %result, ptr addrspace(1) %out";
    check(&kernel("", body), &[50, 50], "");
}

#[test]
fn equal_ballots_under_other_lanes_do_not_merge() {
    let body = "
          %all = call i64 @llvm.amdgcn.ballot.i64(i1 true)
          %is_low = icmp ult i32 %id, 2
          br i1 %is_low, label %low, label %join
        low:
          %some = call i64 @llvm.amdgcn.ballot.i64(i1 true)
          br label %join
        join:
          %lanes = phi i64 [ %some, %low ], [ %all, %entry ]
          %result = trunc i64 %lanes to i32
          store i32 %result, ptr addrspace(1) %out";
    check(&kernel("", body), &[3, 3, 15, 15], "");
}

#[test]
fn a_refinement_does_not_reach_the_strict_operation() {
    // (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24 when fused, and 0 when the product is rounded first.
    let body = "
        %loose = call float @llvm.fmuladd.f32(float %a, float %a, float %c)
        %strict = call float @llvm.fma.f32(float %a, float %a, float %c)
        store volatile float %loose, ptr addrspace(1) %out
        store volatile float %strict, ptr addrspace(1) %out";
    let arguments = r#", {"value": "f32", "data": [1.000244140625]}, {"value": "f32", "data": [-1.00048828125]}"#;
    check(&kernel(", float %a, float %c", body), &[0x3380_0000], arguments);
}

#[test]
fn flags_are_part_of_a_value() {
    // If the plain sum took the flag of the other, its sign would count as known.
    let body = "
        %big = lshr i32 %n, 1
        %promised = add nsw i32 %big, 1
        store volatile i32 %promised, ptr addrspace(1) %out
        %wrapped = add i32 %big, 1
        %sign = ashr i32 %wrapped, 31
        store volatile i32 %sign, ptr addrspace(1) %out";
    check(&kernel(", i32 %n", body), &[-1], r#", {"value": "i32", "data": [-1]}"#);
}

#[test]
fn a_fold_sees_the_users_that_are_left() {
    let body = "
        %dropped = atomicrmw add ptr addrspace(1) %out, i32 3 monotonic
        %kept = atomicrmw add ptr addrspace(1) %out, i32 4 monotonic
        %nothing = and i32 %dropped, 0
        %sum = add i32 %kept, %nothing
        %last = atomicrmw add ptr addrspace(1) %out, i32 %sum monotonic";
    let ir = kernel("", body);
    check(&ir, &[10, 10], "");
    let text = assembly(&ir, &options("gfx900"));
    let returns: Vec<_> =
        text.lines().filter(|line| line.contains("atomic_add")).map(|line| line.ends_with("glc")).collect();
    assert_eq!(returns, [false, true, false]);
}

#[test]
fn a_value_serves_only_where_it_dominates() {
    let body = "
          %is_low = icmp ult i32 %id, 2
          br i1 %is_low, label %low, label %high
        low:
          %a = mul i32 %id, 77
          store volatile i32 %a, ptr addrspace(1) %out
          br label %join
        high:
          %b = mul i32 %id, 77
          %c = add i32 %b, 1
          store volatile i32 %c, ptr addrspace(1) %out
          br label %join
        join:
          %d = mul i32 %id, 77
          %old = load volatile i32, ptr addrspace(1) %out
          %result = add i32 %old, %d
          store i32 %result, ptr addrspace(1) %out";
    check(&kernel("", body), &[0, 154, 309, 463], "");
}

#[test]
fn a_uniform_float_is_computed_in_vector_registers_and_read_back() {
    let body = "
        %scaled = fmul float %x, 4.0
        %index = fptoui float %scaled to i32
        %entry_of = getelementptr i32, ptr addrspace(4) %table, i32 %index
        %result = load i32, ptr addrspace(4) %entry_of
        store i32 %result, ptr addrspace(1) %out";
    let ir = kernel(", float %x, ptr addrspace(4) %table", body);
    let arguments = r#", {"value": "f32", "data": [0.5]}, {"buffer": "i32", "count": 3, "data": [7, 8, 9]}"#;
    check(&ir, &[9, 9], arguments);
    assert!(count("gfx900", &ir, "v_readfirstlane_b32") > 0);
}

#[test]
fn an_instruction_reads_one_scalar_or_literal() {
    let body = "
        %fused = call float @llvm.fma.f32(float %a, float %b, float 1000.0)
        %whole = fptosi float %fused to i32
        %is_odd = trunc i32 %id to i1
        %chosen = select i1 %is_odd, i32 %n, i32 12345
        %result = add i32 %whole, %chosen
        store i32 %result, ptr addrspace(1) %out";
    let arguments = r#", {"value": "f32", "data": [2]}, {"value": "f32", "data": [3]}, {"value": "i32", "data": [4]}"#;
    check(&kernel(", float %a, float %b, i32 %n", body), &[13351, 1010], arguments);
}

#[test]
fn an_instruction_with_two_results_is_emitted_once() {
    let body = "
        %sum = add i32 %id, %n
        %has_carried = icmp ult i32 %sum, %id
        %carry = select i1 %has_carried, i32 100, i32 0
        %result = xor i32 %sum, %carry
        store i32 %result, ptr addrspace(1) %out";
    check(&kernel(", i32 %n", body), &[-2, -1, 100, 101], r#", {"value": "i32", "data": [-2]}"#);
    let division = "%q = fdiv double %a, %b\n store double %q, ptr addrspace(1) %results";
    assert_eq!(count("gfx900", &kernel(", double %a, double %b", division), "v_div_scale_f64"), 2);
}

#[test]
fn a_condition_survives_other_scalar_arithmetic() {
    let body = "
        %is_less = icmp slt i32 %n, 0
        %long = sext i32 %n to i64
        %sum = add i64 %long, 4294967297
        %upper = lshr i64 %sum, 32
        %carried = trunc i64 %upper to i32
        %is_first = icmp eq i32 %id, 0
        %both = and i1 %is_less, %is_first
        %chosen = select i1 %is_less, i32 %carried, i32 9
        %result = select i1 %both, i32 5, i32 %chosen
        store i32 %result, ptr addrspace(1) %out";
    check(&kernel(", i32 %n", body), &[5, 1], r#", {"value": "i32", "data": [-1]}"#);
}

#[test]
fn a_mask_made_in_a_loop_is_not_reused_after_it() {
    let body = "
          br label %loop
        loop:
          %count = phi i32 [ 0, %entry ], [ %next, %loop ]
          %inside = icmp ult i32 %id, 2
          %step = select i1 %inside, i32 2, i32 1
          store volatile i32 %step, ptr addrspace(1) %out
          %next = add i32 %count, 1
          %goes_on = icmp ule i32 %next, %id
          br i1 %goes_on, label %loop, label %done
        done:
          %after = icmp ult i32 %id, 2
          %result = select i1 %after, i32 %next, i32 -1
          store i32 %result, ptr addrspace(1) %out";
    check(&kernel("", body), &[1, 2, -1, -1], "");
}

#[test]
fn a_scalar_load_is_skipped_when_no_lane_wants_it() {
    let body = "
          %is_wanted = icmp ugt i32 %id, 40
          br i1 %is_wanted, label %read, label %join
        read:
          %loaded = load i32, ptr addrspace(4) %nowhere
          br label %join
        join:
          %result = phi i32 [ %loaded, %read ], [ 1, %entry ]
          store i32 %result, ptr addrspace(1) %out";
    check(&kernel(", ptr addrspace(4) %nowhere", body), &[1, 1], r#", {"null": true}"#);
}
