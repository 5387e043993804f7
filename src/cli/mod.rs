//! Arguments in, exit status out. Each subcommand has its own file.

use std::ffi::OsString;
use std::process::ExitCode;

/// Runs ptxlit with the given command line, whose first word is the program's name.
pub fn main(_args: Vec<OsString>) -> ExitCode {
    ExitCode::from(2)
}
