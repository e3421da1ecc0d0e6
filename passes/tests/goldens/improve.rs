//! The optional passes over memory and control flow.

use crate::{WIDE, check, infallible};
use expect_test::expect;
use ranchero_ir::{Function, Result};
use ranchero_passes::analysis::divergence::Source;
use ranchero_passes::improve::*;
use ranchero_passes::kernarg_layout::{KernargAbi, KernargLayout};
use ranchero_passes::legalize::{lower_kernel_arguments, lower_pointers, promote_integers};

fn share_bases(func: &mut Function) -> Result<()> {
    describe_accesses(func);
    lower_pointers(func)?;
    promote_integers(func, &WIDE)?;
    share_address_bases(func, &WIDE);
    Ok(())
}

fn merge(func: &mut Function) -> Result<()> {
    share_bases(func)?;
    func.remove_dead_code();
    gather_argument_loads(func);
    merge_accesses(func, &WIDE, MergeLimits { scalar_loads: Some(|_, _| Source::Operands), has_local_pairs: true });
    Ok(())
}

#[test]
fn a_slot_becomes_a_phi_through_a_flat_pointer() {
    let input = "
        define i32 @f(i1 %c) {
          %slot = alloca i32, addrspace(5)
          %flat = addrspacecast ptr addrspace(5) %slot to ptr
          store i32 1, ptr %flat
          br i1 %c, label %then, label %end
        then:
          store i32 2, ptr %flat
          br label %end
        end:
          %r = load i32, ptr %flat
          ret i32 %r
        }";
    check(
        input,
        |func| promote_stack_slots(func, 0),
        expect![[r#"
        function @f
        b0:
          %0 = param.i1 0
          branch %0 -> b1, b2
        b1:
          jump -> b2
        b2: from b0, b1
          %1 = phi.i32 1, 2
          return %1
    "#]],
    );
}

#[test]
fn a_slot_read_in_other_sizes_is_cut_into_cells() {
    let input = "
        define i16 @f(i64 %x) {
          %slot = alloca i64, addrspace(5)
          store i64 %x, ptr addrspace(5) %slot
          %p = getelementptr i8, ptr addrspace(5) %slot, i32 6
          %r = load i16, ptr addrspace(5) %p
          ret i16 %r
        }";
    check(
        input,
        |func| promote_stack_slots(func, 0),
        expect![[r#"
        function @f
        b0:
          %0 = param.i64 0
          %1 = high.i32 %0
          %2 = lshr.i32 %1, 16
          %3 = trunc.i16 %2
          return %3
    "#]],
    );
}

#[test]
fn an_indexed_array_becomes_a_vector() {
    let input = "
        define i32 @f(i32 %i) {
          %slot = alloca [4 x i32], addrspace(5)
          store i32 9, ptr addrspace(5) %slot
          %p = getelementptr i32, ptr addrspace(5) %slot, i32 %i
          %r = load i32, ptr addrspace(5) %p
          ret i32 %r
        }";
    check(
        input,
        |func| promote_stack_slots(func, 4),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = insert.v4i32 undef, 9, 0
          %2 = shl.i32 %0, 2
          %3 = ptradd.p5 0, %2
          %4 = bitcast.i32 %3
          %5 = lshr.i32 %4, 2
          %6 = extract.i32 %1, %5
          return %6
    "#]],
    );
}

#[test]
fn a_slot_whose_address_escapes_stays() {
    let input = "
        define i32 @f(ptr addrspace(1) %out) {
          %slot = alloca i32, addrspace(5)
          store ptr addrspace(5) %slot, ptr addrspace(1) %out
          %r = load i32, ptr addrspace(5) %slot
          ret i32 %r
        }";
    check(
        input,
        |func| promote_stack_slots(func, 4),
        expect![[r#"
        function @f
        b0:
          %0 = param.p1 0
          %1 = stack_address.p5 slot0 of 4 bytes
          store %0, %1 [space 1 bytes 4 align 4]
          %2 = load.i32 %1 [space 5 bytes 4 align 4]
          return %2
    "#]],
    );
}

#[test]
fn an_address_space_is_followed_round_a_loop() {
    let input = "
        define void @f(ptr addrspace(3) %start, i1 %c) {
        entry:
          %flat = addrspacecast ptr addrspace(3) %start to ptr
          br label %loop
        loop:
          %p = phi ptr [%flat, %entry], [%next, %loop]
          store i32 0, ptr %p
          %next = getelementptr i8, ptr %p, i64 4
          br i1 %c, label %loop, label %end
        end:
          ret void
        }";
    check(
        input,
        infer_address_spaces,
        expect![[r#"
        function @f
        b0:
          %0 = param.p3 0
          %1 = param.i1 1
          jump -> b1
        b1: from b0, b1
          %2 = phi.p3 %0, %3
          store %2, 0 [space 3 bytes 4 align 4]
          %3 = ptradd.p3 %2, 4
          branch %1 -> b1, b2
        b2:
          return
    "#]],
    );
}

#[test]
fn a_later_store_in_the_loop_clobbers_a_load() {
    let input = "
        define amdgpu_kernel void @f(ptr addrspace(1) %a, ptr addrspace(1) noalias %b, i1 %c) {
          %first = load i32, ptr addrspace(1) %a
          br label %loop
        loop:
          %again = load i32, ptr addrspace(1) %a
          %apart = load i32, ptr addrspace(1) %b
          %x = add i32 %first, %again
          %y = add i32 %x, %apart
          store i32 %y, ptr addrspace(1) %a
          br i1 %c, label %loop, label %end
        end:
          ret void
        }";
    check(
        input,
        infallible(describe_accesses),
        expect![[r#"
        function @f
        b0:
          %0 = param.p1 0
          %1 = param.p1 1
          %2 = param.i1 2
          %3 = load.i32 %0 [space 1 bytes 4 align 4 unclobbered]
          jump -> b1
        b1:
          %4 = load.i32 %0 [space 1 bytes 4 align 4]
          %5 = load.i32 %1 [space 1 bytes 4 align 4 unclobbered]
          %6 = add.i32 %3, %4
          %7 = add.i32 %6, %5
          store %0, %7 [space 1 bytes 4 align 4]
          branch %2 -> b1, b2
        b2:
          return
    "#]],
    );
}

#[test]
fn only_an_index_that_cannot_wrap_shares_a_base() {
    let input = "
        define void @f(ptr addrspace(1) %a, i32 %i) {
          %j = add nsw i32 %i, 3
          %p = getelementptr i32, ptr addrspace(1) %a, i32 %j
          store i32 0, ptr addrspace(1) %p
          %q = getelementptr i32, ptr addrspace(1) %a, i32 %i
          store i32 1, ptr addrspace(1) %q
          %k = add i32 %i, 1
          %r = getelementptr i32, ptr addrspace(1) %a, i32 %k
          store i32 2, ptr addrspace(1) %r
          ret void
        }";
    check(
        input,
        share_bases,
        expect![[r#"
        function @f
        b0:
          %0 = param.i64 0
          %1 = param.i32 1
          %2 = sext.i64 %1
          %3 = mul.i64 %2, 4
          %4 = add.i64 %0, %3
          %5 = add.i64 %4, 12
          store %5, 0 [space 1 bytes 4 align 4]
          store %4, 1 [space 1 bytes 4 align 4]
          %6 = add.i32 %1, 1
          %7 = sext.i64 %6
          %8 = shl.i64 %7, 2
          %9 = add.i64 %0, %8
          store %9, 2 [space 1 bytes 4 align 4]
          return
    "#]],
    );
}

#[test]
fn a_load_does_not_rise_above_a_store_that_may_alias() {
    let input = "
        define void @f(ptr addrspace(1) %a, ptr addrspace(1) %b) {
          %p = getelementptr i32, ptr addrspace(1) %a, i64 1
          %q = getelementptr i32, ptr addrspace(1) %a, i64 2
          %x = load i32, ptr addrspace(1) %a
          %y = load i32, ptr addrspace(1) %p
          %sum = add i32 %x, %y
          store i32 %sum, ptr addrspace(1) %b
          %z = load i32, ptr addrspace(1) %q
          store i32 %z, ptr addrspace(1) %a
          ret void
        }";
    check(
        input,
        merge,
        expect![[r#"
            function @f
            b0:
              %0 = param.i64 0
              %1 = param.i64 1
              %2 = load.v2i32 %0 [space 1 bytes 8 align 4]
              %3 = extract.i32 %2, 0
              %4 = extract.i32 %2, 1
              %5 = add.i32 %3, %4
              store %1, %5 [space 1 bytes 4 align 4]
              %6 = add.i64 nuw inbounds %0, 8
              %7 = load.i32 %6 [space 1 bytes 4 align 4]
              store %0, %7 [space 1 bytes 4 align 4]
              return
        "#]],
    );
}

#[test]
fn local_accesses_pair_up() {
    let input = "
        define void @f(ptr addrspace(3) %a) {
          %p = getelementptr i32, ptr addrspace(3) %a, i32 9
          %x = load i32, ptr addrspace(3) %a
          %y = load i32, ptr addrspace(3) %p
          store i32 %y, ptr addrspace(3) %a
          store i32 %x, ptr addrspace(3) %p
          ret void
        }";
    check(
        input,
        merge,
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = load_pair.v2i32 %0, 0, 36 [space 3 bytes 4 align 4]
          %2 = extract.i32 %1, 0
          %3 = extract.i32 %1, 1
          store_pair %0, %3, %2, 0, 36 [space 3 bytes 4 align 4]
          return
    "#]],
    );
}

#[test]
fn arguments_share_one_scalar_load_across_a_gap() {
    let input = "
        define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %unused, i16 %x) {
          store i16 %x, ptr addrspace(1) %out
          ret void
        }";
    check(
        input,
        |func| {
            lower_kernel_arguments(func, &KernargLayout::new(&func.signature.params, KernargAbi::AMDHSA), &WIDE)?;
            merge(func)
        },
        expect![[r#"
            function @f
            b0:
              %0 = kernarg_pointer.i64
              %1 = load.v4i32 %0 [space 4 bytes 16 align 4 invariant]
              %2 = extract.i32 %1, 0
              %3 = extract.i32 %1, 1
              %4 = extract.i32 %1, 3
              %5 = pair.i64 %2, %3
              store %5, %4 [space 1 bytes 2 align 2]
              return
        "#]],
    );
}

#[test]
fn a_short_conditional_becomes_a_select() {
    let input = "
        define i32 @f(i1 %c, i32 %x) {
        entry:
          br i1 true, label %head, label %end
        head:
          br i1 %c, label %then, label %end
        then:
          %y = add i32 %x, 1
          br label %end
        end:
          %r = phi i32 [0, %entry], [%x, %head], [%y, %then]
          ret i32 %r
        }";
    check(
        input,
        infallible(|func| simplify_control_flow(func, Speculation { instructions: 2, selects: 1 })),
        expect![[r#"
            function @f
            b0:
              %0 = param.i1 0
              %1 = param.i32 1
              %2 = add.i32 %1, 1
              %3 = select.i32 %0, %2, %1
              return %3
        "#]],
    );
}

#[test]
fn narrow_stores_are_packed_past_a_volatile_access_of_other_memory() {
    let input = "
        define void @f(ptr addrspace(1) %a, ptr addrspace(3) %b) {
          store i16 1, ptr addrspace(1) %a, align 4
          %x = load volatile i16, ptr addrspace(3) %b
          %p = getelementptr i8, ptr addrspace(1) %a, i64 2
          store i16 %x, ptr addrspace(1) %p
          ret void
        }";
    check(
        input,
        merge,
        expect![[r#"
        function @f
        b0:
          %0 = param.i64 0
          %1 = param.i32 1
          %2 = load.i32 %1 [space 3 bytes 2 align 2 volatile]
          %3 = and.i32 1, 65535
          %4 = shl.i32 %2, 16
          %5 = or.i32 disjoint %3, %4
          store %0, %5 [space 1 bytes 4 align 4]
          return
    "#]],
    );
}
