//! NVIDIA's assembler: finding, installing, probing and calling it, and explaining its failures.

mod arguments;
mod call;
mod cause;
mod explain;
pub(crate) mod history;
mod install;
mod messages;
mod nvdisasm;
mod probe;
mod release;
mod select;
pub(crate) mod toolchain;

pub(crate) use arguments::Arguments;
pub(crate) use cause::Cause;
pub(crate) use explain::{Failure, Vocabulary};
pub(crate) use messages::{Message, Severity};
pub(crate) use nvdisasm::Nvdisasm;
pub(crate) use probe::Ptxas;
pub(crate) use release::{Release, Spec, Wanted};
pub(crate) use select::{Search, select};
