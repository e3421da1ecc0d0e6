//! A quick slice of the search, and checks of the tools that it rests on.

use ranchero_difftest::program::Program;
use ranchero_difftest::reduce::reduce;
use ranchero_difftest::trial::{GCN_PROCESSORS, R600_PROCESSORS, Trial, Verdict};

fn check_seeds(processors: &[&str], count: u64) {
    let mut agreeing = 0;
    for seed in 0..count {
        let verdict = Trial::new(seed, processors, &[]).judge(None);
        assert_eq!(verdict.kind(), None, "seed {seed}: {verdict:?}");
        agreeing += u64::from(matches!(verdict, Verdict::Agrees(50..)));
    }
    assert!(agreeing * 4 >= count * 3, "only {agreeing} of {count} programs show anything");
}

#[test]
fn random_programs_run_right_on_gcn() {
    check_seeds(&GCN_PROCESSORS, 40);
}

#[test]
fn random_programs_run_right_on_r600() {
    check_seeds(&R600_PROCESSORS, 20);
}

#[test]
fn a_program_is_reduced_to_what_matters() {
    let has_division = |program: &Program| program.to_string().contains("sdiv");
    let program = (0..).map(|seed| Trial::new(seed, &["gfx900"], &[]).program).find(has_division).unwrap();
    let reduced = reduce(program.clone(), has_division);
    assert!(has_division(&reduced));
    assert!(reduced.to_string().lines().count() < 30, "{reduced}");
}
