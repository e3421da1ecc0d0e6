//! Folds that other compilers have got wrong, each beside its right form.

use crate::check;
use expect_test::expect;

#[test]
fn adding_zero_loses_a_sign() {
    check(
        "phase simplify;
         wrong: (fadd.f32 a 0.0) if canonical(a) => a;
         right: (fadd.f32 +nsz a 0.0) if canonical(a) => a;",
        expect![[r#"
            wrong is wrong
              a: f32 = -0.0 (0x80000000)
              the pattern gives 0.0 (0x00000000)
              the result gives  -0.0 (0x80000000)
            right holds
        "#]],
    );
}

#[test]
fn fusing_needs_contract() {
    check(
        "phase select;
         wrong: (fadd.f32 (fmul a b) c) => (v_fma_f32 a b c);
         half_right: (fadd.f32 +contract (fmul a b) c) => (v_fma_f32 a b c);
         right: (fadd.f32 +contract (fmul +contract a b) c) => (v_fma_f32 a b c);",
        expect![[r#"
            wrong is wrong
              a: f32 = 3.0000002 (0x40400001)
              b: f32 = -2.7368424e-14 (0xa8f6834a)
              c: f32 = -2.7368422e-14 (0xa8f68349)
              the pattern gives -1.09473696e-13 (0xa9f6834a)
              the result gives  -1.094737e-13 (0xa9f6834b)
            half_right is wrong
              a: f32 = 3.0000002 (0x40400001)
              b: f32 = -2.7368424e-14 (0xa8f6834a)
              c: f32 = -2.7368422e-14 (0xa8f68349)
              the pattern gives -1.09473696e-13 (0xa9f6834a)
              the result gives  -1.094737e-13 (0xa9f6834b)
            right holds
        "#]],
    );
}

#[test]
fn a_negation_cannot_enter_a_sum() {
    check(
        "phase simplify;
         wrong: (fneg.f32 (fadd a b)) => (fadd (fneg a) (fneg b));
         right: (fneg.f32 (fadd +nsz a b)) => (fadd (fneg a) (fneg b));",
        expect![[r#"
            wrong is wrong
              a: f32 = 0.0 (0x00000000)
              b: f32 = -0.0 (0x80000000)
              the pattern gives -0.0 (0x80000000)
              the result gives  0.0 (0x00000000)
            right holds
        "#]],
    );
}

#[test]
fn a_24_bit_multiply_needs_a_range() {
    check(
        "phase select;
         wrong: (mul.i32 a b) = (v_mul_u32_u24 a b);
         one_too_many: (mul.i32 a b) if unsigned_bits(a) <= 25 && unsigned_bits(b) <= 24 = (v_mul_u32_u24 a b);
         right: (mul.i32 a b) if unsigned_bits(a) <= 24 && unsigned_bits(b) <= 24 = (v_mul_u32_u24 a b);",
        expect![[r#"
            wrong is wrong
              a: i32 = 1
              b: i32 = -1 (0xffffffff)
              the pattern gives -1 (0xffffffff)
              the result gives  0x00ffffff
            one_too_many is wrong
              a: i32 = 0x01ffffff
              b: i32 = 1
              the pattern gives 0x01ffffff
              the result gives  0x00ffffff
            right holds
        "#]],
    );
}

#[test]
fn a_24_bit_multiply_does_not_widen() {
    check(
        "phase select;
         wrong: (add.i64 (zext (umul24 a b)) c) if unsigned_bits(a) <= 24 && unsigned_bits(b) <= 24 = (v_mad_u64_u32 a b c);
         right: (add.i64 (zext (umul24 a b)) c) if unsigned_bits(a) <= 16 && unsigned_bits(b) <= 16 = (v_mad_u64_u32 a b c);",
        expect![[r#"
            wrong is wrong
              a: i32 = 26053 (0x000065c5)
              b: i32 = 0x00800001
              c: i64 = 0
              the pattern gives 0x00000000e28065c5
              the result gives  0x00000032e28065c5
            right holds
        "#]],
    );
}

#[test]
fn selectors_compose_from_the_inside() {
    check(
        "phase fold;
         wrong: (v_mov_b32 src0_sel=word1 (v_mov_b32 src0_sel=1 a)) = (v_mov_b32 src0_sel=3 a);
         right: (v_mov_b32 src0_sel=1 (v_mov_b32 src0_sel=word1 a)) = (v_mov_b32 src0_sel=3 a);",
        expect![[r#"
            wrong is wrong
              a: i32 = 0x4d6fe1b0
              the pattern gives 0
              the result gives  77 (0x0000004d)
            right holds
        "#]],
    );
}

#[test]
fn a_field_cannot_be_32_bits_wide() {
    check(
        "phase select;
         wrong: (lshr.i32 (shl a n) n) => (v_bfe_u32 a 0 (sub 32 n));
         right: (lshr.i32 (shl a n) n) if ones(n) != 0 => (v_bfe_u32 a 0 (sub 32 n));",
        expect![[r#"
            wrong is wrong
              a: i32 = 1
              n: i32 = 0
              the pattern gives 1
              the result gives  0
            right holds
        "#]],
    );
}
