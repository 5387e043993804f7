//! Schedules tests across cores and ptxas releases. It never prints; it emits [`Event`]s.

mod columns;
mod folders;
mod retry;
mod schedule;
mod select;
mod summary;
mod timings;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(crate) use columns::{Matrix, Release};
pub(crate) use folders::clear_output;
pub(crate) use schedule::run;
pub(crate) use select::{Order, Selection};
pub(crate) use summary::{Summary, Tally};

use crate::exec::{self, Outcome};
use crate::suite::{Discovery, Suite, Test};

/// All that the command line says about a run, resolved.
pub(crate) struct Options {
    pub(crate) exec: exec::Options,
    pub(crate) selection: Selection,
    pub(crate) jobs: NonZeroUsize,
    pub(crate) max_failures: Option<NonZeroUsize>,
    pub(crate) max_time: Option<Duration>,
    pub(crate) output_folder: Option<PathBuf>,
    pub(crate) records_times: bool,
    pub(crate) update_tests: bool,
}

/// What is to be run, settled before any test starts.
pub(crate) struct Plan {
    /// In the order to start them.
    pub(crate) tests: Vec<Test>,
    /// Discovered, and filtered out.
    pub(crate) excluded: Vec<Test>,
    /// Whether the filters left tests, but all of them to other shards.
    pub(crate) is_empty_shard: bool,
    pub(crate) suites: Vec<Arc<Suite>>,
    pub(crate) matrix: Matrix,
    group_limits: std::collections::BTreeMap<String, usize>,
    timings: timings::Timings,
}

impl Plan {
    pub(crate) fn new(found: Discovery, matrix: Matrix, options: &Options) -> Self {
        let timings = timings::Timings::read(&found.suites);
        let is_sharded = options.selection.shard.is_some()
            && found.tests.iter().any(|test| options.selection.matches(test));
        let (tests, excluded) = options.selection.apply(found.tests, &timings, options.jobs);
        Self {
            is_empty_shard: is_sharded && tests.is_empty(),
            tests,
            excluded,
            suites: found.suites,
            matrix,
            group_limits: found.group_limits,
            timings,
        }
    }

    /// How many results the selected tests give: one for each test and release.
    pub(crate) fn results(&self) -> usize {
        self.tests.iter().map(|test| self.matrix.of(&test.suite).len()).sum()
    }
}

pub(crate) enum Event<'a> {
    Started,
    /// Sent once for each discovered test and release, even those that were excluded or skipped.
    Finished(&'a Finished<'a>),
    Ended(&'a Summary),
}

/// One test under one release.
pub(crate) struct Finished<'a> {
    pub(crate) test: &'a Test,
    pub(crate) release: &'a Release,
    pub(crate) outcome: &'a Outcome,
    pub(crate) started: SystemTime,
    /// Which of the `-j` workers ran it.
    pub(crate) worker: usize,
}

impl Finished<'_> {
    /// The test's name, and in a matrix its release.
    pub(crate) fn title(&self) -> String {
        format!("{}{}", self.test.name, self.release.suffix)
    }
}
