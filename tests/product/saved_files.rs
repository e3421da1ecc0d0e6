//! Files as editors save them, files past the limits, and outputs that cannot be written.

use crate::harness::{command, ranchero};
use std::fs;
use tempfile::{TempDir, tempdir};

const KERNEL: &str = "target triple = \"amdgcn-amd-amdhsa\"
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %a) {
  %b = mul i32 %a, 3
  store i32 %b, ptr addrspace(1) %out
  ret void
}";

fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("k.ll"), KERNEL).unwrap();
    folder
}

#[test]
fn a_rule_file_keeps_its_rules_with_any_line_ends_and_comments() {
    let folder = folder();
    let clean = "# Thrice.\nphase simplify;\nthrice: (mul.i32 a 3) => (add a (add a a));\n";
    let saved = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        [b"# gr\xf6\xdfe\n", clean.trim_end().as_bytes()].concat(),
    ];
    for bytes in saved {
        fs::write(folder.path().join("my.rules"), bytes).unwrap();
        let (_, stdout, stderr) = ranchero(folder.path(), "rules list thrice --rules my.rules");
        assert!(stdout.contains("(add a (add a a))"), "{stdout}{stderr}");
    }
}

#[test]
fn a_manifest_may_have_a_mark_crlf_and_capitals() {
    let folder = folder();
    fs::rename(folder.path().join("k.ll"), folder.path().join("K.LL")).unwrap();
    fs::write(folder.path().join("MY.TOML"), "\u{feff}# größe\r\ninputs = ['.']\r\nprocessors = ['gfx900']").unwrap();
    let (code, _, stderr) = ranchero(folder.path(), "build MY.TOML");
    assert!(code == 0 && folder.path().join("out/gfx900/K.hsaco").exists(), "{stderr}");
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = folder();
    fs::File::create(folder.path().join("k.ll")).unwrap().set_len(3 << 30).unwrap();
    let (code, _, stderr) = ranchero(folder.path(), "compile k.ll");
    assert!(code == 1 && stderr.contains("larger than the limit of 2 GiB"), "{stderr}");
}

#[test]
fn a_name_with_quotes_and_newlines_stays_one_symbol() {
    let folder = folder();
    fs::write(folder.path().join("k.ll"), KERNEL.replace("@k", r#"@"a \22b\0A s_trap 1""#)).unwrap();
    for target in ["-mcpu=gfx900", "-mtriple=r600-- -mcpu=cypress"] {
        let (_, text, _) = ranchero(folder.path(), &format!("compile k.ll {target} -o -"));
        assert!(text.lines().any(|line| line == r#""a \"b\n s_trap 1":"#), "{text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("s_trap")), "{text}");
    }
}

#[test]
#[cfg(unix)]
fn a_write_that_fails_halfway_leaves_nothing() {
    // A limit on the size of files stops a write as a full disk does.
    let limited = "trap '' XFSZ; ulimit -f 1; exec \"$0\" \"$@\"";
    for arguments in ["compile k.ll -mcpu=gfx900 -filetype=obj", "build k.ll --mcpu=gfx900"] {
        let folder = folder();
        let plain = command(folder.path(), arguments);
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(folder.path()).args(["-c", limited]).arg(plain.get_program()).args(plain.get_args());
        let output = shell.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && stderr.contains("error: cannot write"), "{stderr}");
        let entries = walkdir::WalkDir::new(folder.path()).into_iter().map(Result::unwrap);
        let names = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.file_name().to_owned());
        let is_output = |name: &str| name.starts_with(ranchero::files::PARTIAL_PREFIX) || name.starts_with("k.");
        assert_eq!(names.filter(|name| is_output(&name.to_string_lossy())).collect::<Vec<_>>(), ["k.ll"]);
        assert!(command(folder.path(), arguments).output().unwrap().status.success());
    }
}
