//! FileCheck, with the verdicts and messages of LLVM 22's. It does no I/O and knows nothing of PTX.
//!
//! [`run`] is one call. It reads `options`; finds directives (`scan`); splits and parses their
//! patterns (`tokens`, `pattern`, `numeric`, `regex`) into `checks`; matches them (`verify`,
//! `matcher`); and explains the result (`report`, `dump`, `mismatch`).

mod arguments;
mod call;
mod checks;
mod cursor;
mod defines;
mod dump;
mod fuzzy;
mod locate;
mod matcher;
#[cfg(any(test, fuzzing))]
mod memory;
mod mismatch;
mod numeric;
mod options;
mod pattern;
mod printer;
mod regex;
mod report;
mod scan;
mod source;
#[cfg(test)]
mod tests;
mod tokens;
mod variables;
mod verify;

use std::ffi::OsString;
use std::io;
use std::path::Path;

pub(crate) use call::run;
pub(crate) use locate::locate;
#[cfg(any(test, fuzzing))]
pub(crate) use memory::Memory;
pub(crate) use mismatch::{DiffLine, Mismatch};
pub(crate) use options::Options;
pub(crate) use scan::{Form, Found, Kind, Scanner, is_word_byte};
pub(crate) use tokens::Tokens;

type Status = u8;

const PASSED: Status = 0;
/// The input does not match, or an option is unknown.
const FAILED: Status = 1;
/// Nothing was checked.
const UNUSABLE: Status = 2;

/// The outside world of one call.
pub(crate) trait Host {
    /// The host resolves a relative path.
    fn read_file(&mut self, path: &Path) -> io::Result<Vec<u8>>;
    fn read_stdin(&mut self) -> io::Result<Vec<u8>>;
    /// An environment variable.
    fn var(&self, name: &str) -> Option<OsString>;
    fn stderr_is_colored(&self) -> bool;
    /// Polled in long loops. Once it is true, the call soon ends with status 2.
    fn cancelled(&self) -> bool;
    /// Whether to compute [`Outcome::mismatch`].
    fn wants_mismatch(&self) -> bool;
}

/// What a FileCheck process would have done.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    pub(crate) status: u8,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    /// For the first NEXT or EMPTY directive that failed, if the host wants it.
    pub(crate) mismatch: Option<Mismatch>,
}
