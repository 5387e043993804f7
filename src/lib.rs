//! LLVM's `lit` and `FileCheck` as one executable that knows PTX and ptxas.
//!
//! The interface is the command line, so this library exports only [`main`].
//! `docs/architecture.md` says how the modules depend on each other.

mod cache;
mod cli;
mod diagnostic;
mod exec;
mod filecheck;
mod files;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inspect;
mod lint;
mod process;
mod ptx;
mod ptxas;
mod python_regex;
mod report;
mod run;
mod script;
mod shell;
mod suite;
#[cfg(test)]
mod testing;
mod update;
mod verbatim;
mod verify;

pub use cli::main;
