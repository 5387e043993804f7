//! The texts that messages point into.

use std::cell::OnceCell;

use super::cursor::is_blank;

/// Turns CRLF into LF and, unless `keep_blanks`, each run of spaces and tabs into one space.
pub(super) fn canonicalize(text: &mut Vec<u8>, keep_blanks: bool) {
    if let Some(first) = memchr::memmem::find(text, b"\r\n") {
        let mut kept = first;
        for at in first..text.len() {
            text[kept] = text[at];
            kept += usize::from(!text[at..].starts_with(b"\r\n"));
        }
        text.truncate(kept);
    }
    if !keep_blanks {
        let (mut kept, mut after_blank) = (0, false);
        for at in 0..text.len() {
            let blank = is_blank(text[at]);
            text[kept] = if blank { b' ' } else { text[at] };
            kept += usize::from(!(blank && after_blank));
            after_blank = blank;
        }
        text.truncate(kept);
    }
}

/// A check file, an input, or options spelled out so that a caret can point at them.
pub(super) struct Source {
    pub(super) name: Vec<u8>,
    pub(super) text: Vec<u8>,
    /// The offset of each `\n`. A run that passes never needs it.
    line_breaks: OnceCell<Vec<usize>>,
}

impl Source {
    pub(super) fn new(name: impl Into<Vec<u8>>, text: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            text,
            line_breaks: OnceCell::new(),
        }
    }

    /// Where `part`, a slice of this text, starts.
    pub(super) fn offset_of(&self, part: &[u8]) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn line_breaks(&self) -> &[usize] {
        self.line_breaks
            .get_or_init(|| memchr::memchr_iter(b'\n', &self.text).collect())
    }

    pub(super) fn line_count(&self) -> usize {
        self.line_breaks().len() + usize::from(self.text.last().is_some_and(|&byte| byte != b'\n'))
    }

    /// Lines count from 1.
    pub(super) fn line_number(&self, offset: usize) -> usize {
        self.line_breaks().partition_point(|&at| at < offset) + 1
    }

    /// Line `number` with its `\n`; empty past the end.
    pub(super) fn line(&self, number: usize) -> &[u8] {
        let end_of = |line: usize| match line.checked_sub(1) {
            None => 0,
            Some(index) => self
                .line_breaks()
                .get(index)
                .map_or(self.text.len(), |at| at + 1),
        };
        &self.text[end_of(number - 1)..end_of(number)]
    }

    /// Columns count from 1. As in LLVM, a lone `\r` restarts columns but is no new line.
    pub(super) fn column(&self, offset: usize) -> usize {
        offset - memchr::memrchr2(b'\n', b'\r', &self.text[..offset]).map_or(0, |at| at + 1) + 1
    }
}
