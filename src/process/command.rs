//! A process to start, as plain data.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::process::{Pid, Resource, Rlimit};

/// A whole environment. It is ordered, so equal environments look the same to a process.
pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// A resource limit, soft and hard alike. `None` is unlimited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    pub(crate) resource: Resource,
    pub(crate) value: Option<u64>,
}

/// Everything that decides what a process does, except its standard streams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Command {
    /// The file to execute.
    pub(crate) program: PathBuf,
    /// What the process sees as `argv[0]`.
    pub(crate) name: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) env: Arc<Environment>,
    pub(crate) cwd: PathBuf,
    pub(crate) umask: Option<u32>,
    pub(crate) limits: Vec<Limit>,
    /// Whether the process may be forked from a copy of the program that is already loaded.
    /// All such forks share one address layout.
    pub(crate) forkable: bool,
}

impl Command {
    /// A call without arguments, in ptxlit's own environment and working folder.
    pub(crate) fn new(program: impl Into<PathBuf>) -> Self {
        let program = program.into();
        Self {
            name: program.clone().into(),
            program,
            args: Vec::new(),
            env: Arc::new(std::env::vars_os().collect()),
            cwd: PathBuf::from("."),
            umask: None,
            limits: Vec::new(),
            forkable: false,
        }
    }

    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub(crate) fn cwd(mut self, cwd: &Path) -> Self {
        cwd.clone_into(&mut self.cwd);
        self
    }

    /// Starts the process as the leader of a new process group. The caller must reap it.
    pub(super) fn spawn(&self, stdio: [BorrowedFd<'_>; 3]) -> io::Result<Pid> {
        #[cfg(fork_server)]
        if let Some(pid) = self.forkable.then(|| super::fork::spawn(self, stdio)).flatten() {
            return Ok(pid);
        }
        super::strays::expect();
        self.spawn_fresh(stdio)
    }

    pub(super) fn spawn_fresh(
        &self,
        [stdin, stdout, stderr]: [BorrowedFd<'_>; 3],
    ) -> io::Result<Pid> {
        let mut command = std::process::Command::new(&self.program);
        command
            .arg0(&self.name)
            .args(&self.args)
            .env_clear()
            .envs(self.env.iter())
            .current_dir(&self.cwd)
            .process_group(0)
            .stdin(stdin.try_clone_to_owned()?)
            .stdout(stdout.try_clone_to_owned()?)
            .stderr(stderr.try_clone_to_owned()?);
        if self.umask.is_some() || !self.limits.is_empty() {
            self.restrict(&mut command);
        }
        // A script that a test just wrote stays open in any child that another thread is starting.
        for _ in 0..40 {
            match command.spawn() {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                    std::thread::sleep(super::watchdog::TICK);
                }
                spawned => return Ok(Pid::from_child(&spawned?)),
            }
        }
        Err(io::ErrorKind::ExecutableFileBusy.into())
    }

    #[expect(unsafe_code, reason = "only the child itself can set its umask and limits")]
    fn restrict(&self, command: &mut std::process::Command) {
        let (umask, limits) = (self.umask, self.limits.clone());
        let apply = move || {
            if let Some(mask) = umask {
                rustix::process::umask(rustix::fs::Mode::from_bits_truncate(mask as _));
            }
            for &Limit { resource, value } in &limits {
                rustix::process::setrlimit(resource, Rlimit { current: value, maximum: value })?;
            }
            Ok(())
        };
        // SAFETY: between fork and exec the closure only makes system calls; it neither
        // allocates nor takes a lock.
        unsafe { command.pre_exec(apply) };
    }
}

/// The command as a line to paste into a shell.
impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&quote(&self.program))?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", quote(arg)))
    }
}

/// Quotes a word so that a POSIX shell, and lit's, read it back as it is.
pub(crate) fn quote(word: &(impl AsRef<OsStr> + ?Sized)) -> Cow<'_, str> {
    let word = word.as_ref().to_string_lossy();
    let plain = |c: char| c.is_alphanumeric() || "_-+=/.,:@%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word
    } else {
        format!("'{}'", word.replace('\'', r#"'"'"'"#)).into()
    }
}
