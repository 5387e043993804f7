//! Comments that are meant as checks, but that FileCheck does not read.

use std::collections::HashSet;

use bstr::ByteSlice;

use super::Rule;
use super::comments::{self, Comment};
use super::finding::{Edit, Finding};
use super::keywords;
use super::readers::Readers;
use super::source::Source;
use super::spelling::{self, Meant};
use super::survey::Survey;
use crate::filecheck::Form;

/// Words that head a remark, or mark a check as put aside on purpose.
const REMARKS: [&str; 16] = [
    "NOTE", "TODO", "FIXME", "XXX", "HACK", "BUG", "NB", "COM", "DISABLED", "SPDX", "UTC", "RUN",
    "XUN", "RUNX", "DO", "EXAMPLE",
];

/// What Chinese and Japanese keyboards type for a colon.
const WIDE_COLON: &str = "：";

struct Checks<'a> {
    source: &'a Source<'a>,
    prefixes: &'a [String],
    /// The lines with a directive that FileCheck reads.
    live: HashSet<usize>,
    /// The words that some comment gives a suffix and a colon, as only a prefix has.
    suffixed: HashSet<&'a str>,
}

pub(super) fn find(
    source: &Source,
    comments: &[Comment],
    readers: &Readers,
    survey: &Survey,
) -> Vec<Finding> {
    let (mut live, mut read) = (HashSet::new(), HashSet::new());
    for found in readers.directives(source) {
        if matches!(found.form, Form::Check { .. } | Form::Comment) {
            read.insert(found.line);
            live.extend((found.form != Form::Comment).then_some(found.line));
        }
    }
    let unread = || {
        comments.iter().filter(|comment| {
            !read.contains(&comment.line) && !keywords::has_directive(source.line(comment.line))
        })
    };
    let named = unread()
        .filter(|comment| comment.rest.starts_with(b":"))
        .map(|comment| spelling::split(comment.head));
    let suffixed =
        named.filter(|(_, suffix)| !suffix.is_empty()).map(|(prefix, _)| prefix).collect();
    let checks = Checks { source, prefixes: readers.prefixes(), live, suffixed };

    let (mut findings, mut dead) = (Vec::new(), Vec::new());
    for comment in unread() {
        match comment.rest.strip_prefix(b":") {
            None => findings.extend(checks.missing_colon(comment)),
            Some(pattern) => match checks.misspelling(comment, pattern) {
                Some(finding) => findings.push(finding),
                None if !readers.are_open_ended && checks.is_check(comment, pattern) => {
                    dead.push(comment)
                }
                None => {}
            },
        }
    }
    findings.extend(super::prefixes::report(source, readers.prefixes(), &dead, survey));
    findings
}

impl Checks<'_> {
    fn missing_colon(&self, comment: &Comment) -> Option<Finding> {
        let Comment { head, rest, line } = *comment;
        let (prefix, suffix) = spelling::split(head);
        self.prefixes.iter().find(|enabled| *enabled == prefix)?;
        let text = rest.trim_start();
        let gap = self.source.range(&rest[..rest.len() - text.len()]);
        if let Some((word, _)) = text.split_once_str(":").filter(|_| suffix.is_empty()) {
            let joined =
                format!("{head}-{}", word.trim_start_with(|c| "- ‐‑–—".contains(c)).as_bstr());
            if spelling::split(&joined).0 == head {
                let written = self.source.range(head.as_bytes()).start..self.source.range(word).end;
                let message = format!(
                    "`{}:` is no directive",
                    self.source.contents[written.clone()].as_bstr()
                );
                let finding = Finding::new(
                    Rule::MisspelledDirective,
                    line,
                    message,
                    format!("write `{joined}:`"),
                );
                return Some(finding.fixed_by([Edit::new(written, joined)]));
            }
        }
        let stands_apart = !gap.is_empty() || comments::has_pattern(text);
        let colon = match text {
            [] if suffix == "-EMPTY" => gap,
            [b':', ..] => gap.start..gap.end + 1,
            _ if text.starts_with(WIDE_COLON.as_bytes()) => gap.start..gap.end + WIDE_COLON.len(),
            [b';', pattern @ ..] if gap.is_empty() && !comments::is_prose(pattern) => {
                gap.start..gap.end + 1
            }
            [_, ..] if stands_apart && self.is_pattern(line, text, !suffix.is_empty()) => {
                gap.start..gap.start
            }
            _ => return None,
        };
        let message = format!("`{head}` has no colon after it, so FileCheck skips this line");
        Some(
            Finding::new(Rule::MissingColon, line, message, format!("write `{head}:`"))
                .fixed_by([Edit::new(colon, ":")]),
        )
    }

    fn misspelling(&self, comment: &Comment, pattern: &[u8]) -> Option<Finding> {
        let Comment { head, line, .. } = *comment;
        let meant = spelling::meant(head, self.prefixes).filter(|_| {
            !self.suffixed.contains(head)
                || spelling::split(head).1.is_empty() && !head.contains('-')
        })?;
        let is_plain_word =
            head[1..].bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
        if is_plain_word && !self.is_pattern(line, pattern, false) {
            return None;
        }
        let finding = |help| {
            Finding::new(
                Rule::MisspelledDirective,
                line,
                format!("`{head}:` is no directive"),
                help,
            )
        };
        Some(match meant {
            Meant::Surely(name) => finding(format!("write `{name}:`"))
                .fixed_by([Edit::new(self.source.range(head.as_bytes()), name)]),
            Meant::Probably(name) => finding(format!("did you mean `{name}:`?")),
            Meant::Suffix(prefix) => finding(format!(
                "after `{prefix}`, write one of -NEXT, -SAME, -EMPTY, -NOT, -DAG, -LABEL and -COUNT-n"
            )),
        })
    }

    /// A suffix shows that a check is meant. Without one, the text or its place has to.
    fn is_pattern(&self, line: usize, text: &[u8], has_suffix: bool) -> bool {
        has_suffix && !comments::is_prose(text)
            || comments::is_code(text)
            || comments::is_one_word(text) && self.adjoins_check(line)
    }

    fn adjoins_check(&self, line: usize) -> bool {
        self.live.contains(&(line - 1)) || self.live.contains(&(line + 1))
    }

    /// Whether a comment of the form `WORD: text` is meant as a check.
    fn is_check(&self, comment: &Comment, pattern: &[u8]) -> bool {
        let prefix = spelling::split(comment.head).0;
        let letters = |word: &str| word.replace(|c: char| c.is_ascii_digit(), "");
        let mut parts = prefix.split(['-', '_']);
        // As in XCHECK, an X before a prefix turns a check off on purpose.
        let is_put_aside = prefix.strip_prefix(['X', 'x']).is_some_and(|rest| {
            let rest = rest.trim_start_matches(['X', 'x', '-', '_']);
            rest.starts_with("CHECK") || self.prefixes.iter().any(|enabled| enabled == rest)
        });
        if is_put_aside || parts.clone().any(|part| REMARKS.contains(&letters(part).as_str())) {
            return false;
        }
        let is_statement = pattern.trim_end().ends_with(b";") && !comments::is_prose(pattern);
        let is_capitals = !prefix.contains(|c: char| c.is_ascii_lowercase());
        let has_kin = self.prefixes.iter().any(|enabled| {
            letters(enabled) == letters(prefix)
                || enabled.split(['-', '_']).next() == parts.clone().next()
        });
        self.suffixed.contains(prefix)
            || parts.any(|part| letters(part) == "CHECK") && !pattern.trim().is_empty()
            || (has_kin || is_capitals && self.adjoins_check(comment.line))
                && self.is_pattern(comment.line, pattern, false)
            || is_capitals && (pattern.contains_str("{{") || is_statement)
    }
}
