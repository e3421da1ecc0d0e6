//! The calling convention, the stack, and inline assembly.

use crate::control_flow::check_lanes;
use crate::harness::{GCN, assembly, check_error, compile, options};
use expect_test::expect;

#[test]
fn arguments_and_results_beyond_the_registers_go_through_memory() {
    let callee = "define internal <40 x i32> @wide(<40 x i32> %v, i32 inreg %s) noinline {
          %one = insertelement <40 x i32> poison, i32 %s, i32 0
          %all = shufflevector <40 x i32> %one, <40 x i32> poison, <40 x i32> zeroinitializer
          %sum = add <40 x i32> %v, %all
          ret <40 x i32> %sum
        }";
    let body = "%a = insertelement <40 x i32> splat (i32 9), i32 %id, i32 38
        %r = call <40 x i32> @wide(<40 x i32> %a, i32 inreg %n)
        %first = extractelement <40 x i32> %r, i32 0
        %late = extractelement <40 x i32> %r, i32 38
        %result = mul i32 %first, %late";
    check_lanes(GCN, callee, body, |id| 14 * (id + 5));
}

#[test]
fn a_byval_argument_is_a_copy() {
    let callee = "define internal i32 @spoil(ptr addrspace(5) byval([3 x i32]) align 8 %p) noinline {
          %last = getelementptr i32, ptr addrspace(5) %p, i32 2
          %v = load volatile i32, ptr addrspace(5) %last
          store volatile i32 0, ptr addrspace(5) %last
          ret i32 %v
        }";
    let body = "%slot = alloca [3 x i32], align 8, addrspace(5)
        %last = getelementptr i32, ptr addrspace(5) %slot, i32 2
        store i32 %id, ptr addrspace(5) %last
        %given = call i32 @spoil(ptr addrspace(5) byval([3 x i32]) align 8 %slot)
        %kept = load volatile i32, ptr addrspace(5) %last
        %result = add i32 %given, %kept";
    check_lanes(GCN, callee, body, |id| 2 * id);
}

#[test]
fn recursion_keeps_values_and_masks_across_calls() {
    let callee = "define internal i32 @fib(i32 %k) noinline {
        entry:
          %small = icmp ult i32 %k, 2
          br i1 %small, label %done, label %deeper
        deeper:
          %k1 = sub i32 %k, 1
          %k2 = sub i32 %k, 2
          %a = call i32 @fib(i32 %k1)
          %b = call i32 @fib(i32 %k2)
          %sum = add i32 %a, %b
          ret i32 %sum
        done:
          ret i32 %k
        }";
    let body = "%k = and i32 %id, 7\n%result = call i32 @fib(i32 %k)";
    check_lanes(GCN, callee, body, |id| [0, 1, 1, 2, 3, 5, 8, 13][id as usize % 8]);
}

#[test]
fn a_triple_that_cannot_ask_for_a_stack_reserves_one() {
    let ir = "define internal void @down(i32 %k) noinline {
          %is_last = icmp eq i32 %k, 0
          br i1 %is_last, label %done, label %deeper
        deeper:
          %less = sub i32 %k, 1
          call void @down(i32 %less)
          br label %done
        done:
          ret void
        }
        define amdgpu_kernel void @k(i32 %n) {
          call void @down(i32 %n)
          ret void
        }";
    let output = compile(ir, &ranchero::Options { triple: Some("amdgcn--".into()), ..options("gfx803") });
    let launch = crate::harness::launch(1, r#"{"value": "i32", "data": [20]}"#);
    assert_eq!(crate::harness::run(&output.bytes, &launch), Ok(()));
}

#[test]
fn lanes_may_call_different_functions() {
    let callees = "define internal i32 @double(i32 %x) {\n%r = shl i32 %x, 1\nret i32 %r\n}
        define internal i32 @own_id(i32 %x) {\n%r = call i32 @llvm.amdgcn.workitem.id.x()\nret i32 %r\n}";
    let body = "%odd = trunc i32 %id to i1
        %callee = select i1 %odd, ptr @double, ptr @own_id
        %given = call i32 %callee(i32 %n)
        %result = add i32 %given, %id";
    check_lanes(GCN, callees, body, |id| id + if id % 2 == 1 { 10 } else { id });
}

#[test]
fn an_alloca_may_have_a_size_for_each_lane() {
    let callee = "define internal i32 @scratch(i32 %x) noinline {
          %slot = alloca [8 x i32], align 64, addrspace(5)
          store volatile i32 -1, ptr addrspace(5) %slot
          %address = ptrtoint ptr addrspace(5) %slot to i32
          %low = and i32 %address, 63
          ret i32 %low
        }";
    let body = "%last = and i32 %id, 15
        %count = add i32 %last, 1
        %array = alloca i32, i32 %count, addrspace(5)
        %end = getelementptr i32, ptr addrspace(5) %array, i32 %last
        store volatile i32 %id, ptr addrspace(5) %end
        %misalignment = call i32 @scratch(i32 0)
        %kept = load volatile i32, ptr addrspace(5) %end
        %result = add i32 %kept, %misalignment";
    check_lanes(GCN, callee, body, |id| id);
}

#[test]
fn assembly_takes_tied_fixed_and_immediate_operands_and_labels() {
    let body = r#"%result = call i32 asm "s_mov_b32 s20, $3\0Aagain:\0Av_xor_b32 $0, $2, $0\0As_sub_u32 s20, s20, 1\0As_cmp_lg_u32 s20, 0\0As_cbranch_scc1 again", "=v,0,{s9},i,~{s20}"(i32 %id, i32 %n, i32 3)"#;
    check_lanes(GCN, "", body, |id| id ^ 5);
}

#[test]
fn an_unknown_constraint_is_refused() {
    check_error(
        "gfx900",
        "define void @f(i32 %x) {\n  call void asm \"\", \"a\"(i32 %x)\n  ret void\n}",
        expect![[r#"
        error: the assembly constraint `a` cannot be met
         --> test.ll:2:3
          |
        2 |   call void asm "", "a"(i32 %x)
          |   ^^^^
          |
          = note: while compiling `f` for gfx900
    "#]],
    );
}

#[test]
fn sixteen_sgprs_from_one_load_survive_a_call() {
    let prelude = "@table = addrspace(4) constant <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7,
            i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>, align 64
        define internal void @nothing() noinline {\ncall void asm sideeffect \"\", \"\"()\nret void\n}";
    let body = "%skew = sub i32 %n, 5
        %address = getelementptr <16 x i32>, ptr addrspace(4) @table, i32 %skew
        %all = load <16 x i32>, ptr addrspace(4) %address, align 64
        call void @nothing()
        %index = and i32 %id, 15
        %result = extractelement <16 x i32> %all, i32 %index";
    check_lanes(GCN, prelude, body, |id| id % 16);
}

#[test]
fn private_functions_save_nothing_and_their_callers_keep_clear() {
    let callees = "define internal i32 @leaf(i32 %x, i32 %y) noinline {
          %p = mul i32 %x, %y
          %r = udiv i32 %p, %y
          ret i32 %r
        }
        define internal i32 @middle(i32 %x, i32 %y) noinline {
          %a = call i32 @leaf(i32 %x, i32 %y)
          %b = call i32 @leaf(i32 %y, i32 7)
          %sum = add i32 %a, %b
          %r = add i32 %sum, %x
          ret i32 %r
        }";
    let body = "%given = call i32 @middle(i32 %id, i32 %n)\n%more = add i32 %given, %n\n%result = add i32 %more, %id";
    check_lanes(GCN, callees, body, |id| 3 * id + 10);
    let kernel = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %given = call i32 @middle(i32 %id, i32 %id)
          %result = add i32 %given, %id
          store i32 %result, ptr addrspace(1) %out
          ret void
        }";
    assert!(compile(&format!("{callees}\n{kernel}"), &options("gfx900")).kernels[0].vgprs < 16);
}

#[test]
fn a_byval_argument_may_lie_at_any_address() {
    let callee = "define internal i32 @middle(ptr addrspace(5) byval([3 x i8]) %p) noinline {
          %at = getelementptr i8, ptr addrspace(5) %p, i32 1
          %bytes = load i16, ptr addrspace(5) %at, align 1
          %r = zext i16 %bytes to i32
          ret i32 %r
        }";
    let body = "%slot = alloca i64, addrspace(5)
        store i64 u0x0706050403020100, ptr addrspace(5) %slot
        %skew = and i32 %id, 3
        %start = getelementptr i8, ptr addrspace(5) %slot, i32 %skew
        %result = call i32 @middle(ptr addrspace(5) byval([3 x i8]) %start)";
    check_lanes(GCN, callee, body, |id| 0x0201 + id % 4 * 0x0101);
}

/// Each level calls the one below it twice.
fn doubling_chain(levels: u32) -> String {
    let level = |number: u32| {
        let below = number - 1;
        format!(
            "define internal i32 @f{number}(i32 %x) alwaysinline {{
              %a = call i32 @f{below}(i32 %x)
              %b = call i32 @f{below}(i32 %a)
              ret i32 %b
            }}\n"
        )
    };
    let first = "define internal i32 @f0(i32 %x) alwaysinline { %y = add i32 %x, 1 ret i32 %y }\n";
    std::iter::once(first.to_owned()).chain((1..=levels).map(level)).collect()
}

#[test]
fn an_internal_function_that_is_always_inlined_has_no_code_of_its_own() {
    let body = "%result = call i32 @f4(i32 %id)";
    check_lanes(GCN, &doubling_chain(4), body, |id| id + 16);
    let kept = "@pointer = addrspace(1) global ptr @f1
        define internal i32 @again(i32 %x) alwaysinline { %y = call i32 @again(i32 %x) ret i32 %y }
        define i32 @user(i32 %x) { %y = call i32 @f2(i32 %x) %z = call i32 @again(i32 %y) ret i32 %z }";
    let text = assembly(&(doubling_chain(3) + kept), &options("gfx900"));
    let has_code = ["f0", "f1", "f2", "f3", "again"].map(|name| text.contains(&format!("\n{name}:")));
    assert_eq!(has_code, [false, true, false, true, true]);
}

#[test]
fn inlining_that_cannot_be_done_is_refused_at_the_call() {
    let kernel = |call: &str| format!("define amdgpu_kernel void @k() {{\n%r = call i32 {call}\nret void }}\n");
    check_error(
        "gfx900",
        &(kernel("@f80(i32 0)") + &doubling_chain(80)),
        expect![[r#"
        error: inlining `f80` makes the function too large
         --> test.ll:2:6
          |
        2 | %r = call i32 @f80(i32 0)
          |      ^^^^
          |
          = note: while compiling `k` for gfx900
    "#]],
    );
    check_error(
        "gfx900",
        &(kernel("@f0(i64 0)") + &doubling_chain(0)),
        expect![[r#"
        error: `f0` must be inlined, but has other types than this call
         --> test.ll:2:6
          |
        2 | %r = call i32 @f0(i64 0)
          |      ^^^^
          |
          = note: while compiling `k` for gfx900
    "#]],
    );
}
