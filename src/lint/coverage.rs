//! PTX that a test checks, but never gives to ptxas.

use std::collections::BTreeSet;
use std::rc::Rc;

use bstr::ByteSlice;

use super::finding::{Edit, Finding};
use super::releases::Job;
use super::source::Source;
use super::{Policy, Rule, guards, repair};
use crate::filecheck::{Form, Kind, Scanner};
use crate::inspect::Call;

/// A call of FileCheck or ptxas, with the PTX that it gets.
pub(super) struct Fed<'a> {
    pub(super) call: Call<'a>,
    pub(super) ptx: Rc<[u8]>,
}

pub(super) fn find(
    source: &Source,
    policy: &Policy,
    checked: &[Fed],
    assembled: &[Fed],
) -> Vec<Finding> {
    let checked_code: Vec<_> = checked.iter().map(|fed| code(&fed.ptx)).collect();
    let mut covered: Vec<_> = assembled.iter().map(|fed| code(&fed.ptx)).collect();
    let strays: Vec<_> = assembled
        .iter()
        .zip(&covered)
        .filter(|(_, code)| !checked_code.contains(code))
        .map(|(fed, _)| fed.call)
        .collect();
    let assembled_words: BTreeSet<_> = covered.iter().flatten().copied().collect();
    let mut findings = Vec::new();
    for (fed, code) in checked.iter().zip(checked_code) {
        if covered.contains(&code) {
            continue;
        }
        let new_line =
            policy.is_on(Rule::NeverAssembled).then(|| ptxas_line(source, policy, fed)).flatten();
        let flags = words(fed.call);
        let stray = strays.iter().min_by_key(|stray| {
            (
                flags.symmetric_difference(&words(**stray)).count(),
                stray.line().abs_diff(fed.call.line() + 1),
            )
        });
        let missed = stray.and_then(|_| missed_word(source, fed.call, &code, &assembled_words));
        if let (Some(stray), Some(word)) = (stray, missed) {
            let message =
                format!("line {} checks `{word}`, which no ptxas line gets", fed.call.line());
            let help = format!(
                "compile as line {} does{}",
                fed.call.line(),
                difference(&flags, &words(*stray))
            );
            findings.push(Finding::new(Rule::AssemblesOtherPtx, stray.line(), message, help));
        }
        if let Some((command, edit)) = new_line {
            let finding = Finding::new(
                Rule::NeverAssembled,
                fed.call.line(),
                "no ptxas line assembles the PTX that this line checks",
                format!("add a line that runs `{command}`"),
            );
            findings.push(finding.fixed_by(edit));
            covered.push(code);
        }
    }
    findings
}

/// The words of PTX without its comments and its `.version` and `.target`, which alone make no
/// other code.
fn code(ptx: &[u8]) -> Vec<&[u8]> {
    let lines =
        ptx.lines().filter(|line| !line.starts_with(b".version") && !line.starts_with(b".target"));
    let lines = lines.map(|line| line.split_once_str("//").map_or(line, |(code, _)| code));
    lines
        .flat_map(|line| line.split(|byte| b" \t,;(){}[]".contains(byte)))
        .filter(|word| !word.is_empty())
        .collect()
}

/// An instruction or directive of `code` that a check of `call` spells out and ptxas never gets.
fn missed_word(
    source: &Source,
    call: Call,
    code: &[&[u8]],
    assembled: &BTreeSet<&[u8]>,
) -> Option<String> {
    let is_operation = |word: &[u8]| word.contains(&b'.') && matches!(word[0], b'.' | b'a'..=b'z');
    let missed: BTreeSet<_> = code
        .iter()
        .copied()
        .filter(|word| is_operation(word) && !assembled.contains(word))
        .collect();
    let options = call.filecheck()?;
    let is_positive = |form| matches!(form, Form::Check { kind, .. } if kind != Kind::Not);
    let patterns = Scanner::new(source.contents, &options).filter(|found| is_positive(found.form));
    let mut checked = patterns.flat_map(|found| self::code(&source.contents[found.pattern]));
    checked.find(|word| missed.contains(word)).map(|word| word.to_str_lossy().into_owned())
}

fn words<'a>(call: Call<'a>) -> BTreeSet<&'a str> {
    call.feeders().iter().flat_map(|stage| &stage.words).map(|word| word.text.as_str()).collect()
}

fn difference(wanted: &BTreeSet<&str>, given: &BTreeSet<&str>) -> String {
    let only = |these: &BTreeSet<&str>, those| {
        these.difference(those).copied().collect::<Vec<_>>().join(" ")
    };
    match (only(wanted, given).as_str(), only(given, wanted).as_str()) {
        ("", "") => String::new(),
        (lacking, "") => format!(", with `{lacking}`"),
        ("", extra) => format!(", without `{extra}`"),
        (lacking, extra) => format!(", with `{lacking}` for `{extra}`"),
    }
}

/// A guarded command that assembles what `fed` checks, and the edit that adds it if the line is
/// plain enough to copy. `None` if no release could run it.
fn ptxas_line(source: &Source, policy: &Policy, fed: &Fed) -> Option<(String, Option<Edit>)> {
    let job = Job::new(&fed.ptx, Vec::new(), source.test.suite.llvm_major())?;
    let line = repair::Line {
        job: &job,
        fixed_archs: &[],
        guard: None,
        releases: guards::releases_of(source, policy),
        is_new: true,
    };
    let repair = line.repair(policy)?;
    let command = fed.call.command;
    let is_one_pipeline = command.guards.is_empty()
        && command.line.as_ref().is_some_and(|line| line.pipelines.len() == 1);
    let compile = (command.step.text.rsplit_once('|'))
        .filter(|(_, last)| {
            is_one_pipeline && fed.call.ends_pipeline() && last.contains("FileCheck")
        })
        .map(|(compile, _)| match compile.contains(['\'', '"']) {
            true => compile.trim().to_owned(),
            false => compile
                .split_whitespace()
                .filter(|word| *word != "2>&1")
                .collect::<Vec<_>>()
                .join(" "),
        });
    let arch = repair.arch.map(|arch| format!(" -arch={arch}")).unwrap_or_default();
    let spelled = |compile: &str| {
        format!(
            "%if {} %{{ {compile} | %ptxas-verify{arch} %}}",
            repair.guard.as_deref().unwrap_or("ptxas")
        )
    };
    // The new line may fail, so it goes below the ptxas lines that run now, unless its files or
    // definitions may have changed by then.
    let ptxas_lines = source.commands.calls().filter(|call| call.runs_ptxas());
    let last = ptxas_lines.last().filter(|last| last.line() > fed.call.line());
    let above = &last.unwrap_or(fed.call).command.step;
    let can_move = |compile: &String| !compile.contains("%t") && !compile.contains("%{");
    let edit = compile
        .filter(|compile| last.is_none() || can_move(compile))
        .map(|compile| source.add_run_line(above, &spelled(&compile)));
    Some((spelled("..."), edit))
}
