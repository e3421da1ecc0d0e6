//! R600's float operations that take several instructions, run in the simulator beside the host's own.

use crate::harness::{check_error, compile, options};
use expect_test::expect;
use ranchero_ir::Type;
use ranchero_ir::meaning::{from_f64, to_f64};
use ranchero_simulator::{Element, LaunchFile, Program, Tolerance};

const CASES: usize = 1024;
/// With a fused multiply-add, with none, and with four slots.
const SINGLES: &[&str] = &["cypress", "redwood", "cayman"];
const DOUBLES: &[&str] = &["cypress", "cayman"];

/// Edges of the format, and numbers whose exponents lie near each other or anywhere.
fn operand(ty: Type, random: &mut fastrand::Rng) -> u64 {
    let largest = to_f64(ty, from_f64(ty, f64::INFINITY) - 1);
    let value = match random.u8(..8) {
        0 => [0.0, 1.0, 0.5, 2.5, 3.0, f64::INFINITY, f64::NAN, largest, 4.0 / largest][random.usize(..9)],
        1 | 2 => to_f64(ty, random.u64(..) & ty.mask()),
        3 => f64::from(random.u16(..)) / 4.0,
        _ => (1.0 + random.f64()) * 2f64.powi(random.i32(-8..8)),
    };
    from_f64(ty, flushed(ty, if random.bool() { value } else { -value }))
}

fn flushed(ty: Type, value: f64) -> f64 {
    let least_normal = if ty == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    if to_f64(ty, from_f64(ty, value)).abs() < least_normal { 0f64.copysign(value) } else { value }
}

/// `body` computes `%r` from `%a`, `%b` and `%c`, with `T` for their type. A model that gives `None` allows anything.
#[track_caller]
fn check(processors: &[&str], ty: Type, body: &str, ulps: u64, model: impl Fn([f64; 3]) -> Option<f64>) {
    let (name, element) = if ty == Type::F32 { ("float", Element::F32) } else { ("double", Element::F64) };
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %all) {{
           %item = call i32 @llvm.r600.read.tidig.x()
           %p = getelementptr [3 x T], ptr addrspace(1) %all, i32 %item
           %q = getelementptr T, ptr addrspace(1) %p, i32 1
           %s = getelementptr T, ptr addrspace(1) %p, i32 2
           %a = load T, ptr addrspace(1) %p
           %b = load T, ptr addrspace(1) %q
           %c = load T, ptr addrspace(1) %s
           {body}
           store T %r, ptr addrspace(1) %p
           ret void
         }}
         !0 = !{{float 2.5}}"
    );
    let mut random = fastrand::Rng::with_seed(3);
    let cases: Vec<[u64; 3]> = (0..CASES).map(|_| [(); 3].map(|()| operand(ty, &mut random))).collect();
    let argument = format!(r#"{{"buffer": "u{}", "data": {:?}}}"#, ty.bits(), cases.as_flattened());
    let launches = LaunchFile::parse(&crate::harness::launch(CASES as u32, &argument)).unwrap();
    for processor in processors {
        let object = compile(&ir.replace('T', name), &options(processor)).bytes;
        let outcome = Program::load(&object).unwrap().run(&launches.launches[0]);
        assert_eq!(outcome.error, None, "{processor}: {body}");
        for (case, actual) in cases.iter().zip(element.split(&outcome.buffers[0].1).step_by(3)) {
            let case = case.map(|bits| to_f64(ty, bits));
            let Some(expected) = model(case).map(|value| flushed(ty, value)) else { continue };
            let has_sign =
                expected.is_nan() || ulps > 0 || (actual >> (ty.bits() - 1) != 0) == expected.is_sign_negative();
            let agrees = has_sign && element.agrees(actual, from_f64(ty, expected), Tolerance::Ulps(ulps));
            assert!(agrees, "{processor}: {body} of {case:?} is {:?}, not {expected:?}", to_f64(ty, actual));
        }
    }
}

fn call(name: &str, count: usize) -> String {
    format!("%r = call T @llvm.{name}({})", ["T %a", "T %b", "T %c"][..count].join(", "))
}

/// In both precisions, to the last bit.
#[track_caller]
fn check_exact(body: &str, model: impl Fn([f64; 3]) -> Option<f64>) {
    check(SINGLES, Type::F32, body, 0, &model);
    check(DOUBLES, Type::F64, body, 0, &model);
}

#[test]
fn quotients_and_roots_are_correctly_rounded() {
    check_exact("%r = fdiv T %a, %b", |[a, b, _]| Some(a / b));
    check_exact(&call("sqrt", 1), |[a, ..]| Some(a.sqrt()));
    check(SINGLES, Type::F32, "%r = fdiv T %a, %b, !fpmath !0", 2, |[a, b, _]| Some(a / b));
}

#[test]
fn remainders_are_exact() {
    check_exact("%r = frem T %a, %b", |[a, b, _]| Some(a % b));
    for ty in [Type::F32, Type::F64] {
        // GCN has the same expansion, and keeps denormals.
        let model = |[a, b, _]: [f64; 3]| Some(a % b).filter(|&rest| rest.is_nan() || flushed(ty, rest) == rest);
        check(&["gfx600", "gfx900"], ty, "%r = frem T %a, %b", 0, model);
    }
}

#[test]
fn fma_rounds_once_with_or_without_the_instruction() {
    let single = |a: f64, b: f64, c: f64| f64::from((a as f32).mul_add(b as f32, c as f32));
    check(SINGLES, Type::F32, &call("fma", 3), 0, |[a, b, c]| Some(single(a, b, c)));
    let cancelling = "%m = fmul T %a, %b\n%n = fneg T %m\n%r = call T @llvm.fma(T %a, T %b, T %n)";
    check(SINGLES, Type::F32, cancelling, 0, |[a, b, _]| Some(single(a, b, -flushed(Type::F32, a * b))));
    check(DOUBLES, Type::F64, &call("fma", 3), 0, |[a, b, c]| Some(a.mul_add(b, c)));
}

#[test]
fn arithmetic_rounding_and_signs() {
    check_exact("%r = fsub T %a, %b", |[a, b, _]| Some(a - b));
    check_exact("%r = fmul T %a, %b", |[a, b, _]| Some(a * b));
    check_exact(&call("copysign", 2), |[a, b, _]| (!b.is_nan()).then(|| a.copysign(b)));
    check_exact(&call("floor", 1), |[a, ..]| Some(a.floor()));
    check_exact(&call("ceil", 1), |[a, ..]| Some(a.ceil()));
    check_exact(&call("trunc", 1), |[a, ..]| Some(a.trunc()));
    check_exact(&call("rint", 1), |[a, ..]| Some(a.round_ties_even()));
    check_exact(&call("round", 1), |[a, ..]| Some(a.round()));
}

#[test]
fn extremes_and_comparisons() {
    let is_unordered = |a: f64, b: f64| a.is_nan() || b.is_nan();
    check_exact(&call("maxnum", 2), |[a, b, _]| (a != b).then(|| a.max(b)));
    check_exact(&call("minimum", 2), |[a, b, _]| {
        Some(if is_unordered(a, b) { f64::NAN } else { std::cmp::min_by(a, b, f64::total_cmp) })
    });
    let branch = "%t = fcmp olt T %a, %b\nbr i1 %t, label %less, label %more\nless:\nbr label %end\nmore:\nbr label %end\n\
                  end:\n%r = phi T [%c, %less], [%b, %more]";
    check_exact(branch, |[a, b, c]| Some(if a < b { c } else { b }));
    check_exact("%t = fcmp ule T %a, %b\n%r = select i1 %t, T %b, T %c", |[a, b, c]| Some(if a > b { c } else { b }));
}

#[test]
fn classes() {
    let class = |value: f64| match value.classify() {
        std::num::FpCategory::Nan => 3,
        category => {
            let rank = [value == 0.0, false, category == std::num::FpCategory::Normal, true].iter().position(|&is| is);
            if value.is_sign_negative() { 0x20 >> rank.unwrap() } else { 0x40 << rank.unwrap() }
        }
    };
    for mask in [3, 0x204, 0x1f8, 0x207, 0x108, 0x2c, 0x343] {
        let body = format!("%t = call i1 @llvm.is.fpclass(T %a, i32 {mask})\n%r = uitofp i1 %t to T");
        check_exact(&body, |[a, ..]| Some((class(a) & mask != 0).into()));
    }
}

#[test]
fn exponents_and_integers() {
    let is_small = |value: f64| value.abs() < 1e9;
    let scaled = "%n = fptosi T %b to i32\n%r = call T @llvm.ldexp(T %a, i32 %n)";
    check_exact(scaled, |[a, b, _]| (b.abs() < 1000.0).then(|| a * 2f64.powi(b as i32)));
    let split = "%f = call {T, i32} @llvm.frexp(T %a)\n%m = extractvalue {T, i32} %f, 0\n\
                 %e = extractvalue {T, i32} %f, 1\n%r = call T @llvm.ldexp(T %m, i32 %e)";
    check_exact(split, |[a, ..]| Some(a));
    for integer in ["i32", "i64"] {
        let signed = format!("%n = fptosi T %a to {integer}\n%r = sitofp {integer} %n to T");
        check_exact(&signed, |[a, ..]| is_small(a).then(|| a.trunc() + 0.0));
        let unsigned = format!("%n = fptoui T %a to {integer}\n%r = uitofp {integer} %n to T");
        check_exact(&unsigned, |[a, ..]| (a >= 0.0 && is_small(a)).then(|| a.trunc() + 0.0));
    }
    let narrowed = "%n = fptrunc T %a to float\n%r = fpext float %n to T";
    check(DOUBLES, Type::F64, narrowed, 0, |[a, ..]| Some(flushed(Type::F32, (a as f32).into())));
}

#[test]
fn exponentials_logarithms_and_powers() {
    check(SINGLES, Type::F32, &call("exp", 1), 3, |[a, ..]| Some(a.exp()));
    check(SINGLES, Type::F32, &call("exp10", 1), 3, |[a, ..]| Some(10f64.powf(a)));
    check(SINGLES, Type::F32, &call("log", 1), 3, |[a, ..]| Some(a.ln()));
    check(SINGLES, Type::F32, &call("log10", 1), 3, |[a, ..]| Some(a.log10()));
    check(SINGLES, Type::F32, &call("pow", 2), 256, |[a, b, _]| Some(a.powf(b)));
}

#[test]
fn double_arithmetic_needs_a_processor_that_has_it() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %p, double %a) {
  %r = fsub double %a, 2.0
  store double %r, ptr addrspace(1) %p
  ret void
}";
    check_error(
        "redwood",
        ir,
        expect![[r#"
        error: redwood has no instruction for `fsub` (f64, f64) -> f64
         --> test.ll:2:8
          |
        2 |   %r = fsub double %a, 2.0
          |        ^^^^
          |
          = note: while compiling `k` for redwood
    "#]],
    );
}
