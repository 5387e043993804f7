//! Reports the well-formed checks whose prefix nothing enables.

use std::collections::{BTreeMap, HashSet};

use super::Rule;
use super::comments::Comment;
use super::finding::Finding;
use super::source::Source;
use super::spelling;
use super::survey::Survey;
use crate::filecheck::is_word_byte;

/// A prefix with more runs of lines than this gets one finding for all of them.
const MAX_BLOCKS: usize = 3;

pub(super) fn report(
    source: &Source,
    enabled: &[String],
    dead: &[&Comment],
    survey: &Survey,
) -> Vec<Finding> {
    if dead.is_empty() {
        return Vec::new();
    }
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for comment in dead {
        lines.entry(spelling::split(comment.head).0).or_default().push(comment.line);
    }
    let borrowers = survey.borrowers(source.test);
    let named = named_elsewhere(source, &borrowers);
    let mut findings = Vec::new();
    for (prefix, lines) in lines.iter().filter(|(prefix, _)| !named.contains(*prefix)) {
        let mut blocks: Vec<_> = lines.chunk_by(|a, b| a + 1 == *b).collect();
        if blocks.len() > MAX_BLOCKS {
            blocks = vec![lines];
        }
        findings.extend(blocks.into_iter().map(|block| finding(prefix, block, enabled)));
    }
    findings
}

/// The words that may enable a prefix out of sight: in a `sed` script, say, or in another test
/// that has this file read.
fn named_elsewhere<'a>(source: &'a Source, borrowers: &'a [String]) -> HashSet<&'a str> {
    let calls = source.commands.calls().filter(|call| !call.runs("FileCheck"));
    let args = calls.flat_map(|call| call.args()).filter(|arg| !arg.starts_with('/'));
    let texts = args.chain(borrowers.iter().map(String::as_str));
    let words =
        texts.flat_map(|text| text.split(|c: char| !u8::try_from(c).is_ok_and(is_word_byte)));
    let has_default = borrowers.iter().any(|line| !line.contains("-check-prefix"));
    words.chain(has_default.then_some("CHECK")).collect()
}

fn finding(prefix: &str, lines: &[usize], enabled: &[String]) -> Finding {
    let effect = match lines {
        [_, .., last] => format!("so {} checks, up to line {last}, do nothing", lines.len()),
        _ => "so this check does nothing".to_owned(),
    };
    if enabled.is_empty() {
        let message = format!("no RUN line gives this file to FileCheck, {effect}");
        return Finding::new(
            Rule::NoFilecheck,
            lines[0],
            message,
            "pipe the output into `FileCheck %s`",
        );
    }
    let help = format!("add it to a `--check-prefixes`, or use one of {}", enabled.join(", "));
    Finding::new(
        Rule::PrefixNeverEnabled,
        lines[0],
        format!("no RUN line enables `{prefix}`, {effect}"),
        help,
    )
}
