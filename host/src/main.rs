//! The `toolgate` command.

mod allocator;

fn main() -> std::process::ExitCode {
    if !std::env::args_os().any(|word| word == "hook") {
        allocator::settle_in();
    }
    toolgate::run_command()
}
