//! `ranchero compile`, `run` and `bisect`, as a user and a build script call them.

use crate::harness::{command, ranchero};
use crate::library::Library;
use expect_test::{Expect, expect};
use std::fs;
use std::process::Stdio;
use tempfile::{TempDir, tempdir};

const SAXPY: &str = include_str!("../../examples/saxpy.ll");

fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("saxpy.ll"), SAXPY).unwrap();
    fs::write(folder.path().join("saxpy.json"), include_str!("../../examples/saxpy.launch.json")).unwrap();
    folder
}

#[track_caller]
fn check_refusal(input: &[u8], arguments: &str, expected: Expect) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("k.ll"), input).unwrap();
    let (code, _, stderr) = ranchero(folder.path(), &format!("compile k.ll {arguments}"));
    expected.assert_eq(stderr.split("\n\n").next().unwrap());
    assert_eq!((code, fs::read_dir(folder.path()).unwrap().count()), (1, 1));
}

#[test]
fn the_example_compiles_and_runs() {
    let folder = folder();
    for (filetype, output) in [("obj", "saxpy.o"), ("hsaco", "saxpy.hsaco")] {
        assert_eq!(ranchero(folder.path(), &format!("compile saxpy.ll -mcpu gfx900 -filetype={filetype}")).0, 0);
        let (code, stdout, _) = ranchero(folder.path(), &format!("run {output} saxpy.json"));
        assert!(code == 0 && stdout.starts_with("saxpy: ok"), "{stdout}");
    }
}

#[test]
#[cfg(unix)]
fn through_a_link_named_llc_it_filters_standard_input() {
    let folder = folder();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ranchero"), folder.path().join("llc")).unwrap();
    let mut llc = std::process::Command::new(folder.path().join("llc"));
    llc.args(["-mcpu=fiji", "-O3", "-amdgpu-early-inline-all=true", "-verify-machineinstrs"]);
    let output = llc.stdin(fs::File::open(folder.path().join("saxpy.ll")).unwrap()).output().unwrap();
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        ranchero(folder.path(), "compile saxpy.ll --mcpu=gfx803 -o -").1
    );
}

#[test]
fn threads_and_ways_of_saving_change_no_byte() {
    let (folder, text) = (tempdir().unwrap(), Library::default().text());
    let compile = |bytes: &[u8], jobs: u32| {
        fs::write(folder.path().join("é k.ll"), bytes).unwrap();
        let output =
            command(folder.path(), &format!("compile -mcpu=gfx900 -o - --jobs={jobs}")).arg("é k.ll").output().unwrap();
        assert!(output.status.success());
        output.stdout
    };
    let clean = compile(text.as_bytes(), 1);
    assert!(clean == compile(text.as_bytes(), 4));
    assert!(clean == compile(format!("\u{feff}; größe\r\n{}", text.replace('\n', "\r\n")).as_bytes(), 1));
    assert!(clean == compile(&[b"; gr\xf6\xdfe\n", text.replace('\n', " ").as_bytes()].concat(), 1));
}

#[test]
fn refusals_name_their_cause_and_leave_no_output() {
    check_refusal(
        b"define void @f() {\n  %x = add i32 1, %y\n  ret void\n}",
        "",
        expect![[r#"
        error: `%y` is not defined
         --> k.ll:2:19
          |
        2 |   %x = add i32 1, %y
          |                   ^^
    "#]],
    );
    check_refusal(
        b"BC\xc0\xde",
        "",
        expect![[r#"
        error: k.ll is LLVM bitcode, and only text is read
         |
         = note: turn it into text with `llvm-dis k.ll`, or give clang `-S -emit-llvm`
    "#]],
    );
    check_refusal(
        b"@\"\xff\" = global i32 0",
        "",
        expect![[r#"
        error: this is not UTF-8 text
         --> k.ll:1:3
          |
        1 | @"�" = global i32 0
          |   ^
    "#]],
    );
    check_refusal(
        b"",
        "-mcpu=gfx1100",
        expect![[r#"
        error: `gfx1100` is a CDNA or RDNA processor, which is not supported
    "#]],
    );
    check_refusal(
        b"",
        "-mtriple=x86_64-linux",
        expect![[r#"
        error: `x86_64-linux` is not the triple of an AMD GPU; it must begin with `amdgcn` or `r600`
    "#]],
    );
    check_refusal(
        b"",
        "-mcpu=gfx900 -mattr=+wavefrontsize32",
        expect![[r#"
        error: the feature `+wavefrontsize32` cannot be chosen on gfx900
    "#]],
    );
    check_refusal(b"", "-amdgpu-stress-agpr=3", expect!["error: unexpected argument '--amdgpu-stress-agpr' found"]);
    check_refusal(
        b"",
        "--skip-pass=select",
        expect![[r#"
        error: the pass `select` is required, and cannot be skipped
    "#]],
    );
    check_refusal(
        b"",
        "--disable-rule=nothing",
        expect![[r#"
        error: there is no rule named `nothing` for gfx600
    "#]],
    );
}

#[test]
fn a_failure_removes_the_last_output() {
    let folder = folder();
    assert_eq!(ranchero(folder.path(), "compile saxpy.ll").0, 0);
    assert!(folder.path().join("saxpy.s").exists());
    fs::write(folder.path().join("saxpy.ll"), &SAXPY[..400]).unwrap();
    assert_eq!(ranchero(folder.path(), "compile saxpy.ll").0, 1);
    assert!(!folder.path().join("saxpy.s").exists());
    assert_eq!(ranchero(folder.path(), "compile saxpy.ll -o ./saxpy.ll").0, 1);
    assert!(folder.path().join("saxpy.ll").exists());
}

#[test]
fn a_closed_pipe_is_a_plain_error() {
    let (folder, (reader, writer)) = (folder(), std::io::pipe().unwrap());
    drop(reader);
    // Another test's child may hold the pipe for a moment, so there is more to write than a pipe can take.
    fs::write(
        folder.path().join("k.ll"),
        format!("@a = addrspace(1) global [200000 x i8] c\"{}\"", "x".repeat(200_000)),
    )
    .unwrap();
    let output = command(folder.path(), "compile k.ll -o -").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.starts_with(b"error: cannot write to standard output"));
}

#[test]
fn passes_can_be_printed_timed_and_stopped_at() {
    let folder = folder();
    let (code, stdout, stderr) =
        ranchero(folder.path(), "compile saxpy.ll -o - --print-after=simplify --stop-after=select --time-passes");
    assert!(code == 0 && stdout.contains("v_cmp") && !stdout.contains(".text"), "{stdout}");
    assert!(
        stderr.starts_with("; *** \"saxpy\" after simplify ***") && stderr.ends_with("100.0%  total\n"),
        "{stderr}"
    );
}

#[test]
fn divergence_is_printed_with_its_reasons() {
    let (_, _, stderr) = ranchero(folder().path(), "compile saxpy.ll -filetype=null --print-divergence");
    let verdict = |op: &str| stderr.lines().find(|line| line.contains(op)).unwrap_or_else(|| panic!("{stderr}"));
    assert!(verdict("workgroup_id").ends_with("uniform") && verdict("workitem_id").contains("divergent: "), "{stderr}");
}

#[test]
fn bisect_names_the_pass_and_the_rule_that_change_a_result() {
    let folder = folder();
    let report = |arguments: &str| ranchero(folder.path(), &format!("bisect {arguments} -mcpu=gfx900")).1;
    assert_eq!(report("saxpy.ll saxpy.json"), "every launch passes\nno optional pass changes the result\n");

    let report_on = |body: &str, expected: &str| {
        let ir =
            format!("define amdgpu_kernel void @k(ptr addrspace(1) %out, double %a, double %b) {{ {body} ret void }}");
        let values = r#"{"value": "f64", "data": [134217729]}, {"value": "f64", "data": [-18014398777917440]}"#;
        let arguments = format!(r#"{{"buffer": "f64", "count": 1, "expect": [{expected}]}}, {values}"#);
        fs::write(folder.path().join("k.ll"), ir).unwrap();
        fs::write(folder.path().join("k.json"), crate::harness::launch(1, &arguments)).unwrap();
        report("k.ll k.json -mtriple=amdgcn-amd-amdhsa")
    };
    // Contraction is allowed here, but the launch expects the sum of the rounded product.
    let contracted = "%square = fmul contract double %a, %a  %sum = fadd contract double %square, %b
                      store double %sum, ptr addrspace(1) %out";
    expect![[r#"
        test: FAILED: element 0 of argument 0 is 1.0, but 0.0 was expected
        no optional pass changes the result
        the first rule that changes the result: contracted_add
        it does so in its application 1, in `k`, at k.ll:1
    "#]]
    .assert_eq(&report_on(contracted, "0"));
    let uninitialised = "%slot = alloca double, addrspace(5)  %any = load double, ptr addrspace(5) %slot
                         store double %any, ptr addrspace(1) %out";
    expect![[r#"
        every launch passes
        the first pass that changes the result: promote-stack-slots
        no rule changes the result
    "#]]
    .assert_eq(&report_on(uninitialised, "null"));
}
