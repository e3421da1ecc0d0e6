//! The R600 back end: the code that it makes, and what that code computes.

use crate::harness::{assembly, check_error, check_run, compile, launch, options, run};
use expect_test::expect;
use ranchero::Options;
use std::fmt::Write;

pub const R600: &[&str] = &["redwood", "cypress", "cayman"];

/// A kernel with an output buffer and further parameters, in which `%id` is the work-item and `%slot` its dword.
pub fn kernel(parameters: &str, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) noalias %out{parameters}) {{
entry:
  %id = call i32 @llvm.r600.read.tidig.x()
  %slot = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  {body}
  ret void
}}"
    )
}

pub fn expecting(values: impl IntoIterator<Item = u32>) -> String {
    let values: Vec<u32> = values.into_iter().collect();
    format!(r#"{{"buffer": "u32", "count": {}, "expect": {values:?}}}"#, values.len())
}

#[test]
fn phis_that_swap_keep_both_values() {
    let body = "br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %a = phi i32 [1, %entry], [%b, %loop]
  %b = phi i32 [2, %entry], [%a, %loop]
  %next = add i32 %i, 1
  %goes_on = icmp ult i32 %i, %id
  br i1 %goes_on, label %loop, label %end
end:
  %tens = mul i32 %a, 10
  %both = add i32 %tens, %b
  store i32 %both, ptr addrspace(1) %slot";
    check_run(R600, &kernel("", body), 3, &expecting([12, 21, 12]));
}

#[test]
fn global_atomics_give_their_old_values() {
    let body = "%old = atomicrmw add ptr addrspace(1) %slot, i32 %id monotonic
  %pair = cmpxchg ptr addrspace(1) %slot, i32 %id, i32 40 monotonic monotonic
  %found = extractvalue {i32, i1} %pair, 0
  %sum = add i32 %old, %found
  %unused = atomicrmw add ptr addrspace(1) %slot, i32 %sum monotonic";
    check_run(R600, &kernel("", body), 70, &expecting((0..70).map(|id| 40 + id)));
}

/// Fills `[count x ty]` with three times the index, and reads the element `%id`.
fn private_array(count: u32, ty: &str) -> String {
    let body = format!(
        "%array = alloca [{count} x {ty}], align 8, addrspace(5)
  br label %fill
fill:
  %i = phi i32 [0, %entry], [%next, %fill]
  %place = getelementptr inbounds {ty}, ptr addrspace(5) %array, i32 %i
  %wide = zext i32 %i to i128
  %triple = mul i128 %wide, 3
  %element = trunc i128 %triple to {ty}
  store {ty} %element, ptr addrspace(5) %place
  %next = add i32 %i, 1
  %goes_on = icmp ult i32 %next, {count}
  br i1 %goes_on, label %fill, label %end
end:
  %own = getelementptr inbounds {ty}, ptr addrspace(5) %array, i32 %id
  %read = load {ty}, ptr addrspace(5) %own
  %long = zext {ty} %read to i128
  %result = trunc i128 %long to i32
  store i32 %result, ptr addrspace(1) %slot"
    );
    kernel("", &body)
}

#[test]
fn private_arrays_lie_in_registers_until_they_are_too_long() {
    for (count, ty, is_in_scratch) in [(24, "i8", false), (24, "i32", false), (300, "i16", true), (100, "i64", true)] {
        let ir = private_array(count, ty);
        let text = assembly(&ir, &options("cypress"));
        assert_eq!((text.contains("MEM_SCRATCH"), text.contains("MOVA_INT")), (is_in_scratch, !is_in_scratch));
        check_run(R600, &ir, 24, &expecting((0..24).map(|id| 3 * id)));
    }
}

/// Keeps `count` loaded values live across a barrier, and gives the kernel with each work-item's result.
fn many_live_values(count: u32) -> (String, impl Fn(u32) -> u32) {
    let mut body = "store i32 %id, ptr addrspace(1) %slot\n".to_owned();
    for index in 0..count {
        _ = writeln!(body, "%read{index} = load volatile i32, ptr addrspace(1) %slot");
        _ = writeln!(body, "%value{index} = add i32 %read{index}, {index}");
    }
    _ = writeln!(body, "%hash{count} = load volatile i32, ptr addrspace(1) %slot");
    for index in (0..count).rev() {
        _ = writeln!(body, "%scaled{index} = mul i32 %hash{}, 31", index + 1);
        _ = writeln!(body, "%hash{index} = xor i32 %scaled{index}, %value{index}");
    }
    let result = move |id: u32| (0..count).rev().fold(id, |hash, index| hash.wrapping_mul(31) ^ (id + index));
    (kernel("", &(body + "store i32 %hash0, ptr addrspace(1) %slot")), result)
}

#[test]
fn values_that_do_not_fit_are_spilled() {
    for (count, max_vgprs) in [(520, None), (40, Some(4))] {
        let (ir, result) = many_live_values(count);
        for processor in R600 {
            let output = compile(&ir, &Options { max_vgprs, ..options(processor) });
            assert!(output.kernels[0].scratch_bytes > 0 && output.kernels[0].vgprs <= max_vgprs.unwrap_or(124));
            run(&output.bytes, &launch(3, &expecting((0..3).map(&result)))).unwrap();
        }
    }
}

#[test]
fn long_code_is_cut_into_clauses_at_their_limits() {
    // Forty rows apart, the arguments need more locks than a clause has, and each LDS read needs its pop.
    let mut body = "%own = getelementptr i32, ptr addrspace(3) null, i32 %id\n%sum0 = add i32 %id, 0\n".to_owned();
    for index in 0..60 {
        _ = writeln!(body, "%row{index} = extractvalue [25 x <32 x i32>] %table, {}", index % 5 * 5);
        _ = writeln!(body, "%part{index} = extractelement <32 x i32> %row{index}, i32 0");
        _ = writeln!(body, "store volatile i32 %sum{index}, ptr addrspace(3) %own");
        _ = writeln!(body, "%read{index} = load volatile i32, ptr addrspace(3) %own");
        _ = writeln!(body, "%sum{} = add i32 %read{index}, %part{index}", index + 1);
    }
    let ir = kernel(
        ", [25 x <32 x i32>] %table, ptr addrspace(3) %room",
        &(body + "store i32 %sum60, ptr addrspace(1) %slot"),
    );
    let table: Vec<u32> = (0..800).collect();
    let total: u32 = (0..60).map(|index| index % 5 * 160).sum();
    let arguments =
        format!(r#"{}, {{"value": "u32", "data": {table:?}}}, {{"local": 8}}"#, expecting([total, total + 1]));
    check_run(R600, &ir, 2, &arguments);
}

#[test]
fn unordered_comparisons_hold_for_nans() {
    let mut body = "%bits0 = add i32 0, 0\n".to_owned();
    for (index, test) in ["ult", "ule", "ugt", "uge", "ueq", "une", "uno", "one", "ord", "olt"].iter().enumerate() {
        _ = writeln!(body, "%holds{index} = fcmp {test} float %a, %b");
        _ = writeln!(body, "%bit{index} = select i1 %holds{index}, i32 {}, i32 0", 1 << index);
        _ = writeln!(body, "%bits{} = or i32 %bits{index}, %bit{index}", index + 1);
    }
    let ir = kernel(", float %a, float %b", &(body + "store i32 %bits10, ptr addrspace(1) %slot"));
    for (b, bits) in [("\"nan\"", 0b00_0111_1111), ("2.0", 0b11_1010_0011), ("1.0", 0b01_0001_1010)] {
        let floats = format!(r#"{{"value": "f32", "data": [1.0]}}, {{"value": "f32", "data": [{b}]}}"#);
        check_run(R600, &ir, 1, &format!("{}, {floats}", expecting([bits])));
    }
}

#[test]
fn tables_and_constant_arguments_are_read_from_their_own_buffers() {
    const TABLE: &str = "@table = internal addrspace(4) constant [2 x i32] [i32 10, i32 20]\n";
    let body = "%in_table = getelementptr i32, ptr addrspace(4) @table, i32 %id
  %in_argument = getelementptr i32, ptr addrspace(4) %given, i32 %id
  %a = load i32, ptr addrspace(4) %in_table
  %b = load i32, ptr addrspace(4) %in_argument
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %slot";
    let arguments = format!(r#"{}, {{"buffer": "u32", "count": 2, "data": [1, 2]}}"#, expecting([11, 22]));
    check_run(R600, &(TABLE.to_owned() + &kernel(", ptr addrspace(4) %given", body)), 2, &arguments);

    let body = "%is_first = icmp eq i32 %id, 0
  %either = select i1 %is_first, ptr addrspace(4) @table, ptr addrspace(4) %given
  %a = load i32, ptr addrspace(4) %either
  store i32 %a, ptr addrspace(1) %slot";
    check_error(
        "cypress",
        &(TABLE.to_owned() + &kernel(", ptr addrspace(4) %given", body)),
        expect![[r#"
        error: this may read either a constant argument or a table of the program, which R600 keeps in different buffers
         --> test.ll:8:8
          |
        8 |   %a = load i32, ptr addrspace(4) %either
          |        ^^^^
          |
          = note: while compiling `k` for cypress
    "#]],
    );
}

#[test]
fn what_the_processor_cannot_do_is_a_located_error() {
    let escapes = "%flat = addrspacecast ptr addrspace(3) %shared to ptr\n  store ptr %flat, ptr addrspace(1) %slot";
    check_error(
        "cypress",
        &kernel(", ptr addrspace(3) %shared", escapes),
        expect![[r#"
        error: cypress has no flat addresses, so a pointer cannot pass from address space 3 to 0
         --> test.ll:5:11
          |
        5 |   %flat = addrspacecast ptr addrspace(3) %shared to ptr
          |           ^^^^^^^^^^^^^
          |
          = note: while compiling `k` for cypress
    "#]],
    );
    check_error(
        "cypress",
        &("declare void @f()\n".to_owned() + &kernel("", "call void @f()")),
        expect![[r#"
        error: cypress has no calls, and `f` has no body to inline
         --> test.ll:6:3
          |
        6 |   call void @f()
          |   ^^^^
          |
          = note: while compiling `k` for cypress
    "#]],
    );
    check_error(
        "rv710",
        &kernel("", "store i32 1, ptr addrspace(1) %slot"),
        expect![[r#"
        error: rv710 has no instruction for `store` (i32, i32) -> void in address space 1
         --> test.ll:5:3
          |
        5 |   store i32 1, ptr addrspace(1) %slot
          |   ^^^^^
          |
          = note: while compiling `k` for rv710
    "#]],
    );
}

#[test]
fn the_rules_compile_for_every_processor() {
    for processor in ranchero_backend_r600::Processor::all() {
        let rules = ranchero_backend_r600::library(processor, &[], &[]).and_then(|library| library.compile_all());
        assert!(!rules.map_err(ranchero_ir::Error::from).unwrap().is_empty());
    }
}

#[test]
fn long_funnel_shifts_take_every_amount() {
    let (high, low) = (0x0123_4567_89ab_cdefu64, 0xf0e1_d2c3_b4a5_9687u64);
    let both = u128::from(high) << 64 | u128::from(low);
    for name in ["fshl", "fshr"] {
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %all, i64 %high, i64 %low) {{
               %item = call i32 @llvm.r600.read.tidig.x()
               %p = getelementptr i64, ptr addrspace(1) %all, i32 %item
               %amount = zext i32 %item to i64
               %r = call i64 @llvm.{name}(i64 %high, i64 %low, i64 %amount)
               store i64 %r, ptr addrspace(1) %p
               ret void
             }}"
        );
        let shifted = |amount: u32| (both >> if name == "fshl" { 64 - amount % 64 } else { amount % 64 }) as u64;
        let expected: Vec<u64> = (0..130).map(shifted).collect();
        let values = [high, low].map(|bits| format!(r#"{{"value": "u64", "data": [{bits}]}}"#)).join(", ");
        check_run(&["cypress"], &ir, 130, &format!(r#"{{"buffer": "u64", "expect": {expected:?}}}, {values}"#));
    }
}
