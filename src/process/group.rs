//! The processes of one test, which end with it.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process, kill_process_group, waitid,
};

use super::{Command, Exit, strays, watchdog};

/// How long processes have between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(300);

/// Owns the processes of one test or other unit of work, and all their descendants.
///
/// They are ended when the group is cancelled, its time is up or ptxlit is interrupted,
/// and whatever is left is killed when the group is dropped.
#[derive(Default)]
pub(crate) struct Group(Arc<Members>);

#[derive(Default)]
pub(super) struct Members {
    deadline: Option<Instant>,
    cancelled: AtomicBool,
    parent: Option<Arc<Members>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each leads an OS process group. They stay unreaped until the end, so that the system
    /// cannot give their numbers to strangers whom we would then signal.
    leaders: Vec<Pid>,
    terminated_at: Option<Instant>,
}

impl Group {
    /// A group that is cancelled with this one, or after `timeout`.
    pub(crate) fn child(&self, timeout: Option<Duration>) -> Self {
        Self(Arc::new(Members {
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            parent: Some(self.0.clone()),
            ..Members::default()
        }))
    }

    pub(crate) fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether work should end. Code that runs in-process for a test polls this.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Whether this group's own time is up.
    pub(crate) fn timed_out(&self) -> bool {
        self.0.timed_out()
    }

    /// Runs a process to its end on the given standard input, output and error.
    pub(crate) fn run(&self, command: &Command, stdio: [BorrowedFd<'_>; 3]) -> io::Result<Exit> {
        if self.is_cancelled() {
            return Ok(Exit::Signal(Signal::TERM.as_raw()));
        }
        watchdog::catch_interrupts();
        let pid = command.spawn(stdio)?;
        self.adopt(pid);
        let ended = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let status = retry_on_intr(|| waitid(WaitId::Pid(pid), ended))?;
        let exit = status.and_then(|status| {
            let signal = status.terminating_signal().map(Exit::Signal);
            status.exit_status().map(Exit::Code).or(signal)
        });
        exit.ok_or_else(|| io::Error::other("the system reported no exit status"))
    }

    fn adopt(&self, leader: Pid) {
        let mut state = self.0.state();
        state.leaders.push(leader);
        let first = state.leaders.len() == 1;
        drop(state);
        if first {
            watchdog::watch(&self.0);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let leaders = std::mem::take(&mut self.0.state().leaders);
        leaders.into_iter().for_each(kill_and_reap);
    }
}

/// Ends a child of ours and its process group.
pub(super) fn kill_and_reap(leader: Pid) {
    // Both fail only if there is nothing left to kill or reap.
    let _ = kill_process_group(leader, Signal::KILL);
    let _ = retry_on_intr(|| waitid(WaitId::Pid(leader), WaitIdOptions::EXITED));
}

impl Members {
    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn timed_out(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
            || self.timed_out()
            || match &self.parent {
                Some(parent) => parent.is_cancelled(),
                None => watchdog::interruption().is_some(),
            }
    }

    /// Takes a cancelled group one step along SIGTERM, grace period, SIGKILL.
    pub(super) fn enforce(&self) {
        if !self.is_cancelled() {
            return;
        }
        let mut state = self.state();
        let signal = match state.terminated_at {
            None => Signal::TERM,
            Some(at) if at.elapsed() >= GRACE => Signal::KILL,
            Some(_) => return,
        };
        state.terminated_at.get_or_insert_with(Instant::now);
        for &leader in &state.leaders {
            // Once the leader is dead, nothing leads to descendants in other process groups.
            let is_stray = |&pid: &Pid| getpgid(Some(pid)).is_ok_and(|group| group != leader);
            for stray in strays::descendants(leader).into_iter().filter(is_stray) {
                let _ = kill_process(stray, Signal::KILL);
            }
            let _ = kill_process_group(leader, signal);
            // A leader can have moved itself to another process group.
            let _ = kill_process(leader, signal);
        }
    }
}
