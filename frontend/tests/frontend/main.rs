//! Goldens of what the front end makes of a text, and of what it says when it refuses one.

mod intrinsics;
mod keys;
mod lowering;
mod modules;
mod refusals;
mod robustness;

use expect_test::Expect;
use ranchero_frontend::read_functions;
use ranchero_ir::{Error, NoMachine, verify};

/// The functions' IR, or the error.
fn lowered(text: &str) -> String {
    match read_functions(text, None) {
        Ok((_, functions)) => {
            functions.iter().for_each(|function| verify(function, &NoMachine).expect("the IR is well formed"));
            functions.iter().map(ToString::to_string).collect()
        }
        Err(error) => describe(text, &error),
    }
}

/// The message, after the first characters that it points at.
fn describe(text: &str, error: &Error) -> String {
    let rest = text[error.location.0 as usize..].lines().next().unwrap_or_default();
    format!("at `{}`: {error}\n", rest.chars().take(12).collect::<String>().trim_end())
}

fn check(text: &str, expect: Expect) {
    expect.assert_eq(&lowered(text));
}
