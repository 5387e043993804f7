//! Checks that FileCheck reads, but that do not test what they seem to.

use std::collections::{BTreeMap, HashMap};

use bstr::ByteSlice;

use super::Rule;
use super::finding::{Edit, Finding};
use super::readers::Readers;
use super::source::Source;
use crate::filecheck::{self, Form, Scanner, Tokens};

/// Perl's classes, with what to write for each between brackets.
const CLASSES: [(u8, &str); 3] = [(b'd', "0-9"), (b's', "[:space:]"), (b'w', "A-Za-z0-9_")];

pub(super) fn perl_escapes(source: &Source, readers: &Readers) -> Vec<Finding> {
    let patterns = readers
        .directives(source)
        .filter(|found| matches!(found.form, Form::Check { is_literal: false, .. }));
    let finding = |found: filecheck::Found| {
        let pattern =
            Some(&source.contents[found.pattern]).filter(|pattern| pattern.contains(&b'\\'))?;
        let regexes = Tokens::new(pattern).flatten().filter_map(|token| token.regex());
        let escapes: Vec<_> = regexes.flat_map(escapes).collect();
        let (first, posix) = escapes.first()?;
        let letter = char::from(first[1]);
        let help = posix
            .as_ref()
            .map_or("FileCheck's patterns are POSIX, which lacks it".into(), |posix| {
                format!("write `{posix}`")
            });
        let edits = escapes
            .iter()
            .filter_map(|(escape, posix)| Some(Edit::new(source.range(escape), posix.clone()?)));
        let message = format!("FileCheck reads `\\{letter}` as the letter {letter}");
        Some(
            Finding::new(Rule::PerlEscape, found.line, message, help)
                .fixed_by(edits.filter(|_| posix.is_some())),
        )
    };
    patterns.filter_map(finding).collect()
}

/// Each Perl escape in a POSIX expression, with its replacement if it has one.
fn escapes(regex: &[u8]) -> Vec<(&[u8], Option<String>)> {
    let (mut found, mut rest, mut in_brackets) = (Vec::new(), regex, false);
    while !rest.is_empty() {
        let length = match *rest {
            [b'\\', letter, ..]
                if b"dswDSW".contains(&letter) || letter == b'b' && !in_brackets =>
            {
                let class = CLASSES.iter().find(|(name, _)| *name == letter.to_ascii_lowercase());
                let posix =
                    class.and_then(|(_, class)| match (in_brackets, letter.is_ascii_uppercase()) {
                        (true, true) => None,
                        (true, false) => Some((*class).to_owned()),
                        (false, negated) => {
                            Some(format!("[{}{class}]", if negated { "^" } else { "" }))
                        }
                    });
                found.push((&rest[..2], posix));
                2
            }
            [b'\\', b'\\', ..] => 2,
            [b'\\', _, ..] if !in_brackets => 2,
            [b'[', b':', ..] if in_brackets => {
                rest.iter().position(|&byte| byte == b']').map_or(1, |end| end + 1)
            }
            [b'[', ..] if !in_brackets => {
                in_brackets = true;
                // A closing bracket that comes first stands for itself.
                [&b"[^]"[..], b"[]"]
                    .iter()
                    .find(|start| rest.starts_with(start))
                    .map_or(1, |start| start.len())
            }
            [byte, ..] => {
                in_brackets &= byte != b']';
                1
            }
            [] => 0,
        };
        rest = &rest[length..];
    }
    found
}

/// Checks that run on the test's own text, and match a directive in it.
pub(super) fn self_matches(source: &Source) -> Vec<Finding> {
    let mut matched = BTreeMap::new();
    for call in source.commands.calls().filter(|call| !call.is_negated()) {
        let Some(options) = call.filecheck() else {
            continue;
        };
        let listed = call
            .feeder()
            .filter(|feeder| feeder.runs("cat"))
            .and_then(|cat| cat.args().last().map(AsRef::as_ref).or(cat.stdin_file()));
        let input = options.input_file.as_deref().or(call.stdin_file()).or(listed);
        if input != Some(&source.path) || options.check_file.as_ref() != Some(&source.path) {
            continue;
        }
        let directives: HashMap<_, _> = Scanner::new(source.contents, &options)
            .map(|found| (found.line, comment_column(source, &found)))
            .collect();
        for located in
            filecheck::locate(&options, source.contents, source.contents).unwrap_or_default()
        {
            let input_line = *located.input_lines.start();
            if directives.get(&input_line).is_some_and(|&column| located.input_column >= column) {
                matched.insert(located.check_line, input_line);
            }
        }
    }
    let finding = |(line, input_line)| {
        let comment = if line == input_line {
            "its own comment".to_owned()
        } else {
            format!("the directive on line {input_line}")
        };
        let help = "take the comments out of the input, or start the pattern with `{{^ *}}`";
        Finding::new(
            Rule::MatchesItself,
            line,
            format!("this check matches {comment}, so it cannot fail"),
            help,
        )
    };
    matched.into_iter().map(finding).collect()
}

/// The column from which a directive's line is comment, as FileCheck counts: with blanks collapsed.
fn comment_column(source: &Source, found: &filecheck::Found) -> usize {
    let before = &source.contents[source.range(source.line(found.line)).start..found.head.start];
    let code = before.trim_end_with(|c| ";#/*".contains(c) || c.is_whitespace());
    code.fields().map(|word| word.len() + 1).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_depends_on_the_brackets_around_it() {
        let replacements = |regex: &str| {
            escapes(regex.as_bytes())
                .into_iter()
                .map(|(_, posix)| posix.unwrap_or_default())
                .collect::<Vec<_>>()
        };
        assert_eq!(replacements(r"\d[\d.]\S"), ["[0-9]", "0-9", "[^[:space:]]"]);
        assert_eq!(replacements(r"[][:alpha:]\w]\w\b"), ["A-Za-z0-9_", "[A-Za-z0-9_]", ""]);
        assert_eq!(replacements(r"\[\d"), ["[0-9]"]);
        assert!(replacements(r"\\d[ \t]\.s\").is_empty());
    }
}
