//! The `ranchero` command.

mod cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ranchero::silence_contained_panics();
    let code = cli::main();
    // Otherwise the allocator hands its pages back one by one, just before the kernel takes them all.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    code
}
