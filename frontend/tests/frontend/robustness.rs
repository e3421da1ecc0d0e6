//! Text that is saved oddly, damaged, deep or huge.

use crate::lowered;
use ranchero_frontend::Source;

const SAMPLE: &str = r#"; Größe
target triple = "amdgcn-amd-amdhsa"
%"struct.a b" = type { i32, [2 x <2 x half>] }
$f = comdat any
@"tabelle ü" = internal addrspace(4) constant [2 x i16] [i16 1, i16 -1], align 2
define linkonce_odr hidden i32 @f(ptr addrspace(1) noundef %p, i32 %n) #0 comdat {
entry:
  %slot = alloca %"struct.a b", align 4, addrspace(5)
  br label %"a loop" ; a comment
"a loop":
  %i = phi i32 [ 0, %entry ], [ %next, %"a loop" ]
  %at = getelementptr inbounds [2 x i16], ptr addrspace(4) @"tabelle ü", i64 0, i32 %i
  %half = load i16, ptr addrspace(4) %at, align 2, !tbaa !0
  %whole = load %"struct.a b", ptr addrspace(5) %slot
  %lanes = extractvalue %"struct.a b" %whole, 1, 1
  %swapped = shufflevector <2 x half> %lanes, <2 x half> <half 1.0, half poison>, <2 x i32> <i32 2, i32 0>
  %old = atomicrmw add ptr addrspace(1) %p, i32 %i syncscope("agent") monotonic, align 4
  %next = tail call i32 @llvm.umax.i32(i32 %old, i32 1)
  switch i32 %next, label %"a loop" [
    i32 7, label %done
  ]
done:
  ret i32 %i
}
define void @g() { ret void }
attributes #0 = { nounwind "target-cpu"="gfx900" }
!0 = !{!1, !1, i64 0}
!1 = !{!"short", !{!"root"}, i64 0}
"#;

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = lowered(SAMPLE);
    assert!(!clean.starts_with("at `"), "{clean}");
    let one_line = SAMPLE.replace("; Größe", "").replace("; a comment", "").replace('\n', " ");
    let variants = [
        SAMPLE.replace('\n', "\r\n"),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.trim_end().to_owned(),
        SAMPLE.replace("\n  ", "\n\t\t"),
        SAMPLE.replace(", ", " ,\n"),
        one_line,
    ];
    for variant in variants {
        assert_eq!(lowered(&variant), clean, "{variant}");
    }
}

#[test]
fn damaged_text_is_read_or_refused_in_place() {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<&str> = SAMPLE.split_inclusive([' ', '\n', '(', ',']).collect();
    for _ in 0..1500 {
        let mut damaged = words.clone();
        let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
        match random.u8(..4) {
            0 => drop(damaged.remove(at)),
            1 => damaged.swap(at, other),
            2 => damaged[at] = words[other],
            _ => damaged.truncate(at),
        }
        let text = damaged.concat();
        // This verifies the IR, or finds the error's place in the text.
        lowered(&text);
        if let Ok(source) = Source::read(text, None) {
            (0..source.module().functions.len()).for_each(|index| _ = source.key(index));
        }
    }
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let nested =
        |open: &str, middle: &str, close: &str| format!("{}{middle}{}", open.repeat(20_000), close.repeat(20_000));
    let (ty, sum) = (nested("[1 x ", "i8", "]"), nested("add (i32 1, i32 ", "1", ")"));
    let chain: String = (0..20_000).map(|number| format!("%t{number} = type {{ %t{} }}\n", number + 1)).collect();
    let texts = [
        format!("@g = global {ty} undef"),
        format!("define void @f() {{ store {ty} undef, ptr null ret void }}"),
        format!("@g = global i32 {sum}"),
        format!("define i32 @f() {{ ret i32 {sum} }}"),
        format!("{chain}%t20000 = type {{ i8 }}"),
    ];
    for text in texts {
        assert!(lowered(&text).contains("128 deep"), "{}", &text[..40]);
    }
}

#[test]
fn huge_sizes_are_refused_at_once() {
    let texts = [
        "@g = global [999999999999 x [999999999999 x i8]] undef",
        "@g = global { i8, [999999999999 x i8] } { i8 1, [999999999999 x i8] undef }",
        "define void @f() { %v = load [1000000 x i8], ptr null ret void }",
        "define void @f() { %v = alloca i64, i32 -1, addrspace(5) ret void }",
    ];
    for text in texts {
        let message = lowered(text);
        assert!(message.contains("at most") || message.contains("larger than"), "{message}");
    }
}

#[test]
fn long_runs_of_comments_need_no_stack() {
    let text = format!("define void @f() {{\n{}ret void }}", "; ü\n".repeat(200_000));
    assert_eq!(lowered(&text), lowered("define void @f() { ret void }"));
}

#[test]
fn an_attachment_may_be_named_like_a_debug_node() {
    let text = "define void @f() { store i8 0, ptr null, !DIAssignID !0 ret void } !0 = distinct !DIAssignID()";
    assert_eq!(lowered(text), lowered("define void @f() { store i8 0, ptr null ret void }"));
}
