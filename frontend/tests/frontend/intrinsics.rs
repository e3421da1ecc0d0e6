//! What calls of intrinsics become.

use crate::check;
use expect_test::expect;

#[test]
fn work_item_intrinsics_of_both_families_are_one_operation() {
    check(
        r#"target triple = "r600--"
        define void @f(ptr addrspace(1) %p) {
          %a = call i32 @llvm.r600.read.tidig.y()
          %b = call i32 @llvm.amdgcn.workitem.id.y()
          %c = call i32 @llvm.r600.read.local.size.z()
          %d = call i32 @llvm.AMDGPU.get.image.height.2d(ptr addrspace(1) %p)
          call void @llvm.r600.group.barrier()
          ret void
        }"#,
        expect![[r#"
            function @f
            b0:
              %0 = param.p1 0
              %1 = workitem_id.i32 1
              %2 = workitem_id.i32 1
              %3 = kernarg_pointer.p7
              %4 = ptradd.p7 inbounds %3, 32
              %5 = load.i32 %4 [space 7 bytes 4 align 4 invariant]
              %6 = get_image_attribute.i32 %0, 1
              barrier
              return
        "#]],
    );
}

#[test]
fn overflow_and_reductions_are_expanded() {
    check(
        "define void @f(i8 %a, i8 %b, <3 x float> %v) {
          %pair = call { i8, i1 } @llvm.ssub.with.overflow.i8(i8 %a, i8 %b)
          %sum = call float @llvm.vector.reduce.fadd.v3f32(float -0.0, <3 x float> %v)
          %cube = call float @llvm.powi.f32.i32(float %sum, i32 -3)
          ret void
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.i8 0
              %1 = param.i8 1
              %2 = param.v3f32 2
              %3 = sub.i8 %0, %1
              %4 = slt.i1 %3, %0
              %5 = slt.i1 0, %1
              %6 = xor.i1 %4, %5
              %7 = extract.f32 %2, 0
              %8 = extract.f32 %2, 1
              %9 = extract.f32 %2, 2
              %10 = fadd.f32 -0.0, %7
              %11 = fadd.f32 %10, %8
              %12 = fadd.f32 %11, %9
              %13 = fmul.f32 %12, %12
              %14 = fmul.f32 %12, %13
              %15 = fdiv.f32 1.0, %14
              return
        "#]],
    );
}

#[test]
fn constrained_operations_have_no_fast_math() {
    check(
        r#"define i1 @f(float %x) "unsafe-fp-math"="true" {
          %y = call float @llvm.experimental.constrained.fmul.f32(float %x, float %x, metadata !"round.tonearest", metadata !"fpexcept.strict")
          %c = call i1 @llvm.experimental.constrained.fcmps.f32(float %x, float %y, metadata !"ogt", metadata !"fpexcept.strict")
          ret i1 %c
        }"#,
        expect![[r#"
            function @f
            b0:
              %0 = param.f32 0
              %1 = fmul.f32 %0, %0
              %2 = folt.i1 %1, %0
              return %2
        "#]],
    );
}

#[test]
fn all_forms_of_a_buffer_operation_have_one_layout() {
    check(
        "define amdgpu_ps void @f(<4 x i32> inreg %r, ptr addrspace(8) inreg %p, i32 %i, i32 %o) {
          %a = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %r, i32 %o, i32 4, i32 1)
          call void @llvm.amdgcn.struct.ptr.tbuffer.store.f32(float %a, ptr addrspace(8) %p, i32 %i, i32 %o, i32 0, i32 116, i32 2)
          %b = call i32 @llvm.amdgcn.buffer.atomic.smax.i32(i32 7, <4 x i32> %r, i32 0, i32 %o, i1 true)
          ret void
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.v4i32 0
              %1 = param.p8 1
              %2 = param.i32 2
              %3 = param.i32 3
              %4 = buffer_load.f32 %0, 0, %3, 4, 0, 1, 0 [space 1 bytes 4 align 1]
              %5 = bitcast.v4i32 %1
              typed_buffer_store %5, %2, %3, 0, 1, 2, 116, %4 [space 1 bytes 4 align 1]
              %6 = buffer_atomic.i32 %0, 0, %3, 0, 0, 2, 0, 7 [space 1 bytes 4 align 1]
              return
        "#]],
    );
}

#[test]
fn an_image_intrinsic_with_no_dimension_is_upgraded() {
    check(
        "define amdgpu_ps <4 x float> @f(<8 x i32> inreg %r, <4 x i32> inreg %s, <4 x float> %a) {
          %v = call <4 x float> @llvm.amdgcn.image.sample.l.v4f32.v4f32.v8i32(<4 x float> %a, <8 x i32> %r, <4 x i32> %s, i32 15, i1 0, i1 1, i1 0, i1 0, i1 1)
          ret <4 x float> %v
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.v8i32 0
              %1 = param.v4i32 1
              %2 = param.v4f32 2
              %3 = extract.f32 %2, 0
              %4 = extract.f32 %2, 1
              %5 = extract.f32 %2, 2
              %6 = extract.f32 %2, 3
              %7 = image_read.v4f32 15, %3, %4, %5, %6, %0, %1, false, 0, 1 sample.l.2darray
              return %7
        "#]],
    );
}

#[test]
fn a_status_word_makes_an_image_read_a_tuple() {
    check(
        "define amdgpu_ps i32 @f(<8 x i32> inreg %r, i32 %x) {
          %v = call { <2 x float>, i32 } @llvm.amdgcn.image.load.1d.sl_v2f32i32s.i32(i32 3, i32 %x, <8 x i32> %r, i32 1, i32 0)
          %status = extractvalue { <2 x float>, i32 } %v, 1
          ret i32 %status
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.v8i32 0
              %1 = param.i32 1
              %2 = image_read.tuple 3, %1, %0, 1, 0 load.1d
              %3 = project.v2f32 %2, 0
              %4 = project.i32 %2, 1
              return %4
        "#]],
    );
}
