//! `--update-tests`: regenerates the checks of a test that failed, and runs it again.

use crate::exec::{Outcome, Verdict};
use crate::suite::Test;
use crate::update::{self, Request};

pub(super) fn with_update(
    test: &Test,
    reuse_processes: bool,
    run: impl Fn() -> Vec<Outcome>,
) -> Vec<Outcome> {
    let mut first = run();
    let has_failed = |outcome: &Outcome| outcome.verdict == Verdict::Fail;
    if !first.iter().any(has_failed) {
        return first;
    }
    let updated = update::regenerate(test, Request { new: false, reuse_processes })
        .and_then(|outcome| outcome.save(&test.source()).map(|()| outcome));
    let remark = match updated {
        Ok(update::Outcome::Stale { .. }) => {
            let mut second = run();
            for (after, before) in second.iter_mut().zip(&first) {
                if has_failed(before) && matches!(after.verdict, Verdict::Pass | Verdict::FlakyPass)
                {
                    after.verdict = Verdict::Fixed;
                }
            }
            return second;
        }
        Ok(update::Outcome::Current) => return first,
        Ok(update::Outcome::LeftAlone(remark)) | Err(remark) => remark,
    };
    for failure in first.iter_mut().filter_map(|outcome| outcome.failure.as_mut()) {
        failure.diagnostics.push(remark.clone());
    }
    first
}
