//! Arguments in, exit status out. Each subcommand has its own file.

mod cache;
mod filecheck;
mod ptxas_options;
mod sass;
mod status;
mod suite_options;
mod toolchain;
mod verify;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use status::Status;

#[derive(Parser)]
enum Command {
    /// Assemble hand-written PTX; report and limit its resources
    Verify(Box<verify::Args>),
    /// Print the machine code of a PTX file
    Sass(sass::Args),
    /// List, install and remove releases of ptxas and nvdisasm
    Toolchain(toolchain::Args),
    /// Show or clear the remembered results
    Cache(cache::Args),
}

/// Runs ptxlit with the given command line, whose first word is the program's name.
pub fn main(args: Vec<OsString>) -> ExitCode {
    // Before clap, whose set-up would be much of a small FileCheck call.
    if let Some((program_name, args)) = filecheck::requested(&args) {
        return filecheck::main(program_name, args);
    }
    let result = match Command::parse_from(args) {
        Command::Toolchain(args) => toolchain::main(args),
        Command::Verify(args) => verify::main(*args),
        Command::Sass(args) => sass::main(args),
        Command::Cache(args) => cache::main(args),
    };
    let status = result.unwrap_or_else(|error| {
        let _ = writeln!(anstream::stderr(), "{error}");
        Status::Usage
    });
    ExitCode::from(status as u8)
}
