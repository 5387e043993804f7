//! Collecting what processes print, in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use super::Group;
use super::pipe::poll_briefly;

/// The start and the end of a stream of any length.
#[derive(Clone, Debug)]
pub(crate) struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// The most that each of the two ends holds.
    end_size: usize,
    dropped: u64,
}

impl Capture {
    /// A capture that keeps at most `limit` bytes.
    pub(crate) fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), end_size: limit / 2, dropped: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.end_size - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.end_size);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.dropped == 0
    }

    /// What was kept, with a line in place of what was not.
    pub(crate) fn into_bytes(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        self.head
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads any number of pipes at once on one thread, so that no writer ever blocks.
#[derive(Default)]
pub(crate) struct Collector {
    /// Each pipe that has not reached its end, with the index of the capture that it feeds.
    open: Vec<(PipeReader, usize)>,
}

impl Collector {
    /// Returns the writing end of a new pipe that feeds capture number `index`.
    pub(crate) fn pipe(&mut self, index: usize) -> io::Result<File> {
        let (reader, writer) = io::pipe()?;
        self.open.push((reader, index));
        Ok(OwnedFd::from(writer).into())
    }

    /// Collects until every pipe has ended, and returns true.
    ///
    /// A background process can hold a pipe open for ever. So once `finished` holds this waits
    /// only for `linger`, or until the group is cancelled, and then returns false.
    pub(crate) fn collect(
        mut self,
        captures: &mut [Capture],
        group: &Group,
        linger: Duration,
        finished: impl Fn() -> bool,
    ) -> io::Result<bool> {
        let mut buffer = vec![0; 1 << 16];
        let mut finished_at = None;
        while !self.open.is_empty() {
            // Asked before reading, so that the last read sees all that was written in time.
            let give_up = finished()
                && (finished_at.get_or_insert_with(Instant::now).elapsed() >= linger
                    || group.is_cancelled());
            let mut fds: Vec<_> =
                self.open.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN)).collect();
            poll_briefly(&mut fds)?;
            let ready: Vec<_> = fds.iter().map(|fd| !fd.revents().is_empty()).collect();
            for at in (0..ready.len()).rev().filter(|&at| ready[at]) {
                let (pipe, index) = &mut self.open[at];
                match pipe.read(&mut buffer)? {
                    0 => drop(self.open.swap_remove(at)),
                    length => captures[*index].push(&buffer[..length]),
                }
            }
            if give_up {
                break;
            }
        }
        Ok(self.open.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_keeps_its_ends() {
        let mut capture = Capture::new(8);
        for piece in ["ab", "cdefgh", "ijklmnop", "q"] {
            capture.push(piece.as_bytes());
        }
        assert!(!capture.is_whole());
        assert_eq!(capture.into_bytes(), b"abcd\n[9 bytes left out]\nnopq");
    }
}
