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

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_native = ["HOST", "TARGET"].map(variable) == ["x86_64-unknown-linux-gnu"; 2];
    if !is_native || variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return Ok(());
    }
    // At a fixed address there are no pointers to relocate.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // Cargo cannot give `crt-static` to a binary without giving it to the procedural macros too, which refuse it.
    // So linker scripts stand in for the shared libraries. Some systems ship the C library's archive apart.
    let found = Command::new("cc").arg("-print-file-name=libc.a").output()?;
    if found.stdout.starts_with(b"/") {
        let folder = variable("OUT_DIR");
        for (library, archives) in ARCHIVES {
            fs::write(Path::new(&folder).join(format!("lib{library}.so")), format!("GROUP({archives})\n"))?;
        }
        println!("cargo::rustc-link-arg-bins=-L{folder}");
        println!("cargo::rustc-link-arg-bins=-static");
    }
    Ok(())
}
