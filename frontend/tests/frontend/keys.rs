//! Which edits change a function's key, and which do not.

use ranchero_frontend::Source;

const MODULE: &str = r#"
%Inner = type { i32, i32 }
%Outer = type { i8, %Inner }
%Unused = type { i16 }
@table = addrspace(1) global i32 1, align 4
declare void @callee(i8 signext)
define void @f(ptr %p) #0 {
entry:
  %q = getelementptr %Outer, ptr %p, i64 1
  %v = load i32, ptr addrspace(1) @table, !alias.scope !3, !noalias !4
  call void @callee(i8 1) #1
  call void asm "a;b", ""()
  store i32 %v, ptr %q, !tbaa !7, !dbg !8
  ret void
}
attributes #0 = { "denormal-fp-math"="ieee" }
attributes #1 = { nounwind }
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
!3 = !{!1}
!4 = !{!2}
!5 = !{!"root"}
!6 = !{!"int", !5, i64 0}
!7 = !{!6, !6, i64 0}
!8 = !DILocation(line: 3)
"#;

fn key(text: &str) -> u128 {
    let source = Source::read(text, None).unwrap();
    source.key(source.module().functions.iter().position(|header| &*header.symbol.name == "f").unwrap())
}

fn changes_key(from: &str, to: &str) -> bool {
    assert!(MODULE.contains(from), "{from}");
    key(&MODULE.replace(from, to)) != key(MODULE)
}

#[test]
fn a_key_ignores_what_cannot_change_the_code() {
    let edits = [
        ("entry:", "entry:   ; a comment with \"quotes\", @names and !7\n\n"),
        ("\n  ", "\n\t"),
        ("\n", "\r\n"),
        ("declare", "define void @first() { ret void }\ndeclare"),
        ("!7", "!70"),
        ("!1", "!11"),
        ("#0", "#5"),
        ("#1", "#6"),
        ("{ i16 }", "{ i64 }"),
        ("global i32 1", "global i32 2"),
        ("line: 3", "line: 4"),
    ];
    for (from, to) in edits {
        assert!(!changes_key(from, to), "{from} -> {to}");
    }
}

#[test]
fn a_key_covers_all_that_the_function_uses() {
    let edits = [
        ("i64 1", "i64 2"),
        ("a;b", "a;c"),
        ("  ret void\n}", "    #dbg_value(i32 %v, !8, !DIExpression(), !8)\n  ret void\n}"),
        ("{ i32, i32 }", "{ i32, i64 }"),
        ("align 4", "align 8"),
        ("global i32", "constant i32"),
        ("signext", "zeroext"),
        ("ieee", "preserve-sign"),
        ("!4 = !{!2}", "!4 = !{!1}"),
        ("!\"int\", !5", "!\"int\", !0"),
        ("%Inner = ", "target triple = \"r600--\"\n%Inner = "),
    ];
    for (from, to) in edits {
        assert!(changes_key(from, to), "{from} -> {to}");
    }
}

#[test]
fn the_declaration_of_an_intrinsic_counts() {
    let body = "define void @f() { call i8 @llvm.ctpop.i8(i8 0) ret void }";
    let with = |result: &str| key(&format!("declare {result} @llvm.ctpop.i8(i8)\n{body}"));
    assert_ne!(with("i8"), with("i16"));
}
