//! Arguments in, exit status out. Each subcommand has its own file.

mod cache;
mod filecheck;
mod ptxas_options;
mod run;
mod sass;
mod status;
mod suite_options;
mod toolchain;
mod verify;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use status::Status;

use crate::diagnostic::{Diagnostic, Result};
use crate::process;

const OUTPUT: &str = "Output";
const SELECTION: &str = "Choosing tests";
const MORE: &str = "More of lit's options";

/// Runs lit tests, with FileCheck built in, under any number of ptxas releases
#[derive(Parser)]
#[command(
    name = "ptxlit",
    version,
    max_term_width = 100,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    // As in lit, the last of a repeated option counts, and a long option can be cut short.
    args_override_self = true,
    infer_long_args = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(Subcommand)]
enum Command {
    /// LLVM's FileCheck
    // Listed here for the help; `main` has dispatched it before clap runs.
    Filecheck,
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
    let result = dispatch(args);
    process::shut_down();
    if let Some(signal) = process::interruption() {
        return ExitCode::from(128 + signal as u8);
    }
    let status = result.unwrap_or_else(|error| {
        let _ = writeln!(anstream::stderr(), "{error}");
        Status::Usage
    });
    ExitCode::from(status as u8)
}

fn dispatch(mut args: Vec<OsString>) -> Result<Status> {
    let first = args.get(1).and_then(|first| first.to_str());
    if first.is_some_and(|first| !Command::has_subcommand(first)) {
        args = with_lits_extras(args)?;
    }
    let matches = Cli::command().get_matches_from(args);
    if matches.subcommand().is_none() {
        let args = run::Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        return run::main(args, &matches);
    }
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Filecheck => Ok(Status::Usage),
        Command::Verify(args) => verify::main(*args),
        Command::Sass(args) => sass::main(args),
        Command::Toolchain(args) => toolchain::main(args),
        Command::Cache(args) => cache::main(args),
    }
}

/// Adds `LIT_OPTS` after the other options, so that it wins, and replaces each `@FILE` with its lines.
fn with_lits_extras(mut args: Vec<OsString>) -> Result<Vec<OsString>> {
    let extra = shlex::split(&std::env::var("LIT_OPTS").unwrap_or_default());
    let extra =
        extra.ok_or_else(|| Diagnostic::error("LIT_OPTS has a quote that is not closed"))?;
    let end = args
        .iter()
        .position(|arg| arg == "--")
        .unwrap_or(args.len());
    args.splice(end..end, extra.into_iter().map(OsString::from));
    let mut expanded = Vec::new();
    for arg in args {
        match arg
            .to_str()
            .and_then(|arg| arg.strip_prefix('@'))
            .map(Path::new)
        {
            Some(file) => {
                let text = std::fs::read_to_string(file)
                    .map_err(|error| Diagnostic::io("read", file, &error))?;
                expanded.extend(
                    text.lines()
                        .filter(|line| !line.is_empty())
                        .map(OsString::from),
                );
            }
            None => expanded.push(arg),
        }
    }
    Ok(expanded)
}
