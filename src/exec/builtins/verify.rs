//! `ptxlit verify` and `ptxlit sass`, with the column's ptxas.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anstream::adapter::strip_str;

use crate::exec::toolbox::{Evidence, Program, Toolbox};
use crate::process::Exit;
use crate::shell::Invocation;
use crate::verify::Builtin;

/// Whether these words start a call of one of the two. A path to ptxlit is an ordinary program.
pub(in crate::exec) fn is_verify(program: &str, first_argument: &str) -> bool {
    program == "ptxlit" && matches!(first_argument, "verify" | "sass")
}

pub(in crate::exec) fn verify<'a>(tools: &'a Toolbox, invocation: Invocation) -> Program<'a> {
    Program {
        needs_pipes: true,
        body: Box::new(move |streams| {
            let args: Vec<OsString> = invocation.args.iter().map(Into::into).collect();
            let reads_stdin = args.iter().any(|arg| arg == "-" || arg == "/dev/stdin");
            let stdin = if reads_stdin { streams.read_stdin()? } else { Vec::new() };
            let path = invocation.env.get(OsStr::new("PATH"));
            let folders: Vec<PathBuf> = path.into_iter().flat_map(std::env::split_paths).collect();
            let finished = Builtin {
                cwd: &invocation.cwd,
                stdin: &stdin,
                group: streams.group,
                cache: tools.cache,
                folders: &folders,
                ptxas: tools.ptxas,
            }
            .run(&args);
            tools.ptxas_calls.fetch_add(finished.calls, Ordering::Relaxed);
            tools.remembered_calls.fetch_add(finished.remembered, Ordering::Relaxed);
            streams.print(strip_str(&finished.stdout).to_string().as_bytes())?;
            streams.eprint(strip_str(&finished.stderr()).to_string().as_bytes())?;
            streams.print(strip_str(&finished.summary).to_string().as_bytes())?;
            let evidence = match finished.skipped {
                Some(reason) => Evidence::Undeclared(reason),
                None => Evidence::Diagnostics(finished.diagnostics),
            };
            Ok((Exit::Code(finished.code), Some(evidence)))
        }),
    }
}
