//! Tries out fixes that bring checks to life. A test stops at its first failing line, so a check
//! that fails would keep the ptxas lines after it from running.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::rc::Rc;

use super::Rule;
use super::finding::{self, Finding};
use super::source::Source;
use crate::filecheck::{self, Host};
use crate::inspect::{Call, Workshop};

const REVIVING: [Rule; 3] = [
    Rule::MissingColon,
    Rule::MisspelledDirective,
    Rule::PerlEscape,
];

/// The most fixes of one test that are tried one by one. Each trial checks the whole test.
const MAX_TRIALS: usize = 200;

/// Takes the fix from each finding whose check would then fail ahead of a ptxas line.
pub(super) fn withhold_failing(source: &Source, workshop: &mut Workshop, findings: &mut [Finding]) {
    let revives = |finding: &Finding| finding.is_fixable() && REVIVING.contains(&finding.rule);
    let last_ptxas = source
        .commands
        .calls()
        .filter(|call| call.runs_ptxas())
        .last();
    let Some(last_ptxas) = last_ptxas.filter(|_| findings.iter().any(revives)) else {
        return;
    };
    let reads_the_test = |call: &Call| {
        call.filecheck()
            .is_some_and(|options| options.check_file.as_ref() == Some(&source.path))
    };
    let calls = source
        .commands
        .calls()
        .take_while(|call| call.line() < last_ptxas.line());
    let mut trials: Vec<_> = (calls
        .filter(|call| !call.is_negated())
        .filter(reads_the_test))
    .filter_map(|call| {
        let input = workshop.input(
            &source.commands,
            call,
            call.filecheck()?.input_file.as_deref(),
        );
        Some((call.os_args(), input.ok()?))
    })
    .collect();
    let passes = |checks: &[u8], (args, input): &(Vec<OsString>, Rc<[u8]>)| {
        let mut files = Files {
            test: &source.path,
            checks,
            input,
        };
        filecheck::run("FileCheck".as_ref(), args, &mut files).status == 0
    };
    trials.retain(|trial| passes(source.contents, trial));
    let all_pass = |fixes: &[Finding]| {
        let checks = finding::apply(source.contents, fixes);
        trials.iter().all(|trial| passes(&checks, trial))
    };
    if all_pass(findings) {
        return;
    }
    let are_few = findings.iter().filter(|finding| revives(finding)).count() <= MAX_TRIALS;
    let mut accepted = Vec::new();
    for finding in findings.iter_mut().filter(|finding| revives(finding)) {
        if !are_few {
            finding.withhold_fix("with all such fixes made, a check fails");
            continue;
        }
        accepted.push(finding.clone());
        if !all_pass(&accepted) {
            accepted.pop();
            finding.withhold_fix("the check then fails, so mend its pattern too");
        }
    }
}

/// All that one call of FileCheck reads.
struct Files<'a> {
    test: &'a Path,
    checks: &'a [u8],
    input: &'a [u8],
}

impl Host for Files<'_> {
    fn read_file(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(if path == self.test {
            self.checks
        } else {
            self.input
        }
        .to_vec())
    }

    fn read_stdin(&mut self) -> io::Result<Vec<u8>> {
        Ok(self.input.to_vec())
    }

    fn var(&self, _: &str) -> Option<OsString> {
        None
    }

    fn stderr_is_colored(&self) -> bool {
        false
    }

    fn cancelled(&self) -> bool {
        crate::process::interruption().is_some()
    }

    fn wants_mismatch(&self) -> bool {
        false
    }
}
