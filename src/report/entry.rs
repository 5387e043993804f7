//! What report files keep of one result.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::{failure, plain, transcript};
use crate::exec::Verdict;
use crate::run::Finished;

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) suite: String,
    /// From the root of the suite.
    pub(crate) path: PathBuf,
    /// The full release, such as `12.9.86`.
    pub(crate) ptxas: Option<String>,
    /// What tells this result from the others of its file, such as ` [ptxas 12.9]`.
    pub(crate) suffix: String,
    pub(crate) verdict: Verdict,
    /// One line on why it failed or did not run.
    pub(crate) message: String,
    pub(crate) output: String,
    pub(crate) started: SystemTime,
    pub(crate) elapsed: Duration,
    pub(crate) worker: usize,
}

impl Entry {
    pub(crate) fn new(finished: &Finished) -> Self {
        let Finished { test, release, outcome, started, worker } = *finished;
        let explained = outcome.failure.as_ref().map(|failure| failure::explain(test, failure));
        let message =
            outcome.failure.as_deref().map(failure::headline).or_else(|| outcome.reason.clone());
        Self {
            suite: test.suite.name.clone(),
            path: test.path.clone(),
            ptxas: release.ptxas.as_ref().map(|ptxas| ptxas.release.to_string()),
            suffix: release.suffix.clone(),
            verdict: outcome.verdict,
            message: message.unwrap_or_default(),
            output: plain(&(explained.unwrap_or_default() + &transcript::of(outcome))),
            started,
            elapsed: outcome.elapsed,
            worker,
        }
    }

    /// lit's full name of the test.
    pub(super) fn name(&self) -> String {
        format!("{} :: {}", self.suite, self.path.display())
    }
}
