//! The optional passes over arithmetic and its place.

use crate::{WIDE, check, infallible};
use expect_test::expect;
use ranchero_ir::{Function, Op, Result, Value};
use ranchero_passes::analysis::divergence::{Divergence, Source};
use ranchero_passes::analysis::pressure::Registers;
use ranchero_passes::improve::*;
use ranchero_passes::legalize::{lower_pointers, promote_integers, split_divergent_loads};

/// Runs the pass on the Legal form, where the parameters differ between lanes.
fn legal(pass: impl FnOnce(&mut Function, &Divergence)) -> impl FnOnce(&mut Function) -> Result<()> {
    |func| {
        lower_pointers(func)?;
        promote_integers(func, &WIDE)?;
        let sources = |func: &Function, value: Value| match func[value].op {
            Op::PARAM => Source::Divergent("a parameter"),
            _ => Source::Operands,
        };
        let divergence = Divergence::new(func, sources);
        pass(func, &divergence);
        Ok(())
    }
}

#[test]
fn copies_of_an_input_need_no_phi() {
    let input = "
        define i32 @f(i1 %c) {
          br i1 %c, label %a, label %b
        a:
          %x = call i32 @llvm.amdgcn.workitem.id.x()
          br label %end
        b:
          %y = call i32 @llvm.amdgcn.workitem.id.x()
          br label %end
        end:
          %r = phi i32 [%x, %a], [%y, %b]
          ret i32 %r
        }
        declare i32 @llvm.amdgcn.workitem.id.x()";
    check(
        input,
        infallible(unify_inputs),
        expect![[r#"
        function @f
        b0:
          %0 = param.i1 0
          %1 = workitem_id.i32 0
          branch %0 -> b1, b2
        b1:
          jump -> b3
        b2:
          jump -> b3
        b3:
          return %1
    "#]],
    );
}

#[test]
fn the_next_row_is_one_stride_further() {
    let input = "
        define i32 @f(i32 %i, i32 %stride, i32 %column) {
          %a = mul nsw i32 %i, %stride
          %first = add nsw i32 %a, %column
          %j = add i32 %i, 1
          %b = mul nsw i32 %j, %stride
          %second = add nsw i32 %b, %column
          %r = xor i32 %first, %second
          ret i32 %r
        }";
    check(
        input,
        chain_products,
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = param.i32 1
          %2 = param.i32 2
          %3 = mul.i32 %0, %1
          %4 = add.i32 %3, %2
          %5 = mul.i32 %1, 1
          %6 = add.i32 %4, %5
          %7 = xor.i32 %4, %6
          return %7
    "#]],
    );
}

#[test]
fn a_counter_whose_upper_half_is_unused_is_narrowed() {
    let input = "
        define i32 @f(i64 %start, i1 %c) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [%start, %entry], [%next, %loop]
          %next = add nuw i64 %i, 3
          br i1 %c, label %loop, label %end
        end:
          %r = trunc nuw i64 %next to i32
          ret i32 %r
        }";
    check(
        input,
        narrow_arithmetic,
        expect![[r#"
        function @f
        b0:
          %0 = param.i64 0
          %1 = param.i1 1
          %2 = trunc.i32 %0
          jump -> b1
        b1: from b0, b1
          %3 = phi.i32 %2, %4
          %4 = add.i32 %3, 3
          branch %1 -> b1, b2
        b2:
          return %4
    "#]],
    );
}

#[test]
fn a_short_product_breaks_its_users_promises() {
    let input = "
        define i32 @f(i32 %a, i32 %b) {
          %p = mul i32 %a, %b
          %s = add nuw i32 %p, 1
          %r = and i32 %s, 255
          ret i32 %r
        }";
    check(
        input,
        legal(shorten_products),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = param.i32 1
          %2 = umul24.i32 %0, %1
          %3 = add.i32 %2, 1
          %4 = and.i32 %3, 255
          return %4
    "#]],
    );
}

#[test]
fn small_operands_divide_in_32_bits() {
    let input = "
        define i64 @f(i64 %a, i64 %b) {
          %r = sdiv i64 %a, %b
          ret i64 %r
        }";
    check(
        input,
        bypass_long_division,
        expect![[r#"
        function @f
        b0:
          %0 = param.i64 0
          %1 = param.i64 1
          %2 = high.i32 %0
          %3 = high.i32 %1
          %4 = or.i32 %2, %3
          %5 = eq.i1 %4, 0
          %6 = trunc.i32 %0
          %7 = trunc.i32 %1
          branch %5 -> b1, b2
        b1:
          %8 = udiv.i32 %6, %7
          %9 = zext.i64 %8
          jump -> b3
        b2:
          %10 = sdiv.i64 %0, %1
          jump -> b3
        b3: from b1, b2
          %11 = phi.i64 %9, %10
          return %11
    "#]],
    );
}

#[test]
fn an_address_steps_with_its_loop() {
    let input = "
        define void @f(ptr addrspace(1) %a, i32 %stride, i1 %c) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %index = mul nsw i32 %i, %stride
          %p = getelementptr i8, ptr addrspace(1) %a, i32 %index
          store i32 0, ptr addrspace(1) %p
          %next = add nsw i32 %i, 1
          br i1 %c, label %loop, label %end
        end:
          ret void
        }";
    check(
        input,
        legal(|func, _| step_addresses(func, None)),
        expect![[r#"
        function @f
        b0:
          %0 = param.i64 0
          %1 = param.i32 1
          %2 = param.i1 2
          %3 = mul.i32 nsw 0, %1
          %4 = sext.i64 %3
          %5 = add.i64 %0, %4
          %6 = sext.i64 %1
          %7 = mul.i64 1, %6
          %8 = add.i64 0, %7
          jump -> b1
        b1: from b0, b1
          %9 = phi.i64 %5, %10
          store %9, 0 [space 1 bytes 4 align 4]
          %10 = add.i64 %9, %8
          branch %2 -> b1, b2
        b2:
          return
    "#]],
    );
}

#[test]
fn an_invariant_leaves_its_loop_but_an_offset_stays() {
    let input = "
        define void @f(ptr addrspace(3) %a, i32 %x, i1 %c) {
        entry:
          br label %loop
        loop:
          %square = mul i32 %x, %x
          %p = getelementptr i8, ptr addrspace(3) %a, i32 8
          store i32 %square, ptr addrspace(3) %p
          br i1 %c, label %loop, label %end
        end:
          ret void
        }";
    check(
        input,
        legal(|func, lanes| hoist_invariants(func, &lanes.loops, &|_| false, Registers { scalar: 8, vector: 8 })),
        expect![[r#"
            function @f
            b0:
              %0 = param.i32 0
              %1 = param.i32 1
              %2 = param.i1 2
              %3 = mul.i32 %1, %1
              jump -> b1
            b1:
              %4 = add.i32 %0, 8
              store %4, %3 [space 3 bytes 4 align 4]
              branch %2 -> b1, b2
            b2:
              return
        "#]],
    );
}

#[test]
fn a_value_sinks_unless_it_would_keep_two_alive() {
    let input = "
        define i32 @f(i32 %a, i32 %b, i32 %d, i1 %c) {
          %one = mul i32 %a, 3
          %two = mul i32 %b, %d
          br i1 %c, label %use, label %other
        use:
          %r = add i32 %one, %two
          ret i32 %r
        other:
          ret i32 0
        }";
    check(
        input,
        legal(|func, lanes| sink_to_uses(func, &lanes.loops, &|_| false, 0)),
        expect![[r#"
        function @f
        b0:
          %0 = param.i32 0
          %1 = param.i32 1
          %2 = param.i32 2
          %3 = param.i1 3
          %4 = mul.i32 %1, %2
          branch %3 -> b1, b2
        b1:
          %5 = mul.i32 %0, 3
          %6 = add.i32 %5, %4
          return %6
        b2:
          return 0
    "#]],
    );
}

#[test]
fn a_wide_load_at_a_divergent_address_is_cut_up() {
    let input = "
        define i32 @f(ptr addrspace(4) %p) {
          %all = load <8 x i32>, ptr addrspace(4) %p
          %r = extractelement <8 x i32> %all, i32 5
          ret i32 %r
        }";
    check(
        input,
        legal(|func, lanes| split_divergent_loads(func, lanes).unwrap()),
        expect![[r#"
        function @f
        b0:
          %0 = param.i64 0
          %1 = load.v4i32 %0 [space 4 bytes 16 align 32]
          %2 = extract.i32 %1, 0
          %3 = extract.i32 %1, 1
          %4 = extract.i32 %1, 2
          %5 = extract.i32 %1, 3
          %6 = add.i64 nuw inbounds %0, 16
          %7 = load.v4i32 %6 [space 4 bytes 16 align 16]
          %8 = extract.i32 %7, 0
          %9 = extract.i32 %7, 1
          %10 = extract.i32 %7, 2
          %11 = extract.i32 %7, 3
          %12 = build.v8i32 %2, %3, %4, %5, %8, %9, %10, %11
          %13 = extract.i32 %12, 5
          return %13
    "#]],
    );
}
