//! The commands for people who write rules and goldens.

use expect_test::{expect, expect_file};
use ranchero::authoring::{UnseenRule, unseen_rules};
use ranchero::{Golden, Options, files};
use std::collections::HashSet;
use std::fs;
use std::path::Path;
use tempfile::{TempDir, tempdir};

const KERNEL: &str = "target triple = \"amdgcn-amd-amdhsa\"
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %x = load i32, ptr addrspace(1) %q
  %y = xor i32 %x, %i
  store i32 %y, ptr addrspace(1) %q
  ret void
}
";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Whether it succeeded, and all that it printed.
fn run(folder: &Path, arguments: &str) -> (bool, String) {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_ranchero"));
    command.current_dir(folder).args(arguments.split_whitespace());
    let output = command.env("RANCHERO_CACHE", folder.join("cache")).env_remove("UPDATE_EXPECT").output().unwrap();
    (output.status.success(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

fn with_rules(rules: &str, arguments: &str) -> (bool, String) {
    run(folder(&[("k.ll", KERNEL), ("my.rules", rules)]).path(), arguments)
}

fn goldens() -> Vec<Golden> {
    let paths = files::modules_in(&[Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/goldens")]).unwrap();
    paths.iter().flat_map(|path| Golden::read(path, &Options::default()).unwrap()).collect()
}

#[test]
fn the_goldens_hold() {
    let goldens = goldens();
    for (golden, (result, _)) in goldens.iter().zip(Golden::run_all(&goldens, 0)) {
        let text = result.unwrap_or_else(|errors| panic!("{}: {errors}", golden.name()));
        expect_file![golden.expectation()].assert_eq(&text);
    }
}

/// Most rules fire in a probe, or in a function that is built from their own patterns. Any other needs a golden.
/// None may get `rules check`'s warning that it never matches or wins: either the rule or the warning is wrong.
#[test]
fn each_built_in_rule_fires() {
    let families = [
        ("amdgcn", &["gfx900", "gfx600", "gfx810", "gfx906"][..]),
        ("r600", &["cypress", "cayman", "rv670", "redwood"][..]),
    ];
    let goldens = goldens();
    let [gcn, r600] = families.map(|(family, processors)| {
        let own = goldens.iter().filter(|golden| ranchero::processors().contains(&(&*golden.processor, family)));
        let in_goldens: HashSet<String> = own.flat_map(|golden| golden.fired_rules().unwrap()).collect();
        let mut unseen = unseen_rules(processors, 0).unwrap_or_else(|error| panic!("{error}"));
        unseen.retain(|rule| rule.warning.is_some() || !in_goldens.contains(&rule.name));
        unseen
    });
    // One family is enough for a rule that both have.
    let is_idle = |rule: &&UnseenRule| {
        !rule.place.file.starts_with("generic/")
            || [&gcn, &r600].iter().all(|rules| rules.iter().any(|other| other.name == rule.name))
    };
    let describe = |UnseenRule { name, place, warning }: &UnseenRule| {
        format!("{}:{}: `{name}` {}\n", place.file, place.line, warning.as_deref().unwrap_or("fires in no test"))
    };
    let idle: String = gcn.iter().chain(&r600).filter(is_idle).map(describe).collect();
    assert!(idle.is_empty(), "delete these rules, or give each a function in tests/goldens/rules:\n{idle}");
}

/// A block that begins with a file's name is that file. In a command's output, `...` stands for any text.
#[test]
fn the_guide_says_what_its_commands_print() {
    let (folder, mut count) = (folder(&[]), 0);
    for block in include_str!("../docs/write-a-fold.md").split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language != "console" {
            fs::write(folder.path().join(&text.lines().next().unwrap()[2..]), text).unwrap();
            continue;
        }
        for (arguments, shown) in text.split("$ ranchero ").filter_map(|part| part.split_once('\n')) {
            let (_, printed) = run(folder.path(), arguments);
            let is_without_z3 = printed.contains("`--prove` needs z3");
            for line in shown.lines().filter(|_| !is_without_z3) {
                let fits = |own: &str| {
                    line.trim().split("...").try_fold(own, |rest, part| Some(rest.split_once(part.trim())?.1)).is_some()
                };
                assert!(printed.lines().any(fits), "`{arguments}` did not print `{line}`:\n{printed}");
            }
            count += 1;
        }
    }
    assert_eq!(count, 9);
}

#[test]
fn mistakes_in_rules_come_with_advice() {
    let mistakes = [
        "r: (smaxx a b) = a;",
        "r: (add.i32 first 0) = frist;",
        "r: (add a) = a;",
        "r: (add.i33x a b) = a;",
        "r: (add.i32 a 0) if singel_use(a) = a;",
        "r: (add.i32 a b) = (add a (zext.i64 b));",
        "add_zero: (add.i32 a 0) = a;",
        "r: (add.i32 (add a b) c) = (v_add3_u32 a b c);",
        "r: (add.i32 a $c) if c < 0 = a;",
    ];
    let mut text = String::new();
    for mistake in mistakes {
        let (is_ok, printed) =
            with_rules(&format!("phase select;\n{mistake}"), "compile k.ll -mcpu=gfx803 --rules my.rules");
        assert!(!is_ok);
        let kept = printed
            .lines()
            .filter(|line| !line.contains('|') && !line.contains("--trust") && !line.contains("built in"));
        text.extend(kept.map(|line| format!("{line}\n")));
    }
    expect![[r#"
        error: unknown operation `smaxx`
         --> my.rules:2:5
          = note: did you mean `smax`?
        error: `frist` is not bound
         --> my.rules:2:24
          = note: did you mean `first`?
        error: `add` takes 2 operands, not 1
         --> my.rules:2:5
          = note: `ranchero rules reference` lists the operations, with their operands, and the guards
        error: unknown type `i33x`
         --> my.rules:2:9
          = note: did you mean `i32`?
        error: no function `singel_use` takes 1 operands
         --> my.rules:2:21
          = note: did you mean `single_use`?
        error: the rule `r` has a type error: `add` cannot take (i32, i64) and give i32
         --> my.rules:2:1
          = note: on gfx803
        error: there is already a rule named `add_zero`
         --> my.rules:2:1
        error: gfx803 has no such instruction
         --> my.rules:2:29
          = note: to leave the rule out there, give it a guard on a feature, such as `if gfx9_insts`
        error: the rule `r` can never apply: no input meets its pattern and its guards
         --> my.rules:2:1
          = note: on gfx803
    "#]]
    .assert_eq(&text);
}

#[test]
fn a_rule_with_an_effect_is_run() {
    let rule = |offset| {
        format!("\u{feff}phase select;\r\nr: (load.i32 bytes=4 space=local p) => (ds_read_b32 offset={offset} p);")
    };
    assert!(with_rules(&rule(0), "rules check my.rules --mcpu gfx900").1.contains("r: tested by execution"));
    let (is_ok, printed) = with_rules(&rule(4), "compile k.ll -mcpu=gfx900 --rules my.rules");
    assert!(!is_ok && printed.contains("fired in a kernel that went wrong"), "{printed}");
    assert!(with_rules(&rule(4), "compile k.ll -mcpu=gfx900 --rules my.rules --trust-rules").0);
}

#[test]
fn rules_that_undo_each_other_end() {
    let rules = "phase simplify;\nr: (xor.i32 a b) = (sub (or a b) (and a b));\ns: (sub.i32 (or a b) (and a b)) = (xor (xor a (add b 1)) (xor b (add b 1)));";
    let (is_ok, printed) = with_rules(rules, "compile k.ll -mcpu=gfx900 --rules my.rules");
    assert!(is_ok, "{printed}");
}

#[test]
fn useless_rules_are_reported_and_explained() {
    let rules = "phase select;
        dear: (xor.i32 a b) = (v_xor_b32 a b) cost 99;
        late: (sub.i32 a 5) = (v_subrev_u32 5 a);
        picky: (xor.i32 a b) if non_negative(a) && non_negative(b) = (v_xor_b32 a b) cost 1;";
    let explain = |rule| format!("explain k.ll -mcpu=gfx900 --rules my.rules --rule {rule}");
    let commands =
        ["rules check my.rules --mcpu gfx900".to_owned(), explain("dear"), explain("late"), explain("picky")];
    expect![[r#"
        my.rules:2: dear: proved
        my.rules:2: warning: `dear` never won: it lost to `vector_logic`
        my.rules:3: late: proved
        my.rules:3: warning: `late` never matched: `sub_constant` changed its pattern first
        my.rules:4: picky: proved
        3 rules: 3 proved, 0 tested only, 0 refuted
        `dear` fired on 0 lines of k
        k.ll:6: matched, but lost on cost to vector_logic
            %y = xor i32 %x, %i
        `late` fired on 0 lines of k
        no match: nothing has the shape of its pattern; `--html` shows the code that `select` gets
        `picky` fired on 0 lines of k
        k.ll:6: the pattern matched, but `if non_negative(a) && non_negative(b)` failed
            %y = xor i32 %x, %i
    "#]]
    .assert_eq(&commands.map(|arguments| with_rules(rules, &arguments).1).concat());
}

#[test]
fn a_missing_solver_is_named() {
    let (is_ok, printed) = with_rules("phase simplify;", "rules check my.rules --prove --solver no-such-solver");
    assert!(!is_ok && printed.contains("cannot run the solver `no-such-solver`"), "{printed}");
}

#[test]
fn names_stay_text_on_the_page() {
    let folder = folder(&[("k.ll", &KERNEL.replace("@k", "@\"<script>&\"").replace("%y", "%\"</label><b>\""))]);
    let (is_ok, page) = run(folder.path(), "explain k.ll -mcpu=gfx900 --html");
    assert!(
        is_ok && page.contains("&lt;script&gt;&amp;") && !page.contains("<script") && !page.contains("<b>"),
        "{page}"
    );
    assert!(page.lines().any(|line| line.contains("for=\"r5\"") && line.contains("v_xor_b32_e32")), "{page}");
}

#[test]
fn the_page_traces_a_line_to_the_last_pass_on_r600() {
    let folder = folder(&[("k.ll", &KERNEL.replace("amdgcn.workitem.id", "r600.read.tidig"))]);
    let (_, page) = run(folder.path(), "explain k.ll -mtriple=r600-- -mcpu=cypress --html");
    let last = page.rsplit("<summary>").next().unwrap();
    assert!(last.lines().any(|line| line.contains("for=\"r5\"") && line.contains("XOR_INT")), "{page}");
}

#[test]
fn impact_compiles_only_what_a_rule_can_touch() {
    let rules = "phase select;\nr: (xor.i32 (ctpop a) b) = (v_xor_b32 (v_bcnt_u32_b32 a 0) b);";
    let folder = folder(&[("k.ll", KERNEL), ("my.rules", rules)]);
    for _ in 0..2 {
        let (_, printed) = run(folder.path(), "rules impact my.rules . --mcpu gfx900");
        assert_eq!(printed, "r: fired 0 times in 0 functions\n0 of 1 functions changed; 0 were compiled again\n");
    }
    let (_, stats) = run(folder.path(), "rules stats k.ll --mcpu gfx900 --rules my.rules");
    assert!(stats.contains("  vector_logic\n") && stats.lines().last().unwrap().contains(" r "), "{stats}");
    assert!(run(folder.path(), "rules list ctpop --rules my.rules").1.starts_with("select   r: (xor.i32"));
    assert!(run(folder.path(), "rules reference --mcpu cypress").1.contains("| `MULADD_IEEE` |"));
}

#[test]
fn a_failed_launch_is_never_blessed() {
    let launch = |last| {
        let buffer = format!(r#"{{"buffer": "i32", "data": [4, 4], "expect": [4, {last}]}}"#);
        format!(
            r#"{{"launches": [{{"name": "n", "kernel": "k", "global": [2, 1, 1], "local": [2, 1, 1], "args": [{buffer}]}}]}}"#
        )
    };
    let folder =
        folder(&[("a&b.ll", &format!("\u{feff}; processors: gfx900\r\n{KERNEL}")), ("a&b.launch.json", &launch(6))]);
    let (path, expected) = (folder.path(), folder.path().join("a&b.gfx900.expected"));
    assert!(!run(path, "test . --bless --junit out.xml").0 && !expected.exists());
    assert!(fs::read_to_string(path.join("out.xml")).unwrap().contains("a&amp;b@gfx900\" time"));
    fs::write(path.join("a&b.launch.json"), launch(5)).unwrap();
    assert!(run(path, "test . --bless").0);
    fs::write(&expected, fs::read_to_string(&expected).unwrap().replace('\n', " \r\n\r\n")).unwrap();
    assert_eq!(run(path, "test . --filter gfx9"), (true, "1 passed, 0 blessed, 0 failed\n".to_owned()));
    assert!(!run(path, "test . --filter nothing").0);
}

#[test]
fn bisect_names_the_application_that_changes_a_result() {
    let kernel = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %a = load <4 x i32>, ptr addrspace(1) %p
  %x = extractelement <4 x i32> %a, i32 0
  %y = extractelement <4 x i32> %a, i32 1
  %z = extractelement <4 x i32> %a, i32 2
  %apart = xor i32 %x, %y
  %overlapping = xor i32 %y, %z
  %also = xor i32 %x, %z
  %less = sub i32 %z, %x
  %b = insertelement <4 x i32> %a, i32 %apart, i32 0
  %c = insertelement <4 x i32> %b, i32 %overlapping, i32 1
  %d = insertelement <4 x i32> %c, i32 %also, i32 2
  %e = insertelement <4 x i32> %d, i32 %less, i32 3
  store <4 x i32> %e, ptr addrspace(1) %p
  ret void
}";
    let launch = r#"{"launches": [{"name": "n", "kernel": "k", "global": [1, 1, 1], "local": [1, 1, 1],
        "args": [{"buffer": "i32", "data": [1, 2, 3, 0], "expect": [3, 1, 2, 2]}]}]}"#;
    let report = |rules: &str| {
        let folder = folder(&[("k.ll", kernel), ("k.json", launch), ("my.rules", rules)]);
        run(folder.path(), "bisect k.ll k.json -mcpu=gfx900 --rules my.rules --trust-rules").1
    };
    let one = "phase simplify; careless: (xor.i32 a b) = (or a b);";
    let several = format!("{one} backwards: (sub.i32 a b) = a;");
    let stand_in =
        "phase select; first: (xor.i32 a b) = (s_or_b32 a b) cost 1; second: (xor.i32 a b) = (s_or_b32 b a) cost 2;";
    expect![[r#"
        n: FAILED: element 1 of argument 0 is 3, but 1 was expected
        no optional pass changes the result
        the first rule that changes the result: careless
        it does so in its application 2, in `k`, at k.ll:7
        n: FAILED: element 1 of argument 0 is 3, but 1 was expected
        no optional pass changes the result
        the first rule that changes the result: careless
        it does so in its application 2, in `k`, at k.ll:7
        n: FAILED: element 1 of argument 0 is 3, but 1 was expected
        the first pass that changes the result: describe-accesses
        the first rule that changes the result: first
        it does so in its application 2, in `k`, at k.ll:7
    "#]]
    .assert_eq(&[one, &several, stand_in].map(report).concat());
}

#[test]
fn users_files_outlive_changes_to_the_built_in_rules() {
    let listed = |name: &str| with_rules("", &format!("rules list {name}")).1.contains(&format!(" {name}: "));
    assert!(!listed("freeze_undef") && listed("scaled_extension"));
    let rules = "phase simplify; scaled_extension: (xor.i32 a a) = 0;";
    let (is_ok, printed) = with_rules(rules, "compile k.ll -mcpu=gfx900 --rules my.rules --disable-rule freeze_undef");
    assert!(is_ok, "{printed}");
    assert!(!with_rules(rules, "compile k.ll -mcpu=gfx900 --disable-rule freeze_undefined").0);
}
