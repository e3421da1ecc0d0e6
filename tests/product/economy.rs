//! Code that was once longer than it need be. Each case is run too.

use crate::control_flow::check_lanes;
use crate::harness::{GCN, assembly, options};

/// Counts the lines with `wanted` in a kernel that has `%in`, `%out`, `%n`, `%long` and `%id`.
#[track_caller]
fn check_count(processor: &str, body: &str, wanted: &str, count: usize) {
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n, i64 %long) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          store i32 %result, ptr addrspace(1) %out
          ret void
        }}"
    );
    let text = assembly(&ir, &options(processor));
    assert_eq!(text.lines().filter(|line| line.contains(wanted)).count(), count, "`{wanted}` in\n{text}");
}

#[test]
fn a_scaled_index_takes_two_short_shifts() {
    let body = "%index = sub i32 %id, %n
        %at = getelementptr i32, ptr addrspace(1) %in, i32 %index
        %result = load i32, ptr addrspace(1) %at";
    check_count("gfx600", body, "v_lshl_b64", 0);
}

#[test]
fn uniform_longs_are_ordered_on_the_scalar_unit() {
    for (condition, holds) in [("ult", u64::lt as fn(&u64, &u64) -> bool), ("ule", u64::le)] {
        for bound in [5 << 32 | 4, 5 << 32 | 5, 5 << 32 | 6, 4 << 32 | 9, 6 << 32] {
            let body = format!(
                "%wide = zext i32 %n to i64
                %both = mul i64 %wide, 4294967297
                %holds = icmp {condition} i64 %both, {bound}
                %result = select i1 %holds, i32 7, i32 9"
            );
            check_count("gfx900", &body, "v_cmp", 0);
            check_lanes(&["gfx900"], "", &body, |_| if holds(&(5 << 32 | 5), &bound) { 7 } else { 9 });
        }
    }
}

#[test]
fn a_long_remainder_is_corrected_by_its_borrow() {
    let body = "%wide = zext i32 %id to i64
        %a = mul i64 %wide, -7046029254386353131
        %b = add i64 %wide, 77777777777
        %rest = urem i64 %a, %b
        %odd = or i64 %wide, 1
        %quotient = udiv i64 %a, %odd
        %both = xor i64 %rest, %quotient
        %mixed = lshr i64 %both, 9
        %result = trunc i64 %mixed to i32";
    check_count("gfx900", body, "v_cmp_lt_u64", 0);
    check_lanes(GCN, "", body, |id| {
        let (a, id) = (u64::from(id).wrapping_mul(-7046029254386353131_i64 as u64), u64::from(id));
        (((a % (id + 77777777777)) ^ (a / (id | 1))) >> 9) as u32
    });
}

#[test]
fn a_constant_choice_goes_where_the_short_encoding_takes_it() {
    let body = "%small = icmp ult i32 %id, %n\n%result = select i1 %small, i32 3, i32 %id";
    check_count("gfx900", body, "v_cndmask_b32_e32", 1);
    check_lanes(GCN, "", body, |id| if id < 5 { 3 } else { id });
}

#[test]
fn twin_counters_become_one() {
    let body = "%start = zext i32 %id to i64
          br label %loop
        loop:
          %wide = phi i64 [%start, %entry], [%extended, %loop]
          %short = phi i32 [%id, %entry], [%result, %loop]
          %low = trunc i64 %wide to i32
          %square = mul i32 %low, %short
          %result = add i32 %square, %n
          %extended = sext i32 %result to i64
          %more = icmp ult i32 %result, 100
          br i1 %more, label %loop, label %end
        end:";
    check_count("gfx900", body, ", v0, v0", 1);
    let step = |value: &u32| (*value < 100).then(|| value * value + 5);
    check_lanes(GCN, "", body, |id| std::iter::successors(Some(id * id + 5), step).last().unwrap());
}

#[test]
fn arms_share_a_descriptor() {
    let arm = |i: u32| {
        format!(
            "%c{i} = icmp eq i32 %id, {i}\nbr i1 %c{i}, label %arm{i}, label %join{i}\narm{i}:
            store volatile i32 {i}, ptr addrspace(1) %at\nbr label %join{i}\njoin{i}:\n"
        )
    };
    let arms: String = (0..6).map(arm).collect();
    let body = format!("%at = getelementptr i32, ptr addrspace(1) %out, i32 %id\n{arms}%result = add i32 %id, 1");
    check_count("gfx600", &body, "s_bfm_b32", 2);
    check_lanes(&["gfx600"], "", &body, |id| id + 1);
}

#[test]
fn a_function_that_only_calls_needs_no_frame() {
    let callees = "define internal i32 @inner(i32 %x) noinline {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %y = mul i32 %x, %id
          ret i32 %y
        }
        define internal i32 @outer(i32 %x) noinline {
          %y = call i32 @inner(i32 %x)
          %z = call i32 @inner(i32 %y)
          ret i32 %z
        }";
    let text = assembly(callees, &options("gfx900"));
    assert!(!text.contains("buffer_store") && !text.contains("s33"), "{text}");
    check_lanes(GCN, callees, "%given = call i32 @outer(i32 %n)\n%result = add i32 %given, %id", |id| 5 * id * id + id);
}

#[test]
fn a_choice_by_order_is_a_minimum() {
    let body = "%a = trunc i32 %id to i16
        %b = trunc i32 %n to i16
        %is_greater = icmp sgt i16 %a, %b
        %least = select i1 %is_greater, i16 %b, i16 %a
        %result = zext i16 %least to i32";
    check_count("gfx900", body, "v_min_i", 1);
    check_lanes(GCN, "", body, |id| id.min(5));
}

#[test]
fn an_exported_callee_leaves_its_callers_the_low_registers() {
    let callee = "define protected i32 @twice(i32 %x) noinline {\n%y = add i32 %x, %x\nret i32 %y\n}";
    let body = "%given = call i32 @twice(i32 %id)\n%result = xor i32 %given, %id";
    let caller = format!("{callee}\ndefine i32 @caller(i32 %id) {{\n{body}\nret i32 %result\n}}");
    assert!(!assembly(&caller, &options("gfx900")).contains("v40"));
    assert!(assembly(&caller.replace("protected", "weak"), &options("gfx900")).contains("v40"));
    check_lanes(GCN, callee, body, |id| (2 * id) ^ id);
}

#[test]
fn two_tests_for_nan_are_one() {
    let body = "%bits = mul i32 %id, 67043328
        %a = bitcast i32 %bits to float
        %b = bitcast i32 %id to float
        %first = fcmp uno float %a, 0.0
        %second = fcmp uno float %b, 0.0
        %first.wide = sext i1 %first to i32
        %second.wide = sext i1 %second to i32
        %result = or i32 %first.wide, %second.wide";
    check_count("gfx900", body, "v_cmp", 1);
    check_lanes(GCN, "", body, |id| if f32::from_bits(id.wrapping_mul(67043328)).is_nan() { u32::MAX } else { 0 });
}

/// A callee with few VGPRs, and a chain of uniform values that a second chain reads backwards.
fn many_uniform_values(count: u32) -> String {
    let up = (1..=count).map(|i| format!("%half{i} = lshr i32 %x{0}, 1\n%x{i} = sub i32 {i}, %half{i}\n", i - 1));
    let down = (0..count).rev().map(|i| format!("%z{i} = mul i32 %y{}, 3\n%y{i} = xor i32 %z{i}, %x{i}\n", i + 1));
    format!(
        "define internal i32 @busy(i32 inreg %x0) noinline \"amdgpu-num-vgpr\"=\"24\" {{
          {}%y{count} = add i32 %x{count}, 1\n{}ret i32 %y0
        }}",
        up.collect::<String>(),
        down.collect::<String>()
    )
}

#[test]
fn sgprs_go_to_memory_only_when_the_lanes_run_out() {
    let uses_memory = |count| assembly(&many_uniform_values(count), &options("gfx900")).contains("s_mov_b64 exec, 1");
    assert!(!uses_memory(600) && uses_memory(1200));
    let up: Vec<u32> = (0..=1200_u32)
        .scan(0, |x, i| {
            *x = if i == 0 { 5 } else { i.wrapping_sub(*x >> 1) };
            Some(*x)
        })
        .collect();
    let sum = up[..1200].iter().rev().fold(up[1200].wrapping_add(1), |y, x| y.wrapping_mul(3) ^ x);
    let body = "%odd = trunc i32 %id to i1
          br i1 %odd, label %call, label %end
        call:
          %given = call i32 @busy(i32 inreg %n)
          br label %end
        end:
          %chosen = phi i32 [%given, %call], [7, %entry]
          %result = add i32 %chosen, %id";
    let expected = |id: u32| id.wrapping_add(if id % 2 == 1 { sum } else { 7 });
    check_lanes(&["gfx600", "gfx900"], &many_uniform_values(1200), body, expected);
}
