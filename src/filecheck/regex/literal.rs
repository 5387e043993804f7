//! Substring search for needles that are used once.

use memchr::memmem;

/// The first occurrence of `needle`, which is not empty.
///
/// The text is nearly always a few bytes ahead, where preparing a `memmem` searcher would cost
/// more than the search. So the first few places that start with the right byte are compared
/// directly.
pub(crate) fn find_text(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    const DIRECT_TRIES: usize = 8;
    let starts = haystack.get(..(haystack.len() + 1).checked_sub(needle.len())?)?;
    let mut from = 0;
    for _ in 0..DIRECT_TRIES {
        from += memchr::memchr(needle[0], &starts[from..])?;
        if haystack[from..].starts_with(needle) {
            return Some(from);
        }
        from += 1;
    }
    Some(from + memmem::find(&haystack[from..], needle)?)
}
