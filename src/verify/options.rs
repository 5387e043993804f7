//! The command line of `ptxlit verify`, which RUN lines share.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::limits::Limits;
use crate::ptx::Arch;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
}

// How to call ptxas, for `verify` and `sass` alike.
#[derive(Clone, Debug, Default, clap::Args)]
pub(super) struct Assembly {
    /// Assemble for these architectures instead of the file's `.target`
    #[arg(long, value_name = "ARCH", value_delimiter = ',')]
    pub(super) arch: Vec<Arch>,

    /// Compile separately, which allows calls of undefined functions
    #[arg(short = 'c', long)]
    pub(super) compile_only: bool,

    /// Further arguments for ptxas
    #[arg(last = true, value_name = "PTXAS_ARGS")]
    pub(super) ptxas_args: Vec<OsString>,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Options {
    /// PTX files, folders to search for `.ptx` files, or `-` for standard input
    #[arg(required = true, value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,

    #[command(flatten)]
    pub(super) assembly: Assembly,

    /// Forgive a release that cannot take a file, if another can
    #[arg(long)]
    pub(super) allow_unsupported: bool,

    /// Fail on warnings and performance notes
    #[arg(long)]
    pub(super) deny_warnings: bool,

    /// Find the lowest `.version` and `.target` that each file assembles with
    #[arg(long)]
    pub(super) minimum: bool,

    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: Format,

    /// Run this many ptxas at once [default: the number of processors]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    pub(super) limits: Limits,

    /// Fail if a figure is above the one recorded in this file
    #[arg(long, value_name = "FILE", help_heading = "Limits")]
    pub(super) baseline: Option<PathBuf>,

    /// Record the figures in this file
    #[arg(long, value_name = "FILE", help_heading = "Limits")]
    pub(super) save_baseline: Option<PathBuf>,
}
