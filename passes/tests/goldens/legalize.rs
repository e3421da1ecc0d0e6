//! The required passes.

use crate::{WIDE, check, check_in_module, infallible};
use expect_test::expect;
use ranchero_frontend::Family;
use ranchero_ir::{Function, Module, Result};
use ranchero_passes::kernarg_layout::{KernargAbi, KernargLayout};
use ranchero_passes::legalize::*;
use std::sync::Arc;

fn inline_all(func: &mut Function, _: &Module, bodies: &[Function]) -> Result<()> {
    inline_calls(func, Recursion::IsAnError, &mut |callee| {
        Ok(bodies.iter().find(|body| body.name == callee.name).cloned().map(Arc::new))
    })
}

fn lower_arguments(abi: KernargAbi) -> impl FnOnce(&mut Function) -> Result<()> {
    move |func| lower_kernel_arguments(func, &KernargLayout::new(&func.signature.params, abi), &WIDE).map(drop)
}

fn lower_images(func: &mut Function, module: &Module, _: &[Function]) -> Result<()> {
    lower_image_attributes(func, &module.functions[0].arguments, &WIDE)
}

#[test]
fn inlines_nested_calls_and_joins_their_returns() {
    let input = "
        define i32 @f(i32 %x) {
          %r = call i32 @g(i32 %x)
          ret i32 %r
        }
        define i32 @g(i32 %x) {
          %c = icmp eq i32 %x, 0
          br i1 %c, label %zero, label %other
        zero:
          ret i32 1
        other:
          %r = call i32 @h(i32 %x)
          ret i32 %r
        }
        define i32 @h(i32 %x) {
          %r = mul i32 %x, 3
          ret i32 %r
        }";
    check_in_module(
        Family::Gcn,
        input,
        inline_all,
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          jump -> b1
        b1:
          %1 = eq.i1 %0, 0
          branch %1 -> b2, b3
        b2:
          jump -> b6
        b3:
          jump -> b4
        b4:
          %2 = mul.i32 %0, 3
          jump -> b5
        b5: from b4
          %3 = phi.i32 %2
          jump -> b6
        b6: from b2, b5
          %4 = phi.i32 1, %3
          return %4
    "#]],
    );
}

#[test]
fn recursion_cannot_be_inlined() {
    let input = "
        define void @f() {
          call void @g()
          ret void
        }
        define void @g() {
          call void @g()
          ret void
        }";
    check_in_module(Family::Gcn, input, inline_all, expect!["`g` is recursive, and this target has no calls"]);
}

#[test]
fn narrow_kernel_arguments_are_fields_of_dwords() {
    let input = "
        define amdgpu_kernel void @f(i8 %a, i16 %b, ptr addrspace(1) %out) {
          store i16 %b, ptr addrspace(1) %out
          ret void
        }";
    check(
        input,
        lower_arguments(KernargAbi::AMDHSA),
        expect![[r#"
        function @f
        b0:
          %0 = kernarg_pointer.p4
          %1 = load.i32 %0 [space 4 bytes 4 align 16 invariant]
          %2 = lshr.i32 %1, 16
          %3 = trunc.i16 %2
          %4 = ptradd.p4 nuw inbounds %0, 8
          %5 = load.p1 %4 [space 4 bytes 8 align 8 invariant]
          store %5, %3 [space 1 bytes 2 align 2]
          return
    "#]],
    );
}

#[test]
fn a_widened_half_is_a_float_in_memory() {
    let input = "
        define amdgpu_kernel void @f(i8 %a, half %b, ptr addrspace(1) %out) {
          store half %b, ptr addrspace(1) %out
          ret void
        }";
    check(
        input,
        lower_arguments(KernargAbi::WITH_GRID_HEADER.widened(true)),
        expect![[r#"
        function @f
        b0:
          %0 = kernarg_pointer.p4
          %1 = ptradd.p4 nuw inbounds %0, 40
          %2 = load.f32 %1 [space 4 bytes 4 align 8 invariant]
          %3 = fptrunc.f16 %2
          %4 = ptradd.p4 nuw inbounds %0, 44
          %5 = load.p1 %4 [space 4 bytes 8 align 4 invariant]
          store %5, %3 [space 1 bytes 2 align 2]
          return
    "#]],
    );
}

#[test]
fn the_second_image_has_the_second_five_implicit_dwords() {
    let input = "
        %opencl.image2d_t = type opaque
        define i32 @f(%opencl.image2d_t addrspace(1)* %a, i32 %n, %opencl.image2d_t addrspace(1)* %b) {
          %h = call i32 @llvm.AMDGPU.get.image.height.2d(%opencl.image2d_t addrspace(1)* %b)
          ret i32 %h
        }
        declare i32 @llvm.AMDGPU.get.image.height.2d(%opencl.image2d_t addrspace(1)*)";
    check_in_module(
        Family::R600,
        input,
        lower_images,
        expect![[r#"
        function @f
        b0:
          %0 = implicit_arg_pointer.p4
          %1 = ptradd.p4 nuw inbounds %0, 40
          %2 = load.i32 %1 [space 4 bytes 4 align 4 invariant]
          return %2
    "#]],
    );
}

#[test]
fn a_getter_needs_an_image_argument() {
    let input = "
        define i32 @f(ptr addrspace(1) %a) {
          %h = call i32 @llvm.AMDGPU.get.image.height.2d(ptr addrspace(1) %a)
          ret i32 %h
        }
        declare i32 @llvm.AMDGPU.get.image.height.2d(ptr addrspace(1))";
    check_in_module(
        Family::R600,
        input,
        lower_images,
        expect!["this getter needs an image or sampler that is an argument of the kernel"],
    );
}

#[test]
fn a_switch_becomes_tests_of_ranges() {
    let input = "
        define i32 @f(i32 %x) {
        entry:
          switch i32 %x, label %end [i32 1, label %a  i32 2, label %a  i32 7, label %b]
        a:
          br label %end
        b:
          br label %end
        end:
          %r = phi i32 [0, %entry], [1, %a], [2, %b]
          ret i32 %r
        }";
    check(
        input,
        infallible(lower_switches),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = sub.i32 %0, 1
          %2 = ule.i1 %1, 1
          branch %2 -> b1, b2
        b1:
          jump -> b4
        b2:
          %3 = eq.i1 %0, 7
          branch %3 -> b3, b4
        b3:
          jump -> b4
        b4: from b1, b3, b2
          %4 = phi.i32 1, 2, 0
          return %4
    "#]],
    );
}

#[test]
fn a_cycle_with_two_entries_gets_one_header() {
    let input = "
        define i32 @f(i1 %c, i1 %d) {
        entry:
          br i1 %c, label %a, label %b
        a:
          %x = phi i32 [1, %entry], [%y, %b]
          br label %b
        b:
          %y = phi i32 [2, %entry], [%x, %a]
          br i1 %d, label %a, label %end
        end:
          ret i32 %y
        }";
    check(
        input,
        infallible(make_reducible),
        expect![[r#"
        function @f
        b0:
          %0 = param.i1 0
          %1 = param.i1 1
          branch %0 -> b2, b1
        b1:
          jump -> b2
        b2: from b0, b3, b1, b5
          %2 = phi.i32 0, 0, 1, 1
          %3 = phi.i32 1, %5, 2, %6
          %4 = eq.i1 %2, 1
          branch %4 -> b3, b5
        b3: from b2
          %5 = phi.i32 %3
          branch %1 -> b2, b4
        b4:
          return %5
        b5: from b2
          %6 = phi.i32 %3
          jump -> b2
    "#]],
    );
}

#[test]
fn a_short_memmove_loads_everything_first() {
    let input = "
        define void @f(ptr addrspace(1) %to, ptr addrspace(1) %from) {
          call void @llvm.memmove.p1.p1.i64(ptr addrspace(1) align 4 %to, ptr addrspace(1) align 4 %from, i64 18, i1 false)
          ret void
        }
        declare void @llvm.memmove.p1.p1.i64(ptr addrspace(1), ptr addrspace(1), i64, i1)";
    check(
        input,
        |func| expand_memory_intrinsics(func, &WIDE),
        expect![[r#"
        function @f
        b0:
          %0 = param.p1 0
          %1 = param.p1 1
          %2 = load.v4i32 %1 [space 1 bytes 16 align 4]
          %3 = ptradd.p1 nuw inbounds %1, 16
          %4 = load.i16 %3 [space 1 bytes 2 align 4]
          store %0, %2 [space 1 bytes 16 align 4]
          %5 = ptradd.p1 nuw inbounds %0, 16
          store %5, %4 [space 1 bytes 2 align 4]
          return
    "#]],
    );
}

#[test]
fn a_memset_of_unknown_length_is_a_loop() {
    let input = "
        define void @f(ptr addrspace(3) %to, i32 %n) {
          call void @llvm.memset.p3.i32(ptr addrspace(3) %to, i8 7, i32 %n, i1 false)
          ret void
        }
        declare void @llvm.memset.p3.i32(ptr addrspace(3), i8, i32, i1)";
    check(
        input,
        |func| expand_memory_intrinsics(func, &WIDE),
        expect![[r#"
        function @f
        b0:
          %0 = param.p3 0
          %1 = param.i32 1
          %2 = and.i32 %1, -1
          %3 = ne.i1 0, %2
          branch %3 -> b1, b4
        b1:
          jump -> b2
        b2: from b1, b2
          %4 = phi.i32 0, %5
          %5 = add.i32 %4, 1
          %6 = ptradd.p3 nuw inbounds %0, %4
          store %6, 7 [space 3 bytes 1 align 1]
          %7 = ne.i1 %5, %2
          branch %7 -> b2, b3
        b3:
          jump -> b4
        b4:
          return
    "#]],
    );
}

#[test]
fn a_byte_atomic_swaps_its_whole_dword() {
    let input = "
        define i8 @f(ptr addrspace(3) %p, i8 %x) {
          %r = atomicrmw add ptr addrspace(3) %p, i8 %x monotonic
          ret i8 %r
        }";
    check(
        input,
        |func| lower_pointers(func).and_then(|()| expand_atomics(func, &WIDE)),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = param.i8 1
          %2 = and.i32 %0, 3
          %3 = shl.i32 %2, 3
          %4 = and.i32 %0, -4
          %5 = load.i32 %4 [space 3 bytes 4 align 4 monotonic system]
          jump -> b1
        b1: from b0, b1
          %6 = phi.i32 %5, %16
          %7 = lshr.i32 %6, %3
          %8 = trunc.i8 %7
          %9 = add.i8 %8, %1
          %10 = shl.i32 255, %3
          %11 = xor.i32 %10, -1
          %12 = and.i32 %6, %11
          %13 = zext.i32 %9
          %14 = shl.i32 %13, %3
          %15 = or.i32 %12, %14
          %16 = cmpxchg.i32 %4, %6, %15 [space 3 bytes 4 align 4 monotonic system]
          %17 = ne.i1 %16, %6
          branch %17 -> b1, b2
        b2:
          %18 = lshr.i32 %16, %3
          %19 = trunc.i8 %18
          return %19
    "#]],
    );
}

#[test]
fn a_cast_to_flat_keeps_null() {
    let input = "
        define ptr @f(ptr addrspace(3) %p) {
          %r = addrspacecast ptr addrspace(3) %p to ptr
          ret ptr %r
        }";
    check(
        input,
        |func| lower_address_space_casts(func).and_then(|()| lower_pointers(func)),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = aperture.i32 3
          %2 = pair.i64 %0, %1
          %3 = eq.i1 %0, -1
          %4 = select.i64 %3, 0, %2
          return %4
    "#]],
    );
}

#[test]
fn a_fat_pointer_load_is_a_buffer_load() {
    let input = "
        define i32 @f(ptr addrspace(8) %resource, i32 %i) {
          %base = addrspacecast ptr addrspace(8) %resource to ptr addrspace(7)
          %p = getelementptr i8, ptr addrspace(7) %base, i32 %i
          %r = load i32, ptr addrspace(7) %p
          ret i32 %r
        }";
    check(
        input,
        |func| lower_buffer_pointers(func, &WIDE),
        expect![[r#"
        function @f
        b0:
          %0 = param.p8 0
          %1 = param.i32 1
          %2 = bitcast.v4i32 %0
          %3 = extract.i32 %2, 0
          %4 = extract.i32 %2, 1
          %5 = extract.i32 %2, 2
          %6 = extract.i32 %2, 3
          %7 = build.v5i32 0, %3, %4, %5, %6
          %8 = sext.i160 %1
          %9 = extract.i32 %7, 0
          %10 = trunc.i32 %8
          %11 = add.i32 %9, %10
          %12 = insert.v5i32 %7, %11, 0
          %13 = extract.i32 %12, 0
          %14 = extract.i32 %12, 1
          %15 = extract.i32 %12, 2
          %16 = extract.i32 %12, 3
          %17 = extract.i32 %12, 4
          %18 = build.v4i32 %14, %15, %16, %17
          %19 = add.i32 %13, 0
          %20 = buffer_load.i32 %18, 0, %19, 0, 0, 0, 0 [space 1 bytes 4 align 4]
          return %20
    "#]],
    );
}

#[test]
fn slots_are_laid_out_by_alignment() {
    let input = "
        define void @f() {
          %a = alloca i8, addrspace(5)
          %b = alloca i64, align 8, addrspace(5)
          store ptr addrspace(5) %a, ptr addrspace(5) %b
          ret void
        }";
    check(
        input,
        |func| lower_pointers(func).and_then(|()| assign_stack_addresses(func)),
        expect![[r#"
        function @f
        b0:
          %0 = frame_base.i32
          %1 = add.i32 nuw inbounds %0, 8
          %2 = frame_base.i32
          %3 = add.i32 nuw inbounds %2, 0
          store %3, %1 [space 5 bytes 4 align 4]
          return
    "#]],
    );
}

#[test]
fn parameters_and_results_travel_in_dwords() {
    let input = "
        define signext i8 @f(i64 %a, half %b) {
          %x = trunc i64 %a to i8
          %y = fptosi half %b to i8
          %r = add i8 %x, %y
          ret i8 %r
        }";
    check(
        input,
        |func| split_signatures(func, HalfPassing::Widened),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = param.i32 1
          %2 = pair.i64 %0, %1
          %3 = param.f32 2
          %4 = fptrunc.f16 %3
          %5 = trunc.i8 %2
          %6 = fptosi.i8 %4
          %7 = add.i8 %5, %6
          %8 = sext.i32 %7
          return %8
    "#]],
    );
}

#[test]
fn lanes_exchange_one_dword_at_a_time() {
    let input = "
        define double @f(double %x) {
          %r = call double @llvm.amdgcn.readfirstlane.f64(double %x)
          ret double %r
        }
        declare double @llvm.amdgcn.readfirstlane.f64(double)";
    check(
        input,
        split_lane_operations,
        expect![[r#"
        function @f
        b0:
          %0 = param.f64 0
          %1 = bitcast.i64 %0
          %2 = trunc.i32 %1
          %3 = high.i32 %1
          %4 = amdgcn.readfirstlane.i32 %2
          %5 = amdgcn.readfirstlane.i32 %3
          %6 = pair.i64 %4, %5
          %7 = bitcast.f64 %6
          return %7
    "#]],
    );
}

#[test]
fn a_memset_through_a_fat_pointer_becomes_buffer_stores() {
    let input = "
        define void @f(ptr addrspace(7) %p) {
          call void @llvm.memset.p7.i32(ptr addrspace(7) align 4 %p, i8 0, i32 6, i1 false)
          ret void
        }
        declare void @llvm.memset.p7.i32(ptr addrspace(7), i8, i32, i1)";
    check(
        input,
        |func| expand_memory_intrinsics(func, &WIDE).and_then(|()| lower_buffer_pointers(func, &WIDE)),
        expect![[r#"
            function @f
            b0:
              %0 = param.v5i32 0
              %1 = extract.i32 %0, 0
              %2 = extract.i32 %0, 1
              %3 = extract.i32 %0, 2
              %4 = extract.i32 %0, 3
              %5 = extract.i32 %0, 4
              %6 = build.v4i32 %2, %3, %4, %5
              %7 = add.i32 %1, 0
              buffer_store %6, 0, %7, 0, 0, 0, 0, 0 [space 1 bytes 4 align 4]
              %8 = zext.i160 4
              %9 = extract.i32 %0, 0
              %10 = trunc.i32 %8
              %11 = add.i32 %9, %10
              %12 = insert.v5i32 %0, %11, 0
              %13 = extract.i32 %12, 0
              %14 = extract.i32 %12, 1
              %15 = extract.i32 %12, 2
              %16 = extract.i32 %12, 3
              %17 = extract.i32 %12, 4
              %18 = build.v4i32 %14, %15, %16, %17
              %19 = add.i32 %13, 0
              buffer_store %18, 0, %19, 0, 0, 0, 0, 0 [space 1 bytes 2 align 4]
              return
        "#]],
    );
}
