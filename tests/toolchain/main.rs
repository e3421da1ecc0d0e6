//! Checks against LLVM 22's tools and CMake. `cargo test --test toolchain` runs them; plain `cargo test` does not.

use ranchero::{Compiler, Options, OutputKind};
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::tempdir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RANCHERO: &str = env!("CARGO_BIN_EXE_ranchero");
const MODULE: &str = include_str!("everything.ll");
const SHADERS: &str = include_str!("shaders.ll");

#[track_caller]
fn tool(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program)
        .current_dir(folder)
        .args(arguments)
        .output()
        .unwrap_or_else(|error| panic!("{program}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{program} {arguments:?}:\n{stdout}{stderr}");
    stdout
}

fn write(folder: &Path, name: &str, text: &str, options: &Options, output: OutputKind) {
    let compiled = Compiler::new().compile("k.ll", text, &Options { output, ..options.clone() });
    fs::write(folder.join(name), compiled.unwrap_or_else(|errors| panic!("{errors}")).bytes).unwrap();
}

fn options(triple: &str, processor: &str, version: u8) -> Options {
    Options { triple: Some(triple.to_owned()), code_object_version: Some(version), ..Options::for_processor(processor) }
}

/// The kind, binding, visibility and name of each symbol that others can see, in the table that `flag` names.
fn exported(folder: &Path, flag: &str, file: &str) -> Vec<String> {
    let table = tool(folder, "llvm-readelf-22", &[flag, "-W", file]);
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let rows = rows.filter(|row| row.len() >= 8 && matches!(row[4], "GLOBAL" | "WEAK"));
    let mut symbols: Vec<_> = rows.map(|row| [&row[3..6], &row[7..]].concat().join(" ")).collect();
    symbols.sort();
    symbols
}

#[test]
fn llvm_mc_makes_our_object_of_our_assembly() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let hsa = [
        ("gfx600", 5),
        ("gfx700", 4),
        ("tonga", 5),
        ("gfx810", 5),
        ("gfx900", 6),
        ("gfx906:sramecc+:xnack-", 5),
        ("gfx9-generic", 6),
    ];
    let mut cases: Vec<_> = hsa.map(|(processor, version)| ("amdgcn-amd-amdhsa", processor, version, MODULE)).into();
    for triple in ["amdgcn-mesa-mesa3d", "amdgcn-amd-amdpal", "amdgcn--"] {
        cases.extend(
            ["tahiti", "fiji", "gfx900"]
                .into_iter()
                .flat_map(|cpu| [(triple, cpu, 6, MODULE), (triple, cpu, 6, SHADERS)]),
        );
    }
    for (triple, target_id, version, text) in cases {
        let options = options(triple, target_id, version);
        write(folder, "k.s", text, &options, OutputKind::Assembly);
        write(folder, "k.o", text, &options, OutputKind::Object);
        let (processor, features) =
            target_id.split_once(':').map_or((target_id, ""), |(name, _)| (name, "+sramecc,-xnack"));
        let target = [format!("-triple={triple}"), format!("-mcpu={processor}"), format!("-mattr={features}")];
        tool(folder, "llvm-mc-22", &[&target[0], &target[1], &target[2], "-filetype=obj", "k.s", "-o", "mc.o"]);
        let view = |file| {
            let sections = [
                ".text",
                ".text.shared",
                ".rodata",
                ".data",
                ".data.rel.ro",
                ".note",
                ".AMDGPU.config",
                ".init_array.101",
            ];
            let dumps =
                tool(folder, "llvm-readelf-22", &[sections.map(|name| ["-x", name]).as_flattened(), &[file]].concat());
            let header = tool(folder, "llvm-readelf-22", &["-h", file]);
            let header: Vec<_> = header
                .lines()
                .filter(|line| line.contains("ABI") || line.contains("Flags"))
                .map(str::to_owned)
                .collect();
            let mut relocations: Vec<_> =
                tool(folder, "llvm-objdump-22", &["-r", file]).lines().skip(2).map(str::to_owned).collect();
            relocations.sort();
            let mut dumps: Vec<_> = dumps.split("Hex dump").map(|dump| dump.trim().to_owned()).collect();
            dumps.sort();
            (header, exported(folder, "-s", file), relocations, dumps)
        };
        assert_eq!(view("k.o"), view("mc.o"), "{triple} {target_id}");
    }
}

#[test]
fn symbols_and_argument_metadata_are_those_of_llc() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("k.ll"), MODULE).unwrap();
    for (processor, version) in [("gfx803", 4), ("gfx803", 5), ("gfx900", 6)] {
        write(folder, "k.o", MODULE, &options("amdgcn-amd-amdhsa", processor, version), OutputKind::Object);
        let target = [format!("-mcpu={processor}"), format!("--amdhsa-code-object-version={version}")];
        tool(
            folder,
            "llc-22",
            &["-mtriple=amdgcn-amd-amdhsa", &target[0], &target[1], "-filetype=obj", "k.ll", "-o", "llc.o"],
        );
        let view = |file| {
            let is_ours_to_choose = |line: &&str| {
                ["gpr_", "segment_fixed", "AMDGPU  ", "dynamic_stack"].iter().any(|key| line.contains(key))
            };
            let notes = tool(folder, "llvm-readelf-22", &["-n", file]);
            exported(folder, "-s", file)
                .into_iter()
                .chain(notes.lines().filter(|line| !is_ours_to_choose(line)).map(str::to_owned))
                .collect::<Vec<_>>()
        };
        fs::write(folder.join("ours"), view("k.o").join("\n")).unwrap();
        fs::write(folder.join("theirs"), view("llc.o").join("\n")).unwrap();
        tool(folder, "diff", &["-U2", "theirs", "ours"]);
    }
}

#[test]
fn our_code_object_has_the_structure_that_lld_gives_our_object() {
    let folder = tempdir().unwrap();
    let (folder, options) = (folder.path(), options("amdgcn-amd-amdhsa", "gfx900", 5));
    write(folder, "k.o", MODULE, &options, OutputKind::Object);
    write(folder, "k.hsaco", MODULE, &options, OutputKind::Loadable);
    tool(folder, "ld.lld-22", &["-shared", "--no-undefined", "k.o", "-o", "lld.hsaco"]);
    let view = |file| {
        let relocations = tool(folder, "llvm-readelf-22", &["--dyn-relocations", file]);
        let rows = relocations
            .lines()
            .filter(|line| line.contains("R_AMDGPU"))
            .map(|line| line.split_whitespace().collect::<Vec<_>>());
        let mut relocations: Vec<_> =
            rows.map(|row| format!("{} {}", row[2], row.get(4..).unwrap_or_default().join(" "))).collect();
        relocations.sort();
        (exported(folder, "--dyn-syms", file), relocations, tool(folder, "llvm-readelf-22", &["-n", file]))
    };
    assert_eq!(view("k.hsaco"), view("lld.hsaco"));
    assert_eq!(
        exported(folder, "--hash-symbols", "k.hsaco").len(),
        exported(folder, "--hash-symbols", "lld.hsaco").len()
    );
}

fn build_example(name: &str, folder: &Path) {
    tool(folder, "cmake", &["-G", "Ninja", &format!("-DRANCHERO={RANCHERO}"), &format!("{ROOT}/examples/{name}")]);
    tool(folder, "ninja", &[]);
    assert!(tool(folder, "ninja", &[]).contains("no work to do"));
}

fn run_saxpy(folder: &Path, object: &str) {
    assert!(
        tool(folder, RANCHERO, &["run", object, &format!("{ROOT}/examples/saxpy.launch.json")])
            .starts_with("saxpy: ok")
    );
}

#[test]
fn the_opencl_example_builds_under_ninja_and_runs() {
    let folder = tempdir().unwrap();
    build_example("opencl", folder.path());
    ["blas/gfx803/blas.hsaco", "blas/gfx900/blas.hsaco"]
        .into_iter()
        .for_each(|object| run_saxpy(folder.path(), object));
}

#[test]
fn the_hip_example_embeds_a_bundle_that_clang_can_unpack() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    build_example("hip", folder);
    tool(folder, "llvm-objcopy-22", &["--dump-section=.hip_fatbin=embedded", "blas_kernels/saxpy.host.o", "copy.o"]);
    let bundler = |arguments: &[&str]| {
        tool(folder, "clang-offload-bundler-22", &[&["--type=o", "--input=embedded"], arguments].concat())
    };
    assert_eq!(bundler(&["--list"]).lines().filter(|id| id.starts_with("hipv4-amdgcn-amd-amdhsa--gfx90")).count(), 2);
    bundler(&["--unbundle", "--targets=hipv4-amdgcn-amd-amdhsa--gfx906", "--output=unpacked.hsaco"]);
    run_saxpy(folder, "unpacked.hsaco");
}
