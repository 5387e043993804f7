//! The standard streams of a stage, which are memory, files or pipes alike to a builtin.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::process::{Capture, Command, Exit, Group, Interruptible, Output};

/// The most that a builtin holds of one input. Past it the builtin fails.
/// Also the most that a stage can leave unread before its writer is cut off.
pub(super) const MAX_INPUT: u64 = 2 << 30;

pub(super) enum Source {
    Memory(Cursor<Vec<u8>>),
    File(File),
}

pub(super) enum Sink<'a> {
    Memory(&'a mut Capture),
    File(File),
}

pub(crate) struct Streams<'a> {
    pub(crate) group: &'a Group,
    pub(super) stdin: Source,
    pub(super) stdout: Sink<'a>,
    /// `None` after `2>&1`.
    pub(super) stderr: Option<Sink<'a>>,
}

impl Streams<'_> {
    pub(crate) fn stdin(&mut self) -> Box<dyn Read + '_> {
        match &mut self.stdin {
            Source::Memory(bytes) => Box::new(bytes),
            Source::File(file) => Box::new(Interruptible { file, group: self.group }),
        }
    }

    pub(crate) fn read_stdin(&mut self) -> io::Result<Vec<u8>> {
        match &mut self.stdin {
            Source::Memory(bytes) if bytes.position() == 0 => Ok(std::mem::take(bytes.get_mut())),
            Source::Memory(bytes) => read_all(bytes, 0),
            Source::File(file) => read_file(file, self.group),
        }
    }

    /// Reads a file that a builtin's arguments name.
    pub(crate) fn read(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        if is_stdin(path) { self.read_stdin() } else { read_file(&open(path)?, self.group) }
    }

    pub(crate) fn print(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stdout.write(bytes, self.group)
    }

    pub(crate) fn eprint(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stderr.as_mut().unwrap_or(&mut self.stdout).write(bytes, self.group)
    }

    /// Prints a builtin's complaint and gives the status that goes with it.
    pub(crate) fn complain(&mut self, message: impl std::fmt::Display) -> io::Result<Exit> {
        self.eprint(format!("{message}\n").as_bytes()).map(|()| Exit::FAILURE)
    }

    /// Prints what a process printed elsewhere.
    pub(crate) fn replay(&mut self, output: &Output) -> io::Result<Exit> {
        self.eprint(&output.stderr)?;
        self.print(&output.stdout).map(|()| output.exit)
    }

    /// Whether output and error are one stream, so that their order matters.
    pub(crate) fn are_merged(&self) -> bool {
        self.stderr.is_none()
    }

    /// Runs a process on these streams. Only a program that `needs_pipes` may.
    pub(crate) fn run(&self, command: &Command) -> io::Result<Exit> {
        match (&self.stdin, &self.stdout, self.stderr.as_ref().unwrap_or(&self.stdout)) {
            (Source::File(stdin), Sink::File(stdout), Sink::File(stderr)) => {
                self.group.run(command, [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()])
            }
            _ => Err(io::Error::other("a process cannot use streams in memory")),
        }
    }

    /// Runs a process on these streams, but with `input` in place of standard input.
    pub(crate) fn run_on(&mut self, command: &Command, input: &[u8]) -> io::Result<Exit> {
        let original =
            std::mem::replace(&mut self.stdin, Source::File(crate::process::file_of(input)?));
        let exit = self.run(command);
        self.stdin = original;
        exit
    }
}

impl Sink<'_> {
    fn write(&mut self, bytes: &[u8], group: &Group) -> io::Result<()> {
        match self {
            Self::Memory(capture) => capture.write_all(bytes),
            Self::File(file) => Interruptible { file, group }.write_all(bytes),
        }
    }
}

/// In-process, these names would open ptxlit's standard input and not the stage's.
pub(super) fn is_stdin(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"].iter().any(|name| path == Path::new(name))
}

/// Does not wait for the writer of a named pipe, since nothing could stop that. Reading does.
pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

fn read_file(file: &File, group: &Group) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if metadata.is_file() {
        read_all(file, metadata.len())
    } else {
        read_all(Interruptible { file, group }, 0)
    }
}

fn read_all(reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= MAX_INPUT {
        bytes.try_reserve_exact(expected as usize + 1)?;
        if reader.take(MAX_INPUT + 1).read_to_end(&mut bytes)? as u64 <= MAX_INPUT {
            return Ok(bytes);
        }
    }
    let message = format!("the input is larger than the limit of {} GiB", MAX_INPUT >> 30);
    Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
}
