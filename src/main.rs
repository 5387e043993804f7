//! The `ptxlit` executable.

fn main() -> std::process::ExitCode {
    ptxlit::main(std::env::args_os().collect())
}
