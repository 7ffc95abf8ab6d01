//! The `toolgate` command.

fn main() -> std::process::ExitCode {
    toolgate::cli::run()
}
