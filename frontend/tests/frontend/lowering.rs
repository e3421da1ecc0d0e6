//! What instructions, constants and old forms of the IR become.

use crate::check;
use expect_test::expect;
use ranchero_frontend::read_functions;
use ranchero_ir::{Access, AccessFlags, AddressSpace};

#[test]
fn arithmetic_keeps_its_flags() {
    check(
        r#"define float @f(i32 %a, float %x) "no-nans-fp-math"="true" {
          %b = add nuw nsw i32 %a, -1
          %c = icmp samesign ugt i32 %b, 7
          %y = fdiv contract float %x, 2.5, !fpmath !0
          %z = select i1 %c, float %y, float 0x7FF4000000000000
          ret float %z
        }
        !0 = !{float 2.5}"#,
        expect![[r#"
            function @f
            b0:
              %0 = param.i32 0
              %1 = param.f32 1
              %2 = add.i32 nuw nsw %0, -1
              %3 = ult.i1 7, %2
              %4 = fdiv.f32 nnan contract ulp1 ulp25 %1, 2.5
              %5 = select.f32 nnan %3, %4, NaN
              return %5
        "#]],
    );
}

#[test]
fn unnamed_values_and_blocks_take_the_next_number() {
    check(
        "define i32 @f(i32, i32) { add i32 %0, %1 br label %4 mul i32 %3, %3 ret i32 %5 }",
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = param.i32 1
          %2 = add.i32 %0, %1
          jump -> b1
        b1:
          %3 = mul.i32 %2, %2
          return %3
    "#]],
    );
}

#[test]
fn addresses_are_sums_in_the_order_of_their_indices() {
    check(
        "%S = type { i8, [4 x <3 x float>], i64 }
        define ptr addrspace(1) @f(ptr addrspace(1) %p, i32 %i, i64 %j) {
          %q = getelementptr inbounds %S, ptr addrspace(1) %p, i32 %i, i32 1, i64 %j, i64 2
          ret ptr addrspace(1) %q
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.p1 0
              %1 = param.i32 1
              %2 = param.i64 2
              %3 = sext.i64 %1
              %4 = mul.i64 nsw %3, 96
              %5 = ptradd.p1 inbounds %0, %4
              %6 = ptradd.p1 inbounds %5, 16
              %7 = shl.i64 nsw %2, 4
              %8 = ptradd.p1 inbounds %6, %7
              %9 = ptradd.p1 inbounds %8, 8
              return %9
        "#]],
    );
}

#[test]
fn a_vector_index_makes_a_vector_of_addresses() {
    check(
        "define <2 x ptr addrspace(3)> @f(ptr addrspace(3) %p, <2 x i16> %i) {
          %q = getelementptr i32, ptr addrspace(3) %p, <2 x i16> %i
          ret <2 x ptr addrspace(3)> %q
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.p3 0
              %1 = param.v2i16 1
              %2 = build.v2p3 %0, %0
              %3 = sext.v2i32 %1
              %4 = build.v2i32 2, 2
              %5 = shl.v2i32 %3, %4
              %6 = ptradd.v2p3 %2, %5
              return %6
        "#]],
    );
}

#[test]
fn aggregates_are_their_parts() {
    check(
        "define { i32, [2 x half] } @f(ptr %p, i1 %c) {
          %a = load { i32, [2 x half] }, ptr %p, align 8
          %b = insertvalue { i32, [2 x half] } %a, half 0xH3C00, 1, 0
          %r = select i1 %c, { i32, [2 x half] } %b, { i32, [2 x half] } zeroinitializer
          %pair = cmpxchg ptr %p, i32 0, i32 1 syncscope(\"agent-one-as\") release acquire
          %stored = extractvalue { i32, i1 } %pair, 1
          store i1 %stored, ptr %p
          ret { i32, [2 x half] } %r
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.p0 0
              %1 = param.i1 1
              %2 = load.i32 %0 [space 0 bytes 4 align 8]
              %3 = ptradd.p0 inbounds %0, 4
              %4 = load.f16 %3 [space 0 bytes 2 align 4]
              %5 = ptradd.p0 inbounds %0, 6
              %6 = load.f16 %5 [space 0 bytes 2 align 2]
              %7 = select.i32 %1, %2, 0
              %8 = select.f16 %1, 1.0, 0.0
              %9 = select.f16 %1, %6, 0.0
              %10 = cmpxchg.i32 %0, 0, 1 [space 0 bytes 4 align 4 acquirerelease agent one_address_space]
              %11 = eq.i1 %10, 0
              store %0, %11 [space 0 bytes 1 align 1]
              return %7, %8, %9
        "#]],
    );
}

#[test]
fn wide_and_vector_constants_are_instructions() {
    check(
        "@g = addrspace(1) global [4 x i32] zeroinitializer
        define void @f(ptr %p) {
          store i128 -2, ptr %p
          store i96 36893488147419103233, ptr %p
          store <2 x i8> splat (i8 3), ptr %p
          store i64 ptrtoint (ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @g, i64 2) to i64), ptr %p
          ret void
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.p0 0
              %1 = sext.i128 -2
              store %0, %1 [space 0 bytes 16 align 8]
              %2 = zext.i96 1
              %3 = zext.i96 2
              %4 = shl.i96 %3, 64
              %5 = or.i96 %2, %4
              store %0, %5 [space 0 bytes 12 align 8]
              %6 = build.v2i8 3, 3
              store %0, %6 [space 0 bytes 2 align 2]
              %7 = symbol.p1 @g
              %8 = ptradd.p1 %7, 8
              %9 = bitcast.i64 %8
              store %0, %9 [space 0 bytes 8 align 8]
              return
        "#]],
    );
}

#[test]
fn blocks_are_ordered_and_unreachable_ones_dropped() {
    check(
        "define <2 x i32> @f(i32 %n) {
        entry:
          br label %choose
        done:
          %r = phi <2 x i32> [ <i32 1, i32 2>, %choose ], [ %loop, %dead ], [ <i32 1, i32 2>, %choose ]
          ret <2 x i32> %r
        dead:
          %loop = add <2 x i32> %loop, %v
          br label %done
        other:
          %v = insertelement <2 x i32> poison, i32 %m, i64 0
          br i1 true, label %done2, label %done2
        done2:
          unreachable
        choose:
          %m = add i32 %n, 1
          switch i32 %n, label %other [ i32 0, label %done  i32 1, label %done ]
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.i32 0
              jump -> b1
            b1:
              %1 = add.i32 %0, 1
              %2 = build.v2i32 1, 2
              switch %0, 0, 1 -> b2, b4, b4
            b2:
              %3 = insert.v2i32 undef, %1, 0
              jump -> b3
            b3:
              unreachable
            b4: from b1
              %4 = phi.v2i32 %2
              return %4
        "#]],
    );
}

#[test]
fn typed_pointers_are_read_as_opaque_ones() {
    check(
        "%pair = type { i32, %pair addrspace(1)* }
        declare void @g(i8*)
        define void @f(%pair addrspace(1)* %p, void (i32)* %callee) {
          %q = getelementptr %pair, %pair addrspace(1)* %p, i64 0, i32 1
          %r = bitcast %pair addrspace(1)* addrspace(1)* %q to i32 addrspace(1)*
          %v = load i32, i32 addrspace(1)* %r
          call void %callee(i32 %v)
          call void bitcast (void (i8*)* @g to void (i32*)*)(i32* null)
          ret void
        }",
        expect![[r#"
            function @f
            b0:
              %0 = param.p1 0
              %1 = param.p0 1
              %2 = ptradd.p1 %0, 8
              %3 = load.i32 %2 [space 1 bytes 4 align 4]
              %4 = call.tuple %1, %3
              %5 = symbol.p0 @g
              %6 = call.tuple %5, 0
              return
        "#]],
    );
}

#[test]
fn the_address_spaces_of_llvm_6_are_renumbered() {
    check(
        r#"target datalayout = "e-p:32:32-p1:64:64-p2:64:64-p3:32:32-p4:64:64-p5:32:32-n32:64"
        define void @f(i32 addrspace(2)* %constant, i32 addrspace(4)* %flat) {
          %private = alloca i32
          %v = load i32, i32 addrspace(2)* %constant
          store i32 %v, i32* %private
          store i32 %v, i32 addrspace(4)* %flat
          ret void
        }"#,
        expect![[r#"
            function @f
            b0:
              %0 = param.p4 0
              %1 = param.p0 1
              %2 = stack_address.p5 slot0 of 4 bytes
              %3 = load.i32 %0 [space 4 bytes 4 align 4]
              store %2, %3 [space 5 bytes 4 align 4]
              store %1, %3 [space 0 bytes 4 align 4]
              return
        "#]],
    );
}

#[test]
fn debug_information_is_skipped() {
    check(
        r#"define i32 @f(i32 %a) !dbg !1 {
            #dbg_value(i32 %a, !2, !DIExpression(DW_OP_constu, 1), !3)
          call void @llvm.dbg.value(metadata i32 %a, metadata !2, metadata !DIExpression()), !dbg !3
          ret i32 %a, !dbg !3
        }
        declare void @llvm.dbg.value(metadata, metadata, metadata)
        !1 = distinct !DISubprogram(name: "f)}", flags: DIFlagPrototyped | DIFlagAllCallsDescribed, retainedNodes: !{!2})
        !2 = !DILocalVariable(name: "a", scope: !1)
        !3 = !DILocation(line: 1, scope: !1)"#,
        expect![[r#"
            function @f
            b0:
              %0 = param.i32 0
              return %0
        "#]],
    );
}

fn accesses(text: &str) -> Vec<Access> {
    read_functions(text, None).unwrap().1[0].accesses.values().copied().collect()
}

#[test]
fn types_overlap_only_with_their_ancestors_and_other_roots() {
    let [int, float, char, foreign] = accesses(
        r#"define void @f(ptr %p) {
          store i32 0, ptr %p, !tbaa !10
          store i32 0, ptr %p, !tbaa !11
          store i32 0, ptr %p, !tbaa !12
          store i32 0, ptr %p, !tbaa !13
          ret void
        }
        !0 = !{!"root"} !1 = !{!"char", !0, i64 0} !2 = !{!"int", !1, i64 0} !3 = !{!"float", !1, i64 0}
        !4 = !{!"other root"} !5 = !{!"long", !4, i64 0}
        !10 = !{!2, !2, i64 0} !11 = !{!3, !3, i64 0} !12 = !{!1, !1, i64 0} !13 = !{!5, !5, i64 0}"#,
    )[..] else {
        panic!("there are four accesses")
    };
    assert_eq!(int.types & float.types, 0);
    assert!([char, foreign].iter().all(|wide| wide.types & int.types != 0 && wide.types & float.types != 0));
}

#[test]
fn one_excluded_scope_of_two_in_a_domain_proves_nothing() {
    let [alone, both, excluding] = accesses(
        "define void @f(ptr %p) {
          store i32 0, ptr %p, !alias.scope !3
          store i32 0, ptr %p, !alias.scope !4
          store i32 0, ptr %p, !noalias !3
          ret void
        }
        !0 = distinct !{!0} !1 = distinct !{!1, !0} !2 = distinct !{!2, !0} !3 = !{!1} !4 = !{!1, !2}",
    )[..] else {
        panic!("there are three accesses")
    };
    assert_ne!(alone.scopes & excluding.excluded_scopes, 0);
    assert_eq!(both.scopes & excluding.excluded_scopes, 0);
}

#[test]
fn hints_reach_the_access() {
    let found = accesses(
        r#"define void @f(ptr addrspace(1) %p) {
          %v = load volatile i32, ptr addrspace(1) %p, !invariant.load !0, !amdgpu.noclobber !0, !nontemporal !{i32 1}
          fence syncscope("workgroup") release, !mmra !1
          fence acquire
          ret void
        }
        !0 = !{} !1 = !{!"amdgpu-synchronize-as", !"local"}"#,
    );
    let hints = AccessFlags::VOLATILE | AccessFlags::INVARIANT | AccessFlags::UNCLOBBERED | AccessFlags::NONTEMPORAL;
    assert_eq!((found[0].flags, found[1].space, found[2].space), (hints, AddressSpace::LOCAL, AddressSpace::FLAT));
}
