//! Reads and writes that give up when their group is cancelled.

use std::fs::File;
use std::io::{self, Read, Write};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Group;
use super::watchdog::TICK;

/// Waits a short while for one of `fds`; returns whether any is ready.
pub(super) fn poll_briefly(fds: &mut [PollFd<'_>]) -> io::Result<bool> {
    let tick = Timespec { tv_sec: 0, tv_nsec: TICK.subsec_nanos().into() };
    match poll(fds, Some(&tick)) {
        Ok(ready) => Ok(ready > 0),
        Err(rustix::io::Errno::INTR) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// A pipe or file used in-process, where no signal can end an endless or blocked transfer.
pub(crate) struct Interruptible<'a> {
    pub(crate) file: &'a File,
    pub(crate) group: &'a Group,
}

impl Interruptible<'_> {
    fn wait_for(&self, event: PollFlags) -> io::Result<()> {
        while !self.group.is_cancelled() {
            if poll_briefly(&mut [PollFd::new(self.file, event)])? {
                return Ok(());
            }
        }
        Err(io::Error::other("the test was stopped"))
    }

    /// Discards input until its end, until `finished` holds, or until `most` bytes are gone.
    pub(crate) fn drain(&mut self, most: u64, finished: impl Fn() -> bool) -> io::Result<()> {
        let (mut scrap, mut gone) = (vec![0; 1 << 16], 0);
        while !finished() && gone < most {
            if poll_briefly(&mut [PollFd::new(self.file, PollFlags::IN)])? {
                match self.read(&mut scrap)? {
                    0 => break,
                    length => gone += length as u64,
                }
            }
        }
        Ok(())
    }
}

impl Read for Interruptible<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait_for(PollFlags::IN)?;
        self.file.read(buffer)
    }
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait_for(PollFlags::OUT)?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
