//! The `toolgate` command.

/// A decision makes hundreds of small allocations, and the service frees many on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    toolgate::run_command()
}
