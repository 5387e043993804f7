//! What a whole run adds up to.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::exec::{Outcome, Verdict};
use crate::suite::Test;

#[derive(Debug, Default)]
pub(crate) struct Summary {
    /// One count for each test and release.
    pub(crate) verdicts: BTreeMap<Verdict, usize>,
    pub(crate) elapsed: Duration,
    /// Why the run ended before its last test.
    pub(crate) stopped: Option<&'static str>,
    /// For each release of the matrix.
    pub(crate) tallies: Vec<Tally>,
    /// The RUN lines that call ptxas, each counted once.
    pub(crate) ptxas_lines: usize,
    /// Those that some release skipped, by file and line.
    pub(crate) skipped_lines: Vec<SkippedLine>,
    /// The name of each test that failed under some release, with its verdict under each.
    pub(crate) not_green: BTreeMap<String, BTreeMap<usize, Verdict>>,
}

/// The use of one release.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) lines_run: usize,
    pub(crate) lines_skipped: usize,
    pub(crate) calls: usize,
    pub(crate) remembered_calls: usize,
}

#[derive(Debug)]
pub(crate) struct SkippedLine {
    pub(crate) file: PathBuf,
    pub(crate) line: usize,
    /// Each release that skipped it, and why.
    pub(crate) reasons: Vec<(usize, String)>,
    /// Whether no release ran it.
    pub(crate) is_unverified: bool,
    /// Whether `allow-unverified` lists its test.
    pub(crate) is_allowed: bool,
}

impl Summary {
    /// `outcomes` has the test's outcome under each of `releases`.
    pub(super) fn add(&mut self, test: &Test, releases: &[usize], outcomes: &[Outcome]) {
        // For each ptxas line, whether any release ran it, and why others did not.
        let mut lines: BTreeMap<usize, (bool, Vec<(usize, String)>)> = BTreeMap::new();
        for (&release, outcome) in releases.iter().zip(outcomes) {
            *self.verdicts.entry(outcome.verdict).or_default() += 1;
            let tally = &mut self.tallies[release];
            tally.calls += outcome.ptxas_calls;
            tally.remembered_calls += outcome.remembered_calls;
            for line in &outcome.ptxas_lines {
                let (has_run, reasons) = lines.entry(line.line).or_default();
                *has_run |= line.skipped.is_none();
                reasons.extend(line.skipped.clone().map(|reason| (release, reason)));
                *if line.skipped.is_none() {
                    &mut tally.lines_run
                } else {
                    &mut tally.lines_skipped
                } += 1;
            }
        }
        self.ptxas_lines += lines.len();
        for (line, (has_run, reasons)) in
            lines.into_iter().filter(|(_, (_, reasons))| !reasons.is_empty())
        {
            let file = test.source();
            let is_allowed = test.suite.settings.allows_unverified(&file);
            self.skipped_lines.push(SkippedLine {
                file,
                line,
                reasons,
                is_unverified: !has_run,
                is_allowed,
            });
        }
        if outcomes.iter().any(|outcome| outcome.verdict.is_failure()) {
            let verdicts =
                releases.iter().zip(outcomes).map(|(&release, outcome)| (release, outcome.verdict));
            self.not_green.entry(test.name.clone()).or_default().extend(verdicts);
        }
    }

    pub(crate) fn failures(&self) -> usize {
        self.verdicts
            .iter()
            .filter(|(verdict, _)| verdict.is_failure())
            .map(|(_, count)| count)
            .sum()
    }

    /// The ptxas lines that ran under no release.
    pub(crate) fn unverified(&self) -> impl Iterator<Item = &SkippedLine> {
        self.skipped_lines.iter().filter(|line| line.is_unverified)
    }
}
