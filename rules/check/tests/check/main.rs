//! The checker, without a solver: what it must refute, what it must let pass, and what it says.

mod classic_mistakes;
mod meanings;

use expect_test::Expect;
use ranchero_gcn_isa::Processor;
use ranchero_rule_check::text::Variant;
use ranchero_rule_check::{Checker, Verdict};
use ranchero_rules::RuleFile;

/// The verdict on each rule of a file on gfx900, a line each, with the details of a refutation.
#[track_caller]
fn check(rules: &'static str, expected: Expect) {
    let file = RuleFile { name: "test.rules".into(), text: rules.into() };
    let library =
        ranchero_backend_gcn::select::library(&Processor::from_name("gfx900").unwrap(), &[file], &[]).unwrap();
    let mut text = String::new();
    for (source, _) in (0..).zip(library.rules()).take_while(|(_, source)| source.file == 0) {
        let finding = Checker::new(None).check(&library, &Variant::all(&library, source).unwrap()).unwrap();
        text += &match finding.verdict {
            Verdict::Refuted(fault) => {
                let details: String = fault.details.iter().map(|line| format!("  {line}\n")).collect();
                format!("{} {}\n{details}", library.name(source), fault.headline)
            }
            Verdict::Proved | Verdict::Tested => format!("{} holds\n", library.name(source)),
            verdict => format!("{}: {verdict:?}\n", library.name(source)),
        };
    }
    expected.assert_eq(&text);
}
