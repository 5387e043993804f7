//! From a test file to its verdict under each ptxas.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::attempt::{Attempt, Prepared, Runner};
use super::compiler::Compiled;
use super::explain::Scene;
use super::toolbox::Toolbox;
use super::{Column, Context, Outcome, Override, Verdict, accounting, bash};
use crate::diagnostic::{Diagnostic, Result};
use crate::process::Group;
use crate::script::{Features, Keyword, RunLine, Script, Step};
use crate::shell::{Abort, Dialect, Line, Session, means_the_same_in_bash};
use crate::suite::{Origin, Test};

/// The outcome of `test` in each of `columns`, each as if it had run alone.
pub(crate) fn run_test(test: &Test, columns: &[Column], context: Context) -> Vec<Outcome> {
    let source = test.source();
    let contents = std::fs::read(&source).map_err(|error| Diagnostic::io("read", &source, &error));
    let parsed = contents.and_then(|contents| {
        let mut script =
            Script::parse(&contents).map_err(|error| error.in_test(&source, &contents))?;
        script.prepend(&test.config.preamble);
        Ok((script, contents))
    });
    let (mut script, contents) = match parsed {
        Ok(parsed) => parsed,
        Err(_) if test.config.unsupported => Default::default(),
        Err(error) => {
            return columns
                .iter()
                .map(|_| Outcome::failed(Verdict::Unresolved, error.clone()))
                .collect();
        }
    };
    let is_plain_ptx = matches!(test.suite.origin, Origin::Native)
        && source
            .extension()
            .is_some_and(|extension| extension == "ptx")
        && script.run_steps().next().is_none();
    if is_plain_ptx {
        if test.suite.settings.excludes_from_verify(&source) {
            let excluded =
                |_| Outcome::not_run(Verdict::Excluded, "a [[verify]] table excludes it");
            return columns.iter().map(excluded).collect();
        }
        script.steps.push(Step {
            keyword: Keyword::Run,
            line: 1,
            last_line: 1,
            text: "ptxlit verify %s".into(),
        });
    }
    let case = Case {
        is_plain_ptx,
        test,
        source,
        contents,
        script,
        context,
        compiled: Compiled::default(),
    };

    // Columns run one by one until one has work to lend; the rest can then run side by side.
    let (mut outcomes, mut lender) = (Vec::new(), None);
    while let (Some(column), None) = (columns.get(outcomes.len()), &lender) {
        let outcome;
        (outcome, lender) = case.run(column, None, context.run);
        outcomes.push(outcome);
    }
    if let rest @ [_, ..] = &columns[outcomes.len()..] {
        let work = |column: &Column, group: &Group| case.run(column, lender.as_ref(), group).0;
        outcomes.extend(context.slots.in_order(rest, context.run, work, |_| false));
    }
    outcomes
}

/// A test, read and parsed.
struct Case<'a> {
    test: &'a Test,
    source: PathBuf,
    contents: Vec<u8>,
    script: Script,
    /// Whether it is a `.ptx` file without RUN lines, for which `script` calls `ptxlit verify`.
    is_plain_ptx: bool,
    context: Context<'a>,
    compiled: Compiled,
}

/// A column's attempt that others can build on, and the stem of the `%t` that it used.
type Lender = (Attempt, PathBuf);

/// How the lines of a test are run.
#[derive(Clone, Copy, PartialEq)]
enum Shell {
    Internal(Dialect),
    Bash,
}

impl Case<'_> {
    fn run(
        &self,
        column: &Column,
        lender: Option<&Lender>,
        parent: &Group,
    ) -> (Outcome, Option<Lender>) {
        let started = Instant::now();
        let file_name = self.test.path.file_name().unwrap_or_default();
        let temp_stem = column
            .temp_root
            .join(&self.test.path)
            .with_file_name("Output")
            .join(file_name);
        let (mut outcome, attempt) = match self.reason_not_to_run(column) {
            Some(mut outcome) => {
                let lines = self.expand(column, &temp_stem).unwrap_or_default();
                outcome.ptxas_lines = accounting::account(&lines, column.ptxas.as_deref(), |_| {
                    outcome.reason.clone()
                });
                (outcome, None)
            }
            None => self
                .execute(column, &temp_stem, lender, parent)
                .unwrap_or_else(|error| (Outcome::failed(Verdict::Unresolved, error), None)),
        };
        if self.expects_failure(&column.vocabulary.features) {
            self.apply_xfail(&mut outcome);
        }
        outcome.elapsed = started.elapsed();
        (outcome, attempt.map(|attempt| (attempt, temp_stem)))
    }

    fn reason_not_to_run(&self, column: &Column) -> Option<Outcome> {
        let features = &column.vocabulary.features;
        let (config, options) = (&self.test.config, self.context.options);
        let unsupported = |reason: &str| Outcome::not_run(Verdict::Unsupported, reason);
        if config.unsupported {
            return Some(unsupported(
                "the configuration marks its folder unsupported",
            ));
        }
        if self.script.run_steps().next().is_none() {
            let is_utf16 =
                self.contents.starts_with(b"\xff\xfe") || self.contents.starts_with(b"\xfe\xff");
            let help = if is_utf16 {
                "it is UTF-16; save it as UTF-8"
            } else {
                "add one, or move the file to a folder named Inputs"
            };
            let error = Diagnostic::error("the test has no `RUN:` line")
                .in_file(&self.source)
                .help(help);
            return Some(Outcome::failed(Verdict::Unresolved, error));
        }
        if self.is_plain_ptx && column.ptxas.is_none() {
            return Some(unsupported("there is no ptxas"));
        }
        if options.exclude_xfail && self.expects_failure(features) {
            return Some(Outcome::not_run(Verdict::Excluded, "--exclude-xfail"));
        }
        let exclusion = || match options.unsupported.of(self.test) {
            Some(forced) => forced.then(|| "--unsupported lists it".into()),
            None => self.script.exclusion(features),
        };
        let is_off_limits = || {
            !config.limit_to_features.is_empty()
                && self
                    .script
                    .unmet_requirement(&(features - &config.limit_to_features))
                    .is_none()
        };
        match self.script.unmet_requirement(features).or_else(exclusion) {
            Some(reason) => Some(unsupported(&reason)),
            None if is_off_limits() => Some(unsupported("it requires none of `limit_to_features`")),
            None => options
                .no_execute
                .then(|| Outcome::not_run(Verdict::Pass, "--no-execute")),
        }
    }

    fn expects_failure(&self, features: &Features) -> bool {
        self.context
            .options
            .xfail
            .of(self.test)
            .unwrap_or_else(|| self.script.expects_failure(features))
    }

    fn apply_xfail(&self, outcome: &mut Outcome) {
        if outcome.verdict == Verdict::Fail {
            (outcome.verdict, outcome.failure) = (Verdict::ExpectedFail, None);
        } else if outcome.verdict == Verdict::Pass {
            let error = Diagnostic::error("the test passed, but is expected to fail")
                .help("remove its XFAIL");
            let error = match self.script.xfail.first() {
                Some(guard) => error.at(&self.source, guard.line).quoting(&self.contents),
                None => error.in_file(&self.source),
            };
            outcome.verdict = Verdict::UnexpectedPass;
            outcome.failure = Outcome::failed(outcome.verdict, error).failure;
        }
    }

    fn expand(&self, column: &Column, temp_stem: &Path) -> Result<Vec<RunLine>> {
        let lines = self
            .script
            .expand(column.vocabulary.expansion(&self.source, temp_stem));
        lines.map_err(|error| error.in_test(&self.source, &self.contents))
    }

    fn prepare(&self, column: &Column, temp_stem: &Path) -> Result<(Vec<Prepared>, Shell)> {
        let mut lines = self.expand(column, temp_stem)?;
        for (index, line) in lines
            .iter_mut()
            .enumerate()
            .filter(|_| self.context.options.per_test_coverage)
        {
            let test =
                crate::verbatim::protect(&self.test.path.to_string_lossy().replace('/', "_"));
            let rest = if line.command.is_empty() {
                ":"
            } else {
                &line.command
            };
            line.command = format!("export LLVM_PROFILE_FILE={test}-%p-%m{index}.profraw; {rest}");
        }
        let shell = match self.test.config.wants_bash {
            false => Shell::Internal(Dialect::Lit),
            true if lines
                .iter()
                .all(|line| means_the_same_in_bash(&line.command)) =>
            {
                Shell::Internal(Dialect::Bash)
            }
            true => Shell::Bash,
        };
        let prepare = |line: RunLine| match Line::parse(if shell == Shell::Bash {
            ""
        } else {
            &line.command
        }) {
            Ok(parsed) => Ok(Prepared::new(line, parsed, column.ptxas.as_deref())),
            Err(cause) => Err(Diagnostic::error(cause)
                .at(&self.source, line.line)
                .quoting(&self.contents)),
        };
        Ok((
            lines.into_iter().map(prepare).collect::<Result<_>>()?,
            shell,
        ))
    }

    fn execute(
        &self,
        column: &Column,
        temp_stem: &Path,
        lender: Option<&Lender>,
        parent: &Group,
    ) -> Result<(Outcome, Option<Attempt>)> {
        let (config, options, ptxas) = (
            &self.test.config,
            self.context.options,
            column.ptxas.as_deref(),
        );
        let loan = lender.and_then(|(attempt, stem)| {
            let (lines, shell) = self.prepare(column, stem).ok()?;
            (shell != Shell::Bash && attempt.can_lend_to(&lines, ptxas))
                .then_some((lines, shell, attempt))
        });
        let (lines, shell, lender) = match loan {
            Some((lines, shell, attempt)) => (lines, shell, Some(attempt)),
            None => self
                .prepare(column, temp_stem)
                .map(|(lines, shell)| (lines, shell, None))?,
        };
        let session = self.session(column, temp_stem, shell)?;
        let timeout = options
            .timeout
            .or(config.timeout)
            .filter(|timeout| !timeout.is_zero());
        let allowed = self
            .script
            .retries
            .or(config.retries)
            .unwrap_or(options.retries)
            .saturating_add(1);
        let compares_outputs = lines
            .iter()
            .flat_map(|line| line.parsed.stages())
            .any(|stage| matches!(stage.tool(), "diff" | "cmp") || stage.tool().ends_with("sum"));

        let mut made = 0;
        let (verdict, attempt, calls) = loop {
            made += 1;
            // A test that is tried again must not be given the answers of its last try.
            let fresh = Compiled::default();
            let mut tools = Toolbox::new(
                options,
                self.context.cache,
                self.test,
                if made == 1 { &self.compiled } else { &fresh },
            );
            (tools.ptxas, tools.compares_outputs) = (ptxas, compares_outputs);
            let group = parent.child(timeout);
            let runner = Runner {
                lines: &lines,
                tools: &tools,
                group: &group,
                slots: self.context.slots,
                has_timeout: timeout.is_some(),
            };
            let attempt = match lender {
                Some(lender) => runner.run_after(lender),
                None if shell == Shell::Bash => bash::run(&runner, session.clone(), temp_stem),
                None => runner.run(session.clone()),
            };
            let verdict = match attempt.runs.last().map(|run| &run.transcript.passed) {
                _ if parent.is_cancelled() => Verdict::Skipped,
                None | Some(Ok(true)) if made > 1 => Verdict::FlakyPass,
                None | Some(Ok(true)) => Verdict::Pass,
                _ if group.timed_out() => Verdict::Timeout,
                Some(Err(Abort::Unresolved(_))) if !config.wants_bash => Verdict::Unresolved,
                Some(_) => Verdict::Fail,
            };
            if verdict != Verdict::Fail || made == allowed {
                break (
                    verdict,
                    attempt,
                    (
                        tools.ptxas_calls.into_inner(),
                        tools.remembered_calls.into_inner(),
                    ),
                );
            }
        };

        let mut outcome = Outcome {
            attempts: (made, allowed),
            runs: attempt.runs.clone(),
            ..Outcome::new(verdict)
        };
        (outcome.ptxas_calls, outcome.remembered_calls) = calls;
        let stopped_at = || {
            format!(
                "the test ended at line {}",
                attempt.runs.last().map_or(0, |run| run.line.line)
            )
        };
        outcome.ptxas_lines =
            accounting::account(lines.iter().map(|line| &line.line), ptxas, |at| {
                attempt
                    .runs
                    .get(at)
                    .map_or_else(|| Some(stopped_at()), |run| run.undeclared())
            });
        if self.is_plain_ptx
            && let Some(reason) = attempt.runs.first().and_then(|run| run.undeclared())
        {
            (outcome.verdict, outcome.reason) = (Verdict::Unsupported, Some(reason));
        }
        if verdict.is_failure() {
            let scene = Scene {
                test: self.test,
                contents: &self.contents,
                ptxas,
                temp_stem,
                dialect: session.dialect,
            };
            outcome.failure = Some(
                match timeout.filter(|_| verdict == Verdict::Timeout) {
                    Some(limit) => timed_out(&attempt, limit),
                    None => scene.failure(&attempt.runs),
                }
                .into(),
            );
        }
        if let Some(failure) = outcome.failure.as_mut().filter(|_| self.is_plain_ptx) {
            // The file has no such line, and the diagnostics point at its own.
            (failure.run_line, failure.command) = (None, None);
        }
        let can_lend = options.reuse && allowed == 1 && verdict != Verdict::Timeout;
        Ok((outcome, can_lend.then_some(attempt)))
    }

    /// The shell that a test starts in, with its folders made.
    fn session(&self, column: &Column, temp_stem: &Path, shell: Shell) -> Result<Session> {
        let mut cwd = column.work_root.join(&self.test.path);
        cwd.pop();
        let separate_cwd = (column.work_root != column.temp_root).then_some(cwd.as_path());
        for folder in temp_stem
            .parent()
            .into_iter()
            .chain(separate_cwd)
            .filter(|folder| !folder.is_dir())
        {
            std::fs::create_dir_all(folder)
                .map_err(|error| Diagnostic::io("create", folder, &error))?;
        }
        let mut env = (*self.test.config.environment).clone();
        env.insert("LIT_CURRENT_TESTCASE".into(), self.test.name.clone().into());
        let mut session = Session::new(cwd, Arc::new(env));
        session.pipefail = self.test.config.pipefail;
        session.dialect = if shell == Shell::Internal(Dialect::Lit) {
            Dialect::Lit
        } else {
            Dialect::Bash
        };
        Ok(session)
    }
}

fn timed_out(attempt: &Attempt, limit: Duration) -> super::Failure {
    super::Failure {
        run_line: attempt
            .runs
            .last()
            .map(|run| (run.line.line, run.line.source.clone())),
        diagnostics: vec![Diagnostic::error(format!(
            "reached the timeout of {} s",
            limit.as_secs_f64()
        ))],
        ..Default::default()
    }
}

impl Override {
    fn of(&self, test: &Test) -> Option<bool> {
        let lists = |names: &[String]| {
            names
                .iter()
                .any(|name| *name == test.name || test.path == Path::new(name))
        };
        if lists(&self.off) {
            Some(false)
        } else {
            lists(&self.on).then_some(true)
        }
    }
}
