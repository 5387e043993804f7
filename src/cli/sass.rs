//! `ptxlit sass`.

use std::io::Write;

use super::ptxas_options::PtxasOptions;
use super::status::Status;
use super::verify::in_context;
use crate::diagnostic::Result;
use crate::verify::SassOptions;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    options: SassOptions,

    #[command(flatten)]
    tools: PtxasOptions,
}

pub(super) fn main(Args { options, tools }: Args) -> Result<Status> {
    let finished = in_context(&tools, |context| {
        context.sass(&options, &tools.path, tools.install)
    })?;
    let _ = anstream::stderr().write_all(finished.stderr.as_bytes());
    let _ = anstream::stdout().write_all(finished.stdout.as_bytes());
    Ok(if finished.code == 0 {
        Status::Success
    } else {
        Status::Failure
    })
}
