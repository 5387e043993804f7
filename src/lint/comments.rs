//! Comments that open with a word, and whether what follows reads as prose or as code.

use bstr::ByteSlice;

use super::source::Source;
use crate::filecheck::is_word_byte;

/// Words that carry on a sentence, and open no pattern or command.
const PROSE: &str = "a an and are as be because below both but by can cannot check checks command commands \
    directive directives do does doesn't don't for from has have here if in is isn't it its line lines may must \
    needs no not of on only or prefix prefixes should since so test tests that the there these this to uses we \
    when which will with without won't would";

/// A comment, split after its first word.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comment<'a> {
    pub(super) line: usize,
    pub(super) head: &'a str,
    pub(super) rest: &'a [u8],
}

pub(super) fn comments<'a>(source: &Source<'a>) -> Vec<Comment<'a>> {
    let is_sign = |c: char| ";#/*".contains(c) || c.is_whitespace();
    let sign = source.script.run_steps().next().map(|step| source.opening(step).trim());
    let comment = |(line, text): (usize, &'a [u8])| {
        let text = match sign {
            // Where RUN lines need no comment sign, neither do checks.
            Some(b"") => text,
            _ if text.trim_start().starts_with(b"//")
                || matches!(text.trim_start(), [b';' | b'#', ..] | [b'/', b'*', ..]) =>
            {
                text
            }
            Some(sign @ (b";" | b"//")) => text.split_once_str(sign)?.1,
            _ => return None,
        };
        let text = text.trim_start_with(is_sign);
        let (head, rest) =
            text.split_at(text.iter().take_while(|&&byte| is_word_byte(byte)).count());
        let rest = rest.strip_prefix(b"{LITERAL}").unwrap_or(rest);
        head.first()?.is_ascii_alphabetic().then_some(Comment {
            line,
            head: head.to_str().ok()?,
            rest,
        })
    };
    source.lines().filter_map(comment).collect()
}

/// Whether the text has the marks of a FileCheck pattern.
pub(super) fn has_pattern(text: &[u8]) -> bool {
    text.contains_str("{{") || text.contains_str("[[")
}

pub(super) fn is_prose(text: &[u8]) -> bool {
    let is_word = |word: &[u8]| {
        let word = word.trim_end_with(|c| ",.:;?!".contains(c));
        !word.is_empty() && word.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'\'')
    };
    let words: Vec<_> = text.fields().collect();
    let goes_on = words.first().is_some_and(|first| {
        PROSE.split(' ').any(|word| first.eq_ignore_ascii_case(word.as_bytes()))
    });
    let is_aside = words.first().and_then(|first| first.strip_prefix(b"(")).is_some_and(is_word);
    let is_instruction =
        words.get(1).is_some_and(|second| !is_word(second)) && text.contains_str("%");
    !has_pattern(text)
        && (is_aside
            || goes_on && !is_instruction
            || words.windows(4).any(|run| run.iter().all(|word| is_word(word)))
                && !text.contains_str("%"))
}

/// Whether the text looks like PTX, IR or a pattern for either.
pub(super) fn is_code(text: &[u8]) -> bool {
    let text = text.trim();
    let first = text.fields().next().unwrap_or_default();
    let is_dotted = first.trim_end_with(|c| c == '.').contains(&b'.')
        && first.iter().all(|&byte| is_word_byte(byte) || b".:;".contains(&byte))
        && first.iter().any(u8::is_ascii_lowercase);
    let has_names = text.fields().any(|word| matches!(word, [b'%' | b'@' | b'$', _, ..]));
    has_pattern(text)
        || !is_prose(text)
            && !text.ends_with(b".")
            && (is_dotted || has_names || text.ends_with(b";") || text.ends_with(b"("))
}

/// Whether it is as short as `ret`, which is code or prose only by where it stands.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    text.fields().count() == 1
        && text.iter().any(u8::is_ascii_lowercase)
        && !is_prose(text)
        && !text.trim_end().ends_with(b".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_told_from_patterns() {
        for code in [
            ".entry k",
            "ld.global.u32",
            "and i32 %a, 1",
            "ret;",
            "scale(",
            "the {{.*}} end",
            "call void @f",
        ] {
            assert!(is_code(code.as_bytes()) && !is_prose(code.as_bytes()), "{code}");
        }
        for prose in [
            "is used below",
            "(also: the end)",
            "that ld.param is gone",
            "lines follow",
            "Make sure nothing spills here.",
        ] {
            assert!(is_prose(prose.as_bytes()) && !is_code(prose.as_bytes()), "{prose}");
        }
    }
}
