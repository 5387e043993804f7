//! Starting and ending processes. Every process that ptxlit starts belongs to a [`Group`].

mod capture;
mod command;
mod exit;
mod group;
mod output;
mod pipe;
mod watchdog;

pub(crate) use capture::{Capture, Collector};
pub(crate) use command::{Command, Environment, Limit, quote};
pub(crate) use exit::Exit;
pub(crate) use group::Group;
pub(crate) use output::Output;
pub(crate) use pipe::Interruptible;
pub(crate) use watchdog::{catch_interrupts, interruption};
