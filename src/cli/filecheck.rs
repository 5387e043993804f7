//! `ptxlit filecheck`, which is also what the executable does when it is named FileCheck.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};

use crate::filecheck::{self, Host};

/// If the command line `args` is a FileCheck call, its program name and arguments.
pub(super) fn requested(args: &[OsString]) -> Option<(&OsStr, &[OsString])> {
    match args {
        [program, args @ ..] if is_named_filecheck(program) => Some((program, args)),
        [_, command, args @ ..] if command == "filecheck" => {
            Some((OsStr::new("ptxlit filecheck"), args))
        }
        _ => None,
    }
}

/// `FileCheck`, or with a version as distributions name it: `FileCheck-22`.
fn is_named_filecheck(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().and_then(OsStr::to_str).unwrap_or_default();
    let is_version = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    name == "FileCheck" || name.strip_prefix("FileCheck-").is_some_and(is_version)
}

pub(super) fn main(program_name: &OsStr, args: &[OsString]) -> ExitCode {
    let outcome = filecheck::run(program_name, args, &mut Process);
    // The status is the verdict, whether or not anyone still reads the messages.
    let _ = io::stdout().write_all(&outcome.stdout);
    let _ = io::stderr().write_all(&outcome.stderr);
    ExitCode::from(outcome.status)
}

struct Process;

impl Host for Process {
    fn read_file(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        std::fs::read(path)
    }

    fn read_stdin(&mut self) -> io::Result<Vec<u8>> {
        // Takes in a full pipe with one read.
        let mut text = Vec::with_capacity(1 << 16);
        io::stdin().read_to_end(&mut text)?;
        Ok(text)
    }

    fn var(&self, name: &str) -> Option<OsString> {
        std::env::var_os(name)
    }

    fn stderr_is_colored(&self) -> bool {
        AutoStream::choice(&io::stderr()) != ColorChoice::Never
    }

    fn cancelled(&self) -> bool {
        false
    }

    fn wants_mismatch(&self) -> bool {
        false
    }
}
