//! `ptxlit lint`.

use std::io::Write;

use super::edit_options::EditOptions;
use super::status::Status;
use crate::diagnostic::style::GOOD;
use crate::diagnostic::{Diagnostic, Level, Result, count, relative};
use crate::files;
use crate::lint::{self, Choices, Finding, Report, Request};
use crate::verify::Format;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Make the safe edits, and report what is left
    #[arg(long)]
    fix: bool,

    /// Show the edits of --fix, and change nothing
    #[arg(long, conflicts_with = "format")]
    diff: bool,

    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    choices: Choices,

    #[command(flatten)]
    common: EditOptions,
}

pub(super) fn main(args: Args) -> Result<Status> {
    let tests = args.common.discover()?;
    let request = Request {
        choices: &args.choices,
        fix: args.fix || args.diff,
        reuse_processes: args.common.reuses_processes(),
    };
    let (mut reports, mut problems) = (Vec::new(), Vec::new());
    for (test, report) in tests.iter().zip(lint::lint(&tests, &request)?) {
        let path = test.source();
        let saved = report.and_then(|report| match &report.new {
            Some(new) if !args.diff => {
                files::replace_unchanged(&path, &report.old, new).map(|()| report)
            }
            _ => Ok(report),
        });
        match saved {
            Ok(mut report) => {
                problems.append(&mut report.notes);
                reports.push((path, report));
            }
            Err(error) => problems.push(error),
        }
    }
    if tests.iter().any(|test| test.suite.llc.is_none()) {
        let note = Diagnostic::new(
            Level::Note,
            "there is no llc, so the guard rules that need its PTX did not run",
        );
        problems.push(note.help("put llc on PATH, or name its folder with `--path`"));
    }

    let (mut stdout, mut stderr) = (anstream::stdout(), anstream::stderr());
    let findings = || {
        reports
            .iter()
            .flat_map(|(path, report)| report.findings.iter().map(move |finding| (path, finding)))
    };
    let fixed: usize = reports.iter().map(|(_, report)| report.fixed).sum();
    for (
        path,
        Report {
            old,
            new,
            fixed,
            findings,
            ..
        },
    ) in reports.iter().filter(|_| args.format == Format::Text)
    {
        let _ = match new {
            Some(new) if args.diff => super::preview::print_diff(path, old, new),
            Some(_) => writeln!(
                stdout,
                "{GOOD}fixed{GOOD:#} {} in {}",
                count(*fixed, "finding"),
                relative(path).display()
            ),
            None => Ok(()),
        };
        for finding in findings.iter().filter(|_| !args.diff) {
            let _ = writeln!(stdout, "{}\n", finding.diagnostic(path));
        }
    }
    let _ = problems
        .iter()
        .try_for_each(|problem| writeln!(stderr, "{problem}"));
    let summary = summary(
        tests.len(),
        fixed,
        &findings().map(|(_, finding)| finding).collect::<Vec<_>>(),
        args.diff,
    );
    let _ = match args.format {
        Format::Json => {
            let json = serde_json::json!({
                "tests": tests.len(),
                "fixed": fixed,
                "findings": findings().map(|(path, finding)| finding.json(path)).collect::<Vec<_>>(),
                "not_checked": problems.iter().map(Diagnostic::plain).collect::<Vec<_>>(),
            });
            writeln!(stdout, "{json:#}")
        }
        Format::Text if args.diff => writeln!(stderr, "{summary}"),
        Format::Text => writeln!(stdout, "{summary}"),
    };
    let is_clean =
        findings().next().is_none() && reports.len() == tests.len() && !(args.diff && fixed > 0);
    Ok(if is_clean {
        Status::Success
    } else {
        Status::Failure
    })
}

fn summary(tests: usize, fixed: usize, left: &[&Finding], is_preview: bool) -> String {
    let fixable = left.iter().filter(|finding| finding.is_fixable()).count();
    let (tests, findings) = (count(tests, "test"), count(left.len(), "finding"));
    match (fixed, fixable) {
        (0, 0) => format!("{tests}: {findings}"),
        (0, _) => format!("{tests}: {findings}, of which `--fix` mends {fixable}"),
        _ if is_preview => format!("{tests}: `--fix` would mend {fixed} and leave {findings}"),
        _ => format!("{tests}: {fixed} fixed, {findings} left"),
    }
}
