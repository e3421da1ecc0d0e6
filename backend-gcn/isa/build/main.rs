//! Turns the opcode table in `opcodes/` into static data, so that nothing is built at start-up.
//!
//! A row is `NAME NUMBERS RESULTS < SOURCES ATTRIBUTES = FORMULA`:
//!
//! - `NUMBERS` is `gfx6,gfx7/gfx8,gfx9`. Equal neighbours are written once, and `-` means no encoding.
//! - An operand is `[=][CLASS:]TYPE[?]`, or one of `mask`, `label`, `scc`, `vcc` and `m0`. `=` ties it to a result, and
//!   `?` lets it be left out. The classes are `v`, `s`, `sc` (SGPR or constant), `si` (SGPR or inline constant) and `k`
//!   (literal); each format has a default. `xN` is N dwords, and `var` a size that depends on the instruction.
//! - An attribute is a `Properties` flag, a `Rate`, `commutes`, `swapped=NAME`, `no_return=NAME`, `needs=FEATURE`,
//!   `load=BYTES`, `store=BYTES`, `atomic=BYTES`, or `as=NAMES` for mnemonics that differ, laid out like the numbers.
//! - After a `|`, a second formula holds with `clamp`.
//!
//! `format FORMAT ATTRIBUTES` applies to the rows below it. `list NAME` is followed by lines `| NUMBERS | A | B ...`,
//! and `for NAME: ROW` makes a row of each, adding up the numbers and putting the columns in for `$1`, `$2`, ...

mod generate;
mod table;

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=opcodes");
    let mut rows = Vec::new();
    for file in ["scalar", "vector", "memory"] {
        let text = fs::read_to_string(format!("opcodes/{file}.txt")).expect("the opcode table is in the package");
        table::read(&text, &mut rows);
    }
    let directory = env::var_os("OUT_DIR").expect("cargo names the output directory");
    fs::write(Path::new(&directory).join("opcodes.rs"), generate::source(&rows)).expect("the directory is writable");
}
