//! The required passes that leave only the types and accesses that a target has.

use crate::{NARROW, WIDE, check};
use expect_test::expect;
use ranchero_passes::legalize::*;

#[test]
fn a_misaligned_copy_goes_in_halves() {
    let input = "
        define void @f(ptr addrspace(3) %p) {
          %x = load float, ptr addrspace(3) %p, align 2
          store float %x, ptr addrspace(3) %p, align 2
          ret void
        }";
    check(
        input,
        |func| split_accesses(func, &WIDE),
        expect![[r#"
        function @f
        b0:
          %0 = param.p3 0
          %1 = load.i16 %0 [space 3 bytes 2 align 2]
          %2 = ptradd.p3 nuw inbounds %0, 2
          %3 = load.i16 %2 [space 3 bytes 2 align 2]
          %4 = zext.i32 %1
          %5 = anyext.i32 %3
          %6 = shl.i32 %5, 16
          %7 = or.i32 disjoint %4, %6
          %8 = trunc.i16 %7
          store %0, %8 [space 3 bytes 2 align 2]
          %9 = lshr.i32 %7, 16
          %10 = trunc.i16 %9
          %11 = ptradd.p3 nuw inbounds %0, 2
          store %11, %10 [space 3 bytes 2 align 2]
          return
    "#]],
    );
}

#[test]
fn pairs_of_halves_stay_packed() {
    let input = "
        define void @f(ptr addrspace(1) %p) {
          %x = load <4 x half>, ptr addrspace(1) %p
          %y = shufflevector <4 x half> %x, <4 x half> poison, <4 x i32> <i32 2, i32 3, i32 0, i32 0>
          %z = fadd <4 x half> %x, %y
          store <4 x half> %z, ptr addrspace(1) %p
          ret void
        }";
    check(
        input,
        |func| split_accesses(func, &WIDE).and_then(|()| scalarize_vectors(func, &WIDE)),
        expect![[r#"
        function @f
        b0:
          %0 = param.p1 0
          %1 = load.v2i32 %0 [space 1 bytes 8 align 8]
          %2 = extract.i32 %1, 0
          %3 = extract.i32 %1, 1
          %4 = bitcast.v2f16 %2
          %5 = bitcast.v2f16 %3
          %6 = fadd.v2f16 %4, %5
          %7 = bitcast.v2f16 %3
          %8 = bitcast.v2f16 %2
          %9 = extract.f16 %8, 0
          %10 = bitcast.v2f16 %2
          %11 = extract.f16 %10, 0
          %12 = build.v2f16 %9, %11
          %13 = fadd.v2f16 %7, %12
          %14 = bitcast.i32 %6
          %15 = bitcast.i32 %13
          %16 = build.v2i32 %14, %15
          store %0, %16 [space 1 bytes 8 align 8]
          return
    "#]],
    );
}

#[test]
fn a_variable_index_selects_a_lane() {
    let input = "
        define i32 @f(i32 %i) {
          %r = extractelement <3 x i32> <i32 5, i32 6, i32 7>, i32 %i
          ret i32 %r
        }";
    check(
        input,
        |func| scalarize_vectors(func, &WIDE),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = eq.i1 %0, 1
          %2 = select.i32 %1, 6, 5
          %3 = eq.i1 %0, 2
          %4 = select.i32 %3, 7, %2
          return %4
    "#]],
    );
}

#[test]
fn narrow_integers_are_extended_only_where_it_matters() {
    let input = "
        define i32 @f(ptr addrspace(1) %p) {
          %x = load i8, ptr addrspace(1) %p
          %sum = add nsw i8 %x, 1
          %q = sdiv i8 %sum, %x
          %r = zext i8 %q to i32
          ret i32 %r
        }";
    check(
        input,
        |func| promote_integers(func, &WIDE),
        expect![[r#"
        function @f
        b0:
          %0 = param.p1 0
          %1 = load.i32 %0 [space 1 bytes 1 align 1 sign_extend]
          %2 = add.i32 %1, 1
          %3 = sbfe.i32 %2, 0, 8
          %4 = sdiv.i32 %3, %1
          %5 = and.i32 %4, 255
          return %5
    "#]],
    );
}

#[test]
fn a_wide_minimum_compares_limbs() {
    let input = "
        define i32 @f(i32 %a, i32 %b) {
          %x = sext i32 %a to i64
          %y = zext i32 %b to i64
          %sum = add i64 %x, %y
          %least = call i64 @llvm.smin.i64(i64 %sum, i64 9)
          %r = trunc i64 %least to i32
          ret i32 %r
        }
        declare i64 @llvm.smin.i64(i64, i64)";
    check(
        input,
        |func| {
            expand_wide_arithmetic(func, &NARROW)?;
            split_integers(func, &NARROW)?;
            verify_legal(func, &NARROW)
        },
        expect![[r#"
            function @f
            b0:
              %0 = param.i32 0
              %1 = param.i32 1
              %2 = ashr.i32 %0, 31
              %3 = add.i32 %0, %1
              %4 = ult.i1 %3, %0
              %5 = zext.i32 %4
              %6 = add.i32 %2, %5
              %7 = ult.i1 %3, 9
              %8 = slt.i1 %6, 0
              %9 = eq.i1 %6, 0
              %10 = select.i1 %9, %7, %8
              %11 = select.i32 %10, %3, 9
              return %11
        "#]],
    );
}

#[test]
fn the_verifier_refuses_a_byte_sum() {
    let input = "
        define i8 @f(i8 %a) {
          %r = add i8 %a, 1
          ret i8 %r
        }";
    check(
        input,
        |func| verify_legal(func, &WIDE),
        expect!["a type is not legal for this operation: %1 = add.i8 %0, 1"],
    );
}
