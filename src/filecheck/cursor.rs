//! What every parser here reads with, and how it reports a fault.

use std::str::FromStr;

/// The bytes that are yet to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.0.first().copied()
    }

    pub(super) fn at_digit(&self) -> bool {
        self.peek().is_some_and(|byte| byte.is_ascii_digit())
    }

    pub(super) fn next_byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Reads `word` if it comes next.
    #[inline]
    pub(super) fn eat(&mut self, word: &str) -> bool {
        self.0.strip_prefix(word.as_bytes()).map(|rest| self.0 = rest).is_some()
    }

    pub(super) fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.0.iter().take_while(|&&byte| wanted(byte)).count())
    }

    /// What was read since `earlier`.
    pub(super) fn since(&self, earlier: Self) -> &'a [u8] {
        &earlier.0[..earlier.0.len() - self.0.len()]
    }

    pub(super) fn skip_blanks(&mut self) {
        self.take_while(is_blank);
    }

    pub(super) fn drop_trailing_blanks(&mut self) {
        while let [rest @ .., b' ' | b'\t'] = self.0 {
            self.0 = rest;
        }
    }

    /// Reads digits, unless there are none or their value does not fit.
    pub(super) fn decimal<T: FromStr>(&mut self) -> Option<T> {
        let mut ahead = *self;
        let value =
            str::from_utf8(ahead.take_while(|byte| byte.is_ascii_digit())).ok()?.parse().ok()?;
        *self = ahead;
        Some(value)
    }
}

pub(super) fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Joins strings and byte strings. Messages quote users' text, which need not be UTF-8.
macro_rules! bytes {
    ($($part:expr),+ $(,)?) => { [$(AsRef::<[u8]>::as_ref(&$part)),+].concat() };
}
pub(super) use bytes;

/// Something wrong with a pattern.
#[derive(Debug)]
pub(crate) struct Fault<'a> {
    /// A slice of the source that starts where the caret goes.
    pub(super) at: &'a [u8],
    pub(super) message: Vec<u8>,
    pub(super) has_blank_line: bool,
}

/// One expression can have several faults.
pub(super) type Parsed<'a, T> = Result<T, Vec<Fault<'a>>>;

pub(super) fn fault<T>(at: &[u8], message: impl Into<Vec<u8>>) -> Parsed<'_, T> {
    Err(vec![Fault { at, message: message.into(), has_blank_line: false }])
}

/// LLVM prints a blank line after a fault in a name, a numeric block or a definition.
pub(super) fn with_blank_lines(mut faults: Vec<Fault>) -> Vec<Fault> {
    faults.iter_mut().for_each(|fault| fault.has_blank_line = true);
    faults
}
