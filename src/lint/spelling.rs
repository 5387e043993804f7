//! What a word that is no directive was meant to be.

use std::collections::BTreeSet;

use strsim::damerau_levenshtein as distance;

const SUFFIXES: [&str; 6] = ["-NEXT", "-SAME", "-NOT", "-DAG", "-LABEL", "-EMPTY"];
const COUNT: &str = "-COUNT-";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Meant {
    /// This directive and no other.
    Surely(String),
    Probably(String),
    /// A directive of this prefix, with a suffix that does not exist.
    Suffix(String),
}

/// Splits a directive's name into its prefix and its suffix, which may be empty.
pub(super) fn split(head: &str) -> (&str, &str) {
    let counted = || {
        let (prefix, count) = head.rsplit_once(COUNT)?;
        count.parse::<u32>().is_ok_and(|count| count > 0).then_some(prefix)
    };
    let prefix = SUFFIXES.iter().find_map(|suffix| head.strip_suffix(suffix)).or_else(counted);
    head.split_at(prefix.unwrap_or(head).len())
}

/// `None` if `head` is better read as a prefix of its own, such as `SM90` beside `SM80`.
pub(super) fn meant(head: &str, prefixes: &[String]) -> Option<Meant> {
    let (written, suffix) = split(head);
    let retyped = prefixes.iter().filter(|prefix| is_slip(written, prefix));
    match retyped.collect::<Vec<_>>()[..] {
        [] => {}
        [prefix] => return Some(Meant::Surely(format!("{prefix}{suffix}"))),
        [prefix, ..] => return Some(Meant::Probably(format!("{prefix}{suffix}"))),
    }
    let leading = prefixes.iter().filter(|prefix| {
        head.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    });
    let mut leading: Vec<_> = leading.collect();
    leading.sort_by_key(|prefix| std::cmp::Reverse(prefix.len()));
    leading.into_iter().find_map(|prefix| meant_suffix(prefix, &head[prefix.len()..]))
}

/// Whether `written` is `prefix` in another case, with two letters swapped, or with CHECK mistyped.
fn is_slip(written: &str, prefix: &str) -> bool {
    let digits = |word: &str| word.replace(|c: char| !c.is_ascii_digit(), "");
    let is_near = distance(written, prefix) == 1 && digits(written) == digits(prefix);
    let is_swap = strsim::levenshtein(written, prefix) == 2 && prefix.len() > 3;
    // A letter before the prefix, as in XCHECK, turns a check off on purpose.
    let breaks_check = prefix.starts_with("CHECK") && !written.replace('-', "").contains("CHECK");
    written.replace('_', "-").eq_ignore_ascii_case(&prefix.replace('_', "-"))
        || is_near && (is_swap || breaks_check)
}

fn meant_suffix(prefix: &str, written: &str) -> Option<Meant> {
    let tidied = format!("-{}", written.to_uppercase().replace('_', "-").trim_matches('-'));
    let spelled = |suffix: &str| format!("{prefix}{suffix}");
    if tidied == "-" {
        return Some(Meant::Probably(spelled("")));
    }
    let (first, last) = split(&tidied);
    if first.is_empty() {
        return Some(Meant::Surely(spelled(last)));
    } else if !written.starts_with(['-', '_']) {
        return None;
    } else if SUFFIXES.contains(&first) || tidied.starts_with("-COUNT") {
        return Some(Meant::Suffix(prefix.to_owned()));
    }
    let is_near =
        |suffix: &&&str| tidied.get(..2) == suffix.get(..2) && distance(&tidied, suffix) == 1;
    let has_digit = tidied.contains(|c: char| c.is_ascii_digit());
    match SUFFIXES.iter().filter(is_near).collect::<Vec<_>>()[..] {
        [] => None,
        _ if has_digit => None,
        [suffix] if is_no_other_word(&tidied, suffix) => Some(Meant::Surely(spelled(suffix))),
        [suffix, ..] => Some(Meant::Probably(spelled(suffix))),
    }
}

/// A short suffix with a letter changed, added or dropped may be a word: NOP, NOTE, NO or SAFE.
fn is_no_other_word(written: &str, suffix: &str) -> bool {
    let letters = |word: &str| word.chars().collect::<BTreeSet<_>>();
    suffix.len() > "-NEXT".len()
        || letters(written) == letters(suffix)
        || suffix.len() > "-NOT".len() && written.len() < suffix.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(head: &str) -> Option<Meant> {
        meant(head, &["CHECK".into(), "SM80".into(), "CHECK-F16".into()])
    }

    #[test]
    fn only_a_slip_with_one_reading_is_sure() {
        let sure = [
            ("CHECk", "CHECK"),
            ("CHEKC-DAG", "CHECK-DAG"),
            ("CHECK_NEXT", "CHECK-NEXT"),
            ("SM80-LABLE", "SM80-LABEL"),
            ("CHECK-F16-next", "CHECK-F16-NEXT"),
            ("CHECKNOT", "CHECK-NOT"),
        ];
        for (head, directive) in sure {
            assert_eq!(of(head), Some(Meant::Surely(directive.into())));
        }
        for head in ["CHECK-NET", "CHECK-NOP", "CHECK-NO", "CHECK-NOTE", "CHECK-SAFE"] {
            assert!(matches!(of(head), Some(Meant::Probably(_))), "{head}");
        }
        assert_eq!(of("CHECK-LABEL-NOT"), Some(Meant::Suffix("CHECK".into())));
        assert_eq!(of("CHECK-COUNT"), Some(Meant::Suffix("CHECK".into())));
        for other in ["SM90", "SM08-NEXT", "CHECK2", "XCHECK", "CHECK-F32", "CHECK-TEXT", "CHECKED"]
        {
            assert_eq!(of(other), None, "{other}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1024))]

        #[test]
        fn a_suggestion_is_an_enabled_directive(head in "(CHECK|CHEK|SM80|check|-|_|NEXT|NO|T|COUNT|2|F16){1,5}") {
            if let Some(Meant::Surely(directive) | Meant::Probably(directive)) = of(&head) {
                prop_assert!(["CHECK", "SM80", "CHECK-F16"].contains(&split(&directive).0), "{}", directive);
            }
        }
    }
}
