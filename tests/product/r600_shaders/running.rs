//! R600's shaders in the simulator, on every encoding.

use crate::harness::{assembly, compile, options};
use ranchero::Options;
use ranchero_simulator::{LaunchFile, Program};

/// Each encoding, with and without a vertex cache and the indexing bug. All have at least 16 lanes.
const PROCESSORS: &[&str] = &["r600", "rs880", "rv670", "rv710", "rv770", "cedar", "cypress", "cayman"];
const LANES: usize = 16;

fn lane_input(lane: usize) -> [f32; 4] {
    let lane = lane as f32;
    [lane % 4.0, (lane / 4.0).floor(), lane - 5.5, 0.25 * lane * lane]
}

/// Runs `@s`, whose parameter is [`lane_input`]. `model` gives a lane's exports in order, from that input.
#[track_caller]
fn check(ir: &str, arguments: &str, model: impl Fn([f32; 4]) -> Vec<(&'static str, f32)>) {
    let data: Vec<f32> = (0..256).map(|index| lane_input(index % 64)[index / 64]).collect();
    let shader = format!(r#"{{"exec": {}, "vgprs": [{{"buffer": "f32", "data": {data:?}}}]}}"#, (1 << LANES) - 1);
    let text = format!(r#"{{"launches": [{{"kernel": "s", "args": [{arguments}], "shader": {shader}}}]}}"#);
    let launch = &LaunchFile::parse(&text).unwrap().launches[0];
    for (processor, optimize) in PROCESSORS.iter().flat_map(|processor| [(processor, true), (processor, false)]) {
        let options = Options { optimize, ..options(processor) };
        let outcome = Program::load(&compile(ir, &options).bytes).unwrap().run(launch);
        assert_eq!(outcome.error, None, "{processor}\n{}", assembly(ir, &options));
        for lane in 0..LANES {
            let exports = outcome.exports.iter();
            let actual: Vec<_> =
                exports.filter_map(|export| Some((&export.name[..], f32::from_bits(export.lanes[lane]?)))).collect();
            let expected = model(lane_input(lane));
            let agree = |(a, b): (&(&str, f32), &(&str, f32))| a.0 == b.0 && (a.1 - b.1).abs() < 1e-5;
            assert!(
                actual.len() == expected.len() && actual.iter().zip(&expected).all(agree),
                "{processor}, lane {lane}: {actual:?}, not {expected:?}\n{}",
                assembly(ir, &options)
            );
        }
    }
}

/// A pixel shader whose `body` computes the vector `%r` from `%v` and its lanes `%x` to `%w`.
#[track_caller]
fn check_colour(body: &str, arguments: &str, model: impl Fn([f32; 4]) -> Option<[f32; 4]>) {
    let ir = format!(
        "define amdgpu_ps void @s(<4 x float> inreg %v) {{
         entry:
           %x = extractelement <4 x float> %v, i32 0
           %y = extractelement <4 x float> %v, i32 1
           %z = extractelement <4 x float> %v, i32 2
           %w = extractelement <4 x float> %v, i32 3
           {body}
           call void @llvm.r600.store.swizzle(<4 x float> %r, i32 0, i32 0)
           ret void
         }}"
    );
    let names = ["pixel0.x", "pixel0.y", "pixel0.z", "pixel0.w"];
    check(&ir, arguments, |input| model(input).into_iter().flat_map(|colour| names.into_iter().zip(colour)).collect());
}

const RED_ALONE: &str = "%r = insertelement <4 x float> zeroinitializer, float %red, i32 0";

#[test]
fn exports_and_streams_get_their_lanes() {
    let ir = "define amdgpu_vs void @s(<4 x float> inreg %v) {
      %flat = shufflevector <4 x float> %v, <4 x float> <float 0.0, float 1.0, float -0.0, float 7.0>, <4 x i32> <i32 5, i32 2, i32 4, i32 2>
      %part = shufflevector <4 x float> %v, <4 x float> <float 7.0, float poison, float poison, float poison>, <4 x i32> <i32 3, i32 poison, i32 0, i32 4>
      call void @llvm.r600.store.swizzle(<4 x float> %flat, i32 60, i32 1)
      call void @llvm.r600.store.stream.output(<4 x float> %v, i32 8, i32 2, i32 6)
      call void @llvm.r600.store.swizzle(<4 x float> %part, i32 1, i32 2)
      ret void
    }";
    check(ir, "", |[x, y, z, w]| {
        let position = [("position60.x", 1.0), ("position60.y", z), ("position60.z", 0.0), ("position60.w", z)];
        let parameter = [("parameter1.x", w), ("parameter1.z", x), ("parameter1.w", 7.0)];
        [&position[..], &[("stream2[9]", y), ("stream2[10]", z)], &parameter].concat()
    });
}

#[test]
fn a_dot_product_applies_each_factor_s_sign() {
    let body = format!(
        "%nx = fneg float %x
         %az = call float @llvm.fabs(float %z)
         %naz = fneg float %az
         %a0 = insertelement <4 x float> %v, float %nx, i32 0
         %a = insertelement <4 x float> %a0, float %az, i32 2
         %b = insertelement <4 x float> <float 2.0, float 3.0, float 4.0, float 0.0>, float %naz, i32 3
         %red = call float @llvm.r600.dot4(<4 x float> %a, <4 x float> %b)
         {RED_ALONE}"
    );
    check_colour(&body, "", |[x, y, z, w]| Some([-2.0 * x + 3.0 * y + 4.0 * z.abs() - w * z.abs(), 0.0, 0.0, 0.0]));
}

#[test]
fn sines_are_right_in_turns_and_in_radians() {
    let body = "%sine = call float @llvm.sin(float %z)
        %cosine = call float @llvm.cos(float %z)
        %half = insertelement <4 x float> zeroinitializer, float %sine, i32 0
        %r = insertelement <4 x float> %half, float %cosine, i32 1";
    check_colour(body, "", |[_, _, z, _]| Some([z.sin(), z.cos(), 0.0, 0.0]));
}

#[test]
fn killed_and_trapped_pixels_export_nothing() {
    let body = "call void @llvm.r600.kill(float %z)
        %is_last = fcmp oeq float %x, 3.0
        br i1 %is_last, label %stop, label %go
      stop:
        call void @llvm.trap()
        br label %go
      go:
        %r = fadd <4 x float> %v, %v";
    check_colour(body, "", |input @ [x, _, z, _]| (z >= 0.0 && x != 3.0).then(|| input.map(|lane| 2.0 * lane)));
}

#[test]
fn textures_are_read_through_swizzles_and_offsets() {
    let texels: Vec<u32> = (0..64).collect();
    let images = format!(
        r#"{{"buffer": "f32", "image": {{"width": 1}}}}, {{"sampler": {{}}}}, {{"sampler": {{"address": "repeat"}}}},
           {{"buffer": "f32", "image": {{"width": 4, "height": 4}}, "data": {texels:?}}}"#
    );
    let texel = |x: f32, y: f32| [0.0, 1.0, 2.0, 3.0].map(|channel| 16.0 * y + 4.0 * x + channel);
    let read = |name: &str, ty: &str| {
        format!(
            "%r = call <4 x float> @llvm.r600.{name}(<4 x {ty}> %at, i32 2, i32 0, i32 0, i32 1, i32 1, i32 0, i32 0, i32 0, i32 0)"
        )
    };
    let swapped = "%at = shufflevector <4 x float> %v, <4 x float> poison, <4 x i32> <i32 1, i32 0, i32 0, i32 3>\n";
    check_colour(&(swapped.to_owned() + &read("tex", "float")), &images, |[x, y, ..]| Some(texel((y + 1.0) % 4.0, x)));
    check_colour(&(swapped.to_owned() + &read("texc", "float")), &images, |[x, y, _, w]| {
        Some([f32::from(w <= texel((y + 1.0) % 4.0, x)[0]); 4])
    });
    check_colour(&(swapped.to_owned() + &read("ddy", "float")), &images, |[x, y, ..]| {
        let corner = (4.0 * y + x) as usize & !3;
        Some([0.0, 2.0, 2.0, lane_input(corner + 2)[3] - lane_input(corner)[3]])
    });
    let row =
        "%row = fptosi float %y to i32\n%at = insertelement <4 x i32> <i32 1, i32 0, i32 0, i32 0>, i32 %row, i32 1\n";
    check_colour(&(row.to_owned() + &read("txf", "i32")), &images, |[_, y, ..]| Some(texel(2.0, y)));
}

#[test]
fn loops_arrays_and_constant_buffers() {
    let body = format!(
        "%array = alloca [8 x float], addrspace(5)
         %count = fptoui float %x to i32
         br label %fill
       fill:
         %index = phi i32 [0, %entry], [%next, %fill]
         %p = getelementptr <4 x float>, ptr addrspace(9) null, i32 %index, i32 2
         %weight = load float, ptr addrspace(9) %p
         %product = fmul float %weight, %z
         %q = getelementptr float, ptr addrspace(5) %array, i32 %index
         store float %product, ptr addrspace(5) %q
         %next = add i32 %index, 1
         %is_more = icmp ule i32 %next, %count
         br i1 %is_more, label %fill, label %done
       done:
         %half = lshr i32 %count, 1
         %s = getelementptr float, ptr addrspace(5) %array, i32 %half
         %kept = load float, ptr addrspace(5) %s
         %bias = load float, ptr addrspace(8) inttoptr (i32 4 to ptr addrspace(8))
         %red = fadd float %kept, %bias
         {RED_ALONE}"
    );
    let rows: Vec<u32> = (0..16).collect();
    let buffers = format!(r#"{{"buffer": "f32", "data": [0, 100]}}, {{"buffer": "f32", "data": {rows:?}}}"#);
    check_colour(&body, &buffers, |[x, _, z, _]| Some([(4.0 * (x / 2.0).floor() + 2.0) * z + 100.0, 0.0, 0.0, 0.0]));
}
