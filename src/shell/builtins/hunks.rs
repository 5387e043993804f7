//! The context and unified formats of `diff`.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use similar::{Algorithm, DiffOp, DiffTag};

pub(super) const CONTEXT: usize = 3;
/// After this long the search settles for a longer report. The verdict does not depend on it.
const PATIENCE: Duration = Duration::from_secs(2);

/// The differences between two named texts: unified with that much context, or else in the
/// context format. Empty if they are equal.
pub(super) fn report(
    [(old_name, old), (new_name, new)]: [(&Path, &[u8]); 2],
    unified: Option<usize>,
) -> Vec<u8> {
    if old == new {
        return Vec::new();
    }
    let sides = [old, new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
    let deadline = Some(Instant::now() + PATIENCE);
    let edits =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &sides[0], &sides[1], deadline);
    let marks = if unified.is_some() { ["---", "+++"] } else { ["***", "---"] };
    let mut report =
        format!("{} {}\n{} {}\n", marks[0], old_name.display(), marks[1], new_name.display())
            .into_bytes();
    for hunk in similar::group_diff_ops(edits, unified.unwrap_or(CONTEXT).min(old.len())) {
        match unified {
            Some(_) => unified_hunk(&hunk, &sides, &mut report),
            None => context_hunk(&hunk, &sides, &mut report),
        }
    }
    report
}

fn unified_hunk(hunk: &[DiffOp], sides: &[Vec<&[u8]>; 2], report: &mut Vec<u8>) {
    let [old, new] = [0, 1].map(|side| match span(hunk, side) {
        lines if lines.len() == 1 => lines.end.to_string(),
        lines => format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len()),
    });
    report.extend(format!("@@ -{old} +{new} @@\n").bytes());
    for edit in hunk {
        if edit.tag() == DiffTag::Equal {
            add_lines(" ", &sides[0][edit.old_range()], report);
        } else {
            add_lines("-", &sides[0][edit.old_range()], report);
            add_lines("+", &sides[1][edit.new_range()], report);
        }
    }
}

fn context_hunk(hunk: &[DiffOp], sides: &[Vec<&[u8]>; 2], report: &mut Vec<u8>) {
    report.extend(b"***************\n");
    for (side, (rule, mark)) in [("***", "- "), ("---", "+ ")].into_iter().enumerate() {
        let lines = span(hunk, side);
        let from = if lines.len() > 1 { format!("{},", lines.start + 1) } else { String::new() };
        report.extend(format!("{rule} {from}{} {rule}{}\n", lines.end, &rule[..1]).bytes());
        let range = |edit: &DiffOp| span(&[*edit], side);
        if hunk.iter().any(|edit| edit.tag() != DiffTag::Equal && !range(edit).is_empty()) {
            for edit in hunk {
                let mark = match edit.tag() {
                    DiffTag::Equal => "  ",
                    DiffTag::Replace => "! ",
                    DiffTag::Delete | DiffTag::Insert => mark,
                };
                add_lines(mark, &sides[side][range(edit)], report);
            }
        }
    }
}

/// The lines of the old (0) or new (1) text that a hunk covers.
fn span(hunk: &[DiffOp], side: usize) -> Range<usize> {
    let ranges =
        hunk.iter().map(|edit| if side == 0 { edit.old_range() } else { edit.new_range() });
    ranges.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or_default()
}

fn add_lines(mark: &str, lines: &[&[u8]], report: &mut Vec<u8>) {
    report.extend(lines.iter().flat_map(|line| mark.as_bytes().iter().chain(*line)));
}
