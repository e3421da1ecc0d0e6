//! Poison, flags, modes, registers, helpers and tolerances.

use crate::check;
use expect_test::expect;

#[test]
fn a_refinement_is_no_equality() {
    check(
        "phase simplify;
         claimed: (shl.i32 a n) = (shl a (and n 31));
         modest: (shl.i32 a n) => (shl a (and n 31));
         backwards: (shl.i32 a (and n 31)) => (shl a n);",
        expect![[r#"
            claimed only refines its pattern, so it needs `=>` in place of `=`
              a: i32 = 0
              n: i32 = -1 (0xffffffff)
              the pattern gives poison
              the result gives  0
            modest holds
            backwards is wrong
              a: i32 = 0
              n: i32 = -1 (0xffffffff)
              the pattern gives 0
              the result gives  poison
        "#]],
    );
}

#[test]
fn a_result_may_not_promise_more() {
    check(
        "phase simplify;
         invents: (sub.i32 a (sub 0 b)) => (add +nuw a b);
         keeps: (mul.i32 a 0x80000000) => (shl +keep a 31);
         keeps_rightly: (mul.i32 a 8) => (shl +keep a 3);",
        expect![[r#"
            invents is wrong
              a: i32 = 1
              b: i32 = -1 (0xffffffff)
              the pattern gives 0
              the result gives  poison
            keeps is wrong
              a: i32 = 1
              the root has the flags nsw
              the pattern gives 0x80000000
              the result gives  poison
            keeps_rightly holds
        "#]],
    );
}

#[test]
fn denormal_modes_are_all_tried() {
    check(
        "phase select;
         always: (fadd.f32 (fmul a b) c) => (v_mad_f32 a b c);
         when_flushing: (fadd.f32 (fmul a b) c) if flush_f32 = (v_mad_f32 a b c);",
        expect![[r#"
            always is wrong
              a: f32 = 4.7224e-41 (0x000083a4)
              b: f32 = 1.0 (0x3f800000)
              c: f32 = 0.0 (0x00000000)
              the pattern gives 4.7224e-41 (0x000083a4)
              the result gives  0.0 (0x00000000)
            when_flushing holds
        "#]],
    );
}

#[test]
fn nans_are_told_from_numbers() {
    check(
        "phase simplify;
         ordered: (xor (folt a:f32 b) true) = (fole b a);
         unordered: (xor (folt a:f32 b) true) = (fule b a);",
        expect![[r#"
            ordered is wrong
              a: f32 = NaN (0x7fc00001)
              b: f32 = 0.0 (0x00000000)
              the pattern gives true
              the result gives  false
            unordered holds
        "#]],
    );
}

#[test]
fn every_type_of_a_pattern_is_tried() {
    check(
        "phase select;
         any_32_bits: (add a b) if width(root) == 32 = (v_add_u32 a b);",
        expect![[r#"
            any_32_bits is wrong
              a: v2i16 = <1, 0>
              b: v2i16 = <-1 (0xffff), 0>
              the pattern gives <0, 0>
              the result gives  <0, 1>
        "#]],
    );
}

#[test]
fn the_upper_half_of_a_short_value_is_garbage() {
    check(
        "phase select;
         trusts_it: (zext.i32 a:i16) = (v_mov_b32 (lo a));
         masks_it: (zext.i32 a:i16) = (v_and_b32 0xffff (lo a));",
        expect![[r#"
            trusts_it is wrong
              a: i16 = 0
              the pattern gives 0
              the result gives  0x048b0000
            masks_it holds
        "#]],
    );
}

#[test]
fn conditions_keep_their_forms() {
    check(
        "phase select;
         minus_one: (xor.i1 a true) = (s_cselect_b32 0 -1 a);
         inactive_lanes: x:i1 => (s_cmp_lg_u64 (mask x) 0);",
        expect![[r#"
            minus_one is wrong
              a: i1 = false
              the pattern gives true
              the result gives  true
            inactive_lanes is wrong
              x: i1 = false
              the pattern gives false
              the result gives  true
        "#]],
    );
}

#[test]
fn helpers_are_expanded() {
    check(
        "phase simplify;
         helper twice;
         by_sum: (twice a) = (add a a);
         right: (mul.i32 a 4) = (twice (twice a));
         wrong: (mul.i32 a 3) = (twice (twice a));",
        expect![[r#"
            by_sum: Unused
            right holds
            wrong is wrong
              a: i32 = 1
              the pattern gives 3
              the result gives  4
        "#]],
    );
}

#[test]
fn a_tolerance_is_measured() {
    check(
        "phase simplify;
         exact: (fdiv.f32 +arcp a 3.0) => (fmul a 0x3eaaaaab);
         near: (fdiv.f32 +arcp a 3.0) => (fmul a 0x3eaaaaab) within 1;
         rough: (sin.f32 a) => (native_cos (fmul a 0.15915494)) within 4294967295;",
        expect![[r#"
            exact is wrong
              a: f32 = -1527908500.0 (0xceb62411)
              the pattern gives -509302820.0 (0xcdf2dac1)
              the result gives  -509302850.0 (0xcdf2dac2)
            near holds
            rough is wrong
              a: f32 = 1.0 (0x3f800000)
              the pattern gives 0.84147096 (0x3f576aa4)
              the result gives  0.54030234 (0x3f0a5141)
        "#]],
    );
}

#[test]
fn guards_that_nothing_meets_and_effects_are_no_proof() {
    check(
        "phase simplify;
         empty: (add.i32 a $c) if c > 5 && c < 3 => a;
         effect: (store p (add a 1)) => (store p a);",
        expect![[r#"
            empty: NeverApplies
            effect: NeedsExecution
        "#]],
    );
}

#[test]
fn types_must_agree() {
    check(
        "phase simplify;
         inside: (add.i64 a b) = (add a (trunc.i32 b));
         outside: (add.i64 a 0) = (trunc.i32 a);",
        expect![[r#"
            inside has a type error: `add` cannot take (i64, i32) and give i64
            outside has a type error: the pattern gives i64, and the result i32
        "#]],
    );
}
