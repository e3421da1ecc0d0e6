//! `ranchero build`: never stale, whatever happens to its inputs, outputs and cache.

use crate::harness::{command, launch, ranchero, run};
use crate::library::{Library, rare_rule};
use expect_test::expect;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tempfile::{TempDir, tempdir};

const BUILD: &str = "build in --mcpu=gfx803,gfx900 --out-dir=out --cache-dir=cache";

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("in")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn library_folder() -> TempDir {
    folder_with(&[("in/a.ll", &Library::default().text())])
}

fn without_time(stderr: &str) -> String {
    stderr.rsplit_once(", ").map_or(stderr, |(before, _)| before).to_owned()
}

#[track_caller]
fn build(folder: &Path, arguments: &str) -> String {
    let (code, _, stderr) = ranchero(folder, arguments);
    assert_eq!(code, 0, "{stderr}");
    without_time(&stderr)
}

fn files_under(folder: PathBuf) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

#[track_caller]
fn assert_equals_clean_build(folder: &Path, arguments: &str) {
    build(folder, &format!("{arguments} --out-dir=clean/out --cache-dir=clean/cache"));
    let contents = |out: &str| {
        let outputs = files_under(folder.join(out)).into_iter().filter(|path| path.extension().is_some());
        outputs.map(|path| fs::read(path).unwrap()).collect::<Vec<_>>()
    };
    assert!(contents("out") == contents("clean/out"), "the rebuild differs from a clean build");
    fs::remove_dir_all(folder.join("clean")).unwrap();
}

#[test]
fn random_edits_give_what_a_clean_build_gives() {
    let (mut random, mut libraries) = (fastrand::Rng::with_seed(5), [Library::default(), Library::default()]);
    let folder = folder_with(&[("rare.rules", &rare_rule().text)]);
    let mut options = "";
    for _ in 0..20 {
        for _ in 0..random.usize(1..3) {
            libraries[random.usize(..2)].edit(random.usize(..Library::EDITS.len()));
        }
        if random.u32(..3) == 0 {
            options =
                random.choice(["", "-O0", "--rules=rare.rules", "--disable-rule=add_zero", "-mattr=-xnack"]).unwrap();
        }
        for (name, library) in ["in/a.ll", "in/b.ll"].into_iter().zip(&libraries) {
            fs::write(folder.path().join(name), library.text()).unwrap();
        }
        build(folder.path(), &format!("{BUILD} {options}"));
        assert_equals_clean_build(folder.path(), &format!("{BUILD} {options}"));
    }
}

#[test]
fn it_explains_and_reports_what_changed() {
    let mut library = Library::default();
    let folder =
        folder_with(&[("in/a.ll", &library.text()), ("in/b.ll", &library.text()), ("rare.rules", &rare_rule().text)]);
    let mut log = build(folder.path(), "build in --mcpu=gfx900");
    for kind in [0, 6, 7, 9] {
        let edit = library.edit(kind);
        fs::write(folder.path().join("in/a.ll"), library.text()).unwrap();
        log += &format!("\n-- {edit}\n{}", build(folder.path(), "build in --mcpu=gfx900 --explain"));
    }
    log += &format!("\n-- a rule\n{}", build(folder.path(), "build in --mcpu=gfx900 --explain --rules=rare.rules"));
    expect![[r#"
        4 compiled, 4 reused
        -- a comment
        0 compiled, 8 reused
        -- an inlined function's constant
        gfx900/a: `inlines`: changed: a function that is inlined into it
        1 compiled, 7 reused
        -- a callee's inputs
        gfx900/a: `callee`: changed: its text, or a type, global, attribute or metadata node that it uses; its LDS layout, or what it shares with its callers and callees
        gfx900/a: `calls`: changed: its LDS layout, or what it shares with its callers and callees
        2 compiled, 6 reused
        -- the size of a callee's LDS
        gfx900/a: `calls`: changed: its LDS layout, or what it shares with its callers and callees
        1 compiled, 7 reused
        -- a rule
        gfx900/a: `reverses`: changed: a rule that it consulted
        1 compiled, 7 reused"#]].assert_eq(&log);

    library.edit(9);
    fs::write(folder.path().join("in/a.ll"), library.text()).unwrap();
    assert!(ranchero(folder.path(), "build in --mcpu=gfx900 --report").1.contains("(+64)"));
    let json = ranchero(folder.path(), "build in --mcpu=gfx900 --report=json").1;
    let kernels: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!((&kernels[0]["name"], &kernels[0]["lds_bytes"]), (&"calls".into(), &148.into()));
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let folder = library_folder();
    let path = folder.path().join("in/a.ll");
    for constant in 1..3 {
        // The first edit comes after the file has settled, and the second at once.
        std::thread::sleep(Duration::from_millis(if constant == 1 { 60 } else { 0 }));
        build(folder.path(), BUILD);
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        fs::write(&path, Library { constant, ..Library::default() }.text()).unwrap();
        fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
        assert_eq!(build(folder.path(), BUILD), "2 compiled, 6 reused");
    }
}

#[test]
fn an_unchanged_output_is_left_alone_and_a_damaged_one_restored() {
    let folder = library_folder();
    let output = folder.path().join("out/gfx900/a.hsaco");
    build(folder.path(), BUILD);
    let modified = || fs::metadata(&output).unwrap().modified().unwrap();
    let before = modified();
    fs::write(folder.path().join("in/a.ll"), Library { comments: 1, ..Library::default() }.text()).unwrap();
    assert_eq!((build(folder.path(), BUILD).as_str(), modified()), ("0 compiled, 8 reused", before));
    fs::write(&output, "damaged").unwrap();
    build(folder.path(), BUILD);
    assert_equals_clean_build(folder.path(), BUILD);
}

#[test]
fn a_damaged_cache_only_misses() {
    let (folder, mut random) = (library_folder(), fastrand::Rng::with_seed(8));
    for round in 0..8 {
        build(folder.path(), BUILD);
        for path in files_under(folder.path().join("cache")) {
            let mut bytes = fs::read(&path).unwrap();
            let at = random.usize(..=bytes.len()) >> (round % 4 * 2);
            bytes.truncate(if round < 2 { at } else { usize::MAX });
            bytes.iter_mut().skip(at).step_by(301).for_each(|byte| *byte ^= 0x55);
            fs::write(path, bytes).unwrap();
        }
        fs::remove_dir_all(folder.path().join("out")).unwrap();
        build(folder.path(), BUILD);
        assert_equals_clean_build(folder.path(), BUILD);
    }
}

#[test]
fn builds_may_run_at_once_and_be_killed() {
    let folder = library_folder();
    for constant in 0..6 {
        fs::write(folder.path().join("in/a.ll"), Library { constant, ..Library::default() }.text()).unwrap();
        let [mut killed, mut first, mut second] =
            [(); 3].map(|()| command(folder.path(), BUILD).stderr(Stdio::null()).spawn().unwrap());
        std::thread::sleep(Duration::from_millis(u64::from(constant) * 15));
        killed.kill().and_then(|()| killed.wait()).unwrap();
        assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
        assert_equals_clean_build(folder.path(), BUILD);
    }
}

#[test]
fn a_cache_can_be_moved_bounded_cleared_or_lost() {
    let (first, second) = (library_folder(), library_folder());
    build(first.path(), BUILD);
    fs::rename(first.path().join("cache"), second.path().join("cache")).unwrap();
    assert_eq!(build(second.path(), BUILD), "0 compiled, 8 reused");

    fs::write(second.path().join("cache/notes.txt"), "not the cache's").unwrap();
    assert_eq!(ranchero(second.path(), "cache clear --cache-dir=cache").1, "cache: 0 entries in 0 packs, 0 bytes\n");
    build(second.path(), &format!("{BUILD} --cache-megabytes=0 -O0"));
    assert!(ranchero(second.path(), "cache stats --cache-dir=cache").1.contains(" 0 packs"));
    assert!(second.path().join("cache/notes.txt").exists());

    fs::write(first.path().join("cache"), "a file, where nothing can be kept").unwrap();
    assert!(build(first.path(), BUILD).starts_with("warning: cannot write to the cache"));
    assert_equals_clean_build(first.path(), BUILD);
}

/// A limit on the size of files makes writes fail part of the way, as a full disk does.
#[cfg(unix)]
#[test]
fn a_build_that_runs_out_of_room_leaves_nothing_stale_or_partial() {
    let (folder, mut library) = (library_folder(), Library::default());
    build(folder.path(), BUILD);
    (0..Library::EDITS.len()).for_each(|edit| _ = library.edit(edit));
    fs::write(folder.path().join("in/a.ll"), library.text()).unwrap();
    let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {BUILD}");
    let mut shell = std::process::Command::new("sh");
    let cramped = shell.args(["-c", &script, env!("CARGO_BIN_EXE_ranchero")]).current_dir(&folder).output().unwrap();
    let stderr = String::from_utf8_lossy(&cramped.stderr);
    assert!(cramped.status.code() == Some(1) && stderr.contains("cannot write to the cache"), "{stderr}");
    assert_eq!(files_under(folder.path().join("out")), [] as [PathBuf; 0]);
    assert!(files_under(folder.path().join("cache")).iter().all(|path| path.extension().is_some()));
    build(folder.path(), BUILD);
    assert_equals_clean_build(folder.path(), BUILD);
}

#[test]
fn one_broken_file_does_not_stop_the_others() {
    let good = Library::default().text();
    let folder = folder_with(&[("in/a.ll", &good), ("in/b.ll", &good), ("in/c.ll", &good), ("c.ll", &good)]);
    build(folder.path(), BUILD);
    fs::write(folder.path().join("in/b.ll"), "define void @f() {\n  ret i32 0\n}").unwrap();
    let undefined =
        "target triple = \"amdgcn-amd-amdhsa\"\ndeclare void @g()\ndefine void @f() { call void @g() ret void }";
    fs::write(folder.path().join("in/d.ll"), undefined).unwrap();
    let (code, _, stderr) = ranchero(folder.path(), &format!("{BUILD} c.ll ./in/a.ll"));
    expect![[r#"
        error: in/c.ll and c.ll would both write the output `c`
        error: expected `void`, but this has the type `i32`
         --> in/b.ll:2:11
          |
        2 |   ret i32 0
          |           ^
        error: `g` is used but not defined, and a code object must be complete
         --> in/d.ll:2:1
          |
        2 | declare void @g()
          | ^^^^^^^
        0 compiled, 8 reused, 3 errors"#]]
    .assert_eq(&without_time(&stderr));
    let exists = |name| folder.path().join("out/gfx900").join(name).exists();
    assert_eq!((code, exists("a.hsaco"), exists("b.hsaco")), (1, true, false));
}

#[test]
fn a_manifest_links_modules_and_bundles_processors() {
    let common = r#"target triple = "amdgcn-amd-amdhsa"
        $twice = comdat any
        define linkonce_odr i32 @twice(i32 %x) noinline comdat { %y = add i32 %x, %x  ret i32 %y }"#;
    let main = format!(
        "{common}
        @own = internal addrspace(1) global i32 1
        @counter = external addrspace(1) global i32
        declare i32 @step()
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
          %a = load i32, ptr addrspace(1) @own
          %b = call i32 @step()
          %c = load i32, ptr addrspace(1) @counter
          %ab = add i32 %a, %b
          %abc = add i32 %ab, %c
          %sum = call i32 @twice(i32 %abc)
          store i32 %sum, ptr addrspace(1) %out
          ret void
        }}"
    );
    let part = |value: u32| {
        format!(
            "{common}
            @own = internal addrspace(1) global i32 {value}
            @counter = addrspace(1) global i32 100
            @local = internal addrspace(3) global i32 undef
            define i32 @step() {{
              %a = load i32, ptr addrspace(1) @own
              store volatile i32 %a, ptr addrspace(3) @local
              %b = load volatile i32, ptr addrspace(3) @local
              ret i32 %b
            }}"
        )
    };
    let manifest = "\u{feff}inputs = ['main.ll']\r\nprocessors = ['gfx803', 'gfx900']\r\nlink = 'all'\r\nbundle = true\r\n\
                    [inputs-for]\r\ngfx803 = ['old.ll']\r\ngfx900 = ['new.ll']";
    let folder = folder_with(&[
        ("in/main.ll", &main),
        ("in/old.ll", &part(10)),
        ("in/new.ll", &part(20)),
        ("in/ranchero.toml", manifest),
    ]);
    build(folder.path(), "build in/ranchero.toml");
    let bundle = fs::read(folder.path().join("in/out/all.hipfb")).unwrap();
    for (processor, sum) in [("gfx803", 222), ("gfx900", 242)] {
        let object = fs::read(folder.path().join(format!("in/out/{processor}/all.hsaco"))).unwrap();
        run(&object, &launch(1, &format!(r#"{{"buffer": "i32", "count": 1, "expect": [{sum}]}}"#))).unwrap();
        assert!((0..bundle.len()).step_by(4096).any(|at| bundle[at..].starts_with(&object)));
    }
    let (_, _, stderr) = ranchero(folder.path(), "build in/old.ll in/new.ll --mcpu=gfx900 --link=both");
    assert!(stderr.starts_with("error: `step` is also defined in in/old.ll\n --> in/new.ll:"), "{stderr}");
}

#[test]
fn watching_recovers_from_a_broken_save_and_follows_rules() {
    let folder = folder_with(&[("in/a.ll", &Library::default().text()), ("rare.rules", "")]);
    let arguments = format!("{BUILD} --rules=rare.rules");
    let mut child = command(folder.path(), &format!("{arguments} --watch")).stderr(Stdio::piped()).spawn().unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    let stderr = BufReader::new(child.stderr.take().unwrap());
    std::thread::spawn(move || stderr.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let sees = |text: &str| {
        std::iter::from_fn(|| lines.recv_timeout(Duration::from_secs(60)).ok()).any(|line| line.starts_with(text))
    };
    let saves =
        |name: &str, text: &str, expected: &str| fs::write(folder.path().join(name), text).is_ok() && sees(expected);
    let edited = Library { constant: 7, ..Library::default() }.text();
    let has_followed = sees("8 compiled")
        && saves("in/a.ll", &edited[..edited.len() / 2], "error")
        && saves("in/a.ll", &edited, "2 compiled, 6 reused")
        && saves("rare.rules", &rare_rule().text, "2 compiled, 6 reused");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(has_followed);
    assert_equals_clean_build(folder.path(), &arguments);
}
