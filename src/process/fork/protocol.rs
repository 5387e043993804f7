//! The messages between ptxlit and the shim, which is compiled on its own and shares this file.
//!
//! They travel as packets on one socket. The server greets with its process ID. Each request
//! carries four descriptors (standard input, output and error, and the working folder) and is
//! answered with the new process's ID, or a negative number.

/// A request starts with these native `u32`s: umask, argument count and variable count.
/// The arguments and the variables follow, each ending with a NUL.
pub(crate) const HEADER_WORDS: usize = 3;
/// In place of the umask, keeps the server's.
pub(crate) const NO_UMASK: u32 = u32::MAX;
pub(crate) const MAX_REQUEST: usize = 64 << 10;
/// The most arguments and variables together.
pub(crate) const MAX_STRINGS: usize = 2048;
