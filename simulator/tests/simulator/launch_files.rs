//! Reading launch files and objects, and reporting on a launch.

use crate::harness::{GFX900, PROLOGUE};
use expect_test::expect;
use ranchero_simulator::{LaunchFile, Program};

#[test]
fn mistakes_are_explained() {
    let error = |argument: &str| {
        LaunchFile::parse(&format!(r#"{{"launches": [{{"kernel": "k", "args": [{argument}]}}]}}"#)).unwrap_err() + "\n"
    };
    let arguments = [
        r#"{"buffer": "u8", "data": [256]}"#,
        r#"{"buffer": "u8", "count": 1, "data": [1, 2]}"#,
        r#"{"value": "i32"}"#,
        "{}",
    ];
    expect![[r#"
        256 is not a value of i8 at line 1 column 71
        there are more values than the argument's 1 elements at line 1 column 84
        a `value` needs `data` at line 1 column 56
        an argument is one of `buffer`, `value`, `local`, `null`, `image` and `sampler` at line 1 column 42
    "#]]
    .assert_eq(&arguments.map(error).concat());
}

#[test]
fn outcomes_are_lines_of_json() {
    let text = format!("{PROLOGUE} v_mov_b32 v2, 1.0\n global_store_dword v1, v2, s[8:9]\n s_endpgm");
    let line = |expectation: &str| {
        GFX900.launch(&text, &format!(r#""args": [{{"buffer": "f32", {expectation}}}]"#)).to_json() + "\n"
    };
    let expectations =
        [r#""expect": [1.0000001], "ulp": 1"#, r#""expect": [1.0000001]"#, r#""expect": [1.2, null], "abs": 0.25"#];
    expect![[r#"
        {"name": "k", "buffers": {"0":"0000803f"}, "instructions": 6, "cycles": 116}
        {"name": "k", "error": "element 0 of argument 0 is 1.0, but 1.0000001 was expected"}
        {"name": "k", "buffers": {"0":"0000803f00000000"}, "instructions": 6, "cycles": 116}
    "#]]
    .assert_eq(&expectations.map(line).concat());
}

#[test]
fn a_launch_may_skip_a_processor() {
    let file = LaunchFile::parse(
        "\u{feff}{\"launches\": [{\"kernel\": \"k\", \"skip\": [\"gfx900\"]},\r\n{\"kernel\": \"k\"}]}",
    )
    .unwrap();
    assert_eq!(Program::load(&GFX900.object("s_endpgm")).unwrap().run_all(&file).count(), 1);
}

#[test]
fn a_damaged_object_never_panics() {
    let object =
        GFX900.object(&format!("{PROLOGUE} global_store_dword v1, v0, s[8:9]\n ds_read_b32 v2, v1\n s_endpgm"));
    let file =
        LaunchFile::parse(r#"{"launches": [{"kernel": "k", "limit": 1000, "args": [{"buffer": "u32", "count": 1}]}]}"#)
            .unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut loaded = 0;
    for _ in 0..2000 {
        let mut bytes = object.clone();
        (0..8).for_each(|_| bytes[random.usize(..object.len())] ^= 1 << random.u8(..8));
        loaded += Program::load(&bytes).map_or(0, |program| program.run_all(&file).count());
    }
    assert!(loaded > 500);
}

#[test]
fn random_instructions_never_panic() {
    let mut random = fastrand::Rng::with_seed(2);
    let kernel = crate::harness::Kernel { vgprs: 256, sgprs: 112, lds: 64, private: 16, ..GFX900 };
    let object = kernel.object("s_nop 0\n s_nop 0\n s_endpgm");
    let start = object.windows(8).position(|bytes| bytes == [0, 0, 0x80, 0xbf, 0, 0, 0x80, 0xbf]).unwrap();
    let file = LaunchFile::parse(r#"{"launches": [{"kernel": "k", "limit": 10}]}"#).unwrap();
    let runs = |_: &u32| {
        let mut bytes = object.clone();
        bytes[start..start + 8].copy_from_slice(&(random.u64(..) & (random.u64(..) | 0xffff_0000)).to_le_bytes());
        Program::load(&bytes).unwrap().run(&file.launches[0]).error.is_none()
    };
    assert!((0..10_000).filter(runs).count() > 300);
}
