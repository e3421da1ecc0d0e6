//! Probes of what only a shader can do: interpolation, textures, kills and exports.

use super::intrinsics::expand;
use super::{Case, Exports};
use ranchero_simulator::LaunchFile;
use serde_json::{Value, json};

/// A pixel shader at the barycentric place (0.5, 0.25) of an attribute that is 1 + 2i + 4j, and what it must export.
const GCN: &[(&str, Exports)] = &[
    (
        "%a = call float $interp.p1(float %i, i32 0, i32 0, i32 %m); %b = call float $interp.p2(float %a, float %j, i32 0, i32 0, i32 %m); \
         %c = call float $interp.mov(i32 1, i32 0, i32 0, i32 %m); \
         call void $exp.f32(i32 0, i32 13, float %b, float %a, float %c, float undef, i1 true, i1 true)",
        &[("mrt0.x", Some(0x4040_0000)), ("mrt0.z", Some(0x4080_0000)), ("mrt0.w", Some(0))],
    ),
    (
        "%a = call float $interp.p1.f16(float %i, i32 0, i32 0, i1 false, i32 %m); \
         %b = call half $interp.p2.f16(float %a, float %j, i32 0, i32 0, i1 false, i32 %m); \
         %v = insertelement <2 x half> zeroinitializer, half %b, i32 0; \
         call void $exp.compr.v2f16(i32 1, i32 3, <2 x half> %v, <2 x half> %v, i1 true, i1 true)",
        &[("mrt1.xy", Some(0x4200))],
    ),
    (
        "%v = call <2 x half> $cvt.pkrtz(float %i, float %j); \
         call void $exp.compr.v2f16(i32 0, i32 12, <2 x half> zeroinitializer, <2 x half> %v, i1 true, i1 true)",
        &[("mrt0.zw", Some(0x3400_3800))],
    ),
];

const fn float(value: f32) -> Option<u32> {
    Some(value.to_bits())
}

/// The kind of shader, its code, and what it must export. Its input `%v` is (1, 0, -3, 2), and its colour is `%r`.
const R600: &[(&str, &str, Exports)] = &[
    (
        "vs",
        "%r = shufflevector <4 x float> %v, <4 x float> <float 0.0, float 1.0, float 7.0, float 7.0>, <4 x i32> <i32 5, i32 poison, i32 4, i32 2>; \
         %twice = shufflevector <4 x float> %v, <4 x float> poison, <4 x i32> <i32 0, i32 3, i32 2, i32 3>; \
         call void @llvm.r600.store.stream.output(<4 x float> %v, i32 8, i32 2, i32 12); \
         call void @llvm.r600.store.swizzle(<4 x float> %twice, i32 60, i32 1)",
        &[
            ("parameter0.x", float(1.0)),
            ("parameter0.z", float(0.0)),
            ("parameter0.w", float(-3.0)),
            ("position60.w", float(2.0)),
            ("stream2[10]", float(-3.0)),
            ("stream2[11]", float(2.0)),
        ],
    ),
    (
        "ps",
        "%r = call <4 x float> @llvm.r600.tex(<4 x float> %v, i32 2, i32 4, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0)",
        &[("pixel0.x", float(40.0)), ("pixel0.w", float(43.0))],
    ),
    (
        "ps",
        "%w = extractelement <4 x float> %v, i32 3; %row = fptoui float %w to i32; \
         %p = getelementptr <4 x float>, ptr addrspace(9) null, i32 %row; %r = load <4 x float>, ptr addrspace(9) %p",
        &[("pixel0.x", float(8.0)), ("pixel0.w", float(11.0))],
    ),
    (
        "ps",
        "%y = extractelement <4 x float> %v, i32 1; call void @llvm.r600.kill(float %y); %r = fneg <4 x float> %v",
        &[("pixel0.z", float(3.0))],
    ),
    (
        "ps",
        "%z = extractelement <4 x float> %v, i32 2; call void @llvm.r600.kill(float %z); %r = fneg <4 x float> %v",
        &[("pixel0.z", None)],
    ),
];

const IMAGE_WRITE: &str = "define amdgpu_kernel void @k() {
  call void @llvm.r600.rat.store.typed(<4 x i32> <i32 5, i32 6, i32 7, i32 8>, <4 x i32> <i32 1, i32 0, i32 0, i32 0>, i32 1)
  ret void
}
";

fn case(name: String, module: String, launch: Value, exports: Exports) -> Option<Case> {
    let launches = LaunchFile::parse(&json!({"launches": [launch]}).to_string()).ok()?;
    Some(Case { name, module, launches, triple: None, is_unoptimized: false, exports })
}

pub(super) fn for_gcn() -> Vec<Case> {
    let header = "define amdgpu_ps void @k(i32 inreg %m, <2 x float> %ij) {
  %i = extractelement <2 x float> %ij, i32 0
  %j = extractelement <2 x float> %ij, i32 1";
    let place = [[0.5; 64], [0.25; 64]].concat();
    let shader = json!({"vgprs": [{"buffer": "f32", "data": place}], "attributes": [[1.0, 2.0, 4.0]]});
    let launch = json!({"kernel": "k", "shader": shader, "args": [{"value": "u32", "data": [0]}]});
    let probe = |&(code, exports): &(&str, Exports)| {
        let module = format!("{header}\n  {}\n  ret void\n}}\n", expand(code));
        let case = case(format!("the export of {}", exports[0].0), module, launch.clone(), exports)?;
        Some(Case { triple: Some("amdgcn-mesa-mesa3d"), ..case })
    };
    GCN.iter().filter_map(probe).collect()
}

pub(super) fn for_r600() -> Vec<Case> {
    let (input, counting) = ([1.0, 0.0, -3.0, 2.0].map(|channel| [channel; 64]).concat(), Vec::from_iter(0..64));
    let arguments = json!([
        {"buffer": "f32", "count": 4},
        {"buffer": "f32", "data": counting},
        {"buffer": "f32", "image": {"width": 4, "height": 4}, "data": counting},
    ]);
    let shader = json!({"exec": 15, "vgprs": [{"buffer": "f32", "data": input}]});
    let launch = json!({"kernel": "k", "shader": shader, "args": arguments});
    let probe = |&(kind, code, exports): &(&str, &str, Exports)| {
        let module = format!(
            "define amdgpu_{kind} void @k(<4 x float> inreg %v) {{\n  {}\n  \
             call void @llvm.r600.store.swizzle(<4 x float> %r, i32 0, i32 {})\n  ret void\n}}\n",
            expand(code),
            if kind == "vs" { 2 } else { 0 }
        );
        case(format!("the export of {}", exports[0].0), module, launch.clone(), exports)
    };
    let image = json!({"buffer": "u32", "image": {"width": 2}, "expect": [0, 0, 0, 0, 5, 6, 7, 8]});
    let write = json!({"kernel": "k", "global": [1, 1, 1], "local": [1, 1, 1], "args": [image]});
    R600.iter().filter_map(probe).chain(case("an image's write".into(), IMAGE_WRITE.into(), write, &[])).collect()
}
