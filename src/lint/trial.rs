//! Tries out fixes that bring checks to life. A test stops at its first failing line, so a check
//! that fails would keep the ptxas lines after it from running.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::rc::Rc;

use super::Rule;
use super::finding::{self, Finding};
use super::keywords;
use super::source::Source;
use crate::filecheck::{self, Host};
use crate::inspect::{Call, Workshop};

const REVIVING: [Rule; 3] = [Rule::MissingColon, Rule::MisspelledDirective, Rule::PerlEscape];

/// The most fixes of one test that are tried one by one. Each trial checks the whole test.
const MAX_TRIALS: usize = 200;

/// The arguments and the input of a call of FileCheck.
type Trial = (Vec<OsString>, Rc<[u8]>);

/// Takes the fix from each finding whose check or command may then fail ahead of a ptxas line.
pub(super) fn withhold_failing(source: &Source, workshop: &mut Workshop, findings: &mut [Finding]) {
    let calls: Vec<_> = source.commands.calls().collect();
    let Some(last_ptxas) = calls.iter().rposition(|call| call.runs_ptxas()) else {
        return;
    };
    for finding in findings.iter_mut() {
        if keywords::mended_by(finding) == Some("RUN") && finding.line < calls[last_ptxas].line() {
            finding.withhold_fix("then run the test, since a ptxas line waits on this one");
        }
    }
    let revives = |finding: &Finding| {
        finding.is_fixable()
            && REVIVING.contains(&finding.rule)
            && keywords::mended_by(finding).is_none()
    };
    if !findings.iter().any(revives) {
        return;
    }
    let Some(mut trials) = trials(source, workshop, &calls[..last_ptxas]) else {
        for finding in findings.iter_mut().filter(|finding| revives(finding)) {
            finding.withhold_fix("then run the test, since the check could not be tried here");
        }
        return;
    };
    let passes = |checks: &[u8], (args, input): &Trial| {
        let mut files = Files { test: &source.path, checks, input };
        filecheck::run("FileCheck".as_ref(), args, &mut files).status == 0
    };
    trials.retain(|trial| passes(source.contents, trial));
    sift(findings, revives, |fixes| {
        let checks = finding::apply(source.contents, fixes);
        let fails = trials.iter().any(|trial| !passes(&checks, trial));
        fails.then(|| "the check then fails, so mend its pattern too".into())
    });
}

/// Keeps those fixes of the suspects to which, made together, there is no objection.
pub(super) fn sift(
    findings: &mut [Finding],
    is_suspect: impl Fn(&Finding) -> bool,
    objection: impl Fn(&[Finding]) -> Option<String>,
) {
    let all: Vec<_> = findings.iter().filter(|found| is_suspect(found)).cloned().collect();
    let Some(to_all) = objection(&all) else {
        return;
    };
    let mut accepted = Vec::new();
    for finding in findings.iter_mut().filter(|finding| is_suspect(finding)) {
        if all.len() > MAX_TRIALS {
            finding.withhold_fix(&format!("for one of these fixes, {to_all}"));
            continue;
        }
        accepted.push(finding.clone());
        if let Some(reason) = objection(&accepted) {
            accepted.pop();
            finding.withhold_fix(&reason);
        }
    }
}

/// The `calls` that read the test's checks. `None` if one cannot be tried: there is no llc, or it
/// reads a copy of the checks, such as a part that split-file wrote.
fn trials(source: &Source, workshop: &mut Workshop, calls: &[Call]) -> Option<Vec<Trial>> {
    let mut trials = Vec::new();
    for &call in calls.iter().filter(|call| !call.is_negated()) {
        let Some(options) = call.filecheck() else {
            continue;
        };
        match options.check_file.as_deref() {
            Some(file) if file == source.path => {
                match workshop.input(&source.commands, call, options.input_file.as_deref()) {
                    Ok(input) => trials.push((call.os_args(), input)),
                    Err(_) if source.test.suite.llc.is_none() => return None,
                    // The test stops here as it is.
                    Err(_) => {}
                }
            }
            Some(file) if workshop.is_generated(file) => return None,
            _ => {}
        }
    }
    Some(trials)
}

/// All that one call of FileCheck reads.
struct Files<'a> {
    test: &'a Path,
    checks: &'a [u8],
    input: &'a [u8],
}

impl Host for Files<'_> {
    fn read_file(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(if path == self.test { self.checks } else { self.input }.to_vec())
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
