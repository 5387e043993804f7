//! `ptxlit verify` and `ptxlit sass` on a RUN line, in-process and with the column's ptxas.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Parser;
use indicatif::ProgressBar;

use super::cell::Cell;
use super::{Context, Format, Options, Report, SassOptions};
use crate::cache::Cache;
use crate::diagnostic::Result;
use crate::process::Group;
use crate::ptxas::{self, Ptxas, Search, Spec};

/// All that a command printed, with ANSI styles, and how it ended.
#[derive(Clone, Debug, Default)]
pub(crate) struct Finished {
    /// As the exit status of the real command: 0, 1 or 2.
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// How many calls of ptxas it took, and how many of those came from the cache.
    pub(crate) calls: usize,
    pub(crate) remembered: usize,
    /// Why nothing was assembled, if ptxlit.toml does not declare the files for this release.
    pub(crate) skipped: Option<String>,
}

impl Finished {
    pub(super) fn count(&mut self, cell: &Cell) {
        self.calls += usize::from(cell.remembered.is_some());
        self.remembered += usize::from(cell.remembered == Some(true));
    }

    fn of(report: &Report, format: Format) -> Self {
        let (stdout, stderr) = match format {
            Format::Text => (report.tables() + &report.summary(), report.messages()),
            Format::Json => (report.json(), String::new()),
        };
        let skipped = report.skipped().map(String::from);
        let mut finished = Self {
            code: i32::from(!report.passed()),
            stdout,
            stderr,
            skipped,
            ..Self::default()
        };
        report.cells().for_each(|cell| finished.count(cell));
        finished
    }

    fn or_usage(result: Result<Self>) -> Self {
        result.unwrap_or_else(|error| Self {
            code: 2,
            stderr: format!("{error}\n"),
            ..Self::default()
        })
    }
}

#[derive(Parser)]
#[command(name = "ptxlit", bin_name = "ptxlit", no_binary_name = true)]
struct Line {
    #[command(subcommand)]
    command: Subcommand,
    /// Use these releases instead of the one that the test runs under
    #[arg(long, global = true, value_name = "SPEC", value_delimiter = ',')]
    ptxas: Vec<Spec>,
    /// Remember nothing
    #[arg(long, global = true)]
    no_cache: bool,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    Verify(Box<Options>),
    Sass(SassOptions),
}

/// What a test lends to the two commands.
#[derive(Clone, Copy)]
pub(crate) struct Builtin<'a> {
    pub(crate) cwd: &'a Path,
    /// Called at most once, and only for the input `-`.
    pub(crate) stdin: &'a (dyn Fn() -> std::io::Result<Vec<u8>> + Sync),
    pub(crate) group: &'a Group,
    pub(crate) cache: &'a Cache,
    /// Where to look for nvdisasm first.
    pub(crate) folders: &'a [PathBuf],
    pub(crate) ptxas: Option<&'a Ptxas>,
}

impl Builtin<'_> {
    /// Whether `args`, the words after `ptxlit`, are for [`Self::run`].
    pub(crate) fn handles(args: &[OsString]) -> bool {
        args.first()
            .is_some_and(|word| word == "verify" || word == "sass")
    }

    pub(crate) fn run(&self, args: &[OsString]) -> Finished {
        let line = match Line::try_parse_from(args) {
            Ok(line) => line,
            Err(error) if error.use_stderr() => {
                return Finished {
                    code: 2,
                    stderr: error.to_string(),
                    ..Finished::default()
                };
            }
            Err(help) => {
                return Finished {
                    stdout: help.to_string(),
                    ..Finished::default()
                };
            }
        };
        let disabled = Cache::disabled();
        let builtin = Builtin {
            cache: if line.no_cache { &disabled } else { self.cache },
            ..*self
        };
        let asked: Vec<Spec> = line
            .ptxas
            .into_iter()
            .map(|spec| spec.relative_to(self.cwd))
            .collect();
        builtin.with_context(&asked, |context| match &line.command {
            Subcommand::Verify(options) => {
                Ok(Finished::of(&context.verify(options)?, options.format))
            }
            Subcommand::Sass(options) => context.sass(options, self.folders, false),
        })
    }

    /// The test that a `.ptx` file without RUN lines stands for.
    pub(crate) fn verify_file(&self, file: &Path) -> Finished {
        let options = Options {
            paths: vec![file.to_owned()],
            ..Options::default()
        };
        self.with_context(&[], |context| {
            Ok(Finished::of(&context.verify(&options)?, Format::Text))
        })
    }

    fn with_context(
        &self,
        asked: &[Spec],
        work: impl FnOnce(&Context<'_>) -> Result<Finished>,
    ) -> Finished {
        let select = |_: &[Spec], folders: &[PathBuf]| match asked {
            [] => Ok(self.ptxas.cloned().into_iter().collect()),
            _ => ptxas::select(
                Search {
                    asked,
                    folders,
                    ..Search::default()
                },
                self.cache,
            ),
        };
        Finished::or_usage(work(&Context {
            cwd: self.cwd,
            stdin: self.stdin,
            group: Some(self.group),
            cache: self.cache,

            select: &select,
            progress: ProgressBar::hidden(),
        }))
    }
}
