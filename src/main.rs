//! The `ranchero` command.

mod cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ranchero::silence_contained_panics();
    // A page that the allocator hands back must be cleared again, and at the end the kernel takes them all anyway.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
    cli::main()
}
