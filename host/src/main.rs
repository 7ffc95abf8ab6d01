//! The `toolgate` command.

fn main() -> std::process::ExitCode {
    toolgate::run_command()
}
