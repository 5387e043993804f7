//! `ptxlit verify`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use super::ptxas_options::PtxasOptions;
use super::status::Status;
use crate::diagnostic::{Diagnostic, Result};
use crate::ptxas::Spec;
use crate::verify::{self, Context, Format};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    options: verify::Options,

    #[command(flatten)]
    tools: PtxasOptions,
}

pub(super) fn main(args: Args) -> Result<Status> {
    let mut report = in_context(&args.tools, |context| context.verify(&args.options))?;
    if let Some(reason) = report.skipped() {
        let error = Diagnostic::error("nothing was verified").note(reason);
        report
            .diagnostics
            .push(error.help("leave out `--ptxas` to use the declared releases"));
    }
    let (mut stdout, mut stderr) = (anstream::stdout(), anstream::stderr());
    // A reader that has gone away changes nothing about the verdict.
    let _ = match args.options.format {
        Format::Json => stdout.write_all(report.json().as_bytes()),
        Format::Text => (stdout.write_all(report.tables().as_bytes()))
            .and(stderr.write_all(report.messages().as_bytes()))
            .and(stdout.write_all(report.summary().as_bytes())),
    };
    Ok(if report.passed() {
        Status::Success
    } else {
        Status::Failure
    })
}

/// Runs `work` in ptxlit's own working folder, on its standard input.
pub(super) fn in_context<T>(
    tools: &PtxasOptions,
    work: impl FnOnce(&Context<'_>) -> Result<T>,
) -> Result<T> {
    let cache = tools.cache();
    let context = Context {
        cwd: &std::env::current_dir()
            .map_err(|error| Diagnostic::io("find", Path::new("."), &error))?,
        stdin: &|| verify::read_bounded(io::stdin()),
        group: None,
        cache: &cache,
        select: &|configured: &[Spec], folders: &[PathBuf]| {
            tools.select(configured, folders, &cache)
        },
        progress: ProgressBar::no_length(),
    };
    let result = work(&context);
    context.progress.finish_and_clear();
    result
}
