//! Judges each ptxas line by the header of the PTX that it really gets.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::finding::{Edit, Finding};
use super::releases::{self, Job, Name, Release};
use super::repair::{self, Repair};
use super::source::{Source, range_of};
use super::{Policy, Rule};
use crate::inspect::Call;
use crate::ptx::Arch;
use crate::ptxas::{Arguments, Cause};
use crate::script::conditional::{self, Piece};
use crate::script::{Condition, Step};

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[|;&]|%\{)\s*(%?ptxas(?:-verify)?)(?:\s|%\}|$)")
        .expect("the pattern is valid")
});
static ARCH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\s(?:-arch|--gpu-name)[=\s]+(sm_\w+)").expect("the pattern is valid")
});

/// The releases under which the test as a whole runs and is expected to pass.
pub(super) fn releases_of(source: &Source, policy: &Policy) -> Vec<&'static Release> {
    let script = &source.script;
    let runs = |release: &&Release| {
        let can_be = |value, condition| releases::can_be(value, condition, Some(release));
        script
            .requires
            .iter()
            .all(|guard| can_be(true, &guard.condition))
            && script
                .unsupported
                .iter()
                .chain(&script.xfail)
                .all(|guard| can_be(false, &guard.condition))
    };
    policy.releases.iter().filter(runs).collect()
}

/// `dead` is a finding that the line's guard is never true. It comes back with a repair, if any.
pub(super) fn judge(
    source: &Source,
    policy: &Policy,
    call: Call,
    ptx: &[u8],
    dead: Option<&mut Finding>,
) -> Vec<Finding> {
    let args = call.os_args();
    let arguments = Arguments::parse(&args);
    let verify_of_llvm = source
        .test
        .suite
        .llvm_major()
        .filter(|_| call.tool() == "ptxas-verify");
    let Some(job) =
        Job::new(ptx, arguments.archs().collect(), verify_of_llvm).filter(|job| !job.is_upcoming())
    else {
        return Vec::new();
    };
    let (step, guards) = (&call.command.step, &call.command.guards);
    let shape = Shape::of(step);
    let written_arch = shape.as_ref().and_then(|shape| shape.arch.clone());
    let line = repair::Line {
        job: &job,
        fixed_archs: &job.archs[..job
            .archs
            .len()
            .saturating_sub(usize::from(written_arch.is_some()))],
        guard: guards
            .last()
            .filter(|(_, value)| *value)
            .map(|(condition, _)| condition),
        releases: releases_of(source, policy),
        is_new: false,
    };
    let is_admitted = |release: &&&Release| {
        guards
            .iter()
            .all(|(condition, value)| releases::can_be(*value, condition, Some(release)))
    };
    let failures: Vec<_> = (line.releases.iter().filter(is_admitted))
        .filter_map(|release| Some((*release, release.obstacle(&job)?)))
        .collect();
    if failures.is_empty() && dead.is_none() || !is_judgeable(source, guards) {
        return Vec::new();
    }
    let Some(repair) = line.repair(policy) else {
        let Some((release, cause)) = failures.last() else {
            return Vec::new();
        };
        let help = match cause {
            Cause::Ptr32OnArch(_) => "compile for nvptx64, or take the line out",
            _ => "compile for another target, or take the line out",
        };
        let message = format!(
            "no release can assemble this: {}",
            cause.describe(&release.ptxas)
        );
        return vec![Finding::new(Rule::NeverRuns, step.line, message, help)];
    };

    // A narrower guard would leave a later line without the file that this one writes.
    let feeds_later_line = arguments.output_file().is_some_and(|file| {
        let name = file.to_string_lossy();
        name != "/dev/null"
            && source
                .commands
                .0
                .iter()
                .any(|later| later.step.line > step.line && later.text.contains(&*name))
    });
    let shape = shape.filter(|_| !(feeds_later_line && repair.guard.is_some()));
    let edits = shape
        .and_then(|shape| shape.edits(source, step, &repair))
        .unwrap_or_default();
    let finding = |rule, message| {
        Finding::new(rule, step.line, message, repair.describe()).fixed_by(edits.clone())
    };
    if let Some(dead) = dead {
        dead.take_fix_of(finding(Rule::NeverRuns, String::new()));
        return Vec::new();
    }
    let (misfits, unable): (Vec<_>, Vec<_>) = failures
        .iter()
        .partition(|(_, cause)| matches!(cause, Cause::WrongArch { .. }));
    let wrong_arch = misfits
        .last()
        .map(|(release, cause)| finding(Rule::WrongArch, cause.describe(&release.ptxas)));
    // The release nearest to those that work shows best where the guard should end.
    let nearest = unable
        .iter()
        .rfind(|(_, cause)| matches!(cause, Cause::IsaTooNew(_) | Cause::ArchMissing(_)))
        .or(unable.first());
    let weak_guard = nearest.map(|(release, cause)| {
        let what = if guards.is_empty() {
            "this has no guard"
        } else {
            "the guard admits too much"
        };
        finding(
            Rule::WeakGuard,
            format!("{what}: {}", cause.describe(&release.ptxas)),
        )
    });
    wrong_arch.into_iter().chain(weak_guard).collect()
}

/// A feature of the suite's own may stand for a release of ptxas, and an upcoming one is unknown.
fn is_judgeable(source: &Source, guards: &[(Condition, bool)]) -> bool {
    let conditions = guards
        .iter()
        .map(|(condition, _)| condition)
        .chain(source.script.guards().map(|guard| &guard.condition));
    conditions
        .flat_map(Condition::names)
        .all(|name| match Name::parse(name) {
            Some(name) => !name.is_upcoming(),
            None => !["cuda", "ptx", "sm_"]
                .iter()
                .any(|word| name.trim_start_matches("nvptx").contains(word)),
        })
}

impl Repair {
    fn describe(&self) -> String {
        let arch = self.arch.map(|arch| format!("use `-arch={arch}`"));
        let guard = self
            .guard
            .as_ref()
            .map(|guard| format!("guard the line with `{guard}`"));
        arch.into_iter()
            .chain(guard)
            .collect::<Vec<_>>()
            .join(" and ")
    }
}

/// Where the parts stand in the text of a line that has one call of ptxas, and at most one `%if`
/// around all of it.
struct Shape {
    guard: Option<Range<usize>>,
    /// `None` if a substitution brings the program.
    program: Option<Range<usize>>,
    /// The value of the last `-arch`.
    arch: Option<Range<usize>>,
}

impl Shape {
    fn of(step: &Step) -> Option<Self> {
        let text = &step.text;
        let mut pieces = conditional::parse(text).ok()?;
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.trim().is_empty()));
        let guard = match &pieces[..] {
            [Piece::Text(_)] => None,
            [
                Piece::If {
                    written,
                    then,
                    otherwise,
                    ..
                },
            ] if then.len() == 1 && otherwise.is_empty() => Some(range_of(written, text)),
            _ => return None,
        };
        let body = guard.as_ref().map_or(0, |guard| guard.end);
        let in_body = |regex: &Regex| -> Vec<_> {
            regex
                .captures_iter(&text[body..])
                .filter_map(|found| Some(range_of(found.get(1)?.as_str(), text)))
                .collect()
        };
        let mut programs = in_body(&PROGRAM);
        (programs.len() <= 1).then(|| Self {
            guard,
            program: programs.pop(),
            arch: in_body(&ARCH).pop(),
        })
    }

    fn edits(&self, source: &Source, step: &Step, repair: &Repair) -> Option<Vec<Edit>> {
        let mut edits = Vec::new();
        if let Some(arch) = repair.arch {
            edits.push(self.arch_edit(source, step, arch)?);
        }
        match (&repair.guard, &self.guard) {
            (None, _) => {}
            (Some(new), Some(old)) => edits.push(source.edit(step, old.clone(), new)?),
            (Some(new), None) => {
                let command = range_of(step.text.trim(), &step.text);
                let first = step.text.trim().chars().next()?;
                edits.push(source.edit(
                    step,
                    command.start..command.start + first.len_utf8(),
                    format!("%if {new} %{{ {first}"),
                )?);
                edits.push(source.edit(step, command.end..command.end, " %}")?);
            }
        }
        edits.extend(source.realign(step, &edits));
        Some(edits)
    }

    fn arch_edit(&self, source: &Source, step: &Step, arch: Arch) -> Option<Edit> {
        match (&self.arch, &self.program) {
            (Some(old), _) => source.edit(step, old.clone(), arch.to_string()),
            (None, program) => {
                let program = program.clone()?;
                let name = &step.text[program.clone()];
                source.edit(step, program, format!("{name} -arch={arch}"))
            }
        }
    }
}
