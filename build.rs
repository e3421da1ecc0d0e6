//! Most inputs compile in a few milliseconds, so the time that the loader takes to start the binary counts.

use std::process::Command;
use std::{env, fs, io, path::Path};

/// What the standard library asks the linker for, with the archives that serve in its place.
const ARCHIVES: [(&str, &str); 7] = [
    ("c", "-l:libc.a -l:libgcc_eh.a -l:libgcc.a"),
    ("gcc_s", "-l:libgcc_eh.a"),
    ("m", "-l:libm.a"),
    ("dl", "-l:libdl.a"),
    ("pthread", "-l:libpthread.a"),
    ("rt", "-l:librt.a"),
    ("util", "-l:libutil.a"),
];

/// A script that lays the functions of a typical compilation side by side, so that a run maps and fetches fewer pages.
/// The list has their symbols up to the hash. A name that is out of date matches nothing.
fn gathering_script() -> String {
    let place = |name| format!("*(.text.{name}* .text.unlikely.{name}*)\n");
    let places: String = include_str!("hot_functions.txt").lines().map(place).collect();
    format!("SECTIONS {{ .text.hot : {{\n{places}}} }} INSERT BEFORE .text;\n")
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=MOLD_PATH");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_native = ["HOST", "TARGET"].map(variable) == ["x86_64-unknown-linux-gnu"; 2];
    if !is_native || variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return Ok(());
    }
    // At a fixed address there are no pointers to relocate.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    let folder = variable("OUT_DIR");
    // Other linkers than the default, such as mold, refuse such a script.
    let has_other_linker = ["link", "fuse-ld"].iter().any(|word| variable("CARGO_ENCODED_RUSTFLAGS").contains(word))
        || !(variable("RUSTC_LINKER") + &variable("MOLD_PATH")).is_empty();
    if variable("PROFILE") == "release" && !has_other_linker {
        fs::write(Path::new(&folder).join("hot.ld"), gathering_script())?;
        println!("cargo::rustc-link-arg-bins=-T{folder}/hot.ld");
    }
    // Cargo cannot give `crt-static` to a binary without giving it to the procedural macros too, which refuse it.
    // So linker scripts stand in for the shared libraries. Some systems ship the C library's archive apart.
    let found = Command::new("cc").arg("-print-file-name=libc.a").output()?;
    if found.stdout.starts_with(b"/") {
        for (library, archives) in ARCHIVES {
            fs::write(Path::new(&folder).join(format!("lib{library}.so")), format!("GROUP({archives})\n"))?;
        }
        println!("cargo::rustc-link-arg-bins=-L{folder}");
        println!("cargo::rustc-link-arg-bins=-static");
    }
    Ok(())
}
