//! LLVM's test utilities, in-process, and the call to ptxas.

mod count;
mod filecheck;
mod not;
mod split_file;
mod verify;

use std::sync::atomic::Ordering;

pub(super) use verify::{is_verify, verify};

use super::toolbox::{Evidence, Program, Toolbox};
use crate::process::Command;
use crate::ptxas::Ptxas;
use crate::shell::{Abort, Invocation, Neighbours};

type Builtin = for<'a> fn(&'a Toolbox, Invocation, Neighbours) -> Result<Program<'a>, Abort>;

pub(super) fn named(tool: &str) -> Option<Builtin> {
    Some(match tool {
        "FileCheck" => {
            |_, invocation, neighbours| Ok(filecheck::program(invocation, !neighbours.negated))
        }
        "count" => |_, invocation, _| {
            Ok(Program::builtin(move |streams| count::count(&invocation, streams)))
        },
        "split-file" => |_, invocation, _| {
            Ok(Program::builtin(move |streams| split_file::split(&invocation, streams)))
        },
        "not" => not::program,
        _ => return None,
    })
}

/// Calls the column's ptxas through the cache, and keeps the PTX if it fails.
pub(super) fn ptxas<'a>(tools: &'a Toolbox, ptxas: &'a Ptxas, command: Command) -> Program<'a> {
    Program {
        needs_pipes: true,
        body: Box::new(move |streams| {
            let stdin = streams.read_stdin()?;
            let call = ptxas.call(streams.group, tools.cache, &command, &stdin)?;
            tools.ptxas_calls.fetch_add(1, Ordering::Relaxed);
            tools.remembered_calls.fetch_add(call.remembered.into(), Ordering::Relaxed);
            let exit = streams.replay(&call.output)?;
            Ok((
                exit,
                (!exit.success()).then(|| Evidence::Ptxas {
                    command: command.into(),
                    stdin,
                    output: call.output,
                }),
            ))
        }),
    }
}
