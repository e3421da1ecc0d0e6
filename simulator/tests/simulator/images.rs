//! Images, samplers and shaders.

use crate::harness::GFX900;
use expect_test::expect;

const IMAGE: &str = r#"{"buffer": "f32", "image": {"width": 2, "height": 2, "channels": 1}, "data": [1, 2, 3, 4]}"#;
const DESCRIPTORS: &str = "s_load_dwordx4 s[12:15], s[4:5], 8\n s_waitcnt 0
    s_load_dwordx8 s[16:23], s[12:13], 0\n s_load_dwordx4 s[24:27], s[14:15], 0\n s_waitcnt 0\n";

/// Samples at x = 0, 1, 2 and 3, and y = 0.5.
#[track_caller]
fn check_samples(sampler: &str, expected: [f32; 4]) {
    let body = format!(
        "{DESCRIPTORS} v_cvt_f32_u32 v4, v0\n v_mov_b32 v5, 0.5
        image_sample_lz v2, v[4:5], s[16:23], s[24:27] dmask:1\n s_waitcnt 0\n global_store_dword v1, v2, s[8:9]"
    );
    let arguments = format!(r#"{{"buffer": "f32", "expect": {expected:?}}}, {IMAGE}, {{"sampler": {{{sampler}}}}}"#);
    assert_eq!(GFX900.fault(&body, 4, &arguments), None);
}

#[test]
fn samplers_wrap_and_filter() {
    check_samples("", [1.0, 2.0, 2.0, 2.0]);
    check_samples(r#""address": "clamp""#, [1.0, 2.0, 0.0, 0.0]);
    check_samples(r#""address": "repeat""#, [1.0, 2.0, 1.0, 2.0]);
    check_samples(r#""address": "mirrored_repeat""#, [1.0, 2.0, 2.0, 1.0]);
    check_samples(r#""filter": "linear""#, [1.0, 1.5, 2.0, 2.0]);
}

#[test]
fn a_write_mask_packs_its_channels() {
    let body = format!(
        "{DESCRIPTORS} v_mov_b32 v4, 0\n v_mov_b32 v5, 0\n v_mov_b32 v6, 1
        image_load v[2:3], v[4:6], s[16:23] dmask:0xa unorm\n s_waitcnt 0\n global_store_dwordx2 v1, v[2:3], s[8:9]"
    );
    let volume =
        r#"{"buffer": "u8", "image": {"width": 1, "height": 1, "depth": 2}, "data": [1, 2, 3, 4, 5, 6, 7, 8]}"#;
    let arguments = format!(r#"{{"buffer": "u32", "expect": [6, 8]}}, {volume}, {{"sampler": {{}}}}"#);
    assert_eq!(GFX900.fault(&body, 1, &arguments), None);
}

#[test]
fn a_store_converts_to_the_images_format() {
    let body =
        format!("{DESCRIPTORS} v_mov_b32 v2, 0.5\n v_mov_b32 v3, 2.0\n image_store v[2:3], v0, s[16:23] dmask:3 unorm");
    let image = r#"{"buffer": "u8", "image": {"width": 1, "channels": 2, "normalized": true}, "expect": [128, 255]}"#;
    assert_eq!(GFX900.fault(&body, 2, &format!(r#"{{"null": true}}, {image}, {{"sampler": {{}}}}"#)), None);
}

/// Lane 0 alone is live. Its neighbours' coordinates pick the second mip level only if they are computed too.
#[test]
fn derivatives_need_whole_quads() {
    let exported = |widen: &str| {
        let text = format!(
            "s_mov_b64 s[20:21], exec\n {widen}\n v_mul_f32 v0, 2.0, v0
            image_sample v1, v0, s[0:7], s[8:11] dmask:1\n s_mov_b64 exec, s[20:21]\n s_waitcnt 0
            exp mrt0 v1, off, off, off done vm\n s_endpgm"
        );
        let launch = r#""args": [{"buffer": "f32", "image": {"width": 2, "channels": 1, "extra_levels": 1}, "data": [1, 1, 5]},
            {"sampler": {}}], "shader": {"exec": 1, "vgprs": [{"buffer": "f32", "count": 64, "data": [0, 1, 0, 1]}]}"#;
        let export = &GFX900.launch(&text, launch).exports[0];
        format!(
            "{} {:?}",
            export.name,
            export.lanes[..2].iter().map(|bits| bits.map(f32::from_bits)).collect::<Vec<_>>()
        )
    };
    expect!["mrt0.x [Some(5.0), None]"].assert_eq(&exported("s_wqm_b64 exec, exec"));
    expect!["mrt0.x [Some(1.0), None]"].assert_eq(&exported(""));
}
