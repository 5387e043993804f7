//! Comments that are meant as lit's directives, but that lit does not read.

use bstr::ByteSlice;

use super::Rule;
use super::comments::{self, Comment};
use super::finding::{Edit, Finding};
use super::source::Source;
use crate::script::Condition;

const KEYWORDS: [&str; 6] = ["RUN", "REQUIRES", "UNSUPPORTED", "XFAIL", "DEFINE", "REDEFINE"];

pub(super) fn find(source: &Source, comments: &[Comment]) -> Vec<Finding> {
    // lit reads nothing after `END.`, where a file may well quote directives.
    let end = comments
        .iter()
        .position(|comment| comment.head == "END" && comment.rest.trim_end() == b".");
    let comments = &comments[..end.unwrap_or(comments.len())];
    comments.iter().filter_map(|comment| judge(source, comment)).collect()
}

fn judge(source: &Source, comment: &Comment) -> Option<Finding> {
    let Comment { line, head, rest } = *comment;
    let keyword = KEYWORDS.into_iter().find(|keyword| resembles(head, keyword))?;
    if has_directive(source.line(line)) {
        return None;
    }
    let text = rest.trim_start().strip_prefix(b":").or(rest.strip_prefix(b";")).unwrap_or(rest);
    let is_exact = head == keyword;
    let is_well_parted = if is_exact {
        text.len() < rest.len() || rest.first()?.is_ascii_whitespace()
    } else {
        rest.starts_with(b":")
    };
    let adjoins_directive =
        [line - 1, line + 1].into_iter().any(|line| has_directive(source.line(line)));
    let names_files = ["%s", "%t", "%if "].iter().any(|mark| text.contains_str(mark));
    let is_meant = match keyword {
        "RUN" => {
            // Here `not` is a program, and carries on no sentence.
            let text = text.strip_prefix(b" not ").unwrap_or(text);
            names_files && !comments::is_prose(text)
                || text.contains_str("| FileCheck")
                || is_exact
                    && adjoins_directive
                    && !text.trim().is_empty()
                    && !comments::is_prose(text)
        }
        "DEFINE" | "REDEFINE" => text.trim_start().starts_with(b"%{"),
        _ => (adjoins_directive || line == 1) && is_condition_list(text),
    };
    let written = source.range(head.as_bytes()).start..source.range(text).start;
    let (rule, message) = match is_exact {
        true => {
            (Rule::MissingColon, format!("`{head}` has no colon after it, so lit skips this line"))
        }
        false => (
            Rule::MisspelledDirective,
            format!("`{head}:` is no directive, so lit skips this line"),
        ),
    };
    let finding = Finding::new(rule, line, message, format!("write `{keyword}:`"));
    (is_well_parted && is_meant)
        .then(|| finding.fixed_by([Edit::new(written, format!("{keyword}:"))]))
}

/// The keyword that the fix of `finding` writes, if it is one of these findings.
pub(super) fn mended_by(finding: &Finding) -> Option<&str> {
    let written = finding.edits.first()?.text.strip_suffix(':');
    written.filter(|word| KEYWORDS.contains(word))
}

/// RUN with a letter changed or added, as in XUN, is a line that was turned off on purpose.
fn resembles(head: &str, keyword: &str) -> bool {
    if head.len().abs_diff(keyword.len()) > 1 {
        return false;
    }
    let head = head.to_uppercase();
    match keyword {
        "RUN" => matches!(head.as_str(), "RUN" | "RNU" | "URN"),
        _ => head.get(..1) == keyword.get(..1) && strsim::damerau_levenshtein(&head, keyword) <= 1,
    }
}

pub(super) fn has_directive(line: &[u8]) -> bool {
    line.find_iter(":")
        .any(|colon| KEYWORDS.iter().any(|keyword| line[..colon].ends_with(keyword.as_bytes())))
}

fn is_condition_list(text: &[u8]) -> bool {
    let text = text.to_str_lossy();
    !text.trim_end().ends_with('.')
        && text.split(',').all(|item| item.trim() == "*" || Condition::parse(item).is_ok())
}
