//! Which stages run again after each kind of edit.

use crate::library::{Library, rare_rule};
use expect_test::expect;
use ranchero::{Compiler, Options};

#[test]
fn an_edit_runs_only_the_stages_that_it_can_change() {
    let (mut compiler, mut library, mut log) = (Compiler::new(), Library::default(), String::new());
    let mut options = Options::for_processor("gfx900");
    let mut step = |edit: &str, library: &Library, options: &Options| {
        let output = compiler.compile("library.ll", library.text(), options).unwrap();
        let clean = Compiler::with_jobs(1).compile("library.ll", library.text(), options).unwrap();
        assert!(output.bytes == clean.bytes, "stale after {edit}");
        let executed = compiler.take_executed().into_iter().map(|it| format!(" {:?}({})", it.stage, it.function));
        log += &format!("{edit}:{}\n", executed.collect::<String>());
    };
    step("the first time", &library, &options);
    for kind in 0..Library::EDITS.len() {
        step(library.edit(kind), &library, &options);
    }
    options.rule_files.push(rare_rule());
    step("a rule", &library, &options);
    options.processor = Some("gfx803".to_owned());
    step("the processor", &library, &options);
    expect![[r#"
        the first time: Lower(callee) Compile(callee) Lower(calls) Compile(calls) Lower(inlined) Lower(inlines) Compile(inlines) Lower(reverses) Compile(reverses)
        a comment:
        the order of functions:
        the numbers of attributes and metadata:
        a table's contents:
        a kernel's constant: Lower(calls) Compile(calls)
        a callee's constant: Lower(callee) Compile(callee)
        an inlined function's constant: Lower(inlined) Compile(inlines)
        a callee's inputs: Lower(callee) Compile(callee) Compile(calls)
        a type: Lower(reverses) Compile(reverses)
        the size of a callee's LDS: Compile(calls)
        an attribute: Lower(inlines) Compile(inlines)
        a metadata node: Lower(reverses) Compile(reverses)
        a rule: Compile(reverses)
        the processor: Compile(callee) Compile(calls) Compile(inlines) Compile(reverses)
    "#]].assert_eq(&log);
}

#[test]
fn a_remembered_error_is_located_in_the_current_text() {
    let mut compiler = Compiler::new();
    let mut line_of_error = |comments: &str| {
        let text = format!("define i32 @f() {{\n{comments}ret i32 %missing\n}}");
        compiler.compile("f.ll", text, &Options::default()).unwrap_err().0[0].place.as_ref().unwrap().line
    };
    assert_eq!([line_of_error(""), line_of_error("; one\n; two\n")], [2, 4]);
}
